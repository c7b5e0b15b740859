"""`geovane train`: fit a model, score it and save it."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import geovane
from geovane.cli import options
from geovane.cli.messages import progress_bar, say, show


@options.reads_table
def train(
    table: options.Table,
    target: Annotated[str, Option("--target", metavar="COLUMN", help="The column to predict.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The model's file, for geovane apply and map.")
    ],
    layers: options.Layers = None,
    columns: options.Columns = None,
    groups: options.Groups = None,
    time: options.Time = None,
    gap: options.Gap = None,
    target_type: options.TargetType = "auto",
    scores: Annotated[bool, Option("--scores/--no-scores", help="Scoring takes several more fits.")] = True,
    report: Annotated[
        Path | None,
        Option(
            "--report", metavar="FILE", help="Write an HTML page with calibration, errors and applicability."
        ),
    ] = None,
    jobs: options.Jobs = None,
    **reading: Any,
) -> None:
    """Fit a model of a column, print its scores on held-out rows, and save it.

    It learns from the places, any layers, and the table's other columns: all of them, unless --columns names
    some. A map can't supply columns, so for geovane map give --columns ''.
    """
    from geovane._core.inputs.table import Table
    from geovane._core.inputs.target import read_target
    from geovane.batch.inputs import Input, read_training
    from geovane.cli.features import layer_paths, read_layers
    from geovane.io.atomic import atomic_writes
    from geovane.models.assessment import assess

    if report and not scores:
        raise ValueError("--report shows the scores. Leave out --no-scores.")
    with atomic_writes([output, report], [table, *layer_paths(layers)]) as (model_draft, report_draft):
        source, named = Input.open(table, **reading), options.column_names(columns)
        data = read_training(source, target, target_type, named, groups=groups, time=time)
        with data.file.naming_rows(), progress_bar() as progress:
            amounts = read_target(data.y, Table(data.X), target_type).classes is None
            kind = geovane.GeoRegressor if amounts else geovane.GeoClassifier
            model = kind(read_layers(layers), gap=gap or 0, n_jobs=jobs, **data.settings)
            progress("Fitting", 0, None)
            model.fit(data.X, data.y)
            result = scores and assess(
                model, data.X, data.y, progress=lambda *done: progress("Scoring", *done)
            )
        geovane.save(model.set_params(n_jobs=None), model_draft)
        if result:
            show(result)
        if result and report:
            from geovane.report.model import model_page

            report_draft.write_text(model_page(result, model, target), encoding="utf-8")
    say(f"Saved the model to {output}{f', and the report to {report}' if report else ''}.")
