"""The terms of kriging's trend, and the filter that follows its level through time."""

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


@kernel()
def kalman_filter(
    gaps: ndarray,
    weights: ndarray,
    means: ndarray,
    basis: ndarray,
    dynamics: tuple[float, float, float, float, float],
    priors: ndarray,
    states: ndarray,
) -> tuple[float, float]:
    """Fill `states[s]`, (parts, targets), with what the (steps, targets) means up to step `s` show.

    The parts are a random walk, its damped drift, a transient, and a multiple of each column of `basis`.
    Variances are in units of one row's noise. Return the sums of the squared standardised innovations, and
    of the logarithms of their variances.
    """
    walk, drift, damping, transient, decay = dynamics
    d, width = states.shape[1:]
    state, P, seen, gain = np.zeros((d, width)), np.zeros((d, d)), np.ones(d), np.empty(d)
    P[0, 0], P[1, 1], P[2, 2], seen[1] = 1e5, drift, transient, 0.0
    for i in range(3, d):
        P[i, i] = priors[i - 3]
    squares = logs = 0.0
    for s in range(len(gaps)):
        lost, lasting = -math.expm1(-gaps[s] / damping), math.exp(-gaps[s] / decay)
        reach, kept = damping * lost, 1 - lost
        for j in range(width):
            state[0, j] += reach * state[1, j]
            state[1, j] *= kept
            state[2, j] *= lasting
        for i in range(d):
            P[0, i], P[1, i], P[2, i] = P[0, i] + reach * P[1, i], kept * P[1, i], lasting * P[2, i]
        for i in range(d):
            P[i, 0], P[i, 1], P[i, 2] = P[i, 0] + reach * P[i, 1], kept * P[i, 1], lasting * P[i, 2]
        P[0, 0] += walk * gaps[s]
        P[1, 1] += drift * (1 - kept * kept)
        P[2, 2] += transient * (1 - lasting * lasting)
        if weights[s] > 0:
            variance = 1 / weights[s]
            for i in range(3, d):
                seen[i] = basis[s, i - 3]
            for i in range(d):
                gain[i] = 0.0
                for other in range(d):
                    gain[i] += P[i, other] * seen[other]
                variance += seen[i] * gain[i]
            for j in range(width):
                innovation = means[s, j]
                for i in range(d):
                    innovation -= seen[i] * state[i, j]
                squares += innovation * innovation / variance
                for i in range(d):
                    state[i, j] += gain[i] * innovation / variance
            logs += math.log(variance)
            for i in range(d):
                for other in range(d):
                    P[i, other] -= gain[i] * gain[other] / variance
        for i in range(d):
            for j in range(width):
                states[s, i, j] = state[i, j]
    return squares, logs
