"""Running a job in this process: any table in, one file out."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any

import pyarrow as pa

from geovane._core.errors import RowCounts, warn_counts
from geovane._core.features import Block, as_block
from geovane._core.threads import map_in_order, read_ahead, thread_count
from geovane.batch.inputs import Input, LayerFile, Training, TrainingColumns
from geovane.batch.runner import BatchEncoder, Progress, learns_from_rows
from geovane.io.atomic import AnyPath, atomic_write, check_output
from geovane.io.writers import output_format, write_matrix, write_table

_BATCHES_AT_ONCE = 2  # Each fills the cores that the other's serial stretches leave idle.
_SPARSE_VALUES_AT_ONCE = 2**23
_PROGRESS_STEPS = 50
_FEWEST_ROWS_AT_ONCE = 50_000


class OneMachine:
    """A `Runner` that holds a table whole only to fit on it, and otherwise streams it."""

    def __init__(
        self, output: AnyPath, inputs: list[AnyPath], n_jobs: int | None, progress: Progress, **reading: Any
    ) -> None:
        self._output, self._form, self._progress, self.n_jobs = (
            output,
            output_format(output),
            progress,
            n_jobs,
        )
        check_output(output, inputs)
        self.source = Input.open(inputs[0], **reading)
        self._training: Training | None = None
        self._ready: dict[int, Block] = {}

    def check_fits(self, encoder: Any) -> None:
        pass

    @contextmanager
    def running(self) -> Iterator[None]:
        with atomic_write(self._output) as self._draft:
            yield

    def read_layer(self, layer: LayerFile) -> Any:
        return layer.read()

    def fit(self, encoders: dict[str, Any], columns: TrainingColumns) -> None:
        self._progress(f"Reading {self.source.file.path}", 0, None)
        data = self._training = columns.read(self.source.file)
        for position, (name, encoder) in enumerate(encoders.items()):
            self._progress(f"Fitting {name}", 0, None)
            with data.file.naming_rows():
                if learns_from_rows(encoder):
                    self._ready[position] = as_block(encoder.fit_transform(data.X, data.y))
                else:  # Its features may be too wide to hold, so they are made a batch at a time.
                    encoder.fit(data.X, data.y)

    def write(self, model: Any, **predicting: Any) -> tuple[int, int]:
        file, X = self.source.file, self._training.X if self._training else None
        self._progress(f"Reading {file.path}", 0, None)
        head = next(batches := _slices(self._training.table) if self._training else file.batches())
        encoder = BatchEncoder(model, self.source, self._form, head, X, ready=self._ready, **predicting)
        sparse = self._form == "npz" and encoder.features.is_sparse
        done, counts, step = 0, RowCounts(), 16 if sparse else encoder.features.rows_at_once

        def slices() -> Iterator[pa.Table]:
            for batch in read_ahead(chain([head], batches)):
                while len(batch):
                    rows, batch = batch[:step], batch[step:]
                    yield rows

        def tasks() -> Iterator[tuple[Any, ...]]:
            first, coming = 0, slices()
            rows = next(coming, head)  # Even with no rows, one batch gives the output its columns.
            for following in chain(coming, [None]):
                these = slice(first, first + len(rows))
                ready = {position: block[these] for position, block in self._ready.items()}
                yield rows, first, following is None, ready, None if X is None else X[these]
                first, rows = these.stop, following

        def pieces(made: Iterable[tuple[Any, RowCounts]]) -> Iterator[Any]:
            nonlocal done, step
            for piece, counted in made:
                rows = piece.shape[0]
                if sparse:  # Only the rows so far can tell how full the next ones will be.
                    step = min(8 * max(1, rows), 2**20, 1 + _SPARSE_VALUES_AT_ONCE * rows // (piece.nnz + 1))
                yield piece
                counts.update(counted)
                self._progress("Encoding", done := done + rows, file.n_rows)

        with closing(
            map_in_order(encoder, tasks(), min(_BATCHES_AT_ONCE, thread_count(self.n_jobs)))
        ) as made:
            if self._form == "npz":
                write_matrix(self._draft, pieces(made), encoder.features.names)
            else:
                write_table(self._draft, pieces(made))
        warn_counts(counts)
        return done, encoder.width


def _slices(table: pa.Table) -> Iterator[pa.Table]:
    step = max(_FEWEST_ROWS_AT_ONCE, len(table) // _PROGRESS_STEPS)
    return (table.slice(start, step) for start in range(0, len(table), step))
