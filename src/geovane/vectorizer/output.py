"""A vectorizer's result, and a user's own encoder of the other columns."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from narwhals import dependencies
from scipy import sparse

from geovane._core.inputs.reader import Rows
from geovane._core.inputs.table import Table
from geovane._core.memory import allocate
from geovane.validation.viewpoint import Viewpoint
from geovane.vectorizer.part import Reading


@dataclass(frozen=True)
class Encoded:
    """One table's features, with what was read on the way to them."""

    columns: list[np.ndarray]  # In the order of `get_feature_names_out`.
    places: list[Rows]
    view: Viewpoint
    covariates: np.ndarray  # (n, k): what kriging reads.
    uncovered: np.ndarray  # Whether a row lay off a raster, so that its bands were filled in.
    # Which rows have gaps, in numbers and dates that had none in training.
    filled: dict[Hashable, np.ndarray]

    @classmethod
    def of(cls, own: list[np.ndarray], blocks: Iterable[np.ndarray], reading: Reading) -> "Encoded":
        columns = own + [column for block in blocks for column in block]
        return cls(
            columns,
            reading.places,
            reading.view,
            reading.covariates,
            reading.uncovered,
            reading.values.filled,
        )

    def matrix(self) -> np.ndarray:
        """The features as (n, k) float64."""
        return np.array(self.columns, np.float64).reshape(len(self.columns), len(self.view)).T

    def like(self, table: Table, names: list[str], container: str) -> Any:
        """The features as a table of the input's kind, unless `set_output` asked for a container."""
        named, native = dict(zip(names, self.columns, strict=True)), table.native
        if container == "polars" or dependencies.is_polars_dataframe(native):
            import polars

            frame = polars.DataFrame(named)
            return frame.to_pandas() if container == "pandas" else frame
        if container == "pandas" or isinstance(native, pd.DataFrame):
            return pd.DataFrame(named, index=native.index if isinstance(native, pd.DataFrame) else None)
        return pa.table(named) if table.is_frame else self.matrix()


def only_columns(table: Table, names: list[Any]) -> Any:
    """Some of a table's columns, in a form that any transformer takes."""
    if not table.is_frame:
        return np.column_stack([table.column(name) for name in names])
    if isinstance(table.native, pd.DataFrame):
        return pd.DataFrame(table.native[names])
    frame = nw.from_native(table.native, eager_only=True).select(names)
    return frame.to_pandas() if dependencies.is_pyarrow_table(table.native) else frame.to_native()


def as_columns(features: Any) -> list[np.ndarray]:
    """What a user's transformer returned."""
    if sparse.issparse(features):
        features = features.toarray(
            out=allocate(features.shape, "Give column_encoder fewer columns.", features.dtype)
        )
    table = Table(features)
    return [table.numbers(name) for name in table.names]
