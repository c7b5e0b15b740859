"""Where a layer has data."""

from typing import Any

import numpy as np
import shapely

from geovane._core.earth.crs import PLANAR, WGS84, is_geographic, read_crs, unit_length
from geovane._core.earth.outlines import Outlines
from geovane._core.errors import as_list
from geovane.layers.geometry import to_shapes

_CELL = 500.0  # Metres, as is the next.
_WIDEST_GAP = 5_000.0
_FEWEST_OBJECTS = 20  # A patch with fewer, and with under 1% of all, is a stray.
# Degrees. Fields and coastal water at the edge of an extract are part of it, though no object starts there.
_MARGIN = 0.05


def box(west: float, south: float, east: float, north: float) -> np.ndarray:
    """A box as polygons: two, if it crosses the antimeridian, as one whose west is beyond its east does."""
    if west > east:
        return shapely.box([west, -180], south, [180, east], north)
    return np.array([shapely.box(west, south, east, north)])


def four_sides(value: Any, name: str) -> tuple[float, float, float, float]:
    try:
        west, south, east, north = map(float, value)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be four numbers: west, south, east, north; not {value!r}.") from None
    return west, south, east, north


def read_box(value: Any, name: str, degrees: bool) -> np.ndarray:
    west, south, east, north = sides = four_sides(value, name)
    fits = max(abs(west), abs(east)) <= 360 and max(-south, north) <= 90 if degrees else west < east
    if not (np.isfinite(sides).all() and fits and south < north and west != east):
        units = ", in degrees" if degrees else ""
        raise ValueError(f"{name}={value!r} is not a box. Give west, south, east and north{units}.")
    return box(west, south, east, north)


def read_extent(extent: Any, crs: str) -> np.ndarray:
    """What a user gives as an extent, as polygons in the layer's CRS."""
    if hasattr(extent, "geometry"):
        shapes, own = np.asarray(extent.geometry.dropna().array), read_crs(extent.crs)
        if own not in (None, crs) and crs != PLANAR:
            shapes = to_shapes(Outlines.of(shapes[~shapely.is_empty(shapes)]).to_crs(own or crs, crs))
    elif (parts := as_list(extent)) and all(isinstance(part, shapely.Geometry) for part in parts):
        shapes = np.array(parts)
    else:
        return read_box(extent, "extent", is_geographic(crs))
    if (shapely.get_dimensions(shapes) < 2).any() or not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise ValueError("extent must be a box or polygons, with coordinates in the layer's CRS.")
    return shapes[~shapely.is_empty(shapes)]


def bounding_box(outlines: Outlines, crs: str) -> np.ndarray:
    """The box around the objects, which goes across the antimeridian if that makes it much narrower."""
    if not len(outlines):
        return np.empty(0, object)
    x, y = outlines.xy.T
    west, east = x.min(), x.max()
    if crs == WGS84 and 180 < east - west <= 360 and west < 0:
        wrapped = x[x >= 0].min(initial=180), x[x < 0].max()
        if wrapped[0] - wrapped[1] > 180:
            west, east = wrapped
    return box(west, y.min(), east, y.max())


def of_extract(
    outlines: Outlines, stated: list[tuple[float, ...]], window: shapely.Geometry | None
) -> np.ndarray:
    """The part of an extract's stated boxes that is near its objects, and in the window if there is one.

    The boxes alone won't do: a country's holds much of its neighbours, with none of their data.
    """
    near_data = coverage(outlines, WGS84).buffer(_MARGIN, join_style="mitre")
    near_data &= window or shapely.box(-180, -90, 180, 90)
    boxes = np.concatenate([box(*sides) for sides in stated]) if stated else bounding_box(outlines, WGS84)
    parts = shapely.get_parts(shapely.intersection(shapely.make_valid(boxes), near_data))
    return parts[shapely.area(parts) > 0]


def coverage(outlines: Outlines, crs: str) -> shapely.Geometry:
    """The area that objects fill, with gaps and holes closed, and without strays.

    An object counts only where it starts, so a ferry line or a border that runs far out adds nothing.
    """
    if not len(outlines):
        return shapely.Polygon()
    x, y = outlines.xy[outlines.path_starts[outlines.row_starts[:-1]]].T
    cell = (max(np.ptp(x), np.ptp(y)) / 64 or 1.0) if crs == PLANAR else _CELL / unit_length(crs)
    cells, counts = np.unique(np.floor(y / cell) + 1j * np.floor(x / cell), return_counts=True)
    begins = np.flatnonzero(np.diff(cells, prepend=np.inf) != 1j)
    first, last = cells[begins], cells[np.append(begins[1:], len(cells)) - 1]
    # Whole numbers of cells keep the sides of neighbouring runs exactly in line.
    grow = round(_WIDEST_GAP / _CELL / 2)
    runs = shapely.box(first.imag - grow, first.real - grow, last.imag + 1 + grow, last.real + 1 + grow)
    patches = shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(shapely.union_all(runs))))
    patches = shapely.get_parts(shapely.union_all(patches).buffer(-grow, join_style="mitre"))
    patch, run = shapely.STRtree(shapely.points(first.imag + 0.5, first.real + 0.5)).query(
        patches, "contains"
    )
    objects = np.bincount(patch, np.add.reduceat(counts, begins)[run], len(patches))
    kept = shapely.MultiPolygon(
        list(patches[objects >= min(_FEWEST_OBJECTS, 0.01 * len(outlines), objects.max())])
    )
    return shapely.transform(kept, lambda xy: xy * cell)
