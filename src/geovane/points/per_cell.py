"""A model for each cell of the map."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.utils import _safe_indexing

from geovane._core.base import GeoEstimator
from geovane._core.catalogue import saved
from geovane._core.earth.cells import cell_system, on_earth
from geovane._core.errors import check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.inputs.target import read_target
from geovane._core.threads import map_ranges
from geovane._core.typing import Column, ColumnNames, CRSLike, TableLike


@saved("per-cell-regressor")
class PerCellRegressor(MetaEstimatorMixin, RegressorMixin, GeoEstimator):
    """One model for each cell that has enough rows, and a global model for all other rows.

    It suits effects that differ from place to place, such as the price of a square metre. Predictions jump
    at the cells' borders.

    Parameters
    ----------
    estimator : regressor
        It is cloned for each cell, and gets the rows of X as they are, location included. For text or
        geometry columns, give a pipeline that starts with `GeoVectorizer`.
    system : {"geohash", "h3", "s2"}, default="geohash"
    level : int or str, default="5 km"
        The system's own number, or a size such as "5 km".
    min_rows : int, default=100
        The fewest training rows that earn a cell its own model.
    {location}
    {crs}
    n_jobs : int, optional
        The threads that fit cells side by side.

    Attributes
    ----------
    global_estimator_ : regressor
        Fitted on every row that has a target. It also serves rows that have no location.
    estimators_ : dict
        The cells' models, by the ids that `CellEncoder` gives.

    See Also
    --------
    GeoRegressor : One model whose effects vary smoothly with place.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> homes = pd.DataFrame({"lat": [60.0, 60.0, 60.0, 61.0], "lon": 10.0})
    >>> model = PerCellRegressor(DummyRegressor(), min_rows=3).fit(homes, [1, 2, 3, 10])
    >>> model.predict(homes).tolist()
    [2.0, 2.0, 2.0, 4.0]
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        system: str = "geohash",
        level: int | str = "5 km",
        min_rows: int = 100,
        *,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.system = system
        self.level = level
        self.min_rows = min_rows
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _columns_read(self) -> None:
        return None

    def fit(self, X: TableLike, y: Column) -> Self:
        """Fit the global model and each cell's. Rows whose target is missing are left out."""
        min_rows, system = check_whole(self.min_rows, "min_rows", 1, 2**62), cell_system(self.system)
        self.system_, self.level_ = system.name, system.level(self.level)
        rows = self._read_to_fit(X)
        target = read_target(y, rows.table, "regression")
        known = target.known
        if not known.any():
            raise ValueError("No row has a target, so there is nothing to fit.")
        cells = {cell: members[known[members]] for cell, members in self._cells(rows).items()}
        cells = {cell: members for cell, members in cells.items() if len(members) >= min_rows}
        groups = list(cells.values())

        def fit_one(members: np.ndarray) -> Any:
            return clone(self.estimator).fit(
                _safe_indexing(rows.table.native, members), target.values[members]
            )

        self.global_estimator_ = fit_one(np.flatnonzero(known))
        parts = map_ranges(lambda a, b: list(map(fit_one, groups[a:b])), len(groups), self.n_jobs, grain=1)
        self.estimators_ = dict(zip(cells, (model for part in parts for model in part), strict=True))
        return self

    def predict(self, X: TableLike) -> np.ndarray:
        """Each row's prediction by its cell's model or, where there is none, by the global one."""
        rows = self._read(X)
        table = rows.table.native
        predictions, left = np.empty(len(table)), np.ones(len(table), bool)
        for cell, members in self._cells(rows).items():
            if cell in self.estimators_:
                predictions[members] = self.estimators_[cell].predict(_safe_indexing(table, members))
                left[members] = False
        if left.any():
            predictions[left] = self.global_estimator_.predict(_safe_indexing(table, np.flatnonzero(left)))
        return predictions

    def _cells(self, rows: Rows) -> dict[str, np.ndarray]:
        """The positions in the whole input of each cell's rows."""
        system, positions = cell_system(self.system_), np.flatnonzero(rows.present)
        ids = system.ids(*on_earth(rows.locations), self.level_, self.n_jobs)
        members = pd.Series(ids).groupby(ids).indices
        names = system.text(np.fromiter(members, np.int64), self.level_).to_pylist()
        return {name: positions[within] for name, within in zip(names, members.values(), strict=True)}
