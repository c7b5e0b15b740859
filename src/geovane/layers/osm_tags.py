"""What OpenStreetMap's tags say about an object: its classes, its measures, and whether it is an area."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

Tags = tuple[tuple[str, str], ...]

DEFAULT_KEYS = (
    "aeroway",
    "amenity",
    "barrier",
    "building",
    "craft",
    "healthcare",
    "highway",
    "historic",
    "landuse",
    "leisure",
    "man_made",
    "military",
    "natural",
    "office",
    "power",
    "public_transport",
    "railway",
    "shop",
    "sport",
    "tourism",
    "water",
    "waterway",
)

# A closed way with one of these keys is a line, except with the values listed.
_LINES_EXCEPT = {
    "aerialway": {"station"},
    "barrier": set(),
    "highway": {"platform", "rest_area", "services"},
    "railway": {"platform", "roundhouse", "station", "turntable"},
    "route": set(),
    "waterway": {"boatyard", "dam", "dock", "fuel", "riverbank"},
}
# With any other key it is an area, except with the values listed.
_AREAS_EXCEPT = {
    "aeroway": {"jet_bridge", "parking_position", "runway", "taxilane", "taxiway"},
    "historic": {"citywalls"},
    "leisure": {"slipway", "track"},
    "man_made": {"cutline", "dyke", "embankment", "pipeline"},
    "natural": {"arete", "cliff", "coastline", "ridge", "tree_row", "valley"},
    "power": {"cable", "line", "minor_line"},
}

# Tags that hold a quantity, by the last part of their key: "building:levels" is one.
_MEASURES = frozenset(
    "beds capacity circumference depth diameter ele flats floors height lanes layer length levels maxheight "
    "maxspeed maxweight min_height min_level population rooms seats voltage width".split()
)
# To OpenStreetMap's default units, which are metres, km/h and tonnes.
_UNITS = {
    "": 1,
    "m": 1,
    "km/h": 1,
    "t": 1,
    "cm": 0.01,
    "km": 1000,
    "ft": 0.3048,
    "'": 0.3048,
    "mph": 1.609344,
}
_QUANTITY = re.compile(r"""(-?\d+(?:\.\d+|,\d\d?)?) *([a-z/']*) *(?:(?<=')(\d+)")?""")


def is_measure(key: str) -> bool:
    return key.rpartition(":")[2] in _MEASURES


@lru_cache(maxsize=4096)
def quantity(text: str | None) -> float:
    """A tag's number in OpenStreetMap's default unit, or NaN if it holds anything else.

    >>> quantity("12,5 m"), quantity("10 ft"), quantity("2;3")
    (12.5, 3.048, nan)
    """
    if not (found := _QUANTITY.fullmatch((text or "").strip().lower())):
        return math.nan
    number, unit, inches = found.groups("0")
    return float(number.replace(",", ".")) * _UNITS.get(unit, math.nan) + 0.0254 * int(inches)


def classes_of(tags: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """`key` and `key=value` for each tag. A semicolon parts several values, and "no" denies the key.

    >>> classes_of([("shop", "pet; toys"), ("building", "no")])
    ('shop', 'shop=pet', 'shop=toys')
    """
    pairs = {(key, value.strip()) for key, values in tags for value in values.split(";")}
    return tuple(sorted({name for k, v in pairs if v not in ("", "no") for name in (k, f"{k}={v}")}))


@lru_cache(maxsize=4096)
def split_closed(tags: Tags, area: str | None) -> tuple[Tags, Tags]:
    """A closed way's tags that describe its outline, and those that describe its inside.

    A walled garden is both: the wall is a line, and the garden an area.
    """
    if area in ("yes", "no"):
        return ((), tags) if area == "yes" else (tags, ())
    lines = tuple(tag for tag in tags if _is_line(*tag))
    return lines, tuple(tag for tag in tags if tag not in lines)


def _is_line(key: str, value: str) -> bool:
    return value not in _LINES_EXCEPT[key] if key in _LINES_EXCEPT else value in _AREAS_EXCEPT.get(key, ())
