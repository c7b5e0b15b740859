import pickle
import re
import subprocess
import sys

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import cohen_kappa_score

import geovane as gv
from geovane.cli import main
from geovane.landcover import maps
from geovane.landcover.model import LandCoverModel
from geovane.landcover.models import build_model
from geovane.landcover.sampling import sample_labels
from geovane.landcover.training import assess, block_folds
from tests.landcover import town

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the layer's extent", "ignore:.*outside the extract")

TRUTH = town.districts()
QUICK = ["--per-class", 60, "--folds", 2, "--radius", "300m"]


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["landcover", *map(str, arguments)])
    return stop.value.code


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with an extract, its labels, and a model trained on them."""
    folder = tmp_path_factory.mktemp("home")
    files = town.write_extract(folder / "town.osm", TRUTH), town.write_labels(folder / "labels.tif", TRUTH)
    assert run("train", *files, "-o", folder / "cover.gvn", *QUICK) == 0
    return folder


def agreement(path, truth):
    cells, x, y, crs = town.read_map(path)
    cover = town.cover_at(truth, x, y, crs) // 10
    assert cells.mask[cover > 0].mean() < 0.1  # Where objects are this sparse, the map's rim is ragged.
    return (cells == cover)[cover > 0].mean()


def test_a_map_is_right_and_on_the_labels_grid(home, tmp_path):
    assert run("map", home / "cover.gvn", home / "town.osm", "-o", tmp_path / "cover.tif") == 0
    assert {path.name for path in tmp_path.iterdir()} == {"cover.tif", "cover_confidence.tif", "cover.png"}
    assert agreement(tmp_path / "cover.tif", TRUTH) > 0.9
    with rasterio.open(tmp_path / "cover.tif") as cover, rasterio.open(home / "labels.tif") as labels:
        assert (cover.crs, cover.res, cover.nodata) == (labels.crs, labels.res, 255)
        assert (np.subtract(cover.bounds, labels.bounds) % 100 == 0).all()
        assert cover.profile["tiled"] and cover.profile["compress"] == "deflate"
        assert cover.colormap(1)[31] == (0, 166, 0, 255) and cover.tags(1)["class_31"] == "Forests"
    cells, confidence = (town.read_map(tmp_path / name)[0] for name in ("cover.tif", "cover_confidence.tif"))
    np.testing.assert_array_equal(cells.mask, confidence.mask)
    assert 1 / 3 <= confidence.min() < confidence.max() <= 1


def test_a_model_maps_an_extract_on_the_far_side_of_the_earth(home, tmp_path):
    abroad = town.districts(seed=5, west=300_000, south=6_200_000, crs="EPSG:32719")
    extract = town.write_extract(tmp_path / "abroad.osm", abroad, wood="landuse=trees")
    assert run("map", home / "cover.gvn", extract, "-o", tmp_path / "cover.tif") == 0
    assert town.read_map(tmp_path / "cover.tif")[3] == abroad.crs
    assert agreement(tmp_path / "cover.tif", abroad) > 0.85


def test_cells_with_no_data_stay_empty_and_tiles_may_run_elsewhere(home, tmp_path):
    def elsewhere(function, shared, items):
        function, shared, items = pickle.loads(pickle.dumps((function, shared, items)))
        return [function(shared, item) for item in items]

    apart = town.districts(west=town.WEST + 30_000)
    layer, model = gv.Layer.concat(map(town.layer_of, (TRUTH, apart))), gv.load(home / "cover.gvn")
    maps.write_map(model, layer, tmp_path / "here.tif")
    with pytest.warns(gv.GeovaneWarning, match="of the map's cells") as caught:
        maps.write_map(model, layer, tmp_path / "there.tif", map=elsewhere)
    assert len(caught) == 1
    assert (tmp_path / "here.tif").read_bytes() == (tmp_path / "there.tif").read_bytes()
    cells, x, _, _ = town.read_map(tmp_path / "here.tif")
    assert cells.mask[(x > town.WEST + 5000) & (x < town.WEST + 29_000)].all()
    assert agreement(tmp_path / "here.tif", apart) > 0.9


def test_a_failed_map_leaves_earlier_files_as_they_were(home, tmp_path, monkeypatch, capsys):
    def fail(*arguments):
        raise ValueError("The disk is on fire.")

    (tmp_path / "cover.tif").write_text("earlier")
    monkeypatch.setattr(LandCoverModel, "predict_proba", fail)
    assert run("map", home / "cover.gvn", home / "town.osm", "-o", tmp_path / "cover.tif") == 1
    assert "on fire" in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("cover.tif", "earlier")]


def test_a_report_from_polygons_keeps_names_as_text_and_drop_takes_both_kinds(home, tmp_path, capsys):
    names = {town.TOWN: "<b>town</b> $^$", town.FIELDS: "fields", town.WOOD: "wood"}
    TRUTH.assign(cover=TRUTH["cover"].map(names)).to_crs(4326).to_file(tmp_path / "labels.gpkg")
    outputs = ["-o", tmp_path / "cover.gvn", "--report", tmp_path / "report.html"]
    drop = ["--drop", "fields,landuse=forest"]
    assert run("train", home / "town.osm", tmp_path / "labels.gpkg", *outputs, *drop, *QUICK) == 0
    assert re.search(r"Overall accuracy \d+\.\d%, kappa", capsys.readouterr().out)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;town" in page and "<b>town" not in page and page.count("data:image/png") == 5
    model = gv.load(tmp_path / "cover.gvn")
    assert model.legend.names == ("<b>town</b> $^$", "wood")
    assert "landuse=forest" not in model.with_layer(town.layer_of(TRUTH)).classifier.layer.names


def test_scores_come_from_held_out_blocks_only(tmp_path):
    """Labels that have nothing to do with the objects can be memorised, but not predicted."""
    layer = town.layer_of(TRUTH)
    samples = sample_labels(town.write_labels(tmp_path / "a.tif", town.districts(seed=1)), layer, 100)
    result = assess(build_model(layer), samples, gv.SpatialKFold(2, "2 km"))
    assert result.accuracy < 0.55
    assert result.map_accuracies["land"].value == result.map_accuracy < 0.6
    assert sum(one.mapped_area.value for one in result.map_classes) == pytest.approx(16, rel=0.01)
    assert result.confusion.sum(axis=1).tolist() == [100, 100, 100]
    assert result.kappa == pytest.approx(
        cohen_kappa_score(samples.y, result.probabilities.argmax(1) * 10 + 11)
    )


@pytest.mark.parametrize(("given", "kept"), [(2, False), (300, True)])
def test_a_search_replaces_only_a_worse_radius(home, tmp_path, capsys, given, kept):
    # Few of these cells' centres are in a house, so a radius of 2 m can't tell town from fields.
    files = home / "town.osm", town.write_labels(tmp_path / "labels.tif", TRUTH, cell=70)
    options = "--search", 1, "--per-class", 30, "--radius", given
    assert run("train", *files, "-o", tmp_path / "cover.gvn", *options) == 0
    radius = gv.load(tmp_path / "cover.gvn").classifier.radius_
    assert (radius == given) == kept
    assert re.search(rf"1 of 5 folds.*\n.*chose radius={radius:.4g}", capsys.readouterr().out)


def test_blocks_are_buffered_and_the_buffer_is_kept(home):
    class Nearest(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.places, self.classes_ = geopandas.GeoSeries.from_xy(*X.to_numpy().T, crs=4326), np.unique(y)
            return self

        def predict_proba(self, X):
            places = geopandas.GeoSeries.from_xy(*X.to_numpy().T, crs=4326).to_crs(town.CRS)
            gaps.append(places.union_all().distance(self.places.to_crs(town.CRS).union_all()))
            return np.ones((len(X), len(self.classes_)))

    samples = sample_labels(home / "labels.tif", town.layer_of(TRUTH), 100)
    for folds, least in (None, 250), (gv.SpatialKFold(3, "2 km", buffer=600), 600):
        gaps = []
        assert f"a buffer of {least} m" in str(assess(Nearest(), samples, folds))
        assert least <= min(gaps) + 1 < least + 150
    assert block_folds(samples, 5, "300 m").buffer == 75


def test_imagery_alone_or_beside_objects_with_labels_as_points(home, tmp_path, capsys):
    x, y = np.random.default_rng(0).uniform(TRUTH.total_bounds[:2], TRUTH.total_bounds[2:], (150, 2)).T
    pd.DataFrame({"a": x, "b": y, "label": town.cover_at(TRUTH, x, y)}).to_csv(tmp_path / "points.csv")
    image, saved = town.write_image(tmp_path / "image.tif", TRUTH, cell=50), tmp_path / "cover.gvn"
    where = "--x", "a", "--y", "b", "--crs", town.CRS
    for first, *others in [image], [home / "town.osm", "--layer", image]:
        assert run("train", first, tmp_path / "points.csv", *others, "-o", saved, *where, *QUICK) == 0
        assert "can't tell how common" in capsys.readouterr().out
        assert run("map", saved, first, *others, "-o", tmp_path / "cover.tif") == 0
        assert gv.read_raster(tmp_path / "cover.tif").grid.cell == 50
        assert agreement(tmp_path / "cover.tif", TRUTH) > 0.9
    assert run("map", saved, home / "town.osm", "-o", tmp_path / "cover.tif") == 1
    assert "needs the raster bands 'red', 'infrared'" in capsys.readouterr().err
    gv.write_map(gv.load(saved), tmp_path / "again.tif", layers=gv.read_raster(image), preview=False)
    assert (tmp_path / "again.tif").read_bytes() == (tmp_path / "cover.tif").read_bytes()


def test_a_cluster_draws_the_same_map(home, tmp_path):
    pytest.importorskip("distributed")
    for name, options in {"here": (), "there": ("--scheduler", "local", "--jobs", 1)}.items():
        assert (
            run("map", home / "cover.gvn", home / "town.osm", "-o", tmp_path / f"{name}.tif", *options) == 0
        )
    for end in (".tif", "_confidence.tif"):
        assert (tmp_path / f"here{end}").read_bytes() == (tmp_path / f"there{end}").read_bytes()


def test_a_network_maps_a_layer_whose_classes_differ(tmp_path):
    pytest.importorskip("torch")
    layer, X = town.layer_of(TRUTH), TRUTH.centroid
    network = build_model(layer, "mixer", radius=200).set_params(max_epochs=2).fit(X, TRUTH["cover"])
    shop = gv.Layer(X[:1], ["amenity"])
    moved = LandCoverModel.of(network).with_layer(gv.Layer.concat([shop, layer]))
    np.testing.assert_allclose(moved.predict_proba(X), network.predict_proba(X), atol=1e-6)
    maps.write_map(network, layer, tmp_path / "cover.tif", cell=500)
    np.testing.assert_array_equal(
        town.read_map(tmp_path / "cover.tif")[0][-8:, :8][::-1].T.ravel(), network.predict(X)
    )
    with pytest.warns(gv.GeovaneWarning, match="has no building"):
        fewer = LandCoverModel.of(network).with_layer(layer.drop("building"))
    assert not np.allclose(fewer.predict_proba(X), network.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train town.osm labels.tif -o labels.tif", "also an input"),
        ("train town.osm labels.tif -o x.gvn --report x.gvn", "same file"),
        ("train town.osm labels.tif -o x.gvn --model mixer --input objects", "takes gscm or channels"),
        ("train town.osm labels.tif -o x.gvn --drop landuze", "Did you mean 'landuse'"),
        ("train town.osm labels.tif -o x.gvn --drop 11,Forests", "two classes or more"),
        ("train town.osm nothing.tif -o x.gvn", "no file nothing.tif"),
        ("map cover.gvn town.osm -o x.jpg", "must end in .tif"),
        ("map cover.gvn town.osm -o x.tif --cell 1cm", "the limit is"),
        ("map labels.tif town.osm -o x.tif", "not a geovane file"),
    ],
)
def test_mistakes_get_one_message(home, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(home)
    assert run(*arguments.split()) == 1
    assert message in capsys.readouterr().err
    assert not list(home.glob("x*"))


def test_the_default_model_needs_neither_torch_nor_xgboost():
    code = "import sys, geovane.landcover.training, geovane.landcover.maps; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "xgboost"} & set(modules.split())
