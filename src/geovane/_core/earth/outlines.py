"""Geometries of any mix of types as flat arrays, for kernels."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from geovane._core.catalogue import saved
from geovane._core.earth.crs import reproject, unit_length
from geovane._core.errors import RowError
from geovane._kernels.segment import HOLE, LINE, POINT, SHELL

MAX_NESTING = 32
MAX_VERTICES = 200_000_000
_MULTIPOINT = 4
_KIND_OF_TYPE = np.array([POINT, LINE, LINE, SHELL], np.uint8)


@saved("outlines")
@dataclass(frozen=True)
class Outlines:
    """Each row as a run of paths, and each path as a run of vertices.

    Row `i` owns paths `row_starts[i]:row_starts[i + 1]`, and path `p` owns the vertices
    `xy[path_starts[p]:path_starts[p + 1]]`. No path is empty. Rings are closed. A shell's holes follow it.
    """

    xy: np.ndarray
    path_starts: np.ndarray
    path_kinds: np.ndarray
    row_starts: np.ndarray

    @classmethod
    def of(cls, geometries: np.ndarray) -> "Outlines":
        parts, types, rows = _simple_parts(geometries)
        kinds, sizes = _KIND_OF_TYPE[types], shapely.get_num_coordinates(parts)
        holes = shapely.get_num_interior_rings(parts)
        if holes.any():
            part_of_path = np.repeat(np.arange(len(parts)), holes + 1)
            kinds, sizes, rows = kinds[part_of_path], sizes[part_of_path], rows[part_of_path]
            kinds[1:][part_of_path[1:] == part_of_path[:-1]] = HOLE
            sizes[holes[part_of_path] > 0] = shapely.get_num_coordinates(shapely.get_rings(parts[holes > 0]))
        filled = sizes > 0
        return cls(
            shapely.get_coordinates(geometries),
            starts(sizes[filled]),
            kinds[filled],
            starts(np.bincount(rows[filled], minlength=len(geometries))),
        )

    def __len__(self) -> int:
        return len(self.row_starts) - 1

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.xy, self.path_starts, self.path_kinds, self.row_starts

    def check_finite(self, values: np.ndarray) -> None:
        """Refuse the first vertex whose values, of which each vertex has some, aren't finite."""
        if not np.isfinite(values).all():
            vertex = np.nonzero(~np.isfinite(values))[0][0]
            row = np.searchsorted(self.path_starts[self.row_starts], vertex, "right") - 1
            x, y = self.xy[vertex]
            raise RowError(
                row, f"has a vertex at ({x:.10g}, {y:.10g}), which is no place. Check it and the crs."
            )

    def split_edges(self, longest: float) -> "Outlines":
        """The same shapes with no edge above `longest`, in their own units.

        `shapely.segmentize` won't do: it drops a lobe of a bow-tie, and fails on empty parts.
        """
        edges = np.diff(self.xy, axis=0, append=self.xy[-1:])
        edges[self.path_starts[1:] - 1] = 0
        pieces = np.maximum(np.ceil(np.hypot(*edges.T) / longest), 1)
        if (total := pieces.sum()) == len(pieces):
            return self
        if not total <= MAX_VERTICES:
            raise ValueError(
                f"Following these shapes' long edges takes {total:,.0f} vertices; the limit is "
                f"{MAX_VERTICES:,}. Check their CRS, or work in batches of rows."
            )
        pieces = pieces.astype(np.int64)
        first, origin = starts(pieces), np.repeat(np.arange(len(pieces)), pieces)
        along = (np.arange(len(origin)) - first[origin]) / pieces[origin]
        return replace(
            self, xy=self.xy[origin] + edges[origin] * along[:, None], path_starts=first[self.path_starts]
        )

    def to_crs(self, source: str, target: str, longest: float = 500.0) -> "Outlines":
        """The shapes in another CRS, each edge following the course that it has in the first.

        Edges are split to about `longest` metres first. One of 500 m bends by about 5 mm between common
        systems at middle latitudes, and the bend grows with the square of the length.
        """
        if source == target:
            return self
        split = self.split_edges(longest / unit_length(source))
        return replace(split, xy=np.column_stack(reproject(split.xy[:, 0], split.xy[:, 1], source, target)))

    def bounds(self) -> np.ndarray:
        """West, south, east and north of each row. No row may be empty."""
        firsts = self.path_starts[self.row_starts[:-1]]
        return np.hstack([np.minimum.reduceat(self.xy, firsts), np.maximum.reduceat(self.xy, firsts)])


def starts(sizes: np.ndarray) -> np.ndarray:
    """Where each of consecutive runs starts, and then where the last ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def _simple_parts(geometries: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points, lines and polygons within geometries, in order, with the type and the row of each."""
    parts, rows = geometries, np.arange(len(geometries))
    for _ in range(MAX_NESTING + 1):
        types = shapely.get_type_id(parts)
        multiple = types >= _MULTIPOINT
        if not multiple.any():
            return parts, types, rows
        counts = np.where(multiple, shapely.get_num_geometries(parts), 1)
        deepest, members = rows[multiple][0], shapely.get_parts(parts[multiple])
        parts, rows = np.repeat(parts, counts), np.repeat(rows, counts)
        parts[np.repeat(multiple, counts)] = members
    raise RowError(deepest, f"has collections nested more than {MAX_NESTING} deep. Flatten them first.")
