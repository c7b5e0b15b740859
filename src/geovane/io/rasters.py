"""Rasters of classes, in and out, a window at a time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyproj
import shapely

from geovane._core.catalogue import saved
from geovane._core.earth.crs import WGS84, as_pyproj, is_geographic, read_crs, reproject, unit_length
from geovane._core.errors import check_state, needs_extra
from geovane.io.atomic import AnyPath

with needs_extra("osm", "Reading and writing rasters"):
    import rasterio
    from rasterio import Affine, features
    from rasterio.windows import Window

# Formats that hold their own cells. Others, such as VRT, can point at any file or server.
DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".img": "HFA", ".asc": "AAIGrid", ".jp2": "JP2OpenJPEG"}
BLOCK = 128
_LONGEST_EDGE = 500.0  # Metres that stay straight in another CRS.


@saved("grid")
@dataclass(frozen=True)
class Grid:
    """Rows and columns of cells. `transform` is an affine map from (column, row) to x and y in `crs`.

    Examples
    --------
    >>> grid = Grid("EPSG:3035", (100.0, 0.0, 4_700_000.0, 0.0, -100.0, 1_460_000.0), width=4, height=3)
    >>> grid.centres(0, 1)
    (4700150.0, 1459950.0)
    """

    crs: str
    transform: tuple[float, ...]
    width: int
    height: int

    def __post_init__(self) -> None:
        sound = len(self.transform) == 6 and np.isfinite(self.transform).all() and self.affine.determinant
        check_state(sound and read_crs(self.crs), "a grid")

    @classmethod
    def over(cls, area: shapely.Geometry, area_crs: str, cell: float, preferred: str = WGS84) -> Self:
        """Cells of `cell` metres over an area: in the preferred CRS if it is true to scale there, or UTM."""
        lon, lat = middle(area, area_crs)
        utm = f"EPSG:{(32601 if lat >= 0 else 32701) + int((lon + 180) // 6) % 60}"
        crs = preferred if distortion(preferred, lon, lat) < 1.05 else utm
        side = cell / unit_length(crs)
        lattice = cls(crs, (side, 0.0, 0.0, 0.0, -side, 0.0), 0, 0)
        return lattice.part(lattice.window_around(project(area, area_crs, crs)))

    @property
    def affine(self) -> Affine:
        return Affine(*self.transform)

    @property
    def outline(self) -> shapely.Polygon:
        corners = np.array([0, self.width, self.width, 0]), np.array([0, 0, self.height, self.height])
        return shapely.Polygon(np.column_stack(_apply(self.affine, *corners)))

    @property
    def cell(self) -> float:
        """A cell's nominal height in metres."""
        return math.hypot(self.affine.b, self.affine.e) * unit_length(self.crs)

    def centres(self, rows: Any, columns: Any) -> tuple[np.ndarray, np.ndarray]:
        return _apply(self.affine, columns + 0.5, rows + 0.5)

    def window_around(self, area: shapely.Geometry) -> Window:
        """The cells that hold an area, which may run beyond this grid's sides."""
        columns, rows = _apply(~self.affine, *shapely.get_coordinates(area).T)
        left, top = math.floor(columns.min()), math.floor(rows.min())
        return Window(left, top, math.ceil(columns.max()) - left, math.ceil(rows.max()) - top)

    def part(self, window: Window) -> Self:
        a, b, _, d, e, _ = self.transform
        x, y = _apply(self.affine, window.col_off, window.row_off)
        return replace(self, transform=(a, b, x, d, e, y), width=int(window.width), height=int(window.height))

    def tiles(self, area: shapely.Geometry, side: int) -> Iterator[Window]:
        """The windows of up to `side` by `side` cells that meet an area, row by row."""
        around = self.window_around(area)
        (top, bottom), (left, right) = around.toranges()
        for row in range(max(top, 0) // side * side, min(bottom, self.height), side):
            for column in range(max(left, 0) // side * side, min(right, self.width), side):
                window = Window(column, row, min(side, self.width - column), min(side, self.height - row))
                if area.intersects(self.part(window).outline):
                    yield window

    def paint(self, shapes: Any, values: Any) -> np.ndarray:
        """In each cell, the value of the last of the shapes that holds its centre, or -1."""
        canvas = np.full((self.height, self.width), -1, np.int32)
        if len(shapes):
            features.rasterize(zip(shapes, values, strict=True), out=canvas, transform=self.affine)
        return canvas

    def inside(self, area: shapely.Geometry) -> np.ndarray:
        return self.paint([area], [0]) == 0


def _apply(affine: Affine, u: Any, v: Any) -> tuple[Any, Any]:
    # No operator does this quietly in both affine 2, which has only `*`, and affine 3, which wants `@`.
    return affine.a * u + affine.b * v + affine.c, affine.d * u + affine.e * v + affine.f


def project(shapes: Any, source: str, target: str) -> Any:
    """Shapes in another CRS, with their edges where they were."""
    if source == target:
        return shapes
    split = shapely.segmentize(shapes, _LONGEST_EDGE / unit_length(source))
    return shapely.transform(split, lambda x, y: reproject(x, y, source, target), interleaved=False)


def middle(area: shapely.Geometry, crs: str) -> tuple[Any, Any]:
    """The longitude and latitude of a point well inside an area."""
    return reproject(*area.representative_point().coords[0], crs, WGS84)  # type: ignore[call-arg]


def distortion(crs: str, lon: float, lat: float) -> float:
    """The factor by which a CRS stretches or shrinks lengths at a place, at worst. Infinite for degrees."""
    if is_geographic(crs):
        return math.inf
    factors = pyproj.Proj(as_pyproj(crs)).get_factors(lon, lat)
    scales = np.array([factors.tissot_semimajor, factors.tissot_semiminor])
    return float(np.maximum(scales, 1 / scales).max()) if (scales > 0).all() else math.inf


@contextmanager
def open_raster(path: Path, crs: str | None = None) -> Iterator[tuple[Any, Grid]]:
    """A raster of one band, and its grid. `crs` is for a file that names none."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        with rasterio.open(path.resolve(), driver=DRIVERS[path.suffix.lower()]) as raster:
            if raster.count != 1:
                raise ValueError(
                    f"{path} has {raster.count} bands, as a picture does. Give one band of classes."
                )
            if raster.transform.is_identity:
                raise ValueError(f"{path} doesn't say where its cells lie. Georeference it first.")
            if not (crs := read_crs(raster.crs.to_wkt()) if raster.crs else read_crs(crs)):
                raise ValueError(f"{path} names no CRS. Give it, as in crs='EPSG:3035'.")
            yield raster, Grid(crs, raster.transform[:6], raster.width, raster.height)
    except rasterio.errors.RasterioIOError as error:
        reason = str(error.__cause__ or error).rstrip(".")
        raise ValueError(f"Can't read {path} as a raster: {reason}. Is it cut short or damaged?") from error


def create_raster(path: Path, grid: Grid, dtype: str, nodata: float) -> Any:
    """A tiled, compressed GeoTIFF to write windows to. Cells that are never written hold `nodata`."""
    return rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=grid.width,
        height=grid.height,
        count=1,
        dtype=dtype,
        nodata=nodata,
        crs=grid.crs,
        transform=grid.affine,
        tiled=True,
        blockxsize=BLOCK,
        blockysize=BLOCK,
        compress="deflate",
        bigtiff="if_safer",
    )


def read_overview(path: AnyPath, side: int) -> tuple[np.ndarray, Grid]:
    """A GeoTIFF's cells, thinned to at most `side` across and masked where it has no data, and its grid."""
    # Each block is read once, and GDAL would keep them in up to 5% of the machine's memory.
    with rasterio.Env(GDAL_CACHEMAX=2**25), rasterio.open(path, driver="GTiff") as raster:
        step = math.ceil(max(raster.shape) / side)
        shape = tuple(math.ceil(length / step) for length in raster.shape)
        grid = Grid(raster.crs.to_wkt(), raster.transform[:6], raster.width, raster.height)
        return raster.read(1, out_shape=shape, masked=True), grid
