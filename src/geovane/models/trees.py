"""Fitted scikit-learn trees as plain arrays, which can be saved, checked and predicted from quickly."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sklearn
from scipy.special import expit, softmax
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane._core.threads import map_ranges
from geovane._kernels.decision_trees import add_leaves

_PROBE_ROWS = 64
_LINKS = {"IdentityLink": "identity", "LogLink": "log", "LogitLink": "logit", "MultinomialLogit": "softmax"}


@saved("trees")
@dataclass(frozen=True, eq=False)
class Trees:
    """A forest or a boosted model. It predicts what the scikit-learn model that it came from predicts.

    A node's number is a row of `splits` or, if negative, the complement (`~`) of a row of `leaves`.

    Examples
    --------
    >>> from sklearn.ensemble import ExtraTreesRegressor
    >>> model = ExtraTreesRegressor(5).fit([[0.0], [1.0]], [10.0, 20.0])
    >>> Trees.of(model).predict([[0.0], [1.0]])
    array([10., 20.])
    """

    n_features: int
    roots: np.ndarray  # The first node of each tree.
    outputs: np.ndarray  # The first column of the sums that each tree adds to.
    splits: np.ndarray  # The feature, whether NaN goes right, the left child and the right child.
    thresholds: np.ndarray  # Values above it go right.
    leaves: np.ndarray
    baseline: np.ndarray  # Where the sums start.
    link: str  # From sums to predictions: "mean", "identity", "log", "logit" or "softmax".
    single_precision: bool  # Whether features are rounded to float32 first.

    def __post_init__(self) -> None:
        whole, real = (self.roots, self.outputs, self.splits), (self.thresholds, self.leaves, self.baseline)
        check_state(
            all(array.dtype == np.int32 for array in whole)
            and all(array.dtype == np.float64 for array in real)
            and self.roots.ndim == self.baseline.ndim == self.thresholds.ndim == 1
            and self.outputs.shape == self.roots.shape != (0,)
            and self.splits.shape == (len(self.thresholds), 4)
            and self.leaves.ndim == 2
            and self.link in ("mean", *_LINKS.values()),
            "the trees",
        )
        features, children = self.splits[:, 0], self.splits[:, 2:]
        check_state(
            ((features >= 0) & (features < self.n_features)).all()
            and ((self.outputs >= 0) & (self.outputs <= len(self.baseline) - self.leaves.shape[1])).all()
            and all(
                ((nodes >= -len(self.leaves)) & (nodes < len(self.splits))).all()
                for nodes in (self.roots, children)
            )
            # Children come after their parents, so every walk ends.
            and ((children < 0) | (children > np.arange(len(children))[:, None])).all(),
            "the trees",
        )

    @classmethod
    def of(cls, model: Any) -> "Trees":
        """From a fitted decision tree, random forest, extra trees or (histogram) gradient boosting.

        This reads scikit-learn's private attributes, so the result is checked against the model itself.
        """
        read = _of_forest
        if (name := type(model).__name__).startswith(("HistGradientBoosting", "GradientBoosting")):
            read = _of_histogram_boosting if name.startswith("Hist") else _of_boosting
        try:
            trees = read(model)
        except (AttributeError, KeyError) as error:
            raise _not_storable(model) from error
        X = trees._probe(with_gaps=get_tags(model).input_tags.allow_nan)
        with warnings.catch_warnings(action="ignore"):  # The probe has no names.
            expected = model.predict_proba(X) if is_classifier(model) else model.predict(X)
        check_stored(model, expected, lambda: trees.predict(X))
        return trees

    def _probe(self, with_gaps: bool) -> np.ndarray:
        """Rows that lie on the thresholds or just beside them, where a misread split would show."""
        rng = np.random.default_rng(0)
        X = np.zeros((max(1, min(_PROBE_ROWS, 2**20 // self.n_features)), self.n_features))
        finite = np.flatnonzero(np.abs(self.thresholds) < 1e38)
        for row in X if len(finite) else ():
            chosen = rng.choice(finite, min(4 * self.n_features, 4096))
            row[self.splits[chosen, 0]] = self.thresholds[chosen] * rng.choice([0.999, 1, 1.001], len(chosen))
        return np.where(with_gaps & (rng.random(X.shape) < 0.1), np.nan, X)

    def predict(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """A regressor's predictions, (n,), or a classifier's probabilities, (n, classes)."""
        X = np.asarray(X)
        if X.ndim != 2 or X.shape[1] != self.n_features:
            raise ValueError(f"These trees take {self.n_features} features, but X has the shape {X.shape}.")
        sums = np.tile(self.baseline, (len(X), 1))
        arrays = self.roots, self.outputs, self.splits, self.thresholds, self.leaves
        step = max(1024, 2**21 // max(1, self.n_features))  # Bounds the copy in float64.

        def work(start: int, stop: int) -> None:
            for at in range(start, stop, step):
                rows = slice(at, min(at + step, stop))
                part = X[rows].astype(np.float32, copy=False) if self.single_precision else X[rows]
                add_leaves(kernel_array(part), *arrays, sums[rows])

        map_ranges(work, len(X), n_jobs, grain=max(512, 50_000 // len(self.roots)))
        return self._linked(sums)

    def _linked(self, sums: np.ndarray) -> np.ndarray:
        if self.link == "softmax":
            return softmax(sums, axis=1)
        if self.link == "logit":
            return np.hstack([1 - expit(sums), expit(sums)])
        if self.link == "mean":
            sums /= len(self.roots)
        if self.link == "log":
            sums = np.exp(sums)
        return sums[:, 0] if sums.shape[1] == 1 else sums


def check_stored(model: Any, expected: np.ndarray, stored: Callable[[], Any]) -> None:
    """Refuse a scikit-learn model whose stored form doesn't give the `expected` output."""
    try:
        np.testing.assert_allclose(
            np.asarray(stored(), float).ravel(), expected.ravel(), rtol=1e-6, atol=1e-9
        )
    except (AssertionError, AttributeError) as error:
        raise _not_storable(model) from error


