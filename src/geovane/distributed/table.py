"""A partitioned table, as an encoder asks about it while it fits itself."""

from collections.abc import Hashable, Sequence
from functools import cache

import numpy as np

from geovane._core.inputs.reader import Rows
from geovane._core.inputs.table import Table
from geovane.distributed.cell_target import PartitionedCells
from geovane.distributed.copies import TrainingTable
from geovane.distributed.density import HeldPoints
from geovane.distributed.places import FIT_SAMPLE, Located, Places
from geovane.distributed.targets import read_targets
from geovane.distributed.tasks import Later, keep
from geovane.distributed.training import HeldTraining


class PartitionedTable:
    """A `TableInParts`. `points` and `cells` are of the observations that `observe` found last."""

    def __init__(
        self, places: Places, frames: Sequence[Later], head: Table, targets: Sequence[Later] | None
    ) -> None:
        if not len(places):
            raise ValueError(
                f"None of the {sum(places.lengths):,} rows has a location, so there is nothing to fit."
            )
        self.places, self._frames, self._head, self._targets = places, frames, head, targets
        self._source = cache(self._read)  # The encoders of a union share the search for copies.

    def __len__(self) -> int:
        return len(self.places)

    def sample(self, most: int = FIT_SAMPLE) -> Rows:
        return Located.of(self.places.sample(most)).rows

    def observe(self, groups: Hashable, n_folds: int, target_type: str | None = None) -> HeldTraining:
        """The training rows. With a `target_type`, they keep their targets."""
        source, values = self._source(groups), None
        self._classes: np.ndarray | None = None
        if target_type is not None:
            values, self._classes = read_targets(self.places, source.labels or (), target_type)
        self._training = HeldTraining(source, n_folds, values, pooled=self._classes is None)
        return self._training

    def points(self) -> HeldPoints:
        return HeldPoints(self._training)

    def cells(self) -> PartitionedCells:
        return PartitionedCells(self._training, self._classes)

    def _read(self, groups: Hashable) -> TrainingTable:
        return TrainingTable.read(
            self.places, self._frames, self._head, self._targets and keep(self._targets), groups
        )
