"""Metres around the middle of a data set."""

import math
from dataclasses import dataclass

import numpy as np

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane._core.earth.locations import Locations
from geovane._core.threads import map_ranges
from geovane._kernels.earth import MEAN_RADIUS, east_north_up, unroll


@saved("local-frame")
@dataclass(frozen=True)
class LocalFrame:
    """An origin, as longitude and latitude or as a drawing's x and y, with axes east, north and up."""

    x: float
    y: float
    planar: bool

    @classmethod
    def around(cls, locations: Locations) -> "LocalFrame":
        """The frame at the median of the places, which neither outliers nor the antimeridian disturb."""
        x, y = (axis[sample(len(locations), 2048)] for axis in locations.points)
        if locations.planar:
            return cls(float(np.median(x)), float(np.median(y)), True)
        lon, lat = np.radians(x), np.radians(y)
        a, b, c = np.median([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=1)
        return cls(math.degrees(math.atan2(b, a)), math.degrees(math.atan2(c, math.hypot(a, b))), False)

    def space(self, x: np.ndarray, y: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """East, north and up as a (3, n) array. Straight lines in it are chords, anywhere on the globe."""
        xyz = np.empty((3, len(x)))
        if self.planar:
            xyz[0], xyz[1], xyz[2] = x - self.x, y - self.y, 0
            return xyz

        def work(start: int, stop: int) -> None:
            east_north_up(x[start:stop], y[start:stop], self.x, self.y, *xyz[:, start:stop])

        map_ranges(work, len(x), n_jobs, grain=200_000)
        return xyz

    def plane(self, x: np.ndarray, y: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """East and north as a (2, n) array, on a map that keeps distance and bearing from the origin."""
        xyz = self.space(x, y, n_jobs)
        if not self.planar:
            map_ranges(lambda start, stop: unroll(*xyz[:, start:stop]), len(x), n_jobs, grain=200_000)
        return xyz[:2]

    def chord(self, distance: float) -> float:
        """The straight line through the Earth that spans a ground distance."""
        if self.planar:
            return distance
        if distance >= math.pi * MEAN_RADIUS:
            return 2.01 * MEAN_RADIUS
        return 2 * MEAN_RADIUS * math.sin(distance / (2 * MEAN_RADIUS))

    def ground(self, chords: np.ndarray) -> np.ndarray:
        """The ground distances that chords span."""
        if self.planar:
            return chords
        return 2 * MEAN_RADIUS * np.arcsin(np.minimum(chords / (2 * MEAN_RADIUS), 1))
