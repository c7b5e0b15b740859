"""The one reader of locations: from a user's object to checked arrays."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from geovane._core.arrays import kernel_view, sample
from geovane._core.catalogue import saved
from geovane._core.earth.crs import PLANAR, WGS84, is_geographic, read_crs, to_lonlat, unit_length
from geovane._core.earth.locations import Locations
from geovane._core.errors import CountWarning, RowError, warn
from geovane._core.inputs.location_columns import Source, named_source, stem
from geovane._core.inputs.placeholders import find_suspects, unreal_spots
from geovane._core.inputs.rivals import borrowed_crs, distinct_sources, only_source
from geovane._core.inputs.sources import (
    NO_CRS,
    Conventions,
    find_conventions,
    is_unnamed_geometry,
    read_source,
)
from geovane._core.inputs.table import Table
from geovane._kernels.survey import extent, survey

_NO_LOCATION = "had no location (missing, empty, or a placeholder such as (0, 0) far from the data)."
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
    placeholders: tuple[float, ...] = ()  # Each x = y that stands for it even inside.
    conventions: Conventions = ()
    bounds: tuple[float, ...] | None = field(default=None, compare=False)  # Of all the rows, in `fitted_crs`.
    # Placeholders that no fitted row used. Programs write them in columns, so a geometry there is a place.
    unused_placeholders: tuple[float, ...] = ()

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
        conventions = find_conventions(table, source)
        locations = read_source(table, source, crs, conventions)
        if locations.crs == NO_CRS:
            crs = borrowed_crs(table, source) or (PLANAR if planar_without_crs else None)
            _supply_crs(locations, crs)
        elif len(source) == 1 and is_unnamed_geometry(source[0]) and not table.declares_geometry(source[0]):
            crs = crs or locations.crs  # What this column implied holds for later rows too.
        survey = _Survey.of(locations, source)
        reader = cls(source, crs, locations.crs, None, (), conventions)
        if not locations.planar:
            real = survey.real
            reader = replace(reader, home=_home(locations, real))
            if reader.home and reader._is_home(0.0, locations.crs):
                degree = unit_length(WGS84) / unit_length(locations.crs)
                spots = unreal_spots(survey.x, survey.y, real, survey.suspects, degree)
                unused = tuple(spot for spot in spots if spot not in survey.suspects)
                reader = replace(reader, placeholders=spots, unused_placeholders=unused)
        rows = reader._rows(table, locations, survey, reader.placeholders, quiet)
        return replace(reader, bounds=_extent(rows.locations)), rows

    def read(self, X: Any, *, quiet: bool = False) -> Rows:
        """Read the fitted columns of `X` or, if it has its locations in another form, those."""
        table, source, conventions = X if isinstance(X, Table) else Table(X), self.source, self.conventions
        if not all(isinstance(name, str) and name in table.names for name in source):
            source = self._other_source(table)
        if source != self.source or (len(source) == 1 and not conventions):
            conventions = find_conventions(table, source)
        locations = read_source(table, source, self.crs, conventions)
        if locations.crs == NO_CRS:
            _supply_crs(locations, borrowed_crs(table, source))
        if source != self.source and source == (0, 1) and locations.xy and locations.crs == WGS84:
            self._check_order(*locations.xy)
        as_geometries = len(source) == 1 and not conventions
        spots = tuple(
            one for one in self.placeholders if not (as_geometries and one in self.unused_placeholders)
        )
        return self._rows(table, locations, _Survey.of(locations, source), spots, quiet)

    def _is_home(self, spot: float, crs: str) -> bool:
        """Whether the point with this x and y lies amid the fitted rows."""
        point = np.array([spot])
        return self.home is None or bool(self._at_home(*to_lonlat(point, point, crs))[0])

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
        self, table: Table, locations: Locations, survey: "_Survey", spots: tuple[float, ...], quiet: bool
    ) -> Rows:
        present = survey.present
        for spot, rows in survey.suspects.items():
            if spot in spots or not self._is_home(spot, locations.crs):
                present[rows] = False
        missing = len(present) - int(np.count_nonzero(present))
        if missing:
            locations = locations.take(present)
        if locations.xy and locations.crs not in (WGS84, PLANAR):
            _check_on_earth(locations, present)
        if missing and not quiet:
            warn_missing(missing)
        return Rows(table, present, locations)


def warn_missing(count: int, outcome: str = _LEFT_EMPTY) -> None:
    warn(CountWarning(count, _NO_LOCATION, outcome))


def rows_as_given(X: Any, source: Source, crs: str | None) -> Rows:
    """The locations of a batch that is only being converted, so that none is taken for a placeholder."""
    table = Table(X)
    return LocationReader(source, crs, WGS84, None, (), find_conventions(table, source)).read(
        table, quiet=True
    )


def _supply_crs(locations: Locations, crs: str | None) -> None:
    if crs is None and not np.isnan(locations.bounds).all():
        raise ValueError(
            "These locations have no CRS. Pass crs='EPSG:4326' for longitude and latitude, the code of "
            "their projection, or crs='planar' for a drawing in its own units."
        )
    locations.crs = crs or WGS84


class _Survey(NamedTuple):
    """Each row's farthest coordinates, checked for their range."""

    x: np.ndarray
    y: np.ndarray
    present: np.ndarray
    suspects: dict[float, np.ndarray]  # The rows at each spot that may be a placeholder.

    @classmethod
    def of(cls, locations: Locations, source: Source) -> "_Survey":
        if locations.xy is not None:
            x, y = map(kernel_view, locations.xy)
        else:
            low, high = locations.bounds.T[:2], locations.bounds.T[2:]
            x, y = np.ascontiguousarray(np.where(-low > high, low, high))
        degrees = is_geographic(locations.crs)
        # Natural Earth and others overshoot the poles by a rounding error.
        most_x, most_y = (360.0, 90 + 1e-9) if degrees else (1e15, 1e15)
        present, diagonal = np.empty(len(x), bool), np.empty(len(x), bool)
        outside = survey(x, y, most_x, most_y, present, diagonal)
        if locations.xy is None:
            diagonal &= (low == high).all(axis=0)
        suspects = {} if locations.planar else find_suspects(x, diagonal)
        if outside:
            for spot in [spot for spot in suspects if abs(spot) > most_y]:
                present[suspects.pop(spot)] = False
            if (wrong := present & ((np.abs(x) > most_x) | (np.abs(y) > most_y))).any():
                row = int(np.argmax(wrong))
                raise RowError(row, _out_of_range(x[row], y[row], source, degrees))
        return cls(x, y, present, suspects)

    @property
    def real(self) -> np.ndarray:
        """The rows that are surely places."""
        real = self.present.copy()
        for rows in self.suspects.values():
            real[rows] = False
        return real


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


def _extent(locations: Locations) -> tuple[float, ...] | None:
    if not len(locations):
        return None
    if locations.xy:
        return extent(*map(kernel_view, locations.xy))
    west, south, east, north = locations.bounds.T
    return float(west.min()), float(south.min()), float(east.max()), float(north.max())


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
