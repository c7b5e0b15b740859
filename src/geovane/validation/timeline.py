"""The column that `time=` names, and durations in its unit."""

import math
import re
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.catalogue import saved
from geovane._core.inputs.dates import day_comes_first, instants, is_typed_date
from geovane._core.inputs.numbers import mostly_amounts
from geovane._core.inputs.table import Table

# pandas reads the shorter units.
_DAYS_PER = {"w": 7.0, "week": 7.0, "month": 365.25 / 12, "y": 365.25, "year": 365.25}
_LONG = re.compile(rf"\s*(\d+\.?\d*)\s*({'|'.join(_DAYS_PER)})s?\s*", re.IGNORECASE)


@saved("timeline")
@dataclass(frozen=True)
class Timeline:
    """Times are days since 1970 if `dated`, and otherwise the column's own numbers."""

    column: Any
    dated: bool
    day_first: bool | None

    @classmethod
    def of(cls, table: Table, column: Hashable) -> "Timeline":
        if is_typed_date(table, column):
            return cls(column, True, None)
        if table.is_numeric(column) or mostly_amounts(table.categories(column)[1][:1000]) is not None:
            # 20240131 is a date, and a day lies between it and 20240201.
            numbers = pd.Series(table.numbers(column)).dropna()[:1000]
            digits = numbers.between(1_500_01_01, 2_200_12_31) & (numbers % 1 == 0)
            calendar = (numbers // 100 % 100).between(1, 12) & (numbers % 100).between(1, 31)
            return cls(column, bool(len(numbers) and (digits & calendar).all()), None)
        return cls(column, True, day_comes_first(table, column))

    def read(self, table: Table) -> np.ndarray:
        """Each row's time, or NaN."""
        if self.dated:
            return instants(table, self.column, self.day_first)
        if is_typed_date(table, self.column):
            raise ValueError(
                f"Column {self.column!r} held numbers at fit, and holds dates now. Give numbers."
            )
        times = table.numbers(self.column)
        return np.where(np.isfinite(times), times, np.nan)

    def duration(self, value: Any, name: str) -> float:
        """The parameter `name` in the unit of the times.

        >>> Timeline("sold", True, None).duration("36 hours", "gap")
        1.5
        """
        is_number = isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)
        if is_number or (isinstance(value, str) and value.strip().replace(".", "", 1).isdigit()):
            length = float(value)
        elif not self.dated:
            raise ValueError(
                f"Column {self.column!r} holds numbers, so give {name} in their unit, not as {value!r}."
            )
        else:
            length = _days(value)
        if not 0 <= length < math.inf:
            raise ValueError(f"{name}={value!r} is not a duration. Give days, or text such as '30 days'.")
        return length

    def label(self, duration: float) -> str:
        """A duration as part of a column's name."""
        return f"{duration:.6g}{'d' * self.dated}"


def _days(value: Any) -> float:
    if isinstance(value, str) and (long := _LONG.fullmatch(value)):
        return float(long[1]) * _DAYS_PER[long[2].lower()]
    if isinstance(value, timedelta | np.timedelta64 | str):
        spelt = re.sub(r"(?<![a-z])d$", "D", value.strip()) if isinstance(value, str) else value
        return pd.to_timedelta(spelt, errors="coerce") / pd.Timedelta(days=1)
    return math.nan
