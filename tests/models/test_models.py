import pickle
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

import geovane as gv
from geovane._core.inputs.target import Target
from geovane.models.inner_splits import inner_splits
from geovane.validation.splits import view_of
from tests.rasters.files import CRS, at_cells, write
from tests.samples import smooth_field, town

pytestmark = pytest.mark.filterwarnings("ignore::geovane.GeovaneWarning")


def homes(n):
    """Houses' prices are three times as noisy as flats'."""
    rng = np.random.default_rng(1)
    X = town(n).assign(area=rng.lognormal(4, 0.4, n), kind=rng.choice(["flat", "house"], n))
    noise = rng.normal(size=n) * np.where(X.kind == "flat", 0.05, 0.15)
    return X, 1000 * X.area * np.exp(0.4 * smooth_field(X, 0) + noise)


X, PRICE = homes(2200)
KNOWN, NEW = X[:1200], X[1200:]


def splits(count):
    """Fewer inner splits, which only saves time."""
    return mock.patch("geovane.models.inner_splits._MOST_SPLITS", count)


def covered(intervals, truth):
    return np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))


def widths(model, rows):
    return np.ptp(np.log(model.predict_interval(rows)), axis=1)


@pytest.fixture(scope="module")
def model():
    with splits(3):
        return gv.GeoRegressor().fit(KNOWN, PRICE[:1200])


def test_a_skewed_target_comes_back_in_its_units(model):
    assert model.log_
    assert np.sqrt(np.mean(np.log(model.predict(NEW) / PRICE[1200:]) ** 2)) < 0.135  # The noise is 0.112.


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99, 0.99999])
def test_intervals_hold_their_share(model, level):
    assert covered(model.predict_interval(NEW, level), PRICE[1200:]) == pytest.approx(level, abs=0.045)


def test_intervals_follow_the_noise(model):
    width = widths(model, NEW)
    assert width[NEW.kind == "house"].mean() > 1.6 * width[NEW.kind == "flat"].mean()


def test_intervals_widen_with_distance_and_without_a_place(model):
    moved = [NEW[:50].assign(lat=NEW.lat + step) for step in (0, 0.2, 2, -20)]
    near, *far = (np.median(widths(model, rows)) for rows in moved)
    assert 2 * near < far[0] < far[1] < far[2]
    assert [model.applicable(rows).any() for rows in moved] == [True, False, False, False]
    nowhere = NEW.assign(lat=np.nan)
    assert covered(model.predict_interval(nowhere), PRICE[1200:]) == pytest.approx(0.9, abs=0.05)
    assert np.median(widths(model, nowhere)) > 2 * near
    assert not model.applicable(nowhere).any()


def test_odd_columns_are_not_applicable(model):
    assert model.applicable(NEW).mean() > 0.9
    assert not model.applicable(NEW.assign(area=5000.0)).any()
    assert widths(model, NEW.assign(area=5000.0)).min() > widths(model, NEW).max()


def test_a_gap_that_training_never_had(model):
    rows = NEW.assign(area=np.nan)
    assert covered(model.predict_interval(rows), PRICE[1200:]) > 0.8
    assert not model.applicable(rows).any()


def test_one_pass_gives_the_same_in_any_batch(model, make_table):
    rows = NEW[:6].assign(lat=NEW.lat[:6].mask(np.arange(6) == 2))
    table = model.predict_table(rows)
    assert list(table) == ["prediction", "prediction_low", "prediction_high", "applicable"]
    assert table.index.equals(rows.index)
    apart = np.column_stack([model.predict(rows), model.predict_interval(rows), model.applicable(rows)])
    np.testing.assert_array_equal(table.to_numpy(float), apart)
    singly = [model.predict_table(make_table(rows[at : at + 1].to_dict("list"))) for at in range(6)]
    np.testing.assert_array_equal(pd.concat(singly).to_numpy(float), apart)
    assert model.predict_table(rows[:0]).shape == (0, 4)


