"""The rows for which a model's errors have been measured."""

import warnings
from dataclasses import dataclass

import numpy as np

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane.models.design import Design
from geovane.models.ensemble import Outcomes
from geovane.models.extent import Extent
from geovane.models.feature_space import FeatureSpace
from geovane.models.inner_splits import area_folds
from geovane.models.members import fit_forest

_MOST_POINTS = 100_000
_IMPORTANCE_ROWS = 4000
_MOST_FEATURES = 50


@saved("domain")
@dataclass(frozen=True, eq=False)
class Domain:
    """An area of applicability among the raw features, within a reach of the training places and dates."""

    space: FeatureSpace
    columns: np.ndarray
    reach: float
    width: float  # Of the training area.
    horizon: float

    @classmethod
    def fit(
        cls,
        columns: np.ndarray,
        design: Design,
        outcomes: Outcomes,
        extent: Extent,
        rows: np.ndarray,
        held_out_distances: np.ndarray,
        n_jobs: int | None,
    ) -> "Domain":
        """Learn from the `rows` that have a place."""
        rows = rows[sample(len(rows), _MOST_POINTS)]
        examples = outcomes.examples(design, rows[sample(len(rows), _IMPORTANCE_ROWS)], columns, False)
        with warnings.catch_warnings(action="ignore"):
            weights = fit_forest(
                examples, 20 if len(examples) > 1000 else 60, False, n_jobs
            ).feature_importances_
        weights = weights if weights.any() else np.ones(len(columns))
        chosen = np.argsort(-weights, kind="stable")[:_MOST_FEATURES]
        xyz = design.positions[rows, 0].T
        folds = area_folds(np.nan_to_num(xyz), extent.clouds[0].frame.planar)
        space = FeatureSpace.fit(
            design.features[np.ix_(rows, columns[chosen])], weights[chosen], folds, n_jobs
        )
        reach = 2 * float(np.quantile(held_out_distances, 0.99)) if len(held_out_distances) else 0.0
        horizon = float(np.ptp(extent.dates)) if extent.dates else 0.0
        return cls(space, columns[chosen], reach, extent.width, horizon)

    def contains(self, design: Design, distance: np.ndarray, n_jobs: int | None) -> np.ndarray:
        inside = (
            design.placed
            & design.has_past
            & design.covered
            & (distance <= self.reach)
            & (design.ahead <= self.horizon)
        )
        inside[inside] = self.space.contains(design.features[:, self.columns][inside], n_jobs)
        return inside

    def ignorance(self, design: Design, distance: np.ndarray) -> np.ndarray:
        """The multiple of the target's variance to add where no held-out row shows the error.

        It starts as a linear variogram that gains the whole variance across the training area.
        """
        return np.log1p(np.maximum(distance - self.reach, 0) / self.width) + ~(
            design.has_past & design.covered
        )
