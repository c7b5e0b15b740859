"""Kriging against the dense textbook formulas, on fields with a known covariance."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import geovane as gv
from geovane.points.kriging.covariance import Conditioning, Covariance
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


def test_a_direction_is_found_only_where_there_is_one():
    X, y = field(1200, 0, nugget=0.01)
    assert gv.KrigingEncoder(crs="planar").fit(X, y).covariance_.ratio == 1
    turn = np.radians(30)
    stretched = X.to_numpy() * [1, 3] @ [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]
    table = pd.DataFrame(stretched, columns=["x", "y"])
    encoder = gv.KrigingEncoder(crs="planar").fit(table, y)
    assert encoder.covariance_.bearing == pytest.approx(30, abs=5)
    assert encoder.covariance_.ratio == pytest.approx(1 / 3, rel=0.2)
    positions, distances, _ = encoder.neighbors(table[:1] + 1)
    np.testing.assert_allclose(distances, cdist(stretched[:1] + 1, stretched[positions[0]]))


def test_the_estimate_has_no_seam_between_distant_clusters():
    rng = np.random.default_rng(0)
    centres = np.array([[0, 0], [1e5, 0], [5e4, 3e5], [3e5, 2e5]])
    X = pd.DataFrame(np.repeat(centres, 60, axis=0) + rng.normal(0, 200, (240, 2)), columns=["x", "y"])
    encoder = gv.KrigingEncoder(crs="planar").fit(X, np.repeat([10, 20, 0, -20], 60) + rng.normal(size=240))
    line = encoder.transform(pd.DataFrame({"x": np.arange(3e4, 7e4, 5), "y": 0.0}))[:, 0]
    assert np.ptp(line) > 3 and np.abs(np.diff(line)).max() < 0.03 * np.ptp(line)


def test_the_variance_knows_of_a_covariate_outside_its_range():
    X, place = field(300, 0)
    X["area"] = np.random.default_rng(1).uniform(size=300)
    encoder = gv.KrigingEncoder("area", crs="planar").fit(X, place + 2 * X["area"])
    usual, near, far = encoder.transform(pd.DataFrame({"x": 500, "y": 500, "area": [0.5, 1.05, 500]}))[:, 1]
    assert usual < near < 1.5 * usual and far > 100 * usual


@pytest.mark.parametrize("covariates", [None, "area"])
def test_one_mistyped_target_changes_little(covariates):
    X = town(2300).assign(area=np.random.default_rng(0).normal(size=2300))
    y = 1e5 * np.exp(0.3 * smooth_field(X) + 0.1 * X["area"])
    clean, wild = (
        pd.Series(gv.KrigingEncoder(covariates).fit_transform(X, target)[:, 0])
        for target in (y, y.where(X.index != 7, 1000 * y))
    )
    assert clean.corr(wild, method="spearman") > 0.99 and (wild / clean - 1).abs().median() < 0.002


@pytest.mark.parametrize("count", [4, 19, 25])
def test_a_new_row_gets_about_the_mean_of_its_address(count):
    rng = np.random.default_rng(0)
    addresses, means = town(80), rng.normal(0, 1, 80)
    y = np.repeat(means, count) + rng.normal(0, 0.3, 80 * count)
    encoder = gv.KrigingEncoder().fit(addresses.loc[addresses.index.repeat(count)], y)
    assert np.abs(encoder.transform(addresses)[:, 0] - y.reshape(80, -1).mean(axis=1)).mean() < 0.05


@pytest.mark.parametrize("shared_places", [False, True])
def test_a_group_sees_none_of_its_own_targets(monkeypatch, shared_places):
    monkeypatch.setattr(Conditioning, "fit", lambda *_: Covariance(0.1, 0.3, 30.0, 1.0, 300.0))
    X, y = field(400, 0)
    X = (X.round(-2) if shared_places else X).assign(farm=np.arange(400) % 9)
    encoder, own = gv.KrigingEncoder(groups="farm", crs="planar"), (X["farm"] == 4).to_numpy()
    before, after = (encoder.fit_transform(X, target) for target in (y, y + own))
    np.testing.assert_array_equal(before[own], after[own])
    assert np.corrcoef(before[:, 0], y)[0, 1] > 0.5 and (before != after)[~own, 0].mean() > 0.9


def test_noisy_rows_with_little_weight_do_little_harm():
    X, y = field(900, 0, nugget=0.02)
    noisy = np.arange(700) % 2 == 0
    given = y[:700] + noisy * np.random.default_rng(1).normal(0, 3, 700)
    weighted, plain = (
        np.std(
            gv.KrigingEncoder(crs="planar").fit(X[:700], given, weights).transform(X[700:])[:, 0] - y[700:]
        )
        for weights in (np.where(noisy, 0.01, 1), None)
    )
    assert weighted < 0.8 * plain


def test_of_too_many_covariates_the_rarest_indicators_are_left_out(monkeypatch):
    monkeypatch.setattr("geovane.points.kriging.terms.MAX_COVARIATES", 10)
    rng = np.random.default_rng(0)
    X = town(600).assign(kind=rng.integers(0, 25, 600).astype(str), area=rng.normal(size=600))
    encoder = gv.KrigingEncoder(["kind", "area"], details=True).set_output(transform="pandas")
    assert encoder.fit_transform(X, X["area"] + smooth_field(X))["kriging_trend"].corr(X["area"]) > 0.95


def test_more_classes_than_fit_in_memory_are_refused(monkeypatch):
    monkeypatch.setattr("geovane.points.kriging.sample.memory_limit", lambda: 10**8)
    with pytest.raises(ValueError, match=r"500 classes on 5,000 rows.*Merge the rarer"):
        gv.KrigingEncoder(target_type="classification").fit(town(5000), np.arange(5000) % 500)


def test_the_target_is_refused_as_a_covariate():
    X = town(200).assign(price=np.random.default_rng(0).lognormal(size=200))
    with pytest.raises(ValueError, match="holds the target itself"):
        gv.KrigingEncoder("price").fit(X, np.log(X["price"]))
