"""The surroundings of rows that are lines and polygons, measured from their whole shapes."""

from collections.abc import Sequence

import numpy as np

from geovane._core.arrays import kernel_array, kernel_view
from geovane._core.earth.crs import PLANAR, WGS84, unit_length
from geovane._core.earth.locations import Pair
from geovane._core.earth.outlines import Outlines
from geovane._kernels.shape_distance import search_trees
from geovane.context.own_objects import Owners
from geovane.layers.buffers import buffers
from geovane.layers.index import STACK, LayerIndex
from geovane.layers.layer import Layer
from geovane.layers.overlay import Overlay
from geovane.layers.plane import as_shapes


def around_shapes(
    layer: Layer,
    outlines: Outlines,
    crs: str,
    places: Pair,
    own: Owners,
    radii: Sequence[float],
    reach: float,
    by_class: np.ndarray,
    by_value: np.ndarray,
) -> None:
    """Write `NearbyEncoder`'s features as (row, class, statistic) and (row, value, statistic)."""
    overlay = Overlay(layer, crs, PLANAR if layer.planar else WGS84)
    out = np.zeros((len(outlines), overlay.width), np.float32)
    classes = out[:, : 3 * len(layer.names)].reshape(len(out), len(layer.names), 3)
    values = out[:, 3 * len(layer.names) :].reshape(len(out), len(layer.value_names), 2)

    pairs = overlay.fill(overlay.place(outlines, crs), own, out, list_pairs=True)
    found, nearest = np.repeat(classes[..., :1], 1 + len(radii), axis=2), values[..., 1].copy()
    found[..., 0] = np.where(found[..., 0] > 0, 0, np.nan)
    search(layer, outlines, crs, places, own, pairs, radii, reach, found, nearest)
    by_class[..., 0], by_class[..., 1::3], by_value[..., 0] = found[..., 0], found[..., 1:], nearest

    for r, grown in enumerate(buffers(outlines, crs, places, radii)):
        out[:] = 0
        overlay.fill(as_shapes(grown, overlay.plane, continuous=True), own, out)
        by_class[..., 2 + 3 * r : 4 + 3 * r], by_value[..., 1 + 2 * r : 3 + 2 * r] = classes[..., 1:], values


def search(
    layer: Layer,
    outlines: Outlines,
    crs: str,
    places: Pair,
    own: Owners,
    met: np.ndarray,
    radii: Sequence[float],
    reach: float,
    by_class: np.ndarray,
    nearest_values: np.ndarray,
) -> None:
    """Fill in distances, counts and nearest values, beyond the rows and objects that have `met`."""
    pieces = outlines if crs == PLANAR else outlines.split_edges(500 / unit_length(crs))
    for array in pieces.arrays:
        array.flags.writeable = False  # As a layer's are, so that kernels compile once.
    met = met[np.argsort(met[:, 0], kind="stable")]
    met_starts = np.searchsorted(met[:, 0], np.arange(len(outlines) + 1))
    search_trees(
        LayerIndex.build(pieces, crs, 1).wires,
        (kernel_array(places[0]), kernel_array(places[1])),
        layer._objects_index(1)[0].wires,
        layer._class_index(1),
        kernel_view(layer._numbers),
        (*own, met_starts, met[:, 1].copy(), np.zeros(len(layer), bool)),
        np.array(radii, float),
        float(reach),
        (np.empty(STACK, np.int64), np.empty(STACK), np.empty(len(radii))),
        by_class,
        nearest_values,
    )
