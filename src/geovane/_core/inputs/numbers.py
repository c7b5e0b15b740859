"""Numbers as people write them: with decimal commas, thousands' marks, currency signs or a stray word.

Columns are parsed by Arrow, which unlike Polars is safe in a forked worker.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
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
_CURRENCY = r"(?:[A-Z]{0,2}[$¢£¥฿₠-₿]|USD|EUR|GBP|CHF)"
_SPACE = "[ \xa0\u2009\u202f]"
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
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return Amounts(np.array(cells.cast(pa.float64())), np.zeros(len(cells), bool))
    # Most cells are plain even in such a column, and only the others pay for the rewriting.
    values = plain_numbers(cells if decimal == "." else _with_point(cells))
    rest, odd = np.flatnonzero(np.isnan(values)), np.zeros(len(cells), bool)
    if len(rest):
        cells = pc.utf8_trim_whitespace(cells.take(rest))
        values[rest] = _formatted(cells, decimal)
        odd[rest] = np.isnan(values[rest]) & ~are_gaps(cells)
    return Amounts(values, odd)


def _with_point(cells: pa.Array) -> pa.Array:
    """Decimal commas as points. A point, which there groups thousands, is spoiled so that it can't pass."""
    return pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")


def plain_numbers(cells: pa.Array) -> np.ndarray:
    """The cells that are written as a program would, and NaN for the others."""
    return np.array(pc.if_else(pc.match_substring_regex(cells, _PLAIN), cells, None).cast(pa.float64()))


def _formatted(cells: pa.Array, decimal: str) -> np.ndarray:
    group = f"(?:[{'.' if decimal == ',' else ','}'’]|{_SPACE})"
    percent = np.asarray(pc.ends_with(cells, "%").fill_null(False))
    cells = pc.utf8_normalize(cells, "NFKC")  # For full-width digits.
    for pattern, replacement in (
        ("−", "-"),
        (rf"^({_CURRENCY}?){_SPACE}*\((.+)\)$", r"-\1\2"),  # An accountant's minus.
        (r"^([0-9].*)-$", r"-\1"),  # SAP's.
        (rf"^(-?){_CURRENCY}{_SPACE}*|{_SPACE}*(?:{_CURRENCY}|%)$", r"\1"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    # India groups all but the last three digits in twos.
    in_groups = rf"^-?[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}(?:[{decimal}][0-9]*)?$"
    grouped = pc.match_substring_regex(cells, in_groups)
    cells = pc.if_else(grouped, pc.replace_substring_regex(cells, group, ""), cells)
    return plain_numbers(pc.replace_substring(cells, decimal, ".")) / np.where(percent, 100, 1)


def mostly_amounts(texts: Texts, decimal: str = ".") -> Amounts | None:
    """A column of text as numbers, if nine in ten of its filled cells are; None for words, and for codes.

    Codes are what a number would not give back: 02134, +4912345, or over 15 digits.
    """
    cells = as_texts(texts)
    first = [text for text in cells[:_SCREENED].to_pylist() if text and not is_gap(text)]
    if len(first) >= 10 and 2 * sum(bool(re.match(r"\W{0,3}\d|[A-Z]{1,3}\W", text)) for text in first) < len(
        first
    ):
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
