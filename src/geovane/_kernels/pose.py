"""Bringing shapes into a standard pose."""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.earth import ECCENTRICITY_SQUARED, east_north_up, geocentric, unroll
from geovane._kernels.hull import bulk, convex_hull, enclosing_rectangles
from geovane._kernels.jit import inline, kernel

_TIE = 1e-5  # Rectangles or sides this alike differ only by rounding.
_MOST_TIES = 16  # A circle ties at every edge, and any of them will do.
_GAUSS = ((0.5 - math.sqrt(0.15), 5 / 18), (0.5, 8 / 18), (0.5 + math.sqrt(0.15), 5 / 18))


@kernel()
def own_maps(lon: ndarray, lat: ndarray, firsts: ndarray) -> ndarray:
    """Each row's vertices `firsts[i]:firsts[i + 1]` as metres east and north of that row's own middle."""
    xyz = np.empty((3, len(lon)))
    for row in range(len(firsts) - 1):
        start, stop = firsts[row], firsts[row + 1]
        x0 = y0 = z0 = np.inf
        x1 = y1 = z1 = -np.inf
        for v in range(start, stop):
            x, y, z = geocentric(lon[v], lat[v])
            x0, y0, z0, x1, y1, z1 = min(x0, x), min(y0, y), min(z0, z), max(x1, x), max(y1, y), max(z1, z)
        lon0 = math.degrees(math.atan2(y0 + y1, x0 + x1))
        lat0 = math.degrees(math.atan2(z0 + z1, math.hypot(x0 + x1, y0 + y1) * (1 - ECCENTRICITY_SQUARED)))
        east, north, up = xyz[0, start:stop], xyz[1, start:stop], xyz[2, start:stop]
        east_north_up(lon[start:stop], lat[start:stop], lon0, lat0, east, north, up)
        unroll(east, north, up)
    return xyz[:2]


@kernel()
def align(xy: ndarray, path_starts: ndarray, row_starts: ndarray, most_vertices: int) -> None:
    """Turn and mirror each row in place, so that its smallest rectangle lies level with its long side on x.

    Of the poses that qualify, the one with the highest `_score` wins, which depends on the form alone and
    not on how it was drawn.
    """
    points, hull = np.empty((most_vertices, 2)), np.empty((2 * most_vertices, 2))
    rectangles = np.empty((2 * most_vertices, 6))
    for row in range(len(row_starts) - 1):
        paths = path_starts[row_starts[row] : row_starts[row + 1] + 1]
        count = enclosing_rectangles(hull, convex_hull(xy, paths[0], paths[-1], points, hull), rectangles)
        least = np.inf
        for k in range(count):
            least = min(least, bulk(rectangles[k, 4], rectangles[k, 5]))
        best, ties, pose = -np.inf, 0, (0.0, 0.0, 1.0, 0.0, 0.0, 1.0)
        for k in range(count):
            x, y, c, s = rectangles[k, 0], rectangles[k, 1], rectangles[k, 2], rectangles[k, 3]
            along, across = rectangles[k, 4], rectangles[k, 5]
            if bulk(along, across) > least * (1 + _TIE) or ties == _MOST_TIES:
                continue
            ties += 1
            for _ in range(4):
                for mirror in (1.0, -1.0):
                    if along >= across * (1 - _TIE):
                        trial = (x, y, c, s, -s * mirror, c * mirror)
                        score = _score(xy, paths, trial, 2 / along)
                        if score > best:
                            best, pose = score, trial
                c, s, along, across = -s, c, across, along
        for v in range(paths[0], paths[-1]):
            xy[v, 0], xy[v, 1] = _posed(xy[v, 0], xy[v, 1], pose, 1.0)


@inline
def _posed(x: float, y: float, pose: tuple[float, ...], zoom: float) -> tuple[float, float]:
    x, y = (x - pose[0]) * zoom, (y - pose[1]) * zoom
    return x * pose[2] + y * pose[3], x * pose[4] + y * pose[5]


@kernel()
def _score(xy: ndarray, paths: ndarray, pose: tuple[float, ...], zoom: float) -> float:
    """The integral of a lopsided polynomial over what each path sweeps. Extra vertices don't change it.

    Area settles an E or a U, whose outline is nearly balanced. The outline settles what sweeps no area.
    """
    total = 0.0
    for path in range(len(paths) - 1):
        bx, by = _posed(xy[paths[path], 0], xy[paths[path], 1], pose, zoom)
        along = _lopsided(bx, by) if paths[path + 1] - paths[path] == 1 else 0.0
        area = within = 0.0
        for v in range(paths[path] + 1, paths[path + 1]):
            ax, ay = bx, by
            bx, by = _posed(xy[v, 0], xy[v, 1], pose, zoom)
            mean = 0.0
            for t, weight in _GAUSS:
                mean += weight * _lopsided(ax + t * (bx - ax), ay + t * (by - ay))
            along += mean * math.sqrt((bx - ax) ** 2 + (by - ay) ** 2)
            area, within = area + ax * by - ay * bx, within + mean * (ax * by - ay * bx)
        total += area * within + 1e-3 * along  # Drawing a path backward flips the sign of both factors.
    return total


@inline
def _lopsided(x: float, y: float) -> float:
    """Favours weight toward the north-east. Higher terms settle balanced forms, such as a Z."""
    return x + 0.9 * y + 0.8 * x * y + 0.1 * (x * x * (1 + 0.7 * y + 0.3 * x + 0.6 * x * y) + 0.5 * x * y * y)
