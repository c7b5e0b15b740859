"""The one reader of locations: from a user's object to checked arrays."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane._core.earth.crs import PLANAR, WGS84, is_geographic, read_crs, to_lonlat
from geovane._core.earth.locations import Locations
from geovane._core.earth.outlines import Outlines
from geovane._core.errors import CountWarning, RowError, warn
from geovane._core.inputs.location_columns import Source, candidate_sources, is_degrees, named_source, stem
from geovane._core.inputs.table import Table
from geovane._kernels.earth import survey

_NO_LOCATION = "had no location (missing, empty, or a (0, 0) placeholder far from the data)."
_LEFT_EMPTY = "Such rows take no part in fitting, and their features are missing."


@dataclass(frozen=True)
class Rows:
    """The rows of an input that have a location."""

    table: Table  # The whole input.
    present: np.ndarray  # For each row of the input, whether it has a location.
    locations: Locations  # Only those that do.

    def __len__(self) -> int:
        return len(self.locations)

    def take(self, chosen: np.ndarray) -> "Rows":
        """Those of these rows that a mask chooses."""
        if chosen.all():
            return self
        present = self.present.copy()
        present[self.present] = chosen
        return Rows(self.table, present, self.locations.take(chosen))

    def select(self, values: np.ndarray) -> np.ndarray:
        """From one value for each row of the input, those of these rows."""
        return values if len(self) == len(self.present) else values[self.present]

    def numbers(self, names: list[Any]) -> np.ndarray:
        """Other columns of these rows as an (n, k) float64 array, with NaN for gaps and infinities."""
        values = np.empty((len(self), len(names)))
        for position, name in enumerate(names):
            values[:, position] = self.select(self.table.numbers(name))
        values[np.isinf(values)] = np.nan
        return values

    def restore(self, features: Any) -> Any:
        """Features for every row of the input: NaN, None or an empty sparse row where it has no location."""
        if len(self) == len(self.present):
            return features
        if sparse.issparse(features):
            row_starts = features.indptr[np.concatenate([[0], np.cumsum(self.present)])]
            shape = (len(self.present), features.shape[1])
            return type(features)((features.data, features.indices, row_starts), shape=shape)
        gap = None if features.dtype == object else np.nan
        whole = np.full((len(self.present), *features.shape[1:]), gap, features.dtype)
        whole[self.present] = features
        return whole


@saved("location-reader")
@dataclass(frozen=True)
class LocationReader:
    """Where the fitted data kept its locations, and how later data is read to match."""

    source: Source
    crs: str | None  # For input that brings none.
    fitted_crs: str
    home: tuple[float, ...] | None  # West, south, east, north. Outside it, (0, 0) stands for "unknown".

    @property
    def planar(self) -> bool:
        return self.fitted_crs == PLANAR

    @classmethod
    def fit(
        cls,
        X: Any,
        location: Any = None,
        crs: Any = None,
        *,
        planar_without_crs: bool = False,
        quiet: bool = False,
    ) -> tuple["LocationReader", Rows]:
        """Find and read the locations of `X`. Unless `quiet`, one warning counts the rows that have none."""
        table, crs = X if isinstance(X, Table) else Table(X), read_crs(crs)
        source = only_source(table, crs) if location is None else named_source(table, location)
        locations = _read(table, source, crs, planar_without_crs)
        present, at_zero = _survey(locations, source)
        reader = cls(source, PLANAR if locations.planar else crs, locations.crs, None)
        if not locations.planar:
            reader = replace(reader, home=_home(locations, present & ~at_zero))
        return reader, reader._rows(table, locations, present, at_zero, quiet)

    def read(self, X: Any, *, quiet: bool = False) -> Rows:
        """Read the fitted columns of `X` or, if it has its locations in another form, those."""
        table, source = X if isinstance(X, Table) else Table(X), self.source
        if not all(isinstance(name, str) and name in table.names for name in source):
            source = self._other_source(table)
        locations = _read(table, source, self.crs, planar_without_crs=False)
        if source != self.source and source == (0, 1) and locations.xy and locations.crs == WGS84:
            self._check_order(*locations.xy)
        return self._rows(table, locations, *_survey(locations, source), quiet)

    def _at_home(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        west, south, east, north = self.home or (-np.inf, -np.inf, np.inf, np.inf)
        return (west <= lon) & (lon <= east) & (south <= lat) & (lat <= north)

    def _check_order(self, x: np.ndarray, y: np.ndarray) -> None:
        """A table's `.values` keep its columns' order, but lose the names that made up for it."""
        if self._at_home(y, x).sum() > 2 * self._at_home(x, y).sum():
            raise ValueError(
                "A bare array is read with longitude first, but these rows lie near the fitted ones only "
                "with latitude first. Swap the columns, or give a table with their names."
            )

    def _other_source(self, table: Table) -> Source:
        found = distinct_sources(table, self.crs)
        # Pickups must not be read from a table that has only drop-offs.
        if len(found) == 1 and stem(found[0]) in ("", stem(self.source)):
            return found[0]
        return named_source(table, self.source)

    def _rows(
        self, table: Table, locations: Locations, present: np.ndarray, at_zero: np.ndarray, quiet: bool
    ) -> Rows:
        if at_zero.any() and not self._at_home(*locations.take(np.flatnonzero(at_zero)[:1]).points)[0]:
            present = present & ~at_zero
        missing = len(present) - int(np.count_nonzero(present))
        if missing:
            locations = locations.take(present)
        if locations.xy and locations.crs not in (WGS84, PLANAR):
            _check_on_earth(locations, present)
        if missing and not quiet:
            warn_missing(missing)
        return Rows(table, present, locations)


def warn_missing(count: int, outcome: str = _LEFT_EMPTY) -> None:
    warn(CountWarning(count, f"{_NO_LOCATION} {outcome}"))


def distinct_sources(table: Table, crs: str | None) -> list[Source]:
    """The table's locations, without columns that only repeat its active geometry."""
    found = candidate_sources(table)
    active = (table.active_geometry,)
    if len(found) < 2 or active not in found:
        return found
    return [active] + [
        other for other in found if other != active and not _repeats(table, other, active, crs)
    ]


