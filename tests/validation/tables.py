"""Tables as people really prepare them."""

import numpy as np
import pandas as pd

from tests.samples import town

METRE = 1 / 111_000  # In degrees of latitude.
NOISE = {
    "amounts": lambda rng, n: rng.normal(size=n),
    "classes": lambda rng, n: rng.integers(0, 2, n),
    "ratings": lambda rng, n: rng.integers(2, 11, n) / 2,
}


def homes(n, seed=0):
    rng = np.random.default_rng(seed + 100)
    return town(n, seed=seed).assign(area=rng.lognormal(4, 0.5, n), kind=rng.choice(list("abc"), n))


def copied(X, y, rows, *, jitter=0.0, joined=False, seed=0):
    """The `rows` of a table in random order: each moved by about `jitter` metres, or with a joined column."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(rows)
    X = X.iloc[rows].reset_index(drop=True)
    X[["lat", "lon"]] += rng.normal(0, jitter / 2 * METRE, (len(X), 2)) * [1, 2]
    if joined:
        X["area"] = rng.lognormal(4, 0.5, len(X))
    return X, np.asarray(y)[rows]


def leak(features, y):
    """The strongest correlation of any feature with the target."""
    features = pd.DataFrame(np.asarray(features, float))
    return features.loc[:, features.std() > 0].corrwith(pd.Series(np.asarray(y, float))).abs().max()
