"""A table's other columns, ready for a model."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from geovane._core.catalogue import saved
from geovane._core.inputs.table import Table
from geovane._core.typing import ColumnNames, TableLike
from geovane.columns.plan import ColumnPlan, other_columns


@saved("column-encoder")
class ColumnEncoder(TransformerMixin, BaseEstimator):
    """Columns of any type as float64 with no gaps: what `GeoVectorizer` makes of those that aren't places.

    Numbers stay as they are, and skewed positive ones also get a logarithm. A date gives its days since 1970,
    month, weekday and hour. Text gives an indicator for each of its 30 most frequent values, which it knows
    later in any capitals, Unicode form or type. Gaps take the median, and a column that had some in training
    gets another that marks them. A column that was empty in training is left out.

    Parameters
    ----------
    columns : str or list of str, optional
        By default, all.

    Attributes
    ----------
    text_columns_ : list
        The columns that are read as categories.

    See Also
    --------
    GeoVectorizer : The same, with features of places and the target's means for text with many values.

    Examples
    --------
    >>> import pandas as pd
    >>> homes = pd.DataFrame({"area": [80, None, 100], "kind": ["flat", "house", "flat"]})
    >>> ColumnEncoder().set_output(transform="pandas").fit_transform(homes)
        area  area_missing  kind_flat  kind_house
    0   80.0           0.0        1.0         0.0
    1   90.0           1.0        0.0         1.0
    2  100.0           0.0        1.0         0.0
    """

    def __init__(self, columns: ColumnNames = None) -> None:
        self.columns = columns

    @property
    def text_columns_(self) -> list[Any]:
        """The columns that are read as categories."""
        return self.plan_.text_columns

    def fit(self, X: TableLike, y: object = None) -> Self:
        """Learn each column's type, categories and median."""
        table = Table(X)
        if not len(table):
            raise ValueError("X has no rows, so there is nothing to fit.")
        names = other_columns(table, table.names if self.columns is None else self.columns)
        self.plan_ = ColumnPlan.fit(table, names, np.ones(len(table), bool))
        return self

    def transform(self, X: TableLike) -> np.ndarray:
        """One row of numbers for each row of `X`."""
        check_is_fitted(self)
        table = Table(X)
        columns = self.plan_.columns(table, self.plan_.numbers(table))
        return np.array(columns, np.float64).reshape(len(columns), len(table)).T

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the output's columns."""
        check_is_fitted(self)
        return np.array(self.plan_.names, dtype=object)
