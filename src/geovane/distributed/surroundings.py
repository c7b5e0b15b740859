"""Features of a partitioned layer: each tile's rows meet the objects that can matter to them."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from geovane._core.arrays import kernel_array, sample
from geovane._core.earth.crs import PLANAR, WGS84, unit_length
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations
from geovane._core.earth.outlines import Outlines
from geovane._core.errors import holding_counts
from geovane._kernels.earth import MEAN_RADIUS
from geovane.distributed.exchange import Mail, exchange
from geovane.distributed.layer import PartitionedLayer, joined
from geovane.distributed.places import Places
from geovane.distributed.row_shapes import rows_of, shapes_by_tile
from geovane.distributed.tasks import Later, fetch, keep, later, share
from geovane.distributed.tiles import Answer, Cut, Tile, Tiles, gaps, sample_size, tile_rows, with_slack
from geovane.layers.geometry import outlines_of
from geovane.layers.index import lonlat_of
from geovane.layers.layer import Layer
from geovane.validation.copy_detection import FARTHEST

TILE_OBJECTS = 250_000
_TILE_VALUES = 2**25  # Features that a tile holds at once.
_SAG = 0.01  # Metres by which an edge leaves the straight line between its ends.


def surroundings(encoder: Any, places: Places, frames: Sequence[Later]) -> list[Later]:
    """An `Answer` for each partition, from an encoder whose layer is partitioned."""
    layer: PartitionedLayer = encoder.layer
    width = len(encoder.get_feature_names_out())
    tiles = _tiles(layer, places, min(tile_rows(len(places)), 1 + _TILE_VALUES // width))
    radius, excludes = getattr(encoder, "radius_", 0.0), getattr(encoder, "own_objects_", None) is not None
    shapes = shapes_by_tile(places, frames, tiles) if encoder._reads_shapes else None
    boxes = tiles.boxes if shapes is None else np.array(fetch(partial(_box_around, tiles.frame), shapes))
    route = share(partial(_route, tiles.frame, boxes, radius, getattr(encoder, "reach_", radius), excludes))
    outboxes = keep(later(_call, route, at, part) for at, part in enumerate(layer.parts))
    orders: list[list[Any]] = [[] for _ in tiles.parts]
    for sender, tile in (address for some in fetch(list, outboxes) for address in some):
        orders[tile].append((sender, (sender, tile)))
    blank = share(with_blank_layer(encoder))
    shaped: Sequence[Later | None] = shapes or [None] * len(orders)
    each = zip(tiles.parts, shaped, exchange(outboxes, orders), strict=True)
    return tiles.by_partition([later(_encode, blank, *parts) for parts in each], width)


def with_blank_layer(encoder: Any) -> Any:
    encoder = copy.copy(encoder)
    encoder.layer, encoder.n_jobs = encoder.layer.blank, None
    return encoder


def _tiles(layer: PartitionedLayer, places: Places, size: int) -> Tiles:
    """Tiles that hold neither many rows nor many objects: a few rows may be spread over a continent."""
    some = places.sample(sample_size(len(places) / size))
    frame = LocalFrame.around(some) if len(some) else LocalFrame(0.0, 0.0, layer.planar)
    share_of_objects = sample_size(sum(layer.sizes) / TILE_OBJECTS) / sum(layer.sizes)
    objects = np.hstack(fetch(partial(_sample_objects, frame, share_of_objects), layer.parts))
    weights = np.repeat(
        [len(places) / size / max(1, len(some)), sum(layer.sizes) / TILE_OBJECTS / max(1, objects.shape[1])],
        [len(some), objects.shape[1]],
    )
    cut = Cut.of(np.hstack([frame.space(*some.points), objects]), weights)
    return Tiles.of(places, frame, cut, size, points=True)


def _sample_objects(frame: LocalFrame, fraction: float, layer: Layer) -> np.ndarray:
    xy, path_starts, _, row_starts = layer.outlines.arrays
    rows = sample(len(layer), 1 + int(fraction * len(layer)))
    return _in_space(frame, xy[path_starts[row_starts[rows]]], layer.crs)


def _in_space(frame: LocalFrame, xy: np.ndarray, crs: str) -> np.ndarray:
    return frame.space(*(map(kernel_array, xy.T) if crs == PLANAR else lonlat_of(xy, crs)))


def _call(function: Any, *arguments: Any) -> Any:
    return function(*arguments)


def _route(
    frame: LocalFrame,
    tiles: np.ndarray,
    radius: float,
    reach: float,
    excludes: bool,
    number: int,
    layer: Layer,
) -> Mail:
    """For each tile, the objects within `radius`, and those in `reach` that may be a class's nearest."""
    if not len(layer):
        return {}
    boxes, vertices = _boxes(frame, layer.outlines, layer.crs)
    whole, mail = np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)]), {}
    for tile in np.flatnonzero(gaps(tiles, whole) <= with_slack(reach)):
        box = tiles[tile]
        gap = gaps(boxes, box)
        rows = np.flatnonzero(gap <= with_slack(reach))
        if reach > radius and len(rows):
            # No row of the tile is further from an object than its box's far corner is from a vertex.
            far = np.linalg.norm(np.maximum(vertices[rows] - box[0], box[1] - vertices[rows]), axis=1)
            if excludes:  # What is in the tile, or a copy's distance from it, may be hidden from a row.
                far[gap[rows] <= (0 if layer.planar else 3 * FARTHEST)] = np.inf
            rows = rows[gap[rows] <= with_slack(np.maximum(_needed_to(layer, rows, far), radius))]
        if len(rows):
            mail[number, int(tile)] = layer._take(rows)
    return mail


