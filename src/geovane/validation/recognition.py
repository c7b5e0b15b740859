"""Recognising training rows by their values, so that `transform` gives them what `fit_transform` gave."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.arrays import kernel_array, kernel_view, sample
from geovane._core.catalogue import saved
from geovane._core.earth.crs import is_geographic
from geovane._core.errors import CountWarning, check_state, warn
from geovane._core.inputs.reader import Rows
from geovane._core.inputs.table import Table
from geovane._core.threads import map_ranges
from geovane._kernels import matching
from geovane._kernels.keys import NOWHERE, ROW
from geovane.validation.places import PlaceGrid, combined, first_of, numbered
from geovane.validation.timeline import Timeline
from geovane.validation.viewpoint import NEW, SEVERAL, Viewpoint

_NONE = np.empty(0)


@dataclass
class Part:
    start: int
    last: bool
    in_step: bool = False  # Whether any encoder has taken it for that part of its training table.


_part: ContextVar[Part | None] = ContextVar("part", default=None)


@contextmanager
def part_of_table(start: int, last: bool) -> Iterator[Part]:
    """Say that the batch transformed in this block is a table's rows from `start` on, and if it ends there.

    Repeated measurements are told apart only by their positions in the whole training table.
    """
    token = _part.set(part := Part(start, last))
    try:
        yield part
    finally:
        _part.reset(token)


def sketch_weights(columns: list[np.ndarray]) -> np.ndarray:
    """Weights under which no column drowns the others, and no two rows of whole numbers have one sum."""
    if not columns:
        return _NONE
    rows = sample(len(columns[0]), 1000)
    spreads = np.ma.masked_invalid([column[rows] for column in columns]).clip(-1e150, 1e150).std(axis=1)
    return np.random.default_rng(0).uniform(1, 2, len(columns)) / np.maximum(spreads.filled(1), 0.01)


def sketch(columns: list[np.ndarray], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A weighted sum of each row's columns, and how far rounding can have moved it; or nothing."""
    check_state(len(columns) == len(weights), "the training rows")
    if not columns:
        return _NONE, _NONE
    sums, slack = np.zeros((2, len(columns[0])))
    for column, weight in zip(columns, weights.tolist(), strict=True):
        matching.add_to_sketches(kernel_view(column), weight, sums, slack)
    return sums, slack


@dataclass(frozen=True)
class Probe:
    """What is compared of each row of a batch. Rows with no location have NaN."""

    arrays: matching.Query  # x and y on the grid's axes, then in their own CRS; the sketch and its slack.
    projected: bool

    @classmethod
    def of(cls, rows: Rows, sketches: tuple[np.ndarray, np.ndarray] = (_NONE, _NONE)) -> "Probe":
        places = rows.locations
        own = places.xy or tuple(places.bounds.T[:2])
        x, y, own_x, own_y = (kernel_view(rows.restore(axis)) for axis in (*places.points, *own))
        return cls((x, y, own_x, own_y, *sketches), not (places.planar or is_geographic(places.crs)))

    def __len__(self) -> int:
        return len(self.arrays[0])

    def take(self, rows: Any) -> "Probe":
        arrays: Any = tuple(part[rows] if len(part) else part for part in self.arrays)
        return Probe(arrays, self.projected)


@saved("groups")
@dataclass(frozen=True)
class Groups:
    """The groups that a column names, and each one's fold."""

    column: Any
    names: np.ndarray
    folds: np.ndarray

    def __post_init__(self) -> None:
        check_state(self.names.shape == self.folds.shape == (len(self.names),), "the groups")

    @classmethod
    def of(cls, column: Any, sizes: pd.Series, n_folds: int) -> "Groups":
        """Groups with these numbers of rows, dealt back and forth from the largest, so the folds are even."""
        sizes = sizes.sort_index().sort_values(ascending=False, kind="stable")
        if len(sizes) < 2:
            raise ValueError(
                f"Column {column!r} has {len(sizes)} group, so no row could see any other. Leave out groups=."
            )
        turn = np.arange(len(sizes)) % (2 * n_folds)
        return cls(
            column, sizes.index.to_numpy(object), np.minimum(turn, 2 * n_folds - 1 - turn).astype(np.int8)
        )

    @staticmethod
    def sizes(table: Table, column: Any, used: np.ndarray) -> pd.Series:
        codes, texts = table.categories(column)
        counts = pd.Series(np.bincount(codes[used & (codes >= 0)], minlength=len(texts)), texts, np.int64)
        return counts[counts > 0].groupby(level=0).sum()

    def read(self, table: Table) -> np.ndarray:
        """Each row's group, or `NEW`. New rows need not have the column."""
        if self.column not in table.names:
            return np.full(len(table), NEW, np.int32)
        codes, texts = table.categories(self.column)
        return np.array([*(self._numbers.get(text, NEW) for text in texts), NEW], np.int32)[codes]

    def override(self, folds: np.ndarray, group: np.ndarray) -> np.ndarray:
        """The rows' folds, except that a row of a known group is in that group's."""
        return np.where(group >= 0, self.folds[group], folds)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}


