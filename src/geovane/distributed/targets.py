"""A partitioned target, with its type and classes decided for the whole table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.errors import RowError
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import MAX_CLASSES, Target, read_target
from geovane.distributed.places import Located, Places
from geovane.distributed.tasks import Later, compute_by_rows, fetch, keep, later


def read_targets(
    places: Places, columns: Sequence[Later], target_type: str
) -> tuple[list[Later], np.ndarray | None]:
    """Each partition's `Target.values`, NaN where a row has no location too, and the classes of all."""
    kind = _kind(fetch(_distinct, columns), target_type)
    read = keep(later(_read, part, y, kind) for part, y in zip(places.parts, columns, strict=True))
    held = compute_by_rows([later(_classes, part) for part in read], columns)
    classes = None
    if labels := [some for some in held if some is not None and len(some)]:
        classes = read_target(joined := np.concatenate(labels), Table(joined), kind).classes
    return keep(later(_in_classes, classes, part) for part in read), classes


def _distinct(y: pd.Series) -> pd.Series:
    """The distinct values, or enough of them to show that they are too many for classes."""
    first = y.iloc[: 4 * MAX_CLASSES].dropna().drop_duplicates()
    return first if len(first) > MAX_CLASSES else y.dropna().drop_duplicates().iloc[: MAX_CLASSES + 1]


def _kind(distinct: list[pd.Series], target_type: str) -> str:
    if target_type == "auto" and any(isinstance(some.dtype, pd.CategoricalDtype) for some in distinct):
        return "classification"  # Joining categories that differ would lose their type.
    values = pd.concat([some for some in distinct if len(some)] or distinct[:1], ignore_index=True)
    try:
        return read_target(values, Table(values), target_type).kind
    except RowError:  # Only amounts can be faulty. The partition that holds the row will name it.
        return "regression"


def _read(part: Located, y: Any, kind: str) -> tuple[np.ndarray, Target]:
    if not len(y) and not len(part.present):
        return part.present, Target(np.empty(0), None if kind == "regression" else np.empty(0))
    whole = read_target(y, part.rows.table, kind)
    usable = part.present & whole.known
    return usable, whole.take(usable)


def _classes(read: tuple[np.ndarray, Target]) -> np.ndarray | None:
    return read[1].classes


def _in_classes(classes: np.ndarray | None, read: tuple[np.ndarray, Target]) -> np.ndarray:
    (usable, target), values = read, np.full(len(read[0]), np.nan)
    known = target.values
    values[usable] = (
        known if classes is None else pd.Index(classes).get_indexer(target.classes)[known.astype(np.intp)]
    )
    return values