def _not_storable(model: Any) -> ValueError:
    return ValueError(
        f"A stored copy of this {type(model).__name__} would not predict as it does under scikit-learn "
        f"{sklearn.__version__}. Upgrade geovane, or use an earlier scikit-learn."
    )


class _Tree(NamedTuple):
    """One tree, with an entry in each array for every node. The root is the first."""

    is_leaf: np.ndarray
    feature: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    threshold: np.ndarray
    values: np.ndarray


def _of_tree(tree: Any) -> _Tree:
    left, right = tree.children_left, tree.children_right
    return _Tree(
        left < 0, tree.feature, tree.missing_go_to_left, left, right, tree.threshold, tree.value[:, 0]
    )


def _of_forest(model: Any) -> Trees:
    if model.n_outputs_ != 1:
        raise ValueError("Trees that predict several targets at once can't be stored as arrays.")
    trees = [_of_tree(one.tree_) for one in getattr(model, "estimators_", [model])]
    width = trees[0].values.shape[1]
    return _joined(model, trees, [0] * len(trees), np.zeros(width), "mean", single_precision=True)


def _of_boosting(model: Any) -> Trees:
    if model.init is not None:
        raise ValueError("Boosting that starts from a model of its own (init=) can't be stored as arrays.")
    trees = [_of_tree(one.tree_) for one in model.estimators_[:, 0]]
    trees = [tree._replace(values=tree.values * model.learning_rate) for tree in trees]
    return _joined(model, trees, [0] * len(trees), model.init_.constant_, "identity", single_precision=True)


def _of_histogram_boosting(model: Any) -> Trees:
    if model.is_categorical_ is not None and model.is_categorical_.any():
        raise ValueError(
            "Trees with categorical features can't be stored as arrays. Encode those as numbers."
        )
    fields = ("feature_idx", "missing_go_to_left", "left", "right", "num_threshold")
    trees = [
        _Tree._make([nodes["is_leaf"] != 0, *(nodes[name] for name in fields), nodes["value"][:, None]])
        for nodes in (predictor.nodes for iteration in model._predictors for predictor in iteration)
    ]
    outputs = [output for iteration in model._predictors for output in range(len(iteration))]
    link = _LINKS[type(model._loss.link).__name__]
    return _joined(model, trees, outputs, model._baseline_prediction, link, single_precision=False)


def _joined(
    model: Any,
    trees: list[_Tree],
    outputs: list[int],
    baseline: np.ndarray,
    link: str,
    single_precision: bool,
) -> Trees:
    # Most leaves of a forest's classifier hold one class. They all share that class's row of `leaves`.
    width = trees[0].values.shape[1]
    roots, splits, thresholds, leaves = [], [], [], [np.eye(width)]
    n_splits, n_leaves = 0, width
    for tree in trees:
        inner = ~tree.is_leaf
        pure = (tree.values.max(axis=1) == 1) & (np.count_nonzero(tree.values, axis=1) == 1)
        own = tree.is_leaf & ~pure
        leaf = np.where(pure, tree.values.argmax(axis=1), n_leaves + np.cumsum(own) - 1)
        number = np.where(inner, n_splits + np.cumsum(inner) - 1, ~leaf)
        columns = [tree.feature, tree.missing_left == 0, number[tree.left], number[tree.right]]
        roots.append(number[0])
        splits.append(np.column_stack(columns)[inner].astype(np.int32))
        thresholds.append(tree.threshold[inner])
        leaves.append(tree.values[own])
        n_splits, n_leaves = n_splits + len(splits[-1]), n_leaves + len(leaves[-1])
    return Trees(
        int(model.n_features_in_),
        np.array(roots, np.int32),
        np.array(outputs, np.int32),
        np.concatenate(splits),
        np.concatenate(thresholds),
        np.concatenate(leaves),
        np.array(baseline, np.float64).ravel(),
        link,
        single_precision,
    )
