"""Excel and OpenDocument workbooks."""

from datetime import time, timedelta
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from geovane._core.inputs.cell_types import as_column
from geovane._core.inputs.coordinate_names import coordinate
from geovane._core.inputs.header import SAMPLE_ROWS, find_header, is_blank
from geovane._core.inputs.numbers import decimal_mark
from geovane.io.table_file import LoadedTable, choose_sheet


class Workbook(LoadedTable):
    def __init__(self, path: Path, sheet: str | None) -> None:
        try:
            with CalamineWorkbook.from_path(path) as book:
                every = book.sheet_names
                chosen = (name for name in every if sheet in (None, name))
                sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in chosen}
        except CalamineError as error:
            raise ValueError(f"{path} can't be read as a workbook: {error}") from None
        grids = {name: one.to_python() for name, one in sheets.items()}
        headers = {name: found for name, grid in grids.items() if (found := find_header(grid))}
        located = [name for name, header in headers.items() if header.names_location]
        self._sheet = choose_sheet(path, located, list(headers) if sheet is None else every, sheet)
        if self._sheet not in headers:
            raise ValueError(f"The sheet {sheet!r} of {path} is empty.")
        grid, header = grids[self._sheet], headers[self._sheet]
        self._top = (sheets[self._sheet].start or (0, 0))[0]
        self._rows = [
            at for at in range(header.row + 1 + header.notes, len(grid)) if not _is_blank_row(grid[at])
        ]
        rows = [grid[row] for row in self._rows]
        columns = [_column([row[at] for row in rows], name) for at, name in header.columns.items()]
        super().__init__(path, pa.table(columns, names=list(header.columns.values())), typed_by_hand=True)
        header.announce_notes(path)
        typed_in = (cell for row in grid[:SAMPLE_ROWS] for cell in row if isinstance(cell, str))
        self.decimal = decimal_mark(typed_in)

    def _place(self, row: int) -> str:
        return f"Row {self._top + self._rows[row] + 1} of the sheet {self._sheet!r} in {self.path}"


def _is_blank_row(row: list[Any]) -> bool:
    # Counting is far quicker, and one stray cell can leave a million empty rows above it.
    return row.count("") == len(row) or all(map(is_blank, row))


def _column(cells: list[Any], name: str) -> pa.Array:
    """A workbook keeps every number as a float, and takes degrees typed as 48:09:49 for hours."""
    if coordinate(name) and {time, timedelta} & set(map(type, cells)):
        spans = (pd.Timedelta(str(cell)) if isinstance(cell, time) else cell for cell in cells)
        cells = [cell / timedelta(hours=1) if isinstance(cell, timedelta) else cell for cell in spans]
    cells = [int(c) if type(c) is float and c.is_integer() and abs(c) < 2**53 else c for c in cells]
    return as_column([None if cell == "" else cell for cell in cells])
