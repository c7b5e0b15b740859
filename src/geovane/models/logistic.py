"""What a logistic regression that was fitted with scikit-learn 1.7's `multi_class` comes back as."""

from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from geovane._core.catalogue import saved


@saved("linked-logistic-regression")
class LinkedLogisticRegression(LogisticRegression):
    """It keeps the `link_` from scores to probabilities that it was fitted with, until it is fitted again."""

    link_: str | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.link_ = None
        return super().fit(X, y, sample_weight)

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        if self.link_ == "ovr":
            return expit(scores) / expit(scores).sum(axis=1, keepdims=True)
        if self.link_ == "softmax":
            return softmax(np.column_stack([-scores, scores]), axis=1)
        return super().predict_proba(X)
