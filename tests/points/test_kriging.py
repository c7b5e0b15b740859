"""Kriging against the dense textbook formulas, on fields with a known covariance."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import geovane as gv
from tests.samples import smooth_field, town


def field(n, seed, length=100.0, nugget=0.1):
    rng = np.random.default_rng(seed)
    xy = rng.uniform(0, 1000, (n, 2))
    values = np.linalg.cholesky(np.exp(-cdist(xy, xy) / length) + nugget * np.eye(n)) @ rng.normal(size=n)
    return pd.DataFrame(xy, columns=["x", "y"]), values


def between(a, b, fitted):
    along = np.array([np.sin(np.radians(fitted.bearing)), np.cos(np.radians(fitted.bearing))])
    axes = np.column_stack([along, [along[1] / fitted.ratio, -along[0] / fitted.ratio]])
    distances = cdist(np.asarray(a) @ axes, np.asarray(b) @ axes)
    short = fitted.short_sill * np.exp(-distances / fitted.short_range)
    return short + fitted.long_sill * np.exp(-distances / fitted.long_range)


@pytest.mark.parametrize(("seed", "n"), [(0, 500), (1, 500), (2, 30)])
def test_estimate_and_variance_solve_the_kriging_equations(seed, n):
    X, y = field(n + 20, seed, length=100 if n > 30 else 2000, nugget=0.1 if n > 30 else 0.01)
    encoder = gv.KrigingEncoder(crs="planar").fit(X[:n], y[:n])
    fitted, known = encoder.covariance_, X[:n].to_numpy()
    mean, prior = encoder.transform(X[:1] + 1e9)[0]
    assert mean == pytest.approx(y[:n].mean(), abs=0.01) and fitted.long_sill > 0
    assert prior == pytest.approx(fitted.nugget + fitted.short_sill + fitted.long_sill)
    # With 30 places the equations are exact. With more, those left out or faded hardly matter.
    close = 0.08 if n > 30 else 1e-4
    toward = between(X[n:], known, fitted)
    weights = np.linalg.solve(between(known, known, fitted) + fitted.nugget * np.eye(n), toward.T).T
    estimates, variances = encoder.transform(X[n:]).T
    np.testing.assert_allclose(estimates, mean + weights @ (y[:n] - mean), atol=close)
    np.testing.assert_allclose(variances, prior - (weights * toward).sum(axis=1), rtol=close / 4)


def test_the_fitted_covariance_predicts_as_well_as_the_true_one():
    X, y = field(1600, 0)
    true = np.exp(-cdist(X, X[:1200]) / 100)
    best = true[1200:] @ np.linalg.solve(true[:1200] + 0.1 * np.eye(1200), y[:1200])
    estimate, variance = gv.KrigingEncoder(crs="planar").fit(X[:1200], y[:1200]).transform(X[1200:]).T
    assert np.std(estimate - y[1200:]) < 1.02 * np.std(best - y[1200:])
    assert np.mean((estimate - y[1200:]) ** 2 / variance) == pytest.approx(1, abs=0.2)


def test_covariates_are_told_apart_from_the_place():
    X, place = field(1500, 1, nugget=0.01)
    # Large homes gather in good places, so a fit that ignores the place overrates their size.
    X["area"] = place + np.random.default_rng(2).normal(size=1500)
    encoder = gv.KrigingEncoder("area", crs="planar").set_output(transform="pandas")
    features = encoder.fit_transform(X, place + 0.5 * X["area"])
    trend = features["kriging_estimate"] - features["kriging_place_effect"]
    plain = np.polyfit(X["area"], place + 0.5 * X["area"], 1)[0]
    assert abs(np.polyfit(X["area"], trend, 1)[0] - 0.5) < 0.4 * abs(plain - 0.5)
    assert np.corrcoef(features["kriging_place_effect"], place)[0, 1] > 0.88


def test_under_cv_training_rows_get_what_their_fold_would_as_new_rows():
    X, cv = town(400), gv.SpatialKFold(3, block=1000)
    y, encoder = smooth_field(X), gv.KrigingEncoder(cv=cv)
    features = encoder.fit_transform(X, y)
    for train, test in cv.split(X):
        alone = gv.KrigingEncoder().fit(X.iloc[train], y.iloc[train])
        np.testing.assert_array_equal(features[test], alone.transform(X.iloc[test]))
    np.testing.assert_array_equal(encoder.transform(X), features)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_targets_unit_changes_nothing(unit):
    X = town(500).assign(area=np.random.default_rng(0).normal(size=500))
    y = smooth_field(X) + X["area"]
    scaled, plain = (gv.KrigingEncoder("area").fit_transform(X, y * by)[:, 0] / by for by in (unit, 1))
    np.testing.assert_allclose(scaled, plain, atol=0.01)


@pytest.mark.parametrize("covariates", [None, ["area", "fixed"]])
@pytest.mark.parametrize(
    "case", ["two rows", "one address", "constant target", "a line", "a millimetre apart"]
)
def test_awkward_tables_give_sound_estimates(case, covariates):
    rng = np.random.default_rng(0)
    X, y = town(300).assign(area=rng.normal(size=300), fixed=1), rng.uniform(1, 2, 300)
    if case == "two rows":
        X, y = X[:2], y[:2]
    elif case == "one address":
        X = X.assign(lat=60.0, lon=10.0)
    elif case == "constant target":
        y = np.full(300, 1.5)
    elif case == "a line":
        X = X.assign(lat=60.0)
    else:
        X = X.assign(lat=60 + 1e-8 * np.arange(300), lon=10.0)
    encoder = gv.KrigingEncoder(covariates)
    for features in (encoder.fit_transform(X, y), encoder.transform(X + 1e-4)):
        assert np.isfinite(features).all()
        assert ((features[:, 0] > 0.9) & (features[:, 0] < 2.1) & (features[:, 1] >= 0)).all()
