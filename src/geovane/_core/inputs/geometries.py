"""Cells of WKT, WKB or GeoJSON as shapely objects."""

import json
import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geovane._core.errors import RowError
from geovane._core.garbage import collector_paused
from geovane._core.inputs.gaps import is_gap
from geovane._core.inputs.nesting import MAX_DEPTH, first_too_deep

_SRID = re.compile(r"\s*SRID=(\d{1,9});", re.IGNORECASE)
_TYPES = (
    "Point",
    "LineString",
    "Polygon",
    "MultiPoint",
    "MultiLineString",
    "MultiPolygon",
    "GeometryCollection",
)
_WKT = re.compile(
    rf"\s*(srid=\d+;)?\s*({'|'.join(_TYPES)})\s*[zm]*\s*(\([-+.\d\s(]|\([a-z]+\s*\(|empty)", re.I
)
_HEX_WKB = re.compile(
    r"(010[1-7]0000[02468ace]0|00[02468ace]000000[1-7]|01[ebd][9a-f]0[37b]0000)[0-9a-f]{8,}$", re.I
)
_GEOJSON = re.compile(r"""\s*\{.*["'](coordinates|geometries)["']\s*:\s*[\[(]""", re.DOTALL)


def is_geojson(value: Any) -> bool:
    """Whether a cell is one of GeoJSON's geometries, as text or as a dict."""
    if isinstance(value, dict):
        return value.get("type") in _TYPES and ("coordinates" in value or "geometries" in value)
    return isinstance(value, str) and _GEOJSON.match(value) is not None


def spells_shape(value: Any) -> bool:
    text = value[:21].hex() if isinstance(value, bytes) else value
    return is_geojson(value) or (isinstance(text, str) and bool(_WKT.match(text) or _HEX_WKB.match(text)))


def from_geojson(geometry: Any) -> shapely.Geometry | None:
    """One of GeoJSON's geometries, or None if it is not one. Python prints them with single quotes."""
    try:
        if isinstance(geometry, str):
            geometry = json.loads(geometry.translate(str.maketrans("'()", '"[]')))
        kind, coordinates = geometry["type"], geometry.get("coordinates")
        # The commonest shapes are made three times as quickly without `shape`.
        if kind == "Point" and coordinates and isinstance(coordinates[0], int | float):
            return shapely.points(coordinates[:3])
        if kind == "Polygon" and len(coordinates) == 1 and coordinates[0]:
            return shapely.polygons(np.array(coordinates[0], float)[:, :3])
        return shapely.geometry.shape(geometry)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, shapely.errors.ShapelyError):
        return None


@collector_paused()
def parse_geometries(values: np.ndarray, name: Hashable) -> np.ndarray:
    """The same array if it holds shapely objects already. A cell that is no geometry is an error."""
    pending = np.flatnonzero(~shapely.is_valid_input(values))
    if not len(pending):
        return values
    shapes = values.copy()
    shapes[pending] = None
    pending = pending[~pd.isna(values[pending])]
    if (deep := first_too_deep(values[pending])) is not None:
        raise RowError(pending[deep], f"has collections nested more than {MAX_DEPTH} deep. Flatten them.")
    binary = np.ones(len(pending), bool)
    if pd.api.types.infer_dtype(values[pending]) != "bytes":
        # Hexadecimal WKB, as databases export it, starts with its byte order: 00 or 01.
        binary[:] = [isinstance(v, bytes) or (isinstance(v, str) and v[:1] == "0") for v in values[pending]]
    text = pending[~binary]
    shapes[pending[binary]] = shapely.from_wkb(values[pending[binary]], on_invalid="ignore")
    shapes[text] = _from_wkt([value if isinstance(value, str) else "" for value in values[text]])
    for row in pending[shapely.is_missing(shapes[pending])]:
        if is_geojson(values[row]):
            shapes[row] = from_geojson(values[row])
        if shapes[row] is None and not is_gap(str(values[row]).removeprefix("b''")):
            raise RowError(
                row,
                f"has {values[row]!r:.80} in column {name!r}, which is not a geometry. "
                "Give shapely objects, WKT, WKB or GeoJSON, or name two coordinate columns in location=.",
            )
    return shapes


def as_shapes(column: Any, name: Hashable = "geometry") -> np.ndarray:
    return parse_geometries(np.array(column, object), name)


def _from_wkt(texts: list[str]) -> np.ndarray:
    """WKT, which PostGIS starts with a CRS: SRID=4326;POINT (1 2)."""
    srids = {at: found for at, text in enumerate(texts) if (found := _SRID.match(text))}
    for at, found in srids.items():
        texts[at] = texts[at][found.end() :]
    shapes = shapely.from_wkt(np.array(texts, object), on_invalid="ignore")
    rows = list(srids)
    shapes[rows] = shapely.set_srid(shapes[rows], np.array([found[1] for found in srids.values()], np.intc))
    return shapes


def srid_of(shapes: np.ndarray, name: Hashable) -> str | None:
    """The CRS that PostGIS wrote into each geometry, if it wrote one."""
    srids = [srid for srid in pd.unique(shapely.get_srid(shapes)) if srid > 0]
    if len(srids) > 1:
        raise ValueError(f"Column {name!r} mixes the SRIDs {srids[0]} and {srids[1]}. Reproject it to one.")
    return f"EPSG:{srids[0]}" if srids else None
