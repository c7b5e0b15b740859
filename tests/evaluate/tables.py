"""What the tests of `compare` share."""

import numpy as np
from sklearn.model_selection import KFold

from geovane.validation.regimes import NEAR
from tests.samples import smooth_field, town

QUICK = {"model": "ridge", "n_jobs": 1, "cv": 3}
RANDOM_FOLDS = KFold(3, shuffle=True, random_state=0)


def homes(n=400):
    rng = np.random.default_rng(1)
    table = town(n).assign(**{'it\'s "area"': rng.uniform(50, 200, n), "kind\n": rng.choice(["a", "b"], n)})
    return table, smooth_field(table) + table['it\'s "area"'] / 100


def rebuild(result, X, y, regime=NEAR, **names):
    """Run the printed lines, and return their variables."""
    names |= {"X": X, "y": y}
    exec(result.code(regime), names)
    return names


def winning_score(result, regime=NEAR):
    (score,) = (score for score in result.scores if score.regime == regime and result.won(score))
    return score
