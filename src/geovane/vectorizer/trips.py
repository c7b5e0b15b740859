"""The distance and bearing between two places of one row."""

from itertools import combinations

import numpy as np
import pyproj

from geovane._core.inputs.reader import Rows

_ELLIPSOID = pyproj.Geod(ellps="WGS84")
FEATURES = ("distance", "log_distance", "bearing", "bearing_east", "bearing_north")


def trip_names(places: list[str]) -> list[str]:
    return [f"{start}_to_{end}_{name}" for start, end in combinations(places, 2) for name in FEATURES]


def trips(places: list[Rows]) -> list[np.ndarray]:
    """The columns of `trip_names` for every row of the input: NaN where either end is missing."""
    columns = []
    for start, end in combinations(places, 2):
        x0, y0, x1, y1 = (rows.restore(axis) for rows in (start, end) for axis in rows.locations.points)
        if start.locations.planar:
            bearing, distance = np.degrees(np.arctan2(x1 - x0, y1 - y0)), np.hypot(x1 - x0, y1 - y0)
        else:
            bearing, _, distance = _ELLIPSOID.inv(x0, y0, x1, y1)
        moved, angle = np.sign(distance), np.radians(bearing)
        # 359° and 1° are far apart as numbers, so a linear model gets the bearing's two parts as well.
        parts = (
            distance,
            np.log1p(distance),
            bearing % 360 * moved,
            np.sin(angle) * moved,
            np.cos(angle) * moved,
        )
        columns += [part.astype(np.float32) for part in parts]
    return columns
