"""The attributes of a layer's objects: their classes and their numeric values."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from geovane._core.earth.outlines import starts
from geovane._core.errors import as_list, suggest
from geovane._core.garbage import collector_paused
from geovane._core.inputs.table import Table, as_numbers

_SEVERAL = (list, tuple, set, frozenset, np.ndarray)
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
# Up to the first of these counts, distinct numbers are taken for codes. Above the second, never.
_FEW_CODES, _MOST_CODES = 10, 1000


def read_values(table: Table, values: Any) -> tuple[tuple[str, ...], np.ndarray]:
    """The names of the values, and an (objects, values) array with NaN for gaps."""
    if isinstance(values, pd.Series):
        values = {"value" if values.name is None else values.name: values}
    if isinstance(values, Mapping | pd.DataFrame):
        columns = {name: _aligned(table, values[name], "values") for name in values}
    else:
        names = [] if values is None else as_list(values)
        if names and all(isinstance(name, float | np.number) for name in names):
            raise ValueError(
                "values must name columns. Give bare numbers a name: values={'height': numbers}."
            )
        columns = {name: _column(table, name) for name in names}
    numbers = np.empty((len(table), len(columns)))
    for position, (name, column) in enumerate(columns.items()):
        numbers[:, position] = as_numbers(column, f"the layer's values {name!r}")
    numbers[np.isinf(numbers)] = np.nan
    return tuple(map(str, columns)), numbers


def _aligned(table: Table, column: Any, parameter: str) -> Any:
    if np.isscalar(column) or len(column) != len(table):
        raise ValueError(
            f"{parameter} has {1 if np.isscalar(column) else len(column):,} entries for {len(table):,} "
            "objects. Name one column, or give an entry for each object."
        )
    both_indexed = isinstance(column, pd.Series | pd.DataFrame) and isinstance(table.native, pd.DataFrame)
    if both_indexed and not column.index.equals(table.native.index):
        raise ValueError(f"{parameter} has another index than the objects. Align the two, or pass a list.")
    return column


def _column(table: Table, name: Any) -> Any:
    """A column, or a field of a nested one, as in "categories.primary"."""
    outer, *path = str(name).split(".")
    if name in table.names or outer not in table.names:
        return table.column(name)
    column = table.column(outer)
    if not isinstance(column, pd.Series) or isinstance(column.dtype, pd.ArrowDtype):
        column = pa.chunked_array(column)
        while path and pa.types.is_struct(column.type) and path[0] in column.type.names:
            column = pc.struct_field(column, path.pop(0))
        column = column.to_pylist() if path else column.to_pandas()
    for field in path:
        records = [json.loads(cell) if isinstance(cell, str) and cell[:1] == "{" else cell for cell in column]
        fields = {key for record in records if isinstance(record, dict) for key in record}
        if field not in fields and not all(cell is None or cell != cell for cell in records):
            raise ValueError(f"The column {outer!r} has no field {field!r}. {suggest(field, fields)}")
        cells = (record.get(field) if isinstance(record, dict) else None for record in records)
        column = np.fromiter(cells, object, len(records))
    return column


def _refuse_amounts(distinct: np.ndarray, objects: int, name: Any) -> None:
    """Codes are whole numbers that repeat. Amounts would make a class of nearly every object."""
    if len(distinct) > _FEW_CODES and (
        len(distinct) > min(_MOST_CODES, 0.75 * objects) or (distinct % 1).any()
    ):
        name = repr(name) if isinstance(name, str) else "..."
        raise ValueError(
            f"classes holds {len(distinct):,} different numbers, and each would be a class. For amounts, "
            f"use values={name}. If they are codes, convert them to text or list them in class_names."
        )


def read_classes(
    table: Table, classes: Any, listed: bool = False
) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Each row's kind, and the names of each kind's classes. Rows with the same classes are of one kind.

    Unless the user has `listed` the classes, numbers that look like amounts are refused.
    """
    if classes is None:
        return np.zeros(len(table), np.intp), [("object",)]
    column = _column(table, classes) if np.isscalar(classes) else _aligned(table, classes, "classes")
    if not isinstance(column, pd.Series | list | tuple):
        column = np.asarray(column)
    if isinstance(column, list | tuple) or column.ndim > 1:
        column = np.fromiter(column, object, len(column))
    try:
        kinds, values = pd.factorize(column)
    except (TypeError, NotImplementedError):  # Lists can't be hashed.
        cells = np.asarray(column, object)
        types = set(map(type, cells))
        if dict in types:
            record = next(cell for cell in cells if isinstance(cell, dict))
            example = f"{classes if isinstance(classes, str) else 'column'}.{next(iter(record), 'name')}"
            raise ValueError(f"classes holds records. Name one field, as in classes={example!r}.") from None
        hashable = (
            tuple
            if types <= set(_SEVERAL)
            else lambda cell: tuple(cell) if isinstance(cell, _SEVERAL) else cell
        )
        with collector_paused():
            kinds, values = pd.factorize(np.fromiter(map(hashable, cells), object, len(cells)))
    if not listed and pd.api.types.infer_dtype(values) in _NUMBERS:
        _refuse_amounts(np.asarray(values, float), len(column), classes)
    labels = [_names(value) for value in values]
    return np.where(kinds < 0, len(labels), kinds), [*labels, ()]


def _names(cell: Any) -> tuple[str, ...]:
    if isinstance(cell, str) and cell.startswith("["):  # GIS files keep lists as JSON.
        with suppress(ValueError):
            cell = json.loads(cell)
    values = cell if isinstance(cell, _SEVERAL) else [cell]
    return tuple(
        {class_name(value) for value in values if isinstance(value, str) or not pd.isna(value)} - {""}
    )


def class_name(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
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
