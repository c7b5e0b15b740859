"""Shapes placed in space, where one kernel measures drawings, towns and the globe alike."""

import math
from dataclasses import replace

import numpy as np

from geovane._core.arrays import kernel_array
from geovane._core.earth.crs import PLANAR, WGS84, is_geographic, reproject, unit_length
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Pair
from geovane._core.earth.outlines import Outlines
from geovane._kernels.boxes import row_boxes
from geovane._kernels.earth import ECCENTRICITY_SQUARED, EQUATORIAL_RADIUS
from geovane._kernels.interior import inside, shallow_pairs
from geovane._kernels.pose import own_maps
from geovane._kernels.proximity import BLOCK, chords_to_arcs, search_rows, sweep_rows
from geovane._kernels.segment import SHELL

DRAWING = LocalFrame(0.0, 0.0, True)
# An outline wider than this may enclose more of the globe than the box around it suggests.
_HUGE = 5_000_000.0
_MOST_SWEPT = 400  # Beyond this many vertices, searching a tree beats visiting every segment.
# The ways to measure a row. Each has a kernel of its own, which is compiled only if a row needs it.
_SWEEP_FLOAT32, _SWEEP_FLOAT64, _SEARCH = range(3)


class PlacedShapes:
    """Outlines in `crs`, with their vertices in the space of `frame`.

    Distances are right to about 1e-5 of `scale`. Whether a point is inside a polygon is decided in the
    polygon's own CRS, where its edges are straight and neither a pole nor the antimeridian tears it.
    """

    def __init__(self, outlines: Outlines, crs: str, frame: LocalFrame, scale: float) -> None:
        self.outlines, self.crs, self.frame = outlines, crs, frame
        # An edge of length L leaves the ground, and its course, by about L² / 8R.
        self.pieces, x, y = follow_edges(outlines, crs, longest=max(16 * math.sqrt(scale), 10))
        self.vertices = frame.space(x, y, 1)
        self.firsts = self.pieces.path_starts[self.pieces.row_starts]
        low, high = row_boxes(self.vertices, self.firsts)
        spans = np.sqrt(((high - low) ** 2).sum(axis=0))
        self.huge = (spans > _HUGE) & (not frame.planar)
        sweeps = np.where(spans < 16 * scale, _SWEEP_FLOAT32, _SWEEP_FLOAT64)
        self._ways = np.where(np.diff(self.firsts) > _MOST_SWEPT, _SEARCH, sweeps)
        self.has_area = np.logical_or.reduceat(outlines.path_kinds == SHELL, outlines.row_starts[:-1])
        # No point inside a row is further than this from its outline.
        self._depths = np.where(self.huge & self.has_area, np.inf, 0.6 * spans * self.has_area).astype(
            np.float32
        )

    def __len__(self) -> int:
        return len(self.outlines)

    def distances(
        self,
        rows: np.ndarray,
        pair_starts: np.ndarray,
        points: np.ndarray,
        first_points: np.ndarray | None = None,
    ) -> np.ndarray:
        """From each of `rows` to a run of `points`, which by default follows the last row's. Inside is 0."""
        first_points = pair_starts[:-1] if first_points is None else first_points
        out = self._to_outlines(
            np.column_stack([rows, first_points, pair_starts[:-1], pair_starts[1:]]), points
        )
        if not self.has_area[rows].any():
            return out
        starts, pairs, chosen = shallow_pairs(out, pair_starts, self._depths[rows], first_points)
        if not len(pairs):
            return out
        if len(pairs) > points.shape[1]:
            x, y = (axis[chosen] for axis in coordinates(self.frame, points, self.crs))
        else:
            x, y = coordinates(self.frame, points[:, chosen], self.crs)
        out[pairs[self._contain(rows, starts, x, y)]] = 0
        return out

    def _to_outlines(self, runs: np.ndarray, points: np.ndarray) -> np.ndarray:
        out, ways = np.empty(runs[-1, 3] if len(runs) else 0, np.float32), self._ways[runs[:, 0]]
        shapes = self.vertices, self.pieces.path_starts, self.pieces.row_starts
        for way in np.flatnonzero(np.bincount(ways)):
            if way == _SEARCH:
                search_rows(shapes, runs[ways == way], points, out)
            else:
                room = np.zeros(5 * BLOCK, np.float32 if way == _SWEEP_FLOAT32 else np.float64)
                sweep_rows(shapes, runs[ways == way], points, out, room)
        if not self.frame.planar:
            chords_to_arcs(out)
        return out

    def _contain(self, rows: np.ndarray, starts: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Whether the polygons of each of `rows` hold its run of points, which are in the shapes' CRS."""
        x, y = kernel_array(x), kernel_array(y)
        found = inside(*self.outlines.arrays, rows, starts, x, y)
        if len(x) and is_geographic(self.crs) and np.abs(self.outlines.xy[:, 0]).max() > 180:
            found |= inside(*self.outlines.arrays, rows, starts, x - np.copysign(360, x), y)
        return found


def follow_edges(outlines: Outlines, crs: str, longest: float) -> tuple[Outlines, np.ndarray, np.ndarray]:
    """Outlines with edges of about `longest` metres at most, and their longitudes and latitudes.

    A drawing keeps its edges and its x and y.
    """
    outlines.check_finite(outlines.xy)
    if crs == PLANAR:
        return outlines, outlines.xy[:, 0], outlines.xy[:, 1]
    pieces = outlines.split_edges(longest / unit_length(crs))
    lon, lat = reproject(kernel_array(pieces.xy[:, 0]), kernel_array(pieces.xy[:, 1]), crs, WGS84)
    pieces.check_finite(lon + lat)
    return pieces, lon, lat


def on_own_maps(outlines: Outlines, crs: str) -> tuple[Outlines, np.ndarray, np.ndarray]:
    """Each shape in metres east and north of its own middle, and the vertices' longitudes and latitudes."""
    pieces, x, y = follow_edges(outlines, crs, longest=10_000)
    moved = (x, y) if crs == PLANAR else own_maps(x, y, pieces.path_starts[pieces.row_starts])
    return replace(pieces, xy=np.column_stack(moved)), x, y


def coordinates(frame: LocalFrame, points: np.ndarray, crs: str) -> Pair:
    """Undo `frame.space`: points on the ground, as x and y in `crs`."""
    if frame.planar or not points.size:
        return points[0] + frame.x, points[1] + frame.y
    sin_lat, cos_lat = math.sin(math.radians(frame.y)), math.cos(math.radians(frame.y))
    normal = EQUATORIAL_RADIUS / math.sqrt(1 - ECCENTRICITY_SQUARED * sin_lat**2)
    east, north, up = points
    outward = (normal + up) * cos_lat - north * sin_lat
    axial = (normal * (1 - ECCENTRICITY_SQUARED) + up) * sin_lat + north * cos_lat
    lon = (frame.x + np.degrees(np.arctan2(east, outward)) + 180) % 360 - 180
    lat = np.degrees(np.arctan2(axial, np.hypot(east, outward) * (1 - ECCENTRICITY_SQUARED)))
    return reproject(lon, lat, WGS84, crs)
