"""Which rows of a partitioned table take part in fitting, and the rule for its copies."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geovane._core.inputs.table import Table
from geovane.distributed.places import Located, Places, sampled
from geovane.distributed.tasks import Later, compute, fetch, keep, later
from geovane.validation.block_sample import MOST_SAMPLED, BlockSample
from geovane.validation.copies import Columns, CopyRule
from geovane.validation.copy_detection import find_rule
from geovane.validation.observing import column_keys, describing_columns
from geovane.validation.places import PlaceGrid, value_keys


@dataclass(frozen=True)
class TrainingTable:
    """What a table's encoders share: the rows that have a location and any target, and their copies."""

    places: Places
    used: Places
    frames: Sequence[Later]
    labels: Sequence[Later] | None
    grid: PlaceGrid
    groups: Hashable
    rule: CopyRule | None

    @classmethod
    def read(
        cls,
        places: Places,
        frames: Sequence[Later],
        head: Table,
        labels: Sequence[Later] | None,
        groups: Hashable,
    ) -> "TrainingTable":
        grid = PlaceGrid.of_drawing(max(fetch(_reach, places.parts))) if places.reader.planar else PlaceGrid()
        if labels is None:
            return cls(places, places, frames, None, grid, groups, None)
        used = places.only([later(_has_label, *pair) for pair in zip(places.parts, labels, strict=True)])
        if not len(used):
            raise ValueError("No row has both a location and a target, so there is nothing to fit.")
        chosen: dict[BlockSample, tuple[list[Later], list[int]]] = {}

        def count(blocks: BlockSample) -> int:
            each = enumerate(zip(used.parts, labels, strict=True))
            parts = keep(later(_in_blocks, grid, blocks, at, *pair) for at, pair in each)
            chosen[blocks] = parts, fetch(len, parts)
            return sum(chosen[blocks][1])

        parts, counts = chosen[BlockSample.of(lambda most: grid.keys(used.sample(most)), len(used), count)]
        numbers, rows, keys, targets = np.vstack(sampled(_take, parts, counts, MOST_SAMPLED)).T.copy()
        names = describing_columns(head, (*places.reader.source, groups))

        def other_columns(some: np.ndarray) -> Columns:
            wanted = {at: rows[some][numbers[some] == at] for at in np.unique(numbers[some]) if names}
            found = compute([later(_column_keys, frames[at], names, these) for at, these in wanted.items()])
            return {name: np.concatenate([part[name] for part in found]) for name in names}

        return cls(
            places, used, frames, labels, grid, groups, find_rule(grid, keys, targets, None, other_columns)
        )


def _reach(part: Located) -> float:
    return float(np.abs([part.x, part.y]).max(initial=0))


def _has_label(part: Located, y: pd.Series) -> np.ndarray:
    if len(y) != len(part.present):
        raise ValueError(f"A partition of X has {len(part.present):,} rows, but y's has {len(y):,}.")
    return y.notna().to_numpy()


def _in_blocks(grid: PlaceGrid, blocks: BlockSample, number: int, part: Located, y: pd.Series) -> np.ndarray:
    chosen = blocks.rows(keys := grid.keys(part.locations))
    rows = np.flatnonzero(part.present)[chosen]
    return np.column_stack([np.full(len(rows), number), rows, keys[chosen], value_keys(np.asarray(y)[rows])])


def _take(rows: np.ndarray, part: np.ndarray) -> np.ndarray:
    return part[rows]


def _column_keys(frame: pd.DataFrame, names: list[Hashable], rows: np.ndarray) -> Columns:
    return column_keys(Table(frame), names, rows)
