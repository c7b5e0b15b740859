"""A layer's shapes as `Outlines`: made ready for the globe, picked, joined, and made geometries again."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import shapely

from geovane._core.earth.crs import PLANAR, as_pyproj, unit_length
from geovane._core.earth.locations import Locations
from geovane._core.earth.outlines import Outlines, starts
from geovane._core.errors import RowError, check_state
from geovane._core.garbage import collector_paused
from geovane._core.threads import map_ranges
from geovane._kernels.layer_build import copy_rows
from geovane._kernels.segment import HOLE, LINE, POINT, SHELL

BATCH = 100_000  # Geometries handled at a time, which bounds the memory of the steps in between.
# No path may reach from a place to the far side of the globe, which would fold onto the place's plane.
_WIDEST_PART = 3_000_000.0


@lru_cache(maxsize=256)
def same_crs(first: str, second: str) -> bool:
    """Whether two spellings, such as a code and its WKT, name one system."""
    one, other = as_pyproj(first), as_pyproj(second)
    if first == second or one is None or other is None:
        return first == second
    return one.equals(other, ignore_axis_order=True) or (one.to_authority() or first) == other.to_authority()


def of_points(x: np.ndarray, y: np.ndarray) -> Outlines:
    steps = np.arange(len(x) + 1)
    return Outlines(np.column_stack([x, y]), steps, np.full(len(x), POINT, np.uint8), steps)


def outlines_of(locations: Locations) -> Outlines:
    return Outlines.of(locations.geometries) if locations.xy is None else of_points(*locations.xy)


def of_shapes(shapes: np.ndarray, bounds: np.ndarray, crs: str, longest: float = 500.0) -> Outlines:
    """Shapes with edges short enough to be straight in space too, and with continents cut into tiles."""
    tile, longest = (
        (np.inf, np.inf) if crs == PLANAR else np.array([_WIDEST_PART, longest]) / unit_length(crs)
    )
    sizes = np.maximum(bounds[:, 2] - bounds[:, 0], bounds[:, 3] - bounds[:, 1])
    if sizes.max(initial=0) > 100 * tile:
        raise ValueError(
            f"A shape in the layer is {sizes.max():.3g} units across, which is off the Earth in {crs:.40}. "
            "Is the crs right?"
        )

    def batch(start: int, stop: int) -> Outlines:
        some = shapes[start:stop].copy()
        outlines = Outlines.of(some)
        try:
            outlines.check_finite(outlines.xy)
        except RowError as error:
            raise RowError(start + error.row, error.problem) from None
        if len(wide := np.flatnonzero(sizes[start:stop] > tile)):
            some[wide] = [_cut(shape, tile) for shape in some[wide]]
            outlines = Outlines.of(some)
        return outlines.split_edges(longest) if 2 * sizes[start:stop].max() > longest else outlines

    def work(first: int, end: int) -> list[Outlines]:
        return [batch(start, min(start + BATCH, end)) for start in range(first, end, BATCH)]

    return join([batch for some in map_ranges(work, len(shapes), None, grain=16_000) for batch in some])


def _cut(shape: shapely.Geometry, tile: float) -> shapely.Geometry:
    pending = list(_parts(Outlines.of(np.array([shape])))[0])
    pieces = []
    while pending:
        part = pending.pop()
        west, south, east, north = part.bounds
        if part.is_empty or max(east - west, north - south) <= tile:
            pieces.append(part)
            continue
        # A cut at an irrational share of the way runs along no line of the data, which it would lose.
        x, y = west + (east - west) / math.sqrt(5), south + (north - south) / math.sqrt(5)
        west, south, east, north = west - 1, south - 1, east + 1, north + 1
        wide = east - west > north - south
        halves = (
            [(west, south, x, north), (x, south, east, north)]
            if wide
            else [(west, south, east, y), (west, y, east, north)]
        )
        valid = shapely.make_valid(part, method="structure")
        pending.extend(shapely.get_parts([shapely.clip_by_rect(valid, *half) for half in halves]))
    return shapely.GeometryCollection(pieces)


def join(batches: Sequence[Outlines]) -> Outlines:
    """The rows of several outlines, one after another."""
    if len(batches) < 2:
        return batches[0] if batches else of_points(np.empty(0), np.empty(0))
    return Outlines(
        np.concatenate([batch.xy for batch in batches]),
        starts(np.concatenate([np.diff(batch.path_starts) for batch in batches])),
        np.concatenate([batch.path_kinds for batch in batches]),
        starts(np.concatenate([np.diff(batch.row_starts) for batch in batches])),
    )


def blank(rows: int, paths: int, vertices: int, axes: int = 2) -> Outlines:
    """Room for a kernel to write outlines into."""
    return Outlines(
        np.zeros((vertices, axes)),
        np.zeros(paths + 1, np.int64),
        np.empty(paths, np.uint8),
        np.zeros(rows + 1, np.int64),
    )


def sizes_of(path_starts: np.ndarray, row_starts: np.ndarray, rows: np.ndarray) -> tuple[int, int, int]:
    """How many rows, paths and vertices some rows hold."""
    first, end = row_starts[rows], row_starts[rows + 1]
    return len(rows), int((end - first).sum()), int((path_starts[end] - path_starts[first]).sum())


def take(outlines: Outlines, rows: np.ndarray) -> Outlines:
    taken = blank(*sizes_of(outlines.path_starts, outlines.row_starts, rows))
    copy_rows(outlines.arrays, rows, taken.arrays)
    return taken


def are_runs(offsets: np.ndarray, total: int, least: int = 1) -> bool:
    """Whether offsets cut `total` items into runs of at least `least`."""
    return bool(
        offsets.dtype == np.int64
        and offsets.ndim == 1
        and len(offsets)
        and offsets[0] == 0
        and offsets[-1] == total
        and (offsets[1:] > offsets[:-1] if least else offsets[1:] >= offsets[:-1]).all()
    )


def check(outlines: Outlines) -> None:
    xy, path_starts, path_kinds, row_starts = outlines.arrays
    check_state(
        xy.dtype == np.float64
        and xy.shape[1:] == (2,)
        and np.isfinite(xy).all()
        and are_runs(path_starts, len(xy))
        and path_kinds.dtype == np.uint8
        and path_kinds.shape == (len(path_starts) - 1,)
        and path_kinds.max(initial=0) <= HOLE
        and are_runs(row_starts, len(path_kinds)),
        "a layer's outlines",
    )


def _parts(outlines: Outlines) -> tuple[np.ndarray, np.ndarray]:
    """Each point, line and polygon as a geometry, and the row that it belongs to."""
    xy, path_starts, kinds, row_starts = outlines.arrays
    sizes = np.diff(path_starts)
    paths = np.empty(len(kinds), object)
    paths[kinds == POINT] = shapely.points(xy[path_starts[:-1][kinds == POINT]])
    for chosen, make in ((kinds == LINE, shapely.linestrings), (kinds >= SHELL, shapely.linearrings)):
        if chosen.any():
            owners = np.repeat(np.arange(np.count_nonzero(chosen)), sizes[chosen])
            paths[chosen] = make(xy[np.repeat(chosen, sizes)], indices=owners)
    if (rings := kinds >= SHELL).any():
        paths[kinds == SHELL] = shapely.polygons(paths[rings], indices=np.cumsum(kinds[rings] == SHELL) - 1)
    return paths[kinds != HOLE], np.repeat(np.arange(len(outlines)), np.diff(row_starts))[kinds != HOLE]


@collector_paused()
def to_shapes(outlines: Outlines) -> np.ndarray:
    parts, rows = _parts(outlines)
    if len(parts) == len(outlines):
        return parts
    firsts = np.searchsorted(rows, np.arange(len(outlines)))
    shapes, dimensions = parts[firsts], shapely.get_dimensions(parts)
    mixed = np.minimum.reduceat(dimensions, firsts) != np.maximum.reduceat(dimensions, firsts)
    maker = np.where(np.bincount(rows)[rows] > 1, np.where(mixed[rows], 3, dimensions), -1)
    makers = shapely.multipoints, shapely.multilinestrings, shapely.multipolygons, shapely.geometrycollections
    for number, make in enumerate(makers):
        if (chosen := maker == number).any():
            make(parts[chosen], indices=rows[chosen], out=shapes)
    return shapes
