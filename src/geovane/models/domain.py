"""The rows for which a model's errors have been measured."""

import warnings
from dataclasses import dataclass

import numpy as np

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane.models.design import Design, Layout
from geovane.models.ensemble import Outcomes
from geovane.models.feature_space import FeatureSpace
from geovane.models.inner_splits import area_folds
from geovane.models.members import fit_forest

_MOST_POINTS = 100_000
_IMPORTANCE_ROWS = 4000
_MOST_FEATURES = 50
_NEGLIGIBLE = 0.02  # The importance of columns that an applicable row may lack.


@saved("domain")
@dataclass(frozen=True, eq=False)
class Domain:
    """An area of applicability among the raw features, within a reach of the training places and dates."""

    space: FeatureSpace
    columns: np.ndarray
    ranges: np.ndarray  # (2, columns): the least and most in training; unbounded for coordinates.
    reach: float
    width: float  # Of the training area.
    horizon: float

    @classmethod
    def fit(
        cls,
        layout: Layout,
        design: Design,
        weights: np.ndarray,
        rows: np.ndarray,
        distances: np.ndarray,
        n_jobs: int | None,
    ) -> "Domain":
        """Learn from the `rows` with a place, the features' `weights`, and held-out rows' `distances`."""
        rows, extent = rows[sample(len(rows), _MOST_POINTS)], layout.extent
        chosen = np.argsort(-weights, kind="stable")[:_MOST_FEATURES]
        columns = layout.columns["described"][chosen]
        folds = area_folds(np.nan_to_num(design.positions[rows, 0].T), extent.planar)
        features = design.features[np.ix_(rows, columns)]
        space = FeatureSpace.fit(features, weights[chosen], folds, n_jobs)
        ranges = np.array([features.min(axis=0), features.max(axis=0)], np.float64)
        ranges[:, columns >= len(layout.columns["all"])] = [[-np.inf], [np.inf]]
        horizon = float(np.ptp(extent.dates)) if extent.dates else 0.0
        return cls(space, columns, ranges, 2 * float(np.quantile(distances, 0.99)), extent.width, horizon)

    def contains(self, design: Design, distance: np.ndarray, n_jobs: int | None) -> np.ndarray:
        inside = design.placed & design.has_past & (design.guessed <= _NEGLIGIBLE)
        inside &= (distance <= self.reach) & (design.ahead <= self.horizon)
        inside[inside] = self.space.contains(design.features[:, self.columns][inside], n_jobs)
        return inside

    def ignorance(self, design: Design, distance: np.ndarray) -> np.ndarray:
        """The multiple of the target's variance to add where no held-out row shows the error.

        With distance it starts as a linear variogram that gains the whole variance across the training area.
        Features outside the range of training add to it in the units of the dissimilarity index.
        """
        features = np.ascontiguousarray(design.features[:, self.columns])
        beyond = (((features - np.clip(features, *self.ranges)) * self.space.scale) ** 2).sum(axis=1)
        remote = np.maximum(distance - self.reach, 0) / self.width
        return np.log1p(remote + beyond) + design.guessed + ~design.has_past


def importances(
    columns: np.ndarray, design: Design, outcomes: Outcomes, rows: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Each of some features' share in what a small forest explains of the target."""
    examples = outcomes.examples(design, rows[sample(len(rows), _IMPORTANCE_ROWS)], columns, False)
    with warnings.catch_warnings(action="ignore"):
        forest = fit_forest(examples, 20 if len(examples) > 1000 else 60, False, n_jobs)
    shares = np.nan_to_num(forest.feature_importances_)
    return shares if shares.any() else np.full(len(columns), 1 / len(columns))
