"""Sparse channels, pooled into patches that get finer toward the centre."""

import math

import numpy as np
from scipy import sparse

from geovane._core.arrays import kernel_array
from geovane._core.errors import check_whole
from geovane._kernels.patches import pool_channels
from geovane.context.channels import WIDEST_WINDOW, ChannelEncoder
from geovane.nn.tokens import CHUNK, Tokeniser, bag_matrix

_FINEST_PATCH = 3  # Pixels across.
_CHUNK_PIXELS = 64 * 200**2  # In a city, the channels of so many take about 100 MB.


class ChannelTokeniser(Tokeniser):
    """A slot is a patch, and a word is a class at one size of patch.

    The window is cut into `patches` × `patches` squares. Its middle, half as wide, is cut into as many again,
    and so on inward. A wood next door and a wood a kilometre off say different things, so each ring of
    patches has words of its own.
    """

    def __init__(self, encoder: ChannelEncoder, patches: int) -> None:
        self.encoder = encoder
        classes, side, _ = encoder.shape_
        check_whole(side, "The window's side", 1, WIDEST_WINDOW)
        self.chunk = min(CHUNK, math.ceil(_CHUNK_PIXELS / side**2))
        rings = 1 + max(0, math.floor(math.log2(side / patches / _FINEST_PATCH)))
        cells, image = _patch_image(side, patches, rings)
        self.slots, self.patch_of_pixel = len(cells), image.ravel().astype(np.uint32)
        self.word_classes = np.tile(np.arange(classes), rings)
        self.first_word = cells[:, 0] * classes
        self.full = np.log1p(np.bincount(image.ravel()))

        # Rings are spaced evenly here, so that a few frequencies tell all patches apart.
        offsets = cells[:, 1:] - np.sign(cells[:, 1:]) / 2
        steps = np.abs(offsets).max(axis=1, keepdims=True).clip(0.5)
        outward = (rings - 1 - cells[:, :1] + steps * 4 / patches) / (rings + 1)
        self.positions = np.hstack([offsets / steps * outward, 2 * outward - 1]).astype(np.float32)

        views = [np.rot90(view, quarters) for view in (image, image[::-1]) for quarters in range(4)]
        self.slot_turns = np.empty((len(views), self.slots), np.int64)
        for turn, view in enumerate(views):
            self.slot_turns[turn, image] = view

    def encode(self, x: np.ndarray, y: np.ndarray) -> sparse.csr_array:
        channels = self.encoder._matrix(x, y)
        arrays = channels.data, kernel_array(channels.indices, np.int32), channels.indptr.astype(np.int64)
        out = np.empty(channels.nnz, np.float32), *np.empty((2, channels.nnz), np.int32)
        n = pool_channels(arrays, self.patch_of_pixel, np.zeros(self.slots, np.float32), out)
        counts, rows, classes = (array[:n] for array in out)
        patch = rows % self.slots
        # A class that covers a patch once weighs 1, and a lone tree still weighs something.
        weights = np.log1p(counts) / self.full[patch]
        return bag_matrix(weights, rows, self.first_word[patch] + classes, (len(x) * self.slots, self.words))


def _patch_image(side: int, patches: int, rings: int) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's ring and signed steps south and east, and an image of each pixel's patch.

    Whole numbers, counted from the centre, keep the layout the same under every rotation and flip.
    """
    offsets = np.stack(np.meshgrid(*[2 * np.arange(side) + 1 - side] * 2, indexing="ij"))
    ring = (np.abs(offsets).max(axis=0) << np.arange(1, rings)[:, None, None] <= side).sum(axis=0)
    steps = np.sign(offsets) * -(-(np.abs(offsets) << ring) * (patches // 2) // side)
    shape = rings, patches + 1, patches + 1
    keys, image = np.unique(np.ravel_multi_index((ring, *steps + patches // 2), shape), return_inverse=True)
    cells = np.column_stack(np.unravel_index(keys, shape)) - (0, patches // 2, patches // 2)
    return cells, image.reshape(side, side)
