"""Telling copies of one observation from repeated measurements at one place.

Rows at or very near one place are copies if they agree in their targets far more often than neighbouring
places do. That is decided once for the whole table, since to decide it for one place from its own targets
would itself tell its rows their targets. The result is a rule, which then joins rows whatever their targets.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from geovane._core.arrays import sample
from geovane._core.earth.point_tree import PointTree
from geovane._kernels.keys import NOWHERE, ROW, in_sample
from geovane.validation.places import PlaceGrid, combined, first_of, numbered

FARTHEST = 20.0  # Metres between two geocodings of one address.
# The share of the neighbours' disagreement that copies remove. Copies reach 0.99, and public tables 0.1.
_COPIES = 0.8
# Rows that share their other columns too: some are alike by chance, and to join those loses little.
_COPIES_BY_COLUMNS = 0.6
_SURELY_COPIES = 0.95  # For a search among many sets of columns, one of which might pass by luck.
_SOME_COPIES = 0.25  # For the last step outward: to join a few neighbours costs less than to miss copies.
_UNLIKELY = math.log(1000)
_RADII = 0.5 ** (np.arange(14, -1, -1) / 2)  # As shares of the farthest.
_LINKS = 10  # Each place is linked to at most so many near ones, which keeps any clump connected.
_SAMPLE_ROWS, _SAMPLE_PLACES, _BLOCK_PLACES = 4000, 200, 100
MOST_SAMPLED = 100_000
_MOST_COMPARED = 30_000  # Rows whose columns are compared.

Columns = dict[Hashable, np.ndarray]  # As int64 keys.


@dataclass(frozen=True)
class CopyRule:
    """Rows are copies if they lie within `radius` and agree in `columns` and, if `by_target`, the target."""

    radius: float = 0.0
    columns: tuple[Hashable, ...] = ()
    by_target: bool = False

    def originals(self, grid: PlaceGrid, places: np.ndarray, shared: np.ndarray | None) -> np.ndarray:
        """The first row of each row's observation. `shared` has a key of all else that copies agree in."""
        if not self.radius:
            return first_of(combined(places, shared))
        return _Links(grid, places, shared, self.radius).originals(self.radius)


@dataclass(frozen=True)
class BlockSample:
    """Whole blocks of a large table, so that the sample keeps each row's copies and neighbours."""

    shift: int
    share: float

    @classmethod
    def of(
        cls, some_places: Callable[[int], np.ndarray], n_rows: int, count: Callable[["BlockSample"], int]
    ) -> "BlockSample":
        """The sample for a table, given ways to draw its places and to count a sample's rows."""
        blocks = cls(0, 1.0) if n_rows <= 2 * _SAMPLE_ROWS else cls._first_guess(some_places(2000), n_rows)
        # Where a few blocks hold most rows, a small share of the blocks may hold next to none.
        while count(blocks) < _SAMPLE_ROWS // 2 and blocks.share < 1:
            blocks = cls(blocks.shift, 2 * blocks.share)
        return blocks

    @classmethod
    def _first_guess(cls, some_places: np.ndarray, n_rows: int) -> "BlockSample":
        distinct = np.unique(some_places[some_places != NOWHERE])
        # A table of few places is taken whole.
        repeats = len(some_places) - len(distinct)
        n_places = min(n_rows, max(len(distinct), len(distinct) ** 2 / (2 * repeats + 1e-9)))
        share = max(_SAMPLE_ROWS / n_rows, _SAMPLE_PLACES / max(n_places, 1))
        for shift in range(9, 30) if share < 0.5 else ():
            together = len(distinct) - len(np.unique(distinct | ((1 << shift) - 1) * (ROW + 1)))
            if 2 * together * n_places >= _BLOCK_PLACES * len(distinct) ** 2 or 2 * together > len(distinct):
                return cls(shift, share)
        return cls(0, 1.0)

    def rows(self, places: np.ndarray) -> np.ndarray:
        chosen = np.empty(len(places), bool)
        in_sample(places, self.shift, self.share, chosen)
        return np.flatnonzero(chosen)


def sample_blocks(places: np.ndarray) -> np.ndarray:
    """The rows that show whether a table has copies."""
    chosen: dict[BlockSample, np.ndarray] = {}

    def count(blocks: BlockSample) -> int:
        chosen[blocks] = blocks.rows(places)
        return len(chosen[blocks])

    rows = chosen[BlockSample.of(lambda most: places[sample(len(places), most)], len(places), count)]
    return rows[sample(len(rows), MOST_SAMPLED)]


