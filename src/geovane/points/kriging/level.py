"""What moves with time in the whole table: a level that carries on, damped, and any seasons.

The Kalman filter's state after a step depends on no later one, so it serves training and new rows alike.
"""

from dataclasses import dataclass

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane.points.kriging.dynamics import Dynamics
from geovane.points.kriging.sample import Sample, held_out_folds, means_by
from geovane.points.kriging.steps import Steps, past_of
from geovane.validation.viewpoint import Viewpoint

_MOST_ROWS = 100_000  # To choose the dynamics from.
_BATCH = 2**17  # Values of states.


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
        finished = np.searchsorted(steps.ends, view.time, "right") - 1
        kept = np.full((len(folds), len(steps) + 1, dynamics.width, width), np.nan)
        size = max(1, _BATCH // kept[0, 0].size)
        for past, fold in enumerate(folds):
            weights = sample.weights * (view.fold != fold)
            totals = np.bincount(step, weights, len(steps))
            waves, first = means_by(step, len(steps), weights, basis), np.argmax(totals > 0)
            for epoch, start in enumerate(steps.epochs.tolist()):
                values = residuals[:, past * n_epochs + epoch]
                means = means_by(step, len(steps), weights, values)
                # Whoever uses this epoch's model sees all steps before its start, so those are smoothed.
                states = dynamics.follow(steps, totals, means - means[first], waves, start)[0]
                states[:, 0] += means[first]
                states[np.cumsum(totals) == 0] = np.nan
                kept[past, max(start, 1) :] = states[max(start, 1) - 1 :]
                known = np.where(step < start, step, finished)
                ahead = np.maximum(view.time - steps.centres[known], 0)
                for at in range(0, len(step), size):
                    part = slice(at, at + size)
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
