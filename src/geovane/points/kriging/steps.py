"""The training times in steps, after each of which the level is brought up to date."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane.validation.viewpoint import Viewpoint

_MOST_STEPS, _LEAST_STEPS = 2000, 100
_EPOCHS = np.array([1 / 128, 1 / 32, 1 / 12, 1 / 6, 1 / 3, 1 / 2, 3 / 4])  # Shares of the rows.
_MOST_PERIODS, _ROWS_IN_PERIOD = 200, 40


@saved("time-steps")
@dataclass(frozen=True)
class Steps:
    """Each step is one time or, if there are very many, a run of them. A row learns only from whole steps."""

    ends: np.ndarray
    centres: np.ndarray  # The mean time of each step's rows.
    epochs: np.ndarray  # The numbers of steps after which the trend is fitted anew: from none to all.

    def __post_init__(self) -> None:
        shaped = self.ends.shape == self.centres.shape == (len(self),) and self.epochs.ndim == 1
        check_state(shaped and len(self) and self.epochs[:1].tolist() == [0], "the steps of time")

    def __len__(self) -> int:
        return len(self.ends)

    @classmethod
    def of(cls, times: np.ndarray) -> "Steps":
        ordered = np.sort(times)
        ends, most = np.unique(ordered), np.clip(len(times) // 8, _LEAST_STEPS, _MOST_STEPS)
        if len(ends) > most:
            # The first steps are short, so that every row with a past has a level.
            ranks = 2 ** np.arange(int(np.log2(len(times) / most)) + 1) - 1
            ends = np.unique(ordered[np.append(ranks, np.linspace(0, len(times) - 1, most).astype(int))])
        step = np.searchsorted(ends, ordered)
        centres = ends + np.bincount(step, ordered - ends[step]) / np.bincount(step)
        return cls(ends, centres, np.unique([0, *step[(_EPOCHS * len(times)).astype(int)] + 1, len(ends)]))

    @cached_property
    def gaps(self) -> np.ndarray:
        """The time since the step before."""
        return np.diff(self.centres, prepend=self.centres[0])

    def holding(self, view: Viewpoint) -> np.ndarray:
        """The step of each training row."""
        assert view.time is not None
        return np.searchsorted(self.ends, view.time)

    def seen(self, view: Viewpoint) -> np.ndarray:
        """How many steps each row sees the whole of."""
        return np.searchsorted(self.ends, view.cutoff)

    def model(self, view: Viewpoint) -> np.ndarray:
        """The number of the latest trend that each row may use: its epoch, among those of its past."""
        return past_of(view) * len(self.epochs) + np.searchsorted(self.epochs, self.seen(view), "right") - 1

    def periods(self, step: np.ndarray) -> np.ndarray:
        """For rows in these steps, runs of steps that hold enough of them to compare, and end with epochs."""
        starts = np.sort(step)[:: max(_ROWS_IN_PERIOD, len(step) // _MOST_PERIODS)]
        return np.searchsorted(np.union1d(starts, self.epochs), step, "right")


def past_of(view: Viewpoint) -> np.ndarray:
    """Which of `held_out_folds` each row's past leaves out."""
    return np.zeros(len(view), np.int64) if view.group is None else view.fold.astype(np.int64)
