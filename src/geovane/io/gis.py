"""GeoPackage, FlatGeobuf, Shapefile, KML, GPX and the like, through GDAL."""

import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyogrio

from geovane._core.earth.crs import WGS84
from geovane._core.inputs.geoarrow import wkb_field
from geovane.io.crs import crs_for_numbers, settle_crs
from geovane.io.table_file import LoadedTable, Stored, choose_sheet

# GDAL picks a driver by what a file starts with, and some drivers open the files and servers that it names.
_NO_OTHER_XML = rb"(?s)(?!.*(?:OGR\w+DataSource|Capabilities|opengis.net/gml))"
_XML = _NO_OTHER_XML + rb"[^<]*(?>\s*<\?.*?\?>|\s*<!--.*?-->)*\s*<(?:\w+:)?"
_STARTS = {
    ".gpkg": rb"SQLite format 3\0",
    ".fgb": rb"(?s)fgb.fgb(?:\0|[^<\0]*\0)",
    ".shp": rb"\0\0\x27\x0a",
    ".kml": _XML + b"kml",
    ".gpx": _XML + b"gpx",
}
_FILLED_IN_BY_GDAL = {
    "tessellate",
    "extrude",
    "visibility",
    "altitudeMode",
    "drawOrder",
    "icon",
    "track_seg_point_id",
}
_CURVES = range(8, 18)  # WKB's types that shapely lacks.


def read_gis(
    stored: Stored, crs: str | None, encoding: str | None, sheet: str | None, driver: str = ""
) -> LoadedTable:
    """The one layer of a GIS file. Without a `driver`, the file must be what its suffix says."""
    path, suffix = stored.path, stored.suffix
    with stored.open() as file:
        start = file.read(2**13)
    if not driver and not re.match(_STARTS[suffix], start):
        raise ValueError(f"{path} is not a {suffix} file, whatever its name says.")
    address = f"{driver}:{stored.for_gdal}".removeprefix(":")
    options = {"encoding": encoding} if encoding and suffix == ".shp" else {}
    options |= {"FEATURE_SERVER_PAGING": "NO"} if driver == "ESRIJSON" else {}
    try:
        layers = {name: _read_layer(address, name, options) for name in _layer_names(address, stored, sheet)}
        (about, table), *_ = layers.values()
        # GDAL reads as far as a file goes, and leaves out the rest in silence.
        counted = suffix in (".shp", ".fgb") and pyogrio.read_info(address)["features"] > len(table)
        if counted or (suffix == ".shp" and 2 * int.from_bytes(start[24:28], "big") > stored.size):
            raise ValueError(f"{path} is cut short, or has deleted records. Copy or export it again.")
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise ValueError(f"{path} can't be read as a {suffix} file: {str(error).split(';')[0]}") from None
    except (pa.ArrowInvalid, UnicodeError):
        raise stored.not_text(encoding or "utf-8") from None
    if suffix in (".kml", ".gpx"):
        table = _joined({name: one for name, (_, one) in layers.items()})
    if about["geometry_type"] is None:
        return LoadedTable(path, table)
    shapes, table = table[""], table.drop_columns("")
    name = "geometry" if "geometry" not in table.column_names else about["geometry_name"] or "wkb_geometry"
    declared = about["crs"] or (driver == "TopoJSON" and WGS84)
    declared = WGS84 if declared == "EPSG:4979" else declared  # The same, with heights.
    field = wkb_field(name, crs_for_numbers(settle_crs(declared, crs, path), crs, shapes))
    return LoadedTable(path, table.append_column(field, shapes), typed_by_hand=suffix == ".kml")


def _layer_names(address: str, stored: Stored, sheet: str | None) -> list[str]:
    """One layer or, since they only arrange one list of places, all the folders of a KML file."""
    kinds = dict(pyogrio.list_layers(address).tolist())
    located = [name for name, kind in kinds.items() if kind]
    if stored.suffix == ".kml" and sheet is None and located:
        return located
    if stored.suffix == ".gpx":  # Every file has five layers: three of points, and two that join them up.
        points = ("waypoints", "route_points", "track_points")
        located = [name for name in points if len(pyogrio.raw.read(address, name, max_features=1)[2])]
    return [choose_sheet(stored.path, located, list(kinds), sheet)]


def _read_layer(address: str, layer: str, options: dict[str, str]) -> tuple[dict[str, Any], pa.Table]:
    """A layer's description, and its rows with any geometries in a last column that has no name."""
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Non-conformant content"
        )  # A GeoPackage's times that aren't in UTC.
        about, table = pyogrio.read_arrow(
            address, layer, return_fids=True, datetime_as_string=True, **options
        )
    table.validate(full=True)
    # The first column is GDAL's numbering of the features, unless a GeoPackage has the user's own there.
    if table.column_names[0] in ("fid", "OGC_FID", "") or Path(address).suffix.lower() != ".gpkg":
        table = table.remove_column(0)
    for name, kind in zip(about["fields"], about["ogr_types"], strict=True):
        if kind == "OFTDateTime" and table[name].type == pa.string():
            table = table.set_column(table.column_names.index(name), name, _as_times(table[name]))
    if about["geometry_type"] is None:
        return about, table
    shapes = table.column(-1).cast(pa.binary()).cast(pa.large_binary())
    types = pc.binary_slice(shapes.drop_null(), 1, 3).unique().to_pylist()
    if any(int.from_bytes(code, "little") % 1000 in _CURVES for code in types):
        # Only the reader of NumPy arrays turns curves into straight edges.
        shapes = pa.array(pyogrio.raw.read(address, layer, columns=[])[2], pa.large_binary())
    return about, table.remove_column(table.num_columns - 1).append_column("", shapes)


def _as_times(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Times with an offset stay text, since a column of timestamps would move them all to one zone."""
    with suppress(pa.ArrowInvalid):
        return texts.cast(pa.timestamp("ms", "UTC" if pc.all(pc.ends_with(texts, "Z")).as_py() else None))
    return texts


def _joined(folders: dict[str, pa.Table]) -> pa.Table:
    """The rows of KML's folders or of a GPX layer, without the format's columns that the file doesn't use."""
    tables = [table.append_column("folder", pa.repeat(name, len(table))) for name, table in folders.items()]
    tables = [
        one.select([f.name for f in one.schema if not f.name or one[f.name].null_count < len(one)])
        for one in tables
    ]
    table = pa.concat_tables(tables, promote_options="permissive")
    unused = _FILLED_IN_BY_GDAL | ({"folder"} if len(tables) == 1 else set())
    return table.select([name for name in table.column_names if name not in unused])
