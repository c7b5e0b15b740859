"""Nearby rows that share a row's uncommon values, as one host's listings or one builder's houses do.

Kriging weighs neighbours by distance alone, and its trend is smooth in each column, so neither sees them.
A pair's likeness is the sum of -log(share) over the values that it shares, as in record linkage by Fellegi
and Sunter (1969).
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane._core.inputs.reader import Rows
from geovane._core.threads import map_ranges
from geovane.validation.points import ObservedPoints
from geovane.validation.training import Training, batch_of
from geovane.validation.viewpoint import Batch, Viewpoint
from geovane.vectorizer.targets import averaged

_NEIGHBOURS = 30
_MOST_COLUMNS = 30
_RAREST = 1e-3  # Any rarer value counts as this share.
_SAMPLE, _BATCH = 5000, 2000
_QUANTILES = (0.9, 0.97, 0.99, 0.999)  # Of the likeness of neighbours: where a pair may get its full weight.
# They must remove this share of kriging's squared error, by this many standard errors.
_LEAST_GAIN, _CLEARLY = 0.01, 3.0


@saved("lookalikes")
@dataclass(frozen=True)
class Lookalikes:
    points: ObservedPoints
    columns: np.ndarray  # Positions among the table's plain columns.
    profiles: np.ndarray  # (points, columns) float32.
    targets: np.ndarray  # (points, k)
    weights: np.ndarray
    folds: np.ndarray
    common: np.ndarray  # The sorted `_keys` of the values that aren't rare.
    surprises: np.ndarray  # Theirs.
    threshold: float = 0.0
    trust: float = 1.0

    def __post_init__(self) -> None:
        n = len(self.points)
        check_state(
            self.profiles.shape == (n, len(self.columns))
            and len(self.targets) == len(self.weights) == len(self.folds) == n
            and self.common.shape == self.surprises.shape,
            "the lookalikes",
        )

    @classmethod
    def find(
        cls,
        training: Training,
        rows: Rows,
        plain: list[np.ndarray],
        estimates: np.ndarray,
        n_jobs: int | None,
    ) -> "Lookalikes | None":
        """The lookalikes, if they clearly improve the (n, k) held-out estimates of the training rows."""
        lending = np.flatnonzero(training.lends & rows.present)
        some = sample(len(lending), _SAMPLE)
        distinct = [len(np.unique(column[lending[some]])) for column in plain]
        columns = np.flatnonzero([1 < count < len(some) / 2 for count in distinct])[:_MOST_COLUMNS]
        if len(columns) < 2:
            return None
        seen = training.observations(rows, _profiles(plain, columns))
        assert seen.target
        points, targets = ObservedPoints.of(seen, n_jobs)[0], averaged(seen.target).astype(np.float32)
        weights = np.ones(len(seen), np.float32) if seen.weights is None else seen.weights.astype(np.float32)
        keys, counts = np.unique(_keys(seen.columns[some]), return_counts=True)
        surprises = -np.log(counts / len(some) + _RAREST).astype(np.float32)
        found = cls(points, columns, seen.columns, targets, weights, seen.view.fold, keys, surprises)

        neighbours, likeness = found._compare(seen.take(some), n_jobs)
        if not np.isfinite(likeness).any():
            return None
        estimates = estimates[lending[some]]
        errors, best, least = targets[some] - estimates, None, _LEAST_GAIN
        for threshold in np.quantile(likeness[np.isfinite(likeness)], _QUANTILES).tolist():
            pulls = replace(found, threshold=threshold)._pulls(neighbours, likeness, estimates)
            trust = float(np.clip((pulls * errors).sum() / max((pulls**2).sum(), 1e-30), 0, 1))
            gains = (errors**2 - (errors - trust * pulls) ** 2).sum(axis=1)
            gain = gains.sum() / max((errors**2).sum(), 1e-30)
            if gain > least and gains.mean() > _CLEARLY * gains.std() / math.sqrt(len(gains)):
                best, least = replace(found, threshold=threshold, trust=trust), gain
        return best

    def improve(
        self, estimates: np.ndarray, rows: Rows, plain: list[np.ndarray], view: Viewpoint, n_jobs: int | None
    ) -> np.ndarray:
        """A table's (n, k) estimates, each drawn toward the targets of the row's lookalikes."""
        batch, at = batch_of(rows, _profiles(plain, self.columns), view), np.flatnonzero(rows.present)
        improved = estimates.copy()
        self.points.cloud.tree(n_jobs)

        def work(start: int, stop: int) -> None:
            for first in range(start, stop, _BATCH):
                part = slice(first, min(first + _BATCH, stop))
                pulls = self._pulls(*self._compare(batch.take(part), 1), estimates[at[part]])
                improved[at[part]] += self.trust * pulls

        map_ranges(work, len(batch), n_jobs, grain=_BATCH)
        return improved

    def _compare(self, batch: Batch, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's neighbours, and their likeness to it: -inf for those that it must not use."""
        queries = self.points.queries(batch.locations, n_jobs)
        found = self.points.nearest(queries, _NEIGHBOURS, batch.view, n_jobs)[1]
        keys = _keys(batch.columns)
        at = np.minimum(np.searchsorted(self.common, keys), len(self.common) - 1)
        surprises = np.where(self.common[at] == keys, self.surprises[at], np.float32(-math.log(_RAREST)))
        shared = self.profiles[found] == batch.columns[:, None]
        likeness = (shared * surprises[:, None]).sum(axis=2)
        # A row that is alike in everything may be a copy, and is kriging's to weigh.
        hidden = (found < 0) | (self.folds[found] == batch.view.fold[:, None]) | shared.all(axis=2)
        return found, np.where(hidden, -np.inf, likeness)

    def _pulls(self, found: np.ndarray, likeness: np.ndarray, estimates: np.ndarray) -> np.ndarray:
        """How far the weighted mean moves an estimate that counts for one row."""
        weights = np.exp(np.minimum(likeness - self.threshold, 0) / 2) * self.weights[found]
        pulls = (weights[:, :, None] * (self.targets[found] - estimates[:, None])).sum(axis=1)
        return pulls / (weights.sum(axis=1, keepdims=True) + 1)


def _profiles(plain: list[np.ndarray], columns: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.stack([plain[at] for at in columns], axis=1, dtype=np.float32, casting="unsafe")


def _keys(profiles: np.ndarray) -> np.ndarray:
    """A number for each pair of a column and a value."""
    return profiles.view(np.uint32) + (np.arange(profiles.shape[1]) << 32)
