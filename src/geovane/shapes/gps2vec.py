"""Proximities within UTM zones."""

from typing import Any

import numpy as np

from geovane._core.base import ClusterFit, GeoEncoder
from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.outlines import Outlines
from geovane._core.earth.units import metres
from geovane._core.errors import check_state, check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.typing import ColumnNames, CRSLike, Distance
from geovane._kernels.decay import decay
from geovane.layers.chunks import map_outlines
from geovane.shapes.proximity import dense_distances, row_batches
from geovane.shapes.space import PlacedShapes

# UTM's bands C to X, and one more at each pole, where UTM stops.
_BAND_EDGES = np.array([-90.0, *range(-80, 73, 8), 84, 90])
_BAND_HEIGHT = 890_000.0
_FRAME = LocalFrame(0.0, 0.0, False)
_MOST_SIDE = 256


@saved("gps2vec-encoder")
class GPS2VecEncoder(GeoEncoder):
    """Multi-Point Proximity to a grid in each row's own UTM zone, followed by that zone and its band.

    The grids are fixed for the whole world, so the features don't depend on the fitted data. A zone is 6° of
    longitude, numbered from 1, and a band is 8° of latitude: 1 to 20 stand for C to X, 0 and 21 for the polar
    caps. A shape belongs to the zone of a point on it. The idea is that of Yin and others' GPS2Vec.

    Parameters
    ----------
    side : int, default=20
        The grid has the centres of `side` × `side` cells, which run east, then north.
    scale : distance, optional
        The distance at which a value falls to 1/e. By default, a cell's height: 890 km / `side`.
    {location}
    {crs}
    {n_jobs}

    See Also
    --------
    MPPEncoder : The same on a grid over the fitted data, which is much finer.

    Examples
    --------
    >>> GPS2VecEncoder(side=2, crs="EPSG:4326").fit_transform(["POINT (7.5 50)"]).round(2)
    array([[ 1.  ,  0.62,  0.37,  0.33, 32.  , 17.  ]], dtype=float32)
    """

    short_name = "gps2vec"

    def __init__(
        self,
        side: int = 20,
        scale: Distance | None = None,
        *,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.side = side
        self.scale = scale
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        return ClusterFit.SAMPLE

    def _fit(self, rows: Rows, y: Any) -> None:
        if rows.locations.planar:
            raise ValueError("A drawing lies in no UTM zone. Pass its crs=, or use MPPEncoder.")
        self.side_ = check_whole(self.side, "side", 1, _MOST_SIDE)
        self.scale_ = _BAND_HEIGHT / self.side_ if self.scale is None else metres(self.scale, "scale")

    def _check_state(self) -> None:
        check_state(1 <= self.side_ <= _MOST_SIDE and self.scale_ > 0, "a GPS2VecEncoder")

    @property
    def _n_features_out(self) -> int:
        return self.side_**2 + 2

    def _transform(self, rows: Rows) -> np.ndarray:
        out = allocate((len(rows), self._n_features_out))

        def fill(outlines: Outlines, positions: slice) -> None:
            shapes = PlacedShapes(outlines, rows.locations.crs, _FRAME, self.scale_)
            part = out[positions]
            zones, bands = zone_and_band(*rows.locations.take(positions).points)
            part[:, -2], part[:, -1] = zones, bands
            cells, width = zones * len(_BAND_EDGES) + bands, self.side_**2
            for some in row_batches(np.argsort(cells), width):
                distinct, sets = np.unique(cells[some], return_inverse=True)
                points = _FRAME.space(*self._grids(*np.divmod(distinct, len(_BAND_EDGES))), 1)
                values = np.empty((len(some), width), np.float32)
                decay(dense_distances(shapes, some, points, width, sets), self.scale_, 0.0, values, 0)
                part[some, :-2] = values

        map_outlines(fill, rows, self.n_jobs, points_per_row=out.shape[1])
        return out

    def _grids(self, zones: np.ndarray, bands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The longitudes and latitudes of the reference points in some bands of zones, one after another."""
        shares = (np.arange(self.side_) + 0.5) / self.side_
        lon = 6 * (zones[:, None] - 31 + shares)
        lat = _BAND_EDGES[bands, None] + np.diff(_BAND_EDGES)[bands, None] * shares
        return np.tile(lon, self.side_).ravel(), np.repeat(lat, self.side_)

    def _feature_names(self) -> list[str]:
        return [*(f"gps2vec_{point}" for point in range(self.side_**2)), "utm_zone", "utm_band"]


def zone_and_band(lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Rounding keeps a place on a border in the same zone, whichever CRS it came through.
    zones = (lon.round(8) // 6 + 30).astype(np.int64) % 60 + 1
    return zones, np.searchsorted(_BAND_EDGES[1:-1], lat.round(8), "right")
