"""Reading the files that a job learns from: its table and its layers."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

import geovane
from geovane._core.earth.crs import read_crs
from geovane._core.errors import as_list, check_choice
from geovane.io.atomic import AnyPath
from geovane.io.frames import Columns, axes_as_told, is_plain, location_sources, read_target_column, to_frame
from geovane.io.geometry import geometry_names
from geovane.io.osm import is_osm
from geovane.io.rasters import is_raster
from geovane.io.table_file import TableFile
from geovane.io.tables import open_table


class Axes(NamedTuple):
    """A `location` whose order holds whatever its columns are named."""

    x: str
    y: str


class Input(NamedTuple):
    """An open table. `location` is spelled as in the file, with x first."""

    file: TableFile
    location: Columns | None
    crs: str | None

    @classmethod
    def open(
        cls,
        path: AnyPath,
        opener: Callable[..., TableFile] = open_table,
        *,
        location: str | Sequence[str] | None = None,
        crs: Any = None,
        **options: Any,
    ) -> "Input":
        """The keywords are those of `read_table`."""
        file = opener(path, crs=(crs := read_crs(crs)), **options)
        if location is None:
            return cls(file, None, crs)
        names = tuple(map(file.column_name, as_list(location)))
        if not isinstance(location, Axes):
            (names,) = location_sources(file.schema.empty_table(), names)
        return cls(file, names, crs)

    @property
    def sources(self) -> list[Columns]:
        """The columns of each location."""
        return location_sources(self.file.schema.empty_table(), self.location)

    def target_name(self, target: str | None, target_type: str, others: Container[str] = ()) -> str | None:
        """The target as the file spells it. It can't be a location, or one of the `others` in X."""
        check_choice(target_type, "target_type", ("auto", "regression", "classification"))
        if target is None:
            return None
        target = self.file.column_name(target)
        if target in others or any(target in source for source in self.sources):
            raise ValueError(f"The target {target!r} can't also be a location, or an input of the model.")
        return target


@dataclass(frozen=True)
class Training:
    """A whole table, ready for fitting."""

    file: TableFile
    table: pa.Table  # The user's rows as they came.
    X: pd.DataFrame  # Without the target.
    y: pd.Series | None
    settings: dict[str, Any]  # For an estimator: `location`, `crs` and, where given, `groups` and `time`.


def read_training(
    source: Input,
    target: str | None = None,
    target_type: str = "auto",
    columns: Sequence[str] | None = None,
    *,
    groups: str | None = None,
    time: str | None = None,
) -> Training:
    """A file's locations with its other `columns` (all, unless some are named), and its target."""
    file, sources, settings = source.file, source.sources, settings_for(source, groups=groups, time=time)
    others = {*map(file.column_name, columns or ()), *filter(None, map(settings.get, ("groups", "time")))}
    target = source.target_name(target, target_type, others)
    if columns is None:
        others |= {field.name for field in file.schema if is_plain(field) and field.name != target}
        others |= set(geometry_names(file.schema))
    table = file.read()
    if not len(table):
        raise ValueError(f"{file.path} has no rows.")
    types = file.types = file.types_of(table)  # Which saves another pass over the file.
    file.n_rows = len(table)
    with file.naming_rows():
        used = table.select([name for name in table.column_names if name in others.union(*sources)])
        formatted = [
            name for name in used.column_names if file.typed_by_hand and name != settings.get("groups")
        ]
        used = axes_as_told(used, source.location)
        X = to_frame(used, types, file.decimal, sources, source.crs, formatted=formatted)
        y = None if target is None else read_target_column(table, target, file.decimal, target_type)
    if y is not None and y.isna().all():
        raise ValueError(f"The target {target!r} is empty in every row of {file.path}.")
    return Training(file, table, X, y, settings)


def settings_for(source: Input, **columns: str | None) -> dict[str, Any]:
    """An estimator's parameters that describe this table, with `columns` spelled as in the file."""
    named = {key: source.file.column_name(name) for key, name in columns.items() if name is not None}
    return {"location": source.location, "crs": source.crs, **named}


class LayerFile:
    """A layer that is read only once a job has been checked. Give it to an encoder in place of a layer.

    On a cluster, a folder of GeoParquet or a URL stays spread over the workers.

    Parameters
    ----------
    path : str or path
        A raster, an OpenStreetMap extract, or any file that `read_layer` reads.
    **options
        As for `read_raster`, `read_osm` or `read_layer`.
    """

    def __init__(self, path: AnyPath, **options: Any) -> None:
        self.path, self.options = str(path), options

    @property
    def reader(self) -> Callable[..., Any]:
        """The public function that reads it."""
        if is_raster(self.path):
            return geovane.read_raster
        return geovane.read_osm if is_osm(self.path) else geovane.read_layer

    def read(self) -> Any:
        return self.reader(self.path, **self.options)
