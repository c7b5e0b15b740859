import signal

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

import geovane as gv
from geovane.cli import main
from tests.rasters.files import CRS, NORTH, WEST, at_cells, write

HEIGHT = np.add.outer(np.arange(150), np.arange(300) / 2).astype("float32")
HEIGHT[:20, :30] = HEIGHT[128:, 256:] = np.nan
ROWS, COLUMNS = np.random.default_rng(0).integers(30, 120, (2, 80))
PLACES, TARGET = at_cells(COLUMNS + 0.5, ROWS + 0.5), 3 + 2 * HEIGHT[ROWS, COLUMNS].astype(float)
POINTS = geopandas.GeoSeries.from_xy(PLACES["x"], PLACES["y"], crs=CRS)


@pytest.fixture(scope="module")
def raster(tmp_path_factory):
    return gv.read_raster(write(tmp_path_factory.mktemp("maps") / "height.tif", HEIGHT))


def linear(raster, X=PLACES, **options):
    return make_pipeline(gv.RasterEncoder(raster, **{"crs": CRS} | options), LinearRegression()).fit(
        X, TARGET
    )


def read(path):
    with rasterio.open(path) as dataset:
        return dict(zip(dataset.descriptions, dataset.read(), strict=True))


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["map", *map(str, arguments)])
    return stop.value.code


def test_a_map_follows_its_rasters_grid_and_gaps(raster, tmp_path):
    gv.write_map(linear(raster), tmp_path / "map.tif")
    assert {path.name for path in tmp_path.iterdir()} == {"map.tif", "map.png"}
    np.testing.assert_allclose(read(tmp_path / "map.tif")["prediction"], 3 + 2 * HEIGHT, rtol=1e-4)
    assert gv.read_raster(tmp_path / "map.tif").grid == raster.grid
    with rasterio.open(tmp_path / "map.tif") as dataset:
        assert dataset.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG" and dataset.overviews(1) == [2]


@pytest.mark.parametrize(
    ("X", "crs"),
    [
        (PLACES.to_numpy(), CRS),
        (POINTS.to_crs(3857), None),
        (POINTS.to_frame("outline").set_geometry("outline").assign(note="a"), None),
        (POINTS.to_crs(4326).get_coordinates().set_axis(["Lon", "Lat"], axis=1)[["Lat", "Lon"]], None),
    ],
)
def test_cells_reach_a_model_in_the_form_that_it_was_fitted_on(raster, tmp_path, X, crs):
    gv.write_map(linear(raster, X, crs=crs), tmp_path / "map.tif", preview=False)
    np.testing.assert_allclose(read(tmp_path / "map.tif")["prediction"], 3 + 2 * HEIGHT, rtol=1e-4)


def test_a_region_cuts_the_grid_and_a_cell_replaces_it(raster, tmp_path):
    model, path = linear(raster), tmp_path / "map.tif"
    gv.write_map(model, path, region=(WEST + 400, NORTH - 900, WEST + 700, NORTH - 500), preview=False)
    np.testing.assert_allclose(read(path)["prediction"], 3 + 2 * HEIGHT[50:90, 40:70], rtol=1e-4)
    disc = geopandas.GeoSeries([shapely.Point(WEST + 1500, NORTH - 800).buffer(500)], crs=CRS).to_crs(4326)
    grid = gv.write_map(model, path, "50 m", disc, preview=False)
    assert grid.cell == 50 and np.isfinite(read(path)["prediction"]).sum() == pytest.approx(314, abs=6)


def test_without_a_raster_a_map_covers_the_training_places(tmp_path):
    side = np.where(PLACES["x"] > WEST + 750, "east", "west")
    model = make_pipeline(gv.CoordinateEncoder(crs=CRS), LogisticRegression()).fit(PLACES, side)
    grid = gv.write_map(model, tmp_path / "map.tif", 20)
    assert grid.outline.bounds == pytest.approx(POINTS.total_bounds, abs=20)
    bands = read(tmp_path / "map.tif")
    rows, columns = np.nonzero(np.isfinite(bands["prediction"]))
    cells = pd.DataFrame(dict(zip("xy", grid.centres(rows, columns), strict=True)))
    assert list(bands) == ["prediction", "probability_east", "probability_west"]
    np.testing.assert_allclose(
        bands["probability_west"][rows, columns], model.predict_proba(cells)[:, 1], atol=1e-6
    )
    np.testing.assert_array_equal(bands["prediction"][rows, columns], 1 + (model.predict(cells) == "west"))
    with rasterio.open(tmp_path / "map.tif") as dataset:
        assert dataset.tags(1)["class_2"] == "west"


