"""`compare` with the user's model, folds, groups, weights, scorer and dates, and on large tables."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import cKDTree
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer, root_mean_squared_error
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import geovane as gv
from geovane._core.inputs.reader import LocationReader
from geovane._core.inputs.target import Target
from geovane.validation.regimes import FUTURE, GIVEN, NEAR, NEW, make_regimes
from geovane.validation.sampling import dense_sample
from tests.evaluate.tables import QUICK, RANDOM_FOLDS, homes, rebuild, winning_score
from tests.samples import smooth_field, town

KRIGING = {"kriging": gv.KrigingEncoder()}


def sales(n=400):
    """Prices that rise, in shuffled rows."""
    rng = np.random.default_rng(3)
    days = rng.integers(0, 1000, n)
    X = town(n).assign(sold=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))
    return X, smooth_field(X) + days / 2000 + rng.normal(0, 0.05, n)


def test_own_model_and_folds_with_rows_never_tested():
    X, y = homes(240)
    cv, model = TimeSeriesSplit(2), make_pipeline(StandardScaler(), Ridge(3.0))
    result = gv.compare(X, y, KRIGING, model=model, cv=cv, n_jobs=1)
    assert (result.models, result.winner(GIVEN).splits) == (["Ridge"], "2 folds of TimeSeriesSplit")
    assert "new areas" not in str(result)
    assert (result.sample.folds[GIVEN] == np.repeat([-1, 0, 1], 80)).all()
    scores = cross_val_score(
        rebuild(result, X, y, GIVEN)["model"], X, y, cv=cv, scoring="neg_root_mean_squared_error"
    )
    np.testing.assert_allclose(winning_score(result, GIVEN).folds, -scores, rtol=1e-4)


def test_given_folds_name_the_rows_of_the_whole_table():
    target = Target(np.where(np.arange(100) < 10, np.nan, np.arange(100)), None)
    ((train, test),) = make_regimes(town(100), target, PredefinedSplit([-1] * 70 + [0] * 30))[1].splits
    assert (train.tolist(), test.tolist()) == (list(range(10, 70)), list(range(70, 100)))


def test_one_fold_has_no_spread_and_a_model_needs_no_probabilities():
    X = town(150)
    y = np.where(smooth_field(X) > 0, 11, 21)
    cv, model = [(np.arange(100), np.arange(100, 150))], LinearSVC(class_weight={11: 1, 21: 2})
    result = gv.compare(X, y, KRIGING, model=model, cv=cv, n_jobs=1)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["scores"][-1]["spread"] is None
    assert rebuild(result, X, y)["model"].score(X, y) > 0.8


@pytest.mark.parametrize("scoring", ["roc_auc", make_scorer(f1_score, pos_label="yes")])
def test_a_scorer_decides_and_two_classes_show_their_ranking(scoring):
    X = town(300)
    y = np.where(smooth_field(X) + np.random.default_rng(0).normal(0, 0.3, 300) > 0.3, "yes", "no")
    result = gv.compare(X, y, KRIGING, **QUICK | {"model": LogisticRegression()}, scoring=scoring)
    score, model = winning_score(result), rebuild(result, X, y)["model"]
    assert result.winner().helped
    assert result.metric.startswith("1 - ")
    for ours, labels, scorer in [
        (1 - score.error, y, scoring),
        (score.auc, y, "roc_auc"),
        (score.average_precision, y == "yes", "average_precision"),
    ]:
        assert ours == pytest.approx(
            cross_val_score(model, X, labels, cv=RANDOM_FOLDS, scoring=scorer).mean(), abs=2e-3
        )
    assert "AUC" in str(result)
    assert "accuracy" not in str(result)


def test_weights_reach_encoders_models_and_scores():
    X, y = homes(240)
    weights = np.where(np.arange(240) % 4, 1 + np.arange(240) % 3, 1e-6)
    y = y.mask(weights < 1, -y)
    result = gv.compare(X, y, KRIGING, **QUICK | {"model": "trees", "cv": 3}, sample_weight=weights)
    model = rebuild(result, X, y, sample_weight=weights)["model"]
    with config_context(enable_metadata_routing=True):
        predicted = cross_val_predict(model, X, y, cv=RANDOM_FOLDS, params={"sample_weight": weights})
    error = root_mean_squared_error(y, predicted, sample_weight=weights)
    assert error == pytest.approx(winning_score(result).error, rel=1e-3)
    assert error < 0.5


def test_a_logarithm_has_a_percentage_error():
    X, y = homes(150)
    result = gv.compare(X, 10**y, KRIGING, log_target=True, **QUICK)
    predicted = 10 ** cross_val_predict(rebuild(result, X, 10**y)["model"], X, y, cv=RANDOM_FOLDS)
    expected = 100 * np.median(np.abs(predicted / 10**y - 1))
    assert winning_score(result).percentage_error == pytest.approx(expected, rel=0.03)


def test_what_only_groups_share_is_no_win():
    rng, site = np.random.default_rng(0), np.arange(400) % 40
    X = (town(40).iloc[site] + rng.normal(0, 5e-4, (400, 2))).assign(site=site)
    y = rng.normal(size=40)[site] + rng.normal(0, 0.2, 400)
    assert gv.compare(X.drop(columns="site"), y, KRIGING, **QUICK).winner().helped
    result = gv.compare(X, y, KRIGING, groups="site", **QUICK)
    assert (result.columns, result.winner().features) == ((), "constant")


def test_groups_that_roam_are_held_out_in_every_regime():
    X, y = sales()
    X["agent"] = np.arange(400) % 25
    near, new, future = make_regimes(X, Target(y.to_numpy(), None), groups="agent", time="sold")
    for train, test in [*near.splits, *new.splits, *future.splits]:
        assert len(train) > 40
        assert not set(X["agent"][train]) & set(X["agent"][test])
    assert not any(set(new.areas[train]) & set(new.areas[test]) for train, test in new.splits)


def test_the_future_appears_by_itself_and_its_code_scores_the_same():
    X, y = sales()
    result = gv.compare(X, y, **QUICK)
    assert [verdict.regime for verdict in result.verdicts] == [NEAR, NEW, FUTURE]
    assert result.winner(FUTURE).helped
    assert "time='sold'" in result.code(FUTURE)
    assert "time=" not in result.code(NEAR)
    model = rebuild(result, X, y, FUTURE)["model"]
    for period, (train, test) in zip(result.periods, gv.ForwardSplit().split(X), strict=True):
        errors = clone(model).fit(X.iloc[train], y[train]).predict(X.iloc[test]) - y[test]
        assert (period.first, period.rows) == (str(X["sold"][test].min().date()), len(test))
        assert (period.error, period.bias) == pytest.approx(
            (np.sqrt(np.mean(errors**2)), errors.mean()), abs=1e-4
        )
    assert result.periods[-1].last in str(result)


def test_dates_that_cannot_give_a_future_are_named():
    X, y = sales(120)
    for table, options, note in [
        (X.assign(built=X["sold"]), {}, "'sold', 'built' in time="),
        (X.assign(sold=X["sold"][0]), {}, "'sold' has too few dates"),
        (X, {"time": False}, ""),
    ]:
        result = gv.compare(table, y, gv.DensityEncoder(), **QUICK | {"cv": 2}, **options)
        assert len(result.verdicts) == 2
        assert note in result.summary


def test_a_forward_split_says_what_the_future_is():
    X, y = sales(300)
    X["sold"] = X["sold"].dt.year
    cv = gv.ForwardSplit(2, "sold", areas=gv.SpatialKFold(2))
    result = gv.compare(X, y, gv.DensityEncoder(), **QUICK | {"cv": cv})
    assert result.winner(FUTURE).splits == "2 periods by sold, 2021 to 2022, in new areas"
    assert [period.first for period in result.periods] == ["2021", "2022"]
    assert len(gv.plot.over_time(result).axes) == 2


def test_a_sample_keeps_the_distance_between_neighbours():
    xy = np.random.default_rng(0).uniform(0, 1000, (200_000, 2))
    kept = xy[dense_sample(LocationReader.fit(xy, crs="planar")[1], np.ones(len(xy), bool), 20_000)]
    assert 19_000 < len(kept) <= 20_000
    assert np.median(cKDTree(kept).query(kept, 2)[0][:, 1]) == pytest.approx(
        0.47 * 1000 / 200_000**0.5, rel=0.1
    )
    assert np.histogram2d(*kept.T, 3)[0].min() > 0


def test_a_sample_of_few_places_keeps_them_all():
    xy = np.random.default_rng(0).uniform(0, 1000, (50, 2))[np.arange(50_000) % 50]
    kept = dense_sample(LocationReader.fit(xy, crs="planar")[1], np.ones(len(xy), bool), 2000)
    assert (len(kept), len(set(kept % 50))) == (2000, 50)


def test_a_large_table_is_sampled_and_cut_short_and_says_so():
    X = town(12_000)
    y = smooth_field(X) + np.random.default_rng(0).normal(0, 0.3, 12_000)
    result = gv.compare(X, y, **QUICK, max_rows=3600)
    assert result.rows == 12_000
    assert "in patches" in result.summary
    assert all(
        verdict.helped and not winning_score(result, verdict.regime).cut_short for verdict in result.verdicts
    )
    (density,) = result.by_features(NEAR)["density"]
    assert (density.cut_short, len(density.folds), result.cell(density)[0]) == (True, 1, "~")
    assert "~ Estimated from the first 1 of 3 folds" in str(result)


def test_a_sample_hands_no_copy_of_a_test_row_to_training():
    original = np.random.default_rng(0).permutation(np.repeat(np.arange(3000), 4))
    X, y = town(3000).iloc[original], np.random.default_rng(1).normal(size=3000)[original]
    result = gv.compare(X, y, KRIGING, **QUICK, max_rows=2000)
    assert result.to_frame()["skill"].max() < 0.02
