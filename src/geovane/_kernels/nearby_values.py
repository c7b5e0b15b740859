"""The sums and means of objects' values within circles."""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.layer_nearest import nearest_traced
from geovane._kernels.layer_search import Scene, Scratch, bare, flat, frame_at, gather, step, trace
from geovane._kernels.nearby import length_within, stretch_within
from geovane._kernels.segment import LINE, POINT, SHELL
from geovane._kernels.values import add_values, write_values


@step
def _sector(ax: float, ay: float, bx: float, by: float) -> float:
    return 0.0 if ax == bx and ay == by else math.atan2(ax * by - ay * bx, ax * bx + ay * by)


@bare
def _within(work: Scratch, paths: int, dimension: int, radius: float) -> float:
    """The number of points, the length or the area that traced paths have in the circle."""
    if dimension == LINE:
        return length_within(work, paths, radius)
    xy, total = work.xy, 0.0
    for path in range(paths):
        kind, first, twice = work.path_kinds[path], work.path_starts[path], 0.0
        if dimension == POINT:
            total += xy[first, 0] ** 2 + xy[first, 1] ** 2 <= radius * radius
        elif kind >= SHELL:
            # Each edge sweeps a triangle where it is in the circle, and sectors where it is outside.
            for v in range(first, work.path_starts[path + 1] - 1):
                ax, ay, bx, by = xy[v, 0], xy[v, 1], xy[v + 1, 0], xy[v + 1, 1]
                enters, leaves = stretch_within(ax, ay, bx - ax, by - ay, radius)
                px, py = ax + enters * (bx - ax), ay + enters * (by - ay)
                qx, qy = bx - (1 - leaves) * (bx - ax), by - (1 - leaves) * (by - ay)
                twice += (
                    px * qy - py * qx + radius * radius * (_sector(ax, ay, px, py) + _sector(qx, qy, bx, by))
                )
            total += abs(twice) / (2 if kind == SHELL else -2)
    return total


@bare
def values_around(
    scene: Scene,
    objects: tuple[ndarray, ndarray, ndarray],
    places: tuple[ndarray, ndarray, ndarray],
    radii: ndarray,
    work: Scratch,
    tallies: ndarray,
    out: ndarray,
) -> None:
    """Write each value's sum and mean into `out[place, radius]`, and last those of the objects on it.

    `objects` holds each one's number in the layer and, by that number, its values and its three sizes.
    """
    (order, values, sizes), (x, y, own), radius = objects, places, 0.0
    for r in range(len(radii)):
        radius = max(radius, radii[r])
    for i in range(len(x)):
        frame, work.own[0] = frame_at(scene, x[i], y[i]), own[i]
        for k in range(gather(scene, frame, radius, work)):
            j, valued = order[work.found[k]], False
            for value in values[j]:
                valued |= value == value
            if not valued:
                continue
            paths = trace(scene, frame, work.found[k], flat(scene, radius), work)
            east, north = nearest_traced(work, np.int64(0), paths)
            distance = math.sqrt(east * east + north * north)
            dimension = np.int64(SHELL if sizes[j, SHELL] > 0 else LINE if sizes[j, LINE] > 0 else POINT)
            for r in range(len(radii)):
                if distance <= flat(scene, radii[r]):
                    inside = _within(work, paths, dimension, flat(scene, radii[r]))
                    portion = min(inside / sizes[j, dimension], 1.0) if sizes[j, dimension] else 1.0
                    add_values(tallies[r], values[j], portion, dimension, inside)
            if distance == 0:
                add_values(tallies[len(radii)], values[j], 1.0, dimension, 1.0)
        for r in range(len(radii) + 1):
            write_values(tallies[r], out[i, r])
