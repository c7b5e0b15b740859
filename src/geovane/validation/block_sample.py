"""A sample of a large table that keeps its rows' copies and neighbours."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geovane._core.arrays import sample
from geovane._kernels.keys import NOWHERE, ROW, in_sample

MOST_SAMPLED = 100_000
_MOST_BUSY = 8
_SAMPLE_ROWS, _SAMPLE_PLACES, _BLOCK_PLACES = 4000, 200, 100


@dataclass(frozen=True)
class BlockSample:
    """A random `share` of the blocks that are 2**shift of `PlaceGrid`'s squares wide."""

    shift: int
    share: float
    busy: tuple[int, ...] = ()  # Places with very many rows, whose blocks are taken too.

    @classmethod
    def of(
        cls, some_places: Callable[[int], np.ndarray], n_rows: int, count: Callable[["BlockSample"], int]
    ) -> "BlockSample":
        """The sample for a table, given ways to draw its places and to count a sample's rows."""
        blocks = cls(0, 1.0) if n_rows <= 2 * _SAMPLE_ROWS else cls._first_guess(some_places(2000), n_rows)
        # Where a few blocks hold most rows, a small share of the blocks may hold next to none.
        while count(blocks) < _SAMPLE_ROWS // 2 and blocks.share < 1:
            blocks = replace(blocks, share=2 * blocks.share)
        return blocks

    @classmethod
    def _first_guess(cls, some_places: np.ndarray, n_rows: int) -> "BlockSample":
        distinct, sizes = np.unique(some_places[some_places != NOWHERE], return_counts=True)
        busiest = np.argsort(-sizes, kind="stable")[:_MOST_BUSY]
        busy = tuple(distinct[busiest[sizes[busiest] > 1]].tolist())
        # A table of few places is taken whole.
        repeats = len(some_places) - len(distinct)
        n_places = min(n_rows, max(len(distinct), len(distinct) ** 2 / (2 * repeats + 1e-9)))
        share = max(_SAMPLE_ROWS / n_rows, _SAMPLE_PLACES / max(n_places, 1))
        for shift in range(9, 30) if share < 0.5 else ():
            together = len(distinct) - len(pd.unique(distinct | ((1 << shift) - 1) * (ROW + 1)))
            if 2 * together * n_places >= _BLOCK_PLACES * len(distinct) ** 2 or 2 * together > len(distinct):
                return cls(shift, share, busy)
        return cls(0, 1.0)

    def rows(self, places: np.ndarray) -> np.ndarray:
        chosen = np.empty(len(places), bool)
        in_sample(places, self.shift, self.share, np.array(self.busy, np.int64), chosen)
        return np.flatnonzero(chosen)


def sample_blocks(places: np.ndarray) -> np.ndarray:
    """The rows that show whether a table has copies."""
    chosen: dict[BlockSample, np.ndarray] = {}

    def count(blocks: BlockSample) -> int:
        chosen[blocks] = blocks.rows(places)
        return len(chosen[blocks])

    rows = chosen[BlockSample.of(lambda most: places[sample(len(places), most)], len(places), count)]
    return rows[sample(len(rows), MOST_SAMPLED)]