def test_saved_and_pickled(model, tmp_path):
    gv.save(model, tmp_path / "model.gvn")
    for copy in gv.load(tmp_path / "model.gvn"), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(copy.predict_table(NEW), model.predict_table(NEW))
    with pytest.raises(NotFittedError):
        clone(model).predict(NEW)


def test_comparables_are_the_nearby_training_rows(model):
    from pyproj import Geod

    found = model.comparables(NEW[:3].assign(lat=NEW.lat[:3].mask([False, True, False])), k=5)
    assert found.row.tolist() == [0] * 5 + [2] * 5
    ours, theirs = NEW.iloc[found.row], KNOWN.iloc[found.training_row]
    metres = Geod(ellps="WGS84").inv(ours.lon, ours.lat, theirs.lon, theirs.lat)[2]
    np.testing.assert_allclose(found.distance, metres, rtol=1e-3)
    np.testing.assert_allclose(found.target, PRICE[found.training_row])
    assert found.groupby("row").weight.is_monotonic_decreasing.all()
    assert found.distance.max() < 500


@splits(3)
def test_copies_count_once():
    rows, noise = KNOWN[:300], np.random.default_rng(0).normal(size=1300)
    copies = np.tile(np.arange(300), 4)
    model = gv.GeoRegressor(estimator=KNeighborsRegressor(1)).fit(rows.iloc[copies], noise[copies])
    assert covered(model.predict_interval(NEW), noise[300:]) > 0.85


@splits(3)
def test_groups_are_held_out_whole():
    rng = np.random.default_rng(0)
    site = np.arange(1200) // 10
    rows = KNOWN.iloc[site].assign(site=site, lat=lambda rows: rows.lat + rng.normal(0, 1e-4, 1200))
    y = rng.normal(size=120)[site] + rng.normal(0, 0.05, 1200)
    model = gv.GeoRegressor(estimator=KNeighborsRegressor(1), groups="site").fit(rows, y)
    assert covered(model.predict_interval(NEW), rng.normal(size=1000)) > 0.8
    assert model._columns_read() == ["area", "kind"]


@pytest.mark.parametrize("n_groups", [None, 2, 40])
@pytest.mark.parametrize("timed", [False, True])
def test_no_copy_or_group_straddles_an_inner_split(n_groups, timed):
    source = np.tile(np.arange(200), 3)
    rows = KNOWN.iloc[source].assign(agent=source % (n_groups or 1))
    view = view_of(rows, Target(PRICE.to_numpy()[source], None), groups=n_groups and "agent")
    view = replace(view, time=source * 1.0 if timed else None)
    xyz = np.array([rows.lon * 55e3, rows.lat * 111e3, rows.lat * 0])
    found = inner_splits(view, np.arange(600) < 200, xyz, True)
    assert len(found) >= 2
    for split in found:
        unit = rows.agent.to_numpy() if n_groups else source
        assert not set(unit[split.train]) & set(unit[split.test])
        assert not timed or source[split.train].max() < source[split.test].max()


@splits(1)
def test_time_carries_the_level_on_and_widens_intervals():
    day = np.random.default_rng(0).uniform(0, 1200, len(X))
    rows = X.assign(sold=pd.Timestamp("2020-01-01") + pd.to_timedelta(day.round(), "D"))
    price, past = PRICE * np.exp(day / 1000), day < 1000
    model = gv.GeoRegressor(time="sold").fit(rows[past], price[past])
    assert abs(np.log(model.predict(rows[~past]) / price[~past]).mean()) < 0.06  # A flat level is 0.1 low.
    assert covered(model.predict_interval(rows[~past]), price[~past]) > 0.85
    later = [rows[:50].assign(sold=pd.Timestamp(f"{year}-10-01")) for year in (2022, 2024, 2040)]
    assert np.diff([widths(model, some).mean() for some in later]).min() > 0
    undated = model.predict_table(rows[:50].assign(sold=pd.NaT))
    assert not model.applicable(later[2]).any() and not undated.applicable.any()
    assert np.abs(np.log(undated.prediction / model.predict(later[0]))).mean() < 0.4