def find_rule(
    grid: PlaceGrid,
    places: np.ndarray,
    targets: np.ndarray,
    times: np.ndarray | None,
    columns: Callable[[np.ndarray], Columns],
) -> CopyRule | None:
    """The rule that a sample of rows shows, if it has copies. Copies always share their time.

    All arrays hold int64 keys. `columns` reads the other columns of some of the rows.
    """
    distinct, labels = numbered(first_of(targets))
    if len(distinct) in (1, len(targets)):
        return None
    evidence, found = _Evidence(grid, places, labels), []
    if (radius := evidence.radius(times)) is not None:
        found.append((CopyRule(radius), times))
    elif evidence.has_near_rows:
        # In order of place, so that a cut leaves places whole.
        rows = np.sort(np.argsort(places, kind="stable")[:_MOST_COMPARED])
        part = evidence if len(rows) == len(places) else _Evidence(grid, places[rows], labels[rows])
        if rule := part.by_columns(columns(rows), None if times is None else times[rows]):
            return rule
    if radius := evidence.by_rare_targets(times):
        found.append((CopyRule(radius[0], by_target=True), combined(targets, times)))
    return max(found, key=lambda pair: _joined(pair[0].originals(grid, places, pair[1])), default=[None])[0]


def _joined(originals: np.ndarray) -> int:
    return int(np.count_nonzero(originals != np.arange(len(originals))))


class _Links:
    """Pairs of near places that agree in the shared key, with their distances."""

    def __init__(self, grid: PlaceGrid, places: np.ndarray, shared: np.ndarray | None, reach: float) -> None:
        self.first = first = first_of(combined(places, shared))
        self.heads = np.flatnonzero((first == np.arange(len(first))) & (places != NOWHERE))
        self.xyz = grid.space(places[self.heads])
        kinds = np.zeros(len(self.heads), np.int32) if shared is None else first_of(shared[self.heads])
        # Lifting each kind of row clear of the others lets one tree search among equals.
        lifted = self.xyz + np.outer([0, 0, 1], kinds * (10.0 * reach))
        tree = PointTree.build(lifted)
        self.lengths, self.ends = tree.nearest(tree, _LINKS)
        self.lengths[(kinds[self.ends] != kinds[:, None]) | (self.ends == np.arange(len(kinds))[:, None])] = (
            np.inf
        )

    def originals(self, radius: float) -> np.ndarray:
        starts, ranks = np.nonzero(self.lengths <= radius)
        graph = sparse.coo_array(
            (np.ones(len(starts), bool), (starts, self.ends[starts, ranks])), (len(self.heads),) * 2
        )
        leaders = np.arange(len(self.first), dtype=np.int32)
        leaders[self.heads] = self.heads[first_of(connected_components(graph, directed=False)[1])]
        return leaders[self.first]


