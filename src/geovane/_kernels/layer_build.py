"""Laying a layer's objects out in space, each inside a ball: a centre's x, y and z, and a radius."""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.earth import geocentric
from geovane._kernels.jit import inline, kernel
from geovane._kernels.segment import SHELL

ROW_BITS = 29
# A larger ball through the Earth may hold a polygon's outline and yet miss its middle.
_WIDEST_BALL = 2_500_000.0


@kernel()
def curve_keys(x: ndarray, y: ndarray, west: float, south: float, span: float, keys: ndarray) -> None:
    """Each point's step along a Hilbert curve, above its own position in the low `ROW_BITS` bits."""
    scale = 65535 / span
    for i in range(len(x)):
        column, row, step = np.int32((x[i] - west) * scale), np.int32((y[i] - south) * scale), np.int32(0)
        for level in range(16):
            right, up = np.int32((column >> (15 - level)) & 1), np.int32((row >> (15 - level)) & 1)
            step = np.int32((step << 2) | ((3 * right) ^ up))
            # The lower quadrants hold the curve transposed, and the right one of them reversed as well.
            lower = np.int32(up - 1)
            change = np.int32(((column ^ row) ^ -right) & lower)
            column, row = np.int32(column ^ change), np.int32(row ^ change)
        keys[i] = ((np.int64(step) & 0xFFFFFFFF) << ROW_BITS) | i


@kernel()
def copy_rows(
    source: tuple[ndarray, ndarray, ndarray, ndarray],
    rows: ndarray,
    target: tuple[ndarray, ndarray, ndarray, ndarray],
) -> None:
    """Copy rows from one set of `Outlines` arrays into another that has the room."""
    xy, path_starts, path_kinds, row_starts = source
    new_xy, new_path_starts, new_path_kinds, new_row_starts = target
    paths = vertices = 0
    for i in range(len(rows)):
        for path in range(row_starts[rows[i]], row_starts[rows[i] + 1]):
            for v in range(path_starts[path], path_starts[path + 1]):
                new_xy[vertices, 0], new_xy[vertices, 1] = xy[v, 0], xy[v, 1]
                vertices += 1
            new_path_kinds[paths] = path_kinds[path]
            paths += 1
            new_path_starts[paths] = vertices
        new_row_starts[i + 1] = paths


@kernel()
def place_on_earth(lon: ndarray, lat: ndarray, xyz: ndarray) -> None:
    for v in range(len(lon)):
        xyz[v, 0], xyz[v, 1], xyz[v, 2] = geocentric(lon[v], lat[v])


@inline
def _radius(things: ndarray, i: int) -> float:
    return things[i, 3] if things.shape[1] == 4 else 0.0


@kernel()
def enclose(things: ndarray, firsts: ndarray, ends: ndarray, on_earth: bool, balls: ndarray) -> None:
    """A ball around each run of points, or of other balls."""
    for run in range(len(balls)):
        x0 = y0 = z0 = np.inf
        x1 = y1 = z1 = -np.inf
        for i in range(firsts[run], ends[run]):
            x0, y0, z0 = min(x0, things[i, 0]), min(y0, things[i, 1]), min(z0, things[i, 2])
            x1, y1, z1 = max(x1, things[i, 0]), max(y1, things[i, 1]), max(z1, things[i, 2])
        x, y, z, radius = (x0 + x1) / 2, (y0 + y1) / 2, (z0 + z1) / 2, 0.0
        for i in range(firsts[run], ends[run]):
            dx, dy, dz = things[i, 0] - x, things[i, 1] - y, things[i, 2] - z
            radius = max(radius, math.sqrt(dx * dx + dy * dy + dz * dz) + _radius(things, i))
        balls[run, 0], balls[run, 1], balls[run, 2] = x, y, z
        balls[run, 3] = np.inf if on_earth and radius > _WIDEST_BALL else radius


@kernel()
def measure_lines(
    xyz: ndarray, path_starts: ndarray, kinds: ndarray, row_starts: ndarray, lengths: ndarray
) -> None:
    for row in range(len(lengths)):
        total = 0.0
        for path in range(row_starts[row], row_starts[row + 1]):
            if kinds[path] >= SHELL:
                total = np.nan
                break
            for v in range(path_starts[path], path_starts[path + 1] - 1):
                dx, dy, dz = xyz[v + 1, 0] - xyz[v, 0], xyz[v + 1, 1] - xyz[v, 1], xyz[v + 1, 2] - xyz[v, 2]
                total += math.sqrt(dx * dx + dy * dy + dz * dz)
        lengths[row] = total
