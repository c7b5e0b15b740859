"""Whether rows are like those that a model was trained on."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from geovane._core.catalogue import saved
from geovane._core.docstrings import documented
from geovane._core.errors import suggest
from geovane._core.inputs.table import Table
from geovane._core.typing import CV, Column, TableLike
from geovane.columns.kinds import kind_of
from geovane.columns.plan import ColumnPlan
from geovane.models.feature_space import FeatureSpace

_BATCH = 2**22  # Values that are scaled at once.


@saved("applicability")
@documented
class Applicability(TransformerMixin, BaseEstimator):
    """The dissimilarity index of rows of features, and the area of applicability that it bounds.

    A row's index is its distance to the nearest training row, among standardised and weighted features, over
    the mean distance between training rows. A model's cross-validated error can be expected to hold where the
    index is at most `threshold_`. Use this with your own model: `GeoRegressor` and `GeoClassifier` have it
    built in.

    Parameters
    ----------
    cv : int, splitter or list of (train, test), optional
        The folds on which the model was scored. The threshold comes from each training row's distance to the
        rows that it is not held out with. By default, each row is held out alone.
    weights : sequence or mapping of float, optional
        Each column's importance, in order or by name, such as a forest's `feature_importances_`. Columns that
        a mapping leaves out are ignored, and negative weights count as 0. By default, all are equal.
    {n_jobs}

    Attributes
    ----------
    threshold_ : float
        The upper whisker of the training rows' indices: the third quartile plus 1.5 interquartile ranges, or
        the largest index if that is less.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    GeoRegressor.applicable, SpatialKFold

    Notes
    -----
    Meyer and Pebesma (2021), "Predicting into unknown space? Estimating the area of applicability of spatial
    prediction models", Methods in Ecology and Evolution 12:1620. Results agree with R's CAST, except that
    identical training rows count once, and that a sample of 5,000 rows sets the threshold and the mean
    distance. Geometries are ignored, and text becomes indicators. A row with a gap in a number has no index.

    Examples
    --------
    >>> area = Applicability().fit(pd.DataFrame({"rain": [400, 500, 650, 700], "slope": [2, 9, 4, 7]}))
    >>> area.applicable(pd.DataFrame({"rain": [550, 2000], "slope": [6, 6]})).tolist()
    [True, False]
    """

    def __init__(
        self,
        cv: CV = None,
        weights: "Sequence[float] | np.ndarray | Mapping[Hashable, float] | pd.Series | None" = None,
        *,
        n_jobs: int | None = None,
    ) -> None:
        self.cv = cv
        self.weights = weights
        self.n_jobs = n_jobs

    @property
    def threshold_(self) -> float:
        return self.space_.threshold

    def fit(self, X: TableLike, y: "Column | None" = None, groups: "Column | None" = None) -> Self:
        """Learn from the rows of `X` that have no gaps. `y` and `groups` go to the splitter."""
        table = Table(X)
        weights = self._read_weights(table)
        self.columns_ = list(weights)
        self.plans_ = {
            name: ColumnPlan.fit(table, [name], np.ones(len(table), bool))
            for name in weights
            if kind_of(table, name)[0] != "number"
        }
        blocks = self._blocks(table)
        features = np.hstack(blocks)
        whole = ~np.isnan(features).any(axis=1)
        if whole.sum() < 2:
            raise ValueError(
                f"X has {len(table):,} sample(s), {whole.sum()} with no gaps, and two are needed. "
                "Fill the gaps, or leave out the columns that have them."
            )
        spread = np.repeat(list(weights.values()), [block.shape[1] for block in blocks])
        splits = None if self.cv is None else self._splits(table, y, groups, whole)
        self.space_ = FeatureSpace.fit(
            features if whole.all() else features[whole], spread, splits, self.n_jobs
        )
        self.n_features_in_ = len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in table.names):
            self.feature_names_in_ = np.array(table.names, dtype=object)
        return self

    def transform(self, X: TableLike) -> np.ndarray:
        """The dissimilarity index of each row of `X`, as (n, 1)."""
        indices = [self.space_.dissimilarity(part, self.n_jobs) for part in self._batches(X)]
        return np.concatenate(indices)[:, None]

    def applicable(self, X: TableLike) -> np.ndarray:
        """Whether each row's index is at most `threshold_`, as (n,) booleans."""
        return np.concatenate([self.space_.contains(part, self.n_jobs) for part in self._batches(X)])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The name of the output's column."""
        check_is_fitted(self, "space_")
        return np.array(["dissimilarity"], dtype=object)

    def _read_weights(self, table: Table) -> dict[Hashable, float]:
        """The columns that count, each with its weight."""
        names, given = [name for name in table.names if not table.declares_geometry(name)], self.weights
        if isinstance(given, Mapping | pd.Series):
            weights = dict(given)
            for name in weights.keys() - set(names):
                raise ValueError(f"weights names {name!r}, which is no column. {suggest(name, names)}")
        elif given is None or np.shape(given) == (len(names),):
            weights = dict(zip(names, np.ones(len(names)) if given is None else given, strict=True))
        else:
            raise ValueError(f"X has {len(names)} columns, but weights has the shape {np.shape(given)}.")
        if not np.isfinite(values := np.array([*weights.values()], float)).all() or not (values > 0).any():
            raise ValueError("X needs a column whose weight is above 0, and every weight must be a number.")
        return {name: float(weight) for name, weight in weights.items() if weight > 0}

    def _splits(self, table: Table, y: Any, groups: Any, whole: np.ndarray) -> Iterator[Any]:
        """The folds, as positions among the rows with no gaps."""
        from sklearn.model_selection import KFold, check_cv

        cv = KFold(self.cv, shuffle=True, random_state=0) if isinstance(self.cv, Integral) else self.cv
        position = np.where(whole, np.cumsum(whole) - 1, -1)
        for train, test in check_cv(cv).split(table.native, y, groups):
            yield position[train], position[test]

    def _blocks(self, table: Table) -> list[np.ndarray]:
        """Each column as (n, k) numbers."""
        blocks = []
        for name in self.columns_:
            values = self.plans_[name].numbers(table) if name in self.plans_ else table.numbers(name)[:, None]
            blocks.append(np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values)
        return blocks

    def _batches(self, X: Any) -> Iterator[np.ndarray]:
        check_is_fitted(self, "space_")
        table = Table(X)
        if not table.is_frame:
            if len(table.names) != self.n_features_in_:
                raise ValueError(
                    f"X has {len(table.names)} features, but Applicability is expecting "
                    f"{self.n_features_in_} features as input."
                )
            names = getattr(self, "feature_names_in_", table.names)
            table = Table({name: table.column(at) for at, name in enumerate(names)})
        blocks, step = self._blocks(table), _BATCH // len(self.space_.scale)
        for at in range(0, max(len(table), 1), step):
            yield np.hstack([block[at : at + step] for block in blocks])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
