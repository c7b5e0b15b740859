"""The target as a function of the other columns alone."""

from dataclasses import dataclass

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.threads import map_ranges
from geovane.points.kriging.level import Level
from geovane.points.kriging.model import as_shares, one_blas_thread
from geovane.points.kriging.sample import Sample
from geovane.points.kriging.steps import Steps
from geovane.points.kriging.trend import Trend
from geovane.validation.viewpoint import Observations, Viewpoint


@saved("column-trend")
@dataclass(frozen=True)
class ColumnTrend:
    """Kriging's trend and, with time, its level and season, fitted with no knowledge of place."""

    trend: Trend
    shares: bool
    in_time: Level | None = None

    @classmethod
    def fit(cls, observations: Observations, n_jobs: int | None = None) -> "ColumnTrend":
        assert observations.target
        sample, times = Sample.of(observations, None), observations.view.time
        steps = None if times is None else Steps.of(times)
        with one_blas_thread():
            trend = Trend.fit(sample, steps, n_jobs)
            level = Level.take_from(trend.residuals(sample, n_jobs), sample, steps) if steps else None
        return cls(trend, observations.target.classes is not None, level)

    def predict(self, columns: np.ndarray, view: Viewpoint, n_jobs: int | None = None) -> np.ndarray:
        """(n, k) amounts or shares, from the rows that each may see. NaN if it may see none."""
        values = self.level(view)
        models = self.in_time.steps.model(view) if self.in_time else view.fold

        def work(start: int, stop: int) -> None:
            values[start:stop] += self.trend.predict(columns[start:stop], None, models[start:stop])[0]

        map_ranges(work, len(view), n_jobs, grain=2000)
        return as_shares(values) if self.shares else values

    def level(self, view: Viewpoint) -> np.ndarray:
        """The part of `predict` that moves with time alone: the level and the season, or 0 without time."""
        if self.in_time is None:
            return np.zeros((len(view), self.trend.intercepts.shape[1]))
        level, season, _ = self.in_time.at(view)
        return level + season
