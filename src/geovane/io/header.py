"""Finding the table in a grid of cells that people have laid out: below a title, beside a margin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from geovane._core.inputs.location_columns import candidate_sources
from geovane._core.inputs.table import Table
from geovane.io.table_file import MAX_COLUMNS

SAMPLE_ROWS = 500
_TITLE_ROWS = 100


@dataclass(frozen=True)
class Header:
    row: int  # Its position in the grid.
    columns: dict[int, str]  # The name of each column that belongs to the table, by position.
    names_location: bool


def is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def find_header(rows: Sequence[Sequence[Any]]) -> Header | None:
    """The header among a grid's first rows, or None if they are all blank."""
    filled = [sum(not is_blank(cell) for cell in row) for row in rows[:_TITLE_ROWS]]
    # Only a row that is wider than all above it can be the header, so no row of data is taken for a title.
    widening = [at for at, count in enumerate(filled) if count > max(filled[:at], default=0)]
    if not widening:
        return None
    wide = [at for at in widening if 2 * filled[at] > filled[widening[-1]]]
    located = [at for at in widening if (at in wide or filled[at] > 1) and names_location(rows[at])]
    at = (located or wide)[0]
    columns = {}
    for position, cell in enumerate(rows[at]):
        if not is_blank(cell):
            columns[position] = str(cell).strip()
        elif any(position < len(row) and not is_blank(row[position]) for row in rows[at + 1 :]):
            columns[position] = f"Unnamed: {position}"
    return Header(at, columns, bool(located))


def names_location(cells: Sequence[Any]) -> bool:
    """Whether these would be recognised as the names of a table with locations."""
    names = dict.fromkeys(cell for cell in cells[:MAX_COLUMNS] if isinstance(cell, str) and cell.strip())
    # With one more column, the reader doesn't take a lone column for a geometry.
    return bool(candidate_sources(Table(pa.table(dict.fromkeys([*names, ""], pa.array([], pa.string()))))))
