"""From cells' ids back to their centres and outlines."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geovane._core.earth.cells import CellSystem, Geohash
from geovane._core.earth.crs import WGS84
from geovane._core.errors import RowError
from geovane._core.inputs.table import Table

Drawing = Callable[[CellSystem, np.ndarray, int], Any]
_LONGEST_EDGE = 20_000.0  # Metres. A longer arc bends visibly in longitude and latitude.


def decode(system: CellSystem, texts: Any, draw: Drawing) -> Any:
    """A GeoSeries of what `draw` makes of each id, with None for a missing one. Levels may be mixed."""
    import geopandas

    table = Table(texts)
    if len(table.names) != 1:
        raise ValueError(f"Give one column of cell ids, not {len(table.names)}.")
    codes, distinct = pd.factorize(np.asarray(table.column(table.names[0]), dtype=object))
    cells = np.empty((len(distinct), 2), np.int64)
    for code, text in enumerate(distinct):
        tidy = text.strip().lower() if isinstance(text, str) else ""
        if not (cell := re.fullmatch(system.pattern, tidy) and system.parse(tidy)):
            raise RowError(
                int(np.argmax(codes == code)), f"has {text!r}, which is not an id of {system.name}."
            )
        cells[code] = cell
    shapes = np.full(len(distinct) + 1, None)
    for level in np.unique(cells[:, 1]):
        chosen = np.flatnonzero(cells[:, 1] == level)
        shapes[chosen] = draw(system, cells[chosen, 0], int(level))
    return geopandas.GeoSeries(shapes[codes], index=getattr(table.native, "index", None), crs=WGS84)


def centers(system: CellSystem, ids: np.ndarray, level: int) -> Any:
    return shapely.points(*system.centers(ids, level))


def polygons(system: CellSystem, ids: np.ndarray, level: int) -> Any:
    if isinstance(system, Geohash):
        return shapely.box(*system.bounds(ids, level))
    small = system.size(level) < _LONGEST_EDGE
    return [_polygon(corners, small) for corners in system.corners(ids, level)]


def _polygon(corners: np.ndarray, small: bool) -> Any:
    """A cell whose edges are great circles, cut where it crosses the antimeridian."""
    lon, lat = corners
    if small and np.ptp(lon) < 1:
        return shapely.polygons(corners.T)
    lon, lat = np.radians(corners)
    xyz = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    # A corner on a pole has no longitude, and one on the antimeridian has two, so each moves in by a hair.
    xyz += 1e-9 * (xyz.mean(axis=0) - xyz)
    shares = np.concatenate([[0, 1e-6], np.arange(1, 64) / 64, [1 - 1e-6]])[:, None]
    x, y, z = (xyz[:, None] + shares * (np.roll(xyz, -1, axis=0) - xyz)[:, None]).reshape(-1, 3).T
    lon, lat = np.degrees([np.unwrap(np.arctan2(y, x)), np.arctan2(z, np.hypot(x, y))])
    if abs(lon[-1] - lon[0]) > 180:  # The ring goes round a pole.
        end, pole = lon[0] + np.copysign(360, lon[-1] - lon[0]), np.copysign(90, lat[0])
        lon, lat = np.append(lon, [end, end, lon[0]]), np.append(lat, [lat[0], pole, pole])
    copies = [shapely.polygons(np.column_stack([lon + turn, lat])) for turn in (-360, 0, 360)]
    parts = shapely.get_parts(shapely.intersection(copies, shapely.box(-180, -90, 180, 90)))
    return shapely.union_all(parts[shapely.area(parts) > 0])
