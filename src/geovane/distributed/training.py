"""`validation`'s rule for a partitioned table: its copies, its folds, and recognising its rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geovane._core.arrays import kernel_array
from geovane._core.earth.crs import PLANAR, is_geographic
from geovane._core.earth.outlines import starts
from geovane._core.inputs.table import Table
from geovane._core.memory import allocate
from geovane._kernels.keys import NOWHERE, deal
from geovane.distributed.exchange import Mail, columns, send_back
from geovane.distributed.held import TOO_LARGE, Held
from geovane.distributed.places import Located, Places, sampled
from geovane.distributed.strips import Strips, answer
from geovane.distributed.tasks import Later, compute, fetch, keep, later
from geovane.distributed.tiles import MOST_ROWS
from geovane.validation.block_sample import MOST_SAMPLED, BlockSample
from geovane.validation.copies import Columns, CopyRule
from geovane.validation.copy_detection import find_rule
from geovane.validation.observing import column_keys, describing_columns, observe, shared_key
from geovane.validation.places import PlaceGrid, value_keys
from geovane.validation.recognition import Groups, Probe, TrainingRows
from geovane.validation.viewpoint import NEW, Viewpoint

_NONE = np.empty(0)
_ROUNDING = 65  # Squares: more than recognition allows.


@dataclass(frozen=True)
class Source:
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
    ) -> "Source":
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


class Piece(NamedTuple):
    """One partition of the training table. Observations are named by their positions in the whole."""

    rows: TrainingRows
    lends: np.ndarray
    values: np.ndarray  # Of the target, or empty.


class HeldTraining(Held):
    """A `TrainingRows` in pieces. `observed` has the places of the rows that others learn from."""

    _passed_on = ("view",)

    def __init__(self, source: Source, n_folds: int, values: list[Later] | None, pooled: bool) -> None:
        super().__init__()
        self._source, self._strips = source, Strips(source.used, source.grid)
        self._starts = starts(np.array(source.places.lengths)).tolist()
        self.groups, group = None, [None] * len(source.frames)
        if source.groups is not None:
            sizes = compute(
                [
                    later(_sizes, source.groups, *pair)
                    for pair in zip(source.frames, source.used.parts, strict=True)
                ]
            )
            self.groups = Groups.of(source.groups, pd.concat(sizes).groupby(level=0).sum(), n_folds)
            group = self._read_groups(source.frames)
        blank = TrainingRows(
            source.grid, *(np.empty(0, kind) for kind in (np.int64, np.int32, np.int8)), n_folds, _NONE, _NONE
        )
        each = zip(
            self._starts,
            source.places.parts,
            source.used.parts,
            group,
            values or [_NONE] * len(group),
            strict=False,
        )
        self.pieces = keep(later(_each_alone, blank, self.groups, *some) for some in each)
        if source.rule or values:  # Otherwise every row counts, and no fold is read.
            self.pieces = self._settled(blank, pooled and values is not None)
        self.observed = source.used.only(
            [later(attrgetter("lends"), piece) for piece in self.pieces] if source.rule else None
        )

    def __len__(self) -> int:
        return self._starts[-1]

    def views(self, places: Places, frames: Sequence[Later]) -> list[Later]:
        """A `Viewpoint` for each partition of a table."""
        probes = [later(_probe, part) for part in places.parts]
        groups: Any = self._read_groups(frames) if self.groups else [None] * len(frames)
        own: Any = self.pieces if places is self._source.places else self._in_step(places, probes)
        if own is not None and len(self._source.used) == len(self._source.places):
            return [later(_own_view, piece) for piece in own]
        own = own or [None] * len(frames)
        asked = [
            later(_questions, self._source.grid, *some)
            for some in zip(places.parts, probes, groups, own, strict=True)
        ]
        strips = [
            strip for strip in self._strips.gather(asked, most=2 * MOST_ROWS) if strip.label in self._shards
        ]
        work = partial(answer, self._strips.edges, _recognise)
        answers = [later(work, strip.label, strip.mail, self._shards[strip.label]) for strip in strips]
        mail = send_back(answers, [strip.addresses for strip in strips], len(frames))
        blank = compute([later(_blank, self.pieces[0])])[0]
        return [later(_view, blank, *some) for some in zip(places.parts, groups, own, mail, strict=True)]

    def _read_groups(self, frames: Sequence[Later]) -> list[Any]:
        return keep(later(_group, self.groups, frame) for frame in frames)

    def _settled(self, blank: TrainingRows, pooled: bool) -> list[Later]:
        """The pieces, corrected by their strips for the rows that share a place or have copies."""
        source, rule = self._source, self._source.rule
        frames = source.frames if rule and rule.columns else [None] * len(self.pieces)
        each = zip(self.pieces, frames, source.labels or frames, strict=True)
        parts = [later(_to_settle, rule, pooled, *some) for some in each]
        # A clump of copies is a few radii wide, and a metre from south to north is under ten squares.
        squares = 4 * rule.radius * (source.grid.scale if source.grid.planar else 10) if rule else 0
        strips = self._strips.gather(parts, int(np.ceil(squares)))
        work = partial(answer, self._strips.edges, partial(_settle, blank, rule))
        mail = send_back(
            [later(work, strip.label, strip.mail) for strip in strips],
            [strip.addresses for strip in strips],
            len(parts),
        )
        return keep(later(_correct, *some) for some in zip(self._starts, self.pieces, mail, strict=False))

    def _in_step(self, places: Places, probes: list[Later]) -> list[Later] | None:
        """If a table is the training table, however it is cut, each partition's piece of that."""
        if sum(places.lengths) != len(self):
            return None
        own, firsts = [], starts(np.array(places.lengths))
        for start, stop in zip(firsts[:-1], firsts[1:], strict=True):  # noqa: RUF007
            first, last = np.searchsorted(self._starts[1:-1], [start, stop], "right")
            offset = self._starts[first]
            own.append(later(_join, slice(start - offset, stop - offset), *self.pieces[first : last + 1]))
        return (
            own
            if all(compute([later(_is_in_step, *pair) for pair in zip(own, probes, strict=True)]))
            else None
        )

    @cached_property
    def _shards(self) -> dict[int, Later]:
        strips = self._strips.gather([later(_to_look_up, piece) for piece in self.pieces], _ROUNDING)
        blank = later(_blank, self.pieces[0])
        return {strip.label: keep([later(_shard, blank, strip.mail)])[0] for strip in strips}

    def _collect(self) -> TrainingRows:
        allocate((4, len(self)), TOO_LARGE, np.int64)  # The pieces, and then the whole.
        return _join(slice(None), *compute([later(_join, slice(None), piece) for piece in self.pieces])).rows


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


