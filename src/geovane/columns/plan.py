"""Columns of any type as numbers with no gaps."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane._core.errors import GeovaneWarning, as_list, check_state, warn
from geovane._core.inputs.dates import DATE_PARTS, date_parts, day_comes_first
from geovane._core.inputs.table import Table
from geovane._core.memory import allocate
from geovane.columns.kinds import MAX_CATEGORIES, is_row_id, kind_of, read_numbers


def other_columns(table: Table, names: Any) -> list[Any]:
    """A parameter that names no, one or several columns, checked."""
    chosen = [] if names is None else list(dict.fromkeys(as_list(names)))
    for name in chosen:
        table.column(name)
    return chosen


def distinct_names(own: Iterable[Any], made: Iterable[str]) -> list[str]:
    """The user's names, then ours: without the signs that XGBoost and LightGBM refuse, and none twice."""
    names = dict.fromkeys(map(str, own))
    for name in made:
        name = free = re.sub(r'[\[\]<>{}",\s]', "_", name)
        copies = 1
        while free in names:
            copies += 1
            free = f"{name}_{copies}"
        names[free] = None
    return list(names)


@saved("column-rule")
@dataclass(frozen=True)
class ColumnRule:
    """How one column is read."""

    name: Any
    kind: str  # "number", "date" or "text"
    parts: tuple[str, ...]  # Of a date, or the categories of text.
    fills: tuple[float, ...]  # For gaps in a number, or in each part of a date.
    marked: bool  # Whether training had gaps, and so a column marks them.
    shift: float | None = None  # For a skewed number: what is added before its logarithm is taken.
    least: float = 0.0
    row_id: bool = False
    day_first: bool = False  # For dates written as text.

    def __post_init__(self) -> None:
        expected = {"number": 1, "date": len(self.parts), "text": 0}.get(self.kind)
        check_state(len(self.fills) == expected, f"the column {self.name!r}")

    @classmethod
    def fit(cls, table: Table, name: Hashable, used: np.ndarray) -> "ColumnRule":
        kind = kind_of(table, name)
        if kind == "text":
            codes, texts = table.categories(name)
            counts = pd.Series(np.bincount(codes[used & (codes >= 0)], minlength=len(texts)), texts)
            counts = counts.groupby(level=0).sum().sort_values(ascending=False, kind="stable")
            # In a large table, a category that only one row has can teach a model nothing.
            common = counts[counts >= (2 if len(counts) > MAX_CATEGORIES else 1)].index[:MAX_CATEGORIES]
            if 2 * counts[common].sum() < counts.sum():
                warn(
                    GeovaneWarning(
                        f"Column {name!r} holds text, such as {texts[0]!r:.60}, with too many values to "
                        f"encode: only the {MAX_CATEGORIES} commonest count. Group them, or leave it out."
                    )
                )
            return cls(name, kind, tuple(sorted(common)), (), bool((codes[used] < 0).any()))
        parts = tuple(DATE_PARTS) if kind == "date" else ()
        day_first = kind == "date" and day_comes_first(table, name)
        values = _measure(table, name, parts, day_first)[:, used]
        present = values[:, np.isfinite(values[0])]
        marked, some = present.shape != values.shape, present[:, sample(present.shape[1], 100_000)]
        fills = np.median(some, axis=1) if present.size else np.zeros(len(values))
        if kind == "date":
            varied = [0, *(at for at in range(1, len(parts)) if len(np.unique(some[at])) > 1)]
            parts = tuple(parts[at] for at in varied)
            return cls(name, kind, parts, tuple(fills[varied].tolist()), marked, day_first=day_first)
        least = float(present.min()) if present.size else 0.0
        shift, row_id = _log_shift(some[0], least), is_row_id(name, values[0])
        return cls(name, kind, (), (float(fills[0]),), marked, None if row_id else shift, least, row_id)

    @property
    def names(self) -> list[str]:
        own = [str(self.name)] if self.kind == "number" else [f"{self.name}_{part}" for part in self.parts]
        return own + [f"{self.name}_missing"] * self.marked

    def write(self, table: Table, out: np.ndarray) -> None:
        """Fill a row of `out` for each of `names`."""
        if self.kind == "text":
            codes, texts = table.categories(self.name)
            wanted = {text: at for at, text in enumerate(self.parts)}
            at = np.array([*(wanted.get(text, -1) for text in texts), -1])[codes]
            out[at[at >= 0], np.flatnonzero(at >= 0)] = 1
            missing = codes < 0
        else:
            values = _measure(table, self.name, self.parts, self.day_first)
            missing = ~np.isfinite(values[0])
            out[: len(values)] = np.where(missing, np.array(self.fills)[:, None], values)
        if self.marked:
            out[-1] = missing


