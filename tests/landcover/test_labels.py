import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

import geovane as gv
from geovane.landcover import corine, sampling
from geovane.landcover.legend import read_legend
from geovane.landcover.sampling import sample_labels
from tests.landcover import town

TRUTH = town.districts()
NAMES = {town.TOWN: "town", town.FIELDS: "fields", town.WOOD: "wood"}


@pytest.fixture(scope="module")
def layer():
    return town.layer_of(TRUTH)


def true_cover(samples):
    return town.cover_at(TRUTH, samples.X["lon"], samples.X["lat"], "EPSG:4326")


@pytest.mark.parametrize(("crs", "cell"), [(town.CRS, 100), ("EPSG:3035", 100), ("EPSG:4326", 0.001)])
def test_a_raster_in_any_crs_gives_a_balanced_sample(layer, tmp_path, crs, cell):
    samples = sample_labels(town.write_labels(tmp_path / "a.tif", TRUTH, crs, cell), layer, 50, level=3)
    assert pd.Series(samples.y).value_counts().to_dict() == dict.fromkeys(NAMES, 50)
    np.testing.assert_array_equal(samples.y, true_cover(samples))
    assert not samples.X.duplicated().any()


@pytest.mark.parametrize("crs", [town.CRS, "EPSG:3857", "EPSG:4326"])
def test_polygons_in_any_crs_give_cells_of_100_m(layer, tmp_path, crs):
    TRUTH.assign(cover=TRUTH["cover"].map(NAMES)).to_crs(crs).to_file(tmp_path / "a.gpkg")
    samples = sample_labels(tmp_path / "a.gpkg", layer)
    assert samples.legend.names == ("fields", "town", "wood")
    assert [samples.legend.names[code - 1] for code in samples.y] == [NAMES[c] for c in true_cover(samples)]
    assert sum(samples.cells.values()) == len(samples.y) == 40 * 40


