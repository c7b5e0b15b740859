"""The rule for a clear win, on made-up residuals."""

import numpy as np
from sklearn.model_selection import KFold

from geovane._core.inputs.target import Target
from geovane.comparison.judging import Contest
from geovane.comparison.regimes import Regime
from geovane.comparison.trial import Trial

ROWS, AREAS = 2000, np.arange(2000) // 50
SPLITS = list(KFold(5, shuffle=True, random_state=0).split(AREAS))


def verdict(residuals):
    residuals = {"constant": np.full(ROWS, 3.0), **residuals}
    trials = [
        Trial({(name, "ridge"): values[test] for name, values in residuals.items()}) for _, test in SPLITS
    ]
    regime, target = Regime("here", "", SPLITS, AREAS), Target(np.arange(ROWS, dtype=float), None)
    return Contest(regime, trials, target).verdict("", "")


def test_equal_models_whose_errors_go_by_area_rarely_give_a_winner():
    rng = np.random.default_rng(0)
    names = ["raw coordinates", *"abcdefg"]
    wins = [verdict({name: rng.normal(size=40)[AREAS] for name in names}).helped for _ in range(200)]
    assert np.mean(wins) <= 0.03


def test_a_small_steady_gain_is_clear_and_its_twin_is_a_tie():
    errors = np.random.default_rng(0).normal(size=ROWS)
    found = verdict({"raw coordinates": errors, "a": errors * 0.97, "b": errors * 0.971, "c": errors})
    assert (found.features, found.ties, round(found.gain, 6)) == ("a", ("b",), 0.03)


def test_a_trifle_or_a_gain_in_one_area_is_no_win():
    errors = np.random.default_rng(0).normal(size=ROWS)
    for rival in (errors * 0.999, errors * (AREAS > 0)):
        assert verdict({"raw coordinates": errors, "a": rival}).features == "raw coordinates"
