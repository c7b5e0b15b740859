"""The small models that vote on a place's class, each from some columns of its features.

Their settings were chosen on buffered blocks of Malta, Aachen and Raleigh; see the manual's "Measured".
"""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane._core.threads import thread_count
from geovane.models.trees import Trees

_MOST_ROWS_TO_A_TREE = 20_000  # Leaves grow with the data beyond this, which bounds the size of the model.
_SCALE_FLOOR = 0.1  # Without it, a class of objects that is seldom seen would identify one place.
_DISCRIMINANT_RIDGE = 8.0


@saved("linear-voter")
@dataclass(frozen=True, eq=False)
class LinearVoter:
    columns: np.ndarray
    coef: np.ndarray  # (classes, columns)
    intercept: np.ndarray

    def __post_init__(self) -> None:
        check_state(self.coef.shape == (*self.intercept.shape, *self.columns.shape), "a linear model")

    @property
    def n_classes(self) -> int:
        return len(self.intercept)

    def vote(self, features: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Log probabilities, with a floor that keeps one voter from vetoing a class."""
        # Unlike BLAS, einsum gives a row the same digits in a batch of any size.
        scores = np.einsum("ij,kj->ik", features.take(self.columns, axis=1), self.coef) + self.intercept
        return np.log(softmax(scores, axis=1) + 0.003)


@saved("forest-voter")
@dataclass(frozen=True, eq=False)
class ForestVoter:
    columns: np.ndarray
    trees: Trees

    def __post_init__(self) -> None:
        check_state(self.columns.shape == (self.trees.n_features,), "a forest")

    @property
    def n_classes(self) -> int:
        return len(self.trees.baseline)

    def vote(self, features: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return np.log(self.trees.predict(features.take(self.columns, axis=1), n_jobs) + 0.01)


Voter = LinearVoter | ForestVoter


class Examples(NamedTuple):
    """Training rows, with classes numbered from 0 and declustering weights."""

    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    n_trees: int
    random_state: Any
    n_jobs: int | None


def fit_forest(examples: Examples, columns: np.ndarray, *, smooth: bool) -> ForestVoter:
    """Extra trees. Smooth ones are declustered and have larger leaves, so that they memorise fewer places."""
    from sklearn.ensemble import ExtraTreesClassifier

    forest = ExtraTreesClassifier(
        examples.n_trees,
        max_features=0.1 if smooth else "sqrt",
        min_samples_leaf=(3 if smooth and len(examples.labels) > 100 else 1)
        + len(examples.labels) // _MOST_ROWS_TO_A_TREE,
        random_state=examples.random_state,
        n_jobs=thread_count(examples.n_jobs),
    )
    features = np.asfortranarray(examples.features[:, columns])
    return ForestVoter(
        columns, Trees.of(forest.fit(features, examples.labels, examples.weights if smooth else None))
    )


def fit_logistic(examples: Examples, columns: np.ndarray, emphasis: np.ndarray, C: float) -> LinearVoter:
    """A logistic regression. A column's coefficient is shrunk less the more `emphasis` it has."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    features, mean, scale = _standardised(examples.features, columns, emphasis)
    # One thread gives the same sums on every run. The last digits of the optimum change no class.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=C, max_iter=60).fit(features, examples.labels, examples.weights)
    coef, intercept = model.coef_, model.intercept_
    if len(coef) == 1:  # With two classes, scikit-learn gives only the second's.
        coef, intercept = np.vstack([0 * coef, coef]), np.append(0.0, intercept)
    return _unscaled(columns, coef, intercept, mean, scale)


def fit_discriminant(examples: Examples, columns: np.ndarray, emphasis: np.ndarray) -> LinearVoter:
    """Regularised linear discriminant analysis, with equal priors.

    It goes by each class's mean, so unlike the others it doesn't draw a tight border round a class that was
    seen in few patches.
    """
    features, mean, scale = _standardised(examples.features, columns, emphasis)
    labels, weights = examples.labels, examples.weights
    members = [labels == label for label in range(labels.max() + 1)]
    means = np.array([np.average(features[own], axis=0, weights=weights[own]) for own in members])
    features -= means.astype(np.float32)[labels]
    features *= np.sqrt(weights / weights.sum())[:, None]
    with threadpool_limits(1):
        covariance = features.T @ features + _DISCRIMINANT_RIDGE * np.eye(len(columns))
        coef = solve(covariance, means.T, assume_a="pos").T
    return _unscaled(columns, coef, -(coef * means).sum(axis=1) / 2, mean, scale)


def _standardised(
    features: np.ndarray, columns: np.ndarray, emphasis: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    features = features.take(columns, axis=1)
    mean = features.mean(axis=0, dtype=float)
    features -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", features, features, dtype=float) / len(features))
    scale = (spread + _SCALE_FLOOR) / emphasis[columns]
    features /= scale
    return features, mean, scale


def _unscaled(
    columns: np.ndarray, coef: np.ndarray, intercept: np.ndarray, mean: np.ndarray, scale: np.ndarray
) -> LinearVoter:
    # In the order that a saved file gives back, so that sums keep their last digit.
    coef = np.ascontiguousarray(coef / scale)
    return LinearVoter(columns, coef, intercept - (coef * mean).sum(axis=1))
