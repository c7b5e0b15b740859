"""Searching and summing among the observations that each row's `Viewpoint` lets it see."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import check_state
from geovane._core.memory import allocate
from geovane._core.threads import map_ranges
from geovane._kernels import visible as kernels
from geovane.validation.viewpoint import Viewpoint


class VisibleTree:
    """A tree whose points each have a time and a label, such as a group. It is rebuilt, never saved.

    Points at one place must have been given latest first.
    """

    def __init__(self, tree: PointTree, times: np.ndarray | None, labels: np.ndarray | None) -> None:
        times = np.full(len(tree), -np.inf) if times is None else kernel_array(times[tree.rows])
        labels = (
            np.full(len(tree), -1, np.int32) if labels is None else kernel_array(labels[tree.rows], np.int32)
        )
        earliest, label = np.full(len(tree.spans), np.inf), np.empty(len(tree.spans), np.int32)
        if len(tree):
            kernels.summarise_nodes(tree.spans, times, labels, earliest, label)
        self._arrays = tree.xyz, tree.rows, tree.spans, tree.boxes, times, labels, earliest, label

    def nearest(
        self,
        queries: np.ndarray,
        k: int,
        cutoffs: np.ndarray | None,
        own: np.ndarray | None,
        n_jobs: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `PointTree.nearest`, among the points before each query's cutoff that lack its own label.

        It is fastest when near queries follow each other, as in a tree's order.
        """
        n = queries.shape[1]
        chords, found = allocate((n, k), "Ask for fewer neighbours."), np.empty((n, k), np.int32)
        before = np.full(n, np.inf) if cutoffs is None else kernel_array(cutoffs)
        hidden = np.full(n, -1, np.int32) if own is None else kernel_array(own, np.int32)

        def work(start: int, stop: int) -> None:
            rows = slice(start, stop)
            asking = kernel_array(queries[:, rows])
            kernels.nearest_visible(
                self._arrays, asking, before[rows], hidden[rows], chords[rows], found[rows]
            )

        map_ranges(work, n, n_jobs, grain=2000)
        return chords, found


