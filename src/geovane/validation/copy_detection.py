"""Telling copies of one observation from repeated measurements at one place.

Rows at or very near one place are copies if they agree in their targets far more often than neighbouring
places do. That is decided once for the whole table, since to decide it for one place from its own targets
would itself tell its rows their targets. The result is a rule, which then joins rows whatever their targets.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geovane._core.earth.point_tree import PointTree
from geovane.validation.copies import Columns, CopyRule, Links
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
_FEWEST_RARE = 10  # Fewer sets of rows than this would be deciding from their own targets.
_MOST_COMPARED = 30_000  # Rows whose columns are compared.


class _Finding(NamedTuple):
    share: float  # Of the rows, that the rule joins to earlier ones.
    rule: CopyRule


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
    evidence = _Evidence(grid, places, labels)
    if not (found := evidence.by_place(times)):
        rows, part = np.arange(len(places)), evidence
        if len(rows) > _MOST_COMPARED:  # Cut in order of place, so that places stay whole.
            rows = np.sort(np.argsort(places, kind="stable")[:_MOST_COMPARED])
            part = _Evidence(grid, places[rows], labels[rows])
        found = part.by_columns(columns(rows), None if times is None else times[rows])
    findings = [finding for finding in (found, evidence.by_rare_targets(times)) if finding]
    return max(findings, key=lambda finding: finding.share).rule if findings else None


def _joined(originals: np.ndarray) -> int:
    return int(np.count_nonzero(originals != np.arange(len(originals))))


class _Evidence:
    """Tests of whether the rows that a rule would join are copies. `labels` numbers their targets from 0."""

    def __init__(self, grid: PlaceGrid, places: np.ndarray, labels: np.ndarray) -> None:
        self.grid, self.places, self.labels = grid, places, labels
        self.xyz, self.apart = grid.space(places), np.arange(len(places))
        # How far apart copies may lie: a hundredth of the table's extent, up to `FARTHEST`.
        self.reach = min(float(np.ptp(self.xyz, axis=1).max()) / 100, math.inf if grid.planar else FARTHEST)
        self.surprise = -np.log(np.bincount(labels) / len(labels))[labels]

    def by_place(self, shared: np.ndarray | None, by_set: bool = False) -> _Finding | None:
        """How far apart the copies lie among rows that agree in `shared`, if those are copies at all."""
        links = self._links if shared is None else Links(self.grid, self.places, shared, self.reach)
        needed, best, exact = _COPIES_BY_COLUMNS if by_set else _COPIES, None, links.first
        if _joined(exact) and self._closure(exact, self._baseline, by_set) >= needed:
            best = _Finding(_joined(exact) / len(exact), CopyRule())
        near = exact
        for radius in self._promising(links):
            before, near = near, links.originals(radius)
            if _joined(near) == _joined(before) or not self._are_clumps(links, near, radius):
                continue
            baseline = self._neighbours_differ(self._links.originals(radius))
            if (
                self._closure(near, baseline, by_set) >= needed
                and self._newly_joined(exact, near, baseline, needed, _UNLIKELY)
                and self._newly_joined(before, near, baseline, _SOME_COPIES, 0)
            ):
                best = _Finding(_joined(near) / len(near), CopyRule(float(radius)))
        return best

    def by_columns(self, columns: Columns, times: np.ndarray | None) -> _Finding | None:
        """Copies among measurements: rows that agree in all or nearly all of their other columns."""
        # Under salted keys a sum stands for a row, and a column is dropped by subtracting it.
        salted = {
            name: combined(keys, np.full(len(keys), at))
            for at, (name, keys) in enumerate(columns.items())
            if self._describes_rows(keys)
        }
        if not salted:
            return None
        shared = sum(salted.values(), np.zeros(len(self.places), np.int64) if times is None else times)
        first = first_of(combined(self.places, shared))
        # A join leaves copies that differ in a few columns. Those are dropped, as long as that finds more.
        while len(salted) > 1 and _joined(first) < _joined(self._links.first):
            without = {name: first_of(combined(self.places, shared - keys)) for name, keys in salted.items()}
            bar = self._baseline, _SURELY_COPIES, _UNLIKELY + math.log(len(salted))
            if not (names := [name for name in salted if self._newly_joined(first, without[name], *bar)]):
                break
            name = max(names, key=lambda name: _joined(without[name]))
            shared, first = shared - salted.pop(name), without[name]
        # A few large sets of true look-alikes must not hide the copies of all other rows.
        found = self.by_place(shared, by_set=True)
        return found and _Finding(found.share, CopyRule(found.rule.radius, tuple(salted)))

    def by_rare_targets(self, times: np.ndarray | None) -> _Finding | None:
        """Near rows that share a target that no other rows have: only copying does that."""
        sizes, shared = np.bincount(self.labels), combined(self.labels, times)
        if len(sizes) < 0.5 * len(self._links.heads) or np.count_nonzero(sizes > 1) < _FEWEST_RARE:
            return None
        links = Links(self.grid, self.places, shared, self.reach)
        near = links.originals(self.reach)
        copied = np.unique(near[near != self.apart])
        alone = np.bincount(near)[copied] == sizes[self.labels[copied]]
        if len(copied) < _FEWEST_RARE or alone.mean() < _COPIES:
            return None
        radius = self.reach if _joined(near) > _joined(links.first) else 0.0
        return _Finding(_joined(near) / len(near), CopyRule(radius, by_target=True))

    @cached_property
    def _links(self) -> Links:
        return Links(self.grid, self.places, None, self.reach)

    @cached_property
    def _baseline(self) -> np.ndarray:
        return self._neighbours_differ(self._links.first)

    def _promising(self, links: Links) -> list[float]:
        """The radii within which places agree with their nearest far more often than any two rows do."""
        (lengths, ends), labels = (part[:, 0] for part in links.nearest(1)), self.labels[links.heads]
        surprise, radii = self.surprise[links.heads], self.reach * _RADII
        band, agree = np.searchsorted(radii, lengths), labels == labels[ends]
        differ, by_chance, unlikely = (
            np.bincount(band, values, len(radii) + 1).cumsum()[:-1]
            for values in (~agree, -np.expm1(-surprise), agree * surprise)
        )
        return radii[(differ < (1 - _COPIES_BY_COLUMNS) * by_chance) & (unlikely > _UNLIKELY)].tolist()

    def _are_clumps(self, links: Links, near: np.ndarray, radius: float) -> bool:
        """Copies form small clumps with room around them, where evenly spread places join ever faster."""
        if _joined(links.originals(2 * radius)) - _joined(near) > _joined(near) - _joined(links.first):
            return False
        spans = np.linalg.norm(self.xyz - self.xyz[:, near], axis=0)[near != links.first]
        return bool(np.quantile(spans, 0.9) <= 3 * radius)

    def _neighbours_differ(self, places: np.ndarray) -> np.ndarray:
        """How often each row's target differs from a random row's at the three nearest other places."""
        heads, number = numbered(places)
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
        if (self.labels != self.labels[first]).any():
            return True
        elsewhere = np.linalg.norm(self.xyz - self.xyz[:, first], axis=0) > 3 * self.reach
        return bool(_joined(first) and self.surprise[elsewhere].sum() <= 2 * _UNLIKELY)
