"""A batch of points or shapes with their CRS."""

from functools import cached_property

import numpy as np
import shapely

from geovane._core.earth.crs import PLANAR, WGS84, reproject, to_lonlat
from geovane._core.earth.outlines import Outlines
from geovane._core.garbage import collector_paused
from geovane._kernels.representative import representative_points

Pair = tuple[np.ndarray, np.ndarray]


class Locations:
    """Points given as coordinates, or geometries, in the CRS that they arrived in.

    Each other view is computed when first asked for, so points never become shapely objects unasked.
    Arrays may be the user's own: copy what you keep, and write to none.
    """

    def __init__(
        self,
        crs: str,
        *,
        xy: Pair | None = None,
        shapes: np.ndarray | None = None,
        bounds: np.ndarray | None = None,
    ) -> None:
        self.crs = crs
        self.xy = xy  # In `crs`. Set when every row is a single point.
        self._shapes = shapes
        self._bounds = bounds

    @classmethod
    def of_shapes(cls, shapes: np.ndarray, crs: str) -> "Locations":
        bounds = shapely.bounds(shapes)
        no_extent = not ((bounds[:, 0] < bounds[:, 2]) | (bounds[:, 1] < bounds[:, 3])).any()
        xy = (bounds[:, 0].copy(), bounds[:, 1].copy()) if no_extent else None
        return cls(crs, xy=xy, shapes=shapes, bounds=bounds)

    def __len__(self) -> int:
        return len(self.geometries if self.xy is None else self.xy[0])

    @property
    def planar(self) -> bool:
        return self.crs == PLANAR

    @property
    def geometries(self) -> np.ndarray:
        """Shapely objects in `crs`."""
        if self._shapes is None:
            assert self.xy is not None
            with collector_paused():
                self._shapes = np.asarray(shapely.points(*self.xy))
        return self._shapes

    @property
    def bounds(self) -> np.ndarray:
        """West, south, east and north of each row, in `crs`."""
        if self._bounds is None:
            assert self.xy is not None
            self._bounds = np.column_stack([*self.xy, *self.xy])
        return self._bounds

    @cached_property
    def points(self) -> Pair:
        """One point on each row: longitude and latitude in WGS 84, or a drawing's own x and y."""
        if self.xy is None:
            return _representative_points(self.geometries, self.crs)
        return self.xy if self.planar else to_lonlat(*self.xy, self.crs)

    def take(self, rows: np.ndarray | slice) -> "Locations":
        taken = Locations(
            self.crs,
            xy=None if self.xy is None else (self.xy[0][rows], self.xy[1][rows]),
            shapes=None if self._shapes is None else self._shapes[rows],
            bounds=None if self._bounds is None else self._bounds[rows],
        )
        if "points" in vars(self):
            taken.points = self.points[0][rows], self.points[1][rows]
        return taken


def _representative_points(shapes: np.ndarray, crs: str) -> Pair:
    outlines = Outlines.of(shapes)
    outlines.check_finite(outlines.xy)
    if crs == PLANAR:
        return _point_on(outlines)
    # The point is chosen in longitude and latitude, so that it is the same from any CRS.
    moved = outlines.to_crs(crs, WGS84)
    lon, lat = _point_on(moved)
    if crs != WGS84:
        # Shapes that cross the antimeridian or hold a pole are whole only in their own CRS.
        west, _, east, _ = moved.bounds().T
        torn = ~(east - west < 180)
        lon[torn], lat[torn] = reproject(*_point_on(Outlines.of(shapes[torn])), crs, WGS84)
        lon, lat = lon.round(12), lat.round(12)  # As `to_lonlat` rounds a batch of points.
    return to_lonlat(lon, lat, WGS84)


def _point_on(outlines: Outlines) -> Pair:
    points = np.empty((2, len(outlines)))
    representative_points(*outlines.arrays, points)
    return points[0], points[1]
