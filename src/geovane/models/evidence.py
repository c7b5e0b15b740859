"""What the members predict for held-out rows, and the weights that this earns them."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from geovane._core.catalogue import saved
from geovane._core.errors import check_state

_PRIOR_ROWS = 30  # Equal weights count for as much as this many rows; chosen on tables of a few hundred.
FLOOR = 1e-3  # Added to probabilities, over the number of classes. A forest's 0 means rare, not impossible.


@dataclass(frozen=True)
class Evidence:
    """What the members predict for some rows, and how far those rows are from what they were fitted to."""

    predictions: np.ndarray  # (n, members, outputs)
    spread: np.ndarray  # The expected size of an error among known places, up to a factor.
    distance: np.ndarray  # To the nearest training place.
    ahead: np.ndarray  # Of the last training date, or 0.

    def take(self, rows: Any) -> "Evidence":
        return Evidence(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: list["Evidence"]) -> "Evidence":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def far(self) -> float:
        """A distance that is typical of the held-out areas."""
        return float(np.quantile(away, 0.8)) if len(away := self.distance[self.distance > 0]) else 1.0

    def blend(self, weights: "Weights") -> np.ndarray:
        return weights.blend(self.predictions, self.distance)


@saved("blend-weights")
@dataclass(frozen=True, eq=False)
class Weights:
    """The members' shares. Kriging earns more near known places, and the raw columns more in new areas."""

    shares: np.ndarray  # (2, members): at a training place, and far from all.
    halfway: float  # The distance at which the two count alike.

    def __post_init__(self) -> None:
        check_state(self.shares.ndim == 2 and len(self.shares) == 2, "the blend")

    def among(self, kept: np.ndarray) -> "Weights":
        shares = self.shares[:, kept]
        return Weights(shares / shares.sum(axis=1, keepdims=True), self.halfway)

    def blend(self, predictions: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """From (n, members, outputs), (n, outputs)."""
        near, far = (sum(share * predictions[:, at] for at, share in enumerate(row)) for row in self.shares)
        return far + _nearness(distance, self.halfway) * (near - far)


def _nearness(distance: np.ndarray, halfway: float) -> np.ndarray:
    return 1 / (1 + (distance[:, None] / halfway) ** 2)


class HeldOut(NamedTuple):
    evidence: Evidence
    target: np.ndarray
    weights: np.ndarray


def blend_weights(held_out: HeldOut) -> Weights:
    """The members' shares that fit the held-out rows best, drawn towards equal ones where rows are few."""
    evidence, target, weights = held_out
    n, count, outputs = evidence.predictions.shape
    if count == 1:
        return Weights(np.ones((2, 1)), 1.0)
    near = _nearness(evidence.distance, halfway := evidence.far / 2)
    if outputs == 1:
        errors = evidence.predictions[:, :, 0] - target[:, None]
        # One wild row must not choose the weights.
        size = np.abs(errors).mean(axis=1) + 1e-300
        errors *= np.minimum(1, np.quantile(size, 0.99) / size)[:, None]
        errors = np.hstack([near * errors, (1 - near) * errors])
        products = np.einsum("i,ij,ik->jk", weights, errors, errors)

        def loss(shares: np.ndarray) -> float:
            return weights.sum() / 2 * np.log(shares @ products @ shares + 1e-300)

    else:
        chances = evidence.predictions[np.arange(n), :, target] + FLOOR / outputs
        chances = np.hstack([near * chances, (1 - near) * chances])

        def loss(shares: np.ndarray) -> float:
            return -np.sum(weights * np.log(np.einsum("ij,j->i", chances, shares)))

    def penalised(logits: np.ndarray) -> float:
        shares = softmax(logits.reshape(2, count), axis=1)
        departures = np.append(shares.mean(axis=0) - 1 / count, shares[1] - shares[0])
        return loss(shares.ravel()) + _PRIOR_ROWS * departures @ departures

    logits = minimise(penalised, np.zeros(2 * count), [(-5, 5)] * (2 * count))
    return Weights(softmax(logits.reshape(2, count), axis=1), halfway)


def minimise(
    loss: Callable[[np.ndarray], Any], start: np.ndarray, bounds: Any, jac: bool = False
) -> np.ndarray:
    from scipy.optimize import minimize

    return minimize(loss, start, method="L-BFGS-B", jac=jac, bounds=bounds, options={"maxiter": 100}).x
