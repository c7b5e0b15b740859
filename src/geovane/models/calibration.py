"""What held-out rows teach: the members' weights, the widths of intervals, and true probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from geovane._core.catalogue import saved
from geovane._core.errors import check_state

_PRIOR_ROWS = 30  # Equal weights count for as much as this many rows; chosen on tables of a few hundred.
FITTED_COVERAGE = 0.88  # Widths are fitted at one level, near those that are asked for most.
_SMOOTHING = 0.2  # Of the pinball loss, in units of the logarithm of an error.
_KEPT_SCORES = 2001
_FLOOR = 1e-3  # Added to probabilities, over the number of classes. A forest's 0 means rare, not impossible.


@dataclass(frozen=True)
class Evidence:
    """What the members predict for some rows, and how far those rows are from what they were fitted to."""

    predictions: np.ndarray  # (n, members, outputs)
    spread: np.ndarray  # The expected size of an error among known places, up to a factor.
    distance: np.ndarray  # To the nearest training places.
    ahead: np.ndarray  # Of the last training date, or 0.

    def take(self, rows: Any) -> "Evidence":
        return Evidence(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: list["Evidence"]) -> "Evidence":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def blend(self, weights: np.ndarray) -> np.ndarray:
        return np.einsum("imk,m->ik", self.predictions, weights)


def blend_weights(evidence: Evidence, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The members' shares that fit the held-out rows best, drawn towards equal ones where rows are few."""
    n, count, outputs = evidence.predictions.shape
    if count == 1:
        return np.ones(1)
    if outputs == 1:
        errors = evidence.predictions[:, :, 0] - target[:, None]
        # One wild row must not choose the weights.
        size = np.abs(errors).mean(axis=1) + 1e-300
        errors *= np.minimum(1, np.quantile(size, 0.99) / size)[:, None]
        products = np.einsum("i,ij,ik->jk", weights, errors, errors)

        def loss(shares: np.ndarray) -> float:
            return weights.sum() / 2 * np.log(shares @ products @ shares + 1e-300)

    else:
        chances = evidence.predictions[np.arange(n), :, target] + _FLOOR / outputs

        def loss(shares: np.ndarray) -> float:
            return -np.sum(weights * np.log(np.einsum("ij,j->i", chances, shares)))

    def penalised(logits: np.ndarray) -> float:
        shares = softmax(logits)
        return loss(shares) + _PRIOR_ROWS * np.sum((shares - 1 / count) ** 2)

    return softmax(_minimise(penalised, np.zeros(count), [(-5, 5)] * count))


@saved("intervals")
@dataclass(frozen=True, eq=False)
class Intervals:
    """Normalised split conformal prediction (Papadopoulos, Gammerman and Vovk, 2008).

    An error is measured against a scale whose square has three parts: one from the row's expected spread and
    the members' disagreement, one that grows with distance, and one that grows with the time ahead.
    """

    terms: np.ndarray  # The six of `_scale`.
    units: np.ndarray  # A typical error, spread, disagreement, distance and time ahead.
    scores: np.ndarray  # Quantiles of the held-out errors over their scales.
    count: int  # Of those errors.

    def __post_init__(self) -> None:
        shapes = self.terms.shape, self.units.shape, self.scores.ndim
        check_state(shapes == ((6,), (5,), 1) and len(self.scores) and self.count > 0, "the intervals")

    @classmethod
    def fit(cls, evidence: Evidence, errors: np.ndarray, weights: np.ndarray, drift: float) -> "Intervals":
        """`drift` is the variance that the table's level has gained in a unit of time."""
        parts = np.abs(errors), evidence.spread, _disagreement(evidence), evidence.distance, evidence.ahead
        units = np.array([np.median(part[part > 0]) if (part > 0).any() else 1.0 for part in parts])
        units[0] = max(np.quantile(parts[0], FITTED_COVERAGE), parts[0].mean() / 10, 1e-150)
        signals, sizes = _signals(evidence, units), np.log(parts[0] / units[0] + 0.01)
        # A few held-out periods show only a few moves of the level, so its whole past sets a floor.
        least_drift = max(2.4 * drift * units[4] / units[0] ** 2, 0.01)
        prior = np.array([0, 0.5, 0.15, np.log(0.1), 1, np.log(least_drift)])
        firmness = np.array([0, 8, 8, 0.1, 0.1, 0.1])

        def loss(terms: np.ndarray) -> float:
            excess = sizes - np.log(_scale(terms, signals))
            pinball = _SMOOTHING * np.logaddexp(0, excess / _SMOOTHING) - (1 - FITTED_COVERAGE) * excess
            return 4 * np.sum(weights * pinball) + firmness @ (terms - prior) ** 2

        bounds = [(-5, 3), (0, 1.5), (0, 1), (-5, 8), (-1, 5), (prior[5], max(prior[5], 8))]
        terms = _minimise(loss, prior, bounds)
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
        evidence.distance / units[3],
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


