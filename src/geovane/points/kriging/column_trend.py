"""The target as a function of the other columns alone."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from geovane._core.catalogue import saved
from geovane.points.kriging.model import as_shares
from geovane.points.kriging.trend import Trend
from geovane.validation.viewpoint import Observations, Viewpoint


@saved("column-trend")
@dataclass(frozen=True)
class ColumnTrend:
    """Kriging's trend, fitted with no knowledge of place."""

    trend: Trend
    shares: bool

    @classmethod
    def fit(cls, observations: Observations, n_jobs: int | None = None) -> "ColumnTrend":
        assert observations.target
        order = np.random.default_rng(0).permutation(len(observations))
        columns, targets, view = observations.columns[order], observations.target.columns(), observations.view
        with threadpool_limits(1, "blas"):
            trend = Trend.fit(columns, None, targets[order], view.fold[order], view.n_folds, n_jobs)
        return cls(trend, observations.target.classes is not None)

    def predict(self, columns: np.ndarray, view: Viewpoint, n_jobs: int | None = None) -> np.ndarray:
        """(n, k) amounts or shares, from the rows that each may see."""
        values = self.trend.predict(columns, np.zeros((3, len(view))), n_jobs)[
            np.arange(len(view)), view.fold
        ]
        return as_shares(values) if self.shares else values

    def level(self, view: Viewpoint) -> np.ndarray:
        """The part of `predict` that moves with time alone."""
        return np.zeros((len(view), self.trend.intercepts.shape[1]))
