"""`geovane apply`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from geovane.cli import options
from geovane.cli.messages import progress_bar, say_written


@options.reads_table
def apply(
    saved: Annotated[
        Path, Argument(metavar="SAVED", help="A file from train, encode --save or geovane.save.")
    ],
    table: options.Source,
    output: options.Output,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    **reading: Any,
) -> None:
    """Add a saved model's predictions, or the features of saved encoders, to another table.

    CSV and Parquet are streamed, so they may be larger than memory.
    """
    from geovane import batch

    with progress_bar() as progress:
        written = batch.apply(
            saved, table, output, scheduler=scheduler, n_jobs=jobs, progress=progress, **reading
        )
    say_written(written, output)
