"""What the other columns say of the target, with no knowledge of place."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane._core.inputs.target import Target
from geovane._core.outliers import fences
from geovane.columns.effects import CategoryEffects, shrinkage
from geovane.points.kriging import ColumnTrend
from geovane.validation.training import Training
from geovane.vectorizer.part import Part, Reading

FEW_CLASSES = 20  # With more, only kriging's shares get a column for each class.
_SAMPLE = 20_000
_FEW_VALUES = 12  # The trend's curve has about as many knots.
_MOST_SHRINKAGE = 32  # Numbers are codes if their effects have at least a 32nd of the noise's variance.


def class_endings(target: Target) -> list[str]:
    """The endings of the names of `averaged`'s columns."""
    if target.classes is None:
        return [""]
    # One of two classes says all about the other.
    shown = target.classes[len(target.classes) == 2 :]
    return [f"_{name}" for name in shown] if len(shown) <= FEW_CLASSES else []


def averaged(target: Target) -> np.ndarray:
    """(n, k) values whose means describe a target: the amount without wild values, or classes' indicators."""
    if target.classes is None:
        return np.clip(target.values, *fences(target.values))[:, None]
    first = len(target.classes) - len(class_endings(target))
    return (target.values[:, None] == np.arange(first, len(target.classes))).astype(np.float64)


def opening_amount(training: Training) -> float:
    """With time, what stands for the target in rows that see no earlier ones.

    A 0 there would lie so far out that a linear model would shun the column. So it is the median of the
    earliest tenth of the rows, rounded to about their spread so that no one target is likely to move it.
    """
    if training.view.time is None or not training.target or training.target.classes is not None:
        return 0.0
    times, amounts = training.view.time[training.lends], training.target.values[training.lends]
    early = amounts[times <= np.quantile(times, min(max(0.1, 30 / len(times)), 1))]
    low, median, high = np.quantile(early, (0.1, 0.5, 0.9))
    step = 2.0 ** np.floor(np.log2((high - low) / 2 or abs(median) or 1))
    return float(np.round(median / step) * step)


@saved("vectorizer-trend")
@dataclass(frozen=True, kw_only=True)
class Trend(Part):
    """Kriging's trend without location and, with time, the whole table's level."""

    model: ColumnTrend
    width: int  # How many of the covariates it reads. The user's own come first.
    endings: tuple[str, ...]
    timed: bool
    located, learns = False, True

    @classmethod
    def fit(cls, training: Training, reading: Reading, width: int) -> "Trend":
        assert training.target
        endings = tuple(class_endings(training.target))
        width = width if endings else 0
        observations = training.observations(None, reading.covariates[:, :width])
        model = ColumnTrend.fit(observations, reading.n_jobs)
        return cls(model=model, width=width, endings=endings, timed=training.view.time is not None)

    def offers(self) -> list[str]:
        stems = ["column_trend"] * bool(self.width) + ["time_level"] * self.timed
        return [stem + ending for stem in stems for ending in self.endings] + ["past_missing"] * self.timed

    def compute(self, reading: Reading) -> np.ndarray:
        if not self.offers():
            return np.empty((len(reading.view), 0), np.float32)
        level, blocks = self.model.level(reading.view), []
        if self.width:
            blocks.append(
                self.model.predict(reading.covariates[:, : self.width], reading.view, reading.n_jobs) - level
            )
        blocks = [block[:, block.shape[1] - len(self.endings) :] for block in blocks + [level] * self.timed]
        # Rows that see no earlier ones have stand-ins for what they would learn, and this marks them.
        return np.hstack(blocks + [np.isnan(level[:, :1])] * self.timed, dtype=np.float32)

    def residuals(self, training: Training, reading: Reading, rows: np.ndarray) -> np.ndarray:
        """What it leaves of some training rows' `averaged` targets."""
        assert training.target
        targets = averaged(Target(training.target.values[rows], training.target.classes))
        values = self.model.predict(reading.covariates[rows, : self.width], reading.view.take(rows))
        return targets - values[:, -len(self.endings) :]

    def role(self, name: str) -> str:
        return "amount" if name.startswith("time_level") else "target"

    def is_bounded(self, name: str) -> bool:
        return False


@saved("vectorizer-effects")
@dataclass(frozen=True, kw_only=True)
class Effects(Part):
    """How common each category of a column is, and its effect: 0 unless they differ by more than chance."""

    column: Any
    effects: CategoryEffects
    endings: tuple[str, ...]
    located, learns = False, True

    @classmethod
    def fit(cls, training: Training, codes: np.ndarray, **fields: Any) -> Self:
        seen = training.observations(None, codes[:, None])
        assert seen.target
        weights = np.ones(len(seen)) if seen.weights is None else seen.weights
        effects = CategoryEffects.fit(
            seen.columns[:, 0], int(codes.max()) + 1, averaged(seen.target), weights, seen.view
        )
        return cls(effects=effects, endings=tuple(class_endings(seen.target)), **fields)

    def offers(self) -> list[str]:
        return [f"{self.column}_frequency", *(f"{self.column}_effect{ending}" for ending in self.endings)]

    def compute(self, reading: Reading) -> np.ndarray:
        return self.effects.of(self._codes(reading), reading.view).astype(np.float32)

    def role(self, name: str) -> str:
        return "neighbors" if name == f"{self.column}_frequency" else "target"

    def _codes(self, reading: Reading) -> np.ndarray:
        return reading.values.codes[self.column]


@saved("vectorizer-code-effects")
@dataclass(frozen=True, kw_only=True)
class CodeEffects(Effects):
    """The effects of numbers that act as codes, as zips do: they matter, but follow no curve."""

    position: int  # Among the amounts.
    numbers: np.ndarray  # The distinct ones, sorted, as float32.

    @classmethod
    def find(
        cls, training: Training, reading: Reading, names: list[str], trend: Trend
    ) -> list["CodeEffects"]:
        """A part for each amount whose repeated values explain some of what the trend leaves."""
        assert training.target
        rows = np.flatnonzero(training.lends)[sample(int(training.lends.sum()), _SAMPLE)]
        parts, left = [], None
        for at, name in enumerate(names if trend.endings else ()):
            distinct, codes = np.unique(reading.amounts[rows, at], return_inverse=True)
            if not _FEW_VALUES < len(distinct) < len(rows) / 10:
                continue
            left = trend.residuals(training, reading, rows) if left is None else left
            if shrinkage(codes, left, np.ones(len(rows))) <= _MOST_SHRINKAGE:
                values = reading.amounts[:, at].astype(np.float32)
                numbers, column = np.unique(values[training.lends]), name.removeprefix("log_")
                codes = _positions(values, numbers)
                parts.append(cls.fit(training, codes, column=column, position=at, numbers=numbers))
        return parts

    def wants(self, name: str, values: np.ndarray) -> bool:
        return self.role(name) == "target"

    def _codes(self, reading: Reading) -> np.ndarray:
        return _positions(reading.amounts[:, self.position].astype(np.float32), self.numbers)


def _positions(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    at = np.minimum(np.searchsorted(among, values), len(among) - 1)
    return np.where(among[at] == values, at, -1)
