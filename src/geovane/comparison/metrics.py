"""Errors and other measures of held-out predictions."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import average_precision_score, get_scorer, get_scorer_names, roc_auc_score
from sklearn.utils import _safe_indexing

from geovane._core.errors import check_choice
from geovane.comparison.problem import Problem

# A class that no training row has gets no probability. This keeps its loss finite.
_LEAST_PROBABILITY = 1e-6
_MOST_RESCORINGS = 20


class HeldOut(NamedTuple):
    """Test rows, fold after fold. A row may come twice."""

    rows: np.ndarray
    fold: np.ndarray
    predictions: np.ndarray  # (n,) amounts, or (n, classes) probabilities.

    def take(self, chosen: np.ndarray) -> "HeldOut":
        return HeldOut(*(part[chosen] for part in self))

    def folds(self) -> list["HeldOut"]:
        return [self.take(self.fold == fold) for fold in np.unique(self.fold)]


class Metric:
    """RMSE or log loss, pooled over the rows by their weights."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @property
    def name(self) -> str:
        return "RMSE" if self.problem.target.classes is None else "log loss"

    def error(self, held: HeldOut) -> float:
        return float(self._of_mean(np.average(self._losses(held), weights=self._weights(held))))

    def jackknife(self, held: HeldOut, clusters: np.ndarray) -> np.ndarray:
        """The error without each of the clusters, which are numbered from 0."""
        weights = self._weights(held)
        sums, sizes = np.bincount(clusters, self._losses(held) * weights), np.bincount(clusters, weights)
        return self._of_mean((sums.sum() - sums) / (sizes.sum() - sizes))

    def residuals(self, held: HeldOut) -> np.ndarray:
        """Target - prediction, or the probability that went to wrong classes."""
        truth = self.problem.target.values[held.rows]
        if self.problem.target.classes is None:
            return truth - held.predictions
        return 1 - held.predictions[np.arange(len(truth)), truth.astype(np.int64)].astype(np.float64)

    def bias(self, held: HeldOut) -> float | None:
        """The mean prediction less the mean target; for two classes, of the second one's share."""
        if (classes := self.problem.target.classes) is not None and len(classes) > 2:
            return None
        predicted = held.predictions if classes is None else held.predictions[:, 1]
        return float(
            np.average(predicted - self.problem.target.values[held.rows], weights=self._weights(held))
        )

    def measures(self, held: HeldOut) -> dict[str, Any]:
        """The further fields of a `Score` that suit the target."""
        target, weights = self.problem.target, self._weights(held)
        truth = target.values[held.rows]
        if target.classes is None:
            variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
            found = {"skill": 1 - np.average(self._losses(held), weights=weights) / (variance or np.inf)}
            if self.problem.is_log:
                ratios = 10 ** np.minimum(held.predictions - truth, 30)
                median = np.quantile(np.abs(ratios - 1), 0.5, weights=weights, method="inverted_cdf")
                found["percentage_error"] = 100 * median
        else:
            found = {"skill": np.average(held.predictions.argmax(axis=1) == truth, weights=weights)}
            if len(target.classes) == 2:
                found |= self._rankings(held)
        return {name: float(value) for name, value in found.items()}

    def _rankings(self, held: HeldOut) -> dict[str, float]:
        """Means over the folds, since one fold's probabilities are not on another's scale."""
        truth = self.problem.target.values
        parts = [part for part in held.folds() if np.ptp(truth[part.rows])] or [held]
        if not np.ptp(truth[held.rows]):
            return {}
        return {
            name: np.average(
                [
                    score(truth[one.rows], one.predictions[:, 1], sample_weight=self._weights(one))
                    for one in parts
                ],
                weights=[self._weights(one).sum() for one in parts],
            )
            for name, score in (("auc", roc_auc_score), ("average_precision", average_precision_score))
        }

    def _weights(self, held: HeldOut) -> np.ndarray:
        weights = self.problem.weights
        return np.ones(len(held.rows)) if weights is None else weights[held.rows]

    def _losses(self, held: HeldOut) -> np.ndarray:
        residuals = self.residuals(held)
        if self.problem.target.classes is None:
            return residuals**2
        return -np.log(np.maximum(1 - residuals, _LEAST_PROBABILITY))

    def _of_mean(self, loss: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(loss, 0)) if self.problem.target.classes is None else loss


class ScorerMetric(Metric):
    """How far a scikit-learn scorer's mean over the folds falls short of a perfect prediction's score."""

    def __init__(self, problem: Problem, scoring: Any) -> None:
        super().__init__(problem)
        if not callable(scoring):
            check_choice(scoring, "scoring", get_scorer_names())
        self.scoring, self.scorer = scoring, get_scorer(scoring)
        target, rows = problem.target, np.arange(len(problem.table))
        truth = HeldOut(
            rows, np.zeros_like(rows), target.values if target.classes is None else target.columns()
        )
        try:
            self.perfect = round(self._score(truth), 9)
        except (ValueError, AttributeError, TypeError) as error:
            kind = "amounts" if target.classes is None else f"{len(target.classes)} classes"
            raise ValueError(f"scoring={scoring!r} can't score this target of {kind}: {error}") from error

    @property
    def name(self) -> str:
        function = getattr(self.scorer, "_score_func", self.scorer)
        name = self.scoring if isinstance(self.scoring, str) else getattr(function, "__name__", "score")
        return f"{self.perfect:g} - {name}" if self.perfect else name.removeprefix("neg_")

    def error(self, held: HeldOut) -> float:
        """NaN if the score is undefined, as AUC is for rows of one class."""
        parts = held.folds()
        scores = np.array([self._score_or_nan(part) for part in parts])
        if np.isnan(scores).any():
            return self.perfect - self._score_or_nan(held)
        return self.perfect - float(np.average(scores, weights=[self._weights(part).sum() for part in parts]))

    def jackknife(self, held: HeldOut, clusters: np.ndarray) -> np.ndarray:
        """Pooled over the folds, which has the same noise and takes a fraction of the scorer's calls."""
        merged = clusters % _MOST_RESCORINGS
        scores = [self._score_or_nan(held.take(merged != one)) for one in range(merged.max() + 1)]
        return self.perfect - np.array(scores)

    def _score_or_nan(self, held: HeldOut) -> float:
        try:
            with warnings.catch_warnings(action="ignore"):
                return self._score(held)
        except ValueError:
            return np.nan

    def _score(self, held: HeldOut) -> float:
        target, own = self.problem.target, callable(self.scoring)
        truth = target.values[held.rows]
        model: Any = _ReplayedRegressor(held.predictions)
        if target.classes is not None:
            # Scorers with names take 1 for the positive class. The user's own may name any label.
            classes = target.classes if own else np.arange(len(target.classes))
            model, truth = _ReplayedClassifier(held.predictions, classes), classes[truth.astype(np.int64)]
        X = _safe_indexing(self.problem.table.native, held.rows) if own else held.rows
        weighted = {} if self.problem.weights is None else {"sample_weight": self._weights(held)}
        return float(self.scorer(model, X, truth, **weighted))


class _ReplayedRegressor(RegressorMixin, BaseEstimator):
    """Gives a scorer the predictions that were made in the folds."""

    def __init__(self, predictions: np.ndarray) -> None:
        self.predictions = predictions

    def predict(self, X: Any) -> np.ndarray:
        return self.predictions


class _ReplayedClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, predictions: np.ndarray, classes: np.ndarray) -> None:
        self.predictions, self.classes, self.classes_ = predictions, classes, classes

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predictions.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.predictions
