"""The former rule, for kriging and the vectorizer until they are rebuilt on `validation`."""
# ruff: noqa
# mypy: ignore-errors

import numpy as np
from numpy import ndarray

from geovane._kernels.jit import inline, kernel

_STEPS_PER_DEGREE = 1e6  # About 11 cm.
# No round coordinate lies near the edge of a step that starts here.
_OFFSET = 0.3819660112501051
_ROW = 2**30


@inline
def mix(number: int) -> np.int64:
    """SplitMix64's finaliser: each bit of the result depends on every bit of the number."""
    bits = np.uint64(number) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ bits >> np.uint64(31))


@kernel()
def earth_keys(lon: ndarray, lat: ndarray, nudge_lon: float, nudge_lat: float, keys: ndarray) -> None:
    """The number of each place's square on a very fine grid, after a nudge of some part of a square."""
    for i in range(len(keys)):
        x = 0.0 if abs(lat[i]) >= 90 else -180.0 if lon[i] == 180 else lon[i]
        column = np.int32((x + 181) * _STEPS_PER_DEGREE + (_OFFSET + nudge_lon))
        row = np.int32((lat[i] + 91) * _STEPS_PER_DEGREE + (_OFFSET + nudge_lat))
        keys[i] = np.int64(row) * _ROW + column


@kernel()
def folds_of(keys: ndarray, n_folds: int, folds: ndarray) -> None:
    """A fold for each key that is as good as random. Squares share theirs in blocks of 16 by 16."""
    for i in range(len(keys)):
        folds[i] = (mix(keys[i] | 15 * _ROW | 15) & 0xFFFFFFFF) * n_folds >> 32


@kernel()
def stir(values: ndarray, keys: ndarray) -> None:
    """Stir a column into the keys. Values that are equal, as 0 and -0 are and all NaNs, stir alike."""
    for i in range(len(keys)):
        bits = np.float64(values[i] + 0.0).view(np.int64) if values[i] == values[i] else -1
        keys[i] = mix(mix(keys[i]) ^ bits)


from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.catalogue import saved
from geovane._core.earth.locations import Locations
from geovane._core.errors import check_state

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


from geovane._core.key_set import KeySet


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


KeySet.recognise = recognise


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


from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, check_cv

from geovane._core.catalogue import saved
from geovane._core.earth.locations import Locations
from geovane._core.errors import check_state

Splits = list[tuple[np.ndarray, np.ndarray]]


def read_splits(cv: Any, X: Any, y: Any) -> Splits | None:
    """The training rows and held-out rows of each fold that `cv=` asks for."""
    if cv is None:
        return None
    splitter = KFold(cv, shuffle=True, random_state=0) if isinstance(cv, Integral) else check_cv(cv)
    return [(np.asarray(train), np.asarray(test)) for train, test in splitter.split(X, y)]


@saved("held-out")
@dataclass(frozen=True)
class HeldOut:
    """The features that training rows got while they were held out, so that `transform` gives them again."""

    known: KeySet
    features: np.ndarray

    def __post_init__(self) -> None:
        check_state(self.features.ndim == 2 and len(self.features) == len(self.known), "held-out features")

    @classmethod
    def replace(
        cls,
        features: np.ndarray,
        locations: Locations,
        columns: np.ndarray,
        splits: Splits,
        used: np.ndarray,
        encode: Callable[[np.ndarray, np.ndarray], np.ndarray],
    ) -> "HeldOut":
        """Overwrite each held-out row's features with `encode(train, test)`.

        The splits count all of the input's rows, and the other arguments only those that `used` marks.
        """
        positions = np.cumsum(used) - 1
        for split in splits:
            train, test = (positions[rows[used[rows]]] for rows in split)
            if len(train) and len(test):
                features[test] = encode(train, test)
        keys = row_keys(locations, columns)
        known, _ = split_crowds(keys)
        at = known.positions(keys)
        first = np.flatnonzero(at >= 0)[np.unique(at[at >= 0], return_index=True)[1]]
        held_out = cls(known, features[first])
        held_out.restore(features, locations, columns)
        return held_out

    def restore(self, features: np.ndarray, locations: Locations, columns: np.ndarray) -> None:
        """Overwrite the features of any training rows."""
        at = self.known.recognise(locations, columns)
        features[at >= 0] = self.features[at[at >= 0]]


import numpy as np
from numpy import ndarray

from geovane._kernels.earth import arc_of_chord
from geovane._kernels.jit import kernel