def test_a_model_says_which_columns_a_map_cant_supply(raster, tmp_path):
    X, path = PLACES.assign(depth=np.arange(80.0) % 3, note="a"), tmp_path / "map.tif"
    columns = make_column_transformer(
        (gv.RasterEncoder(raster, crs=CRS), ["x", "y"]), ("passthrough", ["depth"])
    )
    model = make_pipeline(columns, LinearRegression()).fit(X, TARGET + X["depth"])
    with pytest.raises(ValueError, match=r"needs the columns \['depth'\]"):
        gv.write_map(model, path)
    gv.write_map(model, path, constants={"depth": 10}, preview=False)
    np.testing.assert_allclose(read(path)["prediction"], 13 + 2 * HEIGHT, rtol=1e-4)


def test_a_band_supplies_the_column_of_its_name(raster, tmp_path):
    X = PLACES.assign(height=HEIGHT[ROWS, COLUMNS])
    columns = make_column_transformer((gv.CoordinateEncoder(0, crs=CRS), ["x", "y"]), remainder="passthrough")
    gv.write_map(
        make_pipeline(columns, LinearRegression()).fit(X, TARGET),
        tmp_path / "map.tif",
        layers=raster,
        preview=False,
    )
    predicted = read(tmp_path / "map.tif")["prediction"]
    np.testing.assert_array_equal(np.isnan(predicted), np.isnan(HEIGHT))
    np.testing.assert_allclose(predicted[ROWS, COLUMNS], TARGET, rtol=1e-3)


def test_a_cell_needs_every_band(raster, tmp_path):
    part = write(tmp_path / "part.tif", np.ones((70, 100), "uint8"), cell=20)
    gv.write_map(linear(gv.read_raster([part, raster.files[0].path])), tmp_path / "map.tif", preview=False)
    expected = np.pad(np.isfinite(HEIGHT[:140, :200]), [(0, 10), (0, 100)])
    np.testing.assert_array_equal(np.isfinite(read(tmp_path / "map.tif")["prediction"]), expected)


@pytest.mark.parametrize("kind", ["amounts", "classes"])
def test_a_geo_models_map_holds_its_table_for_a_date(raster, tmp_path, kind):
    X, path = PLACES.assign(day=pd.date_range("2020-01-01", periods=80)), tmp_path / "map.tif"
    options = {"layers": [raster], "time": "day", "crs": CRS}
    if kind == "amounts":
        model = gv.GeoRegressor(estimator=LinearRegression(), **options).fit(X, TARGET)
    else:
        model = gv.GeoClassifier(estimator=LogisticRegression(), **options).fit(
            X, np.where(TARGET > 230, 7, 3)
        )
    region = WEST + 1000, NORTH - 600, WEST + 1600, NORTH - 500
    with pytest.raises(ValueError, match="Give the date to map"):
        gv.write_map(model, path, region=region)
    grid = gv.write_map(model, path, region=region, time="2020-04-01", level=0.8)
    cells = pd.DataFrame(dict(zip("xy", grid.centres(*np.indices((10, 60)).reshape(2, -1)), strict=True)))
    expected = model.predict_table(cells.assign(day=pd.Timestamp("2020-04-01")), level=0.8).astype(float)
    pd.testing.assert_frame_equal(
        pd.DataFrame({name: band.ravel() for name, band in read(path).items()}),
        expected,
        check_dtype=False,
        atol=1e-6,
    )


@pytest.mark.parametrize("room", [500, 40_000, 200_000])
def test_a_full_disk_is_an_error_that_keeps_earlier_files(raster, tmp_path, room):
    resource = pytest.importorskip("resource")
    model, before = linear(raster), resource.getrlimit(resource.RLIMIT_FSIZE)
    (tmp_path / "map.tif").write_text("earlier")
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        with pytest.raises(OSError, match="Is the disk full"):
            gv.write_map(model, tmp_path / "map.tif")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("map.tif", "earlier")]


def test_the_command_maps_another_years_raster(raster, tmp_path, capsys):
    gv.save(linear(raster), tmp_path / "model.gvn")
    later, command = (
        write(tmp_path / "later.tif", HEIGHT + 5),
        [tmp_path / "model.gvn", "-o", tmp_path / "map.tif"],
    )
    assert run(*command, "--layer", f"{later}:names=height") == 0
    np.testing.assert_allclose(read(tmp_path / "map.tif")["prediction"], 13 + 2 * HEIGHT, rtol=1e-4)
    for message, options in {
        "needs the raster bands 'height'": [],
        "'height' is missing from those given, which hold 'later'": ["--layer", later],
        "also an input": ["--layer", later, "-o", later],
        "outside the raster": ["--layer", f"{later}:names=height", "--region", "14,47,15,48"],
        "the limit is": ["--layer", f"{later}:names=height", "--cell", "1cm"],
        "fitted without": ["--layer", f"{later}:names=height", "--time", "2020-01-01"],
    }.items():
        assert run(*command, *options) == 1
        assert message in capsys.readouterr().err
