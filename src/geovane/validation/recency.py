"""How much more recent rows should count, by how well earlier rows predict later ones."""

import math
from collections.abc import Callable

import numpy as np

from geovane.validation.viewpoint import Viewpoint
from geovane.validation.visible import History

_SHARES_OF_SPAN = 0.25 ** np.arange(6)  # Steps so coarse that no one target is likely to change the choice.
_MOST_ROWS = 50_000
_CLEARLY = 3.0  # Standard errors by which a shorter half-life must gain.


def half_life(keys: np.ndarray, values: np.ndarray, view: Viewpoint, smooth: float) -> float:
    """The half-life under which each key's earlier (n, k) values best predict the next, or infinity.

    `keys` run from 0. Each key's mean is drawn toward that of all keys, which counts for `smooth` rows.
    """
    assert view.time is not None
    if len(keys) > _MOST_ROWS:
        # Whole keys are sampled, and then the latest rows, so that histories stay as dense as they are.
        chosen = np.random.default_rng(0).random(keys.max() + 1) < max(
            _MOST_ROWS / len(keys), 20 / (keys.max() + 1)
        )
        rows = np.flatnonzero(chosen[keys])
        rows = rows[np.argsort(view.time[rows], kind="stable")[-4 * _MOST_ROWS :]]
        return _best(keys[rows], values[rows], view.take(rows), smooth)
    return _best(keys, values, view, smooth)


def _best(keys: np.ndarray, values: np.ndarray, view: Viewpoint, smooth: float) -> float:
    assert view.time is not None
    seeing = view.cutoff > view.time.min(initial=math.inf)
    if np.count_nonzero(seeing) < 30:
        return math.inf
    counted, cutoffs = np.column_stack([np.ones(len(keys)), values]), view.cutoff[seeing]
    levels = [(History.of(each, view.time, each.max() + 1), each[seeing]) for each in (0 * keys, keys)]

    def errors(life: float) -> np.ndarray:
        whole, own = (
            history.sums(history.running(counted, life), each, cutoffs, life) for history, each in levels
        )
        prior = whole[:, 1:] / np.maximum(whole[:, :1], 1e-300)
        trust = own[:, :1] / (own[:, :1] + smooth + 1e-300)
        estimates = trust * own[:, 1:] / np.maximum(own[:, :1], 1e-300) + (1 - trust) * prior
        return ((values[seeing] - estimates) ** 2).sum(axis=1)

    return best_half_life(errors, float(np.ptp(view.time)))


def best_half_life(errors: Callable[[float], np.ndarray], span: float) -> float:
    """Infinity, unless a half-life within the times' `span` clearly lowers the rows' squared `errors`."""
    best, least = math.inf, errors(math.inf)
    for life in span * _SHARES_OF_SPAN:
        gains = least - (found := errors(life))
        if gains.mean() > _CLEARLY * gains.std() / math.sqrt(len(gains)):
            best, least = float(life), found
    return best
