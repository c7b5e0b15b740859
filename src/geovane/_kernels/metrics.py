"""The measures of shapes on a plane."""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.hull import bulk, convex_hull, enclosing_rectangles
from geovane._kernels.jit import inline, kernel
from geovane._kernels.segment import HOLE, LINE, SHELL

# The columns that `measure_shapes` gives. `CHORD` sums the distances between the ends of lines.
AREA, LENGTH, HULL_AREA, SPAN, WIDTH, AZIMUTH, CORNERS, HOLES, PARTS, LINE_LENGTH, CHORD = range(11)
_STRAIGHT = math.cos(math.radians(10))  # A turn of up to 10° is no corner, as in momepy.


@inline
def _ring_area(xy: ndarray, first: int, end: int) -> float:
    twice = 0.0
    for v in range(first, end - 1):
        twice += (xy[v, 0] - xy[v + 1, 0]) * (xy[v, 1] + xy[v + 1, 1] - 2 * xy[first, 1])
    return abs(twice) / 2


@inline
def _length_and_corners(xy: ndarray, first: int, end: int, closed: bool) -> tuple[float, int]:
    length, corners = 0.0, 0
    first_x = first_y = last_x = last_y = np.nan
    for v in range(first, end - 1):
        dx, dy = xy[v + 1, 0] - xy[v, 0], xy[v + 1, 1] - xy[v, 1]
        edge = math.sqrt(dx * dx + dy * dy)
        if edge > 0:
            dx, dy = dx / edge, dy / edge
            corners += dx * last_x + dy * last_y < _STRAIGHT
            if length == 0:
                first_x, first_y = dx, dy
            length, last_x, last_y = length + edge, dx, dy
    return length, corners + (closed and first_x * last_x + first_y * last_y < _STRAIGHT)


@kernel()
def measure_shapes(
    xy: ndarray, path_starts: ndarray, path_kinds: ndarray, row_starts: ndarray, most_vertices: int
) -> ndarray:
    out = np.zeros((len(row_starts) - 1, CHORD + 1))
    points, hull = np.empty((most_vertices, 2)), np.empty((2 * most_vertices, 2))
    rectangles = np.empty((2 * most_vertices, 6))
    for row in range(len(out)):
        for path in range(row_starts[row], row_starts[row + 1]):
            kind, first, end = path_kinds[path], path_starts[path], path_starts[path + 1]
            length, corners = _length_and_corners(xy, first, end, kind >= SHELL)
            out[row, LENGTH] += length
            out[row, CORNERS] += corners * (kind != HOLE)
            out[row, HOLES if kind == HOLE else PARTS] += 1
            if kind >= SHELL:
                out[row, AREA] += _ring_area(xy, first, end) * (1 if kind == SHELL else -1)
            elif kind == LINE:
                out[row, LINE_LENGTH] += length
                out[row, CHORD] += math.hypot(xy[end - 1, 0] - xy[first, 0], xy[end - 1, 1] - xy[first, 1])
        edges = convex_hull(xy, path_starts[row_starts[row]], path_starts[row_starts[row + 1]], points, hull)
        out[row, HULL_AREA] = _ring_area(hull, np.int64(0), edges + 1)
        least, east, north = np.inf, np.nan, np.nan
        for k in range(enclosing_rectangles(hull, edges, rectangles)):
            along, across = rectangles[k, 4], rectangles[k, 5]
            if bulk(along, across) < least:
                least, east, north = bulk(along, across), rectangles[k, 2], rectangles[k, 3]
                if across > along:
                    along, across, east, north = across, along, north, -east
                out[row, SPAN], out[row, WIDTH] = along, across
        # Rounding must not turn due north into 180°, nor choose between the sides of a square.
        period = 90 if out[row, WIDTH] > (1 - 1e-6) * out[row, SPAN] else 180
        azimuth = (math.degrees(math.atan2(east, north)) + 1e-4) % period - 1e-4
        out[row, AZIMUTH] = 0.0 if azimuth < 1e-4 else azimuth
    return out
