"""Columns of pandas, Polars and Arrow tables, and of plain arrays, as NumPy arrays."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import shapely
from narwhals import dependencies

from geovane._core.earth.crs import WGS84
from geovane._core.errors import RowError, suggest
from geovane._core.garbage import collector_paused
from geovane._core.inputs.gaps import is_gap
from geovane._core.inputs.nesting import MAX_DEPTH, first_too_deep
from geovane._core.inputs.numbers import as_numbers as as_numbers
from geovane._core.inputs.numbers import holds_numbers as holds_numbers
from geovane._core.inputs.records import as_columns

_SRID = re.compile(r"\s*SRID=(\d{1,9});", re.IGNORECASE)


class Table:
    """A view of a user's input as named columns. An array's columns are named by their numbers.

    A dict of NumPy columns is used as it is, which takes about a microsecond for each.
    """

    def __init__(self, X: Any) -> None:
        if isinstance(X, pd.Series):
            X = pd.DataFrame({0 if X.name is None else X.name: X}, copy=False)
        elif dependencies.is_polars_series(X):
            X = X.to_frame()
        self.names: tuple[Hashable, ...]
        self._data: Any = as_columns(X) if isinstance(X, Mapping | list | tuple) else X
        if isinstance(self._data, dict):
            self.names = tuple(self._data)
        elif isinstance(self._data, pd.DataFrame):
            self.names = tuple(self._data.columns.tolist())
        elif dependencies.is_polars_dataframe(X):
            self.names = tuple(X.columns)
        elif dependencies.is_pyarrow_table(X):
            self.names = tuple(X.column_names)
        else:
            self._data = _as_matrix(X)
            self.names = tuple(range(self._data.shape[1]))
        self._known = frozenset(self.names)
        if len(self._known) < len(self.names):
            repeated, _ = Counter(self.names).most_common(1)[0]
            raise ValueError(f"Several columns are named {repeated!r}. Rename or drop all but one.")

    def __len__(self) -> int:
        return len(next(iter(self._data.values()), ()) if isinstance(self._data, dict) else self._data)

    @cached_property
    def native(self) -> Any:
        """The input in a form that scikit-learn can index. Dicts and records become a pandas table."""
        return pd.DataFrame(self._data, copy=False) if isinstance(self._data, dict) else self._data

    @property
    def is_frame(self) -> bool:
        return not isinstance(self._data, np.ndarray | pd.api.extensions.ExtensionArray)

    def column(self, name: Hashable) -> Any:
        """A column as its own library holds it; that of a dict or of records as a NumPy array."""
        if not isinstance(name, Hashable) or name not in self._known:
            raise ValueError(f"There is no column {name!r}. {suggest(name, self.names)}")
        return self._data[name] if self.is_frame else self._data[:, name]

    def numbers(self, name: Hashable) -> np.ndarray:
        """A column as float64, with NaN for gaps. Text must spell numbers."""
        return as_numbers(self.column(name), f"column {name!r}")

    def categories(self, name: Hashable) -> tuple[np.ndarray, list[str]]:
        """For each row, the position of its text in the list, or -1 for a gap. The list may repeat a text."""
        try:
            codes, distinct = pd.factorize(np.asarray(self.column(name)))
        except TypeError:
            raise ValueError(
                f"Column {name!r} holds lists or records. Drop it, or spread it over columns."
            ) from None
        # A gap turns a column of whole numbers into floats.
        texts = [f"{v:.0f}" if isinstance(v, float) and v.is_integer() else str(v).strip() for v in distinct]
        kept = np.array([*map(bool, texts), False])
        return np.where(kept[codes], np.cumsum(kept)[codes] - 1, -1), [text for text in texts if text]

    def is_numeric(self, name: Hashable) -> bool:
        column = self.column(name)
        if isinstance(column, pd.Series | np.ndarray):
            return pd.api.types.is_numeric_dtype(column.dtype)
        return nw.from_native(column, series_only=True).dtype.is_numeric()

    def declares_geometry(self, name: Hashable) -> bool:
        """Whether the column's type or the table's metadata says that it holds geometries."""
        if isinstance(self._data, pd.DataFrame):
            return self._data[name].dtype.name == "geometry"
        return dependencies.is_pyarrow_table(self._data) and (
            self._is_geoarrow(name) or name in self._geoparquet().get("columns", ())
        )

    @property
    def active_geometry(self) -> Hashable | None:
        if dependencies.is_pyarrow_table(self._data):
            declared = [name for name in self.names if self.declares_geometry(name)]
            return declared[0] if len(declared) == 1 else self._geoparquet().get("primary_column")
        name = getattr(type(self._data), "active_geometry_name", None) and self._data.active_geometry_name
        return name if name in self.names else None

    def geometries(self, name: Hashable) -> tuple[np.ndarray, Any]:
        """A column of shapely objects, WKT or WKB as shapely objects, and its CRS if it declares one."""
        column, crs = self.column(name), None
        if dependencies.is_pyarrow_table(self._data):
            if self._is_geoarrow(name):
                import geopandas

                column = geopandas.GeoDataFrame.from_arrow(self._data.select([name])).geometry
            elif self.declares_geometry(name):
                crs = self._geoparquet()["columns"][name].get("crs", WGS84)
        if isinstance(column, pd.Series) and column.dtype.name == "geometry":
            return np.asarray(column.array), column.array.crs
        values = np.asarray(column, dtype=object).copy()  # shapely needs a writable array.
        shapes = _parse_geometries(values, name)
        # A shapely object keeps its SRID when it is reprojected, so only a parsed one can be trusted.
        return shapes, crs or (None if shapes is values else _srid(shapes, name))

    def _geoparquet(self) -> dict[str, Any]:
        return json.loads((self._data.schema.metadata or {}).get(b"geo", "{}"))

    def _is_geoarrow(self, name: Hashable) -> bool:
        field = self._data.schema.field(name)
        stored = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
        return getattr(field.type, "extension_name", stored).startswith("geoarrow.")


def _as_matrix(X: Any) -> Any:
    if getattr(getattr(X, "dtype", None), "name", None) == "geometry":
        return pd.DataFrame({0: X})
    matrix = np.asarray(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    if matrix.dtype.names:
        raise TypeError("Expected a table, not a structured array. Make one with pandas.DataFrame(X).")
    if matrix.ndim not in (1, 2):
        raise TypeError(
            f"Expected a table, a sequence of geometries or an (n, 2) array, not {type(X).__name__}"
            f"{f' of shape {matrix.shape}' if matrix.ndim else ''}. Put a single geometry in a list, "
            "collect a lazy frame, and make sparse input dense."
        )
    return matrix[:, None] if matrix.ndim == 1 else matrix


@collector_paused()
def _parse_geometries(values: np.ndarray, name: Hashable) -> np.ndarray:
    pending = np.flatnonzero(~shapely.is_valid_input(values))
    if not len(pending):
        return values
    shapes = values.copy()
    shapes[pending] = None
    pending = pending[~pd.isna(values[pending])]
    if (deep := first_too_deep(values[pending])) is not None:
        raise RowError(pending[deep], f"has collections nested more than {MAX_DEPTH} deep. Flatten them.")
    binary = np.ones(len(pending), bool)
    if pd.api.types.infer_dtype(values[pending]) != "bytes":
        # Hexadecimal WKB, as databases export it, starts with its byte order: 00 or 01.
        binary[:] = [isinstance(v, bytes) or (isinstance(v, str) and v[:1] == "0") for v in values[pending]]
    text = pending[~binary]
    shapes[pending[binary]] = shapely.from_wkb(values[pending[binary]], on_invalid="ignore")
    shapes[text] = _from_wkt([str(value) for value in values[text]])
    for row in pending[shapely.is_missing(shapes[pending])]:
        if values[row] != b"" and not is_gap(str(values[row])):
            raise RowError(
                row,
                f"has {values[row]!r:.80} in column {name!r}, which is not a geometry. "
                "Give shapely objects, WKT or WKB, or name two coordinate columns in location=.",
            )
    return shapes


def _from_wkt(texts: list[str]) -> np.ndarray:
    """WKT, which PostGIS starts with a CRS: SRID=4326;POINT (1 2)."""
    srids = {at: found for at, text in enumerate(texts) if (found := _SRID.match(text))}
    for at, found in srids.items():
        texts[at] = texts[at][found.end() :]
    shapes = shapely.from_wkt(np.array(texts, object), on_invalid="ignore")
    rows = list(srids)
    shapes[rows] = shapely.set_srid(shapes[rows], np.array([found[1] for found in srids.values()], np.intc))
    return shapes


def _srid(shapes: np.ndarray, name: Hashable) -> str | None:
    """The CRS that PostGIS wrote into each geometry, if it wrote one."""
    srids = [srid for srid in pd.unique(shapely.get_srid(shapes)) if srid > 0]
    if len(srids) > 1:
        raise ValueError(f"Column {name!r} mixes the SRIDs {srids[0]} and {srids[1]}. Reproject it to one.")
    return f"EPSG:{srids[0]}" if srids else None
