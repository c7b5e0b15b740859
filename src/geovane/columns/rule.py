"""How one column is read, as learned from the training rows."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane._core.inputs.dates import DATE_PARTS, day_comes_first, read_dates
from geovane._core.inputs.table import Table
from geovane.columns.kinds import category_key, is_row_id, read_numbers

_LEAST_SHARE = 0.001  # Of the rows, for one of many categories to get an indicator.


class Cells(NamedTuple):
    """What reading a column showed, with an entry for each row."""

    missing: np.ndarray
    odd: np.ndarray  # A word among numbers or dates, or a category that fitting never met.
    codes: np.ndarray | None = None  # Of text: positions in `parts` and then `rare`, or -1.


@saved("column-rule")
@dataclass(frozen=True)
class ColumnRule:
    name: Any
    kind: str  # "number", "date" or "text"
    parts: tuple[str, ...]  # Of a date, or the categories that have an indicator.
    fills: tuple[float, ...]  # For gaps in a number, or in each part of a date.
    marked: bool  # Whether training had gaps, and so a column marks them.
    shift: float | None = None  # For a skewed number: what is added before its logarithm is taken.
    least: float = 0.0
    row_id: bool = False
    day_first: bool | None = False  # For dates written as text. None if they showed no order.
    decimal: str = "."  # For numbers written as text.
    rare: np.ndarray = field(default_factory=lambda: np.empty(0, object))  # The other repeated categories.
    gap_share: float = 0.0
    # The share of rows whose category no other row has: by Good and Turing, the chance of an unseen one.
    unique_share: float = 1.0
    any_spelling: bool = False  # Whether a category is also known by its `category_key`.

    def __post_init__(self) -> None:
        expected = {"number": 1, "date": len(self.parts), "text": 0}.get(self.kind)
        check_state(len(self.fills) == expected and self.decimal in (".", ","), f"the column {self.name!r}")

    @classmethod
    def of_text(cls, table: Table, name: Hashable, used: np.ndarray, indicators: int) -> "ColumnRule":
        codes, texts = table.categories(name)
        counts = pd.Series(np.bincount(codes[used & (codes >= 0)], minlength=len(texts)), texts)
        counts = counts if counts.index.is_unique else counts.groupby(level=0).sum()
        counts = counts[counts > 0].sort_index().sort_values(ascending=False, kind="stable")
        # Among many categories, one that only one row has can teach a model nothing.
        known = (counts[counts > 1] if len(counts) > indicators else counts).index.to_numpy(object)
        if len(counts) > indicators:
            indicators = min(indicators, int((counts >= _LEAST_SHARE * counts.sum()).sum()))
        gaps = float(np.mean(codes[used] < 0))
        return cls(
            name,
            "text",
            tuple(sorted(known[:indicators])),
            (),
            gaps > 0,
            rare=known[indicators:].copy(),
            gap_share=gaps,
            unique_share=float((counts == 1).sum() / max(counts.sum(), 1)),
            any_spelling=True,
        )

    @classmethod
    def of_dates(cls, table: Table, name: Hashable, used: np.ndarray) -> "ColumnRule":
        day_first = day_comes_first(table, name)
        values = read_dates(table, name, day_first).parts(DATE_PARTS)[:, used]
        present = values[:, ~np.isnan(values[0])]
        some = dict(zip(DATE_PARTS, present[:, sample(present.shape[1], 100_000)], strict=True))
        parts = tuple(part for part in some if part == "days" or len(np.unique(some[part])) > 1)
        fills, gaps = tuple(_median(some[part]) for part in parts), 1 - present.size / values.size
        return cls(name, "date", parts, fills, gaps > 0, day_first=day_first, gap_share=gaps)

    @classmethod
    def of_numbers(cls, table: Table, name: Hashable, used: np.ndarray, decimal: str) -> "ColumnRule":
        values = read_numbers(table, name, decimal).values[used]
        present = values[np.isfinite(values)]
        some, gaps = present[sample(len(present), 100_000)], 1 - len(present) / len(values)
        least, row_id = float(present.min()) if len(present) else 0.0, is_row_id(name, values)
        shift = None if row_id else _log_shift(some, least)
        return cls(
            name,
            "number",
            (),
            (_median(some),),
            gaps > 0,
            shift,
            least,
            row_id,
            None,
            decimal,
            gap_share=gaps,
        )

    @cached_property
    def names(self) -> list[str]:
        own = [str(self.name)] if self.kind == "number" else [f"{self.name}_{part}" for part in self.parts]
        return own + [f"{self.name}_missing"] * self.marked

    def write(self, table: Table, out: np.ndarray) -> Cells:
        """Fill a row of `out`, which holds zeros, for each of `names`."""
        if self.kind == "text":
            positions, texts = table.categories(self.name)
            codes = np.array([*map(self._code, texts), -1])[positions]
            rows = np.flatnonzero((codes >= 0) & (codes < len(self.parts)))
            out[codes[rows], rows] = 1
            cells = Cells(positions < 0, (codes < 0) & (positions >= 0), codes)
        elif self.kind == "date":
            dates = read_dates(table, self.name, self.day_first)
            cells = Cells(np.isnan(dates.clock), dates.odd)
            out[: len(self.parts)] = np.where(cells.missing, np.c_[list(self.fills)], dates.parts(self.parts))
        else:
            values, odd = read_numbers(table, self.name, self.decimal)
            cells = Cells(~np.isfinite(values), odd)
            out[0] = np.where(cells.missing, self.fills[0], values)
        if self.marked:
            out[-1] = cells.missing
        return cells

    def _code(self, text: str) -> int:
        code = self._codes.get(text, -1)
        return self._codes_by_key.get(category_key(text), -1) if code < 0 and self.any_spelling else code

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {text: code for code, text in enumerate((*self.parts, *self.rare))}

    @cached_property
    def _codes_by_key(self) -> dict[str, int]:
        return {category_key(text): code for text, code in reversed(self._codes.items())}


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if len(values) else 0.0


def _log_shift(values: np.ndarray, least: float) -> float | None:
    if least < 0 or len(np.unique(values)) <= 10 or not pd.Series(values / values.max()).skew() > 1:
        return None
    return 0.0 if least > 0 else float(np.median(values[values > 0]))
