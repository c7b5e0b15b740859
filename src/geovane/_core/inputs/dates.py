"""Columns of dates, however they are typed or written."""

import re
from collections.abc import Callable, Hashable

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from geovane._core.errors import RowError
from geovane._core.inputs.table import Table

_DAY = 86_400
_YEAR_FIRST = re.compile(r"\d{4}([-/])\d\d?\1\d\d?\b|\d{4}-\d\d-\d\dT|\d{8}T")
_YEAR_LAST = re.compile(r"^(\d\d?)([-/.])(\d\d?)\2(\d{4})\b")
_ZONE = re.compile(r"(:\d\d(?:\.\d+)?)\s*(?:Z|UTC|[-+]\d\d(?::?\d\d)?)$")

# From seconds since 1970, which began on a Thursday.
DATE_PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "days": lambda seconds: seconds / _DAY,
    "month": lambda seconds: seconds.astype("M8[s]").astype("M8[M]").astype(np.int64) % 12 + 1,
    "weekday": lambda seconds: (seconds // _DAY + 3) % 7,
    "hour": lambda seconds: seconds % _DAY / 3600,
}


def is_typed_date(table: Table, name: Hashable) -> bool:
    return table.is_frame and nw.from_native(table.column(name), series_only=True).dtype in (
        nw.Datetime,
        nw.Date,
    )


def are_dates(texts: list[str]) -> bool:
    """Whether nearly all are written as dates. The others are then mistakes to point out."""
    some = texts[:1000]
    return sum(bool(_YEAR_FIRST.match(text) or _YEAR_LAST.match(text)) for text in some) > 0.9 * len(some)


def date_order(texts: list[str]) -> str | None:
    """Whether the "day" or the "month" comes first in 01/02/2024, as the other dates show, if they do."""
    found = [match for text in texts if (match := _YEAR_LAST.match(text))]
    if any(int(match[1]) > 12 or match[2] == "." for match in found):
        return "day"
    return "month" if not found or any(int(match[3]) > 12 for match in found) else None


def day_comes_first(table: Table, name: Hashable) -> bool:
    texts = [] if is_typed_date(table, name) else table.categories(name)[1]
    if (order := date_order(texts)) is None:
        raise ValueError(
            f"In column {name!r}, dates such as {texts[0]!r} could have the day or the month first. "
            "Write them as 2024-12-31, or leave the column out."
        )
    return order == "day"


def date_parts(table: Table, name: Hashable, day_first: bool, parts: tuple[str, ...]) -> np.ndarray:
    """Parts of each date by its own clock, since a model wants the local hour. Gaps give NaN."""
    if is_typed_date(table, name):
        column = nw.from_native(table.column(name), series_only=True)
        zoned = getattr(column.dtype, "time_zone", None)
        dates = (column.dt.replace_time_zone(None) if zoned else column.cast(nw.Datetime("us"))).to_numpy()
    else:
        dates = _parse(table, name, day_first)
    dates = dates.astype("M8[s]")
    missing = np.isnat(dates)
    seconds = np.where(missing, 0, dates.astype(np.int64))
    return np.where(missing, np.nan, [DATE_PARTS[part](seconds) for part in parts])


def _parse(table: Table, name: Hashable, day_first: bool) -> np.ndarray:
    codes, texts = table.categories(name)
    order = r"\4-\3-\1" if day_first else r"\4-\1-\3"
    tidy = [_ZONE.sub(r"\1", _YEAR_LAST.sub(order, text)) for text in texts]
    dates = pd.to_datetime([*tidy, None], format="mixed", utc=True, errors="coerce").tz_localize(None)
    if len(unread := np.flatnonzero(dates[:-1].isna())):
        raise RowError(
            np.argmax(codes == unread[0]),
            f"has {texts[unread[0]]!r} in column {name!r}. Write a date as 2024-12-31, or nothing.",
        )
    return dates.to_numpy()[codes]
