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

import geopandas
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq

from geovane._core.earth.crs import WGS84
from geovane.io.geometry import (
    DETAILS,
    EXTENSION,
    geometry_names,
    geoparquet_of,
    projjson_of,
    read_geometries,
    settle_crs,
    to_wkb,
    wkb_field,
)
from geovane.io.table_file import TableFile

_BATCH_BYTES = 2**26
_BATCH_ROWS = 2**19
_FOOTERS_AT_ONCE = 16


class ColumnarFile(TableFile):
    """A file whose columns have types. Subclasses give its batches as they are stored."""

    def __init__(self, path: Path, stored: pa.Schema, n_rows: int | None, crs: str | None) -> None:
        self._encodings: dict[str, str] = {}
        fields, described = list(stored), geoparquet_of(stored).get("columns", {})
        for position, field in enumerate(fields):
            if found := self._geometry(field, described):
                self._encodings[field.name] = found[0]
                fields[position] = wkb_field(field.name, settle_crs(found[1], crs, path))
        super().__init__(path, pa.schema(fields, stored.metadata), n_rows)

    def _geometry(self, field: pa.Field, described: dict[str, Any]) -> tuple[str, Any] | None:
        """The GeoArrow name of a column's encoding and the CRS that it declares, if it is a geometry."""
        if column := described.get(field.name):
            return f"geoarrow.{column.get('encoding', 'wkb').lower()}", column.get("crs", WGS84)
        metadata = field.metadata or {}
        if isinstance(field.type, pa.ExtensionType):
            metadata = {
                EXTENSION: field.type.extension_name.encode(),
                DETAILS: field.type.__arrow_ext_serialize__(),
            }
        name = metadata.get(EXTENSION, b"").decode()
        if name.startswith("geoarrow.") and name != "geoarrow.box":
            return name, json.loads(metadata.get(DETAILS) or "{}").get("crs")
        return None

    def _stored_batches(self) -> Iterator[pa.RecordBatch]:
        raise NotImplementedError

    def _batches(self) -> Iterator[pa.Table]:
        with naming_damage(self.path):
            yield from map(self._with_wkb, self._stored_batches())

    def _with_wkb(self, stored: pa.RecordBatch) -> pa.Table:
        names = stored.schema.names
        columns = [
            _as_wkb(column, self._encodings[name]) if name in self._encodings else column
            for name, column in zip(names, stored.columns, strict=True)
        ]
        return pa.table(columns, schema=pa.schema(map(self.schema.field, names), self.schema.metadata))


class ParquetTable(ColumnarFile):
    """Parquet's columns, as the `footer` of one of its files describes them."""

    def __init__(self, path: Path, stored: pa.Schema, n_rows: int, crs: str | None, footer: Any) -> None:
        self._footer = footer
        super().__init__(path, stored, n_rows, crs)

    def _geometry(self, field: pa.Field, described: dict[str, Any]) -> tuple[str, Any] | None:
        return super()._geometry(field, described) or self._native_geometry(field.name)

    def _native_geometry(self, name: str) -> tuple[str, Any] | None:
        """Parquet's own geometry type, whose CRS may be a key into the file's metadata."""
        column = self._leaves.get(name)
        if column is None or column["Type"] not in ("Geometry", "Geography"):
            return None
        crs = column.get("crs") or WGS84
        if crs.startswith("projjson:"):
            crs = (self._footer.metadata or {}).get(crs[9:].encode(), crs.encode()).decode()
        return "geoarrow.wkb", crs.replace("srid:", "EPSG:") if crs.startswith("srid:") else crs

    @cached_property
    def _leaves(self) -> dict[str, dict[str, Any]]:
        return {column.path: json.loads(column.logical_type.to_json()) for column in self._footer.schema}


class ParquetFile(ParquetTable):
    def __init__(self, path: Path, crs: str | None) -> None:
        with naming_damage(path), pq.ParquetFile(path) as file:
            super().__init__(path, file.schema_arrow, file.metadata.num_rows, crs, file.metadata)

    def _stored_batches(self) -> Iterator[pa.RecordBatch]:
        groups = [self._footer.row_group(at) for at in range(self._footer.num_row_groups)]
        row_bytes = sum(group.total_byte_size for group in groups) // max(1, self._footer.num_rows)
        rows = min(_BATCH_ROWS, _BATCH_BYTES // max(row_bytes, 8 * len(self.schema), 1) + 1)
        # Arrow keeps whatever it has pre-buffered until the file is closed.
        with pq.ParquetFile(self.path, pre_buffer=False, buffer_size=2**20) as file:
            yield from file.iter_batches(rows)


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


def open_parts(
    name: Any, path: str, crs: str | None, filesystem: Any = None
) -> tuple[list[pyarrow.dataset.ParquetFileFragment], pa.Schema]:
    """A folder's Parquet files in order, and every column that any has. Messages call it `name`."""
    options = {"filesystem": filesystem, "partitioning": "hive"}
    with naming_damage(name):
        files = sorted(pyarrow.dataset.dataset(path, **options).files, key=_part_order)
        if not files:
            raise ValueError(f"{name} is a folder with no Parquet files in it.")
        dataset = pyarrow.dataset.dataset(files, partition_base_dir=path, **options)
        parts = list(dataset.get_fragments())
        with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:
            schemas = list(pool.map(attrgetter("physical_schema"), parts))
    systems = [
        _systems(ParquetTable(Path(part.path), schema, 0, crs, part.metadata).schema)
        for part, schema in zip(parts, schemas, strict=True)
    ]
    for part, found in zip(parts, systems, strict=True):
        if found != systems[0]:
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


def _systems(schema: pa.Schema) -> dict[str, Any]:
    return {name: projjson_of(schema.field(name)) for name in geometry_names(schema)}


def _part_order(name: str) -> list[Any]:
    """A key that puts part.2 before part.10."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"([0-9]+)", name))]


def _as_wkb(column: pa.Array, encoding: str) -> pa.Array:
    column = getattr(column, "storage", column)
    if encoding == "geoarrow.wkb":
        return column.cast(pa.large_binary())
    if encoding == "geoarrow.wkt":
        return to_wkb(read_geometries(pa.table({"geometry": column}), "geometry"))
    field = pa.field("geometry", column.type, metadata={EXTENSION: encoding})
    return to_wkb(geopandas.GeoDataFrame.from_arrow(pa.table([column], schema=pa.schema([field]))).geometry)


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is damaged, or is not what its suffix says: {error}") from None
