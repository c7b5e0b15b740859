"""Which classes a layer's objects are in."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from geovane._core.earth.outlines import starts
from geovane._core.errors import as_list, suggest
from geovane._core.inputs.table import Table

_SEVERAL = (list, tuple, set, frozenset, np.ndarray)


def read_classes(table: Table, classes: Any) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Each row's kind, and the names of each kind's classes. Rows with the same classes are of one kind."""
    if classes is None:
        return np.zeros(len(table), np.intp), [("object",)]
    column = table.column(classes) if np.isscalar(classes) else classes
    if len(column) != len(table):
        raise ValueError(
            f"classes has {len(column):,} entries for {len(table):,} objects. Name one column, "
            "or give a class or a list of classes for each object."
        )
    both_indexed = isinstance(column, pd.Series | pd.DataFrame) and isinstance(table.native, pd.DataFrame)
    if both_indexed and not column.index.equals(table.native.index):
        raise ValueError("classes has another index than the objects. Align the two, or pass a list.")
    if not isinstance(column, pd.Series | list | tuple):
        column = np.asarray(column)
    if isinstance(column, list | tuple) or column.ndim > 1:
        column = np.fromiter(column, object, len(column))
    try:
        kinds, values = pd.factorize(column)
    except (TypeError, NotImplementedError):  # Lists can't be hashed.
        cells = (tuple(cell) if isinstance(cell, _SEVERAL) else cell for cell in column)
        kinds, values = pd.factorize(np.fromiter(cells, object, len(column)))
    labels = [_names(value if isinstance(value, _SEVERAL) else [value]) for value in values]
    return np.where(kinds < 0, len(labels), kinds), [*labels, ()]


def _names(values: Iterable[Any]) -> tuple[str, ...]:
    return tuple({class_name(value) for value in values if not pd.isna(value)} - {""})


def class_name(value: Any) -> str:
    # One gap turns a column of codes such as 112 into floats.
    whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value) if whole else value).strip()


def class_table(labels: Sequence[Iterable[str]], names: Sequence[str]) -> sparse.csr_array:
    """A row for each kind that marks its classes among `names`."""
    position = {name: number for number, name in enumerate(names)}
    rows = [sorted(position[name] for name in kind if name in position) for kind in labels]
    columns = np.array([number for row in rows for number in row], np.int64)
    offsets = starts(np.array([len(row) for row in rows], np.int64))
    return sparse.csr_array((np.ones(len(columns), bool), columns, offsets), shape=(len(rows), len(names)))


def matching(patterns: Iterable[Any], names: Sequence[str]) -> list[str]:
    """The classes that patterns stand for, in the patterns' order: a name, or a beginning and then `*`."""
    known, found = set(names), []
    for pattern in (class_name(one) for given in patterns for one in as_list(given)):
        if pattern in known:
            found.append(pattern)
        elif pattern.endswith("*") and (begun := [name for name in names if name.startswith(pattern[:-1])]):
            found.extend(begun)
        else:
            raise ValueError(f"The layer has no class {pattern!r}. {suggest(pattern, names)}")
    return list(dict.fromkeys(found))
