"""`geovane evaluate`: which location features help to predict a column."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import geovane
from geovane.cli import options

if TYPE_CHECKING:
    from geovane.batch.inputs import Training


@options.reads_table
def evaluate(
    table: options.Table,
    target: Annotated[str, Option("--target", metavar="COLUMN", help="The column to predict.")],
    log_target: Annotated[
        bool, Option("--log-target", help="Predict its base-10 logarithm, as suits prices.")
    ] = False,
    target_type: options.TargetType = "auto",
    columns: options.Columns = None,
    features: options.Features = None,
    layer: options.Layers = None,
    model: Annotated[
        str,
        Option(
            "--model", metavar="NAME", help="What runs beside ridge: trees, xgboost, or ridge for nothing."
        ),
    ] = "trees",
    scoring: Annotated[
        str | None,
        Option("--scoring", metavar="NAME", help="The scikit-learn scorer that decides, such as roc_auc."),
    ] = None,
    weights: Annotated[str | None, Option("--weights", metavar="COLUMN", help="Each row's weight.")] = None,
    folds: Annotated[int, Option("--folds", metavar="N", min=2, help="The number of folds.")] = 5,
    block: Annotated[
        str | None,
        Option(
            "--block",
            metavar="SIZE",
            help="The side of a held-out area, such as 2km. By default, it fits the data.",
        ),
    ] = None,
    groups: options.Groups = None,
    time: Annotated[
        str | None,
        Option(
            "--time",
            metavar="COLUMN",
            help="The dates by which the future is scored. By default, the only such column; '' for none.",
        ),
    ] = None,
    gap: options.Gap = None,
    horizon: Annotated[
        str | None,
        Option("--horizon", metavar="SPAN", help="How far ahead the future is scored, such as '1 year'."),
    ] = None,
    max_rows: Annotated[
        int, Option("--max-rows", metavar="N", help="A larger table is compared on patches of its map.")
    ] = 50_000,
    report: Annotated[
        Path | None, Option("--report", metavar="FILE", help="Write an HTML page with the scores and maps.")
    ] = None,
    json_path: Annotated[
        Path | None, Option("--json", metavar="FILE", help="Write the scores and the verdict as JSON.")
    ] = None,
    jobs: options.Jobs = None,
    **reading: Any,
) -> None:
    """Score location features: near known places, in new areas and, with dates, in the future.

    Every feature set also gets the table's other columns: all of them, unless --columns names some.
    With --columns '' it gets none.
    """
    from geovane.batch.inputs import Input, read_training
    from geovane.cli.features import build_encoders, layer_paths, read_layers
    from geovane.cli.messages import progress_bar, reword, show
    from geovane.io.atomic import atomic_writes, check_output

    inputs = [table, *layer_paths(layer)]
    # Checked now as well as when they are written, since the work between may take minutes.
    outputs = [check_output(path, inputs) for path in (report, json_path) if path]
    if len(set(outputs)) < len(outputs):
        raise ValueError("--report and --json name the same file. Give each its own.")
    source, names = Input.open(table, **reading), options.column_names(columns)
    if weights is not None:
        weights = source.file.column_name(weights)
        names = None if names is None else [*names, weights]
    data = read_training(source, target, target_type, names, groups=groups, time=time or None)
    if weights is not None and weights not in data.X:
        raise ValueError("--weights must name a column of numbers other than the target.")
    layers, settings = read_layers(layer), data.settings | ({"time": False} if time == "" else {})
    located = {key: settings[key] for key in ("location", "crs")}
    with data.file.naming_rows(), progress_bar() as progress:
        result = geovane.compare(
            data.X.drop(columns=weights or []),
            data.y,
            build_encoders(features, layers, **located) or None,
            layers=layers,
            model=model,
            cv=geovane.SpatialKFold(folds, block),
            gap=gap or 0,
            horizon=horizon,
            sample_weight=None if weights is None else data.X[weights],
            scoring=scoring,
            log_target=log_target,
            target_type=target_type,
            max_rows=max_rows,
            n_jobs=jobs,
            progress=lambda done, total: progress("Scoring folds", done, total),
            **settings,
        )
    result = replace(result, notes=tuple(map(reword, result.notes)))
    show(result)

    texts = {}
    if json_path:
        texts[json_path] = json.dumps(result.to_dict(), indent=2, ensure_ascii=False, default=str) + "\n"
    if report:
        from geovane.report import comparison_page

        keywords = {
            **reading,
            **located,
            "target": source.file.column_name(target),
            "target_type": target_type,
        }
        lines = [*_table_lines(table, data, keywords, weights), *_layer_lines(layer, features, source.crs)]
        texts[report] = comparison_page(result, "\n".join(lines))
    with atomic_writes(list(texts), inputs) as drafts:
        for draft, text in zip(drafts, texts.values(), strict=True):
            draft.write_text(text, encoding="utf-8")
    for path in texts:
        show(f"Wrote {path}")


def _table_lines(path: Path, data: "Training", keywords: dict[str, Any], weights: str | None) -> list[str]:
    """Python that reads `X` and `y` as this command did."""
    from geovane._core.inputs.frames import axes_as_told

    columns = [name for name in data.X.columns if name != weights]
    lines = [
        f"table = {_call('read_table', str(path), keywords)}",
        f"X, y = table[{columns!r}], table[{keywords['target']!r}]",
        *[f"sample_weight = table[{weights!r}]"] * (weights is not None),
    ]
    if (location := keywords["location"]) and axes_as_told(data.table, location) is not data.table:
        first, second = location
        lines.append(f"X = X.rename(columns={ {first: second, second: first}!r})")
    return lines


def _layer_lines(layers: list[str] | None, features: list[str] | None, crs: str | None) -> list[str]:
    """Python that reads the other files that encoders were given."""
    from geovane.cli.features import layer_files, parse

    calls = [_call(file.reader.__name__, file.path, file.options) for file in layer_files(layers)]
    references = [settings.get("references") for _, settings in map(parse, features or ())]
    return [f"layers = [{', '.join(calls)}]"] * bool(calls) + [
        f"references = {_call('read_table', path, {'crs': crs})}.geometry"
        for path in references
        if isinstance(path, str) and Path(path).suffix
    ]


def _call(function: str, path: str, settings: dict[str, Any]) -> str:
    given = (f"{key}={value!r}" for key, value in settings.items() if value not in (None, "auto"))
    return f"gv.{function}({', '.join([repr(path), *given])})"
