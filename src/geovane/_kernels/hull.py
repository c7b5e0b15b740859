"""Convex hulls, and the rectangles that enclose them."""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.jit import inline, kernel


@kernel(_nrt=False)
def sort_rows(table: ndarray, count: int) -> None:
    """Sort the first rows by column 0, then 1. Shell's method is quick on a few, and needs no memory."""
    gap = 1
    while 9 * gap < count:
        gap = 3 * gap + 1
    while gap:
        for last in range(gap, count):
            for at in range(last, gap - 1, -gap):
                before, here = table[at - gap, 0], table[at, 0]
                if before < here or (before == here and table[at - gap, 1] <= table[at, 1]):
                    break
                for column in range(table.shape[1]):
                    table[at - gap, column], table[at, column] = table[at, column], table[at - gap, column]
        gap //= 3


@inline
def bulk(along: float, across: float) -> float:
    """A rectangle's area, and a little for its sides, which tells apart the flat ones around a line."""
    return along * across + 1e-6 * (along + across) ** 2


@kernel(_nrt=False)
def convex_hull(xy: ndarray, first: int, end: int, points: ndarray, hull: ndarray) -> int:
    """Write the hull of some vertices, anticlockwise and closed, and return its number of edges.

    This is Andrew's monotone chain. `points` has room for the vertices, and `hull` for twice as many.
    """
    count = end - first
    for v in range(count):
        points[v, 0], points[v, 1] = xy[first + v, 0], xy[first + v, 1]
    sort_rows(points, count)
    size, fixed = 0, 1
    for step in range(2 * count - 1):
        v = min(step, 2 * count - 2 - step)
        x, y = points[v, 0], points[v, 1]
        if step == count:
            fixed = size
        while size > fixed:
            ax, ay = hull[size - 2, 0], hull[size - 2, 1]
            if (hull[size - 1, 0] - ax) * (y - ay) > (hull[size - 1, 1] - ay) * (x - ax):
                break
            size -= 1
        if size == 0 or x != hull[size - 1, 0] or y != hull[size - 1, 1]:
            hull[size, 0], hull[size, 1] = x, y
            size += 1
    return size - 1


@inline
def _furthest(hull: ndarray, edges: int, at: int, dx: float, dy: float, noise: float) -> int:
    """Follow the hull from vertex `at` for as long as that leads toward (dx, dy)."""
    for _ in range(edges):
        if (hull[at + 1, 0] - hull[at, 0]) * dx + (hull[at + 1, 1] - hull[at, 1]) * dy < -noise:
            break
        at = at + 1 if at + 1 < edges else 0
    return at


@kernel(_nrt=False)
def enclosing_rectangles(hull: ndarray, edges: int, rectangles: ndarray) -> int:
    """Write the enclosing rectangle on each edge, by rotating calipers, and return their number.

    A rectangle is its centre, its direction, and its lengths along and across the edge.
    """
    noise = 0.0
    for k in range(edges):
        noise = max(noise, 1e-12 * (abs(hull[k, 0] - hull[0, 0]) + abs(hull[k, 1] - hull[0, 1])))
    count = front = top = back = np.int64(0)
    for k in range(edges):
        x, y = hull[k, 0], hull[k, 1]
        c, s = hull[k + 1, 0] - x, hull[k + 1, 1] - y
        length = math.sqrt(c * c + s * s)
        if length <= 1e4 * noise:  # Rounding alone has set its direction.
            continue
        c, s = c / length, s / length
        front = _furthest(hull, edges, front if count else k, c, s, noise)
        top = _furthest(hull, edges, top if count else front, -s, c, noise)
        back = _furthest(hull, edges, back if count else front, -c, -s, noise)
        ahead = (hull[front, 0] - x) * c + (hull[front, 1] - y) * s
        behind = (x - hull[back, 0]) * c + (y - hull[back, 1]) * s
        across = max((hull[top, 1] - y) * c - (hull[top, 0] - x) * s, 0.0)
        u, v = (ahead - behind) / 2, across / 2
        for field, value in enumerate((x + u * c - v * s, y + u * s + v * c, c, s, ahead + behind, across)):
            rectangles[count, field] = value
        count += 1
    return count  # type: ignore[return-value]
