"""The nearest fitted rows: how far they are, and what they hold."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from geovane._core.arrays import kernel_array
from geovane._core.base import GeoEncoder
from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations
from geovane._core.earth.point_cloud import PointCloud
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import as_list, check_state, check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.threads import map_ranges
from geovane._kernels.neighbour_means import neighbour_features
from geovane.columns.plan import other_columns
from geovane.validation.held_out import HeldOut, Splits, read_splits

MAX_NEIGHBORS = 1000


@saved("neighbors")
@dataclass(frozen=True)
class Neighbors:
    """Fitted rows with their columns."""

    points: PointCloud
    columns: np.ndarray
    k: int
    held_out: HeldOut | None = None

    def __post_init__(self) -> None:
        shaped = self.columns.ndim == 2 and len(self.columns) == len(self.points)
        check_state(shaped and 0 < self.k <= MAX_NEIGHBORS, "the neighbours")
        width = self.k + 2 * self.columns.shape[1]
        check_state(not self.held_out or self.held_out.features.shape[1] == width, "held-out features")

    @classmethod
    def of(cls, locations: Locations, columns: np.ndarray, k: int, n_jobs: int | None) -> "Neighbors":
        frame = LocalFrame.around(locations)
        return cls(PointCloud(frame, frame.space(*locations.points, n_jobs)), kernel_array(columns), k)

    def hold_out(
        self, locations: Locations, splits: Splits | None, used: np.ndarray, n_jobs: int | None
    ) -> tuple["Neighbors", np.ndarray]:
        """With the features of its own rows under any splits, and those features."""
        features = self._around(self.points.tree(n_jobs), self.columns, n_jobs)
        if not splits:
            return self, features

        def encode(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            part = Neighbors.of(locations.take(train), self.columns[train], self.k, n_jobs)
            return part.features(locations.take(test), self.columns[test], n_jobs)

        held_out = HeldOut.replace(features, locations, self.columns, splits, used, encode)
        return Neighbors(self.points, self.columns, self.k, held_out), features

    def features(self, locations: Locations, columns: np.ndarray, n_jobs: int | None) -> np.ndarray:
        check_state(columns.shape[1] == self.columns.shape[1], "the neighbours")
        queries = PointTree.build(self.points.frame.space(*locations.points, n_jobs), n_jobs)
        features = self._around(queries, kernel_array(columns), n_jobs)
        if self.held_out:
            self.held_out.restore(features, locations, columns)
        return features

    def names(self, columns: list[Any]) -> list[str]:
        return [
            *(f"neighbor_distance_{rank}" for rank in range(1, self.k + 1)),
            *(f"neighbor_{what}_{name}" for name in columns for what in ("mean", "difference")),
        ]

    def _around(self, queries: PointTree, own: np.ndarray, n_jobs: int | None) -> np.ndarray:
        features = allocate((len(queries), self.k + 2 * own.shape[1]), "Ask for fewer neighbours.")
        chords, found = self.points.tree(n_jobs).nearest(queries, self.k + 1, n_jobs)
        frame, fitted = self.points.frame, kernel_array(self.columns)

        def work(start: int, stop: int) -> None:
            rows = slice(start, stop)
            neighbour_features(
                chords[rows], found[rows], own[rows], fitted, frame.same_place, frame.planar, features[rows]
            )

        map_ranges(work, len(queries), n_jobs, grain=20_000)
        return features


@saved("neighbor-encoder")
class NeighborEncoder(GeoEncoder):
    """The distances to the nearest fitted rows, their mean of some columns, and the row's difference from it.

    A training row is not its own neighbour. Where too few rows were fitted, the last distances are NaN.

    Parameters
    ----------
    n_neighbors : int
    columns : str or list of str, optional
        Columns of numbers to compare with the neighbours'. Gaps are left out of a mean. Never name the
        target here: `KrigingEncoder` uses it safely.
    cv : splitter or int, optional
        How the model will be used. Training rows get the features that they would have if their fold were
        new data.
    location, crs, n_jobs
        As for every encoder.

    Examples
    --------
    >>> import pandas as pd
    >>> homes = pd.DataFrame({"lat": 60.0, "lon": [10.0, 10.01, 10.03], "area": [80, 100, 150]})
    >>> NeighborEncoder(1, "area").set_output(transform="pandas").fit_transform(homes).round()
       neighbor_distance_1  neighbor_mean_area  neighbor_difference_area
    0                558.0               100.0                     -20.0
    1                558.0                80.0                      20.0
    2               1116.0               100.0                      50.0
    """

    neighbors_: Neighbors

    short_name = "neighbors"

    def __init__(
        self,
        n_neighbors: int = 10,
        columns: Any = None,
        *,
        cv: Any = None,
        location: Any = None,
        crs: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.columns = columns
        self.cv = cv
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _columns_read(self) -> list[Hashable] | None:
        return [] if self.columns is None else as_list(self.columns)

    def _fit(self, rows: Rows, y: Any) -> None:
        if self.cv is None:
            self._remember(rows)
        else:
            self._fit_transform(rows, y)

    def _fit_transform(self, rows: Rows, y: Any) -> np.ndarray:
        self._remember(rows)
        splits = read_splits(self.cv, rows.table.native, y)
        self.neighbors_, features = self.neighbors_.hold_out(
            rows.locations, splits, rows.present, self.n_jobs
        )
        return features

    def _remember(self, rows: Rows) -> None:
        k = check_whole(self.n_neighbors, "n_neighbors", 1, MAX_NEIGHBORS)
        self.columns_ = other_columns(rows.table, self.columns)
        self.neighbors_ = Neighbors.of(rows.locations, rows.numbers(self.columns_), k, self.n_jobs)

    def _transform(self, rows: Rows) -> np.ndarray:
        return self.neighbors_.features(rows.locations, rows.numbers(self.columns_), self.n_jobs)

    def _feature_names(self) -> list[str]:
        return self.neighbors_.names(self.columns_)
