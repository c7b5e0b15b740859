"""`validation`'s training rows, held on a cluster."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.earth.outlines import starts
from geovane._core.inputs.table import Table
from geovane._core.memory import allocate
from geovane.distributed.copies import TrainingTable
from geovane.distributed.held import TOO_LARGE, Held
from geovane.distributed.pieces import NONE, Piece, each_alone, join, settled
from geovane.distributed.places import Located, Places
from geovane.distributed.recognition import Recogniser, is_in_step
from geovane.distributed.strips import Strips
from geovane.distributed.tasks import Later, compute, keep, later
from geovane.validation.recognition import Groups, TrainingRows
from geovane.validation.viewpoint import Viewpoint


class HeldTraining(Held):
    """A `TrainingRows` in pieces. `observed` has the places of the rows that others learn from."""

    _passed_on = ("view",)

    def __init__(self, table: TrainingTable, n_folds: int, values: list[Any] | None, pooled: bool) -> None:
        """`values` are each partition's targets. If `pooled`, copies share their mean."""
        super().__init__()
        self._table, self._strips, self.groups = table, Strips(table.used, table.grid), None
        self._starts = starts(np.array(table.places.lengths)).tolist()
        if table.groups is not None:
            pairs = zip(table.frames, table.used.parts, strict=True)
            sizes = pd.concat(compute([later(_sizes, table.groups, *pair) for pair in pairs]))
            self.groups = Groups.of(table.groups, sizes.groupby(level=0).sum(), n_folds)
        no_rows = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.int8)
        self._blank = TrainingRows(table.grid, *no_rows, n_folds, NONE, NONE)
        parts = table.places.parts, table.used.parts, self._read_groups(table.frames)
        each = zip(self._starts, *parts, values or [NONE] * len(table.frames), strict=False)
        self.pieces = keep(later(each_alone, self._blank, self.groups, *some) for some in each)
        if table.rule or n_folds > 1:
            self.pieces = settled(
                table, self._strips, self._blank, self.pieces, pooled and values is not None
            )
        lends = [later(attrgetter("lends"), piece) for piece in self.pieces]
        self.observed = table.used.only(lends if table.rule else None)

    def __len__(self) -> int:
        return self._starts[-1]

    def views(self, places: Places, frames: Sequence[Later]) -> list[Later]:
        """A `Viewpoint` for each partition of a table."""
        own = self.pieces if places is self._table.places else self._own_pieces(places)
        if own is not None and len(self._table.used) == len(self._table.places):
            return [later(_own_view, piece) for piece in own]
        return self._recogniser.views(places.parts, self._read_groups(frames), own or [None] * len(frames))

    def _read_groups(self, frames: Sequence[Later]) -> list[Any]:
        return (
            keep(later(_group, self.groups, frame) for frame in frames)
            if self.groups
            else [None] * len(frames)
        )

    def _own_pieces(self, places: Places) -> list[Any] | None:
        """If a table is the training table, however it is cut, each partition's piece of that."""
        if sum(places.lengths) != len(self):
            return None
        own = []
        for start, stop in pairwise(starts(np.array(places.lengths))):
            first, last = np.searchsorted(self._starts[1:-1], [start, stop], "right")
            offset = self._starts[first]
            own.append(later(join, slice(start - offset, stop - offset), *self.pieces[first : last + 1]))
        in_step = compute([later(is_in_step, *pair) for pair in zip(own, places.parts, strict=True)])
        return own if all(in_step) else None

    @cached_property
    def _recogniser(self) -> Recogniser:
        no_groups = None if self.groups is None else np.empty(0, np.int32)
        return Recogniser(
            self._strips, replace(self._blank, groups=self.groups, group=no_groups), self.pieces
        )

    def _collect(self) -> TrainingRows:
        allocate((4, len(self)), TOO_LARGE, np.int64)  # The pieces, and then the whole.
        return join(slice(None), *compute([later(join, slice(None), piece) for piece in self.pieces])).rows


def _sizes(column: Hashable, frame: pd.DataFrame, used: Located) -> pd.Series:
    return Groups.sizes(Table(frame), column, used.present)


def _group(groups: Groups, frame: pd.DataFrame) -> np.ndarray:
    return groups.read(Table(frame))


def _own_view(piece: Piece) -> Viewpoint:
    rows = piece.rows
    return Viewpoint(rows.observations, rows.observations, rows.folds, rows.n_folds, rows.group)
