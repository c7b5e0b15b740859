import json
import pickle

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from rasterio import Affine
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import FunctionTransformer

import geovane as gv
from geovane.validation.regimes import NEAR, NEW
from tests.evaluate.tables import QUICK, RANDOM_FOLDS, homes, rebuild, winning_score
from tests.samples import smooth_field, town


@pytest.fixture(scope="module")
def full():
    return gv.compare(*homes(), cv=3, n_jobs=1)


def test_table_has_every_row_model_and_regime(full):
    frame = full.to_frame()
    assert frame["features"].unique().tolist() == [
        *("constant", "no location", "raw coordinates", "raw table", "rotated axes", "density", "cell means"),
        *("neighbours", "kriging", "all together", "kriging + columns", "GeoVectorizer"),
    ]
    assert len(frame) == 2 * (1 + 11 * 3)
    assert full.models == ["ridge", "trees", "ensemble"]
    np.testing.assert_allclose(frame["spread"], [np.std(folds, ddof=1) for folds in frame["folds"]])


def test_finds_the_signal_and_that_new_areas_are_harder(full):
    assert full.winner().helped
    assert winning_score(full).error < 0.25 < full.scores[0].error
    assert winning_score(full, NEW).error > winning_score(full).error
    assert next(iter(full.sample.strengths.values())) > 0.5


def test_prints_well_and_is_plain_data(full):
    text = str(full)
    assert text.endswith(full.verdict)
    assert f"{full.cell(winning_score(full))} *" in text
    assert max(len(line) for line in text.splitlines() if "±" in line) <= 80
    assert json.loads(json.dumps(full.to_dict(), allow_nan=False))["scores"][0]["features"] == "constant"
    assert pickle.loads(pickle.dumps(full)) == full


@pytest.mark.parametrize(("regime", "cv"), [(NEAR, RANDOM_FOLDS), (NEW, gv.SpatialKFold(3))])
def test_the_printed_lines_score_what_the_winner_scored(full, regime, cv):
    X, y = homes()
    predicted = cross_val_predict(rebuild(full, X, y, regime)["model"], X, y, cv=cv)
    assert root_mean_squared_error(y, predicted) == pytest.approx(winning_score(full, regime).error, rel=1e-4)
    np.testing.assert_allclose(full.sample.residuals[regime], y - predicted, atol=1e-4)


@pytest.mark.parametrize("model", ["trees", "xgboost"])
def test_classes_are_scored_by_log_loss(model):
    X = town(300)
    y = pd.cut(smooth_field(X), 3, labels=["low", "mid", "high"]).astype(str)
    result = gv.compare(X, y, gv.GeoVectorizer(), **QUICK | {"model": model})
    assert (result.metric, result.classes) == ("log loss", ("high", "low", "mid"))
    shares = cross_val_predict(rebuild(result, X, y)["model"], X, y, cv=RANDOM_FOLDS, method="predict_proba")
    assert log_loss(y, shares) == pytest.approx(winning_score(result).error, rel=1e-3)
    assert winning_score(result).skill == np.mean(np.array(result.classes)[shares.argmax(axis=1)] == y) > 0.7


def test_a_class_with_one_row_is_scored():
    X = town(120)
    y = np.where(smooth_field(X) > 0, "up", "down").astype(object)
    y[7] = "rare"
    result = gv.compare(X, y, gv.CellTargetEncoder(), cv=2, n_jobs=1)
    assert np.isfinite(result.to_frame()["error"]).all()


@pytest.mark.parametrize("seed", range(4))
def test_noise_has_no_winner(seed):
    rng = np.random.default_rng(seed)
    y = rng.random(200) < 0.3 if seed % 2 else rng.lognormal(size=200)
    result = gv.compare(town(200, seed=seed), y, **QUICK)
    assert [verdict.features for verdict in result.verdicts] == ["constant", "constant"]
    assert "nothing predicts clearly better than a constant" in result.verdict


def test_copies_of_a_row_cannot_make_noise_look_predictable():
    X, y = town(150).iloc[np.tile(np.arange(150), 3)], np.tile(np.random.default_rng(0).normal(size=150), 3)
    result = gv.compare(X, y, {}, cv=3, n_jobs=1)
    assert result.winner().features == "constant"
    assert result.to_frame()["skill"].max() < 0.02


