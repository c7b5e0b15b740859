import geopandas
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_union

import geovane as gv
from geovane import distributed
from geovane.distributed import cell_target
from tests.distributed.tables import assert_fits_alike, assert_same, at_one_place, shuffled, split
from tests.samples import smooth_field, town
from tests.validation.tables import copied, homes

pytestmark = pytest.mark.usefixtures("client")

# Repeated measurements at one place are spread over several partitions.
TABLE = shuffled(
    town(900, lon=180), *[town(100, lon=180)] * 2, at_one_place(21, 180), at_one_place(200, 179.99)
)
PRICE = smooth_field(TABLE)


@pytest.mark.parametrize("system", ["geohash", "h3", "s2"])
def test_the_default_level_is_one_machines(system):
    encoder, alone = assert_fits_alike(gv.CellTargetEncoder(system), TABLE, PRICE)
    assert encoder.levels_ == alone.levels_


def test_statistics_with_gaps_in_the_target(monkeypatch):
    """At the coarse level each partition sums its own rows, and at the fine one rows go to their cells."""
    monkeypatch.setattr(cell_target, "_MERGED_AT_ONCE", 2)
    encoder = gv.CellTargetEncoder(level=[4, 7], stats=["mean", "min", "max", "count"], smooth=2, cv=3)
    assert_fits_alike(encoder, TABLE, PRICE.mask(np.arange(len(PRICE)) % 7 == 0))


def test_new_and_reprojected_rows():
    table = shuffled(town(1500), at_one_place(40))
    encoder, alone = assert_fits_alike(gv.CellTargetEncoder(level=7), table, smooth_field(table))
    new = shuffled(table, town(200, seed=3), town(2, lon=-100))
    # A nudge of under a millimetre takes some places over the edge of their key's square.
    points = geopandas.points_from_xy(new["lon"] + 1e-8, new["lat"] - 1e-8, crs=4326)
    new = geopandas.GeoDataFrame(geometry=points).to_crs(25832)
    assert_same(distributed.transform(encoder, split(new)).compute(), alone.transform(new))
    np.testing.assert_array_equal(
        distributed.collect(encoder).training_rows_.folds, alone.training_rows_.folds
    )


SORTED = np.sort(np.arange(len(TABLE)) % 25)
TARGETS = {
    "text, other classes in each partition": pd.Series(np.array([*"zyxwvutsrqponmlkjihgfedcb"])[SORTED]),
    "0 and 1, only 0 in the first": pd.Series((SORTED > 20).astype(int)),
    "booleans with gaps": pd.Series(SORTED > 20, dtype=object).mask(SORTED == 22),
    "25 whole numbers, few in each partition": pd.Series(SORTED),
    "whole numbers as categories": pd.Series(SORTED // 10 + 11).astype("category"),
    "0 and 1, and one amount at the end": pd.Series([*SORTED[:-1] % 2, 0.5]),
}


@pytest.mark.parametrize("name", TARGETS)
def test_the_whole_target_decides_its_type(name):
    encoder, alone = assert_fits_alike(
        gv.CellTargetEncoder(level=6), TABLE, TARGETS[name].set_axis(TABLE.index)
    )
    np.testing.assert_array_equal(encoder.classes_, alone.classes_)


def test_a_class_that_has_no_location_is_no_class():
    table, y = town(60), pd.Series(["a", "b"] * 29 + ["c", "c"])
    table.loc[58:, "lat"] = np.nan
    with pytest.warns(gv.GeovaneWarning):
        encoder, _ = assert_fits_alike(gv.CellTargetEncoder(level=5), table, y)
    assert encoder.classes_.tolist() == ["a", "b"]


def test_bad_targets():
    table = town(100)

    def fit(y, **parameters):
        distributed.fit_transform(gv.CellTargetEncoder(**parameters), split(table), y)

    price = smooth_field(table)
    with pytest.raises(ValueError, match="whole numbers 11, 12, 21, 31"):
        fit(split(pd.Series(np.repeat([11, 12, 21, 31], 25))))
    with pytest.raises(ValueError, match="Row 83 has the target -inf"):
        fit(split(price.mask(price.index.isin([83, 99]), -np.inf)))
    with pytest.raises(ValueError, match="index of y differs"):
        fit(split(price[::-1]))
    with pytest.raises(ValueError, match="6 partitions, but y has 2"):
        fit(split(price, (0.5, 1)))
    with pytest.raises(ValueError, match="No row has both"):
        fit(split(price * np.nan))
    with pytest.raises(TypeError, match="y must be a Dask"):
        fit(price)
    with pytest.raises(ValueError, match="requires y"):
        fit(None)
    with pytest.raises(ValueError, match="no column 'price'"):
        fit("price")
    with pytest.raises(ValueError, match="median can't be fitted on a cluster"):
        fit(split(price), stats="median")


def test_a_table_too_large_for_a_worker_is_refused(monkeypatch):
    monkeypatch.setattr(cell_target, "_WORKING_COPIES", 10**9)
    with pytest.raises(ValueError, match="Choose a coarser level"):
        distributed.fit_transform(gv.CellTargetEncoder(level=9), split(TABLE), split(PRICE))


def prepared(name):
    rng, X = np.random.default_rng(0), homes(700).assign(floor=np.arange(700) % 50)
    rows = np.r_[:700, :300, :100]
    if name == "among measurements":
        X[["lat", "lon"]] = X[["lat", "lon"]].to_numpy()[np.arange(700) // 10]
    y = rng.integers(0, 2, 700) if name == "among measurements" else rng.normal(size=700)
    X, y = copied(X, y, rows, jitter=2 * (name == "geocoded twice"))
    return X.assign(agent=np.where(rng.random(len(X)) < 0.9, X["floor"] % 7, 7)), pd.Series(y).mask(
        X.index % 31 == 0
    )


@pytest.mark.parametrize(
    ("name", "groups"), [("exact", "agent"), ("geocoded twice", None), ("among measurements", None)]
)
def test_copies_and_groups_are_one_machines(name, groups):
    X, y = prepared(name)
    X = X if groups else X.drop(columns="agent")
    union = make_union(
        gv.CellTargetEncoder(level=7, stats=["mean", "count"], groups=groups),
        gv.DensityEncoder(200, groups=groups),
    )
    union, alone = assert_fits_alike(union, X, y)
    assert len(np.unique(alone["densityencoder"].training_rows_.observations)) < 750
    for new in (X, shuffled(X[:400].round(5), X.assign(lat=X["lat"] + 1e-4)[:100])):
        assert_same(distributed.transform(union, split(new, (0.4, 0.5, 1))).compute(), alone.transform(new))
