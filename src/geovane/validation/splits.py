"""Any `cv=` as folds in which copies and groups never straddle."""

import warnings
from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np

from geovane._core.errors import holding_counts
from geovane._core.inputs.reader import LocationReader
from geovane._core.inputs.target import Target
from geovane.validation.training import Training
from geovane.validation.viewpoint import Viewpoint

Split = tuple[np.ndarray, np.ndarray]  # The positions of the training rows, and of the test rows.
Splits = list[Split]


def view_of(
    X: Any, target: Target, *, groups: Hashable = None, location: Any = None, crs: Any = None
) -> Viewpoint:
    """Each row's observation and group, for a caller that has no `Training` of its own."""
    with holding_counts():
        return Training.of(*LocationReader.fit(X, location, crs), target, groups=groups).view


def read_splits(cv: Any, X: Any, y: Any, view: Viewpoint, random_state: Any = 0) -> Splits:
    """The folds that `cv=` asks for, in which no training row has a copy or a group among the test rows.

    A number gives shuffled folds. `view` is that of the table's own rows. If a splitter tests every row once,
    copies and groups move to one row's fold. Otherwise, as in time, rows never change sides, and those that
    would straddle are left out.
    """
    # Importing these takes half a second, which an encoder with no `cv` shouldn't cost.
    from sklearn.model_selection import KFold, check_cv

    rows = np.arange(len(view))
    # Rows that take no part in fitting are units of their own.
    idle = view.row != rows
    units, unit = np.unique(np.where(idle, 3 * len(rows) - rows, view.unit), return_inverse=True)
    observation = np.where(idle, rows, view.observation)
    if isinstance(cv, Integral):
        if int(cv) > len(units):
            raise ValueError(
                f"cv={cv} needs as many {'distinct rows' if view.group is None else 'groups'}, but there are "
                f"{len(units)}. Use fewer folds."
            )
        folds = KFold(cv, shuffle=True, random_state=random_state).split(units)
        splits: Any = [(rows[~held], rows[held]) for held in (np.isin(unit, test) for _, test in folds)]
    else:
        splits = _ask(check_cv(cv), X, y, unit, view.group is not None)
    masks = [(_mask(train, len(rows)), _mask(test, len(rows))) for train, test in splits]
    is_partition = np.all(sum(test.astype(np.int32) for _, test in masks) == 1)
    leader = observation
    if is_partition and view.group is not None:
        # Any member will do but the first, which an unshuffled splitter would put in its first fold.
        member, shuffled = np.empty(len(units), np.int64), np.random.default_rng(0).permutation(rows)
        member[unit[shuffled]] = shuffled
        leader = member[unit][observation]
    purged = []
    for train, test in masks:
        if is_partition:
            trained, tested = train | (test & train[leader]), test[leader]
        else:
            trained, tested = train & train[leader], test & test[leader]
        purged.append((rows[trained & ~_mask(unit[tested], len(units))[unit]], rows[tested]))
    return purged


def _ask(splitter: Any, X: Any, y: Any, unit: np.ndarray, has_groups: bool) -> Splits:
    if not has_groups:
        return list(splitter.split(X, y))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        return list(splitter.split(X, y, unit))


def _mask(chosen: np.ndarray, n: int) -> np.ndarray:
    mask = np.zeros(n, bool)
    mask[chosen] = True
    return mask
