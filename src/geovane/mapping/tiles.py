"""Predicting a map a tile at a time, and writing its files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from geovane._core.earth.locations import Locations
from geovane._core.errors import GeovaneWarning, RowCounts, holding_counts, warn
from geovane._core.inputs.distant import FAR_AWAY
from geovane._core.typing import FilePath
from geovane.context.raster_sampling import values_at
from geovane.io.atomic import atomic_writes, check_output
from geovane.io.geotiff import TILE, read_overview, writing_cog
from geovane.layers.raster import Raster
from geovane.layers.raster_grid import Grid, Window
from geovane.mapping.inputs import CellInput, on_earth
from geovane.mapping.preview import PREVIEW_CELLS, draw_preview
from geovane.mapping.products import Product


@dataclass(frozen=True)
class MapJob:
    """What all tiles share. Cells are predicted inside `area`, where the rasters have data."""

    product: Product
    input: CellInput
    rasters: Sequence[Raster]
    grid: Grid
    area: shapely.Geometry  # In the grid's CRS.
    needs_every_band: bool = True  # Otherwise one is enough.


class Tile(NamedTuple):
    bands: np.ndarray  # (bands, rows, columns), with NaN where nothing is predicted.
    counts: RowCounts  # A worker's own warnings would not reach the user.


Mapper = Callable[[Callable[[MapJob, Window], Tile], MapJob, Iterable[Window]], Iterable[Tile]]
Progress = Callable[[int, int], object]


def predict_tile(job: MapJob, window: Window) -> Tile:
    grid = job.grid.part(window)
    bands = np.full(
        (sum(len(one.names) for one in job.product.layouts), grid.height, grid.width), np.nan, "f4"
    )
    rows, columns = np.nonzero(grid.inside(job.area))
    x, y = grid.centres(rows, columns)
    kept = on_earth(x, y, grid.crs)
    if job.rasters:
        present = ~np.isnan(values_at(job.rasters, Locations(grid.crs, xy=(x, y))))
        kept &= present.all(axis=0) if job.needs_every_band else present.any(axis=0)
    with holding_counts() as counts:
        if kept.any():
            bands[:, rows[kept], columns[kept]] = job.product.predict(
                job.input.table(x[kept], y[kept], grid.crs)
            ).T
    return Tile(bands, counts)


def in_turn(
    function: Callable[[MapJob, Window], Tile], job: MapJob, windows: Iterable[Window]
) -> Iterator[Tile]:
    return (function(job, window) for window in windows)


def check_paths(paths: Sequence[FilePath], preview: bool, inputs: Iterable[FilePath]) -> list[Path]:
    """A map's GeoTIFFs, and then its preview if it has one, once they are known to be safe to write."""
    for path in paths:
        if Path(path).suffix.lower() not in (".tif", ".tiff"):
            raise ValueError(f"A map is a GeoTIFF, so its name must end in .tif, unlike {path}.")
    outputs, inputs = [*map(Path, paths), *[Path(paths[0]).with_suffix(".png")] * preview], list(inputs)
    if len({check_output(path, inputs) for path in outputs}) < len(outputs):
        raise ValueError(f"Two of the map's files have the same name, {paths[0]}. Give each its own.")
    return outputs


def write_files(
    job: MapJob, paths: Sequence[FilePath], preview: bool, map: Mapper, progress: Progress | None
) -> None:
    """Write a file for each of the product's layouts. Earlier files are replaced only once all are whole."""
    outputs = check_paths(paths, preview, (file.path for raster in job.rasters for file in raster.files))
    windows, layouts = list(job.grid.tiles(job.area, TILE)), job.product.layouts
    splits = np.cumsum([len(layout.names) for layout in layouts])[:-1]
    counts, predicted = RowCounts(), 0
    with atomic_writes(outputs) as drafts:
        with ExitStack() as inner:
            writers = [
                inner.enter_context(writing_cog(draft, job.grid, layout))
                for draft, layout in zip(drafts, layouts, strict=False)
            ]
            for done, (window, tile) in enumerate(
                zip(windows, map(predict_tile, job, windows), strict=True), 1
            ):
                if cells := int(np.count_nonzero(~np.isnan(tile.bands[0]))):
                    predicted += cells
                    for write, layout, bands in zip(
                        writers, layouts, np.split(tile.bands, splits), strict=True
                    ):
                        write(window, np.where(np.isnan(bands), layout.nodata, bands))
                counts += tile.counts
                if progress:
                    progress(done, len(windows))
            if not predicted:
                raise ValueError(
                    "No cell of the map has data in every band. Check the region and the rasters."
                )
        if preview:
            figure = draw_preview(
                read_overview(drafts[0], PREVIEW_CELLS), layouts[0].names, job.grid, job.product.legend
            )
            figure.savefig(drafts[-1], dpi=130, bbox_inches="tight")
    for cause, count in counts.items():
        # Some tiles of most maps are far from the training places. If all are, something is amiss.
        if cause.text != FAR_AWAY or count == predicted:
            warn(GeovaneWarning(f"{count:,} of the map's cells {cause.text} {cause.outcome}".rstrip()))
