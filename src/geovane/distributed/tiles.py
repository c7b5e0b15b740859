"""Cutting space into tiles of about equal work, and bringing each tile's rows together.

Tiles are boxes in three dimensions, so the antimeridian and the poles are no special case. No result depends
on where they are cut: whatever lies within reach of a tile's rows is sent to it.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from distributed import default_client

from geovane._core.earth.local_frame import LocalFrame
from geovane._core.errors import RowCounts
from geovane.distributed.exchange import Address, Mail, columns, regroup, send_back
from geovane.distributed.places import FIT_SAMPLE, Located, Places
from geovane.distributed.tasks import Later, fetch, keep, later

FEWEST_ROWS, MOST_ROWS = 50_000, 1_000_000  # For a tile.
_SAMPLES_PER_TILE = 256

# One encoder's features for a partition or a tile, and the rows that it counted for each warning.
Answer = tuple[np.ndarray, RowCounts]


def tile_rows(rows: int) -> int:
    """The size of tile that keeps every thread of the cluster busy."""
    threads = max(1, sum(default_client().nthreads().values()))
    return min(max(rows // (4 * threads), FEWEST_ROWS), MOST_ROWS)


def sample_size(tiles: float) -> int:
    return max(FIT_SAMPLE, math.ceil(_SAMPLES_PER_TILE * tiles))


@dataclass(frozen=True)
class Cut:
    """A plane across one axis. Each side is cut again, or is one tile."""

    axis: int
    at: float
    sides: tuple["Cut | None", "Cut | None"]
    tiles: int

    @classmethod
    def of(cls, xyz: np.ndarray, weights: np.ndarray) -> "Cut | None":
        """Cuts that leave about a unit of weight in each tile, so a city gets many and an ocean one."""
        tiles = math.ceil(weights.sum() - 0.05)
        if tiles < 2 or not np.ptp(xyz, axis=1).any():
            return None
        # Going by the middle half keeps a far outlier from slicing a city into slivers.
        spread = np.diff(np.quantile(xyz, [0.25, 0.75], axis=1), axis=0)[0]
        axis = int(np.argmax(spread if spread.any() else np.ptp(xyz, axis=1)))
        at = np.quantile(xyz[axis], tiles // 2 / tiles, weights=weights, method="inverted_cdf")
        at = max(at, np.nextafter(xyz[axis].min(), np.inf))
        low, high = (cls.of(xyz[:, side], weights[side]) for side in (xyz[axis] < at, xyz[axis] >= at))
        return cls(axis, float(at), (low, high), _count(low) + _count(high))


class Tile(NamedTuple):
    """Rows of several partitions: their positions there, and east, north and up, then perhaps more."""

    sizes: dict[Address, int]
    rows: np.ndarray
    coordinates: np.ndarray


@dataclass(frozen=True)
class Tiles:
    """A table's places by tile, kept on the workers."""

    frame: LocalFrame
    parts: list[Later]
    boxes: np.ndarray  # For each tile, the least and the greatest east, north and up of its rows.
    addresses: list[list[Address]]
    partitions: int

    @classmethod
    def of(
        cls,
        places: Places,
        frame: LocalFrame,
        cut: Cut | None,
        size: int,
        points: bool,
        labels: Sequence[Later | None] | None = None,
    ) -> "Tiles":
        """The tiles that hold any of the places. With `points` they keep x and y; then any `labels`."""
        route = partial(_route, frame, cut, points)
        # Rows at one address can't be cut apart in space, so they are parted by where they came from.
        each = enumerate(zip(places.parts, labels or [None] * len(places.parts), strict=True))
        groups = regroup([later(route, at, *pair) for at, pair in each], 2 * size)
        parts = keep(later(_tile, group.mail) for group in groups)
        boxes = np.reshape(fetch(_box, parts), (-1, 2, 3))
        return cls(frame, parts, boxes, [group.addresses for group in groups], len(places.parts))

    def by_partition(self, answers: Sequence[Later], width: int) -> list[Later]:
        """From an `Answer` for each tile, one for each partition's rows that have a location."""
        mail = [later(_address, tile, answer) for tile, answer in zip(self.parts, answers, strict=True)]
        return [later(_in_order, some, width) for some in send_back(mail, self.addresses, self.partitions)]


def gaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The shortest line from each of the (n, 2, 3) boxes to one other."""
    apart = np.maximum(np.maximum(boxes[:, 0] - box[1], box[0] - boxes[:, 1]), 0)
    return np.sqrt(np.einsum("ij,ij->i", apart, apart))


def with_slack(reach: float | np.ndarray) -> float | np.ndarray:
    """A reach that rounding, the Earth's flattening and the edge of a circle can't escape."""
    return reach * 1.01 + 1e-5


def _count(cut: Cut | None) -> int:
    return 1 if cut is None else cut.tiles


def _leaves(
    cut: Cut | None, xyz: np.ndarray, rows: np.ndarray, first: int
) -> Iterator[tuple[int, np.ndarray]]:
    if not len(rows):
        return
    if cut is None:
        yield first, rows
        return
    low = xyz[cut.axis].take(rows) < cut.at
    yield from _leaves(cut.sides[0], xyz, rows.compress(low), first)
    yield from _leaves(cut.sides[1], xyz, rows.compress(~low), first + _count(cut.sides[0]))


def _route(
    frame: LocalFrame, cut: Cut | None, points: bool, number: int, part: Located, labels: np.ndarray | None
) -> Mail:
    xyz = frame.space(*part.locations.points)
    more = [*((part.x, part.y) if points else ()), *(() if labels is None else [labels[part.present]])]
    coordinates = np.vstack([xyz, *more]) if more else xyz
    return {
        (number, tile): (rows.astype(np.uint32), coordinates.take(rows, axis=1))
        for tile, rows in _leaves(cut, xyz, np.arange(len(part.x)), 0)
    }


def _tile(mail: Mail) -> Tile:
    return Tile({address: len(rows) for address, (rows, _) in mail.items()}, *columns(mail))


def _box(tile: Tile) -> np.ndarray:
    return np.array([tile.coordinates[:3].min(axis=1), tile.coordinates[:3].max(axis=1)])


def _address(tile: Tile, answer: Answer) -> Mail:
    (features, counts), mail, start = answer, {}, 0
    for address, size in tile.sizes.items():
        these = slice(start, start + size)
        # The first chunk carries the whole tile's counts, since only their total is told.
        mail[address] = tile.rows[these].copy(), features[these].copy(), Counter() if start else counts
        start += size
    return mail


def _in_order(mail: Mail, width: int) -> Answer:
    chunks = list(mail.values())
    rows = sum(len(positions) for positions, _, _ in chunks)
    features = np.empty((rows, width), chunks[0][1].dtype if chunks else np.float32)
    for positions, values, _ in chunks:
        features[positions] = values
    return features, sum((counts for _, _, counts in chunks), Counter())
