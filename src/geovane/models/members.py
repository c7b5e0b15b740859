"""The models that are blended, each kept as plain data."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane._core.threads import thread_count
from geovane.models.trees import Trees

# Values (rows × columns) that each family is fitted to. More would cost minutes and gain little, since the
# features already draw on every row.
_MOST_VALUES = {"boosting": 16_000_000, "forest": 2_400_000, "linear": 2_400_000}
_DRAFT_SHARE = 4  # A draft, fitted only to measure errors, gets a quarter of those values.
_MOST_ROUNDS = 400
_STOPPING_ROWS = 400  # Fewer held-out rows say too little about when boosting should stop.
_FOREST_LEAVES = 8000  # About the most in a tree, which bounds a saved model's size.


@dataclass(frozen=True)
class Examples:
    """Rows to fit to. The target is an amount, or a class's number if `n_classes` is above 0."""

    features: np.ndarray
    target: np.ndarray
    weights: np.ndarray | None
    n_classes: int

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Any) -> "Examples":
        weights = None if self.weights is None else self.weights[rows]
        return Examples(self.features[rows], self.target[rows], weights, self.n_classes)

    @property
    def information(self) -> float:
        """The number of amounts that would teach about as much. Rows of a dominant class teach little."""
        if not self.n_classes:
            return len(self)
        return min(len(self), 2.5 * (len(self) - np.bincount(self.target).max()))


