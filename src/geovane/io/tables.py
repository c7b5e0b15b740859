"""Opening a user's table, whatever its format."""

import errno
import os
import re
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

import geopandas
import pandas as pd
import pyarrow as pa

from geovane._core.earth.crs import as_pyproj, read_crs
from geovane._core.errors import as_list
from geovane._core.garbage import collector_paused
from geovane._core.inputs.frames import Columns, location_sources, read_target_column, to_frame
from geovane._core.inputs.geoarrow import to_wkb, wkb_field
from geovane._core.inputs.location_columns import is_degrees, names_location, stem
from geovane._core.inputs.reader import LocationReader
from geovane._core.inputs.sources import read_source
from geovane._core.inputs.table import Table
from geovane.io import columnar, json_file
from geovane.io.atomic import AnyPath
from geovane.io.delimited import DelimitedFile
from geovane.io.osm import is_osm
from geovane.io.table_file import LoadedTable, Stored, TableFile, choose_sheet
from geovane.io.workbook import Workbook

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".psv", ".dat", ".rdb")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_GIS = (".gpkg", ".fgb", ".shp", ".kml", ".gpx")
_ARROW = (".arrow", ".arrows", ".feather", ".ipc")


def read_table(
    path: AnyPath,
    *,
    location: Any = None,
    crs: Any = None,
    encoding: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    target: str | None = None,
    target_type: str = "auto",
) -> geopandas.GeoDataFrame:
    """Read a file of places or shapes, with every row and every column.

    It reads CSV, TSV, JSON, JSON lines and GeoJSON (also compressed), Excel, Parquet, GeoParquet, GeoArrow,
    GeoPackage, FlatGeobuf, Shapefile, KML and GPX (also zipped). In a CSV, a column becomes numbers only if
    that loses nothing, so zip codes and long ids stay text. Coordinates are kept, with points beside them.

    Parameters
    ----------
    path : str or path
        The file, or a folder of Parquet files. The suffix names the format.
    location : str or pair of str, default=None
        The column of locations or the two of coordinates, if their names and values don't give them away.
    crs : str, int or pyproj.CRS, default=None
        The CRS of locations that bring none. Without it, the result has none either.
    encoding : str, default=None
        The encoding of text or of a Shapefile that is not UTF-8, such as "cp1252".
    sheet : str, default=None
        The sheet of a workbook, layer of a GIS file or file in a zip, if several hold locations.
    separator : str, default=None
        What separates a text file's cells, such as ";" or "tab". By default its first lines show it.
    decimal : {".", ","}, default=None
        The decimal mark of numbers that are written as text. By default the first lines show it.
    target : str, default=None
        A column to read as the commands read `--target`: "$1,250,000" is a number, and "NA" a gap.
    target_type : {"auto", "regression", "classification"}, default="auto"
        Whether text in `target` is amounts or labels.

    Returns
    -------
    geopandas.GeoDataFrame

    See Also
    --------
    read_layer : The same files as the surroundings of other rows.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "homes.csv"
    >>> _ = path.write_text("Sales in 2020\\nzip;Lat;Lon\\n02134;42,35;-71,13\\n")
    >>> read_table(path)
         zip    Lat    Lon              geometry
    0  02134  42.35 -71.13  POINT (-71.13 42.35)
    """
    crs = read_crs(crs)
    file = open_table(path, crs=crs, encoding=encoding, sheet=sheet, separator=separator, decimal=decimal)
    table = file.read()
    location = None if location is None else [file.column_name(name) for name in as_list(location)]
    with file.naming_rows(), collector_paused():
        sources = location_sources(table, location, crs=crs)
        others = table.drop_columns(list({name for source in sources if len(source) <= 2 for name in source}))
        types, formatted = file.types_of(others), others.column_names * file.typed_by_hand
        frame = to_frame(table, types, file.decimal, sources, crs, whole=True, formatted=formatted)
        if target is not None:
            target = file.column_name(target)
            frame[target] = read_target_column(table, target, file.decimal, target_type).array
        return _with_geometry(frame, sources[0], crs, named=len(sources) > 1)


