"""The user's own columns, in the form that each output format keeps best."""

import pyarrow as pa

from geovane._core.earth.crs import WGS84, read_crs
from geovane._core.inputs.cell_types import with_decimal_points, with_types
from geovane._core.inputs.frames import Columns, axes_as_told, to_frame
from geovane._core.inputs.geoarrow import geometry_names, to_wkb, wkb_field
from geovane._core.inputs.reader import LocationReader
from geovane._core.inputs.sources import find_conventions, holds_pairs
from geovane._core.inputs.table import Table
from geovane.io.table_file import TableFile


class UserColumns:
    """Readies each batch of `file` for an output format. It can be sent to a worker.

    Text stays text in a CSV. Formats with types get the numbers that text spells, if that loses nothing.
    They also get a geometry for a location in WKT or WKB, and a GeoPackage gets points for coordinates.
    """

    def __init__(
        self, file: TableFile, form: str, source: Columns, told: Columns | None, crs: str | None
    ) -> None:
        self._typed, self._decimal = form in ("parquet", "gpkg"), file.decimal
        self._types = file.types if self._typed or (form == "csv" and file.decimal == ",") else {}
        rows = Table(file.head if len(source) == 1 else file.schema.empty_table())
        self._is_shape = len(source) == 1 and not holds_pairs(rows, source)
        self._conventions = find_conventions(rows, source, announce=False) if form == "gpkg" else ()
        wanted = self._typed if self._is_shape else form == "gpkg"
        self._source = source if wanted and not geometry_names(file.schema) else None
        self._told, self._crs = told, crs

    def __call__(self, batch: pa.Table) -> pa.Table:
        if not self._typed:
            return with_decimal_points(batch, self._types)
        typed = with_types(batch, self._types, self._decimal)
        if self._source is None:
            return typed
        located = axes_as_told(batch if self._is_shape else batch.select(self._source), self._told)
        frame = to_frame(located, {}, self._decimal, [self._source], self._crs)
        if self._is_shape:
            (name,) = self._source
            field = wkb_field(name, read_crs(frame[name].array.crs) or self._crs)
            return typed.set_column(typed.column_names.index(name), field, to_wkb(frame[name]))
        name = "geometry"
        while name in map(str.lower, typed.column_names):
            name = f"point_{name}"
        rows = LocationReader(self._source, self._crs, WGS84, None, (), self._conventions).read(
            frame, quiet=True
        )
        points = to_wkb(rows.restore(rows.locations.geometries))
        return typed.append_column(wkb_field(name, rows.locations.crs), points)
