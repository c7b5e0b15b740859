"""What GeoVectorizer learns from other rows, and what it keeps from each."""

import geopandas
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import geovane as gv
from tests.samples import smooth_field, town


def listings(n=1200, seed=0):
    """Homes whose price has a part from the place, from the area, and from one of 60 agents."""
    rng = np.random.default_rng(seed)
    agent = rng.integers(60, size=n)
    X = town(n, seed=seed).assign(area=rng.lognormal(4, 0.5, n), agent=[f"a{one}" for one in agent])
    effect = np.random.default_rng(99).normal(size=60)[agent]
    return X, (smooth_field(X) + 2 * np.log(X["area"]) + effect).to_numpy(), effect


def traps(seed=0):
    """Forty places that are read on some of 30 dates, in no order, twice on some."""
    rng = np.random.default_rng(seed)
    place, day = rng.integers(40, size=600), 7 * rng.integers(30, size=600)
    X = (
        town(40)
        .iloc[place]
        .reset_index(drop=True)
        .assign(day=day, size=rng.random(600), trap=[f"t{one}" for one in place])
    )
    return X, rng.normal(size=40)[place] + rng.normal(size=600)


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def test_text_with_many_values_gets_its_effects():
    (X, y, effect), (new, _, new_effect) = listings(), listings(seed=1)
    encoder = gv.GeoVectorizer()
    assert np.corrcoef(encoder.fit_transform(X, y)["agent_effect"], effect)[0, 1] > 0.85
    assert np.corrcoef(encoder.transform(new)["agent_effect"], new_effect)[0, 1] > 0.85
    assert encoder.transform(new[:3].assign(agent=["new", "a1", "A1"]))["agent_effect"].map(
        bool
    ).tolist() == [False, True, True]


def test_numbers_get_effects_only_if_they_act_as_codes():
    X, y, effect = listings()
    X = X.assign(agent=X["agent"].str[1:].astype(int), rooms=np.arange(len(X)) % 20)
    encoder = gv.GeoVectorizer()
    features = encoder.fit_transform(X, y + X["rooms"] / 5)
    assert np.corrcoef(features["agent_effect"], effect)[0, 1] > 0.75
    assert "rooms_effect" not in features
    assert not encoder.transform(X[:3].assign(agent=[-1, 2.5, 99]))["agent_effect"].any()


def test_noise_adds_no_effects_axes_or_departures():
    X = listings()[0]
    y = np.random.default_rng(1).normal(size=len(X))
    features = gv.GeoVectorizer().fit_transform(X, y)
    assert features.filter(regex="agent_effect|axis|neighbor_mean|lookalike").shape[1] == 0
    assert not features.filter(regex="departure|spread").any(axis=None)


def test_lookalikes_find_a_hosts_listings():
    rng = np.random.default_rng(0)
    host = rng.integers(300, size=1500)
    X = town(300).iloc[host].reset_index(drop=True) + rng.normal(0, 0.002, (1500, 2))
    X = X.assign(
        count=rng.integers(200, size=300)[host],
        nights=rng.integers(30, size=300)[host],
        beds=rng.integers(9, size=1500),
    )
    y = rng.normal(size=300)[host] + rng.normal(0, 0.3, 1500)
    encoder = gv.GeoVectorizer()
    features = encoder.fit_transform(X[:1200], y[:1200])
    pd.testing.assert_frame_equal(encoder.transform(X[:1200:7]), features[::7])
    errors = encoder.transform(X[1200:])[["lookalike_estimate", "kriging_estimate"]].sub(y[1200:], axis=0)
    assert rmse(errors["lookalike_estimate"]) < 0.8 * rmse(errors["kriging_estimate"])
    assert rmse(features["lookalike_estimate"] - y[:1200]) > 0.95 * rmse(errors["lookalike_estimate"])


def test_a_group_sees_none_of_its_targets_and_is_no_feature():
    X = listings()[0]
    y = np.random.default_rng(0).normal(size=60)[pd.factorize(X["agent"])[0]] + np.random.default_rng(
        1
    ).normal(0, 0.1, len(X))
    X = X.assign(office=X["agent"] + "x")
    encoder = gv.GeoVectorizer(groups="agent")
    features = encoder.fit_transform(X, y)
    assert features.filter(like="agent").shape[1] == 0
    made = features.filter(regex="kriging|trend|effect")
    assert made.loc[:, made.std() > 0].corrwith(pd.Series(y)).max() < 0.15
    pd.testing.assert_frame_equal(encoder.transform(X.drop(columns="agent")[:50]), features[:50])


@pytest.mark.parametrize("cv", [None, 3])
def test_rows_of_no_weight_are_encoded_as_new_rows(cv):
    X, y, _ = listings(500)
    weights = (np.arange(500) < 400).astype(float)
    encoder = gv.GeoVectorizer(cv=cv)
    features = encoder.fit_transform(X, y, weights)
    pd.testing.assert_frame_equal(
        gv.GeoVectorizer(cv=cv).fit_transform(X, y + 9 * (1 - weights), weights), features
    )
    pd.testing.assert_frame_equal(encoder.transform(X[300:]), features[300:])


def test_under_a_time_series_split_later_targets_move_no_earlier_feature():
    X, y, _ = listings(600)
    changed = np.where(np.arange(600) < 500, y, 5 * y[::-1])
    first, second = (gv.GeoVectorizer(cv=TimeSeriesSplit(5)).fit_transform(X, one) for one in (y, changed))
    pd.testing.assert_frame_equal(first, second)


