"""Geometry columns in Arrow: WKB, with the CRS in the field's metadata as GeoArrow lays down."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyproj
import shapely

from geovane._core.earth.crs import PLANAR, as_pyproj, is_geographic, read_crs
from geovane._core.inputs.geoarrow import DETAILS, EXTENSION, geoparquet_of
from geovane._core.inputs.geometries import parse_geometries


def wkb_field(name: str, crs: str | None, edges: str | None = None) -> pa.Field:
    known = None if crs is None else as_pyproj(crs)
    details = {"crs": known and known.to_json_dict()} | ({"edges": edges} if edges else {})
    return pa.field(
        name, pa.large_binary(), metadata={EXTENSION: "geoarrow.wkb", DETAILS: json.dumps(details)}
    )


def geometry_names(schema: pa.Schema) -> list[str]:
    """The geometry columns, the primary one first."""
    primary = geoparquet_of(schema).get("primary_column")
    names = [field.name for field in schema if (field.metadata or {}).get(EXTENSION) == b"geoarrow.wkb"]
    return sorted(names, key=lambda name: name != primary)


def details_of(field: pa.Field) -> dict[str, Any]:
    """A geometry column's "crs", as PROJJSON or None, and its "edges" unless they are straight."""
    return json.loads(field.metadata[DETAILS])


def settle_crs(declared: Any, given: str | None, path: Path) -> str | None:
    """The CRS of a file's geometries: its own if that can be used, or else the one that the user gave."""
    if not declared:
        return given
    try:
        return read_crs(pyproj.CRS.from_user_input(declared))
    except (pyproj.exceptions.CRSError, ValueError):
        if given is not None:
            return given
        raise ValueError(
            f"The CRS of {path}, {declared!s:.60}, is not one that places it on the Earth. "
            "Give the true one, as in crs='EPSG:32633', or crs='planar' for a drawing."
        ) from None


def crs_for_numbers(claimed: str | None, given: str | None, shapes: Any) -> str | None:
    """GeoJSON that names no CRS claims degrees, whatever its numbers. Too large ones are in `given`."""
    if claimed and given and given != PLANAR and is_geographic(claimed) and not is_geographic(given):
        return given if (np.abs(shapely.bounds(as_shapes(shapes))) > 360).any() else claimed
    return claimed


def as_shapes(column: Any, name: str = "geometry") -> np.ndarray:
    return parse_geometries(np.array(column, object), name)


def to_wkb(shapes: Any) -> pa.Array:
    return pa.array(shapely.to_wkb(np.asarray(shapes), flavor="iso"), pa.large_binary())
