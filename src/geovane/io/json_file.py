"""JSON records, JSON lines and GeoJSON.

Python parses them, because GDAL renumbers repeated ids, skips a broken line and follows links to a CRS.
"""

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from geovane._core.earth.crs import WGS84
from geovane._core.garbage import collector_paused
from geovane._core.inputs.cell_types import as_column
from geovane._core.inputs.geoarrow import to_wkb, wkb_field
from geovane._core.inputs.geometries import as_shapes, from_geojson, is_geojson
from geovane._core.inputs.records import find_records, record_columns
from geovane.io.crs import crs_for_numbers, settle_crs
from geovane.io.table_file import LoadedTable, Stored

SUFFIXES = (".json", ".jsonl", ".geojson", ".geojsonl", ".geojsons", ".ndjson", ".topojson")


@collector_paused()
def read_json(stored: Stored, crs: str | None, encoding: str | None, sheet: str | None) -> LoadedTable:
    """The records of a file, which may hold one document or one on each line."""
    with stored.text(stored.codec(encoding)) as lines:
        documents = _documents(lines.read(), stored)
    if not documents:
        raise ValueError(f"{stored.path} is empty.")
    top = documents[0] if len(documents) == 1 and isinstance(documents[0], dict) else {}
    if top.get("type") == "Topology" or "geometryType" in top:
        from geovane.io.gis import read_gis

        if any(name.lower() == "crs" and re.search("(?i)href|url", str(top[name])) for name in top):
            raise ValueError(f"{stored.path} links to its CRS, and links aren't followed. Use crs= instead.")
        return read_gis(stored, crs, None, sheet, "TopoJSON" if "arcs" in top else "ESRIJSON")
    # On lines of their own, only lists and collections hold several records.
    records = find_records(top) if top and not stored.suffix.endswith("l") else _unpacked(documents)
    named = (top["crs"].get("properties") or {}) if isinstance(top.get("crs"), dict) else {}
    declared = settle_crs(named.get("name") or named.get("code") or WGS84, crs, stored.path)
    fields, arrays = [], []
    with LoadedTable(stored.path, pa.table({})).naming_rows():
        columns = record_columns(records) if records else {"geometry": []}
        for name, cells in columns.items():
            kinds = set(map(type, cells)) - {type(None)}
            others = {kind for kind in kinds if not issubclass(kind, shapely.Geometry)}
            if others <= {dict} if name == "geometry" else kinds and not others:
                shapes = as_shapes(np.fromiter(cells, object, len(cells)))
                fields.append(wkb_field(name, crs_for_numbers(declared, crs, shapes)))
                arrays.append(to_wkb(shapes))
            else:
                arrays.append(as_column(cells))
                fields.append(pa.field(name, arrays[-1].type))
    table = pa.table(arrays, schema=pa.schema(fields))
    return LoadedTable(
        stored.path, table, typed_by_hand="geometry" not in columns
    )  # APIs send numbers as text.


def _documents(text: str, stored: Stored) -> list[Any]:
    decoder, at = json.JSONDecoder(object_hook=_with_shapes), 0
    documents: list[Any] = []
    try:
        while True:
            while text[at : at + 1].isspace():  # Which takes in the record separator of RFC 8142.
                at += 1
            if at == len(text):
                return documents
            document, end = decoder.raw_decode(text, at)
            documents.append(document)
            at = end
    except json.JSONDecodeError as error:
        # In a file of lines, the parser only notices an unfinished one on the next.
        line = text.count("\n", 0, at) + 1 if documents or stored.suffix.endswith("l") else error.lineno
        raise ValueError(f"Line {line} of {stored.path} is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise ValueError(f"{stored.path} is nested too deep to be a table.") from None


def _unpacked(documents: list[Any]) -> list[Any]:
    several = (
        one.get("features", []) if isinstance(one, dict) and one.get("type") == "FeatureCollection" else one
        for one in documents
    )
    return [record for one in several for record in (one if isinstance(one, list) else [one])]


def _with_shapes(members: dict[str, Any]) -> Any:
    """A geometry is far smaller as a shapely object, so each becomes one as soon as it is parsed."""
    if "properties" in members or "type" not in members or not is_geojson(members):
        return members
    shape = from_geojson(members)
    return members if shape is None else shape
