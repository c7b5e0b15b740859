"""All that the command line prints: results, and errors, warnings and progress on standard error."""

import os
import re
import shlex
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from geovane._core.errors import CountWarning, GeovaneWarning, RowCounts

if TYPE_CHECKING:
    from rich.progress import Progress

    from geovane.batch import Written

_OPTIONS = {
    "crs": "--crs",
    "encoding": "--encoding",
    "sheet": "--sheet",
    "target_type": "--target-type",
    "n_jobs": "--jobs",
    "log_target": "--log-target",
    "model": "--model",
    "block": "--block",
    "separator": "--separator",
    "decimal": "--decimal",
    "target": "--target",
    "groups": "--groups",
    "time": "--time",
    "gap": "--gap",
    "save": "--save",
}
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
        with _stopping_cleanly(), _warning_once():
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


def progress() -> "Progress":
    """Bars that show on a terminal only, and leave no trace."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False)
    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    """A function that shows what is being done, and how many are done of how many."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    with progress() as bars:
        tasks: dict[str, Any] = {}

        def update(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                for task in tasks.values():
                    bars.remove_task(task)
                tasks.clear()
                tasks[stage] = bars.add_task(printable(stage), total=total)
            bars.update(tasks[stage], completed=done)

        yield update


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "There is not enough memory. Ask for fewer features, or fit on a sample and use geovane apply."
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return reword(str(error))
    return f"{type(error).__name__}: {error}\nSet GEOVANE_TRACEBACK=1 to see where this happened."


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Let `kill` and a closed terminal unwind the stack as Ctrl-C does, so that drafts are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(number: int, _: object) -> None:
        raise _Stopped(128 + number)

    def stop_again(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised inside a finalizer or a callback from C, of which Numba has many."""
        if isinstance(lost.exc_value, _Stopped):
            threading.Timer(0.001, signal.raise_signal, [lost.exc_value.args[0] - 128]).start()
        else:
            hook(lost)

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # nohup, for one, asks that a signal be ignored.
    before = {one: signal.signal(one, stop) for one in numbers if signal.getsignal(one) != signal.SIG_IGN}
    hook, sys.unraisablehook = sys.unraisablehook, stop_again
    try:
        yield
    finally:
        sys.unraisablehook = hook
        for number, handler in before.items():
            signal.signal(number, handler)


class _Stopped(SystemExit):
    """The command got a signal."""
