import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import geovane as gv
from geovane.context import raster as raster_module
from geovane.context import raster_sampling
from tests.rasters.files import CRS, NORTH, WEST, at_cells, encode, write
from tests.sklearn_checks import run_estimator_checks

STATS = ["mean", "std", "min", "max"]
TILED = {"tiled": True, "blockxsize": 16, "blockysize": 16}
GEOD = pyproj.Geod(ellps="WGS84")


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(raster_sampling, "_TILE_SIDE", 32)


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 101, (150, 170)).astype("uint8")
    values[rng.random(values.shape) < 0.05] = values[60:70, 60:70] = 255
    return write(tmp_path_factory.mktemp("noise") / "v.tif", values, nodata=255, **TILED)


def scattered(n, low=0, high=150):
    return at_cells(*np.random.default_rng(1).uniform(low, high, (2, n)))


def exact(path, shapes):
    exact_extract = pytest.importorskip("exactextract").exact_extract
    with rasterio.open(path) as dataset:
        zones = geopandas.GeoDataFrame(geometry=list(shapes), crs=dataset.crs)
        return exact_extract(dataset, zones, ["mean", "stdev", "min", "max"], output="pandas").to_numpy(float)


def ground_circle(lon, lat, radius, crs):
    around = GEOD.fwd(np.full(720, lon), np.full(720, lat), np.arange(720) / 2, np.full(720, radius))[:2]
    return shapely.Polygon(
        np.column_stack(pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(*around))
    )


def test_values_at_points_are_rasterios_from_any_crs_and_gaps_are_counted(noise):
    X = pd.concat([scattered(300, -10, 180), at_cells([0, 20, 170, 5], [0, 30, 5, 150])])
    with rasterio.open(noise) as dataset:
        expected = np.ma.concatenate(list(dataset.sample(X.to_numpy(), masked=True))).astype(float)
    for places in X, geopandas.GeoSeries.from_xy(X["x"], X["y"], crs=CRS).to_crs(4326):
        with pytest.warns(gv.GeovaneWarning, match=f"^{expected.mask.sum()} rows lay off a raster"):
            np.testing.assert_array_equal(encode(noise, places)["v"], expected.filled(np.nan))


@pytest.mark.filterwarnings("ignore:.*off a raster")
@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (CRS, (10, 0, WEST, 0, -10, NORTH)),
        ("EPSG:3857", (15, 0, 1e6, 0, -15, 8e6)),
        ("EPSG:2263", (30, 0, 1e6, 0, 30, 2e5)),
        ("EPSG:4326", (2e-4, 0, 10, 0, -1e-4, 60)),
        ("ESRI:54008", (10, 0, 6e6, 0, -10, 5e6)),
        (CRS, (8, 6, WEST, 6, -8, NORTH)),
    ],
)
def test_discs_are_round_on_the_ground(noise, tmp_path, crs, transform):
    with rasterio.open(noise) as dataset:
        values = dataset.read(1)
    path = write(
        tmp_path / "v.tif", values, crs=crs, transform=rasterio.Affine(*transform), nodata=255, **TILED
    )
    grid, cells = gv.read_raster(path).grid, np.random.default_rng(2).uniform(0, 150, (2, 12))
    places = geopandas.GeoSeries.from_xy(*grid.to_world(*cells), crs=crs).to_crs(4326)
    found = encode(path, places, [7, 60, 500], STATS)
    # exactextract takes only north-up grids, so the circles are moved onto the plain one.
    for radius, tolerance in (7, 0.5), (60, 0.1), (500, 0.04):
        circles = [ground_circle(place.x, place.y, radius, crs) for place in places]
        plain = shapely.transform(circles, lambda xy: at_cells(*grid.to_cells(*xy.T)).to_numpy())
        ours = found[[f"v_{stat}_{radius}m" for stat in STATS]]
        np.testing.assert_allclose(ours, exact(noise, plain), atol=tolerance)


def test_discs_and_polygons_cross_the_antimeridian_and_the_pole(tmp_path):
    lon, lat = np.meshgrid(np.arange(0.25, 360, 0.5), np.arange(89.75, 60, -0.5))
    values = (50 + 40 * np.sin(np.radians(9 * lon)) + lat).astype("float32")
    places = pd.DataFrame({"lon": [179.9, -0.1, 40.0, -120.0], "lat": [70.0, 70.0, 89.0, 75.0]})
    expected = []
    for place in places.itertuples():
        distances = GEOD.inv(np.full(lon.shape, place.lon), np.full(lon.shape, place.lat), lon, lat)[2]
        expected.append(np.average(values, weights=(distances < 600_000) * np.cos(np.radians(lat))))
    torn = geopandas.GeoSeries([ground_circle(179.9, 70, 600_000, 3995)], crs=3995)
    for west, rolled in (0, values), (-180, np.roll(values, 360, axis=1)):
        path = write(tmp_path / "v.tif", rolled, 0.5, (west, 90), crs="EPSG:4326")
        np.testing.assert_allclose(encode(path, places, "600 km")["v_mean_600000m"], expected, atol=0.25)
        assert encode(path, torn)["v"].item() == pytest.approx(expected[0], abs=0.25)