class _Evidence:
    """Tests of whether the rows that a rule would join are copies. `labels` numbers their targets from 0."""

    def __init__(self, grid: PlaceGrid, places: np.ndarray, labels: np.ndarray) -> None:
        self.grid, self.places, self.labels = grid, places, labels
        self.xyz, self.apart = grid.space(places), np.arange(len(places))
        # How far apart copies may lie: a hundredth of the table's extent, up to `FARTHEST`.
        self.reach = min(float(np.ptp(self.xyz, axis=1).max()) / 100, math.inf if grid.planar else FARTHEST)
        self.surprise = -np.log(np.bincount(labels) / len(labels))[labels]

    @cached_property
    def _links(self) -> _Links:
        return _Links(self.grid, self.places, None, self.reach)

    @property
    def has_near_rows(self) -> bool:
        return bool(_joined(self._links.first) or (self._links.lengths <= self.reach).any())

    def radius(self, shared: np.ndarray | None, by_set: bool = False) -> float | None:
        """How far apart the copies lie among rows that agree in `shared`, if those are copies at all."""
        links = self._links if shared is None else _Links(self.grid, self.places, shared, self.reach)
        needed = _COPIES_BY_COLUMNS if by_set else _COPIES
        exact, baseline = links.first, self._neighbours_differ(0.0)
        best = 0.0 if _joined(exact) and self._closure(exact, baseline, by_set) >= needed else None
        steps = {0.0: exact}
        for radius in self._promising(links):
            before, steps[radius] = steps[max(steps)], links.originals(radius)
            near, joined = steps[radius], _joined(steps[radius]) - _joined(exact)
            # Copies form small clumps with room around them, where evenly spread places join ever faster.
            clumped = _joined(links.originals(2 * radius)) - _joined(near) <= joined
            spans = np.linalg.norm(self.xyz - self.xyz[:, near], axis=0)[near != exact]
            if not (_joined(near) > _joined(before) and clumped and np.quantile(spans, 0.9) <= 3 * radius):
                continue
            baseline = self._neighbours_differ(radius)
            if (
                self._closure(near, baseline, by_set) >= needed
                and self._newly_joined(exact, near, baseline, needed, _UNLIKELY)
                and self._newly_joined(before, near, baseline, _SOME_COPIES, 0)
            ):
                best = float(radius)
        return best

    def by_columns(self, columns: Columns, times: np.ndarray | None) -> CopyRule | None:
        """The rule for copies among measurements: rows that agree in nearly all of their other columns."""
        columns = {name: keys for name, keys in columns.items() if self._describes_rows(keys)}
        salted = {
            name: combined(keys, np.full(len(keys), at)) for at, (name, keys) in enumerate(columns.items())
        }
        shared = sum(salted.values(), np.zeros(len(self.places), np.int64) if times is None else times)
        baseline, first = self._neighbours_differ(0.0), first_of(combined(self.places, shared))
        # A join leaves copies that differ in a few columns. Those are dropped, as long as that finds more.
        while len(salted) > 1:
            without = {name: first_of(combined(self.places, shared - keys)) for name, keys in salted.items()}
            unlikely = _UNLIKELY + math.log(len(salted))
            names = [
                name
                for name, coarser in without.items()
                if self._newly_joined(first, coarser, baseline, _SURELY_COPIES, unlikely)
            ]
            if not names:
                break
            name = max(names, key=lambda name: _joined(without[name]))
            shared, first = shared - salted.pop(name), without[name]
        # A few large sets of true look-alikes must not hide the copies of all other rows.
        radius = self.radius(shared, by_set=True) if salted else None
        return None if radius is None else CopyRule(radius, tuple(salted))

    def by_rare_targets(self, times: np.ndarray | None) -> list[float]:
        """The radius within which rows share targets that no other rows have, if they do."""
        shared = combined(self.labels, times)
        sizes = np.bincount(self.labels)
        if len(sizes) < 0.5 * np.count_nonzero(self._links.first == self.apart):
            return []
        exact, near = (
            CopyRule(radius).originals(self.grid, self.places, shared) for radius in (0, self.reach)
        )
        copied = np.unique(near[near != self.apart])
        if len(copied) < 10 or np.mean(np.bincount(near)[copied] == sizes[self.labels[copied]]) < _COPIES:
            return []
        return [self.reach if _joined(near) > _joined(exact) else 0.0]

    def _promising(self, links: _Links) -> np.ndarray:
        """The radii within which places agree with their nearest far more often than any two rows do."""
        rank = links.lengths.argmin(axis=1)[:, None]
        lengths, ends = (np.take_along_axis(part, rank, 1)[:, 0] for part in (links.lengths, links.ends))
        labels = self.labels[links.heads]
        excess = (labels != labels[ends]) + (1 - _COPIES) * 2 * np.expm1(-self.surprise[links.heads])
        return np.array([radius for radius in self.reach * _RADII if excess[lengths <= radius].sum() < 0])

    def _neighbours_differ(self, radius: float) -> np.ndarray:
        """How often each row's target differs from a random row's at the three nearest other places."""
        heads, number = numbered(self._links.originals(radius) if radius else self._links.first)
        tree = PointTree.build(self.xyz[:, heads])
        others, sizes = tree.nearest(tree, 4)[1][number, 1:], np.bincount(number)
        drawn = np.cumsum(sizes)[others] - 1 - np.random.default_rng(0).integers(sizes[others])
        labels = self.labels[np.argsort(number, kind="stable")[drawn]]
        return np.where(others < 0, 1, labels != self.labels[:, None]).mean(axis=1)

    def _closure(self, originals: np.ndarray, baseline: np.ndarray, by_set: bool) -> float:
        """The share of the neighbours' disagreement that is gone within the joined sets of rows.

        Each row counts once or, if `by_set`, each set does.
        """
        sizes, alike = np.bincount(originals)[originals], first_of(combined(originals, self.labels))
        differ = (sizes - np.bincount(alike)[alike]) / np.maximum(sizes - 1, 1)
        weights = (sizes > 1) / sizes if by_set else 1 - 1 / sizes
        return 1 - weights @ differ / max(weights @ baseline, 1e-9)

    def _newly_joined(
        self, finer: np.ndarray, coarser: np.ndarray, baseline: np.ndarray, closure: float, unlikely: float
    ) -> bool:
        """Whether the sets that only `coarser` joins reach that closure, and a chance of exp(-unlikely)."""
        rows = np.flatnonzero((finer == self.apart) & (coarser != finer))
        agree = self.labels[rows] == self.labels[coarser[rows]]
        return bool(
            (~agree).sum() <= (1 - closure) * baseline[rows].sum()
            and self.surprise[rows[agree]].sum() > unlikely
        )

    def _describes_rows(self, keys: np.ndarray) -> bool:
        """Whether a column is neither a row id, in which copies differ, nor the target under another name."""
        first = first_of(keys)
        elsewhere = np.linalg.norm(self.xyz - self.xyz[:, first], axis=0) > 3 * self.reach
        decides = elsewhere.sum() >= 20 and (self.labels == self.labels[first]).all()
        return bool(_joined(first)) and not decides
