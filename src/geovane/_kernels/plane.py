"""Shapes on one map as flat arrays of edges, with boxes that find the few edges in a window.

On a `curved` map, x and y are longitude and latitude, and areas are weighted as on the ellipsoid.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from geovane._kernels.earth import ECCENTRICITY_SQUARED, sincos_degrees
from geovane._kernels.jit import inline, kernel
from geovane._kernels.segment import HOLE, LINE, POINT, SHELL

bare = kernel(_nrt=False)
# Only kernels call these. A call copies all the arrays of its tuples, so the frequent ones are inlined.
inner = kernel(_nrt=False, no_cpython_wrapper=True)
step = kernel(_nrt=False, no_cpython_wrapper=True, forceinline=True)

# What starts at a vertex. An edge of a ring is 1 if the inside is on its left, and -1 if on its right.
NOTHING, LINE_EDGE, LONE_POINT = 0, 2, 3
POINTS, LENGTH, AREA = range(3)  # The columns of `Shapes.sizes`, which are also the dimensions.
RUN = 8  # Items in the smallest block. Each larger block joins four.

Box = tuple[float, float, float, float]  # West, south, east, north.
Edge = tuple[float, float, float, float]  # The start's x and y, then the end's.


class Blocks(NamedTuple):
    boxes: ndarray  # Around runs of items, the smallest runs first.
    level_starts: ndarray


class Shapes(NamedTuple):
    """Shape `i` owns the vertices `firsts[i]:firsts[i + 1]`."""

    curved: bool
    touching: float  # Things this near each other meet, whatever rounding has done to them.
    xy: ndarray
    roles: ndarray
    lengths: ndarray  # In metres, of each edge of a line.
    firsts: ndarray
    boxes: ndarray
    sizes: ndarray
    blocks: Blocks


@step
def height(curved: bool, a: float, b: float) -> float:
    """The mean height of an edge from y = a to y = b, on a map that keeps areas."""
    if not curved:
        return (a + b) / 2
    sine, _ = sincos_degrees((a + b) / 2)
    flattened = ECCENTRICITY_SQUARED * sine * sine
    authalic = sine * (1 + flattened * (2 / 3 + flattened * 3 / 5))
    return math.degrees(authalic) * (1 - math.radians(b - a) ** 2 / 24)


@step
def box_at(boxes: ndarray, i: int) -> Box:
    at = np.uint64(i)
    return boxes[at, 0], boxes[at, 1], boxes[at, 2], boxes[at, 3]


@step
def edge_at(shapes: Shapes, v: int) -> Edge:
    start, end = np.uint64(v), np.uint64(v + (shapes.roles[np.uint64(v)] != LONE_POINT))
    return shapes.xy[start, 0], shapes.xy[start, 1], shapes.xy[end, 0], shapes.xy[end, 1]


@step
def around(edge: Edge, margin: float) -> Box:
    ax, ay, bx, by = edge
    return min(ax, bx) - margin, min(ay, by) - margin, max(ax, bx) + margin, max(ay, by) + margin


@step
def boxes_meet(a: Box, b: Box) -> bool:
    return (a[0] <= b[2]) & (b[0] <= a[2]) & (a[1] <= b[3]) & (b[1] <= a[3])


@step
def y_at(edge: Edge, x: float) -> float:
    return edge[1] + (x - edge[0]) / (edge[2] - edge[0]) * (edge[3] - edge[1])


@step
def winding(role: int, edge: Edge) -> int:
    """What an edge adds to the winding number of the points below it."""
    return (role if edge[0] > edge[2] else -role) if abs(role) == 1 else 0


@step
def winding_at(role: int, edge: Edge, x: float, y: float) -> int:
    return winding(role, edge) if (edge[0] <= x) != (edge[2] <= x) and y < y_at(edge, x) else 0


@step
def next_run(blocks: Blocks, at: int, end: int, window: Box) -> int:
    """The first item from `at` on whose smallest block meets the window."""
    while at < end:
        level = 0
        while at & (4 * RUN << 2 * level) - 1 == 0 and at + (RUN << 2 * level) < end:
            level += 1
        while boxes_meet(window, box_at(blocks.boxes, blocks.level_starts[level] + (at >> 3 + 2 * level))):
            if level == 0:
                return at
            level -= 1
        at = (at | (RUN << 2 * level) - 1) + 1
    return end


@step
def edges_in(shapes: Shapes, i: int, window: Box, found: ndarray) -> int:
    """List the edges and points of a shape whose boxes meet the window, and return their number."""
    at, end, count = shapes.firsts[i], shapes.firsts[i + 1], 0
    while at < end:
        stop = end
        if end - at > 2 * RUN:
            at = next_run(shapes.blocks, at, end, window)
            stop = min((at | RUN - 1) + 1, end)
        for v in range(at, stop):
            if shapes.roles[np.uint64(v)] != NOTHING:
                found[np.uint64(count)] = v
                count += boxes_meet(window, around(edge_at(shapes, v), 0.0))
        at = stop
    return count


@inline
def _widen(boxes: ndarray, i: int, x: float, y: float) -> None:
    boxes[i, 0], boxes[i, 1] = min(boxes[i, 0], x), min(boxes[i, 1], y)
    boxes[i, 2], boxes[i, 3] = max(boxes[i, 2], x), max(boxes[i, 3], y)


@bare
def describe(
    shapes: Shapes, path_starts: ndarray, kinds: ndarray, row_starts: ndarray, runs: ndarray
) -> None:
    """Fill in the roles, boxes and sizes, and the box of each run of edges. Boxes start inside out."""
    xy, curved = shapes.xy, shapes.curved
    for row in range(len(row_starts) - 1):
        for path in range(row_starts[row], row_starts[row + 1]):
            kind, first, last = kinds[path], path_starts[path], path_starts[path + 1] - 1
            role = LONE_POINT if kind == POINT else LINE_EDGE
            if kind >= SHELL:
                area, base = 0.0, height(curved, xy[first, 1], xy[first, 1])
                for v in range(first, last):
                    area += (xy[v, 0] - xy[v + 1, 0]) * (height(curved, xy[v, 1], xy[v + 1, 1]) - base)
                role = 1 if (area > 0) != (kind == HOLE) else -1
                shapes.sizes[row, AREA] += role * area
            for v in range(first, last + 1):
                shapes.roles[v] = role if v < last or kind == POINT else NOTHING
                _widen(shapes.boxes, row, xy[v, 0], xy[v, 1])
                _widen(runs, v // RUN, xy[v, 0], xy[v, 1])
                if v > first and v % RUN == 0:
                    _widen(runs, v // RUN - 1, xy[v, 0], xy[v, 1])
                if v < last and kind == LINE:
                    shapes.sizes[row, LENGTH] += shapes.lengths[v]
            shapes.sizes[row, POINTS] += kind == POINT


@bare
def mark_tangled(
    xy: ndarray, path_starts: ndarray, kinds: ndarray, row_starts: ndarray, marks: ndarray
) -> None:
    """Mark the rows that have several polygons, or a ring that doesn't turn exactly once, like a bow-tie."""
    for row in range(len(marks)):
        shells = 0
        for path in range(row_starts[row], row_starts[row + 1]):
            if kinds[path] < SHELL:
                continue
            first, last = path_starts[path], path_starts[path + 1] - 1
            turns, ax, ay = 0, 0.0, 0.0
            for v in range(first, last):
                if xy[v + 1, 0] != xy[v, 0] or xy[v + 1, 1] != xy[v, 1]:
                    ax, ay = xy[v + 1, 0] - xy[v, 0], xy[v + 1, 1] - xy[v, 1]
            for v in range(first, last):
                bx, by = xy[v + 1, 0] - xy[v, 0], xy[v + 1, 1] - xy[v, 1]
                if bx != 0 or by != 0:
                    if (ay > 0 or (ay == 0 and ax > 0)) != (by > 0 or (by == 0 and bx > 0)):
                        turns += 1 if ax * by > ay * bx else -1  # The heading has passed east or west.
                    ax, ay = bx, by
            shells += kinds[path] == SHELL
            marks[row] |= abs(turns) != 2 or shells > 1
