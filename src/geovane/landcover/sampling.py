"""A class-balanced sample of labelled cells or points, from where the layers have data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely

from geovane._core.earth.crs import reproject, to_lonlat
from geovane._core.earth.locations import Locations
from geovane._core.errors import CountWarning, check_whole, warn
from geovane._core.typing import FilePath
from geovane.context.raster_sampling import has_data
from geovane.context.raster_zones import cell_areas
from geovane.landcover.area import data_area
from geovane.landcover.coast import COASTLINE, Coast
from geovane.landcover.labels import GridLabels, PointLabels, open_labels
from geovane.landcover.legend import MOST_CLASSES, check_legend_options, read_legend
from geovane.layers.binding import AnyLayer, split_layers
from geovane.layers.raster_grid import Grid
from geovane.mapping.legend import Legend

_TILE = 1024
# Of the land within their convex hull. Malta's land alone fills about 70% of it, and training sites a few %.
_LEAST_COVER = 0.5
_SEA = re.compile(r"\b(sea|ocean|marine)\b(?! ?grass)", re.IGNORECASE)


@dataclass(frozen=True)
class Samples:
    """Labelled places.

    Attributes
    ----------
    X : DataFrame
        The longitude and latitude of each point, or of each cell's centre.
    y : array
        The codes of their classes.
    legend : Legend
        What the codes mean.
    grid : Grid or None
        That of the cells.
    cells : dict
        How many cells or points each class had to choose from.
    areas : array or None
        Each sampled cell's area in km², if the labels cover their region. Points and scattered polygons say
        nothing about how common a class is, and have None.
    at_sea : array of bool
        Whether each is in a class of sea or, if the legend has none, beyond the objects' coastline.
    """

    X: pd.DataFrame
    y: np.ndarray
    legend: Legend
    grid: Grid | None
    cells: dict[int, int]
    areas: np.ndarray | None
    at_sea: np.ndarray

    def without(self, codes: Iterable[int]) -> Self:
        """These samples, less some classes."""
        kept = set(self.legend.codes).difference(codes)
        rows = np.isin(self.y, list(kept))
        return replace(
            self,
            X=self.X[rows].reset_index(drop=True),
            y=self.y[rows],
            legend=self.legend.only(kept),
            cells={code: self.cells[code] for code in kept},
            areas=None if self.areas is None else self.areas[rows],
            at_sea=self.at_sea[rows],
        )

    @property
    def weights(self) -> np.ndarray:
        """For each class of the legend, the cells that one of its samples stands for; 1 without `areas`."""
        if self.areas is None:
            return np.ones(len(self.legend.codes))
        return np.array([self.cells[code] / np.count_nonzero(self.y == code) for code in self.legend.codes])


def sample_labels(
    path: FilePath,
    layer: AnyLayer | Sequence[AnyLayer],
    per_class: int = 1000,
    *,
    legend: str = "auto",
    level: int | None = None,
    random_state: int = 0,
    **options: Any,
) -> Samples:
    """Up to `per_class` random cells or points of each class, from where `layer` has data.

    A raster is read a tile at a time.

    Parameters
    ----------
    path : str or path
        A raster of classes, or polygons or points in any file that `read_table` reads, in any CRS.
    layer : Layer, Raster or a sequence of them
        The objects and imagery that a model will learn from.
    per_class : int, default=1000
        A class with fewer gives them all.
    legend : {"auto", "corine", "corine-raster", "corine-two-digit", "own"}, default="auto"
        Whether the values are CORINE's codes, and in which numbering, or classes to take as they come.
    level : {1, 2, 3}, optional
        CORINE's level, 2 by default. Giving it says that the values are CORINE's.
    random_state : int, default=0
        The seed of the draw.
    **options
        For polygons and points, the `column` of classes and the options of `read_table`. For polygons, the
        `cell` size: by default the imagery's, or 100 m. For any file that names no CRS, `crs`.

    Returns
    -------
    Samples

    See Also
    --------
    geovane.landcover.training.assess : Score a classifier on them.
    """
    path, per_class = Path(path), check_whole(per_class, "per_class", 1, 1_000_000)
    check_legend_options(legend, level)
    with open_labels(path, layer, **options) as labels:
        grid = labels.grid if isinstance(labels, GridLabels) else None
        batches = _cells(labels, layer, path) if isinstance(labels, GridLabels) else [_points(labels, layer)]
        drawn, counts, rim = _draw(batches, per_class, np.random.default_rng(random_state), path)
    if not counts:
        raise ValueError(
            f"{path} has no label where the layers have data. Are they from one region, and is the CRS of "
            "the labels right?"
        )
    classes = [value if labels.classes is None else labels.classes[value] for value in counts]
    found, codes = read_legend(
        classes, legend, level, hinted=labels.hint_at_corine(classes), colours=labels.colours
    )
    code_of = dict(zip(counts, codes, strict=True))
    cells = {code: sum(counts[value] for value in counts if code_of[value] == code) for code in found.codes}
    # The first tickets of a merged class are all among the first of the classes that it merges.
    drawn = _first_tickets(drawn.assign(value=drawn["value"].map(code_of)), per_class)
    drawn = drawn[drawn["value"] >= 0].sort_values(["y", "x"], ascending=[False, True])
    x, y, codes_drawn = (drawn[name].to_numpy() for name in ("x", "y", "value"))
    lon, lat = to_lonlat(x, y, labels.grid.crs if isinstance(labels, GridLabels) else labels.places.crs)
    areas = None
    if grid and _cover_their_region(grid, sum(cells.values()), rim[rim["value"].map(code_of) >= 0], layer):
        areas = cell_areas(grid, np.column_stack(grid.to_cells(x, y))) / 1e6
    at_sea = _at_sea(lon, lat, codes_drawn, found, layer)
    return Samples(pd.DataFrame({"lon": lon, "lat": lat}), codes_drawn, found, grid, cells, areas, at_sea)


def _cells(labels: GridLabels, layers: Any, path: Path) -> Iterator[pd.DataFrame]:
    """The centres and values of the labelled cells that have data, a tile at a time."""
    area, rasters = labels.grid.adopt(*data_area(layers)), split_layers(layers)[1]
    for window in labels.grid.tiles(area, _TILE):
        tile, grid = labels.read(window), labels.grid.part(window)
        rows, columns = np.nonzero(~np.ma.getmaskarray(tile) & grid.inside(area))
        values, (x, y) = np.asarray(tile)[rows, columns], grid.centres(rows, columns)
        if len(fractions := values[values != np.round(values)]):
            raise ValueError(
                f"{path} holds amounts such as {fractions[0]:g}, not classes. Classify it first."
            )
        cells = pd.DataFrame({"x": x, "y": y, "value": values.astype(np.int64)})
        yield cells[has_data(rasters, Locations(grid.crs, xy=(x, y)))] if rasters else cells


def _points(labels: PointLabels, layers: Any) -> pd.DataFrame:
    assert labels.places.xy is not None
    (x, y), (objects, rasters) = labels.places.xy, split_layers(layers)
    kept = has_data(rasters, labels.places) if rasters else np.ones(len(x), bool)
    if objects is not None:
        kept &= shapely.intersects_xy(objects.extent, *reproject(x, y, labels.places.crs, objects.crs))
    if kept.any() and not kept.all():
        warn(
            CountWarning(
                int((~kept).sum()), "of the labels lay where the layers have no data.", "They were left out."
            )
        )
    return pd.DataFrame({"x": x, "y": y, "value": labels.values})[kept]


def _draw(
    batches: Iterable[pd.DataFrame], most: int, rng: np.random.Generator, path: Path
) -> tuple[pd.DataFrame, Counter[int], pd.DataFrame]:
    """Each value's places with the lowest random tickets, its count, and the corners of its convex hull."""
    drawn, counts, corners = pd.DataFrame(), Counter[int](), []
    for places in batches:
        counts.update(places["value"].value_counts().to_dict())
        if len(counts) > MOST_CLASSES:
            raise ValueError(
                f"{path} holds more than {MOST_CLASSES} different values, which is the limit for classes. "
                "Are they amounts, or ids?"
            )
        drawn = _first_tickets(pd.concat([drawn, places.assign(ticket=rng.random(len(places)))]), most)
        for value, own in places.groupby("value"):
            ends = own.groupby("y")["x"].agg(["min", "max"])
            hull = shapely.convex_hull(shapely.linestrings(ends.to_numpy().ravel(), ends.index.repeat(2)))
            corners += [(value, *corner) for corner in shapely.get_coordinates(hull)]
    return drawn, counts, pd.DataFrame(corners, columns=["value", "x", "y"])


