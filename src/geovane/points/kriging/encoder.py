"""The local kriging estimate of the target."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.earth.locations import Locations
from geovane._core.errors import as_list, check_state
from geovane._core.inputs.reader import Rows
from geovane._core.inputs.target import Target
from geovane.columns.plan import ColumnPlan, other_columns
from geovane.points.former import HeldOut, Splits, SupervisedEncoder, read_splits
from geovane.points.kriging.model import KrigingModel


@saved("kriging")
@dataclass(frozen=True)
class Kriging:
    """A model with the features that its training rows got under `cv=`."""

    model: KrigingModel
    held_out: HeldOut | None
    shares: bool

    def __post_init__(self) -> None:
        columns = len(self.model.names(np.arange(self.width)))
        check_state(not self.held_out or self.held_out.features.shape[1] == columns, "held-out features")

    @classmethod
    def fit(
        cls,
        locations: Locations,
        covariates: np.ndarray,
        target: Target,
        splits: Splits | None,
        used: np.ndarray,
        n_jobs: int | None,
    ) -> tuple["Kriging", np.ndarray]:
        """Fit to the input's rows that `used` marks, and return their features too."""
        targets = target.columns()
        model, folds, sites = KrigingModel.fit(locations, covariates, targets, n_jobs)
        features = model.estimate(locations, covariates, folds, sites, n_jobs)

        def encode(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            part = KrigingModel.fit(locations.take(train), covariates[train], targets[train], n_jobs)[0]
            return part.features(locations.take(test), covariates[test], n_jobs)

        held_out = HeldOut.replace(features, locations, covariates, splits, used, encode) if splits else None
        fitted = cls(model, held_out, target.classes is not None)
        return fitted, fitted._finish(features)

    @property
    def width(self) -> int:
        """The number of estimates: one, or one for each class. The variance's column comes next."""
        return self.model.residuals.shape[2]

    def features(self, locations: Locations, covariates: np.ndarray, n_jobs: int | None) -> np.ndarray:
        features = self.model.features(locations, covariates, n_jobs)
        if self.held_out:
            self.held_out.restore(features, locations, covariates)
        return self._finish(features)

    def _finish(self, features: np.ndarray) -> np.ndarray:
        if self.shares:
            shares = np.clip(features[:, : self.width], 0, 1)
            features[:, : self.width] = shares / np.cumsum(shares, axis=1)[:, -1:]
        return features


@saved("kriging-encoder")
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
    cv : splitter or int, optional
        How the model will be used. Training rows get the features that they would have if their fold were
        new data. By default, only the row itself is left out.
    target_type : {"auto", "regression", "classification"}
        For classes, each gets its estimated share.
    location, crs, n_jobs
        As for every encoder.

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
        covariates: Any = None,
        *,
        cv: Any = None,
        target_type: str = "auto",
        location: Any = None,
        crs: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.covariates = covariates
        self.cv = cv
        self.target_type = target_type
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _columns_read(self) -> list[Hashable] | None:
        return [] if self.covariates is None else as_list(self.covariates)

    @property
    def covariance_(self) -> Any:
        """The fitted `nugget`, `short_sill`, `short_range`, `long_sill` and `long_range`."""
        return self.kriging_.model.covariance

    @property
    def text_columns_(self) -> list[Any]:
        """The covariates that are read as categories."""
        return self.plan_.text_columns

    def _fit(self, rows: Rows, y: Any) -> None:
        self._fit_transform(rows, y)

    def _fit_transform(self, rows: Rows, y: Any) -> np.ndarray:
        known, locations, target = self._training_rows(rows, y)
        used = rows.take(known)
        self.plan_ = ColumnPlan.fit(rows.table, other_columns(rows.table, self.covariates), used.present)
        covariates = used.select(self.plan_.numbers(rows.table))
        splits = read_splits(self.cv, rows.table.native, y)
        self.kriging_, features = Kriging.fit(
            locations, covariates, target, splits, used.present, self.n_jobs
        )
        return self._with_new_rows(rows, known, features[:, : self._width])

    def _transform(self, rows: Rows) -> np.ndarray:
        covariates = rows.select(self.plan_.numbers(rows.table))
        return self.kriging_.features(rows.locations, covariates, self.n_jobs)[:, : self._width]

    @property
    def _width(self) -> int:
        """The estimates, their variance and any places' parts. The other columns are `GeoVectorizer`'s."""
        return self.kriging_.width * (1 + self.kriging_.model.has_covariates) + 1

    def _feature_names(self) -> list[str]:
        return self.kriging_.model.names(self.classes_)[: self._width]
