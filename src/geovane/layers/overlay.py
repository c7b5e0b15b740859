"""Overlaying shapes on a layer."""

import numpy as np

from geovane._core.arrays import kernel_array, kernel_view
from geovane._core.earth.outlines import Outlines
from geovane._kernels.cover import MOST_LINES
from geovane._kernels.overlay import TALLY_WIDTH, Objects, Tallies, overlay
from geovane._kernels.plane import Shapes
from geovane._kernels.values import VALUE_TALLY_WIDTH
from geovane.layers.index import curve_order
from geovane.layers.layer import Layer
from geovane.layers.plane import PlaneIndex, common_plane, on_plane, working_memory


def plane_index(layer: Layer, plane: str, n_jobs: int | None = 1) -> PlaneIndex:
    return layer._once(f"_on_{plane}", lambda: PlaneIndex.build(layer.outlines, layer.crs, plane, n_jobs))


class Overlay:
    """A layer on the map that suits rows in `crs`. Any number of threads may use it."""

    def __init__(self, layer: Layer, crs: str, plane: str | None = None, n_jobs: int | None = 1) -> None:
        self.layer = layer
        self.plane = plane or common_plane(layer.crs, crs, layer._bounds)
        index = plane_index(layer, self.plane, n_jobs)
        membership = layer.kinds, layer.kind_starts, layer.kind_classes
        self.objects = Objects(*index, *membership, kernel_view(layer._numbers))
        self.width = 3 * len(layer.names) + 2 * len(layer.value_names)

    def place(self, outlines: Outlines, crs: str) -> Shapes:
        return on_plane(outlines, crs, self.plane)

    def fill(
        self, rows: Shapes, own: tuple[np.ndarray, np.ndarray], out: np.ndarray, list_pairs: bool = False
    ) -> np.ndarray:
        """Write into zeros each class's count, length and share, and then each value's sum and mean.

        With `list_pairs`, return each row and object that meet.
        """
        layer, touching = self.layer, max(rows.touching, self.objects.shapes.touching)
        rows = rows._replace(touching=touching)
        objects = self.objects._replace(shapes=self.objects.shapes._replace(touching=touching))
        pending = curve_order(*map(kernel_array, rows.boxes.T[:2]))
        found, size = [np.empty((0, 2), np.int64)], 1024 + 8 * len(pending)
        while len(pending):
            tallies = Tallies(
                np.zeros((len(layer.names), TALLY_WIDTH)),
                np.empty(len(layer.names), np.int64),
                np.empty(len(layer) + 1, np.int64),
                np.empty((len(layer.names), MOST_LINES), np.uint64),
                np.zeros((len(layer.value_names), VALUE_TALLY_WIDTH)),
            )
            memory = *working_memory(rows, objects.shapes, stretches=size), tallies
            pairs = np.empty((size * list_pairs, 2), np.int64)
            done, n_pairs = overlay(rows, pending, objects, own, memory, out, pairs)
            found.append(pairs[:n_pairs])
            pending, size = pending[done:], 4 * size
        return np.concatenate(found)

    def count_uncovered(self, rows: Shapes) -> int:
        """How many rows lie mostly outside the layer's extent."""
        count = len(rows.boxes)
        out, nobody = np.zeros((count, 3), np.float32), (np.full(count, -1), np.empty(0, np.int64))
        Overlay(self.layer._extent_layer, self.plane, self.plane).fill(rows, nobody, out)
        return int(np.count_nonzero(out[:, 2] < 0.5))
