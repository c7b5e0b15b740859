"""Cell statistics from sums that each partition gathers apart. The table of cells goes to every worker."""

import math
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
from distributed import default_client

from geovane._core.arrays import by_label
from geovane._core.earth.cells import CellSystem, on_earth
from geovane._core.inputs.target import Target
from geovane._core.outliers import FENCE_SAMPLE, Fences
from geovane.distributed.exchange import Mail, columns, regroup
from geovane.distributed.pieces import Piece
from geovane.distributed.places import Located, Places, sampled
from geovane.distributed.strips import range_count, range_edges
from geovane.distributed.tasks import Later, compute, fetch, later, share
from geovane.distributed.tiles import Answer, sample_size, tile_rows
from geovane.distributed.training import HeldTraining
from geovane.points.cell_sums import CellSums
from geovane.points.cell_table import CellTable
from geovane.points.cell_target import FINEST, CellSettings, look_up, occupied_cells
from geovane.validation.viewpoint import Batch, Viewpoint

CELL_SAMPLE = 100_000  # Rows that show whether a level has few cells or many.
_MERGED_AT_ONCE = 4
_WORKING_COPIES = 4  # Making a table takes this many times the memory of its sums.


class PartitionedCells:
    """A `CellSource` of the observations on a cluster."""

    def __init__(self, training: HeldTraining, classes: np.ndarray | None) -> None:
        self._places, self._pieces, self.classes = training.observed, training.pieces, classes
        self._ranges = range_count(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def some_amounts(self) -> np.ndarray:
        return np.concatenate(sampled(_take_amounts, self._pieces, self._places.counts, FENCE_SAMPLE))

    def occupied(self, system: CellSystem) -> dict[int, int]:
        level = system.level(FINEST)
        sample = system.ids(*self._places.sample(sample_size(self._ranges)).points, level)
        route = partial(_route_cells, system, level, range_edges(sample, self._ranges))
        groups = regroup([later(route, at, part) for at, part in enumerate(self._places.parts)])
        counts: Counter[int] = Counter()
        ends: dict[int, int] = {}
        for occupied in fetch(partial(_occupied, system), [group.mail for group in groups]):
            for step, (count, first, last) in occupied.items():
                # Sorted cells have sorted parents, so only a range's first cell can have been counted before.
                counts[step] += count - (ends.get(step) == first)
                ends[step] = last
        return counts

    def table(self, settings: CellSettings, level: int, limits: Fences) -> CellTable:
        places, system = self._places, settings.system
        sample = system.ids(*places.sample(max(CELL_SAMPLE, sample_size(self._ranges))).points, level)
        # Where cells are many, a partition's sums would outweigh its rows, so rows go to their cells first.
        fine = len(pd.unique(sample)) > min(CELL_SAMPLE // 2, max(places.counts) // (4 * settings.n_folds))
        route = partial(_route_rows, system, level, range_edges(sample, self._ranges if fine else 1))
        each = enumerate(zip(places.parts, self._pieces, strict=True))
        mail = [later(route, at, *some) for at, some in each if places.counts[at]]
        if fine:
            mail = [group.mail for group in regroup(mail, 2 * tile_rows(len(places)))]
            _check_room(settings, level, sum(fetch(_count_cells, mail)), self.classes)
        sums = [later(_sums, settings.n_folds, self.classes, limits, some) for some in mail]
        while len(sums) > _MERGED_AT_ONCE:
            batches = range(0, len(sums), _MERGED_AT_ONCE)
            sums = [later(_merged, *sums[start : start + _MERGED_AT_ONCE]) for start in batches]
        return compute([later(settings.table, level, later(_merged, *sums))])[0]


def cell_features(tables: list[CellTable], places: Places, views: list[Later]) -> list[Later]:
    """An `Answer` for each partition."""
    on_earth(places.sample(1))
    shared = share(tables)
    return [later(_look_up, shared, *pair) for pair in zip(places.parts, views, strict=True)]


def _take_amounts(rows: np.ndarray, piece: Piece) -> np.ndarray:
    return piece.values[piece.lends][rows]


def _route_cells(system: CellSystem, level: int, edges: np.ndarray, number: int, part: Located) -> Mail:
    ids = np.sort(pd.unique(system.ids(*part.locations.points, level)))
    pieces = np.split(ids, np.searchsorted(ids, edges))
    return {(number, label): (piece.copy(),) for label, piece in enumerate(pieces) if len(piece)}


def _occupied(system: CellSystem, mail: Mail) -> dict[int, tuple[int, int, int]]:
    each = occupied_cells(system, columns(mail)[0])
    return {level: (len(cells), int(cells[0]), int(cells[-1])) for level, cells in each}


def _route_rows(
    system: CellSystem,
    level: int,
    edges: np.ndarray,
    number: int,
    part: Located,
    piece: Piece,
) -> Mail:
    ids = system.ids(*part.locations.points, level)
    folds, values = piece.rows.folds[piece.lends], piece.values[piece.lends]
    ranges = by_label(np.searchsorted(edges, ids, side="right")) if len(edges) else [(0, slice(None))]
    return {(number, label): (ids[rows], folds[rows], values[rows]) for label, rows in ranges}


def _count_cells(mail: Mail) -> int:
    return len(pd.unique(np.concatenate([ids for ids, _, _ in mail.values()])))


def _check_room(settings: CellSettings, level: int, cells: int, classes: np.ndarray | None) -> None:
    needed = _WORKING_COPIES * cells * settings.n_folds * 8 * (4 + (1 if classes is None else len(classes)))
    limits = default_client().run(lambda dask_worker: dask_worker.memory_manager.memory_limit).values()
    if needed > (limit := min(filter(None, limits), default=math.inf)):
        raise ValueError(
            f"The table of {cells:,} cells at {settings.system.name} level {level} needs "
            f"{needed / 1e9:,.1f} GB on one worker, which has {limit / 1e9:,.1f} GB. Choose a coarser level."
        )


def _sums(n_folds: int, classes: np.ndarray | None, limits: Fences, mail: Mail) -> CellSums:
    ids, folds, values = columns(mail)
    return CellSums.of(ids, folds, n_folds, Target(values, classes), None, limits)[0]


def _merged(*sums: CellSums) -> CellSums:
    return CellSums.merge(sums)


def _look_up(tables: list[CellTable], part: Located, view: Viewpoint) -> Answer:
    return look_up(
        tables, Batch(part.locations, np.empty((len(part.x), 0)), view.take(part.present))
    ), Counter()