def _sizes(column: Hashable, frame: pd.DataFrame, used: Located) -> pd.Series:
    return Groups.sizes(Table(frame), column, used.present)


def _group(groups: Groups, frame: pd.DataFrame) -> np.ndarray:
    return groups.read(Table(frame))


def _each_alone(
    blank: TrainingRows,
    groups: Groups | None,
    start: int,
    part: Located,
    used: Located,
    group: np.ndarray | None,
    values: np.ndarray,
) -> Piece:
    """A partition as it is if no two rows of the table share a place."""
    places, rows = blank.grid.keys_of_all(part.rows), np.arange(len(part.present), dtype=np.int32)
    folds = np.empty(len(rows), np.int8)
    deal(places, rows, rows, blank.n_folds, folds)
    folds = groups.override(folds, group) if groups and group is not None else folds
    folds[~used.present] = blank.n_folds
    observations = ((rows + np.int64(start)) % 2**31).astype(np.int32)
    return Piece(
        replace(blank, places=places, observations=observations, folds=folds, groups=groups, group=group),
        used.present,
        values,
    )


def _to_settle(
    rule: CopyRule | None, pooled: bool, piece: Piece, frame: Any, y: Any
) -> tuple[np.ndarray, ...]:
    rows, at = piece.rows, slice(None) if piece.lends.all() else piece.lends
    places = rows.places[at]
    if rule is None:
        return places, rows.observations[at]
    shared = shared_key(rule, Table(y if frame is None else frame), np.asarray(y), at)
    more = shared, None if rows.group is None else rows.group[at], piece.values[at] if pooled else None
    return (
        places,
        rows.observations[at],
        *(np.zeros(len(places), np.int8) if part is None else part for part in more),
    )


def _settle(
    blank: TrainingRows, rule: CopyRule | None, places: np.ndarray, names: np.ndarray, *more: np.ndarray
) -> tuple[np.ndarray, ...]:
    seen = observe(blank.grid, places, blank.n_folds, rule, *more)
    alone, rows = np.empty(len(places), np.int8), np.arange(len(places), dtype=np.int32)
    deal(places, rows, rows, blank.n_folds, alone)
    changed = (seen.folds != alone) | ~seen.lends
    changed[seen.originals[~seen.lends]] = True
    amounts = (
        np.zeros(len(places), np.int8) if seen.amounts is None or more[-1].dtype == np.int8 else seen.amounts
    )
    return changed, names, names[seen.originals], seen.folds, seen.lends, amounts


