"""Where a land-cover model has data to judge the land by, and the grid that it is mapped on."""

from typing import Any

import shapely

from geovane._core.earth.crs import is_geographic
from geovane._core.earth.units import metres
from geovane.landcover.coast import with_shores
from geovane.layers.binding import split_layers
from geovane.layers.raster_grid import Grid, distortion, middle

DEFAULT_CELL = 100.0
_TOO_DISTORTED = 1.25


def data_area(layers: Any) -> tuple[shapely.Geometry, str]:
    """An area and its CRS: the finest raster's, within the objects' extent; or else where the objects are."""
    objects, rasters = split_layers(layers)
    if any(layer is not None and layer.planar for layer in (objects, *rasters)):
        raise ValueError("The layer is planar, and a map needs places on the Earth. Give it a CRS.")
    if grid := finest_grid(layers):
        area = grid.outline if objects is None else grid.outline & grid.adopt(objects.extent, objects.crs)
        if not area.area:
            raise ValueError("The raster and the objects have no area in common. Is each one's CRS right?")
        return area, grid.crs
    assert objects is not None
    if not objects.coverage.area:
        raise ValueError("The layer's objects cover no area. Use a larger extract.")
    return objects._once("_with_shores", lambda: with_shores(objects)), objects.crs


def finest_grid(layers: Any) -> Grid | None:
    return min((raster.grid for raster in split_layers(layers)[1]), key=lambda grid: grid.cell, default=None)


def grid_over(area: shapely.Geometry, crs: str, followed: Grid | None, cell: Any, preferred: str) -> Grid:
    """Another grid's cells, carried on over an area. Far from them, their CRS may be of no use: then UTM."""
    if followed is None:
        return Grid.over(area, crs, metres(DEFAULT_CELL if cell is None else cell, "cell"), preferred)
    if cell is None and _reaches(followed, area, crs):
        return followed.around(followed.adopt(area, crs))
    return Grid.over(area, crs, followed.cell if cell is None else metres(cell, "cell"), followed.crs)


def _reaches(grid: Grid, area: shapely.Geometry, crs: str) -> bool:
    adopted = grid.adopt(area, crs)
    return not adopted.is_empty and (
        is_geographic(grid.crs)
        or grid.outline.intersects(adopted.envelope)
        or distortion(grid.crs, *middle(area, crs)) < _TOO_DISTORTED
    )
