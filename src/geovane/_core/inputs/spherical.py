"""Shapes whose edges follow the globe, redrawn with the straight edges that the rest of geovane assumes."""

import numpy as np
import pyproj
import shapely

# A straight edge this long strays from the geodesic by about half a metre at middle latitudes.
_LONGEST_DEGREES, _LONGEST_METRES = 0.045, 5000.0


def with_straight_edges(shapes: np.ndarray, edges: str) -> np.ndarray:
    """The same shapes in degrees, with long edges split. Across the antimeridian, longitudes run past 180."""
    west, south, east, north = shapely.bounds(shapes).T
    long = (np.hypot(east - west, north - south) > _LONGEST_DEGREES) & (shapely.get_dimensions(shapes) > 0)
    globe = pyproj.Geod(ellps="sphere" if edges == "spherical" else "WGS84")
    redrawn = shapes.copy()
    for row in np.flatnonzero(long):
        redrawn[row] = _redrawn(shapes[row], globe)
    return redrawn


def _redrawn(shape: shapely.Geometry, globe: pyproj.Geod) -> shapely.Geometry:
    if shape.is_empty or isinstance(shape, shapely.Point):
        return shape
    if isinstance(shape, shapely.LineString):
        return shapely.LineString(_path(shape, globe))
    if not isinstance(shape, shapely.Polygon):
        return type(shape)([_redrawn(part, globe) for part in shapely.get_parts(shape)])
    shell, *holes = (_closed(_path(ring, globe)) for ring in shapely.get_rings(shape))
    for hole in holes:
        hole[:, 0] += 360 * np.round((shell[:, 0].mean() - hole[:, 0].mean()) / 360)
    return shapely.Polygon(shell, holes)


def _path(line: shapely.LineString, globe: pyproj.Geod) -> np.ndarray:
    lon, lat = shapely.get_coordinates(line).T
    azimuths, _, lengths = globe.inv(lon[:-1], lat[:-1], lon[1:], lat[1:])
    pieces = np.append(np.maximum(np.ceil(lengths / _LONGEST_METRES), 1), 1).astype(int)
    edge = np.repeat(np.arange(len(lon)), pieces)
    step = np.arange(len(edge)) - (np.cumsum(pieces) - pieces)[edge]
    lon, lat, new = lon[edge], lat[edge], step > 0
    along = lengths[edge[new]] * step[new] / pieces[edge[new]]
    lon[new], lat[new], _ = globe.fwd(lon[new], lat[new], azimuths[edge[new]], along)
    lon = np.unwrap(lon, period=360)
    return np.column_stack([lon - 360 * np.round((lon.min() + lon.max()) / 720), lat])


def _closed(ring: np.ndarray) -> np.ndarray:
    """A ring round a pole ends a turn away from its start, and is closed by way of that pole."""
    if abs(ring[-1, 0] - ring[0, 0]) < 180:
        return np.vstack([ring[:-1], ring[:1]])
    pole = np.copysign(90, ring[:, 1].mean())
    return np.vstack([ring, [[ring[-1, 0], pole], [ring[0, 0], pole]], ring[:1]])
