"""Statistics of a target for each cell and fold."""

import numpy as np
from numpy import ndarray

from geovane._kernels.jit import kernel
from geovane._kernels.keys import mix


@kernel()
def number_cells(ids: ndarray, slots: ndarray, cells: ndarray, numbers: ndarray) -> int:
    """Number the cells as they first occur, and count them. `slots` is a hash table of -1s, 2**k long.

    Returns -1 if `cells` has no room for them all.
    """
    mask, count = len(slots) - 1, 0
    for i in range(len(ids)):
        slot = np.uint64(mix(ids[i]) & mask)
        while slots[slot] >= 0 and cells[np.uint64(slots[slot])] != ids[i]:
            slot = np.uint64((np.int64(slot) + 1) & mask)
        if slots[slot] < 0:
            if count == len(cells):
                return -1
            slots[slot], cells[count] = count, ids[i]
            count += 1
        numbers[i] = slots[slot]
    return count


@kernel()
def add_amounts(
    cells: ndarray,
    folds: ndarray,
    values: ndarray,
    weights: ndarray,
    low: float,
    high: float,
    totals: ndarray,
) -> float:
    """Update each cell and fold's rows, weight, sum, minimum and maximum, which lie side by side in `totals`.

    Sums are of values clipped to `low` and `high`. Returns their weighted squares around their mean.
    """
    weight_sum = first = second = 0.0
    for i in range(len(values)):
        total, weight = totals[cells[i], folds[i]], weights[i] if len(weights) else 1.0
        value = min(max(values[i], low), high)
        total[0] += 1
        total[1] += weight
        total[2] += weight * value
        total[3] = min(total[3], values[i])
        total[4] = max(total[4], values[i])
        shifted = value - min(max(values[0], low), high)
        weight_sum, first, second = (
            weight_sum + weight,
            first + weight * shifted,
            second + weight * shifted**2,
        )
    return max(second - first * first / weight_sum, 0.0) if weight_sum else 0.0


@kernel()
def medians_without(
    cells: ndarray, folds: ndarray, values: ndarray, weights: ndarray, totals: ndarray, out: ndarray
) -> None:
    """Add to `out[cell, fold]` the median of other folds' values, whose weights sum to `totals[cell, fold]`.

    The values are in ascending order.
    """
    seen = np.zeros(totals.shape)
    for i in range(len(values)):
        cell = cells[i]
        for fold in range(totals.shape[1]):
            if fold != folds[i]:
                before, half = seen[cell, fold], totals[cell, fold] / 2
                seen[cell, fold] = after = before + weights[i]
                out[cell, fold] += values[i] * (
                    0.5 * (before < half <= after) + 0.5 * (before <= half < after)
                )
