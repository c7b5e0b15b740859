"""Version 1 of these encoders knew a training row by a key of its place, and had no groups or time."""

import math
from typing import Any

import numpy as np

from geovane._core.earth.crs import PLANAR, WGS84
from geovane._core.earth.locations import Locations
from geovane._core.earth.point_cloud import PointCloud
from geovane._kernels.earth import ECCENTRICITY_SQUARED, geocentric
from geovane.store.upgrades import Parts, retire, upgrade
from geovane.validation.observing import observe
from geovane.validation.places import PlaceGrid, combined
from geovane.validation.points import ObservedPoints
from geovane.validation.recognition import TrainingRows, sketch, sketch_weights

retire("neighbors", "held-out")


def locations_of(cloud: PointCloud) -> Locations:
    """The places that a cloud's points came from."""
    frame, (east, north, up) = cloud.frame, cloud.xyz
    if frame.planar:
        return Locations(PLANAR, xy=(east + frame.x, north + frame.y))
    lon, lat = math.radians(frame.x), math.radians(frame.y)
    outward, (x, y, z) = math.cos(lat) * up - math.sin(lat) * north, geocentric(frame.x, frame.y)
    x, y = (
        x + math.cos(lon) * outward - math.sin(lon) * east,
        y + math.sin(lon) * outward + math.cos(lon) * east,
    )
    z = z + math.sin(lat) * up + math.cos(lat) * north
    return Locations(
        WGS84,
        xy=tuple(np.degrees([np.arctan2(y, x), np.arctan2(z, (1 - ECCENTRICITY_SQUARED) * np.hypot(x, y))])),
    )


def training_rows(
    grid: PlaceGrid,
    places: np.ndarray,
    n_folds: int = 5,
    folds: np.ndarray | None = None,
    columns: np.ndarray | None = None,
) -> TrainingRows:
    """Rows that are each an observation. Without `columns`, they are recognised by their place alone."""
    observations, dealt, *_ = observe(grid, places, n_folds)
    listed = [] if columns is None else list(columns.T)
    weights = sketch_weights(listed)
    folds = dealt if folds is None else folds
    return TrainingRows(grid, places, observations, folds, n_folds, weights, sketch(listed, weights)[0])


def neighbor_state(old: Any) -> dict[str, Any]:
    """The fitted attributes of a `NeighborEncoder`, but `columns_`, from a record of the kind "neighbors"."""
    places = locations_of(old.points)
    grid, held_out = PlaceGrid.of(places), None
    rows = training_rows(grid, grid.keys(places), columns=old.columns)
    if old.held_out and not grid.planar:
        keys = combined(rows.places, *(_bits(column) for column in old.columns.T))
        # Twenty or more rows that were alike had no features kept. They take no part in recognition.
        at = old.held_out.known.positions(keys)
        held_out = np.vstack(
            [
                old.held_out.features,
                np.zeros_like(old.held_out.features, shape=(1, old.held_out.features.shape[1])),
            ]
        )[at]
        rows.folds[at < 0] = rows.n_folds
    points = ObservedPoints(old.points, rows.observations)
    return {
        "training_rows_": rows,
        "held_out_": held_out,
        "points_": points,
        "values_": old.columns,
        "k_": old.k,
    }


def _bits(column: np.ndarray) -> np.ndarray:
    single = np.clip(column, -3e38, 3e38).astype(np.float32).astype(np.float64) + 0.0
    return np.where(np.isnan(single), -1, single.view(np.int64))


@upgrade("neighbor-encoder", 1)
def _neighbors(parts: Parts) -> None:
    if "neighbors_" in (state := parts["state"]):
        state.update(neighbor_state(state.pop("neighbors_")))


@upgrade("density-encoder", 1)
def _density(parts: Parts) -> None:
    if "points_" in (state := parts["state"]):
        places = locations_of(state["points_"])
        grid = PlaceGrid.of(places)
        rows = training_rows(grid, grid.keys(places))
        points = ObservedPoints(state["points_"], rows.observations)
        state.update(
            training_rows_=rows, held_out_=None, points_=points, windows_={"": math.inf}, exact_=True
        )


@upgrade("cell-target-encoder", 1)
def _cell_target(parts: Parts) -> None:
    if "places_" in (state := parts["state"]):
        n_folds = state["tables_"][0].values.shape[1] - 1
        state.update(
            training_rows_=training_rows(PlaceGrid(), state.pop("places_").keys, n_folds), held_out_=None
        )
