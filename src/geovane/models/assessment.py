"""Scores of a model on rows that had no part in its fit or its calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from geovane._core.errors import holding_counts
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import Target, read_target
from geovane.models.base import GeoModel
from geovane.models.regressor import GeoRegressor
from geovane.validation.cross_validation import Progress, run_folds
from geovane.validation.forward_split import date_columns
from geovane.validation.regimes import FUTURE, Regime, make_regimes
from geovane.validation.sampling import dense_sample

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_ENOUGH_ROWS = 4000  # Further folds cost a whole fit each, and would hardly move a score.
_MOST_ROWS = 50_000


@dataclass(frozen=True)
class Trial:
    """One regime's held-out rows."""

    name: str
    description: str
    places: np.ndarray  # (n, 2), NaN where there is none.
    truth: np.ndarray  # Amounts, or the classes' numbers.
    predicted: np.ndarray  # (n, 1) amounts, or (n, classes) probabilities.
    constant: np.ndarray  # The same from the training rows' mean, or their classes' shares.
    intervals: np.ndarray | None  # (n, levels, 2)
    applicable: np.ndarray

    @property
    def errors(self) -> np.ndarray:
        """The prediction less the truth; or the probability that was not given to the true class."""
        if self.intervals is not None:
            return self.predicted[:, 0] - self.truth
        return 1 - self._of_truth(self.predicted)

    @property
    def coverage(self) -> np.ndarray:
        """The share of the true values inside the intervals of each of `LEVELS`."""
        assert self.intervals is not None
        truth = self.truth[:, None]
        return ((self.intervals[:, :, 0] <= truth) & (truth <= self.intervals[:, :, 1])).mean(axis=0)

    @property
    def reliability(self) -> pd.DataFrame:
        """In bins of probability: the mean `predicted`, the share `observed`, and the number of `rows`."""
        classes = np.arange(self.predicted.shape[1] == 2, self.predicted.shape[1])
        pairs = pd.DataFrame(
            {
                "predicted": self.predicted[:, classes].ravel(),
                "observed": (self.truth[:, None] == classes).ravel(),
            }
        )
        bins = pairs.groupby(pairs.predicted.rank(method="first", pct=True).mul(10).clip(upper=9.5) // 1)
        return bins.mean().assign(rows=bins.size())

    def scores(self) -> dict[str, str]:
        shown = {"rows scored": f"{len(self.truth):,}"}
        if self.intervals is None:
            bins = self.reliability
            shown["accuracy"] = f"{np.mean(self.predicted.argmax(axis=1) == self.truth):.1%}"
            for name, chances in ("log loss", self.predicted), ("log loss of a constant", self.constant):
                shown[name] = _amount(-np.log(np.maximum(self._of_truth(chances), 1e-6)).mean())
            shown["calibration error"] = (
                f"{np.average(abs(bins.predicted - bins.observed), weights=bins.rows):.1%}"
            )
        else:
            errors, at = self.errors, LEVELS.index(0.9)
            shown["RMSE"] = _amount(np.sqrt(np.mean(errors**2)))
            shown["RMSE of a constant"] = _amount(np.sqrt(np.mean((self.constant[:, 0] - self.truth) ** 2)))
            shown["mean absolute error"] = _amount(np.abs(errors).mean())
            if (self.truth > 0).all():
                shown["median relative error"] = f"{np.median(np.abs(errors) / self.truth):.1%}"
            shown["bias"] = _amount(errors.mean())
            shown["inside 90% intervals"] = f"{self.coverage[at]:.1%}"
            shown["their median width"] = _amount(np.median(np.ptp(self.intervals[:, at], axis=1)))
        return shown | {"applicable": f"{self.applicable.mean():.1%}"}

    def _of_truth(self, chances: np.ndarray) -> np.ndarray:
        return chances[np.arange(len(chances)), self.truth.astype(np.int64)]


@dataclass(frozen=True)
class Assessment:
    trials: list[Trial]
    planar: bool
    notes: list[str]

    def table(self) -> pd.DataFrame:
        """Each score as text, with a column for each regime."""
        return pd.DataFrame({trial.name: trial.scores() for trial in self.trials}).fillna("")

    def __str__(self) -> str:
        described = [f"{trial.name.capitalize()}: {trial.description}." for trial in self.trials]
        return "\n".join([self.table().to_string(col_space=16), "", *described, *self.notes])


def assess(model: GeoModel, X: Any, y: Any, n_folds: int = 5, progress: Progress | None = None) -> Assessment:
    """Score the settings of a model that was fitted to `X` and `y`, by fitting them again in each fold."""
    table, notes = Table(X), []
    target, n = read_target(y, table, model._target_type), len(table)
    with holding_counts():
        placed = model.reader_.read(table)
        rows = dense_sample(placed, target.known, _MOST_ROWS)
        if len(rows) < target.known.sum():
            notes.append(f"The folds divide a sample of {len(rows):,} of the {n:,} rows, in whole patches.")
        time = model.time
        if time is None and len(dates := date_columns(table)):
            time = dates[0] if len(dates) == 1 else None
            notes.append(f"If later rows are to be predicted, fit with time={dates[0]!r}.")
        X, target = _safe_indexing(table.native, rows), Target(target.values[rows], target.classes)
        settings = {"location": model.reader_.source, "crs": model.crs, "n_jobs": model.n_jobs}
        regimes = make_regimes(X, target, n_folds, groups=model.groups, time=time, gap=model.gap, **settings)
        chosen = [_enough(regime) for regime in regimes]
        results = iter(
            run_folds(
                lambda *split: _fold(model, X, target, *split),
                [one for some in chosen for one in some],
                progress=progress,
            )
        )
    places, trials = placed.restore(np.column_stack(placed.locations.points))[rows], []
    for regime, splits in zip(regimes, chosen, strict=True):
        test = np.concatenate([test for _, test in splits])
        parts = zip(*(next(results) for _ in splits), strict=True)
        predicted, constant, intervals, applicable = map(np.concatenate, parts)
        description = regime.description + f", of which {len(splits)} ran" * (
            len(splits) < len(regime.splits)
        )
        ends = intervals if target.classes is None else None
        trials.append(
            Trial(
                regime.name,
                description,
                places[test],
                target.values[test],
                predicted,
                constant,
                ends,
                applicable,
            )
        )
    return Assessment(trials, model.reader_.planar, notes)


def _enough(regime: Regime) -> list[tuple[np.ndarray, np.ndarray]]:
    """The first folds. Every period counts, since each has its own move of the level."""
    before = np.cumsum([0, *(len(test) for _, test in regime.splits)])
    return (
        regime.splits if regime.name == FUTURE else regime.splits[: np.count_nonzero(before < _ENOUGH_ROWS)]
    )


def _fold(model: Any, X: Any, target: Target, train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, ...]:
    """The test rows' predictions, a constant's, their intervals, and whether they are applicable."""
    new, known, n = _safe_indexing(X, test), target.values[train], len(test)
    if isinstance(model, GeoRegressor):
        model = clone(model).fit(_safe_indexing(X, train), known)
        intervals = np.stack([model.predict_interval(new, level) for level in LEVELS], axis=1)
        return model.predict(new)[:, None], np.full((n, 1), known.mean()), intervals, model.applicable(new)
    assert target.classes is not None
    counts = np.bincount(known.astype(np.int64), minlength=len(target.classes))
    constant = np.tile(counts / len(known), (n, 1))
    if np.count_nonzero(counts) == 1:
        return constant, constant, np.empty(n), np.zeros(n, bool)
    model, chances = clone(model).fit(_safe_indexing(X, train), known), np.zeros_like(constant)
    chances[:, model.classes_] = model.predict_proba(new)
    return chances, constant, np.empty(n), model.applicable(new)


def _amount(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