def _box_around(frame: LocalFrame, shapes: Locations) -> np.ndarray:
    outlines = outlines_of(shapes)
    pieces = outlines if shapes.planar else outlines.split_edges(500 / unit_length(shapes.crs))
    boxes, _ = _boxes(frame, pieces, shapes.crs)
    return np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])


def _boxes(frame: LocalFrame, outlines: Outlines, crs: str) -> tuple[np.ndarray, np.ndarray]:
    """A box around each object, and one of its vertices."""
    xyz = _in_space(frame, outlines.xy, crs).T
    firsts = outlines.path_starts[outlines.row_starts[:-1]]
    low, high = np.minimum.reduceat(xyz, firsts), np.maximum.reduceat(xyz, firsts)
    # The ground inside a polygon bulges out of the box around its outline.
    bulge = ((high - low) ** 2).sum(axis=1, keepdims=True) * (0 if frame.planar else 0.25 / MEAN_RADIUS)
    bulge += 0 if frame.planar else _SAG
    return np.stack([low - bulge, high + bulge], axis=1), xyz[firsts]


def _needed_to(layer: Layer, rows: np.ndarray, far: np.ndarray) -> np.ndarray:
    """For each object, the distance within which each of its classes and values surely has a member."""
    kinds, pairs = layer.kinds[rows], layer._table.tocoo()
    of_kind, of_class = np.full(pairs.shape[0], np.inf), np.full(pairs.shape[1], np.inf)
    np.minimum.at(of_kind, kinds, far)
    np.minimum.at(of_class, pairs.col, of_kind[pairs.row])
    needed = np.zeros(pairs.shape[0])
    np.maximum.at(needed, pairs.row, of_class[pairs.col])
    valued = ~np.isnan(layer._numbers[rows])
    of_value = np.where(valued, far[:, None], np.inf).min(axis=0)
    return np.maximum(needed[kinds], np.where(valued, of_value, 0).max(axis=1, initial=0))


def _encode(blank: Any, tile: Tile, shapes: Locations | None, objects: Mail) -> Answer:
    encoder = copy.copy(blank)
    encoder.layer = joined(blank.layer, list(objects.values()))
    x, y = tile.coordinates[3:]
    locations = shapes or Locations(PLANAR if blank.layer.planar else WGS84, xy=(x, y))
    with holding_counts() as held:
        return encoder._transform(rows_of(locations)), held
