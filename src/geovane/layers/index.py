"""The index that finds a layer's objects around a place."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geovane._core.earth.crs import PLANAR, to_lonlat, unit_length
from geovane._core.earth.outlines import Outlines, starts
from geovane._core.threads import map_ranges
from geovane._kernels.boxes import row_boxes
from geovane._kernels.layer_build import (
    ROW_BITS,
    copy_rows,
    curve_keys,
    enclose,
    measure_lines,
    place_on_earth,
)
from geovane._kernels.layer_nearest import RUN
from geovane._kernels.layer_search import BLOCK, Forest, Scene, Scratch, Wires
from geovane._kernels.segment import HOLE, POINT
from geovane.layers.geometry import blank

_BRANCHES = 8
STACK = 32 * _BRANCHES
_SMALL_OBJECT = 128.0  # Metres.
_MANY_PATHS = 64
_CHUNK = 1 << 16


@dataclass(frozen=True)
class LayerIndex:
    """Objects laid out for kernels, which know each by its position in `order`."""

    scene: Scene
    order: np.ndarray
    most_vertices: int

    @classmethod
    def build(cls, outlines: Outlines, crs: str, n_jobs: int | None = None) -> "LayerIndex":
        on_earth = crs != PLANAR
        order = _object_order(outlines, crs)
        if len(outlines.xy) == len(outlines):
            return cls._of_points(outlines, crs, order, n_jobs)
        xyz, path_starts, path_kinds, row_starts = arrays = blank(
            len(order), len(outlines.path_kinds), len(outlines.xy), axes=3
        ).arrays
        copy_rows(outlines.arrays, order, arrays)
        for row in np.flatnonzero(np.diff(row_starts) > _MANY_PATHS):
            first, end = row_starts[row : row + 2]
            _order_parts(xyz, path_starts[first : end + 1], path_kinds[first:end])
        if on_earth:
            map_ranges(lambda a, b: _place(xyz[a:b], crs, xyz[a:b]), len(xyz), n_jobs, grain=_CHUNK)
        firsts = path_starts[row_starts]
        balls = _balls(xyz, firsts[:-1], firsts[1:], on_earth, n_jobs)
        most_vertices = int(np.diff(firsts).max(initial=0))
        tree = build_forest(balls, np.array([len(balls)]), leaf_size=16)
        blocks = _blocks(xyz, most_vertices)
        scene = Scene(on_earth, xyz, path_starts, path_kinds, row_starts, balls, tree, *blocks)
        return cls(scene, order, most_vertices)

    @classmethod
    def _of_points(cls, outlines: Outlines, crs: str, order: np.ndarray, n_jobs: int | None) -> "LayerIndex":
        """The same for points, which are their own paths and the centres of their own balls."""
        balls, steps = np.zeros((len(order), 4)), np.arange(len(order) + 1)

        def work(start: int, stop: int) -> None:
            points = outlines.xy.take(order[start:stop], axis=0)
            if crs == PLANAR:
                balls[start:stop, :2] = points
            else:
                _place(points, crs, balls[start:stop])

        map_ranges(work, len(order), n_jobs, grain=_CHUNK // 2)
        tree = build_forest(balls, np.array([len(balls)]), leaf_size=16)
        kinds = np.full(len(order), POINT, np.uint8)
        return cls(
            Scene(crs != PLANAR, balls, steps, kinds, steps, balls, tree, *_blocks(balls, 1)), order, 1
        )

    @cached_property
    def line_lengths(self) -> np.ndarray:
        """The length of each object's lines, or NaN if it has polygons."""
        lengths = np.empty(len(self.order))
        measure_lines(*self.scene[1:5], lengths)
        return lengths

    @cached_property
    def wires(self) -> Wires:
        joined = np.ones(len(self.scene.xyz), bool)
        joined[self.scene.path_starts[1:] - 1] = False
        return Wires(self.scene, joined, self.order)

    def in_order(self, numbers: np.ndarray) -> np.ndarray:
        """From a number for each of the layer's objects, or none at all, the same in the index's order."""
        return numbers[self.order] if len(numbers) else numbers

    def scratch(self, owners: np.ndarray | None = None) -> Scratch:
        """One thread's working memory. `owners` numbers the objects, for places to skip their own."""
        objects, vertices = len(self.order) + STACK, self.most_vertices + 1
        return Scratch(
            np.empty(STACK, np.int64),
            np.empty(objects, np.uint32),
            np.empty(objects),
            np.empty(objects),
            np.empty((vertices, 2)),
            np.zeros(vertices, np.int64),
            np.empty(vertices, np.uint8),
            np.empty((4, RUN + 8)),
            np.empty(RUN, np.int64),
            np.full(1, -1),
            np.empty(0, np.int64) if owners is None else owners,
        )


