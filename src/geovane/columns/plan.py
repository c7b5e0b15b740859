"""Columns of any type as numbers with no gaps."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.errors import CountWarning, GeovaneWarning, as_list, warn
from geovane._core.inputs.table import Table
from geovane._core.memory import allocate
from geovane._core.names import distinct_names
from geovane.columns.kinds import MAX_CATEGORIES, is_named_as_id, kind_of
from geovane.columns.rule import Cells, ColumnRule

MAX_INDICATORS = 2000  # For all of a table's text columns together, though each gets at least one.
_SELDOM = 0.1  # What fewer of the training rows showed is worth a warning in most of a batch.
_FEW_GAPS = 20  # In a batch this small, gaps in numbers or text may well be chance.

Categories = Literal["common", "repeated", "all"]


def other_columns(table: Table, names: Any) -> list[Any]:
    """A parameter that names no, one or several columns, checked."""
    chosen = [] if names is None else as_list(names)
    for name in chosen:
        table.column(name)
    return list(dict.fromkeys(chosen))


class Values(NamedTuple):
    """A table's columns as a plan reads them."""

    numbers: np.ndarray  # (n, k) float64: the numbers, the dates' parts, the indicators and the gaps' marks.
    codes: dict[Hashable, np.ndarray]  # Each row's category, or -1, for the columns that have rare ones.
    plain: list[np.ndarray]  # Each column but ids as one array: its numbers, its days or its categories.
    filled: dict[
        Hashable, np.ndarray
    ]  # Which rows have gaps, in numbers and dates that had none in training.


