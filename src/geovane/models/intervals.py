"""Prediction intervals whose width follows what the model knows."""

from dataclasses import dataclass

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane.models.evidence import Evidence, minimise

FITTED_COVERAGE = 0.88  # Widths are fitted at one level, near those that are asked for most.
_SMOOTHING = 0.2  # Of the pinball loss, in units of the logarithm of an error.
_KEPT_SCORES = 2001


@saved("intervals")
@dataclass(frozen=True, eq=False)
class Intervals:
    """Normalised split conformal prediction (Papadopoulos, Gammerman and Vovk, 2008).

    An error is measured against a scale whose square has three parts: one from the row's expected spread and
    the members' disagreement, one that grows with distance, and one that grows with the time ahead.
    """

    terms: np.ndarray  # The six of `_scale`.
    units: np.ndarray  # A typical error, spread, disagreement, distance and time ahead; the least distance.
    scores: np.ndarray  # Quantiles of the held-out errors over their scales.
    count: int  # Of those errors.

    def __post_init__(self) -> None:
        shapes = self.terms.shape, self.units.shape, self.scores.ndim
        check_state(shapes == ((6,), (6,), 1) and len(self.scores) and self.count > 0, "the intervals")

    @classmethod
    def fit(cls, evidence: Evidence, errors: np.ndarray, weights: np.ndarray, drift: float) -> "Intervals":
        """`drift` is the variance that the table's level has gained in a unit of time."""
        parts = np.abs(errors), evidence.spread, _disagreement(evidence), evidence.distance, evidence.ahead
        units = np.array([np.median(part[part > 0]) if (part > 0).any() else 1.0 for part in parts])
        units[0] = max(np.quantile(parts[0], FITTED_COVERAGE), parts[0].mean() / 10, 1e-150)
        # Nearer than held-out rows came, nothing shows that errors keep shrinking.
        units = np.append(units, np.quantile(evidence.distance, 0.25))
        units[3] = evidence.far
        signals, sizes = _signals(evidence, units), np.log(parts[0] / units[0] + 0.01)
        # A few held-out periods show only a few moves of the level, so its whole past sets a floor.
        least_drift = max(2.4 * drift * units[4] / units[0] ** 2, 0.01)
        prior = np.array([0, 0.7, 0.15, np.log(0.1), 0, np.log(least_drift)])
        firmness = np.array([1, 8, 8, 0.1, 0.1, 0.1])

        def loss(terms: np.ndarray) -> float:
            excess = sizes - np.log(_scale(terms, signals))
            pinball = _SMOOTHING * np.logaddexp(0, excess / _SMOOTHING) - (1 - FITTED_COVERAGE) * excess
            return 4 * np.sum(weights * pinball) + firmness @ (terms - prior) ** 2

        bounds = [(-5, 3), (0, 1.5), (0, 1), (-5, 8), (-2, 3), (prior[5], max(prior[5], 8))]
        terms = minimise(loss, prior, bounds)
        scores = errors / (units[0] * _scale(terms, signals))
        # Later rows share one move of the level, and the next may as well go the other way.
        scores[1::2] *= np.where(evidence.ahead[1::2] > 0, -1, 1)
        levels = np.linspace(0, 1, min(len(scores), _KEPT_SCORES))
        return cls(
            terms, units, np.quantile(scores, levels, weights=weights, method="inverted_cdf"), len(scores)
        )

    def scale(self, evidence: Evidence) -> np.ndarray:
        return self.units[0] * _scale(self.terms, _signals(evidence, self.units))

    def multiples(self, level: float) -> np.ndarray:
        """The two ends of an interval, in scales from the prediction."""
        tail, rarest = (1 - level) / 2, 1 / (self.count + 1)
        ranks = np.linspace(rarest, 1 - rarest, len(self.scores))
        low, high = np.interp([tail, 1 - tail], ranks, self.scores)
        # Past the largest error that was seen, the tail is taken to be exponential.
        return np.array([min(low, 0), max(high, 0)]) * max(1, np.log(tail) / np.log(rarest))


def _disagreement(evidence: Evidence) -> np.ndarray:
    return evidence.predictions[:, :, 0].std(axis=1)


def _signals(evidence: Evidence, units: np.ndarray) -> tuple[np.ndarray, ...]:
    return (
        np.log(evidence.spread / units[1] + 0.01),
        np.log(_disagreement(evidence) / units[2] + 0.5),
        np.maximum(evidence.distance, units[5]) / units[3],
        evidence.ahead / units[4],
    )


def _scale(terms: np.ndarray, signals: tuple[np.ndarray, ...]) -> np.ndarray:
    base, by_spread, by_disagreement, by_distance, reach, by_time = terms
    spread, disagreement, distance, ahead = signals
    return np.sqrt(
        np.exp(2 * (base + by_spread * spread + by_disagreement * disagreement))
        + np.exp(by_distance) * np.log1p((distance / np.exp(reach)) ** 2)
        + np.exp(by_time) * ahead
    )
