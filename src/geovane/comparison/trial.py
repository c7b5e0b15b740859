"""One fold: some feature sets and every model, fitted on its training rows alone."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from threadpoolctl import threadpool_limits

from geovane._core.errors import RowCounts, holding_counts
from geovane._core.inputs.target import Target
from geovane.comparison.models import ENSEMBLE, Models, fit_weighted
from geovane.comparison.problem import with_columns_of
from geovane.comparison.result import CONSTANT
from geovane.comparison.sets import FeatureSet, Part

Entry = tuple[str, str]  # A feature set and a model.


@dataclass
class Outcome:
    """What happened to one fold's test rows."""

    predictions: dict[Entry, np.ndarray] = field(default_factory=dict)
    features: dict[str, np.ndarray] = field(default_factory=dict)  # Of the rows to be mapped.
    counts: RowCounts = field(default_factory=RowCounts)  # Of training and test rows together.


@dataclass(frozen=True)
class Trial:
    """The work of a fold, with all that a worker needs for it."""

    X: Any
    target: Target
    weights: np.ndarray | None
    models: Models
    threads: int
    sets: tuple[FeatureSet, ...] = ()
    mapped: np.ndarray | None = None  # A mask of the rows whose features are kept.
    # For a placebo: the location's columns, and each row's observation.
    shuffled: tuple[list[Hashable], np.ndarray] | None = None

    def __call__(self, train: np.ndarray, test: np.ndarray) -> Outcome:
        outcome, tables = Outcome(), [self._table(train), self._table(test)]
        names = {part: features.name for features in self.sets for part in features.parts}
        encoders: dict[Part, Any] = {}
        encoded: dict[Part, list[np.ndarray]] = {}
        # Folds run side by side, and on one thread a model's sums come out the same on any machine.
        with threadpool_limits(1):
            for part in sorted(names, key=lambda part: part.within is not None):
                if part.within and part.within in encoders:
                    whole = encoders[part.within]
                    chosen = np.isin(whole.get_feature_names_out(), whole.baseline_features_)
                    encoded[part] = [matrix[:, chosen] for matrix in encoded[part.within]]
                    continue
                encoder = encoders[part] = _with_threads(part.encoder, self.threads)
                encoded[part] = [
                    _dense(one, names[part]) for one in self._encode(encoder, tables, train, outcome)
                ]
                if self.mapped is not None:
                    outcome.features |= part.location_features(encoder, encoded[part][1][self.mapped[test]])
            for features in self.sets:
                matrices = [np.hstack(one) for one in zip(*map(encoded.get, features.parts), strict=True)]
                for name, predicted in self._predict_each(features, matrices, train).items():
                    outcome.predictions[features.name, name] = predicted
        return outcome

    def constant(self, train: np.ndarray, test: np.ndarray) -> dict[Entry, np.ndarray]:
        nothing = [np.zeros((len(rows), 0)) for rows in (train, test)]
        return {(CONSTANT, CONSTANT): self._predict(self.models.constant, nothing, train)}

    def _table(self, rows: np.ndarray) -> Any:
        table = _safe_indexing(self.X, rows)
        if self.shuffled is None:
            return table
        # Copies move together, so that encoders still know them.
        names, observations = self.shuffled
        _, first, number = np.unique(observations[rows], return_index=True, return_inverse=True)
        donors = np.random.default_rng(len(rows)).permutation(first)[number]
        return with_columns_of(table, _safe_indexing(table, donors), names)

    def _encode(self, encoder: Any, tables: list[Any], train: np.ndarray, outcome: Outcome) -> list[Any]:
        labels = self.target.values[train]
        if self.target.classes is not None:
            labels = self.target.classes[labels.astype(np.int64)]
        with holding_counts() as in_training:
            trained = fit_weighted(encoder, "fit_transform", tables[0], labels, self._weights(train))
        with holding_counts() as in_test:
            tested = encoder.transform(tables[1])
        outcome.counts |= in_training + in_test
        return [trained, tested]

    def _predict_each(
        self, features: FeatureSet, matrices: list[np.ndarray], train: np.ndarray
    ) -> dict[str, np.ndarray]:
        for step in map(clone, features.preparation(self.models) if matrices[0].shape[1] else ()):
            trained = fit_weighted(step, "fit_transform", matrices[0], None, self._weights(train))
            matrices = [trained, step.transform(matrices[1])]
        models = self.models.only("ridge") if features.ridge_only and self.models.scaler else self.models
        predictions = {name: self._predict(one, matrices, train) for name, one in models.members.items()}
        if len(predictions) > 1:
            predictions[ENSEMBLE] = np.mean(list(predictions.values()), axis=0)
        return predictions

    def _predict(self, model: Any, matrices: list[np.ndarray], train: np.ndarray) -> np.ndarray:
        """Amounts, or a probability for each class of the whole target."""
        known, weights = self.target.values[train], self._weights(train)
        model = _with_threads(model if matrices[0].shape[1] else self.models.constant, 1)
        if self.target.classes is None:
            return np.ravel(fit_weighted(model, "fit", matrices[0], known, weights).predict(matrices[1]))
        seen, codes = np.unique(known.astype(np.int64), return_inverse=True)
        probabilities = np.zeros((len(matrices[1]), len(self.target.classes)), np.float32)
        probabilities[:, seen] = 1
        if len(seen) > 1:
            # A model's `class_weight` names the user's labels, and XGBoost takes only numbers from 0.
            by_name = any(isinstance(value, dict) for value in model.get_params().values())
            labels = self.target.classes[seen][codes] if by_name else codes
            probabilities[:, seen] = fit_weighted(model, "fit", matrices[0], labels, weights).predict_proba(
                matrices[1]
            )
        return probabilities

    def _weights(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]


def _with_threads(estimator: Any, threads: int) -> Any:
    """A copy. scikit-learn's own `n_jobs` of None is one thread already."""
    params = estimator.get_params()
    keys = [
        key
        for key, value in params.items()
        if key.rpartition("__")[2] == "n_jobs"
        and (
            value or not type(params.get(key.rpartition("__")[0], estimator)).__module__.startswith("sklearn")
        )
    ]
    return clone(estimator).set_params(**dict.fromkeys(keys, threads))


def _dense(features: Any, name: str) -> np.ndarray:
    if sparse.issparse(features):
        raise ValueError(
            f"The features {name!r} are sparse, and boosted trees need dense ones. Turn sparse output off, "
            "or compare make_pipeline(encoder, TruncatedSVD(50))."
        )
    return np.asarray(features)
