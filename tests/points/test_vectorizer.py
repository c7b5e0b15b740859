"""GeoVectorizer and ColumnEncoder on tables as they come."""

import datetime

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import geovane as gv
from tests.samples import smooth_field, town


def messy(n=300, seed=0):
    rng, places = np.random.default_rng(seed), town(n, seed=seed)
    start = datetime.datetime(2024, 1, 1)
    return {
        "lat": places["lat"].tolist(),
        "lon": places["lon"].tolist(),
        "id": (2**60 + np.arange(n)).tolist(),
        "area": [None if at % 9 == 0 else area for at, area in enumerate(rng.lognormal(4, 1, n).tolist())],
        "kind": rng.choice(np.array(["flat", "a [b]", None]), n).tolist(),
        "zip": rng.choice(["02134", "2134"], n).tolist(),
        "garage": (rng.random(n) < 0.5).tolist(),
        "sold": [start + datetime.timedelta(hours=hours) for hours in rng.integers(9000, size=n).tolist()],
    }


PRICE = smooth_field(town(300)).to_numpy()


def test_any_table_becomes_numbers_with_no_gaps(make_table):
    X = make_table(messy())
    encoder = gv.GeoVectorizer()
    features = encoder.fit_transform(X, PRICE)
    assert type(features) is type(X)
    expected = gv.GeoVectorizer().fit_transform(pd.DataFrame(messy()), PRICE)
    assert encoder.get_feature_names_out().tolist() == expected.columns.tolist()
    for name in expected:
        np.testing.assert_array_equal(np.asarray(features[name]), expected[name])
    assert np.isfinite(expected.to_numpy(float)).all()
    assert expected["id"].tolist() == messy()["id"]
    wanted = {"area_missing", "log_area", "kind_a__b_", "kind_missing", "zip_02134", "zip_2134", "sold_hour"}
    assert wanted < set(expected)


def test_batches_and_new_values_get_the_fitted_columns():
    X = pd.DataFrame(messy()).set_axis(range(1000, 1300))
    encoder = gv.GeoVectorizer()
    features = encoder.fit_transform(X, PRICE)
    pieces = pd.concat([encoder.transform(X[:1]), encoder.transform(X[1:].iloc[:, ::-1])])
    pd.testing.assert_frame_equal(pieces, features, check_exact=True)
    with pytest.warns(gv.GeovaneWarning):
        new = encoder.transform(X[:2].assign(kind="castle", area=-5.0, garage=None, lat=-30.0, extra=1))
    assert new.columns.equals(features.columns)
    assert np.isfinite(new.to_numpy(float)).all()
    with pytest.raises(ValueError, match="no column 'area'"):
        encoder.transform(X.drop(columns="area"))


def test_it_works_without_a_target_and_on_arrays():
    features = gv.GeoVectorizer(crs=4326).fit_transform(town()[["lon", "lat"]].to_numpy())
    assert features.shape[0] == 500
    assert np.isfinite(features).all()
    assert not gv.GeoVectorizer().fit_transform(pd.DataFrame(messy())).filter(like="kriging").size


def test_rows_with_no_location_are_filled_and_marked():
    X = pd.DataFrame(messy())
    X.loc[:4, "lat"] = np.nan
    with pytest.warns(gv.GeovaneWarning, match="5 rows had no location") as caught:
        features = gv.GeoVectorizer().fit_transform(X, PRICE)
    assert len(caught) == 1
    assert features["location_missing"].tolist() == [1] * 5 + [0] * 295
    assert np.isfinite(features.to_numpy(float)).all()


def test_two_places_get_their_features_distance_and_bearing():
    X = town().add_prefix("pickup_").join(town(seed=1).add_prefix("dropoff_"))
    bearing, _, metres = pyproj.Geod(ellps="WGS84").inv(*X.iloc[:, [1, 0, 3, 2]].to_numpy().T)
    features = gv.GeoVectorizer().fit_transform(X, metres / 1000)
    np.testing.assert_allclose(features["pickup_to_dropoff_distance"], metres, rtol=1e-6)
    np.testing.assert_allclose(features["pickup_to_dropoff_bearing"], bearing % 360, atol=1e-4)
    assert {"pickup_kriging_estimate", "dropoff_east"} < set(features)


def test_layers_add_what_is_nearby():
    shops = gv.Layer(
        geopandas.GeoSeries(shapely.points(town(40, seed=3)[["lon", "lat"]]), crs=4326),
        ["shop"] * 40,
        extent=(9, 59, 11, 61),
    )
    nearby = gv.NearbyEncoder(shops).set_output(transform="pandas").fit_transform(town())
    features = gv.GeoVectorizer(shops).fit_transform(town())
    counts = nearby.filter(like="count")
    pd.testing.assert_frame_equal(features[counts.columns], counts)
    assert not features.isna().any(axis=None)


def test_the_crs_changes_no_feature():
    X = pd.DataFrame(messy())
    X = geopandas.GeoDataFrame(X, geometry=geopandas.points_from_xy(X.pop("lon"), X.pop("lat")), crs=4326)
    encoder = gv.GeoVectorizer()
    expected = encoder.fit_transform(X, PRICE)
    pd.testing.assert_frame_equal(encoder.transform(X.to_crs(3857)), expected, atol=1e-4)
    pd.testing.assert_frame_equal(encoder.fit_transform(X.to_crs(25832), PRICE), expected, atol=1e-3)


@pytest.mark.parametrize("cv", [KFold(3, shuffle=True, random_state=0), gv.SpatialKFold(3, "1 km")])
def test_it_beats_trees_on_raw_columns_near_and_far(cv):
    X = town(1500).assign(area=np.random.default_rng(1).lognormal(4, 0.7, 1500))
    y, trees = smooth_field(X) + np.log(X["area"]), HistGradientBoostingRegressor(max_iter=60)
    models = (
        trees,
        make_pipeline(gv.GeoVectorizer(), trees),
        make_pipeline(gv.GeoVectorizer(), StandardScaler(), RidgeCV()),
    )
    raw, *ours = (
        -cross_val_score(model, X, y, cv=cv, scoring="neg_mean_squared_error").mean() for model in models
    )
    assert max(ours) < raw


def test_dates_as_text_or_as_dates_give_their_parts():
    text = pd.DataFrame({"sold": ["2024-02-29T06:30:00", "2023-12-31", None]})
    encoder = gv.ColumnEncoder().set_output(transform="pandas")
    features = encoder.fit_transform(text)
    assert features.iloc[0].to_dict() == pytest.approx(
        {
            "sold_days": 19782 + 6.5 / 24,
            "sold_month": 2,
            "sold_weekday": 3,
            "sold_hour": 6.5,
            "sold_missing": 0,
        }
    )
    dates = text.assign(sold=pd.to_datetime(text["sold"], format="ISO8601"))
    pd.testing.assert_frame_equal(encoder.fit_transform(dates), features)
    with pytest.raises(ValueError, match="could have the day or the month first"):
        encoder.fit(text).transform(pd.DataFrame({"sold": ["05/03/2023"]}))


def test_free_text_adds_few_columns_and_names_never_clash():
    X = pd.DataFrame({"note": [f"text {at}" for at in range(500)], "a": ["b", "c"] * 250, "a_b": 7.0})
    with pytest.warns(gv.GeovaneWarning, match="'note' holds text"):
        features = gv.ColumnEncoder().set_output(transform="pandas").fit_transform(X)
    assert features.columns.tolist() == ["a_b_2", "a_c", "a_b"]
    assert (features["a_b"] == 7).all()