@kernel()
def neighbour_features(
    chords: ndarray,
    found: ndarray,
    own: ndarray,
    fitted: ndarray,
    same_place: float,
    planar: bool,
    out: ndarray,
) -> None:
    """Distances, then each column's mean and the row's difference from it, without the row itself.

    Each row has found one neighbour too many. It loses the first that is just like it, or else the last.
    """
    k, width = found.shape[1] - 1, own.shape[1]
    sums, counts = np.empty(width), np.empty(width)
    for q in range(len(found)):
        itself = k
        for j in range(k):
            alike = chords[q, j] <= same_place
            if not alike:
                break
            for c in range(width):
                a, b = np.float32(own[q, c]), np.float32(fitted[found[q, j], c])
                alike &= a == b or (a != a and b != b)
            if alike:
                itself = j
                break
        for c in range(width):
            sums[c] = counts[c] = 0
        for j in range(k):
            other, chord = found[q, j + (j >= itself)], np.float64(chords[q, j + (j >= itself)])
            out[q, j] = np.nan if other < 0 else chord if planar else arc_of_chord(chord)
            for c in range(width if other >= 0 else 0):
                if fitted[other, c] == fitted[other, c]:
                    sums[c] += fitted[other, c]
                    counts[c] += 1
        for c in range(width):
            out[q, k + 2 * c] = sums[c] / counts[c]
            out[q, k + 2 * c + 1] = own[q, c] - sums[c] / counts[c]


from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from geovane._core.arrays import kernel_array
from geovane._core.base import GeoEncoder
from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations
from geovane._core.earth.point_cloud import PointCloud
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import as_list, check_state, check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.threads import map_ranges
from geovane.columns.plan import other_columns

MAX_NEIGHBORS = 1000


@saved("neighbors")
@dataclass(frozen=True)
class Neighbors:
    """Fitted rows with their columns."""

    points: PointCloud
    columns: np.ndarray
    k: int
    held_out: HeldOut | None = None

    def __post_init__(self) -> None:
        shaped = self.columns.ndim == 2 and len(self.columns) == len(self.points)
        check_state(shaped and 0 < self.k <= MAX_NEIGHBORS, "the neighbours")
        width = self.k + 2 * self.columns.shape[1]
        check_state(not self.held_out or self.held_out.features.shape[1] == width, "held-out features")

    @classmethod
    def of(cls, locations: Locations, columns: np.ndarray, k: int, n_jobs: int | None) -> "Neighbors":
        frame = LocalFrame.around(locations)
        return cls(PointCloud(frame, frame.space(*locations.points, n_jobs)), kernel_array(columns), k)

    def hold_out(
        self, locations: Locations, splits: Splits | None, used: np.ndarray, n_jobs: int | None
    ) -> tuple["Neighbors", np.ndarray]:
        """With the features of its own rows under any splits, and those features."""
        features = self._around(self.points.tree(n_jobs), self.columns, n_jobs)
        if not splits:
            return self, features

        def encode(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            part = Neighbors.of(locations.take(train), self.columns[train], self.k, n_jobs)
            return part.features(locations.take(test), self.columns[test], n_jobs)

        held_out = HeldOut.replace(features, locations, self.columns, splits, used, encode)
        return Neighbors(self.points, self.columns, self.k, held_out), features

    def features(self, locations: Locations, columns: np.ndarray, n_jobs: int | None) -> np.ndarray:
        check_state(columns.shape[1] == self.columns.shape[1], "the neighbours")
        queries = PointTree.build(self.points.frame.space(*locations.points, n_jobs), n_jobs)
        features = self._around(queries, kernel_array(columns), n_jobs)
        if self.held_out:
            self.held_out.restore(features, locations, columns)
        return features

    def names(self, columns: list[Any]) -> list[str]:
        return [
            *(f"neighbor_distance_{rank}" for rank in range(1, self.k + 1)),
            *(f"neighbor_{what}_{name}" for name in columns for what in ("mean", "difference")),
        ]

    def _around(self, queries: PointTree, own: np.ndarray, n_jobs: int | None) -> np.ndarray:
        features = allocate((len(queries), self.k + 2 * own.shape[1]), "Ask for fewer neighbours.")
        chords, found = self.points.tree(n_jobs).nearest(queries, self.k + 1, n_jobs)
        frame, fitted = self.points.frame, kernel_array(self.columns)

        def work(start: int, stop: int) -> None:
            rows = slice(start, stop)
            neighbour_features(
                chords[rows], found[rows], own[rows], fitted, frame.same_place, frame.planar, features[rows]
            )

        map_ranges(work, len(queries), n_jobs, grain=20_000)
        return features


from sklearn.utils import Tags
from geovane._core.inputs.target import Target, read_target


class SupervisedEncoder(GeoEncoder):
    """An encoder that learns from `y`. Rows whose target is missing are encoded as new rows."""

    target_type: str

    def _training_rows(self, rows: Rows, y: Any) -> tuple[np.ndarray, Locations, Target]:
        """Which of the rows have a target, and the locations and targets of those."""
        whole = read_target(y, rows.table, self.target_type)
        usable = rows.present & whole.known
        if not usable.any():
            raise ValueError("No row has both a location and a target, so there is nothing to fit.")
        target = whole if usable.all() else whole.take(usable)
        self.classes_ = target.classes
        known = rows.select(usable)
        return known, rows.take(known).locations, target

    def _with_new_rows(self, rows: Rows, known: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The features of the rows that have a target, with those of the others in between."""
        if known.all():
            return features
        whole = np.empty((len(rows), features.shape[1]), features.dtype)
        whole[known], whole[~known] = features, self._transform(rows.take(~known))
        return whole

    def _target_names(self, amount: str, share: str) -> list[str]:
        return [amount] if self.classes_ is None else [f"{share}_{name}" for name in self.classes_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
