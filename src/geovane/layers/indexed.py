"""The indexes of a layer, each built on its first use."""

import os
import threading
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy import sparse

from geovane._core.earth.outlines import Outlines
from geovane._kernels.layer_search import Forest
from geovane.layers.index import LayerIndex, build_forest, curve_order

T = TypeVar("T")


class Indexed:
    """What `Layer` derives from its arrays for the kernels. None of it is saved or pickled."""

    outlines: Outlines
    crs: str
    names: tuple[str, ...]
    kinds: np.ndarray
    kind_starts: np.ndarray
    kind_classes: np.ndarray
    values: np.ndarray | None

    @property
    def _table(self) -> sparse.csr_array:
        marks, shape = np.ones(len(self.kind_classes), bool), (len(self.kind_starts) - 1, len(self.names))
        return sparse.csr_array((marks, self.kind_classes.astype(np.int64), self.kind_starts), shape=shape)

    def _once(self, name: str, build: Callable[[], T]) -> T:
        """Build an index on first use. Threads that ask meanwhile wait for it, and don't build their own."""
        state = vars(self)
        if name not in state:
            with state.setdefault(f"{name}_lock_{os.getpid()}", threading.Lock()):
                if name not in state:
                    state[name] = build()
        return state[name]

    def _objects_index(self, n_jobs: int | None) -> tuple[LayerIndex, tuple[np.ndarray, ...]]:
        """The index of the objects, and their kinds and classes as kernels take them."""

        def build() -> tuple[LayerIndex, tuple[np.ndarray, ...]]:
            index = LayerIndex.build(self.outlines, self.crs, n_jobs)
            return index, (self.kinds[index.order], self.kind_starts, self.kind_classes)

        return self._once("_objects", build)

    def _class_index(self, n_jobs: int | None) -> tuple[Forest, np.ndarray]:
        """A tree for each class, then one for the objects that have each value, and their leaves."""

        def build() -> tuple[Forest, np.ndarray]:
            index, (kinds, _, _) = self._objects_index(n_jobs)
            # The index sorts objects by size first, which would spread the nodes of a rare class widely.
            firsts = self.outlines.path_starts[self.outlines.row_starts[index.order]]
            order = curve_order(self.outlines.xy[firsts, 0], self.outlines.xy[firsts, 1]).astype(np.uint32)
            by_class = self._table[kinds[order]].tocsc()
            if self.values is not None:
                valued = sparse.csc_array(~np.isnan(self.values[index.order[order]]))
                by_class = sparse.hstack([by_class, valued], "csc")
            members = order[by_class.indices]
            return build_forest(index.scene.balls.take(members, axis=0), np.diff(by_class.indptr), 1), members

        return self._once("_classes", build)
