"""Settling on a file's CRS, between what it declares and what the user gives."""

from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely

from geovane._core.earth.crs import PLANAR, is_geographic, read_crs
from geovane._core.inputs.geometries import as_shapes


def settle_crs(declared: Any, given: str | None, path: Path) -> str | None:
    """The CRS of a file's geometries: its own if that can be used, or else the one that the user gave."""
    if not declared:
        return given
    try:
        return read_crs(pyproj.CRS.from_user_input(declared))
    except (pyproj.exceptions.CRSError, ValueError):
        if given is not None:
            return given
        raise ValueError(
            f"The CRS of {path}, {declared!s:.60}, is not one that places it on the Earth. "
            "Give the true one, as in crs='EPSG:32633', or crs='planar' for a drawing."
        ) from None


def crs_for_numbers(claimed: str | None, given: str | None, shapes: Any) -> str | None:
    """GeoJSON that names no CRS claims degrees, whatever its numbers. Too large ones are in `given`."""
    if claimed and given and given != PLANAR and is_geographic(claimed) and not is_geographic(given):
        return given if (np.abs(shapely.bounds(as_shapes(shapes))) > 360).any() else claimed
    return claimed