@pytest.mark.parametrize("kind", ["classes", "ratings"])
def test_no_win_after_a_join(kind):
    rng, original = np.random.default_rng(0), np.repeat(np.arange(200), 3)
    X = town(200).assign(size=rng.normal(size=200)).iloc[original].assign(tag=rng.integers(0, 50, 600))
    y = (rng.choice(["a", "b"], 200) if kind == "classes" else rng.integers(2, 11, 200) / 2)[original]
    result = gv.compare(X, y, **QUICK)
    assert [verdict.features for verdict in result.verdicts] == ["constant", "constant"]
    assert result.to_frame()["error"].min() > 0.97 * result.scores[0].error


def test_curves_of_the_other_columns_are_not_location():
    rng = np.random.default_rng(0)
    X = town(500).assign(a=rng.normal(size=500), b=rng.normal(size=500))
    result = gv.compare(X, X["a"] ** 2 + X["a"] * X["b"] + rng.normal(0, 0.3, 500), **QUICK)
    assert [verdict.features for verdict in result.verdicts] == ["no location", "no location"]
    assert max(result.sample.strengths.values()) < 0.1


def test_features_that_do_as_well_with_shuffled_locations_do_not_win(make_table):
    rng = np.random.default_rng(0)
    X = town(200).assign(a=rng.uniform(0, 50, 200))
    wave = FunctionTransformer(lambda table: np.sin(np.asarray(table["a"]))[:, None])
    y = np.sin(X["a"].to_numpy()) + rng.normal(0, 0.1, 200)
    result = gv.compare(make_table(X.to_dict("list")), y, {"wave": wave}, **QUICK)
    assert not any(verdict.helped for verdict in result.verdicts)
    assert result.winner().gain > 0.5
    assert "does about as well with its locations shuffled" in result.verdict


def test_a_baseline_wins_when_it_is_enough():
    X, _ = homes()
    noise = np.random.default_rng(2).normal(0, 0.3, len(X))
    assert gv.compare(X, X['it\'s "area"'] / 50 + noise, **QUICK).winner().features == "no location"
    assert gv.compare(X, X["lat"] * 50 + noise, **QUICK).winner().features == "raw coordinates"


class Spy(TransformerMixin, BaseEstimator):
    calls = None

    def fit(self, X, y):
        self.seen_ = set(X.index)
        return self

    def transform(self, X):
        Spy.calls.append((self.seen_, set(X.index)))
        return X[["lat"]].to_numpy()


def test_an_encoder_is_fitted_once_to_a_fold_on_its_training_rows_only():
    Spy.calls, steps, X = [], [], town(90)
    gv.compare(X, smooth_field(X), {"spy": Spy()}, **QUICK, progress=lambda *step: steps.append(step))
    held_out = [(seen, asked) for seen, asked in Spy.calls if seen != asked]
    assert len(Spy.calls) == 2 * len(held_out) == 12
    assert all(seen == set(X.index) - asked for seen, asked in held_out)
    assert steps == [(done, 6) for done in range(1, 7)]


def test_any_table_with_gaps_two_places_and_a_logarithm(make_table):
    start, end = town(200), town(200, seed=1)
    start.iloc[:9], fare = np.nan, 10 ** smooth_field(end).to_numpy()
    fare[-5:] = np.nan
    columns = {**start.add_prefix("pickup_").to_dict("list"), **end.add_prefix("drop_").to_dict("list")}
    X = make_table({**columns, "firm": ["a", "b", None, "c"] * 50})
    with pytest.warns(gv.GeovaneWarning, match="9 rows had no location") as caught:
        result = gv.compare(X, fare, log_target=True, **QUICK)
    assert len(caught) == 1
    assert (result.rows, result.columns, result.target) == (195, ("firm",), "log10 of the target")
    assert result.winner().helped
    with pytest.warns(gv.GeovaneWarning):
        names = rebuild(result, X, fare)
        assert names["model"].score(names["X"], names["y"]) > 0.7


