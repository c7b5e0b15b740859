"""Noticing a batch that lies far from the fitted rows, as when its axes are swapped."""

import numpy as np

from geovane._core.earth.locations import Locations
from geovane._core.errors import CountWarning, warn
from geovane._core.inputs.reader import LocationReader

FAR_AWAY = "lay far outside the area of the fitted rows."


def warn_if_distant(reader: LocationReader, locations: Locations) -> None:
    """Warn if most rows are over a degree outside the fitted area, where no fitted row tells of them."""
    far = len(locations) - int(np.count_nonzero(reader._at_home(*locations.points)))
    if 2 * far <= len(locations):
        return
    x, y = locations.xy or locations.bounds.T[:2]
    swapped = 2 * np.count_nonzero(reader._at_home(*Locations(locations.crs, xy=(y, x)).points)) > far
    question = "Are the two coordinates swapped?" if swapped else "Are the coordinates and the CRS right?"
    warn(CountWarning(far, FAR_AWAY, question))
