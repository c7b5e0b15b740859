"""A target's sums for each cell and fold, which parts of a table can gather apart and then merge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geovane._core.arrays import kernel_array, kernel_view
from geovane._core.inputs.target import Target
from geovane._core.memory import allocate
from geovane._core.outliers import NO_FENCES, Fences
from geovane._kernels.cell_stats import add_amounts, number_cells


@dataclass(frozen=True)
class CellSums:
    """Arrays have a row for each of the sorted `cells` and a column for each fold."""

    cells: np.ndarray
    rows: np.ndarray
    counts: np.ndarray  # The rows' weights.
    sums: np.ndarray  # A third axis holds the amount, or each class.
    least: np.ndarray
    most: np.ndarray
    squares: float  # Of all the targets' differences from their mean.

    @classmethod
    def of(
        cls,
        ids: np.ndarray,
        folds: np.ndarray,
        n_folds: int,
        target: Target,
        weights: np.ndarray | None = None,
        fences: Fences = NO_FENCES,
    ) -> tuple["CellSums", np.ndarray]:
        """The sums of rows that all have a target, and the position of each row's cell."""
        positions, cells = _numbered(ids)
        totals, values = np.empty((len(cells), n_folds, 5)), kernel_view(target.values)
        totals[:] = 0, 0, 0, np.inf, -np.inf
        squares = add_amounts(
            positions, folds, values, np.empty(0) if weights is None else weights, *fences, totals
        )
        rows, counts, sums, least, most = np.moveaxis(totals, 2, 0)
        if target.classes is None:
            return cls(cells, rows, counts, sums[..., None], least, most, squares), positions
        shape = (len(cells), n_folds, len(target.classes))
        sums = allocate(shape, "Choose a coarser level, or fewer classes.", np.float64)
        at = np.ravel_multi_index((positions, folds, values.astype(int)), shape)
        np.add.at(sums.reshape(-1), at, 1 if weights is None else weights)
        squares = counts.sum() - (sums.sum(axis=(0, 1)) ** 2).sum() / (counts.sum() or 1)
        return cls(cells, rows, counts, sums, least, most, float(squares)), positions

    @classmethod
    def merge(cls, parts: Sequence["CellSums"]) -> "CellSums":
        """The sums of the rows of all the parts."""
        parts = [part for part in parts if len(part.cells)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        totals = np.array([part.counts.sum() for part in parts])
        means = np.array([part.sums.sum(axis=(0, 1)) for part in parts]) / totals[:, None]
        between = totals @ ((means - totals @ means / totals.sum()) ** 2).sum(axis=1)
        cells = np.sort(pd.unique(np.concatenate([part.cells for part in parts])))
        shape = len(cells), *parts[0].sums.shape[1:]
        rows, counts, sums = np.zeros(shape[:2]), np.zeros(shape[:2]), np.zeros(shape)
        least, most = np.full(shape[:2], np.inf), np.full(shape[:2], -np.inf)
        for part in parts:
            at = np.searchsorted(cells, part.cells)
            rows[at] += part.rows
            counts[at] += part.counts
            sums[at] += part.sums
            least[at], most[at] = np.minimum(least[at], part.least), np.maximum(most[at], part.most)
        return cls(
            cells, rows, counts, sums, least, most, float(sum(part.squares for part in parts) + between)
        )

    def gather(self, groups: np.ndarray) -> tuple["CellSums", np.ndarray]:
        """The sums of sorted groups of cells, such as their parents, and each cell's place among them."""
        first = np.concatenate([[True], groups[1:] != groups[:-1]])
        starts = np.flatnonzero(first)
        gathered = CellSums(
            groups[starts],
            np.add.reduceat(self.rows, starts),
            np.add.reduceat(self.counts, starts),
            np.add.reduceat(self.sums, starts),
            np.minimum.reduceat(self.least, starts),
            np.maximum.reduceat(self.most, starts),
            self.squares,
        )
        return gathered, np.cumsum(first) - 1


def _numbered(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position among the sorted distinct cells, and those: twice as fast as pandas."""
    numbers, count = np.empty(len(ids), np.int32), -1
    room = 1 << min(len(ids).bit_length(), 14)  # A small table stays in the cache, and usually suffices.
    while count < 0:
        cells = np.empty(room, np.int64)
        count = number_cells(kernel_array(ids, np.int64), np.full(4 * room, -1, np.int32), cells, numbers)
        room = min(16 * room, 1 << len(ids).bit_length())
    order, ranks = np.argsort(cells[:count]), np.empty(count, np.int64)
    ranks[order] = np.arange(count)
    return ranks.take(numbers), cells[order]
