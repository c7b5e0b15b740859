"""Places, discs and polygons in the columns and rows of a raster's grid."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyproj

from geovane._core.arrays import kernel_array
from geovane._core.earth.crs import PLANAR, WGS84, as_pyproj, is_geographic, reproject, unit_length
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations
from geovane._core.earth.outlines import Outlines
from geovane._kernels.earth import ECCENTRICITY_SQUARED, EQUATORIAL_RADIUS
from geovane._kernels.zonal import (
    RUN,
    disc_statistics,
    polygon_statistics,
    ring_signs,
    run_extremes,
    running_sums,
)
from geovane.layers.raster_grid import Grid, Window

_STEP = 100.0  # Metres over which a projection's scale is measured.


def cells_of(locations: Locations, grid: Grid) -> np.ndarray:
    """The column and row of each place, or of a point on each shape, as (n, 2). NaN off the grid."""
    if locations.xy is None:
        x, y = reproject(*locations.points, PLANAR if locations.planar else WGS84, grid.crs)
    else:
        x, y = reproject(*locations.xy, locations.crs, grid.crs)
    with np.errstate(invalid="ignore"):
        # A place on the edge between two pixels stays on the same side from any CRS.
        columns, rows = (np.round(axis, 6) for axis in grid.to_cells(x + grid.turns_to(x), y))
    cells = np.column_stack([columns, rows])
    cells[~((columns >= 0) & (columns < grid.width) & (rows >= 0) & (rows < grid.height))] = np.nan
    return cells


def cell_areas(grid: Grid, cells: np.ndarray) -> np.ndarray:
    """The square metres that a pixel covers on the ground, at each of (n, 2) columns and rows."""
    g0, g1, g2 = _metric_tensors(grid, cells).T[:3]
    return np.sqrt(g0 * g2 - g1**2)


class Zones:
    """Areas on a grid. Each has a box of (top, left, bottom, right) and, for each of `rings`, statistics.

    On a grid of degrees, an area that reaches round the antimeridian is there twice, a turn apart. `owners`
    says which of the given rows each entry is, and `shifts` by how many columns it was moved.
    """

    rings = 1

    def __init__(self, grid: Grid, extents: np.ndarray) -> None:
        """`extents` holds each row's least column and row, and then its greatest. NaN stands for none."""
        self.grid, self.count = grid, len(extents)
        turn = grid.full_turn / abs(grid.transform[0]) if _is_graticule(grid) else 0.0
        shifts = np.array([0.0, -turn, turn] if turn else [0.0])
        left, top, right, bottom = extents.T[:, :, None]
        meets = (right + shifts > 0) & (left + shifts < grid.width) & (bottom > 0) & (top < grid.height)
        self.owners, which = np.nonzero(meets)
        self.shifts = shifts[which]
        left, top, right, bottom = extents[self.owners].T
        edges = (
            np.floor(top),
            np.floor(left + self.shifts),
            np.floor(bottom) + 1,
            np.floor(right + self.shifts) + 1,
        )
        self.boxes = np.clip(np.column_stack(edges), 0, [grid.height, grid.width] * 2).astype(np.int64)

    def statistics(
        self, values: np.ndarray, window: Window, entries: np.ndarray, extremes: bool
    ) -> np.ndarray:
        """What a window adds to some entries' weight, sum, sum of squares, least and greatest."""
        raise NotImplementedError

    def _areas(self, window: Window) -> np.ndarray:
        """The relative ground area of a pixel in each row of a window."""
        rows = np.arange(window.top, window.bottom)
        if not _is_graticule(self.grid):
            return np.ones(len(rows))
        return np.maximum(np.cos(self.grid.centres(rows, 0)[1] * math.tau / self.grid.full_turn), 1e-9)


