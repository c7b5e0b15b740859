"""Writing batches of rows as CSV, Parquet or GeoPackage, and sparse features as `.npz`."""

import gzip
import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from numpy.lib import format as npy
from scipy import sparse

from geovane._core.errors import GeovaneWarning, warn
from geovane._core.inputs.cell_types import as_json, is_binary, is_text
from geovane._core.inputs.geoarrow import details_of, geometry_names
from geovane._core.inputs.geometries import as_shapes
from geovane.io.atomic import AnyPath

_FORMATS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".csv.gz": "csv",
    ".tsv.gz": "csv",
    ".parquet": "parquet",
    ".geoparquet": "parquet",
    ".gpkg": "gpkg",
    ".npz": "npz",
}
_GZIP_LEVEL = 2  # The default takes several times as long, for a tenth less.
_DICTIONARY_SAMPLE = 10_000
_GEOPACKAGE_COLUMNS = 1998  # SQLite's limit, less the row's number and its geometry.


def output_format(path: AnyPath) -> str:
    """The format that an output's name asks for: "csv", "parquet", "gpkg" or "npz"."""
    for suffix, name in _FORMATS.items():
        if str(path).lower().endswith(suffix):
            return name
    raise ValueError(f"The suffix of {path} names no format that geovane writes. Use {', '.join(_FORMATS)}.")


def write_table(path: Path, batches: Iterable[pa.Table]) -> None:
    """Write one or more batches in the format that `path` names."""
    writers: dict[str, Callable[[Path, Iterator[pa.Table]], None]]
    writers = {"csv": _write_csv, "parquet": write_parquet, "gpkg": _write_geopackage}
    writers[output_format(path)](path, iter(batches))


def _write_csv(path: Path, batches: Iterator[pa.Table]) -> None:
    name = path.name.lower()
    separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    stream: Any
    with (
        gzip.GzipFile(path, "wb", _GZIP_LEVEL, mtime=0) if name.endswith(".gz") else path.open("wb") as stream
    ):
        for number, batch in enumerate(batches):
            shapes = geometry_names(batch.schema)
            frame: Any = pl.from_arrow(_flattened(batch, shapes), rechunk=False)
            frame.write_csv(stream, include_header=number == 0, separator=separator)


def _flattened(batch: pa.Table, as_wkt: Sequence[str], as_it_is: str | None = None) -> pa.Table:
    columns = dict(zip(batch.column_names, batch.columns, strict=True))
    for name in as_wkt:
        texts = shapely.to_wkt(as_shapes(columns[name], name), rounding_precision=-1)
        columns[name] = pa.chunked_array([texts], pa.large_string())
    return pa.table(
        {name: cells if name == as_it_is else _flat(cells, bool(as_it_is)) for name, cells in columns.items()}
    )


def _flat(column: pa.ChunkedArray, for_gdal: bool) -> Any:
    """A column as a format with only numbers, times and text can hold it."""
    kind = column.type
    if isinstance(kind, pa.UuidType):
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    if isinstance(kind, pa.BaseExtensionType | pa.DictionaryType):
        return _flat(column.cast(getattr(kind, "storage_type", None) or kind.value_type), for_gdal)
    if pa.types.is_nested(kind):
        return pa.array(map(as_json, column.to_pylist()), pa.string())
    if is_binary(column) or pa.types.is_fixed_size_binary(kind):
        return pl.Series(column).bin.encode("hex").to_arrow()
    # A GeoPackage's times are in UTC, which would lose the local hour.
    if pa.types.is_duration(kind) or (for_gdal and getattr(kind, "tz", None) not in (None, "UTC")):
        return pl.Series(column).dt.to_string("iso").to_arrow()
    if pa.types.is_decimal(kind) and for_gdal and kind.precision <= 15:
        return column.cast(pa.string()).cast(pa.float64())
    as_text = pa.types.is_decimal(kind) or kind in (pa.null(), pa.string_view())
    return column.cast(pa.large_string()) if as_text else column


def _with_geoparquet_metadata(schema: pa.Schema) -> pa.Schema:
    """The schema with the description of its geometry columns that makes a Parquet file GeoParquet.

    The input's bounding box and list of types are left out, since they may describe other rows than these.
    """
    metadata = {key: value for key, value in (schema.metadata or {}).items() if key != b"geo"}
    if names := geometry_names(schema):
        columns = {
            name: {"geometry_types": [], "encoding": "WKB", **details_of(schema.field(name))}
            for name in names
        }
        metadata[b"geo"] = json.dumps({"version": "1.1.0", "primary_column": names[0], "columns": columns})
    return schema.with_metadata(metadata)


