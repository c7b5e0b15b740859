"""How alike two targets are at a distance, fitted by Vecchia's approximation to the likelihood."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from geovane._core.arrays import kernel_array, sample
from geovane._core.catalogue import saved
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import check_state
from geovane._core.threads import map_ranges
from geovane._kernels.kriging import add_weighted, kriging_weights, taper_counts

_EARLIER = 10  # Neighbours to condition on while fitting.
_FIRST = 500  # Rows that are always in the likelihood: the first of a random order show the long range.
_MOST_TARGETS = 8  # Of many classes, the commonest show the covariance.
# Gains in deviance that chance reaches less than once in a hundred fits, and in ten thousand.
_CHANCE, _CHANCE_DIRECTION = 8.0, 20.0
_PROBE = 0.25  # The log-ratio of ranges at which a direction is first tried.


@saved("covariance")
@dataclass(frozen=True)
class Covariance:
    """Noise, and two exponential terms that each fall by a factor of e over their range.

    The ranges hold along `bearing`, in degrees clockwise from north. Across it they are `ratio` times as
    long: geometric anisotropy.
    """

    nugget: float
    short_sill: float
    short_range: float
    long_sill: float
    long_range: float
    bearing: float = 0.0
    ratio: float = 1.0

    def __post_init__(self) -> None:
        positive = min(self.nugget, self.short_range, self.long_range, self.ratio) > 0
        finite = math.isfinite(self.bearing)
        check_state(positive and finite and min(self.short_sill, self.long_sill) >= 0, "the covariance")

    @property
    def _terms(self) -> tuple[float, ...]:
        terms = self.nugget, self.short_sill, self.short_range, self.long_sill, self.long_range
        return tuple(map(float, terms))

    def times(self, factor: float) -> "Covariance":
        """The same weights, for a target with so many times the variance."""
        sills = {name: factor * getattr(self, name) for name in ("nugget", "short_sill", "long_sill")}
        return replace(self, **sills)

    def stretch(self, xyz: np.ndarray, undo: bool = False) -> np.ndarray:
        """Points in the space where the covariance is the same in every direction."""
        if self.ratio == 1:
            return xyz
        east, north = math.cos(math.radians(self.bearing)), -math.sin(math.radians(self.bearing))
        across = (east * xyz[0] + north * xyz[1]) * ((self.ratio if undo else 1 / self.ratio) - 1)
        return np.array([xyz[0] + east * across, xyz[1] + north * across, xyz[2]])

    def taper(self, chords: np.ndarray, counts: np.ndarray) -> None:
        """Lower the counts of the neighbours that are about to give way to the next, the last of `chords`."""
        taper_counts(chords, self._terms, counts)

    def weights(
        self, queries: np.ndarray, xyz: np.ndarray, found: np.ndarray, counts: np.ndarray, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weights of each query's neighbours, each the mean of `counts` rows, and the variance left.

        Both sets of points are stretched already.
        """
        weights, variances, terms = np.empty(found.shape), np.empty(len(found)), self._terms

        def work(start: int, stop: int) -> None:
            rows = slice(start, stop)
            asking, held = kernel_array(queries[:, rows]), kernel_array(counts[rows], np.float32)
            kriging_weights(asking, xyz, found[rows], held, terms, weights[rows], variances[rows])

        map_ranges(work, len(found), n_jobs, grain=4000)
        return weights, variances


NOISE_ALONE = Covariance(1.0, 0.0, 1.0, 0.0, 1.0)


