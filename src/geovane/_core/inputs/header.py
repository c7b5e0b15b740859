"""Finding the table in a grid of cells that people have laid out: below a title, beside a margin."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geovane._core.errors import GeovaneWarning, warn
from geovane._core.inputs.coordinate_names import coordinate
from geovane._core.inputs.gaps import is_gap
from geovane._core.inputs.location_columns import names_location

SAMPLE_ROWS = 500
_TITLE_ROWS = 400
_NAMES_READ = 20_000
# Below a coordinate's name: ERDDAP's units, HXL's tags, the USGS's widths, or Markdown's rule.
_NOTE = re.compile(r"(?i:\W*(?:deg|dec|grad|dd\b|°|#geo).*)|\d+[sn]|\W*-{3}\W*")
_UNIT = re.compile(r"[$€£%]|\[.+\]|[kcm]?m[²³23]|[kc]m|kg|°[CF]|USD|EUR")


@dataclass(frozen=True)
class Header:
    row: int  # Its position in the grid.
    columns: dict[int, str]  # The name of each column that belongs to the table, by position.
    names_location: bool
    notes: bool  # Whether the next row describes the columns too.

    def announce_notes(self, path: Path) -> None:
        if self.notes:
            warn(GeovaneWarning(f"The row below the header of {path} holds units or tags, and was left out."))


def is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _width(row: Sequence[Any]) -> int:
    """How many cells are filled. A comment is one cell, whatever separators its prose holds."""
    comment = bool(row) and str(row[0]).startswith("# ") and not names_location(row[1:_NAMES_READ])
    return 1 if comment else len(row) - sum(map(is_blank, row))


def find_header(rows: Sequence[Sequence[Any]]) -> Header | None:
    """The header among a grid's first rows, or None if they are all blank."""
    # Only a row that is wider than all above it can be the header, so no row of data is taken for a title.
    filled, widest = {}, 0
    for at, row in enumerate(rows[:_TITLE_ROWS]):
        if len(row) > widest and (width := _width(row)) > widest:
            filled[at] = widest = width
    if not filled:
        return None
    wide = [at for at in filled if 2 * filled[at] > widest]
    located = [
        at for at in filled if (at in wide or filled[at] > 1) and names_location(rows[at][:_NAMES_READ])
    ]
    at = (located or wide)[0]
    columns, seen = {}, Counter[str]()
    for position, cell in enumerate(rows[at]):
        name = str(cell).strip().removesuffix(".0" if isinstance(cell, float) else "")
        # A repeated name is numbered as pandas does. Of two latitudes, though, neither is the second.
        if name:
            columns[position] = f"{name}.{seen[name]}" if seen[name] and not coordinate(name) else name
            seen[name] += 1
        elif any(position < len(row) and not is_blank(row[position]) for row in rows[at + 1 :]):
            columns[position] = f"Unnamed: {position}"
    notes = at + 1 < len(rows) and _are_notes(rows[at], [str(cell).strip() for cell in rows[at + 1]])
    return Header(at, columns, bool(located), notes)


def _are_notes(names: Sequence[Any], cells: list[str]) -> bool:
    below = [cell for name, cell in zip(names[:_NAMES_READ], cells, strict=False) if coordinate(name)]
    # Dashes alone are a row whose location is unknown.
    has_unit = any(map(_UNIT.fullmatch, cells)) and not any(cell[:1].isdigit() for cell in cells)
    return len(below) > 1 and all(_NOTE.fullmatch(cell) or (has_unit and is_gap(cell)) for cell in below)
