"""Opening a user's table, whatever its format."""

import errno
import os
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

import geopandas
import pandas as pd
import shapely

from geovane._core.earth.crs import as_pyproj, read_crs
from geovane._core.errors import as_list
from geovane._core.garbage import collector_paused
from geovane._core.inputs.location_columns import is_degrees, stem
from geovane._core.inputs.reader import LocationReader
from geovane.io import columnar, gis
from geovane.io.atomic import AnyPath
from geovane.io.delimited import DelimitedFile
from geovane.io.frames import location_sources, read_target_column, to_frame
from geovane.io.table_file import TableFile, choose_sheet
from geovane.io.workbook import Workbook

_TEXT = (".csv", ".tsv", ".txt", ".tab")
_COMPRESSED = (".gz", ".bz2", ".zst")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".geoparquet", ".pq")
_ARROW = (".arrow", ".arrows", ".feather", ".ipc")


def read_table(
    path: AnyPath,
    *,
    location: Any = None,
    crs: Any = None,
    encoding: str | None = None,
    sheet: str | None = None,
    target: str | None = None,
    target_type: str = "auto",
) -> geopandas.GeoDataFrame:
    """Read a file of places or shapes, with every row and every column.

    It reads CSV and TSV (also compressed), Excel, Parquet, GeoParquet, GeoArrow, GeoJSON, GeoPackage,
    FlatGeobuf and Shapefile (also zipped). In a CSV, a column becomes numbers only if that loses nothing,
    so zip codes and long ids stay text. Coordinate columns are kept, and points are added beside them.

    Parameters
    ----------
    path : str or path
        The file. Its suffix names the format.
    location : str or pair of str, optional
        The geometry column or the two coordinate columns, if their names don't give them away.
    crs : optional
        The CRS of locations that bring none. Without it, the result has none either.
    encoding : str, optional
        The encoding of a CSV or Shapefile that is not UTF-8, such as "cp1252".
    sheet : str, optional
        The sheet of a workbook, layer of a GeoPackage or file in a zip, if several hold locations.
    target : str, optional
        A column to read as the commands read `--target`: "$1,250,000" is a number, and "NA" a gap.
    target_type : {"auto", "regression", "classification"}
        Whether text in `target` is amounts or labels.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "homes.csv"
    >>> _ = path.write_text("Sales in 2020\\nzip;Lat;Lon\\n02134;42,35;-71,13\\n")
    >>> read_table(path)
         zip    Lat    Lon              geometry
    0  02134  42.35 -71.13  POINT (-71.13 42.35)
    """
    crs = read_crs(crs)
    file = open_table(path, crs=crs, encoding=encoding, sheet=sheet)
    table = file.read()
    location = None if location is None else [file.column_name(name) for name in as_list(location)]
    with file.naming_rows(), collector_paused():
        sources = location_sources(table, location)
        others = table.drop_columns(list({name for source in sources for name in source}))
        types, formatted = file.types_of(others), others.column_names * file.typed_by_hand
        frame = to_frame(table, types, file.decimal, sources, crs, keep_index=True, formatted=formatted)
        if target is not None:
            target = file.column_name(target)
            frame[target] = read_target_column(table, target, file.decimal, target_type).array
        return _with_geometry(frame, sources[0], crs, named=len(sources) > 1)


def open_table(
    path: AnyPath, *, crs: str | None = None, encoding: str | None = None, sheet: str | None = None
) -> TableFile:
    """The reader of the format that the file's suffix names."""
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    suffix = path.suffix.lower()
    if path.is_dir():
        return columnar.ParquetFolder(path, crs)
    if suffix in _TEXT or (suffix in _COMPRESSED and Path(path.stem).suffix.lower() in _TEXT):
        return DelimitedFile(path, encoding)
    if suffix in _WORKBOOKS:
        return Workbook(path, sheet)
    if suffix in _PARQUET:
        return columnar.ParquetFile(path, crs)
    if suffix in _ARROW:
        return columnar.ArrowFile(path, crs)
    if suffix in gis.SUFFIXES:
        return gis.read_gis(path, crs, encoding, sheet)
    if suffix == ".zip":
        return _open_zip(path, crs, encoding, sheet)
    known = ", ".join((*_TEXT[:2], ".csv.gz", ".xlsx", ".parquet", ".arrows", *gis.SUFFIXES[:4], ".zip"))
    raise ValueError(f"The suffix of {path} names no format that geovane reads. It reads {known}.")


def _open_zip(path: Path, crs: str | None, encoding: str | None, sheet: str | None) -> TableFile:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not PurePosixPath(name).name.startswith(".")]
    except zipfile.BadZipFile:
        raise ValueError(f"{path} is damaged, or is not a zip file.") from None
    layers = [name for name in names if name.lower().endswith(gis.SUFFIXES)]
    texts = [name for name in names if name.lower().endswith(_TEXT)]
    likely = [name for name in layers + texts if not name.lower().endswith((".txt", ".json"))]
    member = choose_sheet(path, [name for name in likely if name in layers] or likely, layers + texts, sheet)
    if member in texts:
        return DelimitedFile(path, encoding, member)
    return gis.read_gis(path, crs, encoding, None, member)


def _with_geometry(frame: pd.DataFrame, source: Any, crs: str | None, named: bool) -> geopandas.GeoDataFrame:
    if len(source) == 1:
        located = geopandas.GeoDataFrame(frame, geometry=source[0])
        return located if located.crs or not crs else located.set_crs(as_pyproj(crs))
    if crs or is_degrees(source):
        crs = LocationReader.fit(frame, source, crs, quiet=True)[0].fitted_crs
    x, y = (frame[name].to_numpy(float, na_value=float("nan")) for name in source)
    points = shapely.points(x, y)
    points[pd.isna(x + y)] = None
    # Where a row has several places, the geometry's name says which one it repeats.
    name = f"{stem(source)}_geometry".lstrip("_") if named else "geometry"
    while name in frame:
        name = f"point_{name}"
    frame[name] = geopandas.GeoSeries(points, frame.index, crs and as_pyproj(crs))
    return geopandas.GeoDataFrame(frame, geometry=name)
