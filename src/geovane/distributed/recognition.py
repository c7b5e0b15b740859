"""Recognising training rows in a partitioned table."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from geovane._core.arrays import kernel_array
from geovane._core.earth.crs import PLANAR, is_geographic
from geovane._kernels.keys import NOWHERE
from geovane.distributed.exchange import Mail, columns, send_back
from geovane.distributed.pieces import NONE, Piece, patched
from geovane.distributed.places import Located
from geovane.distributed.strips import Strips, answer
from geovane.distributed.tasks import Later, keep, later
from geovane.distributed.tiles import MOST_ROWS
from geovane.validation.places import PlaceGrid
from geovane.validation.recognition import Probe, TrainingRows
from geovane.validation.viewpoint import NEW, Viewpoint

_ROUNDING = 65  # Squares: more than recognition allows.


class Recogniser:
    """Looks rows up among the training rows of their strips."""

    def __init__(self, strips: Strips, blank: TrainingRows, pieces: list[Later]) -> None:
        self._strips, self._blank = strips, blank
        groups = strips.gather([later(_to_look_up, piece) for piece in pieces], _ROUNDING)
        shards = keep(later(_shard, blank, group.mail) for group in groups)
        self._shards = {group.label: shard for group, shard in zip(groups, shards, strict=True)}

    def views(self, parts: list[Later], groups: list[Any], own: list[Any]) -> list[Later]:
        """A `Viewpoint` for each partition, given any groups and any piece of the training table."""
        each = list(zip(parts, groups, own, strict=True))
        asked = self._strips.gather(
            [later(_questions, self._blank.grid, *some) for some in each], most=2 * MOST_ROWS
        )
        asked = [strip for strip in asked if strip.label in self._shards]
        work = partial(answer, self._strips.edges, _recognise)
        answers = [later(work, strip.label, strip.mail, self._shards[strip.label]) for strip in asked]
        mail = send_back(answers, [strip.addresses for strip in asked], len(parts))
        return [later(_view, self._blank, *some, found) for some, found in zip(each, mail, strict=True)]


def is_in_step(piece: Piece, part: Located) -> bool:
    return piece.rows.in_step(_probe(part), slice(None))


def _probe(part: Located) -> Probe:
    x, y, own_x, own_y = (
        kernel_array(part.rows.restore(axis)) for axis in (part.x, part.y, *(part.own or (part.x, part.y)))
    )
    return Probe(
        (x, y, own_x, own_y, NONE, NONE), part.source_crs != PLANAR and not is_geographic(part.source_crs)
    )


def _to_look_up(piece: Piece) -> tuple[np.ndarray, ...]:
    rows = piece.rows
    used = (rows.folds < rows.n_folds) & (rows.places != NOWHERE)
    return tuple(
        part[used] for part in (rows.places, rows.observations, rows.folds, rows.group) if part is not None
    )


def _shard(blank: TrainingRows, mail: Mail) -> TrainingRows:
    arrays: Any = dict(zip(("places", "observations", "folds", "group"), columns(mail), strict=False))
    return replace(blank, **arrays)


def _questions(
    grid: PlaceGrid, part: Located, group: np.ndarray | None, own: Piece | None
) -> tuple[np.ndarray, ...]:
    """The rows that have to be looked up: all, or in the training table those that took no part."""
    rows = np.flatnonzero(
        part.present if own is None else part.present & (own.rows.folds == own.rows.n_folds)
    )
    probe = _probe(part)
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
) -> tuple[Any, ...]:
    arrays: Any = (*points, NONE, NONE)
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
        at, its_row, its_observation, its_fold, its_group = columns(mail)
        row, observation = patched(row, at, its_row), patched(observation, at, its_observation)
        folds, group = patched(folds, at, its_fold), None if group is None else patched(group, at, its_group)
    folds = blank.groups.override(folds, group) if blank.groups and group is not None else folds
    return Viewpoint(row, observation, folds, blank.n_folds, group)