def test_a_row_with_no_location_keeps_what_its_columns_say():
    (X, y, _), (new, truth, _) = listings(), listings(seed=1)
    located, plain = (
        make_pipeline(gv.GeoVectorizer(use_location=use), StandardScaler(), Ridge()).fit(X, y)
        for use in (True, False)
    )
    with pytest.warns(gv.GeovaneWarning, match="had no location"):
        error = rmse(located.predict(new.assign(lat=np.nan)) - truth)
    assert error < 1.2 * rmse(plain.predict(new) - truth)


def test_the_baseline_is_the_table_without_location():
    X, y, _ = listings(400)
    encoder = gv.GeoVectorizer()
    features = encoder.fit_transform(X, y)
    baseline = gv.GeoVectorizer(use_location=False).fit_transform(X, y)
    pd.testing.assert_frame_equal(features[encoder.baseline_features_], baseline)
    assert set(features) - set(baseline) - set(encoder.location_features_) == {"kriging_trend"}


def test_new_places_among_repeated_measurements_stay_in_range():
    X, y = traps()
    encoder = gv.GeoVectorizer()
    known = encoder.fit_transform(X.drop(columns="trap"), y)[encoder.location_features_]
    new = encoder.transform(town(200, seed=5).assign(day=70, size=0.5))[encoder.location_features_]
    bounded = known.columns.drop(["kriging_estimate", "kriging_place_effect"])
    assert (new.ge(known.min()) & new.le(known.max()))[bounded].all(axis=None)
    distances = known["log_neighbor_distance_10"]
    assert (new[distances.name] - distances.mean()).abs().max() < 4 * distances.std()


@pytest.mark.parametrize("gap", [0, 10])
def test_a_places_history_is_that_of_brute_force(gap):
    X, y = traps()
    features = gv.GeoVectorizer(time="day", gap=gap).fit_transform(X, y)
    for row in range(0, 600, 5):
        past = X[(X["trap"] == X["trap"][row]) & (X["day"] < X["day"][row] - gap)]
        assert features["last_missing"][row] == past.empty
        if len(past):
            last = past.index[past["day"] == past["day"].max()]
            assert features["last_age"][row] == X["day"][row] - past["day"].max()
            assert features["last_value"][row] == pytest.approx(y[last].mean(), abs=1e-6)
    assert features.filter(like="density").shape[1] == 1


def test_with_time_a_target_moves_only_later_features():
    X, y = traps()
    row = int(np.argmax(X["day"] == 140))
    encoder = gv.GeoVectorizer(time="day")
    features = encoder.fit_transform(X, y)
    pd.testing.assert_frame_equal(encoder.transform(X[::3]), features[::3])
    moved = (gv.GeoVectorizer(time="day").fit_transform(X, y + 2 * (X.index == row)) - features).abs()
    assert not moved[X["day"] == 0].any(axis=None)
    # The covariance and the trend's penalties are global settings, so they move the earlier rows a little.
    moved = moved.drop(columns=features.filter(like="kriging").columns).max(axis=1)
    assert moved[X["day"] <= 140].max() < 0.02
    assert moved[X["day"] > 140].max() > 0.5


def test_a_users_transformer_encodes_the_other_columns():
    X, y, _ = listings(300)
    own = make_column_transformer((OneHotEncoder(), ["agent"]), remainder="passthrough")
    encoder = gv.GeoVectorizer(column_encoder=own)
    features = encoder.fit_transform(X, y)
    expected = own.fit_transform(X[["area", "agent"]]).toarray()
    np.testing.assert_array_equal(features.iloc[:, : expected.shape[1]], expected)
    assert {"remainder__area", "kriging_estimate"} < set(features)
    pd.testing.assert_frame_equal(encoder.transform(X[:5]), features[:5])


def test_many_text_columns_and_many_classes_work():
    rng = np.random.default_rng(0)
    texts = pd.DataFrame(rng.choice([f"v{at}" for at in range(30)], (400, 34))).add_prefix("text")
    assert gv.GeoVectorizer().fit_transform(town(400).join(texts), rng.normal(size=400)).shape[1] > 1020
    features = gv.GeoVectorizer().fit_transform(listings(400)[0], [f"c{at % 100}" for at in range(400)])
    assert features.filter(regex=r"_c\d+$").shape[1] == 100


def test_rows_that_see_nothing_are_marked_and_lie_among_the_others():
    X, y = traps()
    features = gv.GeoVectorizer(time="day").fit_transform(X, y + 1000)
    np.testing.assert_array_equal(features["past_missing"], X["day"] == 0)
    assert (features[["kriging_estimate", "time_level", "last_value"]] - 1000).abs().max(axis=None) < 6


def test_of_a_wide_layer_the_features_that_explain_the_target_are_kept():
    homes, objects = town(600), town(900, seed=0).sample(frac=1, random_state=1) + 3e-4
    shapes = geopandas.GeoSeries.from_xy(objects["lon"], objects["lat"], crs=4326)
    layer = gv.Layer(shapes, [f"kind{at % 30}" for at in range(900)], extent=(9, 59, 11, 61))
    nearby = gv.NearbyEncoder(layer).set_output(transform="pandas").fit_transform(homes)
    y = np.log1p(nearby["kind7_distance"]) + np.random.default_rng(0).normal(0, 0.1, 600)
    encoder = gv.GeoVectorizer(layer, max_layer_features=3)
    features = encoder.fit_transform(homes, y)
    kept = features.filter(regex="^kind").columns
    assert len(kept) == 3
    assert "kind7_distance" in kept
    pd.testing.assert_frame_equal(encoder.transform(homes), features)
