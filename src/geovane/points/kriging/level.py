"""What moves with time in the whole table: a level that carries on, damped, and any seasons.

This is a structural time series model (Harvey, 1989) of the means of the steps. The Kalman filter's state
after a step depends on no later one, so it serves training rows and new rows alike.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane._kernels.trend import kalman_filter
from geovane.points.kriging.sample import Sample, held_out_folds, means_by
from geovane.points.kriging.steps import Steps, past_of
from geovane.validation.viewpoint import Viewpoint

# A year, a week and a day, in days; then as numbered months, hours and weeks would have them.
_PERIODS = (365.25, 7.0, 1.0, 12.0, 24.0, 52.0)
_HARMONICS = np.arange(1, 4)
_LEAST_CYCLES = 1.5  # With fewer, a season can't be told from the level.
_VARIANCES = 4.0 ** np.arange(-6, 7)  # Steps so coarse that no one target is likely to change the choice.
_DAMPINGS, _DECAYS = 4.0 ** np.arange(-1, 2), 4.0 ** np.arange(-6, -1)  # Shares of the training span.
_CHANCE, _CHANCE_SEASON = 6.0, 8.0  # The deviance that a part must gain: chance does once in 100 or more.
_MOST_ROWS, _MOST_TARGETS = 100_000, 8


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
        assert view.time is not None
        if len(steps) < 2:
            return cls()
        times, span, step = view.time, float(np.ptp(steps.centres)), steps.holding(view)
        values = values[:, np.argsort(-values.var(axis=0), kind="stable")[:_MOST_TARGETS]]
        totals, values = np.bincount(step, weights, len(steps)), values - values.mean(axis=0)
        means = means_by(step, len(steps), weights, values)
        within = float(weights @ ((values - means[step]) ** 2).sum(axis=1))
        waves: dict[tuple[float, ...], np.ndarray] = {}
        found: dict[Dynamics, tuple[float, float]] = {}

        def deviance(one: Dynamics) -> float:
            if one.periods not in waves:
                waves[one.periods] = means_by(step, len(steps), weights, one.basis(times))
            if one not in found:
                squares, logs = one.filter(steps, totals, means, waves[one.periods])[1:]
                noise = max((within + squares) / values.size, 1e-300)
                parts = _CHANCE * np.count_nonzero([one.walk, one.drift, one.transient])
                found[one] = len(values) * math.log(noise) + logs + parts, noise
            return found[one][0] + _CHANCE_SEASON * len(one.periods)

        sizes = np.append(0, _VARIANCES)
        grids = {
            "walk": sizes / span,
            "drift": sizes / span**2,
            "damping": _DAMPINGS * span,
            "transient": sizes,
            "decay": _DECAYS * span,
        }

        def along(one: Dynamics, *names: str) -> Dynamics:
            for name in names:
                one = min(
                    one, *(replace(one, **{name: value}) for value in grids[name].tolist()), key=deviance
                )
            return one

        def improved(one: Dynamics) -> Dynamics:
            # Each part can pass for the others, so the search starts from each alone.
            one = replace(one, walk=0.0, drift=0.0, transient=0.0)
            passing = (along(replace(one, decay=decay), "transient") for decay in grids["decay"].tolist())
            starts = along(one, "walk"), along(one, "drift"), min(passing, key=deviance)
            return min((along(start, *grids) for start in starts), key=deviance)

        best = improved(cls(damping=span, decay=span / 256))
        for period in (period for period in _PERIODS if span >= _LEAST_CYCLES * period):
            periods = (*best.periods, period)
            one = min(
                (replace(best, periods=periods, seasons=(*best.seasons, size)) for size in _VARIANCES[::2]),
                key=deviance,
            )
            # Without the season, the other parts stand in for it and hide much of its gain.
            if deviance(one) < deviance(best) + _CHANCE_SEASON - 1:
                best = min(best, one, improved(one), key=deviance)
        return replace(best, noise=found[best][1])

    def basis(self, times: np.ndarray) -> np.ndarray:
        """For each period, the cosines and then the sines of its harmonics."""
        angles = 2 * np.pi * (times[:, None] / np.array(self.periods) % 1)[..., None] * _HARMONICS
        return np.concatenate([np.cos(angles), np.sin(angles)], axis=2).reshape(len(times), self.width - 3)

    @property
    def width(self) -> int:
        """The length of a state."""
        return 3 + 2 * len(_HARMONICS) * len(self.periods)

    def filter(
        self, steps: Steps, weights: np.ndarray, means: np.ndarray, basis: np.ndarray
    ) -> tuple[np.ndarray, float, float]:
        """The (steps, width, k) states, and the two sums of `kalman_filter`."""
        states = np.empty((len(steps), self.width, means.shape[1]))
        gaps = np.diff(steps.centres, prepend=steps.centres[0])
        priors = np.outer(self.seasons, np.tile(1.0 / _HARMONICS**2, 2)).ravel()
        terms = tuple(map(float, (self.walk, self.drift, self.damping, self.transient, self.decay)))
        sums = kalman_filter(gaps, weights, kernel_array(means), kernel_array(basis), terms, priors, states)
        return states, *sums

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


@saved("level")
@dataclass(frozen=True)
class Level:
    steps: Steps
    dynamics: Dynamics
    states: np.ndarray  # (pasts, steps + 1, width, targets), by the number of steps seen. NaN after no rows.

    def __post_init__(self) -> None:
        shape = len(self.steps) + 1, self.dynamics.width
        check_state(self.states.ndim == 4 and self.states.shape[1:3] == shape, "the level")

    @classmethod
    def take_from(cls, residuals: np.ndarray, sample: Sample, steps: Steps) -> "Level":
        """The level of what each of the trend's models leaves, (rows, models, k), subtracted in place."""
        view, n_epochs, width = sample.view, len(steps.epochs), residuals.shape[2]
        assert view.time is not None
        rows = sample.shuffled[:_MOST_ROWS]
        rows = rows[~sample.wild[rows]]
        last = residuals[rows, -1].astype(np.float64)
        dynamics, folds = (
            Dynamics.fit(steps, view.take(rows), sample.weights[rows], last),
            held_out_folds(view),
        )
        step, basis = steps.holding(view), dynamics.basis(view.time)
        # Whoever sees a row sees all others of its time, but maybe not the later ones of its step.
        known = np.searchsorted(steps.ends, view.time, "right") - 1
        ahead = np.maximum(view.time - steps.centres[known], 0)
        kept = np.full((len(folds), len(steps) + 1, dynamics.width, width), np.nan)
        for past, fold in enumerate(folds):
            weights = sample.weights * (view.fold != fold)
            totals = np.bincount(step, weights, len(steps))
            waves, first = means_by(step, len(steps), weights, basis), np.argmax(totals > 0)
            for epoch, start in enumerate(steps.epochs):
                values = residuals[:, past * n_epochs + epoch]
                means = means_by(step, len(steps), weights, values)
                states = dynamics.filter(steps, totals, means - means[first], waves)[0]
                states[:, 0] += means[first]
                states[np.cumsum(totals) == 0] = np.nan
                kept[past, max(start, 1) :] = states[max(start, 1) - 1 :]
                for part in np.array_split(np.arange(len(step)), 1 + states[0].size * len(step) // 2**20):
                    level, season, _ = dynamics.forecast(states[known[part]], ahead[part], basis[part])
                    values[part] = np.nan_to_num(values[part] - level - season)
        return cls(steps, dynamics, kept)

    def at(self, view: Viewpoint) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's (n, k) level, or NaN if it has no past; its season; and their variance."""
        assert view.time is not None
        seen, times = self.steps.seen(view), np.where(np.isnan(view.time), 0.0, view.time)
        ahead = np.where(seen > 0, times - self.steps.centres[seen - 1], 0)
        states = self.states[past_of(view), seen]
        level, season, variances = self.dynamics.forecast(states, ahead, self.dynamics.basis(times))
        return level, np.where(np.isnan(level), 0.0, season), variances
