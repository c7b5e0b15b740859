"""How a text file lays out its table: its separator, its header, and whether its quotes are quoting."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from geovane._core.inputs.header import Header, find_header, is_blank
from geovane._core.inputs.numbers import decimal_mark

_SEPARATORS = "\t;|,"  # The earlier is the less likely to stand inside a cell.
_QUOTED = re.compile(r'\s*"(?:[^"]|"")*"\s*')


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal: str
    header: Header
    header_lines: int  # How many lines lie above the first row.
    width: int  # Of a row, with any margins.
    padded: bool  # Whether spaces follow each separator.
    quoted_header: bool

    @classmethod
    def of(cls, sample: list[str], separator: str | None) -> "Dialect | None":
        """What a file's first lines show, or None if they are blank."""
        # Excel's own way to name the separator is a first line such as "sep=;".
        if sample and (hint := re.fullmatch(r'"?sep=(.)"?\W*', sample[0], re.IGNORECASE)):
            separator, sample = separator or hint[1], ["\n", *sample[1:]]
        separator = separator or _likeliest(sample)
        rows, last_lines = _parse(sample, separator)
        if (header := find_header(rows)) is None:
            return None
        names, width = sample[last_lines[header.row] - 1], len(rows[header.row])
        body = [row for row in rows[header.row + 1 :] if row]
        # Some programs end every row but the header with a separator.
        width += bool(body) and all(len(row) == width + 1 and is_blank(row[-1]) for row in body)
        padded = separator == " " or 0 < names.count(separator) == names.count(f"{separator} ")
        decimal = decimal_mark(chain.from_iterable(body), separator)
        lines = last_lines[header.row + header.notes]
        return cls(separator, decimal, header, lines, width, padded, bool(_QUOTED.search(names)))

    def is_quoting(self, lines: Iterable[str]) -> bool:
        """Whether quotes enclose cells, or are text like any other, as in GBIF's and GeoNames' files.

        A quoted cell that holds a separator or a line break leaves some line with the wrong number of
        separators. Quotes that are text leave lines that are whole, but whose quotes don't enclose a cell.
        """
        whole = broken = 0
        for cells in (line.split(self.separator) for line in lines if '"' in line):
            stray = any('"' in cell and not _QUOTED.fullmatch(cell) for cell in cells)
            fits = len(cells) == self.width
            opens = any(cell.startswith('"') and cell.count('"') % 2 for cell in cells)
            # Files with commas or semicolons nearly always have quoting, so one sign of it is enough.
            if self.quoted_header or (self.separator not in "\t|" and (opens or not (stray and fits))):
                return True
            whole, broken = whole + (stray and fits), broken + (stray and not fits)
        return whole <= broken


def _parse(sample: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The sample's rows, and the last line of each."""
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in reader]
    return [row for row, _ in rows], [line for _, line in rows]


def _likeliest(sample: list[str]) -> str:
    rivals = [one for one in _SEPARATORS if any(one in line for line in sample)] or [","]
    merits = {one: _merit(sample, one) for one in rivals}
    best = max(merits, key=merits.__getitem__)
    # Text is full of spaces, so they separate cells only where nothing else gives a location.
    return " " if not merits[best][0] and _merit(sample, " ")[:2] == (True, 1) else best


def _merit(sample: list[str], separator: str) -> tuple[bool, float, int, int]:
    """How well a separator explains the first lines."""
    rows, _ = _parse(sample, separator)
    if (header := find_header(rows)) is None or (width := len(rows[header.row])) == 1:
        return bool(header and header.names_location), 0, 0, 1
    body = [row for row in rows[header.row :] if row]
    return header.names_location, sum(len(row) == width for row in body) / len(body), -header.row, width
