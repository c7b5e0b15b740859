"""Simple kriging from a few neighbours."""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.exponential import exp_minus
from geovane._kernels.jit import inline, kernel
from geovane._kernels.lanes import WIDTH, load, store

# A neighbour fades over the last tenth of the neighbours' distances, and at least a twentieth of the way to
# them. Wider fades cost accuracy in the gaps of Heaton's data, and narrower ones leave steps in sPlot's.
_FADE, _LEAST_FADE, _FADE_NOISE = 0.1, 0.05, 0.3


@kernel(fastmath={"contract"})
def kriging_weights(
    queries: ndarray,
    xyz: ndarray,
    found: ndarray,
    counts: ndarray,
    covariance: tuple[float, float, float, float, float],
    weights: ndarray,
    variances: ndarray,
) -> None:
    """The weights of each query's neighbours, and the variance of a new observation at the query.

    Neighbour `found[q, j]` is the mean of `counts[q, j]` observations. With none, it gets no weight.
    Each lane solves one query's equations.
    """
    nugget, short_sill, short_range, long_sill, long_range = covariance
    k = found.shape[1]
    points, noise, solved = np.empty((3, k + 1, WIDTH)), np.empty((k + 1, WIDTH)), np.empty((k + 1, WIDTH))
    # The lower triangle of the neighbours' and the query's covariances, row after row.
    packed = np.empty((_row(k + 1), WIDTH))
    flat = packed.reshape(-1)
    for first in range(0, len(found), WIDTH):
        for lane in range(WIDTH):
            q = min(first + lane, len(found) - 1)
            for j in range(k):
                noise[j, lane] = nugget / np.float64(counts[q, j])
                for axis in range(3):
                    points[axis, j, lane] = xyz[axis, found[q, j]]
            noise[k, lane] = nugget
            for axis in range(3):
                points[axis, k, lane] = queries[axis, q]
        _squared_distances(points[0], points[1], points[2], packed)
        for i in range(len(flat)):
            chord = math.sqrt(flat[i])
            short, long = exp_minus(chord * (1 / short_range)), exp_minus(chord * (1 / long_range))
            flat[i] = short_sill * short + long_sill * long
        _solve(packed, noise, solved)
        for lane in range(min(WIDTH, len(found) - first)):
            variances[first + lane] = packed[-1, lane] + nugget
            for j in range(k):
                weights[first + lane, j] = solved[j, lane]


@inline
def _row(i: int) -> int:
    return i * (i + 1) >> 1


@kernel()
def _squared_distances(x: ndarray, y: ndarray, z: ndarray, packed: ndarray) -> None:
    for i in range(len(x)):
        for j in range(i + 1):
            dx, dy, dz = load(x, i) - load(x, j), load(y, i) - load(y, j), load(z, i) - load(z, j)
            store(packed, _row(i) + j, dx * dx + dy * dy + dz * dz)


@kernel()
def _solve(packed: ndarray, noise: ndarray, solved: ndarray) -> None:
    """Solve for the last row by an LDL factorisation, in place, which leaves that row's unexplained part on
    the diagonal. `noise` adds to the diagonal, and where it is infinite the solution is 0."""
    k, inverses = len(noise) - 1, noise  # Each pivot's inverse takes the place of its noise.
    for j in range(k + 1):
        for p in range(j):
            store(solved, p, load(packed, _row(j) + p) * load(inverses, p))
        for i in range(j, k + 1):
            total = load(packed, _row(i) + j)
            for p in range(j):
                total = total - load(packed, _row(i) + p) * load(solved, p)
            store(packed, _row(i) + j, total)
        store(inverses, j, 1.0 / (load(packed, _row(j) + j) + load(noise, j)))
    for j in range(k - 1, -1, -1):
        total = load(packed, _row(k) + j)
        for i in range(j + 1, k):
            total = total - load(packed, _row(i) + j) * load(solved, i)
        store(solved, j, total * load(inverses, j))


@kernel()
def add_weighted(weights: ndarray, found: ndarray, table: ndarray, out: ndarray) -> None:
    """Add to each row of `out` the weighted sum of the rows of `table` that it found."""
    for q in range(len(found)):
        for j in range(found.shape[1]):
            if weights[q, j] != 0:
                weight, row = weights[q, j], np.uint64(found[q, j])
                for i in range(out.shape[1]):
                    out[q, i] += weight * table[row, i]


@kernel()
def departures(values: ndarray, counts: ndarray, estimates: ndarray, ranks: ndarray, out: ndarray) -> None:
    """How far the mean of each query's nearest values lies from its estimate, for each of the `ranks`; and
    last, the deviation of those within the last rank but one. Values whose count is 0 are skipped."""
    for q in range(len(values)):
        j = seen = 0
        total = squares = 0.0
        for column, rank in enumerate(ranks):
            while seen < rank and j < values.shape[1]:
                if counts[q, j] > 0:
                    away = values[q, j] - estimates[q]
                    seen, total, squares = seen + 1, total + away, squares + away * away
                j += 1
            out[q, column] = mean = total / max(seen, 1)
            if column == len(ranks) - 2:
                out[q, -1] = math.sqrt(max(squares / max(seen, 1) - mean * mean, 0.0))


@kernel()
def taper_counts(
    chords: ndarray, covariance: tuple[float, float, float, float, float], counts: ndarray
) -> None:
    """Add noise to a neighbour, without limit as its distance nears that of the first one left out.

    It then has no weight when the two change places, so the estimate has no seams.
    """
    nugget, short_sill, short_range, long_sill, long_range = covariance
    for q in range(len(counts)):
        edge = np.float64(chords[q, -1])
        if not 0 < edge < np.inf:
            continue
        zone = max(_FADE * (edge - chords[q, 0]), _LEAST_FADE * edge)
        short, long = 1 - exp_minus(edge / short_range), 1 - exp_minus(edge / long_range)
        nuggets = _FADE_NOISE * (1 + (short_sill * short + long_sill * long) / nugget)
        for j in range(counts.shape[1] - 1, -1, -1):
            if edge - chords[q, j] >= zone:
                break
            counts[q, j] = 1 / (1 / counts[q, j] + nuggets * (zone / (edge - chords[q, j]) - 1) ** 2)


@kernel()
def site_members(
    found: ndarray,
    hidden: ndarray,
    last: ndarray,
    starts: ndarray,
    folds: ndarray,
    ranks: ndarray,
    members: ndarray,
) -> None:
    """List each query's first observations, site by site: the site's rank, and a position from `last` down
    to the site's start. Those in the fold `hidden[q, j]` are skipped, and unfilled entries are left alone."""
    for q in range(len(found)):
        listed = 0
        for j in range(found.shape[1]):
            at = last[q, j]
            while at >= 0 and at >= starts[found[q, j]] and listed < members.shape[1]:
                if folds[at] != hidden[q, j]:
                    ranks[q, listed], members[q, listed] = j, at
                    listed += 1
                at -= 1
