"""The values of a layer's objects around rows that are points."""

from collections.abc import Sequence

import numpy as np

from geovane._core.arrays import kernel_view
from geovane._core.earth.crs import PLANAR, WGS84
from geovane._core.earth.locations import Pair
from geovane._core.threads import map_ranges
from geovane._kernels.nearby_values import values_around
from geovane._kernels.values import VALUE_TALLY_WIDTH
from geovane.context.around_shapes import search
from geovane.context.own_objects import Owners
from geovane.layers.geometry import of_points
from geovane.layers.layer import Layer
from geovane.layers.overlay import plane_index
from geovane.layers.plane import SQUARE_DEGREE


def values_around_points(
    layer: Layer,
    places: Pair,
    rows: np.ndarray,
    own: Owners,
    radii: Sequence[float],
    reach: float,
    out: np.ndarray,
    n_jobs: int | None,
) -> None:
    """Write into `out[row, value]`, for some rows, the nearest and then each radius's sum and mean."""
    index, n_values = layer._objects_index(n_jobs)[0], len(layer.value_names)
    crs, units = (PLANAR, 1) if layer.planar else (WGS84, [1, 1, SQUARE_DEGREE])
    sizes = layer._once("_sizes", lambda: plane_index(layer, crs, n_jobs).shapes.sizes * units)
    objects, numbers = (index.order, kernel_view(layer._numbers), sizes), index.in_order(own[1])

    def work(start: int, stop: int) -> None:
        at = rows[start:stop]
        x, y, theirs = places[0][at], places[1][at], own[0][at]
        tallies = np.zeros((len(radii) + 1, n_values, VALUE_TALLY_WIDTH))
        found, scratch = np.empty((len(at), len(radii) + 1, 2 * n_values)), index.scratch(numbers)
        values_around(index.scene, objects, (x, y, theirs), np.array(radii, float), scratch, tallies, found)
        by_value = (
            found.reshape(len(at), -1, n_values, 2).transpose(0, 2, 1, 3).reshape(len(at), n_values, -1)
        )
        # The last mean is of the objects that the place is in. Without any, the nearest is searched for.
        nearest, no_classes = by_value[..., -1].astype(np.float32), np.empty((len(at), 0, 1), np.float32)
        none_met = np.empty((0, 2), np.int64)
        search(
            layer, of_points(x, y), crs, (x, y), (theirs, own[1]), none_met, (), reach, no_classes, nearest
        )
        out[at, :, 0], out[at, :, 1:] = nearest, by_value[..., :-2]

    map_ranges(work, len(rows), n_jobs, grain=500)
