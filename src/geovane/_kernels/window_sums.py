"""Counting the points near each query that lie in a range of positions, and lack its label."""

import numpy as np
from numpy import ndarray

from geovane._kernels.jit import kernel
from geovane._kernels.tree import MAX_DEPTH, Box, box_of, least_squared, most_squared
from geovane._kernels.tree_within import gaussian


@kernel()
def _add_group(
    tree: tuple[ndarray, ...],
    asking: tuple[ndarray, ...],
    first: int,
    last: int,
    group: Box,
    reach2: float,
    smooth: bool,
    pending: ndarray,
    sums: ndarray,
) -> None:
    xyz, spans, boxes, rows, labels = tree
    queries, lows, highs, own = asking
    pending[0], waiting = 0, 1
    while waiting:
        waiting -= 1
        node = pending[waiting]
        box = box_of(boxes, node)
        if least_squared(group, box) > reach2:
            continue
        start, stop = spans[node, 0], spans[node, 1]
        # A node's points lie together, and one long loop is faster than many short ones.
        if spans[node, 2] and stop - start > 128 and most_squared(group, box) > reach2:
            pending[waiting], pending[waiting + 1] = node + spans[node, 2] + 1, node + spans[node, 2]
            waiting += 2
            continue
        xs, ys, zs = xyz[0, start:stop], xyz[1, start:stop], xyz[2, start:stop]
        at, label = rows[start:stop], labels[start:stop]
        for q in range(first, last):
            x, y, z, low, high, hidden = (
                queries[0, q],
                queries[1, q],
                queries[2, q],
                lows[q],
                highs[q],
                own[q],
            )
            if low >= high or least_squared((x, y, z, x, y, z), box) > reach2:
                continue
            total = 0
            for i in range(len(xs)):
                dx, dy, dz = xs[i] - x, ys[i] - y, zs[i] - z
                squared, seen = (
                    dx * dx + dy * dy + dz * dz,
                    (at[i] >= low) & (at[i] < high) & (label[i] != hidden),
                )
                total += seen * (gaussian(squared / reach2) if smooth else squared <= reach2)
            sums[q] += total


@kernel()
def add_within(
    tree: tuple[ndarray, ...],
    asking: tuple[ndarray, ...],
    groups: ndarray,
    extents: ndarray,
    reach: float,
    smooth: bool,
    sums: ndarray,
) -> None:
    """Add to `sums` for the queries in some nodes of their own tree, whose spans and boxes are given."""
    pending = np.empty(MAX_DEPTH + 2, np.int64)
    for node in range(len(groups)):
        if not groups[node, 2]:
            first, last = np.int64(groups[node, 0]), np.int64(groups[node, 1])
            _add_group(tree, asking, first, last, box_of(extents, node), reach**2, smooth, pending, sums)
