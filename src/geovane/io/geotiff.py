"""Writing Cloud Optimized GeoTIFFs a tile at a time."""

import errno
import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from geovane._core.earth.crs import PLANAR
from geovane._core.errors import needs_extra
from geovane.layers.raster_grid import Grid, Window

TILE = 128
_CACHE_BYTES = 2**26  # By default, GDAL keeps blocks in up to 5% of the machine's memory.


@dataclass(frozen=True)
class BandLayout:
    """The bands of one file. `colours` and `tags` describe the first."""

    names: tuple[str, ...]
    dtype: str = "float32"
    nodata: float = math.nan
    colours: Mapping[int, str] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)


@contextmanager
def writing_cog(path: Path, grid: Grid, layout: BandLayout) -> Iterator[Callable[[Window, np.ndarray], None]]:
    """Yield a function that writes a window of all bands. Cells that are never written have no data.

    A scratch file is made beside `path`. GDAL tells of a failed write only on stderr, so the finished file is
    read back and checked against what was written.
    """
    with needs_extra("raster", "Writing maps"):
        import rasterio
        import rasterio.shutil
        from rasterio._err import CPLE_BaseError

    scratch, checksums = path.with_name(f"tiles-{path.name}"), {}

    @contextmanager
    def failing_loudly() -> Iterator[None]:
        try:
            yield
        except (rasterio.errors.RasterioError, CPLE_BaseError, SystemError) as error:
            raise _not_written(path) from error

    def write(window: Window, values: np.ndarray) -> None:
        values = np.ascontiguousarray(values, layout.dtype)
        checksums[window] = _checksum(values)
        with failing_loudly():
            tiles.write(values, window=window.ranges)

    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
        with failing_loudly():
            tiles = _create(rasterio, scratch, grid, layout)
        with tiles:
            yield write
        with failing_loudly():
            # Averaging would invent classes and flags in the overviews.
            options = {"compress": "deflate", "level": 3, "resampling": "nearest", "bigtiff": "if_safer"}
            rasterio.shutil.copy(scratch, path, driver="COG", blocksize=2 * TILE, **options)
            with rasterio.open(path, driver="GTiff") as written:
                for window, checksum in checksums.items():
                    if _checksum(written.read(window=window.ranges)) != checksum:
                        raise _not_written(path)
    scratch.unlink()


def read_overview(path: Path, side: int) -> np.ma.MaskedArray:
    """A GeoTIFF's bands, thinned to at most `side` cells across and masked where they have no data."""
    import rasterio

    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), rasterio.open(path, driver="GTiff") as dataset:
        step = math.ceil(max(dataset.shape) / side)
        shape = [math.ceil(length / step) for length in dataset.shape]
        # The first bands and the last are all that a preview shows.
        indexes = sorted({*dataset.indexes[:3], dataset.count})
        return dataset.read(indexes, out_shape=(len(indexes), *shape), masked=True)


def _create(rasterio: Any, path: Path, grid: Grid, layout: BandLayout) -> Any:
    dataset = rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=grid.width,
        height=grid.height,
        count=len(layout.names),
        dtype=layout.dtype,
        nodata=layout.nodata,
        crs=None if grid.crs == PLANAR else grid.crs,
        transform=rasterio.Affine(*grid.transform),
        tiled=True,
        blockxsize=TILE,
        blockysize=TILE,
        sparse_ok=True,
        bigtiff="if_safer",
    )
    dataset.descriptions = layout.names
    dataset.update_tags(1, **layout.tags)
    if layout.colours:
        dataset.write_colormap(
            1, {code: tuple(bytes.fromhex(rgb[1:])) for code, rgb in layout.colours.items()}
        )
    return dataset


def _checksum(values: np.ndarray) -> int:
    # NaN has many bit patterns, and GDAL keeps none of them for a tile that is all gaps.
    return zlib.crc32(np.nan_to_num(values, nan=-1.2345e30))


def _not_written(path: Path) -> OSError:
    return OSError(errno.EIO, f"Couldn't write all of {path.name}. Is the disk full? Earlier files were kept")
