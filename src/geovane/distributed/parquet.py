"""Folders of Parquet files, local or at an fsspec URL, which workers read and write a piece at a time."""

import errno
import os
import posixpath
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import fsspec
import pyarrow as pa
import pyarrow.dataset

from geovane.io.atomic import AnyPath
from geovane.io.columnar import ParquetTable, naming_damage, open_parts
from geovane.io.writers import write_parquet

PIECE_ROWS, _PIECE_BYTES = 2**20, 2**27
_HEAD_ROWS = 10_000
_MARK, _MARK_TEXT = "_SUCCESS", b"geovane\n"


class Piece(NamedTuple):
    """Some rows of some row groups of one file, and the number of the first in the whole table."""

    groups: pyarrow.dataset.ParquetFileFragment
    skip: int
    rows: int
    first: int


class ParquetParts(ParquetTable):
    """The columns of a Parquet file or folder. It is small, so that it can be sent with each `Piece`."""

    def __init__(
        self, url: Any, stored: pa.Schema, pieces: list[Piece], crs: str | None, footer: Any
    ) -> None:
        super().__init__(url, stored, sum(piece.rows for piece in pieces), crs, footer)
        self._stored, self._footer, self._first = stored, None, pieces[0]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("head", "_first")}

    @cached_property
    def head(self) -> pa.Table:
        return self.read_piece(self._first._replace(rows=min(self._first.rows, _HEAD_ROWS)))

    @classmethod
    def open(
        cls, url: AnyPath, crs: str | None, rows: int | None = None
    ) -> tuple["ParquetParts", list[Piece]]:
        """The table, and its pieces of about `rows` rows, in order. There is at least one."""
        system, path = fsspec.url_to_fs(str(url))
        if not system.exists(path):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(url))
        if system.isfile(path) and system.cat_file(path, 0, 4) != b"PAR1":
            raise ValueError(f"A cluster reads a Parquet file or a folder of them, and {url} is neither.")
        parts, stored = open_parts(url, path, crs, system)
        pieces = list(_pieces(parts, rows or PIECE_ROWS)) or [Piece(parts[0], 0, 0, 0)]
        return cls(url, stored, pieces, crs, parts[0].metadata), pieces

    def read_piece(self, piece: Piece, names: Sequence[str] | None = None) -> pa.Table:
        names = [name for name in self.schema.names if names is None or name in names]
        tables, at, end = [self.schema.empty_table().select(names)], 0, piece.skip + piece.rows
        with naming_damage(self.path):
            for batch in piece.groups.to_batches(self._stored, names, use_threads=False):
                if at + len(batch) > piece.skip:
                    tables.append(self._with_wkb(batch[max(0, piece.skip - at) : end - at]))
                if (at := at + len(batch)) >= end:
                    break
        return pa.concat_tables(tables[1:] or tables)


def _pieces(files: Iterable[Any], most: int) -> Iterator[Piece]:
    first = 0
    for file in files:
        runs: list[list[Any]] = []
        rows = size = 0
        for group in file.row_groups:
            rows, size = rows + group.num_rows, size + group.total_byte_size
            if not runs or rows > most or size > _PIECE_BYTES:
                runs.append([])
                rows, size = group.num_rows, group.total_byte_size
            runs[-1].append(group)
        for run in runs:
            groups, rows = file.subset(row_group_ids=[g.id for g in run]), sum(g.num_rows for g in run)
            for skip in range(0, rows, most):
                yield Piece(groups, skip, min(most, rows - skip), first + skip)
            first += rows


@dataclass(frozen=True)
class Draft:
    """A hidden folder beside the output, which workers fill."""

    system: fsspec.AbstractFileSystem
    path: str
    parts: int

    def write(self, number: int, batches: Iterator[pa.Table]) -> None:
        """Write one part. Doing it twice, or dying halfway, does no harm."""
        if not self.system.exists(f"{self.path}/open"):
            raise ValueError(
                f"A worker can't see the folder {self.path}. Write to storage that all the workers share."
            )
        attempt = f"{self.path}/{uuid.uuid4().hex}"
        with self.system.open(attempt, "wb") as file:
            write_parquet(file, batches)
        self.system.mv(attempt, f"{self.path}/parts/{self.name(number)}")

    def name(self, number: int) -> str:
        return f"part-{number:0{max(5, len(str(self.parts)))}}.parquet"


def check_folder(url: str, inputs: Iterable[AnyPath]) -> tuple[fsspec.AbstractFileSystem, str]:
    """Where `url` points, once it is known that writing a folder there would lose nothing."""
    system, path = _resolve(url)
    for source in inputs:
        other_system, other = _resolve(source)
        shorter, longer = sorted((f"{path}/", f"{other}/"), key=len)
        if other_system == system and longer.startswith(shorter):
            raise ValueError(
                f"The output {url} and {source} are one, or one holds the other. Choose another."
            )
    if "file" in system.protocol and not system.isdir(posixpath.dirname(path)):
        raise FileNotFoundError(errno.ENOENT, "No such folder", posixpath.dirname(path))
    if system.exists(path) and not _is_replaceable(system, path):
        raise ValueError(
            f"{url} exists, and is not a folder of features that geovane wrote. A cluster writes a folder: "
            "choose another name, or remove this one."
        )
    return system, path


@contextmanager
def writing_folder(url: str, inputs: Iterable[AnyPath], parts: int) -> Iterator[Draft]:
    """Yield a draft, and give it the name `url` only if the block ends well, with every part written."""
    system, path = check_folder(url, inputs := list(inputs))
    draft = Draft(system, f"{posixpath.dirname(path)}/.geovane-{uuid.uuid4().hex}", parts)
    system.makedirs(f"{draft.path}/parts")
    try:
        system.pipe_file(f"{draft.path}/open", b"")
        yield draft
        system.invalidate_cache()
        if lost := set(map(draft.name, range(parts))) - _names(system, f"{draft.path}/parts"):
            raise OSError(f"{min(lost)} vanished from {draft.path} after it was written.")
        check_folder(url, inputs)
        _replace(system, path, draft.path)
    finally:
        with suppress(OSError):  # A worker that is still writing may get in the way.
            system.rm(draft.path, recursive=True)


def _replace(system: fsspec.AbstractFileSystem, path: str, draft: str) -> None:
    if system.exists(path):
        system.mv(path, f"{draft}/old", recursive=True)
    try:
        system.mv(f"{draft}/parts", path, recursive=True)
        # Last, since an object store moves a folder one file at a time.
        system.pipe_file(f"{path}/{_MARK}", _MARK_TEXT)
    except BaseException:
        if system.exists(path):
            system.rm(path, recursive=True)
        if system.exists(f"{draft}/old"):
            system.mv(f"{draft}/old", path, recursive=True)
        raise


def _resolve(url: AnyPath) -> tuple[fsspec.AbstractFileSystem, str]:
    system, path = fsspec.url_to_fs(str(url))
    if "file" in system.protocol:
        path = os.path.realpath(path).replace(os.sep, "/")
    return system, path.rstrip("/")


def _names(system: fsspec.AbstractFileSystem, folder: str) -> set[str]:
    return {posixpath.basename(name.rstrip("/")) for name in system.ls(folder, detail=False)}


def _is_replaceable(system: fsspec.AbstractFileSystem, path: str) -> bool:
    if not system.isdir(path):
        return False
    names = _names(system, path)
    marked = _MARK in names and system.cat_file(f"{path}/{_MARK}") == _MARK_TEXT
    return not names or (marked and all(re.fullmatch(r"part-\d+\.parquet", name) for name in names - {_MARK}))
