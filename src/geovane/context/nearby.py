"""Distances, counts, lengths and covered shares."""

from typing import Any

import numpy as np

from geovane._core.base import ClusterFit
from geovane._core.catalogue import saved
from geovane._core.earth.units import label, several_metres
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.threads import map_ranges
from geovane._kernels.nearby import surroundings
from geovane.context.base import LayerEncoder, blank_canvases, window_canvas
from geovane.layers.index import curve_order
from geovane.layers.layer import Layer

# Sample points across a circle: the most that a canvas of two words to a row can hold.
_SAMPLES_ACROSS = 127


@saved("nearby-encoder")
class NearbyEncoder(LayerEncoder):
    """For each class, the distance to its nearest object, and how much of it lies within each radius.

    Within a radius there are three columns: the count of objects that come that near, the length of the lines
    there, and the share of the circle that polygons cover. Overlapping polygons cover their ground once.
    The share is sampled at about 12,700 points, and is within 0.02 of the true one.

    Parameters
    ----------
    layer : Layer
        The objects and their classes.
    radius : distance, or a sequence of distances
        Metres, or text such as "1 km". The edge is included.
    reach : distance
        How far to look for the nearest object, and at least as far as the widest radius. Beyond, it is NaN.
    location, crs, n_jobs
        As for every encoder.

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
        radius: Any = (100, 300, 1000),
        reach: float | str = 50_000,
        *,
        location: Any = None,
        crs: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.layer = layer
        self.radius = radius
        self.reach = reach
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        return ClusterFit.LAYER_TILES

    def _fit(self, rows: Rows, y: Any) -> None:
        self._check_layer(rows)
        self.radii_ = several_metres(self.radius, "radius", planar=self.layer.planar)
        self.radius_ = self._within_limit(max(self.radii_), "radius")
        self.reach_ = max(self._within_limit(self.reach, "reach"), self.radius_)

    def _transform(self, rows: Rows) -> np.ndarray:
        layer, radii, disc = self.layer, np.array(self.radii_, float), window_canvas(_SAMPLES_ACROSS)
        shape = len(layer.names), 1 + 3 * len(radii)
        out = allocate((len(rows), *shape), "Work in batches of rows, or select fewer classes.")
        x, y = self._points(rows)
        index, membership = layer._objects_index(self.n_jobs)
        objects, order = (index.scene, membership, layer._class_index(self.n_jobs)), curve_order(x, y)

        def work(start: int, stop: int) -> None:
            covers = np.empty((len(layer.names), len(radii), *disc.shape), np.uint64)
            room = np.zeros(shape), np.empty(len(radii)), blank_canvases(len(disc)), covers
            places = x, y, order[start:stop]
            surroundings(*objects, places, radii, self.reach_, disc, index.scratch(), room, out)

        map_ranges(work, len(rows), self.n_jobs, grain=32)
        return out.reshape(len(rows), shape[0] * shape[1])

    def _feature_names(self) -> list[str]:
        radii = [label(radius, planar=self.layer.planar) for radius in self.radii_]
        columns = [
            "distance",
            *(f"{what}_{radius}" for radius in radii for what in ("count", "length", "share")),
        ]
        return [f"{name}_{column}" for name in self.layer.names for column in columns]
