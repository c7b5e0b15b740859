"""The bands of rasters as tokens beside those of the objects."""

import numpy as np
from scipy import sparse

from geovane._core.earth.crs import PLANAR, WGS84
from geovane._core.earth.locations import Locations
from geovane.context.imagery import Imagery
from geovane.nn.tokens import Tokeniser, bag_matrix


class WithBands(Tokeniser):
    """Another tokeniser's slots and words, and then a slot for the pixel and one for each disc around it.

    A word is one statistic of one band at one scale, weighted by its standardised value. Discs look the same
    under every rotation and flip.
    """

    def __init__(self, objects: Tokeniser, imagery: Imagery) -> None:
        self.objects, self.imagery, self.chunk = objects, imagery, objects.chunk
        self.columns = np.flatnonzero(imagery.smooth)
        self.scale_of_word = imagery.scales[self.columns]
        scales = int(self.scale_of_word.max()) + 1
        self.slots = objects.slots + scales
        self.word_classes = np.r_[objects.word_classes, np.full(len(self.columns), -1)]
        if objects.positions is not None:
            # At the centre, and beyond the patches' range of rings.
            rings = np.linspace(1.25, 2, scales)[:, None] * np.eye(objects.positions.shape[1])[-1]
            self.positions = np.vstack([objects.positions, rings]).astype(np.float32)
        self.slot_turns = _with_fixed(objects.slot_turns, self.slots)
        self.word_turns = _with_fixed(objects.word_turns, self.words)

    def encode(self, x: np.ndarray, y: np.ndarray) -> sparse.csr_array:
        own = self.objects.encode(x, y).tocoo()
        places = Locations(PLANAR if self.imagery.planar else WGS84, xy=(x, y))
        values = self.imagery.features(places)[:, self.columns]
        place, word = np.nonzero(values)
        owner, slot = np.divmod(own.row, self.objects.slots)
        rows = np.r_[
            owner * self.slots + slot, place * self.slots + self.objects.slots + self.scale_of_word[word]
        ]
        words, weights = np.r_[own.col, self.objects.words + word], np.r_[own.data, values[place, word]]
        return bag_matrix(weights, rows, words, (len(x) * self.slots, self.words))


def _with_fixed(turns: np.ndarray | None, count: int) -> np.ndarray | None:
    """A table of turns, with further entries up to `count` that stay where they are."""
    if turns is None:
        return None
    return np.hstack([turns, np.tile(np.arange(turns.shape[1], count), (len(turns), 1))])
