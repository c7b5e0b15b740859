"""Reading `y` as amounts or as classes."""

from dataclasses import dataclass
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from geovane._core.arrays import sample
from geovane._core.errors import RowError, check_choice
from geovane._core.inputs.numbers import as_numbers, holds_numbers, parse_amounts
from geovane._core.inputs.table import Table

MAX_CLASSES = 1000
_AMBIGUOUS_UP_TO = 20
_MANY_CODES = 100
_FEWEST_COMPARED = 20
_SAME_ORDER = 0.9999  # A rank correlation that survives rounding, and that no honest predictor reaches.
# Each kind under geovane's word, then scikit-learn's.
_IS_CLASSES = {
    "regression": False,
    "classification": True,
    "continuous": False,
    "binary": True,
    "multiclass": True,
}


@dataclass(frozen=True)
class Target:
    """One float64 for each row: an amount, or a position in `classes`. NaN where the target is missing."""

    values: np.ndarray
    classes: np.ndarray | None

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @property
    def kind(self) -> str:
        """The `target_type` that reads any part of this target the same way."""
        return "regression" if self.classes is None else "classification"

    def take(self, rows: np.ndarray) -> "Target":
        """Some of the rows, with only the classes that they hold."""
        values = self.values[rows]
        if self.classes is None:
            return Target(values, None)
        known = ~np.isnan(values)
        held, values[known] = np.unique(values[known].astype(np.int64), return_inverse=True)
        return Target(values, self.classes[held])

    def columns(self) -> np.ndarray:
        """An (n, k) array to average: the amount, or 0 and 1 for each class."""
        if self.classes is None:
            return self.values[:, None]
        return (self.values[:, None] == np.arange(len(self.classes))).astype(np.float64)


def read_target(y: Any, table: Table, target_type: str = "auto") -> Target:
    """The target of each row of `table`, checked against its length and index."""
    check_choice(target_type, "target_type", ("auto", *_IS_CLASSES))
    column = _one_column(y, table)
    labels = np.asarray(column)
    if labels.dtype == object and holds_numbers(labels):
        labels = as_numbers(labels, "y")
    if _IS_CLASSES.get(target_type) or (target_type == "auto" and _looks_like_classes(column, labels)):
        target = _read_classes(labels)
        if target_type == "auto":
            _check_are_labels(target)
        return target
    amounts = as_numbers(labels, "the target")
    if np.isinf(amounts).any():
        row = int(np.argmax(np.isinf(amounts)))
        raise RowError(
            row, f"has the target {amounts[row]}. Is it the logarithm of 0? Leave unknown ones empty."
        )
    return Target(amounts, None)


def refuse_giveaway(table: Table, columns: list[Any], target: Target) -> None:
    """Refuse a column that is the target: under any name, on any scale, rounded, or with other labels."""
    known = np.flatnonzero(target.known)
    if len(known) < _FEWEST_COMPARED:
        return
    # The few rows clear nearly every column.
    samples = [known[sample(len(known), size)] for size in (200, 50_000)]
    for name in columns:
        if all(_may_be_target(table.column(name), rows, target, rows is samples[-1]) for rows in samples):
            raise ValueError(
                f"The column {name!r} holds the target itself, or a rescaling of it, so every model would "
                "look perfect. Leave it out of the columns."
            )


