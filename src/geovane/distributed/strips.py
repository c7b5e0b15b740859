"""Bringing together the rows at and around each place, by strips of their keys."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from geovane._core.arrays import by_label
from geovane._kernels.keys import ROW
from geovane.distributed.exchange import Mail, columns, regroup
from geovane.distributed.places import Places
from geovane.distributed.tasks import Later, later
from geovane.distributed.tiles import sample_size, tile_rows
from geovane.validation.places import PlaceGrid


def range_count(places: Places) -> int:
    return math.ceil(len(places) / tile_rows(len(places)))


def range_edges(sample: np.ndarray, ranges: int) -> np.ndarray:
    """The values that part a sample into equal ranges."""
    return np.unique(np.sort(sample)[np.arange(1, ranges) * len(sample) // ranges])


class Strips:
    """Bands of latitude with about equal numbers of rows."""

    def __init__(self, places: Places, grid: PlaceGrid) -> None:
        count = range_count(places)
        self.edges = range_edges(grid.keys(places.sample(sample_size(count))), count)

    def gather(self, parts: Sequence[Later], halo: int = 0, most: float = math.inf) -> list[Any]:
        """`regroup` for partitions that are each a tuple of arrays, the first of them keys.

        A strip also gets the rows within `halo` squares of it.
        """
        route = partial(_route, self.edges, halo * ROW)
        return regroup([later(route, at, part) for at, part in enumerate(parts)], most)


def answer(
    edges: np.ndarray, work: Callable[..., tuple[np.ndarray, ...]], label: int, mail: Mail, *more: Any
) -> Mail:
    """Call `work(*more, *columns)` for a mask and then arrays, and post the strip's own masked rows."""
    keys, *others = columns(mail)
    chosen, *results = work(*more, keys, *others)
    rows = np.flatnonzero(chosen)
    rows = rows[np.searchsorted(edges, keys[rows], "right") == label]
    ends = np.cumsum([len(chunk[0]) for chunk in mail.values()])
    each = np.split(rows, np.searchsorted(rows, ends[:-1]))
    return {
        address: tuple(result[some] for result in results) for address, some in zip(mail, each, strict=True)
    }


def _route(edges: np.ndarray, halo: int, number: int, arrays: tuple[np.ndarray, ...]) -> Mail:
    keys = arrays[0]
    first = np.searchsorted(edges, keys - halo, "right")
    last = np.searchsorted(edges, keys + halo, "right") if halo else first
    rows, labels = np.arange(len(keys)), first
    if (last > first).any():
        rows = np.repeat(rows, last - first + 1)
        labels = first[rows] + np.arange(len(rows)) - np.searchsorted(rows, rows)
    return {(number, label): tuple(array[rows[some]] for array in arrays) for label, some in by_label(labels)}