@pytest.mark.parametrize("form", ["array", "wkt", "projected shapes", "drawing"])
def test_other_forms_of_locations(form):
    places = town(200)
    y, points = smooth_field(places).to_numpy(), shapely.points(places["lon"], places["lat"])
    projected = geopandas.GeoSeries(points, crs=4326).to_crs(25832)
    X, crs = {
        "array": (places[["lon", "lat"]].to_numpy(), 4326),
        "wkt": (shapely.to_wkt(points).tolist(), "EPSG:4326"),
        "projected shapes": (projected.buffer(5), None),
        "drawing": (projected.get_coordinates(), "planar"),
    }[form]
    result = gv.compare(X, y, crs=crs, **QUICK)
    assert result.winner().helped
    assert rebuild(result, X, y)["model"].score(X, y) > 0.8


def test_layers_and_own_features():
    X, shops = town(200), town(6, seed=0)
    points = geopandas.GeoSeries.from_xy(shops["lon"], shops["lat"], crs=4326)
    corners = geopandas.GeoSeries.from_xy([9, 11], [59, 61], crs=4326)
    objects = geopandas.GeoDataFrame(
        {"kind": ["shop"] * 6 + ["corner"] * 2}, geometry=[*points, *corners], crs=4326
    )
    layer = gv.Layer(objects, "kind")
    y = gv.NearbyEncoder(layer).set_output(transform="pandas").fit_transform(X).filter(like="shop").iloc[:, 0]
    assert "nearby" in gv.compare(X, y, layers=layer, **QUICK).by_features(NEAR)
    own = [
        gv.NearbyEncoder(layer, 300),
        gv.GSCMEncoder(layer),
        gv.CellEncoder(level=5),
        gv.CellEncoder(level=6),
    ]
    result = gv.compare(X, y, own, layers=[layer], **QUICK)
    assert list(result.by_features(NEAR))[2:6] == [
        "NearbyEncoder",
        "GSCMEncoder",
        "CellEncoder 1",
        "CellEncoder 2",
    ]
    assert rebuild(result, X, y, layers=[layer])["model"].score(X, y) > 0.99


def test_a_layer_of_the_rows_shows_held_out_rows_no_targets():
    X = town(300)
    y = np.random.default_rng(0).normal(size=100)[gv.SpatialKFold(3).assign(X).group] + X["lat"]
    points = geopandas.points_from_xy(X["lon"], X["lat"], crs=4326)
    sold = geopandas.GeoDataFrame({"price": y, "kind": "home"}, geometry=points)
    layers = [gv.Layer(sold, "kind", values="price")]
    with pytest.warns(gv.GeovaneWarning):
        result = gv.compare(X, y, layers=layers, **QUICK)
        assert rebuild(result, X, y, layers=layers)["layers"][0].value_names == ()
    assert max(score.skill for score in result.scores if score.regime == NEW) < 0.1


def test_rasters_and_shapes_are_feature_sets(tmp_path):
    rng = np.random.default_rng(0)
    pixels = rng.normal(size=(40, 40)).astype(np.float32)
    with rasterio.open(
        tmp_path / "soil.tif",
        "w",
        "GTiff",
        40,
        40,
        1,
        "EPSG:25832",
        Affine(100, 0, 5e5, 0, -100, 6e6),
        "float32",
    ) as file:
        file.write(pixels, 1)
    (row, column), sides = rng.integers(0, 40, (2, 200)), rng.uniform(5, 40, 200)
    x, y = 5e5 + 100 * column + 30, 6e6 - 100 * row - 70
    plots = geopandas.GeoSeries(shapely.box(x, y, x + sides, y + 20), crs=25832)
    value, layers = pixels[row, column] + sides / 10, [gv.read_raster(tmp_path / "soil.tif")]
    result = gv.compare(plots, value, layers=layers, **QUICK)
    errors = {name: scores[0].error for name, scores in result.by_features(NEW).items()}
    assert errors["all together"] < 0.3 < max(errors["raster"], errors["shapes"]) < 0.9 * errors["kriging"]
    assert result.winner(NEW).helped
    assert rebuild(result, plots, value, NEW, layers=layers)["model"].score(plots, value) > 0.95


