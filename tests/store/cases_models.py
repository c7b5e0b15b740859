"""Saved models."""

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

import geovane as gv
from tests.store.cases import GRADE, HOMES, PRICE, case


@case
def geo_regressor():
    return gv.GeoRegressor().fit(HOMES[:24], np.exp(PRICE[:24]))


@case
def geo_models_of_estimators():
    return [
        gv.GeoRegressor(estimator=Ridge()).fit(HOMES, PRICE),
        gv.GeoClassifier(estimator=LogisticRegression(max_iter=1000)).fit(HOMES, GRADE),
    ]


@case
def applicability():
    return gv.Applicability(weights={"area": 2, "kind": 1}).fit(HOMES)
