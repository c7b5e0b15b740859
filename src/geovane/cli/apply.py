"""`geovane apply`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from geovane.cli import options
from geovane.cli.messages import progress_bar, say_written


@options.reads_table
def apply(
    saved: Annotated[
        Path, Argument(metavar="SAVED", help="A file from train, encode --save or geovane.save.")
    ],
    table: options.Source,
    output: options.Output,
    layers: Annotated[
        list[str] | None,
        Option(
            "--layer", metavar="FILE", help="A raster that the model was fitted with. Repeat it for more."
        ),
    ] = None,
    level: Annotated[
        float, Option("--level", metavar="SHARE", help="The share of targets that intervals are to cover.")
    ] = 0.9,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    **reading: Any,
) -> None:
    """Add a saved model's predictions, or the features of saved encoders, to another table.

    CSV and Parquet are streamed, so they may be larger than memory.
    """
    from geovane import batch
    from geovane.cli.features import layer_files

    with progress_bar() as progress:
        written = batch.apply(
            saved,
            table,
            output,
            layers=layer_files(layers),
            level=level,
            scheduler=scheduler,
            n_jobs=jobs,
            progress=progress,
            **reading,
        )
    say_written(written, output)
