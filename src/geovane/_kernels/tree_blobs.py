"""Gaussian sums in which each small, dense node of a tree stands for its points.

Such a node becomes a normal blob with its points' mean and covariance, whose sum under a Gaussian kernel has
a closed form. The time of a query then stops growing with the number of points around it.
"""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.exponential import exp_minus
from geovane._kernels.jit import kernel
from geovane._kernels.tree import MAX_DEPTH, Box, box_of, least_squared, most_squared
from geovane._kernels.tree_within import GAUSSIAN_REACH

BLOB_PARTS = 2**20  # A blob's weight is a whole number of these, so that sums don't depend on their order.
# Its count, mean, six terms of a quadratic form, height, edge's width, error, and radius.
BLOB_TERMS = 14
_FEWEST = 6
# In sigmas. Evenly spread points pass with room to spare.
_WIDEST, _MOST_SKEW, _MOST_KURTOSIS = 0.6, 1e-3, 2.5e-3
_EDGE = 0.25 * math.exp(-(GAUSSIAN_REACH**2) / 2)  # A point's error where the kernel's edge cuts.
_BATCH = 512


@kernel()
def _as_blob(xyz: ndarray, start: int, stop: int, sigma: float, blob: ndarray) -> bool:
    """Describe some points, unless their third or fourth cumulants are too large to leave out."""
    n, mean = stop - start, np.zeros(3)
    for i in range(start, stop):
        for axis in range(3):
            mean[axis] += xyz[axis, i] / n
    xx = yy = zz = xy = xz = yz = fourth = farthest = 0.0
    third, d = np.zeros((3, 3, 3)), np.empty(3)
    for i in range(start, stop):
        for axis in range(3):
            d[axis] = (xyz[axis, i] - mean[axis]) / sigma
        x, y, z = d[0], d[1], d[2]
        xx, yy, zz, xy, xz, yz = xx + x * x, yy + y * y, zz + z * z, xy + x * y, xz + x * z, yz + y * z
        squared = x * x + y * y + z * z
        fourth, farthest = fourth + squared**2, max(farthest, squared)
        for a in range(3):
            for b in range(3):
                for c in range(3):
                    third[a, b, c] += d[a] * d[b] * d[c]
    xx, yy, zz, xy, xz, yz, skew = xx / n, yy / n, zz / n, xy / n, xz / n, yz / n, 0.0
    for value in third.flat:
        skew += (value / n) ** 2
    spread, squares = xx + yy + zz, xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)
    skew, kurtosis = math.sqrt(skew), abs(fourth / n - spread**2 - 2 * squares)
    if skew > _MOST_SKEW or kurtosis > _MOST_KURTOSIS:
        return False
    xx, yy, zz = xx + 1, yy + 1, zz + 1
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    scale = 1 / (determinant * sigma * sigma)
    blob[0], blob[1], blob[2], blob[3] = n, mean[0], mean[1], mean[2]
    blob[4], blob[5] = (yy * zz - yz * yz) * scale / 2, (xx * zz - xz * xz) * scale / 2
    blob[6], blob[7] = (xx * yy - xy * xy) * scale / 2, (xz * yz - xy * zz) * scale
    blob[8], blob[9] = (xy * yz - xz * yy) * scale, (xy * xz - xx * yz) * scale
    blob[10], blob[11] = n * BLOB_PARTS / math.sqrt(determinant), max(math.sqrt(6 * spread), 1e-9)
    blob[12] = (skew + kurtosis) / 6  # The next terms of the Edgeworth series, near the blob.
    blob[13] = 1.1 * math.sqrt(farthest) + 1e-9
    return True