def write_parquet(path: Path | BinaryIO, batches: Iterator[pa.Table]) -> None:
    schema = (first := next(batches)).schema
    # Trying a dictionary on ids and measurements takes a third of the time, and saves nothing.
    repetitive = [name for name in schema.names if _repeats(first[name][:_DICTIONARY_SAMPLE])]
    with pq.ParquetWriter(path, _with_geoparquet_metadata(schema), use_dictionary=repetitive) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch)


def _repeats(sample: pa.ChunkedArray) -> bool:
    if not (pa.types.is_integer(sample.type) or pa.types.is_floating(sample.type) or is_text(sample)):
        return pa.types.is_dictionary(sample.type)
    return 2 * len(sample.unique()) <= len(sample)


def _write_geopackage(path: Path, batches: Iterator[pa.Table]) -> None:
    import pyogrio

    schema = (first := next(batches)).schema
    shape, *others = geometry_names(schema)
    if len(schema) > _GEOPACKAGE_COLUMNS:
        raise ValueError(
            f"A GeoPackage holds at most {_GEOPACKAGE_COLUMNS:,} columns, not {len(schema):,}. Write Parquet."
        )
    folded = {shape.lower(): shape}
    for name in (name for name in schema.names if name != shape):
        free = next(new for n in count() if (new := f"{name}_{n + 1}" if n else name).lower() not in folded)
        folded[free.lower()] = free
        if free != name:
            warn(
                GeovaneWarning(
                    f"A GeoPackage ignores letter case in names, so column {name!r} is written as {free!r}."
                )
            )
    names = list(folded.values())[1:]
    names.insert(schema.names.index(shape), shape)
    # GDAL would take the user's "fid" for its own numbering, and sort the rows by it.
    numbering = next(name for name in ("fid" + "_" * n for n in range(len(schema) + 1)) if name not in folded)
    crs = details_of(schema.field(shape))["crs"]
    failures: list[BaseException] = []

    def flat_batches() -> Iterator[pa.RecordBatch]:
        try:
            for batch in chain([first], batches):
                yield from _flattened(batch, others, shape).rename_columns(names).to_batches()
        except BaseException as error:  # On its way through GDAL, it would lose its type and its words.
            failures.append(error)

    # One stream lets GDAL build the spatial index in bulk. Appending updates it for each row.
    stream = pa.RecordBatchReader.from_batches(
        _flattened(first[:0], others, shape).rename_columns(names).schema, flat_batches()
    )
    try:
        pyogrio.write_arrow(
            stream,
            str(path),
            driver="GPKG",
            geometry_name=shape,
            geometry_type="Unknown",
            crs=crs and json.dumps(crs),
            layer_options={"FID": numbering, "GEOMETRY_NAME": shape},
        )
    except (pyogrio.errors.DataLayerError, pyogrio.errors.DataSourceError) as error:
        raise OSError(f"{path.name} could not be written: {error}") from None
    if failures:
        raise failures[0]


def write_matrix(path: Path, pieces: Iterable[sparse.csr_matrix], names: Sequence[str] | None) -> None:
    """Write one or more pieces as one matrix for `scipy.sparse.load_npz`, holding none of them for long."""
    with tempfile.TemporaryFile(dir=path.parent) as data, tempfile.TemporaryFile(dir=path.parent) as indices:
        sizes = []
        for piece in pieces:
            index_type = np.dtype(np.int32 if piece.shape[1] < 2**31 else np.int64)
            data.write(piece.data.tobytes())
            indices.write(piece.indices.astype(index_type, copy=False).tobytes())
            sizes.append(np.diff(piece.indptr))
        row_starts = np.cumsum(np.concatenate([[0], *sizes]), dtype=np.int64)
        small: dict[str, Any] = {
            "format": b"csr",
            "shape": (len(row_starts) - 1, piece.shape[1]),
            "indptr": row_starts,
        }
        if names is not None:
            small["feature_names"] = np.array(names)
        np.savez_compressed(path, **small)
        with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, spool, dtype in (("data", data, piece.dtype), ("indices", indices, index_type)):
                header = {"descr": dtype.str, "fortran_order": False, "shape": (int(row_starts[-1]),)}
                spool.seek(0)
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array_header_1_0(member, header)
                    shutil.copyfileobj(spool, member)
