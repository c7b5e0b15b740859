"""How many fitted rows lie near each row."""

from typing import Any

import numpy as np

from geovane._core.base import ClusterFit, GeoEncoder
from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.point_cloud import PointCloud
from geovane._core.earth.point_tree import PointTree
from geovane._core.earth.units import label, several_metres
from geovane._core.errors import check_choice
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate

_ON_THE_EDGE = 1e-6  # Metres: more than any rounding error.


@saved("density-encoder")
class DensityEncoder(GeoEncoder):
    """The number of fitted rows within each radius, the edge included.

    A row doesn't count itself: wherever a row lies on a fitted one, one is taken off.

    Parameters
    ----------
    radius : float, str or a list of them
        Metres on the ground, or text such as "2 km". Each radius gives a column.
    kernel : {"count", "gaussian"}
        With "gaussian", a row at distance d counts for exp(-d² / 2 radius²), out to four radii.
        Divide by 2π radius² for rows per square metre.
    location, crs, n_jobs
        As for every encoder.

    Examples
    --------
    >>> import pandas as pd
    >>> homes = pd.DataFrame({"lat": [60.0, 60.0], "lon": [10.0, 10.01]})  # 558 m apart
    >>> DensityEncoder(radius=[500, "1 km"]).fit_transform(homes)
    array([[0., 1.],
           [0., 1.]], dtype=float32)
    """

    short_name = "density"

    def __init__(
        self,
        radius: Any = 500,
        kernel: str = "count",
        *,
        location: Any = None,
        crs: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.radius = radius
        self.kernel = kernel
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        return ClusterFit.POINT_TILES

    def _fit(self, rows: Rows, y: Any) -> None:
        self.kernel_ = check_choice(self.kernel, "kernel", ("count", "gaussian"))
        self.radii_ = several_metres(self.radius, "radius", planar=rows.locations.planar)
        frame = LocalFrame.around(rows.locations)
        self.points_ = PointCloud(frame, frame.space(*rows.locations.points, self.n_jobs))

    def _fit_transform(self, rows: Rows, y: Any) -> np.ndarray:
        self._fit(rows, y)
        return self._densities(self.points_.tree(self.n_jobs), own=1)

    def _transform(self, rows: Rows) -> np.ndarray:
        queries = PointTree.build(self.points_.frame.space(*rows.locations.points, self.n_jobs), self.n_jobs)
        return self._densities(queries, own=self._on_fitted(queries))

    def _on_fitted(self, queries: PointTree) -> np.ndarray:
        same_place = min(self.points_.frame.same_place, *self.radii_)
        return self.points_.tree(self.n_jobs).count_within(queries, same_place, self.n_jobs) > 0

    def _densities(self, queries: PointTree, own: Any) -> np.ndarray:
        frame, tree = self.points_.frame, self.points_.tree(self.n_jobs)
        columns = allocate((len(self.radii_), len(queries)))
        for column, radius in zip(columns, self.radii_, strict=True):
            if self.kernel_ == "gaussian":
                column[:] = np.maximum(tree.gaussian_sum(queries, radius, self.n_jobs) - own, 0)
            else:
                reach = radius * (1 + 1e-9) if frame.planar else frame.chord(radius) + _ON_THE_EDGE
                column[:] = tree.count_within(queries, reach, self.n_jobs) - own
        return columns.T

    def _feature_names(self) -> list[str]:
        stem = "density" if self.kernel_ == "count" else "gaussian_density"
        return [f"{stem}_{label(radius, planar=self.reader_.planar)}" for radius in self.radii_]
