"""The one cross-validation loop."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from geovane._core.errors import RowCounts, holding_counts, warn_counts
from geovane._core.threads import thread_count
from geovane.validation.splits import Split, Splits

T = TypeVar("T")
Progress = Callable[[int, int], object]  # Called with the folds that are done, and the number in all.
NEVER_TESTED = -1


@dataclass(frozen=True)
class OutOfFold:
    """For each row, what was predicted while it was held out. A row tested twice keeps its last result."""

    predictions: np.ndarray  # (n, ...) floats, NaN for a row that was never tested.
    fold: np.ndarray  # (n,), or `NEVER_TESTED`.

    @property
    def tested(self) -> np.ndarray:
        return self.fold != NEVER_TESTED

    @classmethod
    def of(cls, results: Iterable[np.ndarray], splits: Splits, n: int) -> "OutOfFold":
        """From each fold's array, with a row for each of its test rows."""
        parts = [np.asarray(part) for part in results]
        predictions = np.full((n, *parts[0].shape[1:]), np.nan, np.result_type(np.float32, *parts))
        fold = np.full(n, NEVER_TESTED)
        for number, (part, (_, test)) in enumerate(zip(parts, splits, strict=True)):
            predictions[test], fold[test] = part, number
        return cls(predictions, fold)


def run_folds(
    work: Callable[[np.ndarray, np.ndarray], T] | list[Callable[[np.ndarray, np.ndarray], T]],
    splits: Splits,
    *,
    n_jobs: int | None = 1,
    progress: Progress | None = None,
) -> list[T]:
    """`work(train, test)` for each fold, in order. Several jobs run side by side in joblib's workers.

    `work` may be a list with a function for each fold. Each warning is issued once, after the last fold.
    A count of rows is the largest that any fold gave.
    """
    for train, test in splits:
        if not (len(train) and len(test)):
            raise ValueError(
                f"A fold has no rows to {'test' if len(train) else 'train on'}, once copies and "
                "groups are kept to one side. Use fewer folds, or a splitter that takes groups."
            )
    works = work if isinstance(work, list) else [work] * len(splits)
    jobs = (delayed(_run_quietly)(*job) for job in zip(works, splits, strict=True))
    workers = Parallel(thread_count(n_jobs), return_as="generator", max_nbytes=None)
    results, counts, others = [], RowCounts(), dict[str, Warning]()
    for result, counted, warned in workers(jobs):
        results.append(result)
        counts |= counted
        others |= {str(warning): warning for warning in warned}
        if progress:
            progress(len(results), len(splits))
    warn_counts(counts)
    for warning in others.values():
        warnings.warn(warning, stacklevel=3)
    return results


def out_of_fold(
    work: Callable[[np.ndarray, np.ndarray], np.ndarray],
    splits: Splits,
    n: int,
    *,
    n_jobs: int | None = 1,
    progress: Progress | None = None,
) -> OutOfFold:
    """`run_folds` on a table of `n` rows, for work that gives an array with a row for each test row."""
    return OutOfFold.of(run_folds(work, splits, n_jobs=n_jobs, progress=progress), splits, n)


def fit_and_predict(
    estimator: Any, X: Any, y: np.ndarray, classes: np.ndarray | None = None, **by_row: np.ndarray | None
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """The usual work of a fold: amounts, or a probability for each of the sorted `classes`.

    `by_row` are further arguments of `fit` with a value for each row, such as `sample_weight`.
    """
    given = {name: values for name, values in by_row.items() if values is not None}
    return partial(_fit_and_predict, estimator, X, np.asarray(y), classes, given)


def _fit_and_predict(
    estimator: Any,
    X: Any,
    y: np.ndarray,
    classes: np.ndarray | None,
    by_row: dict[str, np.ndarray],
    train: np.ndarray,
    test: np.ndarray,
) -> np.ndarray:
    seen = None if classes is None else np.unique(y[train])
    if seen is not None and len(seen) == 1:
        return np.tile(classes == seen[0], (len(test), 1)).astype(np.float64)
    with holding_counts() as in_training:
        settings = {name: values[train] for name, values in by_row.items()}
        model = clone(estimator).fit(_safe_indexing(X, train), y[train], **settings)
    with holding_counts() as in_test:
        predicted = (model.predict if classes is None else model.predict_proba)(_safe_indexing(X, test))
    warn_counts(in_training + in_test)
    if classes is None:
        return np.asarray(predicted).reshape(len(test))
    probabilities = np.zeros((len(test), len(classes)))
    probabilities[:, np.searchsorted(classes, model.classes_)] = predicted
    return probabilities


def _run_quietly(
    work: Callable[[np.ndarray, np.ndarray], T], split: Split
) -> tuple[T, RowCounts, list[Warning]]:
    with holding_counts() as counts, warnings.catch_warnings(record=True, action="always") as caught:
        result = work(*split)
    return result, counts, [one.message for one in caught or () if isinstance(one.message, Warning)]