def only_source(table: Table, crs: str | None) -> Source:
    found = distinct_sources(table, crs)
    if not found:
        raise ValueError(
            f"Found no location among the columns {list(table.names[:30])}. Name a geometry column or a pair "
            "of coordinate columns, as in location=('lon', 'lat')."
        )
    if len(found) > 1:
        listed = " and ".join(repr(source if len(source) > 1 else source[0]) for source in found)
        raise ValueError(f"Found several locations: {listed}. Choose one with location=.")
    return found[0]


def _repeats(table: Table, other: Source, active: Source, crs: str | None) -> bool:
    """Whether columns lie on the active geometry, give or take coarse rounding."""
    shapes, declared = table.geometries(active[0])
    crs = read_crs(declared) or crs
    if crs is None:
        return True
    first, second = Locations.of_shapes(shapes, crs), _read(table, other, crs, planar_without_crs=False)
    both = np.flatnonzero(~np.isnan(first.bounds[:, 0] + second.bounds[:, 0] + second.bounds[:, 1]))
    both = both[sample(len(both), 100)]
    first, second = first.take(both), second.take(both)
    west, south, east, north = (
        Outlines.of(first.geometries).to_crs(crs, crs if first.planar else WGS84).bounds().T
    )
    x, y = second.points
    across = np.abs((x - (west + east) / 2 + 180) % 360 - 180) - (east - west) / 2
    along = np.abs(y - (south + north) / 2) - (north - south) / 2
    return int(np.count_nonzero(np.maximum(across, along) < 0.001)) >= 0.9 * len(both)


