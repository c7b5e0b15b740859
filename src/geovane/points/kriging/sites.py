"""Observations at one place as one site, whose mean a row takes over those that it may see."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.point_cloud import PointCloud
from geovane._core.errors import check_state
from geovane.validation.places import PlaceGrid, first_of, numbered
from geovane.validation.viewpoint import Observations, Viewpoint
from geovane.validation.visible import VisibleTree

MIXED = -2  # In `Sites.groups`: the site's observations are of several groups.


@saved("kriging-sites")
@dataclass(frozen=True)
class Sites:
    """The distinct places of the observations."""

    cloud: PointCloud
    of_row: np.ndarray  # By position in the training table: the site of an observation, or -1.
    groups: np.ndarray | None = None  # The group of all of a site's observations, or `MIXED`.

    def __post_init__(self) -> None:
        check_state(
            len(self) > 0
            and self.of_row.ndim == 1
            and -1 <= self.of_row.min(initial=0) <= self.of_row.max(initial=0) < len(self)
            and (self.groups is None or self.groups.shape == (len(self),)),
            "the sites",
        )

    def __len__(self) -> int:
        return len(self.cloud)

    def __reduce__(self) -> tuple[Any, ...]:
        return Sites, tuple(getattr(self, field.name) for field in fields(self))

    @classmethod
    def of(cls, observations: Observations, n_jobs: int | None) -> "Sites":
        places, view = observations.locations, observations.view
        first, site = numbered(first_of(PlaceGrid.of(places).keys(places)))
        frame, of_row = LocalFrame.around(places), np.full(view.observation.max() + 1, -1, np.int32)
        of_row[view.observation] = site
        groups = None
        if view.group is not None:
            groups = view.group[first]
            groups[site[view.group != groups[site]]] = MIXED
        xyz = frame.space(*(axis[first] for axis in places.points), n_jobs)
        return cls(PointCloud(frame, kernel_array(xyz)), of_row, groups)

    def own(self, view: Viewpoint) -> np.ndarray:
        """The site of each row's own observation, or -1."""
        held = (view.observation >= 0) & (view.observation < len(self.of_row))
        return np.where(held, self.of_row.take(view.observation, mode="clip"), -1)

    def prepare(self, n_jobs: int | None) -> None:
        """Build the index, before threads share it."""
        tree = self.cloud.tree(n_jobs)
        if self.groups is not None and "_visible" not in vars(self):
            vars(self)["_visible"] = VisibleTree(tree, None, np.maximum(self.groups, -1))

    def nearest(self, queries: np.ndarray, k: int, view: Viewpoint) -> tuple[np.ndarray, np.ndarray]:
        """As `PointTree.nearest`, among the sites that are not wholly of a row's own group."""
        if self.groups is None:
            return self.cloud.tree(1).nearest(queries, k, 1)
        return vars(self)["_visible"].nearest(queries, k, None, view.group, 1)

    def shared(self, found: np.ndarray, view: Viewpoint) -> np.ndarray:
        """Which of the sites that each row found may hold its own observation, or others of its group."""
        shared = found == self.own(view)[:, None]
        if self.groups is not None and view.group is not None:
            shared |= (self.groups[found] == MIXED) & (view.group >= 0)[:, None]
        return shared
