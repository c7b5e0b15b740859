"""Land or sea? OpenStreetMap has no sea, only coastlines with the water on their right."""

import numpy as np
import shapely

from geovane._core.earth.crs import PLANAR, WGS84, reproject, unit_length
from geovane.layers.layer import Layer

_REACH = 10_000.0  # Metres. An extract may lack the stretch of coast that is truly nearest to a far place.
_SHORE = 500.0  # Metres: the longest edge that a layer has.
COASTLINE = "natural=coastline"


class Coast:
    """The edges of a layer of coastlines. They needn't close, as they don't at the edge of an extract."""

    def __init__(self, layer: Layer) -> None:
        xy, firsts = layer.outlines.xy, layer.outlines.path_starts[1:-1]
        is_edge = (xy[1:] != xy[:-1]).any(axis=1)
        is_edge[firsts - 1] = False
        self.crs = layer.crs
        self.edges = np.stack([xy[:-1], xy[1:]], axis=1)[is_edge]
        self.tree = shapely.STRtree(shapely.linestrings(self.edges))

    def offshore(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Roughly the metres out to sea, or 0 on land, for longitudes and latitudes or planar x and y."""
        out = np.zeros(len(x))
        if not len(self.edges):
            return out
        places = np.column_stack(reproject(x, y, PLANAR if self.crs == PLANAR else WGS84, self.crs))
        unit = unit_length(self.crs)
        (rows, edges), distances = self.tree.query_nearest(
            shapely.points(places), _REACH / unit, return_distance=True
        )
        starts, ends = self.edges[edges, 0], self.edges[edges, 1]
        along, to_place = ends - starts, places[rows] - starts
        rightward = (along[:, 1] * to_place[:, 0] - along[:, 0] * to_place[:, 1]) / np.hypot(*along.T)
        out[rows] = distances * unit
        # Off a headland two edges tie, and may disagree. Their sum is right.
        return out * (np.bincount(rows, rightward, len(x)) > 0)


def with_shores(layer: Layer) -> shapely.Geometry:
    """A layer's coverage, and the strip along its coastline: on a bare headland, no object need start."""
    if COASTLINE not in layer.names:
        return layer.coverage
    side, xy = _SHORE / unit_length(layer.crs), layer.select(COASTLINE).outlines.xy
    x, y = np.unique(np.floor(xy / side), axis=0).T
    strip = shapely.transform(
        shapely.union_all(shapely.box(x - 1, y - 1, x + 2, y + 2)), lambda at: at * side
    )
    return layer.coverage | (strip & layer.extent)
