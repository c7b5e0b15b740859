"""Land cover's maps from Python."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from geovane._core.docstrings import documented
from geovane._core.typing import Distance, FilePath
from geovane.landcover.model import LandCoverModel, beside
from geovane.layers.binding import AnyLayer
from geovane.layers.raster_grid import Grid
from geovane.mapping.tiles import Mapper, Progress, in_turn, write_files

if TYPE_CHECKING:
    from sklearn.base import ClassifierMixin

    from geovane.mapping.writing import Region


@documented
def write_map(
    model: "LandCoverModel | ClassifierMixin",
    layer: AnyLayer | Sequence[AnyLayer],
    path: FilePath,
    confidence_path: FilePath | None = None,
    *,
    cell: Distance | None = None,
    region: "Region | None" = None,
    preview: bool = False,
    n_jobs: int | None = None,
    map: Mapper = in_turn,
    progress: Progress | None = None,
) -> Grid:
    """Write a GeoTIFF of classes wherever `layer` has data, and one of each cell's probability.

    Parameters
    ----------
    model : LandCoverModel, or a fitted LandCoverClassifier or network
        With a bare classifier, classes that are text are numbered from 1.
    layer : Layer, Raster or a sequence of them
        Any region's objects and imagery, read as those for training were.
    path, confidence_path : str or path
        By default the second is beside the first, as `NAME_confidence.tif`. Earlier files are replaced only
        once the new ones are whole.
    cell : float or str, optional
        A cell's side. By default, the cells are those of the labels, or else of the imagery.
    region, map, progress : optional
        As for `geovane.write_map`.
    preview : bool, default=False
        Whether to draw the map in a PNG file of the same name too.
    {n_jobs}

    Returns
    -------
    Grid
        The map's `crs`, `transform`, `width` and `height`.

    See Also
    --------
    geovane.write_map : The same for any model.
    """
    job, _ = LandCoverModel.of(model).with_layer(layer, n_jobs).map_job(path, (), cell, region)
    write_files(job, [path, confidence_path or beside(path)], preview, map, progress)
    return job.grid
