"""The ways in which a model may be used, each as folds that test it so."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from geovane._core.errors import holding_counts
from geovane._core.inputs.reader import LocationReader
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import Target
from geovane.validation.forward_split import ForwardSplit
from geovane.validation.spatial_kfold import SpatialKFold
from geovane.validation.splits import Splits, read_splits, view_of
from geovane.validation.timeline import Timeline

NEAR, NEW, FUTURE = "near known places", "in new areas", "in the future"
MATCHED, GIVEN = "at the places to predict", "on the given folds"  # Either stands in for `NEW`.


@dataclass(frozen=True)
class Regime:
    """The arrays have an entry for each row of the table."""

    name: str
    description: str
    splits: Splits
    areas: np.ndarray  # Errors within a block go together, so a test counts them as one.
    observations: np.ndarray  # Copies share a number.

    def among(self, rows: np.ndarray) -> "Regime":
        """The same folds in a table of only these rows, without any fold that then has nothing to test."""
        position = np.full(len(self.areas), -1)
        position[rows] = np.arange(len(rows))
        moved = ((position[train], position[test]) for train, test in self.splits)
        splits = [(train[train >= 0], test[test >= 0]) for train, test in moved if (test >= 0).any()]
        return replace(self, splits=splits, areas=self.areas[rows], observations=self.observations[rows])


def make_regimes(
    X: Any,
    target: Target,
    cv: Any = 5,
    *,
    groups: Hashable = None,
    time: Hashable = None,
    gap: Any = 0,
    horizon: Any = None,
    location: Any = None,
    crs: Any = None,
    n_jobs: int | None = None,
) -> list[Regime]:
    """Random folds; then blocks, or whatever `cv` says; then, with `time`, forward folds.

    Rows with no target are in no fold. A `ForwardSplit` as `cv` gives the forward folds.
    """
    whole, known = Table(X).native, np.flatnonzero(target.known)
    n, place = len(target.values), {"location": location, "crs": crs}
    X = whole if len(known) == n else _safe_indexing(whole, known)
    view = view_of(X, target.take(known), groups=groups, **place)
    of_groups = "" if groups is None else f", with no {groups} on both sides"
    areas = cv if isinstance(cv, SpatialKFold) else SpatialKFold(int(cv) if isinstance(cv, Integral) else 5)
    areas = _filled(areas, **place, n_jobs=n_jobs)
    n_splits, described = areas.get_n_splits(), {}
    if not isinstance(cv, SpatialKFold | Integral) and view.group is not None:
        n_splits = areas.n_splits = min(n_splits, int(view.group.max()) + 1)

    with holding_counts():
        described[NEAR] = f"{n_splits} random folds", read_splits(n_splits, X, None, view, areas.random_state)
        blocks = SpatialKFold(n_splits, areas.block, **place, n_jobs=n_jobs).assign(X)
        if isinstance(cv, SpatialKFold | ForwardSplit | Integral):
            splits = read_splits(areas, X, None, view)
            if view.group is not None and areas.like is None:
                in_new_area = ~areas.assign(X, view.unit).strays
                splits = [(train, test[in_new_area[test]]) for train, test in splits]
            if areas.like is None:
                planar = LocationReader.fit(X, location, crs)[0].planar
                words = f"of {_side(blocks.block, planar)} blocks{', with a buffer' * bool(areas.buffer)}"
                described[NEW] = f"{n_splits} folds {words}", splits
            else:
                described[MATCHED] = f"{n_splits} folds matched to their distances", splits
        else:
            # The user's folds may be positions in the whole table.
            seen = view if len(known) == n else view_of(whole, target, groups=groups, **place)
            splits = read_splits(_checked(cv), whole, _labels(target), seen)
            splits = Regime(GIVEN, "", splits, np.empty(n), np.empty(n)).among(known).splits
            whose = f" of {type(cv).__name__}" * hasattr(cv, "split")
            described[GIVEN] = f"{len(splits)} fold{'s' * (len(splits) != 1)}{whose}", splits
    if time is not None:
        forward = cv if isinstance(cv, ForwardSplit) else ForwardSplit()
        forward = _filled(forward, time=time, horizon=horizon).set_params(gap=forward.gap or gap)
        if forward.areas is not None:
            forward.set_params(areas=_filled(forward.areas, **place))
        splits = read_splits(forward, X, None, view)
        described[FUTURE] = _describe_periods(forward, Table(X), splits), splits

    block, observation = np.full((2, n), -1)
    block[known], observation[known] = blocks.group, view.observation
    return [
        Regime(
            name, words + of_groups, [(known[a], known[b]) for a, b in splits if len(b)], block, observation
        )
        for name, (words, splits) in described.items()
    ]


def time_label(time: float, timeline: Timeline) -> str:
    """A time as a day of the calendar, or as the column's own number."""
    return str(np.datetime64(int(np.floor(time)), "D")) if timeline.dated else f"{time:.10g}"


def _filled(splitter: Any, **settings: Any) -> Any:
    """A copy with those of the settings that it leaves open."""
    unset = {key: value for key, value in settings.items() if getattr(splitter, key) is None}
    return clone(splitter).set_params(**unset)


def _checked(cv: Any) -> Any:
    if isinstance(cv, str | type) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise TypeError(f"cv must be a number of folds, a splitter or a list of (train, test), not {cv!r}.")
    return cv


def _labels(target: Target) -> np.ndarray:
    """For splitters that stratify, which take no gaps."""
    return np.nan_to_num(target.values, nan=np.nanmedian(target.values) if target.classes is None else 0)


def _side(block: Any, planar: bool) -> str:
    if planar:
        return f"{block:g}-unit"
    return f"{block:g} m" if block < 1000 else f"{block / 1000:,g} km"


def _describe_periods(cv: ForwardSplit, table: Table, splits: Splits) -> str:
    timeline = Timeline.of(table, cv.time)
    tested = timeline.read(table)[np.concatenate([test for _, test in splits])]
    if not len(tested):
        raise ValueError(
            f"The later rows by {cv.time!r} are all copies of earlier ones, so none can be tested."
        )
    first, last = (time_label(time, timeline) for time in (tested.min(), tested.max()))
    extras = ", in new areas" * (cv.areas is not None) + ", after a gap" * bool(cv.gap)
    return f"{cv.n_splits} period{'s' * (cv.n_splits != 1)} by {cv.time}, {first} to {last}{extras}"
