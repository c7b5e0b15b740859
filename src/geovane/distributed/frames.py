"""Features of Dask frames."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa

from geovane._core.errors import RowError, as_list, holding_counts, suggest, warn_counts
from geovane._core.features import Features, as_matrix
from geovane.distributed.counts import Tally, listen, report
from geovane.distributed.places import head
from geovane.distributed.plan import Plan, Ready, blocks_of, for_workers, plan_fit, plan_transform
from geovane.distributed.tasks import Later, as_delayed, fetch, later, partitions, share, simplified
from geovane.validation import part_of_table

_HEAD_ROWS = 20


def transform(fitted: Any, frame: Any, *, keep: Any = ()) -> Any:
    """The features that `fitted.transform` would give the whole of a Dask frame, lazily.

    Parameters
    ----------
    fitted : encoder, union or pipeline
        Fitted on one machine or by `fit_transform`. It goes to each worker once. A model that only
        predicts gives a column of predictions.
    frame : Dask or dask-geopandas frame
    keep : column name or a list of them
        Columns of `frame` to put before the features, such as an id or the target. Joining them on
        afterwards takes a shuffle, unless the frame's divisions are known.

    Returns
    -------
    Dask frame
        With the index and the partitions of `frame`. Sparse features are a Dask array of CSR blocks.

    Examples
    --------
    >>> transform(encoder, dd.read_parquet("rides/"), keep="id").to_parquet("features/")  # doctest: +SKIP
    """
    return _encode(fitted, _checked(frame, "frame"), keep, partial(plan_transform, fitted))


def fit_transform(encoder: Any, frame: Any, y: Any = None, *, keep: Any = ()) -> Any:
    """Fit an encoder on a Dask frame, with no worker holding all its rows, and give their features lazily.

    Fitting happens during the call. What grows with the rows stays on the cluster, where `transform` uses it;
    `collect` brings it here.

    Parameters
    ----------
    encoder : encoder, or a FeatureUnion of them
        One that needs all the rows together is refused, before any work is done.
    frame : Dask or dask-geopandas frame
    y : Dask series or column name, optional
        The target, with the partitions and the index of `frame`.
    keep : column name or a list of them
        As for `transform`.

    Returns
    -------
    Dask frame
        As from `transform`. No row sees itself.

    Examples
    --------
    >>> from geovane import CellTargetEncoder
    >>> features = fit_transform(CellTargetEncoder(level="200 m"), rides, rides["fare"])  # doctest: +SKIP
    """
    frame, targets = _checked(frame, "frame"), None
    if isinstance(y, str):
        y = frame[_column(frame, y)]
    if y is not None:
        y = _checked(y, "y")
        if y.ndim > 1 and len(y.columns) != 1:
            raise ValueError(f"y has {len(y.columns)} columns. Give one target at a time.")
        targets = partitions(y if y.ndim == 1 else y[y.columns[0]])
        if len(targets) != frame.npartitions:
            raise ValueError(
                f"frame has {frame.npartitions:,} partitions, but y has {len(targets):,}. "
                "Make y a column of the frame."
            )
    return _encode(encoder, frame, keep, lambda frames: plan_fit(encoder, frames, targets))


def _checked(frame: Any, name: str) -> Any:
    if not isinstance(frame, dd.DataFrame | dd.Series):
        raise TypeError(
            f"{name} must be a Dask frame or series, not {type(frame).__name__}. "
            "Make one with dask.dataframe.from_pandas or read_parquet."
        )
    return simplified(frame)


def _column(frame: Any, name: Any) -> Any:
    if name not in (names := getattr(frame, "columns", ())):
        raise ValueError(f"There is no column {name!r}. {suggest(name, names)}")
    return name


def _encode(model: Any, frame: Any, keep: Any, make_plan: Callable[[list[Later]], Plan]) -> Any:
    frames, keep = partitions(frame), [_column(frame, name) for name in as_list(keep)]
    with holding_counts() as told:
        plan = make_plan(frames)
    warn_counts(told)
    first_rows = head(frames, _HEAD_ROWS)
    encoder = _PartitionEncoder(for_workers(model, plan), first_rows[:1], keep)
    # Counting the partitions' rows takes a pass over them, which only the training table needs.
    where = _positions(frames) if encoder.starts_training_table(first_rows) else [(0, True)] * len(frames)
    shared, topic = share(encoder), listen(len(frames), told)
    needs_rows = keep or not plan.complete
    parts = as_delayed(
        [
            later(
                _PartitionEncoder.encode,
                shared,
                topic,
                at,
                where[at],
                X if needs_rows else None,
                plan.ready(at),
            )
            for at, X in enumerate(frames)
        ]
    )
    if encoder.features.is_sparse:
        shape = np.nan, encoder.features.width
        return da.concatenate([da.from_delayed(part, shape, meta=encoder.empty) for part in parts])
    return dd.from_delayed(parts, encoder.empty, frame.divisions, prefix="features")


def _positions(frames: list[Later]) -> list[tuple[int, bool]]:
    """Each partition's first row in the table, and whether it ends the table."""
    edges = [0, *accumulate(fetch(len, frames))]
    return [(start, stop == edges[-1]) for start, stop in pairwise(edges)]


class _PartitionEncoder:
    """All that a worker needs to turn a partition into its features. `sample` is the table's first row."""

    def __init__(self, model: Any, sample: pd.DataFrame, keep: list[Any]) -> None:
        self.features, self._keep = Features(model, sample, list(map(str, keep))), keep
        if keep and self.features.is_sparse:
            raise ValueError("Sparse features are an array, which can't keep columns. Leave out keep=.")
        self.empty = self._assemble(sample, blocks_of(self.features, sample, {})[0], sample.index)[:0]

    def starts_training_table(self, X: pd.DataFrame) -> bool:
        # With its last row left out, even a short table is only the start of one.
        with holding_counts(), suppress(ValueError), part_of_table(0, last=False) as part:
            self.features.blocks(X[:-1][: self.features.rows_at_once])
        return part.in_step

    def encode(
        self, topic: str, number: int, where: tuple[int, bool], X: pd.DataFrame | None, ready: Ready | None
    ) -> Any:
        labels = X.index if ready is None else ready.labels  # type: ignore[union-attr]
        if X is not None and not X.index.equals(labels):
            raise ValueError(
                f"Partition {number} held other rows, or another order, when it was read again. "
                "Persist the frame first."
            )
        if not len(labels):  # Other libraries' estimators refuse a table with no rows.
            report(topic, number, Tally())
            return self.empty
        try:
            with part_of_table(*where):
                blocks, tally = blocks_of(self.features, X, ready.blocks if ready else {})
        except RowError as error:
            # A partition can't know how many rows come before it without waiting for them all.
            raise ValueError(
                f"Row {error.row} of partition {number} (index {labels[error.row]}) {error.problem}"
            ) from None
        report(topic, number, tally + ready.tally if ready else tally)
        return self._assemble(X, blocks, labels)

    def _assemble(self, X: Any, blocks: Sequence[Any], labels: pd.Index) -> Any:
        if self.features.is_sparse:
            return as_matrix(blocks)
        features = self.features.join(pa.table({}), blocks).to_pandas(use_threads=False).set_axis(labels)
        return pd.concat([X[self._keep], features], axis=1) if self._keep else features
