"""A training table's partitions as observations: each first on its own, then corrected from its strips."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from geovane._core.earth.outlines import starts
from geovane._core.inputs.table import Table
from geovane._kernels.keys import deal
from geovane.distributed.copies import TrainingTable
from geovane.distributed.exchange import Mail, columns, send_back
from geovane.distributed.places import Located
from geovane.distributed.strips import Strips, answer
from geovane.distributed.tasks import Later, keep, later
from geovane.validation.copies import CopyRule
from geovane.validation.observing import observe, shared_key
from geovane.validation.recognition import Groups, TrainingRows

NONE = np.empty(0)


class Piece(NamedTuple):
    """One partition of the training table. Observations are named by their positions in the whole."""

    rows: TrainingRows
    lends: np.ndarray
    values: np.ndarray  # Of the target, or empty.


def each_alone(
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


def settled(
    table: TrainingTable, strips: Strips, blank: TrainingRows, pieces: list[Later], pooled: bool
) -> list[Later]:
    """The pieces, corrected by their strips for the rows that share a place or have copies."""
    rule, nothing = table.rule, [None] * len(pieces)
    each = zip(
        pieces, table.frames if rule and rule.columns else nothing, table.labels or nothing, strict=True
    )
    # A clump of copies is a few radii wide, and a metre from south to north is under ten squares.
    squares = 4 * rule.radius * (table.grid.scale if table.grid.planar else 10) if rule else 0
    groups = strips.gather([later(_to_settle, rule, pooled, *some) for some in each], int(np.ceil(squares)))
    work = partial(answer, strips.edges, partial(_settle, blank, rule, pooled))
    answers = [later(work, group.label, group.mail) for group in groups]
    mail = send_back(answers, [group.addresses for group in groups], len(pieces))
    firsts = starts(np.array(table.places.lengths)).tolist()
    return keep(later(_correct, *some) for some in zip(firsts, pieces, mail, strict=False))


def join(rows: slice, *pieces: Piece) -> Piece:
    """Some rows of consecutive pieces, with only what recognises them."""
    names = ["places", "observations", "folds", *(["group"] if pieces[0].rows.groups else [])]
    arrays: Any = {
        name: np.concatenate([getattr(piece.rows, name) for piece in pieces])[rows] for name in names
    }
    return Piece(replace(pieces[0].rows, **arrays), NONE, NONE)


def patched(array: np.ndarray, at: np.ndarray, values: np.ndarray) -> np.ndarray:
    array = array.copy()
    array[at] = values
    return array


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
    blank: TrainingRows,
    rule: CopyRule | None,
    pooled: bool,
    places: np.ndarray,
    names: np.ndarray,
    *more: np.ndarray,
) -> tuple[Any, ...]:
    seen = observe(blank.grid, places, blank.n_folds, rule, *more)
    alone, rows = np.empty(len(places), np.int8), np.arange(len(places), dtype=np.int32)
    deal(places, rows, rows, blank.n_folds, alone)
    changed = (seen.folds != alone) | ~seen.lends
    changed[seen.originals[~seen.lends]] = True
    return (
        changed,
        names,
        names[seen.originals],
        seen.folds,
        seen.lends,
        *([seen.amounts] if pooled and rule else []),
    )


def _correct(start: int, piece: Piece, mail: Mail) -> Piece:
    if not mail:
        return piece
    names, originals, folds, lends, *amounts = columns(mail)
    at, rows = (names - np.int64(start)) % 2**31, piece.rows
    if rows.groups and rows.group is not None:
        folds = rows.groups.override(folds, rows.group[at])
    rows = replace(
        rows, observations=patched(rows.observations, at, originals), folds=patched(rows.folds, at, folds)
    )
    values = patched(piece.values, at, amounts[0]) if amounts else piece.values
    return Piece(rows, patched(piece.lends, at, lends), values)
