"""Reading a raster file for a batch of rows: each tile that they need once, in the file's order.

The tiles depend only on the file, and a zone adds up its tiles in order, so a row's result doesn't depend on
its batch or on the threads.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from geovane._core.earth.locations import Locations
from geovane._core.earth.outlines import starts
from geovane._core.threads import map_ranges
from geovane._kernels.zonal import GREATEST, LEAST, SUM, WEIGHT
from geovane.context.raster_zones import Discs, Zones, cells_of
from geovane.io.rasters import read_values, reopen
from geovane.layers.raster import BandSource, Raster
from geovane.layers.raster_grid import Window

T = TypeVar("T")

_TILE_SIDE = 256
_FEWEST_TILE_ROWS = 16
_LARGEST_TILE = 2**22  # Values of all bands, which bounds memory where a file's blocks are huge.
_VALUES_TO_AN_OPENING = 2**24  # GDAL caches blocks in up to 5% of the memory, until their file is closed.


@dataclass(frozen=True)
class Sampler:
    """Some bands of one file."""

    sources: Sequence[BandSource]
    n_jobs: int | None

    @cached_property
    def tile(self) -> tuple[int, int]:
        """The rows and columns of a tile: whole blocks of the file, unless those are huge."""
        rows, columns = self.sources[0].file.block
        width = columns * max(_TILE_SIDE // columns, 1)
        height = rows * math.ceil(max(_TILE_SIDE**2 // width, _FEWEST_TILE_ROWS) / rows)
        return max(min(height, _LARGEST_TILE // (width * len(self.sources))), 1), width

    def tile_numbers(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        across = -(-self.sources[0].file.grid.width // self.tile[1])
        return rows // self.tile[0] * across + columns // self.tile[1]

    def tiles_met(self, side: float) -> float:
        """About how many tiles a square of so many pixels meets."""
        grid = self.sources[0].file.grid
        return (1 + min(side, grid.height) / self.tile[0]) * (1 + min(side, grid.width) / self.tile[1])

    def values_at(self, cells: np.ndarray) -> np.ndarray:
        """Each band in the pixel that holds each of (n, 2) columns and rows, as (bands, n)."""
        out = np.full((len(self.sources), len(cells)), np.nan)
        on_grid = np.flatnonzero(~np.isnan(cells[:, 0]))
        all_columns, all_rows = (axis[on_grid].astype(np.int64) for axis in cells.T)

        def read(dataset: Any, members: np.ndarray) -> None:
            rows, columns = all_rows[members], all_columns[members]
            window = Window(rows.min(), columns.min(), rows.max() + 1, columns.max() + 1)
            at = (rows - window.top) * (window.right - window.left) + columns - window.left
            out[:, on_grid[members]] = read_values(dataset, self.sources, window, at)

        self._for_each_tile(self.tile_numbers(all_rows, all_columns), read)
        return out

    def statistics(
        self, zones: Zones, classes: Sequence[np.ndarray | None], extremes: bool
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """For each band, (zones, rings, 5) statistics or, with `classes`, its weight and each of theirs.

        For discs, the pixels at their centres come too, as (bands, zones), which spares a second reading.
        """
        pixels = np.full((len(classes), zones.count), np.nan)
        shapes = [(zones.count, zones.rings, 5 if codes is None else 1 + len(codes)) for codes in classes]
        totals = [np.zeros(shape) for shape in shapes]

        def measure(
            values: np.ndarray, window: Window, entries: np.ndarray
        ) -> tuple[np.ndarray, list[np.ndarray]]:
            if isinstance(zones, Discs):
                owners = zones.owners[entries]
                columns, rows = zones.cells[owners].T.astype(np.int64) - np.array(
                    [[window.left], [window.top]]
                )
                here = (rows >= 0) & (rows < values.shape[1]) & (columns >= 0) & (columns < values.shape[2])
                pixels[:, owners[here]] = values[:, rows[here], columns[here]]
            return entries, [
                zones.statistics(band, window, entries, extremes)
                if codes is None
                else _class_weights(zones, band, window, entries, codes)
                for band, codes in zip(values, classes, strict=True)
            ]

        for total, codes in zip(totals, classes, strict=True):
            if codes is None:
                total[..., LEAST], total[..., GREATEST] = np.inf, -np.inf
        for entries, parts in self._for_each_window(zones, measure):
            for chosen in _once_each(zones.shifts[entries]):
                owners = zones.owners[entries[chosen]]
                for total, part, codes in zip(totals, parts, classes, strict=True):
                    before, part = total[owners], part[chosen]
                    if codes is None:
                        part[..., :LEAST] += before[..., :LEAST]
                        np.minimum(part[..., LEAST], before[..., LEAST], out=part[..., LEAST])
                        np.maximum(part[..., GREATEST], before[..., GREATEST], out=part[..., GREATEST])
                    total[owners] = part if codes is None else part + before
        return totals, pixels

    def distinct_values(self, zones: Zones, most: int) -> list[np.ndarray]:
        """For each band, the values in the windows around some zones; of each window, at most `most`."""
        found = self._for_each_window(zones, lambda values, *_: [np.unique(band)[:most] for band in values])
        return [np.concatenate([[], *(one[at] for one in found)]) for at in range(len(self.sources))]

    def _for_each_window(self, zones: Zones, work: Callable[[np.ndarray, Window, np.ndarray], T]) -> list[T]:
        """Call `work(values, window, entries)` for each tile that some of the zones' entries meet."""
        first, last = zones.boxes[:, :2] // self.tile, (zones.boxes[:, 2:] - 1) // self.tile
        down, across = (last - first + 1).T
        entries = np.repeat(np.arange(len(first)), down * across)
        nth = np.arange(len(entries)) - starts(down * across)[entries]
        corners = (first[entries] + np.column_stack(np.divmod(nth, across[entries]))) * self.tile

        def read(dataset: Any, members: np.ndarray) -> T:
            boxes, corner = zones.boxes[entries[members]], corners[members[0]]
            # Running sums start at the tile's left edge, whichever zones are in the batch.
            top, (bottom, right) = max(boxes[:, 0].min(), corner[0]), boxes[:, 2:].max(axis=0)
            window = Window(top, corner[1], *np.minimum((bottom, right), corner + self.tile))
            return work(read_values(dataset, self.sources, window), window, entries[members])

        return self._for_each_tile(self.tile_numbers(*corners.T), read)

    def _for_each_tile(self, tiles: np.ndarray, read: Callable[[Any, np.ndarray], T]) -> list[T]:
        """Call `read(dataset, members)` for each distinct tile in turn, with its positions in `tiles`."""
        if not len(tiles):
            return []
        # NumPy sorts 16-bit keys by radix, several times faster than wider ones.
        order = np.argsort(tiles.astype(np.min_scalar_type(tiles.max())), kind="stable")
        edges = [0, *(np.flatnonzero(np.diff(tiles[order])) + 1).tolist(), len(order)]
        to_an_opening = max(_VALUES_TO_AN_OPENING // (math.prod(self.tile) * len(self.sources)), 1)

        def work(start: int, stop: int) -> list[T]:
            results = []
            for first in range(start, stop, to_an_opening):
                with reopen(self.sources[0].file) as dataset:
                    spans = pairwise(edges[first : min(first + to_an_opening, stop) + 1])
                    results += [read(dataset, order[begin:end]) for begin, end in spans]
            return results

        return [result for some in map_ranges(work, len(edges) - 1, self.n_jobs, grain=16) for result in some]


def values_at(rasters: Sequence[Raster], locations: Locations) -> np.ndarray:
    """Every band's pixel at each place, as (bands, n)."""
    sources = [source for raster in rasters for source in raster.sources()]
    values = np.empty((len(sources), len(locations)))
    for file in dict.fromkeys(source.file for source in sources):
        own = [at for at, source in enumerate(sources) if source.file == file]
        values[own] = Sampler([sources[at] for at in own], None).values_at(cells_of(locations, file.grid))
    return values


def has_data(rasters: Sequence[Raster], locations: Locations) -> np.ndarray:
    """Whether any band of any raster has a value at each place."""
    return ~np.isnan(values_at(rasters, locations)).all(axis=0)


def _class_weights(
    zones: Zones, band: np.ndarray, window: Window, entries: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    weights = np.zeros((len(entries), zones.rings, 1 + len(codes)))
    weights[..., 0] = zones.statistics(band, window, entries, False)[..., WEIGHT]
    for column, code in enumerate(codes, 1):
        if (is_class := band == code).any():
            weights[..., column] = zones.statistics(is_class.astype(float), window, entries, False)[..., SUM]
    return weights


def _once_each(shifts: np.ndarray) -> Iterator[np.ndarray | slice]:
    """Groups of a tile's entries in which no zone occurs twice."""
    if not shifts.any():
        yield slice(None)
    else:
        yield from (shifts == shift for shift in np.unique(shifts))