@saved("linear-member")
@dataclass(frozen=True, eq=False)
class Linear:
    """Ridge or logistic regression. Features are held to the range of training, where the fit is known."""

    low: np.ndarray
    high: np.ndarray
    slopes: np.ndarray  # (features, outputs)
    intercepts: np.ndarray
    logistic: bool

    def __post_init__(self) -> None:
        shape = len(self.low), len(self.intercepts)
        check_state(self.low.shape == self.high.shape and self.slopes.shape == shape, "a linear model")

    def predict(self, X: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        # On contiguous rows einsum rounds alike for any number of them, and BLAS does not.
        rows, slopes = map(np.ascontiguousarray, (np.clip(X, self.low, self.high), self.slopes.T))
        scores = np.einsum("ij,kj->ik", rows, slopes) + self.intercepts
        return softmax(scores, axis=1) if self.logistic else scores


@saved("standardised-estimator")
@dataclass(frozen=True, eq=False)
class Standardised:
    """The user's estimator, on features with a mean of 0 and a deviation of 1, as many kinds need."""

    estimator: Any
    centre: np.ndarray
    scale: np.ndarray
    classifies: bool

    def predict(self, X: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        X = (X - self.centre) / self.scale
        if not self.classifies:
            return self.estimator.predict(X)
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(X)
        scores = self.estimator.decision_function(X)
        return softmax(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, axis=1)


@saved("member")
@dataclass(frozen=True, eq=False)
class Member:
    """A fitted model and the columns that it reads."""

    name: str
    model: Trees | Linear | Standardised
    columns: np.ndarray
    corrects: bool  # Whether it predicts the error of the kriging estimate, rather than the target.
    classes: np.ndarray | None  # The numbers of those that it saw.
    needs_past: bool  # Whether it relies on features from earlier rows.

    def predict(self, features: np.ndarray, n_classes: int, n_jobs: int | None) -> np.ndarray:
        """(n, 1) amounts, or (n, `n_classes`) probabilities."""
        values = self.model.predict(features[:, self.columns], n_jobs)
        values = np.asarray(values, np.float64).reshape(len(features), -1)
        if self.classes is None or len(self.classes) == n_classes:
            return values
        whole = np.zeros((len(features), n_classes))
        whole[:, self.classes] = values
        return whole


@dataclass
class Recipe:
    """How one member is fitted."""

    name: str
    family: Any  # "boosting", "forest", "linear", "spread", "identity", or the user's estimator.
    reads: str  # Which features: a key of `Layout.columns`.
    corrects: bool = False
    rounds: int | None = None  # Of boosting. The first draft finds it.

    @property
    def needs_past(self) -> bool:
        return self.reads in ("all", "estimate")

    def most_rows(self, width: int, draft: bool) -> int:
        if not isinstance(self.family, str):
            return 2**62
        values = _MOST_VALUES.get(self.family, _MOST_VALUES["forest"]) // (_DRAFT_SHARE if draft else 1)
        return max(values // max(width, 1), 30_000)

    def fit(self, examples: Examples, held_out: Examples | None, n_jobs: int | None) -> Any:
        """The fitted model. With `held_out` rows it is a draft, which may be rougher."""
        if self.family == "identity":
            ones = np.ones(examples.features.shape[1])
            return Linear(0 * ones, ones, np.diag(ones), 0 * ones, False)
        if not examples.features.shape[1] or np.ptp(examples.target) == 0:
            return _constant(examples)
        if not isinstance(self.family, str):
            return _fit_users(self.family, examples)
        # OpenMP's threads slow small jobs down, and BLAS rounds differently on each number of threads.
        threads = {"openmp": thread_count(n_jobs) if len(examples) > 50_000 else 1, "blas": 1}
        with threadpool_limits(threads), warnings.catch_warnings(action="ignore"):
            if self.family == "linear":
                return _fit_linear(examples)
            if self.family == "spread":
                return Trees.of(_fit_spread(examples))
            if self.family == "forest":
                trees = (60 if len(examples) > 2000 else 150) // (1 if held_out is None else 3)
                return Trees.of(fit_forest(examples, trees, self.reads == "raw", n_jobs))
            return Trees.of(self._fit_boosting(examples, held_out))

    def _fit_boosting(self, examples: Examples, held_out: Examples | None) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        size, classes = examples.information, examples.n_classes
        if classes and held_out is not None:
            held_out = held_out.take(np.isin(held_out.target, examples.target))
        stops = self.rounds is None and held_out is not None and len(held_out) >= _STOPPING_ROWS
        rate = {"all": 0.05, "raw": 0.1, "columns": 0.15}[self.reads] * (1.5 if classes > 2 else 1)
        model = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
            learning_rate=rate,
            max_iter=_MOST_ROUNDS // max(1, classes // 2) if stops else self.rounds or round(3 / rate),
            max_leaf_nodes=int(np.clip(size / 150, 4, 63 if size > 100_000 else 31)),
            min_samples_leaf=int(np.clip(len(examples) / 30, 2, 15)),
            max_features=0.3 if self.reads == "all" else 0.5,
            l2_regularization=5,
            early_stopping=stops,
            n_iter_no_change=15,
            tol=0,
            random_state=0,
        )
        checks = {}
        if stops and held_out:
            checks = {
                "X_val": held_out.features,
                "y_val": held_out.target,
                "sample_weight_val": held_out.weights,
            }
        model.fit(examples.features, examples.target, examples.weights, **checks)
        if stops:
            self.rounds = max(round(1 / rate), round(1.1 * np.argmax(model.validation_score_)))
        return model


def fit_forest(examples: Examples, n_trees: int, raw: bool, n_jobs: int | None) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    n, classes = len(examples), examples.n_classes
    leaf = (1 if raw else 3) * n / max(examples.information, n / 20)
    leaf = max(leaf, n * max(1, classes / 12) / _FOREST_LEAVES)
    return (ExtraTreesClassifier if classes else ExtraTreesRegressor)(
        n_trees,
        max_features=(0.3 if classes else 0.5) if raw else (0.2 if classes or n > 10_000 else 0.33),
        min_samples_leaf=round(leaf),
        random_state=0,
        n_jobs=thread_count(n_jobs) if n > 2000 else 1,
    ).fit(examples.features, examples.target, examples.weights)


def _fit_spread(examples: Examples) -> Any:
    """A model of the size of errors."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    sizes = np.abs(examples.target)
    sizes = np.clip(sizes, sizes.mean() / 20, 10 * sizes.mean())
    return HistGradientBoostingRegressor(
        "gamma",
        max_iter=int(np.clip(len(examples) / 100, 15, 80)),
        learning_rate=0.06,
        max_leaf_nodes=12,
        min_samples_leaf=int(np.clip(len(examples) / 6, 10, 80)),
        max_features=0.3,
        early_stopping=False,
        random_state=0,
    ).fit(examples.features, sizes, examples.weights)


def _fit_linear(examples: Examples) -> Linear:
    from sklearn.linear_model import LogisticRegression, RidgeCV

    features = examples.features.astype(np.float64)
    low, high = np.quantile(features[sample(len(features), 20_000)], [0.001, 0.999], axis=0)
    features = np.clip(features, low, high)
    centre, scale = features.mean(axis=0), np.where(high > low, features.std(axis=0), np.inf)
    # A rare indicator would be scaled up until its few rows were fitted exactly.
    scale = np.maximum(scale, (high - low) / 8)
    model = LogisticRegression(C=0.02, tol=1e-3) if examples.n_classes else RidgeCV(np.logspace(0.5, 5, 10))
    model.fit((features - centre) / scale, examples.target, examples.weights)
    slopes, intercepts = (np.atleast_2d(model.coef_) / scale).T, np.atleast_1d(model.intercept_)
    intercepts = intercepts - centre @ slopes
    if examples.n_classes and len(intercepts) == 1:
        slopes, intercepts = slopes * [0, 1], intercepts * [0, 1]
    return Linear(low, high, slopes, intercepts, bool(examples.n_classes))


def _constant(examples: Examples) -> Linear:
    if examples.n_classes:
        intercepts = np.log(np.bincount(np.unique(examples.target, return_inverse=True)[1], examples.weights))
    else:
        intercepts = np.array([np.average(examples.target, weights=examples.weights)])
    slopes = np.zeros((examples.features.shape[1], len(intercepts)))
    return Linear(slopes[:, 0], slopes[:, 0], slopes, intercepts, bool(examples.n_classes))


def _fit_users(estimator: Any, examples: Examples) -> Standardised:
    model = clone(estimator)
    if examples.weights is None:
        settings = {}
    elif hasattr(model, "steps") and has_fit_parameter(model[-1], "sample_weight"):
        settings = {f"{model.steps[-1][0]}__sample_weight": examples.weights}
    elif has_fit_parameter(model, "sample_weight"):
        settings = {"sample_weight": examples.weights}
    else:
        raise ValueError(f"{type(model).__name__} takes no sample_weight. Give none, or another estimator.")
    # XGBoost wants classes that are numbered without gaps.
    target = np.unique(examples.target, return_inverse=True)[1] if examples.n_classes else examples.target
    X = examples.features.astype(np.float64)
    centre, scale = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
    X -= centre
    X /= scale
    return Standardised(model.fit(X, target, **settings), centre, scale, bool(examples.n_classes))
