"""Where and when the training rows lie, and how far other rows are from that."""

from dataclasses import dataclass

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.point_cloud import PointCloud
from geovane._core.errors import check_state
from geovane._core.inputs.reader import Rows
from geovane.validation.places import PlaceGrid, first_of, numbered

_REQUIRED = 0.9  # A place that this share of the training rows have is one that the models rely on.


@saved("training-extent")
@dataclass(frozen=True, eq=False)
class Extent:
    clouds: tuple[PointCloud, ...]  # The distinct places, for each of a row's places.
    required: np.ndarray
    dates: tuple[float, ...]  # The first and the last, or none.

    def __post_init__(self) -> None:
        matched = self.required.shape == (len(self.clouds),) and len(self.dates) in (0, 2)
        check_state(matched and all(map(len, self.clouds)), "the training places")

    @classmethod
    def of(
        cls, places: list[Rows], time: np.ndarray | None, used: np.ndarray, n_jobs: int | None
    ) -> "Extent":
        clouds = []
        for rows in places:
            locations = rows.take(rows.select(used)).locations
            locations = locations.take(numbered(first_of(PlaceGrid.of(locations).keys(locations)))[0])
            frame = LocalFrame.around(locations)
            clouds.append(PointCloud(frame, frame.space(*locations.points, n_jobs)))
        required = np.array([rows.present[used].mean() >= _REQUIRED for rows in places])
        dates = () if time is None else (float(time[used].min()), float(time[used].max()))
        return cls(tuple(clouds), required, dates)

    @property
    def planar(self) -> bool:
        return self.clouds[0].frame.planar

    @property
    def width(self) -> float:
        """The diagonal of a box around nearly all of the first places."""
        low, high = np.quantile(self.clouds[0].xyz, [0.01, 0.99], axis=1)
        return float(np.linalg.norm(high - low)) or 1.0

    def placed(self, places: list[Rows]) -> np.ndarray:
        """Whether each row has a place, and all those that training rows nearly always had."""
        present = np.array([rows.present for rows in places])
        return present.any(axis=0) & present[self.required].all(axis=0)

    def positions(self, places: list[Rows], n_jobs: int | None) -> np.ndarray:
        """(n, places, 3): metres east, north and up of the training rows' middle, or NaN."""
        parts = [
            rows.restore(cloud.frame.space(*rows.locations.points, n_jobs).T)
            for cloud, rows in zip(self.clouds, places, strict=True)
        ]
        return np.stack(parts, axis=1)

    def distance(self, positions: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """From each row to the nearest training place. Of several places, the remotest counts."""
        distance = np.zeros(len(positions))
        for at, cloud in enumerate(self.clouds):
            if (present := ~np.isnan(positions[:, at, 0])).any():
                chords = cloud.tree(n_jobs).nearest(positions[present, at].T, 1, n_jobs)[0]
                distance[present] = np.maximum(distance[present], chords[:, 0])
        return distance
