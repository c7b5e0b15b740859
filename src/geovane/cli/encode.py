"""`geovane encode` and `geovane encoders`."""

import inspect
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from geovane.cli import options
from geovane.cli.messages import progress_bar, say, say_written, show

_SHARED = ("layer", "layers", "raster", "location", "crs", "n_jobs", "target_type", "groups", "time", "gap")


@options.reads_table
def encode(
    table: options.Source,
    output: options.Output,
    target: options.Target = None,
    features: options.Features = None,
    layers: options.Layers = None,
    columns: options.Columns = None,
    groups: options.Groups = None,
    time: options.Time = None,
    gap: options.Gap = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the fitted encoders in this file, for geovane apply.")
    ] = None,
    target_type: options.TargetType = "auto",
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    **reading: Any,
) -> None:
    """Fit encoders on a table, and write it with their features added.

    With no --features, GeoVectorizer picks those that suit the data. No row's features use its own target.
    Rows with an empty target are encoded as new rows, so one file can hold training and test rows.
    """
    from geovane import batch
    from geovane.cli.features import build_encoders, layer_files

    with progress_bar() as progress:
        written = batch.encode(
            build_encoders(
                features or ["vectorizer"], layer_files(layers), read=False, crs=reading.get("crs")
            ),
            table,
            output,
            target=target,
            target_type=target_type,
            columns=options.column_names(columns),
            groups=groups,
            time=time,
            gap=gap,
            save=save,
            scheduler=scheduler,
            n_jobs=jobs,
            progress=progress,
            **reading,
        )
    say_written(written, output)
    if save:
        say(f"Saved the fitted encoders to {save}.")


def encoders() -> None:
    """List the encoders that --features can name, with their parameters."""
    from geovane.cli.features import encoder_classes

    for kind in sorted(encoder_classes(), key=lambda kind: kind.short_name):
        parameters = inspect.signature(kind).parameters.values()
        defaults = ", ".join(f"{one.name}={one.default}" for one in parameters if one.name not in _SHARED)
        show(f"{kind.short_name}: {kind.__doc__.splitlines()[0]}\n    {kind.__name__}({defaults})")
