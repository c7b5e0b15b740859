"""Geometry columns of Arrow tables, as GeoArrow and GeoParquet describe them."""

import json
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from geovane._core.earth.crs import WGS84, as_pyproj

EXTENSION = b"ARROW:extension:name"
DETAILS = b"ARROW:extension:metadata"


class Declared(NamedTuple):
    """A geometry column as its table describes it."""

    encoding: str  # Such as "geoarrow.wkb".
    crs: Any
    edges: str | None  # None for straight ones; otherwise "spherical", or the name of a geodesic.


def geoparquet_of(schema: pa.Schema) -> dict[str, Any]:
    """GeoParquet's metadata. It is shared between callers, so don't change it."""
    return _parsed((schema.metadata or {}).get(b"geo"))


@lru_cache(maxsize=16)
def _parsed(text: bytes | None) -> dict[str, Any]:
    return json.loads(text or "{}")


def declared_geometry(field: pa.Field, geoparquet: dict[str, Any]) -> Declared | None:
    """A field's own description wins over that of its file, which may have been left behind."""
    metadata = field.metadata or {}
    if isinstance(field.type, pa.ExtensionType):
        metadata = {
            EXTENSION: field.type.extension_name.encode(),
            DETAILS: field.type.__arrow_ext_serialize__(),
        }
    encoding, details = metadata.get(EXTENSION, b"").decode(), {}
    column = geoparquet.get("columns", {}).get(field.name)
    if column is not None:
        details = {"crs": WGS84, **column}
    if encoding.startswith("geoarrow.") and encoding != "geoarrow.box":
        details |= _parsed(metadata.get(DETAILS))
    elif column is None:
        return None
    else:
        encoding = f"geoarrow.{column.get('encoding', 'wkb').lower()}"
    return Declared(
        encoding, details.get("crs"), None if details.get("edges") == "planar" else details.get("edges")
    )


def bookkeeping_columns(schema: pa.Schema) -> set[str]:
    """Columns that writers add for their own use: Dask's unnamed index, and each geometry's bounding box."""
    boxes = (
        column.get("covering", {}).get("bbox", {})
        for column in geoparquet_of(schema).get("columns", {}).values()
    )
    return {"__null_dask_index__", *(path[0] for box in boxes for path in box.values() if len(path) > 1)}


def decode(column: pa.Array | pa.ChunkedArray, encoding: str) -> np.ndarray:
    """A geometry column's cells as WKB or WKT or, from GeoArrow's nested lists, as shapely objects."""
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    if encoding in ("geoarrow.wkb", "geoarrow.wkt"):
        return np.array(column, object)
    import geopandas

    schema = pa.schema([pa.field("geometry", column.type, metadata={EXTENSION: encoding})])
    return np.asarray(geopandas.GeoDataFrame.from_arrow(pa.table([column], schema=schema)).geometry.array)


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


def to_wkb(shapes: Any) -> pa.Array:
    return pa.array(shapely.to_wkb(np.asarray(shapes), flavor="iso"), pa.large_binary())
