"""The rule for a clear win, and the race, on made-up predictions."""

import numpy as np
import pytest
from sklearn.model_selection import KFold

from geovane.comparison.judging import Contest
from geovane.comparison.metrics import Metric, ScorerMetric
from geovane.comparison.problem import Problem
from geovane.comparison.race import Entrants
from geovane.comparison.sets import FeatureSet
from geovane.validation.regimes import Regime
from tests.samples import town

ROWS, AREAS = 2000, np.arange(2000) // 50
SPLITS = list(KFold(5, shuffle=True, random_state=0).split(AREAS))
TRUTH = np.random.default_rng(5).normal(size=ROWS)
PROBLEM = Problem.read(town(ROWS), TRUTH, None, False, "auto", location=None, crs=None, groups=None)
ERRORS = np.random.default_rng(0).normal(size=ROWS)


def contest(residuals, folds=5, metric=None):
    residuals = {"constant": np.full(ROWS, 3.0), **residuals}
    predictions = {
        (name, "ridge"): [(TRUTH - values)[test] for _, test in SPLITS[:folds]]
        for name, values in residuals.items()
    }
    return Contest(
        Regime("here", "", SPLITS, AREAS, np.arange(ROWS)), metric or Metric(PROBLEM), 0.025, predictions
    )


def verdict(residuals):
    return contest(residuals).verdict("", "")


def test_equal_models_whose_errors_go_by_area_rarely_give_a_winner():
    rng = np.random.default_rng(0)
    names = ["raw coordinates", *"abcdefg"]
    winners = [contest({name: rng.normal(size=40)[AREAS] for name in names}).winner()[0] for _ in range(200)]
    assert np.mean(np.array(winners) != "raw coordinates") <= 0.03


def test_a_small_steady_gain_is_clear_and_its_twin_is_a_tie():
    found = verdict({"raw coordinates": ERRORS, "a": ERRORS * 0.97, "b": ERRORS * 0.971, "c": ERRORS})
    assert (found.features, found.ties, round(found.gain, 6)) == ("a", ("b",), 0.03)


def test_a_trifle_or_a_gain_in_one_area_is_no_win():
    for rival in (ERRORS * 0.999, ERRORS * (AREAS > 0)):
        assert verdict({"raw coordinates": ERRORS, "a": rival}).features == "raw coordinates"


@pytest.mark.parametrize("scoring", [None, "neg_root_mean_squared_error"])
def test_the_standard_error_is_that_of_repeated_draws(scoring):
    rng, metric = np.random.default_rng(1), scoring and ScorerMetric(PROBLEM, scoring)

    def lead(metric):
        pair = {name: ERRORS + 0.3 * rng.normal(size=40)[AREAS] for name in "ab"}
        return contest(pair, metric=metric).lead(("a", "ridge"), ("b", "ridge"))

    spread = np.std([lead(None).gain for _ in range(100)])
    assert np.mean([lead(metric).noise for _ in range(4)]) == pytest.approx(spread, rel=0.3)


def test_only_what_could_change_the_verdict_runs_on():
    other = np.random.default_rng(3).normal(size=ROWS)
    close = other * 0.805 * np.std(ERRORS[SPLITS[0][1]]) / np.std(other[SPLITS[0][1]])
    residuals = {"no location": ERRORS * 1.3, "raw coordinates": ERRORS, "best": ERRORS * 0.8}
    residuals |= {"close": close, "twin": ERRORS * 0.801, "far": ERRORS * 0.95}
    entrants = Entrants(contest(residuals, folds=1), [FeatureSet(name, []) for name in residuals])
    assert [one.name for one in entrants.survivors()] == ["raw coordinates", "best", "close"]
