"""A partitioned target, with its type and classes decided for the whole table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.errors import RowError
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import MAX_CLASSES, Target, read_target
from geovane.distributed.places import Located, Places
from geovane.distributed.tasks import Later, compute_by_rows, fetch, keep, later


@dataclass(frozen=True)
class Targets:
    """The training rows, which have both a location and a target."""

    places: Places
    parts: list[Later]  # A `Target` for each partition's training rows. All have the same classes.
    classes: np.ndarray | None

    @classmethod
    def read(cls, places: Places, columns: Sequence[Later], target_type: str) -> "Targets":
        kind = _kind(fetch(_distinct, columns), target_type)
        read = keep(later(_read, part, y, kind) for part, y in zip(places.parts, columns, strict=True))
        held = compute_by_rows([later(_classes, part) for part in read], columns)
        training = places.only([later(_usable, part) for part in read])
        if not len(training):
            raise ValueError("No row has both a location and a target, so there is nothing to fit.")
        classes = None
        if kind == "classification":
            labels = np.concatenate([some for some in held if len(some)])
            classes = read_target(labels, Table(labels), kind).classes
        return cls(training, keep(later(_in_classes, classes, part) for part in read), classes)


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


def _usable(read: tuple[np.ndarray, Target]) -> np.ndarray:
    return read[0]


def _classes(read: tuple[np.ndarray, Target]) -> np.ndarray | None:
    return read[1].classes


def _in_classes(classes: np.ndarray | None, read: tuple[np.ndarray, Target]) -> Target:
    target = read[1]
    if classes is None:
        return target
    positions = pd.Index(classes).get_indexer(target.classes)
    return Target(positions[target.values.astype(np.intp)].astype(np.float64), classes)
