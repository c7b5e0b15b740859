"""Parquet, GeoParquet, Arrow and GeoArrow."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
from pyarrow import fs

from geovane._core.earth.crs import WGS84
from geovane._core.inputs.geoarrow import (
    Declared,
    bookkeeping_columns,
    declared_geometry,
    decode,
    details_of,
    geometry_names,
    geoparquet_of,
    to_wkb,
    wkb_field,
)
from geovane._core.inputs.geometries import as_shapes
from geovane.io.crs import settle_crs
from geovane.io.table_file import TableFile

PARQUET = (".parquet", ".geoparquet", ".pq")
# Their logs say which of a folder's files are current.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_BATCH_BYTES = 2**26
_BATCH_ROWS = 2**19
_FOOTERS_AT_ONCE = 16


class ColumnarFile(TableFile):
    """A file whose columns have types. Subclasses give its batches as they are stored."""

    def __init__(self, path: Path, stored: pa.Schema, n_rows: int | None, crs: str | None) -> None:
        self._encodings: dict[str, str] = {}
        fields, hidden = [], bookkeeping_columns(stored)
        for field in (field for field in stored if field.name not in hidden):
            if found := self._geometry(field, geoparquet_of(stored)):
                self._encodings[field.name] = found.encoding
            fields.append(
                wkb_field(field.name, settle_crs(found.crs, crs, path), found.edges) if found else field
            )
        metadata = dict(stored.metadata or {})
        if "__null_dask_index__" in stored.names:
            metadata.pop(b"pandas", None)
        super().__init__(path, pa.schema(fields, metadata), n_rows)

    def _geometry(self, field: pa.Field, geoparquet: dict[str, Any]) -> Declared | None:
        return declared_geometry(field, geoparquet)

    def _stored_batches(self) -> Iterator[pa.RecordBatch]:
        raise NotImplementedError

    def _batches(self) -> Iterator[pa.Table]:
        with naming_damage(self.path):
            yield from map(self._with_wkb, self._stored_batches())

    def _with_wkb(self, stored: pa.RecordBatch) -> pa.Table:
        names = [name for name in stored.schema.names if self.schema.get_field_index(name) >= 0]
        columns = [_as_wkb(stored[name], self._encodings.get(name)) for name in names]
        return pa.table(columns, schema=pa.schema(map(self.schema.field, names), self.schema.metadata))


class ParquetTable(ColumnarFile):
    """Parquet's columns, as the `footer` of one of its files describes them."""

    def __init__(self, path: Path, stored: pa.Schema, n_rows: int, crs: str | None, footer: Any) -> None:
        self._footer = footer
        super().__init__(path, stored, n_rows, crs)

    def _geometry(self, field: pa.Field, geoparquet: dict[str, Any]) -> Declared | None:
        """Parquet also has geometry types of its own, whose CRS may be a key into the file's metadata."""
        column = self._leaves.get(field.name, {})
        if (found := declared_geometry(field, geoparquet)) or column.get("Type") not in (
            "Geometry",
            "Geography",
        ):
            return found
        crs = column.get("crs") or WGS84
        if crs.startswith("projjson:"):
            crs = (self._footer.metadata or {}).get(crs[9:].encode(), crs.encode()).decode()
        edges = column.get("algorithm", "spherical") if column["Type"] == "Geography" else None
        return Declared("geoarrow.wkb", re.sub("^srid:", "EPSG:", crs), edges)

    @cached_property
    def _leaves(self) -> dict[str, dict[str, Any]]:
        return {column.path: json.loads(column.logical_type.to_json()) for column in self._footer.schema}


