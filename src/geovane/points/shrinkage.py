"""How far to trust a cell's own rows against its parent's.

A chain lists a target's sums from the finest cells up to one that holds everything. `links[i]` holds, for
each cell of step `i`, the position of its parent in step `i + 1`.
"""

from typing import NamedTuple

import numpy as np

from geovane.points.cell_sums import CellSums
from geovane.validation.visible import other_folds


class Step(NamedTuple):
    means: np.ndarray  # (cells, folds + 1, targets)
    weights: np.ndarray  # (cells, folds + 1): a cell's own mean's share of its blend with its parent's.
    smooth: float  # The rows that a parent counts for.


def fixed_shrinkage(chain: list[CellSums], smooth: float) -> list[Step]:
    counts = [other_folds(sums.counts) for sums in chain]
    return [
        Step(_ratio(other_folds(sums.sums), count[..., None]), _ratio(count, count + smooth), smooth)
        for sums, count in zip(chain, counts, strict=True)
    ]


def learned_shrinkage(chain: list[CellSums], links: list[np.ndarray]) -> list[Step]:
    """Empirical Bayes, under a model in which each cell differs from its parent by a normal step.

    The steps' variance is estimated for each level. Precisions are in units of one row's, so a parent whose
    children differ much counts each child about once, however many rows it holds.
    """
    precision = other_folds(chain[0].counts)
    means = _ratio(other_folds(chain[0].sums), precision[..., None])
    noise, from_step = _noise(chain)
    steps = []
    for step, parent in enumerate(links):
        starts = np.flatnonzero(np.diff(parent, prepend=-1))
        spread = _spread(means[:, -1], precision[:, -1], parent, starts, noise) if step >= from_step else 0.0
        passed = precision / (1 + precision * spread)
        steps.append(Step(means, passed * spread, 1 / spread if spread else np.inf))
        precision = np.add.reduceat(passed, starts)
        means = _ratio(np.add.reduceat(passed[..., None] * means, starts), precision[..., None])
    return [*steps, Step(means, np.sign(precision), 0.0)]


def _noise(chain: list[CellSums]) -> tuple[float, int]:
    """The variance of rows within a cell, at the first step whose cells hold enough rows to show it."""
    rows, squares = chain[0].counts.sum(), chain[0].squares
    mean = chain[-1].sums.sum(axis=(0, 1)) / rows
    for step, sums in enumerate(chain):
        if (freedom := rows - len(sums.cells)) >= min(20, rows / 4):
            counts = sums.counts.sum(axis=1)
            between = (counts * ((sums.sums.sum(axis=1) / counts[:, None] - mean) ** 2).sum(axis=1)).sum()
            return max((squares - between) / freedom, 1e-9 * squares / rows), step
    return 0.0, len(chain)


def _spread(
    means: np.ndarray, precision: np.ndarray, parent: np.ndarray, starts: np.ndarray, noise: float
) -> float:
    """The variance of cells around their parents over `noise`, by DerSimonian and Laird's estimator."""
    freedom = len(parent) - len(starts)
    if not freedom or not noise:
        return 0.0
    total = np.add.reduceat(precision, starts)
    pooled = np.add.reduceat(precision[:, None] * means, starts) / total[:, None]
    excess = (precision * ((means - pooled[parent]) ** 2).sum(axis=1)).sum() / noise - freedom
    # What chance alone would often give is taken for nothing.
    if excess < 2 * np.sqrt(2 * freedom):
        return 0.0
    return float(excess / (total - np.add.reduceat(precision**2, starts) / total).sum())


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, 1)
