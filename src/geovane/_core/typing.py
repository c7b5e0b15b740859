"""The types of public parameters, for users' editors."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    import pyproj


class Splitter(Protocol):
    """Any of scikit-learn's cross-validation splitters."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]: ...


Column: TypeAlias = "pd.Series | pl.Series | pa.Array | pa.ChunkedArray | np.ndarray | Sequence[Any]"
TableLike: TypeAlias = "pd.DataFrame | pl.DataFrame | pa.Table | Mapping[str, Any] | Column"
# An array, a sparse matrix or a table, as `set_output` decides: a union would make users cast every result.
Features: TypeAlias = Any
ColumnNames: TypeAlias = Hashable | Sequence[Hashable] | None
CRSLike: TypeAlias = "str | int | pyproj.CRS | None"
Distance: TypeAlias = float | str
Distances: TypeAlias = Distance | Sequence[Distance]
Duration: TypeAlias = float | str | timedelta
CV: TypeAlias = int | Splitter | Iterable[tuple[np.ndarray, np.ndarray]] | None
FilePath: TypeAlias = str | PathLike[str]
