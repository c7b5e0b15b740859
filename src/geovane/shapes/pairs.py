"""How two shapes of one row lie to each other."""

import numpy as np
import shapely

from geovane._core.earth.crs import PLANAR, unit_length
from geovane._core.earth.locations import Locations
from geovane.layers.buffers import on_local_maps
from geovane.layers.geometry import outlines_of

BETWEEN = ("gap", "overlap", "reverse_overlap")
_TOUCHING = 0.01  # Metres by which an edge may bend on the way to another map.


def between(first: Locations, second: Locations) -> np.ndarray:
    """For each pair of rows: their distance, the share of the first that is in the second, and the reverse.

    A share is of area, or else of length, or else of points. Both shapes are drawn on the map that keeps
    distances from a point on the smaller. A gap is right to 0.01% up to 100 km, and 0.4% at 5,000 km.
    """
    if not len(first):
        return np.empty((0, len(BETWEEN)), np.float32)
    sizes = [
        np.ptp(one.bounds.reshape(-1, 2, 2), axis=1).max(axis=1) * unit_length(one.crs)
        for one in (first, second)
    ]
    x, y = np.where(sizes[0] <= sizes[1], first.points, second.points)
    a, b = (on_local_maps(outlines_of(one), one.crs, (x, y)) for one in (first, second))
    gap, shares = shapely.distance(a, b), np.zeros((2, len(a)))
    gap[gap < (0 if first.crs == PLANAR else _TOUCHING)] = 0
    met = np.flatnonzero(gap == 0)
    common = shapely.intersection(a[met], b[met])
    for share, whole in zip(shares, (a[met], b[met]), strict=True):
        dimension = shapely.get_dimensions(whole)
        inside, total = (
            np.choose(dimension, [shapely.get_num_coordinates(s), shapely.length(s), shapely.area(s)])
            for s in (common, whole)
        )
        share[met] = np.clip(np.divide(inside, total, out=np.ones(len(met)), where=total > 0), 0, 1)
    return np.column_stack([gap, *shares]).astype(np.float32)
