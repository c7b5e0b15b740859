"""What labelled places say about the land next to them, apart from any object."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations
from geovane._core.earth.point_cloud import PointCloud
from geovane._core.errors import check_state
from geovane.points.kriging.covariance import Covariance

_NEIGHBOURS = 16
_NUGGET = 0.05  # It also keeps the equations sound where several places coincide.


@saved("labelled-places")
@dataclass(frozen=True, eq=False)
class LabelledPlaces:
    """Places and the number of each one's class. What they say about another fades by 1/e in `reach`."""

    cloud: PointCloud
    labels: np.ndarray
    reach: float

    def __post_init__(self) -> None:
        shaped = self.labels.shape == (len(self.cloud),) and self.labels.dtype == np.int64
        check_state(shaped and self.labels.min() >= 0 and self.reach > 0, "labelled places")

    @classmethod
    def of(cls, locations: Locations, labels: np.ndarray, reach: float, n_jobs: int | None) -> Self:
        frame = LocalFrame.around(locations)
        return cls(PointCloud(frame, frame.space(*locations.points, n_jobs)), labels, reach)

    def krige(self, locations: Locations, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Each class's weight among a location's neighbours, and how new the location is, from 0 to 1.

        They are the estimate and the variance of simple kriging. Far from all places they are 0 and 1.
        """
        xyz, count = self.cloud.frame.space(*locations.points, n_jobs), min(_NEIGHBOURS, len(self.cloud))
        found = self.cloud.tree(n_jobs).nearest(xyz, count, n_jobs)[1]
        covariance = Covariance(_NUGGET, 1.0, self.reach, 0.0, self.reach)
        weights, variances = covariance.weights(xyz, self.cloud.xyz, found, found >= 0, n_jobs)
        votes = np.zeros((len(found), self.labels.max() + 1))
        np.add.at(votes, (np.arange(len(found))[:, None], self.labels[found]), weights)
        return votes, variances - _NUGGET