@saved("column-plan")
@dataclass(frozen=True)
class ColumnPlan:
    rules: tuple[ColumnRule, ...]

    @classmethod
    def fit(cls, table: Table, names: list[Any], used: np.ndarray) -> "ColumnPlan":
        """The plan for some columns, learned from the rows that `used` marks."""
        return cls(tuple(ColumnRule.fit(table, name, used) for name in names))

    @property
    def text_columns(self) -> list[Any]:
        return [rule.name for rule in self.rules if rule.kind == "text"]

    @property
    def names(self) -> list[str]:
        """The names of `columns`: the user's numbers keep theirs, and ours give way."""
        wanted = [name for rule in self.rules for name in rule.names]
        wanted += [f"log_{rule.name}" for rule in self.rules if rule.shift is not None]
        own = {at for at, rule in self._starts() if rule.kind == "number"}
        order = sorted(range(len(wanted)), key=lambda at: at not in own)
        names = distinct_names(
            (wanted[at] for at in order[: len(own)]), (wanted[at] for at in order[len(own) :])
        )
        return [name for _, name in sorted(zip(order, names, strict=True))]

    def numbers(self, table: Table) -> np.ndarray:
        """An (n, k) float64 array of the numbers, the dates' parts, the categories and the marks of gaps."""
        widths = [len(rule.names) for rule in self.rules]
        numbers = allocate((sum(widths), len(table)), "Drop some columns of text.", np.float64)
        for (at, rule), width in zip(self._starts(), widths, strict=True):
            rule.write(table, numbers[at : at + width])
        return numbers.T

    def columns(self, table: Table, numbers: np.ndarray) -> list[np.ndarray]:
        """The columns of `numbers`, each in the precision it needs, then the logarithms of skewed ones."""
        columns = []
        for at, rule in self._starts():
            block = numbers.T[at : at + len(rule.names)]
            if rule.kind == "number":
                # Whole numbers may have more digits than a float holds.
                own = np.asarray(table.column(rule.name))
                columns.append(own if own.dtype.kind in "iu" else block[0])
            elif rule.kind == "date":
                columns.append(block[0])
            columns.extend(block[rule.kind != "text" :].astype(np.float32))
        logs = (values for rule, values in self.amounts(numbers) if rule.shift is not None)
        return columns + [values.astype(np.float32) for values in logs]

    def amounts(self, numbers: np.ndarray) -> Iterator[tuple[ColumnRule, np.ndarray]]:
        """Each of the user's own numbers but row ids, as a logarithm if it is skewed."""
        for at, rule in self._starts():
            if rule.shift is not None:
                yield rule, np.log(np.maximum(numbers[:, at], rule.least) + rule.shift)
            elif rule.kind == "number" and not rule.row_id:
                yield rule, numbers[:, at]

    def without_ids(self, numbers: np.ndarray) -> np.ndarray:
        """The columns of `numbers` that describe a row. An id would make its copies look like other rows."""
        ids = [at for at, rule in self._starts() if rule.row_id]
        return np.delete(numbers, ids, axis=1) if ids else numbers

    def _starts(self) -> Iterator[tuple[int, ColumnRule]]:
        at = 0
        for rule in self.rules:
            yield at, rule
            at += (len(rule.parts) if rule.kind != "number" else 1) + rule.marked


def _measure(table: Table, name: Hashable, parts: tuple[str, ...], day_first: bool) -> np.ndarray:
    return date_parts(table, name, day_first, parts) if parts else read_numbers(table, name)[None]


def _log_shift(values: np.ndarray, least: float) -> float | None:
    if least < 0 or len(np.unique(values)) <= 10 or not pd.Series(values / values.max()).skew() > 1:
        return None
    return 0.0 if least > 0 else float(np.median(values[values > 0]))
