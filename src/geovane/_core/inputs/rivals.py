"""Choosing among a table's locations, some of which may be empty, or repeat another."""

from dataclasses import dataclass

import numpy as np

from geovane._core.earth.crs import WGS84
from geovane._core.earth.locations import Locations
from geovane._core.earth.outlines import Outlines
from geovane._core.inputs.coordinate_names import FORMAT_WORDS, words
from geovane._core.inputs.location_columns import (
    Source,
    candidate_sources,
    is_degrees,
    is_filled,
    sources_by_name,
    stem,
)
from geovane._core.inputs.sources import NO_CRS, find_conventions, read_source
from geovane._core.inputs.table import Table

_SAMPLED_ROWS = 200


@dataclass(frozen=True)
class _Sample:
    """A source's locations in some of the rows. Without a CRS, they are supposed to be degrees."""

    source: Source
    locations: Locations
    has_crs: bool

    @classmethod
    def of(cls, rows: Table, source: Source, crs: str | None) -> "_Sample | None":
        """None if the source can't be read."""
        try:
            locations = read_source(rows, source, crs, find_conventions(rows, source, announce=False))
        except ValueError:
            return None
        has_crs, locations.crs = locations.crs != NO_CRS, locations.crs or WGS84
        return cls(source, locations, has_crs)

    @property
    def is_unplaced(self) -> bool:
        """Whether it is taken for degrees, but is projected or packed as in 425010 for 42°50′10″."""
        too_large = (np.abs(self.locations.bounds[self.present]) > (360, 90, 360, 90)).any(axis=1)
        # One mistyped row among true degrees is a fault to name.
        return self.locations.crs == WGS84 and too_large.sum() > self.has_crs * len(too_large) * 0.9

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.locations.bounds[:, :2].sum(axis=1))

    @property
    def is_points(self) -> bool:
        return self.locations.xy is not None

    def holds(self, other: "_Sample") -> bool:
        """Whether the other's points lie on these shapes, give or take coarse rounding."""
        both = np.flatnonzero(self.present & other.present)
        first, second = self.locations.take(both), other.locations.take(both)
        outlines = Outlines.of(first.geometries).to_crs(first.crs, first.crs if first.planar else WGS84)
        west, south, east, north = outlines.bounds().T
        x, y = second.points
        across = np.abs((x - (west + east) / 2 + 180) % 360 - 180) - (east - west) / 2
        along = np.abs(y - (south + north) / 2) - (north - south) / 2
        return int(np.count_nonzero(np.maximum(across, along) < 0.001)) >= 0.9 * len(both)

    def repeats(self, other: "_Sample") -> bool:
        places = {frozenset(words(stem(one.source))) - FORMAT_WORDS for one in (self, other)}
        if len(places) > 1 and len(self.source) > 1 and len(other.source) > 1:
            return False  # Pickups and drop-offs stay two places, however near.
        if self.is_unplaced or other.is_unplaced or not (self.present & other.present).any():
            return False
        return other.holds(self) if self.is_points else self.holds(other)


def distinct_sources(table: Table, crs: str | None) -> list[Source]:
    """The table's locations, without those that are empty or only repeat another."""
    named = sources_by_name(table)
    found = [source for source in named if is_filled(table, source)] if len(named) > 1 else named
    if not any(is_filled(table, source) for source in found):
        every = candidate_sources(table)
        filled = [source for source in every if is_filled(table, source)]
        # `x` and `y` need a crs, and a column that only its values give away brings its own.
        found = [source for source in filled if (len(source) > 1) == bool(crs)] or filled or named or every
    if len(found) < 2:
        return found
    rows, active = table.sample(_SAMPLED_ROWS), (table.active_geometry,)
    samples = {source: _Sample.of(rows, source, crs) for source in found}

    def rank(one: _Sample) -> tuple[bool, int, bool, bool]:
        return one.source != active, -one.present.sum(), one.is_points, len(one.source) != 2

    kept: list[_Sample] = []
    for one in sorted(filter(None, samples.values()), key=rank):
        if not any((best.source == active and not best.has_crs) or one.repeats(best) for best in kept):
            kept.append(one)
    if any(one.has_crs and not one.is_unplaced for one in kept):  # Many tables have both.
        kept = [one for one in kept if one.source == active or not (one.is_points and one.is_unplaced)]
    # What can't be read stays, so that its fault is named, unless it is one column beside a sound location.
    chosen = {one.source for one in kept}
    chosen |= {s for s, one in samples.items() if not one and (len(s) > 1 or s == active or not kept)}
    return sorted((source for source in found if source in chosen), key=lambda source: source != active)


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


def borrowed_crs(table: Table, source: Source) -> str | None:
    """WGS 84 for geometries with no CRS, if the table's latitudes and longitudes lie on them."""
    if len(source) > 1 or not (degrees := list(filter(is_degrees, sources_by_name(table)))):
        return None
    rows = table.sample(_SAMPLED_ROWS)
    own = _Sample.of(rows, source, None)
    if own is None or own.has_crs:
        return None
    others = filter(None, (_Sample.of(rows, other, None) for other in degrees))
    return WGS84 if any(map(own.repeats, others)) else None
