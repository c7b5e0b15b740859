"""What one machine and a cluster have in common: how they are driven, and what they do to each batch."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias

import pandas as pd
import pyarrow as pa

from geovane._core.base import GeoEstimator
from geovane._core.errors import RowCounts, holding_counts
from geovane._core.features import Block, Features, as_matrix
from geovane.batch.inputs import Input, LayerFile, TrainingColumns
from geovane.batch.model_input import ModelInput
from geovane.batch.user_columns import UserColumns
from geovane.io.table_file import MAX_COLUMNS
from geovane.validation import part_of_table

# Called with what is being done, the rows that are done, and all the rows if their number is known.
Progress: TypeAlias = Callable[[str, int, int | None], object]


def learns_from_rows(encoder: Any) -> bool:
    """Whether a training row's features may depend on the other rows, and so differ from a new row's."""
    return (
        not isinstance(encoder, GeoEstimator) or hasattr(encoder, "groups") or hasattr(encoder, "target_type")
    )


class BatchEncoder:
    """Turns rows of the input into rows of the output, alike for every batch. It can be sent to a worker."""

    def __init__(
        self,
        model: Any,
        source: Input,
        form: str,
        head: pa.Table,
        X: Any = None,
        stand_in: Any = None,
        **options: Any,
    ) -> None:
        """`form` is the output's format, and `head` the first rows; `X` holds them as the model takes them.

        `stand_in` is what runs in the model's place, if workers don't need all of it.
        The `options` go to `Features`.
        """
        self._naming_rows, self._form = source.file.naming_rows, form
        self._input = ModelInput(model, *source)
        self._user_columns = UserColumns(
            source.file, form, self._input.sources[0], source.location, self._input.crs
        )
        with self._naming_rows():
            X = self._input.frame(head[:1]) if X is None else X
            self.features = Features(
                model if stand_in is None else stand_in,
                X,
                self._user_columns(head[:1]).column_names,
                **options,
            )
        if form != "npz" and self.features.width > MAX_COLUMNS:
            raise ValueError(
                f"{self.features.width:,} features are too many for a table, whose limit is {MAX_COLUMNS:,} "
                "columns. Write them to a .npz file, or ask for fewer."
            )

    @property
    def width(self) -> int:
        """The number of columns that it adds."""
        return self.features.width if self._form == "npz" else len(self.features.columns)

    def __call__(
        self, rows: pa.Table, first: int, last: bool, ready: dict[int, Block], X: pd.DataFrame | None = None
    ) -> tuple[Any, RowCounts]:
        """The output for the rows that start at number `first`, and what was counted among them.

        `last` says whether they end the table. `ready` holds their features from the encoders that gave them
        in fitting, by position.
        """
        with self._naming_rows(first), part_of_table(first, last), holding_counts() as counts:
            if X is None and len(ready) < len(self.features):
                X = self._input.frame(rows)
            blocks = self.features.blocks(X, ready)
            if self._form == "npz":
                return as_matrix(blocks), counts
            return self.features.join(self._user_columns(rows), blocks), counts


class Runner(Protocol):
    """Where a job runs. Making one checks the output's name and opens the table."""

    source: Input
    n_jobs: int | None  # For each encoder.

    def check_fits(self, encoder: Any) -> None:
        """Refuse an encoder that can't be fitted here."""

    def running(self) -> AbstractContextManager[None]:
        """The block in which to `fit` and `write`. The output gets its name only if it ends well."""

    def read_layer(self, layer: LayerFile) -> Any: ...

    def fit(self, encoders: dict[str, Any], columns: TrainingColumns) -> None:
        """Fit the encoders, and keep for `write` the features that only fitting can give."""

    def write(self, model: Any, **predicting: Any) -> tuple[int, int]:
        """Write every row, and give the numbers of rows and of added columns."""
