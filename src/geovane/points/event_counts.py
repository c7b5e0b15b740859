"""Counts of the points within a radius and a window of time, or of other groups.

The points, which are in order of time, are cut into slabs with a tree each. A slab that lies wholly inside
a window is counted as if there were no time; only those at its two ends are tested point by point.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from geovane._core.arrays import by_label, kernel_array
from geovane._core.earth.point_tree import GAUSSIAN_REACH, PointTree
from geovane._core.threads import map_ranges
from geovane._kernels.tree_within import WEIGHT_PARTS
from geovane._kernels.window_sums import add_within
from geovane.validation.points import ObservedPoints
from geovane.validation.viewpoint import Viewpoint

_SLAB_ROWS, _MOST_SLABS = 20_000, 48


def visible_sums(
    points: ObservedPoints,
    xyz: np.ndarray,
    view: Viewpoint,
    reaches: list[float],
    windows: list[float],
    smooth: bool,
    n_jobs: int | None,
) -> np.ndarray:
    """The (reaches, windows, n) sums at `xyz`. With `smooth`, each reach is a Gaussian's sigma."""
    edges, slabs = _slabs(points, n_jobs)
    lows, highs = _ranges(points, view, windows)
    own = np.full(len(view), -2, np.int32) if view.group is None else np.where(view.group < 0, -2, view.group)
    sums = np.zeros((len(reaches), len(windows), len(view)), np.int64)
    if themselves := xyz is points.cloud.xyz:
        batches = [np.arange(*span) for span in pairwise(edges)]
    else:
        batches = [rows for _, rows in by_label(np.searchsorted(edges[1:-1], lows, "right"))]
    inner_jobs = n_jobs if len(batches) == 1 else 1

    def add_slab(at: int, asking: PointTree, rows: np.ndarray, high: np.ndarray, reach: float) -> np.ndarray:
        (tree, labels), low = slabs[at], lows[rows]
        if points.groups is None and low.max() <= edges[at] and edges[at + 1] <= high.min():
            return tree.sum_within(asking, reach, smooth, inner_jobs)[asking.rows]
        found, arrays = np.zeros(len(rows), np.int64), (tree.xyz, tree.spans, tree.boxes, tree.rows, labels)
        limits = (kernel_array(part, np.int32) for part in (low - edges[at], high - edges[at], own[rows]))
        queries = (asking.xyz, *limits)

        def some_leaves(start: int, stop: int) -> None:
            add_within(
                arrays, queries, asking.spans[start:stop], asking.boxes[start:stop], reach, smooth, found
            )

        map_ranges(some_leaves, len(asking.spans), inner_jobs, grain=200)
        return found

    def work(start: int, stop: int) -> None:
        for number, batch in enumerate(batches[start:stop], start):
            asking = slabs[number][0] if themselves else PointTree.build(xyz[:, batch], inner_jobs)
            rows = batch[asking.rows]
            for r, w in np.ndindex(sums.shape[:2]):
                high, reach = highs[w][rows], reaches[r] * (GAUSSIAN_REACH if smooth else 1.0)
                met = np.flatnonzero((edges[1:] > lows[rows].min()) & (edges[:-1] < high.max()))
                sums[r, w, rows] = np.sum([add_slab(at, asking, rows, high, reach) for at in met.tolist()], 0)

    map_ranges(work, len(batches), n_jobs, grain=1)
    return sums / WEIGHT_PARTS if smooth else sums


def _ranges(
    points: ObservedPoints, view: Viewpoint, windows: list[float]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The position of the first point that each row sees, and for each window, the end of those in it."""
    if points.times is None:
        return np.zeros(len(view), np.int64), [np.full(len(view), len(points))]
    ages, cutoffs = -points.times, -view.cutoff
    number, distinct = pd.factorize(cutoffs, sort=True)  # Dates repeat, and a search in order is faster.
    ends = [np.searchsorted(ages, distinct + window, "right")[number] for window in (0.0, *windows)]
    return ends[0], ends[1:]


def _slabs(
    points: ObservedPoints, n_jobs: int | None
) -> tuple[np.ndarray, list[tuple[PointTree, np.ndarray]]]:
    """The slabs' edges, and each one's tree and its points' groups. They are kept for the next call."""
    if "_slabs" not in vars(points):
        count = 1 if points.times is None else int(np.clip(len(points) // _SLAB_ROWS, 1, _MOST_SLABS))
        edges = np.arange(count + 1) * len(points) // count
        groups = np.full(len(points), -1, np.int32) if points.groups is None else points.groups

        def build(start: int, stop: int) -> list[tuple[PointTree, np.ndarray]]:
            spans = pairwise(edges[start : stop + 1])
            trees = (
                (first, PointTree.build(points.cloud.xyz[:, first:last], n_jobs if count == 1 else 1))
                for first, last in spans
            )
            return [(tree, kernel_array(groups[first + tree.rows], np.int32)) for first, tree in trees]

        vars(points)["_slabs"] = (
            edges,
            [slab for part in map_ranges(build, count, n_jobs, grain=1) for slab in part],
        )
    return vars(points)["_slabs"]
