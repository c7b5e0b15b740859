"""Telling numbers, dates and text apart, and reading each as people really write it."""

import re
import unicodedata
from collections.abc import Hashable

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from geovane._core.inputs.dates import are_dates, date_order, is_typed_date
from geovane._core.inputs.numbers import (
    Amounts,
    as_numbers,
    decimal_mark,
    holds_numbers,
    mostly_amounts,
    parse_amounts,
)
from geovane._core.inputs.table import Table

MAX_CATEGORIES = 30  # The most frequent of a column get an indicator each.
_ID_NAME = re.compile(r"id$|^id[\W_]|index|unnamed|key$|number$|(^|[\W_])(no|nr|row)$", re.IGNORECASE)
_TRUTHS = {"true": "1", "false": "0"}


def kind_of(table: Table, name: Hashable) -> tuple[str, str]:
    """Whether a column holds a "number", a "date" or "text", and the decimal mark of numbers in text."""
    if table.is_numeric(name):
        return "number", "."
    column = table.column(name)
    is_series = not isinstance(column, np.ndarray)
    if is_series and nw.from_native(column, series_only=True).dtype in (nw.Categorical, nw.Enum):
        return "text", "."
    if is_typed_date(table, name):
        return "date", "."
    values = np.asarray(column)
    if values.dtype.kind in "mb":
        return "number", "."
    present = values[~pd.isna(values)]
    inferred = pd.api.types.infer_dtype(present)
    if inferred in ("date", "datetime", "period"):
        return "date", "."
    if inferred in ("boolean", "time", "timedelta") or holds_numbers(present):
        return "number", "."
    texts = table.categories(name)[1]
    # A few dates that could be read two ways lose nothing as categories.
    if are_dates(texts) and (len(texts) > MAX_CATEGORIES or date_order(texts) is not None):
        return "date", "."
    # Digits that are kept as text, and that repeat, are codes such as zips.
    if len(texts) <= max(MAX_CATEGORIES, len(present) / 2) and all(map(str.isdigit, texts)):
        return "text", "."
    decimal = decimal_mark(texts[:1000])
    return ("text", ".") if mostly_amounts(present, decimal) is None else ("number", decimal)


def read_numbers(table: Table, name: Hashable, decimal: str = ".") -> Amounts:
    """A column of the kind "number". Durations and times of day are in seconds."""
    values, odd = np.asarray(table.column(name)), np.zeros(len(table), bool)
    if values.dtype.kind in "OUT":
        present = values[~pd.isna(values)]
        inferred = pd.api.types.infer_dtype(present)
        if inferred in ("time", "timedelta"):
            codes, texts = table.categories(name)
            values = pd.to_timedelta([*texts, None]).to_numpy()[codes]
        elif inferred != "boolean" and not holds_numbers(present):
            return _parsed(values, decimal)
    if values.dtype.kind == "m":
        return Amounts(values / np.timedelta64(1, "s"), odd)
    return Amounts(as_numbers(values, f"column {name!r}"), odd)


def _parsed(cells: np.ndarray, decimal: str) -> Amounts:
    """Text as numbers. A spreadsheet's column may hold true numbers between the texts."""
    values, odd = parse_amounts(cells, decimal)
    for at in np.flatnonzero(odd) if decimal == "." else range(len(cells)):
        cell = cells[at]
        if (truth := _TRUTHS.get(str(cell).strip().lower())) or isinstance(cell, int | float):
            values[at], odd[at] = float(truth or cell), False
    return Amounts(values, odd)


def category_key(text: str) -> str:
    """What is left of a category whatever its capitals, Unicode form or type.

    >>> [category_key(text) for text in ("Café  Noir", "TRUE", "02134", "2134.0")]
    ['café noir', '1', '2134', '2134']
    """
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if (digits := key.removesuffix(".0")).isdigit():
        return digits.lstrip("0") or "0"
    return _TRUTHS.get(key, key)


def is_named_as_id(name: Hashable) -> bool:
    return _ID_NAME.search(str(name)) is not None


def is_row_id(name: Hashable, values: np.ndarray) -> bool:
    """Whether numbers only tell rows apart: whole, all different, and either consecutive or named as ids."""
    if len(values) < 20 or not (is_named_as_id(name) or np.ptp(values) < 2 * len(values)):
        return False
    # Floats can't tell the longest ids apart.
    return bool((values == np.round(values)).all() and (values.min() > 2**53 or pd.Index(values).is_unique))
