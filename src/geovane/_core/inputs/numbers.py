"""Numbers as people write them: with decimal commas, thousands' marks, currency signs or a stray word.

Columns are parsed by Arrow, which unlike Polars is safe in a forked worker.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from string import ascii_uppercase
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from geovane._core.arrays import kernel_view
from geovane._core.errors import RowError
from geovane._core.inputs.gaps import are_gaps, is_gap

Texts: TypeAlias = Sequence[str | None] | np.ndarray | pa.Array | pa.ChunkedArray

_SCREENED = 200
_MOST_ODD = 0.1  # The share of a column's filled cells that may be words, if it is to count as numbers.
_PLAIN = r"^[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))$"
# A number would not give back a leading zero, a plus sign or a 16th digit, and 12e34 is a geohash.
_CODE = r"^\s*(?:\+[0-9]+\s*$|0[0-9]|[0-9]{16}|[0-9]+[eE][0-9]+\s*$)"
_CURRENCY_SIGNS = "$¢£¥฿" + "".join(map(chr, range(0x20A0, 0x20C1)))
_CURRENCY = f"(?:[A-Z]{{0,2}}[{_CURRENCY_SIGNS}]|USD|EUR|GBP|CHF)"
_LIKE_AN_AMOUNT = re.compile(r"\D{0,5}\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\D{0,5}")
_FRACTIONAL = re.compile(r"\s*[^\w\s]{0,2} ?(\d+|\d{1,3}(?:[.,'’\s]\d{3})+)([.,])(\d+)\s?[^\w\s]{0,2}\s*")


class Amounts(NamedTuple):
    values: np.ndarray  # float64, with NaN for gaps and for odd cells.
    odd: np.ndarray  # Which cells are neither a number nor a gap.


def as_numbers(column: ArrayLike, where: str) -> np.ndarray:
    """Any one-dimensional data as float64, with NaN for gaps. Text must spell plain numbers."""
    values = np.asarray(column)
    if values.dtype.kind in "fiub":
        return kernel_view(values)
    if values.dtype.kind not in "OUST":
        raise ValueError(f"Expected real numbers in {where}, but it holds {values.dtype}.")
    values = np.where(pd.isna(values), np.nan, values.astype(object))
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError):
        return np.array([_number(value, row, where) for row, value in enumerate(values)])


def _number(value: str, row: int, where: str) -> float:
    with suppress(TypeError, ValueError):
        return np.nan if isinstance(value, str) and is_gap(value) else float(value)
    raise RowError(
        row, f"has {value!r} in {where}, which is not a number. Write it as a plain decimal, such as 25.77."
    )


def holds_numbers(values: np.ndarray) -> bool:
    """Whether an array of Python objects holds nothing but numbers and gaps."""
    kinds = "integer", "floating", "mixed-integer-float", "decimal", "empty"
    return pd.api.types.infer_dtype(values[~pd.isna(values)]) in kinds


def as_texts(texts: Texts) -> pa.Array | pa.ChunkedArray:
    """Cells as Arrow's text. Those that are numbers already are spelled out."""
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        return texts if texts.type == pa.string() else texts.cast(pa.large_string())
    try:
        return pa.array(texts, pa.large_string(), from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        cells = np.asarray(texts, object)
        return pa.array(map(str, cells), pa.large_string()).take(
            pa.array(np.arange(len(cells)), mask=pd.isna(cells))
        )


def parse_amounts(texts: Texts, decimal: str = ".") -> Amounts:
    """Text such as "$1,250,000", "(1,200.00)", "6.5%" or "NA" as numbers.

    Examples
    --------
    >>> parse_amounts(["1.250,5 €", "NA", "ask"], decimal=",")
    Amounts(values=array([1250.5,    nan,    nan]), odd=array([False, False,  True]))
    """
    cells = as_texts(texts)
    if decimal == "." and (values := all_plain(cells)) is not None:
        return Amounts(values, np.zeros(len(cells), bool))
    # Most cells are plain even in such a column, and only the others pay for the rewriting.
    values = plain_numbers(cells if decimal == "." else _with_point(cells))
    rest, odd = np.flatnonzero(np.isnan(values)), np.zeros(len(cells), bool)
    if len(rest):
        cells = pc.utf8_trim_whitespace(cells.take(rest))
        values[rest] = _formatted(cells, decimal)
        odd[rest] = np.isnan(values[rest]) & ~are_gaps(cells)
    return Amounts(values, odd)


def all_plain(cells: pa.Array) -> np.ndarray | None:
    """The cells as numbers, if every one is plain. Arrow is slow to fail, so a few are tried first."""
    with suppress(pa.ArrowInvalid):
        cells[:_SCREENED].cast(pa.float64())
        return np.array(cells.cast(pa.float64()))
    return None


def _with_point(cells: pa.Array) -> pa.Array:
    """Decimal commas as points. A point, which there groups thousands, is spoiled so that it can't pass."""
    return pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")


def plain_numbers(cells: pa.Array) -> np.ndarray:
    """The cells that are written as a program would, and NaN for the others."""
    return np.array(pc.if_else(pc.match_substring_regex(cells, _PLAIN), cells, None).cast(pa.float64()))


def _formatted(cells: pa.Array, decimal: str) -> np.ndarray:
    """One pattern checks each cell and plain replacements strip it, as Arrow is slow to capture groups."""
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")  # Full-width digits, and every kind of space.
    groups = f"{'.' if decimal == ',' else ','} '’"
    # India groups all but the last three digits in twos.
    whole = f"(?:[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{2,3}})*[{groups}][0-9]{{3}}|[0-9]+)"
    number = f"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    amount = f"(?:{_CURRENCY} *)?[-−]?{number}(?: *(?:{_CURRENCY}|%))?"
    # Accountants write a minus as brackets, and SAP puts it last.
    valid = pc.match_substring_regex(cells, rf"^(?:[-−+]?{amount}|{amount}-|{_CURRENCY}? *\({amount}\))$")
    negative = np.asarray(pc.match_substring_regex(cells, "^[^0-9]*[-−(]|-$").fill_null(False))
    percent = np.asarray(pc.match_substring(cells, "%").fill_null(False))
    digits = pc.utf8_trim(pc.if_else(valid, cells, None), f"{_CURRENCY_SIGNS}{ascii_uppercase} ()+-−%")
    for mark, replacement in (*((group, "") for group in groups), (decimal, ".")):
        digits = pc.replace_substring(digits, mark, replacement)
    return np.asarray(digits.cast(pa.float64())) * np.where(negative, -1, 1) / np.where(percent, 100, 1)


def mostly_amounts(texts: Texts, decimal: str = ".") -> Amounts | None:
    """A column of text as numbers, if nine in ten of its filled cells are; None for words, and for codes.

    Codes are what a number would not give back: 02134, +4912345, or over 15 digits.
    """
    cells = as_texts(texts)
    first = [text for text in cells[:_SCREENED].to_pylist() if text and not is_gap(text)]
    if len(first) >= 10 and 2 * len(list(filter(_LIKE_AN_AMOUNT.fullmatch, first))) < len(first):
        return None  # Which spares columns of words a pass over all their cells.
    if pc.any(pc.match_substring_regex(cells, _CODE)).as_py():
        return None
    amounts = parse_amounts(cells, decimal)
    numbers, odd = np.count_nonzero(~np.isnan(amounts.values)), np.count_nonzero(amounts.odd)
    return amounts if numbers and odd <= _MOST_ODD * (numbers + odd) else None


def decimal_mark(cells: Iterable[str], separator: str = "") -> str:
    """Whether a sample of cells has decimal points or decimal commas. `separator` is that of their file."""
    votes = {".": 0.0, ",": 0.0}
    for found in filter(None, map(_FRACTIONAL.fullmatch, cells)):
        whole, mark, fraction = found.groups()
        if mark in whole:  # No number has two decimal marks, so these group thousands.
            votes["." if mark == "," else ","] += 1e-3 * (len(fraction) == 3)
        elif len(fraction) != 3 or len(whole) > 3 or whole == "0":
            votes[mark] += 1
        else:  # 1,250 may be a thousand and more, so it counts only where nothing else does.
            votes[mark] += 1e-9 * (mark == "." or separator == ";")
    # Between commas, a quoted "1,2" is more likely a list than a number, unless no number has a point.
    return "," if votes[","] > votes["."] and not (separator == "," and votes["."] >= 1) else "."
