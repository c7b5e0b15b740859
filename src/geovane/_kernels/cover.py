"""Sample points spread evenly over a polygon, which show how much the objects in it overlap each other.

The points lie on lines that run north, 64 to a line, so that one word has a bit for each.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from geovane._kernels.hull import sort_rows
from geovane._kernels.pixels import ALL_BITS, NO_BITS, ONE_BIT
from geovane._kernels.plane import (
    Box,
    Shapes,
    box_at,
    edge_at,
    edges_in,
    height,
    inner,
    step,
    winding,
    y_at,
)
from geovane._kernels.segment import lesser

MOST_LINES, MOST_CUTS = 512, 2048
_GOLDEN = 0.6180339887498949  # Each line's points start this much of a step on, so that none line up.
_TALL = 0.2  # Degrees of latitude, within which the map's scale is as good as even.


class Samples(NamedTuple):
    lines: (
        ndarray  # For each line its x, its points to a unit of height, and the area that a point stands for.
    )
    runs: ndarray  # For each line's runs of points, the first one's height and number. Number 64 ends them.
    bits: ndarray
    cuts: ndarray


@step
def count_below(table: ndarray, size: int, x: float) -> int:
    """How many of the first rows have less than `x` in column 0, which is sorted."""
    low = 0
    while size:
        half = size // 2
        low, size = (low + half + 1, size - half - 1) if table[low + half, 0] < x else (low, half)
    return low


@step
def _is_curved(shapes: Shapes, box: Box) -> bool:
    return shapes.curved and box[3] - box[1] > _TALL


@inner
def spread(shapes: Shapes, i: int, n_lines: int, samples: Samples, found: ndarray, heights: ndarray) -> None:
    """Lay the lines over a shape with equal areas between them, however thin or scattered it is."""
    box, cuts = box_at(shapes.boxes, i), samples.cuts
    curved, first, end = _is_curved(shapes, box), shapes.firsts[i], shapes.firsts[i + 1]
    cuts[0, 0], cuts[1, 0], n_cuts = box[0], box[2], np.int64(2)
    for v in range(first, end, 1 + (end - first) // MOST_CUTS):
        cuts[n_cuts, 0], n_cuts = shapes.xy[v, 0], n_cuts + 1
    for cut in range(n_cuts):
        cuts[cut, 1] = 0.0  # The area up to the next cut.
    sort_rows(cuts, n_cuts)
    base, total = height(curved, box[1], box[1]), 0.0
    for v in range(first, end - 1):
        edge = edge_at(shapes, v)
        sign, cut = (
            winding(shapes.roles[v], edge),
            max(count_below(cuts, n_cuts, min(edge[0], edge[2])) - 1, 0),
        )
        while sign and cuts[cut, 0] < max(edge[0], edge[2]):
            west, east = (
                max(cuts[cut, 0], min(edge[0], edge[2])),
                min(cuts[cut + 1, 0], max(edge[0], edge[2])),
            )
            if west < east:
                area = sign * (east - west) * (height(curved, y_at(edge, west), y_at(edge, east)) - base)
                cuts[cut, 1], total = cuts[cut, 1] + area, total + area
            cut += 1
    cut, before = 0, 0.0
    for line in range(n_lines):
        wanted = (line + 0.5) / n_lines * total
        while before + cuts[cut, 1] < wanted and cut < n_cuts - 2:
            cut, before = cut + 1, before + cuts[cut, 1]
        pace = (cuts[cut + 1, 0] - cuts[cut, 0]) / cuts[cut, 1]
        x, crossings, inside = cuts[cut, 0] + (wanted - before) * pace, np.int64(0), 0.0
        for k in range(edges_in(shapes, i, (x, -np.inf, x, np.inf), found)):
            edge = edge_at(shapes, found[k])
            if abs(shapes.roles[found[k]]) == 1 and (edge[0] <= x) != (edge[2] <= x):
                y = y_at(edge, x)
                heights[crossings, 0], crossings = height(curved, y, y), crossings + 1
        sort_rows(heights, crossings)
        for k in range(0, crossings - 1, 2):
            inside += heights[k + 1, 0] - heights[k, 0]
        gap = inside / 64
        samples.lines[line, 0], samples.lines[line, 1] = x, 1 / gap
        samples.lines[line, 2] = gap * pace * total / n_lines if gap > 0 else 0.0
        run, point, passed = 0, 0.0, np.floor(line * _GOLDEN) - line * _GOLDEN
        for k in range(0, crossings - 1 if gap > 0 else 0, 2):
            beyond = passed + (heights[k + 1, 0] - heights[k, 0]) * samples.lines[line, 1]
            if point < min(beyond, 64):
                samples.runs[line, run, 0] = heights[k, 0] + (point - passed) * gap
                samples.runs[line, run, 1], run, point = point, run + 1, min(np.ceil(beyond), 64.0)
            passed = beyond
        samples.runs[line, run, 0], samples.runs[line, run, 1] = np.inf, 64


@step
def paint(
    shapes: Shapes, j: int, box: Box, n_lines: int, samples: Samples, found: ndarray
) -> tuple[int, int]:
    """Set the bits of the points in a shape's polygons, and return the range of lines that it wrote.

    `box` is that of the shape that the samples were spread over.
    """
    lines, runs, curved = samples.lines, samples.runs, _is_curved(shapes, box)
    first, end = (
        count_below(lines, n_lines, shapes.boxes[j, 0]),
        count_below(lines, n_lines, shapes.boxes[j, 2]),
    )
    if first == end:
        return first, end
    for line in range(first, end):
        samples.bits[line] = NO_BITS
    x, at = np.nan, first
    for k in range(edges_in(shapes, j, (lines[first, 0], box[1], lines[end - 1, 0], np.inf), found)):
        edge = edge_at(shapes, found[k])
        if abs(shapes.roles[found[k]]) != 1 or edge[0] == edge[2]:
            continue
        # An edge mostly starts where the last one ended, and so at the same line.
        if edge[0] != x:
            at = first + count_below(lines[first:], end - first, edge[0])
        x, start = edge[2], at
        while at < end and lines[np.uint64(at), 0] < x:
            at += 1
        while at > first and lines[np.uint64(at - 1), 0] >= x:
            at -= 1
        slope = (edge[3] - edge[1]) / (edge[2] - edge[0])
        for line in range(np.uint64(min(start, at)), np.uint64(max(start, at))):
            y = edge[1] + (lines[line, 0] - edge[0]) * slope
            y, run = height(curved, y, y), np.uint64(0)
            if y > runs[line, 0, 0]:
                while y > runs[line, run + ONE_BIT, 0]:
                    run += ONE_BIT
                below = runs[line, run, 1] + np.ceil((y - runs[line, run, 0]) * lines[line, 1])
                below = lesser(below, runs[line, run + ONE_BIT, 1])
                samples.bits[line] ^= ALL_BITS >> np.uint64(64 - np.int64(below))
    return first, end
