"""Reading the files that a job learns from: its table and its layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

import geovane
from geovane._core.earth.crs import read_crs
from geovane._core.errors import as_list, check_choice
from geovane._core.inputs.frames import (
    Columns,
    axes_as_told,
    is_plain,
    location_sources,
    read_target_column,
    to_frame,
)
from geovane._core.inputs.geoarrow import geometry_names
from geovane.io.atomic import AnyPath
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
            (names,) = location_sources(file.head, names)
        return cls(file, names, crs)

    @property
    def sources(self) -> list[Columns]:
        """The columns of each location."""
        return location_sources(self.file.head, self.location, crs=self.crs)


@dataclass(frozen=True)
class TrainingColumns:
    """Which of a file's columns are X, and which is y. It can be sent to a worker."""

    names: list[str]
    target: str | None
    target_type: str
    sources: list[Columns]
    settings: dict[str, Any]  # For an estimator: `location`, `crs` and, where given, `groups` and `time`.

    @classmethod
    def of(
        cls,
        source: Input,
        target: str | None = None,
        target_type: str = "auto",
        columns: Sequence[str] | None = None,
        **roles: str | None,
    ) -> "TrainingColumns":
        """The locations, the columns with `roles`, and the other `columns`: all, unless some are named."""
        check_choice(target_type, "target_type", ("auto", "regression", "classification"))
        file, sources = source.file, source.sources
        named = {role: file.column_name(name) for role, name in roles.items() if name is not None}
        used = {*named.values(), *map(file.column_name, columns or ())}.union(*sources)
        if target is not None and (target := file.column_name(target)) in used:
            raise ValueError(f"The target {target!r} can't also be a location, or an input of the model.")
        if columns is None:
            used |= {field.name for field in file.schema if is_plain(field) and field.name != target}
            used |= set(geometry_names(file.schema))
        names = [name for name in file.schema.names if name in used]
        return cls(
            names, target, target_type, sources, {"location": source.location, "crs": source.crs, **named}
        )

    def frame(self, file: TableFile, rows: pa.Table) -> pd.DataFrame:
        """X for some of the file's rows."""
        amounts = [name for name in self.names if file.typed_by_hand and name != self.settings.get("groups")]
        table = axes_as_told(rows.select(self.names), self.settings["location"])
        return to_frame(
            table, file.types, file.decimal, self.sources, self.settings["crs"], formatted=amounts
        )

    def read(self, file: TableFile) -> "Training":
        """The whole file."""
        table = file.read()
        if not len(table):
            raise ValueError(f"{file.path} has no rows.")
        file.types, file.n_rows = file.types_of(table), len(table)  # Which saves another pass over the file.
        with file.naming_rows():
            X, y = self.frame(file, table), None
            if self.target is not None:
                y = read_target_column(table, self.target, file.decimal, self.target_type)
        if y is not None and y.isna().all():
            raise ValueError(f"The target {self.target!r} is empty in every row of {file.path}.")
        return Training(file, table, X, y, self.settings)


@dataclass(frozen=True)
class Training:
    """A whole table, ready for fitting."""

    file: TableFile
    table: pa.Table  # The user's rows as they came.
    X: pd.DataFrame  # Without the target.
    y: pd.Series | None
    settings: dict[str, Any]  # As in `TrainingColumns`.


def read_training(source: Input, *arguments: Any, **keywords: Any) -> Training:
    """A whole table, by the arguments of `TrainingColumns.of`."""
    return TrainingColumns.of(source, *arguments, **keywords).read(source.file)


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
