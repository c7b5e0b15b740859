"""Coordinate reference systems, and moving points and shapes between them.

Inside geovane a CRS is text that pyproj can read, or `PLANAR`. Text is cheap to compare, hash and store.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import pyproj

from geovane._kernels.earth import EQUATORIAL_RADIUS

WGS84 = "EPSG:4326"
PLANAR = "planar"


def read_crs(value: Any) -> str | None:
    """Whatever a user gives as a CRS, checked and as text."""
    if value is None:
        return None
    if isinstance(value, str) and value.lower() == PLANAR:
        return PLANAR
    try:
        text = value if isinstance(value, str) else pyproj.CRS.from_user_input(value).srs
        return _canonical(text)
    except pyproj.exceptions.CRSError as error:
        raise ValueError(
            f"crs={value!r} is not a known CRS. Give a code such as 'EPSG:4326', or 'planar' for a drawing."
        ) from error


@lru_cache(maxsize=256)
def _canonical(text: str) -> str:
    crs = pyproj.CRS.from_user_input(text)
    if crs.is_engineering or crs.is_geocentric or not (crs.is_geographic or crs.is_projected):
        raise ValueError(
            f"The CRS {crs.name!r} doesn't place x and y on the Earth. "
            "Pass crs= with the true one, or 'planar'."
        )
    same = (crs.equals(name, ignore_axis_order=True) for name in (WGS84, "OGC:CRS84"))
    return WGS84 if any(same) else crs.srs


@lru_cache(maxsize=256)
def as_pyproj(crs: str) -> pyproj.CRS | None:
    """The CRS as GeoPandas wants it: None for a drawing."""
    return None if crs == PLANAR else pyproj.CRS.from_user_input(crs)


@lru_cache(maxsize=256)
def is_geographic(crs: str) -> bool:
    return crs != PLANAR and pyproj.CRS.from_user_input(crs).is_geographic


@lru_cache(maxsize=256)
def unit_length(crs: str) -> float:
    """The nominal metres in one unit of the CRS: for an angle, along the equator."""
    if crs == PLANAR:
        return 1.0
    factor = pyproj.CRS.from_user_input(crs).axis_info[0].unit_conversion_factor
    return factor * EQUATORIAL_RADIUS if is_geographic(crs) else factor


@lru_cache(maxsize=256)
def _transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def reproject(x: np.ndarray, y: np.ndarray, source: str, target: str) -> tuple[np.ndarray, np.ndarray]:
    """Points in another CRS; infinite where it has no place for them."""
    if source == target:
        return x, y
    transform = _transformer(source, target).transform
    new_x, new_y = transform(x, y)
    if (lost := np.isinf(new_x)).any():
        # On a world map, rounding puts the vertices at ±180° just beyond the rim.
        new_x[lost], new_y[lost] = transform(x[lost] * (1 - 1e-7), y[lost] * (1 - 1e-7))
    return new_x, new_y


def to_lonlat(x: np.ndarray, y: np.ndarray, source: str) -> tuple[np.ndarray, np.ndarray]:
    """Points in WGS 84, with longitudes from -180 to 180, both included."""
    lon, lat = reproject(x, y, source, WGS84)
    if source != WGS84:
        # Without its rounding error, a place on the edge of a cell stays on the same side from any CRS.
        lon, lat = np.round(lon, 12), np.round(lat, 12)
    if len(lon) and (np.fmax.reduce(lon) > 180 or np.fmin.reduce(lon) < -180):
        lon = np.where(np.abs(lon) > 180, np.round(lon - np.copysign(360, lon), 12), lon)
    return lon, lat
