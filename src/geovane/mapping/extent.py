"""Which cells a map has."""

import math
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import shapely

from geovane._core.earth.crs import PLANAR, WGS84, is_geographic, read_crs, unit_length
from geovane._core.earth.units import metres, round_length
from geovane._core.inputs.reader import LocationReader
from geovane.io.rasters import is_raster, read_raster
from geovane.io.tables import read_table
from geovane.layers.binding import AnyLayer
from geovane.layers.layer import Layer
from geovane.layers.raster import Raster
from geovane.layers.raster_grid import Grid

MOST_CELLS = 2_000_000_000
_CELLS_ACROSS = 400  # At least, where nothing sets the cell size.


def map_cells(
    fitted: LocationReader, layers: Sequence[AnyLayer], cell: Any, region: Any
) -> tuple[Grid, shapely.Geometry]:
    """A map's grid, and the area within it to predict."""
    crs = fitted.fitted_crs
    grids = [layer.grid for layer in layers if isinstance(layer, Raster)]
    followed = min(grids, key=lambda grid: grid.cell, default=None)
    if region is not None:
        area, area_crs = read_region(region, crs)
    elif followed:
        area, area_crs = followed.outline, followed.crs
    else:
        area, area_crs = _default_region(fitted, [one for one in layers if isinstance(one, Layer)])
    if followed and cell is None:
        area = followed.adopt(area, area_crs)
        if not (shared := area & followed.outline).area:
            raise ValueError(f"The region lies outside the raster. Are its coordinates in {crs:.40}?")
        return checked(followed.around(shared)), area
    size = _round_cell(area, area_crs) if cell is None else metres(cell, "cell", planar=crs == PLANAR)
    grid = checked(Grid.over(area, area_crs, size, followed.crs if followed else crs))
    return grid, grid.adopt(area, area_crs)


def checked(grid: Grid) -> Grid:
    if grid.width * grid.height > MOST_CELLS:
        raise ValueError(
            f"The map would have {grid.width:,} × {grid.height:,} cells, and the limit is {MOST_CELLS:,}. "
            "Give a larger cell, or a smaller region."
        )
    return grid


def read_region(region: Any, crs: str) -> tuple[shapely.Geometry, str]:
    """An area and its CRS, from bounds, polygons, a raster or a file. Bare coordinates are in `crs`."""
    if isinstance(region, str | PathLike):
        region = read_raster(region) if is_raster(region) else read_table(region)
    if isinstance(region, Raster):
        return region.grid.outline, region.grid.crs
    if hasattr(region, "geometry"):
        crs, region = (
            read_crs(region.crs) or crs,
            shapely.union_all(shapely.make_valid(region.geometry.array)),
        )
    elif not isinstance(region, shapely.Geometry):
        region = _box(region, crs)
    if not region.area:
        raise ValueError("The region has no area. Give polygons, or west, south, east and north.")
    _, south, _, north = region.bounds
    if is_geographic(crs) and max(-south, north) > 100:
        raise ValueError("The model was fitted on degrees, so a region without a CRS must be in degrees too.")
    return shapely.make_valid(region), crs


def _box(bounds: Any, crs: str) -> shapely.Polygon:
    try:
        west, south, east, north = map(float, bounds)
    except (TypeError, ValueError):
        west = south = east = north = math.nan
    if crs == WGS84 and east < west and west - east > 180:  # Across the antimeridian.
        east += 360
    if not (west < east and south < north and np.isfinite([west, south, east, north]).all()):
        raise ValueError(
            f"region={bounds!r:.80} is not (west, south, east, north), polygons or a file of them."
        )
    return shapely.box(west, south, east, north)


def _default_region(fitted: LocationReader, layers: list[Layer]) -> tuple[shapely.Geometry, str]:
    """The box around the training places, or else where the first layer has objects."""
    if fitted.bounds and (box := shapely.box(*fitted.bounds)).area:
        return box, fitted.fitted_crs
    if layers and layers[0].coverage.area:
        return layers[0].coverage, layers[0].crs
    raise ValueError("Nothing in the model says where to map. Give region=(west, south, east, north).")


def _round_cell(area: shapely.Geometry, crs: str) -> float:
    """The largest of 1, 2 or 5 times a power of ten that gives the area enough cells."""
    west, south, east, north = area.bounds
    return round_length(max(east - west, north - south) * unit_length(crs) / _CELLS_ACROSS)
