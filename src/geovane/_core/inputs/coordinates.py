"""Coordinates as people write them: in degrees and minutes, or both in one cell."""

import math
import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from geovane._core.errors import RowError
from geovane._core.inputs.gaps import is_gap
from geovane._core.inputs.numbers import Texts, all_plain, as_texts, parse_amounts, plain_numbers

_PART = r"(\d+(?:[.,]\d+)?)"
_ANGLE = re.compile(
    rf"""([NSEW]?)\s*([-+]?){_PART}(?:[°º˚D:\s-]+(?:{_PART}(?:['′’\xb4M:\s-]+(?:{_PART}["″”'′’\xb4]*)?)?)?)?\s*([NSEW]?)"""
)
# Full-width characters, dashes and decimal commas.
_PLAIN_SIGNS = {code + 0xFEE0: code for code in range(33, 127)} | str.maketrans("−–,", "--.")
_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
# Socrata's portals put an address on the lines above, and some add a height.
_PLAIN_PAIR = re.compile(
    rf"(?:.*\n)?[\[({{]? *({_NUMBER})°? *[,;/| ] *({_NUMBER})°?(?:[, ]+{_NUMBER}){{0,2}} *[\])}}]?", re.DOTALL
)
_WORDED_PAIR = re.compile(r"(\d.*?[NSEW])[,; ]*(\d.*[NSEW])|([NSEW].*?)[,; ]+([NSEW].*)|(.+?)(?:; *|, +)(.+)")


def parse_coordinates(texts: Texts, name: Hashable, decimal: str, hemispheres: str | None) -> np.ndarray:
    """A text column of coordinates as numbers. `hemispheres` is "NS" or "EW" for degrees, or else None."""
    cells = as_texts(texts)
    if hemispheres is None:
        numbers, odd = parse_amounts(cells, decimal)
    elif (plain := all_plain(cells)) is not None:
        return plain
    else:
        # Degrees never reach a thousand, so either mark is the decimal one.
        numbers = plain_numbers(pc.replace_substring(pc.utf8_trim_whitespace(cells), ",", "."))
        rest, odd = (
            np.flatnonzero(np.isnan(numbers) & np.asarray(cells.is_valid())),
            np.zeros(len(cells), bool),
        )
        for row, cell in zip(rest.tolist(), cells.take(rest).to_pylist(), strict=True):
            numbers[row] = degrees = _degrees(cell, hemispheres)
            # A question mark is also what a wrong encoding leaves, and a whole row's features are at stake.
            odd[row] = math.isnan(degrees) and ("?" in cell or not is_gap(cell))
    if odd.any():
        row = int(np.argmax(odd))
        example = f"25.77 or 25°46'26\"{hemispheres[0]}" if hemispheres else "601779.5"
        raise RowError(
            row,
            f"has {cells[row].as_py()!r:.80} in column {name!r}, which is not a coordinate. "
            f"Write it like {example}, or leave it empty.",
        )
    return numbers


def _degrees(cell: str, hemispheres: str) -> float:
    text = cell.strip().translate(_PLAIN_SIGNS).upper()
    found = _ANGLE.fullmatch(re.sub(r"^\((.+)\)$|^(\d.*)-$", r"-\1\2", text))  # Accountants' minus signs.
    if not found:
        return math.nan
    before, sign, *parts, after = found.groups("")
    degrees, minutes, seconds = (float(part or 0) for part in parts)
    side = before + after
    inner_fraction = any("." in part for part in [part for part in parts if part][:-1])
    if side not in ("", *hemispheres) or (side and sign) or max(minutes, seconds) > 60 or inner_fraction:
        return math.nan
    return (degrees + minutes / 60 + seconds / 3600) * (-1 if sign == "-" or side in ("S", "W") else 1)


def _pair(cell: Any) -> tuple[float, float, int | None] | None:
    """A cell's two numbers, and the axis of the first if a hemisphere shows it."""
    text = _spelled(cell)
    if found := _PLAIN_PAIR.fullmatch(text):
        return float(found[1]), float(found[2]), None
    if len(text) > 80 or not (found := _WORDED_PAIR.fullmatch(text.strip("()[]"))):
        return None
    first, second = filter(None, found.groups())
    axis = 1 if re.search("[NS]", first) else 0 if re.search("[EW]", first) else None
    pair = _degrees(first, "NSEW"), _degrees(second, "NSEW")
    return None if math.isnan(sum(pair)) else (*pair, axis)


def _spelled(cell: Any) -> str:
    if isinstance(cell, list | tuple | np.ndarray) and len(cell) <= 4:
        return " ".join(map(str, cell))
    return cell.strip() if isinstance(cell, str) else "" if np.ndim(cell) == 0 and pd.isna(cell) else "?!"


def look_like_pairs(cells: Sequence[Any], decimals: int = 0) -> bool:
    """Whether most cells are pairs, of numbers with so many `decimals`. With 3, they must be degrees too."""
    if not cells or not isinstance(cells[0], str | list | tuple | np.ndarray):
        return False
    pairs = [(pair, _spelled(cell)) for cell in cells if (pair := _pair(cell))]
    if decimals >= 3 and any(max(map(abs, pair[:2])) > 180 for pair, _ in pairs):
        return False
    # "48,16" is one number, and so is "1,150,000".
    digits = rf"\d{{{decimals}}}"
    sure = rf"\.{digits}.*\.{digits}|,{digits}.*[; ].*,{digits}|°" if decimals else r"[^\d,-]"
    return 2 * sum(bool(re.search(sure, text)) for _, text in pairs) > len(cells)


def parse_pairs(cells: np.ndarray, name: Hashable) -> tuple[np.ndarray, np.ndarray, int | None]:
    """The first and the second number of each cell, and the first's axis if the cells show it."""
    numbers, axes = np.full((2, len(cells)), np.nan), set()
    for row, cell in enumerate(cells):
        if pair := _pair(cell):
            numbers[0, row], numbers[1, row], axis = pair
            axes.add(axis)
        elif not is_gap(re.sub(r"(?s).*\n[^(]*|[][(), ]|nan|None", "", _spelled(cell))):
            raise RowError(
                row,
                f"has {cell!r:.80} in column {name!r}, which is not a pair of coordinates. "
                "Write it like '48.16, 11.54', or leave it empty.",
            )
    if len(axes - {None}) != 1:
        # Only a longitude, or a projected x, can be over 90. One mistyped row must not turn all the others.
        over = (np.abs(numbers) > 90).sum(axis=1)
        both = np.count_nonzero((np.abs(numbers) > 90).all(axis=0))
        axes = {0} if over[0] > len(cells) // 100 + over[1] - both else {1} if over[1] > both else set()
    return numbers[0], numbers[1], next(iter(axes - {None}), None)
