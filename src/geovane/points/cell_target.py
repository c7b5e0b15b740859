"""The target's statistics in each row's cell."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol

import numpy as np

from geovane._core.base import ClusterFit
from geovane._core.catalogue import saved
from geovane._core.earth.cells import CellSystem, cell_system, on_earth, read_levels
from geovane._core.errors import as_list, check_choice, check_whole
from geovane._core.outliers import NO_FENCES, Fences, fences
from geovane._core.typing import ColumnNames, CRSLike, Duration
from geovane.points.cell_history import CellHistory
from geovane.points.cell_sums import CellSums
from geovane.points.cell_table import CellTable, Samples
from geovane.validation.learner import SupervisedEncoder
from geovane.validation.viewpoint import Batch, Observations

FINEST = "5 m"  # The smallest cells that are chosen unasked.
_STATS = ("mean", "median", "min", "max", "count")


@saved("cell-target-encoder", version=2)
class CellTargetEncoder(SupervisedEncoder):
    """Statistics of the target in each row's cell, made without that row's target.

    Training rows are dealt into folds, and each gets the statistics of the other folds; new rows get those
    of all. With `time`, every row gets those of earlier rows instead, and NaN if there are none. A cell with
    no rows takes the values of its nearest ancestor that has some.

    Parameters
    ----------
    system : {"geohash", "h3", "s2"}, default="geohash"
    level : int, str or a list of them, optional
        The system's own number, or a size such as "1 km". By default, the finest level whose cells still
        hold 1.5 rows on average.
    stats : str or a list of "mean", "median", "min", "max", "count", default=("mean",)
        For classes, "mean" gives each class's share. "count" is the other rows in the cell with a target.
    smooth : "auto" or float, default="auto"
        How far the mean and median are drawn toward the parent cell's. A number is the count of rows that
        the parent stands for, so 0 gives the plain statistic. "auto" learns it for each level, winsorises
        wild targets and, with `time`, learns how much more recent rows count in the mean.
    cv : int, default=5
        The number of folds.
    {groups}
    {time}
    {gap}
    {target_type}
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    levels_ : list of int
    classes_ : ndarray of shape (n_classes,), or None for an amount

    See Also
    --------
    KrigingEncoder : A smooth estimate of the target, usually the more accurate.
    CellEncoder : The cells themselves.

    References
    ----------
    The shrinkage is the hierarchical target encoding of Micci-Barreca (2001), SIGKDD Explorations 3(1), with
    each level's variance by DerSimonian and Laird (1986), Controlled Clinical Trials 7(3).

    Examples
    --------
    >>> import pandas as pd
    >>> sales = pd.DataFrame({"lat": [60.001, 60.002, 61.0], "lon": 10.0})
    >>> encoder = CellTargetEncoder(level="5 km", stats=["mean", "count"], smooth=0)
    >>> encoder.fit(sales, [1.5, 2.5, 9.0]).transform(pd.DataFrame({"lat": [60.003], "lon": 10.0}))
    array([[2., 2.]], dtype=float32)
    """

    short_name = "cell-target"
    _splitter = None

    def __init__(
        self,
        system: str = "geohash",
        level: int | str | Sequence[int | str] | None = None,
        stats: str | Sequence[str] = ("mean",),
        smooth: float | str = "auto",
        cv: int = 5,
        *,
        groups: Hashable = None,
        time: Hashable = None,
        gap: Duration = 0,
        target_type: str = "auto",
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.system = system
        self.level = level
        self.stats = stats
        self.smooth = smooth
        self.cv = cv
        self.groups = groups
        self.time = time
        self.gap = gap
        self.target_type = target_type
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        if self.time is not None:
            return "CellTargetEncoder with time="
        return "A cell's median" if "median" in as_list(self.stats) else ClusterFit.CELL_SUMS

    @property
    def _n_folds(self) -> int:
        return check_whole(self.cv, "cv", 2, 100)

    def _learn(self, observations: Observations) -> None:
        self._learn_cells(_Cells(observations, self.n_jobs))

    def _learn_from_parts(self, parts: Any) -> None:
        on_earth(parts.sample(1).locations)
        self.training_rows_, self.held_out_ = (
            parts.observe(self.groups, self._n_folds, self.target_type),
            None,
        )
        self._learn_cells(parts.cells())

    def _learn_cells(self, cells: "CellSource") -> None:
        settings = CellSettings.of(self, cells.classes)
        # Learned shrinkage also draws wild amounts in. A plain statistic takes them as they are.
        limits = (
            fences(cells.some_amounts()) if settings.smooth is None and cells.classes is None else NO_FENCES
        )
        self.stats_, self.classes_ = settings.stats, cells.classes
        self.levels_ = settings.levels or [shared_level(cells.occupied(settings.system), len(cells))]
        self.tables_ = [cells.table(settings, level, limits) for level in self.levels_]

    def _learn_and_encode(self, observations: Observations) -> np.ndarray:
        self._learn_cells(cells := _Cells(observations, self.n_jobs))
        return _join(
            [table.features(cells.positions[table.level], observations.view) for table in self.tables_]
        )

    def _encode(self, batch: Batch) -> np.ndarray:
        return look_up(self.tables_, batch, self.n_jobs)

    def _feature_names(self) -> list[str]:
        return [
            f"{table.system}_{table.level}_{name}"
            for table in self.tables_
            for stat in self.stats_
            for name in (self._target_names("mean", "share") if stat == "mean" else [stat])
        ]


@dataclass(frozen=True)
class CellSettings:
    """An encoder's parameters, checked. None stands for what is learned from the data."""

    system: CellSystem
    levels: list[int] | None
    stats: list[str]
    n_folds: int
    smooth: float | None

    @classmethod
    def of(cls, encoder: "CellTargetEncoder", classes: np.ndarray | None) -> "CellSettings":
        system, smooth = cell_system(encoder.system), encoder.smooth
        stats = [check_choice(stat, "stats", _STATS) for stat in dict.fromkeys(as_list(encoder.stats))]
        if not stats:
            raise ValueError(f"stats is empty. Choose from {', '.join(_STATS)}.")
        if classes is not None and (ranked := set(stats) - {"mean", "count"}):
            raise ValueError(f"Classes have no {min(ranked)}. Choose 'mean', for their shares, or 'count'.")
        learned = isinstance(smooth, str) and smooth == "auto"
        if not learned and not (isinstance(smooth, Real) and 0 <= float(smooth) < math.inf):
            raise ValueError(f"smooth must be 'auto' or a number of rows from 0 up, not {smooth!r}.")
        levels = None if encoder.level is None else read_levels(system, encoder.level)
        return cls(system, levels, stats, encoder._n_folds, None if learned else float(smooth))

    def table(self, level: int, sums: CellSums, samples: Samples | None = None) -> CellTable:
        return CellTable.of(self.system.name, level, sums, self.stats, self.smooth, samples)


