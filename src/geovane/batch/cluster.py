"""Running a job on a Dask cluster: Parquet in, a folder of Parquet out."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.pipeline import FeatureUnion

from geovane._core.arrays import sample
from geovane._core.errors import GeovaneWarning, RowCounts, RowError, holding_counts, warn, warn_counts
from geovane._core.inputs.cell_types import is_text
from geovane._core.inputs.frames import read_target_column
from geovane._core.threads import thread_count
from geovane.batch.inputs import Input, LayerFile, TrainingColumns
from geovane.batch.runner import BatchEncoder, Progress, learns_from_rows
from geovane.distributed.counts import Tally, tally_of, totals
from geovane.distributed.layer import PartitionedLayer
from geovane.distributed.parquet import Draft, ParquetParts, Piece, check_folder, writing_folder
from geovane.distributed.plan import Plan, Ready, check_fits, for_workers, plan_fit
from geovane.distributed.tasks import Later, compute, fetch, keep, later, share, start
from geovane.io.atomic import AnyPath
from geovane.io.rasters import is_raster

import dask  # isort: skip  (After geovane names the extra.)
from distributed import Client, KilledWorker, LocalCluster, Security, as_completed  # isort: skip

_FILE_SUFFIXES = (".csv", ".tsv", ".gz", ".gpkg", ".npz")
_NO_WEB_PAGES: dict[str, Any] = {
    f"distributed.{server}.http.routes": [] for server in ("scheduler", "worker")
}
_TARGET_SAMPLE = 1000  # From each piece.
# Ctrl-C reaches local workers too, which would each print a traceback. The command stops them itself.
_IGNORE_INTERRUPTS = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


@contextmanager
def connect(scheduler: str, n_jobs: int | None = None) -> Iterator[Client]:
    """A client of the scheduler at an address, or of a "local" one with `n_jobs` workers of one thread."""
    with ExitStack() as stack:
        security = None
        if scheduler == "local":
            stack.enter_context(dask.config.set(_NO_WEB_PAGES))
            cluster = LocalCluster(
                n_workers=thread_count(n_jobs),
                threads_per_worker=1,
                host="127.0.0.1",
                # Other users of this machine can reach its ports, but only holders of these keys get in.
                security=(security := Security.temporary()),
                protocol="tls://",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                silence_logs=logging.CRITICAL,
                preload=_IGNORE_INTERRUPTS,
            )
            scheduler = stack.enter_context(cluster).scheduler_address
        client = stack.enter_context(Client(scheduler, security=security))
        if not client.nthreads():
            warn(GeovaneWarning(f"Waiting for a worker to join {scheduler}."))
        try:
            yield client
        except KilledWorker:
            raise OSError(
                "One task ended each worker that tried it, most likely for lack of memory. "
                "Give each worker more, or ask for fewer features."
            ) from None


class Cluster:
    """A `Runner` whose workers each read a piece of the input, and write it as a part of the output."""

    n_jobs: int | None = None

    def __init__(
        self,
        scheduler: str,
        output: AnyPath,
        inputs: list[AnyPath],
        workers: int | None,
        progress: Progress,
        **reading: Any,
    ) -> None:
        self._scheduler, self._workers, self._progress = scheduler, workers, progress
        self._output, self._inputs, self._plan = str(output), inputs, Plan({}, None)
        if self._output.lower().endswith(_FILE_SUFFIXES):
            raise ValueError(f"A cluster writes a folder of Parquet files, so it can't write {output}.")
        check_folder(self._output, inputs)
        self.source = Input.open(inputs[0], self._open, **reading)

    def _open(self, url: AnyPath, crs: str | None, **_: Any) -> ParquetParts:
        self._file, self._pieces = ParquetParts.open(url, crs)
        return self._file

    def check_fits(self, encoder: Any) -> None:
        check_fits(encoder)

    @contextmanager
    def running(self) -> Iterator[None]:
        # A local cluster stops first, so that no worker is still writing when a draft is removed.
        with (
            writing_folder(self._output, self._inputs, len(self._pieces)) as self._draft,
            connect(self._scheduler, self._workers) as self._client,
        ):
            yield

    def read_layer(self, layer: LayerFile) -> Any:
        if not is_raster(layer.path) and ("://" in layer.path or Path(layer.path).is_dir()):
            return PartitionedLayer(layer.path, **layer.options)
        return layer.read()

    def fit(self, encoders: dict[str, Any], columns: TrainingColumns) -> None:
        if not self._file.n_rows:
            raise ValueError(f"{self._file.path} has no rows.")
        self._progress("Fitting", 0, None)
        if not any(map(learns_from_rows, encoders.values())):  # Only the search for copies reads the others.
            columns = replace(columns, names=list(dict.fromkeys(chain(*columns.sources))))
        frames = [later(_read_frame, self._file, piece, columns) for piece in self._pieces]
        with self._file.naming_rows():
            targets = self._read_targets(columns.target, columns.target_type) if columns.target else None
            self._plan = plan_fit(FeatureUnion(list(encoders.items())), frames, targets)

    def _read_targets(self, name: str, target_type: str) -> list[Later]:
        """The target of each piece. Whether text is amounts or labels is decided once, for all of them."""
        file, as_text = self._file, is_text(self._file.schema.field(name))
        if as_text and target_type == "auto":
            samples = compute([later(_sample_text, file, piece, name) for piece in self._pieces])
            try:
                with holding_counts():
                    some = read_target_column(
                        pa.table({name: pa.concat_arrays(samples)}), name, file.decimal, "auto"
                    )
                target_type = "regression" if some.dtype.kind == "f" else "classification"
            except RowError:  # Only amounts can be faulty. The piece that holds the row will name it.
                target_type = "regression"
        read = [later(_read_target, file, piece, name, target_type) for piece in self._pieces]
        if as_text:
            read = keep(read)
            warn_counts(sum(fetch(itemgetter(1), read), RowCounts()))
        return [later(itemgetter(0), each) for each in read]

    def write(self, model: Any, **predicting: Any) -> tuple[int, int]:
        stand_in = for_workers(model, self._plan)
        encoder = BatchEncoder(
            model, self.source, "parquet", self._file.head, stand_in=stand_in, **predicting
        )
        shared, done, tallies = share(encoder), 0, []
        futures = start(
            later(_write_part, self._draft, at, self._file, piece, shared, self._plan.ready(at))
            for at, piece in enumerate(self._pieces)
        )
        rows = {future.key: piece.rows for future, piece in zip(futures, self._pieces, strict=True)}
        try:
            for future in as_completed(futures):
                tallies.append(future.result())
                self._progress("Encoding", done := done + rows[future.key], self._file.n_rows)
                future.release()  # Or a worker that dies would have its finished parts written again.
        finally:
            self._client.cancel(futures)
        warn_counts(totals(tallies))
        return done, encoder.width


def _write_part(
    draft: Draft, number: int, file: ParquetParts, piece: Piece, encoder: BatchEncoder, ready: Ready | None
) -> Tally:
    tally, table, step = (
        Tally(ready.tally if ready else ()),
        file.read_piece(piece),
        encoder.features.rows_at_once,
    )

    def batches() -> Iterator[pa.Table]:
        for first in range(0, max(1, len(table)), step):
            known = {at: block.slice(first, step) for at, block in ready.blocks.items()} if ready else {}
            rows, start = table.slice(first, step), piece.first + first
            batch, counts = encoder(rows, start, start + len(rows) == file.n_rows, known)
            tally.update(tally_of(-1, counts))
            yield batch

    draft.write(number, batches())
    return tally


def _read_frame(file: ParquetParts, piece: Piece, columns: TrainingColumns) -> pd.DataFrame:
    with file.naming_rows(piece.first):
        return columns.frame(file, file.read_piece(piece, columns.names))


def _sample_text(file: ParquetParts, piece: Piece, name: str) -> pa.Array:
    text = pc.drop_null(file.read_piece(piece, [name])[name])
    return text.take(sample(len(text), _TARGET_SAMPLE)).cast(pa.large_string()).combine_chunks()


def _read_target(
    file: ParquetParts, piece: Piece, name: str, target_type: str
) -> tuple[pd.Series, RowCounts]:
    with file.naming_rows(piece.first), holding_counts() as counts:
        return read_target_column(file.read_piece(piece, [name]), name, file.decimal, target_type), counts