def _correct(start: int, piece: Piece, mail: Mail) -> Piece:
    if not mail:
        return piece
    names, originals, folds, lends, amounts = columns(mail)
    at, rows = (names - np.int64(start)) % 2**31, piece.rows
    if rows.groups and rows.group is not None:
        folds = rows.groups.override(folds, rows.group[at])
    rows = replace(
        rows, observations=_with(rows.observations, at, originals), folds=_with(rows.folds, at, folds)
    )
    values = _with(piece.values, at, amounts) if amounts.dtype == np.float64 else piece.values
    return Piece(rows, _with(piece.lends, at, lends), values)


def _with(array: np.ndarray, at: np.ndarray, values: np.ndarray) -> np.ndarray:
    array = array.copy()
    array[at] = values
    return array


def _join(rows: slice, *pieces: Piece) -> Piece:
    """Some rows of consecutive pieces, with only what recognises them."""
    names = ["places", "observations", "folds", *(["group"] if pieces[0].rows.groups else [])]
    arrays = {name: np.concatenate([getattr(piece.rows, name) for piece in pieces])[rows] for name in names}
    return Piece(replace(pieces[0].rows, **arrays), _NONE, _NONE)


def _blank(piece: Piece) -> TrainingRows:
    return _join(slice(0), piece).rows


def _probe(part: Located) -> Probe:
    x, y, own_x, own_y = (
        kernel_array(part.rows.restore(axis)) for axis in (part.x, part.y, *(part.own or (part.x, part.y)))
    )
    return Probe(
        (x, y, own_x, own_y, _NONE, _NONE), part.source_crs != PLANAR and not is_geographic(part.source_crs)
    )


def _is_in_step(piece: Piece, probe: Probe) -> bool:
    return piece.rows.in_step(probe, slice(None))


def _own_view(piece: Piece) -> Viewpoint:
    rows = piece.rows
    return Viewpoint(rows.observations, rows.observations, rows.folds, rows.n_folds, rows.group)


def _to_look_up(piece: Piece) -> tuple[np.ndarray, ...]:
    rows = piece.rows
    used = (rows.folds < rows.n_folds) & (rows.places != NOWHERE)
    return tuple(
        part[used] for part in (rows.places, rows.observations, rows.folds, rows.group) if part is not None
    )


def _shard(blank: TrainingRows, mail: Mail) -> TrainingRows:
    return replace(
        blank, **dict(zip(("places", "observations", "folds", "group"), columns(mail), strict=False))
    )


def _questions(
    grid: PlaceGrid, part: Located, probe: Probe, group: np.ndarray | None, own: Piece | None
) -> tuple[np.ndarray, ...]:
    """The rows that have to be looked up: all, or in the training table those that took no part."""
    rows = np.flatnonzero(
        part.present if own is None else part.present & (own.rows.folds == own.rows.n_folds)
    )
    group = np.full(len(rows), NEW, np.int32) if group is None else group[rows]
    return (
        grid.keys_of_all(part.rows)[rows],
        rows,
        np.full(len(rows), probe.projected),
        group,
        *probe.take(rows).arrays[:4],
    )


def _recognise(
    shard: TrainingRows,
    _: np.ndarray,
    rows: np.ndarray,
    projected: np.ndarray,
    group: np.ndarray,
    *points: Any,
) -> tuple[np.ndarray, ...]:
    arrays: Any = (*points, _NONE, _NONE)
    view = shard.viewpoint(Probe(arrays, bool(projected.any())), None, group, None)
    return view.row != NEW, rows, view.row, view.observation, view.fold, view.group


def _view(
    blank: TrainingRows, part: Located, group: np.ndarray | None, own: Piece | None, mail: Mail
) -> Viewpoint:
    new = np.full(len(part.present), NEW, np.int32)
    row, observation, folds = new, new, np.full(len(new), blank.n_folds, np.int8)
    if own is not None:
        folds, group = own.rows.folds, own.rows.group
        row = observation = np.where(folds < blank.n_folds, own.rows.observations, NEW)
    if mail:
        at, *found = columns(mail)
        row, observation, folds = (
            _with(part, at, some) for part, some in zip((row, observation, folds), found, strict=False)
        )
        group = None if group is None else _with(group, at, found[-1])
    folds = blank.groups.override(folds, group) if blank.groups and group is not None else folds
    return Viewpoint(row, observation, folds, blank.n_folds, group)
