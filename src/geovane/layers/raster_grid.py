"""Where the cells of a raster or a map lie."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyproj
import shapely

from geovane._core.catalogue import saved
from geovane._core.earth.crs import (
    PLANAR,
    WGS84,
    as_pyproj,
    is_geographic,
    read_crs,
    reproject,
    unit_length,
)
from geovane._core.errors import check_state, needs_extra

_LONGEST_EDGE = 500.0  # Metres that stay straight in another CRS.
_WIDEST_UTM = 2_200_000.0  # Metres, or 20° of longitude. At the ends, one zone stretches lengths by 1.5%.
_MOST_EDGES = 4000  # Along one side of a shape's box, which bounds the work for a continent.


class Window(NamedTuple):
    """A rectangle of cells, from the first row and column up to but not including the last."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The window as rasterio takes it."""
        return (self.top, self.bottom), (self.left, self.right)


@saved("grid")
@dataclass(frozen=True)
class Grid:
    """Rows and columns of cells. `transform` is an affine map from (column, row) to x and y in `crs`.

    Examples
    --------
    >>> grid = Grid("EPSG:3035", (100.0, 0.0, 4_700_000.0, 0.0, -100.0, 1_460_000.0), width=4, height=3)
    >>> grid.centres(0, 1)
    (4700150.0, 1459950.0)
    """

    crs: str
    transform: tuple[float, ...]
    width: int
    height: int

    def __post_init__(self) -> None:
        sound = len(self.transform) == 6 and np.isfinite(self.transform).all() and self._determinant
        check_state(sound and read_crs(self.crs), "a grid")

    @classmethod
    def over(cls, area: shapely.Geometry, area_crs: str, cell: float, preferred: str = WGS84) -> Self:
        """Cells of `cell` metres over an area: in the preferred CRS if it is true to scale there.

        Otherwise they are in UTM or, over too wide an area, in degrees of that length at the equator.
        """
        crs = PLANAR
        if area_crs != PLANAR:
            lon, lat = middle(area, area_crs)
            utm = f"EPSG:{(32601 if lat >= 0 else 32701) + int((lon + 180) // 6) % 60}"
            west, _, east, _ = area.bounds
            fallback = WGS84 if (east - west) * unit_length(area_crs) > _WIDEST_UTM else utm
            crs = preferred if distortion(preferred, lon, lat) < 1.05 else fallback
        side = cell / unit_length(crs)
        return cls(crs, (side, 0.0, 0.0, 0.0, -side, 0.0), 0, 0).around(project(area, area_crs, crs))

    @property
    def outline(self) -> shapely.Polygon:
        corners = np.array([0, self.width, self.width, 0]), np.array([0, 0, self.height, self.height])
        return shapely.Polygon(np.column_stack(self.to_world(*corners)))

    @property
    def cell(self) -> float:
        """A cell's nominal height in metres."""
        return math.hypot(self.transform[1], self.transform[4]) * unit_length(self.crs)

    @property
    def full_turn(self) -> float:
        """360° in the units of a geographic CRS, and otherwise 0."""
        if not is_geographic(self.crs):
            return 0.0
        return round(360 * unit_length(WGS84) / unit_length(self.crs), 6)

    @property
    def _determinant(self) -> float:
        a, b, _, d, e, _ = self.transform
        return a * e - b * d

    def to_world(self, columns: Any, rows: Any) -> tuple[Any, Any]:
        a, b, c, d, e, f = self.transform
        return a * columns + b * rows + c, d * columns + e * rows + f

    def to_cells(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Columns and rows, with their fractions."""
        a, b, c, d, e, f = self.transform
        x, y = x - c, y - f
        if not b and not d:
            return x / a, y / e
        return (e * x - b * y) / self._determinant, (a * y - d * x) / self._determinant

    def centres(self, rows: Any, columns: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.to_world(columns + 0.5, rows + 0.5)

    def turns_to(self, x: Any) -> Any:
        """What to add to longitudes to bring them nearest to this grid, whose own may run from 0 to 360."""
        if not (turn := self.full_turn):
            return 0.0
        centre, _ = self.to_world(self.width / 2, self.height / 2)
        return -turn * np.floor((x - centre) / turn + 0.5)

    def adopt(self, area: shapely.Geometry, crs: str) -> shapely.Geometry:
        """An area in this grid's CRS and range of longitudes. It is empty if the CRS has no place for it."""
        area = project(area, crs, self.crs)
        if not np.isfinite(shapely.get_coordinates(area)).all():
            return shapely.Polygon()
        if not (turn := self.full_turn) or area.is_empty:
            return area
        shift = self.turns_to(area.centroid.x)
        copies = [
            shapely.transform(area, lambda at, by=by: at + np.array([by, 0]))
            for by in shift + turn * np.array([0, -1, 1])
        ]
        seen = [copy for copy in copies[1:] if copy.envelope.intersection(self.outline).area]
        return shapely.union_all([copies[0], *seen]) if seen else copies[0]

    def window_around(self, area: shapely.Geometry) -> Window:
        """The cells that hold an area, which may run beyond this grid's sides."""
        # Rounding must not add a row of cells to an area that ends on their edge.
        columns, rows = np.round(self.to_cells(*shapely.get_coordinates(area).T), 6)
        return Window(
            math.floor(rows.min()), math.floor(columns.min()), math.ceil(rows.max()), math.ceil(columns.max())
        )

    def around(self, area: shapely.Geometry) -> Self:
        """The same cells, cut or carried on so that they just hold an area."""
        return self.part(self.window_around(area))

    def part(self, window: Window) -> Self:
        a, b, _, d, e, _ = self.transform
        x, y = self.to_world(window.left, window.top)
        width, height = window.right - window.left, window.bottom - window.top
        return replace(self, transform=(a, b, x, d, e, y), width=width, height=height)

    def tiles(self, area: shapely.Geometry, side: int) -> Iterator[Window]:
        """The windows of up to `side` by `side` cells that meet an area, row by row."""
        if area.is_empty:
            return
        top, left, bottom, right = self.window_around(area)
        shapely.prepare(area)
        for row in range(max(top, 0) // side * side, min(bottom, self.height), side):
            for column in range(max(left, 0) // side * side, min(right, self.width), side):
                window = Window(row, column, min(row + side, self.height), min(column + side, self.width))
                if area.intersects(self.part(window).outline):
                    yield window

    def paint(self, shapes: Any, values: Any) -> np.ndarray:
        """In each cell, the value of the last of the shapes that holds its centre, or -1."""
        with needs_extra("raster", "Drawing shapes on a grid"):
            from rasterio import Affine, features

        canvas = np.full((self.height, self.width), -1, np.int32)
        if len(shapes):
            features.rasterize(
                zip(shapes, values, strict=True), out=canvas, transform=Affine(*self.transform)
            )
        return canvas

    def inside(self, area: shapely.Geometry) -> np.ndarray:
        """Whether each cell's centre lies in an area."""
        shapely.prepare(area)
        if area.covers(self.outline):
            return np.ones((self.height, self.width), bool)
        return self.paint([area], [0]) == 0


def project(shapes: Any, source: str, target: str) -> Any:
    """Shapes in another CRS, with their edges where they were."""
    if source == target:
        return shapes
    west, south, east, north = shapely.bounds(shapes).T
    longest = np.fmax(_LONGEST_EDGE / unit_length(source), np.fmax(east - west, north - south) / _MOST_EDGES)
    split = shapely.segmentize(shapes, longest)
    return shapely.transform(split, lambda x, y: reproject(x, y, source, target), interleaved=False)


def middle(area: shapely.Geometry, crs: str) -> tuple[Any, Any]:
    """The longitude and latitude of a point well inside an area."""
    return reproject(*area.representative_point().coords[0], crs, WGS84)  # type: ignore[call-arg]


def distortion(crs: str, lon: float, lat: float) -> float:
    """The factor by which a CRS stretches or shrinks lengths at a place, at worst. Infinite for degrees."""
    if is_geographic(crs):
        return math.inf
    factors = pyproj.Proj(as_pyproj(crs)).get_factors(lon, lat)
    scales = np.array([factors.tissot_semimajor, factors.tissot_semiminor])
    return float(np.maximum(scales, 1 / scales).max()) if (scales > 0).all() else math.inf
