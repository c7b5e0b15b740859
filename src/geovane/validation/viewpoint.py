"""Where rows stand among the training rows, which decides what each may see."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from geovane._core.earth.locations import Locations
from geovane._core.inputs.target import Target

FOLDS = 5
NEW = -1  # In `row`, `observation` and `group`: no training row has it.
SEVERAL = -2  # In `row`: it matches several measurements, and so is none of them.


def known_before(time: np.ndarray | float, gap: float) -> np.ndarray:
    """The time before which targets are known at `time`, if each takes `gap` to become known."""
    # The margin keeps rounding from admitting what lies exactly `gap` earlier.
    return time - gap - 2e-15 * np.abs(time)


@dataclass(frozen=True)
class Viewpoint:
    """One entry for each row of a batch. A row may see an observation only if all of these hold:

    - it is not the row's own `observation`;
    - it is of another `group`;
    - its time is below the row's `cutoff`.

    Cross-fitting meets the first two by leaving out the row's `fold`. A new row's fold is `n_folds`.
    Training rows and observations are named by their position in the training table, an observation by that
    of its first row, so the names hold in any subset.
    """

    row: np.ndarray
    observation: np.ndarray
    fold: np.ndarray
    n_folds: int
    group: np.ndarray | None = None
    time: np.ndarray | None = None
    gap: float = 0.0

    def __len__(self) -> int:
        return len(self.row)

    @property
    def cutoff(self) -> np.ndarray:
        """The time before which each row sees. A row with no time sees nothing."""
        assert self.time is not None
        return np.where(np.isnan(self.time), -np.inf, known_before(self.time, self.gap))

    @property
    def unit(self) -> np.ndarray:
        """A number from 0 up for what must be held out together: a group, or else an observation."""
        if self.group is None:
            return self.observation
        return np.where(self.group >= 0, self.group, self.group.max(initial=0) + 1 + self.observation)

    def take(self, rows: Any) -> "Viewpoint":
        names = ("row", "observation", "fold", "group", "time")
        return replace(
            self, **{name: value[rows] for name in names if (value := getattr(self, name)) is not None}
        )


@dataclass(frozen=True)
class Batch:
    """Rows to encode: their places, the (n, k) other columns that the encoder reads, and their viewpoint."""

    locations: Locations
    columns: np.ndarray
    view: Viewpoint

    def __len__(self) -> int:
        return len(self.view)

    def take(self, rows: Any) -> Self:
        return replace(
            self, locations=self.locations.take(rows), columns=self.columns[rows], view=self.view.take(rows)
        )


@dataclass(frozen=True)
class Observations(Batch):
    """Rows to learn from, in the table's order: one for each set of copies, and none that is idle."""

    target: Target | None
    weights: np.ndarray | None  # Above 0, with a mean of 1.

    def take(self, rows: Any) -> Self:
        target = self.target and Target(self.target.values[rows], self.target.classes)
        return replace(
            super().take(rows), target=target, weights=None if self.weights is None else self.weights[rows]
        )
