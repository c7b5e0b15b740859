"""What the classifiers of places share: declustering, and turning probabilities into classes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations
from geovane._core.earth.point_tree import PointTree
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import read_target


class PlaceClassifier(ClassifierMixin):
    """Classes and scores from a `predict_proba` that gives NaN for a row with no location."""

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class, or None for a row of `X` with no location."""
        probabilities = self.predict_proba(X)
        return likeliest(self.classes_, probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, under any `sample_weight`, on the rows of `X` with a location and a label in `y`."""
        predicted, target = self.predict(X), read_target(y, Table(X), "classification")
        scored = target.known & ~pd.isna(predicted)
        if target.classes is None or not scored.any():
            raise ValueError("No row has both a location and a label, so there is nothing to score.")
        right = predicted[scored] == target.classes[target.values[scored].astype(np.int64)]
        weights = None if sample_weight is None else np.asarray(sample_weight)[scored]
        return float(np.average(right, weights=weights))


def decluster(
    locations: Locations, labels: np.ndarray, distance: float, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Declustering weights, and for each class the mean number of rows in a cluster.

    Rows of one class within `distance` are much the same example over again. A class keeps its total weight.
    """
    frame = LocalFrame.around(locations)
    xyz, neighbours = frame.space(*locations.points, n_jobs), np.empty(len(labels))
    for label in range(labels.max() + 1):
        tree = PointTree.build(xyz[:, labels == label], n_jobs)
        neighbours[labels == label] = tree.count_within(tree, frame.chord(distance), n_jobs)
    cluster_sizes = np.bincount(labels) / np.bincount(labels, 1 / neighbours)
    return cluster_sizes[labels] / neighbours, cluster_sizes


def likeliest(classes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each row's likeliest class, or None where its probabilities are NaN."""
    chosen, missing = classes[probabilities.argmax(axis=1)], np.isnan(probabilities[:, 0])
    if missing.any():
        chosen = chosen.astype(object)
        chosen[missing] = None
    return chosen