def curve_order(x: np.ndarray, y: np.ndarray, tiers: np.ndarray | None = None) -> np.ndarray:
    """The order that keeps points close to their neighbours, within each of up to four tiers."""
    if len(x) < 2:
        return np.arange(len(x))
    west, south = x.min(), y.min()
    keys = np.empty(len(x), np.int64)
    curve_keys(x, y, west, south, max(x.max() - west, y.max() - south) or 1.0, keys)
    if tiers is not None:
        keys |= tiers << (32 + ROW_BITS)
    keys.sort()
    keys &= (1 << ROW_BITS) - 1
    return keys


def _object_order(outlines: Outlines, crs: str) -> np.ndarray:
    if len(outlines.xy) == len(outlines):
        return curve_order(outlines.xy[:, 0].copy(), outlines.xy[:, 1].copy())
    low, high = row_boxes(outlines.xy.T, outlines.path_starts[outlines.row_starts])
    (x, y), size = (low + high) / 2, np.maximum(*(high - low))
    # A forest among houses would swell their leaf of the tree, so objects of a size go together.
    spacing = max(np.ptp(x), np.ptp(y)) / math.sqrt(len(x))
    small = spacing if crs == PLANAR else min(spacing, _SMALL_OBJECT / unit_length(crs))
    return curve_order(x, y, np.searchsorted(small * np.array([1, 8, 64]), size))


def _order_parts(xyz: np.ndarray, path_starts: np.ndarray, path_kinds: np.ndarray) -> None:
    """Put one object's parts in the order of the curve, in place, so that a search can leap over most."""
    # A hole takes its shell's position, and so stays behind it.
    owners = np.maximum.accumulate(np.where(path_kinds == HOLE, 0, np.arange(len(path_kinds))))
    order = curve_order(xyz[path_starts[owners], 0], xyz[path_starts[owners], 1])
    sizes = np.diff(path_starts)[order]
    moved = path_starts[0] + starts(sizes)
    vertices = np.arange(moved[0], moved[-1])
    xyz[vertices] = xyz[vertices + np.repeat(path_starts[order] - moved[:-1], sizes)]
    path_starts[:], path_kinds[:] = moved, path_kinds[order]


def _place(xy: np.ndarray, crs: str, xyz: np.ndarray) -> None:
    """Turn x and y, in the first two columns, into points in space."""
    for start in range(0, len(xyz), _CHUNK):
        place_on_earth(*lonlat_of(xy[start : start + _CHUNK], crs), xyz[start : start + _CHUNK])


def lonlat_of(xy: np.ndarray, crs: str) -> tuple[np.ndarray, np.ndarray]:
    """A layer's vertices in WGS 84."""
    lon, lat = to_lonlat(xy[:, 0].copy(), xy[:, 1].copy(), crs)
    if not np.isfinite(lon.sum() + lat.sum()):
        x, y = xy[np.argmin(np.isfinite(lon + lat)), :2]
        raise ValueError(
            f"The layer has the coordinates ({x:.10g}, {y:.10g}), which are off the Earth in {crs:.40}. "
            "Is its crs right?"
        )
    return lon, lat


def _balls(
    things: np.ndarray, firsts: np.ndarray, ends: np.ndarray, on_earth: bool = False, n_jobs: int | None = 1
) -> np.ndarray:
    balls = np.empty((len(firsts), 4))
    map_ranges(
        lambda a, b: enclose(things, firsts[a:b], ends[a:b], on_earth, balls[a:b]), len(balls), n_jobs, 20_000
    )
    return balls


def _blocks(xyz: np.ndarray, most_vertices: int) -> tuple[np.ndarray, np.ndarray]:
    """Balls around runs of `BLOCK` edges, then around fours of those, for as long as an object has one."""
    firsts = np.arange(0, len(xyz) - BLOCK if most_vertices > BLOCK else 0, BLOCK)
    levels = [_balls(xyz, firsts, firsts + BLOCK + 1)]
    while BLOCK * 4 ** len(levels) < most_vertices:
        firsts = np.arange(0, len(levels[-1]) - 3, 4)
        levels.append(_balls(levels[-1], firsts, firsts + 4))
    return np.concatenate(levels), starts(np.array([len(level) for level in levels]))


def build_forest(balls: np.ndarray, sizes: np.ndarray, leaf_size: int) -> Forest:
    """One tree over each of the consecutive runs of `balls` that `sizes` measures."""
    levels: list[np.ndarray] = []
    children = []
    roots, branches, below, made = np.full(len(sizes), -1), leaf_size, 0, 0
    while not levels or (sizes > 1).any():
        child_starts, sizes = starts(sizes), -(-sizes // branches)
        tree, node_starts = np.repeat(np.arange(len(sizes)), sizes), starts(sizes)
        firsts = child_starts[tree] + branches * (np.arange(len(tree)) - node_starts[tree])
        ends = np.minimum(firsts + branches, child_starts[tree + 1])
        balls = balls if branches == 1 else _balls(balls, firsts, ends)
        levels.append(balls)
        children.append(np.column_stack([firsts, ends]) + below)
        roots = np.where((roots < 0) & (sizes == 1), made + node_starts[:-1], roots)
        branches, below, made = _BRANCHES, made, made + len(balls)
    return Forest(np.concatenate(levels), np.concatenate(children).astype(np.uint32), len(levels[0]), roots)