@saved("training-rows")
@dataclass(frozen=True)
class TrainingRows:
    """What is kept of each row of the training table. A row that took no part has the fold `n_folds`."""

    grid: PlaceGrid
    places: np.ndarray
    observations: np.ndarray
    folds: np.ndarray
    n_folds: int
    weights: np.ndarray  # Of the columns in a sketch, with the time last.
    sketches: np.ndarray  # Empty if there are no columns.
    groups: Groups | None = None
    group: np.ndarray | None = None
    timeline: Timeline | None = None
    time: np.ndarray | None = None
    gap: float = 0.0

    def __post_init__(self) -> None:
        n, optional = len(self.places), [part for part in (self.group, self.time) if part is not None]
        folds = np.append(self.folds, self.groups.folds) if self.groups else self.folds
        check_state(
            all(part.shape == (n,) for part in (self.places, self.observations, self.folds, *optional))
            and self.sketches.shape == (n * bool(len(self.weights)),)
            and (self.places.dtype, self.sketches.dtype) == (np.int64, np.float64)
            and 0 <= folds.min(initial=0) <= folds.max(initial=0) <= self.n_folds
            and (self.groups is None, self.timeline is None) == (self.group is None, self.time is None),
            "the training rows",
        )

    def __len__(self) -> int:
        return len(self.places)

    def __reduce__(self) -> tuple[Any, ...]:
        return TrainingRows, tuple(getattr(self, field.name) for field in fields(self))

    def view(self, rows: Rows, columns: np.ndarray, n_jobs: int | None = None) -> Viewpoint:
        """The viewpoint of every row of a table, with a location or not, given its (n, k) other columns."""
        time = read_times(self.timeline, rows.table)
        probe = Probe.of(rows, sketch(sketched(columns, time), self.weights))
        part = _part.get() or Part(0, True)
        start, stop = part.start, part.start + len(probe)
        whole = (stop == len(self) if part.last else stop < len(self)) and self.in_step(
            probe, slice(start, stop)
        )
        part.in_step |= whole
        group = self.groups.read(rows.table) if self.groups else None
        return self.viewpoint(
            probe, np.arange(start, stop, dtype=np.int32) if whole else None, group, time, n_jobs
        )

    def in_step(self, probe: Probe, own: Any) -> bool:
        """Whether a batch is, row by row, the training rows at the positions `own`."""
        sketches = self.sketches[own] if len(self.sketches) else _NONE
        return matching.in_step(self.places[own], sketches, probe.arrays, probe.projected, self.grid.terms)

    def viewpoint(
        self,
        probe: Probe,
        own: np.ndarray | None,
        group: np.ndarray | None,
        time: np.ndarray | None,
        n_jobs: int | None = None,
    ) -> Viewpoint:
        """The viewpoint of rows that are known to be the training rows `own`, or else are looked up."""
        if own is None:
            nearest, row = self._match(probe, n_jobs)
        else:
            nearest, row = own, own.copy()
            if len(idle := np.flatnonzero(self.folds[own] == self.n_folds)):
                nearest[idle], row[idle] = self._match(probe.take(idle), n_jobs)
        if time is not None and self.time is not None:
            # Rounding must not move a row after itself.
            time = np.where(nearest >= 0, self.time[nearest], time)
        if group is not None and self.group is not None:
            row = np.where((row >= 0) & (group >= 0) & (group != self.group[row]), NEW, row)
            group = np.where(row >= 0, self.group[row], group)
        known = row >= 0
        if known.all():
            observation, fold = self.observations[row], self.folds[row]
        else:
            observation, fold = np.full(len(row), NEW, np.int32), np.full(len(row), self.n_folds, np.int8)
            observation[known], fold[known] = self.observations[row[known]], self.folds[row[known]]
        if group is not None and self.groups:
            fold = self.groups.override(fold, group)
        return Viewpoint(row, observation, fold, self.n_folds, group, time, self.gap)

    def _match(self, probe: Probe, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        """A training row that each row matches, or `NEW`; and the same with `SEVERAL` where it isn't one."""
        (index, nearest, rows), found = self._index, np.empty(len(probe), np.int32)

        def work(start: int, stop: int) -> None:
            part = probe.take(slice(start, stop))
            matching.match(index, part.arrays, part.projected, self.grid.terms, found[start:stop])

        map_ranges(work, len(probe), n_jobs, grain=50_000)
        return nearest[found], rows[found]

    @cached_property
    def _index(self) -> tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]:
        """The kernel's arrays; and for each of its entries, then for none, the two results of `_match`."""
        used, sketches, starts = np.flatnonzero(self.folds < self.n_folds), _NONE, np.empty(0, np.int64)
        places = self.places[used]
        heads, entry = numbered(
            first_of(combined(places, self.sketches[used].view(np.int64) if len(self.sketches) else None))
        )
        nearest = used[heads].astype(np.int32)
        rows, places = nearest.copy(), places[heads]
        rows[entry[self.observations[used] != self.observations[nearest][entry]]] = SEVERAL
        if len(self.sketches):
            sketches = self.sketches[nearest]
            heads, place = numbered(first_of(places))
            order = np.lexsort((sketches, place)) if len(heads) < len(places) else slice(None)
            nearest, rows, sketches, places = nearest[order], rows[order], sketches[order], places[heads]
            starts = np.append(0, np.cumsum(np.bincount(place)))
        keys = kernel_array(np.where(places == NOWHERE, ROW * ROW - 1, places), np.int64)
        slots, links = np.full(1 << len(keys).bit_length(), -1, np.int32), np.empty(len(keys), np.int32)
        matching.chain(keys, slots, links)
        none = np.int32(NEW)
        return (keys, slots, links, starts, sketches), np.append(nearest, none), np.append(rows, none)


def sketched(columns: np.ndarray, time: np.ndarray | None) -> list[np.ndarray]:
    return [*columns.T, *([] if time is None else [time])]


def read_times(timeline: Timeline | None, table: Table) -> np.ndarray | None:
    if timeline is None:
        return None
    times = timeline.read(table)
    if missing := int(np.count_nonzero(np.isnan(times))):
        warn(
            CountWarning(
                missing,
                f"had no time in column {timeline.column!r}.",
                "They see no rows, and none sees them.",
            )
        )
    return times