@pytest.mark.filterwarnings("ignore:.*off a raster")
@settings(max_examples=15)
@given(seed=st.integers(0, 10_000))
def test_polygons_weigh_part_pixels_as_exactextract_does(noise, seed):
    rng = np.random.default_rng(seed)
    hulls = [
        shapely.multipoints(at_cells(*(rng.uniform(0, 150, (2, 1)) + rng.normal(0, size, (2, 6)))).to_numpy())
        for size in (0.3, 3, 10, 40, 200)
    ]
    hulls = shapely.convex_hull(hulls)
    square = shapely.box(WEST + 320, NORTH - 640, WEST + 480, NORTH - 320)
    shapes = [
        *hulls,
        hulls[3] - hulls[3].centroid.buffer(50),
        hulls[2] | hulls[1],
        hulls[2].reverse(),
        square,
    ]
    found = encode(noise, geopandas.GeoSeries(shapes, crs=CRS), stats=STATS)
    assert list(found) == ["v", "v_std", "v_min", "v_max"]
    np.testing.assert_allclose(found, exact(noise, shapes), atol=1e-3)


def test_points_lines_and_slivers_among_polygons_take_their_pixel(tmp_path):
    path = write(tmp_path / "v.tif", np.arange(4.0).reshape(2, 2), 1, (0, 2), crs=None)
    shapes = [shapely.box(0, 0, 2, 2), shapely.Point(1.5, 1.5), shapely.LineString([(0.2, 0.5), (0.8, 0.5)])]
    shapes.append(shapely.box(1.5, 0.5, 1.5 + 1e-7, 0.5 + 1e-7))
    found = encode(gv.read_raster(path, crs="planar"), shapes, stats="max", crs="planar")
    assert found.to_numpy().tolist() == [[1.5, 3], [1, 1], [2, 2], [3, 3]]


def test_classes_give_shares_and_a_new_one_is_counted(tmp_path):
    codes = np.where(np.arange(100) < 40, 10, 20) * np.ones((80, 1), "uint8")
    codes[70:, 90:] = 30
    raster = gv.read_raster(write(tmp_path / "cover.tif", codes.astype("uint8"), **TILED), categorical=True)
    encoder = gv.RasterEncoder(raster, 100, STATS, crs=CRS).set_output(transform="pandas")
    found = encoder.fit_transform(at_cells([40, 15], [20, 20]))
    assert list(found) == ["cover", *(f"cover_share_{code}{r}" for r in ("", "_100m") for code in (10, 20))]
    np.testing.assert_allclose(found, [[20, 0, 1, 0.5, 0.5], [10, 1, 0, 1, 0]], atol=1e-6)
    field = geopandas.GeoSeries([shapely.box(WEST + 375, NORTH - 300, WEST + 475, NORTH - 200)], crs=CRS)
    np.testing.assert_allclose(encoder.transform(field).iloc[0, :3], [20, 0.25, 0.75])
    with pytest.warns(gv.GeovaneWarning, match="1 row lay on a class"):
        assert encoder.transform(at_cells([95], [75])).iloc[0, :3].tolist() == [30, 0, 0]


@pytest.mark.filterwarnings("ignore:.*off a raster")
def test_output_depends_on_neither_batches_nor_threads(noise, monkeypatch):
    X = scattered(200, -5, 175)
    encoder = gv.RasterEncoder(gv.read_raster(noise), [25, 300], STATS, crs=CRS, n_jobs=1).fit(X)
    whole = encoder.transform(X)
    assert np.isnan(whole[(X["x"] < WEST).to_numpy()]).all()
    np.testing.assert_array_equal(np.vstack([encoder.transform(X[i : i + 1]) for i in range(20)]), whole[:20])
    monkeypatch.setattr(raster_module, "_SUMS_AT_ONCE", 6000)
    monkeypatch.setattr(raster_sampling, "_VALUES_TO_AN_OPENING", 5000)
    np.testing.assert_array_equal(encoder.set_params(n_jobs=2).transform(X), whole)


def test_a_flat_area_has_no_deviation(tmp_path):
    path = write(tmp_path / "v.tif", np.full((60, 60), 812.3, "float32"))
    assert (encode(path, scattered(20, 0, 60), 90, "std")["v_std_90m"] == 0).all()


def test_only_the_needed_blocks_of_ten_billion_pixels_are_read(tmp_path):
    shape = {"width": 100_000, "height": 100_000, "count": 1, "dtype": "uint8", "crs": CRS, "sparse_ok": True}
    shape |= {"transform": rasterio.Affine(1, 0, WEST, 0, -1, NORTH), "tiled": True, "bigtiff": "yes"}
    with rasterio.open(tmp_path / "v.tif", "w", "GTiff", **shape) as dataset:
        dataset.write(np.full((100, 100), 7, "uint8"), 1, window=((99_000, 99_100), (99_000, 99_100)))
    found = encode(tmp_path / "v.tif", at_cells([5, 99_000], [5, 99_050], cell=1), 20)
    np.testing.assert_allclose(found, [[0, 0], [7, 3.5]])


def test_bad_settings_are_explained(noise):
    X, raster = scattered(3), gv.read_raster(noise)
    for message, options in {
        "Did you mean 'mean'": {"stats": "means"},
        "at most 1,000 km": {"radius": "2000 km"},
        "is planar": {"crs": "planar"},
    }.items():
        with pytest.raises(ValueError, match=message):
            encode(raster, X, **options)
    with pytest.raises(TypeError, match="read_raster"):
        gv.RasterEncoder(str(noise), crs=CRS).fit(X)


def test_scikit_learns_checks(tmp_path):
    path = write(tmp_path / "v.tif", np.arange(100.0).reshape(10, 10), 0.02, (9.9, 60.1), crs="EPSG:4326")
    run_estimator_checks(gv.RasterEncoder(gv.read_raster(path), 300))
