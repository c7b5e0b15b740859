"""What a layer has inside each row's own shape."""

import numpy as np

from geovane._core.base import ClusterFit
from geovane._core.catalogue import saved
from geovane._core.earth.outlines import Outlines
from geovane._core.errors import CountWarning, warn
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.typing import ColumnNames, CRSLike
from geovane.context.base import ExcludeSelf, LayerReader, feature_names
from geovane.context.own_objects import owners
from geovane.layers.chunks import map_outlines
from geovane.layers.layer import Layer
from geovane.layers.overlay import Overlay

_OUTSIDE_EXTENT = (
    "lay mostly outside the layer's extent. There, no object means no data, not that nothing is there. "
    "Use a layer that covers more, or state its true extent with extent=."
)


@saved("overlay-encoder")
class OverlayEncoder(LayerReader):
    """What a layer has inside each row's own shape: a district, a cell, a route or a point.

    ================= ===================================== ======================== ======================
    Column            For a polygon                         For a line               For a point
    ================= ===================================== ======================== ======================
    `{class}_count`   the objects that it meets             those that it meets      those that hold it
    `{class}_length`  metres of their lines in it           its metres in them       0
    `{class}_share`   the part that their polygons cover    the part of it in them   1 in a polygon
    `{value}_sum`     each value times the part that is in  the same                 that of points on it
    `{value}_mean`    weighted by the area or length in it  by its length in each    that of its polygon
    ================= ===================================== ======================== ======================

    An object that only touches a row counts, as in a spatial join. Overlapping polygons cover their ground
    once. Sums are areal interpolation: rows that tile the map share out the layer's total, and an object on
    the border of two gives half to each. A mean is NaN where there is nothing to average.

    Parameters
    ----------
    layer : Layer
        The objects, with their classes and values.
    exclude_self : bool or "auto", default="auto"
        Whether a row leaves out the objects that have its very shape. With "auto" it does, with a warning,
        if the layer proves to be made from the fitted rows: it could then hand them their targets.
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    own_objects_ : {"shape", "centroid", "point"} or None
        What an object must share with a row to be left out, if any is.

    See Also
    --------
    NearbyEncoder : What a layer has around each row.

    Examples
    --------
    >>> import shapely
    >>> blocks = Layer([shapely.box(0, 0, 4, 2)], ["block"], values={"people": [80]}, crs="planar")
    >>> encoder = OverlayEncoder(blocks, crs="planar").set_output(transform="pandas")
    >>> encoder.fit_transform([shapely.box(3, 0, 5, 2)])
       block_count  block_length  block_share  people_sum  people_mean
    0          1.0           0.0          0.5        20.0         80.0
    """

    short_name = "overlay"
    _reads_shapes = True

    def __init__(
        self,
        layer: Layer,
        *,
        exclude_self: ExcludeSelf = "auto",
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.layer = layer
        self.exclude_self = exclude_self
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        return ClusterFit.LAYER_TILES

    def _transform(self, rows: Rows) -> np.ndarray:
        self._check_layer(rows)
        layer = self.layer
        overlay = Overlay(layer, rows.locations.crs, n_jobs=self.n_jobs)
        out = allocate((len(rows), overlay.width), "Work in batches of rows, or select fewer classes.")
        of_rows, of_objects = owners(layer, rows.locations, self.own_objects_)

        def fill(outlines: Outlines, positions: slice) -> int:
            shapes = overlay.place(outlines, rows.locations.crs)
            overlay.fill(shapes, (of_rows[positions], of_objects), out[positions])
            return overlay.count_uncovered(shapes)

        nanoseconds = 40_000 if rows.locations.xy is None else 5_000
        if count := sum(map_outlines(fill, rows, self.n_jobs, nanoseconds_per_row=nanoseconds)):
            warn(CountWarning(count, _OUTSIDE_EXTENT))
        return out

    def _feature_names(self) -> list[str]:
        return feature_names(self.layer, ["count", "length", "share"], ["sum", "mean"])