class Discs(Zones):
    """Circles on the ground around places, which are ellipses on most grids."""

    def __init__(self, grid: Grid, cells: np.ndarray, radii: list[float]) -> None:
        self.cells, self.radii, self.rings = cells, np.array(radii, float), len(radii)
        widest = max(radii)
        if _is_graticule(grid):
            self.metrics = _curvatures(grid, cells[:, 1])
            per_column, per_row, latitude, across, along = self.metrics.T
            self.reaches = 1 / np.abs(per_row * along)
            sine = np.sin(widest / across) / np.cos(latitude)
            half_width = np.where(sine < 0.99, 1.01 * np.arcsin(np.minimum(sine, 1)), math.pi) / per_column
        else:
            self.metrics = _metric_tensors(grid, cells)
            g0, g1, g2 = self.metrics.T[:3]
            self.reaches, half_width = (
                np.sqrt(g0 / (g0 * g2 - g1**2)),
                widest * np.sqrt(g2 / (g0 * g2 - g1**2)),
            )
        half = np.column_stack([half_width, widest * self.reaches])
        super().__init__(grid, np.hstack([cells - half, cells + half]))

    def statistics(
        self, values: np.ndarray, window: Window, entries: np.ndarray, extremes: bool
    ) -> np.ndarray:
        sums, out = np.empty((len(values), values.shape[1] + 1, 3)), np.empty((len(entries), self.rings, 5))
        runs = np.empty((len(values) * extremes, values.shape[1] // RUN, 2))
        running_sums(values, sums)
        run_extremes(values, runs)
        owners = self.owners[entries]
        centres = self.cells[owners]
        centres[:, 0] += self.shifts[entries]
        discs = centres, self.metrics[owners], _is_graticule(self.grid), self.radii, self.reaches[owners]
        disc_statistics(values, sums, runs, window.top, window.left, self._areas(window), *discs, out)
        return out


class Polygons(Zones):
    """The polygons of some rows."""

    def __init__(self, grid: Grid, locations: Locations) -> None:
        outlines = Outlines.of(locations.geometries).to_crs(locations.crs, grid.crs)
        x, y = outlines.xy.T
        sizes = np.diff(outlines.path_starts[outlines.row_starts])
        with np.errstate(invalid="ignore"):
            if turn := grid.full_turn:
                firsts = np.repeat(x[outlines.path_starts[outlines.row_starts[:-1]]], sizes)
                if not is_geographic(locations.crs):  # Then a shape across the antimeridian arrives torn.
                    x = x - turn * np.round((x - firsts) / turn)
                x = x + grid.turns_to(firsts)
            outlines = replace(outlines, xy=np.column_stack(grid.to_cells(x, y)))
        extents, signs = outlines.bounds(), np.empty(len(outlines.path_kinds))
        extents[~np.isfinite(extents).all(axis=1)] = np.nan
        ring_signs(outlines.xy, outlines.path_starts, kernel_array(outlines.path_kinds, np.uint8), signs)
        self.outlines = outlines.xy, outlines.path_starts, signs, outlines.row_starts
        super().__init__(grid, extents)

    def statistics(
        self, values: np.ndarray, window: Window, entries: np.ndarray, extremes: bool
    ) -> np.ndarray:
        out = np.empty((len(entries), 1, 5))
        polygons = self.outlines, self.owners[entries], self.shifts[entries], self.boxes[entries]
        polygon_statistics(values, window.top, window.left, self._areas(window), *polygons, out)
        return out


def _is_graticule(grid: Grid) -> bool:
    """Whether the grid's rows are parallels and its columns meridians."""
    return is_geographic(grid.crs) and not grid.transform[1] and not grid.transform[3]


def _curvatures(grid: Grid, rows: np.ndarray) -> np.ndarray:
    """Radians to a column and to a row, latitude, and the ellipsoid's radii across and along the meridian."""
    radians = math.tau / grid.full_turn
    latitude = grid.to_world(0, rows)[1] * radians
    flattened = 1 - ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    across = EQUATORIAL_RADIUS / np.sqrt(flattened)
    steps = abs(grid.transform[0]) * radians, grid.transform[4] * radians
    along = across * (1 - ECCENTRICITY_SQUARED) / flattened
    return np.column_stack(np.broadcast_arrays(*steps, latitude, across, along))


def _metric_tensors(grid: Grid, cells: np.ndarray) -> np.ndarray:
    """At each place, the dot products of a column's and a row's step on the ground, padded to five."""
    step = _STEP / unit_length(grid.crs) / math.hypot(grid.transform[1], grid.transform[4])
    here, right, down = (_in_space(grid, cells + by) for by in ([0, 0], [step, 0], [0, step]))
    column, row = (right - here) / step, (down - here) / step
    tensors = np.zeros((len(cells), 5))
    for position, (first, second) in enumerate([(column, column), (column, row), (row, row)]):
        tensors[:, position] = (first * second).sum(axis=0)
    return tensors


def _in_space(grid: Grid, cells: np.ndarray) -> np.ndarray:
    x, y = grid.to_world(*cells.T)
    if grid.crs != PLANAR and not is_geographic(grid.crs):
        x, y = _projection(grid.crs)(x, y, inverse=True)
    return LocalFrame(0.0, 0.0, grid.crs == PLANAR).space(x, y, 1)


@lru_cache(maxsize=64)
def _projection(crs: str) -> pyproj.Proj:
    # Unlike a transformation to WGS 84, it has no shift of datum, which can jump between two near places.
    return pyproj.Proj(as_pyproj(crs))
