"""What every format's reader offers: a user's rows, unchanged, as batches of Arrow."""

import codecs
import io
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from geovane._core.errors import RowError, suggest
from geovane._core.inputs.cell_types import Types, find_types

MAX_COLUMNS = 20_000
_COMPRESSED = (".gz", ".bz2", ".zst")


@dataclass(frozen=True)
class Stored:
    """A file, which may be compressed, or a `member` of a zip."""

    path: Path
    member: str | None = None

    @property
    def suffix(self) -> str:
        name = Path(self.member or self.path.name.lower())
        return Path(name.stem if name.suffix in _COMPRESSED else name).suffix.lower()

    @property
    def size(self) -> int:
        if self.member:
            return zipfile.ZipFile(self.path).getinfo(self.member).file_size
        return self.path.stat().st_size

    @property
    def for_gdal(self) -> str:
        if self.member:
            return f"/vsizip/{{{self.path.resolve()}}}/{self.member}"
        return f"{'/vsigzip/' * (self.path.suffix == '.gz')}{self.path.resolve()}"

    def open(self) -> Any:
        return zipfile.ZipFile(self.path).open(self.member) if self.member else pa.input_stream(self.path)

    @contextmanager
    def text(self, codec: str) -> Iterator[io.TextIOWrapper]:
        try:
            with io.TextIOWrapper(self.open(), codec, newline="") as text:
                yield text
        except UnicodeError:
            raise self.not_text(codec) from None

    def codec(self, encoding: str | None) -> str:
        """Python's name for the encoding that the user gave, which is never guessed."""
        try:
            name = codecs.lookup(encoding or "utf-8").name
            "".encode(name)  # Refuses codecs such as base64.
        except LookupError:
            raise ValueError(
                f"encoding={encoding!r} is not known. Try 'cp1252', 'latin-1' or 'utf-16'."
            ) from None
        if name.startswith("utf-8"):
            return "utf-8-sig"
        with self.open() as file, suppress(UnicodeError):
            start = file.read(2**22).rpartition(b"\n")[0]
            if b"\0" not in start and start.decode() != start.decode(name, "replace"):
                raise ValueError(
                    f"{self.path} is UTF-8 text, which encoding={encoding!r} would garble. Leave it out."
                )
        return name

    def not_text(self, codec: str) -> ValueError:
        return ValueError(
            f"{self.path} is not {codec.removesuffix('-sig').upper()} text. Name its encoding: "
            "encoding='cp1252' for Western European Windows, or encoding='utf-16' for Excel's Unicode text."
        )


class TableFile:
    """An open table. A geometry column holds WKB, and its field says so, as GeoArrow does."""

    all_text = False  # Whether the format has no types, so that numbers have to be recognised.
    typed_by_hand = False  # Whether numbers may be written as people like, as in "$1,250".
    decimal = "."  # The decimal mark of numbers that are written as text.

    def __init__(self, path: Path, schema: pa.Schema, n_rows: int | None) -> None:
        if len(schema) > MAX_COLUMNS:
            raise ValueError(f"{path} has {len(schema):,} columns; the limit is {MAX_COLUMNS:,}.")
        for name, count in Counter(schema.names).most_common(1):
            if count > 1:
                raise ValueError(f"{count} columns of {path} are named {name!r}. Rename all but one.")
        self.path, self.schema = path, schema
        self.n_rows = n_rows  # For a progress bar: it may be an estimate.

    def batches(self) -> Iterator[pa.Table]:
        """The rows in order, in at least one batch. Each call starts again."""
        empty = True
        for batch in self._batches():
            empty = False
            yield batch
        if empty:
            yield self.schema.empty_table()

    def read(self) -> pa.Table:
        return pa.concat_tables(self.batches())

    @cached_property
    def head(self) -> pa.Table:
        """The first rows, whose values may show where the locations are."""
        return next(self.batches())

    @cached_property
    def types(self) -> Types:
        """The text columns that hold numbers or booleans throughout. It takes a pass over the file."""
        return find_types(self.batches(), self.decimal) if self.all_text else {}

    def types_of(self, rows: pa.Table) -> Types:
        """The same for some of the file's rows or columns."""
        return find_types([rows], self.decimal) if self.all_text else {}

    def column_name(self, typed: str) -> str:
        """The column that a user means, whatever its letter case."""
        if typed in self.schema.names:
            return typed
        alike = [name for name in self.schema.names if name.strip().lower() == typed.strip().lower()]
        if len(alike) != 1:
            raise ValueError(f"{self.path} has no column {typed!r}. {suggest(typed, self.schema.names)}")
        return alike[0]

    @contextmanager
    def naming_rows(self, rows: int | np.ndarray = 0) -> Iterator[None]:
        """Word a fault in a row as a place in the file.

        `rows` says which rows the block works on: the first one's number, or each one's.
        """
        try:
            yield
        except RowError as error:
            row = rows + error.row if isinstance(rows, int) else int(rows[error.row])
            raise ValueError(f"{self._place(row)} {error.problem}") from None

    def _batches(self) -> Iterator[pa.Table]:
        raise NotImplementedError

    def _place(self, row: int) -> str:
        return f"Row {row + 1} of {self.path} (counting from 1)"


class LoadedTable(TableFile):
    """A table in a format that is read whole."""

    def __init__(self, path: Path, table: pa.Table, typed_by_hand: bool = False) -> None:
        super().__init__(path, table.schema, len(table))
        self._table, self.typed_by_hand = table, typed_by_hand

    def _batches(self) -> Iterator[pa.Table]:
        yield self._table


def choose_sheet(path: Path, located: Sequence[str], every: Sequence[str], sheet: str | None) -> str:
    """The sheet or layer that was asked for, or else the only one with locations."""
    if sheet is not None:
        if sheet not in every:
            raise ValueError(f"{path} has no sheet or layer {sheet!r}. {suggest(sheet, every)}")
        return sheet
    rivals = located or every
    if not rivals:
        raise ValueError(f"{path} holds no table.")
    if len(rivals) > 1:
        listed = ", ".join(map(repr, rivals))
        raise ValueError(f"{path} holds several tables: {listed}. Choose one, as in sheet={rivals[0]!r}.")
    return rivals[0]
