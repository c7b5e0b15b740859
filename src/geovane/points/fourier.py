"""Waves of many lengths, which let smooth models see both a region and a street."""

import math
from typing import Any

import numpy as np

from geovane._core.arrays import kernel_array, sample
from geovane._core.base import ClusterFit, GeoEncoder, TableInParts
from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations
from geovane._core.earth.units import metres
from geovane._core.errors import check_choice, check_state, check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.threads import map_ranges
from geovane._core.typing import ColumnNames, CRSLike
from geovane._kernels.earth import MEAN_RADIUS
from geovane._kernels.waves import harmonics, plane_waves

SAMPLE_ROWS = 10_000
_EQUATOR = 2 * math.pi * MEAN_RADIUS
# Data that reaches further from its centre gets waves through space, which have no seam.
_WIDE = 3_000_000.0
_ROOT_3 = math.sqrt(3)
# The directions of the waves at each scale, on a map and in space.
_DIRECTIONS = {
    "grid": (np.eye(3)[:2], np.eye(3)),
    "theory": (
        np.array([[2, 0, 0], [-1, _ROOT_3, 0], [-1, -_ROOT_3, 0]]) / 2,
        np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / _ROOT_3,
    ),
}


@saved("fourier-encoder")
class FourierEncoder(GeoEncoder):
    """Sines and cosines of a place at several scales, for linear models and networks.

    Parameters
    ----------
    kind : {"grid", "theory", "sphere", "harmonics", "random"}, default="grid"
        Waves along east and north, or along three directions 120° apart (both from Space2Vec); products of
        waves in latitude and longitude (Sphere2Vec's sphereC); spherical harmonics; or waves in random
        directions, four to a scale.
    n_scales : int, default=16
        How many wavelengths, in equal ratios. For "harmonics", the highest degree.
    min_wavelength, max_wavelength : float or str, optional
        By default, four times the usual gap between fitted places, and twice the width of the data.
    random_state : int, default=0
        The seed for "random".
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    wavelengths_ : ndarray
        In metres, from the longest.

    See Also
    --------
    CoordinateEncoder : Plain and rotated coordinates, for trees.
    MPPEncoder : The same for lines and polygons.

    References
    ----------
    Mai and others (2020), Space2Vec, ICLR; and (2023), Sphere2Vec, ISPRS Journal 202.

    Examples
    --------
    >>> encoder = FourierEncoder(n_scales=2, min_wavelength=4, max_wavelength=8, crs="planar")
    >>> encoder.fit([[0, 0]]).transform([[1, 2]]).round(2) + 0
    array([[ 0.71,  1.  ,  1.  ,  0.  ,  0.71,  0.  ,  0.  , -1.  ]],
          dtype=float32)
    """

    short_name = "fourier"

    def __init__(
        self,
        kind: str = "grid",
        n_scales: int = 16,
        min_wavelength: float | str | None = None,
        max_wavelength: float | str | None = None,
        random_state: int = 0,
        *,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kind = kind
        self.n_scales = n_scales
        self.min_wavelength = min_wavelength
        self.max_wavelength = max_wavelength
        self.random_state = random_state
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        return ClusterFit.SAMPLE

    def _fit(self, rows: Rows, y: Any) -> None:
        some = rows.locations.take(sample(len(rows), SAMPLE_ROWS))
        self._fit_sample(some, len(some) / len(rows))

    def _learn_from_parts(self, parts: TableInParts) -> None:
        some = parts.sample(SAMPLE_ROWS)
        self._fit_sample(some.locations, len(some) / len(parts))

    def _fit_sample(self, some: Locations, share: float) -> None:
        """Fit to `some` locations, which are this share of all."""
        self.kind_ = check_choice(self.kind, "kind", ("grid", "theory", "sphere", "harmonics", "random"))
        count = check_whole(self.n_scales, "n_scales", 1, 256)
        if some.planar and self.kind_ == "sphere":
            raise ValueError("kind='sphere' needs places on the Earth. Pass their crs=, or use kind='grid'.")
        self.frame_ = LocalFrame.around(some)
        places = np.unique(self.frame_.space(*some.points).T, axis=0)
        reach = float(np.quantile(self.frame_.ground(np.linalg.norm(places, axis=1)), 0.99))
        self.wide_ = reach > _WIDE and not some.planar
        longest, shortest = self._range(places, reach, share)
        if self.kind_ == "harmonics":
            self.wavelengths_ = longest / np.arange(1, count + 1)
        elif self.kind_ == "sphere":
            # Only a whole number of cycles joins up across the antimeridian.
            cycles = np.maximum(1, np.rint(_EQUATOR / np.geomspace(longest, shortest, count)))
            self.wavelengths_ = _EQUATOR / np.unique(cycles)
        else:
            self.wavelengths_ = np.geomspace(longest, shortest, count)
        self.waves_ = self._waves()

    def _range(self, places: np.ndarray, reach: float, sampled: float) -> tuple[float, float]:
        """The longest and the shortest wavelength. `places` are the distinct ones in a share of the rows."""
        from scipy.spatial import KDTree

        planar = self.frame_.planar
        shortest, longest = (
            None if value is None else metres(value, name, planar=planar)
            for name, value in [
                ("min_wavelength", self.min_wavelength),
                ("max_wavelength", self.max_wavelength),
            ]
        )
        if longest is None:
            own = _EQUATOR if self.wide_ else 4 * reach if len(places) > 1 else 1000.0
            longest = max(own, shortest or 0)
        if shortest is None:
            gap = np.median(KDTree(places).query(places, k=2)[0][:, 1]) * math.sqrt(sampled)
            shortest = float(np.clip(4 * gap, longest / 1e5, longest / 8))
        if shortest > longest:
            raise ValueError(
                f"min_wavelength, {shortest:g}, is above max_wavelength, {longest:g}. Swap them."
            )
        return longest, shortest

    def _waves(self) -> np.ndarray:
        """Each wave's cycles per unit along three axes, as (3, waves)."""
        if self.kind_ == "harmonics":
            return np.empty((3, 0))
        if self.kind_ == "random":
            seed = check_whole(self.random_state, "random_state", 0, 2**32 - 1)
            directions = np.random.default_rng(seed).normal(size=(len(self.wavelengths_), 4, 3))
            directions[..., 2] *= self.wide_
        elif self.kind_ == "sphere":
            directions = np.eye(3)[:2] * _EQUATOR / 360
        else:
            directions = _DIRECTIONS[self.kind_][self.wide_]
        return np.ascontiguousarray((directions / self.wavelengths_[:, None, None]).reshape(-1, 3).T)

    def _check_state(self) -> None:
        check_state(self.waves_.ndim == 2 and len(self.waves_) == 3, "a FourierEncoder")

    @property
    def _n_features_out(self) -> int:
        count = len(self.wavelengths_)
        return {"harmonics": count * (count + 2), "sphere": 3 * count}.get(
            self.kind_, 2 * self.waves_.shape[1]
        )

    def _transform(self, rows: Rows) -> np.ndarray:
        x, y = map(kernel_array, rows.locations.points)
        out = allocate((len(rows), self._n_features_out))

        def work(start: int, stop: int) -> None:
            for first in range(start, stop, 2**14):
                part = slice(first, min(first + 2**14, stop))
                self._fill(x[part], y[part], out[part])

        map_ranges(work, len(rows), self.n_jobs, grain=1 + 2_000_000 // out.shape[1])
        return out

    def _fill(self, x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
        waves = kernel_array(self.waves_)
        if self.kind_ == "harmonics":
            harmonics(*self._on_sphere(x, y), len(self.wavelengths_), out)
        elif self.kind_ == "sphere":
            both = np.empty((len(x), 2 * waves.shape[1]), np.float32)
            plane_waves(x, y, np.zeros(len(x)), waves, both)
            (sin_lon, sin_lat), (cos_lon, cos_lat) = both.reshape(len(x), 2, -1, 2).transpose(1, 3, 0, 2)
            out[:, 0::3], out[:, 1::3], out[:, 2::3] = sin_lat, cos_lat * cos_lon, cos_lat * sin_lon
        elif self.wide_:
            plane_waves(*self.frame_.space(x, y, 1), waves, out)
        else:
            plane_waves(*self.frame_.plane(x, y, 1), np.zeros(len(x)), waves, out)

    def _on_sphere(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Harmonics of the whole globe are flat across a town, so a town is wrapped round a smaller globe."""
        if self.wide_:
            return x, y
        east, north = self.frame_.plane(x, y, 1)
        return np.degrees(np.arctan2(north, east)), 90 - 360 * np.hypot(east, north) / self.wavelengths_[0]

    def _feature_names(self) -> list[str]:
        scales = range(len(self.wavelengths_))
        if self.kind_ == "harmonics":
            return [f"harmonic_{n + 1}_{m}" for n in scales for m in range(-n - 1, n + 2)]
        if self.kind_ == "sphere":
            return [f"sphere_{scale}_{axis}" for scale in scales for axis in "zxy"]
        directions = "abcd"[: self.waves_.shape[1] // len(scales)]
        return [f"{part}_{scale}{one}" for part in ("sin", "cos") for scale in scales for one in directions]
