"""The size, form and orientation of each shape."""

from typing import Any

import numpy as np
import pyproj

from geovane._core.base import ClusterFit, GeoEncoder
from geovane._core.catalogue import saved
from geovane._core.earth.crs import PLANAR
from geovane._core.earth.outlines import Outlines
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.typing import ColumnNames, CRSLike
from geovane._kernels import metrics
from geovane._kernels.segment import HOLE, LINE, SHELL
from geovane.layers.chunks import map_outlines
from geovane.layers.repair import valid_polygons
from geovane.shapes.space import on_own_maps

MEASURES = tuple(
    "area length width span compactness convexity rectangularity elongation orientation corners holes parts "
    "sinuosity".split()
)
_ELLIPSOID = pyproj.Geod(ellps="WGS84")
_WIDEST_FLAT = 100_000.0  # Metres. Up to here, a shape's own map has its area and length within 0.001%.


@saved("shape-metrics-encoder")
class ShapeMetricsEncoder(GeoEncoder):
    """Measures of each row's size, form and orientation, in metres on the ground from any CRS.

    ================ ===================================================================================
    `area`           in square metres, without holes
    `length`         of the lines, and of the polygons' rings, holes included
    `width`, `span`  the short and the long side of the enclosing rectangle of least area
    `compactness`    4π area / length²: 1 for a circle (Polsby and Popper 1991)
    `convexity`      area over that of the convex hull (Dibble and others 2017)
    `rectangularity` area over that of the rectangle (Dibble and others 2017)
    `elongation`     width / span: 1 for a square, near 0 for a strip (Gil and others 2012)
    `orientation`    the azimuth of the long side, from 0 up to 180° (after Schirmer and Axhausen 2015)
    `corners`        the turns of more than 10° along lines and outer rings (Fleischmann 2019)
    `holes`, `parts` the number of inner rings, and of points, lines and polygons
    `sinuosity`      the lines' length over the distance between their ends (Araldi and Fusco 2019 use
                     its inverse)
    ================ ===================================================================================

    A ratio that a shape has no use for is NaN, such as a line's compactness or a polygon's sinuosity.
    The sources are as momepy credits them, but for compactness.

    Parameters
    ----------
    {location}
    {crs}
    {n_jobs}

    See Also
    --------
    MPPEncoder : With `normalize`, the whole form rather than measures of it.

    Examples
    --------
    >>> encoder = ShapeMetricsEncoder(crs="planar").set_output(transform="pandas")
    >>> measures = encoder.fit_transform(["POLYGON ((0 0, 20 0, 20 5, 0 5, 0 0))"])
    >>> measures[["area", "width", "elongation", "orientation", "corners"]]
        area  width  elongation  orientation  corners
    0  100.0    5.0        0.25         90.0      4.0
    """

    short_name = "metrics"

    def __init__(
        self, *, location: ColumnNames = None, crs: CRSLike = None, n_jobs: int | None = None
    ) -> None:
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        return ClusterFit.SAMPLE

    def _fit(self, rows: Rows, y: Any) -> None:
        """Measures need nothing learned."""

    def _transform(self, rows: Rows) -> np.ndarray:
        out = allocate((len(rows), len(MEASURES)))

        def fill(outlines: Outlines, positions: slice) -> None:
            out[positions] = _measures(outlines, rows.locations.crs)

        map_outlines(fill, rows, self.n_jobs, nanoseconds_per_row=1000)
        return out

    def _feature_names(self) -> list[str]:
        return list(MEASURES)


def _measures(outlines: Outlines, crs: str) -> np.ndarray:
    outlines.check_finite(outlines.xy)
    drawn, lon, lat = on_own_maps(valid_polygons(outlines), crs)
    flat = metrics.measure_shapes(*drawn.arrays, int(np.diff(drawn.path_starts[drawn.row_starts]).max()))
    flat_area, _, hull_area, span, width, azimuth, corners, holes, parts, _, _ = flat.T
    ground = flat[:, [metrics.AREA, metrics.LENGTH, metrics.LINE_LENGTH, metrics.CHORD]]
    for row in np.flatnonzero((span > _WIDEST_FLAT) & (crs != PLANAR)).tolist():
        ground[row] = _on_ellipsoid(drawn, lon, lat, row)
    area, length, line_length, chord = ground.T

    def ratio(top: np.ndarray, bottom: np.ndarray, defined: np.ndarray) -> np.ndarray:
        return np.divide(top, bottom, out=np.full(len(top), np.nan), where=defined & (bottom > 0))

    forms = (4 * np.pi * area, length**2), (flat_area, hull_area), (flat_area, span * width)
    return np.column_stack([
        area, length, width, span, *(ratio(*pair, area > 0) for pair in forms), ratio(width, span, span > 0),
        azimuth, corners, holes, parts, ratio(line_length, chord, chord > 1e-9 * line_length),
    ])  # fmt: skip


def _on_ellipsoid(outlines: Outlines, lon: np.ndarray, lat: np.ndarray, row: int) -> tuple[float, ...]:
    """One shape's area and length, and the length and the chords of its lines."""
    area = length = line_length = chord = 0.0
    for path in range(*outlines.row_starts[row : row + 2]):
        kind, vertices = outlines.path_kinds[path], slice(*outlines.path_starts[path : path + 2])
        x, y = lon[vertices], lat[vertices]
        if kind == LINE:
            line_length += _ELLIPSOID.line_length(x, y)
            chord += _ELLIPSOID.line_length(x[[0, -1]], y[[0, -1]])
        elif kind in (SHELL, HOLE):
            inside, around = _ELLIPSOID.polygon_area_perimeter(x, y)
            area, length = area + (abs(inside) if kind == SHELL else -abs(inside)), length + around
    return area, length + line_length, line_length, chord
