"""Writing rasters."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from geovane.io.atomic import AnyPath
from geovane.layers.raster_grid import Grid

BLOCK = 128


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
        transform=rasterio.Affine(*grid.transform),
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
