"""From rows to observations. One machine does this to a whole table, and a cluster to each strip of one."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from geovane._core.inputs.table import Table
from geovane._kernels.keys import deal
from geovane.validation.copies import Columns, CopyRule
from geovane.validation.places import PlaceGrid, combined, first_of, value_keys


class Observed(NamedTuple):
    """One entry for each row."""

    originals: np.ndarray  # The first row of its observation.
    folds: np.ndarray
    lends: np.ndarray  # Whether others learn from it.
    amounts: np.ndarray | None  # At an observation's first row, the mean of its copies'.


def observe(
    grid: PlaceGrid,
    places: np.ndarray,
    n_folds: int,
    rule: CopyRule | None = None,
    shared: np.ndarray | None = None,
    group: np.ndarray | None = None,
    amounts: np.ndarray | None = None,
) -> Observed:
    """Join the copies among some rows, and deal folds by place. `shared` comes from `shared_key`."""
    rows = np.arange(len(places), dtype=np.int32)
    originals, folds = rule.originals(grid, places, shared) if rule else rows, np.zeros(len(rows), np.int8)
    if n_folds > 1:
        deal(places, first_of(places), originals, n_folds, folds)
    lends = originals == rows
    if rule and group is not None:
        # Whoever saw an observation with copies in several groups would see their own group's target.
        lends[originals[group != group[originals]]] = False
    if rule and amounts is not None:
        sizes = np.maximum(np.bincount(originals, minlength=len(rows)), 1)
        amounts = amounts + np.bincount(originals, amounts - amounts[originals], len(rows)) / sizes
    return Observed(originals, folds, lends, amounts)


def describing_columns(table: Table, ignored: Iterable[Hashable]) -> list[Hashable]:
    """The columns in which copies might agree: all but the place, the groups and any geometries."""
    ignored = set(ignored)
    return [name for name in table.names if name not in ignored and not table.declares_geometry(name)]


def column_keys(table: Table, names: Iterable[Hashable], rows: np.ndarray | slice) -> Columns:
    return {name: value_keys(np.asarray(table.column(name))[rows]) for name in names}


def shared_key(
    rule: CopyRule,
    table: Table,
    labels: np.ndarray | None,
    rows: np.ndarray | slice,
    *more: np.ndarray | None,
) -> np.ndarray | None:
    """For some rows, a key of all that copies agree in beside their place: the rule's part, and `more`."""
    parts = [labels if rule.by_target else None, *more]
    keys = [*column_keys(table, rule.columns, rows).values()]
    keys += [value_keys(part[rows]) for part in parts if part is not None]
    return combined(*keys) if keys else None
