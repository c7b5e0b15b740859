"""The local kriging estimate of the target."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.errors import as_list, check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import Target, refuse_giveaway
from geovane._core.typing import CV, ColumnNames, CRSLike, Duration, TableLike
from geovane.columns.plan import ColumnPlan, other_columns
from geovane.points.kriging.covariance import Covariance
from geovane.points.kriging.model import KrigingModel
from geovane.validation.learner import SupervisedEncoder
from geovane.validation.training import batch_of
from geovane.validation.viewpoint import Batch, Observations


@saved("kriging-encoder", version=2)
class KrigingEncoder(SupervisedEncoder):
    """The kriging estimate of the target from the 30 nearest places, and its variance.

    The estimate is a trend, of the covariates if there are any, plus a weighted mean of what the trend leaves
    nearby. The weights come from a covariance that is fitted to the data. Far from all training rows the
    estimate falls back to the trend, so it stays sound in new areas. A training row's features use neither
    its own target nor a copy's, not even through the trend.

    With `time`, the estimate also has a level for the whole table and any season, and recent neighbours count
    for more. A row with no earlier one gets NaN.

    Parameters
    ----------
    covariates : str or list of str, optional
        Columns of any type that also explain the target, such as a home's size. The estimate then includes
        their effect, and a further column holds the place's part alone.
    details : bool, default=False
        Add the columns that help a further model: the trend; with `time`, the level and the season; and for
        amounts, how far the means of the nearest 1, 3, 10 and 30 places depart from the estimate, and the
        spread of the nearest ten.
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

    Attributes
    ----------
    covariance_ : Covariance
        The `nugget`, `short_sill`, `short_range`, `long_sill` and `long_range`. The ranges hold along
        `bearing`, in degrees clockwise from north, and are `ratio` times as long across it.
    classes_ : ndarray or None
        The classes, each of which gets its estimated share; None for amounts.

    See Also
    --------
    CellTargetEncoder : Statistics of the target in grid cells, which is faster and runs on a cluster.
    GeoVectorizer : These features among others, with every other column as a covariate.

    Notes
    -----
    This is nearest-neighbour regression kriging. The covariance maximises the likelihood as approximated by
    Vecchia (1988), "Estimation and model identification for continuous spatial processes".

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
        return self.model_.covariance

    @property
    def text_columns_(self) -> list[Any]:
        """The covariates that are read as categories."""
        return self.plan_.text_columns

    def neighbors(self, X: TableLike, n_neighbors: int = 30) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The training rows behind each row's estimate: nearest places first, and at each the latest rows.

        Parameters
        ----------
        X : table
        n_neighbors : int, default=30
            The most training rows to list for each row.

        Returns
        -------
        positions : ndarray of shape (n_rows, n_neighbors)
            In the training table, or -1 where there are no more. Copies are listed by their first row.
        distances : ndarray of shape (n_rows, n_neighbors)
            In metres, or NaN.
        weights : ndarray of shape (n_rows, n_neighbors)
            The place's part of the estimate is the sum of all neighbours' residuals times their weights.
        """
        rows = self._read(X)
        columns = self._columns(rows.table)
        batch = batch_of(rows, columns, self.training_rows_.view(rows, columns, self.n_jobs))
        listed = self._neighbours(batch, n_neighbors)
        wholes = [np.full((len(rows.table), n_neighbors), none) for none in (-1, np.nan, 0.0)]
        for whole, part in zip(wholes, listed, strict=True):
            whole[rows.present] = part
        return wholes[0], wholes[1], wholes[2]

    def _neighbours(self, batch: Batch, n_neighbors: int = 30) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.model_.neighbours(batch, check_whole(n_neighbors, "n_neighbors", 1, 10_000), self.n_jobs)

    def _columns_read(self) -> list[Hashable]:
        return super()._columns_read() + ([] if self.covariates is None else as_list(self.covariates))

    def _prepare(self, rows: Rows) -> None:
        self.plan_ = ColumnPlan.fit(rows.table, other_columns(rows.table, self.covariates), rows.present)

    def _read_target(self, y: Any, table: Table) -> Target:
        target = super()._read_target(y, table)
        refuse_giveaway(table, other_columns(table, self.covariates), target)
        return target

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