@saved("column-plan")
@dataclass(frozen=True)
class ColumnPlan:
    rules: tuple[ColumnRule, ...]

    @classmethod
    def fit(
        cls, table: Table, names: list[Any], used: np.ndarray, encoded: Categories = "common"
    ) -> "ColumnPlan":
        """The plan for some columns, learned from the rows that `used` marks. Empty columns are left out.

        `encoded` says which categories the caller makes use of, so that a column that is lost gets a warning.
        """
        kinds = {name: kind_of(table, name) for name in names}
        n_texts = sum(kind == "text" for kind, _ in kinds.values())
        indicators = min(MAX_CATEGORIES, max(MAX_INDICATORS // max(n_texts, 1), 1))
        rules = [
            ColumnRule.of_text(table, name, used, indicators)
            if kind == "text"
            else ColumnRule.of_dates(table, name, used)
            if kind == "date"
            else ColumnRule.of_numbers(table, name, used, decimal)
            for name, (kind, decimal) in kinds.items()
        ]
        rules = [rule for rule in rules if rule.gap_share < 1]
        if lost := [rule.name for rule in rules if _loses_most(rule, table, encoded)]:
            verb = "holds" if len(lost) == 1 else "hold"
            problem = f"The {_listed(lost)} {verb} text with too many values to encode"
            warn(GeovaneWarning(f"{problem}: only the commonest count. Group them, or leave them out."))
        return cls(tuple(rules))

    @property
    def text_columns(self) -> list[Any]:
        return [rule.name for rule in self.rules if rule.kind == "text"]

    @cached_property
    def names(self) -> list[str]:
        """The names of `columns`: the user's numbers keep theirs, and ours give way."""
        wanted = [name for rule in self.rules for name in rule.names]
        wanted += [f"log_{rule.name}" for rule in self.rules if rule.shift is not None]
        own = {at for at, rule in self._starts if rule.kind == "number"}
        order = sorted(range(len(wanted)), key=lambda at: at not in own)
        names = distinct_names(
            (wanted[at] for at in order[: len(own)]), (wanted[at] for at in order[len(own) :])
        )
        return [name for _, name in sorted(zip(order, names, strict=True))]

    @cached_property
    def sources(self) -> list[tuple[ColumnRule, str | None]]:
        """For each column of `numbers`, its rule, and its part of a date or its category."""
        return [(rule, part) for rule in self.rules for part, _ in zip_longest(rule.parts, rule.names)]

    def read(self, table: Table, counted: Hashable = None) -> Values:
        """Read a table, and warn of cells that training gives no way to use, but not of gaps in `counted`."""
        numbers = allocate((len(self.sources), len(table)), "Drop some columns of text.", np.float64)
        codes: dict[Hashable, np.ndarray] = {}
        plain: list[np.ndarray] = []
        filled: dict[Hashable, np.ndarray] = {}
        unseen: dict[Hashable, np.ndarray] = {}
        empty: dict[Hashable, np.ndarray] = {}
        for at, rule in self._starts:
            cells = rule.write(table, numbers[at : at + len(rule.names)])
            if cells.codes is not None and len(rule.rare):
                codes[rule.name] = cells.codes
            if not rule.row_id:
                plain.append(numbers[at] if cells.codes is None else cells.codes)
            odd, gaps = np.count_nonzero(cells.odd), np.count_nonzero(cells.missing)
            if gaps and not rule.marked and rule.kind != "text":
                filled[rule.name] = cells.missing
            if odd and rule.kind != "text":
                _warn_odd(table, rule, cells)
            elif 2 * odd > len(table) and rule.unique_share < _SELDOM:
                unseen[rule.name] = cells.odd
            elif 2 * gaps > len(table) and rule.gap_share < _SELDOM and rule.name != counted:
                empty |= {rule.name: cells.missing} if rule.kind == "date" or gaps >= _FEW_GAPS else {}
        _warn_rows(unseen, "had a category that fitting never met in {}.", "It gets no indicator.")
        _warn_rows(empty, "had no value in {}, where fitted rows had one.", "They take a typical value.")
        return Values(numbers.T, codes, plain, filled)

    def numbers(self, table: Table) -> np.ndarray:
        return self.read(table).numbers

    def columns(self, table: Table, numbers: np.ndarray) -> list[np.ndarray]:
        """The columns of `numbers`, each in the precision it needs, then the logarithms of skewed ones."""
        columns = []
        for at, rule in self._starts:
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
        for at, rule in self._starts:
            if rule.shift is not None:
                yield rule, np.log(np.maximum(numbers[:, at], rule.least) + rule.shift)
            elif rule.kind == "number" and not rule.row_id:
                yield rule, numbers[:, at]

    def without_ids(self, numbers: np.ndarray) -> np.ndarray:
        """The columns of `numbers` that describe a row, which an id does not."""
        ids = [at for at, rule in self._starts if rule.row_id]
        return np.delete(numbers, ids, axis=1) if ids else numbers

    @cached_property
    def _starts(self) -> list[tuple[int, ColumnRule]]:
        starts = np.cumsum([0, *(len(rule.names) for rule in self.rules)]).tolist()
        return list(zip(starts, self.rules, strict=False))


def _loses_most(rule: ColumnRule, table: Table, encoded: Categories) -> bool:
    """Whether most of a text column's rows are in categories that nothing encodes."""
    if rule.kind != "text" or encoded == "all" or is_named_as_id(rule.name):
        return False
    if encoded == "repeated" or rule.unique_share > 0.5 or not len(rule.rare):
        return rule.unique_share > 0.5 and len(table.categories(rule.name)[1]) > MAX_CATEGORIES
    codes, texts = table.categories(rule.name)
    return bool(np.isin(texts, rule.parts)[codes[codes >= 0]].mean() < 0.5)


def _listed(names: list[Any]) -> str:
    shown = ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
    return f"column{'s' * (len(names) > 1)} {shown}"


def _warn_odd(table: Table, rule: ColumnRule, cells: Cells) -> None:
    example = np.asarray(table.column(rule.name), object)[np.argmax(cells.odd)]
    cause = f"had no {rule.kind} in column {rule.name!r}, which holds {rule.kind}s."
    warn(CountWarning(int(cells.odd.sum()), cause, f"Cells such as {example!r:.40} are read as gaps."))


def _warn_rows(rows: dict[Hashable, np.ndarray], cause: str, outcome: str) -> None:
    if rows:
        count = int(np.any(list(rows.values()), axis=0).sum())
        warn(CountWarning(count, cause.format(_listed(list(rows))), outcome))
