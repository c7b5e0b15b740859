"""Folds whose held-out rows lie as far from the training rows as the places to predict do.

This is k-fold nearest-neighbour distance matching (Linnenbrink, Milà, Ludwig and Meyer, 2024): cluster the
rows into more and more groups, merge each clustering into folds, and keep the folds whose distances are
nearest to the wanted ones by the Wasserstein distance. The clusterings are cuts through one tree of 2-means
splits, which takes n log n time where agglomerative clustering takes n².
"""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from geovane._core.arrays import sample
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.point_tree import PointTree
from geovane._kernels.folds import bisect_clusters

_MEASURED = 4000  # Rows whose distances stand for a whole distribution.
_TESTABLE = 30  # With fewer places to predict, a test can't show that they are far, however far they are.


def _nearest_chords(among: np.ndarray, xyz: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """The chord from each point of `xyz` to the nearest of `among`."""
    tree = PointTree.build(np.ascontiguousarray(among), n_jobs)
    return tree.nearest(np.ascontiguousarray(xyz), 1, n_jobs)[0][:, 0]


def matched_folds(
    xyz: np.ndarray, like: np.ndarray, at_random: np.ndarray, frame: LocalFrame, n_jobs: int | None
) -> np.ndarray:
    """A fold for each of `xyz`. It is `at_random` unless clusters match the distances to `like` better."""
    n, n_splits = xyz.shape[1], int(at_random.max()) + 1
    probes = sample(n, _MEASURED)
    tree = PointTree.build(xyz, n_jobs)
    wanted = frame.ground(
        tree.nearest(like.take(sample(like.shape[1], _MEASURED), axis=1), 1, n_jobs)[0][:, 0]
    )
    spacing = frame.ground(tree.nearest(xyz.take(probes, axis=1), 2, n_jobs)[0][:, 1])
    farther = stats.ks_2samp(spacing, wanted, alternative="greater", method="asymp")
    if farther.pvalue >= 0.05 and len(wanted) >= _TESTABLE:
        return at_random

    def held_out(fold: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """From each probe to the nearest of `rows` in another fold."""
        among, theirs, own = xyz[:, rows], fold[rows], fold[probes]
        chords = [
            _nearest_chords(among[:, theirs != one], xyz[:, probes[own == one]], n_jobs)
            for one in np.unique(own)
        ]
        return frame.ground(np.concatenate(chords))

    best, least = at_random, np.inf
    shuffled = np.random.default_rng(0).permutation(n)
    for clusters, fold in _clustered_folds(xyz, n_splits):
        # Some hundred rows draw a cluster's outline well enough to measure the distance to it.
        distances = held_out(fold, shuffled[: max(20_000, 400 * clusters)])
        if (mismatch := stats.wasserstein_distance(distances, wanted)) < least:
            best, least = fold, mismatch
        # A mismatch is at least the gap between the means, and finer clusters only widen that.
        if wanted.mean() - distances.mean() > 1.2 * least:
            return best
    return at_random if stats.wasserstein_distance(held_out(at_random, shuffled), wanted) < least else best


def _clustered_folds(xyz: np.ndarray, n_splits: int) -> Iterator[tuple[int, np.ndarray]]:
    """The number of clusters and each row's fold, from the fewest clusters to the most."""
    n = xyz.shape[1]
    points, rows, heights = xyz.T.copy(), np.arange(n), np.zeros(n)
    bisect_clusters(points, rows, heights)
    cuts = np.argsort(-heights, kind="stable")[: np.count_nonzero(heights)]
    if len(cuts) + 1 < n_splits:
        return
    along = points @ np.linalg.eigh(np.cov(xyz[:, sample(n, _MEASURED)]))[1][:, -1]
    # With many rows the mismatch changes smoothly, so fewer trials find its least.
    trials = int(np.clip(2e6 / n, 24, 100))
    for clusters in np.unique(np.geomspace(n_splits, len(cuts) + 1, trials).round().astype(int)):
        starts = np.sort(np.append(0, cuts[: clusters - 1]))
        sizes = np.diff(starts, append=n)
        merged = _merge(sizes, np.add.reduceat(along, starts) / sizes, n_splits)
        if np.bincount(merged, sizes).max() <= n * max(0.5, 1.5 / n_splits):
            fold = np.empty(n, np.int64)
            fold[rows] = np.repeat(merged, sizes)
            yield int(clusters), fold


def _merge(sizes: np.ndarray, along: np.ndarray, n_splits: int) -> np.ndarray:
    """A fold for each cluster: its own for a large one, the others in turn along the data's long axis."""
    large = sizes * n_splits > sizes.sum()
    taken = np.count_nonzero(large)
    small = np.flatnonzero(~large)
    fold = np.empty(len(sizes), np.int64)
    fold[large] = np.arange(taken)
    fold[small[np.argsort(along[small])]] = taken + np.arange(len(small)) % (n_splits - taken)
    return fold
