"""How many fitted rows lie near each row."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from geovane._core.base import ClusterFit
from geovane._core.catalogue import saved
from geovane._core.earth.point_tree import PointTree
from geovane._core.earth.units import label, several_metres
from geovane._core.errors import as_list, check_choice, check_state
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.typing import ColumnNames, CRSLike, Distances, Duration
from geovane.points.event_counts import visible_sums
from geovane.points.gaussian_sums import gaussian_sums
from geovane.validation.learner import RowLearner
from geovane.validation.points import ObservedPoints
from geovane.validation.timeline import Timeline
from geovane.validation.viewpoint import NEW, Batch, Observations, Viewpoint

_ON_THE_EDGE = 1e-6  # Metres: more than any rounding error.


@saved("density-encoder", version=2)
class DensityEncoder(RowLearner):
    """The number of fitted rows within each radius, the edge included; with `time`, of earlier rows.

    A row doesn't count itself: wherever a row lies on a fitted one, one is taken off. If a `y` shows that the
    table has copies, each set of them counts once.

    Parameters
    ----------
    radius : float, str or a list of them, default=500
        Metres on the ground, or text such as "2 km". Each radius gives a column.
    kernel : {"count", "gaussian"}, default="count"
        With "gaussian", a row at distance d counts for exp(-d² / 2 radius²), out to four radii.
        Where rows are dense, the sum is approximated to within 0.1%.
        Divide by 2π radius² for rows per square metre.
    window : str, timedelta, float or a list of them, optional
        With `time`, how far back to count, such as "30 days", the far end included. The window ends `gap`
        before the row. Each window gives a column for each radius. By default, the whole past.
    groups : str, optional
        A column of X. Rows of one group don't count each other.
    {time}
    {gap}
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    radii_ : list of float
        In metres.
    exact_ : bool
        Whether no sum is approximated.

    See Also
    --------
    NeighborEncoder : Distances to a fixed number of rows, which find their own scale.
    NearbyEncoder : Counts of another table's objects.

    Examples
    --------
    >>> import pandas as pd
    >>> homes = pd.DataFrame({"lat": [60.0, 60.0], "lon": [10.0, 10.01]})  # 558 m apart
    >>> DensityEncoder(radius=[500, "1 km"]).fit_transform(homes)
    array([[0., 1.],
           [0., 1.]], dtype=float32)
    >>> thefts = pd.DataFrame({"lat": 60.0, "lon": 10.0, "day": ["2024-01-01", "2024-01-20", "2024-02-10"]})
    >>> DensityEncoder(time="day", window="30 days").set_output(transform="pandas").fit_transform(thefts)
       density_500m_30d
    0               0.0
    1               1.0
    2               1.0
    """

    short_name = "density"

    def __init__(
        self,
        radius: Distances = 500,
        kernel: str = "count",
        *,
        window: Duration | Sequence[Duration | None] | None = None,
        groups: Hashable = None,
        time: Hashable = None,
        gap: Duration = 0,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.radius = radius
        self.kernel = kernel
        self.window = window
        self.groups = groups
        self.time = time
        self.gap = gap
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        return ClusterFit.POINT_TILES if self.time is None else "DensityEncoder with time="

    def _prepare(self, rows: Rows) -> None:
        self.kernel_ = check_choice(self.kernel, "kernel", ("count", "gaussian"))
        self.radii_ = several_metres(self.radius, "radius", planar=rows.locations.planar)
        self.exact_ = self.kernel_ == "count"
        self.windows_ = {"": math.inf}  # By the endings of their names.
        if self.window is None:
            return
        if self.time is None:
            raise ValueError(f"window={self.window!r} needs time=, the name of a column of dates.")
        timeline, asked = Timeline.of(rows.table, self.time), as_list(self.window)
        lengths = [math.inf if one is None else timeline.duration(one, "window") for one in asked]
        self.windows_ = {"" if one == math.inf else f"_{timeline.label(one)}": one for one in lengths}
        if not asked or len(self.windows_) < len(asked) or 0 in lengths:
            raise ValueError(f"window must hold durations above 0, each once, not {self.window!r}.")

    def _learn(self, observations: Observations) -> None:
        self.points_ = ObservedPoints.of(observations, self.n_jobs)[0]

    def _learn_from_parts(self, parts: Any) -> None:
        self._prepare(parts.sample())
        self.training_rows_, self.held_out_ = parts.observe(self.groups, self._n_folds), None
        self.points_ = parts.points()

    def _encode(self, batch: Batch) -> np.ndarray:
        xyz = self.points_.cloud.frame.space(*batch.locations.points, self.n_jobs)
        return without_own(self._counter.sums(self.points_, xyz, batch.view, self.n_jobs), batch.view)

    def _learn_and_encode(self, observations: Observations) -> np.ndarray:
        self.points_, order = ObservedPoints.of(observations, self.n_jobs)
        cloud, view = self.points_.cloud, observations.view.take(order)
        queries = cloud.tree(self.n_jobs) if view.time is None and view.group is None else cloud.xyz
        features = without_own(self._counter.sums(self.points_, queries, view, self.n_jobs), view)
        if view.time is not None:
            features[order] = features.copy()
        return features

    @property
    def _counter(self) -> "RadiusCounter":
        return RadiusCounter(
            self.radii_, list(self.windows_.values()), self.kernel_ == "gaussian", self.exact_
        )

    def _feature_names(self) -> list[str]:
        stem = "density" if self.kernel_ == "count" else "gaussian_density"
        radii = (label(radius, planar=self.reader_.planar) for radius in self.radii_)
        return [f"{stem}_{radius}{window}" for radius in radii for window in self.windows_]

    def _check_state(self) -> None:
        check_state(
            not hasattr(self, "points_") or isinstance(self.points_, ObservedPoints), "the fitted points"
        )


class RadiusCounter(NamedTuple):
    radii: list[float]
    windows: list[float]
    smooth: bool
    exact: bool

    def sums(
        self, points: ObservedPoints, queries: Any, view: Viewpoint, n_jobs: int | None = None
    ) -> np.ndarray:
        """The (n, columns) sums of the points that each row sees, itself perhaps among them.

        `queries` are a (3, n) array in the points' frame or, without time and groups, a tree of one.
        """
        frame = points.cloud.frame
        reaches = [
            radius
            if self.smooth
            else radius * (1 + 1e-9)
            if frame.planar
            else frame.chord(radius) + _ON_THE_EDGE
            for radius in self.radii
        ]
        columns = allocate((len(reaches) * len(self.windows), len(view)), dtype=np.float64)
        if points.times is None and points.groups is None:
            tree = points.cloud.tree(n_jobs)
            queries = queries if isinstance(queries, PointTree) else PointTree.build(queries, n_jobs)
            add_up = (
                (PointTree.gaussian_sum if self.exact else gaussian_sums)
                if self.smooth
                else PointTree.count_within
            )
            for column, reach in zip(columns, reaches, strict=True):
                column[:] = add_up(tree, queries, reach, n_jobs)
        else:
            sums = visible_sums(points, queries, view, reaches, self.windows, self.smooth, n_jobs)
            columns[:] = sums.reshape(columns.shape)
        return columns.T


def without_own(sums: np.ndarray, view: Viewpoint) -> np.ndarray:
    """Take one off for each row that lies on a fitted one, unless its time or group has kept that out."""
    if view.time is None:
        own = view.row != NEW if view.group is None else (view.row != NEW) & (view.group < 0)
        np.maximum(sums - own[:, None], 0, out=sums)
    return sums.astype(np.float32)
