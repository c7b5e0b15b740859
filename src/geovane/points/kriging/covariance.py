"""How alike two targets are at a distance, fitted by Vecchia's approximation to the likelihood."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from geovane._core.arrays import kernel_array, sample
from geovane._core.catalogue import saved
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import check_state
from geovane._core.threads import map_ranges
from geovane._kernels.kriging import add_weighted, kriging_weights

_EARLIER = 10  # Neighbours to condition on while fitting.
_FIRST = 500  # Rows that are always in the likelihood: the first of a random order show the long range.
_CHANCE = 8.0  # Twice the gain in log-likelihood that noise reaches less than once in a hundred fits.


@saved("covariance")
@dataclass(frozen=True)
class Covariance:
    """Noise, and two exponential terms that each fall by a factor of e over their range."""

    nugget: float
    short_sill: float
    short_range: float
    long_sill: float
    long_range: float

    def __post_init__(self) -> None:
        positive = min(self.nugget, self.short_range, self.long_range) > 0
        check_state(positive and min(self.short_sill, self.long_sill) >= 0, "the covariance")

    def with_unit_nugget(self) -> "Covariance":
        """The same weights, whatever the target's unit."""
        short, long = self.short_sill / self.nugget, self.long_sill / self.nugget
        return Covariance(1.0, short, self.short_range, long, self.long_range)

    def weights(
        self, queries: np.ndarray, xyz: np.ndarray, found: np.ndarray, counts: np.ndarray, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weights of each query's neighbours, each the mean of `counts` rows, and the variance left."""
        weights, variances = np.empty(found.shape), np.empty(len(found))
        terms = tuple(map(float, vars(self).values()))

        def work(start: int, stop: int) -> None:
            rows = slice(start, stop)
            asking, held = kernel_array(queries[:, rows]), kernel_array(counts[rows], np.float32)
            kriging_weights(asking, xyz, found[rows], held, terms, weights[rows], variances[rows])

        map_ranges(work, len(found), n_jobs, grain=4000)
        return weights, variances


@dataclass(frozen=True)
class Conditioning:
    """Some of the points, which are in random order, and for each its nearest among the earlier ones."""

    xyz: np.ndarray
    rows: np.ndarray
    found: np.ndarray
    n_jobs: int | None

    @classmethod
    def of(cls, xyz: np.ndarray, rows: np.ndarray, n_jobs: int | None) -> "Conditioning":
        found, start = np.full((len(rows), _EARLIER), -1, np.int32), 1
        while start < xyz.shape[1]:
            # Rows in one stretch don't see each other, so that one tree serves them all.
            stop = math.ceil(start * 1.4)
            asking = slice(*np.searchsorted(rows, [start, stop]))
            tree = PointTree.build(xyz[:, :start], n_jobs)
            found[asking], start = tree.nearest(xyz[:, rows[asking]], _EARLIER, n_jobs)[1], stop
        return cls(kernel_array(xyz), rows, found, n_jobs)

    @classmethod
    def for_likelihood(cls, xyz: np.ndarray, most: int, n_jobs: int | None) -> "Conditioning":
        first = min(_FIRST, xyz.shape[1])
        later = first + sample(xyz.shape[1] - first, most - first)
        return cls.of(xyz, np.append(np.arange(first), later), n_jobs)

    def without(self, left_out: np.ndarray) -> "Conditioning":
        """The same with some points gone, as rows and as neighbours."""
        kept = ~left_out[self.rows]
        found = self.found[kept]
        return Conditioning(self.xyz, self.rows[kept], np.where(left_out[found], -1, found), self.n_jobs)

    def whiten(self, covariance: Covariance, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the earlier points don't predict of each row of values, in standard deviations; and those."""
        queries = self.xyz[:, self.rows]
        weights, variances = covariance.weights(queries, self.xyz, self.found, self.found >= 0, self.n_jobs)
        surprises, deviations = values[self.rows], np.sqrt(variances)
        add_weighted(-weights, self.found, values, surprises)
        surprises /= deviations[:, None]
        return surprises, deviations

    def first_guess(self) -> Covariance:
        """Ranges from the points' spacing and their spread."""
        spread = float(np.median(np.linalg.norm(self.xyz[:, self.rows], axis=0))) or 1.0
        gaps = np.linalg.norm(self.xyz[:, self.rows] - self.xyz[:, self.found[:, -1]], axis=0)
        short = max(float(np.median(gaps)), spread / 1000)
        # Rounding lets the same places give the same fit from any CRS.
        return Covariance(1.0, 1.0, float(f"{short:.2g}"), 4.0, float(f"{max(spread, short):.2g}"))

    def fit(self, residuals: np.ndarray) -> Covariance:
        """The likeliest covariance of (n, k) values around 0, or noise alone if the places show no more."""
        guess = self.first_guess()
        start = np.log([guess.short_sill, guess.short_range, guess.long_sill, guess.long_range])
        noise = float(np.mean(residuals[self.rows] ** 2))
        if not noise > 1e-300:
            return Covariance(1e-300, 0.0, guess.short_range, 0.0, guess.long_range)

        def deviance(logs: np.ndarray) -> float:
            # The overall scale has a closed form, so the search is over the other four, with a nugget of 1.
            surprises, deviations = self.whiten(Covariance(1.0, *np.exp(logs)), residuals)
            return len(self.rows) * math.log(np.mean(surprises**2) / noise) + 2 * np.log(deviations).sum()

        simplex = start + np.vstack([np.zeros(4), 1.5 * np.eye(4)])
        best = minimize(
            deviance,
            start,
            method="Nelder-Mead",
            bounds=start[:, None] + np.array([[-12, 12], [-6, 6], [-12, 12], [-6, 3]]),
            options={"initial_simplex": simplex, "fatol": 0.2, "xatol": np.inf, "maxfev": 150},
        )
        if best.fun > -_CHANCE:
            return Covariance(noise, 0.0, guess.short_range, 0.0, guess.long_range)
        short, long = sorted(np.exp(best.x).reshape(2, 2).tolist(), key=lambda term: term[1])
        scale = float(np.mean(self.whiten(Covariance(1.0, *short, *long), residuals)[0] ** 2))
        return Covariance(scale, scale * short[0], short[1], scale * long[0], long[1])
