"""`geovane landcover`: learn land cover from objects, imagery and labels, and map it."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

import geovane
from geovane.cli import options
from geovane.cli.map import MapOutput, Region, parse_region, tiles_run_on
from geovane.cli.messages import progress_bar, say, show

if TYPE_CHECKING:
    from geovane.landcover.sampling import Samples

app = Typer(help="Learn land cover from vector data and imagery, and map it.", no_args_is_help=True)

Extract = Annotated[
    str,
    Argument(metavar="EXTRACT", help="An OSM extract, a GIS file as in shops.gpkg:classes=type, or imagery."),
]


def _option(name: str, metavar: str, help: str, **limits: Any) -> Any:
    return Option(*name.split(), metavar=metavar, help=help, **limits)


@app.command()
@options.reads_table
def train(
    extract: Extract,
    labels: Annotated[
        Path, Argument(metavar="LABELS", help="A raster of classes, or a file of polygons or points.")
    ],
    output: Annotated[Path, _option("--output -o", "FILE", "The model to write, such as cover.gvn.")],
    layers: options.Layers = None,
    report: Annotated[
        Path | None, _option("--report", "FILE", "Write an HTML page with the confusion matrix and maps.")
    ] = None,
    level: Annotated[
        int | None, _option("--level", "1|2|3", "CORINE's level; 2 by default.", min=1, max=3)
    ] = None,
    legend: Annotated[
        str,
        _option(
            "--legend",
            "NAME",
            "What the labels' values are: auto, corine, corine-raster, corine-two-digit or own.",
        ),
    ] = "auto",
    column: Annotated[
        str | None, _option("--column", "NAME", "The column of classes of polygons or points.")
    ] = None,
    cell: Annotated[
        str | None,
        _option("--cell", "SIZE", "The cell size for polygons: by default the imagery's, or 100m."),
    ] = None,
    drop: Annotated[
        list[str] | None,
        _option("--drop", "A,B", "Classes to leave out: the extract's (landuse), or the labels' (52)."),
    ] = None,
    per_class: Annotated[int, _option("--per-class", "N", "The most samples of each class.", min=1)] = 1000,
    model: Annotated[str, _option("--model", "NAME", "default, mixer or perceiver.")] = "default",
    input: Annotated[
        str | None, _option("--input", "NAME", "For a network: gscm, channels or objects.")
    ] = None,
    radius: Annotated[
        str | None,
        _option("--radius", "SIZE", "How far the model looks: 2km by default, or 1km for a network."),
    ] = None,
    search: Annotated[
        int, _option("--search", "N", "Also try this many random settings, the radius included.", min=0)
    ] = 0,
    folds: Annotated[int, _option("--folds", "N", "The number of folds.", min=2)] = 5,
    all_folds: Annotated[
        bool, Option("--all-folds", help="Score a network or a search on every fold, not only the first.")
    ] = False,
    block: Annotated[
        str | None,
        _option("--block", "SIZE", "The side of a held-out area. By default, 2km or more."),
    ] = None,
    buffer: Annotated[
        str | None,
        _option(
            "--buffer",
            "SIZE",
            "Train on nothing this near a held-out cell. By default, a quarter of a block.",
        ),
    ] = None,
    jobs: options.Jobs = None,
    **reading: Any,
) -> None:
    """Fit a model to labels, and score it on areas that it has not seen."""
    from geovane._core.earth.units import metres
    from geovane.cli.features import layer_paths, read_layers
    from geovane.io.atomic import atomic_writes, check_output
    from geovane.landcover.models import build_model, check_combination
    from geovane.landcover.sampling import sample_labels
    from geovane.landcover.training import assess, block_folds, fit_model

    specs = [extract, *(layers or ())]
    inputs = [labels, *layer_paths(specs)]
    outputs = [check_output(path, inputs) for path in (output, report) if path]
    if len(set(outputs)) < len(outputs):
        raise ValueError("--output and --report name the same file. Give each its own.")
    check_combination(model, input)
    reach = None if radius is None else metres(radius, "--radius")

    given = read_layers(specs)
    samples = sample_labels(
        labels, given, per_class, legend=legend, level=level, column=column, cell=cell, **reading
    )
    given, samples, dropped = _without(drop or [], given, samples)
    say(f"Read {labels.name} as {samples.legend.title}. If that is wrong, give --legend.")
    classifier = build_model(given if given[1:] else given[0], model, input, reach, n_jobs=jobs)
    all_folds = all_folds or (model == "default" and not search)
    with progress_bar() as progress:
        done = count()

        def advance() -> None:
            progress("Fitting", next(done), 1 + (folds if all_folds else 1))

        advance()
        splitter = block_folds(samples, folds, block, buffer)
        result = assess(classifier, samples, splitter, search=search, all_folds=all_folds, on_fold=advance)
        fitted = fit_model(classifier, samples, dropped, **result.settings)
    show(result)
    if len(trust := getattr(fitted.classifier, "trust_", {})) > 1:
        say(
            "Trust: {objects:.0%} in objects, {measurements:.0%} in imagery, {both:.0%} in both.".format(
                **trust
            )
        )

    with atomic_writes([output, report]) as (model_draft, report_draft):
        if report:
            from geovane.report.landcover import landcover_page

            title = f"Land cover from {', '.join(path.name for path in inputs[1:])} and {labels.name}"
            report_draft.write_text(landcover_page(result, title), encoding="utf-8")
        geovane.save(fitted, model_draft)
    say(f"Wrote {' and '.join(str(path) for path in (output, report) if path)}.")


def _without(
    drop: list[str], layers: list[Any], samples: "Samples"
) -> tuple[list[Any], "Samples", tuple[str, ...]]:
    """The layers and the samples less the classes that --drop names, and those names that were objects'."""
    from geovane._core.errors import suggest
    from geovane.landcover.model import has_class, without_classes

    legend, objects = samples.legend, [layer for layer in layers if isinstance(layer, geovane.Layer)]
    # Some of CORINE's names hold commas.
    names = [name.strip() for one in drop for name in (one.split(",") if legend.find(one) is None else [one])]
    of_objects = tuple(name for name in names if any(has_class(layer, name) for layer in objects))
    codes = {name: legend.find(name) for name in names}
    for name, code in codes.items():
        if code is None and name not in of_objects:
            known = [
                *map(str, legend.codes),
                *legend.names,
                *(one for layer in objects for one in layer.names),
            ]
            raise ValueError(
                f"Neither the labels nor the extract has a class {name!r}. {suggest(name, known)}"
            )
        if code is not None and name in of_objects:
            raise ValueError(
                f"Both the labels and the extract have a class {name!r}. Drop {code} for the labels', "
                f"or '{name}*' for the extract's."
            )
    kept = samples.without(code for code in codes.values() if code is not None)
    return without_classes(layers, of_objects), kept, of_objects


@app.command("map")
def draw_map(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model from 'geovane landcover train'.")],
    extract: Extract,
    output: MapOutput,
    layers: options.Layers = None,
    cell: Annotated[
        str | None, _option("--cell", "SIZE", "The cell size, if not that of the labels.")
    ] = None,
    region: Region = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Map any extract or imagery: a GeoTIFF of classes, one of confidence, and a PNG preview."""
    from geovane.cli.features import layer_paths, read_layers
    from geovane.landcover.maps import write_map
    from geovane.landcover.model import LandCoverModel, beside
    from geovane.mapping.tiles import check_paths

    specs = [extract, *(layers or ())]
    paths = check_paths([output, beside(output)], True, [model, *layer_paths(specs)])
    fitted, given = LandCoverModel.of(geovane.load(model)), read_layers(specs)
    with tiles_run_on(scheduler, jobs) as where:
        threads = None if scheduler else jobs
        grid = write_map(
            fitted,
            given,
            output,
            cell=cell,
            region=parse_region(region),
            preview=True,
            n_jobs=threads,
            **where,
        )
    say(f"Wrote {paths[0]} ({grid.width:,} × {grid.height:,} cells), {paths[1]} and {paths[2]}.")
