"""Finding all of a row's places."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.earth.crs import read_crs
from geovane._core.errors import as_list
from geovane._core.inputs.distant import warn_if_distant
from geovane._core.inputs.location_columns import candidate_sources, stem
from geovane._core.inputs.reader import LocationReader, Rows, distinct_sources, warn_missing
from geovane._core.inputs.table import Table

MAX_PLACES = 10


@saved("row-place")
@dataclass(frozen=True)
class Place:
    """One of a row's places, and the start of its features' names if there are several."""

    reader: LocationReader
    label: str


def find_places(table: Table, location: Any, crs: Any, used: np.ndarray) -> tuple[list[Place], list[Rows]]:
    """The places that any of the `used` rows has."""
    sources: list[Any] = [location]
    if location is None:
        sources = distinct_sources(table, read_crs(crs)) or [None]
    elif any(isinstance(one, tuple | list) for one in as_list(location)):
        sources = list(location)
    if len(sources) > MAX_PLACES:
        raise ValueError(
            f"A row has {len(sources):,} places; the limit is {MAX_PLACES}. Choose some with location=."
        )
    found = [LocationReader.fit(table, source, crs, quiet=True) for source in sources]
    found = [(reader, rows) for reader, rows in found if (rows.present & used).any()]
    if not found:
        needs = "a location" if used.all() else "both a location and a target"
        raise ValueError(f"None of the {len(table):,} rows has {needs}, so there is nothing to fit.")
    places = [Place(reader, stem(reader.source) or f"place{at + 1}") for at, (reader, _) in enumerate(found)]
    return places, _counted([rows for _, rows in found])


def read_places(places: list[Place], table: Table) -> list[Rows]:
    found = _counted([place.reader.read(table, quiet=True) for place in places])
    for place, rows in zip(places, found, strict=True):
        warn_if_distant(place.reader, rows.locations)
    return found


def location_columns(table: Table, places: list[Place], all_places: bool) -> set[Hashable]:
    """Other geometries are no use as text, and columns that only repeat a geometry are none as numbers."""
    others = [source for source in candidate_sources(table) if all_places or len(source) == 1]
    return {name for source in (*others, *(place.reader.source for place in places)) for name in source}


def _counted(places: list[Rows]) -> list[Rows]:
    if any(len(rows) < len(rows.present) for rows in places):
        whole = np.all([rows.present for rows in places], axis=0)
        warn_missing(int(np.count_nonzero(~whole)), "Their features come from their other columns.")
    return places
