import pickle

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

import geovane as gv
from geovane._core.earth.locations import Locations
from geovane.landcover.coast import Coast
from geovane.landcover.places import LabelledPlaces
from tests.landcover import town
from tests.sklearn_checks import run_estimator_checks

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the layer's extent")

TRUTH = town.districts()


def places(truth, n, seed=0):
    west, south, east, north = truth.total_bounds
    x, y = np.random.default_rng(seed).uniform((west, south), (east, north), (n, 2)).T
    return geopandas.GeoSeries.from_xy(x, y, crs=truth.crs), town.cover_at(truth, x, y, truth.crs)


@pytest.fixture(scope="module")
def layer():
    return town.layer_of(TRUTH)


@pytest.fixture(scope="module")
def model(layer):
    return gv.LandCoverClassifier(layer, 400, n_jobs=1).fit(*places(TRUTH, 300))


def test_it_learns_and_takes_numbers_as_classes(model):
    X, y = places(TRUTH, 200, seed=1)
    assert model.classes_.tolist() == [town.TOWN, town.FIELDS, town.WOOD]
    assert model.score(X, y) > 0.9
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_it_carries_over_to_another_region_and_other_tags(model):
    abroad = town.districts(seed=5, west=300_000, south=6_200_000, crs="EPSG:32719")
    X, y = places(abroad, 200)
    assert model.with_layer(town.layer_of(abroad)).score(X, y) > 0.9
    # No `natural` tag was seen in training, so it must stay unseen, though it shares a theme.
    other = town.layer_of(abroad, wood="natural=wood")
    with_unseen, without = (model.with_layer(one).predict_proba(X) for one in (other, other.drop("natural")))
    np.testing.assert_array_equal(with_unseen, without)
    # An unseen value of a known key is understood through its theme.
    assert model.with_layer(town.layer_of(abroad, wood="landuse=trees")).score(X, y) > 0.85
    assert model.score(*places(TRUTH, 50, seed=2)) > 0.85


def test_newer_objects_or_imagery_override_the_training_labels(model, layer, tmp_path):
    later, (X, y) = town.districts(seed=7), places(TRUTH, 300)
    now = town.cover_at(later, X.x, X.y)
    assert model.with_layer(town.layer_of(later)).score(X, now) > 0.9
    np.testing.assert_array_equal(
        model.with_layer(town.layer_of(TRUTH)).predict_proba(X), model.predict_proba(X)
    )

    old, new = (
        gv.read_raster(town.write_image(tmp_path / f"{n}.tif", one)) for n, one in enumerate([TRUTH, later])
    )
    seeing = gv.LandCoverClassifier(old).fit(X, y)
    gv.save(seeing, tmp_path / "model.gvn")
    again = gv.load(tmp_path / "model.gvn", layers=[old])
    np.testing.assert_array_equal(again.predict_proba(X), seeing.predict_proba(X))
    assert seeing.with_layer(new).score(X, now) == again.set_params(layer=new).score(X, now) > 0.9


@pytest.mark.parametrize("useful", ["objects", "measurements"])
def test_it_learns_which_source_to_trust(tmp_path, useful):
    objects, imagery = (
        TRUTH if source == useful else town.districts(seed=9) for source in ("objects", "measurements")
    )
    layers = [town.layer_of(objects), gv.read_raster(town.write_image(tmp_path / "a.tif", imagery))]
    model = gv.LandCoverClassifier(layers, 400).fit(*places(TRUTH, 250))
    (useless,) = {"objects", "measurements"} - {useful}
    assert model.trust_[useful] > 1.5 * model.trust_[useless] and sum(model.trust_.values()) == pytest.approx(
        1
    )
    assert model.score(*places(TRUTH, 100, seed=1)) > 0.9


def test_under_a_cloud_the_objects_decide(layer, tmp_path):
    path = town.write_image(tmp_path / "a.tif", TRUTH)
    model = gv.LandCoverClassifier([layer, gv.read_raster(path)], 400).fit(*places(TRUTH, 150))
    with rasterio.open(path, "r+") as image:
        image.write(np.full((2, *image.shape), np.nan, "float32"))
    with pytest.warns(gv.GeovaneWarning, match="100 rows lay off a raster"):
        assert model.with_layer(gv.read_raster(path)).score(*places(TRUTH, 100, seed=1)) > 0.85


def test_covariates_count_and_neither_copies_nor_a_rows_own_group_do(layer, tmp_path):
    X, _ = places(TRUTH, 240)
    soil = np.random.default_rng(0).choice(["clay", "sand"], 240)
    table = X.to_frame("geometry").assign(soil=soil, survey=np.arange(240) % 8)
    model = gv.LandCoverClassifier(layer, 200, covariates="soil").fit(table[:160], soil[:160] == "clay")
    gv.save(model, tmp_path / "model.gvn")
    assert gv.load(tmp_path / "model.gvn").score(table[160:], soil[160:] == "clay") > 0.95

    plain = gv.LandCoverClassifier(layer, 200, groups="survey").fit(table, soil)
    twice = clone(plain).fit(pd.concat([table, table], ignore_index=True), np.tile(soil, 2))
    np.testing.assert_array_equal(twice.predict_proba(X), plain.predict_proba(X))
    own = soil[:, None] == plain.classes_
    assert plain.predict_proba(table)[own].mean() < plain.predict_proba(X)[own].mean() - 0.15


