"""The base of every encoder."""

from collections.abc import Hashable
from enum import Enum, auto
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from geovane._core.docstrings import documented
from geovane._core.inputs.reader import LocationReader, Rows
from geovane._core.inputs.table import Table
from geovane._core.typing import Column, Features, TableLike


class ClusterFit(Enum):
    """What an encoder needs of a table that no one machine holds."""

    SAMPLE = auto()  # A sample shows all that it learns, and each row is then encoded alone.
    LAYER_TILES = auto()  # The same, and its layer may be partitioned too.
    POINT_TILES = auto()  # Each row needs the fitted rows around it.
    CELL_SUMS = auto()  # The target's sums for each cell.


class TableInParts(Protocol):
    """What a cluster can tell every encoder about the rows that have a location."""

    def __len__(self) -> int: ...

    def sample(self, most: int = ...) -> Rows:
        """The very rows that one machine would sample."""


class GeoEstimator(BaseEstimator):
    """An estimator whose X holds locations. Subclasses take `location`, `crs` and `n_jobs`.

    Fitted state lives in attributes whose names end in an underscore, as plain data or dataclasses of it,
    which is what `save` stores. An index is a `cached_property` of such a dataclass, rebuilt on first use.
    """

    location: Any
    crs: Any
    n_jobs: int | None
    reader_: LocationReader

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        documented(cls)

    def _columns_read(self) -> list[Hashable] | None:
        """The columns of X that it reads beside its location, or None for all of them."""
        return []

    def _read_to_fit(self, X: Any, *, planar_without_crs: bool = False) -> Rows:
        table = Table(X)
        self.reader_, rows = LocationReader.fit(
            table, self.location, self.crs, planar_without_crs=planar_without_crs
        )
        if not len(rows):
            raise ValueError(f"None of the {len(table):,} rows has a location, so there is nothing to fit.")
        self._remember_columns(table)
        return rows

    def _remember_columns(self, table: Table) -> None:
        self.n_features_in_ = len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in table.names):
            self.feature_names_in_ = np.array(table.names, dtype=object)

    def _read(self, X: Any) -> Rows:
        self._check_fitted()
        return self.reader_.read(X)

    def _check_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class GeoEncoder(TransformerMixin, GeoEstimator):
    """A transformer of locations.

    A subclass writes `_fit`, `_transform` and `_feature_names`, which see only the rows that have a location.
    It declares itself by `short_name`, `_columns_read`, `_cluster_fit` and, if it needs a target, its tags.
    """

    short_name: ClassVar[str]  # What `--features` calls it.

    def _cluster_fit(self) -> ClusterFit | str:
        """How a cluster fits it or, if none can, the subject of a sentence that says so."""
        return type(self).__name__

    def fit(self, X: TableLike, y: "Column | None" = None) -> Self:
        """Learn from the rows of `X` that have a location."""
        self._fit(self._read_to_fit(X), y)
        return self

    def transform(self, X: TableLike) -> Features:
        """One row of features for each row of `X`: an array, or what `set_output` asked for."""
        rows = self._read(X)
        return self._output(rows, self._transform(rows))

    def fit_transform(self, X: TableLike, y: "Column | None" = None) -> Features:
        """Fit, and encode the same rows. No row sees itself."""
        rows = self._read_to_fit(X)
        return self._output(rows, self._fit_transform(rows, y))

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The names of the output's columns."""
        self._check_fitted()
        return np.array(self._feature_names(), dtype=object)

    def _fit_in_parts(self, reader: LocationReader, head: Table, parts: TableInParts) -> None:
        """Fit to a table that no one machine holds. `head` is its first rows."""
        self.__dict__.pop("n_features_in_", None)  # If fitting fails, it must not pass for fitted.
        self.reader_ = reader
        self._learn_from_parts(parts)
        self._remember_columns(head)

    def _learn_from_parts(self, parts: Any) -> None:
        self._fit(parts.sample(), None)

    def _fit_rows(self, reader: LocationReader, rows: Rows) -> Self:
        """Fit to rows that another encoder has read already."""
        self.reader_ = reader
        self._remember_columns(rows.table)
        self._fit(rows, None)
        return self

    def _fit(self, rows: Rows, y: Any) -> None:
        raise NotImplementedError

    def _transform(self, rows: Rows) -> Any:
        """An array or a CSR matrix with one row for each of `rows`, of which there may be none."""
        raise NotImplementedError

    def _feature_names(self) -> list[str]:
        raise NotImplementedError

    def _fit_transform(self, rows: Rows, y: Any) -> Any:
        self._fit(rows, y)
        return self._transform(rows)

    def _output(self, rows: Rows, features: Any) -> Any:
        return rows.restore(features)

    @property
    def _container(self) -> str:
        """What `set_output` asked for: "default", "pandas" or "polars"."""
        return (
            getattr(self, "_sklearn_output_config", {}).get("transform") or get_config()["transform_output"]
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags
