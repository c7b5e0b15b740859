"""Features that a row has by itself: from its coordinates, its shape, the layers and its other places."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pyproj

from geovane._core.base import GeoEncoder
from geovane._core.catalogue import saved
from geovane._core.inputs.target import Target
from geovane.context.nearby import NearbyEncoder
from geovane.context.overlay import OverlayEncoder
from geovane.context.raster import RasterEncoder
from geovane.layers.layer import Layer
from geovane.points.coordinates import CoordinateEncoder
from geovane.shapes.metrics import ShapeMetricsEncoder
from geovane.shapes.mpp import MPPEncoder
from geovane.shapes.pairs import BETWEEN, between
from geovane.vectorizer.part import Part, Reading, Settled, varies

_ELLIPSOID = pyproj.Geod(ellps="WGS84")
_SIZES = ("area", "length", "width", "span")
_OF_TRIP = ("distance", "log_distance", "bearing", "bearing_east", "bearing_north")


@dataclass(frozen=True, kw_only=True)
class Measure(Part):
    """A part that needs only the rows' places, and that may lend kriging some of its columns."""

    def role(self, name: str) -> str:
        return "layer"

    def covariates(self, columns: np.ndarray, reading: Reading) -> list[np.ndarray]:
        """Those of its finished columns that help to explain a target."""
        return []

    def uncovered(self, block: np.ndarray) -> np.ndarray | bool:
        """Which rows of a computed block lie where its data doesn't reach."""
        return False


@saved("vectorizer-encoding")
@dataclass(frozen=True, kw_only=True)
class Encoding(Measure):
    """The columns of a public encoder that vary over the training rows."""

    encoder: GeoEncoder
    place: int

    def offers(self) -> list[str]:
        return self.encoder._feature_names()

    def compute(self, reading: Reading) -> np.ndarray:
        rows = reading.places[self.place]
        return rows.restore(self._finished(reading.threaded(self.encoder)._transform(rows)))

    def wants(self, name: str, values: np.ndarray) -> bool:
        return varies(values)

    def _finished(self, block: np.ndarray) -> np.ndarray:
        return block


@saved("vectorizer-coordinates")
@dataclass(frozen=True, kw_only=True)
class Coordinates(Encoding):
    def role(self, name: str) -> str:
        return "coordinate"

    def wants(self, name: str, values: np.ndarray) -> bool:
        return True

    def is_bounded(self, name: str) -> bool:
        return True


@saved("vectorizer-surroundings")
@dataclass(frozen=True, kw_only=True)
class Surroundings(Encoding):
    encoder: NearbyEncoder

    def _finished(self, block: np.ndarray) -> np.ndarray:
        # A missing distance is beyond the reach.
        block[np.isnan(block) & self._distances] = self.encoder.reach_
        return block

    @cached_property
    def _distances(self) -> np.ndarray:
        return np.array([name.endswith("_distance") for name in self.offers()])


@saved("vectorizer-bands")
@dataclass(frozen=True, kw_only=True)
class Bands(Encoding):
    encoder: RasterEncoder
    gapless: tuple[str, ...] = ()  # The bands that every training row on the raster had.

    def settled(self, block: np.ndarray, used: np.ndarray, amount: float = 0.0) -> Self:
        gaps = self._gaps(block)[used]
        had_gaps = gaps[~gaps.all(axis=1)].any(axis=0)
        gapless = tuple(band.name for band, had in zip(self.encoder.bands_, had_gaps, strict=True) if not had)
        return replace(super().settled(block, used), gapless=gapless)

    def covariates(self, columns: np.ndarray, reading: Reading) -> list[np.ndarray]:
        amounts = {band.name for band in self.encoder.bands_ if not band.categorical}
        return [column for name, column in zip(self.taken, columns, strict=True) if name in amounts]

    def uncovered(self, block: np.ndarray) -> np.ndarray | bool:
        gaps = self._gaps(block)
        needed = [band.name in self.gapless for band in self.encoder.bands_]
        return np.logical_or(gaps.all(axis=1), gaps[:, needed].any(axis=1))

    def _gaps(self, block: np.ndarray) -> np.ndarray:
        return np.isnan(block[:, [self.offers().index(band.name) for band in self.encoder.bands_]])


@saved("vectorizer-metrics")
@dataclass(frozen=True, kw_only=True)
class Metrics(Encoding):
    """A shape's measures, and the logarithms of its sizes, which are skewed."""

    def offers(self) -> list[str]:
        return [*super().offers(), *(f"log_{name}" for name in _SIZES)]

    def covariates(self, columns: np.ndarray, reading: Reading) -> list[np.ndarray]:
        return [column for name, column in zip(self.taken, columns, strict=True) if name not in _SIZES]

    def _finished(self, block: np.ndarray) -> np.ndarray:
        sizes = [self.offers().index(name) for name in _SIZES]
        return np.hstack([block, np.log1p(block[:, sizes])])


@saved("vectorizer-form")
@dataclass(frozen=True, kw_only=True)
class Form(Encoding):
    """A shape's outline whatever its size and rotation, on a grid so coarse that it adds little noise."""

    def offers(self) -> list[str]:
        return [name.replace("mpp", "form") for name in super().offers()]


