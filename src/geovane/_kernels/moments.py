"""The centroid and the spread of shapes, which no splitting of edges or cutting into tiles changes."""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.jit import kernel
from geovane._kernels.segment import HOLE, POINT, SHELL


@kernel()
def centroids(xy: ndarray, path_starts: ndarray, path_kinds: ndarray, row_starts: ndarray) -> ndarray:
    """Each row's x, y and radius of gyration: of its area if it has any, else of its lines or its points."""
    out, sums = np.empty((len(row_starts) - 1, 3)), np.empty((3, 4))
    for row in range(len(out)):
        x0, y0 = xy[path_starts[row_starts[row]], 0], xy[path_starts[row_starts[row]], 1]
        for at in range(12):
            sums[at // 4, at % 4] = 0.0
        for path in range(row_starts[row], row_starts[row + 1]):
            kind, first, end = path_kinds[path], path_starts[path], path_starts[path + 1]
            bx, by = xy[first, 0] - x0, xy[first, 1] - y0
            weight, x, y, squares = (
                (1.0, bx, by, bx * bx + by * by) if kind == POINT else (0.0, 0.0, 0.0, 0.0)
            )
            for v in range(first + 1, end):
                ax, ay, bx, by = bx, by, xy[v, 0] - x0, xy[v, 1] - y0
                size = ax * by - ay * bx if kind >= SHELL else math.sqrt((bx - ax) ** 2 + (by - ay) ** 2)
                weight, x, y = weight + size, x + size * (ax + bx), y + size * (ay + by)
                squares += size * (ax * ax + ax * bx + bx * bx + ay * ay + ay * by + by * by)
            sign = -1.0 if (weight < 0) != (kind == HOLE) else 1.0
            dimension = min(kind, SHELL)
            sums[dimension, 0] += sign * weight
            sums[dimension, 1] += sign * x / (1 + dimension)
            sums[dimension, 2] += sign * y / (1 + dimension)
            sums[dimension, 3] += sign * squares / max(1, 3 * dimension)
        top = 2 if sums[2, 0] > 0 else 1 if sums[1, 0] > 0 else 0
        weight = max(sums[top, 0], 1e-300)
        x, y = sums[top, 1] / weight, sums[top, 2] / weight
        out[row, 0], out[row, 1] = x0 + x, y0 + y
        out[row, 2] = math.sqrt(max(sums[top, 3] / weight - x * x - y * y, 0.0))
    return out