def _read(table: Table, source: Source, crs: str | None, planar_without_crs: bool) -> Locations:
    if len(source) == 1:
        shapes, declared = table.geometries(source[0])
        crs = crs if crs == PLANAR else read_crs(declared) or crs
        return Locations.of_shapes(shapes, _required(crs, planar_without_crs))
    x, y = (table.numbers(name) for name in source)
    if is_degrees(source) and crs != PLANAR and not (crs and is_geographic(crs)):
        # A projected crs= describes these columns only if they hold numbers too large for degrees.
        projected = crs and ((np.abs(x) > 360) | (np.abs(y) > 360)).any()
        crs = crs if projected else WGS84
    return Locations(_required(crs, planar_without_crs), xy=(x, y))


def _required(crs: str | None, planar_without_crs: bool) -> str:
    if crs is None and not planar_without_crs:
        raise ValueError(
            "These locations have no CRS. Pass crs='EPSG:4326' for longitude and latitude, the code of "
            "their projection, or crs='planar' for a drawing in its own units."
        )
    return crs or PLANAR


def _survey(locations: Locations, source: Source) -> tuple[np.ndarray, np.ndarray]:
    """Check the coordinates' range, and say which rows have a location and which are at (0, 0)."""
    if locations.xy is not None:
        x, y = locations.xy
    else:
        low, high = locations.bounds.T[:2], locations.bounds.T[2:]
        x, y = np.ascontiguousarray(np.where(-low > high, low, high))
    # Natural Earth and others overshoot the poles by a rounding error.
    most_x, most_y = (360.0, 90 + 1e-9) if is_geographic(locations.crs) else (1e15, 1e15)
    present, at_zero = np.empty(len(x), bool), np.empty(len(x), bool)
    if survey(x, y, most_x, most_y, present, at_zero):
        row = int(np.argmax(present & ((np.abs(x) > most_x) | (np.abs(y) > most_y))))
        raise RowError(row, _out_of_range(x[row], y[row], source, is_geographic(locations.crs)))
    return present, at_zero


def _out_of_range(x: float, y: float, source: Source, degrees: bool) -> str:
    if not degrees or np.isinf(x) or np.isinf(y):
        return f"has the coordinates ({x:.10g}, {y:.10g}), which are no place. Leave unknown ones empty."
    if abs(x) <= 90 and abs(y) <= 360:
        axes = (
            f"{source[1]!r} and {source[0]!r}"
            if isinstance(source[-1], str) and len(source) == 2
            else "x and y"
        )
        return f"has latitude {y:.10g}, outside -90 to 90. Are {axes} swapped?"
    return (
        f"has longitude {x:.10g} and latitude {y:.10g}, which are not degrees. If they are projected, pass "
        "their crs=, such as 'EPSG:32633'. Leave unknown ones empty."
    )


def _check_on_earth(locations: Locations, present: np.ndarray) -> None:
    lost = ~np.isfinite(np.add(*locations.points))
    if lost.any():
        first = np.argmax(lost)
        x, y = locations.bounds[first, :2]
        raise RowError(
            np.flatnonzero(present)[first],
            f"has the coordinates ({x:.10g}, {y:.10g}), which are off the Earth in {locations.crs:.40}. "
            "Is the crs right?",
        )


def _home(locations: Locations, real: np.ndarray) -> tuple[float, ...] | None:
    """The box that holds nearly all real rows, with a degree to spare; None if they are too few to tell."""
    if (count := int(np.count_nonzero(real))) < 10:
        return None
    some = sample(count, 1024)
    bounds = locations.take(some if count == len(real) else np.flatnonzero(real)[some]).bounds
    lon, lat = to_lonlat(bounds[:, ::2].ravel(), bounds[:, 1::2].ravel(), locations.crs)
    lon, lat = np.sort(np.nan_to_num(lon)), np.sort(np.nan_to_num(lat))
    trim = len(lon) // 100
    return float(lon[trim]) - 1, float(lat[trim]) - 1, float(lon[~trim]) + 1, float(lat[~trim]) + 1
