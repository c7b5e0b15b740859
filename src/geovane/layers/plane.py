"""Rows and a layer's objects on one map, where their edges are straight and can be overlaid."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyproj

from geovane._core.arrays import kernel_view
from geovane._core.earth.crs import PLANAR, WGS84, is_geographic, to_lonlat, unit_length
from geovane._core.earth.outlines import Outlines
from geovane._core.threads import map_ranges
from geovane._kernels.cover import MOST_CUTS, MOST_LINES, Samples
from geovane._kernels.earth import ECCENTRICITY_SQUARED, EQUATORIAL_RADIUS
from geovane._kernels.intersection import Room
from geovane._kernels.layer_build import place_on_earth
from geovane._kernels.plane import RUN, Blocks, Shapes, describe
from geovane._kernels.segment import LINE
from geovane.layers.geometry import same_crs
from geovane.layers.index import curve_order, lonlat_of
from geovane.layers.repair import path_arrays, valid_polygons, within_180

# Square metres in a unit of area on the map of longitude and latitude.
SQUARE_DEGREE = np.radians(EQUATORIAL_RADIUS) ** 2 * (1 - ECCENTRICITY_SQUARED)
_TOUCHING = 1e-6  # Metres. Reprojecting a vertex and back moves it by less.
_UNEVEN = 0.005  # The most that a projection's scale of areas may vary over a layer.
_INSIDE_OUT = np.array([np.inf, np.inf, -np.inf, -np.inf])


class PlaneIndex(NamedTuple):
    """A layer's shapes on a map, and the boxes that find those in a window."""

    shapes: Shapes
    order: np.ndarray
    boxes: np.ndarray
    blocks: Blocks

    @classmethod
    def build(cls, outlines: Outlines, crs: str, plane: str, n_jobs: int | None) -> "PlaneIndex":
        if moved := not same_crs(crs, plane):
            outlines = replace(outlines, xy=np.column_stack(lonlat_of(outlines.xy, crs)))
        shapes = as_shapes(outlines, plane, moved, n_jobs)
        west, south, east, north = shapes.boxes.T
        size = np.maximum(east - west, north - south)
        # A forest among houses would swell their block, so objects of a size go together.
        spacing = max(np.ptp(west), np.ptp(south)) / np.sqrt(len(size)) if len(size) else 0.0
        tiers = np.searchsorted(spacing * np.array([1, 8, 64]), size)
        order = curve_order((west + east) / 2, (south + north) / 2, tiers)
        boxes = shapes.boxes.take(order, axis=0)
        return cls(shapes, order, boxes, _blocks(_joined(boxes, RUN)))


def common_plane(first: str, second: str, bounds: tuple[float, ...]) -> str:
    """The CRS that both are in, if its areas are even within `bounds`; or else longitude and latitude.

    In their own CRS, shapes that touch still do: reprojection would bend the edges that vertices lie on.
    """
    if first == PLANAR or (same_crs(first, second) and not is_geographic(first) and _is_even(first, bounds)):
        return first
    return WGS84


@lru_cache(maxsize=64)
def _is_even(crs: str, bounds: tuple[float, ...]) -> bool:
    x, y = np.meshgrid(np.linspace(bounds[0], bounds[2], 5), np.linspace(bounds[1], bounds[3], 5))
    scale = np.array(pyproj.Proj(crs).get_factors(*to_lonlat(x.ravel(), y.ravel(), crs)).areal_scale)
    return bool(np.isfinite(scale).all() and np.ptp(scale) < _UNEVEN * scale.min())


def on_plane(outlines: Outlines, crs: str, plane: str) -> Shapes:
    """Rows in `crs` as valid shapes in `plane`."""
    outlines.check_finite(outlines.xy)
    if moved := not same_crs(crs, plane):
        outlines = outlines.to_crs(crs, plane, longest=200)  # Such an edge bends by about a millimetre.
        outlines.check_finite(outlines.xy)
    elif plane != PLANAR:
        outlines = outlines.split_edges(10_000 / unit_length(plane))  # Along which the scale is even.
    return as_shapes(outlines, plane, continuous=moved)


def as_shapes(outlines: Outlines, plane: str, continuous: bool, n_jobs: int | None = 1) -> Shapes:
    """Outlines with short edges, in `plane` already. If `continuous`, they may jump from 180° to -180°."""
    if plane == WGS84:
        outlines = within_180(outlines, continuous)
    outlines = valid_polygons(outlines)
    xy, rows = kernel_view(outlines.xy), len(outlines)
    runs = np.tile(_INSIDE_OUT, (len(xy) // RUN + 1, 1))
    # A drawing has no known unit, so there only the size of its numbers tells rounding from a gap.
    touching = 1e-13 * np.abs(xy).max(initial=1e-100) if plane == PLANAR else _TOUCHING / unit_length(plane)
    shapes = Shapes(
        plane == WGS84,
        float(touching),
        xy,
        np.empty(len(xy), np.int8),
        _line_lengths(outlines, plane, n_jobs),
        outlines.path_starts[outlines.row_starts],
        np.tile(_INSIDE_OUT, (rows, 1)),
        np.zeros((rows, 3)),
        _blocks(runs[:1]),
    )
    describe(shapes, *path_arrays(outlines), runs)
    return shapes._replace(blocks=_blocks(runs))


def _line_lengths(outlines: Outlines, crs: str, n_jobs: int | None) -> np.ndarray:
    """Metres from each vertex of a line to the next."""
    lengths = np.zeros(len(outlines.xy))
    chosen = np.flatnonzero(np.repeat(outlines.path_kinds == LINE, np.diff(outlines.path_starts)))

    def measure(start: int, stop: int) -> None:
        points = outlines.xy.take(chosen[start : stop + 1], axis=0)
        if crs != PLANAR:
            lon, lat = lonlat_of(points, crs)
            place_on_earth(lon, lat, points := np.empty((len(lon), 3)))
        edges = np.diff(points, axis=0)
        lengths[chosen[start:stop]] = np.sqrt(np.einsum("ij,ij->i", edges, edges))

    if len(chosen):
        map_ranges(measure, len(chosen) - 1, n_jobs, grain=20_000)
    return lengths


def _joined(boxes: np.ndarray, count: int) -> np.ndarray:
    """The box around each `count` consecutive boxes."""
    joined = np.tile(_INSIDE_OUT, (len(boxes) // count + 1, 1))
    for offset in range(count):
        some = boxes[offset::count]
        for side, outermost in enumerate([np.minimum, np.minimum, np.maximum, np.maximum]):
            outermost(joined[: len(some), side], some[:, side], out=joined[: len(some), side])
    return joined


def _blocks(runs: np.ndarray) -> Blocks:
    levels = [runs]
    while len(levels[-1]) > 1:
        levels.append(_joined(levels[-1], 4))
    return Blocks(np.concatenate(levels), np.cumsum([0, *map(len, levels)]))


def working_memory(*shapes: Shapes, stretches: int = 1) -> tuple[Room, Samples]:
    """What one thread needs to overlay these shapes."""
    most = 1 + max(int(np.diff(some.firsts).max(initial=0)) for some in shapes)
    edges = np.empty((2, most), np.int64)
    room = Room(edges[0], edges[1], np.empty((4 * most, 3)), np.empty((stretches, 3)), np.zeros(1, np.int64))
    lines, runs = np.empty((MOST_LINES, 3)), np.empty((MOST_LINES, 65, 2))
    return room, Samples(lines, runs, np.empty(MOST_LINES, np.uint64), np.empty((MOST_CUTS + 3, 2)))
