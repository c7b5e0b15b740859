"""Layers that were made from the table's own rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from geovane._core.docstrings import documented
from geovane._core.inputs.reader import LocationReader
from geovane._core.inputs.target import read_target
from geovane._core.typing import Column, ColumnNames, CRSLike, TableLike
from geovane.comparison.problem import Problem
from geovane.context.base import as_layers
from geovane.context.own_objects import without_targets
from geovane.layers.layer import Layer
from geovane.layers.raster import Raster


@documented
def layers_without_targets(
    layers: Layer | Raster | Sequence[Layer | Raster],
    X: TableLike,
    y: Column,
    *,
    strict: bool = False,
    target_type: str = "auto",
    location: ColumnNames = None,
    crs: CRSLike = None,
) -> list[Layer | Raster]:
    """The layers as `compare` scored them: without what would show held-out rows each other's targets.

    Parameters
    ----------
    layers : Layer, Raster or a list of them
    X : table or geometries
    y : array-like
    strict : bool, default=False
        Strip any layer that is made from the rows, as groups or time demand; not only one that holds `y`.
    {target_type}
    {location}
    {crs}
    """
    rows = LocationReader.fit(X, location, crs, quiet=True)[1]
    return without_targets(
        as_layers(layers), rows, read_target(y, rows.table, target_type).values, strict=strict
    )


def safe_layers(problem: Problem, layers: Any, strict: bool) -> tuple[Problem, list[Any]]:
    """The layers to score, and the problem with the lines that make them from the user's."""
    given, place = as_layers(layers), problem.places[0]
    kept = without_targets(given, place.rows, problem.target.values, strict=strict)
    if list(map(id, kept)) == list(map(id, given)):
        return problem, given
    settings = {"strict": strict, "target_type": problem.target.kind, **place.keywords}
    keywords = "".join(
        f", {key}={getattr(value, 'srs', value)!r}" for key, value in settings.items() if value
    )
    lines = [
        f"from {__name__} import layers_without_targets",
        f"layers = layers_without_targets(layers, X, y{keywords})",
    ]
    return replace(problem, lines=problem.lines + lines), kept