def open_table(
    path: AnyPath,
    *,
    crs: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
) -> TableFile:
    """The reader of the format that the file's suffix names."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal={decimal!r} must be '.' or ','.")
    stored = Stored(Path(path).expanduser())
    if not stored.path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(stored.path))
    if stored.suffix in (".zip", ".kmz"):
        stored, sheet = _member(stored.path, sheet)
    is_text = stored.suffix in _TEXT
    file = DelimitedFile(stored, encoding, separator) if is_text else _typed(stored, crs, encoding, sheet)
    file.decimal = decimal or file.decimal
    return file


def _typed(stored: Stored, crs: str | None, encoding: str | None, sheet: str | None) -> TableFile:
    path, suffix = stored.path, stored.suffix
    if path.is_dir():
        return columnar.ParquetFolder(path, crs)
    if suffix in _WORKBOOKS:
        return Workbook(path, sheet)
    if suffix in columnar.PARQUET:
        return columnar.ParquetFile(path, crs)
    if suffix in _ARROW:
        return columnar.ArrowFile(path, crs)
    if suffix in json_file.SUFFIXES:
        return json_file.read_json(stored, crs, encoding, sheet)
    if suffix in _GIS:
        from geovane.io.gis import read_gis  # GDAL is slow to load.

        return read_gis(stored, crs, encoding, sheet)
    if is_osm(path):
        from geovane.io.osm_table import read_osm_table

        objects = read_osm_table(path, sheet and sheet.split(","))
        shapes = wkb_field("geometry", objects.crs.srs), to_wkb(objects.pop("geometry"))
        return LoadedTable(path, pa.Table.from_pandas(objects, preserve_index=False).append_column(*shapes))
    known = ", ".join((*_TEXT[:2], ".xlsx", ".parquet", ".arrows", *json_file.SUFFIXES[:3], *_GIS, ".zip"))
    raise ValueError(f"The suffix of {path} names no format that geovane reads. It reads {known}.")


def _member(path: Path, sheet: str | None) -> tuple[Stored, str | None]:
    """The file in a zip that `sheet` names or that has the locations, and `sheet` if it names a layer."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not PurePosixPath(name).name.startswith(".")]
    except zipfile.BadZipFile:
        raise ValueError(f"{path} is damaged, or is not a zip file.") from None
    every = [name for name in names if name.lower().endswith((*_GIS, *json_file.SUFFIXES, *_TEXT))]
    if len(every) == 1:
        return Stored(path, every[0]), None if sheet == every[0] else sheet
    layers = [name for name in every if not name.lower().endswith((".json", *_TEXT))]
    texts = [name for name in every if name.lower().endswith(_TEXT)]
    located = layers or [name for name in texts if _names_location(Stored(path, name))]
    likely = located or [name for name in texts if not name.endswith(".txt")]
    return Stored(path, choose_sheet(path, likely, every, sheet)), None


def _names_location(stored: Stored) -> bool:
    with stored.open() as file:
        return names_location(re.split(r"[,;|\t]", file.readline(2**16).decode(errors="replace")))


def _with_geometry(
    frame: pd.DataFrame, source: Columns, crs: str | None, named: bool
) -> geopandas.GeoDataFrame:
    if frame[source[0]].dtype.name == "geometry":
        return geopandas.GeoDataFrame(frame, geometry=source[0])
    if crs or len(source) == 1 or is_degrees(source):
        reader, _ = LocationReader.fit(table := Table(frame), source, crs, quiet=True)
        locations = read_source(table, source, crs, reader.conventions)
    else:
        locations = read_source(Table(frame), source, None, ())
    points, crs = locations.geometries, locations.crs or None
    points[pd.isna(sum(locations.xy or ()))] = None
    # Where a row has several places, the geometry's name says which one it repeats.
    name = f"{stem(source)}_geometry".lstrip("_") if named else "geometry"
    while name in frame:
        name = f"point_{name}"
    frame[name] = geopandas.GeoSeries(points, frame.index, crs and as_pyproj(crs))
    return geopandas.GeoDataFrame(frame, geometry=name)
