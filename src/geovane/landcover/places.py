"""Training labels as evidence on the land next to them, and folds that keep that evidence out."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.earth.crs import PLANAR, WGS84
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations
from geovane._core.earth.point_cloud import PointCloud
from geovane._core.errors import check_state, holding_counts
from geovane.points.kriging.covariance import Covariance
from geovane.validation.spatial_kfold import SpatialKFold
from geovane.validation.splits import Splits
from geovane.validation.viewpoint import Viewpoint

_NEIGHBOURS = 16
_NUGGET = 0.05  # It also keeps the equations sound where several places coincide.


@saved("labelled-places")
@dataclass(frozen=True, eq=False)
class LabelledPlaces:
    """Places and the number of each one's class. Their weight for another place fades by 1/e in `reach`."""

    cloud: PointCloud
    labels: np.ndarray
    reach: float
    groups: np.ndarray | None = None

    def __post_init__(self) -> None:
        shaped = self.labels.shape == (len(self.cloud),) and self.labels.dtype == np.int64
        shaped &= self.groups is None or self.groups.shape == self.labels.shape
        check_state(shaped and self.labels.min() >= 0 and self.reach > 0, "labelled places")

    @classmethod
    def of(
        cls,
        locations: Locations,
        labels: np.ndarray,
        reach: float,
        n_jobs: int | None,
        groups: np.ndarray | None = None,
    ) -> Self:
        frame = LocalFrame.around(locations)
        return cls(PointCloud(frame, frame.space(*locations.points, n_jobs)), labels, reach, groups)

    def krige(
        self, locations: Locations, n_jobs: int | None, groups: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each class's weight among a location's neighbours, and how new the location is, from 0 to 1.

        They are the estimate and the variance of simple kriging. Far from all places they are 0 and 1.
        A location doesn't see the labels of its own group.
        """
        xyz, count = self.cloud.frame.space(*locations.points, n_jobs), min(_NEIGHBOURS, len(self.cloud))
        found = self.cloud.tree(n_jobs).nearest(xyz, count, n_jobs)[1]
        seen = found >= 0
        if groups is not None and self.groups is not None:
            seen &= (groups[:, None] < 0) | (self.groups[found] != groups[:, None])
        covariance = Covariance(_NUGGET, 1.0, self.reach, 0.0, self.reach)
        weights, variances = covariance.weights(xyz, self.cloud.xyz, found, seen, n_jobs)
        votes = np.zeros((len(found), self.labels.max() + 1))
        np.add.at(votes, (np.arange(len(found))[:, None], self.labels[found]), weights)
        return votes, variances - _NUGGET


def held_out_blocks(locations: Locations, view: Viewpoint, buffer: float) -> Splits:
    """Three buffered folds of some observations, with their groups whole; none if they lie too close."""
    places, crs = np.column_stack(locations.points), PLANAR if locations.planar else WGS84
    for block, margin in (4 * buffer, buffer), (None, 0):
        with suppress(ValueError), holding_counts():
            folds = SpatialKFold(3, block, margin, crs=crs)
            splits = list(folds.split(places, groups=None if view.group is None else view.unit))
            if sum(len(train) for train, _ in splits) >= 0.75 * len(places):
                return splits
    return []
