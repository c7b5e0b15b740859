"""The splits inside `fit`, each of which holds out single rows, whole areas and the latest dates at once."""

import math
from dataclasses import dataclass

import numpy as np

from geovane.validation.blocks import balanced_folds, block_numbers, choose_block
from geovane.validation.viewpoint import Viewpoint

_MOST_SPLITS = 5
_WANTED_ROWS = 5000  # Held out in all. This many fix a 90% interval's coverage to about half a point.
_ROW_PARTS, _BLOCK_PARTS = 7, 16  # A split holds out one part of the rows, and one of each size of block.
_WANTED_BLOCKS = 12
_LARGE = 100_000  # Rows. Beyond, the parts shrink.
_ORIGINS = (0.8, 0.65, 0.9, 0.72, 0.85)  # The share of the rows that precedes each split's last date.


@dataclass(frozen=True)
class InnerSplit:
    """Masks over the table. Only rows that stand for an observation are tested."""

    train: np.ndarray
    test: np.ndarray


def inner_splits(view: Viewpoint, lends: np.ndarray, xyz: np.ndarray, planar: bool) -> list[InnerSplit]:
    """Splits in which copies and groups never straddle. `xyz` is (3, n), with NaN for no location."""
    rows, rng = np.flatnonzero(lends), np.random.RandomState(0)
    _, first, unit = np.unique(view.unit[rows], return_index=True, return_inverse=True)
    sizes, placed, finer = np.bincount(unit), ~np.isnan(xyz[0, rows]), max(1, len(rows) // _LARGE)
    single = _deal(rng.permutation(len(sizes)), sizes, _ROW_PARTS * finer, rng)
    n_splits, splits = min(_MOST_SPLITS, math.ceil(4 * _WANTED_ROWS / len(rows))), []
    areas = _areas(xyz[:, rows[first]], sizes, planar, _BLOCK_PARTS * finer, n_splits, rng)
    for part in range(n_splits):
        held = np.any([parts == part for parts in (single, *areas)], axis=0)[unit]
        if held.mean() > 0.5:
            held = (single == part)[unit]
        train = ~held & _before(view, rows, _ORIGINS[part])
        # A group with a past is not new, so its later rows would flatter the model.
        test = ~train & (np.bincount(unit, train) == 0)[unit]
        if test.any() and (train & placed).sum() >= 2:
            masks = np.zeros((2, len(lends)), bool)
            masks[:, rows] = train, test
            splits.append(InnerSplit(masks[0][view.observation] & (view.fold < view.n_folds), masks[1]))
    return splits


def area_folds(xyz: np.ndarray, planar: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """Five folds of blocks, or as many as there are."""
    blocks = block_numbers(xyz, choose_block(xyz, 5, planar), planar)
    fold = _deal(blocks, np.ones(len(blocks)), 5, np.random.RandomState(0))
    return [(np.flatnonzero(fold != one), np.flatnonzero(fold == one)) for one in np.unique(fold)]


def _areas(
    xyz: np.ndarray, sizes: np.ndarray, planar: bool, n_parts: int, n_splits: int, rng: np.random.RandomState
) -> list[np.ndarray]:
    """For each size of block, the part that each unit is in, or -1."""
    placed = ~np.isnan(xyz[0])
    if placed.sum() < 20:
        return []
    block = choose_block(xyz[:, placed], 5, planar)
    large, small = (block_numbers(xyz[:, placed], side, planar) for side in (block, block / 3))
    # Where the rows lie at a few stations, a larger share of those is held out.
    few = int(np.clip(n_splits * (small.max() + 1) // _WANTED_BLOCKS, 4, n_parts))
    areas = []
    for blocks, count in [(large, n_parts)] * int(small.max() > 1.5 * large.max()) + [(small, few)]:
        if blocks.max():
            areas.append(np.full(len(sizes), -1))
            areas[-1][placed] = _deal(blocks, sizes[placed], count, rng)
    return areas


def _deal(numbers: np.ndarray, sizes: np.ndarray, n_parts: int, rng: np.random.RandomState) -> np.ndarray:
    totals = np.bincount(numbers, sizes).astype(np.int64)
    n_parts = min(n_parts, len(totals))
    # The first parts get the largest blocks, and only the first few are held out.
    return rng.permutation(n_parts)[balanced_folds(totals, n_parts, rng)][numbers]


def _before(view: Viewpoint, rows: np.ndarray, share: float) -> np.ndarray:
    """The earlier rows, or all if the dates are too few to hold any out."""
    if view.time is not None:
        times = view.time[rows]
        earlier = times < np.quantile(times, share, method="higher")
        if earlier.mean() > 0.25 and np.ptp(times[earlier]) > view.gap:
            return earlier
    return np.ones(len(rows), bool)
