"""A training table as observations: its copies joined, its folds dealt, and its idle rows set aside."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.earth.locations import Locations
from geovane._core.errors import RowError
from geovane._core.inputs.numbers import as_numbers
from geovane._core.inputs.reader import LocationReader, Rows
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import Target
from geovane.validation.block_sample import sample_blocks
from geovane.validation.copies import CopyRule
from geovane.validation.copy_detection import find_rule
from geovane.validation.observing import column_keys, describing_columns, observe, shared_key
from geovane.validation.places import PlaceGrid, value_keys
from geovane.validation.recognition import (
    Groups,
    Probe,
    TrainingRows,
    read_times,
    sketch,
    sketch_weights,
    sketched,
)
from geovane.validation.timeline import Timeline
from geovane.validation.viewpoint import FOLDS, NEW, Batch, Observations, Viewpoint


@dataclass(frozen=True)
class Training:
    """All arrays have an entry for every row of the table. Only `rows` outlives the fit."""

    rows: TrainingRows
    view: Viewpoint
    lends: np.ndarray  # Whether others learn from a row: it is the first of its observation.
    target: Target | None  # At those rows, their observation's.
    weights: np.ndarray | None
    rule: CopyRule | None

    @classmethod
    def of(
        cls,
        reader: LocationReader,
        rows: Rows,
        target: Target | None = None,
        columns: np.ndarray | None = None,
        *,
        groups: Hashable = None,
        time: Hashable = None,
        gap: Any = 0,
        sample_weight: Any = None,
        y: Any = None,
        without_target: CopyRule | None = None,
        n_folds: int = FOLDS,
        only_located: bool = False,
    ) -> "Training":
        """Read a table whose rows are later recognised by their place and their (n, k) `columns`.

        Rows with no target, no time or a weight of 0 take no part, and are encoded as new rows. Rows with no
        location do, unless `only_located`. An encoder that learns no target may still give `y`, which shows
        the copies; with neither, rows that agree in `columns` are copies under the rule `without_target`.
        """
        table, n = rows.table, len(rows.table)
        timeline = None if time is None else Timeline.of(table, time)
        if timeline is None and gap not in (0, "0"):
            raise ValueError(f"gap={gap!r} needs time=, the name of a column of dates.")
        wait = timeline.duration(gap, "gap") if timeline else 0.0
        times, weights = read_times(timeline, table), read_weights(sample_weight, n)
        labels = target.values if target else read_labels(y, n)
        used = _taking_part(rows, labels, times, weights)
        used = used & rows.present if only_located else used
        at: Any = slice(None) if used.all() else np.flatnonzero(used)

        grid = PlaceGrid.of(rows.locations)
        places = grid.keys_of_all(rows)
        listed = sketched(np.empty((n, 0)) if columns is None else columns, times)
        sketches = sketch(listed, column_weights := sketch_weights(listed))
        named = None if groups is None else Groups.of(groups, Groups.sizes(table, groups, used), n_folds)
        group = named.read(table) if named else None

        rule, shared = without_target, None
        if labels is not None:
            rule = _rule(
                table, describing_columns(table, (*reader.source, groups)), grid, places, labels, times, at
            )
        if rule:
            # Rows with no location, and tables with no target, have only their columns to go by.
            own = sketches[0] if listed else None
            unplaced = (
                None if len(rows) == n else np.where(rows.present, 0, np.arange(n) if own is None else own)
            )
            shared = shared_key(rule, table, labels, at, times, own if labels is None else None, unplaced)
        amounts = target.values[at] if target and target.classes is None else None
        seen = observe(grid, places[at], n_folds, rule, shared, None if group is None else group[at], amounts)

        own_rows = np.arange(n, dtype=np.int32)
        observations = _spread(own_rows[at][seen.originals] if rule else own_rows[at], at, own_rows)
        lends, folds = _spread(seen.lends, at, used), _spread(seen.folds, at, np.full(n, n_folds, np.int8))
        if named and group is not None:
            folds = named.override(folds, np.where(used, group, NEW))
            if not (lends & rows.present).any():
                raise ValueError(
                    f"Every row has copies in other groups of {groups!r}. Drop them, or groups=."
                )
        kept = TrainingRows(
            grid,
            places,
            observations,
            folds,
            n_folds,
            column_weights,
            sketches[0],
            named,
            group,
            timeline,
            times,
            wait,
        )
        view = Viewpoint(own_rows, observations, folds, n_folds, group, times, wait)
        if not isinstance(at, slice):
            view = kept.viewpoint(Probe.of(rows, sketches), own_rows, group, times)
        if target:
            # Only the classes of the rows that take part are classes.
            part = (
                Target(seen.amounts, None)
                if seen.amounts is not None
                else target
                if used.all()
                else target.take(used)
            )
            target = Target(_spread(part.values, at, np.full(n, np.nan)), part.classes)
        return cls(kept, view, lends, target, weights, rule)

    def only(self, chosen: np.ndarray) -> "Training":
        """The same table, in which others learn only from the chosen rows. The classes stay."""
        return replace(self, lends=self.lends & chosen)

    def observations(self, rows: Rows | None, columns: np.ndarray) -> Observations:
        """What to learn from among these rows; or among all, with NaN for their places."""
        chosen = self.lends if rows is None else self.lends & rows.present
        at = slice(None) if chosen.all() else chosen
        target = self.target and Target(self.target.values[at], self.target.classes)
        weights = None if self.weights is None else self.weights[at] / self.weights[at].mean()
        if rows is None:
            places = Locations("planar", xy=tuple(np.full((2, np.count_nonzero(chosen)), np.nan)))
        else:
            places = rows.take(rows.select(chosen)).locations
        return Observations(places, columns[at], self.view.take(at), target, weights)


def batch_of(rows: Rows, columns: np.ndarray, view: Viewpoint) -> Batch:
    """The rows that have a location, from the columns and the viewpoint of their whole table."""
    return Batch(
        rows.locations, rows.select(columns), view if len(rows) == len(view) else view.take(rows.present)
    )


def read_weights(sample_weight: Any, n: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight, "sample_weight")
    if weights.shape != (n,):
        raise ValueError(
            f"X has {n:,} rows, but sample_weight has the shape {weights.shape}. Give one for each."
        )
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise RowError(bad[0], f"has the sample_weight {weights[bad[0]]:g}. Weights are numbers from 0 up.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero, so there is nothing to fit.")
    return weights


def read_labels(y: Any, n: int) -> np.ndarray | None:
    """Any `y` that a pipeline hands on, if it has one value for each row."""
    labels = None if y is None else np.asarray(y)
    return labels.ravel() if labels is not None and labels.size == n else None


def _taking_part(
    rows: Rows, labels: np.ndarray | None, times: np.ndarray | None, weights: np.ndarray | None
) -> np.ndarray:
    used = np.ones(len(rows.table), bool)
    for needed, values in {"a target": labels, "a time": times, "a weight": weights}.items():
        if values is not None:
            used &= values > 0 if values is weights else ~pd.isna(values)
            if not (used & rows.present).any():
                raise ValueError(f"No row has both a location and {needed}, so there is nothing to fit.")
    return used


def _rule(
    table: Table,
    names: list[Hashable],
    grid: PlaceGrid,
    places: np.ndarray,
    labels: np.ndarray,
    times: np.ndarray | None,
    at: np.ndarray | slice,
) -> CopyRule | None:
    rows = sample_blocks(places[at])
    rows = rows if isinstance(at, slice) else at[rows]
    when = None if times is None else value_keys(times[rows])
    return find_rule(
        grid, places[rows], value_keys(labels[rows]), when, lambda some: column_keys(table, names, rows[some])
    )


def _spread(values: np.ndarray, at: np.ndarray | slice, elsewhere: np.ndarray) -> np.ndarray:
    if isinstance(at, slice):
        return values
    whole = elsewhere.copy()
    whole[at] = values
    return whole
