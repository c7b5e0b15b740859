"""The models that judge the features."""

from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from geovane._core.errors import check_choice, needs_extra
from geovane._core.inputs.target import Target

ENSEMBLE = "ensemble"
_PENALTIES = (0.1, 1, 10, 100, 1000, 10_000)
# Early stopping gives raw coordinates the many trees that they need, and strong features the few.
_BOOSTING = {"max_iter": 500, "early_stopping": True, "n_iter_no_change": 15, "random_state": 0}
_XGBOOST = {"n_estimators": 300, "learning_rate": 0.06, "subsample": 0.8}


def make_models(model: str, target: Target, training_rows: list[np.ndarray]) -> dict[str, Any]:
    """Ridge and, unless `model` is "ridge", the boosted trees that it names."""
    check_choice(model, "model", ("trees", "xgboost", "ridge"))
    amounts = target.classes is None
    linear = RidgeCV(alphas=_PENALTIES) if amounts else LogisticRegression(tol=1e-3, max_iter=1000)
    models = {"ridge": make_pipeline(StandardScaler(), linear)}
    if model == "xgboost":
        models[model] = _xgboost(amounts)
    elif model == "trees" and amounts:
        models[model] = HistGradientBoostingRegressor(**_BOOSTING)
    elif model == "trees":
        can_stop = all(_can_stratify(target.values[rows]) for rows in training_rows)
        settings = _BOOSTING if can_stop else {"max_iter": 50, "early_stopping": False, "random_state": 0}
        models[model] = HistGradientBoostingClassifier(l2_regularization=1, **settings)
    return models


def as_estimator(name: str, models: dict[str, Any], target: Target) -> Any:
    """The estimator behind a column of the table, or the constant for any other name."""
    if name == ENSEMBLE:
        members = list(models.items())
        return (
            VotingRegressor(members) if target.classes is None else VotingClassifier(members, voting="soft")
        )
    return models.get(name, DummyRegressor() if target.classes is None else DummyClassifier())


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
