"""Presenting a file's rows to a model in the form that it was fitted on."""

from collections.abc import Iterable
from typing import Any

import geopandas
import pandas as pd
import pyarrow as pa

from geovane._core.base import GeoEstimator
from geovane._core.composites import members, readers
from geovane._core.earth.crs import as_pyproj
from geovane._core.inputs.cell_types import find_types
from geovane._core.inputs.frames import Columns, axes_as_told, location_sources, to_frame
from geovane._core.inputs.location_columns import stem
from geovane._core.inputs.reader import LocationReader, rows_as_given
from geovane.io.table_file import TableFile


class ModelInput:
    """Turns each batch of a file into X. It holds no open file, so it can be sent to a worker.

    `location` and `crs` describe this file, where it differs from the one that the model was fitted on.
    """

    def __init__(self, model: Any, file: TableFile, location: Columns | None, crs: str | None) -> None:
        parts = [part for part in members(model) if not isinstance(part, str)]
        fitted = next(iter(readers(model)), None)
        present = file.schema.names
        sources: list[Any] = list(dict.fromkeys(reader.source for reader in readers(model)))
        others = _columns_read(parts, getattr(model, "feature_names_in_", present))
        if (
            others
            or location
            or not sources
            or not all(name in present for source in sources for name in source)
        ):
            sources = location_sources(file.head, location, sources, crs)
        self.sources: list[Columns] = sources
        self.crs = crs or (fitted.crs if fitted else None)
        self._told = location
        self._relocates = fitted is not None and (
            crs not in (None, _implied_crs(fitted, sources))
            or (location is not None and sources != [fitted.source])
        )
        self._all_text, self._decimal = file.all_text, file.decimal
        self._text = {name for part in parts for name in getattr(part, "text_columns_", ())}
        self._groups = {getattr(part, "groups", None) for part in parts}  # Ids, never amounts.
        # From the file's names to the model's, in the model's order.
        spelled = {name.strip().lower(): name for name in present}
        self._names = {
            found: name
            for name in others
            if (found := name if name in present else spelled.get(name.strip().lower()))
        }
        for name in (name for source in sources for name in source):
            if self._relocates or name not in self._names:
                self._names[name] = name

    def frame(self, batch: pa.Table) -> pd.DataFrame:
        table = axes_as_told(batch.select(list(self._names)), self._told)
        located = {name for source in self.sources for name in source}
        untyped = [old for old, new in self._names.items() if old not in located and new not in self._text]
        types = find_types([table.select(untyped)], self._decimal) if self._all_text else {}
        formatted = [name for name in untyped if self._names[name] not in self._groups]
        frame = to_frame(table, types, self._decimal, self.sources, self.crs, formatted=formatted)
        # Whole numbers are floats in any batch that has a gap, and all batches must give the same types.
        whole = [name for name in formatted if frame[name].dtype.kind in "iu"]
        frame = frame.astype(dict.fromkeys(whole, float)) if whole else frame
        if self._relocates:
            frame = self._as_geometries(frame)
        renamed = {old: new for old, new in self._names.items() if old != new}
        return frame.rename(columns=renamed) if renamed else frame

    def _as_geometries(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Geometries carry their CRS, so they are the one form that any fitted reader takes."""
        for source in self.sources:
            rows = rows_as_given(frame, source, self.crs)
            shapes = geopandas.GeoSeries(
                rows.restore(rows.locations.geometries), crs=as_pyproj(rows.locations.crs)
            )
            name = f"{stem(source)}_geometry" if len(self.sources) > 1 else "geometry"
            frame = pd.DataFrame(frame).drop(columns=list(source)).assign(**{name: shapes})
        return frame


def _implied_crs(reader: LocationReader, sources: list[Columns]) -> str | None:
    """The CRS in which a fitted reader takes these columns, if they bring none."""
    return reader.fitted_crs if len(reader.source) >= 2 and reader.source in sources else reader.crs


def _columns_read(parts: list[Any], fitted: Iterable[str]) -> list[str]:
    """Those of the `fitted` columns that any part reads beside its location."""
    declared = [part._columns_read() if isinstance(part, GeoEstimator) else None for part in parts]
    declared.append([getattr(part, "groups", None) for part in parts])  # New rows may leave theirs out.
    return [name for name in fitted if any(names is None or name in names for names in declared)]
