"""Telling numbers, dates and text apart, and reading the first and the last."""

import re
from collections.abc import Hashable

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from geovane._core.errors import RowError
from geovane._core.inputs.dates import are_dates, date_order, is_typed_date
from geovane._core.inputs.table import Table, holds_numbers

MAX_CATEGORIES = 30  # The most frequent of a column get an indicator each.
_AMOUNT = re.compile(r"[-+(]?[^\w\s]?\s?(\d{1,3}([.,'’\s]\d{3})+|\d+)([.,]\d+)?\s?[^\w\s]{0,2}")
_ID_NAME = re.compile(r"id$|^id[\W_]|index|unnamed|key$|number$|(^|[\W_])(no|nr|row)$", re.IGNORECASE)


def kind_of(table: Table, name: Hashable) -> str:
    """Whether a column holds a "number", a "date" or "text". Codes kept as text, like zips, are text."""
    if table.is_numeric(name):
        return "number"
    column = table.column(name)
    if table.is_frame and nw.from_native(column, series_only=True).dtype in (nw.Categorical, nw.Enum):
        return "text"
    if is_typed_date(table, name):
        return "date"
    values = np.asarray(column)
    if values.dtype.kind in "mb":
        return "number"
    present = values[~pd.isna(values)]
    inferred = pd.api.types.infer_dtype(present)
    if inferred in ("date", "datetime", "period"):
        return "date"
    if len(present) and (inferred in ("boolean", "time", "timedelta") or holds_numbers(present)):
        return "number"
    if inferred == "string":
        codes, texts = table.categories(name)
        # A few dates that could be read two ways lose nothing as categories.
        if are_dates(texts) and (len(texts) > MAX_CATEGORIES or date_order(texts) is not None):
            return "date"
        _refuse_amounts(name, codes, texts)
    return "text"


def _refuse_amounts(name: Hashable, codes: np.ndarray, texts: list[str]) -> None:
    """As categories, most of a column of amounts would be lost. Digits alone, or after a 0, are codes."""
    some = texts[:1000]
    if len(texts) <= MAX_CATEGORIES or sum(bool(_AMOUNT.fullmatch(text)) for text in some) < 0.9 * len(some):
        return
    odd = [at for at, text in enumerate(texts) if not text.isdigit()]
    if odd and not any(re.match(r"0\d", text) for text in texts):
        worst = next((at for at in odd if not _AMOUNT.fullmatch(texts[at])), odd[0])
        raise RowError(
            np.argmax(codes == worst),
            f"has {texts[worst]!r} in column {name!r}, which is text but looks like amounts. Make the column "
            "numbers, with unknown ones empty. If it holds codes, make it categorical or leave it out.",
        )


def read_numbers(table: Table, name: Hashable) -> np.ndarray:
    """A column of the kind "number". Durations and times of day are in seconds."""
    values = np.asarray(table.column(name))
    if values.dtype == object and pd.api.types.infer_dtype(values[~pd.isna(values)]) in ("time", "timedelta"):
        codes, texts = table.categories(name)
        values = pd.to_timedelta([*texts, None]).to_numpy()[codes]
    return values / np.timedelta64(1, "s") if values.dtype.kind == "m" else table.numbers(name)


def is_row_id(name: Hashable, values: np.ndarray) -> bool:
    """Whether numbers only tell rows apart: whole, all different, and either consecutive or named as ids."""
    if len(values) < 20 or not (_ID_NAME.search(str(name)) or np.ptp(values) < 2 * len(values)):
        return False
    # Floats can't tell the longest ids apart.
    return bool((values == np.round(values)).all() and (values.min() > 2**53 or pd.Index(values).is_unique))
