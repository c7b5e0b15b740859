"""From a file's rows to the pandas tables and targets that encoders take."""

from collections.abc import Iterable, Sequence
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa

from geovane._core.earth.crs import is_geographic
from geovane._core.errors import CountWarning, RowError, warn
from geovane._core.inputs.location_columns import candidate_sources, is_degrees, named_source
from geovane._core.inputs.reader import only_source
from geovane._core.inputs.table import Table
from geovane.io import values
from geovane.io.geometry import geometry_names, read_geometries

Columns = tuple[str, ...]


def location_sources(table: pa.Table, location: Any = None, known: Sequence[Any] = ()) -> list[Columns]:
    """The columns that `location` names, or else all that look like a location.

    Those that are `known` to be locations come first if the table has them, then true geometries.
    """
    head = Table(table.slice(0, 16))
    if location is not None:
        found: list[Any] = [named_source(head, location)]
    else:
        found = [source for source in known if set(source) <= set(head.names)]
        found += [(name,) for name in geometry_names(table.schema)] + candidate_sources(head)
    return list(dict.fromkeys(found)) or [only_source(head, None)]  # Which says that there is none.


def axes_as_told(table: pa.Table, told: Columns | None) -> pa.Table:
    """Encoders go by names, so swap those of columns that are `told` to be x and y but named y and x."""
    if told is None or location_sources(table, told) == [told]:
        return table
    swap = dict(zip(told, reversed(told), strict=True))
    return table.rename_columns([swap.get(name, name) for name in table.column_names])


def to_frame(
    table: pa.Table,
    types: values.Types,
    decimal: str,
    sources: Sequence[Columns],
    crs: str | None,
    *,
    keep_index: bool = False,
    formatted: Iterable[str] = (),
) -> pd.DataFrame:
    """The rows with `types` applied, coordinates as numbers and geometries as shapely objects.

    The columns that may be `formatted`, as in "$1,250", become numbers if they hold nothing else.
    """
    geometries = geometry_names(table.schema)
    parsed: dict[str, Any] = {name: read_geometries(table, name).array for name in geometries}
    for source in sources:
        if len(source) == 1:
            if source[0] not in parsed:
                parsed[source[0]] = read_geometries(table, source[0]).array
            continue
        degrees = is_degrees(source) or (crs is not None and is_geographic(crs))
        for name, hemispheres in zip(source, ("EW", "NS"), strict=True):
            if values.is_text(table[name]):
                parsed[name] = values.coordinates(
                    table[name], name, decimal, hemispheres if degrees else None
                )
    for name in formatted:
        if name not in parsed and name not in types and values.is_text(table[name]):
            numbers = values.formatted_numbers(table[name], decimal)
            if numbers is not None:
                parsed[name] = numbers
    rest = values.with_types(table.drop_columns(list(parsed)), types, decimal)
    frame = _to_pandas(rest, keep_index)
    for name in sorted(parsed, key=table.column_names.index):
        before = set(table.column_names[: table.column_names.index(name)])
        frame.insert(sum(column in before for column in frame.columns), name, parsed[name])
    return geopandas.GeoDataFrame(frame, geometry=geometries[0]) if geometries else frame


def _to_pandas(table: pa.Table, keep_index: bool) -> pd.DataFrame:
    frame = table.to_pandas(ignore_metadata=not keep_index)
    for field, column in zip(table.schema, table.columns, strict=True):
        # With gaps, pandas would turn these into floats, which hold only 15 digits.
        long_ids = pa.types.is_integer(field.type) and column.null_count and field.name in frame
        if long_ids and frame[field.name].abs().max() >= 2**53:
            frame[field.name] = pd.arrays.ArrowExtensionArray(column)
    return frame


def is_plain(field: pa.Field) -> bool:
    """Whether a column can be a model's input: not a list, a blob, or pandas' stored index."""
    return not (
        pa.types.is_nested(field.type) or values.is_binary(field) or field.name.startswith("__index_level_")
    )


def read_target_column(table: pa.Table, name: str, decimal: str, target_type: str) -> pd.Series:
    """A column as amounts or labels, with gaps for the rows that have no target."""
    column = table[name]
    if not values.is_text(column):
        return column.to_pandas().rename(name)
    gaps = values.gaps(column)
    numbers, unread = values.amounts(column, decimal)
    labels = column.to_pandas().str.strip().rename(name)
    wants_classes = target_type in ("classification", "binary", "multiclass")
    # A few stray words among amounts are mistakes to point out. They must not turn prices into classes.
    mostly_numbers = 2 * unread.sum() < (~gaps).sum()
    if not wants_classes and (mostly_numbers or target_type != "auto"):
        if unread.any():
            row = int(np.argmax(unread))
            raise RowError(
                row,
                f"has the target {labels[row]!r:.80}, which is not a number. Correct it, leave it empty "
                "if it is unknown, or pass target_type='classification' if the targets are labels.",
            )
        return pd.Series(numbers, name=name)
    if spelled := int((gaps & (labels.str.len() > 0)).sum()):
        warn(CountWarning(spelled, "had a target such as 'NA', which was taken to be missing."))
    return labels.mask(gaps)
