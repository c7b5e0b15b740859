"""Finding the columns that hold a table's locations."""

import re
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np
import shapely

from geovane._core.errors import as_list
from geovane._core.inputs.table import Table

# One geometry column, or an x column and a y column.
Source = tuple[Hashable, ...]

_DEGREES = {"lon": 0, "lng": 0, "long": 0, "longitude": 0, "lat": 1, "latitude": 1}
_PROJECTED = {"x": 0, "easting": 0, "y": 1, "northing": 1}
_GEOMETRY = {"geometry", "geom", "wkt", "wkb"}
_JOINED = re.compile(rf"(.+?)({'|'.join(sorted(_DEGREES, key=len, reverse=True))})")
_HEMISPHERES = {"n", "e", "north", "east"}
# Beside a place, `lat_error` and `lon_error` are not another.
_NOT_PLACES = set(
    "error err accuracy acc uncertainty precision sd std sigma accel acceleration speed velocity "
    "diff delta offset sin cos rad radians".split()
)
_SHAPE_TEXT = re.compile(r"\s*(0[01][0-9a-f]{8}|(srid=|(multi)?(point|line|polygon)|geometryc).*[(y])", re.I)


@lru_cache(maxsize=4096)
def _words(name: Hashable) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", str(name))
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def _axis(name: Hashable, axes: dict[str, int]) -> tuple[int, tuple[str, ...]] | None:
    """The axis that a name stands for, and its other words: `pickup_lon` gives (0, ("pickup",))."""
    words = _words(name)
    if axes.keys().isdisjoint(words) and words and (joined := _JOINED.fullmatch(words[-1])):
        words = (*words[:-1], *joined.groups())  # Such as the US Census's INTPTLAT.
    # "long" is also an everyday word, so any other name of an axis goes first.
    found = sorted((word for word in words if word in axes), key=lambda word: word == "long")
    if not found:
        return None
    at = words.index(found[0])
    return axes[found[0]], words[:at] + tuple(word for word in words[at + 1 :] if word not in _HEMISPHERES)


def _pairs(names: tuple[Hashable, ...], axes: dict[str, int]) -> list[Source]:
    by_stem: dict[tuple[str, ...], tuple[list[Hashable], list[Hashable]]] = {}
    for name in names:
        if found := _axis(name, axes):
            by_stem.setdefault(found[1], ([], []))[found[0]].append(name)
    pairs = {(x, y): words for words, (xs, ys) in by_stem.items() for x in xs for y in ys}
    return [pair for pair, words in pairs.items() if _NOT_PLACES.isdisjoint(words)]


def is_degrees(source: Source) -> bool:
    """Whether the columns are named as a longitude and a latitude."""
    return [found and found[0] for found in (_axis(name, _DEGREES) for name in source)] == [0, 1]


def stem(source: Source) -> str:
    """What tells one of a row's places from another: "pickup" for `pickup_lon` and `pickup_lat`."""
    if not isinstance(source[0], str):
        return ""
    if len(source) == 1:
        return "_".join(word for word in _words(source[0]) if word not in _GEOMETRY)
    found = _axis(source[0], _DEGREES | _PROJECTED)
    return "_".join(found[1]) if found else str(source[0])


def named_source(table: Table, location: Any) -> Source:
    """The columns that `location=` names, x first."""
    source = tuple(as_list(location))
    if len(source) not in (1, 2) or len(set(source)) < len(source):
        raise ValueError(f"location must name a geometry column or two coordinate columns, not {location!r}.")
    for name in source:
        table.column(name)
    if len(source) == 1:
        return source
    first, second = (
        found and found[0] for found in (_axis(n, _DEGREES) or _axis(n, _PROJECTED) for n in source)
    )
    if first is not None and first == second:
        raise ValueError(f"location={location!r} names the same axis twice. Give one column for each axis.")
    return source[::-1] if first == 1 or second == 0 else source


def candidate_sources(table: Table) -> list[Source]:
    """Every column or pair of columns that looks like a location."""
    geometries: list[Source] = [
        (name,)
        for name in table.names
        if table.declares_geometry(name)
        or (_GEOMETRY.intersection(_words(name)[-1:]) and _may_hold_shapes(table, name))
    ]
    return (
        geometries + _pairs(table.names, _DEGREES)
        or [(name,) for name in table.names if _starts_with_shape(table, name)]
        or _pairs(table.names, _PROJECTED)
        or _whole_table(table)
    )


def _may_hold_shapes(table: Table, name: Hashable) -> bool:
    """Whether a column with a geometry's name holds more than numbers or, like `road_geometry`, words."""
    if table.is_numeric(name):
        return False
    first = np.asarray(table.column(name)[:16], dtype=object)
    texts = [value for value in first if isinstance(value, str) and value.strip()]
    return len(_words(name)) == 1 or not texts or any(map(_SHAPE_TEXT.match, texts))


def _starts_with_shape(table: Table, name: Hashable) -> bool:
    return not table.is_numeric(name) and bool(
        shapely.is_geometry(np.asarray(table.column(name)[:16], dtype=object).copy()).any()
    )


def _whole_table(table: Table) -> list[Source]:
    """A table so narrow that it can only be a location."""
    if len(table.names) == 1 and not (len(table) and table.is_numeric(table.names[0])):
        return [table.names]
    if len(table.names) == 2 and not any(isinstance(name, str) for name in table.names):
        return [table.names]
    return []
