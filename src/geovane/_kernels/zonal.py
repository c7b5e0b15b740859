"""Moments and extremes of a window of pixels within discs and polygons.

Positions are columns and rows of the whole raster, with their fractions. `values` is the window whose first
pixel is at (`top`, `left`), with NaN for gaps. Each zone adds its part of the window to five statistics.
"""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.jit import inline, kernel
from geovane._kernels.segment import HOLE, SHELL

WEIGHT, SUM, SQUARES, LEAST, GREATEST = range(5)
RUN = 8
_FEWEST_STRIPS = 32  # Across a disc, however few rows of pixels it spans.
_TOUCHED = 1e-9  # A smaller share of a pixel is rounding error.


@kernel()
def running_sums(values: ndarray, sums: ndarray) -> None:
    """Along each row, the count, sum and sum of squares of the values before each column."""
    for row in range(values.shape[0]):
        count = total = squares = 0.0
        sums[row, 0, 0] = sums[row, 0, 1] = sums[row, 0, 2] = 0.0
        for column in range(values.shape[1]):
            value = values[row, column]
            if value == value:
                count, total, squares = count + 1, total + value, squares + value * value
            sums[row, column + 1, 0], sums[row, column + 1, 1], sums[row, column + 1, 2] = (
                count,
                total,
                squares,
            )


@kernel()
def run_extremes(values: ndarray, runs: ndarray) -> None:
    """The least and the greatest of each whole run of `RUN` pixels along the rows."""
    for row in range(runs.shape[0]):
        for run in range(runs.shape[1]):
            least, greatest = np.inf, -np.inf
            for value in values[row, run * RUN : (run + 1) * RUN]:
                least, greatest = value if value < least else least, value if value > greatest else greatest
            runs[row, run, 0], runs[row, run, 1] = least, greatest


@inline
def _extremes(values: ndarray, runs: ndarray, row: int, start: int, stop: int) -> tuple[float, float]:
    """Those of a row between two columns, a run at a time where one fits. NaN compares false."""
    least, greatest, column = np.inf, -np.inf, start
    while column < stop:
        if column % RUN == 0 and column + RUN <= stop:
            low, high, column = runs[row, column // RUN, 0], runs[row, column // RUN, 1], column + RUN
        else:
            low, high, column = values[row, column], values[row, column], column + 1
        least, greatest = low if low < least else least, high if high > greatest else greatest
    return least, greatest


@inline
def _chord(metric: tuple, spherical: bool, radius: float, down: float) -> tuple[float, float]:
    """The middle and the half-width, in columns, of a disc's chord `down` rows from its centre.

    On a plane, `metric` gives the squared metres of a step as g0·columns² + 2·g1·columns·rows + g2·rows².
    On a grid of degrees it holds the radians in a column and in a row, the centre's latitude, and the radii
    of curvature across and along the meridian there; the chord is then from the haversine formula.
    """
    if not spherical:
        g0, g1, g2 = metric[0], metric[1], metric[2]
        return -g1 * down / g0, math.sqrt(
            max(g0 * radius * radius - (g0 * g2 - g1 * g1) * down * down, 0.0)
        ) / g0
    per_column, per_row, latitude, across, along = metric
    spare = math.sin(radius / across / 2) ** 2 - math.sin(down * per_row * along / across / 2) ** 2
    cosines = max(math.cos(latitude) * math.cos(latitude + down * per_row), 1e-30)
    return 0.0, 2 * math.asin(math.sqrt(min(max(spare / cosines, 0.0), 1.0))) / per_column


@inline
def _between(sums: ndarray, row: int, start: float, stop: float, moment: int) -> float:
    """A row's sum between two fractional columns."""
    first, last = int(start), min(int(stop), sums.shape[1] - 2)
    before, upto = sums[row, first, moment], sums[row, last, moment]
    head = (sums[row, first + 1, moment] - before) * (start - first)
    tail = (sums[row, last + 1, moment] - upto) * (stop - last)
    return upto - before + (tail - head)


@kernel()
def disc_statistics(
    values: ndarray,
    sums: ndarray,
    runs: ndarray,
    top: int,
    left: int,
    areas: ndarray,
    centres: ndarray,
    metrics: ndarray,
    spherical: bool,
    radii: ndarray,
    reaches: ndarray,
    out: ndarray,
) -> None:
    """Fill `out`, (discs, radii, 5), from horizontal strips. Time grows with the radius, not the area.

    `areas` weighs each row's pixels, and `reaches` holds each disc's half-height in rows for one metre.
    Without `runs`, the extremes are left out.
    """
    height, width = values.shape
    for disc in range(len(centres)):
        x, y = centres[disc, 0] - left, centres[disc, 1]
        metric = metrics[disc, 0], metrics[disc, 1], metrics[disc, 2], metrics[disc, 3], metrics[disc, 4]
        for ring in range(len(radii)):
            radius = radii[ring]
            reach = reaches[disc] * radius
            weight = total = squares = 0.0
            least, greatest = np.inf, -np.inf
            for row in range(max(math.floor(y - reach) - top, 0), min(math.ceil(y + reach) - top, height)):
                upper, lower = max(row + top - y, -reach), min(row + top + 1 - y, reach)
                strips = math.ceil((lower - upper) * _FEWEST_STRIPS / (2 * reach))
                if max(-upper, lower) > reach - 2:  # Where the rim runs almost along the row.
                    strips = max(strips, 4)
                step = (lower - upper) / strips
                for strip in range(strips):
                    middle, half = _chord(metric, spherical, radius, upper + (strip + 0.5) * step)
                    start, stop = max(x + middle - half, 0.0), min(x + middle + half, width)
                    if start < stop:
                        weight += step * areas[row] * _between(sums, row, start, stop, 0)
                        total += step * areas[row] * _between(sums, row, start, stop, 1)
                        squares += step * areas[row] * _between(sums, row, start, stop, 2)
                if len(runs) and lower - upper > _TOUCHED:
                    start, stop = np.inf, -np.inf
                    # A slanted ellipse is widest to the left and to the right at opposite heights.
                    slant = 0.0 if spherical else reach * metric[1] / math.sqrt(metric[0] * metric[2])
                    for widest in (slant, -slant):
                        middle, half = _chord(metric, spherical, radius, min(max(widest, upper), lower))
                        start, stop = min(start, x + middle - half), max(stop, x + middle + half)
                    first, end = max(math.floor(start + 1e-6), 0), min(math.ceil(stop - 1e-6), width)
                    low, high = _extremes(values, runs, row, first, end)
                    least, greatest = min(least, low), max(greatest, high)
            own = out[disc, ring]
            own[WEIGHT], own[SUM], own[SQUARES] = weight, total, squares
            own[LEAST], own[GREATEST] = least, greatest


@inline
def _add_edge(x0: float, y0: float, x1: float, y1: float, sign: float, cover: ndarray, box: tuple) -> None:
    """Add to each pixel how much more of it than of its left neighbour lies to the right of an edge."""
    first_row, first_column, end_row, end_column = box
    if y0 > y1:
        x0, y0, x1, y1, sign = x1, y1, x0, y0, -sign
    if y0 == y1 or min(x0, x1) >= end_column:
        return
    slope = (x1 - x0) / (y1 - y0)
    for row in range(int(max(y0, first_row)), math.ceil(min(y1, end_row))):
        upper, lower = max(y0, row), min(y1, row + 1.0)
        a, b, fall = x0 + slope * (upper - y0), x0 + slope * (lower - y0), sign * (lower - upper)
        a, b = min(a, b), max(a, b)
        if b <= first_column:
            cover[row, first_column] += fall
            continue
        if a < first_column:
            cover[row, first_column] += fall * (first_column - a) / (b - a)
        for column in range(int(max(a, first_column)), int(min(b, end_column - 1)) + 1):
            start, stop = max(a, column), min(b, column + 1.0)
            part = fall * (stop - start) / (b - a) if b > a else fall
            inside = (start + stop) / 2 - column
            cover[row, column] += part * (1 - inside)
            cover[row, column + 1] += part * inside


@kernel()
def ring_signs(xy: ndarray, path_starts: ndarray, path_kinds: ndarray, signs: ndarray) -> None:
    """For each path, the sign under which a shell adds cover and a hole takes it away; 0 for a line."""
    for path in range(len(path_kinds)):
        first, twice_area = path_starts[path], 0.0
        for at in range(first, path_starts[path + 1] - 1):
            twice_area += (xy[at, 0] + xy[at + 1, 0] - 2 * xy[first, 0]) * (xy[at + 1, 1] - xy[at, 1])
        kind = 1 if path_kinds[path] == SHELL else -1 if path_kinds[path] == HOLE else 0
        signs[path] = kind if twice_area < 0 else -kind


@kernel()
def polygon_statistics(
    values: ndarray,
    top: int,
    left: int,
    areas: ndarray,
    outlines: tuple,
    polygons: ndarray,
    shifts: ndarray,
    boxes: ndarray,
    out: ndarray,
) -> None:
    """Fill `out`, (polygons, 1, 5), with each pixel weighed by the exact share of it that a polygon covers.

    `outlines` holds vertices, path starts, ring signs and row starts. A polygon is moved by its shift in
    columns, and its box is then top, left, bottom and right.
    """
    xy, path_starts, signs, row_starts = outlines
    height, width = values.shape
    cover = np.zeros((height, width + 1))
    for at in range(len(polygons)):
        first_row, first_column = max(boxes[at, 0] - top, 0), max(boxes[at, 1] - left, 0)
        end_row, end_column = min(boxes[at, 2] - top, height), min(boxes[at, 3] - left, width)
        box, dx = (first_row, first_column, end_row, end_column), shifts[at] - left
        for path in range(row_starts[polygons[at]], row_starts[polygons[at] + 1]):
            for v in range(path_starts[path], path_starts[path + 1] - 1):
                x0, y0, x1, y1 = xy[v, 0] + dx, xy[v, 1] - top, xy[v + 1, 0] + dx, xy[v + 1, 1] - top
                _add_edge(x0, y0, x1, y1, signs[path], cover, box)
        weight = total = squares = 0.0
        least, greatest = np.inf, -np.inf
        for row in range(first_row, end_row):
            covered = 0.0
            for column in range(first_column, end_column):
                covered += cover[row, column]
                cover[row, column] = 0.0
                # The lobes of a bow-tie have opposite signs, and parts that overlap cover their ground once.
                share, value = min(abs(covered), 1.0), values[row, column]
                if share > _TOUCHED and value == value:
                    share *= areas[row]
                    weight, total, squares = (
                        weight + share,
                        total + share * value,
                        squares + share * value * value,
                    )
                    least, greatest = min(least, value), max(greatest, value)
            cover[row, end_column] = 0.0
        own = out[at, 0]
        own[WEIGHT], own[SUM], own[SQUARES] = weight, total, squares
        own[LEAST], own[GREATEST] = least, greatest
