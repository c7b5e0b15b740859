"""The terms of kriging's trend, their products with its coefficients, and its variance."""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.exponential import exp_minus
from geovane._kernels.jit import inline, kernel

_ANY_ORDER = {"reassoc", "contract", "nsz"}


@kernel()
def trend_terms(
    covariates: ndarray,
    xyz: ndarray,
    knots: ndarray,
    scores: ndarray,
    bent: ndarray,
    crossed: ndarray,
    centres: ndarray,
    width: float,
    terms: ndarray,
) -> None:
    """Each covariate's score, a ramp between each two knots of the `bent` ones, the products of the
    `crossed` ones, and each of those again near each centre."""
    n_knots, near = knots.shape[1], np.empty(len(centres))
    for q in range(len(terms)):
        row, values = terms[q], covariates[q]
        for j in range(len(values)):
            score = scores[j, 0]
            for i in range(n_knots - 1):
                score += (scores[j, i + 1] - scores[j, i]) * _ramp(values[j], knots[j, i], knots[j, i + 1])
            row[j] = score
        at = len(values)
        for j in bent:
            for i in range(n_knots - 1):
                row[at] = _ramp(values[j], knots[j, i], knots[j, i + 1])
                at += 1
        for a in range(len(crossed)):
            for b in range(a):
                row[at] = row[crossed[a]] * row[crossed[b]]
                at += 1
        total = 1e-9  # Far from every centre, no local term applies.
        for c in range(len(centres)):
            dx, dy, dz = xyz[0, q] - centres[c, 0], xyz[1, q] - centres[c, 1], xyz[2, q] - centres[c, 2]
            near[c] = exp_minus((dx * dx + dy * dy + dz * dz) / width**2)
            total += near[c]
        for j in crossed:
            for c in range(len(centres)):
                row[at] = row[j] / total * near[c]
                at += 1


@inline
def _ramp(value: float, low: float, high: float) -> float:
    return 0.0 if value <= low or low == high else 1.0 if value >= high else (value - low) / (high - low)


@kernel(fastmath=_ANY_ORDER)
def add_products(terms: ndarray, coefficients: ndarray, models: ndarray, out: ndarray) -> None:
    """Add `coefficients[models[q]] @ terms[q]` to `out[q]`. BLAS would round differently in each batch."""
    for q in range(len(terms)):
        own = coefficients[models[q]]
        for j in range(len(own)):
            total = 0.0
            for i in range(terms.shape[1]):
                total += terms[q, i] * own[j, i]
            out[q, j] += total


@kernel()
def extrapolation(
    covariates: ndarray, limits: ndarray, effects: ndarray, errors: ndarray, variances: ndarray
) -> None:
    """Each row's sum of squared errors, and of effects that go on as logarithms beyond the limits."""
    for q in range(len(covariates)):
        total = 0.0
        for error in errors[q]:
            total += error * error
        for j in range(len(effects)):
            beyond = max(limits[0, j] - covariates[q, j], covariates[q, j] - limits[1, j])
            if beyond > 0 and limits[1, j] > limits[0, j]:
                total += effects[j] * math.log1p(beyond / (limits[1, j] - limits[0, j])) ** 2
        variances[q] = total
