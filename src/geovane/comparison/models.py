"""The models that judge the features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from geovane._core.errors import check_choice, needs_extra
from geovane.columns.kinds import MAX_CATEGORIES
from geovane.comparison.problem import Problem

ENSEMBLE = "ensemble"
_PENALTIES = (0.1, 1, 10, 100, 1000, 10_000)
# Early stopping gives raw coordinates the many trees that they need, and strong features the few.
_BOOSTING = {"max_iter": 500, "early_stopping": True, "n_iter_no_change": 15, "random_state": 0}
_XGBOOST = {"n_estimators": 300, "learning_rate": 0.06, "subsample": 0.8}


@dataclass(frozen=True)
class Models:
    """The columns of a comparison. Several members also make an ensemble, their mean."""

    members: dict[str, Any]
    scaler: StandardScaler | None  # What comes before each.
    amounts: bool

    @classmethod
    def of(cls, model: Any, problem: Problem, training_rows: list[np.ndarray]) -> "Models":
        """The user's estimator alone; or ridge and, unless `model` is "ridge", the trees that it names."""
        amounts = problem.target.classes is None
        if not isinstance(model, str):
            return cls({_name(model): _own(model, problem)}, None, amounts)
        check_choice(model, "model", ("trees", "xgboost", "ridge"))
        members = {"ridge": RidgeCV(alphas=_PENALTIES) if amounts else _logistic(problem)}
        if model == "xgboost":
            members[model] = _xgboost(amounts)
        elif model == "trees" and amounts:
            members[model] = HistGradientBoostingRegressor(**_BOOSTING)
        elif model == "trees":
            can_stop = all(_can_stratify(problem.target.values[rows]) for rows in training_rows)
            settings = _BOOSTING if can_stop else {"max_iter": 50, "early_stopping": False, "random_state": 0}
            members[model] = HistGradientBoostingClassifier(l2_regularization=1, **settings)
        return cls(members, StandardScaler(), amounts)

    def only(self, name: str) -> "Models":
        """Those that one column of the table needs."""
        return self if name == ENSEMBLE else replace(self, members={name: self.members[name]})

    @property
    def constant(self) -> Any:
        return DummyRegressor() if self.amounts else DummyClassifier()

    def estimator(self, name: str) -> Any:
        if name != ENSEMBLE:
            return self.members[name]
        members = list(self.members.items())
        return VotingRegressor(members) if self.amounts else VotingClassifier(members, voting="soft")


def target_type_for(model: Any, target_type: str) -> str:
    """The user's own estimator says whether whole numbers are amounts or classes."""
    if isinstance(model, str):
        return target_type
    if isinstance(model, type) or not (hasattr(model, "get_params") and hasattr(model, "predict")):
        raise TypeError(
            f"model must be 'trees', 'xgboost', 'ridge' or a scikit-learn estimator, such as Ridge(); "
            f"not {model!r}."
        )
    own = "classification" if is_classifier(model) else "regression" if is_regressor(model) else "auto"
    return own if target_type == "auto" else target_type


def takes_weights(estimator: Any) -> bool:
    return hasattr(estimator, "set_fit_request") and has_fit_parameter(estimator, "sample_weight")


def fit_weighted(estimator: Any, method: str, X: Any, y: Any, weights: np.ndarray | None) -> Any:
    """Call "fit" or "fit_transform", and route the weights to each part of `estimator` that takes them."""
    if weights is None or not (takers := _takers(estimator)):
        return getattr(estimator, method)(X, y)
    with config_context(enable_metadata_routing=True):
        for taker in takers:
            taker.set_fit_request(sample_weight=True)
        return getattr(estimator, method)(X, y, sample_weight=weights)


def _takers(estimator: Any) -> list[Any]:
    return list(filter(takes_weights, [estimator, *estimator.get_params().values()]))


def _last_step(model: Any) -> Any:
    return _last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def _name(model: Any) -> str:
    return type(_last_step(model)).__name__


def _own(model: Any, problem: Problem) -> Any:
    amounts = problem.target.classes is None
    if is_classifier(model) if amounts else is_regressor(model):
        kind, wanted = ("amounts", "regressor") if amounts else ("classes", "classifier")
        raise ValueError(f"The target holds {kind}, so model= must be a {wanted}, not {_name(model)}.")
    if problem.weights is not None and not _takers(_last_step(model)):
        raise ValueError(
            f"{_name(model)} takes no sample_weight. Leave the weights out, or use another model."
        )
    if amounts or hasattr(model, "predict_proba"):
        return clone(model)
    return CalibratedClassifierCV(clone(model), cv=3)


def _logistic(problem: Problem) -> LogisticRegression:
    """The penalty grows with the number of features, since to search for it would take ten fits.

    The rule follows the best penalties for 15, 50 and 210 features. With 210, C=1 loses to a constant.
    """
    width = 15 + sum(min(problem.categories.get(name, 1), MAX_CATEGORIES) for name in problem.columns)
    return LogisticRegression(C=round(max((12 / width) ** 2, 0.01), 2), tol=1e-3, max_iter=1000)


def _xgboost(amounts: bool) -> Any:
    with needs_extra("xgboost", "model='xgboost'"):
        from xgboost import XGBClassifier, XGBRegressor
    if amounts:
        return XGBRegressor(**_XGBOOST)
    # XGBoost wants classes numbered from 0 with none left out. A vote of one numbers them.
    return VotingClassifier([("xgboost", XGBClassifier(**_XGBOOST))], voting="soft")


def _can_stratify(codes: np.ndarray) -> bool:
    """Whether early stopping can set aside a tenth of the rows with every class's share."""
    _, counts = np.unique(codes, return_counts=True)
    return counts.min() >= 2 and len(codes) >= 10 * len(counts)
