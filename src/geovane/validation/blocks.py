"""Square blocks on the ground, and folds made of them."""

import math

import numpy as np
import pandas as pd

from geovane._core.arrays import sample
from geovane._kernels.earth import MEAN_RADIUS
from geovane._kernels.folds import deal

_BLOCKS_TO_A_FOLD = 10


def balanced_folds(sizes: np.ndarray, n_splits: int, rng: np.random.RandomState) -> np.ndarray:
    """A fold for each group of rows, such that the folds hold about as many rows each."""
    # Large groups go first, so that small ones can even things out. The jitter lets the seed matter.
    order = np.argsort(-sizes * rng.uniform(0.5, 1, len(sizes)))
    fold = np.empty(len(sizes), np.int64)
    deal(sizes, order, n_splits, fold)
    return fold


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


def choose_block(xyz: np.ndarray, n_splits: int, planar: bool) -> float:
    """The largest round size that leaves about ten well-filled blocks to a fold.

    Each place counts once, and each block by its share of them, so neither a crowded address nor far
    outliers sway the choice.
    """
    places = np.unique(xyz[:, sample(xyz.shape[1], 20_000)], axis=1)
    wanted = min(_BLOCKS_TO_A_FOLD * n_splits, places.shape[1] / 2)
    top = math.ceil(math.log10(np.ptp(places, axis=1).max() or 1))
    for block in (float(f"{digit}e{power}") for power in range(top - 1, top - 9, -1) for digit in (5, 2, 1)):
        shares = np.bincount(block_numbers(places, block, planar)) / places.shape[1]
        if len(shares) >= n_splits and 1 / (shares @ shares) >= wanted:
            break
    return block
