"""What the encoders of surroundings share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np

from geovane._core.arrays import kernel_array
from geovane._core.base import GeoEncoder
from geovane._core.earth.crs import PLANAR, WGS84
from geovane._core.earth.locations import Locations
from geovane._core.earth.outlines import Outlines, starts
from geovane._core.earth.units import metres
from geovane._core.errors import CountWarning, check_whole, warn
from geovane._core.inputs.reader import Rows
from geovane._core.names import spaced_names
from geovane._core.threads import map_ranges
from geovane._core.typing import TableLike
from geovane._kernels.layer_nearest import objects_at, outlines_at
from geovane._kernels.pixels import count_uncovered
from geovane.context.own_objects import Owners, choose_match, owners
from geovane.layers import geometry as layer_geometry
from geovane.layers.binding import listed_layers
from geovane.layers.layer import Layer
from geovane.layers.raster import Raster

ExcludeSelf: TypeAlias = bool | Literal["auto"]
LONGEST_RADIUS = 1_000_000.0
OUTSIDE_EXTENT = (
    "had surroundings that are partly or wholly outside the layer's extent. There, no object means no data, "
    "not that nothing is there. Use a layer that covers more, or state its true extent with extent=."
)


@dataclass(frozen=True)
class Objects:
    """The objects around some places, nearest first. Place `i` owns entries `starts[i]:starts[i + 1]`.

    Attributes
    ----------
    rows : array
        Each object's row in the layer. `layer.membership[rows]` marks their classes.
    nearest : (n, 2) array
        Each object's nearest point, in metres east and north of the place.
    outlines : Outlines
        Each object in those metres, as flat arrays. They are exact out to twice the radius.
    """

    starts: np.ndarray
    rows: np.ndarray
    nearest: np.ndarray
    outlines: Outlines

    @property
    def distances(self) -> np.ndarray:
        return np.hypot(*self.nearest.T)

    @property
    def geometries(self) -> np.ndarray:
        """`outlines` as shapely objects."""
        return layer_geometry.to_shapes(self.outlines)


class LayerReader(GeoEncoder):
    """An encoder of the objects of `layer`, which hides from each row those that are the row itself."""

    layer: Layer
    exclude_self: ExcludeSelf

    @property
    def _reads_shapes(self) -> bool:
        """Whether it needs more of a row than one point."""
        return self._match is not None

    @property
    def _match(self) -> str | None:
        return vars(self).get("own_objects_")

    def _fit(self, rows: Rows, y: Any) -> None:
        self._check_layer(rows)
        self._read_settings()
        self.own_objects_, self.target_attributes_ = choose_match(self.exclude_self, self.layer, rows, y)

    def _learn_from_parts(self, parts: Any) -> None:
        self._fit(parts.sample(1), None)  # The cluster then looks for own objects among whole rows.

    def _read_settings(self) -> None:
        """Check the parameters, and keep them in metres."""

    def _check_layer(self, rows: Rows) -> None:
        if not isinstance(self.layer, Layer):
            raise TypeError(
                f"layer must be a Layer, not {type(self.layer).__name__}. "
                "Make one with Layer(data, classes), read_layer or read_osm."
            )
        if not (self.layer.names or self.layer.value_names):
            raise ValueError("The layer has no classes, so there is nothing to encode.")
        if self.layer.planar != rows.locations.planar:
            drawing, other = (
                ("layer is", "locations are") if self.layer.planar else ("locations are", "layer is")
            )
            raise ValueError(
                f"The {drawing} planar, but the {other} on the Earth. Give both a CRS, or neither."
            )


class LayerEncoder(LayerReader):
    """An encoder of the objects of `layer` within `radius_` of each place, or of a point on each shape."""

    radius_: float
    _square_window = False

    def objects(self, X: TableLike, most: int | None = None) -> Objects:
        """The objects within the radius of each row, or the `most` nearest, for models that take sets."""
        rows = self._read(X)
        most = None if most is None else check_whole(most, "most", 1, 2**31)
        objects = self._objects(*self._points(rows), most, rows)
        return replace(objects, starts=objects.starts[starts(rows.present)])

    def _objects(self, x: np.ndarray, y: np.ndarray, most: int | None, rows: Rows | None = None) -> Objects:
        own, numbers = self._owners(x, y, rows)
        index, _ = self.layer._objects_index(self.n_jobs)
        scene, work = index.scene, index.scratch(numbers)
        found, nearest, outlines = [np.empty(0, np.int64)], [np.empty((0, 2))], []
        for *place, number in zip(x, y, own, strict=True):
            work.own[0] = number
            count = objects_at(scene, *place, self.radius_, work)
            points, positions = np.column_stack([work.east[:count], work.north[:count]]), work.found[:count]
            # Objects that share their nearest point keep the layer's order, whatever rounding a CRS brings.
            steps = np.rint(np.hypot(*points.T) * (1e6 / self.radius_))
            chosen = np.lexsort([index.order[positions], steps])[:most]
            positions = positions[chosen]
            room = layer_geometry.blank(
                *layer_geometry.sizes_of(scene.path_starts, scene.row_starts, positions)
            )
            outlines_at(scene, *place, 2 * self.radius_, positions, work, room.arrays)
            paths = room.row_starts[-1]
            xy, path_starts = room.xy[: room.path_starts[paths]].copy(), room.path_starts[: paths + 1]
            outlines.append(Outlines(xy, path_starts, room.path_kinds[:paths], room.row_starts))
            found.append(index.order[positions])
            nearest.append(points[chosen])
        counts = np.array([len(one) for one in outlines], np.int64)
        return Objects(
            starts(counts), np.concatenate(found), np.vstack(nearest), layer_geometry.join(outlines)
        )

    def _owners(self, x: np.ndarray, y: np.ndarray, rows: Rows | None) -> Owners:
        """The numbers that show the places' own objects, with the objects' in the order of the index."""
        locations = (
            Locations(PLANAR if self.layer.planar else WGS84, xy=(x, y)) if rows is None else rows.locations
        )
        of_rows, of_objects = owners(self.layer, locations, self._match)
        return of_rows, self.layer._objects_index(self.n_jobs)[0].in_order(of_objects)

    def _within_limit(self, value: Any, name: str) -> float:
        """The parameter `name` as a distance that the layer can be searched to."""
        distance = metres(value, name, planar=self.layer.planar)
        if distance > LONGEST_RADIUS and not self.layer.planar:
            raise ValueError(
                f"{name} may be at most {LONGEST_RADIUS / 1000:,.0f} km, not {distance / 1000:,.0f} km."
            )
        return distance

    def _points(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The rows' points, after one warning about those whose surroundings the layer doesn't cover."""
        self._check_layer(rows)
        x, y = map(kernel_array, rows.locations.points)
        extent, window = self.layer._extent_layer._objects_index(1)[0], window_canvas(63, self._square_window)

        def work(start: int, stop: int) -> int:
            places, room = (x[start:stop], y[start:stop]), blank_canvases(len(window))
            return count_uncovered(extent.scene, *places, self.radius_, window, extent.scratch(), room)

        if count := sum(map_ranges(work, len(x), self.n_jobs, grain=4000)):
            warn(CountWarning(count, OUTSIDE_EXTENT))
        return x, y


