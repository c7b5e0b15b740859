"""What a web service receives, as columns: a dict, a list of dicts, or GeoJSON's features."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd
import shapely
from pandas.api.types import infer_dtype, is_list_like

from geovane._core.errors import RowError
from geovane._core.inputs.coordinate_names import coordinate
from geovane._core.inputs.geometries import is_geojson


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


def find_records(document: dict[str, Any]) -> list[Any]:
    """The rows of a JSON document, wherever a web API or pandas has put them."""
    if isinstance(document.get("features"), list):
        return document["features"]
    if "geometry" in document:
        return [document]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
    kinds, located = set(map(type, document.values())), any(map(coordinate, document))
    if kinds == {list} and located:
        return [dict(zip(document, row, strict=True)) for row in zip_longest(*document.values())]
    if kinds == {dict} and located:
        keys = dict.fromkeys(chain.from_iterable(document.values()))
        return [{name: cells.get(key) for name, cells in document.items()} for key in keys]
    if located:
        return [document]
    if (
        kinds == {dict}
        and all(any(map(coordinate, inner)) for inner in document.values())
        and len(document) > 1
    ):
        return [{"key": key, **inner} for key, inner in document.items()]
    lists = [rows for rows in _lists(document) if isinstance(rows[0], dict)]
    return max(
        lists,
        key=lambda rows: ("geometry" in rows[0] or any(map(coordinate, _flat(rows[0]))), len(rows)),
        default=[document],
    )


def _lists(members: dict[str, Any]) -> Iterator[list[Any]]:
    for value in members.values():
        if isinstance(value, dict):
            yield from _lists(value)
        elif isinstance(value, list) and value:
            yield value


def record_columns(records: Sequence[Any]) -> dict[Any, list[Any]]:
    """A list of cells for every key that any record has. `{"at": {"lat": 1}}` gives the column `at.lat`."""
    rows = [_cells(record, row) for row, record in enumerate(records)]
    names = dict.fromkeys(chain.from_iterable(rows))
    return {name: [row.get(name) for row in rows] for name in names}


def _cells(record: Any, row: int) -> Mapping[Any, Any]:
    if is_geojson(record) or not isinstance(record, dict | Mapping):
        if isinstance(record, dict | shapely.Geometry):
            return {"geometry": record}
        raise RowError(row, f"is {record!r:.80}, which is not a record. Give each row named values.")
    if "geometry" not in record or not (record.get("type") == "Feature" or "properties" in record):
        return _flat(record)
    properties = record.get("properties") or {}
    # Each of a feature's own members gives way to a property of the same name.
    own_id = {"feature_id" if "id" in properties else "id": record["id"]} if "id" in record else {}
    return {
        **own_id,
        **properties,
        "wkb_geometry" if "geometry" in properties else "geometry": record["geometry"],
    }


def _flat(record: Mapping[Any, Any]) -> Mapping[Any, Any]:
    if dict not in map(type, record.values()):
        return record
    flat: dict[Any, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict) and not is_geojson(value):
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
