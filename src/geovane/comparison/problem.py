"""The table and the target of a comparison, read and checked once."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from narwhals import dependencies
from sklearn.utils import _safe_indexing

from geovane._core.earth.crs import read_crs
from geovane._core.errors import GeovaneWarning, RowError
from geovane._core.inputs.location_columns import Source, candidate_sources, named_source, stem
from geovane._core.inputs.reader import LocationReader, Rows, distinct_sources, only_source
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import Target, read_target, refuse_giveaway
from geovane.columns.kinds import kind_of
from geovane.columns.plan import ColumnPlan
from geovane.validation.training import read_weights

MIN_ROWS = 30
MAX_CLASSES = 100  # Boosting grows a tree for each class at each step.


@dataclass(frozen=True)
class Place:
    """One of a row's locations."""

    name: str  # Such as "pickup". Empty where there is only one.
    keywords: dict[str, Any]  # What an encoder needs in order to find it.
    reader: LocationReader
    rows: Rows


@dataclass(frozen=True)
class Problem:
    """A row with a weight of 0 has no target here."""

    table: Table
    target: Target
    weights: np.ndarray | None
    name: str
    is_log: bool
    places: list[Place]
    columns: list[Hashable]  # Those that hold neither a location nor the groups.
    settings: dict[str, Any]  # For an encoder of the whole table: location, crs, groups and target_type.
    lines: list[str]  # Python that does to the user's `X` and `y` what is done here.

    @classmethod
    def read(
        cls, X: Any, y: Any, sample_weight: Any, log_target: bool, target_type: str, **settings: Any
    ) -> Self:
        table, location, crs = Table(X), settings["location"], settings["crs"]
        target = read_target(y, table, "regression" if log_target and target_type == "auto" else target_type)
        (name,) = Table(y).names
        name, lines = name if isinstance(name, str) and name else "the target", []
        if (weights := read_weights(sample_weight, len(table))) is not None:
            target = Target(np.where(weights > 0, target.values, np.nan), target.classes)
        if not target.known.all():
            lines += _dropping_lines(table, target, weights is not None)
        if log_target:
            target, name = _logarithm(target), f"log10 of {name}"
            lines.append("y = np.log10(np.asarray(y, float))")

        sources, columns = _split_columns(table, location, crs)
        if settings["groups"] is not None:
            table.column(settings["groups"])
            columns = [column for column in columns if column != settings["groups"]]
        places = []
        for source in sources:
            if several := len(sources) > 1:
                location = source if len(source) > 1 else source[0]
            found = LocationReader.fit(table, source, crs, quiet=True)
            places.append(Place(stem(source) if several else "", {"location": location, "crs": crs}, *found))
        _check_target(target, places[0].rows)
        refuse_giveaway(table, columns, target)
        # A fault that a fold found would have the fold's row number.
        with warnings.catch_warnings(action="ignore", category=GeovaneWarning):
            ColumnPlan.fit(table, columns, target.known)
        settings["target_type"] = target.kind
        return cls(table, target, weights, name, log_target, places, columns, settings, lines)

    def take(self, rows: np.ndarray) -> Self:
        if len(rows) == len(self.table):
            return self
        table = Table(_safe_indexing(self.table.native, rows))
        places = [replace(place, rows=place.reader.read(table, quiet=True)) for place in self.places]
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, table=table, target=self.target.take(rows), weights=weights, places=places)

    @cached_property
    def categories(self) -> dict[Hashable, int]:
        """The number of values in each of the other columns that holds text."""
        texts = [name for name in self.columns if kind_of(self.table, name)[0] == "text"]
        return {name: len(self.table.categories(name)[1]) for name in texts}

    @property
    def location_columns(self) -> list[Hashable]:
        return [name for name in self.table.names if name not in (*self.columns, self.settings["groups"])]


def with_columns_of(X: Any, other: Any, names: list[Hashable]) -> Any:
    """A copy of a table, in which the named columns are those of another with as many rows."""
    if dependencies.is_polars_dataframe(X):
        return X.with_columns(other.select(names))
    if dependencies.is_pyarrow_table(X):
        return X.from_arrays([(other if n in names else X)[n] for n in X.column_names], schema=X.schema)
    X = X.copy()
    for name in names:
        if isinstance(X, pd.DataFrame):
            X[name] = other[name].array
        else:
            X[:, name] = other[:, name]
    return X


def _dropping_lines(table: Table, target: Target, weighted: bool) -> list[str]:
    some = "[known]" if isinstance(table.native, pd.DataFrame | np.ndarray) else ".filter(known)"
    # Gaps leave booleans as objects, which scikit-learn doesn't take for classes.
    y = "np.asarray(y)[known]" if target.classes is None else "np.array(np.asarray(y)[known].tolist())"
    return [
        "known = pd.notna(np.asarray(y))" + " & (np.asarray(sample_weight) > 0)" * weighted,
        f"X, y = X{some}, {y}",
        *["sample_weight = np.asarray(sample_weight)[known]"] * weighted,
    ]


def _logarithm(target: Target) -> Target:
    if target.classes is not None:
        raise ValueError("Classes have no logarithm. Leave out log_target=, or make the target an amount.")
    if (bad := np.flatnonzero(target.values <= 0)).size:
        raise RowError(
            bad[0],
            f"has the target {target.values[bad[0]]:g}, which has no logarithm ({len(bad):,} in all are 0 or "
            "less). Leave those targets empty, or leave out log_target=.",
        )
    return Target(np.log10(target.values), None)


def _split_columns(table: Table, location: Any, crs: Any) -> tuple[list[Source], list[Hashable]]:
    """The table's locations, and its other columns."""
    crs = read_crs(crs)
    if location is None:
        sources = distinct_sources(table, crs) or [only_source(table, crs)]
        taken = candidate_sources(table)
    else:
        sources = [named_source(table, location)]
        taken = sources + [source for source in candidate_sources(table) if len(source) == 1]
    return sources, [name for name in table.names if not any(name in source for source in taken)]


def _check_target(target: Target, rows: Rows) -> None:
    if (usable := np.count_nonzero(target.known & rows.present)) < MIN_ROWS:
        raise ValueError(
            f"A comparison needs {MIN_ROWS} or more rows with a location and a target, not {usable}."
        )
    if np.nanmin(target.values) == np.nanmax(target.values):
        raise ValueError("Every row has the same target, so there is nothing to predict.")
    if target.classes is not None and len(target.classes) > MAX_CLASSES:
        raise ValueError(
            f"The target has {len(target.classes):,} classes; a comparison takes at most {MAX_CLASSES}. "
            "Merge the rare ones or, if they are amounts, pass target_type='regression'."
        )
