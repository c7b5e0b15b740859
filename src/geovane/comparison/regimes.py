"""The two ways to hold rows out."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold

from geovane._core.errors import CountWarning
from geovane.columns.kinds import is_row_id
from geovane.comparison.problem import Problem
from geovane.comparison.result import NEAR, NEW
from geovane.points.former import CROWD, originals
from geovane.validation.spatial_kfold import Folds, SpatialKFold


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
    with warnings.catch_warnings(action="ignore", category=CountWarning):
        blocks, chosen, splits = default.assign(X), cv.assign(X), list(cv.split(X))
    assert blocks.block is not None
    return [
        Regime(NEAR, f"{cv.n_splits} random folds", _random_splits(problem, cv), blocks.group),
        Regime(NEW, _describe(cv, chosen, problem), splits, (chosen if chosen.block else blocks).group),
    ], blocks.block


def _random_splits(problem: Problem, cv: SpatialKFold) -> list[tuple[np.ndarray, np.ndarray]]:
    """Shuffled folds in which a row's copies follow it, or a model would score by remembering them."""
    table = problem.table
    values = [place.rows.restore(axis) for place in problem.places for axis in place.rows.locations.points]
    places = _hashes(values)
    numbers = {name: table.numbers(name) for name in problem.columns if table.is_numeric(name)}
    values += [column for name, column in numbers.items() if not is_row_id(name, column)]
    keys = _hashes(values)
    _, first, kind, alike = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    leader = np.where(alike[kind] < CROWD, first[kind], np.arange(len(table)))
    if problem.target.classes is None:
        leader = leader[originals(places, problem.target.values)[leader]]
    leaders, follows = np.unique(leader, return_inverse=True)
    folds = KFold(cv.n_splits, shuffle=True, random_state=cv.random_state).split(leaders)
    held = (np.isin(follows, test) for _, test in folds)
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in held]


def _hashes(columns: list[np.ndarray]) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), index=False).to_numpy()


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
