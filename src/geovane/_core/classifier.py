"""What the classifiers of places share: their training rows, and turning probabilities into classes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations
from geovane._core.earth.point_tree import PointTree
from geovane._core.inputs.reader import Rows
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import read_target


class PlaceClassifier(ClassifierMixin):
    """Classes and scores from a `predict_proba` that gives NaN for a row with no location."""

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class, or None for a row of `X` with no location."""
        chances = self.predict_proba(X)
        return likeliest(self.classes_, chances)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, under any `sample_weight`, on the rows of `X` with a location and a label in `y`."""
        predicted, target = self.predict(X), read_target(y, Table(X), "classification")
        scored = target.known & ~pd.isna(predicted)
        if target.classes is None or not scored.any():
            raise ValueError("No row has both a location and a label, so there is nothing to score.")
        right = predicted[scored] == target.classes[target.values[scored].astype(np.int64)]
        weights = None if sample_weight is None else np.asarray(sample_weight)[scored]
        return float(np.average(right, weights=weights))


def labelled_rows(rows: Rows, y: Any) -> tuple[Rows, np.ndarray, np.ndarray]:
    """The rows that have a label, the classes, and each of those rows' position in the classes."""
    target = read_target(y, rows.table, "classification")
    usable = rows.present & target.known
    rows, target = rows.take(rows.select(usable)), target.take(usable)
    classes = target.classes
    assert classes is not None
    if classes.dtype.kind == "f" and len(fractions := classes[classes % 1 != 0]):
        raise ValueError(f"y holds continuous values such as {fractions[0]:g}. Give each row a class.")
    if len(classes) < 2:
        raise ValueError(
            f"The rows with a location and a label hold {len(classes)} class: {classes.tolist()}. "
            "A classifier needs two or more."
        )
    return rows, classes, target.values.astype(np.int64)


def decluster(
    locations: Locations, labels: np.ndarray, distance: float, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Weights that give each cluster of a class's rows one say, and each class's rows to a cluster.

    Rows of one class within `distance` are much the same example over again. A class keeps its total weight.
    """
    frame = LocalFrame.around(locations)
    xyz, crowds = frame.space(*locations.points, n_jobs), np.empty(len(labels))
    for label in range(labels.max() + 1):
        tree = PointTree.build(xyz[:, labels == label], n_jobs)
        crowds[labels == label] = tree.count_within(tree, frame.chord(distance), n_jobs)
    cluster_sizes = np.bincount(labels) / np.bincount(labels, 1 / crowds)
    return cluster_sizes[labels] / crowds, cluster_sizes


def likeliest(classes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each row's likeliest class, or None where its probabilities are NaN."""
    chosen, missing = classes[probabilities.argmax(axis=1)], np.isnan(probabilities[:, 0])
    if missing.any():
        chosen = chosen.astype(object)
        chosen[missing] = None
    return chosen