@dataclass(frozen=True)
class History:
    """Rows in order of key, such as a place or a cell, and within each key in order of time."""

    order: np.ndarray
    starts: np.ndarray
    times: np.ndarray

    @classmethod
    def of(
        cls, keys: np.ndarray, times: np.ndarray, n_keys: int, by_time: np.ndarray | None = None
    ) -> "History":
        """`keys` run from 0 to `n_keys`. `by_time`, the rows in order of time, may leave some out."""
        by_time = kernel_array(np.argsort(times, kind="stable") if by_time is None else by_time, np.int64)
        keys = kernel_array(keys, np.int64)
        starts = np.append(0, np.cumsum(np.bincount(keys[by_time], minlength=n_keys)))
        order = np.empty(len(by_time), np.int64)
        kernels.order_by_key(keys, by_time, starts, order)
        return cls(order, starts, kernel_array(times[order]))

    def last(self, keys: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
        """The position in `order` of each key's last row before the cutoff; -1 if it has none, or is -1."""
        check_state(keys.max(initial=-1) < len(self.starts) - 1, "a history")
        last = np.empty(len(keys), np.int64)
        kernels.last_before(
            self.starts, self.times, kernel_array(keys, np.int64), kernel_array(cutoffs), last
        )
        return last

    def running(self, values: np.ndarray, half_life: float = math.inf) -> np.ndarray:
        """Each key's sums of (n, k) values up to each position in `order`, faded to that position's time."""
        sums = np.zeros((len(self.order) + 1, values.shape[1]))
        sums[:-1] = values[self.order]
        kernels.accumulate(self.starts, self.times, float(half_life), sums)
        return sums

    def sums(
        self, running: np.ndarray, keys: np.ndarray, cutoffs: np.ndarray, half_life: float = math.inf
    ) -> np.ndarray:
        """From `running`, each key's sums before the cutoff, faded to the cutoff."""
        last = self.last(keys, cutoffs)
        if half_life == math.inf or not len(self.times):
            return running[last]
        return running[last] * np.exp2(np.where(last < 0, 0, self.times[last] - cutoffs) / half_life)[:, None]


def other_folds(values: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
    """From (keys, folds, ...) values, those of all folds but each one in turn combined, and last of all."""
    # Subtracting a fold from the total would leave a trace of it in the last digits.
    before = combine.accumulate(values, axis=1)
    after = combine.accumulate(values[:, ::-1], axis=1)[:, ::-1]
    middle = combine(before[:, :-2], after[:, 2:])
    return np.concatenate([after[:, 1:2], middle, before[:, -2:]], axis=1)


@saved("visible-sums")
@dataclass(frozen=True)
class VisibleSums:
    """For each key, such as a category or a place, the sums of the values that a row may see.

    Without time, those are the other folds'. With time they are the earlier rows', halved at each
    `half_life`; and if there are groups too, the other folds' earlier rows'.
    """

    n_keys: int
    n_folds: int
    keys: np.ndarray
    values: np.ndarray
    folds: np.ndarray | None
    times: np.ndarray | None
    half_life: float

    def __post_init__(self) -> None:
        optional = [part for part in (self.folds, self.times) if part is not None]
        check_state(
            self.values.ndim == 2
            and optional
            and all(part.shape == (len(self.values),) for part in (self.keys, *optional))
            and 0 <= self.keys.min(initial=0) <= self.keys.max(initial=0) < max(self.n_keys, 1) < 2**31
            and self.half_life > 0,
            "sums by key",
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return VisibleSums, tuple(getattr(self, field.name) for field in fields(self))

    @classmethod
    def of(
        cls, keys: np.ndarray, n_keys: int, values: np.ndarray, view: Viewpoint, half_life: float = math.inf
    ) -> "VisibleSums":
        """The sums of observations with these keys, (n, k) values and viewpoint. A key of -1 is left out."""
        kept = keys >= 0
        keys, values, view = keys[kept].astype(np.int64), values[kept], view.take(kept)
        if view.time is not None:
            return cls(
                n_keys,
                view.n_folds,
                keys,
                values,
                None if view.group is None else view.fold,
                view.time,
                half_life,
            )
        pairs, pair = np.unique(keys * view.n_folds + view.fold, return_inverse=True)
        sums = np.column_stack([np.bincount(pair, column, len(pairs)) for column in values.T])
        return cls(
            n_keys,
            view.n_folds,
            pairs // view.n_folds,
            sums,
            (pairs % view.n_folds).astype(np.int8),
            None,
            math.inf,
        )

    def seen(self, keys: np.ndarray, view: Viewpoint) -> np.ndarray:
        """The (n, k) sums that rows with these keys see. They are 0 for a key of -1."""
        if self.times is None:
            return self._by_fold[keys, view.fold]
        sums, cutoffs = np.empty((len(keys), self.values.shape[1])), view.cutoff
        folds = np.full(len(keys), self.n_folds) if self.folds is None else view.fold
        for fold in np.flatnonzero(np.bincount(folds)):
            rows, (history, running) = folds == fold, self._past(int(fold))
            sums[rows] = history.sums(running, keys[rows], cutoffs[rows], self.half_life)
        return sums

    @cached_property
    def _by_fold(self) -> np.ndarray:
        sums = allocate(
            (self.n_keys + 1, self.n_folds, self.values.shape[1]), "Use fewer classes.", np.float64
        )
        sums[self.keys, self.folds] = self.values
        return other_folds(sums)

    def _past(self, fold: int) -> tuple[History, np.ndarray]:
        assert self.times is not None
        known = vars(self).setdefault("_pasts", {})
        if fold not in known:
            by_time = np.argsort(self.times, kind="stable")
            by_time = by_time if self.folds is None else by_time[self.folds[by_time] != fold]
            history = History.of(self.keys, self.times, self.n_keys, by_time)
            known[fold] = history, history.running(self.values, self.half_life)
        return known[fold]
