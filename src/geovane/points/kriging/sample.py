"""Observations as the arrays that a trend and a covariance are fitted to."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from geovane._core.memory import memory_limit
from geovane._core.outliers import NO_FENCES, fences
from geovane.validation.viewpoint import Observations, Viewpoint

# At the peak of a fit, for each row and class: without time, and for each past with it.
_BYTES, _BYTES_IN_TIME = 150, 220


@dataclass(frozen=True)
class Sample:
    """Every array has an entry for each observation, in the table's order."""

    covariates: np.ndarray
    xyz: np.ndarray | None  # None for a trend that knows nothing of place.
    targets: np.ndarray  # (n, k): a winsorised amount, or an indicator of each class.
    wild: np.ndarray  # Whether an amount was winsorised. Such rows shape neither trend nor covariance.
    weights: np.ndarray
    view: Viewpoint
    shuffled: np.ndarray  # The positions in a random order.

    def __len__(self) -> int:
        return len(self.view)

    @classmethod
    def of(cls, observations: Observations, xyz: np.ndarray | None) -> "Sample":
        target, n = observations.target, len(observations)
        assert target
        if target.classes is not None:
            _check_memory(n, len(target.classes), observations.view)
        low, high = fences(target.values) if target.classes is None else NO_FENCES
        return cls(
            observations.columns,
            xyz,
            np.clip(target.columns(), low, high),
            (target.values < low) | (target.values > high),
            np.ones(n) if observations.weights is None else observations.weights,
            observations.view,
            np.random.default_rng(0).permutation(n),
        )


def held_out_folds(view: Viewpoint) -> range:
    """With time, the folds that each need a past without them. No row is in the last, `n_folds`."""
    return range(view.n_folds if view.group is None else 0, view.n_folds + 1)


def means_by(keys: np.ndarray, n_keys: int, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each key's weighted mean of (n, k) values, or 0."""
    members = sparse.csc_array((weights, keys, np.arange(len(keys) + 1)), (n_keys, len(keys)))
    return members @ values / np.maximum(np.bincount(keys, weights, n_keys), 1e-300)[:, None]


def _check_memory(n: int, n_classes: int, view: Viewpoint) -> None:
    size = n * n_classes * (_BYTES if view.time is None else _BYTES_IN_TIME * len(held_out_folds(view)))
    if size > 1e8 and size > 0.8 * (limit := memory_limit()):
        raise ValueError(
            f"Kriging {n_classes:,} classes on {n:,} rows needs {size / 1e9:,.1f} GB, and this process has "
            f"at most {limit / 1e9:,.1f} GB. Merge the rarer classes, or fit to a sample of the rows."
        )