@saved("vectorizer-trip")
@dataclass(frozen=True, kw_only=True)
class Trip(Measure):
    """The distance and bearing between two places of one row."""

    ends: tuple[int, ...]
    label: str

    def offers(self) -> list[str]:
        return [f"{self.label}_{name}" for name in _OF_TRIP]

    def compute(self, reading: Reading) -> np.ndarray:
        start, end = (reading.places[at] for at in self.ends)
        x0, y0, x1, y1 = (rows.restore(axis) for rows in (start, end) for axis in rows.locations.points)
        if start.locations.planar:
            bearing, distance = np.degrees(np.arctan2(x1 - x0, y1 - y0)), np.hypot(x1 - x0, y1 - y0)
        else:
            bearing, _, distance = _ELLIPSOID.inv(x0, y0, x1, y1)
        moved, angle = np.sign(distance), np.radians(bearing)
        # 359° and 1° are far apart as numbers, so a linear model gets the bearing's two parts as well.
        turned = bearing % 360, np.sin(angle), np.cos(angle)
        return np.array([distance, np.log1p(distance), *(part * moved for part in turned)], np.float32).T

    def covariates(self, columns: np.ndarray, reading: Reading) -> list[np.ndarray]:
        start, end = (reading.places[at].present for at in self.ends)
        return [np.where(start & end, np.round(columns[0]), -1)]


@saved("vectorizer-shape-pair")
@dataclass(frozen=True, kw_only=True)
class ShapePair(Measure):
    """The gap between two shapes of one row, and their overlap."""

    ends: tuple[int, ...]
    label: str

    def offers(self) -> list[str]:
        return [f"{self.label}_{name}" for name in BETWEEN]

    def compute(self, reading: Reading) -> np.ndarray:
        start, end = (reading.places[at] for at in self.ends)
        start, end = start.take(start.select(end.present)), end.take(end.select(start.present))
        return start.restore(between(start.locations, end.locations))


@saved("vectorizer-mark")
@dataclass(frozen=True, kw_only=True)
class Mark(Measure):
    """Whether a row lacks one of its places, if any training row did."""

    of_place: int
    label: str

    def offers(self) -> list[str]:
        return [f"{self.label}_missing"]

    def compute(self, reading: Reading) -> np.ndarray:
        return (~reading.places[self.of_place].present).astype(np.float32)[:, None]

    def role(self, name: str) -> str:
        return "coordinate"


def measure(
    parts: Iterable[Measure], reading: Reading, used: np.ndarray | None = None
) -> tuple[list[Settled], Reading]:
    """Each part with its columns, and the reading with their covariates. `used` settles new parts."""
    settled: list[Settled] = []
    further, uncovered = [], reading.uncovered
    for part in parts:
        block = part.compute(reading)
        part = part if used is None else part.settled(block, used)
        settled.append((part, columns := part.columns(block, reading.view)))
        further += part.covariates(columns, reading)
        uncovered = uncovered | part.uncovered(block)
    covariates = np.column_stack([reading.covariates, *further]) if further else reading.covariates
    return settled, replace(reading, covariates=covariates, uncovered=uncovered)


def fit_measures(
    reading: Reading, used: np.ndarray, labels: list[str], layers: list[Any], target: Target | None
) -> list[Measure]:
    """The parts for a table's places, fitted to the rows that are `used`."""
    parts: list[Measure] = []
    places = [rows.take(rows.select(used)) for rows in reading.places]
    shaped = [rows.locations.xy is None for rows in places]
    for at, (reader, rows) in enumerate(zip(reading.readers, places, strict=True)):
        for kind, encoder in _encoders(layers, shaped[at]):
            encoder.n_jobs, encoder.reader_ = reading.n_jobs, reader
            encoder._remember_columns(rows.table)
            # The target shows a layer's encoder whether the layer is made from the rows themselves.
            encoder._fit(rows, target and target.values)
            parts.append(kind(encoder=encoder, place=at))
    for ends in combinations(range(len(places)), 2):
        label = "_to_".join(labels[at] for at in ends)
        parts.append(Trip(ends=ends, label=label))
        if any(shaped[at] for at in ends):
            parts.append(ShapePair(ends=ends, label=label))
    for at, rows in enumerate(places):
        if not rows.present[used].all():
            parts.append(Mark(of_place=at, label=labels[at] if len(places) > 1 else "location"))
    return parts


def _encoders(layers: list[Any], shaped: bool) -> Iterator[tuple[type[Encoding], GeoEncoder]]:
    yield Coordinates, CoordinateEncoder()
    if shaped:
        yield Metrics, ShapeMetricsEncoder()
        yield Form, MPPEncoder(normalize=("size", "rotation"), resolution=2 / 3, center=True)
    for layer in layers:
        if isinstance(layer, Layer):
            yield Surroundings, NearbyEncoder(layer)
            if shaped:
                yield Encoding, OverlayEncoder(layer)
    for encoder in RasterEncoder.for_layers(layers):
        yield Bands, encoder
