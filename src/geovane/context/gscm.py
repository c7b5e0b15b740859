"""The geospatial configuration matrix."""

import numpy as np

from geovane._core.base import ClusterFit
from geovane._core.catalogue import saved
from geovane._core.errors import check_flag
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.threads import map_ranges
from geovane._core.typing import ColumnNames, CRSLike, Distance
from geovane._kernels.gscm import EMPTY_TALLY, configuration
from geovane.context.base import ExcludeSelf, LayerEncoder, feature_names
from geovane.layers.index import curve_order
from geovane.layers.layer import Layer

STATISTICS = tuple(f"{what}_{how}" for what in ("distance", "azimuth") for how in ("min", "mean", "max"))


@saved("gscm-encoder", 2)
class GSCMEncoder(LayerEncoder):
    """For each class, the least, mean and greatest distance and azimuth of its objects within a radius.

    This is the geospatial configuration matrix of Mc Cutchan and others, measured to each object's nearest
    point. A class with no object in range is NaN. An object that the place lies in or on has distance 0 and
    no azimuth.

    Parameters
    ----------
    layer : Layer
        The objects and their classes.
    radius : distance, default=1000
        Metres, or text such as "1 km". The edge is included.
    circular : bool, default=True
        Whether the mean azimuth is the mean direction, so that 359° and 1° give 0°, and directions that
        cancel out give NaN. If not, it is the mean of the numbers.
    exclude_self : bool or "auto", default="auto"
        As for `NearbyEncoder`.
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    radius_ : float
        The radius in metres.
    own_objects_ : str or None
        As for `NearbyEncoder`.

    See Also
    --------
    NearbyEncoder : Counts, lengths and shares, which suit most models better.

    Examples
    --------
    >>> import shapely
    >>> trees = Layer(shapely.points([(30, 40), (60, 0)]), crs="planar", extent=(-99, -99, 99, 99))
    >>> GSCMEncoder(trees, radius=80, crs="planar").fit_transform([[0, 0]]).round().tolist()
    [[50.0, 55.0, 60.0, 37.0, 63.0, 90.0]]
    """

    short_name = "gscm"

    def __init__(
        self,
        layer: Layer,
        radius: Distance = 1000,
        circular: bool = True,
        *,
        exclude_self: ExcludeSelf = "auto",
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.layer = layer
        self.radius = radius
        self.circular = circular
        self.exclude_self = exclude_self
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        return ClusterFit.LAYER_TILES

    def _read_settings(self) -> None:
        check_flag(self.circular, "circular")
        self.radius_ = self._within_limit(self.radius, "radius")

    def _transform(self, rows: Rows) -> np.ndarray:
        return self._matrix(*self._points(rows), rows)

    def _matrix(self, x: np.ndarray, y: np.ndarray, rows: Rows | None = None) -> np.ndarray:
        layer, (own, numbers) = self.layer, self._owners(x, y, rows)
        out = allocate((len(x), 6 * len(layer.names)), "Work in batches of rows, or select fewer classes.")
        index, membership = layer._objects_index(self.n_jobs)
        order, n_kinds = curve_order(x, y), len(layer.kind_starts) - 1

        def work(start: int, stop: int) -> None:
            room = (
                np.empty((3, len(layer) + len(layer.names))),
                np.empty((3, len(layer) + len(layer.names)), np.float32),
                np.empty(n_kinds + len(layer.names), np.uint32),
                np.zeros(max(n_kinds, len(layer.names)) // 64 + 1, np.uint64),
                np.tile(EMPTY_TALLY, (n_kinds, 1)),
                np.tile(EMPTY_TALLY, (len(layer.names), 1)),
            )
            places, circular = (x, y, own, order[start:stop]), bool(self.circular)
            configuration(
                index.scene, membership, places, self.radius_, circular, index.scratch(numbers), room, out
            )

        map_ranges(work, len(x), self.n_jobs, grain=200)
        return out

    def _feature_names(self) -> list[str]:
        return feature_names(self.layer, STATISTICS)
