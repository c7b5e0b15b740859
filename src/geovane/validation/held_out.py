"""Training features made as far from other training rows as the model will be used."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from geovane.validation.splits import Splits
from geovane.validation.training import Training
from geovane.validation.viewpoint import NEW, Viewpoint


def held_out_features(
    training: Training, splits: Splits, encode: Callable[[Training, np.ndarray, Viewpoint], np.ndarray]
) -> np.ndarray:
    """For every row of the table, the features that it got while it was held out.

    `encode(part, chosen, view)` fits to `part`, and gives the features of the rows that a mask chooses, from
    a viewpoint of the whole table. A row that is never held out, as the first of a time series are not, is
    encoded within the smallest training set that holds it.
    """
    n, view = len(training.view), training.view
    splits = [(train, test) for train, test in splits if training.lends[train].any()]
    if not splits:
        raise ValueError("No fold of cv has rows to train on. Use fewer folds, or more groups.")
    order = sorted(range(len(splits)), key=lambda at: -len(splits[at][0]))
    source, tested = np.full(n, order[-1]), np.zeros(n, bool)
    for at in order:
        source[splits[at][0]] = at
    for at, (_, test) in enumerate(splits):
        source[test], tested[test] = at, True
    fold, features = np.where(tested, np.int8(view.n_folds), view.fold), None
    row, observation = (np.where(tested, NEW, part) for part in (view.row, view.observation))
    mixed = replace(view, row=row, observation=observation, fold=fold)
    for at in np.unique(source):
        chosen, trained = source == at, np.zeros(n, bool)
        trained[splits[at][0]] = True
        part = encode(training.only(trained), chosen, mixed)
        features = np.empty((n, part.shape[1]), part.dtype) if features is None else features
        features[chosen] = part
    assert features is not None
    return features


def restore_held_out(features: np.ndarray, held_out: np.ndarray | None, view: Viewpoint) -> np.ndarray:
    """Overwrite the features of any training rows."""
    if held_out is not None:
        known = view.row >= 0
        features[known] = held_out[view.row[known]]
    return features
