"""Which rows are copies of one observation, under a rule that holds for the whole table."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geovane._core.earth.point_tree import PointTree
from geovane._kernels.keys import NOWHERE, join_linked
from geovane.validation.places import PlaceGrid, combined, first_of

_LINKS = 10  # Each place is linked to at most so many near ones, which keeps any clump connected.

Columns = dict[Hashable, np.ndarray]  # As int64 keys.


@dataclass(frozen=True)
class CopyRule:
    """Rows are copies if they lie within `radius` and agree in `columns` and, if `by_target`, the target."""

    radius: float = 0.0
    columns: tuple[Hashable, ...] = ()
    by_target: bool = False

    def originals(self, grid: PlaceGrid, places: np.ndarray, shared: np.ndarray | None) -> np.ndarray:
        """The first row of each row's observation. `shared` has a key of all else that copies agree in."""
        if not self.radius:
            return first_of(combined(places, shared))
        return Links(grid, places, shared, self.radius).originals(self.radius)


class Links:
    """Near places among rows that agree in a shared key. `first` joins only the rows at one place."""

    def __init__(self, grid: PlaceGrid, places: np.ndarray, shared: np.ndarray | None, reach: float) -> None:
        self.first = first = first_of(combined(places, shared))
        self.heads = np.flatnonzero((first == np.arange(len(first))) & (places != NOWHERE))
        self._kinds = None if shared is None else first_of(shared[self.heads])
        xyz = grid.space(places[self.heads])
        if self._kinds is not None:
            xyz[2] += self._kinds * (
                10.0 * reach
            )  # Each kind lifted clear, so one tree searches among equals.
        self._tree = PointTree.build(xyz)

    def nearest(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """For each of `heads`, the distances to its nearest others, and their positions among those."""
        lengths, ends = (part[:, 1:] for part in self._tree.nearest(self._tree, k + 1))
        if self._kinds is not None:
            lengths[self._kinds[ends] != self._kinds[:, None]] = np.inf
        return lengths, ends

    def originals(self, radius: float) -> np.ndarray:
        """Each row's first row, once places within `radius` of each other are joined in chains."""
        (lengths, ends), leaders = self._links, np.arange(len(self.heads), dtype=np.int32)
        join_linked(np.where(lengths <= radius, ends, -1), leaders)
        first = np.arange(len(self.first), dtype=np.int32)
        first[self.heads] = self.heads[leaders]
        return first[self.first]

    @cached_property
    def _links(self) -> tuple[np.ndarray, np.ndarray]:
        return self.nearest(_LINKS)