@splits(2)
def test_rasters_and_their_edge(tmp_path):
    rng = np.random.default_rng(0)
    height = rng.normal(size=(30, 30)).astype(np.float32)
    raster = gv.read_raster(write(tmp_path / "height.tif", height, names=["height"]))
    column, row = np.divmod(rng.permutation(900), 30)
    cells, y = at_cells(column + 0.5, row + 0.5), 2 * height[row, column] + rng.normal(0, 0.1, 900)
    gv.save(gv.GeoRegressor(raster, Ridge(), crs=CRS).fit(cells[:150], y[:150]), tmp_path / "model.gvn")
    model = gv.load(tmp_path / "model.gvn", layers=raster)
    assert model.score(cells[150:], y[150:]) > 0.98
    on, off = model.predict_table(at_cells([0.5, -0.5], [15.5, 15.5])).itertuples()
    assert not off.applicable
    assert off.prediction_high - off.prediction_low > 5 * (on.prediction_high - on.prediction_low)


@splits(1)
def test_weights_and_missing_targets():
    truth = np.log(PRICE[:400])
    wrong = np.arange(400) % 2 == 0
    model = gv.GeoRegressor(estimator=Ridge())
    weighted = model.fit(X[:400], truth + 5 * wrong, np.where(wrong, 0, 1.0)).predict(NEW)
    np.testing.assert_allclose(weighted, model.fit(X[:400], truth.mask(wrong)).predict(NEW), rtol=1e-4)


@pytest.mark.parametrize("estimator", [None, GaussianNB()])
@splits(3)
def test_probabilities_are_calibrated(estimator):
    chance = 1 / (1 + np.exp(1 - 1.5 * smooth_field(X, 0)))
    labels = np.where(np.random.default_rng(0).random(len(X)) < chance, "yes", "no")
    model = gv.GeoClassifier(estimator=estimator).fit(KNOWN, labels[:1200])
    table = model.predict_table(NEW)
    assert list(table) == ["prediction", "probability_no", "probability_yes", "applicable"]
    np.testing.assert_array_equal(table.iloc[:, 1:3], model.predict_proba(NEW))
    np.testing.assert_array_equal(table.prediction, model.predict(NEW))
    bins = (table.probability_yes - chance[1200:]).groupby(pd.qcut(table.probability_yes, 4))
    assert bins.mean().abs().max() < 0.1
    for rows in NEW.assign(lat=40.0), NEW.assign(lat=np.nan):
        assert np.abs(model.predict_proba(rows)[:, 1] - chance.mean()).mean() < 0.08


@splits(1)
def test_many_classes():
    labels = pd.qcut(X.lat[:500], 12, labels=False)
    model = gv.GeoClassifier().fit(X[:400], labels[:400])
    assert model.score(X[400:500], labels[400:]) > 0.75


def test_a_class_with_one_row():
    labels = np.where(np.arange(60) == 7, 9, X.lat[:60] > X.lat.median())
    model = gv.GeoClassifier(estimator=LogisticRegression()).fit(X[:60], labels)
    assert model.classes_.tolist() == [0, 1, 9]
    np.testing.assert_allclose(model.predict_proba(NEW).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("kind", "rows", "y", "message"),
    [
        (gv.GeoRegressor(), X[:1], [1.5], "too few"),
        (gv.GeoRegressor(log=True), X[:3], [1.5, 0, 2], "Row 1 has the target 0"),
        (gv.GeoRegressor(), X[:99].assign(price=PRICE), PRICE[:99], "target itself"),
        (gv.GeoClassifier(), X[:30], ["a"] * 30, "1 class"),
        (gv.GeoClassifier(), X[:30], PRICE[:30], "continuous"),
    ],
)
def test_refusals(kind, rows, y, message):
    with pytest.raises(ValueError, match=message):
        kind.fit(rows, y)


def test_an_estimator_of_the_wrong_kind():
    with pytest.raises(TypeError, match="classifier, not Ridge"):
        gv.GeoClassifier(estimator=Ridge()).fit(X, PRICE > 5e4)


def test_a_level_in_percent_is_refused(model):
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(NEW, 90)
