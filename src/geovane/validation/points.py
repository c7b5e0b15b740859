"""Observations as points to search among, with what decides who may see each."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations
from geovane._core.earth.point_cloud import PointCloud
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import check_state
from geovane.validation.viewpoint import Observations, Viewpoint
from geovane.validation.visible import VisibleTree


@saved("observed-points")
@dataclass(frozen=True)
class ObservedPoints:
    """With `times`, the points are in order of time, latest first, so that ties go to the most recent."""

    cloud: PointCloud
    observations: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    def __post_init__(self) -> None:
        parts = [part for part in (self.observations, self.groups, self.times) if part is not None]
        check_state(all(part.shape == (len(self),) for part in parts), "the fitted points")

    def __len__(self) -> int:
        return len(self.cloud)

    def __reduce__(self) -> tuple[Any, ...]:
        return ObservedPoints, tuple(getattr(self, field.name) for field in fields(self))

    @classmethod
    def of(cls, observations: Observations, n_jobs: int | None) -> tuple["ObservedPoints", Any]:
        """The points, and the index that puts the observations in their order."""
        view, frame = observations.view, LocalFrame.around(observations.locations)
        order = slice(None) if view.time is None else _latest_first(view.time)
        x, y = (axis[order] for axis in observations.locations.points)
        xyz, view = frame.space(x, y, n_jobs), view.take(order)
        return cls(
            PointCloud(frame, xyz), kernel_array(view.observation, np.int32), view.group, view.time
        ), order

    def queries(self, locations: Locations, n_jobs: int | None) -> PointTree:
        return PointTree.build(self.cloud.frame.space(*locations.points, n_jobs), n_jobs)

    def nearest(
        self, queries: PointTree, k: int, view: Viewpoint, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `PointTree.nearest`, among earlier points of other groups. A row may find itself."""
        if self.groups is None and self.times is None:
            return self.cloud.tree(n_jobs).nearest(queries, k, n_jobs)
        if "_visible" not in vars(self):
            vars(self)["_visible"] = VisibleTree(self.cloud.tree(n_jobs), self.times, self.groups)
        view, back = view.take(queries.rows), np.empty(len(queries), np.int64)
        back[queries.rows] = np.arange(len(queries))
        cutoffs = None if self.times is None else view.cutoff
        chords, found = vars(self)["_visible"].nearest(queries.xyz, k, cutoffs, view.group, n_jobs)
        return chords[back], found[back]


def _latest_first(times: np.ndarray) -> np.ndarray:
    # Dates repeat, and NumPy sorts short integers by radix, several times faster than floats.
    number, distinct = pd.factorize(-times, sort=True)
    return np.argsort(number.astype(np.min_scalar_type(len(distinct))), kind="stable")
