"""Finding the columns that hold a table's locations."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import shapely

from geovane._core.errors import as_list
from geovane._core.inputs.coordinate_names import GEOMETRY_WORDS, NOT_PLACES, Coordinate, coordinate, words
from geovane._core.inputs.coordinates import look_like_pairs
from geovane._core.inputs.geometries import spells_shape
from geovane._core.inputs.table import Table

# One column of geometries or of pairs, or else the columns of x and then as many of y: one each, or an
# angle's degrees, minutes, seconds and hemisphere.
Source = tuple[Hashable, ...]


def halves(source: Source) -> tuple[Source, Source]:
    return source[: len(source) // 2], source[len(source) // 2 :]


def is_degrees(source: Source) -> bool:
    """Whether the columns are named as a longitude and a latitude."""
    found = [coordinate(half[0]) for half in halves(source) if half]
    return [one and one.kind != "projected" and one.axis + 1 for one in found] == [1, 2]


def stem(source: Source) -> str:
    """What tells one of a row's places from another: "pickup" for `pickup_lon` and `pickup_lat`."""
    if not isinstance(source[0], str):
        return ""
    if len(source) == 1:
        return "_".join(word for word in words(source[0]) if word not in GEOMETRY_WORDS)
    found = [one.others for name in source if (one := coordinate(name))]
    if len(found) < len(source):
        return "_".join(found[0]) if coordinate(source[0]) else source[0]
    return "_".join(word for word in found[0] if all(word in others for others in found))


def named_source(table: Table, location: Any) -> Source:
    """The columns that `location=` names, x first."""
    source = tuple(as_list(location))
    in_parts = len(source) > 2 and source in _angles(source)
    if not in_parts and (len(source) not in (1, 2) or len(set(source)) < len(source)):
        raise ValueError(f"location must name a geometry column or two coordinate columns, not {location!r}.")
    for name in source:
        table.column(name)
    if len(source) != 2:
        return source
    first, second = (found and found.axis for found in map(coordinate, source))
    if first is not None and first == second:
        raise ValueError(f"location={location!r} names the same axis twice. Give one column for each axis.")
    return source[::-1] if first == 1 or second == 0 else source


def candidate_sources(table: Table) -> list[Source]:
    """Every column or set of columns that looks like a location."""
    by_name = sources_by_name(table)
    by_value: list[Source] = [
        (name,) for name in table.names if (name,) not in by_name and _holds_locations(table, name)
    ]
    if any(is_filled(table, source) for source in by_name):
        return by_name + by_value
    # Beside a location, `x` and `y` may be anything, such as the target.
    return by_name + by_value + _pairs(table.names, "projected") or _last_resort(table)


def is_filled(table: Table, source: Source) -> bool:
    return bool(table.first_values(source[0]))


def sources_by_name(table: Table) -> list[Source]:
    """The locations that their types or names make plain."""
    geometries: list[Source] = [
        (name,)
        for name in table.names
        if table.declares_geometry(name) or (_names_geometry(name) and _may_hold_shapes(table, name))
    ]
    return geometries + _in_degrees(table.names)


def names_location(names: Iterable[Hashable]) -> bool:
    """Whether these would be recognised as the header of a table with locations."""
    names = tuple(names)
    return any(map(_names_geometry, names)) or bool(_in_degrees(names) or _pairs(names, "projected"))


def _names_geometry(name: Hashable) -> bool:
    return not GEOMETRY_WORDS.isdisjoint(words(name)[-1:])


def _in_degrees(names: Source) -> list[Source]:
    angles = _angles(names)
    taken = {name for source in angles for name in source}
    return _pairs(tuple(name for name in names if name not in taken), "degrees") + angles


def _of_kind(names: Source, kind: str) -> dict[Hashable, Coordinate]:
    found = ((name, coordinate(name)) for name in names)
    return {
        name: one for name, one in found if one and one.kind == kind and NOT_PLACES.isdisjoint(one.others)
    }


def _pairs(names: Source, kind: str) -> list[Source]:
    """Names that differ in their axis alone, and then those that differ in words for it too: `x_lon`."""
    left = _of_kind(names, kind)
    pairs: list[Source] = []
    for key in ("others", "place"):
        groups: dict[Any, tuple[list[Hashable], list[Hashable]]] = defaultdict(lambda: ([], []))
        for name, one in left.items():
            groups[getattr(one, key)][one.axis].append(name)
        for xs, ys in groups.values():
            # Of several names, `lat` goes with `lon` and `latitude` with `longitude`. Ties are rivals.
            unlike = {(x, y): abs(len(str(x)) - len(str(y)) - 0.5) for x in xs for y in ys}
            while unlike:
                best = [pair for pair, distance in unlike.items() if distance == min(unlike.values())]
                pairs += best
                unlike = {
                    pair: d for pair, d in unlike.items() if all({*pair}.isdisjoint(one) for one in best)
                }
        paired = {name for pair in pairs for name in pair}
        left = {name: one for name, one in left.items() if name not in paired}
    return pairs


def _angles(names: Source) -> list[Source]:
    """Locations whose degrees, minutes, seconds or hemispheres each have a column."""
    groups: dict[Any, tuple[dict[Any, Hashable], ...]] = defaultdict(lambda: ({}, {}))
    for name, one in _of_kind(names, "degrees").items():
        part = one.part or ("max" if one.others[-1:] == ("max",) else None)
        groups[one.others[:-1] if part else one.others][one.axis][part] = name
    angles: list[Source] = []
    for x, y in groups.values():
        shared = x.keys() & y.keys()
        # Without degrees, or beside `lat_max`, `lat_min` is the edge of a box.
        if {"degrees", "minutes"} <= shared and "max" not in shared:
            parts: list[Any] = ["degrees", "minutes", "seconds", "hemisphere"]
        else:
            parts = ["degrees" if "degrees" in shared else None, "hemisphere"]
        if parts[0] in shared and parts[1] in shared:
            angles.append(tuple(axis[part] for axis in (x, y) for part in parts if part in shared))
    return angles


def _may_hold_shapes(table: Table, name: Hashable) -> bool:
    """Whether a column with a geometry's name holds more than numbers or, like `road_geometry`, words."""
    if table.is_numeric(name):
        return False
    texts = [value for value in table.first_values(name) if isinstance(value, str)]
    return len(words(name)) == 1 or not texts or any(map(spells_shape, texts))


def _holds_locations(table: Table, name: Hashable) -> bool:
    if table.is_numeric(name) or not (values := table.first_values(name)):
        return False
    if any(isinstance(value, shapely.Geometry) for value in values):
        return True
    if 2 * sum(map(spells_shape, values)) > len(values):
        return True
    hinted = re.search("co+rd|koord|loca|point|posi|geo|gps|lat.*l[on]|l[on].*lat", str(name).lower())
    return look_like_pairs(values, decimals=1 if hinted else 3)


def _last_resort(table: Table) -> list[Source]:
    """A table so narrow that it can only be a location, or words like "Breite" that are all there is."""
    if len(table.names) == 1 and not (len(table) and table.is_numeric(table.names[0])):
        return [table.names]
    if len(table.names) == 2 and not any(isinstance(name, str) for name in table.names):
        return [table.names]
    # A building's length and width are seldom given to a thousandth.
    return [
        pair
        for pair in _pairs(table.names, "dimensions")
        if all(any(re.search(r"[.,]\d{3}", str(cell)) for cell in table.first_values(name)) for name in pair)
    ]
