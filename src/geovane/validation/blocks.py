"""Square blocks on the ground, and folds made of them."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from geovane._core.arrays import sample
from geovane._kernels.earth import MEAN_RADIUS
from geovane._kernels.folds import deal


def balanced_folds(sizes: np.ndarray, n_splits: int, rng: np.random.RandomState) -> np.ndarray:
    """A fold for each group of rows, such that the folds hold about as many rows each."""
    # Large groups go first, so that small ones can even things out. The jitter lets the seed matter.
    order = np.argsort(-sizes * rng.uniform(0.5, 1, len(sizes)))
    fold = np.empty(len(sizes), np.int64)
    deal(sizes, order, n_splits, fold)
    return fold


def group_numbers(groups: Any, n: int) -> np.ndarray:
    """A number from 0 up for each label of a splitter's `groups`. A row with no label is a group alone."""
    labels = np.asarray(groups)
    if labels.shape != (n,):
        raise ValueError(f"X has {n:,} rows, so groups must hold as many labels, such as X['agent'].")
    numbers, distinct = pd.factorize(labels)
    return np.where(numbers < 0, len(distinct) + np.cumsum(numbers < 0) - 1, numbers)


def linked_blocks(blocks: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, a number that it shares with its block, its group, and all that those touch in turn."""
    nodes = blocks.max() + groups.max() + 2
    links = sparse.coo_array(
        (np.ones(len(blocks), bool), (blocks, blocks.max() + 1 + groups)), (nodes, nodes)
    )
    return pd.factorize(connected_components(links, directed=False)[1][blocks])[0]


def folds_of_groups(fold: np.ndarray, groups: np.ndarray, n_splits: int) -> np.ndarray:
    """For each row, its group's fold: the one that holds most of the group's rows, unless that is full."""
    shares = sparse.coo_array((np.ones(len(fold)), (groups, fold)), (groups.max() + 1, n_splits)).toarray()
    sizes, filled, chosen = shares.sum(axis=1), np.zeros(n_splits), shares.argmax(axis=1)
    whole = shares.max(axis=1) == sizes
    filled += np.bincount(chosen[whole], sizes[whole], n_splits)
    for group in np.flatnonzero(~whole)[np.argsort(-sizes[~whole], kind="stable")]:
        has_room = (filled + sizes[group] / 2 <= len(fold) / n_splits) | (filled == filled.min())
        chosen[group] = np.argmax(np.where(has_room, shares[group], -1))
        filled[chosen[group]] += sizes[group]
    # Each fold needs a group, even where there are no more groups than folds.
    for empty in np.flatnonzero(filled == 0):
        spare = np.bincount(chosen, minlength=n_splits)[chosen] > 1
        chosen[np.argmax(np.where(spare, shares[:, empty] / sizes, -1))] = empty
    return chosen[groups]


def block_numbers(xyz: np.ndarray, block: float, planar: bool) -> np.ndarray:
    """For each point of a local frame, the number of its block, from 0 with none left out."""
    strip, column = np.rint(xyz[1::-1] / block) if planar else _on_globe(xyz, block)
    strip, column = strip - strip.min(), column - column.min()
    width = float(column.max()) + 1
    if not (float(strip.max()) + 1) * width < 2**62:
        raise ValueError(f"block={block:g} is too small for places this far apart. Give a larger one.")
    return pd.factorize(strip.astype(np.int64) * int(width) + column.astype(np.int64), sort=True)[0]


def _on_globe(xyz: np.ndarray, block: float) -> tuple[np.ndarray, np.ndarray]:
    """Strips of equal height, each cut into a whole number of squares, on a globe turned so that its
    equator runs through the frame's origin. The grid has no seam, and its poles are far from a city."""
    east, north, out = xyz[0], xyz[1], xyz[2] + MEAN_RADIUS
    step = block / MEAN_RADIUS
    strip = np.rint(np.arctan2(north, np.sqrt(east * east + out * out)) / step)
    around = np.maximum(1, np.rint(np.cos(strip * step) * (2 * math.pi / step)))
    column = np.rint(np.arctan2(east, out) * around / (2 * math.pi))
    # The last half block to the west and the last to the east are one.
    return strip, np.where(2 * column <= -around, column + around, column) * (around > 1)


def choose_block(xyz: np.ndarray, n_splits: int, planar: bool, to_a_fold: float = 10) -> float:
    """The largest round size that leaves so many well-filled blocks to a fold.

    Each place counts once, and each block by its share of them, so neither many rows at one address nor far
    outliers sway the choice.
    """
    places = np.unique(xyz[:, sample(xyz.shape[1], 20_000)], axis=1)
    wanted = min(to_a_fold * n_splits, places.shape[1] / 2)
    top = math.ceil(math.log10(np.ptp(places, axis=1).max() or 1))
    for block in (float(f"{digit}e{power}") for power in range(top - 1, top - 9, -1) for digit in (5, 2, 1)):
        shares = np.bincount(block_numbers(places, block, planar)) / places.shape[1]
        if len(shares) >= n_splits and 1 / (shares @ shares) >= wanted:
            break
    return block
