"""From a file's rows to the pandas tables and targets that encoders take."""

from collections.abc import Iterable, Sequence
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa

from geovane._core.earth.crs import as_pyproj, is_geographic
from geovane._core.errors import CountWarning, RowError, warn
from geovane._core.inputs.cell_types import Types, is_binary, is_text, with_types
from geovane._core.inputs.coordinates import parse_coordinates
from geovane._core.inputs.gaps import are_gaps
from geovane._core.inputs.geoarrow import geometry_names
from geovane._core.inputs.location_columns import is_degrees, named_source
from geovane._core.inputs.numbers import mostly_amounts, parse_amounts
from geovane._core.inputs.rivals import borrowed_crs, distinct_sources, only_source
from geovane._core.inputs.sources import holds_pairs, read_shapes
from geovane._core.inputs.table import Table

Columns = tuple[str, ...]


def location_sources(
    table: pa.Table, location: Any = None, known: Sequence[Any] = (), crs: str | None = None
) -> list[Columns]:
    """The columns that `location` names, or else all that look like a location.

    Those that are `known` to be locations come first if the table has them, then true geometries.
    """
    head = Table(table)
    if location is not None:
        found: list[Any] = [named_source(head, location)]
    else:
        found = [source for source in known if set(source) <= set(head.names)]
        found += sorted(
            distinct_sources(head, crs), key=lambda one: one[0] not in geometry_names(table.schema)
        )
    return list(dict.fromkeys(found)) or [only_source(head, None)]  # Which says that there is none.


def axes_as_told(table: pa.Table, told: Columns | None) -> pa.Table:
    """Encoders go by names, so swap those of columns that are `told` to be x and y but named y and x."""
    if told is None or location_sources(table, told) == [told]:
        return table
    swap = dict(zip(told, reversed(told), strict=True))
    return table.rename_columns([swap.get(name, name) for name in table.column_names])


def to_frame(
    table: pa.Table,
    types: Types,
    decimal: str,
    sources: Sequence[Columns],
    crs: str | None,
    *,
    whole: bool = False,
    formatted: Iterable[str] = (),
) -> pd.DataFrame:
    """The rows with `types` applied, coordinates as numbers and geometries as shapely objects.

    The columns that may be `formatted`, as in "$1,250", become numbers if nearly all their cells are. A frame
    that must be `whole` keeps its index, and keeps such a column as text if any cell would be lost.
    """
    rows, geometries, parsed = Table(table), geometry_names(table.schema), {}
    for source in dict.fromkeys([*((name,) for name in geometries), *sources]):
        if len(source) == 1 and not holds_pairs(rows, source):
            shapes, found = read_shapes(rows, source[0], crs)
            found = found or borrowed_crs(rows, source)
            parsed[source[0]] = geopandas.array.from_shapely(shapes, found and as_pyproj(found))
        degrees = is_degrees(source) or (crs is not None and is_geographic(crs))
        for name, hemispheres in zip(source, ("EW", "NS"), strict=False):
            if len(source) == 2 and is_text(table[name]):
                parsed[name] = parse_coordinates(table[name], name, decimal, hemispheres if degrees else None)
    for name in formatted:
        plain = name not in parsed and name not in types and is_text(table[name])
        if plain and (amounts := mostly_amounts(table[name], decimal)) and not (whole and amounts.odd.any()):
            parsed[name] = amounts.values
            if odd := int(amounts.odd.sum()):
                warn(
                    CountWarning(
                        odd, f"had text among the numbers of column {name!r}.", "It counts as missing."
                    )
                )
    frame = _to_pandas(with_types(table.drop_columns(list(parsed)), types, decimal), whole)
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
    """Whether a column can be a model's input: not a list, a blob, JSON, or pandas' stored index."""
    opaque = (
        pa.types.is_nested(field.type)
        or is_binary(field)
        or isinstance(field.type, pa.JsonType | pa.UuidType)
    )
    return not (opaque or field.name.startswith("__index_level_"))


def read_target_column(table: pa.Table, name: str, decimal: str, target_type: str) -> pd.Series:
    """A column as amounts or labels, with gaps for the rows that have no target."""
    column = table[name]
    if not is_text(column):
        return column.to_pandas().rename(name)
    gaps = are_gaps(column.cast(pa.large_string()), among_labels=True)
    numbers, unread = parse_amounts(column, decimal)
    labels = column.to_pandas().str.strip().rename(name)
    wants_classes = target_type in ("classification", "binary", "multiclass")
    # A few stray words among amounts are mistakes to point out. They must not turn prices into classes.
    mostly_numbers = np.count_nonzero(~np.isnan(numbers)) > unread.sum()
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