def _first_tickets(places: pd.DataFrame, most: int) -> pd.DataFrame:
    return places.sort_values("ticket").groupby("value").head(most)


def _cover_their_region(grid: Grid, cells: int, rim: pd.DataFrame, layers: Any) -> bool:
    """Whether labels are a map of a region, as opposed to examples picked here and there."""
    hull = shapely.multipoints(rim[["x", "y"]].to_numpy()).convex_hull & grid.adopt(*data_area(layers))
    with_data = 1.0
    if hull.area and (rasters := split_layers(layers)[1]):
        x, y = np.random.default_rng(0).uniform(hull.bounds[:2], hull.bounds[2:], (4000, 2)).T
        inside = shapely.intersects_xy(hull, x, y)
        with_data = has_data(rasters, Locations(grid.crs, xy=(x[inside], y[inside]))).sum() / max(
            inside.sum(), 1
        )
    return cells * grid.outline.area / (grid.width * grid.height) >= _LEAST_COVER * hull.area * with_data


def _at_sea(lon: np.ndarray, lat: np.ndarray, codes: np.ndarray, legend: Legend, layers: Any) -> np.ndarray:
    objects, _ = split_layers(layers)
    sea = [code for code, name in zip(legend.codes, legend.names, strict=True) if _SEA.search(name)]
    if sea or objects is None or COASTLINE not in objects.names:
        return np.isin(codes, sea)
    return Coast(objects.select(COASTLINE)).offshore(lon, lat) > 0
