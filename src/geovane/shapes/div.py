"""Discrete Indicator Vectors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from geovane._core.arrays import kernel_array
from geovane._core.base import ClusterFit
from geovane._core.catalogue import saved
from geovane._core.earth.crs import WGS84, is_geographic, unit_length
from geovane._core.earth.locations import Pair
from geovane._core.earth.outlines import Outlines
from geovane._core.earth.units import metres
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate, check_nameable
from geovane._core.typing import ColumnNames, CRSLike, Distance
from geovane._kernels.grid import touch_tiles
from geovane.layers.chunks import map_outlines
from geovane.shapes.base import RegionEncoder
from geovane.shapes.layout import Extent, check_count
from geovane.shapes.proximity import dense_distances, row_batches
from geovane.shapes.references import MAX_LISTED, to_map
from geovane.shapes.space import DRAWING, PlacedShapes, coordinates

_GLOBE = (-180.0, -90.0, 180.0, 90.0)


@saved("div-encoder")
class DIVEncoder(RegionEncoder):
    """1 for each square tile that a shape touches, and 0 for the others. Columns run east, then north.

    This is the discrete indicator vector of the geo-encodings package.

    Parameters
    ----------
    region : (west, south, east, north), optional
        What the tiles cover, in `crs` if that is given and else in the fitted data's. Without it, they cover
        the fitted data. With it, shapes that have no CRS are planar.
    resolution : distance, optional
        The side of a tile. By default, the one that gives about 400. Where the extent is too wide for a flat
        map, tiles are squares of longitude and latitude with this side at the equator.
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    resolution_ : float
        The side of a tile, in metres or the drawing's units.

    See Also
    --------
    MPPEncoder : Values that change smoothly as a shape moves.

    Examples
    --------
    >>> DIVEncoder(region=(0, 0, 3, 2), resolution=1).fit_transform(["LINESTRING (0.5 0.5, 1.5 0.7)"])
    array([[1., 1., 0., 0., 0., 0.]], dtype=float32)
    """

    short_name = "div"

    def __init__(
        self,
        region: Sequence[float] | None = None,
        resolution: Distance | None = None,
        *,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.region = region
        self.resolution = resolution
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        return "DIVEncoder with no region" if self.region is None else ClusterFit.SAMPLE

    def _fit(self, rows: Rows, y: Any) -> None:
        extent = Extent.of(self.region, self.reader_.crs, rows, self.n_jobs)
        if self.resolution is None:
            extent.warn_of_outliers(rows)
        self.frame_, unit = extent.frame, 1.0
        if extent.wide:
            region = extent.region if is_geographic(extent.crs) else None
            extent, unit = Extent(DRAWING, 0.0, region or _GLOBE, region=region), unit_length(WGS84)
        if self.resolution is None:
            self.resolution_ = extent.step_for(400, cells=True) * unit
        else:
            self.resolution_ = metres(self.resolution, "resolution", planar=self.frame_.planar)
        self.layout_ = extent.grid(self.resolution_ / unit, tiles=True)
        check_count(len(self.layout_), MAX_LISTED, self.resolution_)

    @property
    def _in_degrees(self) -> bool:
        return self.layout_.frame != self.frame_

    @property
    def _n_features_out(self) -> int:
        return len(self.layout_)

    def _centres(self) -> np.ndarray:
        """The middle of each tile, in space."""
        points = self.layout_.points
        return (
            self.frame_.space(points[0], points[1].clip(-90, 90))
            if self._in_degrees
            else kernel_array(points)
        )

    def _transform(self, rows: Rows) -> np.ndarray:
        grid = self.layout_
        out = allocate((len(rows), len(grid)), "Raise the resolution, or work in batches of rows.")
        centres = self._centres()

        def fill(outlines: Outlines, positions: slice) -> None:
            shapes = PlacedShapes(outlines, rows.locations.crs, self.frame_, self.resolution_)
            tiles = out[positions]
            # A tile that no outline crosses is inside a polygon if its centre is.
            for some in row_batches(np.flatnonzero(shapes.has_area), len(grid)):
                tiles[some] = dense_distances(shapes, some, centres, len(grid)) == 0
            for x, y in self._on_map(shapes):
                touch_tiles(
                    (x - grid.x0) / grid.step + 0.5,
                    (y - grid.y0) / grid.step + 0.5,
                    shapes.pieces.path_starts,
                    shapes.pieces.row_starts,
                    self._seam / grid.step,
                    tiles.reshape(-1, grid.height, grid.width),
                )

        map_outlines(fill, rows, self.n_jobs, points_per_row=len(grid))
        return out

    @property
    def _seam(self) -> float:
        """Edges are short by now, so one that is this wide on the map has jumped from side to side."""
        return math.inf if self.frame_.planar else 180.0 if self._in_degrees else 1e6

    def _on_map(self, shapes: PlacedShapes) -> list[Pair]:
        """The vertices on the tiles' map: in degrees, once for each turn of the globe that may be on it."""
        if not self._in_degrees:
            x, y = to_map(self.frame_, self.layout_.turn, shapes.vertices)
            return [(x, y)]
        lon, lat = coordinates(self.frame_, shapes.vertices, WGS84)
        return [(lon + turn, lat) for turn in (-360, 0, 360)]

    def _feature_names(self) -> list[str]:
        check_nameable(len(self.layout_), "Work with the matrix itself, or raise the resolution.")
        return [f"tile_{tile}" for tile in range(len(self.layout_))]
