"""Columns of dates, however they are typed or written.

Python reads ISO 8601, and dateutil every other spelling of a day. The time of day is split off first, since
a million timestamps hold only a few thousand days, and dateutil reads GMT+2 as two hours behind.
"""

import re
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from dateutil import parser

from geovane._core.errors import RowError
from geovane._core.inputs.gaps import is_gap
from geovane._core.inputs.table import Table

_DAY = 86_400
_EPOCH = datetime(1970, 1, 1).toordinal()
_CLOCK = re.compile(
    r"(?:T|[ ,:_]+|^)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:([AaPp])\.?[Mm]\.?)?"
    r" ?(?:Z|[A-Z]{2,4}T|[A-Z]{1,2}T|UTC)? ?(?:([-+])(\d\d?):?(\d\d)?)?(?: \(.*\)|\[.*\])?(?= |$)"
)
_RANGE_END = re.compile(r"(?<=^\d{4})(-\d\d[^/]*)?/(?(1).*|\d{4})$")
_YEAR_LAST = re.compile(r"(?:[^\W\d]+\W+)?(\d\d?)([-/. ]) ?(\d\d?)\2 ?(?:\d\d){1,2}(?!\d)")
_YEAR_FIRST = re.compile(r"\d{4}([-/.年]) ?\d\d?(\1|月) ?\d|(19|20)\d\d(-\d\d$|-W\d|\d{4}T)")
_NAMED_MONTH = re.compile(r"[^\W\d_]{3}")

# From seconds since 1970, which began on a Thursday.
DATE_PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "days": lambda seconds: seconds / _DAY,
    "month": lambda seconds: seconds.astype("M8[s]").astype("M8[M]").astype(np.int64) % 12 + 1,
    "weekday": lambda seconds: (seconds // _DAY + 3) % 7,
    "hour": lambda seconds: seconds % _DAY / 3600,
}


class _Calendar(parser.parserinfo):
    """Months in English, German, French, Spanish, Portuguese, Italian and Dutch."""

    JUMP = [*parser.parserinfo.JUMP, "de"]  # noqa: RUF012
    MONTHS = [  # noqa: RUF012
        tuple(names.split())
        for names in (
            "jan january januar janv janvier ene enero janeiro gen gennaio januari",
            "feb february februar févr février febrero fev fevereiro febbraio februari",
            "mar march mär mrz märz mars marzo março mrt maart",
            "apr april avr avril abr abril aprile",
            "may mai mayo maio mag maggio mei",
            "jun june juni juin junio junho giu giugno",
            "jul july juli juil juillet julio julho lug luglio",
            "aug august août ago agosto augustus",
            "sep sept september septembre septiembre set setembro settembre",
            "oct october okt oktober octobre octubre out outubro ott ottobre",
            "nov november novembre noviembre novembro",
            "dec december dez dezember déc décembre dic diciembre dezembro dicembre",
        )
    ]

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """Two digits mean 1950 to 2049. dateutil's own window moves with today's date."""
        return year if century_specified or year >= 100 else year + (2000 if year < 50 else 1900)


_PARSER = parser.parser(_Calendar())


class Dates(NamedTuple):
    """One date for each row."""

    clock: np.ndarray  # Seconds since 1970 by the date's own clock; NaN for gaps and for odd cells.
    offset: np.ndarray | float  # Seconds that this clock is ahead of UTC; 0 where no zone is given.
    odd: np.ndarray  # Which cells are neither a date nor a gap.

    def parts(self, names: Iterable[str]) -> np.ndarray:
        """A (parts, rows) array, by each date's own clock, since a model wants the local hour."""
        missing = np.isnan(self.clock)
        seconds = np.floor(np.where(missing, 0, self.clock)).astype(np.int64)
        return np.where(missing, np.nan, [DATE_PARTS[name](seconds) for name in names])


def is_typed_date(table: Table, name: Hashable) -> bool:
    column = table.column(name)
    if kind := getattr(getattr(column, "dtype", None), "kind", None):
        return kind == "M"
    return nw.from_native(column, series_only=True).dtype in (nw.Datetime, nw.Date)


