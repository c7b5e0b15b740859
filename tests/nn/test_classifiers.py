import copy

import geopandas
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import RandomizedSearchCV

import geovane as gv
from geovane.nn import tokens
from tests.landcover import town
from tests.nn.country import ENCODERS, LAYER, NORTH, PAIRS, SOUTH, build, fitted, places

FEW = SOUTH[0][:60], SOUTH[1][:60]


@pytest.mark.parametrize(("network", "encoder"), PAIRS)
def test_each_network_learns_what_carries_over_to_new_districts(network, encoder):
    model = fitted(network, encoder)
    assert np.bincount(NORTH[1]).max() / len(NORTH[1]) < 0.6
    assert model.score(*NORTH) > 0.9
    chances = model.predict_proba(NORTH[0])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert model.classes_.tolist() == [town.TOWN, town.FIELDS, town.WOOD]


@pytest.mark.parametrize(
    ("network", "encoder"), [("mixer", "gscm"), ("perceiver", "channels"), ("perceiver", "objects")]
)
def test_bands_teach_what_the_objects_dont(network, encoder, tmp_path):
    other = town.districts(seed=3)
    image = gv.read_raster(town.write_image(tmp_path / "image.tif", other))
    (X, y), (new, truth) = ((X, town.cover_at(other, X["x"], X["y"])) for X, _ in (SOUTH, NORTH))
    model = build(network, encoder, rasters=image, max_epochs=4).fit(X, y)
    assert model.score(new, truth) > 0.85
    gv.save(model, tmp_path / "model.gvn")
    again = gv.load(tmp_path / "model.gvn").set_params(rasters=image)
    np.testing.assert_array_equal(again.predict_proba(new), model.predict_proba(new))


def test_shuffled_labels_teach_nothing():
    shuffled = np.random.default_rng(0).permutation(SOUTH[1])
    assert build().fit(SOUTH[0], shuffled).score(*NORTH) < 0.7


@pytest.mark.parametrize(("network", "encoder"), [("mixer", "gscm"), ("perceiver", "channels")])
def test_a_seed_repeats_a_fit_and_leaves_the_global_generators_alone(network, encoder):
    before = torch.get_rng_state(), torch.get_num_threads()
    first, again, other = (
        build(network, encoder, max_epochs=1, dropout=0.2, random_state=seed)
        .fit(*FEW)
        .predict_proba(NORTH[0])
        for seed in (5, 5, 6)
    )
    np.testing.assert_array_equal(first, again)
    assert np.abs(first - other).max() > 1e-3
    assert torch.equal(torch.get_rng_state(), before[0]) and torch.get_num_threads() == before[1]


@pytest.mark.parametrize(("network", "encoder"), PAIRS)
def test_a_prediction_depends_on_neither_the_batch_nor_the_crs(network, encoder):
    model, X = fitted(network, encoder), NORTH[0][:12]
    whole = model.predict_proba(NORTH[0])[:12]
    alone = np.vstack([model.predict_proba(X[row : row + 1]) for row in range(12)])
    np.testing.assert_allclose(alone, whole, atol=1e-5)
    degrees = geopandas.GeoSeries.from_xy(X["x"], X["y"], crs=town.CRS).to_crs(4326)
    np.testing.assert_allclose(model.predict_proba(degrees), whole, atol=1e-4)
    assert model.predict_proba(X[:0]).shape == (0, 3)


def test_tokens_that_overflow_the_cache_give_the_same_fit(monkeypatch):
    whole = build("perceiver", "channels", max_epochs=2).fit(*SOUTH)
    monkeypatch.setattr(tokens, "CACHE_BYTES", 1)
    partly = build("perceiver", "channels", max_epochs=2).fit(*SOUTH)
    assert partly._tokeniser.chunk < len(SOUTH[1])
    np.testing.assert_equal(partly.weights_, whole.weights_)


def test_any_kind_of_table_and_text_labels(make_table):
    names = np.where(FEW[1] == town.WOOD, "wood", "open")
    model = build(max_epochs=4).fit(make_table(FEW[0].to_dict("list")), names)
    assert np.mean(model.predict(make_table(FEW[0].to_dict("list"))) == names) > 0.9


def test_rows_without_a_location_or_a_label_take_no_part():
    X = pd.concat([FEW[0], pd.DataFrame({"x": [np.nan, FEW[0]["x"][0]], "y": FEW[0]["y"][0]})])
    with pytest.warns(gv.GeovaneWarning, match="1 row had no location"):
        model = build(max_epochs=1).fit(X, np.r_[FEW[1], 999, np.nan])
    np.testing.assert_equal(model.weights_, build(max_epochs=1).fit(*FEW).weights_)
    with pytest.warns(gv.GeovaneWarning, match="1 row had no location"):
        chances, classes = model.predict_proba(X), model.predict(X)
    assert np.flatnonzero(np.isnan(chances).any(axis=1)).tolist() == [60] and classes[60] is None


@pytest.mark.parametrize(("network", "encoder"), PAIRS)
def test_places_outside_the_layer_get_one_warning_and_an_answer(network, encoder):
    far = places(300, 2)[0] + 50_000
    with pytest.warns(gv.GeovaneWarning, match="300 rows had surroundings") as caught:
        chances = fitted(network, encoder).predict_proba(far)
    assert len(caught) == 1 and np.isfinite(chances).all()


