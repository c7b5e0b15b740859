"""The `geovane` command. Each command imports the library when it runs, so that `--help` answers at once."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from geovane import __version__
from geovane.cli import landcover
from geovane.cli.apply import apply
from geovane.cli.compile import compile_kernels
from geovane.cli.encode import encode, encoders
from geovane.cli.evaluate import evaluate
from geovane.cli.map import map_command
from geovane.cli.messages import announce_compiling, speaking_plainly
from geovane.cli.startup import hurry, start_compiling
from geovane.cli.train import train

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(train)
app.command()(apply)
app.command()(encode)
app.command()(evaluate)
app.command("map")(map_command)
app.command()(encoders)
app.command("compile")(compile_kernels)
app.add_typer(landcover.app, name="landcover")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"geovane {__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Machine-learning features from places, shapes and their surroundings."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    if own_process := arguments is None:
        hurry()
    arguments = sys.argv[1:] if arguments is None else arguments
    with speaking_plainly():
        if len(arguments) > 1 and not {"-h", "--help"}.intersection(arguments):
            if own_process and arguments[0] in ("encode", "evaluate", "train"):
                start_compiling()
            announce_compiling()  # It imports Numba, which help can't wait for.
        app(arguments, prog_name="geovane")
