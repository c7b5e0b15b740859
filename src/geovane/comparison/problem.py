"""The table and the target of a comparison, read and checked once."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from geovane._core.earth.crs import read_crs
from geovane._core.errors import RowError
from geovane._core.inputs.location_columns import Source, candidate_sources, named_source, stem
from geovane._core.inputs.reader import LocationReader, Rows, distinct_sources, only_source
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import Target, read_target, refuse_giveaway

MIN_ROWS = 30
MAX_CLASSES = 100  # Boosting grows a tree for each class at each step.


@dataclass(frozen=True)
class Place:
    """One of a row's locations."""

    name: str  # Such as "pickup". Empty where there is only one.
    keywords: dict[str, Any]  # What an encoder needs in order to find it.
    rows: Rows


@dataclass(frozen=True)
class Problem:
    """The rows that have a target."""

    table: Table
    target: Target
    name: str
    places: list[Place]
    columns: list[Hashable]  # Those that hold no location.
    lines: list[str]  # Python that does to the user's `X` and `y` what was done here.

    @classmethod
    def read(cls, X: Any, y: Any, log_target: bool, target_type: str, location: Any, crs: Any) -> "Problem":
        table = Table(X)
        target = read_target(y, table, "regression" if log_target and target_type == "auto" else target_type)
        (name,) = Table(y).names
        name, lines = name if isinstance(name, str) and name else "the target", []
        if log_target:
            target, name = _logarithm(target), f"log10 of {name}"
            lines.append("y = np.log10(np.asarray(y, float))")

        sources, columns = _split_columns(table, location, crs)
        # Reading the whole table first gives errors the user's own row numbers.
        places = _read_places(table, sources, location, crs)
        _check_target(target, places[0].rows)
        if not target.known.all():
            known = np.flatnonzero(target.known)
            table, target = Table(_safe_indexing(table.native, known)), target.take(known)
            places = _read_places(table, sources, location, crs)
            some = "[known]" if isinstance(table.native, pd.DataFrame | np.ndarray) else ".filter(known)"
            lines += ["known = pd.notna(np.asarray(y))", f"X, y = X{some}, np.asarray(y)[known]"]
        refuse_giveaway(table, columns, target, columns)
        return cls(table, target, name, places, columns, lines)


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


def _read_places(table: Table, sources: list[Source], location: Any, crs: Any) -> list[Place]:
    places = []
    for source in sources:
        if several := len(sources) > 1:
            location = source if len(source) > 1 else source[0]
        _, rows = LocationReader.fit(table, source, crs, quiet=True)
        places.append(Place(stem(source) if several else "", {"location": location, "crs": crs}, rows))
    return places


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