def test_a_class_that_training_never_met_has_no_say():
    def layer_with(*more):
        objects = LAYER.to_geodataframe()
        shapes = geopandas.GeoSeries([*objects.geometry, *more], crs=town.CRS)
        classes = [*objects["classes"], *[["zoo"]] * len(more)]
        return gv.Layer(shapes, classes, class_names=[*LAYER.names, "zoo"], extent=LAYER.extent)

    zoos = geopandas.points_from_xy(NORTH[0]["x"], NORTH[0]["y"].clip(lower=town.SOUTH + 3000))
    plain, with_zoos = (
        build(max_epochs=1).set_params(encoder__layer=layer).fit(*FEW).predict_proba(NORTH[0])
        for layer in (layer_with(), layer_with(*zoos))
    )
    np.testing.assert_allclose(with_zoos, plain, atol=1e-6)


def test_declustering_favours_a_class_that_was_seen_in_one_large_cluster():
    spread = np.column_stack([np.arange(20) * 1000.0, np.zeros(20)])
    X, y = np.vstack([spread, np.column_stack([np.arange(21.0), np.ones(21)])]), ["a"] * 20 + ["b"] * 21
    layer = gv.Layer([[0, 9000]], crs="planar", extent=(-9999, -9999, 99_999, 9999))
    model = build(max_epochs=1).set_params(encoder=gv.GSCMEncoder(layer, 100, crs="planar"))
    np.testing.assert_allclose(model.fit(X, y).log_prior_, np.log([1, 21]) / 2, atol=1e-6)
    assert not model.set_params(decluster=False).fit(X, y).log_prior_.any()


def test_a_random_search_finds_the_radius_that_reaches_the_objects():
    in_town = SOUTH[1] == town.TOWN
    search = RandomizedSearchCV(
        build(max_epochs=4).set_params(encoder__layer=LAYER.select("building=house")),
        {"encoder__radius": [2, "100 m"], "width": [16]},
        n_iter=2,
        cv=gv.SpatialKFold(2, block=500, crs=town.CRS),
        error_score="raise",
    ).fit(SOUTH[0], in_town)
    assert (
        search.best_params_["encoder__radius"] == "100 m" and search.best_estimator_.encoder_.radius_ == 100
    )
    assert search.score(NORTH[0], NORTH[1] == town.TOWN) > 0.95


def test_later_settings_leave_a_fitted_network_as_it_is_until_the_next_fit():
    model = copy.deepcopy(fitted("perceiver", "channels"))
    before = model.predict_proba(NORTH[0])
    model.set_params(width=8, patches=8, augment=False, max_epochs=1, encoder__radius=480)
    np.testing.assert_array_equal(model.predict_proba(NORTH[0]), before)
    assert model.fit(*FEW).weights_["words.vectors"].shape == (2 * len(LAYER.names), 8)
    assert model.predict_proba(NORTH[0]).shape == before.shape


def test_progress_is_printed_and_reported(capsys):
    seen = []
    model = build(max_epochs=2, verbose=True).fit(*SOUTH, on_epoch=seen.append)
    lines = capsys.readouterr().err.splitlines()
    assert seen == model.history_ and len(lines) == 2
    assert lines[0].startswith("Epoch 1 of 2: loss") and "held-out accuracy" in lines[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"width": 30}, "width must be a multiple of 4"),
        ({"depth": 0}, "depth must be a whole number"),
        ({"latents": 1.5}, "latents must be a whole number"),
        ({"patches": 6}, "patches must be a multiple of 4"),
        ({"dropout": 1}, "dropout must be a number from 0"),
        ({"augment": "no"}, "augment must be True or False"),
        ({"decluster": None}, "decluster must be True or False"),
        ({"patience": 0}, "patience must be a whole number"),
        ({"learning_rate": float("nan")}, "learning_rate must be a number"),
        ({"device": "abacus"}, "device='abacus' is not available"),
        ({"device": "cuda:99"}, "device='cuda:99' is not available"),
        ({"encoder__radius": 0}, "radius"),
    ],
)
def test_a_bad_setting_is_named_and_leaves_the_network_unfitted(settings, message):
    model = build("perceiver").set_params(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(*FEW)
    with pytest.raises(NotFittedError):
        model.predict(FEW[0])


def test_bad_labels_and_encoders_are_named():
    with pytest.raises(ValueError, match=r"continuous values such as 0\.5"):
        build().fit(FEW[0], np.arange(60) / 2)
    with pytest.raises(ValueError, match="needs two or more"):
        build().fit(FEW[0], ["wood"] * 60)
    with pytest.raises(TypeError, match="not Layer"):
        gv.nn.PerceiverClassifier(ENCODERS["gscm"].layer).fit(*FEW)


@pytest.mark.filterwarnings("ignore:.*had no location")
def test_score_leaves_out_rows_without_a_location_or_a_label():
    model, X = fitted("mixer", "gscm"), NORTH[0][:6].copy()
    labels = model.predict(X).astype(float)
    X.loc[X.index[0], "x"], labels[1], labels[2] = np.nan, np.nan, -1
    assert model.score(X, labels) == 3 / 4
    assert model.score(X, labels, sample_weight=[9, 9, 5, 1, 1, 1]) == 3 / 8
    with pytest.raises(ValueError, match="nothing to score"):
        model.score(X[:2], labels[:2])
