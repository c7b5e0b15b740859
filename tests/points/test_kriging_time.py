"""Kriging with time: only the past is seen, and what moves with time is carried on."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import geovane as gv
from geovane.points.kriging import level, recent, sample, trend
from geovane.points.kriging.covariance import Conditioning, Covariance

COVARIANCE = Covariance(0.3, 0.5, 100.0, 1.0, 500.0)


def sales(n=400, places=25, days=40, seed=0):
    """Shuffled rows with ties in both place and time."""
    rng = np.random.default_rng(seed)
    xy, place = rng.uniform(0, 1000, (places, 2)), rng.integers(0, places, n)
    X = pd.DataFrame(xy[place], columns=["x", "y"]).assign(
        day=rng.integers(0, days, n), area=rng.normal(size=n), agent=rng.integers(0, 12, n)
    )
    return X, np.sin(xy[place, 0] / 150) + 0.5 * X["area"].to_numpy() + rng.normal(0, 0.3, n)


def kriging(covariates=None, **options):
    encoder = gv.KrigingEncoder(covariates, details=True, time="day", crs="planar", **options)
    return encoder.set_output(transform="pandas")


def fix_settings(monkeypatch, dynamics, half_life):
    monkeypatch.setattr(Conditioning, "fit", lambda *_: COVARIANCE)
    monkeypatch.setattr(level.Dynamics, "fit", lambda *_: dynamics)
    monkeypatch.setattr(sample, "fences", lambda _: (-np.inf, np.inf))
    monkeypatch.setattr(
        trend,
        "_learn_penalties",
        lambda X, y, kinds: (np.ones((len(kinds), y.shape[1])), np.ones(len(kinds))),
    )
    monkeypatch.setattr(recent, "_SMOOTHS", np.ones(1))
    monkeypatch.setattr(recent, "best_half_life", lambda errors, _: (errors(half_life), half_life)[1])


@pytest.mark.parametrize(("days", "gap", "groups"), [(40, 0, None), (5000, 300, None), (40, 2, "agent")])
def test_a_target_changes_no_row_that_may_not_see_it(monkeypatch, days, gap, groups):
    fix_settings(monkeypatch, level.Dynamics(0.01, 1e-4, 20.0, 0.1, 3.0, (7.0,), (0.1,), 0.1), days / 4)
    X, y = sales(days=days)
    encoder = kriging("area", gap=gap, groups=groups)
    before = encoder.fit_transform(X, y)
    pd.testing.assert_frame_equal(encoder.transform(X), before, check_exact=True)
    for row in np.argsort(X["day"].to_numpy())[[0, 30, 199, 300]]:
        after = encoder.fit_transform(X, y + 5 * (X.index == row))
        blind = X["day"] <= X["day"][row] + gap
        blind |= (X["agent"] == X["agent"][row]) & bool(groups)
        pd.testing.assert_frame_equal(after[blind], before[blind], check_exact=True)
        assert (after != before)["kriging_estimate"][~blind].mean() > 0.5


def test_estimates_equal_brute_force(monkeypatch):
    fix_settings(monkeypatch, level.Dynamics(), np.inf)
    X, y = sales(150)
    weights = np.random.default_rng(1).uniform(0.5, 1.5, len(y))
    encoder = kriging()
    features, weights = encoder.fit_transform(X, y, weights), weights / weights.mean()
    xy, days = X[["x", "y"]].to_numpy(), X["day"].to_numpy()
    epochs = np.unique(days)[encoder.model_.level.steps.epochs[1:] - 1]
    distances = cdist(xy, xy)
    alike = 0.5 * np.exp(-distances / 100) + np.exp(-distances / 500)
    for row, seen in enumerate(days[:, None] > days):
        estimate, variance = features.iloc[row, :2]
        if not seen.any():
            assert np.isnan(estimate)
            continue
        # A residual is from the mean at its own date, or at the last refit if that is later.
        known = np.maximum(days, epochs[epochs < days[row]].max(initial=-1))[:, None] >= days
        residuals = y - known @ (weights * y) / (known @ weights)
        solved = np.linalg.solve(alike[seen][:, seen] + np.diag(0.3 / weights[seen]), alike[row, seen])
        mean = np.average(y[seen], weights=weights[seen])
        assert estimate == pytest.approx(mean + solved @ residuals[seen], abs=1e-4)
        assert variance == pytest.approx(1.8 - solved @ alike[row, seen], rel=1e-4)


def test_the_filter_equals_the_gaussian_process_that_it_stands_for():
    rng = np.random.default_rng(0)
    times, means, counts = np.cumsum(rng.uniform(0.5, 3, 30)), rng.normal(size=30), rng.uniform(1, 9, 30)
    dynamics = level.Dynamics(walk=0.05, transient=0.4, decay=5.0, periods=(7.0,), seasons=(0.3,))
    steps = level.Steps(times, times, np.array([0, 30]))
    states = dynamics.follow(steps, counts, means[:, None], dynamics.basis(times), smoothed=20)[0]
    when = np.append(times, times[-1] + 4)
    ours = dynamics.forecast(states[-1:], np.array([4.0]), dynamics.basis(when[-1:]))
    apart = np.abs(when[:, None] - when)
    alike = 1e5 + 0.05 * (np.minimum.outer(when, when) - when[0]) + 0.4 * np.exp(-apart / 5)
    alike += sum(0.3 / k**2 * np.cos(2 * np.pi * k * apart / 7) for k in (1, 2, 3))
    expected = alike[-1, :-1] @ np.linalg.solve(alike[:-1, :-1] + np.diag(1 / counts), means)
    assert (ours[0] + ours[1]).item() == pytest.approx(expected, abs=1e-6)
    ours = dynamics.forecast(states[:20], np.zeros(20), dynamics.basis(times[:20]))
    expected = alike[:20, :20] @ np.linalg.solve(alike[:20, :20] + np.diag(1 / counts[:20]), means[:20])
    np.testing.assert_allclose((ours[0] + ours[1])[:, 0], expected, atol=1e-5)


def future(moving):
    """Features of the fifth year from the four before, the true level there, and the errors."""
    X, y = sales(2500, 100, 1825)
    y, past = y + moving(X["day"]).to_numpy(), (X["day"] < 1460).to_numpy()
    features = kriging("area").fit(X[past], y[past]).transform(X[~past])
    timeless = gv.KrigingEncoder("area", crs="planar").fit(X[past], y[past]).transform(X[~past])
    errors = [
        np.sqrt(np.mean((one - y[~past]) ** 2)) for one in (features["kriging_estimate"], timeless[:, 0])
    ]
    return features.assign(day=X["day"]), *errors


def test_a_rise_carries_on_and_grows_less_sure():
    features, error, timeless = future(lambda day: day / 700)
    assert error < 0.35 < 1 < timeless
    assert 0.7 < np.polyfit(features["day"], features["kriging_level"], 1)[0] * 700 < 1.1
    assert features["kriging_variance"].corr(features["day"]) > 0.3
    assert not features["kriging_season"].any()


@pytest.mark.parametrize("period", [7, 365.25])
def test_a_season_is_found(period):
    features, error, _ = future(lambda day: np.sin(2 * np.pi * day / period))
    assert error < 0.33
    assert features["kriging_season"].corr(np.sin(2 * np.pi * features["day"] / period)) > 0.98


def test_a_steady_market_is_no_worse():
    features, error, timeless = future(lambda day: 0 * day)
    assert error < 1.005 * timeless and features["kriging_level"].nunique() == 1


def test_recent_rows_count_for_more_until_they_age():
    rng = np.random.default_rng(0)
    X, lasting = sales(20)[0][["x", "y"]].drop_duplicates(), rng.normal(0, 1, 20)
    passing = np.zeros((300, len(X)))
    for day in range(1, 300):
        passing[day] = 0.95 * passing[day - 1] + rng.normal(0, 0.3, len(X))
    y, table = (passing + lasting[: len(X)]).ravel(), pd.concat(X.assign(day=day) for day in range(300))
    encoder = kriging()
    errors = encoder.fit_transform(table, y)["kriging_estimate"].to_numpy() - y
    assert errors[1000:].std() < 0.6 * passing.std()
    later = encoder.transform(X.assign(day=1000))["kriging_place_effect"]
    assert np.corrcoef(later, y.reshape(300, -1).mean(axis=0))[0, 1] > 0.98


@pytest.mark.parametrize(
    "options", [{"time": None}, {}, {"groups": "agent"}, {"time": None, "groups": "agent"}]
)
def test_neighbours_are_those_behind_the_estimate(monkeypatch, options):
    fix_settings(monkeypatch, level.Dynamics(), 10.0)
    X, y = sales(120)
    encoder = kriging().set_params(**options)
    estimates = encoder.fit_transform(X, y)["kriging_estimate"]
    positions, distances, weights = encoder.neighbors(X, 120)
    row, at = np.nonzero(positions >= 0)
    other, xy = positions[row, at], X[["x", "y"]].to_numpy()
    np.testing.assert_allclose(distances[row, at], cdist(xy, xy)[row, other], atol=1e-6)
    assert (other != row).all() and not weights[positions < 0].any()
    assert not encoder.time or (X["day"].to_numpy()[other] < X["day"].to_numpy()[row]).all()
    assert not encoder.groups or (X["agent"].to_numpy()[other] != X["agent"].to_numpy()[row]).all()

    new = X[:10].drop(columns="agent").assign(x=X["x"] + 1, day=50)
    positions, _, weights = encoder.neighbors(new, 120)
    found, mean = encoder.transform(new), encoder.transform(new[:1].assign(x=1e9)).iloc[0, 0]
    expected = mean + (weights * (y - mean)[positions]).sum(axis=1)
    np.testing.assert_allclose(found["kriging_estimate"], expected, atol=1e-4)
    assert estimates.notna().mean() > 0.9


@pytest.mark.parametrize(
    "case", ["one date", "two dates", "constant target", "classes", "one place", "few rows"]
)
def test_awkward_histories_give_sound_estimates(case):
    X, y = sales(3 if case == "few rows" else 200, 1 if case == "one place" else 25)
    X["day"] %= {"one date": 1, "two dates": 2}.get(case, 40)
    y = {"constant target": 0 * y + 1.5, "classes": y > 0}.get(case, y)
    encoder = kriging("area")
    features = encoder.fit_transform(X, y)
    assert (features.isna().any(axis=1) == (X["day"] == X["day"].min())).all()
    estimates = encoder.transform(X.assign(day=100)).iloc[:, 0]
    assert estimates.between(float(y.min()) - 1, float(y.max()) + 1).all()


def test_a_row_with_no_date_sees_nothing():
    X, y = sales()
    with pytest.warns(gv.GeovaneWarning, match="1 row had no time"):
        features = kriging("area").fit_transform(X.assign(day=X["day"].where(X.index > 0)), y)
    assert np.isnan(features["kriging_estimate"][0]) and features["kriging_place_effect"][0] == 0
