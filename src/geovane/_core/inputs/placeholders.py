"""Coordinates such as (0, 0), (-1, -1) and (-999, -999), which programs write for an unknown place."""

import re

import numpy as np

_SPOTS = 0.0, -1.0
_PILE = 3


def find_suspects(x: np.ndarray, diagonal: np.ndarray) -> dict[float, np.ndarray]:
    """For each number that may stand for "unknown", the rows that have it as both x and y."""
    if not len(rows := np.flatnonzero(diagonal)):
        return {}
    values = np.round(x[rows], 5) + 0.0
    usual = (v for v in np.unique(values).tolist() if v in _SPOTS or re.fullmatch(r"-?99+(\.9+|\.0)", str(v)))
    return {value: rows[values == value] for value in usual}


def unreal_spots(
    x: np.ndarray, y: np.ndarray, real: np.ndarray, suspects: dict[float, np.ndarray], reach: float
) -> tuple[float, ...]:
    """The spots that are placeholders even amid the data, as (0, 0) is in a worldwide table.

    A spot is a place if `real` rows lie within `reach` of it or, as on a grid, on its meridian or parallel,
    and if it doesn't hold over twice as many rows as those places do. In a table of that very region, it may.
    """
    near_an_axis = real & (np.minimum(np.abs(x), np.abs(y)) <= reach + 1)
    x, y, unreal = x[near_an_axis], y[near_an_axis], []
    for spot in _SPOTS:
        around = (np.maximum(np.abs(x - spot), np.abs(y - spot)) <= reach) | (x == spot) | (y == spot)
        count, places = len(suspects.get(spot, ())), x[around] + 1j * y[around]
        elsewhere = 2 * len(places) < np.count_nonzero(real)
        if not len(places) or (
            elsewhere and count >= _PILE and count > 2 * len(places) / len(np.unique(places))
        ):
            unreal.append(spot)
    return tuple(unreal)
