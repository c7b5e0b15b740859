"""The ground within some distance of whole shapes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely

from geovane._core.earth.crs import PLANAR, WGS84
from geovane._core.earth.locations import Pair
from geovane._core.earth.outlines import Outlines
from geovane._kernels.earth import ECCENTRICITY_SQUARED, EQUATORIAL_RADIUS
from geovane.layers.geometry import to_shapes
from geovane.layers.repair import valid_polygons

_QUARTER = 32  # Edges to a quarter of a circle, which are then within 0.03% of its radius.


def on_local_maps(outlines: Outlines, crs: str, origins: Pair) -> np.ndarray:
    """Valid geometries in metres, each on the azimuthal equidistant map around its origin. Drawings stay."""
    if crs != PLANAR:
        outlines = outlines.to_crs(crs, WGS84) if crs != WGS84 else outlines.split_edges(0.005)
        outlines = _moved(outlines, origins, to_map=True)
    return to_shapes(valid_polygons(outlines))


def buffers(outlines: Outlines, crs: str, origins: Pair, radii: Sequence[float]) -> Iterator[Outlines]:
    """The shapes grown by each radius, in longitude and latitude or in a drawing's units.

    Each is grown on its own map, so the poles and 180° are no special case.
    """
    shapes = on_local_maps(outlines, crs, origins)
    for radius in radii:
        grown = Outlines.of(shapely.buffer(shapes, radius, quad_segs=_QUARTER))
        yield grown if crs == PLANAR else _moved(grown.split_edges(500), origins, to_map=False)


def _moved(outlines: Outlines, origins: Pair, to_map: bool) -> Outlines:
    """From degrees to each row's map, or back: a sphere's map, scaled to the ellipsoid at the origin."""
    sin0, cos0 = np.sin(np.radians(origins[1])), np.cos(np.radians(origins[1]))
    normal = EQUATORIAL_RADIUS / np.sqrt(1 - ECCENTRICITY_SQUARED * sin0**2)
    meridian = normal**3 * (1 - ECCENTRICITY_SQUARED) / EQUATORIAL_RADIUS**2
    sizes = np.diff(outlines.path_starts[outlines.row_starts])
    lon0, sin0, cos0, normal, meridian = np.repeat([origins[0], sin0, cos0, normal, meridian], sizes, axis=1)
    x, y = outlines.xy.T
    if to_map:
        lon, lat = np.radians(x - lon0), np.radians(y)
        outward, east, axial = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
        north, up = cos0 * axial - sin0 * outward, sin0 * axial + cos0 * outward
        stretch = 1 / np.sinc(np.arctan2(np.hypot(east, north), up) / np.pi)
        return replace(outlines, xy=np.column_stack([east * stretch * normal, north * stretch * meridian]))
    east, north = x / normal, y / meridian
    angle = np.sqrt(east * east + north * north)
    shrink, up = np.sinc(angle / np.pi), np.cos(angle)
    east, outward, axial = east * shrink, cos0 * up - sin0 * north * shrink, sin0 * up + cos0 * north * shrink
    lat = np.arctan2(axial, np.sqrt(east * east + outward * outward))
    return replace(
        outlines, xy=np.column_stack([lon0 + np.degrees(np.arctan2(east, outward)), np.degrees(lat)])
    )
