"""Labels from a raster or from polygons, as classes on a grid."""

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
from geovane._core.earth.units import metres
from geovane._core.errors import RowError, suggest
from geovane.io.rasters import colour_table, is_raster, read_raster, read_values, reopen
from geovane.io.tables import read_table
from geovane.landcover import corine
from geovane.layers.classes import class_name
from geovane.layers.raster_grid import Grid, Window, project

DEFAULT_CELL = 100.0
_CORINE_WORDS = re.compile(r"corine|(?<![a-z])clc|code_\d\d|level_?[23]", re.IGNORECASE)


@dataclass(frozen=True)
class Labels:
    grid: Grid
    read: Callable[[Window], np.ndarray]  # A window's values, masked where there is no label.
    hints_at_corine: bool
    classes: list[Any] | None = None  # If given, values are positions in it.
    colours: Mapping[int, str] = field(default_factory=dict)


@contextmanager
def open_labels(
    path: Path,
    area: shapely.Geometry,
    area_crs: str,
    *,
    column: str | None = None,
    cell: Any = None,
    **reading: Any,
) -> Iterator[Labels]:
    """A raster on its own grid, or the polygons over an area on a new one. `reading` is for `read_table`."""
    if not is_raster(path):
        yield _polygons(
            path, area, area_crs, column, metres(DEFAULT_CELL if cell is None else cell, "cell"), reading
        )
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
        european = as_pyproj(grid.crs).to_epsg() == 3035  # type: ignore[union-attr]
        yield Labels(
            grid,
            lambda window: np.ma.masked_invalid(read_values(dataset, [source], window)[0]),
            hints_at_corine=bool(_CORINE_WORDS.search(path.name)) or (european and grid.cell in (100, 250)),
            colours={
                value: f"#{bytes(rgb).hex()}" for value, rgb in colour_table(dataset, source.index).items()
            },
        )


def _polygons(
    path: Path,
    area: shapely.Geometry,
    area_crs: str,
    column: str | None,
    cell: float,
    reading: dict[str, Any],
) -> Labels:
    table = read_table(path, **reading)
    crs = read_crs(table.crs)
    if crs is None or crs == PLANAR:
        raise ValueError(f"{path} names no CRS. Give it, as in crs='EPSG:3035'.")
    column = _class_column(table.drop(columns=table.geometry.name), column, path)
    shapes = np.asarray(table.geometry.array)
    present = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    if (flat := present & (shapely.get_dimensions(shapes) < 2)).any():
        row = int(flat.argmax())
        raise RowError(row, f"of {path} is a {shapes[row].geom_type}. Labels must be polygons or a raster.")

    values, classes = _classes(table[column])
    grid = Grid.over(area, area_crs, cell, preferred=crs)
    near = np.flatnonzero((values >= 0) & shapely.intersects(project(area, area_crs, crs).envelope, shapes))
    # Where polygons overlap, the smaller is painted last: a pond wins over the park around it.
    near = near[np.argsort(-shapely.area(shapes[near]), kind="stable")]
    whole = shapely.make_valid(shapely.force_2d(shapes[near]), method="structure", keep_collapsed=False)
    tree = shapely.STRtree(project(whole, crs, grid.crs))

    def read(window: Window) -> np.ndarray:
        tile = grid.part(window)
        found = np.sort(tree.query(tile.outline))
        return np.ma.masked_less(tile.paint(tree.geometries[found], values[near[found]]), 0)

    return Labels(grid, read, bool(_CORINE_WORDS.search(f"{path.name} {column}")), classes)


def _classes(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the classes, or -1. They are numbers if all can be, and otherwise text."""
    names = column.map(lambda value: class_name(value).strip() or None, na_action="ignore")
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
        names = found or names
    if len(names) != 1:
        raise ValueError(f"Name the column of {path} that holds the classes with --column. It has {names}.")
    return names[0]
