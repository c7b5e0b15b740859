"""GeoPackage, GeoJSON, FlatGeobuf and Shapefile, through GDAL."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from geovane._core.earth.crs import PLANAR, WGS84, is_geographic
from geovane.io.geometry import read_geometries, settle_crs, wkb_field
from geovane.io.table_file import LoadedTable, choose_sheet

_JSON = (".geojson", ".json", ".geojsonl")
SUFFIXES = (".gpkg", ".fgb", ".shp", *_JSON)


def read_gis(
    path: Path, crs: str | None, encoding: str | None, sheet: str | None, member: str | None = None
) -> LoadedTable:
    """The one layer of a GIS file, or of such a `member` of a zip."""
    suffix = Path(member or path).suffix.lower()
    address = str(path.resolve()) if member is None else f"/vsizip/{{{path.resolve()}}}/{member}"
    options = {"DATE_AS_STRING": "YES"} if suffix in (".geojson", ".json") else {}
    if encoding and suffix == ".shp":
        options["encoding"] = encoding
    try:
        layers = dict(pyogrio.list_layers(address).tolist())
        layer = choose_sheet(path, [name for name, kind in layers.items() if kind], list(layers), sheet)
        about, table = pyogrio.read_arrow(address, layer=layer, return_fids=True, **options)
        table.validate(full=True)
        # GDAL reads as far as a file goes, and leaves out the rest in silence.
        counted = suffix in (".shp", ".fgb") and pyogrio.read_info(address)["features"] > len(table)
        if counted or (suffix == ".shp" and member is None and _is_cut_short(path)):
            raise ValueError(f"{path} is cut short, or has deleted records. Copy or export it again.")
    except (DataSourceError, DataLayerError) as error:
        reason = str(error).split(";")[0]
        raise ValueError(f"{path} can't be read as a {suffix} file: {reason}") from None
    except (pa.ArrowInvalid, UnicodeError):
        raise ValueError(
            f"The text in {path} is not UTF-8. Name its encoding, as in encoding='cp1252'."
        ) from None
    table = _with_own_ids(table, suffix)
    if about["geometry_type"] is not None:
        declared = WGS84 if about["crs"] == "EPSG:4979" else about["crs"]  # The same, with heights.
        table = _with_geometry_field(table, about["geometry_name"], settle_crs(declared, crs, path), crs)
    return LoadedTable(path, table)


def _is_cut_short(shapefile: Path) -> bool:
    with shapefile.open("rb") as file:
        return 2 * int.from_bytes(file.read(28)[24:], "big") > shapefile.stat().st_size


def _with_own_ids(table: pa.Table, suffix: str) -> pa.Table:
    """Drop GDAL's numbering of the features, which is the first column, unless the numbers are the user's."""
    name, ids, rest = table.column_names[0], table.column(0), table.remove_column(0)
    if suffix in _JSON:
        name, own = "id", not np.array_equal(ids, np.arange(len(ids)))
    else:
        own = suffix == ".gpkg" and name not in ("fid", "OGC_FID")
    return rest.add_column(0, name, ids) if own and name not in rest.column_names else rest


def _with_geometry_field(table: pa.Table, name: str, crs: str | None, given: str | None) -> pa.Table:
    """Name and describe the geometries, which GDAL puts last."""
    column = table.column(-1)
    column = pa.chunked_array([getattr(chunk, "storage", chunk) for chunk in column.chunks], pa.binary())
    table = table.remove_column(table.num_columns - 1)
    name = "geometry" if "geometry" not in table.column_names else name or "wkb_geometry"
    if crs and given and given != PLANAR and is_geographic(crs) and not is_geographic(given):
        # GeoJSON that names no CRS claims degrees, whatever its numbers are.
        bounds = shapely.bounds(read_geometries(pa.table({name: column}), name))
        crs = given if (np.abs(bounds) > 360).any() else crs
    return table.append_column(wkb_field(name, crs), column.cast(pa.large_binary()))
