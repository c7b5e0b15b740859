"""Giving a file's cells the types that lose nothing, so that zip codes and long ids stay text."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

import polars as pl
import pyarrow as pa

from geovane._core.inputs.gaps import NULL_WORDS

Type = type[pl.DataType]
Types = dict[str, Type]

# Leading zeros, a plus sign or more than 15 digits mark a code, which a number would not give back.
_WHOLE = r"-?(?:0|[1-9][0-9]{0,14})"
# An exponent needs a mark or a sign beside it, because 12e34 is a geohash.
_REAL = rf"(?:{_WHOLE}|-?0?M[0-9]+|{_WHOLE}M[0-9]*)(?:[eE][-+][0-9]+)?|{_WHOLE}M[0-9]+[eE][0-9]+|-?[iI]nf"
_SPACES = r"[ \t\r\n\xa0]*"
_SCREENED = 50


def find_types(batches: Iterable[pa.Table], decimal: str) -> Types:
    """For each text column that has one, the type that loses nothing in any of the batches."""
    patterns: dict[Type, str] = {
        pl.Int64: _WHOLE,
        pl.Float64: _REAL.replace("M", f"[{decimal}]"),
        pl.Boolean: "(?i:true|false)",
    }
    patterns = {
        kind: f"^{_SPACES}(?:{pattern}|(?i:{NULL_WORDS})){_SPACES}$" for kind, pattern in patterns.items()
    }
    possible: dict[str, list[Type]] = {}
    written = set()
    for batch in batches:
        for name, column in zip(batch.column_names, batch.columns, strict=True):
            kinds = possible.get(name, list(patterns))
            # The first cells rule out most types, and cost next to nothing.
            first = list(filter(None, column[:_SCREENED].to_pylist()))
            kinds = [kind for kind in kinds if all(map(re.compile(patterns[kind]).match, first))]
            if kinds and len(column) > _SCREENED:
                kinds = _still_possible(pl.Series(column), kinds, patterns)
            possible[name] = kinds
            if column.null_count < len(column):
                written.add(name)
    # Only gaps fit every type. Where all that is written is "NA", it may as well be Namibia.
    return {
        name: kinds[0]
        for name, kinds in possible.items()
        if 0 < len(kinds) < len(patterns) + (name not in written)
    }


def _still_possible(cells: pl.Series, kinds: list[Type], patterns: dict[Type, str]) -> list[Type]:
    found: list[Type] = []
    for kind in kinds:
        # Whole numbers are real numbers too, which saves a pass.
        if (kind == pl.Float64 and pl.Int64 in found) or cells.str.contains(patterns[kind]).all():
            found.append(kind)
    return found


def with_types(table: pa.Table, types: Types, decimal: str) -> pa.Table:
    """The table with text columns turned into the types that `find_types` found."""

    def typed(cells: pl.Expr, kind: Type) -> pl.Expr:
        if kind == pl.Boolean:
            return cells.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
        return (_with_point(cells) if decimal == "," else cells).cast(kind, strict=False)

    return _changed(table, types, typed)


def with_decimal_points(table: pa.Table, types: Types) -> pa.Table:
    """A table of text with the decimal commas of its numbers turned into points, and every digit kept."""
    reals: Types = {name: kind for name, kind in types.items() if kind == pl.Float64}
    return _changed(table, reals, lambda cells, _: _with_point(cells))


def _with_point(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace(",", ".", literal=True)


def _changed(table: pa.Table, types: Types, change: Callable[[pl.Expr, Type], pl.Expr]) -> pa.Table:
    """The table with a change made to each of its columns that has one of the `types`."""
    fields, columns = list(table.schema), table.columns
    chosen = {str(at): types[field.name] for at, field in enumerate(fields) if field.name in types}
    if not chosen:
        return table
    # Columns go by position, because Polars takes some names for patterns.
    frame: Any = pl.from_arrow(pa.table({at: columns[int(at)] for at in chosen}), rechunk=False)
    changes = (change(pl.col(at).str.strip_chars(), kind) for at, kind in chosen.items())
    for at, column in zip(map(int, chosen), frame.select(changes).to_arrow().columns, strict=True):
        fields[at], columns[at] = pa.field(fields[at].name, column.type), column
    return pa.table(columns, schema=pa.schema(fields, table.schema.metadata))


def as_column(cells: Sequence[Any]) -> pa.Array:
    """Python's values of one type as that type; any mixture as text, so that no cell is lost."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {date, datetime}:  # In a workbook, a time of midnight comes as a date.
        return pa.array([datetime.combine(cell, time()) if type(cell) is date else cell for cell in cells])
    if kinds & {list, dict}:
        return pa.array(map(as_json, cells), pa.string()).cast(pa.json_())
    if len(kinds) == 1 or kinds == {int, float}:
        with suppress(OverflowError, UnicodeError, pa.ArrowException):
            return pa.array(cells)
    # JSON may hold half an emoji, which is not Unicode.
    return pa.array(
        [None if cell is None else str(cell).encode(errors="replace") for cell in cells], pa.string()
    )


def as_json(value: Any) -> str | None:
    return None if value is None else json.dumps(value, default=str, ensure_ascii=False)


def is_text(column: pa.ChunkedArray | pa.Field) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def is_binary(column: pa.ChunkedArray | pa.Field) -> bool:
    return column.type in (pa.binary(), pa.large_binary(), pa.binary_view())
