"""Geometry columns in Arrow: WKB, with the CRS in the field's metadata as GeoArrow lays down."""

import json
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pyarrow as pa
import pyproj
import shapely

from geovane._core.earth.crs import as_pyproj, read_crs
from geovane._core.inputs.table import Table

EXTENSION = b"ARROW:extension:name"
DETAILS = b"ARROW:extension:metadata"


def wkb_field(name: str, crs: str | None) -> pa.Field:
    known = None if crs is None else as_pyproj(crs)
    details = {} if known is None else {"crs": known.to_json_dict()}
    return pa.field(
        name, pa.large_binary(), metadata={EXTENSION: "geoarrow.wkb", DETAILS: json.dumps(details)}
    )


def geometry_names(schema: pa.Schema) -> list[str]:
    """The geometry columns, the primary one first."""
    primary = geoparquet_of(schema).get("primary_column")
    names = [field.name for field in schema if (field.metadata or {}).get(EXTENSION) == b"geoarrow.wkb"]
    return sorted(names, key=lambda name: name != primary)


def geoparquet_of(schema: pa.Schema) -> dict[str, Any]:
    return json.loads((schema.metadata or {}).get(b"geo", "{}"))


def projjson_of(field: pa.Field) -> dict[str, Any] | None:
    return json.loads(field.metadata[DETAILS]).get("crs")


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


def read_geometries(table: pa.Table, name: str) -> geopandas.GeoSeries:
    """A column of WKB or WKT as a GeoSeries, with its CRS if it has one."""
    declared = name in geometry_names(table.schema)
    shapes, srid = Table(pa.table({name: table[name]})).geometries(name)
    return geopandas.GeoSeries(shapes, crs=projjson_of(table.field(name)) if declared else srid, name=name)


def to_wkb(shapes: Any) -> pa.Array:
    return pa.array(shapely.to_wkb(np.asarray(shapes), flavor="iso"), pa.large_binary())


def to_wkt(table: pa.Table, name: str) -> pa.Array:
    shapes = np.asarray(read_geometries(table, name))
    return pa.array(shapely.to_wkt(shapes, rounding_precision=-1), pa.large_string())
