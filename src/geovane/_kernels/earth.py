"""Longitude and latitude on the WGS 84 ellipsoid, as points in space."""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.jit import inline, kernel

EQUATORIAL_RADIUS = 6378137.0
ECCENTRICITY_SQUARED = 0.0066943799901413165
MEAN_RADIUS = 6371008.8


@inline
def sincos_degrees(degrees: float) -> tuple[float, float]:
    """Sine and cosine to float64 precision. Unlike calls to libm, a loop over this vectorises."""
    quarter = np.rint(degrees / 90.0)
    t = (degrees - 90.0 * quarter) * (math.pi / 180.0)
    u = t * t
    s = 1 / 362880 + u * (-1 / 39916800 + u * (1 / 6227020800 + u * (-1 / 1307674368000)))
    s = t + t * u * (-1 / 6 + u * (1 / 120 + u * (-1 / 5040 + u * s)))
    c = -1 / 3628800 + u * (1 / 479001600 + u * (-1 / 87178291200 + u * (1 / 20922789888000)))
    c = 1 + u * (-1 / 2 + u * (1 / 24 + u * (-1 / 720 + u * (1 / 40320 + u * c))))
    turn = np.int32(quarter)
    sine = c if turn & 1 else s
    cosine = s if turn & 1 else c
    return (-sine if turn & 2 else sine), (-cosine if (turn + 1) & 2 else cosine)


@inline
def geocentric(lon: float, lat: float) -> tuple[float, float, float]:
    """Metres from the Earth's centre: toward 0°E, toward 90°E and toward the North Pole."""
    sin_lon, cos_lon = sincos_degrees(lon)
    sin_lat, cos_lat = sincos_degrees(lat)
    normal = EQUATORIAL_RADIUS / math.sqrt(1 - ECCENTRICITY_SQUARED * sin_lat * sin_lat)
    return (
        normal * cos_lat * cos_lon,
        normal * cos_lat * sin_lon,
        normal * (1 - ECCENTRICITY_SQUARED) * sin_lat,
    )


@inline
def arc_of_chord(chord: float) -> float:
    """The ground distance between two points that are `chord` metres apart through the Earth."""
    half = chord * (0.5 / MEAN_RADIUS)
    if half < 0.01:
        return chord * (1 + half * half * (1 / 6 + half * half * (3 / 40)))
    return 2 * MEAN_RADIUS * math.asin(min(half, 1.0))


@kernel()
def east_north_up(
    lon: ndarray, lat: ndarray, lon0: float, lat0: float, east: ndarray, north: ndarray, up: ndarray
) -> None:
    """Metres along the three axes at an origin: a rigid motion of space, which keeps every chord."""
    x0, y0, z0 = geocentric(lon0, lat0)
    sin_lon, cos_lon = sincos_degrees(lon0)
    sin_lat, cos_lat = sincos_degrees(lat0)
    for i in range(len(lon)):
        x, y, z = geocentric(lon[i], lat[i])
        x, y, z = x - x0, y - y0, z - z0
        outward = cos_lon * x + sin_lon * y
        east[i] = cos_lon * y - sin_lon * x
        north[i] = cos_lat * z - sin_lat * outward
        up[i] = sin_lat * z + cos_lat * outward


@kernel()
def unroll(east: ndarray, north: ndarray, up: ndarray) -> None:
    """Move each point outward, in place, until its distance from the origin is the ground distance."""
    for i in range(len(east)):
        flat = east[i] * east[i] + north[i] * north[i]
        if flat > 0:
            stretch = arc_of_chord(math.sqrt(flat + up[i] * up[i])) / math.sqrt(flat)
            east[i] *= stretch
            north[i] *= stretch
