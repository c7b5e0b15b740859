"""CSV and TSV, read by Arrow as text, so that every cell can be written back as it came."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from geovane._core.inputs.header import SAMPLE_ROWS, is_blank
from geovane.io.dialect import Dialect
from geovane.io.table_file import Stored, TableFile

MAX_LINE = 2**28
_BLOCK_BYTES = 2**22
_BATCH_BYTES = 2**24

# A country's outline as WKT is far longer than the default allows.
csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))


class DelimitedFile(TableFile):
    all_text = typed_by_hand = True

    def __init__(self, stored: Stored, encoding: str | None, separator: str | None) -> None:
        self.path, self._stored, self._encoding = stored.path, stored, stored.codec(encoding)
        has_quotes, size = self._scan()
        with self._lines() as lines:
            sample = list(_first_lines(lines))
        if "\0" in "".join(sample[:1]):  # As in UTF-16.
            raise stored.not_text(self._encoding)
        if (dialect := Dialect.of(sample, _checked(separator))) is None:
            raise ValueError(f"{self.path} is empty. A table needs a header, with its rows below.")
        self._dialect, self._columns, self.decimal = dialect, dialect.header.columns, dialect.decimal
        with self._lines(dialect.header_lines) as lines:
            self._quoting = has_quotes and dialect.is_quoting(lines)
        schema = pa.schema((name, pa.string()) for name in self._columns.values())
        super().__init__(self.path, schema, size * len(sample) // sum(map(len, sample)))
        dialect.header.announce_notes(self.path)

    def _scan(self) -> tuple[bool, int]:
        """Whether the file has any quote, and its size. Arrow's blocks are made to hold its longest line."""
        has_quotes, size, run, longest = False, 0, 0, 0
        with self._stored.open() as stream:
            while piece := stream.read(_BLOCK_BYTES // 16):
                has_quotes, size = has_quotes or b'"' in piece, size + len(piece)
                run = 0 if b"\n" in piece or b"\r" in piece else run + len(piece)
                if (longest := max(longest, run)) >= MAX_LINE:
                    raise ValueError(f"{self.path} has a line over the limit of {MAX_LINE:,} bytes.")
        self._block = min(_BLOCK_BYTES + 3 * longest, 4 * size + 2**10)
        return has_quotes, size

    def _batches(self) -> Iterator[pa.Table]:
        checked = False
        try:
            for table in self._parsed():
                margins = (column for at, column in enumerate(table.columns) if at not in self._columns)
                # Arrow lets an open quote swallow the rows below it.
                if not checked and (_spans_lines(table) or not all(_blank(one).all() for one in margins)):
                    self._check()
                    checked = True
                table = table.select(list(self._columns)).rename_columns(self.schema.names)
                yield _without_blank_rows(table)
        except (pa.ArrowInvalid, UnicodeError) as error:
            self._check()
            if any(self._line_numbers()):  # To Arrow, a table with no rows is an error too.
                raise ValueError(f"{self.path} can't be read as a table: {error}") from None

    def _parsed(self) -> Iterator[pa.Table]:
        dialect, names = self._dialect, [str(position) for position in range(self._dialect.width)]
        source, above = self._stored.open(), dialect.header_lines
        encoding = self._encoding.removesuffix("-sig")
        if dialect.padded:
            with self._lines(above) as lines:
                padding = rf'("[^"]*")|(?:^|(?<={re.escape(dialect.separator)})) +| +(?=\r?$)'
                text = re.sub(padding, r"\1", lines.read(), flags=re.MULTILINE)
            source, above, encoding = pa.BufferReader(text.encode()), 0, "utf8"
        with pyarrow.csv.open_csv(
            source,
            pyarrow.csv.ReadOptions(
                skip_rows=above, column_names=names, block_size=self._block, encoding=encoding
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=self._quoting and '"',
                newlines_in_values=self._quoting,
                pad_short_rows=True,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), strings_can_be_null=True, null_values=[""]
            ),
        ) as blocks:
            while batch := list(islice(blocks, _BATCH_BYTES // _BLOCK_BYTES)):
                yield pa.Table.from_batches(batch)

    def _check(self) -> None:
        """Name the first line that is at fault, if there is one."""
        deque(self._line_numbers(), maxlen=0)

    def _line_numbers(self) -> Iterator[int]:
        """The line on which each row starts, which Arrow doesn't know."""
        dialect, line = self._dialect, self._dialect.header_lines + 1
        has_margins = len(self._columns) < dialect.width
        quoting: Any = csv.QUOTE_MINIMAL if self._quoting else csv.QUOTE_NONE
        with self._lines(dialect.header_lines) as lines:
            rows = csv.reader(
                map(str.rstrip, lines) if dialect.padded else lines,
                delimiter=dialect.separator, skipinitialspace=dialect.padded, quoting=quoting, strict=True,
            )  # fmt: skip
            with suppress(csv.Error):
                for row in rows:
                    margins = (cell for at, cell in enumerate(row) if at not in self._columns)
                    if len(row) > dialect.width or (has_margins and not all(map(is_blank, margins))):
                        raise ValueError(
                            f"Line {line} of {self.path} has {len(row)} fields, but the header names "
                            f"{len(self._columns)}. Put quotes around any cell that holds "
                            f"{dialect.separator!r}, or name the true one with separator=."
                        )
                    if _swallows_rows(row, dialect.separator):
                        raise csv.Error
                    kept = len(self._columns) == 1 or (len(self._columns) == 2 and not any(row))
                    if row and (kept or any(row[1:]) or row[0].strip()):  # As in `_without_blank_rows`.
                        yield line
                    line = dialect.header_lines + rows.line_num + 1
                return
        raise ValueError(
            f"Line {line} of {self.path} has a quote that doesn't close at the end of a cell. "
            'Inside a quoted cell, write " as "".'
        )

    def _place(self, row: int) -> str:
        return f"Line {next(islice(self._line_numbers(), row, None))} of {self.path}"

    @contextmanager
    def _lines(self, skipped: int = 0) -> Iterator[io.TextIOWrapper]:
        with self._stored.text(self._encoding) as text:
            for _ in range(skipped):
                text.readline()
            yield text


def _checked(separator: str | None) -> str | None:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(separator).lower(), separator)
    if character is not None and not re.fullmatch(r'[^\w"\r\n\x80-\U0010ffff]', str(character)):
        raise ValueError(f"separator={separator!r} must be one sign, such as ';', or else 'tab' or 'space'.")
    return character


def _first_lines(lines: Iterator[str], size: int = _BLOCK_BYTES) -> Iterator[str]:
    for number, line in enumerate(islice(lines, SAMPLE_ROWS)):
        yield line[: 2 * _BLOCK_BYTES]
        if (size := size - len(line)) < 0 and number > 10:
            return


def _without_blank_rows(table: pa.Table) -> pa.Table:
    """Spreadsheets save a blank row as ",,,". In a table of locations alone, it is a missing one."""
    first, *others = table.columns
    if not others or not all(column.null_count for column in others):
        return table
    blank = _blank(first) & (len(others) > 1 or np.asarray(first.is_valid()))
    return table.filter(~blank | np.asarray(reduce(pc.or_, (column.is_valid() for column in others))))


def _swallows_rows(row: list[str], separator: str) -> bool:
    """Whether two stray quotes have made one cell of several whole rows of numbers."""
    inner = (line for cell in row if "\n" in cell for line in cell.split("\n")[1:-1])
    return len(row) > 2 and any(
        line.count(separator) == len(row) - 1 and re.search(r"\d[.,]\d", line) for line in inner
    )


def _blank(column: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.utf8_is_space(column).fill_null(True))


def _spans_lines(table: pa.Table) -> bool:
    buffers = (chunk.buffers()[2] for column in table.columns for chunk in column.chunks)
    texts = (np.frombuffer(buffer, np.uint8) for buffer in buffers if buffer and buffer.size)
    return any(text.min() <= ord("\r") and np.isin(text, (ord("\n"), ord("\r"))).any() for text in texts)
