"""How a level moves: a structural time series model (Harvey, 1989) of the means of the steps."""

import math
from dataclasses import dataclass, replace

import numpy as np

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane._kernels.kalman import kalman_filter, kalman_smoother
from geovane.points.kriging.sample import means_by
from geovane.points.kriging.steps import Steps
from geovane.validation.viewpoint import Viewpoint

# A year, a week and a day, in days; then as numbered months, hours and weeks would have them.
_PERIODS = (365.25, 7.0, 1.0, 12.0, 24.0, 52.0)
_HARMONICS = np.arange(1, 4)
_VARIANCES = 4.0 ** np.arange(-6, 7)  # Steps so coarse that no one target is likely to change the choice.
_DAMPINGS, _DECAYS = 2.0 ** np.arange(-6, 1), 4.0 ** np.arange(-6, -1)  # Shares of the training span.
# The deviance that each part must gain, which chance does about once in a hundred fits. The transient's is
# more, since where the evidence is even, a change is more safely taken to last.
_CHANCE, _CHANCE_SEASON = {"walk": 6.0, "drift": 6.0, "transient": 9.0}, 6.0
_UNKNOWN = 1e5  # The variance of the first level.
_MOST_TARGETS = 8


@saved("level-dynamics")
@dataclass(frozen=True)
class Dynamics:
    """Variances in units of one row's `noise`, and durations in that of the times."""

    walk: float = 0.0  # The variance that the level gains in a unit of time.
    drift: float = 0.0  # The variance of its slope,
    damping: float = 1.0  # which fades by a factor of e in this time.
    transient: float = 0.0  # The variance of a passing departure from the level,
    decay: float = 1.0  # which fades likewise.
    periods: tuple[float, ...] = ()
    seasons: tuple[float, ...] = ()  # The variance of the first harmonic of each.
    noise: float = 0.0

    def __post_init__(self) -> None:
        positive = min(self.damping, self.decay, *self.periods) > 0
        check_state(positive and len(self.periods) == len(self.seasons), "the level")

    @classmethod
    def fit(cls, steps: Steps, view: Viewpoint, weights: np.ndarray, values: np.ndarray) -> "Dynamics":
        """The likeliest, on coarse grids, with only the parts that the (n, k) values clearly show."""
        return _Search(steps, view, weights, values).best() if len(steps) > 1 else cls()

    def basis(self, times: np.ndarray) -> np.ndarray:
        """For each period, the cosines and then the sines of its harmonics."""
        angles = 2 * np.pi * (times[:, None] / np.array(self.periods) % 1)[..., None] * _HARMONICS
        return np.concatenate([np.cos(angles), np.sin(angles)], axis=2).reshape(len(times), self.width - 3)

    @property
    def width(self) -> int:
        """The length of a state."""
        return 3 + 2 * len(_HARMONICS) * len(self.periods)

    def follow(
        self, steps: Steps, weights: np.ndarray, means: np.ndarray, basis: np.ndarray, smoothed: int = 0
    ) -> tuple[np.ndarray, float, float]:
        """The (steps, width, k) states, and the two sums of `kalman_filter`.

        Each state is from the steps up to its own, but the first `smoothed` are from all of those.
        """
        n, gaps = len(steps), steps.gaps
        states, gains, surprises = (
            np.empty((n, self.width, means.shape[1])),
            np.zeros((n, self.width)),
            0 * means,
        )
        loadings = np.empty((n, self.width))
        loadings[:, :3], loadings[:, 3:] = (1, 0, 1), basis
        seasons = [size / k**2 for size in self.seasons for k in (*_HARMONICS, *_HARMONICS)]
        priors = np.array([_UNKNOWN, self.drift, self.transient, *seasons])
        terms = tuple(map(float, (self.walk, self.drift, self.damping, self.transient, self.decay)))
        means, surprises = kernel_array(means), kernel_array(surprises)
        squares, logs = kalman_filter(gaps, weights, means, loadings, terms, priors, states, gains, surprises)
        if smoothed:
            kalman_smoother(gaps, loadings, terms, priors, gains, surprises, states[:smoothed])
        return states, squares, logs

    def forecast(
        self, states: np.ndarray, ahead: np.ndarray, basis: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From (n, width, k) states: the level and the season some time ahead, and the variance gained."""
        reach, lasting = -self.damping * np.expm1(-ahead / self.damping), np.exp(-ahead / self.decay)
        level = states[:, 0] + reach[:, None] * states[:, 1] + lasting[:, None] * states[:, 2]
        season = np.zeros_like(level)
        for part, wave in enumerate(basis.T, 3):
            season += wave[:, None] * states[:, part]
        gained = self.walk * ahead + self.drift * reach**2 + self.transient * (1 - lasting**2)
        return level, season, self.noise * gained


class _Search:
    """A search of the grids, one parameter at a time."""

    def __init__(self, steps: Steps, view: Viewpoint, weights: np.ndarray, values: np.ndarray) -> None:
        assert view.time is not None
        values = values[:, np.argsort(-values.var(axis=0), kind="stable")[:_MOST_TARGETS]]
        values = values - values.mean(axis=0)
        self.steps, self.times, self.weights, self.step = steps, view.time, weights, steps.holding(view)
        self.totals, self.means = np.bincount(self.step, weights, len(steps)), self._by_step(values)
        self.within = float(weights @ ((values - self.means[self.step]) ** 2).sum(axis=1))
        self.shape, self.span = values.shape, float(np.ptp(steps.centres))
        runs, run = np.unique(self.step * 20 // len(steps), return_inverse=True)
        course = means_by(run, len(runs), weights, values)
        # The likelihood looks one step ahead, and would carry a cycle's slope on for years. So a usual drift
        # may take the level only a little further than it went from the first rows to the last.
        self.furthest = float((np.abs(course[-1] - course[0]) + np.ptp(course, axis=0) / 2).mean())
        sizes = np.append(0, _VARIANCES)
        self.grids = {
            "walk": sizes / self.span,
            "drift": sizes / self.span**2,
            "damping": _DAMPINGS * self.span,
            "transient": sizes,
            "decay": _DECAYS * self.span,
        }
        self.bases: dict[tuple[float, ...], np.ndarray] = {}
        self.tried: dict[Dynamics, tuple[float, float]] = {}

    def best(self) -> Dynamics:
        best = self._with_parts(Dynamics(damping=self.span, decay=self.span / 256))
        for period in (period for period in _PERIODS if self.span >= period):
            # The other parts may be standing in for the season, so it is tried without them too.
            periods = (*best.periods, period)
            more = [
                replace(best, periods=periods, seasons=(*best.seasons, size))
                for size in _VARIANCES[:-2].tolist()
            ]
            plain = min(map(_without_parts, more), key=self._deviance)
            gain = self._deviance(_without_parts(best)) - self._deviance(plain)
            seasonal = min(more, key=self._deviance)
            if gain > 0 or self._deviance(seasonal) < self._deviance(best) + _CHANCE_SEASON - 1:
                best = min(best, seasonal, self._with_parts(plain), key=self._deviance)
        return replace(best, noise=self.tried[best][1])

    def _with_parts(self, plain: Dynamics) -> Dynamics:
        # Each part can pass for the others, so the search starts from each alone.
        starts = [self._along(plain, "walk")]
        for name, lasting in (("drift", "damping"), ("transient", "decay")):
            tried = (self._along(one, name) for one in self._varied(plain, lasting)[::-2])
            starts.append(min(tried, key=self._deviance))
        return min((self._along(start, *self.grids) for start in starts), key=self._deviance)

    def _along(self, one: Dynamics, *names: str) -> Dynamics:
        for name in names:
            one = min(one, *self._varied(one, name), key=self._deviance)
        return one

    def _varied(self, one: Dynamics, name: str) -> list[Dynamics]:
        return [replace(one, **{name: value}) for value in self.grids[name].tolist()]

    def _deviance(self, one: Dynamics) -> float:
        if one not in self.tried:
            if one.periods not in self.bases:
                self.bases[one.periods] = self._by_step(one.basis(self.times))
            _, squares, logs = one.follow(self.steps, self.totals, self.means, self.bases[one.periods])
            noise = max((self.within + squares) / math.prod(self.shape), 1e-300)
            deviance = self.shape[0] * math.log(noise) + logs + _CHANCE_SEASON * len(one.periods)
            deviance += sum(chance for part, chance in _CHANCE.items() if getattr(one, part))
            wild = math.sqrt(one.drift * noise) * one.damping > self.furthest
            self.tried[one] = math.inf if wild else deviance, noise
        return self.tried[one][0]

    def _by_step(self, values: np.ndarray) -> np.ndarray:
        return means_by(self.step, len(self.steps), self.weights, values)


def _without_parts(one: Dynamics) -> Dynamics:
    return replace(one, walk=0.0, drift=0.0, transient=0.0)