class ParquetFile(ParquetTable):
    def __init__(self, path: Path, crs: str | None) -> None:
        with naming_damage(path), pq.ParquetFile(path) as file:
            schema, self._index = _with_named_index(file.schema_arrow, file.metadata.num_rows)
            super().__init__(path, schema, file.metadata.num_rows, crs, file.metadata)

    def _stored_batches(self) -> Iterator[pa.RecordBatch]:
        groups = [self._footer.row_group(at) for at in range(self._footer.num_row_groups)]
        row_bytes = sum(group.total_byte_size for group in groups) // max(1, self._footer.num_rows)
        rows = min(_BATCH_ROWS, _BATCH_BYTES // max(row_bytes, 8 * len(self.schema), 1) + 1)
        # Arrow keeps whatever it has pre-buffered until the file is closed.
        with pq.ParquetFile(self.path, pre_buffer=False, buffer_size=2**20) as file:
            ids = self._index
            for batch in file.iter_batches(rows):
                own, ids = ids[: len(batch)], ids[len(batch) :]
                yield (
                    batch.append_column(self.schema[-1], np.arange(own.start, own.stop, own.step))
                    if own
                    else batch
                )


def _with_named_index(schema: pa.Schema, n_rows: int) -> tuple[pa.Schema, range]:
    """pandas stores an index of consecutive ids as its ends alone. If it has a name, it is a column."""
    about = schema.pandas_metadata or {}
    index: Any = next(iter(about.get("index_columns", ())), None)
    ids = range(index["start"], index["stop"], index["step"]) if isinstance(index, dict) else range(0)
    if not ids or len(ids) != n_rows or not isinstance(name := index["name"], str) or name in schema.names:
        return schema, range(0)
    about["index_columns"] = [name]
    about["columns"].append(
        {"name": name, "field_name": name, "pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    )
    return schema.append(pa.field(name, pa.int64())).with_metadata(
        {**schema.metadata, b"pandas": json.dumps(about)}
    ), ids


class ParquetFolder(ParquetTable):
    """The parts that Spark and Dask write, with any columns that their folders' names hold."""

    def __init__(self, path: Path, crs: str | None) -> None:
        self._parts, self._stored = open_parts(path, path.as_posix(), crs)
        rows = sum(part.metadata.num_rows for part in self._parts)
        super().__init__(path, self._stored, rows, crs, self._parts[0].metadata)

    def _stored_batches(self) -> Iterator[pa.RecordBatch]:
        for part in self._parts:
            for groups in part.split_by_row_group():  # A scan reads ahead without limit.
                yield from groups.to_batches(self._stored, batch_size=_BATCH_ROWS)


def open_parts(name: Any, path: str, crs: str | None, filesystem: Any = None) -> tuple[list[Any], pa.Schema]:
    """A folder's Parquet files in order, and every column that any has. Messages call it `name`."""
    import pyarrow.dataset as ds

    with naming_damage(name):
        listing = ds.dataset(path, pa.schema([]), filesystem=filesystem)
        system = listing.filesystem
        logs = [] if listing.files == [path] else system.get_file_info([f"{path}/{log}" for log in _LOGS])
        kinds = [_LOGS[log.base_name] for log in logs if log.type != fs.FileType.NotFound]
        if kinds := kinds + ["Iceberg" for file in listing.files if file.endswith(".metadata.json")]:
            raise ValueError(f"{name} is a table in {kinds[0]} format, which keeps removed rows. Export it.")
        files = sorted((file for file in listing.files if _is_parquet(file, system)), key=_part_order)
        if not files:
            raise ValueError(f"{name} is a folder with no Parquet files in it.")
        keys = _hive_keys(
            [file.removeprefix(path) for file in files], pq.read_schema(files[0], filesystem=system)
        )
        hive = ds.partitioning(keys, flavor="hive") if keys else None
        dataset = ds.dataset(files, filesystem=system, partitioning=hive, partition_base_dir=path)
        parts = list(dataset.get_fragments())
        with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:
            schemas = list(pool.map(attrgetter("physical_schema"), parts))
    systems = [
        _systems(ParquetTable(Path(part.path), schema, 0, crs, part.metadata).schema)
        for part, schema in zip(parts, schemas, strict=True)
    ]
    for part, found in zip(parts, systems, strict=True):
        if found.keys() != systems[0].keys() or not all(map(_same_crs, found.values(), systems[0].values())):
            raise ValueError(
                f"The geometries of {part.path} have another CRS or name than those of {parts[0].path}. "
                "Bring all the parts to one."
            )
    try:
        return parts, pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise ValueError(f"The parts of {name} must give each column one type. {error}.") from None


class ArrowFile(ColumnarFile):
    """Arrow's stream format, or its file format, which is also Feather."""

    def __init__(self, path: Path, crs: str | None) -> None:
        with naming_damage(path), pa.OSFile(str(path)) as file:
            self._is_stream = file.read(6) != b"ARROW1"
            file.seek(0)
            schema = (pa.ipc.open_stream if self._is_stream else pa.ipc.open_file)(file).schema
            super().__init__(path, schema, None, crs)

    def _stored_batches(self) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(self.path)) as file:
            reader = (pa.ipc.open_stream if self._is_stream else pa.ipc.open_file)(file)
            for batch in (
                reader if self._is_stream else map(reader.get_batch, range(reader.num_record_batches))
            ):
                batch.validate(full=True)  # This format's offsets are used as they are stored.
                yield batch


def _is_parquet(file: str, system: fs.FileSystem) -> bool:
    """Athena's parts have no suffix, and a published folder has a README."""
    return file.lower().endswith(PARQUET) or system.open_input_stream(file, None).read(4) == b"PAR1"


def _hive_keys(files: list[str], stored: pa.Schema) -> pa.Schema:
    """The columns that only folders' names hold, as whole numbers where that loses nothing."""
    found = [
        pair
        for file in files
        for pair in re.findall(r"([^/=]+)=([^/]*)/", file)
        if pair[0] not in stored.names
    ]
    text = {
        key
        for key, value in found
        if not re.fullmatch(r"0|-?[1-9]\d{0,14}|__HIVE_DEFAULT_PARTITION__", value)
    }
    return pa.schema({key: pa.string() if key in text else pa.int64() for key, _ in found})


def _systems(schema: pa.Schema) -> dict[str, Any]:
    return {name: details_of(schema.field(name))["crs"] for name in geometry_names(schema)}


def _same_crs(one: Any, other: Any) -> bool:
    return one == other or bool(one and other and pyproj.CRS(one).equals(other, ignore_axis_order=True))


def _part_order(name: str) -> list[Any]:
    """A key that puts part.2 before part.10."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"([0-9]+)", name))]


def _as_wkb(column: pa.Array, encoding: str | None) -> pa.Array:
    if encoding == "geoarrow.wkb":
        return getattr(column, "storage", column).cast(pa.large_binary())
    return to_wkb(as_shapes(decode(column, encoding))) if encoding else column


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is damaged, or is not what its suffix says: {error}") from None