def are_dates(texts: list[str]) -> bool:
    """Whether nine in ten of those that aren't gaps are written as dates, in either order."""
    some = [text for text in texts[:: len(texts) // 200 + 1] if not is_gap(text)]
    return sum(map(_is_date, some)) >= 0.9 * len(some) > 0


def _is_date(text: str) -> bool:
    """dateutil alone would also take 12.5, 3-4 or 2019 for a date."""
    shaped = _YEAR_FIRST.match(text) or _YEAR_LAST.match(text) or _NAMED_MONTH.search(text)
    return bool(shaped) and len(text) < 80 and any(not np.isnan(_read(text, way)[0]) for way in (True, False))


def date_order(texts: Iterable[str]) -> str | None:
    """What comes first in these dates: "day", "month", or "any" if it doesn't matter; None if unclear."""
    found = [(int(match[1]), match[2], int(match[3])) for text in texts if (match := _YEAR_LAST.match(text))]
    if any(12 < first <= 31 for first, _, _ in found):
        return "day"
    if any(12 < second <= 31 for _, _, second in found):
        return "month"
    if any(mark == "." for _, mark, _ in found):
        return "day"
    return "any" if all(first == second or max(first, second) > 31 for first, _, second in found) else None


def day_comes_first(table: Table, name: Hashable) -> bool | None:
    """What to keep at fit, and to give `read_dates` from then on. None if the dates show no order."""
    order = None if is_typed_date(table, name) else date_order(table.categories(name)[1])
    return order == "day" if order in ("day", "month") else None


def read_dates(table: Table, name: Hashable, day_first: bool | None) -> Dates:
    """A column of dates or of text. A date that `day_first` leaves open, or that defies it, is an error."""
    if is_typed_date(table, name):
        return _typed(table, name)
    codes, texts = table.categories(name)
    clock, offset = np.array([*(_read(text, day_first) for text in texts), (np.nan, 0)]).T
    odd = np.zeros(len(clock), bool)
    for at in np.flatnonzero(np.isnan(clock[:-1])):
        odd[at] = not is_gap(texts[at])
        if _YEAR_LAST.match(texts[at]) and _is_date(texts[at]):
            problem = "which could have the day or the month first"
            if day_first is not None:
                problem = f"but its other dates have the {'day' if day_first else 'month'} first"
            raise RowError(
                np.argmax(codes == at),
                f"has {texts[at]!r} in column {name!r}, {problem}. Write it as 2024-12-31.",
            )
    return Dates(clock[codes], offset[codes], odd[codes])


def instants(table: Table, name: Hashable, day_first: bool | None) -> np.ndarray:
    """Days since 1970 in UTC, as float64 with NaN for gaps. A cell that is no date is an error."""
    dates = read_dates(table, name, day_first)
    if dates.odd.any():
        row = int(np.argmax(dates.odd))
        cell = np.asarray(table.column(name), object)[row]
        raise RowError(row, f"has {cell!r:.80} in column {name!r}. Write a date as 2024-12-31, or nothing.")
    return (dates.clock - dates.offset) / _DAY


def _typed(table: Table, name: Hashable) -> Dates:
    column, odd = table.column(name), np.zeros(len(table), bool)
    if isinstance(getattr(column, "dtype", None), np.dtype):
        return Dates(_seconds(np.asarray(column)), 0.0, odd)
    column = nw.from_native(column, series_only=True)
    if not getattr(column.dtype, "time_zone", None):
        return Dates(_seconds(column.cast(nw.Datetime("us")).to_numpy()), 0.0, odd)
    clock, utc = (
        _seconds(zoned.dt.replace_time_zone(None).to_numpy())
        for zoned in (column, column.dt.convert_time_zone("UTC"))
    )
    return Dates(clock, clock - utc, odd)


def _seconds(dates: np.ndarray) -> np.ndarray:
    return (dates.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _read(text: str, day_first: bool | None) -> tuple[float, float]:
    """Seconds since 1970 by a date's own clock, or NaN, and that clock's offset. A range gives its start."""
    if text[4:5] in "-/" and "/" in text:
        text = _RANGE_END.sub(r"\1", text)
    with suppress(ValueError):
        date = datetime.fromisoformat(text)
        seconds = (date.hour * 60 + date.minute) * 60 + date.second + date.microsecond / 1e6
        offset = date.utcoffset()
        return (date.toordinal() - _EPOCH) * _DAY + seconds, offset.total_seconds() if offset else 0
    clock = _CLOCK.search(text)
    if clock is None:
        return _midnight(text, day_first), 0
    hour, minute, second, half, sign, zone_hours, zone_minutes = clock.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half in "Pp")
    if hours > 24 or int(minute) > 59:
        return np.nan, 0
    midnight = _midnight(text[: clock.start()] + text[clock.end() :], day_first)
    zone = (int(zone_hours) * 60 + int(zone_minutes)) * (-60 if sign == "-" else 60)
    return midnight + (hours * 60 + int(minute)) * 60 + float(second), zone


@lru_cache(maxsize=2**15)
def _midnight(text: str, day_first: bool | None) -> float:
    text = re.sub("[年月日]", " ", text).strip()
    numbers = _YEAR_LAST.match(text)
    if numbers and day_first is None:
        if (order := date_order([text])) is None:
            return np.nan
        day_first = order == "day"
    # dateutil takes the order only as a hint, and would apply it to dates that start with the year too.
    if numbers and int(numbers[3 if day_first else 1]) > 12:
        return np.nan
    try:
        date = _PARSER.parse(text, datetime(1, 1, 1), dayfirst=bool(numbers and day_first), ignoretz=True)
    except (ValueError, OverflowError):
        return np.nan
    # Without a year, the default's shows. A time of day that is left was made from something else.
    return (date.toordinal() - _EPOCH) * _DAY if date.year > 999 and not date.hour + date.minute else np.nan