def test_a_layer_with_no_class_in_common_is_refused(model):
    with pytest.raises(ValueError, match="none of the classes"):
        model.with_layer(gv.Layer(TRUTH, "cover"))


def test_a_layer_that_lacks_a_common_class_gets_a_warning(model, layer):
    with pytest.warns(gv.GeovaneWarning, match="has no building, which"):
        model.with_layer(layer.drop("building"))


def test_threads_batches_and_crs_change_nothing(model):
    X, _ = places(TRUTH, 1100, seed=3)
    whole = model.predict_proba(X)
    again = clone(model).set_params(n_jobs=3).fit(*places(TRUTH, 300))
    pieces = [again.predict_proba(X[:1]), again.predict_proba(X[1:8]), again.predict_proba(X[8:])]
    np.testing.assert_array_equal(np.vstack(pieces), whole)
    np.testing.assert_allclose(model.predict_proba(X[:50].to_crs(3857)), whole[:50], atol=0.02)


def test_saving_and_pickling_keep_predictions(model, tmp_path):
    X, _ = places(TRUTH, 20, seed=4)
    gv.save(model, tmp_path / "model.gvn")
    for copy in (gv.load(tmp_path / "model.gvn"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))


def test_rows_without_a_location_or_a_label_take_no_part(layer):
    X, y = places(TRUTH, 60)
    y = np.where(y == town.WOOD, "wood", "open").astype(object)
    plain = gv.LandCoverClassifier(layer, 200).fit(X[2:], y[2:])
    X[0], y[1] = None, None
    with pytest.warns(gv.GeovaneWarning, match="1 row had no location"):
        gappy = clone(plain).fit(X, y)
        probabilities, classes = gappy.predict_proba(X), gappy.predict(X)
        assert gappy.score(X, y) == 1
    assert np.isnan(probabilities[0]).all() and classes[0] is None
    np.testing.assert_array_equal(probabilities[1:], plain.predict_proba(X[1:]))
    assert (classes[2:] == y[2:]).all()


def test_places_outside_the_extent_get_one_warning(model):
    far = geopandas.GeoSeries.from_xy(np.full(1500, 400_000), np.full(1500, 5_000_000), crs=town.CRS)
    with pytest.warns(gv.GeovaneWarning) as caught:
        model.predict(far)
    assert [str(one.message)[:10] for one in caught] == ["1,500 rows"]


def test_bad_input_is_explained(layer):
    X, y = places(TRUTH, 20)
    model = gv.LandCoverClassifier(layer)
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(ValueError, match="two or more"):
        model.fit(X, ["wood"] * 20)
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(ValueError, match="continuous"):
        model.fit(X, np.linspace(0, 1, 20))
    with pytest.raises(ValueError, match="one region"):
        model.fit(X.translate(90_000), y)
    with pytest.raises(ValueError, match="index of y"):
        model.fit(X.to_frame("geometry"), pd.Series(y, index=range(1, 21)))
    with pytest.raises(ValueError, match="radius"):
        gv.LandCoverClassifier(layer, radius=0).fit(X, y)
    with pytest.raises(TypeError, match="must be a Layer"):
        gv.LandCoverClassifier(TRUTH).fit(X, y)


def test_it_passes_scikit_learns_checks():
    lon, lat = np.random.default_rng(0).uniform((9.96, 59.98), (10.04, 60.02), (40, 2)).T
    layer = gv.Layer(pd.DataFrame({"lon": lon, "lat": lat}), list("abcd") * 10, extent=(9, 59, 11, 61))
    failing = {"check_supervised_y_2d": "A table of one column is a target, with no warning."}
    run_estimator_checks(gv.LandCoverClassifier(layer, n_jobs=1), failing)


def test_neighbours_vote_as_a_gaussian_process_would_and_not_from_afar():
    rng = np.random.default_rng(0)
    known, labels = rng.uniform(0, 900, (12, 2))[[0, *range(12)]], np.arange(13) % 3
    asked = np.vstack([rng.uniform(0, 900, (20, 2)), [[50_000, 0]]])
    known_places, asked_places = (Locations.of_shapes(shapely.points(xy), "planar") for xy in (known, asked))
    votes, novelty = LabelledPlaces.of(known_places, labels, 400.0, 1).krige(asked_places, 1)
    oracle = GaussianProcessRegressor(Matern(400, nu=0.5), alpha=0.05, optimizer=None)
    mean, deviation = oracle.fit(known, np.eye(3)[labels]).predict(asked, return_std=True)
    np.testing.assert_allclose(votes, mean, atol=1e-6)
    np.testing.assert_allclose(novelty, deviation[:, 0] ** 2, atol=1e-6)
    assert novelty[-1] == 1 and abs(votes[-1]).max() < 1e-12


def test_the_sea_is_on_the_right_of_the_coast_even_off_sharp_headlands():
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 30, endpoint=False)
    ring = rng.uniform(100, 1000, (30, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    closed = np.vstack([ring, ring[:1]])
    ways = [shapely.LineString(closed[:12]), shapely.LineString(closed[11:])]
    x, y = rng.uniform(-1500, 1500, (2, 3000))
    offshore = Coast(gv.Layer(ways, crs="planar")).offshore(x, y)
    np.testing.assert_allclose(
        offshore, shapely.distance(shapely.Polygon(ring), shapely.points(x, y)), atol=1e-9
    )
