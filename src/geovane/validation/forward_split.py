"""The splitter in time."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator

from geovane._core.catalogue import saved
from geovane._core.errors import check_whole, holding_counts
from geovane._core.inputs.dates import are_dates, is_typed_date
from geovane._core.inputs.table import Table
from geovane._core.typing import Column, Duration, TableLike
from geovane.validation.blocks import balanced_folds, group_numbers
from geovane.validation.recognition import read_times
from geovane.validation.spatial_kfold import SpatialKFold
from geovane.validation.splits import Split
from geovane.validation.timeline import Timeline
from geovane.validation.viewpoint import known_before

_PAUSE = 0.25  # A stretch with no rows is a break between seasons if it is this share of a period.
_GROUP_SHARES = 3


@saved("forward-split")
class ForwardSplit(BaseEstimator, BaseCrossValidator):
    """Folds that train on the past and test on the period that follows, in rows of any order.

    Each fold trains on all rows before its period. Rows of one date stay together, and rows with no date are
    left out. The earliest rows are never tested, so use `cross_val_score`, not `cross_val_predict`.

    Parameters
    ----------
    n_splits : int, default=3
        The number of periods to test.
    time : str, optional
        A column of X with dates, timestamps or numbers such as years. By default, its one column of dates.
    horizon : str, timedelta or float, optional
        The length of a period, such as "1 year". Periods are counted back from the last date, and skip
        stretches with no rows. By default, the rows are cut into `n_splits + 1` parts of about one size,
        at breaks between seasons where there are any.
    gap : str, timedelta or float, default=0
        How long a target takes to become known. Rows this shortly before a period are left out of its
        training. A number is in days, or in the column's own unit if that holds numbers.
    areas : SpatialKFold, optional
        Test on new areas as well: each period is split by these folds, and trains on the past of the others.

    See Also
    --------
    SpatialKFold : Folds that hold out areas.

    Notes
    -----
    This is rolling-origin evaluation with an expanding window.

    Examples
    --------
    >>> sales = pd.DataFrame({"year": [2022, 2020, 2021, 2021]})
    >>> [(train.tolist(), test.tolist()) for train, test in ForwardSplit(2, "year").split(sales)]
    [([1], [2, 3]), ([1, 2, 3], [0])]
    """

    def __init__(
        self,
        n_splits: int = 3,
        time: Hashable = None,
        horizon: Duration | None = None,
        gap: Duration = 0,
        *,
        areas: SpatialKFold | None = None,
    ) -> None:
        self.n_splits = n_splits
        self.time = time
        self.horizon = horizon
        self.gap = gap
        self.areas = areas

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds. With `areas` it needs X, since an area may have no rows in a period."""
        periods = check_whole(self.n_splits, "n_splits", 1, 10_000)
        if self.areas is None:
            return periods
        if X is None:
            return periods * self.areas.get_n_splits()
        with holding_counts():
            return sum(1 for _ in self.split(X, y, groups))

    def split(self, X: TableLike, y: Any = None, groups: "Column | None" = None) -> Iterator[Split]:
        """The positions of each fold's training rows and test rows, from the earliest period to the latest.

        With `groups`, one label for each row, no group is on both sides. Of the groups that have rows both
        before a period and in it, a third is tested and the rest is trained on.
        """
        table = Table(X)
        timeline = Timeline.of(table, only_date_column(table) if self.time is None else self.time)
        times, gap = read_times(timeline, table), timeline.duration(self.gap, "gap")
        assert times is not None
        if not isinstance(self.areas, SpatialKFold | None):
            raise TypeError(f"areas must be a SpatialKFold, not {self.areas!r}.")
        areas = None if self.areas is None else list(self.areas.split(X, y, groups))
        starts = self._starts(times[~np.isnan(times)], timeline)
        for number, (start, stop) in enumerate(zip(starts, [*starts[1:], np.inf], strict=True)):
            past, period = times < known_before(start, gap), (times >= start) & (times < stop)
            if not past.any():
                raise ValueError(f"gap={self.gap!r} leaves fold {number} no rows to train on. Shorten it.")
            if areas is not None:
                pairs = ((train[past[train]], test[period[test]]) for train, test in areas)
                yield from ((train, test) for train, test in pairs if len(train) and len(test))
            elif groups is not None:
                yield _between_groups(past, period, group_numbers(groups, len(table)), number)
            else:
                yield np.flatnonzero(past), np.flatnonzero(period)

    def _starts(self, times: np.ndarray, timeline: Timeline) -> list[float]:
        """The first time in each period."""
        periods = check_whole(self.n_splits, "n_splits", 1, 10_000)
        dates, sizes = np.unique(times, return_counts=True)
        if len(dates) <= periods:
            raise ValueError(
                f"n_splits={periods} needs {periods + 1} different times, but column {timeline.column!r} has "
                f"{len(dates)}. Use fewer folds."
            )
        if self.horizon is None:
            return dates[_even_cuts(dates, sizes, periods)].tolist()
        horizon, starts = timeline.duration(self.horizon, "horizon"), [len(dates)]
        if not horizon:
            raise ValueError("horizon must be above 0.")
        # A date stands for the step around it, so a year holds twelve monthly dates, whatever their lengths.
        reach = horizon - min(np.diff(dates).min(), horizon) / 2
        for _ in range(periods):
            starts.append(int(np.searchsorted(dates, dates[starts[-1] - 1] - reach)))
            if not starts[-1]:
                raise ValueError(
                    f"{periods} periods of horizon={self.horizon!r} leave no earlier rows to train on. "
                    "Give a shorter horizon, or fewer folds."
                )
        return dates[starts[:0:-1]].tolist()


