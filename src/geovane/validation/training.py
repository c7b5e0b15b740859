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
from geovane._kernels.keys import NOWHERE, deal
from geovane.validation.copies import Columns, CopyRule, find_rule, sample_blocks
from geovane.validation.places import PlaceGrid, combined, first_of, value_keys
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
from geovane.validation.viewpoint import FOLDS, Batch, Observations, Viewpoint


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
    ) -> "Training":
        """Read a table whose rows are later recognised by their place and their (n, k) `columns`.

        Rows with no target, no time or a weight of 0 take no part, and are encoded as new rows. Rows with no
        location do take part. An encoder that learns no target may still give `y`, to show the copies; with
        neither, rows that agree in `columns` are copies under the rule `without_target`.
        """
        table, n = rows.table, len(rows.table)
        columns = np.empty((n, 0)) if columns is None else columns
        timeline = None if time is None else Timeline.of(table, time)
        times, weights = read_times(timeline, table), read_weights(sample_weight, n)
        used = taking_part(n, target, times, weights)
        if not (used & rows.present).any():
            needs = " and ".join(
                name for name, one in (("a target", target), ("a time", times)) if one is not None
            )
            raise ValueError(
                f"No row has both a location and {needs or 'a weight'}, so there is nothing to fit."
            )
        grid, places = PlaceGrid.of(rows.locations), np.full(n, NOWHERE)
        places[rows.present if len(rows) < n else slice(None)] = grid.keys(rows.locations)
        column_weights = sketch_weights(sketched(columns, times))
        sketches = sketch(sketched(columns, times), column_weights)

        labels = target.values if target else _labels(y, n)
        at = slice(None) if used.all() else np.flatnonzero(used)
        copies = _Copies(table, grid, places, labels, times, sketches[0], (*reader.source, groups), at)
        rule = without_target if labels is None else copies.rule()
        observations, folds = np.arange(n, dtype=np.int32), np.full(n, n_folds, np.int8)
        originals, folds[at] = observe(grid, places[at], rule, copies.shared(rule), n_folds)
        observations[at] = observations[at][originals]
        lends = used & (observations == np.arange(n, dtype=np.int32))

        named = group = None
        if groups is not None:
            named = Groups.of(groups, Groups.sizes(table, groups, used), n_folds)
            group = named.read(table)
            folds = np.where(used & (group >= 0), named.folds[group], folds)
            # Whoever saw an observation with copies in several groups would see their own group's target.
            lends[observations[group != group[observations]]] = False
            if not (lends & rows.present).any():
                raise ValueError(
                    f"Every row has copies in other groups of {groups!r}. Drop them, or groups=."
                )
        if timeline is None and not (isinstance(gap, int | float) and gap == 0):
            raise ValueError(f"gap={gap!r} needs time=, the name of a column of dates.")
        wait = timeline.duration(gap, "gap") if timeline else 0.0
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
        own = np.arange(n, dtype=np.int32)
        if isinstance(at, slice):
            view = Viewpoint(own, observations, folds, n_folds, group, times, wait)
        else:
            view = kept.viewpoint(Probe.of(rows, sketches), own, group, times)
        target = target and _pooled(target, used, observations if rule else None)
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


def taking_part(
    n: int, target: Target | None, times: np.ndarray | None, weights: np.ndarray | None
) -> np.ndarray:
    used = target.known if target else np.ones(n, bool)
    used = used if times is None else used & ~np.isnan(times)
    return used if weights is None else used & (weights > 0)


def observe(
    grid: PlaceGrid, places: np.ndarray, rule: CopyRule | None, shared: np.ndarray | None, n_folds: int
) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each row's observation, and its fold."""
    originals = rule.originals(grid, places, shared) if rule else np.arange(len(places), dtype=np.int32)
    folds = np.empty(len(places), np.int8)
    deal(places, first_of(places), originals, n_folds, folds)
    return originals, folds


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


def column_keys(table: Table, names: Any, rows: Any) -> Columns:
    """Some rows of some columns as int64 keys."""
    return {name: value_keys(np.asarray(table.column(name))[rows]) for name in names}


@dataclass(frozen=True)
class _Copies:
    """A table's part in finding and applying a `CopyRule`, among the rows `at`."""

    table: Table
    grid: PlaceGrid
    places: np.ndarray
    labels: np.ndarray | None
    times: np.ndarray | None
    sketches: np.ndarray
    ignored: tuple[Hashable, ...]
    at: Any

    def rule(self) -> CopyRule | None:
        assert self.labels is not None
        rows = sample_blocks(self.places[self.at])
        rows = rows if isinstance(self.at, slice) else self.at[rows]
        rows = rows[~pd.isna(self.labels[rows])]
        names = [
            name
            for name in self.table.names
            if name not in self.ignored and not self.table.declares_geometry(name)
        ]
        times = None if self.times is None else value_keys(self.times[rows])
        return find_rule(
            self.grid,
            self.places[rows],
            value_keys(self.labels[rows]),
            times,
            lambda some: column_keys(self.table, names, rows[some]),
        )

    def shared(self, rule: CopyRule | None) -> np.ndarray | None:
        """A key of all that copies agree in, beside their place."""
        if rule is None:
            return None
        keys = list(column_keys(self.table, rule.columns, self.at).values())
        keys += [
            value_keys(part[self.at])
            for part in (self.times, self.labels if rule.by_target else None)
            if part is not None
        ]
        # Rows with no location or no target have only their columns to go by.
        own = self.sketches.view(np.int64)[self.at] if len(self.sketches) else None
        if self.labels is None and own is not None:
            keys.append(own)
        if (nowhere := self.places[self.at] == NOWHERE).any():
            keys.append(np.where(nowhere, np.arange(len(nowhere)) if own is None else own, 0))
        return combined(*keys) if keys else None


def _labels(y: Any, n: int) -> np.ndarray | None:
    """Any `y` that a pipeline hands on, if it has one value for each row."""
    labels = None if y is None else np.asarray(y)
    return labels.ravel() if labels is not None and labels.size == n else None


def _pooled(target: Target, used: np.ndarray, observations: np.ndarray | None) -> Target:
    """The target with only the classes in use, and each set of copies' mean amount at its first row."""
    if target.classes is not None:
        if used.all():
            return target
        part, values = target.take(used), np.full(len(used), np.nan)
        values[used] = part.values
        return Target(values, part.classes)
    if observations is None:
        return target
    differences = np.where(used, target.values - target.values[observations], 0)
    sizes = np.maximum(np.bincount(observations, minlength=len(used)), 1)
    return Target(target.values + np.bincount(observations, differences, len(used)) / sizes, None)
