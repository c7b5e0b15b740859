"""The whole shapes of a partitioned table's rows: brought to their tiles, and looked for in a layer."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.arrays import by_label, sample
from geovane._core.earth.locations import Locations
from geovane._core.inputs.reader import LocationReader, Rows
from geovane._core.inputs.table import Table
from geovane.context.own_objects import choose_match, possible_twins
from geovane.distributed.exchange import Mail, exchange
from geovane.distributed.layer import PartitionedLayer, joined
from geovane.distributed.places import Places
from geovane.distributed.tasks import Later, compute, fetch, keep, later
from geovane.distributed.tiles import Answer, Tile, Tiles
from geovane.layers.layer import Layer

_SAMPLE = 20_000


def rows_of(locations: Locations) -> Rows:
    return Rows(Table(pd.DataFrame(index=range(len(locations)))), np.ones(len(locations), bool), locations)


def shapes_by_tile(places: Places, frames: Sequence[Later], tiles: Tiles) -> list[Later] | None:
    """The `Locations` of each tile's rows, in the tile's order; or None if all rows are points."""
    if len(places.reader.source) == 2:
        return None
    read = keep(later(_read, places.reader, frame) for frame in frames)
    if not any(fetch(_has_shapes, read)):
        return None
    numbers = tiles.by_partition([later(_number, at, tile) for at, tile in enumerate(tiles.parts)], 1)
    outboxes = keep(later(_post, at, *pair) for at, pair in enumerate(zip(read, numbers, strict=True)))
    orders = [[(sender, (sender, at)) for sender, _ in some] for at, some in enumerate(tiles.addresses)]
    return keep(later(_collect, *pair) for pair in zip(tiles.parts, exchange(outboxes, orders), strict=True))


def find_own_objects(
    encoder: Any, places: Places, frames: Sequence[Later], targets: Sequence[Later] | None
) -> None:
    """Finish the fit of an encoder that leaves out the rows' own objects, from a sample of whole rows."""
    if not hasattr(encoder, "own_objects_"):
        return
    take = partial(_sample, places.reader, min(_SAMPLE / len(places), 1.0))
    labelled: Sequence[Later | None] = targets or [None] * len(frames)
    parts = zip(frames, labelled, places.counts, strict=True)
    some, labels = zip(*compute([later(take, frame, y) for frame, y, count in parts if count]), strict=True)
    locations, layer = _joined(some), encoder.layer
    totals = len(places), sum(layer.sizes) if isinstance(layer, PartitionedLayer) else len(layer)
    if isinstance(layer, PartitionedLayer):
        layer = joined(layer.blank, fetch(partial(_twins, locations), layer.parts))
    y = None if targets is None else np.concatenate(labels)
    found = choose_match(encoder.exclude_self, layer, rows_of(locations), y, totals)
    encoder.own_objects_, encoder.target_attributes_ = found


def _read(reader: LocationReader, frame: pd.DataFrame) -> Locations | None:
    return reader.read(frame, quiet=True).locations if len(frame) else None


def _has_shapes(locations: Locations | None) -> bool:
    return locations is not None and locations.xy is None


def _number(number: int, tile: Tile) -> Answer:
    return np.full((len(tile.rows), 1), number), Counter()


def _post(sender: int, locations: Locations | None, tiles: Answer) -> Mail:
    if not locations:
        return {}
    return {(sender, tile): locations.take(rows) for tile, rows in by_label(tiles[0][:, 0])}


def _collect(tile: Tile, mail: Mail) -> Locations:
    by_sender = {sender: locations for (sender, _), locations in mail.items()}
    return _joined([by_sender[sender] for sender, _ in tile.sizes])


def _joined(parts: Sequence[Locations]) -> Locations:
    return Locations.of_shapes(np.concatenate([part.geometries for part in parts]), parts[0].crs)


def _sample(reader: LocationReader, share: float, frame: pd.DataFrame, y: Any) -> tuple[Locations, Any]:
    rows = reader.read(frame, quiet=True)
    some = sample(len(rows), int(np.ceil(share * len(rows))))
    return rows.locations.take(some), None if y is None else rows.select(np.asarray(y))[some]


def _twins(locations: Locations, layer: Layer) -> Layer:
    return layer._take(possible_twins(layer, locations)) if len(layer) else layer
