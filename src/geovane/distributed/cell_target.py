"""Cell statistics from sums that each partition gathers apart.

The table of cells goes to every worker. The training rows' keys are as many as the rows, so they stay in
shards, which partitions ask about their own rows.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from operator import itemgetter

import numpy as np
import pandas as pd
from distributed import default_client

from geovane._core.earth.cells import CellSystem, on_earth
from geovane._core.earth.outlines import starts
from geovane._core.inputs.target import Target
from geovane._core.memory import allocate
from geovane.distributed.exchange import Mail, by_label, columns, regroup, send_back
from geovane.distributed.held import TOO_LARGE, Held
from geovane.distributed.places import Located, Places
from geovane.distributed.targets import Targets
from geovane.distributed.tasks import Later, compute, fetch, keep, later, share
from geovane.distributed.tiles import MOST_ROWS, Answer, sample_size, tile_rows
from geovane.points.cell_sums import CellSums
from geovane.points.cell_table import CellTable
from geovane.points.cell_target import (
    FINEST,
    CellSettings,
    CellTargetEncoder,
    look_up,
    occupied_cells,
    recognised_folds,
    shared_level,
    training_folds,
)
from geovane.points.former import CROWD, KeySet, row_keys, split_crowds

CELL_SAMPLE = 100_000  # Rows that show whether a level has few cells or many.
_MERGED_AT_ONCE = 4
_NEAR = 0.1  # Of a key's square: more than the slack within which a place is recognised.
_WORKING_COPIES = 4  # Making a table takes this many times the memory of its sums.


class HeldKeys(Held):
    """The keys of the training places outside crowds, in shards by range. `crowds` has the others."""

    _passed_on = ("keys", "positions", "recognise")

    def __init__(self, training: Places) -> None:
        super().__init__()
        self._rows = len(training)
        self._edges = _edges(row_keys(training.sample(sample_size(_ranges(training)))), _ranges(training))
        route = partial(_route_keys, self._edges)
        groups = regroup([later(route, at, part) for at, part in enumerate(training.parts)])
        shards = keep(later(_split_crowds, group.mail) for group in groups)
        self._shards = {group.label: shard for group, shard in zip(groups, shards, strict=True)}

    def crowds(self) -> KeySet:
        return KeySet(np.concatenate([keys.keys for keys in fetch(itemgetter(1), self._shards.values())]))

    def near(self, places: Sequence[Later]) -> list[Later]:
        """For each partition, those of the keys that its rows might be recognised by."""
        route = partial(_route_questions, self._edges)
        groups = regroup([later(route, at, part) for at, part in enumerate(places)], 2 * MOST_ROWS)
        groups = [group for group in groups if group.label in self._shards]
        answers = [later(_known, self._shards[group.label], group.mail) for group in groups]
        mail = send_back(answers, [group.addresses for group in groups], len(places))
        return [later(_as_key_set, some) for some in mail]

    def _collect(self) -> KeySet:
        allocate((2, self._rows), TOO_LARGE, np.int64)  # The shards, and then the whole.
        return KeySet(np.concatenate([keys.keys for keys in fetch(itemgetter(0), self._shards.values())]))


def fit_cells(encoder: CellTargetEncoder, places: Places, targets: Targets) -> list[Later]:
    """Fit the encoder, and give an `Answer` for each partition."""
    training, encoder.classes_ = targets.places, targets.classes
    on_earth(training.sample(1))
    settings = CellSettings.of(encoder)
    encoder.stats_ = settings.stats
    encoder.levels_ = settings.levels or [_default_level(settings.system, training)]
    keys = HeldKeys(training)
    crowds, firsts = share(keys.crowds()), starts(np.array(training.counts)).tolist()
    folds = keep(
        later(_folds, part, crowds, settings.n_folds, first)
        for part, first in zip(training.parts, firsts, strict=False)
    )
    # One level at a time, since each takes a worker's memory for a while.
    tables = [_table(settings, level, targets, folds) for level in encoder.levels_]
    encoder.tables_, encoder.places_ = compute(tables), keys  # type: ignore[assignment]
    if len(training) < len(places):
        new = [later(_without, *pair) for pair in zip(places.parts, training.parts, strict=True)]
        each = zip(places.parts, training.parts, folds, keys.near(new), strict=True)
        folds = [later(_with_new_rows, *some, settings.n_folds) for some in each]
    return [later(_look_up, *pair, *tables) for pair in zip(places.parts, folds, strict=True)]


def cell_features(encoder: CellTargetEncoder, places: Places) -> list[Later]:
    """An `Answer` for each partition, from an encoder whose keys are on the cluster."""
    on_earth(places.sample(1))
    tables, near = share(encoder.tables_), encoder.places_.near(places.parts)  # type: ignore[attr-defined]
    return [later(_look_up_new, tables, *pair) for pair in zip(places.parts, near, strict=True)]


def _ranges(places: Places) -> int:
    return math.ceil(len(places) / tile_rows(len(places)))


def _edges(sample: np.ndarray, ranges: int) -> np.ndarray:
    """The values that part a sample into equal ranges."""
    return np.unique(np.sort(sample)[np.arange(1, ranges) * len(sample) // ranges])


def _in_ranges(edges: np.ndarray, number: int, ordered: np.ndarray) -> Mail:
    pieces = np.split(ordered, np.searchsorted(ordered, edges))
    return {(number, label): (piece.copy(),) for label, piece in enumerate(pieces) if len(piece)}


def _at_most(copies: int, values: np.ndarray) -> np.ndarray:
    """The values in order, none more often than `copies`."""
    ordered, kept = np.sort(values), np.ones(len(values), bool)
    kept[copies:] = ordered[copies:] != ordered[:-copies]
    return ordered[kept]


def _route_keys(edges: np.ndarray, number: int, part: Located) -> Mail:
    return _in_ranges(edges, number, _at_most(CROWD, row_keys(part.locations)))


def _split_crowds(mail: Mail) -> tuple[KeySet, KeySet]:
    return split_crowds(columns(mail)[0])


def _route_questions(edges: np.ndarray, number: int, part: Located) -> Mail:
    corners = [row_keys(part.locations, nudge=(x, y)) for x in (-_NEAR, _NEAR) for y in (-_NEAR, _NEAR)]
    keys = np.concatenate([corners[0], *(other[other != corners[0]] for other in corners[1:])])
    return _in_ranges(edges, number, _at_most(1, keys))


def _known(shard: tuple[KeySet, KeySet], questions: Mail) -> Mail:
    places = KeySet(shard[0].keys)  # An index that it builds goes with it.
    return {address: keys[places.positions(keys) >= 0] for address, (keys,) in questions.items()}


def _as_key_set(answers: Mail) -> KeySet:
    return KeySet(np.concatenate([np.empty(0, np.int64), *answers.values()]))


def _default_level(system: CellSystem, training: Places) -> int:
    level = system.level(FINEST)
    sample = system.ids(*training.sample(sample_size(_ranges(training))).points, level)
    route = partial(_route_cells, system, level, _edges(sample, _ranges(training)))
    groups = regroup([later(route, at, part) for at, part in enumerate(training.parts)])
    counts: Counter[int] = Counter()
    ends: dict[int, int] = {}
    for occupied in fetch(partial(_occupied, system), [group.mail for group in groups]):
        for step, (count, first, last) in occupied.items():
            # Sorted cells have sorted parents, so only a range's first cell can have been counted before.
            counts[step] += count - (ends.get(step) == first)
            ends[step] = last
    return shared_level(counts, len(training))


def _route_cells(system: CellSystem, level: int, edges: np.ndarray, number: int, part: Located) -> Mail:
    return _in_ranges(edges, number, _at_most(1, system.ids(*part.locations.points, level)))


def _occupied(system: CellSystem, mail: Mail) -> dict[int, tuple[int, int, int]]:
    each = occupied_cells(system, columns(mail)[0])
    return {level: (len(cells), int(cells[0]), int(cells[-1])) for level, cells in each}


def _folds(part: Located, crowds: KeySet, n_folds: int, first: int) -> np.ndarray:
    return training_folds(row_keys(part.locations), crowds, n_folds, first)


def _table(settings: CellSettings, level: int, targets: Targets, folds: list[Later]) -> Later:
    training, system = targets.places, settings.system
    sample = system.ids(*training.sample(max(CELL_SAMPLE, sample_size(_ranges(training)))).points, level)
    # Where cells are many, each partition's sums would outweigh its rows. Rows then go to their cells first.
    fine = len(pd.unique(sample)) > min(CELL_SAMPLE // 2, max(training.counts) // (4 * settings.n_folds))
    route = partial(_route_rows, system, level, _edges(sample, _ranges(training) if fine else 1))
    each = enumerate(zip(training.parts, folds, targets.parts, strict=True))
    mail = [later(route, at, *some) for at, some in each if training.counts[at]]
    if fine:
        mail = [group.mail for group in regroup(mail, 2 * tile_rows(len(training)))]
        _check_room(settings, level, sum(fetch(_count_cells, mail)), targets.classes)
    sums = [later(_sums, settings.n_folds, targets.classes, some) for some in mail]
    while len(sums) > _MERGED_AT_ONCE:
        batches = range(0, len(sums), _MERGED_AT_ONCE)
        sums = [later(_merged, *sums[start : start + _MERGED_AT_ONCE]) for start in batches]
    (table,) = keep([later(settings.table, level, later(_merged, *sums))])
    fetch(bool, [table])
    return table


def _route_rows(
    system: CellSystem,
    level: int,
    edges: np.ndarray,
    number: int,
    part: Located,
    folds: np.ndarray,
    target: Target,
) -> Mail:
    ids = system.ids(*part.locations.points, level)
    ranges = by_label(np.searchsorted(edges, ids, side="right")) if len(edges) else [(0, slice(None))]
    return {(number, label): (ids[rows], folds[rows], target.values[rows]) for label, rows in ranges}


def _count_cells(mail: Mail) -> int:
    return len(_at_most(1, np.concatenate([ids for ids, _, _ in mail.values()])))


def _check_room(settings: CellSettings, level: int, cells: int, classes: np.ndarray | None) -> None:
    needed = _WORKING_COPIES * cells * settings.n_folds * 8 * (3 + (1 if classes is None else len(classes)))
    limits = default_client().run(lambda dask_worker: dask_worker.memory_manager.memory_limit).values()
    if needed > (limit := min(filter(None, limits), default=math.inf)):
        raise ValueError(
            f"The table of {cells:,} cells at {settings.system.name} level {level} needs "
            f"{needed / 1e9:,.1f} GB on one worker, which has {limit / 1e9:,.1f} GB. Choose a coarser level."
        )


def _sums(n_folds: int, classes: np.ndarray | None, mail: Mail) -> CellSums:
    ids, folds, values = columns(mail)
    return CellSums.of(ids, folds, n_folds, Target(values, classes))[0]


def _merged(*sums: CellSums) -> CellSums:
    return CellSums.merge(sums)


def _without(part: Located, training: Located) -> Located:
    return part.only(~training.present)


def _with_new_rows(
    part: Located, training: Located, folds: np.ndarray, near: KeySet, n_folds: int
) -> np.ndarray:
    known, whole = training.present[part.present], np.empty(len(part.x), np.int8)
    whole[known], whole[~known] = folds, recognised_folds(near, part.locations.take(~known), n_folds)
    return whole


def _look_up(part: Located, folds: np.ndarray, *tables: CellTable) -> Answer:
    return look_up(list(tables), part.locations, folds), Counter()


def _look_up_new(tables: list[CellTable], part: Located, near: KeySet) -> Answer:
    return _look_up(part, recognised_folds(near, part.locations, tables[0].values.shape[1] - 1), *tables)
