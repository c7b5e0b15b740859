"""Which single features say most about the target."""

import numpy as np
import pandas as pd

from geovane._core.inputs.target import Target

_SHOWN = 3
_BINS = 12
_REPEATS = 0.9  # A rank correlation above which two features would draw the same map.


def strongest(features: pd.DataFrame, target: Target) -> dict[str, float]:
    """A few features that differ from each other, with the share of the target's variance each explains."""
    centred = target.columns() - target.columns().mean(axis=0)
    if not centred.any():
        return {}
    ranks = features.rank(pct=True)
    shares = {
        name: _explained(column.to_numpy(), centred) for name, column in ranks.items() if column.nunique() > 1
    }
    chosen: dict[str, float] = {}
    for name in sorted(shares, key=lambda name: -shares[name]):
        if len(chosen) == _SHOWN:
            break
        filled = ranks[[name, *chosen]].fillna(0)
        if not (filled.corr().abs().iloc[0, 1:] > _REPEATS).any():
            chosen[name] = shares[name]
    return chosen


def _explained(ranks: np.ndarray, centred: np.ndarray) -> float:
    """The adjusted R² of the target's mean in each quantile of a feature, and among its gaps."""
    bins = np.unique(np.nan_to_num(np.ceil(ranks * _BINS)), return_inverse=True)[1]
    sizes = np.bincount(bins)
    between = sum((np.bincount(bins, column) ** 2 / sizes).sum() for column in centred.T)
    left = 1 - between / (centred**2).sum()
    return max(0.0, float(1 - left * (len(bins) - 1) / (len(bins) - len(sizes))))
