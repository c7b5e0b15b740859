"""The local kriging estimate of the target."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.errors import as_list
from geovane._core.inputs.reader import Rows
from geovane._core.inputs.table import Table
from geovane._core.typing import CV, ColumnNames, CRSLike, Duration
from geovane.columns.plan import ColumnPlan, other_columns
from geovane.points.kriging.covariance import Covariance
from geovane.points.kriging.former import Kriging  # noqa: F401
from geovane.points.kriging.model import KrigingModel
from geovane.validation.learner import SupervisedEncoder
from geovane.validation.viewpoint import Batch, Observations


@saved("kriging-encoder", version=2)
class KrigingEncoder(SupervisedEncoder):
    """The kriging estimate of the target from the 30 nearest places, and its variance.

    The covariance, two exponential ranges and a nugget, is fitted to the data and is in `covariance_`.
    Far from all training rows the estimate falls back to the trend, so it stays sound in new areas.
    A training row's features use neither its own target nor a copy's, not even through the trend.

    Parameters
    ----------
    covariates : str or list of str, optional
        Columns of any type that also explain the target, such as a home's size. The estimate then includes
        their effect, and a further column holds the place's part alone.
    details : bool, default=False
        Add the columns that help a further model: the trend, and for amounts how far the means of the nearest
        1, 3, 10 and 30 places depart from the estimate, and the spread of the nearest ten.
    cv : splitter or int, optional
        How the model will be used. Training rows get the features that they would have if their fold were
        new data. By default, only the row itself is left out.
    {groups}
    {time}
    {gap}
    {target_type}
    {location}
    {crs}
    {n_jobs}

    Examples
    --------
    >>> import pandas as pd
    >>> street = pd.DataFrame({"lat": np.linspace(60, 60.01, 101), "lon": 10.0})
    >>> encoder = KrigingEncoder().fit(street, np.linspace(1, 2, 101))
    >>> encoder.get_feature_names_out().tolist()
    ['kriging_estimate', 'kriging_variance']
    >>> round(float(encoder.transform(pd.DataFrame({"lat": [60.00251], "lon": 10.0}))[0, 0]), 2)
    1.25
    """

    short_name = "kriging"

    def __init__(
        self,
        covariates: ColumnNames = None,
        *,
        details: bool = False,
        cv: CV = None,
        groups: Hashable = None,
        time: Hashable = None,
        gap: Duration = 0,
        target_type: str = "auto",
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.covariates = covariates
        self.details = details
        self.cv = cv
        self.groups = groups
        self.time = time
        self.gap = gap
        self.target_type = target_type
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    @property
    def covariance_(self) -> Covariance:
        """The fitted `nugget`, `short_sill`, `short_range`, `long_sill` and `long_range`."""
        return self.model_.covariance

    @property
    def text_columns_(self) -> list[Any]:
        """The covariates that are read as categories."""
        return self.plan_.text_columns

    def _columns_read(self) -> list[Hashable]:
        return super()._columns_read() + ([] if self.covariates is None else as_list(self.covariates))

    def _prepare(self, rows: Rows) -> None:
        self.plan_ = ColumnPlan.fit(rows.table, other_columns(rows.table, self.covariates), rows.present)

    def _columns(self, table: Table) -> np.ndarray:
        return self.plan_.numbers(table)

    def _learn(self, observations: Observations) -> None:
        assert observations.target
        self.classes_ = observations.target.classes
        self.model_ = KrigingModel.fit(observations, self.n_jobs)

    def _encode(self, batch: Batch) -> np.ndarray:
        return self.model_.features(batch, bool(self.details), self.n_jobs)

    def _feature_names(self) -> list[str]:
        return self.model_.names(self.classes_, bool(self.details))
