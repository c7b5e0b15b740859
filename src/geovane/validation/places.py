"""What "one place" means: one square of a grid so fine that only rounding tells its points apart."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from geovane._core.arrays import kernel_array, kernel_view
from geovane._core.catalogue import saved
from geovane._core.earth.crs import PLANAR, WGS84
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations
from geovane._core.errors import check_state
from geovane._core.inputs.reader import Rows
from geovane._kernels import keys as kernels


@saved("place-grid")
@dataclass(frozen=True)
class PlaceGrid:
    """Squares of a millionth of a degree, about 11 cm; or of like fineness on a drawing."""

    x: float = -181.0
    y: float = -91.0
    scale: float = 1e6  # Squares to a unit.
    planar: bool = False

    def __post_init__(self) -> None:
        check_state(np.isfinite([self.x, self.y, self.scale]).all() and self.scale > 0, "the grid of places")

    @classmethod
    def of(cls, locations: Locations) -> "PlaceGrid":
        if not locations.planar:
            return cls()
        return cls.of_drawing(max(float(np.abs(axis).max(initial=0)) for axis in locations.points))

    @classmethod
    def of_drawing(cls, reach: float) -> "PlaceGrid":
        """The grid for coordinates of up to this size."""
        reach = reach or 1.0
        # Neither a cast to float32 nor rounding to five decimals may move a point by many squares.
        scale = min(2**28 / reach, max(1e6, 2**20 / reach))
        return cls(-(2**29) / scale, -(2**29) / scale, scale, True)

    @property
    def terms(self) -> kernels.Grid:
        return float(self.x), float(self.y), float(self.scale), bool(self.planar)

    def keys(self, locations: Locations) -> np.ndarray:
        """An int64 for each row, which rows at one place share."""
        keys = np.empty(len(locations), np.int64)
        kernels.place_keys(*map(kernel_view, locations.points), self.terms, keys)
        return keys

    def keys_of_all(self, rows: Rows) -> np.ndarray:
        """The same for every row of the table, with `NOWHERE` for those that have no location."""
        if len(rows) == len(rows.present):
            return self.keys(rows.locations)
        keys = np.full(len(rows.present), kernels.NOWHERE)
        keys[rows.present] = self.keys(rows.locations)
        return keys

    def space(self, keys: np.ndarray) -> np.ndarray:
        """The squares' centres as a (3, n) array, in metres or the drawing's units."""
        rows, columns = np.divmod(keys, kernels.ROW)
        x, y = ((axis + 0.5 - kernels.OFFSET) / self.scale for axis in (columns, rows))
        centres = Locations(PLANAR if self.planar else WGS84, xy=(x + self.x, y + self.y))
        return LocalFrame.around(centres).space(*centres.points)


def first_of(keys: np.ndarray) -> np.ndarray:
    """For each key, the position at which it first occurs."""
    keys, rows = kernel_array(keys, np.int64), np.empty(len(keys), np.int32)
    rows = rows[: kernels.may_repeat(keys, np.zeros(1 << (len(keys) // 4).bit_length(), np.int64), rows)]
    first = np.arange(len(keys), dtype=np.int32)
    kernels.first_of(keys, rows, np.zeros(2 << len(rows).bit_length(), np.int32), first)
    return first


def numbered(first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `first_of`: the distinct keys' first positions, and each key's number among them."""
    is_first = first == np.arange(len(first), dtype=np.int32)
    return np.flatnonzero(is_first), (np.cumsum(is_first, dtype=np.int32) - 1)[first]


def combined(keys: np.ndarray, *others: np.ndarray | None) -> np.ndarray:
    """A key that rows share if they agree in all of these int64 keys."""
    for other in others:
        if other is not None:
            keys, before = np.empty(len(keys), np.int64), keys
            kernels.stir(kernel_array(before, np.int64), kernel_array(other, np.int64), keys)
    return keys


def value_keys(values: np.ndarray) -> np.ndarray:
    """An int64 for each value of any type, which equal values share in every batch."""
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0)
    elif values.dtype.kind not in "iubmM":
        values = values.astype(str).astype(object)
    return pd.util.hash_array(values).view(np.int64)
