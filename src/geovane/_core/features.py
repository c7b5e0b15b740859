"""A fitted model's features for one batch of rows, joined to the user's own columns."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from geovane._core.base import GeoEncoder
from geovane._core.composites import MAX_NAMED, encoders_of, readers
from geovane._core.errors import holding_counts

# One encoder's features. A table's columns have no names yet.
Block: TypeAlias = pa.Table | sparse.csr_matrix

_VALUES_AT_ONCE = 2**23


class Features:
    """The output of a fitted transformer, or the predictions of any other model.

    It can be pickled, and gives the same columns for every batch. `sample` is a few rows of X, and `taken`
    names the user's columns. `level` is that of a model's intervals, and `ready` is as for `blocks`.
    """

    def __init__(
        self,
        model: Any,
        sample: pd.DataFrame,
        taken: Sequence[str],
        level: float = 0.9,
        ready: dict[int, Block] | None = None,
    ) -> None:
        self._level = level
        # A union's own transform would make one array of text and numbers, all as Python objects.
        parts = encoders_of(model)
        with holding_counts():
            results = [
                ready[at] if ready and at in ready else self._run(part, sample[:1])
                for at, part in enumerate(parts)
            ]
        self._parts = list(map(_with_quick_text, parts, results))
        blocks = list(map(as_block, results))
        self.width = sum(block.shape[1] for block in blocks)
        self.is_sparse = any(map(sparse.issparse, blocks))
        self.names = _names(model, results[0], self.width) if self.width <= MAX_NAMED else None
        # GeoVectorizer hands back the user's numbers under their own names. The output has those already.
        present = {name.strip().lower() for name in taken}
        own = {name for part in parts for name in _passed_through(part) if name.strip().lower() in present}
        self._kept = [at for at, name in enumerate(self.names or ()) if name not in own]
        self.columns = _unique([self.names[at] for at in self._kept] if self.names else [], taken)

    def __len__(self) -> int:
        """The number of parts, each of which gives one block."""
        return len(self._parts)

    @property
    def rows_at_once(self) -> int:
        """How many rows' features, as a dense table, take little memory."""
        return max(1, _VALUES_AT_ONCE // max(1, self.width))

    def blocks(self, X: pd.DataFrame, ready: dict[int, Block] | None = None) -> list[Block]:
        """Each part's features. `ready` holds those that are known already, by the part's position."""
        ready = ready or {}
        return [
            ready[at] if at in ready else as_block(self._run(part, X)) for at, part in enumerate(self._parts)
        ]

    def join(self, batch: pa.Table, blocks: Iterable[Block]) -> pa.Table:
        """The user's columns, then the features."""
        tables = (block if isinstance(block, pa.Table) else as_block(block.toarray()) for block in blocks)
        columns = [column for table in tables for column in table.columns]
        kept = [columns[at] for at in self._kept]
        fields = [pa.field(name, column.type) for name, column in zip(self.columns, kept, strict=True)]
        return pa.table(
            [*batch.columns, *kept], schema=pa.schema([*batch.schema, *fields], batch.schema.metadata)
        )

    def _run(self, part: Any, X: pd.DataFrame) -> Any:
        if hasattr(part, "predict_table"):
            return part.predict_table(X, level=self._level)
        return part.transform(X) if hasattr(part, "transform") else part.predict(X)


def as_block(result: Any) -> Any:
    """What a transformer returned, as a `Block`. In a table, NaN becomes a gap."""
    if sparse.issparse(result):
        return sparse.csr_matrix(result)
    if isinstance(result, np.ndarray):
        columns = [_column(column) for column in np.ascontiguousarray(np.atleast_2d(result.T))]
    elif isinstance(result, pd.DataFrame):
        columns = [_column(column.to_numpy()) for _, column in result.items()]
    else:
        columns = nw.from_native(result, eager_only=True).to_arrow().columns
    return pa.table(columns, names=list(map(str, range(len(columns)))))


def as_matrix(blocks: Iterable[Block]) -> sparse.csr_matrix:
    """The blocks side by side, as one sparse matrix."""
    matrices = []
    for block in blocks:
        if isinstance(block, pa.Table):
            if not all(pa.types.is_primitive(field.type) for field in block.schema):
                raise ValueError(
                    "A .npz file holds only numbers, but some features are text. Write Parquet or CSV."
                )
            block = sparse.csr_matrix(np.column_stack([column.to_numpy() for column in block.columns]))
        matrices.append(block)
    return matrices[0] if len(matrices) == 1 else sparse.hstack(matrices, format="csr")


def _column(values: np.ndarray) -> pa.Array:
    if values.dtype == object:
        column = pa.array(values, from_pandas=True)
        return column.cast(pa.large_string()) if column.type in (pa.null(), pa.string()) else column
    gaps = np.isnan(values) if values.dtype.kind == "f" else None
    return pa.array(values, mask=gaps if gaps is not None and gaps.any() else None)


def _with_quick_text(part: Any, result: Any) -> Any:
    """An encoder of text that hands it over as Arrow, without a Python string for each row."""
    if not (isinstance(part, GeoEncoder) and getattr(result, "dtype", None) == np.dtype(object)):
        return part
    part = copy.copy(part)
    vars(part).pop("_sklearn_output_config", None)
    return part.set_output(transform="polars")


def _names(model: Any, result: Any, width: int) -> list[str]:
    if hasattr(model, "predict_table"):
        return list(result)
    if not hasattr(model, "transform"):
        return ["prediction"] if width == 1 else [f"prediction_{at}" for at in range(width)]
    return [str(name) for name in model.get_feature_names_out()]


def _passed_through(part: Any) -> set[str]:
    if not (hasattr(part, "text_columns_") and hasattr(part, "transform")):
        return set()
    axes = {str(name).lower() for reader in readers(part) for name in reader.source} & {
        "longitude",
        "latitude",
    }
    return axes | set(getattr(part, "feature_names_in_", ())) - set(part.text_columns_)


def _unique(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Names that differ from each other and from the user's in any letter case, as databases need."""
    seen, unique = {name.lower() for name in taken}, []
    for name in names:
        while name.lower() in seen:
            name += "_feature"
        seen.add(name.lower())
        unique.append(name)
    return unique
