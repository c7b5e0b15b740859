"""What the classifiers of land cover see of rasters."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane._core.earth.crs import PLANAR, WGS84
from geovane._core.earth.locations import Locations
from geovane._core.errors import CountWarning, check_state, holding_counts, warn
from geovane._core.inputs.reader import LocationReader, Rows
from geovane.context.raster import OFF_RASTER, STATS, RasterEncoder, radii_in_pixels
from geovane.context.raster_sampling import has_data, values_at
from geovane.layers.raster import Raster, check_distinct

_RADII = (1.5, 3, 6, 12, 24, 48)  # In pixels.
_INDEX_RADII = 4  # How many of them have normalised differences too.
_MOST_BANDS_TO_PAIR = 13  # Sentinel-2's.
_MOST_PROBES = 5000
_FARTHEST = 20  # Deviations from the mean.


@saved("imagery")
@dataclass(frozen=True, eq=False)
class Imagery:
    """Each band and its statistics at six scales, normalised differences of bands, and marks for gaps.

    Every column is standardised, and a gap takes the mean.
    """

    encoders: list[RasterEncoder]
    centre: np.ndarray
    spread: np.ndarray
    # Training places, and a checksum of the pixels there, by which other imagery is told from the fitted one.
    probes: np.ndarray
    checksum: int

    def __post_init__(self) -> None:
        shaped = self.centre.shape == self.spread.shape == self.smooth.shape
        check_state(
            self.encoders and shaped and self.probes.shape == (2, self.probes.size // 2), "the imagery"
        )

    @classmethod
    def fit(
        cls, rasters: Sequence[Raster], reader: LocationReader, rows: Rows, radius: float, n_jobs: int | None
    ) -> Self:
        """For discs of up to `radius`, or else the smallest one."""
        check_distinct(name for raster in rasters for name in raster.names)
        encoders = []
        for raster in rasters:
            smallest, *others = radii_in_pixels(raster, _RADII)
            radii = [smallest, *(one for one in others if one <= radius)]
            encoders.append(RasterEncoder(raster, radii, STATS, n_jobs=n_jobs)._fit_rows(reader, rows))
        places = rows.locations.take(sample(len(rows), _MOST_PROBES))
        if not has_data(rasters, places).any():
            raise ValueError(
                "None of the places lies on the imagery. Are they from one region, and is each CRS right?"
            )
        values, probes = (
            np.ma.masked_invalid(_unscaled(encoders, places).astype(float)),
            np.array(places.points),
        )
        centre, spread = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
        # A column that differs only by rounding is constant.
        spread = np.where(spread > 1e-6 * np.abs(centre), spread, np.inf)
        return cls(encoders, centre, spread, probes, _checksum(rasters, probes))

    @property
    def planar(self) -> bool:
        return self.encoders[0].planar_

    @property
    def is_as_fitted(self) -> bool:
        return _checksum([encoder.raster for encoder in self.encoders], self.probes) == self.checksum

    @property
    def smooth(self) -> np.ndarray:
        """Which columns suit a linear model: not the extremes, the codes of classes or the differences."""
        return self.scales >= 0

    @property
    def scales(self) -> np.ndarray:
        """For each smooth column, 0 if it is of the pixel or the number of its disc; for the others, -1."""
        scales = []
        for encoder in self.encoders:
            for band, stat, radius in encoder._columns():
                rough = stat in ("min", "max") or (stat is None and band in encoder.codes_)
                scales.append(-1 if rough else [None, *encoder.radii_].index(radius))
            scales += [-1] * len(_pairs(encoder)) + [0] * len(encoder.bands_)
        return np.array(scales, int)

    def check(self, locations: Locations) -> np.ndarray:
        """Which places have a pixel with data, after the one warning about those that a raster lacks."""
        found = np.array([has_data([encoder.raster], locations) for encoder in self.encoders])
        if count := int((~found).any(axis=0).sum()):
            warn(CountWarning(count, *OFF_RASTER))
        return np.logical_or.reduce(found)

    def features(self, locations: Locations) -> np.ndarray:
        scaled = (_unscaled(self.encoders, locations) - self.centre) / self.spread
        return np.nan_to_num(scaled).clip(-_FARTHEST, _FARTHEST).astype(np.float32)


def _unscaled(encoders: list[RasterEncoder], locations: Locations) -> np.ndarray:
    blocks = []
    for encoder in encoders:
        with holding_counts():  # `check` warns once for all batches.
            values = encoder._values(locations)
        first, second = (values[:, side] for side in _pairs(encoder).T)
        differences = (first - second) / np.maximum(np.abs(first) + np.abs(second), 1e-30)
        blocks += [values, differences, np.isnan(values[:, : len(encoder.bands_)])]
    return np.hstack(blocks)


def _pairs(encoder: RasterEncoder) -> np.ndarray:
    """The columns of each two bands at one scale, whose normalised difference is an index such as NDVI."""
    position = {column: at for at, column in enumerate(encoder._columns())}
    bands = [band.name for band in encoder.bands_ if not band.categorical]
    scales = [(None, None), *(("mean", radius) for radius in encoder.radii_[:_INDEX_RADII])]
    pairs = combinations(bands if len(bands) <= _MOST_BANDS_TO_PAIR else (), 2)
    columns = [[position[band, *scale] for band in pair] for pair in pairs for scale in scales]
    return np.array(columns, int).reshape(-1, 2)


def _checksum(rasters: Sequence[Raster], probes: np.ndarray) -> int:
    values = values_at(rasters, Locations(PLANAR if rasters[0].planar else WGS84, xy=(probes[0], probes[1])))
    return zlib.crc32(np.nan_to_num(values.astype("<f4"), nan=-1e30))
