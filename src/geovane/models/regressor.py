"""A model of amounts at places, with intervals."""

from collections.abc import Hashable
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane._core.errors import RowError, check_flag
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import read_target
from geovane._core.typing import ColumnNames, CRSLike, Duration, TableLike
from geovane.models.base import GeoModel
from geovane.models.design import Design
from geovane.models.ensemble import Outcomes
from geovane.models.evidence import HeldOut, Weights
from geovane.models.intervals import FITTED_COVERAGE, Intervals
from geovane.models.members import Recipe
from geovane.validation.training import Training

if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Literal

    from geovane.layers.binding import AnyLayer

_PERIODS = 48


@saved("geo-regressor")
class GeoRegressor(RegressorMixin, GeoModel):
    """Predicts an amount from a table with places, with an interval, and knows where it can be trusted.

    It blends boosted trees, forests and a ridge regression, on `GeoVectorizer`'s features and on the raw
    columns. `fit` first repeats itself without some rows, some whole areas and the latest dates. Those rows'
    errors set the blend's weights and the intervals, which are narrow where the model knows much, and widen
    with distance, with time ahead and with a missing location.

    Parameters
    ----------
    layers : Layer, Raster or list of them, default=()
        Surroundings and rasters, whose features are added.
    estimator : regressor, optional
        Fitted to `GeoVectorizer`'s features, standardised, in place of the blend.
    log : bool or "auto", default="auto"
        Whether to model the logarithm of the target. With "auto", a skewed positive target is. Predictions
        are in the target's own units either way, but under a logarithm they are medians rather than means.
    {groups}
    {time}
    {gap}
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    log_ : bool
        Whether the logarithm is modelled.
    weights_ : dict of str to float
        Each member's share of the blend near known places.
    vectorizer_ : GeoVectorizer
    bounds_ : tuple of float
        West, south, east and north of the training places.

    See Also
    --------
    GeoClassifier, write_map, compare

    Notes
    -----
    Intervals are those of normalised split conformal prediction (Papadopoulos, Gammerman and Vovk, 2008).

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> wells = pd.DataFrame({"lat": rng.uniform(60, 60.1, 100), "lon": rng.uniform(10, 10.2, 100)})
    >>> model = GeoRegressor().fit(wells, 100 * (wells.lat - 60) + rng.normal(0, 0.2, 100))
    >>> new = pd.DataFrame({"lat": [60.05, 48.0], "lon": 10.1})
    >>> round(model.predict(new)[0]), model.applicable(new).tolist()
    (5, [True, False])
    """

    _target_type = "regression"

    def __init__(
        self,
        layers: "AnyLayer | Sequence[AnyLayer]" = (),
        estimator: BaseEstimator | None = None,
        *,
        log: "bool | Literal['auto']" = "auto",
        groups: Hashable = None,
        time: Hashable = None,
        gap: Duration = 0,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        shared: Any = {"groups": groups, "time": time, "gap": gap, "location": location, "crs": crs}
        super().__init__(layers, estimator, n_jobs=n_jobs, **shared)
        self.log = log

    def predict(self, X: TableLike) -> np.ndarray:
        """The prediction for each row of `X`, in the target's units."""
        parts = []
        for design in self._batches(X):
            parts.append(np.empty(len(design)))
            for blend, rows, part in self._by_blend(design):
                members = blend.ensemble.predictions(part, self.n_jobs)
                parts[-1][rows] = blend.weights.blend(members, self._distance(part))[:, 0]
        return self._in_units(np.concatenate(parts))

    def predict_interval(self, X: TableLike, level: float = 0.9) -> np.ndarray:
        """The low and high ends, as (n, 2), of intervals that hold this share of the true values."""
        return np.concatenate(
            [self._ends(part, self._distance(part), level)[:, 1:] for part in self._batches(X)]
        )

    def _prediction_columns(
        self, design: Design, distance: np.ndarray, level: float
    ) -> dict[str, np.ndarray]:
        names = "prediction", "prediction_low", "prediction_high"
        return dict(zip(names, self._ends(design, distance, level).T, strict=True))

    def _ends(self, design: Design, distance: np.ndarray, level: float) -> np.ndarray:
        """(n, 3): the prediction, and its interval."""
        if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.9 for 90%; not {level!r}.")
        ends, unmeasured = np.empty((len(design), 3)), self.domain_.ignorance(design, distance)
        for blend, rows, part in self._by_blend(design):
            assert isinstance(blend.calibration, Intervals)
            evidence = blend.ensemble.evidence(part, distance[rows], self.n_jobs)
            scale = np.hypot(blend.calibration.scale(evidence), self.spread_ * np.sqrt(unmeasured[rows]))
            ends[rows] = evidence.blend(blend.weights) + scale[:, None] * [
                0,
                *blend.calibration.multiples(level),
            ]
        return self._in_units(ends)

    def _in_units(self, values: np.ndarray) -> np.ndarray:
        return np.exp(np.clip(values, -700, 700)) if self.log_ else np.maximum(values, self.floor_)

    def _read_target(self, y: Any, table: Table) -> np.ndarray:
        values = read_target(y, table, "regression").values
        known = values[~np.isnan(values)]
        self.log_ = _is_skewed(known) if self.log == "auto" else check_flag(self.log, "log")
        if self.log_ and len(bad := np.flatnonzero(values <= 0)):
            raise RowError(
                bad[0], f"has the target {values[bad[0]]:g}, which has no logarithm. Use log='auto'."
            )
        # A target that is never negative, such as a count, is taken to stop at 0.
        self.floor_ = 0.0 if len(known) and known.min() >= 0 else -np.inf
        return np.log(values) if self.log_ else values

    def _outcomes(self, training: Training) -> Outcomes:
        assert training.target
        known = training.target.values[training.lends]
        deviations = np.abs(known - np.median(known))
        self.spread_ = float(np.quantile(deviations, FITTED_COVERAGE) or deviations.mean())
        return Outcomes(training.target.values, training.weights, 0)

    def _targets(self, rows: np.ndarray) -> np.ndarray:
        # Twelve digits undo the rounding of the logarithm.
        return np.array([float(f"{value:.12g}") for value in self._in_units(self.outcomes_[rows])])

    def _calibrate(
        self, held_out: HeldOut, weights: Weights, plan: list[Recipe], design: Design
    ) -> Intervals:
        errors = held_out.target - held_out.evidence.blend(weights)[:, 0]
        return Intervals.fit(held_out.evidence, errors, held_out.weights, _drift(design))


def _drift(design: Design) -> float:
    """The variance that the level has gained in a unit of time, taken as a random walk."""
    times, levels = design.time[design.has_past], design.level[design.has_past]
    if not len(times) or not (span := np.ptp(times)):
        return 0.0
    periods = np.minimum(((times - times.min()) / span * _PERIODS).astype(np.int64), _PERIODS - 1)
    path = pd.Series(levels).groupby(periods).median().reindex(range(_PERIODS))
    # The lag at which the level changes least is the one that a season disturbs least.
    rates = [
        (path.diff(lag) ** 2).mean() / (lag * span / _PERIODS) for lag in range(_PERIODS // 8, _PERIODS // 2)
    ]
    return float(np.nan_to_num(pd.Series(rates).min()))


def _is_skewed(values: np.ndarray) -> bool:
    """Whether amounts are positive, vary by a factor of two, and are more symmetric as logarithms."""
    if len(values) < 10 or values.min() <= 0:
        return False
    values = values[sample(len(values), 100_000)]
    low, high = np.quantile(values, [0.01, 0.99])
    some = pd.Series(np.clip(values, low, high) / high)
    return bool(high > 2 * low and some.skew() > max(0.5, abs(np.log(some).skew())))
