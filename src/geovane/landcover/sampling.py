"""A class-balanced sample of labelled cells, from where a layer has data."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely

from geovane._core.earth.crs import to_lonlat
from geovane._core.errors import GeovaneWarning, check_whole, warn
from geovane.io.atomic import AnyPath
from geovane.landcover.coast import with_shores
from geovane.landcover.labels import Labels, open_labels
from geovane.landcover.legend import MOST_CLASSES, check_legend_options, read_legend
from geovane.layers.layer import Layer
from geovane.layers.raster_grid import Grid
from geovane.mapping.legend import Legend

_TILE = 1024


@dataclass(frozen=True)
class Samples:
    """Cells of `grid`: the longitude and latitude of their centres in `X`, and their codes in `y`."""

    X: pd.DataFrame
    y: np.ndarray
    legend: Legend
    grid: Grid
    cells: dict[int, int]  # How many cells each class had to choose from.

    def without(self, codes: Iterable[int]) -> Self:
        """These samples, less some classes."""
        kept = set(self.legend.codes).difference(codes)
        rows, cells = np.isin(self.y, list(kept)), {code: self.cells[code] for code in kept}
        X = self.X[rows].reset_index(drop=True)
        return replace(self, X=X, y=self.y[rows], legend=self.legend.only(kept), cells=cells)

    @property
    def weights(self) -> np.ndarray:
        """For each class of the legend, the cells that one of its samples stands for."""
        return np.array([self.cells[code] / np.count_nonzero(self.y == code) for code in self.legend.codes])


def sample_labels(
    path: AnyPath,
    layer: Layer,
    per_class: int = 1000,
    *,
    legend: str = "auto",
    level: int | None = None,
    random_state: int = 0,
    **options: Any,
) -> Samples:
    """Up to `per_class` random cells of each class, from where `layer` has data. It reads a tile at a time.

    Parameters
    ----------
    path : str or path
        A raster of classes, or polygons in any file that `read_table` reads, in any CRS.
    layer : Layer
        The objects that a model will learn from.
    per_class : int
        A class with fewer cells gives them all.
    legend : {"auto", "corine", "own"}
        Whether the values are CORINE's codes, or classes to take as they come.
    level : {1, 2, 3}, optional
        CORINE's level, 2 by default. Giving it says that the values are CORINE's.
    random_state : int
        The seed of the draw.
    **options
        For polygons, the `column` of classes, the `cell` size (100 m), `sheet` and `encoding`. For any file
        that names no CRS, `crs`.
    """
    path, per_class = Path(path), check_whole(per_class, "per_class", 1, 1_000_000)
    check_legend_options(legend, level)
    with open_labels(path, data_area(layer), layer.crs, **options) as labels:
        area = labels.grid.adopt(data_area(layer), layer.crs)
        drawn, counts = _draw(labels, area, per_class, np.random.default_rng(random_state), path)
    if not counts:
        raise ValueError(
            f"{path} has no label where the extract has data. Are the two from one region, and is the CRS of "
            "the labels right?"
        )
    classes = [value if labels.classes is None else labels.classes[value] for value in counts]
    found, codes = read_legend(classes, legend, level, hinted=labels.hints_at_corine, colours=labels.colours)
    code_of = dict(zip(counts, codes, strict=True))
    cells = {code: sum(counts[value] for value in counts if code_of[value] == code) for code in found.codes}
    # The first tickets of a merged class are all among the first of the classes that it merges.
    drawn = _first_tickets(drawn.assign(value=drawn["value"].map(code_of)), per_class)
    drawn = drawn[drawn["value"] >= 0].sort_values(["row", "column"])
    centres = labels.grid.centres(drawn["row"].to_numpy(), drawn["column"].to_numpy())
    lon, lat = to_lonlat(*centres, labels.grid.crs)
    return Samples(
        pd.DataFrame({"lon": lon, "lat": lat}), drawn["value"].to_numpy(), found, labels.grid, cells
    )


def data_area(layer: Layer) -> shapely.Geometry:
    """Where a layer has objects to judge the land by, in its CRS."""
    if layer.planar:
        raise ValueError("The layer is planar, and a map needs places on the Earth. Give it a CRS.")
    if not layer.coverage.area:
        raise ValueError("The layer's objects cover no area. Use a larger extract.")
    return layer._once("_with_shores", lambda: with_shores(layer))


def warn_near_edge(count: int, what: str) -> None:
    if count:
        warn(
            GeovaneWarning(
                f"For {count:,} of the {what}, part of the surroundings is outside the extract and looks "
                "empty. An extract that reaches beyond the area of interest avoids that."
            )
        )


def _draw(
    labels: Labels, area: shapely.Geometry, most: int, rng: np.random.Generator, path: Path
) -> tuple[pd.DataFrame, Counter[int]]:
    """Each value's cells with the lowest random tickets, and its count of cells."""
    drawn, counts = pd.DataFrame(), Counter[int]()
    for window in labels.grid.tiles(area, _TILE):
        tile = labels.read(window)
        rows, columns = np.nonzero(~np.ma.getmaskarray(tile) & labels.grid.part(window).inside(area))
        values = np.asarray(tile)[rows, columns]
        if len(fractions := values[values != np.round(values)]):
            raise ValueError(
                f"{path} holds amounts such as {fractions[0]:g}, not classes. Classify it first."
            )
        cells = pd.DataFrame({"row": rows + window.top, "column": columns + window.left})
        cells = cells.assign(value=values.astype(np.int64), ticket=rng.random(len(cells)))
        counts.update(cells["value"].value_counts().to_dict())
        if len(counts) > MOST_CLASSES:
            raise ValueError(
                f"{path} holds more than {MOST_CLASSES} different values, which is the limit for classes. "
                "Are they amounts, or ids?"
            )
        drawn = _first_tickets(pd.concat([drawn, cells]), most)
    return drawn, counts


def _first_tickets(cells: pd.DataFrame, most: int) -> pd.DataFrame:
    return cells.sort_values("ticket").groupby("value").head(most)