def test_tiles_merge_into_an_even_draw(layer, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_TILE", 16)
    halves = geopandas.GeoDataFrame({"cover": [111] * 16 + [112] * 48}, geometry=TRUTH.geometry)
    samples = sample_labels(town.write_labels(tmp_path / "a.tif", halves), layer, 400)
    assert samples.cells == {11: 1600}
    first = town.cover_at(halves, samples.X["lon"], samples.X["lat"], "EPSG:4326") == 111
    assert len(first) == 400 and first.mean() == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize(
    ("profile", "gap"),
    [({"nodata": 255}, 255), ({"nodata": None}, 999), ({"dtype": "float32", "nodata": None}, np.nan)],
)
def test_nodata_is_never_a_class(layer, tmp_path, profile, gap):
    def recode(code):
        return float(gap if code in (0, town.WOOD) else code)

    samples = sample_labels(town.write_labels(tmp_path / "a.tif", TRUTH, recode=recode, **profile), layer)
    assert set(samples.y) == set(samples.legend.codes) == {11, 21}


def test_only_cells_with_both_data_and_a_label_are_sampled(tmp_path):
    labels = town.write_labels(tmp_path / "a.tif", TRUTH[:40], margin=0)
    samples = sample_labels(labels, town.layer_of(TRUTH[24:]))
    x = geopandas.GeoSeries.from_xy(samples.X["lon"], samples.X["lat"], crs=4326).to_crs(town.CRS).x
    assert (x.min() - town.WEST, x.max() - town.WEST) == pytest.approx((1550, 2450))


def test_an_own_legend_keeps_its_codes_and_colours(layer, tmp_path):
    recode = {0: 9, town.TOWN: 0, town.FIELDS: 12, town.WOOD: 23}.get
    path = town.write_labels(tmp_path / "a.tif", TRUTH, recode=recode, dtype="uint8", nodata=9)
    with rasterio.open(path, "r+") as raster:
        raster.write_colormap(1, {0: (255, 0, 0), 12: (1, 2, 3), 23: (0, 128, 0)})
    legend = sample_labels(path, layer).legend
    assert (legend.codes, legend.colours) == ((0, 12, 23), ("#ff0000", "#010203", "#008000"))


def test_a_small_polygon_wins_over_a_large_one_and_gaps_are_no_class(layer, tmp_path):
    shapes = [TRUTH.geometry[9], shapely.box(*TRUTH.total_bounds), TRUTH.geometry[20], None]
    table = geopandas.GeoDataFrame({"kind": ["pond", "park", None, "x"]}, geometry=shapes, crs=town.CRS)
    table.to_file(tmp_path / "a.gpkg")
    assert sample_labels(tmp_path / "a.gpkg", layer).cells == {1: 1575, 2: 25}


@pytest.mark.parametrize(
    ("values", "options", "codes"),
    [
        ([112, 523], {"level": 1}, [1, 5]),
        ([2, 12, 44, 48], {"hinted": True}, [11, 21, 52, -1]),
        ([2, 12, 44], {}, [2, 12, 44]),
        ([2, 12, 44], {"level": 3}, [112, 211, 523]),
        ([1, 2, 3], {"hinted": True}, [1, 2, 3]),
        ([1, 2, 3], {"legend": "corine"}, [11, 11, 12]),
        ([11, 21, 31], {"hinted": True}, [11, 21, 31]),
        ([112, 523], {"legend": "own"}, [112, 523]),
        ([-1, 7], {}, [1, 2]),
        ([1, 2, 5, 6, 7, 9, 10, 11], {"hinted": True}, [1, 2, 5, 6, 7, 9, 10, 11]),
        ([10, 30, 40, 50], {"hinted": True}, [10, 30, 40, 50]),
        ([12, 23, 24, 41], {"legend": "corine-raster"}, [21, 31, 31, 51]),
        ([12, 23, 24, 41], {"legend": "corine-two-digit"}, [12, 23, 24, 41]),
    ],
)
def test_corine_is_recognised_but_not_imagined(values, options, codes):
    assert read_legend(values, **options)[1] == codes


def test_codes_that_fit_two_of_corines_numberings_get_a_question():
    with pytest.raises(ValueError, match=r"Is 12 'Non-irrigated arable land'.*--legend corine-raster"):
        read_legend([12, 23, 24, 41], hinted=True)


@pytest.mark.parametrize(
    ("name", "codes", "expected"),
    [
        ("CLCplus_2018.tif", (1, 5, 10), (1, 5, 10)),
        ("worldcover.tif", (10, 40, 50), (10, 40, 50)),
        ("modis.tif", (5, 12, 13), (5, 12, 13)),
        ("cover.tif", (2, 12, 25), (11, 21, 31)),
    ],
)
def test_other_legends_on_corines_grid_keep_their_codes(layer, tmp_path, name, codes, expected):
    recode = dict(zip([0, *NAMES], [0, *codes], strict=True)).get
    path = town.write_labels(tmp_path / name, TRUTH, "EPSG:3035", recode=recode)
    assert sample_labels(path, layer, 5).legend.codes == expected


def test_a_local_crs_can_be_named_and_longitudes_may_run_to_360(layer, tmp_path):
    with rasterio.open(town.write_labels(tmp_path / "a.tif", TRUTH), "r+") as raster:
        raster.crs = 'LOCAL_CS["UTM 33",UNIT["metre",1]]'
    assert sum(sample_labels(tmp_path / "a.tif", layer, crs=town.CRS).cells.values()) == 1600
    west = town.districts(crs="EPSG:32615")
    with rasterio.open(town.write_labels(tmp_path / "b.tif", west, "EPSG:4326", 0.001), "r+") as raster:
        a, b, c, *others = raster.transform[:6]
        raster.transform = rasterio.Affine(a, b, c + 360, *others)
    samples = sample_labels(tmp_path / "b.tif", town.layer_of(west), 50, level=3)
    np.testing.assert_array_equal(samples.y, town.cover_at(west, *samples.X.to_numpy().T, "EPSG:4326"))
    assert samples.areas @ samples.weights[np.searchsorted(samples.legend.codes, samples.y)] == pytest.approx(
        16, 0.05
    )


def test_scattered_squares_and_points_give_no_areas_or_priors(layer, tmp_path):
    TRUTH.set_geometry(TRUTH.centroid.buffer(60, cap_style="square")).to_file(tmp_path / "squares.gpkg")
    points = TRUTH.centroid.to_crs(4326).get_coordinates().set_axis(["lon", "lat"], axis=1)
    points.assign(cover=TRUTH["cover"], id=TRUTH.index).to_csv(tmp_path / "points.csv", index=False)
    for name, cells in ("squares.gpkg", 1), ("points.csv", 1):
        samples = sample_labels(tmp_path / name, layer, 20, level=3)
        np.testing.assert_array_equal(samples.y, true_cover(samples))
        assert samples.cells == (TRUTH["cover"].value_counts() * cells).to_dict()
        assert samples.areas is None and (samples.weights == 1).all()


def test_bad_labels_are_explained(layer, tmp_path):
    def refused(message, path, **options):
        with pytest.raises(ValueError, match=message):
            sample_labels(path, layer, **options)

    tif, gpkg = tmp_path / "a.tif", tmp_path / "a.gpkg"
    refused("names no CRS", town.write_labels(tif, TRUTH, crs=None))
    assert len(sample_labels(tif, layer, crs=town.CRS).y) > 1000
    refused("3 bands", town.write_labels(tif, TRUTH, count=3))
    refused("amounts such as", town.write_labels(tif, TRUTH, recode=lambda code: code / 10, dtype="float32"))
    refused("not all CORINE's", town.write_labels(tif, TRUTH, recode=lambda code: code * 2), level=2)
    refused("one region", town.write_labels(tif, town.districts(west=600_000)))
    tif.write_bytes(town.write_labels(tif, TRUTH).read_bytes()[:2000])
    refused("cut short", tif)
    TRUTH.assign(cover="a", label="b").to_file(gpkg)
    refused("--column", gpkg)
    refused("Did you mean 'cover'", gpkg, column="cvoer")
    TRUTH.set_geometry(TRUTH.boundary).to_file(gpkg)
    refused("Row 0 .* is a LineString", gpkg)


def test_the_legend_is_corines(data):
    published = pd.read_csv(data / "landcover/clc_legend.csv")
    assert corine.NUMBERINGS["raster codes 1 to 44"] == published.set_index("grid_code")["level3"].to_dict()
    assert set(corine.NUMBERINGS["two-digit codes"]) == set(published["level2"])


def test_maltas_raster_and_polygons_agree_with_the_published_samples(data):
    layer = gv.read_osm(data / "landcover/malta-2018.osm.pbf", ["highway", "natural"])
    raster, polygons = (
        sample_labels(data / "landcover" / name, layer, 100_000)
        for name in ("clc2018_malta_100m.tif", "clc2018_malta.gpkg")
    )
    assert raster.legend.codes == polygons.legend.codes
    for code in (11, 12, 24, 32):
        assert polygons.cells[code] == pytest.approx(raster.cells[code], rel=0.05)
    centres = geopandas.GeoSeries.from_xy(raster.X["lon"], raster.X["lat"], crs=4326).to_crs(3035)
    ours = pd.DataFrame({"x": centres.x.round(), "y": centres.y.round(), "ours": raster.y}).astype(int)
    both = pd.read_csv(data / "landcover/malta_samples.csv").merge(ours)
    # All of them, though many lie on cliffs and headlands where no object starts.
    assert len(both) == 5562 and (both["label"] == both["ours"]).all()
