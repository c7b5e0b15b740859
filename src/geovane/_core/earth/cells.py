"""The systems of cells: geohash, S2 and H3.

A cell is an int64 that means something together with its level. Sorted cells have sorted parents.
"""

import math
import re
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from h3ronpy import cells_valid
from h3ronpy.vector import cells_to_coordinates, cells_to_wkb_polygons, coordinates_to_cells

from geovane._core.earth.locations import Locations, Pair
from geovane._core.earth.units import metres
from geovane._core.errors import as_list, check_choice
from geovane._core.threads import map_ranges
from geovane._kernels.cells import HILBERT_QUADRANTS, HILBERT_TURNS, geohash_ids, s2_ids, spell, spell_views
from geovane._kernels.earth import MEAN_RADIUS

_HEXADECIMAL = "0123456789abcdef"
_IN_CACHE = 131_072  # Ids that are spelt as soon as they are found.


class CellSystem:
    name: str
    levels: range
    alphabet: str
    pattern: str  # Of an id as text.
    _grain: int  # Points to a millisecond.

    def count(self, level: int) -> int:
        """The cells that cover the Earth."""
        raise NotImplementedError

    def ids(self, lon: np.ndarray, lat: np.ndarray, level: int, n_jobs: int | None = None) -> np.ndarray:
        ids = np.empty(len(lon), np.int64)
        map_ranges(
            lambda a, b: self._fill(lon[a:b], lat[a:b], level, ids[a:b]), len(ids), n_jobs, self._grain
        )
        return ids

    def parents(self, ids: np.ndarray, level: int) -> np.ndarray:
        """The cells one level up from cells of `level`."""
        raise NotImplementedError

    def parse(self, text: str) -> tuple[int, int] | None:
        """The cell and level that text of the right pattern names, if it names any."""
        raise NotImplementedError

    def centers(self, ids: np.ndarray, level: int) -> Pair:
        raise NotImplementedError

    def corners(self, ids: np.ndarray, level: int) -> list[np.ndarray]:
        """For each cell, its corners' longitudes and latitudes as a (2, n) array, anticlockwise."""
        raise NotImplementedError

    def size(self, level: int) -> float:
        """The side of a square with the mean area of a cell."""
        return MEAN_RADIUS * math.sqrt(4 * math.pi / self.count(level))

    def level(self, value: Any) -> int:
        """The system's own number for a level, from that or from a size."""
        if isinstance(value, str) and re.search("[a-zA-Z]", value):
            size = metres(value, "level")
            return min(self.levels, key=lambda level: abs(math.log(self.size(level) / size)))
        if isinstance(value, Integral) and not isinstance(value, bool) and value in self.levels:
            return int(value)
        raise ValueError(
            f"level={value!r} is not a level of {self.name}. Give a whole number from {self.levels[0]} to "
            f"{self.levels[-1]}, or a size with its unit, such as '500 m'."
        )

    def text(self, ids: np.ndarray, level: int) -> pa.Array:
        return self._spell(lambda rows: ids[rows], len(ids), level, 1)

    def text_at(self, lon: np.ndarray, lat: np.ndarray, level: int, n_jobs: int | None = None) -> pa.Array:
        return self._spell(lambda rows: self.ids(lon[rows], lat[rows], level, 1), len(lon), level, n_jobs)

    def _spell(
        self, ids_of: Callable[[slice], np.ndarray], n: int, level: int, n_jobs: int | None
    ) -> pa.Array:
        alphabet, width = (
            np.array(list(self.alphabet.encode()), np.uint8),
            self._digits(np.empty(0, int), level)[1],
        )
        # Short text is written in the layout that Polars keeps, so that it needs no copy.
        viewed, bits = width <= 12, len(alphabet).bit_length() - 1
        pairs = (alphabet[:, None] | alphabet.astype(np.uint16) << 8).ravel()
        letters = np.empty((n, 8), np.uint16) if viewed else np.empty((n, width), np.uint8)

        def work(start: int, stop: int) -> None:
            for at in range(start, stop, _IN_CACHE):
                rows = slice(at, min(at + _IN_CACHE, stop))
                write, table = (spell_views, pairs) if viewed else (spell, alphabet)
                write(self._digits(ids_of(rows), level)[0], bits, width, table, letters[rows])

        map_ranges(work, n, n_jobs, self._grain)
        if viewed:
            return pa.Array.from_buffers(pa.string_view(), n, [None, pa.py_buffer(letters)])
        offsets = np.arange(0, letters.size + 1, width)
        return pa.LargeStringArray.from_buffers(n, pa.py_buffer(offsets), pa.py_buffer(letters))

    def _fill(self, lon: np.ndarray, lat: np.ndarray, level: int, ids: np.ndarray) -> None:
        raise NotImplementedError

    def _digits(self, ids: np.ndarray, level: int) -> tuple[np.ndarray, int]:
        """The numbers that the text spells, and their count of digits."""
        raise NotImplementedError


