"""Sets of reference points: a grid that is never written out, or a list.

For sparse output, each finds the blocks of its points that may be within reach of each shape. It splits big
blocks and drops those whose centre is too far, so the work follows the shape and not the box around it.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.earth.crs import WGS84
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.outlines import starts
from geovane._core.errors import check_state
from geovane._core.memory import memory_limit
from geovane._kernels.boxes import row_boxes
from geovane._kernels.earth import MEAN_RADIUS, unroll
from geovane._kernels.grid import roll, window_points
from geovane.layers.index import curve_order
from geovane.shapes.space import PlacedShapes, coordinates

MAX_COLUMNS = 2_000_000_000
MAX_LISTED = 10_000_000
_WINDOW = 1024  # A window of more points is worth splitting.
_FAN = 8

Blocks = tuple[np.ndarray, np.ndarray, np.ndarray]  # The row, description and size of each block.


@saved("reference-grid")
@dataclass(frozen=True)
class Grid:
    """Points in rows from south to north, on the map of `frame` turned anticlockwise by `turn` degrees."""

    frame: LocalFrame
    turn: float
    x0: float
    y0: float
    step: float
    width: int
    height: int
    hexagonal: bool = False

    def __post_init__(self) -> None:
        sizes = (self.width, self.height)
        check_state(all(isinstance(size, int) and size > 0 for size in sizes), "a grid")
        check_state(len(self) <= MAX_COLUMNS and self.step > 0, "a grid")
        check_state(math.isfinite(self.x0 + self.y0 + self.step + self.turn), "a grid")

    def __len__(self) -> int:
        return self.width * self.height

    @property
    def row_step(self) -> float:
        return self.step * math.sqrt(0.75) if self.hexagonal else self.step

    @cached_property
    def points(self) -> np.ndarray:
        """Every point, in space."""
        return self.expand(np.array([[0, 0, self.width, self.height]]), len(self))[1]

    def take(self, columns: np.ndarray) -> np.ndarray:
        """The points with these numbers, in space."""
        j, i = np.divmod(columns.astype(np.int64), self.width)
        return self.expand(np.column_stack([i, j, i + 1, j + 1]), len(columns))[1]

    def expand(self, windows: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the `size` points in windows, and their places in space."""
        columns, points = np.empty(size, np.int32), np.zeros((3, size))
        stagger = self.step / 2 * self.hexagonal
        window_points(
            windows, self.width, self.x0, self.y0, self.step, self.row_step, stagger, columns, points
        )
        return columns, self._lift(points)

    def near(self, shapes: PlacedShapes, reach: float) -> Blocks:
        """Windows of (first column, first row, end column, end row) that hold every point within reach."""
        rows, windows = np.arange(len(shapes)), self._windows(shapes, reach)
        while True:
            sizes = (windows[:, 2] - windows[:, 0]) * (windows[:, 3] - windows[:, 1])
            big = sizes > _WINDOW
            if not big.any():
                order = np.flatnonzero(sizes)[np.argsort(rows[sizes > 0], kind="stable")]
                return rows[order], windows[order], sizes[order]
            part_rows, parts = np.repeat(rows[big], 4), _quarters(windows[big])
            spans = parts[:, 2:] - parts[:, :2]
            centres = np.zeros((3, len(parts)))
            steps = self.step, self.row_step
            centres[:2] = ((parts[:, :2] + (spans - 1) / 2) * steps + (self.x0, self.y0)).T
            radii = np.hypot(*(spans * steps).T) * 0.51 + self.step
            kept = _reachable(shapes, part_rows, self._lift(centres), radii, spans.prod(axis=1), reach)
            rows = np.concatenate([rows[~big], part_rows[kept]])
            windows = np.concatenate([windows[~big], parts[kept]])

    def _windows(self, shapes: PlacedShapes, reach: float) -> np.ndarray:
        xy = to_map(self.frame, self.turn, shapes.vertices)
        low, high = row_boxes(xy, shapes.firsts)
        margin = np.where(shapes.huge, np.inf, reach * self._stretch(reach))
        origin, steps = np.array([[self.x0], [self.y0]]), np.array([[self.step], [self.row_step]])
        first = np.ceil((low - margin - origin) / steps - [[0.5 * self.hexagonal], [0]])
        end = np.floor((high + margin - origin) / steps) + 1
        sizes = np.array([[self.width], [self.height]] * 2)
        return np.ascontiguousarray(np.clip(np.vstack([first, end]), 0, sizes).T, np.int64)

    def _stretch(self, reach: float) -> float:
        """The most that the map lengthens a distance within reach of the grid."""
        if self.frame.planar:
            return 1.001
        corner = math.hypot(abs(self.x0) + self.width * self.step, abs(self.y0) + self.height * self.step)
        angle = (min(corner, 8e6) + reach) / MEAN_RADIUS
        return 1.01 * angle / math.sin(angle) if angle < 2.5 else math.inf

    def _lift(self, points: np.ndarray) -> np.ndarray:
        if not self.frame.planar:
            roll(*points, self.frame.y, self.turn)
        return points


