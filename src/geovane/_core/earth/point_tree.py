"""The one search for neighbouring points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geovane._core.memory import allocate
from geovane._core.threads import map_ranges
from geovane._kernels.lanes import TAG_BITS, WIDTH
from geovane._kernels.tree import LEAF, MAX_DEPTH, grow
from geovane._kernels.tree_nearest import nearest
from geovane._kernels.tree_within import GAUSSIAN_REACH, WEIGHT_PARTS, sum_within

__all__ = ["GAUSSIAN_REACH", "PointTree"]

MAX_POINTS = 2**TAG_BITS
_SHARED_FROM = 30_000  # Points that are worth a second thread.


@dataclass(frozen=True)
class PointTree:
    """An index of points in a `LocalFrame`'s space, whose distances are chords.

    Queries are a (3, n) array or, to save ordering them for each call, a tree: this one, for its own points.
    """

    xyz: np.ndarray  # In the tree's order.
    rows: np.ndarray  # The position at which each was given.
    spans: np.ndarray
    boxes: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def _leaf_width(self) -> float:
        """The typical extent of a leaf, which shows how sparse the points are."""
        leaves = self.boxes[self.spans[:, 2] == 0] if len(self) else np.zeros((1, 6))
        return float(np.median((leaves[:, 3:] - leaves[:, :3]).max(axis=1)))

    @classmethod
    def build(cls, xyz: np.ndarray, n_jobs: int | None = None) -> "PointTree":
        n = xyz.shape[1]
        if n > MAX_POINTS:
            raise ValueError(f"{n:,} points are more than one machine indexes: the limit is {MAX_POINTS:,}.")
        xyz, rows = np.array(xyz, np.float64, order="C"), np.arange(n, dtype=np.int32)
        if not n:
            return cls(xyz, rows, np.zeros((1, 3), np.int32), np.full((1, 6), np.inf))
        spans, boxes = _grow(xyz, rows, 0, n, LEAF if n < _SHARED_FROM else n // 3)
        if n < _SHARED_FROM:
            return cls(xyz, rows, spans, boxes)

        stems = np.flatnonzero(spans[:, 2] == 0)

        def work(start: int, stop: int) -> list[tuple[np.ndarray, np.ndarray]]:
            return [_grow(xyz, rows, first, end, LEAF) for first, end, _ in spans[stems[start:stop]]]

        branches = [branch for part in map_ranges(work, len(stems), n_jobs, grain=1) for branch in part]
        end = len(spans)
        for stem, (branch, _) in zip(stems, branches, strict=True):
            # A branch's root is its stem, so the rest of it is appended.
            spans[stem, 2] = end - stem if len(branch) > 1 else 0
            end += len(branch) - 1
        return cls(
            xyz,
            rows,
            np.concatenate([spans, *(branch[0][1:] for branch in branches)]),
            np.concatenate([boxes, *(branch[1][1:] for branch in branches)]),
        )

    def nearest(
        self, queries: "np.ndarray | PointTree", k: int, n_jobs: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The chords to each query's `k` nearest points, as float32, and their rows: nearest first.

        Ties go to the first row. Where there are too few points, chords are infinite and rows are -1.
        """
        asking = _as_tree(queries, n_jobs)
        chords = allocate((len(asking), k), "Ask for fewer neighbours.")
        found = np.empty((len(asking), k), np.int32)
        tree = self.xyz, self.rows, self.spans, self.boxes
        # Queries that are far sparser than the points share no leaves.
        together = WIDTH if len(asking) > WIDTH and asking._leaf_width <= 7 * self._leaf_width else 1

        def work(start: int, stop: int) -> None:
            nearest(tree, asking.xyz, asking.rows, start, stop, together, chords, found)

        map_ranges(work, len(asking), n_jobs, grain=3000)
        return chords, found

    def count_within(
        self, queries: "np.ndarray | PointTree", chord: float, n_jobs: int | None = None
    ) -> np.ndarray:
        """How many points are at most `chord` from each query."""
        return self.sum_within(_as_tree(queries, n_jobs), chord, False, n_jobs)

    def gaussian_sum(
        self, queries: "np.ndarray | PointTree", sigma: float, n_jobs: int | None = None
    ) -> np.ndarray:
        """The sum of exp(-chord² / 2 sigma²) over the points within `GAUSSIAN_REACH` sigmas of each query."""
        reach = GAUSSIAN_REACH * sigma
        return self.sum_within(_as_tree(queries, n_jobs), reach, True, n_jobs) / WEIGHT_PARTS

    def sum_within(self, asking: "PointTree", reach: float, smooth: bool, n_jobs: int | None) -> np.ndarray:
        """Either of those two, with Gaussian weights in whole `WEIGHT_PARTS`."""
        in_order, sums = np.empty((2, len(asking)), np.int64)
        ours, theirs = (self.xyz, self.spans, self.boxes), (asking.xyz, asking.spans, asking.boxes)

        def work(start: int, stop: int) -> None:
            sum_within(ours, theirs, start, stop, float(reach), smooth, in_order)

        if len(asking):
            map_ranges(work, len(asking.spans), n_jobs, grain=50 if smooth else 1000)
        sums[asking.rows] = in_order
        return sums


def _as_tree(queries: "np.ndarray | PointTree", n_jobs: int | None) -> PointTree:
    return queries if isinstance(queries, PointTree) else PointTree.build(queries, n_jobs)


def _grow(
    xyz: np.ndarray, rows: np.ndarray, start: int, stop: int, leaf: int
) -> tuple[np.ndarray, np.ndarray]:
    room, spare = 8 * int(stop - start) // leaf + 128, np.empty((stop - start, 4))
    while True:
        spans, boxes = np.empty((room, 3), np.int32), np.empty((room, 6))
        spans[0, :2] = start, stop
        if nodes := grow(xyz, rows, leaf, MAX_DEPTH // 2, spans, boxes, spare):
            return spans[:nodes], boxes[:nodes]
        room *= 4