def test_a_splitter_says_what_a_new_area_is():
    X = town(200)
    for cv, regime, words in [
        (gv.SpatialKFold(2, "2 km", buffer=200), NEW, "2 folds of 2 km blocks, with a buffer"),
        (
            gv.SpatialKFold(2, like=town(50, seed=3)),
            "at the places to predict",
            "2 folds matched to their distances",
        ),
    ]:
        result = gv.compare(X, smooth_field(X), gv.DensityEncoder(), **QUICK | {"cv": cv})
        assert (result.verdicts[1].regime, result.verdicts[1].splits) == (regime, words)
        np.testing.assert_array_equal(result.sample.folds[regime], cv.assign(X).fold)


def test_workers_change_nothing():
    X, y = homes(150)
    assert gv.compare(X, y, **QUICK | {"n_jobs": 2}) == gv.compare(X, y, **QUICK)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.assign(price=10**y), y, {}), "'price' holds the target itself"),
        (lambda X, y: (X, X["kind\n"], {}), "holds the target itself"),
        (lambda X, y: (X[:20], y[:20], {}), "30 or more rows"),
        (lambda X, y: (X, y * 0 + 0.5, {}), "same target"),
        (lambda X, y: (X, y[::-1], {}), "index of y differs"),
        (lambda X, y: (X, y.round(), {}), "target_type="),
        (lambda X, y: (X, "kind " + y.astype(str), {}), "at most 100"),
        (lambda X, y: (X, y.abs().mask(y.index == 17, 0), {"log_target": True}), "Row 17 has the target 0"),
        (lambda X, y: (X, y, {"model": "xgbost"}), "Did you mean 'xgboost'"),
        (lambda X, y: (X, y, {"cv": KFold}), "cv must be a number of folds, a splitter"),
        (lambda X, y: (X, y, {"model": Ridge}), "or a scikit-learn estimator"),
        (lambda X, y: (X, y > 1, {"model": Ridge(), "target_type": "binary"}), "must be a classifier"),
        (
            lambda X, y: (X, y, {"model": KNeighborsRegressor(), "sample_weight": y**2}),
            "takes no sample_weight",
        ),
        (lambda X, y: (X, y, {"sample_weight": -(y**2)}), "Weights are numbers from 0 up"),
        (lambda X, y: (X, y, {"scoring": "roc_au"}), "Did you mean 'roc_auc'"),
        (lambda X, y: (X, y, {"scoring": "roc_auc"}), "can't score this target of amounts"),
        (lambda X, y: (X, y, {"groups": "knd\n"}), "Did you mean"),
        (lambda X, y: (X, y, {"groups": "kind\n"}), "needs as many groups"),
        (lambda X, y: (X, y, {"gap": "30 days"}), "no column of dates"),
        (
            lambda X, y: (X.assign(d=[f"{1 + i % 12}/{1 + i % 5}/2020" for i in range(400)]), y, {}),
            "Row 5 has '6/1/2020'",
        ),
        (lambda X, y: (X, y, {"max_rows": 5}), "max_rows must be"),
        (lambda X, y: (X, y, {"features": "density"}), "must hold encoders"),
        (lambda X, y: (X, y, {"features": {"constant": gv.DensityEncoder()}}), "another name"),
        (lambda X, y: (X.drop(columns="lat"), y, {}), "Found no location"),
    ],
)
def test_bad_input_says_the_way_out(change, message):
    X, y, options = change(*homes())
    with pytest.raises((ValueError, TypeError), match=message):
        gv.compare(X, y, **QUICK | options)


def test_taxi_trips(data):
    trips = pd.read_csv(data / "points/chicago_taxi.csv").sample(2000, random_state=0)
    X = trips.filter(regex="itude|company|payment")
    with pytest.warns(gv.GeovaneWarning, match="no location"):
        result = gv.compare(X, np.log1p(trips["fare"]), **QUICK)
    assert (result.winner().features, result.winner().helped) == ("GeoVectorizer", True)


def test_earthquakes(data):
    quakes = pd.read_csv(data / "points/earthquakes_23k.csv").sample(2000, random_state=0)
    result = gv.compare(quakes[["Latitude", "Longitude"]], quakes["Magnitude"], **QUICK)
    assert result.winner(NEW).splits.endswith("000 km blocks")
    assert not result.winner(NEW).helped
