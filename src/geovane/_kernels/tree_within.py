"""Counting the points of a k-d tree that lie near each query.

Queries that lie together walk the tree together. Nodes in reach of them all are counted whole, and only
the points on the rim are tested against each, so the cost follows the circle's edge, not its area.
"""

import numpy as np
from numpy import ndarray

from geovane._kernels.exponential import exp_minus
from geovane._kernels.jit import inline, kernel
from geovane._kernels.tree import MAX_DEPTH, Box, box_of, is_one_place, least_squared, most_squared

# A Gaussian weight is a whole number of these parts, so that sums don't depend on their order.
WEIGHT_PARTS = 2**30
GAUSSIAN_REACH = 4.0  # In standard deviations. The kernel has 0.03% of its mass beyond.
_RIM = 1024  # Points to a batch: they stay in the first-level cache.


@inline
def gaussian(share: float) -> np.int32 | int:
    """The weight at a squared distance that is `share` of the squared reach."""
    weight = np.int32(exp_minus(share * (GAUSSIAN_REACH**2 / 2)) * WEIGHT_PARTS + 0.5)
    return weight if share <= 1 else 0


@kernel()
def _add_rim(
    rim: ndarray,
    size: int,
    times: int,
    queries: ndarray,
    first: int,
    reach2: float,
    smooth: bool,
    sums: ndarray,
) -> None:
    xs, ys, zs, scale = rim[0], rim[1], rim[2], 1 / reach2
    for q in range(len(sums)):
        x, y, z = queries[0, first + q], queries[1, first + q], queries[2, first + q]
        total = 0
        if smooth:
            for i in range(size):
                dx, dy, dz = xs[i] - x, ys[i] - y, zs[i] - z
                total += gaussian((dx * dx + dy * dy + dz * dz) * scale)
        else:
            for i in range(size):
                dx, dy, dz = xs[i] - x, ys[i] - y, zs[i] - z
                total += dx * dx + dy * dy + dz * dz <= reach2
        sums[q] += total * times


@kernel()
def _walk(
    spans: ndarray, boxes: ndarray, group: Box, reach2: float, inner2: float, most: int, work: ndarray
) -> tuple[int, int]:
    """Count the points within `inner2` of all of a group, and list the other leaves in reach.

    The list starts at `work[MAX_DEPTH + 2]`. Its length is -1 if the leaves hold more than `most` points.
    """
    inside = leaves = 0
    work[0], waiting = 0, 1
    while waiting:
        waiting -= 1
        node = work[waiting]
        box = box_of(boxes, node)
        if least_squared(group, box) > reach2:
            continue
        size = spans[node, 1] - spans[node, 0]
        if most_squared(group, box) <= inner2:
            inside += size
        elif spans[node, 2]:
            work[waiting], work[waiting + 1] = node + spans[node, 2] + 1, node + spans[node, 2]
            waiting += 2
        else:
            work[MAX_DEPTH + 2 + leaves] = node
            leaves += 1
            most -= size
            if most < 0:
                return 0, -1
    return inside, leaves


@kernel()
def _sum_group(
    tree: tuple[ndarray, ndarray, ndarray],
    queries: ndarray,
    first: int,
    group: Box,
    reach2: float,
    smooth: bool,
    work: ndarray,
    rim: ndarray,
    sums: ndarray,
) -> bool:
    """Fill `sums` for the queries from `first` on, unless they are too far apart to gain from each other."""
    xyz, spans, boxes = tree
    inner2 = -1.0 if smooth else reach2
    most = _RIM // 2 if most_squared(group, group) > reach2 else xyz.shape[1]
    inside, leaves = _walk(spans, boxes, group, reach2, inner2, most, work)
    if leaves < 0:
        return False
    for q in range(len(sums)):
        sums[q] = 0
    size = np.uint64(0)
    for leaf in work[MAX_DEPTH + 2 : MAX_DEPTH + 2 + leaves]:
        start, stop = np.uint64(spans[leaf, 0]), np.uint64(spans[leaf, 1])
        if stop - start > 1 and is_one_place(box_of(boxes, leaf)):
            _add_rim(rim, np.int64(size), 1, queries, first, reach2, smooth, sums)
            rim[0, 0], rim[1, 0], rim[2, 0] = xyz[0, start], xyz[1, start], xyz[2, start]
            _add_rim(rim, 1, np.int64(stop - start), queries, first, reach2, smooth, sums)
            size = np.uint64(0)
            continue
        for i in range(start, stop):
            x, y, z = xyz[0, i], xyz[1, i], xyz[2, i]
            rim[0, size], rim[1, size], rim[2, size] = x, y, z
            size += np.uint64(1)
            if size == _RIM:
                _add_rim(rim, np.int64(size), 1, queries, first, reach2, smooth, sums)
                size = np.uint64(0)
    _add_rim(rim, np.int64(size), 1, queries, first, reach2, smooth, sums)
    for q in range(len(sums)):
        sums[q] += inside
    return True


@kernel()
def sum_within(
    tree: tuple[ndarray, ndarray, ndarray],
    asking: tuple[ndarray, ndarray, ndarray],
    start: int,
    stop: int,
    reach: float,
    smooth: bool,
    sums: ndarray,
) -> None:
    """For the points in a range of the nodes of `asking`, count or weigh the points of `tree` in reach."""
    queries, groups, extents = asking
    work, rim = np.empty(MAX_DEPTH + 2 + len(tree[1]), np.int32), np.empty((3, _RIM))
    for node in range(start, stop):
        if groups[node, 2]:
            continue
        first, last, group = np.int64(groups[node, 0]), np.int64(groups[node, 1]), box_of(extents, node)
        distinct = first + 1 if is_one_place(group) else last
        if not _sum_group(tree, queries, first, group, reach**2, smooth, work, rim, sums[first:distinct]):
            for q in range(first, last):
                x, y, z = queries[0, q], queries[1, q], queries[2, q]
                _sum_group(tree, queries, q, (x, y, z, x, y, z), reach**2, smooth, work, rim, sums[q : q + 1])
        for q in range(distinct, last):
            sums[q] = sums[first]