def feature_names(layer: Layer, of_classes: Sequence[str], of_values: Sequence[str] = ()) -> list[str]:
    """Each class with each of its statistics, and then each value with each of its own."""
    groups = (spaced_names(layer.names), of_classes), (spaced_names(layer.value_names), of_values)
    return spaced_names(
        f"{name}_{statistic}" for names, statistics in groups for name in names for statistic in statistics
    )


def blank_canvases(side: int) -> np.ndarray:
    """The two canvases that painting takes."""
    return np.zeros((2, side, side // 64 + 1), np.uint64)


@cache
def window_canvas(side: int, square: bool = False) -> np.ndarray:
    """A canvas that marks the pixels whose centres are in the disc that fills it, or else all."""
    offsets = np.arange(side) - (side - 1) / 2
    marks = np.zeros((side, 64 * (side // 64 + 1)), bool)
    marks[:, :side] = square | (np.hypot(offsets, offsets[:, None]) <= side / 2)
    return np.packbits(marks, axis=1, bitorder="little").view("<u8").astype(np.uint64)


def as_layers(layers: Any) -> list[Any]:
    """A parameter that holds no, one or several layers and rasters."""
    listed = listed_layers(layers)
    for layer in listed:
        if not isinstance(layer, Layer | Raster):
            raise TypeError(
                f"layers must hold layers, not a {type(layer).__name__}. Use Layer or read_raster."
            )
    return listed