def date_columns(table: Table) -> list[Hashable]:
    """The columns that hold dates, typed or written."""

    def holds_dates(name: Hashable) -> bool:
        if table.is_numeric(name) or table.declares_geometry(name):
            return False
        if is_typed_date(table, name):
            return True
        values = pd.Series(np.asarray(table.column(name))[:: len(table) // 5000 + 1]).dropna()
        return are_dates(values.astype(str).str.strip().unique().tolist())

    return list(filter(holds_dates, table.names))


def only_date_column(table: Table) -> Hashable:
    found = date_columns(table)
    if len(found) > 1:
        raise ValueError(f"Found several columns of dates: {', '.join(map(repr, found))}. Name one in time=.")
    if not found:
        raise ValueError("Found no column of dates. Name the column that orders the rows in time=.")
    return found[0]


def _even_cuts(dates: np.ndarray, sizes: np.ndarray, periods: int) -> list[int]:
    """The position in `dates` at which each period starts."""
    before, pauses = (np.cumsum(sizes) - sizes) / sizes.sum(), np.diff(dates, prepend=dates[0])
    is_break = (pauses > _PAUSE * np.ptp(dates) / (periods + 1)) & (pauses > 2 * np.median(pauses[1:]))
    cuts = [0]
    for period in range(1, periods + 1):
        allowed = np.arange(cuts[-1] + 1, len(dates) - periods + period)
        off = np.abs(before[allowed] * (periods + 1) - period)
        cuts.append(int(allowed[np.argmin(off - (is_break[allowed] & (off <= 0.5)))]))
    return cuts[1:]


def _between_groups(past: np.ndarray, period: np.ndarray, group: np.ndarray, number: int) -> Split:
    """The rows of the past and of the period, without the groups that are given to the other."""
    in_past, in_period = (np.bincount(group[rows], minlength=group.max() + 1) for rows in (past, period))
    both, tested = np.flatnonzero(in_past * in_period), (in_period > 0) & (in_past == 0)
    if len(both) > 1:
        shares = min(_GROUP_SHARES, len(both))
        share = balanced_folds(in_period[both], shares, np.random.RandomState(0))
        tested[both[share == number % shares]] = True
    elif not tested.any():
        tested[both] = True
    if not (train := past & ~tested[group]).any():
        raise ValueError(f"Fold {number} has one group only, so it can't be tested on another. Drop groups.")
    return np.flatnonzero(train), np.flatnonzero(period & tested[group])
