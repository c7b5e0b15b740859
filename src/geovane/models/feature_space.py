"""Training rows as points in a space of weighted features, and the distance from other rows to them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane._core.threads import thread_count
from geovane.validation.places import combined, first_of, numbered

_SAMPLE = 5000  # Rows that set the mean distance and the threshold. Up to this many, both are exact.
_TREE_DIMENSIONS = 10  # With more effective dimensions, a k-d tree is slower than comparing every pair.
_BLOCK = 2**21  # Distances held at once.
_FAR = 1e15  # Standard deviations. Squares must stay finite.


@saved("feature-space")
@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """The dissimilarity index of Meyer and Pebesma (2021). Identical training rows count once."""

    centre: np.ndarray
    scale: np.ndarray  # Weights over standard deviations, such that the mean distance between rows is 1.
    points: np.ndarray
    threshold: float

    def __post_init__(self) -> None:
        check_state(
            self.points.ndim == 2
            and len(self.points) > 0
            and self.centre.shape == self.scale.shape == self.points.shape[1:],
            "the feature space",
        )

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        weights: np.ndarray,
        splits: Iterable[tuple[np.ndarray, np.ndarray]] | None,
        n_jobs: int | None,
    ) -> "FeatureSpace":
        """Learn from (n, k) features with no gaps. Without `splits`, each row is held out alone."""
        keys = ((column.astype(np.float64) + 0.0).view(np.int64) for column in features.T[weights > 0])
        first = numbered(first_of(combined(np.zeros(len(features), np.int64), *keys)))[0]
        points = features[first].astype(np.float64, copy=False)
        centre = points.mean(axis=0)
        if len(points) == 1:
            return cls(centre, weights.astype(np.float64), np.zeros_like(points), 0.0)
        scale = weights / np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), np.inf)
        scale /= _mean_distance((points[sample(len(points), _SAMPLE)] - centre) * scale)
        points = (points - centre) * scale
        held_out = _held_out_distances(points, first, splits, n_jobs)
        lower, upper = np.quantile(held_out, [0.25, 0.75])
        return cls(centre, scale, points, float(min(upper + 1.5 * (upper - lower), held_out.max())))

    def dissimilarity(self, features: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Each row's distance to the nearest training row, or NaN if it has a gap."""
        queries, whole = self._place(features)
        distances = np.full(len(features), np.nan)
        distances[whole] = self._search.nearest(queries, n_jobs)
        return distances

    def contains(self, features: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Whether the dissimilarity is within the threshold, which is far quicker to tell than its value."""
        queries, whole = self._place(features)
        whole[whole] = self._search.within(queries, self.threshold, n_jobs)
        return whole

    def _place(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        queries = np.where(self.scale > 0, features - self.centre, 0) * self.scale
        whole = ~np.isnan(queries).any(axis=1)
        return np.clip(queries[whole], -_FAR, _FAR), whole

    @cached_property
    def _search(self) -> "_Search":
        return _Search(self.points)

    def __reduce__(self) -> tuple[Any, ...]:
        return FeatureSpace, (self.centre, self.scale, self.points, self.threshold)


class _Search:
    """Exact nearest neighbours. Principal axes let a k-d tree pass over what correlated features repeat."""

    def __init__(self, points: np.ndarray) -> None:
        from scipy.spatial import cKDTree

        some = points[sample(len(points), _SAMPLE)]
        variances, self.axes = np.linalg.eigh(some.T @ some)
        self.points, self.tree = points, cKDTree(points @ self.axes, balanced_tree=False, compact_nodes=False)
        self.by_tree = variances.sum() ** 2 <= _TREE_DIMENSIONS * (variances @ variances)
        if not self.by_tree and len(points) > _SAMPLE:
            # Smooth functions of a place lie on a surface, however many axes that takes. A tree follows it.
            trial = sample(len(points), 32)
            spread = np.sqrt(variances.sum() / len(some))
            self.by_tree = np.median(self.nearest(points[trial], 1, own=trial)) < 0.2 * spread

    def nearest(self, queries: np.ndarray, n_jobs: int | None, own: np.ndarray | None = None) -> np.ndarray:
        """The distance to the nearest point, other than each query's `own`."""
        if not self.by_tree:
            return self._distances(queries, self._compare_all(queries, own))
        found = self._query(queries, n_jobs, k=[1] if own is None else [1, 2])
        return self._distances(queries, np.where(found[:, 0] == own, found[:, -1], found[:, 0]))

    def within(self, queries: np.ndarray, reach: float, n_jobs: int | None) -> np.ndarray:
        # Any point within reach settles it, and for most rows a rough search finds one.
        bound = reach * (1 + 1e-9) + 1e-9
        inside = self._distances(queries, self._query(queries, n_jobs, eps=10)) <= reach
        if len(rest := queries[~inside]):
            found = (
                self._query(rest, n_jobs, distance_upper_bound=bound)
                if self.by_tree
                else self._compare_all(rest, None)
            )
            inside[~inside] = self._distances(rest, np.minimum(found, len(self.points) - 1)) <= reach
        return inside

    def _query(self, queries: np.ndarray, n_jobs: int | None, **options: Any) -> np.ndarray:
        workers = thread_count(n_jobs) if len(queries) > 1000 else 1
        return self.tree.query(queries @ self.axes, workers=workers, **options)[1]

    def _compare_all(self, queries: np.ndarray, own: np.ndarray | None) -> np.ndarray:
        found, least = np.zeros(len(queries), np.int64), np.full(len(queries), np.inf)
        width = min(len(self.points), 8192)
        for start in range(0, len(self.points), width):
            points = self.points[start : start + width]
            halves = np.einsum("ij,ij->i", points, points) / 2
            for at in range(0, len(queries), _BLOCK // width):
                rows = np.arange(at, min(at + _BLOCK // width, len(queries)))
                scores = queries[rows] @ points.T
                np.subtract(halves, scores, out=scores)
                if own is not None:
                    here = rows[(own[rows] >= start) & (own[rows] < start + width)]
                    scores[here - at, own[here] - start] = np.inf
                best = scores.argmin(axis=1)
                lowest = scores[rows - at, best]
                found[rows] = np.where(lowest < least[rows], best + start, found[rows])
                least[rows] = np.minimum(lowest, least[rows])
        return found

    def _distances(self, queries: np.ndarray, found: np.ndarray) -> np.ndarray:
        """Measured on the original axes, so that a training row is at exactly 0."""
        return np.linalg.norm(queries - self.points[found], axis=1)


def _mean_distance(points: np.ndarray) -> float:
    squares, total = np.einsum("ij,ij->i", points, points), 0.0
    for at in range(0, len(points), 256):
        block = squares[at : at + 256, None] + squares - 2 * points[at : at + 256] @ points.T
        total += np.sqrt(np.maximum(block, 0)).sum()
    return total / (len(points) * (len(points) - 1))


def _held_out_distances(
    points: np.ndarray,
    first: np.ndarray,
    splits: Iterable[tuple[np.ndarray, np.ndarray]] | None,
    n_jobs: int | None,
) -> np.ndarray:
    """From each row to the nearest that it is not held out with. `first` holds each point's first row."""
    chosen = sample(len(points), _SAMPLE)
    if splits is None:
        return _Search(points).nearest(points[chosen], n_jobs, own=chosen)
    distances = []
    for train, test in splits:
        tested = chosen[np.isin(first[chosen], test)]
        trained = np.isin(first, train)
        if len(tested) and trained.any():
            distances.append(_Search(points[trained]).nearest(points[tested], n_jobs))
    return np.concatenate(distances) if distances else _held_out_distances(points, first, None, n_jobs)
