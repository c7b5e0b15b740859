"""Coordinates in the forms that models can use."""

from typing import Any

import numpy as np

from geovane._core.arrays import sample
from geovane._core.base import ClusterFit, GeoEncoder
from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.errors import check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.typing import ColumnNames, CRSLike

# Beyond this distance from its centre, a flat map stretches by more than 1%.
_WIDE = 1_500_000.0


@saved("coordinate-encoder")
class CoordinateEncoder(GeoEncoder):
    """Longitude and latitude, local metres, and the same metres along rotated axes, as float64.

    Trees split along one column at a time, so rotated axes let them follow a diagonal coast or road.
    Data that spans a continent or more also gets its position on the unit sphere, which has no seam.

    Parameters
    ----------
    rotations : int, default=8
        How many axes to add, evenly spread over the directions between east and north and beyond.
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    bearings_ : ndarray of shape (rotations,)
        Of the added axes, in degrees clockwise from north.

    See Also
    --------
    FourierEncoder : Coordinates as waves, for linear models and networks.

    References
    ----------
    Rotated axes are the oblique geographic coordinates of Møller and others (2020), SOIL 6(2).

    Examples
    --------
    >>> import pandas as pd
    >>> homes = pd.DataFrame({"lat": [60.0, 60.0], "lon": [10.0, 10.01]})
    >>> features = CoordinateEncoder(rotations=2).set_output(transform="pandas").fit_transform(homes)
    >>> features.columns.tolist()
    ['longitude', 'latitude', 'east', 'north', 'axis_45', 'axis_135']
    >>> features["east"].round().tolist()
    [-279.0, 279.0]
    """

    short_name = "coordinates"

    def __init__(
        self,
        rotations: int = 8,
        *,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.rotations = rotations
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        return ClusterFit.SAMPLE

    def _fit(self, rows: Rows, y: Any) -> None:
        count = check_whole(self.rotations, "rotations", 0, 360)
        # East and north are columns already, so the axes share out the two quadrants between them.
        first, second = (count + 1) // 2, count // 2
        self.bearings_ = np.concatenate(
            [np.linspace(0, 90, first + 2)[1:-1], np.linspace(90, 180, second + 2)[1:-1]]
        )
        self.frame_ = LocalFrame.around(rows.locations)
        some = rows.locations.take(sample(len(rows), 2048))
        reach = np.quantile(np.hypot(*self.frame_.plane(*some.points)), 0.95)
        self.wide_ = bool(reach > _WIDE and not self.frame_.planar)

    def _transform(self, rows: Rows) -> np.ndarray:
        x, y = rows.locations.points
        east, north = self.frame_.plane(x, y, self.n_jobs)
        columns = allocate((4 + len(self.bearings_) + 3 * self.wide_, len(rows)), dtype=np.float64)
        columns[:4] = x, y, east, north
        for column, bearing in zip(columns[4:], np.radians(self.bearings_), strict=False):
            np.multiply(east, np.sin(bearing), out=column)
            column += north * np.cos(bearing)
        if self.wide_:
            lon, lat = np.radians(x), np.radians(y)
            columns[-3:] = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
        return columns.T

    def _feature_names(self) -> list[str]:
        return [
            *(("x", "y") if self.frame_.planar else ("longitude", "latitude")),
            "east",
            "north",
            *(f"axis_{bearing:.4g}" for bearing in self.bearings_),
            *(("sphere_x", "sphere_y", "sphere_z") if self.wide_ else ()),
        ]
