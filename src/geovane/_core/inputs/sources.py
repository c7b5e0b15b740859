"""Reading the columns of one location, in whichever form they have it."""

from collections.abc import Hashable

import numpy as np
import shapely

from geovane._core.earth.crs import PLANAR, WGS84, is_geographic, read_crs
from geovane._core.earth.locations import Locations
from geovane._core.errors import GeovaneWarning, RowError, warn
from geovane._core.inputs.coordinate_names import GEOMETRY_WORDS, coordinate, first_axis, words
from geovane._core.inputs.coordinates import look_like_pairs, parse_coordinates, parse_pairs
from geovane._core.inputs.geometries import is_geojson
from geovane._core.inputs.location_columns import Source, halves, is_degrees
from geovane._core.inputs.numbers import as_numbers, holds_numbers
from geovane._core.inputs.table import Table

# How numbers become x and y: "west" and "south" negate one, "x first" or "y first" orders a pair, and "e7"
# divides both by ten million, as Google's `latitudeE7` needs.
Conventions = tuple[str, ...]
NO_CRS = ""


def holds_pairs(table: Table, source: Source) -> bool:
    """Whether this is one column with both coordinates in each cell."""
    if len(source) > 1 or table.declares_geometry(source[0]):
        return False
    return look_like_pairs(table.first_values(source[0]))


def find_conventions(table: Table, source: Source, announce: bool = True) -> Conventions:
    """What the whole of a table shows. It is kept, since a later row alone may not show it."""
    if holds_pairs(table, source):
        (name,) = source
        shown = parse_pairs(table.cells(name), name)[2]
        axis = first_axis(name) if shown is None else shown
        if announce:
            first, second = ("longitude", "latitude") if axis == 0 else ("latitude", "longitude")
            remedy = " If it is the other way round, name the column lon_lat." * (axis is None)
            warn(GeovaneWarning(f"Column {name!r} was read with {first} first, then {second}.{remedy}"))
        return ("x first" if axis == 0 else "y first",)
    if not is_degrees(source):
        return ()
    if words(source[0])[-2:] == ("e", "7"):
        return ("e7",)
    return tuple(side for axis, side in enumerate(("west", "south")) if _is_negated(table, source, axis))


def _is_negated(table: Table, source: Source, axis: int) -> bool:
    """Whether a name like "Longitude (°W)" gives a hemisphere, and not a box's edge or a trip's start."""
    own, other = (coordinate(halves(source)[at][0]) for at in (axis, 1 - axis))
    if not own or not other or not own.has_side(negative=True) or own.others == other.others:
        return False
    rivals = (one for name in table.names if (one := coordinate(name)) and one != own)
    return not any(one.axis == axis and one.place == own.place and one.has_side(False) for one in rivals)


def read_source(table: Table, source: Source, crs: str | None, conventions: Conventions) -> Locations:
    """Every row's location. `crs` is for those that neither declare nor imply one; else `NO_CRS`."""
    if len(source) == 1 and not holds_pairs(table, source):
        shapes, found = read_shapes(table, source[0], crs)
        return Locations.of_shapes(shapes, found or NO_CRS)
    if len(source) == 1:
        first, second, _ = parse_pairs(table.cells(source[0]), source[0])
        x, y = (first, second) if "x first" in conventions else (second, first)
    else:
        angles = is_degrees(source) or bool(crs and is_geographic(crs))
        x, y = (
            _axis(table, half, sides if angles else None)
            for half, sides in zip(halves(source), ("EW", "NS"), strict=True)
        )
    if "e7" in conventions:
        x, y = x / 1e7, y / 1e7
    # A file that says "W" may have its minus signs too.
    x, y = -np.abs(x) if "west" in conventions else x, -np.abs(y) if "south" in conventions else y
    if len(source) == 1 or is_degrees(source):
        crs = _of_degrees(crs, x, y)
    return Locations(crs or NO_CRS, xy=(x, y))


def read_shapes(table: Table, name: Hashable, crs: str | None) -> tuple[np.ndarray, str | None]:
    """A geometry column, and the CRS that it declares, that its format implies, or else `crs`."""
    shapes, declared = table.geometries(name)
    if crs == PLANAR or declared or table.declares_geometry(name):
        return shapes, crs if crs == PLANAR else read_crs(declared) or crs
    first = table.first_values(name)[:1]
    if first and is_geojson(first[0]):
        return shapes, _of_degrees(crs, shapely.bounds(shapes))
    # Open-data portals publish points in degrees this way, under names such as "Location".
    if crs is None and first and isinstance(first[0], str) and is_unnamed_geometry(name):
        points = (shapely.get_type_id(shapes) <= 0).all()
        if points and not (np.abs(shapely.get_coordinates(shapes)) > (180, 90)).any():
            warn(GeovaneWarning(f"The points in column {name!r} were taken for degrees. If not, pass crs=."))
            return shapes, WGS84
    return shapes, crs


def is_unnamed_geometry(name: Hashable) -> bool:
    return isinstance(name, str) and GEOMETRY_WORDS.isdisjoint(words(name))


def _of_degrees(crs: str | None, *coordinates: np.ndarray) -> str:
    """A projected `crs` describes what is meant to be degrees only if its numbers are too large for them."""
    if crs and (crs == PLANAR or is_geographic(crs) or any((np.abs(one) > 360).any() for one in coordinates)):
        return crs
    return WGS84


def _axis(table: Table, names: Source, hemispheres: str | None) -> np.ndarray:
    """One coordinate, from its own column or from those of its parts."""
    if len(names) == 1:
        return _numbers(table, names[0], hemispheres)
    *parts, last = names
    lettered = (found := coordinate(last)) is not None and found.part == "hemisphere"
    degrees, *rest = (_numbers(table, name, hemispheres) for name in (parts if lettered else names))
    negative, angle = np.signbit(degrees), np.abs(degrees)
    for power, values in enumerate(rest, 1):
        if (wrong := np.abs(values) > 60).any():
            row = np.argmax(wrong)
            raise RowError(
                row, f"has {values[row]:g} in column {names[power]!r}, which should be at most 60."
            )
        negative, angle = negative | (values < 0), angle + np.abs(np.nan_to_num(values)) / 60**power
    if lettered:
        codes, texts = table.categories(last)
        if unclear := [text for text in texts if text[0].upper() not in "NESW+-"]:
            # O is west in Spanish and French, and east in German and Dutch.
            raise ValueError(f"Column {last!r} has the hemisphere {unclear[0]!r}. Write N, E, S or W.")
        negative |= np.array([*(text[0].upper() in "SW-" for text in texts), False])[codes]
    return np.where(negative, -angle, angle)


def _numbers(table: Table, name: Hashable, hemispheres: str | None) -> np.ndarray:
    values = np.asarray(table.column(name))
    if hemispheres and values.dtype.kind == "m":  # A spreadsheet takes 48:09:49 for a duration.
        return values / np.timedelta64(1, "h")
    if hemispheres and values.dtype.kind in "OUT" and not holds_numbers(values):
        return parse_coordinates(values, name, ".", hemispheres)
    return as_numbers(values, f"column {name!r}")
