"""From a folder of Parquet to a folder of the same rows with their features."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from distributed import as_completed, default_client

from geovane._core.arrays import sample
from geovane._core.errors import RowError, holding_counts
from geovane.distributed.counts import Tally, counts_of, totals, warn_counts
from geovane.distributed.parquet import Draft, ParquetParts, Piece
from geovane.distributed.plan import Plan, Ready, blocks_of
from geovane.distributed.tasks import Later, compute, fetch, keep, later, share, start
from geovane.io import values
from geovane.io.features import Features
from geovane.io.frames import Columns, axes_as_told, location_sources, read_target_column, to_frame

_TARGET_SAMPLE = 1000  # From each piece.


@dataclass(frozen=True)
class LocationColumns:
    """Turns rows of a file into an X that holds only its locations."""

    sources: list[Columns]
    told: Columns | None
    crs: str | None

    @classmethod
    def of(cls, file: ParquetParts, told: Columns | None, crs: str | None) -> "LocationColumns":
        return cls(location_sources(file.schema.empty_table(), told), told, crs)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for source in self.sources for name in source))

    def frame(self, rows: pa.Table) -> pd.DataFrame:
        return to_frame(axes_as_told(rows.select(self.names), self.told), {}, ".", self.sources, self.crs)

    def frames(self, file: ParquetParts, pieces: Sequence[Piece]) -> list[Later]:
        return [later(self._read, file, piece) for piece in pieces]

    def _read(self, file: ParquetParts, piece: Piece) -> pd.DataFrame:
        with file.naming_rows(piece.first):
            return self.frame(file.read_piece(piece, self.names))


def read_targets(file: ParquetParts, pieces: Sequence[Piece], name: str, target_type: str) -> list[Later]:
    """The target of each piece. Whether text is amounts or labels is decided once, for all of them."""
    is_text = values.is_text(file.schema.field(name))
    if is_text and target_type == "auto":
        samples = compute([later(_sample_text, file, piece, name) for piece in pieces])
        try:
            with holding_counts():
                some = read_target_column(
                    pa.table({name: pa.concat_arrays(samples)}), name, file.decimal, "auto"
                )
            target_type = "regression" if some.dtype.kind == "f" else "classification"
        except RowError:  # Only amounts can be faulty. The piece that holds the row will name it.
            target_type = "regression"
    read = [later(_read_target, file, piece, name, target_type) for piece in pieces]
    if is_text:
        read = keep(read)
        warn_counts(sum(fetch(itemgetter(1), read), Counter[str]()))
    return [later(itemgetter(0), each) for each in read]


class PartWriter:
    """All that a worker needs to turn a piece of the input into a part of the output."""

    def __init__(
        self,
        file: ParquetParts,
        first: Piece,
        model: Any,
        frame: Callable[[pa.Table], pd.DataFrame],
        user_columns: Callable[[pa.Table], pa.Table],
    ) -> None:
        self.file, self.frame, self.user_columns = file, frame, user_columns
        row = file.read_piece(first._replace(rows=1))
        with file.naming_rows():
            self.features = Features(model, frame(row), user_columns(row).column_names)

    def write_all(
        self, draft: Draft, pieces: Sequence[Piece], plan: Plan, advance: Callable[[int], None]
    ) -> None:
        """Write every part, telling `advance` of the rows of each. Counts of rows are one warning each."""
        shared = share(self)
        tasks = [later(_write, draft, at, piece, shared, plan.ready(at)) for at, piece in enumerate(pieces)]
        futures = start(tasks)
        rows, tallies = {future.key: piece.rows for future, piece in zip(futures, pieces, strict=True)}, []
        try:
            for future in as_completed(futures):
                tallies.append(future.result())
                advance(rows[future.key])
                future.release()  # Or a worker that dies would have its finished parts written again.
        finally:
            default_client().cancel(futures)
        warn_counts(totals(tallies))

    def batches(self, piece: Piece, ready: Ready | None, tally: Tally) -> Iterator[pa.Table]:
        table, step = self.file.read_piece(piece), self.features.rows_at_once
        for first in range(0, max(1, len(table)), step):
            rows = table.slice(first, step)
            known = {at: block.slice(first, step) for at, block in ready.blocks.items()} if ready else {}
            with self.file.naming_rows(piece.first + first):
                X = None if ready and ready.complete else self.frame(rows)
                blocks, counted = blocks_of(self.features, X, known)
                tally.update(counted)
                batch = self.features.join(self.user_columns(rows), blocks)
            yield batch


def _write(draft: Draft, number: int, piece: Piece, writer: PartWriter, ready: Ready | None) -> Tally:
    tally = Tally(ready.tally if ready else ())
    draft.write(number, writer.batches(piece, ready, tally))
    return tally


def _sample_text(file: ParquetParts, piece: Piece, name: str) -> pa.Array:
    text = pc.drop_null(file.read_piece(piece, [name])[name])
    return text.take(sample(len(text), _TARGET_SAMPLE)).cast(pa.large_string()).combine_chunks()


def _read_target(
    file: ParquetParts, piece: Piece, name: str, target_type: str
) -> tuple[pd.Series, Counter[str]]:
    with file.naming_rows(piece.first), holding_counts() as held:
        target = read_target_column(file.read_piece(piece, [name]), name, file.decimal, target_type)
    return target, counts_of(held)
