"""Columns of pandas, Polars and Arrow tables, and of plain arrays, as NumPy arrays."""

from collections import Counter
from collections.abc import Hashable, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals import dependencies

from geovane._core.errors import suggest
from geovane._core.inputs.gaps import is_gap
from geovane._core.inputs.geoarrow import (
    Declared,
    bookkeeping_columns,
    declared_geometry,
    decode,
    geoparquet_of,
)
from geovane._core.inputs.geometries import parse_geometries, srid_of
from geovane._core.inputs.numbers import as_numbers
from geovane._core.inputs.records import as_columns
from geovane._core.inputs.spherical import with_straight_edges

_FIRST_VALUES = 16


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
            hidden = bookkeeping_columns(X.schema)
            self.names = tuple(name for name in X.column_names if name not in hidden)
        else:
            self._data = _as_matrix(X)
            self.names = tuple(range(self._data.shape[1]))
        self._known = frozenset(self.names)
        self._first_values: dict[Hashable, list[Any]] = {}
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

    def cells(self, name: Hashable) -> np.ndarray:
        """A column as a writable array with one Python object for each row."""
        return _objects(self.column(name))

    def first_values(self, name: Hashable) -> list[Any]:
        """The first few cells that aren't gaps, which show what a column holds."""
        if name not in self._first_values:
            column = self.column(name)
            first = (column.array if isinstance(column, pd.Series) else column)[: 4 * _FIRST_VALUES]
            self._first_values[name] = _filled(first) or (_filled(column) if len(first) < len(column) else [])
        return self._first_values[name]

    def sample(self, rows: int) -> "Table":
        """About so many rows, evenly spaced."""
        some = slice(None, None, max(1, len(self) // rows))
        if isinstance(self._data, dict):
            return Table({name: column[some] for name, column in self._data.items()})
        return Table(getattr(self._data, "iloc", self._data)[some])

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
        return self._declared(name) is not None

    @property
    def active_geometry(self) -> Hashable | None:
        if isinstance(self._data, pd.DataFrame):
            name = getattr(type(self._data), "active_geometry_name", None) and self._data.active_geometry_name
            return name if name in self._known else None
        declared = [name for name in self.names if self.declares_geometry(name)]
        if len(declared) > 1 and dependencies.is_pyarrow_table(self._data):
            return geoparquet_of(self._data.schema).get("primary_column")
        return declared[0] if len(declared) == 1 else None

    def geometries(self, name: Hashable) -> tuple[np.ndarray, Any]:
        """A column of shapely objects, WKT, WKB or GeoJSON as shapely objects, and any CRS it declares."""
        column, declared = self.column(name), self._declared(name)
        if isinstance(column, pd.Series) and column.dtype.name == "geometry":
            return np.asarray(column.array), column.array.crs
        if declared and dependencies.is_polars_series(column):
            column = column.ext.storage().to_arrow()
        values = decode(column, declared.encoding) if declared else _objects(column)
        shapes = parse_geometries(values, name)
        # A shapely object keeps its SRID when it is reprojected, so only a parsed one can be trusted.
        crs = (declared and declared.crs) or (None if shapes is values else srid_of(shapes, name))
        return with_straight_edges(shapes, declared.edges) if declared and declared.edges else shapes, crs

    def _declared(self, name: Hashable) -> Declared | None:
        if dependencies.is_pyarrow_table(self._data):
            return declared_geometry(self._data.schema.field(name), geoparquet_of(self._data.schema))
        if isinstance(self._data, pd.DataFrame):
            return None
        if dependencies.is_polars_series(column := self.column(name)) and hasattr(column.dtype, "ext_name"):
            return declared_geometry(column.clear().to_frame().to_arrow().field(0), {})
        return None


def _objects(column: Any) -> np.ndarray:
    values = np.array(column, dtype=object)
    return (
        values if values.ndim == 1 else np.fromiter(column.to_list(), object)
    )  # Polars spreads out a struct.


def _filled(column: Any) -> list[Any]:
    values = _objects(column)
    filled = (value for value in values[~pd.isna(values)] if not (isinstance(value, str) and is_gap(value)))
    return list(islice(filled, _FIRST_VALUES))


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