class Geohash(CellSystem):
    name, levels, _grain = "geohash", range(1, 13), 250_000
    alphabet, pattern = "0123456789bcdefghjkmnpqrstuvwxyz", "[0-9b-hjkmnp-z]{1,12}"

    def count(self, level: int) -> int:
        return 32**level

    def parents(self, ids: np.ndarray, level: int) -> np.ndarray:
        return ids >> 5

    def parse(self, text: str) -> tuple[int, int]:
        return sum(self.alphabet.index(letter) << 5 * at for at, letter in enumerate(text[::-1])), len(text)

    def centers(self, ids: np.ndarray, level: int) -> Pair:
        west, south, east, north = self.bounds(ids, level)
        return (west + east) / 2, (south + north) / 2

    def bounds(self, ids: np.ndarray, level: int) -> tuple[np.ndarray, ...]:
        corner, side = [np.full(len(ids), -180.0), np.full(len(ids), -90.0)], [360.0, 180.0]
        for step in range(5 * level):
            side[step % 2] /= 2
            corner[step % 2] += (ids >> (5 * level - 1 - step) & 1) * side[step % 2]
        return corner[0], corner[1], corner[0] + side[0], corner[1] + side[1]

    def _fill(self, lon: np.ndarray, lat: np.ndarray, level: int, ids: np.ndarray) -> None:
        geohash_ids(lon, lat, level, ids)

    def _digits(self, ids: np.ndarray, level: int) -> tuple[np.ndarray, int]:
        return ids, level


class S2(CellSystem):
    name, levels, _grain = "s2", range(31), 20_000
    alphabet, pattern = _HEXADECIMAL, "[0-9ab][0-9a-f]{0,15}"

    def count(self, level: int) -> int:
        return 6 * 4**level

    def parents(self, ids: np.ndarray, level: int) -> np.ndarray:
        return ids >> 2

    def parse(self, text: str) -> tuple[int, int] | None:
        number = int(text.ljust(16, "0"), 16)
        unused = (number & -number).bit_length()
        return (number >> unused, 30 - unused // 2) if unused % 2 and unused <= 61 else None

    def centers(self, ids: np.ndarray, level: int) -> Pair:
        lon, lat = self._places(ids, level, np.array([0.5]), np.array([0.5]))
        return lon[:, 0], lat[:, 0]

    def corners(self, ids: np.ndarray, level: int) -> list[np.ndarray]:
        return list(np.stack(self._places(ids, level, np.array([0, 1, 1, 0]), np.array([0, 0, 1, 1])), 1))

    def _places(self, ids: np.ndarray, level: int, across: np.ndarray, up: np.ndarray) -> Pair:
        face = ids >> 2 * level
        orientation, i, j = face & 1, np.zeros_like(ids), np.zeros_like(ids)
        for step in range(level - 1, -1, -1):
            visit = ids >> 2 * step & 3
            quadrant = HILBERT_QUADRANTS[orientation, visit]
            i, j, orientation = (
                2 * i + quadrant // 2,
                2 * j + quadrant % 2,
                orientation ^ HILBERT_TURNS[visit],
            )
        s = np.array([i[:, None] + across, j[:, None] + up]) / 2**level
        u, v = np.where(s >= 0.5, 4 * s**2 - 1, 1 - 4 * (1 - s) ** 2) / 3
        one = np.ones_like(u)
        faces = [(one, u, v), (-u, one, v), (-u, -v, one), (-one, -v, -u), (v, -one, -u), (v, u, -one)]
        x, y, z = np.choose(face[:, None], np.array(faces))
        return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))

    def _fill(self, lon: np.ndarray, lat: np.ndarray, level: int, ids: np.ndarray) -> None:
        s2_ids(lon, lat, level, ids)

    def _digits(self, ids: np.ndarray, level: int) -> tuple[np.ndarray, int]:
        # A token ends in a marker bit, and then in zeros up to a whole digit.
        return (ids << 1 | 1) << 2 * (level % 2), (level + 3) // 2


class H3(CellSystem):
    name, levels, _grain = "h3", range(16), 5_000
    alphabet, pattern = _HEXADECIMAL, "8[0-9a-f]{14}"

    def count(self, level: int) -> int:
        return 2 + 120 * 7**level

    def parents(self, ids: np.ndarray, level: int) -> np.ndarray:
        # The level is a field of the id, and the digits of finer levels are all ones.
        return ids - (1 << 52) | 7 << 3 * (15 - level)

    def parse(self, text: str) -> tuple[int, int] | None:
        (valid,) = cells_valid(np.array([int(text, 16)], np.uint64), booleanarray=True).to_pylist()
        return (int(text, 16), int(text[1], 16)) if valid else None

    def centers(self, ids: np.ndarray, level: int) -> Pair:
        places = cells_to_coordinates(ids.view(np.uint64))
        return np.asarray(places["lng"]), np.asarray(places["lat"])

    def corners(self, ids: np.ndarray, level: int) -> list[np.ndarray]:
        outlines = shapely.from_wkb(cells_to_wkb_polygons(ids.view(np.uint64)).to_pylist())
        return [shapely.get_coordinates(outline)[:-1].T for outline in outlines]

    def _fill(self, lon: np.ndarray, lat: np.ndarray, level: int, ids: np.ndarray) -> None:
        # polars-h3 is as fast, but like all of Polars it hangs in a forked process.
        ids[:] = np.asarray(coordinates_to_cells(lat, lon, level))

    def _digits(self, ids: np.ndarray, level: int) -> tuple[np.ndarray, int]:
        return ids, 15


_SYSTEMS = {system.name: system for system in (Geohash(), H3(), S2())}


def cell_system(name: Any) -> CellSystem:
    return _SYSTEMS[check_choice(name, "system", _SYSTEMS)]


def on_earth(locations: Locations) -> Pair:
    """The longitudes and latitudes that cells need."""
    if locations.planar:
        raise ValueError("Cells cover the Earth, so they need a true CRS, not crs='planar'.")
    return locations.points


def read_levels(system: CellSystem, value: Any) -> list[int]:
    """A parameter that holds one level or several. Sizes that come to the same level count once."""
    if not (levels := list(dict.fromkeys(map(system.level, as_list(value))))):
        raise ValueError(f"level must hold one or more levels, not {value!r}.")
    return levels
