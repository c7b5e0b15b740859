"""What the members predict for held-out rows, and the weights that this earns them."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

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

    def blend(self, weights: np.ndarray) -> np.ndarray:
        return np.einsum("imk,m->ik", self.predictions, weights)


class HeldOut(NamedTuple):
    evidence: Evidence
    target: np.ndarray
    weights: np.ndarray


def blend_weights(held_out: HeldOut) -> np.ndarray:
    """The members' shares that fit the held-out rows best, drawn towards equal ones where rows are few."""
    evidence, target, weights = held_out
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
        chances = evidence.predictions[np.arange(n), :, target] + FLOOR / outputs

        def loss(shares: np.ndarray) -> float:
            return -np.sum(weights * np.log(np.einsum("ij,j->i", chances, shares)))

    def penalised(logits: np.ndarray) -> float:
        shares = softmax(logits)
        return loss(shares) + _PRIOR_ROWS * np.sum((shares - 1 / count) ** 2)

    return softmax(minimise(penalised, np.zeros(count), [(-5, 5)] * count))


def minimise(
    loss: Callable[[np.ndarray], Any], start: np.ndarray, bounds: Any, jac: bool = False
) -> np.ndarray:
    from scipy.optimize import minimize

    return minimize(loss, start, method="L-BFGS-B", jac=jac, bounds=bounds, options={"maxiter": 100}).x
