import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.model_selection import GroupKFold

import geovane as gv


def brute_force(known, new, weights, folds):
    known, new = ((part - known.mean(axis=0)) / known.std(axis=0, ddof=1) * weights for part in (known, new))
    mean = pdist(known).mean()
    own = np.where(folds[:, None] == folds, np.inf, cdist(known, known)).min(axis=1) / mean
    lower, upper = np.quantile(own, [0.25, 0.75])
    return cdist(new, known).min(axis=1) / mean, min(own.max(), upper + 1.5 * (upper - lower))


@pytest.mark.parametrize("width", [1, 4, 40])
@pytest.mark.parametrize("grouped", [False, True])
def test_agrees_with_brute_force(width, grouped):
    rng = np.random.default_rng(width)
    known, new = rng.normal(size=(300, width)) * 50 + 1e4, rng.normal(size=(200, width)) * 62 + 1e4
    weights, folds = rng.uniform(0.5, 1, width), np.arange(300) % (3 if grouped else 300)
    area = gv.Applicability(GroupKFold(3) if grouped else None, weights)
    area.fit(known, groups=folds if grouped else None)
    indices, threshold = brute_force(known, new, weights, folds)
    np.testing.assert_allclose(area.transform(new)[:, 0], indices, rtol=1e-6)
    assert area.threshold_ == pytest.approx(threshold)
    np.testing.assert_array_equal(area.applicable(new), indices <= threshold)
    assert 0 < area.applicable(new).mean() < 1
    assert not area.transform(known).any()


def test_agrees_with_cast(data):
    """The figures are those of CAST's own test of `aoa` without a model."""
    import rasterio

    readings = pd.read_parquet(data / "mapping/cookfarm.parquet")
    loggers = readings.groupby(readings.SOURCEID.astype(str))[["Easting", "Northing"]].mean()[:30]
    with rasterio.open(data / "mapping/cookfarm_2012-03-25.tif") as source:
        bands = source.read(masked=True).astype(float).filled(np.nan)
        cells = [np.ravel_multi_index(source.index(x, y), source.shape) for x, y in loggers.to_numpy()]
        grid = pd.DataFrame(bands.reshape(len(bands), -1).T, columns=source.descriptions)
    grid = grid[["DEM", "NDRE.Sd", "TWI"]]
    area = gv.Applicability().fit(grid.iloc[cells])
    indices = area.transform(grid)
    assert round(area.threshold_, 5) == 0.52872
    assert area.applicable(grid).sum() == 3377
    assert (np.isnan(indices).sum(), round(np.nanmax(indices), 4)) == (1993, 2.6631)


def test_copies_count_once():
    known = np.random.default_rng(0).normal(size=(50, 3))
    once, often = (gv.Applicability().fit(rows) for rows in (known, np.repeat(known, 7, axis=0)))
    assert often.threshold_ == pytest.approx(once.threshold_)


def test_text_gaps_and_named_weights(make_table, tmp_path):
    rain = np.append(np.linspace(0, 1, 40), np.nan)
    known = {
        "rain": rain,
        "soil": np.where(rain < 0.5, "clay", "sand"),
        "id": np.arange(41),
        "one": np.ones(41),
    }
    area = gv.Applicability(5, {"rain": 1, "soil": 1, "one": 1}).fit(make_table(known))
    assert np.isnan(area.transform(make_table(known))[:, 0]).tolist() == [False] * 40 + [True]
    gv.save(area, tmp_path / "area.gvn")
    new = {"soil": ["clay", "sand", "sand", "clay"], "rain": [0.2, 0.2, np.nan, 1e300], "one": [1.0] * 4}
    assert gv.load(tmp_path / "area.gvn").applicable(make_table(new)).tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("weights", "message"), [([1.0], "2 columns"), ({"rian": 1}, "Did you mean 'rain'"), ([0, -1], "above 0")]
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        gv.Applicability(weights=weights).fit(pd.DataFrame({"rain": [1, 2], "slope": [3, 4]}))