def _may_be_target(column: Any, rows: np.ndarray, target: Target, surely: bool) -> bool:
    """Whether some rows of a column match the target. Rows that can't show it count only if not `surely`."""
    column = column.array if isinstance(column, pd.Series) else column
    cells = np.asarray(column.take(rows) if hasattr(column, "take") else column[rows])
    if cells.dtype.kind not in "fiub":
        gaps, cells = pd.isna(cells), cells.astype(object)
        cells[gaps] = None
        if not isinstance(next((cell for cell in cells if cell is not None), ""), str | Number):
            return False
        if target.classes is None:
            cells = parse_amounts(cells).values
    filled = ~pd.isna(cells)
    cells, wanted = cells[filled], target.values[rows][filled]
    if len(wanted) < _FEWEST_COMPARED or wanted.min() == wanted.max():
        return not surely
    if target.classes is not None:
        codes = pd.factorize(cells)[0]
        return 2 * codes.max() < len(codes) and np.array_equal(codes, pd.factorize(wanted)[0])
    if cells.min() == cells.max():
        return False
    return abs(np.corrcoef(_ranks(cells), _ranks(wanted))[0, 1]) > (_SAME_ORDER if surely else 0.99)


def _ranks(values: np.ndarray) -> np.ndarray:
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[positions]


def _one_column(y: Any, table: Table) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise TypeError(f"y must hold the targets, not a column's name. Give X[{y!r}], and drop it from X.")
    targets = Table(y)
    if len(targets.names) != 1:
        raise ValueError(f"y has {len(targets.names)} columns. Give one target at a time.")
    if len(targets) != len(table):
        raise ValueError(
            f"X has {len(table):,} rows, but y has {len(targets):,}. Give one target for each row."
        )
    both_indexed = isinstance(y, pd.Series | pd.DataFrame) and isinstance(table.native, pd.DataFrame)
    if both_indexed and not y.index.equals(table.native.index):
        raise ValueError(
            "The index of y differs from the index of X. Use y.loc[X.index] to pair them by label, "
            "or y.to_numpy() to pair them by position."
        )
    return targets.column(targets.names[0])


def _looks_like_classes(column: Any, labels: np.ndarray) -> bool:
    if labels.dtype.kind not in "fiu":
        return labels.dtype.kind in "bOUST"
    if not isinstance(column, np.ndarray) and nw.from_native(column, series_only=True).dtype in (
        nw.Categorical,
        nw.Enum,
    ):
        return True
    # Nearly every amount shows itself in its first rows, which saves a pass over the rest.
    for part in (labels[:1000], labels):
        distinct = pd.unique(part[~np.isnan(part)])
        if len(distinct) > _AMBIGUOUS_UP_TO or (distinct != np.round(distinct)).any():
            return False
    if np.isin(distinct, (0, 1)).all():
        return len(distinct) > 0
    listed = ", ".join(f"{value:.12g}" for value in np.sort(distinct))
    raise ValueError(
        f"The target holds only the whole numbers {listed}, "
        "which could be amounts or classes. Pass target_type='regression' or target_type='classification'."
    )


def _check_are_labels(target: Target) -> None:
    """Amounts that arrive as text must not pass for hundreds of classes."""
    assert target.classes is not None
    if (count := len(target.classes)) <= _AMBIGUOUS_UP_TO:
        return
    labels = pd.Series(target.classes).astype(str)
    # Digits alone may be codes, unless there are very many.
    amounts = labels.str.fullmatch(r"\W*\d[\d.,]*\W*") & (~labels.str.isdigit() | (count > _MANY_CODES))
    if amounts.mean() > 0.5:
        raise ValueError(
            f"The target is text with {count:,} different values, such as {labels[0]!r}. If they are "
            "amounts, make them numbers. If they are labels, pass target_type='classification'."
        )


def _read_classes(labels: np.ndarray) -> Target:
    codes, classes = pd.factorize(labels, sort=True)
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"The target has {len(classes):,} classes, such as {classes[0]!r}; the limit is {MAX_CLASSES:,}. "
            "If they are amounts, pass target_type='regression'."
        )
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("The target holds infinity, which is no class. Leave unknown ones empty.")
    if classes.dtype == object and pd.api.types.infer_dtype(classes) == "boolean":
        classes = classes.astype(bool)
    elif classes.dtype.kind == "f" and (classes == np.round(classes)).all():
        classes = classes.astype(np.int64)
    return Target(np.where(codes < 0, np.nan, codes), classes)
