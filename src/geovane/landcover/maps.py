"""A model's prediction for every cell of an extract, a tile at a time."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import geopandas
import numpy as np
import shapely

from geovane._core.earth.crs import is_geographic
from geovane._core.earth.units import metres
from geovane._core.errors import holding_counts
from geovane.io.atomic import AnyPath, atomic_write
from geovane.io.rasters_out import BLOCK, create_raster
from geovane.landcover.labels import DEFAULT_CELL
from geovane.landcover.model import LandCoverModel
from geovane.landcover.sampling import data_area, warn_near_edge
from geovane.layers.layer import Layer
from geovane.layers.raster_grid import Grid, Window, distortion, middle, project

MOST_CELLS = 2_000_000_000
_TOO_DISTORTED = 1.25


@dataclass(frozen=True)
class MapJob:
    """What all tiles share."""

    model: LandCoverModel
    grid: Grid
    area: shapely.Geometry  # Where there is data, in the grid's CRS.

    @property
    def nodata(self) -> int:
        return 255 if max(self.model.legend.codes) < 255 else 65_535


class Tile(NamedTuple):
    codes: np.ndarray
    confidence: np.ndarray
    near_edge: int  # A count of cells, since a worker's warning would not reach the user.


Mapper = Callable[[Callable[[MapJob, Window], Tile], MapJob, Iterable[Window]], Iterable[Tile]]


def predict_tile(job: MapJob, window: Window) -> Tile:
    """The class and its probability in each cell of a window."""
    grid = job.grid.part(window)
    inside = grid.inside(job.area)
    codes = np.full(inside.shape, job.nodata, np.min_scalar_type(job.nodata))
    confidence = np.full(inside.shape, np.nan, np.float32)
    with holding_counts() as held:
        if inside.any():
            centres = geopandas.GeoSeries.from_xy(*grid.centres(*np.nonzero(inside)), crs=grid.crs)
            probabilities = job.model.predict_proba(centres)
            codes[inside] = job.model.classes_[probabilities.argmax(axis=1)]
            confidence[inside] = probabilities.max(axis=1)
    return Tile(codes, confidence, max(held.values(), default=0))


def in_turn(
    function: Callable[[MapJob, Window], Tile], job: MapJob, windows: Iterable[Window]
) -> Iterator[Tile]:
    return (function(job, window) for window in windows)


def write_map(
    model: Any,
    layer: Layer,
    path: AnyPath,
    confidence_path: AnyPath | None = None,
    *,
    cell: Any = None,
    n_jobs: int | None = None,
    map: Mapper = in_turn,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Grid:
    """Write a GeoTIFF of classes wherever `layer` has data, and one of each cell's probability.

    Parameters
    ----------
    model : LandCoverModel, or a fitted LandCoverClassifier or network
        With a bare classifier, classes that are text are numbered from 1.
    layer : Layer
        Any region's objects, read as those for training were.
    path, confidence_path : str or path
        By default the second is beside the first, as `NAME_confidence.tif`. Earlier files are replaced only
        once the new ones are whole.
    cell : float or str, optional
        A cell's side. By default, the cells are those of the labels.
    n_jobs : int, optional
        As for every encoder.
    map : callable
        `map(function, shared, items)` yields `function(shared, item)` for each item in order, from wherever
        it is computed, as `partial(geovane.distributed.map_with, client)` does.
    progress : callable
        Called with the tiles done and their total.
    """
    model = LandCoverModel.of(model)
    grid = map_grid(model.grid, layer, cell)
    job = MapJob(model.with_layer(layer, n_jobs), grid, project(data_area(layer), layer.crs, grid.crs))
    windows, near_edge = list(grid.tiles(job.area, BLOCK)), 0
    legend = model.legend
    with (
        atomic_write(path) as draft,
        atomic_write(confidence_path or beside(path)) as confidence_draft,
        create_raster(draft, grid, np.min_scalar_type(job.nodata).name, job.nodata) as cover,
        create_raster(confidence_draft, grid, "float32", math.nan) as confidence,
    ):
        colours = (tuple(bytes.fromhex(colour[1:])) for colour in legend.colours)
        cover.write_colormap(1, dict(zip(legend.codes, colours, strict=True)))
        cover.update_tags(
            1, **{f"class_{code}": name for code, name in zip(legend.codes, legend.names, strict=True)}
        )
        for done, (window, tile) in enumerate(zip(windows, map(predict_tile, job, windows), strict=True), 1):
            cover.write(tile.codes, 1, window=window.ranges)
            confidence.write(tile.confidence, 1, window=window.ranges)
            near_edge += tile.near_edge
            progress(done, len(windows))
    warn_near_edge(near_edge, "map's cells")
    return grid


def beside(path: AnyPath) -> Path:
    """Where a map's confidence goes."""
    return Path(path).with_stem(f"{Path(path).stem}_confidence")


def map_grid(labels: Grid | None, layer: Layer, cell: Any = None) -> Grid:
    """The labels' cells, carried on over the layer. Far from them, their CRS may be of no use: then UTM."""
    area = data_area(layer)
    if labels is None:
        grid = Grid.over(area, layer.crs, metres(DEFAULT_CELL if cell is None else cell, "cell"), layer.crs)
    elif cell is not None or not _reaches(labels, area, layer.crs):
        grid = Grid.over(area, layer.crs, labels.cell if cell is None else metres(cell, "cell"), labels.crs)
    else:
        grid = labels.part(labels.window_around(project(area, layer.crs, labels.crs)))
    if grid.width * grid.height > MOST_CELLS:
        raise ValueError(
            f"The map would have {grid.width:,} × {grid.height:,} cells, and the limit is {MOST_CELLS:,}. "
            "Give a larger --cell, or a smaller extract."
        )
    return grid


def _reaches(labels: Grid, area: shapely.Geometry, crs: str) -> bool:
    projected = project(area, crs, labels.crs)
    if not np.isfinite(projected.bounds).all():
        return False
    return (
        is_geographic(labels.crs)
        or labels.outline.intersects(projected.envelope)
        or distortion(labels.crs, *middle(area, crs)) < _TOO_DISTORTED
    )
