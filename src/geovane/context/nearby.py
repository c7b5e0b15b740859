"""Distances, counts, lengths, covered shares and values around each row."""

import math

import numpy as np

from geovane._core.base import ClusterFit
from geovane._core.catalogue import saved
from geovane._core.earth.outlines import Outlines
from geovane._core.earth.units import label, several_metres
from geovane._core.errors import check_flag
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.threads import map_ranges
from geovane._core.typing import ColumnNames, CRSLike, Distance, Distances
from geovane._kernels.nearby import surroundings
from geovane.context.around_shapes import around_shapes
from geovane.context.base import ExcludeSelf, LayerEncoder, blank_canvases, feature_names, window_canvas
from geovane.context.own_objects import Owners, by_fold, owners
from geovane.context.values import values_around_points
from geovane.layers.chunks import map_outlines
from geovane.layers.index import curve_order
from geovane.layers.layer import Layer
from geovane.validation.viewpoint import FOLDS

# Sample points across a circle: the most that a canvas of two words to a row can hold.
_SAMPLES_ACROSS = 127
_SHAPES_AT_ONCE = 500  # Whose buffers and features stay in the processor's cache.


@saved("nearby-encoder", 2)
class NearbyEncoder(LayerEncoder):
    """For each class, the distance to its nearest object, and how much of it lies within each radius.

    Within a radius a class has three columns: the `count` of objects that come that near, the `length` of
    their lines there, and the `share` of that ground that their polygons cover, overlaps counted once, to
    within 0.02. Each of the layer's values has its `nearest` object's, and its `sum` and `mean` within each
    radius, shared out and weighted as in `OverlayEncoder`. Objects that are equally near are averaged.

    Parameters
    ----------
    layer : Layer
        The objects, with their classes and values.
    radius : distance or sequence of distances, default=(100, 300, 1000)
        Metres, or text such as "1 km". The edge is included.
    reach : distance, default=50_000
        How far to look for the nearest object, and at least as far as the widest radius. Beyond, it is NaN.
    whole_shapes : bool, default=True
        Measure from all of a row that is a line or a polygon. If False, from one point on it: faster.
    exclude_self : bool or "auto", default="auto"
        Whether a row leaves out the objects that have its very shape, and their copies. With "auto" it does,
        with a warning, if the layer proves to be made from the fitted rows.
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    radii_ : list of float
    radius_, reach_ : float
        The widest radius, and how far the nearest object is looked for, in metres.
    own_objects_ : {"shape", "centroid", "point"} or None
        What an object must share with a row to be left out, if any is.
    target_attributes_ : list of str
        The classes and values of those objects that proved to hold `y`. Within its radii, a row that has
        an object of its own sees them only in the four of five folds that it isn't in, scaled to the whole.

    See Also
    --------
    OverlayEncoder : What a layer has inside each row's own shape.
    GSCMEncoder : Distances and directions.

    Examples
    --------
    >>> import shapely
    >>> shapes = [shapely.LineString([(-900, 60), (900, 60)]), shapely.box(0, -900, 900, 900)]
    >>> layer = Layer(shapes, ["road", "wood"], crs="planar")
    >>> encoder = NearbyEncoder(layer, radius=100, crs="planar").set_output(transform="pandas")
    >>> encoder.fit_transform([[0, 0]]).iloc[0].round(2)
    road_distance       60.0
    road_count_100       1.0
    road_length_100    160.0
    road_share_100       0.0
    wood_distance        0.0
    wood_count_100       1.0
    wood_length_100      0.0
    wood_share_100       0.5
    Name: 0, dtype: float32
    """

    short_name = "nearby"

    def __init__(
        self,
        layer: Layer,
        radius: Distances = (100, 300, 1000),
        reach: Distance = 50_000,
        *,
        whole_shapes: bool = True,
        exclude_self: ExcludeSelf = "auto",
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.layer = layer
        self.radius = radius
        self.reach = reach
        self.whole_shapes = whole_shapes
        self.exclude_self = exclude_self
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    @property
    def _reads_shapes(self) -> bool:
        return self.whole_shapes or super()._reads_shapes

    def _cluster_fit(self) -> ClusterFit | str:
        return ClusterFit.LAYER_TILES

    def _read_settings(self) -> None:
        check_flag(self.whole_shapes, "whole_shapes")
        self.radii_ = several_metres(self.radius, "radius", planar=self.layer.planar)
        self.radius_ = self._within_limit(max(self.radii_), "radius")
        self.reach_ = max(self._within_limit(self.reach, "reach"), self.radius_)

    def _transform(self, rows: Rows) -> np.ndarray:
        (x, y), own = self._points(rows), owners(self.layer, rows.locations, self._match)
        out = self._features(rows, x, y, own)
        if (held := own[0] >= 0).any() and self.target_attributes_:
            self._cross_fit(rows.take(held), x[held], y[held], by_fold((own[0][held], own[1])), out, held)
        return out

    def _cross_fit(
        self, rows: Rows, x: np.ndarray, y: np.ndarray, folds: Owners, out: np.ndarray, at: np.ndarray
    ) -> None:
        """Take the target's totals from the other folds: a village's total less one row reveals it."""
        layer, others = self.layer, self._features(rows, x, y, folds)
        classes, values = self._tables(others)
        classes[..., 1:] *= FOLDS / (FOLDS - 1)
        classes[..., 3::3] = np.minimum(classes[..., 3::3], 1)
        values[..., 1::2] *= FOLDS / (FOLDS - 1)
        chosen = np.zeros((1, out.shape[1]), bool)
        for table, names in zip(self._tables(chosen), (layer.names, layer.value_names), strict=True):
            table[0, np.isin(names, self.target_attributes_), 1:] = True
        out[np.ix_(at, chosen[0])] = others[:, chosen[0]]

    def _features(self, rows: Rows, x: np.ndarray, y: np.ndarray, own: Owners) -> np.ndarray:
        layer, locations = self.layer, rows.locations
        width = sum(math.prod(shape) for shape in self._layout)
        out = allocate((len(rows), width), "Work in batches of rows, or select fewer classes.")
        shaped = np.zeros(len(rows), bool)
        if self.whole_shapes and locations.xy is None:
            shaped[:] = (locations.bounds[:, :2] < locations.bounds[:, 2:]).any(axis=1)
        order = curve_order(x, y)
        if len(points := order[~shaped[order]]):
            self._around_points(x, y, points, own, out)
            if layer.value_names:
                values_around_points(
                    layer, (x, y), points, own, self.radii_, self.reach_, self._tables(out)[1], self.n_jobs
                )
        chosen = np.flatnonzero(shaped)

        def fill(outlines: Outlines, positions: slice) -> None:
            at = chosen[positions]
            part = np.empty((len(at), width), np.float32)
            given = outlines, locations.crs, (x[at], y[at]), (own[0][at], own[1])
            around_shapes(layer, *given, self.radii_, self.reach_, *self._tables(part))
            out[at] = part

        if len(chosen):
            map_outlines(
                fill, rows.take(shaped), self.n_jobs, nanoseconds_per_row=300_000, most=_SHAPES_AT_ONCE
            )
        return out

    @property
    def _layout(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The number of classes and of statistics for each, and the same for values."""
        radii = len(self.radii_)
        return (len(self.layer.names), 1 + 3 * radii), (len(self.layer.value_names), 1 + 2 * radii)

    def _tables(self, out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of the output as (row, class, statistic) and (row, value, statistic)."""
        of_classes, of_values = self._layout
        classes, values = np.hsplit(out, [math.prod(of_classes)])
        return classes.reshape(len(out), *of_classes), values.reshape(len(out), *of_values)

    def _around_points(
        self, x: np.ndarray, y: np.ndarray, rows: np.ndarray, own: Owners, out: np.ndarray
    ) -> None:
        layer, radii, disc = self.layer, np.array(self.radii_, float), window_canvas(_SAMPLES_ACROSS)
        index, membership = layer._objects_index(self.n_jobs)
        unused = index.scene.tree, np.empty(0, np.uint32)  # Within the radius, the nearest turns up anyway.
        trees = layer._class_index(self.n_jobs) if self.reach_ > self.radius_ else unused
        objects = index.scene, membership, index.line_lengths, trees
        numbers = index.in_order(own[1])

        def work(start: int, stop: int) -> None:
            covers = np.empty((len(layer.names), len(radii), disc.size), np.uint64)
            tallies = np.zeros((len(layer.names), 1 + 3 * len(radii)))
            room = tallies, np.empty(len(radii)), blank_canvases(len(disc)), covers
            places = x, y, own[0], rows[start:stop]
            surroundings(
                *objects, places, radii, self.reach_, disc.ravel(), index.scratch(numbers), room, out
            )

        map_ranges(work, len(rows), self.n_jobs, grain=32)

    def _feature_names(self) -> list[str]:
        radii = [label(radius, planar=self.layer.planar) for radius in self.radii_]
        return feature_names(
            self.layer,
            ["distance", *(f"{what}_{radius}" for radius in radii for what in ("count", "length", "share"))],
            ["nearest", *(f"{what}_{radius}" for radius in radii for what in ("sum", "mean"))],
        )
