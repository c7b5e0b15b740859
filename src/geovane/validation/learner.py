"""The base of every encoder that learns from other rows."""

import copy
from collections.abc import Hashable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from geovane._core.base import GeoEncoder
from geovane._core.errors import check_state
from geovane._core.inputs.distant import warn_if_distant
from geovane._core.inputs.reader import Rows
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import Target, read_target
from geovane._core.names import spaced_names
from geovane._core.typing import Column, Features, TableLike
from geovane.validation.copies import CopyRule
from geovane.validation.held_out import held_out_features, restore_held_out
from geovane.validation.recognition import TrainingRows
from geovane.validation.splits import read_splits
from geovane.validation.training import Training, batch_of
from geovane.validation.viewpoint import FOLDS, Batch, Observations, Viewpoint


class RowLearner(GeoEncoder):
    """An encoder whose features come from the training rows. Subclasses take `groups`, `time` and `gap`.

    A subclass writes `_learn` and `_encode`, and lets each row see only what its `Viewpoint` allows. What
    composes encoders reads one `Training` for them all, and calls `_prepare`, `_columns` and those two.
    """

    groups: Hashable
    time: Hashable
    gap: Any
    training_rows_: TrainingRows
    held_out_: np.ndarray | None
    _copies_without_target: ClassVar[CopyRule | None] = None

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The names of the output's columns, without any signs of a user's text that models refuse."""
        return np.array(spaced_names(super().get_feature_names_out()), object)

    def _prepare(self, rows: Rows) -> None:
        """Check the parameters, and learn how to read the other columns."""

    def _columns(self, table: Table) -> np.ndarray:
        """The (n, k) other columns that it reads. Training rows are recognised by these and their place."""
        return np.empty((len(table), 0))

    def _learn(self, observations: Observations) -> object:
        raise NotImplementedError

    def _encode(self, batch: Batch) -> np.ndarray:
        raise NotImplementedError

    def _learn_and_encode(self, observations: Observations) -> np.ndarray:
        """Both steps on the same rows, for a subclass that can share work between them."""
        self._learn(observations)
        return self._encode(observations)

    @property
    def _n_folds(self) -> int:
        """Only a target needs cross-fitting."""
        return 1

    @property
    def _splitter(self) -> Any:
        """How training rows are held out, if not one at a time."""
        return getattr(self, "cv", None)

    def _columns_read(self) -> list[Hashable]:
        return [name for name in (self.groups, self.time) if name is not None]

    def _fit(self, rows: Rows, y: Any, sample_weight: Any = None) -> None:
        self._learn(self._observe(rows, y, sample_weight)[0])

    def _fit_transform(self, rows: Rows, y: Any, sample_weight: Any = None) -> np.ndarray:
        observations, batch = self._observe(rows, y, sample_weight)
        features = self._learn_and_encode(observations)
        if len(observations) < len(batch):
            learned = np.zeros(len(rows.table), bool)
            learned[observations.view.row] = True
            rest = np.flatnonzero(~rows.select(learned))
            features = np.insert(
                features, rest - np.arange(len(rest)), self._encode(batch.take(rest)), axis=0
            )
        return restore_held_out(features, self.held_out_, batch.view)

    def _observe(self, rows: Rows, y: Any, sample_weight: Any) -> tuple[Observations, Batch]:
        """Keep what recognises the training rows, and any features that they get while held out."""
        self._prepare(rows)
        columns = self._columns(rows.table)
        training = Training.of(
            self.reader_,
            rows,
            self._read_target(y, rows.table),
            columns,
            groups=self.groups,
            time=self.time,
            gap=self.gap,
            sample_weight=sample_weight,
            y=y,
            without_target=self._copies_without_target,
            n_folds=self._n_folds,
            only_located=True,
        )
        self.training_rows_, self.held_out_ = training.rows, None

        def encode(part: Training, chosen: np.ndarray, view: Viewpoint) -> np.ndarray:
            asking, twin = rows.take(rows.select(chosen)), copy.copy(self)
            twin._learn(part.observations(rows, columns))
            return asking.restore(twin._encode(batch_of(asking, columns, view)))[chosen]

        if self._splitter is not None:
            splits = read_splits(self._splitter, rows.table.native, y, training.view)
            self.held_out_ = held_out_features(training, splits, encode)
        return training.observations(rows, columns), batch_of(rows, columns, training.view)

    def _transform(self, rows: Rows) -> np.ndarray:
        warn_if_distant(self.reader_, rows.locations)
        columns = self._columns(rows.table)
        batch = batch_of(rows, columns, self.training_rows_.view(rows, columns, self.n_jobs))
        return restore_held_out(self._encode(batch), self.held_out_, batch.view)

    def _read_target(self, y: Any, table: Table) -> Target | None:
        return None

    def _check_state(self) -> None:
        if (held_out := getattr(self, "held_out_", None)) is not None:
            shape = len(self.training_rows_), len(self._feature_names())
            check_state(np.shape(held_out) == shape, "held-out features")


class SupervisedEncoder(RowLearner):
    """An encoder that learns from `y`. Rows whose target is missing are encoded as new rows."""

    target_type: str
    classes_: np.ndarray | None  # `_learn` sets it, from its observations.

    def fit(self, X: TableLike, y: "Column | None" = None, sample_weight: "Column | None" = None) -> Self:
        """Learn from the rows of `X` that have a location and a target, each with its weight."""
        self._fit(self._read_to_fit(X), y, sample_weight)
        return self

    def fit_transform(
        self, X: TableLike, y: "Column | None" = None, sample_weight: "Column | None" = None
    ) -> Features:
        """Fit, and encode the same rows. No row sees its own target, nor a copy's."""
        rows = self._read_to_fit(X)
        return self._output(rows, self._fit_transform(rows, y, sample_weight))

    @property
    def _n_folds(self) -> int:
        return FOLDS

    def _read_target(self, y: Any, table: Table) -> Target:
        return read_target(y, table, self.target_type)

    def _target_names(self, amount: str, share: str) -> list[str]:
        return [amount] if self.classes_ is None else [f"{share}_{name}" for name in self.classes_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
