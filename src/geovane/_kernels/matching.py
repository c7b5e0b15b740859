"""Matching rows to training rows whose values they hold, give or take rounding.

A row's other columns are compared through its sketch, a weighted sum of them. Rounding moves a sketch by a
known small amount, where it would change a hash completely.
"""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.jit import inline, kernel
from geovane._kernels.keys import NOWHERE, ROW, Grid, mix, on_grid

_BLOCK = 4  # Places are indexed in blocks of 2**4 squares a side.
_FIFTH_DECIMAL = 0.5e-5
_LEAST_SLACK, _MOST_SLACK = 0.52, 64.0  # In squares. The least covers six decimals, and reprojection.
_GAP = -7.3  # What a missing value adds to a sketch.

Query = tuple[ndarray, ndarray, ndarray, ndarray, ndarray, ndarray]


@inline
def _cast_error(value: float) -> float:
    """The most that a cast to float32 can have moved a value: nothing, unless it is a float32."""
    if np.float32(value) != value:
        return 0.0
    return np.int64(np.float64(value).view(np.int64) & 0x7FF0000000000000).view(np.float64) * 2.0**-24


@inline
def _has_five_decimals(value: float, error: float) -> bool:
    return abs(value - np.rint(value * 1e5) / 1e5) <= error + 1e-15 * abs(value)


@inline
def _slack(
    x: float, y: float, own_x: float, own_y: float, projected: bool, grid: Grid
) -> tuple[float, float]:
    """How many squares rounding may have moved a point, judging by its coordinates in their own CRS."""
    across, along = _cast_error(own_x), _cast_error(own_y)
    if np.float32(own_x) != own_x or np.float32(own_y) != own_y:
        across = along = 0.0
    if projected:
        along = math.hypot(across, along) / 110_000
        across = along / max(math.cos(math.radians(y)), 1e-3) if along else 0.0
    elif _has_five_decimals(own_x, across) and _has_five_decimals(own_y, along):
        across, along = across + _FIFTH_DECIMAL, along + _FIFTH_DECIMAL
    return min(_LEAST_SLACK + across * grid[2], _MOST_SLACK), min(_LEAST_SLACK + along * grid[2], _MOST_SLACK)


@inline
def _outside(position: float, square: int) -> float:
    return max(square - position, position - square - 1, 0.0)


@kernel()
def add_to_sketches(values: ndarray, weight: float, sketches: ndarray, slack: ndarray) -> None:
    """Add a column to each row's sketch, and to how far rounding may have moved it."""
    for i in range(len(values)):
        value = values[i]
        known = abs(value) < 1e300
        sketches[i] += value * weight if known else _GAP
        slack[i] += (_FIFTH_DECIMAL + _cast_error(value)) * weight if known else 0.0


@inline
def _slot(block_row: int, block_column: int, heads: ndarray) -> int:
    return mix(block_row * ROW + block_column) & len(heads) - 1


@kernel()
def chain(keys: ndarray, heads: ndarray, links: ndarray) -> None:
    """Link the places of each block. `heads` is a hash table of -1s, whose size is a power of two."""
    for place in range(len(keys)):
        slot = _slot(keys[place] // ROW >> _BLOCK, keys[place] % ROW >> _BLOCK, heads)
        links[place], heads[slot] = heads[slot], place


@inline
def _nearest_sketch(sketches: ndarray, start: int, stop: int, wanted: float, slack: float) -> int:
    low, high = start, stop - 1
    while low < high:
        middle = (low + high) // 2
        if sketches[middle + 1] - wanted < wanted - sketches[middle]:
            low = middle + 1
        else:
            high = middle
    return low if abs(sketches[low] - wanted) <= slack else -1


@kernel()
def match(index: tuple[ndarray, ...], query: Query, projected: bool, grid: Grid, found: ndarray) -> None:
    """For each row, its entry at the nearest place within rounding that has its sketch, or -1.

    A place's entries are its distinct sketches, in order, from its position in `starts` on.
    """
    keys, heads, links, starts, sketches = index
    x, y, own_x, own_y, wanted, wanted_slack = query
    for i in range(len(found)):
        found[i], least = -1, np.inf
        if x[i] != x[i]:
            column = row = ROW - 0.5  # Where the index keeps the rows that have no location.
            across = along = 0.0
        else:
            column, row = on_grid(x[i], y[i], grid)
            across, along = _slack(x[i], y[i], own_x[i], own_y[i], projected, grid)
        for block_row in range(np.int64(row - along) >> _BLOCK, (np.int64(row + along) >> _BLOCK) + 1):
            for block in range(
                np.int64(column - across) >> _BLOCK, (np.int64(column + across) >> _BLOCK) + 1
            ):
                place = heads[_slot(block_row, block, heads)]
                while place >= 0:
                    dx, dy = _outside(column, keys[place] & ROW - 1), _outside(row, keys[place] >> 30)
                    if dx <= across and dy <= along and dx * dx + dy * dy < least:
                        entry = place
                        if len(sketches):
                            start, stop = starts[place], starts[place + 1]
                            entry = _nearest_sketch(sketches, start, stop, wanted[i], wanted_slack[i])
                        if entry >= 0:
                            found[i], least = entry, dx * dx + dy * dy
                    place = links[place]


@kernel()
def in_step(keys: ndarray, sketches: ndarray, query: Query, projected: bool, grid: Grid) -> bool:
    """Whether each row matches the training row at its own position."""
    x, y, own_x, own_y, wanted, wanted_slack = query
    for i in range(len(keys)):
        if len(sketches) and abs(sketches[i] - wanted[i]) > wanted_slack[i]:
            return False
        if (x[i] != x[i]) != (keys[i] == NOWHERE):
            return False
        if keys[i] != NOWHERE:
            column, row = on_grid(x[i], y[i], grid)
            dx, dy = _outside(column, keys[i] & ROW - 1), _outside(row, keys[i] >> 30)
            if dx or dy:
                across, along = _slack(x[i], y[i], own_x[i], own_y[i], projected, grid)
                if dx > across or dy > along:
                    return False
    return True
