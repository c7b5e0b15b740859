"""A partitioned table's locations, read as one machine would read the whole table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geovane._core.arrays import kernel_array, sample
from geovane._core.earth.crs import PLANAR, WGS84
from geovane._core.earth.locations import Locations, Pair
from geovane._core.earth.outlines import starts
from geovane._core.inputs.reader import LocationReader, Rows, warn_missing
from geovane._core.inputs.table import Table
from geovane.distributed.tasks import Later, compute, compute_by_rows, fetch, keep, later

_HEAD = 1000  # Rows that show which columns hold the locations.
# The samples that a reader takes to find its home, and an encoder to find its frame.
_HOME_SAMPLE, FIT_SAMPLE = 1024, 2048
_SPOT_SAMPLE = 100_000
_NOWHERE = (1.0, 1.0, -1.0, -1.0)  # A home in which (0, 0) is always a placeholder.


class Located(NamedTuple):
    """One partition: its index, which rows have a location, and one point on each of those."""

    labels: pd.Index
    present: np.ndarray
    x: np.ndarray
    y: np.ndarray
    source_crs: str
    own: Pair | None = None  # Coordinates as they came, where those differ: their digits show any rounding.

    @classmethod
    def of(cls, locations: Locations) -> "Located":
        n = len(locations)
        return cls(pd.RangeIndex(n), np.ones(n, bool), *locations.points, locations.crs)

    @property
    def locations(self) -> Locations:
        crs = PLANAR if self.source_crs == PLANAR else WGS84
        return Locations(crs, xy=(kernel_array(self.x), kernel_array(self.y)))

    @property
    def rows(self) -> Rows:
        """The partition as an encoder takes it, with no other columns."""
        return Rows(Table(pd.DataFrame(index=self.labels)), self.present, self.locations)

    def only(self, chosen: np.ndarray) -> "Located":
        """Without the locations of the rows that a mask over all rows leaves out."""
        kept = chosen[self.present]
        if kept.all():
            return self
        return Located(self.labels, self.present & chosen, self.x[kept], self.y[kept], self.source_crs)


@dataclass(frozen=True)
class Places:
    """Each partition's `Located`, kept on the workers."""

    reader: LocationReader
    parts: list[Later]
    counts: list[int]  # Of the rows that have a location.
    lengths: list[int]  # Of all rows.

    def __len__(self) -> int:
        return sum(self.counts)

    @classmethod
    def read(cls, reader: LocationReader, frames: Sequence[Later]) -> "Places":
        """Read every partition. One warning counts the rows that have no location."""
        return cls._read(reader, frames)._announced()

    @classmethod
    def fit(cls, reader: LocationReader, frames: Sequence[Later]) -> "Places":
        """The same, with a reader that knows only the columns."""
        places = cls._read(replace(reader, home=_NOWHERE, placeholders=()), frames)
        home = places._read_sample(_HOME_SAMPLE).home if len(places) and not reader.planar else None
        reader, whole = replace(places.reader, home=home), places.counts == places.lengths
        spots = np.array([[0.0, 0.0], [-1.0, -1.0]])
        if len(replace(reader, source=(0, 1), crs=reader.fitted_crs, conventions=()).read(spots, quiet=True)):
            # Amid the data, only the rows on and around a spot show whether it is a place.
            as_given = places if whole else cls._read(reader, frames)
            if home:
                found = as_given._read_sample(_SPOT_SAMPLE)
                reader = replace(
                    reader, placeholders=found.placeholders, unused_placeholders=found.unused_placeholders
                )
            places = places if whole else cls._read(reader, frames)
        corners = np.hstack([np.empty((2, 0)), *fetch(_corners, places.parts)])
        bounds = (*corners.min(axis=1).tolist(), *corners.max(axis=1).tolist()) if len(places) else None
        return replace(places, reader=replace(reader, bounds=bounds))._announced()

    def _read_sample(self, most: int) -> LocationReader:
        return LocationReader.fit(np.column_stack(self.sample(most).points), crs=WGS84, quiet=True)[0]

    def only(self, chosen: Sequence[Later] | None) -> "Places":
        """The places of the rows that a mask for each partition chooses."""
        if chosen is None:
            return self
        parts = keep(later(Located.only, part, mask) for part, mask in zip(self.parts, chosen, strict=True))
        counts = [count for count, _, _ in fetch(_summary, parts)]
        return self if counts == self.counts else replace(self, parts=parts, counts=counts)

    def sample(self, most: int) -> Locations:
        """The very places that one machine would sample from the whole table."""
        x, y = np.hstack([np.empty((2, 0)), *sampled(_take, self.parts, self.counts, most)])
        return Locations(PLANAR if self.reader.planar else WGS84, xy=(x, y))

    @classmethod
    def _read(cls, reader: LocationReader, frames: Sequence[Later]) -> "Places":
        parts = keep(later(_locate, reader, frame) for frame in frames)
        summaries = compute_by_rows([later(_summary, part) for part in parts], frames)
        systems = {crs for count, _, crs in summaries if count}
        if len(reader.source) == 2 and len(systems) > 1:
            raise ValueError(
                f"The columns {reader.source} hold degrees in some partitions, and numbers too large for "
                "degrees in others. If they are all projected, rename them 'x' and 'y'."
            )
        if len(systems) == 1 and reader.home is _NOWHERE:
            reader = replace(reader, fitted_crs=systems.pop())
        return cls(reader, parts, [each[0] for each in summaries], [each[1] for each in summaries])

    def _announced(self) -> "Places":
        if missing := sum(self.lengths) - len(self):
            warn_missing(missing)
        return self


def sampled(
    take: Callable[[np.ndarray, Any], Any], parts: Sequence[Later], counts: list[int], most: int
) -> list[Any]:
    """`take(rows, part)` for the parts that hold any of `sample`'s rows of them all."""
    positions, firsts = sample(sum(counts), most), starts(np.array(counts))
    each = zip(parts, np.split(positions, np.searchsorted(positions, firsts[1:-1])), firsts, strict=False)
    return compute([later(take, rows - first, part) for part, rows, first in each if len(rows)])


def head(frames: Sequence[Later], rows: int = _HEAD) -> pd.DataFrame:
    """The table's first rows, however many of its partitions are empty."""
    found: list[pd.DataFrame] = []
    while len(found) < len(frames) and sum(map(len, found)) < rows:
        found += fetch(partial(_head, rows), frames[len(found) : 2 * len(found) + 1])
    return pd.concat([frame for frame in found if len(frame)] or found[:1])[:rows]


def _head(rows: int, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[:rows].copy()


def _locate(reader: LocationReader, frame: pd.DataFrame) -> Located:
    if not len(frame):  # An empty partition may have lost its columns' types.
        return Located(frame.index, np.empty(0, bool), np.empty(0), np.empty(0), reader.fitted_crs)
    rows = reader.read(frame, quiet=True)
    # Views would keep the whole frame in memory.
    x, y = map(np.array, rows.locations.points)
    places = rows.locations
    as_given = places.xy is not None and places.crs in (WGS84, PLANAR)
    own: Any = None if as_given else tuple(map(np.array, places.xy or places.bounds.T[:2]))
    return Located(frame.index, rows.present, x, y, places.crs, own)


def _summary(part: Located) -> tuple[int, int, Any]:
    return len(part.x), len(part.present), part.source_crs


def _corners(part: Located) -> np.ndarray:
    return np.array([[axis.min(), axis.max()] if len(axis) else [] for axis in part.own or (part.x, part.y)])


def _take(rows: np.ndarray, part: Located) -> np.ndarray:
    return np.array([part.x[rows], part.y[rows]])
