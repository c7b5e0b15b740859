"""Observations at one place as one site."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.point_cloud import PointCloud
from geovane._core.errors import check_state
from geovane.points.kriging.covariance import Covariance
from geovane.validation.places import PlaceGrid, first_of, numbered
from geovane.validation.viewpoint import Observations, Viewpoint
from geovane.validation.visible import History, VisibleTree

MIXED = -2  # In `Sites.groups`: the site's observations are of several groups.


@saved("kriging-sites")
@dataclass(frozen=True)
class Sites:
    """The distinct places of the observations. The last four arrays go by position in the training table."""

    cloud: PointCloud
    groups: np.ndarray | None  # The group of all of a site's observations, or `MIXED`.
    of_row: np.ndarray  # The site of an observation, or -1.
    folds: np.ndarray | None = None  # None if the training table's order was not saved.
    weights: np.ndarray | None = None
    times: np.ndarray | None = None

    def __post_init__(self) -> None:
        by_row = [part for part in (self.folds, self.weights, self.times) if part is not None]
        check_state(
            len(self) > 0
            and all(part.shape == (len(self.of_row),) for part in (self.of_row, *by_row))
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
        frame, groups = LocalFrame.around(places), None
        if view.group is not None:
            groups = view.group[first]
            groups[site[view.group != groups[site]]] = MIXED

        def by_row(values: np.ndarray | None) -> Any:
            if values is None:
                return None
            spread = np.full(view.observation.max() + 1, -1, values.dtype)
            spread[view.observation] = values
            return spread

        x, y = places.points
        cloud = PointCloud(frame, kernel_array(frame.space(x[first], y[first], n_jobs)))
        return cls(cloud, groups, *map(by_row, (site, view.fold, observations.weights, view.time)))

    def stretched(self, covariance: Covariance) -> "Sites":
        """The same sites, of which the nearest are then the most alike."""
        return replace(self, cloud=PointCloud(self.cloud.frame, covariance.stretch(self.cloud.xyz)))

    @cached_property
    def history(self) -> History:
        """The training rows of each site, in order of any time."""
        rows = np.flatnonzero(self.of_row >= 0)
        times = np.zeros(len(self.of_row)) if self.times is None else self.times
        return History.of(self.of_row, times, len(self), rows[np.argsort(times[rows], kind="stable")])

    def last(self, found: np.ndarray, view: Viewpoint) -> np.ndarray:
        """For each site that a row found, the position in `history` of the last row that it sees, or -1."""
        cutoffs = np.full(len(view), np.inf) if self.times is None else view.cutoff
        return self.history.last(found.ravel(), np.repeat(cutoffs, found.shape[1])).reshape(found.shape)

    def own(self, view: Viewpoint) -> np.ndarray:
        """The site of each row's own observation, or -1."""
        held = (view.observation >= 0) & (view.observation < len(self.of_row))
        return np.where(held, self.of_row.take(view.observation, mode="clip"), -1)

    def index(self, n_jobs: int | None) -> None:
        """Make ready for `nearest`, before threads call it."""
        tree = self.cloud.tree(n_jobs)
        if (self.groups is not None or self.times is not None) and "_visible" not in vars(self):
            earliest = None if self.times is None else self.history.times[self.history.starts[:-1]]
            labels = None if self.groups is None else np.maximum(self.groups, -1)
            vars(self)["_visible"] = VisibleTree(tree, earliest, labels)

    def nearest(self, queries: np.ndarray, k: int, view: Viewpoint) -> tuple[np.ndarray, np.ndarray]:
        """As `PointTree.nearest`, among the sites that have an earlier row, and one of another group."""
        if self.groups is None and self.times is None:
            return self.cloud.tree(1).nearest(queries, k, 1)
        cutoffs = None if self.times is None else view.cutoff
        return vars(self)["_visible"].nearest(queries, k, cutoffs, view.group, 1)

    def hidden(self, found: np.ndarray, view: Viewpoint) -> np.ndarray:
        """For each site that a row found, the fold that it may not see there: its own, or `n_folds` for none.

        That is so where the site may hold its own observation, or others of its group.
        """
        if self.times is not None:
            shared = np.full(found.shape, view.group is not None)
        else:
            shared = found == self.own(view)[:, None]
            if self.groups is not None and view.group is not None:
                shared |= (self.groups[found] == MIXED) & (view.group >= 0)[:, None]
        return np.where(shared, view.fold[:, None], np.int8(view.n_folds))
