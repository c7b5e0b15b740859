"""Recognising a training row by its values, so that it never sees itself."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.catalogue import saved
from geovane._core.earth.locations import Locations
from geovane._core.errors import check_state
from geovane._kernels.keys import earth_keys, folds_of, stir

CROWD = 20  # So many rows that are alike are a shop or a stop, not one row and its copies.
_RARE = 0.02  # The share of other rows that may have an amount, for it still to be rare.
_SLACK = 0.02  # Of a square of the keys' grid: 2 mm, which is more than reprojection moves a place.


def row_keys(
    locations: Locations, columns: np.ndarray | None = None, nudge: tuple[float, float] = (0.0, 0.0)
) -> np.ndarray:
    """An int64 that rows share if they are at one place, to about 10 cm, and agree in the (n, k) columns."""
    keys = np.zeros(len(locations), np.int64)
    if locations.planar:
        for axis in locations.points:
            stir(axis, keys)
    else:
        earth_keys(*locations.points, *nudge, keys)
    for column in () if columns is None else columns.T:
        # At float32's precision, so that a table that was saved or downcast is still recognised.
        stir(np.clip(column, -3e38, 3e38).astype(np.float32).astype(np.float64), keys)
    return keys


def key_folds(keys: np.ndarray, n_folds: int) -> np.ndarray:
    """A fold for each key, which depends on nothing else."""
    folds = np.empty(len(keys), np.int8)
    folds_of(keys, n_folds, folds)
    return folds


def training_folds(keys: np.ndarray, crowds: "KeySet", n_folds: int, first: int = 0) -> np.ndarray:
    """The fold of each training row, where `first` training rows come before these."""
    folds = key_folds(keys, n_folds)
    if len(crowds):
        crowded = np.flatnonzero(crowds.positions(keys) >= 0)
        # Only their positions tell a crowd's rows apart.
        folds[crowded] = key_folds((first + crowded).astype(np.int64) << 34, n_folds)
    return folds


@saved("key-set")
@dataclass(frozen=True)
class KeySet:
    """Distinct keys, in order."""

    keys: np.ndarray

    def __post_init__(self) -> None:
        listed = self.keys.ndim == 1 and self.keys.dtype == np.int64
        check_state(listed and (self.keys[1:] > self.keys[:-1]).all(), "the training rows' keys")

    def __len__(self) -> int:
        return len(self.keys)

    def __reduce__(self) -> tuple[Any, ...]:
        return KeySet, (self.keys,)

    def positions(self, keys: np.ndarray) -> np.ndarray:
        """Where each key is in the set, or -1."""
        if not len(self):
            return np.full(len(keys), -1)
        if len(keys) > 2_000 + len(self) // 20:
            return self._index.get_indexer(keys)
        at = np.minimum(np.searchsorted(self.keys, keys), len(self) - 1)
        return np.where(self.keys[at] == keys, at, -1)

    def recognise(self, locations: Locations, columns: np.ndarray | None = None) -> np.ndarray:
        """Where each row's key is in the set, or -1, even if reprojection took it over a square's edge."""
        keys = row_keys(locations, columns)
        found = self.positions(keys)
        if locations.planar or found.min(initial=0) >= 0:
            return found
        for nudge in ((_SLACK, _SLACK), (-_SLACK, -_SLACK), (_SLACK, -_SLACK), (-_SLACK, _SLACK)):
            others = row_keys(locations, columns, nudge)
            if len(moved := np.flatnonzero((others != keys) & (found < 0))):
                found[moved] = self.positions(others[moved])
        return found

    @cached_property
    def _index(self) -> pd.Index:
        index = pd.Index(self.keys, copy=False)
        # pandas fills its hash table on first use, which isn't safe once threads share it.
        index.get_indexer(self.keys[:1])
        return index


def split_crowds(keys: np.ndarray) -> tuple[KeySet, KeySet]:
    """The keys that fewer than `CROWD` rows hold, and the others."""
    ordered = np.sort(keys)
    first = np.ones(len(keys), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    crowded = np.zeros(len(keys), bool)
    crowded[: 1 - CROWD] = ordered[CROWD - 1 :] == ordered[: 1 - CROWD]
    return KeySet(ordered[first & ~crowded]), KeySet(ordered[first & crowded])


def originals(places: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """For each row, the first row of which it is a copy, whatever their other columns say, or else itself.

    A few rows at one place that share a rare amount are copies, such as a join leaves. A common amount, like
    a count of 0, is shared by chance, and to keep those rows apart would tell a row its own target.
    """
    rows = np.arange(len(places))
    shared = np.flatnonzero(pd.Index(places).duplicated(keep=False))
    values = pd.factorize(amounts)[0]
    _, first, group, sizes = np.unique(
        pd.factorize(places[shared])[0] * len(rows) + values[shared],
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    elsewhere = np.bincount(values)[values[shared]] - sizes[group]
    copied = (sizes[group] < CROWD) & (elsewhere <= _RARE * len(rows))
    rows[shared[copied]] = shared[first[group[copied]]]
    return rows