@dataclass(frozen=True)
class Conditioning:
    """Some of the points, and for each its nearest among those that come before it in some order."""

    xyz: np.ndarray
    weights: np.ndarray
    rows: np.ndarray
    found: np.ndarray
    n_jobs: int | None

    @classmethod
    def of(
        cls, xyz: np.ndarray, weights: np.ndarray, order: np.ndarray, most: int, n_jobs: int | None
    ) -> "Conditioning":
        """For up to `most` of the points, which keep that order."""
        first = min(_FIRST, len(order))
        ranks = np.append(np.arange(first), first + sample(len(order) - first, max(most - first, 0)))
        found, start, ordered = np.full((len(ranks), _EARLIER), -1, np.int32), 1, xyz[:, order]
        while start < len(order):
            # Rows in one stretch don't see each other, so that one tree serves them all.
            stop = math.ceil(start * 1.4)
            asking = slice(*np.searchsorted(ranks, [start, stop]))
            tree = PointTree.build(ordered[:, :start], n_jobs)
            found[asking], start = tree.nearest(ordered[:, ranks[asking]], _EARLIER, n_jobs)[1], stop
        found = np.where(found < 0, -1, order[found]).astype(np.int32)
        return cls(kernel_array(xyz), weights, order[ranks], found, n_jobs)

    @classmethod
    def independent(cls, weights: np.ndarray, order: np.ndarray) -> "Conditioning":
        return cls(np.zeros((3, len(order))), weights, order, np.full((len(order), 1), -1, np.int32), 1)

    def without(self, left_out: np.ndarray) -> "Conditioning":
        """The same with some points gone, as rows and as neighbours."""
        kept = ~left_out[self.rows]
        found = self.found[kept]
        return replace(self, rows=self.rows[kept], found=np.where(left_out[found], -1, found))

    def whiten(self, covariance: Covariance, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the earlier points don't predict of each row of values, in standard deviations; and those."""
        (queries, counts, noise), xyz = self._arrays, covariance.stretch(self.xyz)
        weights, variances = covariance.weights(
            covariance.stretch(queries), xyz, self.found, counts, self.n_jobs
        )
        surprises, deviations = values[self.rows], np.sqrt(variances + covariance.nugget * noise)
        add_weighted(-weights, self.found.astype(np.int64), values, surprises)
        surprises /= deviations[:, None]
        return surprises, deviations

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows' points, their neighbours' weights, and the nuggets that their own weights add."""
        counts = (self.weights[self.found] * (self.found >= 0)).astype(np.float32)
        return kernel_array(self.xyz[:, self.rows]), counts, 1 / self.weights[self.rows] - 1

    def first_guess(self) -> Covariance:
        """Ranges from the points' spacing and their spread."""
        spread = float(np.median(np.linalg.norm(self.xyz[:, self.rows], axis=0))) or 1.0
        gaps = np.linalg.norm(self.xyz[:, self.rows] - self.xyz[:, self.found[:, -1]], axis=0)
        short = max(float(np.median(gaps)), spread / 1000)
        # Rounding lets the same places give the same fit from any CRS.
        return Covariance(1.0, 1.0, float(f"{short:.2g}"), 4.0, float(f"{max(spread, short):.2g}"))

    def fit(self, residuals: np.ndarray, rough: bool = False) -> Covariance:
        """The likeliest covariance of (n, k) values around 0, or noise alone if the places show no more.

        Unless `rough`, it has a direction where the data clearly shows one.
        """
        guess = self.first_guess()
        noises = self.weights[self.rows] @ residuals[self.rows].astype(np.float64) ** 2 / len(self.rows)
        noise, chosen = float(noises.mean()), np.argsort(-noises, kind="stable")[:_MOST_TARGETS]
        if not noise > 1e-300:
            return Covariance(1e-300, 0.0, guess.short_range, 0.0, guess.long_range)
        # Only the points in use, so that the search costs the same for any size of table.
        used, at = np.unique(np.column_stack([self.rows, self.found]), return_inverse=True)
        at = at.reshape(len(self.rows), -1).astype(np.int32)
        found = np.where(self.found < 0, -1, at[:, 1:])
        part = Conditioning(kernel_array(self.xyz[:, used]), self.weights[used], at[:, 0], found, self.n_jobs)
        values = kernel_array(residuals[used][:, chosen] / math.sqrt(noises[chosen].mean()))
        weighted = np.log(self.weights[self.rows]).sum()

        def deviance(logs: np.ndarray) -> float:
            # The overall scale has a closed form, so the search is over the rest, with a nugget of 1.
            surprises, deviations = part.whiten(_from_logs(logs), values)
            return len(self.rows) * math.log(np.mean(surprises**2)) + 2 * np.log(deviations).sum() + weighted

        start = np.log([guess.short_sill, guess.short_range, guess.long_sill, guess.long_range])
        bounds = start[:, None] + np.array([[-12, 12], [-6, 6], [-12, 12], [-6, 3]])
        logs, least = _search(deviance, start, np.full(4, 1.5), bounds, 150)
        if least > -_CHANCE:
            return Covariance(noise, 0.0, guess.short_range, 0.0, guess.long_range)
        if not rough and (direction := _direction(deviance, logs, least)) is not None:
            steps, bounds = np.repeat([0.5, 0.15], [4, 2]), np.vstack([bounds, [[-2, 2]] * 2])
            logs = _search(deviance, np.append(logs, direction), steps, bounds, 30)[0]
        best = _from_logs(logs)
        return best.times(noise * float(np.mean(part.whiten(best, values)[0] ** 2)))


def _from_logs(logs: np.ndarray) -> Covariance:
    """From logarithms of two sills and mean ranges, then any direction: a vector at twice its bearing."""
    x, y = logs[4:] if len(logs) > 4 else (0.0, 0.0)
    ratio = math.exp(-math.hypot(x, y))
    terms = np.exp(logs[:4]).reshape(2, 2) / [1, math.sqrt(ratio)]
    short, long = sorted(terms.tolist(), key=lambda term: term[1])
    return Covariance(
        1.0, short[0], short[1], long[0], long[1], math.degrees(math.atan2(y, x)) / 2 % 180, ratio
    )


def _search(
    deviance: Callable[[np.ndarray], float],
    start: np.ndarray,
    steps: np.ndarray,
    bounds: np.ndarray,
    most: int,
) -> tuple[np.ndarray, float]:
    simplex = np.vstack([start, start + np.diag(steps)])
    options = {"initial_simplex": simplex, "fatol": 0.2, "xatol": np.inf, "maxfev": most}
    from scipy.optimize import minimize  # Only fitting needs it, and it is slow to import.

    best = minimize(deviance, start, method="Nelder-Mead", bounds=bounds, options=options)
    return best.x, float(best.fun)


def _direction(deviance: Callable[[np.ndarray], float], logs: np.ndarray, least: float) -> np.ndarray | None:
    """One Newton step from isotropy, if it gains more than chance would. Most fits end at this test."""
    ahead, behind = (
        np.array([deviance(np.append(logs, step)) for step in sign * _PROBE * np.eye(2)]) for sign in (1, -1)
    )
    curvature = np.maximum(ahead + behind - 2 * least, 1e-9)
    direction = np.clip(_PROBE * (behind - ahead) / (2 * curvature), -1, 1)
    return direction if deviance(np.append(logs, direction)) < least - _CHANCE_DIRECTION else None
