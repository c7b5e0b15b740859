"""A Kalman filter and smoother for a level in time, in the form of Durbin and Koopman (2012).

The state's parts are a random walk, its damped drift, a transient, and a multiple of each column of a basis.
Several targets share the variances, which are in units of one row's noise.
"""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.jit import inline, kernel

Terms = tuple[float, float, float, float, float]  # Walk, drift, damping, transient and decay.


@inline
def _transition(gap: float, terms: Terms) -> tuple[float, float, float]:
    """Over a gap: how far the drift carries the level, and what is left of the drift and of the transient."""
    lost = -math.expm1(-gap / terms[2])
    return terms[2] * lost, 1 - lost, math.exp(-gap / terms[4])


@inline
def _advance(state: ndarray, j: int, reach: float, kept: float, lasting: float) -> None:
    state[0, j] += reach * state[1, j]
    state[1, j] *= kept
    state[2, j] *= lasting


@kernel()
def kalman_filter(
    gaps: ndarray,
    weights: ndarray,
    means: ndarray,
    loadings: ndarray,
    terms: Terms,
    priors: ndarray,
    states: ndarray,
    gains: ndarray,
    surprises: ndarray,
) -> tuple[float, float]:
    """Fill `states[s]`, (parts, targets), with what the (steps, targets) means up to step `s` show.

    Each step with a weight also gets its Kalman gain, and its innovations over their variance. Return the
    sums of the squared standardised innovations, and of the logarithms of their variances.
    """
    d, width = states.shape[1:]
    state, P, spread = np.zeros((d, width)), np.zeros((d, d)), np.empty(d)
    for i in range(d):
        P[i, i] = priors[i]
    squares = logs = 0.0
    for s in range(len(gaps)):
        reach, kept, lasting = _transition(gaps[s], terms)
        for j in range(width):
            _advance(state, j, reach, kept, lasting)
        for i in range(d):
            _advance(P, i, reach, kept, lasting)
        for i in range(d):
            P[i, 0], P[i, 1], P[i, 2] = P[i, 0] + reach * P[i, 1], kept * P[i, 1], lasting * P[i, 2]
        P[0, 0] += terms[0] * gaps[s]
        P[1, 1] += terms[1] * (1 - kept * kept)
        P[2, 2] += terms[3] * (1 - lasting * lasting)
        if weights[s] > 0:
            variance = 1 / weights[s]
            for i in range(d):
                spread[i] = 0.0
                for other in range(d):
                    spread[i] += P[i, other] * loadings[s, other]
                variance += loadings[s, i] * spread[i]
            logs += math.log(variance)
            for i in range(d):
                gains[s, i] = spread[i] / variance
                for other in range(d):
                    P[i, other] -= spread[i] * spread[other] * (1 / variance)
            for j in range(width):
                innovation = means[s, j]
                for i in range(d):
                    innovation -= loadings[s, i] * state[i, j]
                surprises[s, j] = innovation / variance
                squares += innovation * surprises[s, j]
                for i in range(d):
                    state[i, j] += gains[s, i] * innovation
        for i in range(d):
            for j in range(width):
                states[s, i, j] = state[i, j]
    return squares, logs


@kernel()
def kalman_smoother(
    gaps: ndarray,
    loadings: ndarray,
    terms: Terms,
    priors: ndarray,
    gains: ndarray,
    surprises: ndarray,
    states: ndarray,
) -> None:
    """Overwrite the first steps' states, as many as are given, with what all of those steps show."""
    n, d, width = states.shape
    state = np.zeros((d, width))
    for s in range(n - 1, -1, -1):
        reach, kept, lasting = _transition(gaps[s], terms)
        for j in range(width):
            error = surprises[s, j]
            for i in range(d):
                error -= gains[s, i] * state[i, j]
            for i in range(d):
                state[i, j] += loadings[s, i] * error
                states[s, i, j] = state[i, j]
            state[1, j], state[2, j] = reach * state[0, j] + kept * state[1, j], lasting * state[2, j]
    for s in range(n):
        reach, kept, lasting = _transition(gaps[s], terms)
        for j in range(width):
            for i in range(d if s == 0 else 0):
                state[i, j] *= priors[i]
            _advance(state, j, reach, kept, lasting)
            state[0, j] += terms[0] * gaps[s] * states[s, 0, j]
            state[1, j] += terms[1] * (1 - kept * kept) * states[s, 1, j]
            state[2, j] += terms[3] * (1 - lasting * lasting) * states[s, 2, j]
            for i in range(d):
                states[s, i, j] = state[i, j]
