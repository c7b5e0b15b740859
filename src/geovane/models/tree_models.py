"""What a fitted scikit-learn tree model comes back from a file as."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.utils.validation import validate_data

from geovane._core.catalogue import saved
from geovane.models.trees import Trees


class _TreeModel(BaseEstimator):
    """It predicts as the fitted model did. `estimator` is that model unfitted, so `fit` works as before."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any) -> Self:
        return self._adopt(clone(self.estimator).fit(X, y))

    def _adopt(self, fitted: Any) -> Self:
        self.trees_ = Trees.of(fitted)
        for name in ("n_features_in_", "feature_names_in_", "classes_"):
            self.__dict__.pop(name, None)
            if hasattr(fitted, name):
                setattr(self, name, getattr(fitted, name))
        return self

    def _predict(self, X: Any) -> np.ndarray:
        X = validate_data(self, X, reset=False, ensure_all_finite=False, accept_sparse="csr")
        if isinstance(X, np.ndarray):
            return self.trees_.predict(X)
        step = max(1, 2**22 // X.shape[1])
        pieces = (X[at : at + step].toarray() for at in range(0, X.shape[0], step))
        return np.concatenate([self.trees_.predict(piece) for piece in pieces])


@saved("tree-regressor")
class TreeRegressor(RegressorMixin, _TreeModel):
    def predict(self, X: Any) -> np.ndarray:
        return self._predict(X)


@saved("tree-classifier")
class TreeClassifier(ClassifierMixin, _TreeModel):
    classes_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predict(X).reshape(-1, len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def as_storable(model: Any) -> Any:
    """A fitted tree model's stand-in; any other estimator as it is."""
    if type(model).__module__.startswith(("sklearn.tree", "sklearn.ensemble")) and hasattr(
        model, "n_features_in_"
    ):
        return (TreeClassifier if is_classifier(model) else TreeRegressor)(clone(model))._adopt(model)
    return model
