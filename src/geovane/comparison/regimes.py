"""The two ways to hold rows out."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from geovane._core.errors import holding_counts
from geovane.comparison.problem import Problem
from geovane.comparison.result import NEAR, NEW
from geovane.validation.spatial_kfold import Folds, SpatialKFold
from geovane.validation.splits import read_splits, view_of


@dataclass(frozen=True)
class Regime:
    name: str
    description: str
    splits: list[tuple[np.ndarray, np.ndarray]]
    areas: np.ndarray  # Each row's block. Errors within a block go together, so they count as one.

    @property
    def fold(self) -> np.ndarray:
        fold = np.empty(len(self.areas), np.int64)
        for number, (_, test) in enumerate(self.splits):
            fold[test] = number
        return fold


def make_regimes(problem: Problem, cv: Any, n_jobs: int | None) -> tuple[list[Regime], float]:
    """Random folds and spatial folds, and a length that suits the data: the side of its default blocks."""
    if not isinstance(cv, SpatialKFold | Integral):
        raise TypeError(f"cv must be a number of folds or a SpatialKFold, not {cv!r}.")
    cv = cv if isinstance(cv, SpatialKFold) else SpatialKFold(int(cv))
    X, place = problem.table.native, problem.places[0]
    default = SpatialKFold(cv.get_n_splits(), **place.keywords, n_jobs=n_jobs)
    cv = clone(cv).set_params(
        **{key: value for key, value in place.keywords.items() if getattr(cv, key) is None}
    )
    view = view_of(X, problem.target, **place.keywords)
    with holding_counts():
        blocks, chosen, splits = default.assign(X), cv.assign(X), read_splits(cv, X, None, view)
    assert blocks.block is not None
    return [
        Regime(
            NEAR,
            f"{cv.n_splits} random folds",
            read_splits(cv.n_splits, X, None, view, cv.random_state),
            blocks.group,
        ),
        Regime(NEW, _describe(cv, chosen, problem), splits, (chosen if chosen.block else blocks).group),
    ], blocks.block


def _describe(cv: SpatialKFold, folds: Folds, problem: Problem) -> str:
    place = problem.places[0]
    if folds.block is None:
        return f"{cv.n_splits} folds matched to the places to predict"
    if place.rows.locations.planar:
        side = f"{folds.block:g}-unit"
    else:
        side = f"{folds.block:g} m" if folds.block < 1000 else f"{folds.block / 1000:,g} km"
    by, buffered = f" by {place.name}" * bool(place.name), ", with a buffer" * bool(cv.buffer)
    return f"{cv.n_splits} folds of {side} blocks{by}{buffered}"