@kernel()
def prune(xyz: ndarray, spans: ndarray, boxes: ndarray, sigma: float, blobs: ndarray) -> None:
    """Turn the highest nodes that can be blobs into empty leaves. `blobs` has a row for each node."""
    pending, waiting = np.zeros(MAX_DEPTH + 2, np.int64), 1
    while waiting:
        waiting -= 1
        node = pending[waiting]
        start, stop, box = np.int64(spans[node, 0]), np.int64(spans[node, 1]), box_of(boxes, node)
        small = max(box[3] - box[0], box[4] - box[1], box[5] - box[2]) <= _WIDEST * sigma
        if small and stop - start >= _FEWEST and _as_blob(xyz, start, stop, sigma, blobs[node]):
            spans[node, 1], spans[node, 2] = start, 0
        elif spans[node, 2]:
            pending[waiting], pending[waiting + 1] = node + spans[node, 2], node + spans[node, 2] + 1
            waiting += 2


@kernel(fastmath={"reassoc"})
def _add_batch(
    b: ndarray, size: int, queries: ndarray, first: int, last: int, sigma: float, sums: ndarray
) -> None:
    for q in range(first, last):
        x, y, z, total, squares = queries[0, q], queries[1, q], queries[2, q], 0, 0.0
        for i in range(size):
            dx, dy, dz = b[1, i] - x, b[2, i] - y, b[3, i] - z
            form = dx * (b[4, i] * dx + b[7, i] * dy + b[8, i] * dz) + dy * (b[5, i] * dy + b[9, i] * dz)
            form += b[6, i] * dz * dz
            # How far the blob's centre is inside the kernel's reach, to first order, in sigmas.
            inside = (GAUSSIAN_REACH - (dx * dx + dy * dy + dz * dz) / (GAUSSIAN_REACH * sigma * sigma)) / 2
            weight = b[10, i] * min(max(0.5 + inside / b[11, i], 0.0), 1.0) * exp_minus(form)
            total += int(weight + 0.5)
            error = weight * b[12, i] * (1 + form * form) + (
                b[10, i] * _EDGE if abs(inside) < b[13, i] else 0.0
            )
            squares += error * error
        sums[0, q] += total
        sums[1, q] += squares


@kernel()
def _add_group(
    tree: tuple[ndarray, ...],
    queries: ndarray,
    first: int,
    last: int,
    group: Box,
    sigma: float,
    sums: ndarray,
) -> None:
    spans, boxes, blobs, pending, batch = tree
    pending[0], waiting, size = 0, 1, 0
    while waiting:
        waiting -= 1
        node = pending[waiting]
        if least_squared(group, box_of(boxes, node)) > ((GAUSSIAN_REACH + 1.5) * sigma) ** 2:
            continue
        if spans[node, 2]:
            pending[waiting], pending[waiting + 1] = node + spans[node, 2], node + spans[node, 2] + 1
            waiting += 2
        elif blobs[node, 0]:
            for term in range(BLOB_TERMS):
                batch[term, size] = blobs[node, term]
            size += 1
            if size == _BATCH:
                _add_batch(batch, size, queries, first, last, sigma, sums)
                size = 0
    _add_batch(batch, size, queries, first, last, sigma, sums)


@kernel()
def add_blobs(
    pruned: tuple[ndarray, ...],
    queries: ndarray,
    groups: ndarray,
    extents: ndarray,
    sigma: float,
    sums: ndarray,
) -> None:
    """For the queries in some nodes of their tree, add to `sums` the blobs' weights and squared errors."""
    tree = *pruned, np.empty(MAX_DEPTH + 2, np.int64), np.empty((BLOB_TERMS, _BATCH))
    for node in range(len(groups)):
        first, last, group = np.int64(groups[node, 0]), np.int64(groups[node, 1]), box_of(extents, node)
        if groups[node, 2]:
            continue
        if most_squared(group, group) <= (2 * GAUSSIAN_REACH * sigma) ** 2:
            _add_group(tree, queries, first, last, group, sigma, sums)
            continue
        for q in range(first, last):
            x, y, z = queries[0, q], queries[1, q], queries[2, q]
            _add_group(tree, queries, q, q + 1, (x, y, z, x, y, z), sigma, sums)
