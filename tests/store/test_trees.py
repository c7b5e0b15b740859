from dataclasses import replace

import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.base import is_classifier

from geovane.models.trees import Trees

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(600, 5)), rng.normal(size=(2500, 5))
AMOUNT = np.exp(X[:, 0] + X[:, 1] * X[:, 2] / 3)
X[rng.random(X.shape) < 0.1], NEW[rng.random(NEW.shape) < 0.1] = np.nan, np.nan


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ensemble.HistGradientBoostingRegressor(max_iter=8), AMOUNT),
        (ensemble.HistGradientBoostingRegressor(max_iter=8, loss="poisson"), AMOUNT),
        (ensemble.HistGradientBoostingClassifier(max_iter=8), np.isnan(X[:, 0])),
        (ensemble.HistGradientBoostingClassifier(max_iter=4), AMOUNT.clip(0, 3).round()),
        (ensemble.RandomForestRegressor(5, random_state=0), AMOUNT.round()),
        (ensemble.ExtraTreesClassifier(5, random_state=0), AMOUNT.clip(0, 3).round()),
        (ensemble.RandomForestClassifier(5, min_samples_leaf=5, class_weight="balanced"), AMOUNT > 1),
        (tree.DecisionTreeRegressor(), np.full(len(X), 7.0)),
    ],
)
def test_predictions_equal_scikit_learns_to_the_bit(model, y):
    trees = Trees.of(model.fit(X, y))
    expected = model.predict_proba(NEW) if is_classifier(model) else model.predict(NEW)
    np.testing.assert_array_equal(trees.predict(NEW, n_jobs=1), expected)
    np.testing.assert_array_equal(trees.predict(NEW[7:], n_jobs=3), expected[7:])
    assert len(trees.predict(NEW[:0])) == 0


def test_arrays_that_would_lead_the_kernel_astray_are_refused():
    trees = Trees.of(tree.DecisionTreeRegressor(max_depth=3).fit(X, AMOUNT))

    def split(column, value):
        splits = trees.splits.copy()
        splits[1, column] = value
        return {"splits": splits}

    changes = [split(0, 5), split(0, -1), split(2, 1), split(3, 99), split(3, -99)]
    changes += [{"roots": trees.roots + 99}, {"outputs": trees.outputs + 1}, {"thresholds": np.zeros(2)}]
    for change in changes:
        with pytest.raises(ValueError, match="don't fit together"):
            replace(trees, **change)
    with pytest.raises(ValueError, match="take 5 features"):
        trees.predict(NEW[:, :4])


def test_categorical_splits_are_refused():
    model = ensemble.HistGradientBoostingRegressor(max_iter=1, categorical_features=[0])
    with pytest.raises(ValueError, match="categorical"):
        Trees.of(model.fit(np.eye(2), [0, 1]))
