"""`geovane map`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import geovane
from geovane.cli import options
from geovane.cli.messages import progress_bar, say

MapOutput = Annotated[
    Path, Option("--output", "-o", metavar="FILE", help="The GeoTIFF to write, such as map.tif.")
]
Cell = Annotated[
    str | None,
    Option("--cell", metavar="SIZE", help="A cell's side, such as 100m. By default, the raster's."),
]
Region = Annotated[
    str | None,
    Option(
        "--region",
        metavar="W,S,E,N|FILE",
        help="Where to map: bounds in the CRS of the training places, or a file of polygons.",
    ),
]


def map_command(
    saved: Annotated[Path, Argument(metavar="MODEL", help="A file from train or geovane.save.")],
    output: MapOutput,
    layers: options.Layers = None,
    cell: Cell = None,
    region: Region = None,
    time: Annotated[
        str | None, Option("--time", metavar="DATE", help="The date to map, for a model trained with --time.")
    ] = None,
    constants: Annotated[
        list[str] | None,
        Option("--set", metavar="COLUMN=VALUE", help="Hold a column at one value. Repeat it for more."),
    ] = None,
    level: Annotated[float, Option("--level", metavar="SHARE", help="The interval's coverage.")] = 0.9,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Map a saved model: a Cloud Optimized GeoTIFF of its predictions, and a PNG preview.

    Give the model's rasters again with --layer. The map follows their grid.
    """
    from geovane._core.base import GeoEstimator
    from geovane._core.composites import members
    from geovane.cli.features import layer_paths, read_layers
    from geovane.mapping.tiles import check_paths

    area = parse_region(region)
    *_, preview = check_paths([output], True, [saved, *layer_paths(layers), *[area] * isinstance(area, str)])
    held = dict(map(_constant, constants or ()))
    model, given = geovane.load(saved), read_layers(layers)
    for part in members(getattr(model, "classifier", model)):
        if isinstance(part, GeoEstimator):
            part.n_jobs = None if scheduler else jobs
    with tiles_run_on(scheduler, jobs) as where:
        grid = geovane.write_map(
            model, output, cell, area, layers=given, time=_typed(time), constants=held, level=level, **where
        )
    say(f"Wrote {output} ({grid.width:,} × {grid.height:,} cells) and {preview}.")


def parse_region(text: str | None) -> Any:
    """Four numbers, or else a path."""
    bounds = [_typed(part) for part in (text or "").split(",")]
    return bounds if all(isinstance(bound, float) for bound in bounds) else text


@contextmanager
def tiles_run_on(scheduler: str | None, jobs: int | None) -> Iterator[dict[str, Any]]:
    """The `map` and `progress` of `write_map`."""
    with ExitStack() as stack:
        where: dict[str, Any] = {}
        if scheduler:
            map_with = geovane.distributed.map_with  # Without Dask, this names the extra.
            from geovane.batch.cluster import connect

            where["map"] = partial(map_with, stack.enter_context(connect(scheduler, jobs)))
        yield where | {"progress": partial(stack.enter_context(progress_bar()), "Mapping")}


def _constant(setting: str) -> tuple[str, Any]:
    name, equals, value = setting.partition("=")
    if not equals:
        raise ValueError(f"--set takes a column and its value, as in --set depth=0.3, not {setting!r}.")
    return name, _typed(value)


def _typed(text: str | None) -> Any:
    if text is None or (text[:1] == "0" and text[1:].isdigit()):  # A code, such as the postcode 02134.
        return text
    try:
        return float(text)
    except ValueError:
        return text
