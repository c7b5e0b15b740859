"""Painting a traced object on a square of pixels around the place, one bit to a pixel.

A canvas is a (side, side // 64 + 1) array of uint64, north row first. Painters return the box of rows and
words that they may have changed, and the caller clears it.
"""

import math
from typing import Any

import numba.extending
import numpy as np
from numpy import ndarray

from geovane._kernels.jit import inline
from geovane._kernels.layer_nearest import nearest_edge
from geovane._kernels.layer_search import Scene, Scratch, bare, frame_at, gather, step, trace
from geovane._kernels.segment import HOLE, SHELL, greater, lesser

# The first row, the end of the rows, the first word and the end of the words.
Box = tuple[int, int, int, int]

NO_BITS, ONE_BIT, ALL_BITS = np.uint64(0), np.uint64(1), ~np.uint64(0)
# Of a pixel. Rounding must not decide which side of a border gets what lies on the border.
_HAIR = 1e-6

# Callers leave out an intrinsic's first argument, which Numba's own annotation doesn't say.
intrinsic: Any = numba.extending.intrinsic


@intrinsic
def count_bits(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@step
def lowest_bit(word: np.uint64) -> np.uint64:
    return count_bits(~word & (word - ONE_BIT))


@inline
def _clamp(value: float, most: int) -> int:
    value = value if value > 0 else 0.0
    return int(value if value < most else float(most))


@inline
def union(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), max(a[3], b[3])


@inline
def _fill_between(toggles: ndarray, box: Box, canvas: ndarray) -> None:
    """Set each pixel that has an odd number of edges before it in its row, and clear the toggles.

    An edge has toggled the rest of its own word, so only what carries over to the next words is left.
    """
    for word in range(np.uint64(box[2]), np.uint64(box[3])):
        for row in range(np.uint64(box[0]), np.uint64(box[1])):
            bits, toggles[row, word] = toggles[row, word], NO_BITS
            canvas[row, word] |= bits
            if word + ONE_BIT < np.uint64(box[3]):
                toggles[row, word + ONE_BIT] ^= NO_BITS - (bits >> np.uint64(63))


@step
def paint_inside(work: Scratch, paths: int, scale: float, toggles: ndarray, canvas: ndarray) -> Box:
    """Set the pixels whose centres are inside a polygon. `scale` is pixels to a unit; `toggles` is blank."""
    xy, side = work.xy, len(canvas)
    middle = side / 2 - 0.5
    box, north, south, west, east = (side, 0, side, 0), side, 0, np.inf, -np.inf
    for path in range(paths):
        if work.path_kinds[path] < SHELL:
            continue
        first = work.path_starts[path]
        ax, ay = middle + xy[first, 0] * scale, middle - xy[first, 1] * scale
        a_row = _clamp(np.ceil(ay), side)
        for v in range(np.uint64(first + 1), np.uint64(work.path_starts[path + 1])):
            bx, by = middle + xy[v, 0] * scale, middle - xy[v, 1] * scale
            b_row = _clamp(np.ceil(by), side)
            if a_row != b_row:
                top, bottom, slope = min(a_row, b_row), max(a_row, b_row), (bx - ax) / (by - ay)
                for row in range(top, bottom):
                    column = _clamp(np.ceil(ax + (row - ay) * slope), side)
                    toggles[np.uint64(row), np.uint64(column >> 6)] ^= ALL_BITS << np.uint64(column & 63)
                north, south = min(north, top), max(south, bottom)
                west, east = lesser(west, lesser(ax, bx)), greater(east, greater(ax, bx))
            ax, ay, a_row = bx, by, b_row
        if north < south and (path + 1 == paths or work.path_kinds[path + 1] != HOLE):
            polygon = north, south, _clamp(west - 1, side) >> 6, (_clamp(east + 2, side) >> 6) + 1
            _fill_between(toggles, polygon, canvas)
            box, north, south, west, east = union(box, polygon), side, 0, np.inf, -np.inf
    return box


@inline
def _touched(a: float, b: float, side: int, has_area: bool) -> tuple[int, int]:
    """The first of the rows or columns that a stretch passes through, and their end.

    A point or line on a border goes to the pixel after it. A polygon's edge there adds nothing to its inside.
    """
    first, end = np.floor(min(a, b) + _HAIR), np.floor(max(a, b) - _HAIR) + 1
    return _clamp(first, side), _clamp(end if has_area else max(end, first + 1), side)


@step
def paint_edges(work: Scratch, paths: int, scale: float, canvas: ndarray) -> Box:
    """Set the pixels that a point, a line or a ring passes through."""
    xy, side = work.xy, len(canvas)
    box = (side, 0, side, 0)
    for path in range(paths):
        first, end = work.path_starts[path], work.path_starts[path + 1]
        has_area = work.path_kinds[path] >= SHELL
        bx, by = side / 2 + xy[first, 0] * scale, side / 2 - xy[first, 1] * scale
        for v in range(min(first + 1, end - 1), end):
            ax, ay = bx, by
            bx, by = side / 2 + xy[v, 0] * scale, side / 2 - xy[v, 1] * scale
            top, bottom = _touched(ay, by, side, has_area)
            slope = (bx - ax) / (by - ay)
            for row in range(top, bottom):
                enters, leaves = ax, bx
                if math.fabs(by - ay) > _HAIR:
                    enters = ax + (max(min(ay, by), row) - ay) * slope
                    leaves = ax + (min(max(ay, by), row + 1) - ay) * slope
                left, right = _touched(enters, leaves, side, has_area)
                if left < right:
                    first_word, last_word = left >> 6, (right - 1) >> 6
                    bits = ALL_BITS << np.uint64(left & 63)
                    for word in range(first_word, last_word):
                        canvas[row, word] |= bits
                        bits = ALL_BITS
                    canvas[row, last_word] |= bits & (ALL_BITS >> np.uint64(-right & 63))
                    box = union(box, (row, row + 1, first_word, last_word + 1))
    return box


@bare
def count_uncovered(
    scene: Scene, x: ndarray, y: ndarray, radius: float, window: ndarray, work: Scratch, blank: ndarray
) -> int:
    """How many places have part of their window outside the scene's polygons. `blank` is two canvases."""
    toggles, canvas, reach = blank[0], blank[1], radius * math.sqrt(2)
    uncovered = 0
    for i in range(len(x)):
        frame, deep_inside = frame_at(scene, x[i], y[i]), False
        for k in range(gather(scene, frame, reach, work)):
            paths = trace(scene, frame, work.found[k], reach, work)
            east, north, inside = nearest_edge(work, np.int64(0), paths)
            if east * east + north * north <= reach * reach:
                paint_inside(work, paths, len(canvas) / (2 * radius), toggles, canvas)
            elif inside:
                deep_inside = True
                break
        missed = NO_BITS
        for row in range(len(canvas)):
            missed |= window[row, 0] & ~canvas[row, 0]
            canvas[row, 0] = NO_BITS
        uncovered += missed != NO_BITS and not deep_inside
    return uncovered