class CellSource(Protocol):
    """The observations to learn from, on one machine or a cluster."""

    classes: np.ndarray | None

    def __len__(self) -> int: ...

    def some_amounts(self) -> np.ndarray:
        """All of the amounts, or the sample of them that `fences` would take."""

    def occupied(self, system: CellSystem) -> dict[int, int]:
        """How many cells of each level hold any, by `occupied_cells`."""

    def table(self, settings: CellSettings, level: int, limits: Fences) -> CellTable | CellHistory: ...


class _Cells:
    def __init__(self, observations: Observations, n_jobs: int | None) -> None:
        assert observations.target is not None
        self._observations, self._target, self._n_jobs = observations, observations.target, n_jobs
        self._places, self.classes = on_earth(observations.locations), self._target.classes
        self.positions: dict[int, np.ndarray] = {}  # Of the observations, in each level's table.

    def __len__(self) -> int:
        return len(self._observations)

    def some_amounts(self) -> np.ndarray:
        return self._target.values

    def occupied(self, system: CellSystem) -> dict[int, int]:
        ids = system.ids(*self._places, system.level(FINEST), self._n_jobs)
        return {level: len(cells) for level, cells in occupied_cells(system, ids)}

    def table(self, settings: CellSettings, level: int, limits: Fences) -> CellTable | CellHistory:
        system, view, weights = settings.system, self._observations.view, self._observations.weights
        ids = system.ids(*self._places, level, self._n_jobs)
        sums, at = CellSums.of(ids, view.fold, view.n_folds, self._target, weights, limits)
        self.positions[level] = at
        if view.time is not None:
            return CellHistory.of(
                system.name, level, sums, at, self._observations, settings.stats, settings.smooth, limits
            )
        weights = np.broadcast_to(1.0, len(at)) if weights is None else weights
        return settings.table(level, sums, (self._target.values, weights, view.fold, at))


def occupied_cells(system: CellSystem, ids: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each level from the `FINEST` up, with the sorted cells that hold any of these finest cells."""
    ids = np.sort(ids)
    for level in range(system.level(FINEST), system.levels[0] - 1, -1):
        ids = ids[np.concatenate([[True], ids[1:] != ids[:-1]])]
        yield level, ids
        ids = system.parents(ids, level)


def shared_level(occupied: dict[int, int], rows: int) -> int:
    """The finest level whose cells hold 1.5 rows on average, given how many cells each level occupies."""
    most = max((count for count in occupied.values() if 1.5 * count <= rows), default=min(occupied.values()))
    # Where all places are in cells of their own already, finer cells add nothing.
    return min(level for level, count in occupied.items() if count == most)


def look_up(tables: Sequence[CellTable | CellHistory], batch: Batch, n_jobs: int | None = None) -> np.ndarray:
    system, places = cell_system(tables[0].system), on_earth(batch.locations)
    return _join(
        [
            table.features(table.positions(system.ids(*places, table.level, n_jobs)), batch.view)
            for table in tables
        ]
    )


def _join(blocks: list[np.ndarray]) -> np.ndarray:
    return blocks[0] if len(blocks) == 1 else np.hstack(blocks)
