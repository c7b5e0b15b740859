"""Statistics of the earlier rows in the cells of one level, and in their ancestors."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane._core.inputs.target import Target
from geovane._core.key_set import KeySet
from geovane._core.outliers import Fences
from geovane.points.cell_sums import CellSums
from geovane.points.cell_table import ancestry, nearest_ancestors
from geovane.points.shrinkage import learned_shrinkage
from geovane.validation.recency import half_life
from geovane.validation.viewpoint import Observations, Viewpoint
from geovane.validation.visible import History


@saved("cell-history")
@dataclass(frozen=True)
class CellHistory:
    """The observations in order of time, and their cells from the finest step up to the whole Earth."""

    system: str
    level: int
    cells: tuple[KeySet, ...]
    links: tuple[np.ndarray, ...]  # Each cell's parent in the next step.
    smooths: tuple[float, ...]  # At each step, the rows that the parent counts for.
    stats: list[str]
    half_life: float
    at: np.ndarray  # Each observation's finest cell.
    times: np.ndarray
    folds: np.ndarray | None  # With groups, a row sees only the other folds.
    targets: np.ndarray
    weighted: np.ndarray  # (n, 1 + k): the weight, then its products with what is averaged.

    def __post_init__(self) -> None:
        sizes = [*map(len, self.cells), 1]
        check_state(
            len(self.cells) == len(self.links) == len(self.smooths)
            and all(len(link) == size for link, size in zip(self.links, sizes, strict=False))
            and all(
                0 <= part.min() <= part.max() < size
                for part, size in zip((self.at, *self.links), sizes, strict=True)
            )
            and self.at.shape == self.times.shape == self.targets.shape == self.weighted.shape[:-1]
            and self.half_life > 0,
            "a history of cells",
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return CellHistory, tuple(getattr(self, field.name) for field in fields(self))

    @classmethod
    def of(
        cls,
        system: str,
        level: int,
        sums: CellSums,
        at: np.ndarray,
        observations: Observations,
        stats: list[str],
        smooth: float | None,
        fences: Fences,
    ) -> "CellHistory":
        """With `smooth=None`, the shrinkage and the half-life are learned."""
        view, target = observations.view, observations.target
        assert view.time is not None and target is not None
        chain, links = ancestry(system, level, sums)
        values = Target(np.clip(target.values, *fences), target.classes).columns()
        smooths, life = (smooth or 0.0,) * len(links), math.inf
        if smooth is None:
            smooths = tuple(step.smooth for step in learned_shrinkage(chain, links)[:-1])
            # The finest cells that differ at all are where a change of level shows.
            keys, step = at, 0
            while step < len(links) - 1 and smooths[step] == math.inf:
                keys, step = links[step][keys], step + 1
            life = half_life(keys, values, view, smooths[step])
        weights = np.ones((len(at), 1)) if observations.weights is None else observations.weights[:, None]
        order = np.argsort(view.time, kind="stable")
        return cls(
            system,
            level,
            tuple(KeySet(step.cells) for step in chain[:-1]),
            tuple(links),
            smooths,
            stats,
            life,
            at[order],
            view.time[order],
            None if view.group is None else view.fold[order],
            target.values[order],
            np.hstack([weights, weights * values])[order],
        )

    def positions(self, ids: np.ndarray) -> np.ndarray:
        return nearest_ancestors(self.system, self.level, self.cells, ids)

    def features(self, positions: np.ndarray, view: Viewpoint) -> np.ndarray:
        folds, cutoffs = np.full(len(view), -1) if self.folds is None else view.fold, view.cutoff
        width = len(self.stats) + (self.weighted.shape[1] - 2) * ("mean" in self.stats)
        features = np.empty((len(view), width), np.float32)
        for fold in np.unique(folds):
            rows = folds == fold
            features[rows] = self._features(int(fold), positions[rows], cutoffs[rows])
        return features

    def _features(self, fold: int, positions: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
        keys, first = [np.full(len(positions), -1)], 0
        for link in self.links:
            here = np.where(
                (positions >= first) & (positions < first + len(link)), positions - first, keys[-1]
            )
            keys[-1:], first = [here, np.where(here >= 0, link[here], -1)], first + len(link)
        keys[-1] = np.zeros(len(positions), np.int64)
        blocks: dict[str, Any] = dict.fromkeys(self.stats, np.nan)
        for step in reversed(range(len(keys))):
            past, top = self._past(fold, step), step == len(self.links)
            smooth, last = 0.0 if top else self.smooths[step], past.history.last(keys[step], cutoffs)
            sums = past.history.sums(past.sums, keys[step], cutoffs, self.half_life)
            trust, seen = sums[:, :1] / (sums[:, :1] + smooth + 1e-300), last[:, None] >= 0
            for stat, parent in blocks.items():
                own = past.statistic(stat)[last]
                if stat == "count":
                    blocks[stat] = np.where(seen, own, 0)
                else:
                    share = trust if smooth and stat in ("mean", "median") else 1.0
                    blocks[stat] = np.where(seen, own if top else parent + share * (own - parent), parent)
        return np.hstack(list(blocks.values()))

    def _past(self, fold: int, step: int) -> "_Past":
        known = vars(self).setdefault("_pasts", {})
        if (fold, step) not in known:
            keys, size = self.at, [*map(len, self.cells), 1][step]
            for link in self.links[:step]:
                keys = link[keys]
            if step and size == len(self.cells[step - 1]):  # Each cell is an only child, in the same order.
                known[fold, step] = self._past(fold, step - 1)
            else:
                rows = np.arange(len(keys)) if self.folds is None else np.flatnonzero(self.folds != fold)
                known[fold, step] = _Past(self, History.of(keys, self.times, size, rows))
        return known[fold, step]


class _Past:
    """One step's running statistics, with a row for each position in the history and a spare one for none."""

    def __init__(self, cells: CellHistory, history: History) -> None:
        self.history, self._targets = history, cells.targets
        self.sums = history.running(cells.weighted, cells.half_life)
        self._statistics: dict[str, np.ndarray] = {}

    def statistic(self, stat: str) -> np.ndarray:
        if stat not in self._statistics:
            if stat == "mean":
                values = self.sums[:, 1:] / np.maximum(self.sums[:, :1], 1e-300)
            else:
                values = np.append(getattr(self._windows, stat)(), 0)[:, None]
            self._statistics[stat] = values
        return self._statistics[stat]

    @cached_property
    def _windows(self) -> Any:
        sizes = np.diff(self.history.starts)
        return (
            pd.Series(self._targets[self.history.order])
            .groupby(np.repeat(np.arange(len(sizes)), sizes))
            .expanding()
        )
