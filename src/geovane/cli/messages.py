"""All that the command line prints: results, and errors, warnings and progress on standard error."""

import os
import re
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from geovane._core.errors import CountWarning, GeovaneWarning, RowCounts
from geovane.cli.stopping import stopping_cleanly

if TYPE_CHECKING:
    from geovane.batch import Written

_KEYWORDS = (
    "crs encoding sheet separator decimal target target_type groups time gap save "
    "log_target model block horizon scoring max_rows"
)
_OPTIONS = {keyword: f"--{keyword.replace('_', '-')}" for keyword in _KEYWORDS.split()}
_OPTIONS |= {"n_jobs": "--jobs", "sample_weight": "--weights"}
_LOCATION_OPTIONS = "--lat and --lon, --x and --y, or --geometry"


def reword(message: str) -> str:
    """A message of the library, with options in place of keywords.

    >>> reword("Pass crs='EPSG:4326', or choose one with location=.")
    'Pass --crs EPSG:4326, or choose one with --lat and --lon, --x and --y, or --geometry.'
    """

    def option(found: re.Match[str]) -> str:
        return _OPTIONS[found[1]] + ("" if found[2] is None else f" {shlex.quote(found[2])}")

    message = message.replace("as in location=('lon', 'lat')", "with location=")
    message = message.replace("as in geovane.load(path, layers=[raster])", "with --layer")
    message = re.sub(r"(?<![\w:])location=(?![\w('\[])", _LOCATION_OPTIONS, message)
    message = re.sub(r"^n_jobs\b", "--jobs", message)
    return re.sub(rf"(?<![\w'\":])({'|'.join(_OPTIONS)})=(?:'([^']*)')?", option, message)


def printable(text: object) -> str:
    r"""Text that can't send commands to a terminal, whatever file it came from.

    >>> print(printable("\x1b[2Jprice"))
    \x1b[2Jprice
    """
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda code: f"\\x{ord(code[0]):02x}", str(text))


def show(result: object) -> None:
    """Print a command's result, on standard output."""
    print(printable(result), flush=True)


def say(message: str) -> None:
    """Print a line about the work, on standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def say_written(written: "Written", output: str) -> None:
    rows, columns = (
        f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in zip(written[:2], ("row", "column"), strict=True)
    )
    say(f"Wrote {rows} to {output}, with {columns} added.")


@contextmanager
def speaking_plainly() -> Iterator[None]:
    """Turn the block's warnings into one line each, and its error into one message and an exit status."""
    try:
        with stopping_cleanly(), _warning_once():
            yield
    except Exception as error:
        if os.environ.get("GEOVANE_TRACEBACK"):
            raise
        say(f"Error: {_describe(error)}")
        sys.exit(1)


@contextmanager
def _warning_once() -> Iterator[None]:
    """Say each of any thread's warnings once. Counts of rows wait for the end, when the largest is known."""
    counts, said = RowCounts(), set()

    def report(warning: Warning | str) -> None:
        if isinstance(warning, CountWarning):
            counts[warning.cause] = max(counts[warning.cause], warning.count)
        elif (text := " ".join(str(warning).split())) not in said:
            said.add(text)
            say(f"Warning: {reword(text)}")

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: report(message)
        warnings.simplefilter("always", GeovaneWarning)
        try:
            yield
        finally:
            for cause, count in counts.items():
                report(str(CountWarning(count, cause.text, cause.outcome)))


@cache
def announce_compiling() -> None:
    """Say once why the first run is slow, should Numba have to compile."""
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                say("Compiling kernels for this machine. Later runs skip this.")

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Announcer())


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    """A function that shows a terminal what is being done, and how many are done of how many."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import progress as bars
    from rich.console import Console

    label = bars.TextColumn("{task.description}", markup=False)
    columns = label, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
    console = Console(stderr=True, markup=False, highlight=False)
    with bars.Progress(*columns, console=console, transient=True) as shown:

        def update(stage: str, done: int, total: int | None) -> None:
            if [task.description for task in shown.tasks] != [printable(stage)]:
                for task in shown.task_ids:
                    shown.remove_task(task)
                shown.add_task(printable(stage), total=total)
            shown.update(shown.task_ids[0], completed=done, total=total)

        yield update


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "There is not enough memory. Ask for fewer features, or fit on a sample and use geovane apply."
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return reword(str(error))
    return f"{type(error).__name__}: {error}\nSet GEOVANE_TRACEBACK=1 to see where this happened."
