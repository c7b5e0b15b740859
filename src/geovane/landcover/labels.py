"""Labels from a raster, from polygons or from points."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geovane._core.earth.crs import PLANAR, as_pyproj, read_crs
from geovane._core.earth.locations import Locations
from geovane._core.errors import RowError, suggest
from geovane.io.rasters import colour_table, is_raster, read_raster, read_values, reopen
from geovane.io.tables import read_table
from geovane.landcover import corine
from geovane.landcover.area import data_area, finest_grid, grid_over
from geovane.layers.classes import class_name
from geovane.layers.raster_grid import Grid, Window, project

_CORINE_WORDS = re.compile(r"corine|(?<![a-z])clc(?!_?(\+|plus))|code_\d\d|level_?[23]", re.IGNORECASE)
_CLASS_COLUMN = re.compile(r"label|class|(land_?)?(cover|use)", re.IGNORECASE)
_LAST_OF_SHORT_LEGENDS = 17  # IGBP's, as in MODIS. Dynamic World, Esri and CLC+ have fewer codes still.


@dataclass(frozen=True, kw_only=True)
class Labels:
    """What the values of any kind of labels stand for."""

    named_corine: bool  # Whether the file's or the column's name says so.
    on_corines_grid: bool = False
    classes: list[Any] | None = None  # If given, values are positions in it.
    colours: Mapping[int, str] = field(default_factory=dict)

    def hint_at_corine(self, values: list[Any]) -> bool:
        # Many maps of Europe share CORINE's grid.
        return self.named_corine or (
            self.on_corines_grid and max(set(values) - corine.NO_CLASS, default=0) > _LAST_OF_SHORT_LEGENDS
        )


@dataclass(frozen=True, kw_only=True)
class GridLabels(Labels):
    grid: Grid
    read: Callable[[Window], np.ndarray]  # A window's values, masked where there is no label.


@dataclass(frozen=True, kw_only=True)
class PointLabels(Labels):
    places: Locations
    values: np.ndarray


@contextmanager
def open_labels(
    path: Path, layers: Any, *, column: str | None = None, cell: Any = None, **reading: Any
) -> Iterator[GridLabels | PointLabels]:
    """A raster on its own grid, polygons on one over the layers, or points. `reading` is for `read_table`."""
    if not is_raster(path):
        yield _shapes(path, layers, column, cell, reading)
        return
    if column is not None or cell is not None:
        raise ValueError(
            f"{path} is a raster, with its own cells and no columns. Leave out --column and --cell."
        )
    source, *others = read_raster(path, crs=reading.get("crs")).sources()
    if others:
        raise ValueError(f"{path} has {1 + len(others)} bands, as a picture does. Give one band of classes.")
    grid = source.file.grid
    with reopen(source.file) as dataset:
        yield GridLabels(
            grid=grid,
            read=lambda window: np.ma.masked_invalid(read_values(dataset, [source], window)[0]),
            named_corine=bool(_CORINE_WORDS.search(path.name)),
            on_corines_grid=grid.cell in (100, 250) and as_pyproj(grid.crs).to_epsg() == 3035,  # type: ignore[union-attr]
            colours={
                code: f"#{bytes(rgb).hex()}" for code, rgb in colour_table(dataset, source.index).items()
            },
        )


def _shapes(
    path: Path, layers: Any, column: str | None, cell: Any, reading: dict[str, Any]
) -> GridLabels | PointLabels:
    table = read_table(path, **reading)
    crs = read_crs(table.crs)
    if crs is None or crs == PLANAR:
        raise ValueError(f"{path} names no CRS. Give it, as in crs='EPSG:3035'.")
    column = _class_column(table.drop(columns=table.geometry.name), column, path)
    (values, classes), shapes = _classes(table[column]), np.asarray(table.geometry.array)
    meaning: dict[str, Any] = {
        "named_corine": bool(_CORINE_WORDS.search(f"{path.name} {column}")),
        "classes": classes,
    }
    present = (values >= 0) & ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    dimensions = shapely.get_dimensions(shapes)
    are_points = not (dimensions[present] == 2).any()
    if (odd := present & (dimensions != (0 if are_points else 2))).any():
        row = int(odd.argmax())
        raise RowError(
            row, f"of {path} is a {shapes[row].geom_type}. Labels must be all polygons or all points."
        )
    if are_points:
        if cell is not None:
            raise ValueError(f"{path} holds points, which have no cells. Give --cell when you make the map.")
        xy, rows = shapely.get_coordinates(shapes[present], return_index=True)
        return PointLabels(
            places=Locations(crs, xy=tuple(xy.T.copy())), values=values[present][rows], **meaning
        )

    area, area_crs = data_area(layers)
    grid = grid_over(area, area_crs, finest_grid(layers), cell, crs)
    near = np.flatnonzero(present & shapely.intersects(project(area, area_crs, crs).envelope, shapes))
    # Where polygons overlap, the smaller is painted last: a pond wins over the park around it.
    near = near[np.argsort(-shapely.area(shapes[near]), kind="stable")]
    whole = shapely.make_valid(shapely.force_2d(shapes[near]), method="structure", keep_collapsed=False)
    tree = shapely.STRtree(project(whole, crs, grid.crs))

    def read(window: Window) -> np.ndarray:
        tile = grid.part(window)
        found = np.sort(tree.query(tile.outline))
        return np.ma.masked_less(tile.paint(tree.geometries[found], values[near[found]]), 0)

    return GridLabels(grid=grid, read=read, **meaning)


def _classes(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the classes, or -1. They are numbers if all can be, and otherwise text."""
    names = column.map(lambda value: class_name(value) or None, na_action="ignore")
    positions, classes = pd.factorize(names.astype(object))
    are_numbers = all(re.fullmatch(r"0|-?[1-9][0-9]*", name) for name in classes)
    return positions, [int(name) if are_numbers else name for name in classes]


def _class_column(table: pd.DataFrame, column: str | None, path: Path) -> str:
    names = table.columns.tolist()
    if column is not None:
        if column not in names:
            raise ValueError(f"{path} has no column {column!r}. {suggest(column, names)}")
        return column
    if len(names) > 1:
        holding = {name: set(_classes(table[name])[1]) - corine.NO_CLASS for name in names}
        found = [name for name, values in holding.items() if values and values <= corine.LEVEL_3.keys()]
        names = found or list(filter(_CLASS_COLUMN.fullmatch, names)) or names
    if len(names) != 1:
        raise ValueError(f"Name the column of {path} that holds the classes with --column. It has {names}.")
    return names[0]
