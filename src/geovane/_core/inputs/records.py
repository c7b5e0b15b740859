"""What a web service receives, as columns: a dict, a list of dicts, or GeoJSON's features."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from geovane._core.errors import RowError


def as_columns(X: Mapping[Any, Any] | Sequence[Any]) -> Any:
    """A dict of NumPy columns, or a pandas table if they were Series. Any other sequence stays as it is."""
    if not isinstance(X, Mapping):
        return _of_records(X) if len(X) and isinstance(X[0], Mapping) else X
    if all(type(column) is np.ndarray and column.ndim == 1 for column in X.values()):
        return _of_one_length(dict(X))
    if isinstance(X.get("type"), str) and X["type"] == "FeatureCollection":
        return _of_records(X["features"])
    if not all(is_list_like(column) and not isinstance(column, Mapping) for column in X.values()):
        return _of_records([X])
    if any(hasattr(column, "dtype") for column in X.values()):
        return pd.DataFrame(X)
    return _of_one_length({name: _column(list(cells)) for name, cells in X.items()})


def _of_one_length(columns: dict[Hashable, np.ndarray]) -> dict[Hashable, np.ndarray]:
    if len(lengths := set(map(len, columns.values()))) > 1:
        raise ValueError(
            f"The dict's columns hold from {min(lengths)} to {max(lengths)} values. Give each one per row."
        )
    return columns


def _of_records(records: Sequence[Any]) -> dict[Hashable, np.ndarray]:
    return {name: _column(cells) for name, cells in record_columns(records).items()}


def record_columns(records: Sequence[Any]) -> dict[Any, list[Any]]:
    """A list of cells for every key that any record has. `{"at": {"lat": 1}}` gives the column `at.lat`."""
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise RowError(row, f"is {record!r:.80}, but the others are records. Give each row named values.")
    rows = [_flat(_of_feature(record)) for record in records]
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _of_feature(record: Mapping[Any, Any]) -> Mapping[Any, Any]:
    if is_geojson_geometry(record):
        return {"geometry": record}
    if record.get("type") != "Feature" or "geometry" not in record:
        return record
    own_id = {"id": record["id"]} if "id" in record else {}
    return {**own_id, **(record.get("properties") or {}), "geometry": record["geometry"]}


def is_geojson_geometry(value: Mapping[Any, Any]) -> bool:
    return "type" in value and ("coordinates" in value or "geometries" in value) and len(value) <= 4


def _flat(record: Mapping[Any, Any]) -> Mapping[Any, Any]:
    if dict not in map(type, record.values()):
        return record
    flat = {}
    for name, value in record.items():
        if isinstance(value, dict) and not is_geojson_geometry(value):
            flat |= {f"{name}.{inner}": cell for inner, cell in _flat(value).items()}
        else:
            flat[name] = value
    return flat


def _column(cells: list[Any]) -> np.ndarray:
    objects = np.fromiter(cells, object, len(cells))
    kind = infer_dtype(objects, skipna=False)
    if kind in ("integer", "floating", "mixed-integer-float", "boolean"):
        return np.array(cells)
    with_gaps = kind.startswith("mixed") and infer_dtype(objects) in (
        "integer",
        "floating",
        "mixed-integer-float",
    )
    return np.where(pd.isna(objects), np.nan, objects).astype(float) if with_gaps else objects
