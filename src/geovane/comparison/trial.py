"""One fold: every encoder and every model, fitted on its training rows alone."""

import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from threadpoolctl import threadpool_limits

from geovane._core.errors import CountWarning
from geovane._core.inputs.target import Target
from geovane.comparison.models import ENSEMBLE, as_estimator
from geovane.comparison.result import CONSTANT
from geovane.comparison.sets import FeatureSet, Part

# A class that no training row has gets no probability. This keeps its loss finite.
_LEAST_PROBABILITY = 1e-6

Entry = tuple[str, str]  # A feature set and a model.


@dataclass
class Trial:
    """What happened to one fold's held-out rows."""

    # For each row, target - prediction, or the probability of its true class.
    outcomes: dict[Entry, np.ndarray] = field(default_factory=dict)
    hits: dict[Entry, int] = field(default_factory=dict)  # Rows whose class was the likeliest.
    features: dict[str, np.ndarray] = field(default_factory=dict)  # Of the rows to be mapped.
    counted: Counter[str] = field(default_factory=Counter)  # Rows that encoders warned of, by problem.
    warned: list[Warning] = field(default_factory=list)

    def record(self, entry: Entry, predicted: np.ndarray, truth: Target) -> None:
        if truth.classes is None:
            self.outcomes[entry] = (truth.values - predicted).astype(np.float32)
            return
        codes = truth.values.astype(np.int64)
        given = predicted[np.arange(len(codes)), codes]
        self.outcomes[entry] = np.maximum(given, _LEAST_PROBABILITY).astype(np.float32)
        self.hits[entry] = int(np.count_nonzero(predicted.argmax(axis=1) == codes))


def run_trial(
    X: Any,
    target: Target,
    split: tuple[np.ndarray, np.ndarray],
    mapped: np.ndarray,
    sets: list[FeatureSet],
    models: dict[str, Any],
    threads: int,
) -> Trial:
    """Score each feature set under each model. `mapped` marks the held-out rows to be mapped."""
    trial, tables = Trial(), [_safe_indexing(X, rows) for rows in split]
    known, truth = (Target(target.values[rows], target.classes) for rows in split)
    labels = known.values if known.classes is None else known.classes[known.values.astype(np.int64)]
    encoded: dict[Part, list[np.ndarray]] = {}
    # Folds run side by side, and on one thread a model's sums come out the same on any machine.
    with threadpool_limits(1), warnings.catch_warnings(record=True, action="always") as caught:
        assert caught is not None
        nothing = [np.zeros((len(rows), 1)) for rows in split]
        trial.record(
            (CONSTANT, CONSTANT), _predict(as_estimator(CONSTANT, {}, target), nothing, known), truth
        )
        for features in sets:
            for part in features.parts:
                if part not in encoded:
                    encoder = _with_threads(part.encoder, threads)
                    train = _dense(encoder.fit_transform(tables[0], labels), features.name)
                    in_training = _count_rows(caught, trial.warned)
                    test = _dense(encoder.transform(tables[1]), features.name)
                    trial.counted |= in_training + _count_rows(caught, trial.warned)
                    encoded[part] = [train, test]
                    if part.prefix is not None:
                        trial.features |= _location_features(encoder, part.prefix, test[mapped])
            matrices = [
                np.hstack(blocks) for blocks in zip(*map(encoded.__getitem__, features.parts), strict=True)
            ]
            if imputer := features.imputer:
                matrices = [imputer.fit_transform(matrices[0]), imputer.transform(matrices[1])]
            predictions = {name: _predict(model, matrices, known) for name, model in models.items()}
            if len(predictions) > 1:
                predictions[ENSEMBLE] = np.mean(list(predictions.values()), axis=0)
            for name, predicted in predictions.items():
                trial.record((features.name, name), predicted, truth)
        _count_rows(caught, trial.warned)
    return trial


def _with_threads(encoder: Any, threads: int) -> Any:
    keys = [key for key in encoder.get_params() if key.rpartition("__")[2] == "n_jobs"]
    return clone(encoder).set_params(**dict.fromkeys(keys, threads))


def _dense(features: Any, name: str) -> np.ndarray:
    if sparse.issparse(features):
        raise ValueError(
            f"The features {name!r} are sparse, and boosted trees need dense ones. Turn sparse output off, "
            "or compare make_pipeline(encoder, TruncatedSVD(50))."
        )
    return np.asarray(features)


def _location_features(encoder: Any, prefix: str, values: np.ndarray) -> dict[str, np.ndarray]:
    try:
        names = list(encoder.get_feature_names_out())
    except AttributeError:  # A user's transformer need not name its columns.
        return {}
    wanted = set(getattr(encoder, "location_features_", names))
    return {prefix + name: column for name, column in zip(names, values.T, strict=True) if name in wanted}


def _count_rows(caught: list[warnings.WarningMessage], others: list[Warning]) -> Counter[str]:
    """Empty `caught`: give the most rows that had each problem, and move other warnings to `others`."""
    counts: Counter[str] = Counter()
    for message in (entry.message for entry in caught):
        if isinstance(message, CountWarning):
            counts[message.problem] = max(counts[message.problem], message.count)
        elif isinstance(message, Warning):
            others.append(message)
    caught.clear()
    return counts


def _predict(model: Any, matrices: list[np.ndarray], known: Target) -> np.ndarray:
    """Amounts, or a probability for each class of the whole target."""
    train, test = matrices
    if known.classes is None:
        return clone(model).fit(train, known.values).predict(test)
    codes, probabilities = known.values.astype(np.int64), np.zeros((len(test), len(known.classes)))
    seen = np.unique(codes)
    probabilities[:, seen] = clone(model).fit(train, codes).predict_proba(test) if len(seen) > 1 else 1
    return probabilities
