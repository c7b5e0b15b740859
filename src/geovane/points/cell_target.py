"""The target's statistics in each row's cell."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from geovane._core.base import ClusterFit, SupervisedEncoder
from geovane._core.catalogue import saved
from geovane._core.earth.cells import CellSystem, cell_system, on_earth, read_levels
from geovane._core.earth.locations import Locations
from geovane._core.errors import as_list, check_choice, check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.inputs.target import Target
from geovane.points.cell_sums import CellSums
from geovane.points.cell_table import CellTable, Samples
from geovane.validation.recognition import KeySet, key_folds, row_keys, split_crowds, training_folds

FINEST = "5 m"  # The smallest cells that are chosen unasked.
_STATS = ("mean", "median", "min", "max", "count")


@saved("cell-target-encoder")
class CellTargetEncoder(SupervisedEncoder):
    """Statistics of the target in each row's cell, made without that row's target.

    Training rows are dealt into folds by their place, and each gets the statistics of the other folds, from
    `fit_transform` and from `transform` alike. New rows get those of all folds. A cell with no rows takes
    the values of its nearest ancestor that has some.

    Parameters
    ----------
    system : {"geohash", "h3", "s2"}
    level : int, str or a list of them, optional
        The system's own number, or a size such as "1 km". By default, the finest level whose cells still
        hold 1.5 rows on average; it is in `levels_`.
    stats : str or a list of "mean", "median", "min", "max", "count"
        For classes, "mean" gives each class's share. "count" is the other rows in the cell with a target.
    smooth : "auto" or float
        How far the mean and median are drawn toward the parent cell's. A number is the count of rows that
        the parent stands for, so 0 gives the plain statistic. "auto" learns it for each level.
    cv : int
        The number of folds.
    target_type : {"auto", "regression", "classification"}
    location, crs, n_jobs
        As for every encoder.

    Examples
    --------
    >>> import pandas as pd
    >>> sales = pd.DataFrame({"lat": [60.001, 60.002, 61.0], "lon": 10.0})
    >>> encoder = CellTargetEncoder(level="5 km", stats=["mean", "count"], smooth=0)
    >>> encoder.fit(sales, [1.5, 2.5, 9.0]).transform(pd.DataFrame({"lat": [60.003], "lon": 10.0}))
    array([[2., 2.]], dtype=float32)
    """

    short_name = "cell-target"

    def __init__(
        self,
        system: str = "geohash",
        level: Any = None,
        stats: Any = ("mean",),
        smooth: Any = "auto",
        cv: int = 5,
        *,
        target_type: str = "auto",
        location: Any = None,
        crs: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.system = system
        self.level = level
        self.stats = stats
        self.smooth = smooth
        self.cv = cv
        self.target_type = target_type
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        return "A cell's median" if "median" in as_list(self.stats) else ClusterFit.CELL_SUMS

    def _fit(self, rows: Rows, y: Any) -> None:
        self._learn(*self._training_rows(rows, y)[1:])

    def _fit_transform(self, rows: Rows, y: Any) -> np.ndarray:
        known, locations, target = self._training_rows(rows, y)
        folds, positions = self._learn(locations, target)
        features = _join(
            [table.features(at, folds) for table, at in zip(self.tables_, positions, strict=True)]
        )
        return self._with_new_rows(rows, known, features)

    def _transform(self, rows: Rows) -> np.ndarray:
        on_earth(rows.locations)
        folds = recognised_folds(self.places_, rows.locations, self.tables_[0].values.shape[1] - 1)
        return look_up(self.tables_, rows.locations, folds, self.n_jobs)

    def _learn(self, locations: Locations, target: Target) -> tuple[np.ndarray, list[np.ndarray]]:
        """Fit, and return each row's fold and its position in each table."""
        (lon, lat), settings = on_earth(locations), CellSettings.of(self)
        system, self.stats_ = settings.system, settings.stats
        if settings.levels is None:
            ids = system.ids(lon, lat, system.level(FINEST), self.n_jobs)
            counts = {level: len(cells) for level, cells in occupied_cells(system, ids)}
            self.levels_ = [shared_level(counts, len(ids))]
        else:
            self.levels_ = settings.levels
        keys = row_keys(locations)
        self.places_, crowds = split_crowds(keys)
        folds = training_folds(keys, crowds, settings.n_folds)
        self.tables_, positions = [], []
        for level in self.levels_:
            sums, at = CellSums.of(system.ids(lon, lat, level, self.n_jobs), folds, settings.n_folds, target)
            self.tables_.append(settings.table(level, sums, (target.values, folds, at)))
            positions.append(at)
        return folds, positions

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
    def of(cls, encoder: CellTargetEncoder) -> "CellSettings":
        """The settings of an encoder that knows its `classes_`."""
        system, smooth = cell_system(encoder.system), encoder.smooth
        stats = [check_choice(stat, "stats", _STATS) for stat in dict.fromkeys(as_list(encoder.stats))]
        if not stats:
            raise ValueError(f"stats is empty. Choose from {', '.join(_STATS)}.")
        if encoder.classes_ is not None and (ranked := set(stats) - {"mean", "count"}):
            raise ValueError(f"Classes have no {min(ranked)}. Choose 'mean', for their shares, or 'count'.")
        learned = isinstance(smooth, str) and smooth == "auto"
        if not learned and not (isinstance(smooth, Real) and 0 <= float(smooth) < math.inf):
            raise ValueError(f"smooth must be 'auto' or a number of rows from 0 up, not {smooth!r}.")
        n_folds = check_whole(encoder.cv, "cv", 2, 100)
        levels = None if encoder.level is None else read_levels(system, encoder.level)
        return cls(system, levels, stats, n_folds, None if learned else float(smooth))

    def table(self, level: int, sums: CellSums, samples: Samples | None = None) -> CellTable:
        return CellTable.of(self.system.name, level, sums, self.stats, self.smooth, samples)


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
    # Where all places are apart already, as shops are, finer cells add nothing.
    return min(level for level, count in occupied.items() if count == most)


def recognised_folds(places: KeySet, locations: Locations, n_folds: int) -> np.ndarray:
    """The fold of each row that is at one of the training `places`, and `n_folds` for a new row."""
    at = places.recognise(locations)
    folds = np.full(len(locations), n_folds, np.int8)
    folds[at >= 0] = key_folds(places.keys[at[at >= 0]], n_folds)
    return folds


def look_up(
    tables: list[CellTable], locations: Locations, folds: np.ndarray, n_jobs: int | None = None
) -> np.ndarray:
    """The features of rows in these folds."""
    system, blocks = cell_system(tables[0].system), []
    for table in tables:
        ids = system.ids(*locations.points, table.level, n_jobs)
        blocks.append(table.features(table.positions(ids), folds))
    return _join(blocks)


def _join(blocks: list[np.ndarray]) -> np.ndarray:
    return blocks[0] if len(blocks) == 1 else np.hstack(blocks)
