"""Searches and sums among the points that a row may see: those of other labels, and of earlier times."""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.jit import kernel
from geovane._kernels.tree import LEAF, MAX_DEPTH, box_of, is_one_place, least_squared


@kernel()
def summarise_nodes(
    spans: ndarray, times: ndarray, labels: ndarray, earliest: ndarray, label: ndarray
) -> None:
    """Each node's earliest time, and the label that all of its points have, or -1."""
    for node in range(len(spans) - 1, -1, -1):
        if spans[node, 2]:
            left = node + spans[node, 2]
            earliest[node] = min(earliest[left], earliest[left + 1])
            label[node] = label[left] if label[left] == label[left + 1] else -1
            continue
        earliest[node], label[node] = np.inf, labels[spans[node, 0]]
        for i in range(spans[node, 0], spans[node, 1]):
            earliest[node] = min(earliest[node], times[i])
            label[node] = label[node] if labels[i] == label[node] else -1


@kernel()
def nearest_visible(
    tree: tuple[ndarray, ...],
    queries: ndarray,
    cutoffs: ndarray,
    own: ndarray,
    chords: ndarray,
    found: ndarray,
) -> None:
    """For each query, the nearest points before its cutoff that lack its own label, if that is 0 or more.

    Distances are compared as float32, and ties go to the first row, as in the plain search.
    """
    xyz, rows, spans, boxes, times, labels, earliest, label = tree
    k = found.shape[1]
    pending, gaps, best = np.empty(MAX_DEPTH + 2, np.int64), np.empty(MAX_DEPTH + 2), np.empty(k, np.float32)
    for q in range(len(found)):
        x, y, z, cutoff, hidden = queries[0, q], queries[1, q], queries[2, q], cutoffs[q], own[q]
        hidden = hidden if hidden >= 0 else -2
        for j in range(k):
            best[j], found[q, j] = np.inf, -1
        pending[0], gaps[0], waiting = 0, 0.0, 1
        while waiting:
            waiting -= 1
            node = pending[waiting]
            if np.float32(gaps[waiting]) > best[k - 1] or earliest[node] >= cutoff or label[node] == hidden:
                continue
            if spans[node, 2]:
                left = node + spans[node, 2]
                to_left = least_squared((x, y, z, x, y, z), box_of(boxes, left))
                to_right = least_squared((x, y, z, x, y, z), box_of(boxes, left + 1))
                swap = np.int64(to_right < to_left)
                pending[waiting + 1 - swap], pending[waiting + swap] = left, left + 1
                gaps[waiting + 1 - swap], gaps[waiting + swap] = to_left, to_right
                waiting += 2
                continue
            first, last = np.int64(spans[node, 0]), np.int64(spans[node, 1])
            one_place = last - first > LEAF and is_one_place(box_of(boxes, node))
            high = last if one_place else first
            while first < high:
                middle = (first + high) // 2
                first, high = (middle + 1, high) if times[middle] >= cutoff else (first, middle)
            for i in range(first, last):
                dx, dy, dz = xyz[0, i] - x, xyz[1, i] - y, xyz[2, i] - z
                squared = np.float32(dx * dx + dy * dy + dz * dz)
                if (squared > best[k - 1] and not one_place) or times[i] >= cutoff or labels[i] == hidden:
                    continue
                j = k
                while j and (best[j - 1] > squared or (best[j - 1] == squared and found[q, j - 1] > rows[i])):
                    j -= 1
                    if j < k - 1:
                        best[j + 1], found[q, j + 1] = best[j], found[q, j]
                if j < k:
                    best[j], found[q, j] = squared, rows[i]
                elif one_place:
                    break
        for j in range(k):
            chords[q, j] = math.sqrt(best[j])


@kernel()
def last_before(starts: ndarray, times: ndarray, keys: ndarray, cutoffs: ndarray, last: ndarray) -> None:
    """For each key, the position of its last time before the cutoff, or -1. Each key's times are in order."""
    for q in range(len(keys)):
        last[q] = -1
        if keys[q] < 0:
            continue
        low, high = starts[keys[q]], starts[keys[q] + 1]
        if low < high and times[high - 1] < cutoffs[q]:
            low = high
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if times[middle] < cutoffs[q] else (low, middle)
        if low > starts[keys[q]]:
            last[q] = low - 1


@kernel()
def accumulate(starts: ndarray, times: ndarray, half_life: float, values: ndarray) -> None:
    """Turn each key's rows of values into running sums, in which earlier rows fade."""
    for key in range(len(starts) - 1):
        for i in range(starts[key] + 1, starts[key + 1]):
            kept = 1.0 if half_life == np.inf else math.exp2((times[i - 1] - times[i]) / half_life)
            for column in range(values.shape[1]):
                values[i, column] += kept * values[i - 1, column]


@kernel()
def order_by_key(keys: ndarray, by_time: ndarray, starts: ndarray, order: ndarray) -> None:
    """A counting sort by key of rows that are in order of time."""
    at = starts.copy()
    for row in by_time:
        order[at[keys[row]]] = row
        at[keys[row]] += 1
