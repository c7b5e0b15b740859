"""From a fitted model to a map."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any, TypeAlias

import shapely
from sklearn.base import BaseEstimator

from geovane._core.typing import Distance, FilePath
from geovane.layers.binding import AnyLayer, layers_of, listed_layers, with_rasters
from geovane.layers.raster import Raster
from geovane.layers.raster_grid import Grid
from geovane.mapping.extent import map_cells
from geovane.mapping.inputs import CellInput
from geovane.mapping.products import Predictions
from geovane.mapping.tiles import MapJob, Mapper, Progress, in_turn, write_files

if TYPE_CHECKING:
    import geopandas

Region: TypeAlias = (
    "Sequence[float] | shapely.Geometry | geopandas.GeoSeries | geopandas.GeoDataFrame | Raster | FilePath"
)


def write_map(
    model: BaseEstimator,
    path: FilePath,
    cell: Distance | None = None,
    region: "Region | None" = None,
    *,
    layers: AnyLayer | Sequence[AnyLayer] = (),
    time: str | date | float | None = None,
    constants: Mapping[str, object] | None = None,
    level: float = 0.9,
    preview: bool = True,
    map: Mapper = in_turn,
    progress: Progress | None = None,
) -> Grid:
    """Write what a model predicts at the centre of every cell, as a Cloud Optimized GeoTIFF.

    The file's float32 bands are `prediction`; then `prediction_low` and `prediction_high`, or
    `probability_{class}`; then `applicable`, as 1 or 0, as far as the model gives them. Classes that are
    text are numbered from 1, and named in the first band's metadata. Cells outside the region, or where a
    band has no data, are NaN.

    Memory doesn't grow with the map, which is made a tile at a time. Earlier files are replaced only once
    the new ones are whole.

    Parameters
    ----------
    model : estimator
        A fitted `GeoRegressor` or `GeoClassifier`, or any other that needs only places and layers.
    path : str or path
        The file to write, ending in `.tif`.
    cell : float or str, optional
        A cell's side, in metres or as text such as "1 km". By default the map has the grid of the model's
        finest raster or, without one, 400 to 1,000 cells across.
    region : (west, south, east, north), polygons, Raster or path, optional
        Where to map. Coordinates without a CRS are in that of the training places. By default, the raster's
        extent or, without one, that of the training places.
    layers : Raster or sequence of Raster, default=()
        The rasters of a loaded model, or others with the same band names, such as another year's. A band
        also supplies a column of its name that the model was fitted on.
    time : str, date or float, optional
        The date to map, for a model that was fitted with `time=`.
    constants : dict, optional
        A value for each other column that the model reads, as in `{"depth": 0.3}`.
    level : float, default=0.9
        The share of true values that the interval should hold.
    preview : bool, default=True
        Whether to draw the map in a PNG file of the same name too.
    map : callable, optional
        `map(function, shared, items)` yields `function(shared, item)` for each item in order, from wherever
        it is computed, as `partial(geovane.distributed.map_with, client)` does. By default, in this process.
    progress : callable, optional
        Called with the number of tiles done, and their total.

    Returns
    -------
    Grid
        The map's `crs`, `transform`, `width` and `height`.

    See Also
    --------
    read_raster : Read a map back, or the rasters that it needs.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from geovane import CoordinateEncoder, read_raster
    >>> wells = pd.DataFrame({"lat": [60.0, 60.1, 60.0], "lon": [10.0, 10.0, 10.2]})
    >>> model = make_pipeline(CoordinateEncoder(), LinearRegression()).fit(wells, [3.0, 5.0, 4.0])
    >>> path = getfixture("tmp_path") / "depth.tif"
    >>> grid = write_map(model, path, "500 m", region=(10.0, 60.0, 10.2, 60.1), preview=False)
    >>> grid.crs, read_raster(path).names
    ('EPSG:32632', ('prediction',))
    """
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")
    if hasattr(model, "map_job"):  # Land cover has a legend and a grid of its own.
        job, paths = model.map_job(path, layers, cell, region)
    else:
        job, paths = _job(model, listed_layers(layers), cell, region, constants or {}, time, level), [path]
    write_files(job, paths, preview, map, progress)
    return job.grid


def _job(
    model: Any,
    layers: list[AnyLayer],
    cell: Any,
    region: Any,
    constants: Mapping[str, object],
    time: Any,
    level: float,
) -> MapJob:
    given = _rasters(layers)
    # To a model without rasters, the given ones may still supply columns, or a grid.
    model = with_rasters(model, [one for one in layers if _rasters(layers_of(model)) or one not in given])
    product, cells, held = (
        Predictions(model, level),
        CellInput.of(model, constants, time, given),
        layers_of(model),
    )
    read = [*_rasters(held), *cells.bands]
    grid, area = map_cells(cells.reader, [*held, *(read or given)], cell, region)
    return MapJob(product, cells, read or given, grid, area, needs_every_band=bool(read))


def _rasters(layers: list[AnyLayer]) -> list[Raster]:
    return [layer for layer in layers if isinstance(layer, Raster)]
