"""A sample of a large table in which rows keep their neighbours."""

import numpy as np
import pandas as pd

from geovane._core.arrays import sample
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.inputs.reader import Rows
from geovane.validation.blocks import block_numbers, choose_block

_PATCHES = 100  # Enough to reach all parts of the map, and few enough that most rows lie far from an edge.
_LEAST_PLACES = 2000


def dense_sample(rows: Rows, usable: np.ndarray, most: int) -> np.ndarray:
    """The positions of at most `most` of the `usable` rows: all those in some square patches of the map.

    A random sample would push neighbours apart, and so understate what location is worth. Where the rows lie
    at few places, more patches are taken and their rows are thinned.
    """
    if (n := np.count_nonzero(usable)) <= most:
        return np.flatnonzero(usable)
    placed = rows.take(rows.select(usable))
    frame = LocalFrame.around(placed.locations)
    xyz = frame.space(*placed.locations.points, None)
    share = max(most / n, _LEAST_PLACES / len(pd.unique(xyz[0] + np.pi * xyz[1])))
    chosen = usable.copy()
    if share < 1:
        rng = np.random.default_rng(0)
        patch = block_numbers(xyz, choose_block(xyz, 1, frame.planar, _PATCHES / share), frame.planar)
        sizes = np.bincount(patch)
        order, taken = rng.permutation(len(sizes)), np.empty(len(sizes), bool)
        taken[order] = np.cumsum(sizes[order]) - sizes[order] < share * len(patch)
        chosen &= rng.random(len(chosen)) < share
        chosen[placed.present] = taken[patch]
    positions = np.flatnonzero(chosen)
    return positions[sample(len(positions), most)]