@saved("probabilities")
@dataclass(frozen=True, eq=False)
class Probabilities:
    """Temperature scaling (Guo and others, 2017) about the classes' shares, with a bias for each class.

    The temperature rises with distance and with the time ahead, as far as held-out rows show that it should.
    """

    log_shares: np.ndarray
    biases: np.ndarray
    terms: np.ndarray  # The logarithm of the sharpness, and what distance and time take from it.
    units: np.ndarray  # A far distance, and a typical time ahead.

    def __post_init__(self) -> None:
        shapes = self.log_shares.shape, self.terms.shape, self.units.shape
        check_state(shapes == (self.biases.shape, (3,), (2,)), "the calibration")

    @classmethod
    def fit(
        cls,
        evidence: Evidence,
        chances: np.ndarray,
        target: np.ndarray,
        weights: np.ndarray,
        shares: np.ndarray,
    ) -> "Probabilities":
        parts = (evidence.distance, 0.9), (evidence.ahead, 0.1)
        units = np.array([np.quantile(part[part > 0], at) if (part > 0).any() else 1.0 for part, at in parts])
        log_shares, rows = np.log(shares), np.arange(len(target))
        lifts, signals = _lifts(chances, log_shares), _remoteness(evidence, units)
        # Later rows share one shift of the classes' shares, which says nothing of the next.
        current = (evidence.ahead == 0)[:, None]

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            sharpness = np.exp(np.einsum("ij,j->i", signals, values[:3]))
            logs = log_softmax(log_shares + sharpness[:, None] * lifts + current * values[3:], axis=1)
            slopes = np.exp(logs)
            slopes[rows, target] -= 1
            slopes *= weights[:, None]
            by_term = np.einsum("i,ij->j", (slopes * lifts).sum(axis=1) * sharpness, signals)
            gradient = np.append(by_term, (slopes * current).sum(axis=0))
            return firmness @ values**2 - np.sum(
                weights * logs[rows, target]
            ), gradient + 2 * firmness * values

        # However many later rows there are, they show only one or two periods.
        firmness = np.append([3.0, 10.0, 10 + np.sum(~current) / 10], np.full(len(shares), 10.0))
        bounds = [(-4, 2), (0, 4), (0, 4), *[(-9, 9)] * len(shares)]
        values = _minimise(loss, np.zeros(len(bounds)), bounds, jac=True)
        return cls(log_shares, values[3:], values[:3], units)

    def apply(self, evidence: Evidence, chances: np.ndarray, trust: np.ndarray) -> np.ndarray:
        sharpness = trust * np.exp(np.einsum("ij,j->i", _remoteness(evidence, self.units), self.terms))
        lifts = sharpness[:, None] * _lifts(chances, self.log_shares)
        return softmax(self.log_shares + self.biases + lifts, axis=1)


def _lifts(chances: np.ndarray, log_shares: np.ndarray) -> np.ndarray:
    return np.log(chances + _FLOOR * np.exp(log_shares)) - log_shares


def _remoteness(evidence: Evidence, units: np.ndarray) -> np.ndarray:
    """1, then distance and time ahead, each from 0 down to -1."""
    far, later = evidence.distance / units[0], evidence.ahead / units[1]
    return np.column_stack([np.ones(len(far)), 1 / (1 + far) - 1, 1 / (1 + later) - 1])


def _minimise(
    loss: Callable[[np.ndarray], Any], start: np.ndarray, bounds: Any, jac: bool = False
) -> np.ndarray:
    from scipy.optimize import minimize

    return minimize(loss, start, method="L-BFGS-B", jac=jac, bounds=bounds, options={"maxiter": 100}).x
