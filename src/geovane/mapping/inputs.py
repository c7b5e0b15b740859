"""Presenting a map's cells to a model in the form that it was fitted on."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import geopandas
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from geovane._core.base import GeoEstimator
from geovane._core.composites import members, readers
from geovane._core.earth.crs import PLANAR, WGS84, as_pyproj, is_geographic, reproject, to_lonlat
from geovane._core.earth.locations import Locations
from geovane._core.errors import suggest
from geovane._core.inputs.reader import LocationReader
from geovane.context.raster_sampling import values_at
from geovane.layers.raster import Raster, check_distinct


@dataclass(frozen=True)
class CellInput:
    """Turns the centres of cells into a model's X: its location, and columns from bands or constants."""

    reader: LocationReader
    constants: dict[Hashable, Any]
    bands: list[Raster]  # Those that stand for columns.
    columns: list[Hashable]  # All that it was fitted on, if they had names.

    @classmethod
    def of(cls, model: Any, constants: Mapping[Any, Any], time: Any, rasters: Sequence[Raster] = ()) -> Self:
        """Refuses a model that needs columns which are not its location, a constant or a band."""
        parts = [getattr(part, "vectorizer_", part) for part in members(model)]
        found = list({reader.source: reader for part in parts for reader in readers(part)}.values())
        if not found:
            raise ValueError(
                f"A map takes a fitted model that reads a location, and this {type(model).__name__} has no "
                "fitted part from geovane. Fit a GeoRegressor, or a pipeline with an encoder."
            )
        if len(found) > 1:
            raise ValueError(
                f"The model reads several locations from each row, {[one.source for one in found]}, and "
                "a cell is only one place. Fit a model on one of them."
            )
        constants = dict(constants)
        dated = {name for part in members(model) if isinstance(name := getattr(part, "time", None), str)}
        if time is not None and not dated:
            raise ValueError("The model was fitted without time=, so its map has no date. Leave time out.")
        if time is not None:
            constants |= dict.fromkeys(dated, time)
        columns = list(getattr(model, "feature_names_in_", ()))
        needed = [name for name in dict.fromkeys(_needed(model, columns)) if name not in found[0].source]
        if unknown := [name for name in constants if name not in [*needed, *dated]]:
            known = suggest(unknown[0], needed) if needed else "It needs only places and layers."
            raise ValueError(f"The model reads no column {unknown[0]!r}. {known}")
        wanted = [name for name in needed if name not in constants and name not in dated]
        bands = [
            one.select(own) for one in rasters if (own := [name for name in one.names if name in wanted])
        ]
        check_distinct(offered := [name for raster in bands for name in raster.names])
        if lacking := [name for name in wanted if name not in offered]:
            raise ValueError(
                f"The model needs the columns {lacking}, which a map can't supply. Give a raster with bands "
                "of those names, hold each at one value with constants= (--set COLUMN=VALUE), or fit the "
                "model on the location and layers alone."
            )
        if undated := dated - constants.keys():
            raise ValueError(
                f"The model reads the time in {undated.pop()!r}. Give the date to map, with time= (--time)."
            )
        return cls(found[0], constants, bands, columns)

    @property
    def crs(self) -> str:
        """That of the places that the model was fitted on."""
        return self.reader.fitted_crs

    def table(self, x: np.ndarray, y: np.ndarray, crs: str) -> Any:
        source = self.reader.source
        if len(source) == 1:
            shapes = geopandas.points_from_xy(x, y, crs=as_pyproj(crs))
            located: dict[Hashable, Any] = {source[0] if isinstance(source[0], str) else "geometry": shapes}
        else:
            pair = to_lonlat(x, y, crs) if self.crs == WGS84 else reproject(x, y, crs, self.crs)
            if not isinstance(source[0], str):
                return np.column_stack(pair if source[0] == 0 else pair[::-1])
            located = dict(zip(source, pair, strict=True))
        names = [name for raster in self.bands for name in raster.names]
        others = self.constants | dict(
            zip(names, values_at(self.bands, Locations(crs, xy=(x, y))), strict=True)
        )
        # scikit-learn asks for every fitted column by name, even those that it then drops.
        table = pd.DataFrame(dict.fromkeys(self.columns, np.nan) | located | others)
        return geopandas.GeoDataFrame(table, geometry=next(iter(located))) if len(source) == 1 else table


def on_earth(x: np.ndarray, y: np.ndarray, crs: str) -> np.ndarray:
    """Which points are places: the corners of a world map are not."""
    if crs == PLANAR or is_geographic(crs):
        return np.ones(len(x), bool) if crs != WGS84 else np.abs(y) <= 90
    return np.isfinite(reproject(x, y, crs, WGS84)[0])


def _needed(model: Any, columns: list[Hashable]) -> Iterator[Hashable]:
    """The columns of its input that a model reads."""
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps if step not in (None, "passthrough")]
        yield from _needed(steps[0], columns)
    elif isinstance(model, FeatureUnion):
        for _, part in model.transformer_list:
            yield from _needed(part, columns)
    elif isinstance(model, ColumnTransformer):
        for name, part, _ in model.transformers_:
            yield from _needed(
                part, [columns[at] for at in model._transformer_to_input_indices[name] if columns]
            )
    elif isinstance(model, GeoEstimator) and (declared := model._columns_read()) is not None:
        yield from (name for name in declared if name != getattr(model, "groups", None))
    elif model != "drop":
        yield from columns
