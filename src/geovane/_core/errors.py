"""The errors and warnings that users see, and checks of plain parameters."""

import difflib
import os
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, SupportsInt

_PACKAGE = os.path.dirname(os.path.dirname(__file__))


class GeovaneWarning(UserWarning):
    """Something in the data that geovane handled, and that its owner should know about."""


@dataclass(frozen=True)
class Cause:
    """Why rows were counted. Encoders that do different things about it still count the same rows."""

    text: str
    outcome: str = field(default="", compare=False)


# Join the counts of different rows, such as batches, with `+`, and two counts of the same rows with `|`.
RowCounts = Counter[Cause]


class CountWarning(GeovaneWarning):
    """A warning about some rows: how many, the end of a sentence that says why, and what became of them."""

    def __init__(self, count: int, cause: str, outcome: str = "") -> None:
        super().__init__(count, cause, outcome)
        self.count, self.cause = count, Cause(cause, outcome)

    def __str__(self) -> str:
        rows = "row" if self.count == 1 else "rows"
        return f"{self.count:,} {rows} {self.cause.text} {self.cause.outcome}".rstrip()


class RowError(ValueError):
    """A fault in one row, counted from 0. Code that works in batches adds its offset to `row`."""

    def __init__(self, row: SupportsInt, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = int(row), problem

    def __str__(self) -> str:
        return f"Row {self.row} {self.problem}"


_held: ContextVar[RowCounts | None] = ContextVar("held", default=None)


@contextmanager
def holding_counts() -> Iterator[RowCounts]:
    """Tally this thread's `CountWarning`s instead of issuing them. The block works on one set of rows.

    `warnings.catch_warnings` isn't safe in threads.
    """
    held = RowCounts()
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def warn_counts(counts: RowCounts) -> None:
    """Issue one warning for each cause."""
    for cause, count in counts.items():
        warn(CountWarning(count, cause.text, cause.outcome))


def warn(warning: GeovaneWarning) -> None:
    """Issue a warning from the first line outside geovane."""
    if isinstance(warning, CountWarning) and (held := _held.get()) is not None:
        held[warning.cause] = max(held[warning.cause], warning.count)
        return
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import in the block into one that names the extra to install."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs geovane's '{extra}' extra. In geovane's folder, run: pip install \".[{extra}]\""
        ) from error


def suggest(name: Any, known: Iterable[Any]) -> str:
    """A sentence that offers the nearest of the known names, or lists them."""
    names = {str(option).strip().lower(): repr(option) for option in known}
    nearest = difflib.get_close_matches(str(name).strip().lower(), names)
    if nearest:
        return f"Did you mean {' or '.join(names[option] for option in nearest)}?"
    shown = list(names.values())
    return f"Choose from {', '.join(shown[:30])}{', ...' if len(shown) > 30 else '.'}"


def check_choice(value: Any, name: str, choices: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}={value!r} is not known. {suggest(value, choices)}")
    return value


def check_whole(value: Any, name: str, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")
    return int(value)


def check_flag(value: Any, name: str) -> bool:
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_state(holds: Any, what: str) -> None:
    """Refuse fitted arrays that contradict each other, since kernels index them without checks."""
    if not holds:
        raise ValueError(f"The arrays of {what} don't fit together.")


def as_list(value: Any) -> list[Any]:
    """A parameter that may be one value or several, as a list."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