@saved("reference-list")
@dataclass(frozen=True)
class PointList:
    """Any points, as a (3, n) array in the space of `frame`."""

    frame: LocalFrame
    points: np.ndarray

    def __post_init__(self) -> None:
        points = self.points
        check_state(points.ndim == 2 and len(points) == 3 and points.dtype == np.float64, "reference points")
        check_state(points.size and np.isfinite(points).all(), "reference points")

    def __len__(self) -> int:
        return self.points.shape[1]

    def take(self, columns: np.ndarray) -> np.ndarray:
        return self.points.take(columns, axis=1)

    def expand(self, blocks: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the `size` points in blocks, and their places in space."""
        columns = self._tree[0][_children(blocks, len(self))[0]]
        return columns, self.take(columns)

    def near(self, shapes: PlacedShapes, reach: float) -> Blocks:
        """Leaves of the tree that hold every point within reach."""
        rows, nodes = np.arange(len(shapes)), np.zeros(len(shapes), np.int64)
        for size, centres, radii in self._tree[1]:
            nodes, counts = _children(nodes, len(radii))
            rows, sizes = np.repeat(rows, counts), np.minimum(size, len(self) - nodes * size)
            kept = _reachable(shapes, rows, centres.take(nodes, axis=1), radii[nodes], sizes, reach)
            rows, nodes = rows[kept], nodes[kept]
        return rows, nodes, np.minimum(_FAN, len(self) - nodes * _FAN)

    @cached_property
    def _tree(self) -> tuple[np.ndarray, list[tuple[int, np.ndarray, np.ndarray]]]:
        """An order that keeps neighbours together, and from the top down, balls around runs of it."""
        order = curve_order(*coordinates(self.frame, self.points, WGS84)).astype(np.int32)
        points, levels, size = self.points[:, order], [], _FAN
        while size < len(self):
            # A centre is one of the points, so that it lies on the ground.
            firsts = np.arange(0, len(self), size)
            centres = points[:, (firsts + np.minimum(firsts + size, len(self))) // 2]
            gaps = np.linalg.norm(points - centres[:, np.arange(len(self)) // size], axis=0)
            levels.append((size, centres, 1.01 * self.frame.ground(np.maximum.reduceat(gaps, firsts))))
            size *= _FAN
        return order, levels[::-1]


def to_map(frame: LocalFrame, turn: float, points: np.ndarray) -> np.ndarray:
    """Points in space as (2, n) positions on the map of `frame`, turned anticlockwise by `turn` degrees."""
    if frame.planar:
        return points[:2]
    east, north, up = points.copy()
    unroll(east, north, up)
    cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))
    return np.array([cos * east + sin * north, cos * north - sin * east])


def runs(rows: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge consecutive blocks of one row: the rows, and where the points of each start."""
    firsts = np.flatnonzero(np.diff(rows, prepend=-1))
    return rows[firsts], starts(sizes)[np.append(firsts, len(rows))]


def _reachable(
    shapes: PlacedShapes,
    rows: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    sizes: np.ndarray,
    reach: float,
) -> np.ndarray:
    distances = shapes.distances(*runs(rows, np.ones_like(rows)), centres)
    check_sparse_fits(int(sizes[distances + radii <= reach].sum()))
    return distances <= 1.01 * reach + radii


def check_sparse_fits(values: int) -> None:
    """Each value takes 8 bytes with its column, and twice that while the pieces are joined."""
    if values > 2**22 and 16 * values > (limit := memory_limit()):
        raise ValueError(
            f"A sparse output of {values:,} values or more needs {16 * values / 1e9:,.1f} GB, and this "
            f"process has at most {limit / 1e9:,.1f} GB. Raise the floor, or work in batches of rows."
        )


def check_listable(count: int, job: str) -> None:
    if count > MAX_LISTED:
        raise ValueError(
            f"{job} is limited to {MAX_LISTED:,} columns, and this encoder has {count:,}. "
            "Work with the matrix that sparse=True gives, or raise the resolution."
        )


def _quarters(windows: np.ndarray) -> np.ndarray:
    west, south, east, north = windows.T
    x, y = (west + east) // 2, (south + north) // 2
    quarters = [[west, south, x, y], [x, south, east, y], [west, y, x, north], [x, y, east, north]]
    return np.array(quarters).transpose(2, 0, 1).reshape(-1, 4)


def _children(nodes: np.ndarray, level_size: int) -> tuple[np.ndarray, np.ndarray]:
    """The children of nodes in a level of `level_size`, and how many each has."""
    children = nodes[:, None] * _FAN + np.arange(_FAN)
    real = children < level_size
    return children[real], real.sum(axis=1)
