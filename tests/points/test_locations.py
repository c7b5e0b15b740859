"""The rules for reading places, which hold for every encoder of points."""

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pyproj
import pytest
import shapely
from sklearn.base import clone

import geovane as gv
from tests.cli.running import run
from tests.samples import AWKWARD_SHAPES, smooth_field, town

ENCODERS = {
    "coordinates": gv.CoordinateEncoder(),
    "density": gv.DensityEncoder([300, "1 km"]),
    "gaussian": gv.DensityEncoder(300, "gaussian"),
    "geohash": gv.CellEncoder(),
    "s2": gv.CellEncoder("s2"),
    "h3": gv.CellEncoder("h3"),
    "cell target": gv.CellTargetEncoder(stats=["mean", "median", "min", "max", "count"]),
    "neighbours": gv.NeighborEncoder(3),
    "kriging": gv.KrigingEncoder(),
}
HOMES = town(300)
PRICE = smooth_field(HOMES).to_numpy()
POINTS = geopandas.GeoSeries.from_xy(HOMES["lon"], HOMES["lat"], crs=4326)


@pytest.fixture(params=ENCODERS)
def encoder(request):
    return clone(ENCODERS[request.param])


def assert_same(ours, expected, exact=False):
    ours, expected = np.asarray(ours), np.asarray(expected)
    if exact or ours.dtype == object:
        np.testing.assert_array_equal(ours, expected)
    else:
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)


def apart(X, **options):
    return gv.NeighborEncoder(1, **options).fit_transform(X)[0, 0]


@pytest.mark.parametrize("crs", [4326, 3857, 25832])
def test_distances_are_metres_on_the_ground_in_any_crs(crs):
    pair = geopandas.GeoSeries.from_xy([10, 10.01], [60, 60], crs=4326).to_crs(crs)
    assert apart(pair) == pytest.approx(558.0, abs=0.05)
    assert gv.DensityEncoder([556, 560]).fit_transform(pair).tolist() == [[0, 1], [0, 1]]


def test_radii_are_metres_in_a_crs_in_feet():
    lon, lat, _ = pyproj.Geod(ellps="WGS84").fwd(-74, 40.7, 90, 558)
    pair = geopandas.GeoSeries.from_xy([-74, lon], [40.7, lat], crs=4326).to_crs(2263)
    assert gv.DensityEncoder([556, 560]).fit_transform(pair).tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize(
    ("lon", "lat", "metres"), [([179.9995, -179.9995], -17, 106.5), ([0, 180], 89.9995, 111.7)]
)
def test_the_antimeridian_and_the_pole_are_no_gap(lon, lat, metres):
    pair = pd.DataFrame({"lon": lon, "lat": lat})
    assert apart(pair) == pytest.approx(metres, abs=0.05)
    assert gv.DensityEncoder([metres - 0.1, metres + 0.1]).fit_transform(pair)[0].tolist() == [0, 1]


def test_longitudes_past_180_wrap(encoder):
    miami = town(300, lon=-80.2, lat=25.8)
    assert_same(
        clone(encoder).fit_transform(miami.assign(lon=miami["lon"] + 360), PRICE),
        encoder.fit_transform(miami, PRICE),
    )


def test_180_stays_180():
    edge = pd.DataFrame({"lon": [180.0, -180.0], "lat": 10.0})
    assert gv.CoordinateEncoder().fit_transform(edge)[:, 0].tolist() == [180, -180]


@pytest.mark.parametrize(
    ("lon", "lat", "message"),
    [
        (37.8, -122.4, r"Row 17 has latitude -122.4.*'lat' and 'lon' swapped"),
        (601779, 5340549, "Row 17 .*crs="),
        (np.inf, 60, "Row 17 .*no place"),
    ],
)
def test_impossible_coordinates_name_the_row_and_the_way_out(encoder, lon, lat, message):
    wrong = HOMES.copy()
    wrong.loc[17] = {"lon": lon, "lat": lat}
    with pytest.raises(ValueError, match=message):
        encoder.fit(wrong, PRICE)


@pytest.mark.parametrize("gap", ["nan", "none", "empty", "zero"])
def test_rows_with_no_location_change_no_other_row(encoder, gap):
    if gap in ("nan", "zero"):
        blanks = pd.DataFrame({"lat": [np.nan if gap == "nan" else 0] * 3, "lon": 0.0})
        X = pd.concat([blanks, HOMES], ignore_index=True)
    else:
        X = geopandas.GeoSeries([None if gap == "none" else shapely.Point()] * 3 + list(POINTS), crs=4326)
    with pytest.warns(gv.GeovaneWarning, match="3 rows had no location") as caught:
        features = clone(encoder).fit_transform(X, np.append([50, 60, 70], PRICE))
    assert len(caught) == 1
    assert pd.isna(features[:3]).all()
    assert_same(features[3:], encoder.fit_transform(HOMES, PRICE), exact=True)


def test_null_island_is_a_place_among_its_neighbours():
    gulf = pd.concat([town(50, lon=0, lat=0), pd.DataFrame({"lat": [0.0], "lon": [0.0]})])
    assert not np.isnan(gv.DensityEncoder().fit_transform(gulf)).any()


FORMS = {
    "polars": (pl.from_pandas(HOMES), {}),
    "arrow": (pl.from_pandas(HOMES).to_arrow(), {}),
    "other names": (HOMES.set_axis([" LATITUDE ", "Lng"], axis=1), {}),
    "lat, lon": (HOMES, {"location": ("lat", "lon")}),
    "x, y": (HOMES.set_axis(["b", "a"], axis=1), {"location": ("a", "b"), "crs": 4326}),
    "text": (HOMES.map(repr), {}),
    "array": (HOMES[["lon", "lat"]].to_numpy(), {"crs": 4326}),
    "geoseries": (POINTS, {}),
    "geodataframe": (geopandas.GeoDataFrame(HOMES.round(4), geometry=POINTS), {}),
    "list": (list(POINTS), {"crs": "EPSG:4326"}),
    "wkt": (pd.DataFrame({"wkt": [f"POINT ({p.x!r} {p.y!r})" for p in POINTS]}), {"crs": 4326}),
    "wkb": (pl.DataFrame({"geometry": POINTS.to_wkb().tolist()}), {"crs": 4326}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_input_gives_the_same_features(encoder, form):
    X, options = FORMS[form]
    expected = clone(encoder).fit_transform(HOMES, PRICE)
    assert_same(encoder.set_params(**options).fit_transform(X, PRICE), expected, exact=True)


def test_float32_is_computed_in_float64(encoder):
    single = HOMES.astype(np.float32)
    assert_same(
        clone(encoder).fit_transform(single, PRICE),
        encoder.fit_transform(single.astype(np.float64), PRICE),
        exact=True,
    )


@pytest.mark.parametrize("crs", [3857, 25832])
def test_the_crs_changes_no_feature(encoder, crs):
    expected = encoder.fit_transform(POINTS, PRICE)
    assert_same(encoder.transform(POINTS.to_crs(crs)), expected)
    assert_same(encoder.fit_transform(POINTS.to_crs(crs), PRICE), expected)


def test_fit_then_transform_equals_fit_transform_whole_or_in_pieces(encoder):
    X = pd.concat([HOMES, HOMES[:40]], ignore_index=True)
    y = np.append(PRICE, PRICE[:40])
    expected = clone(encoder).fit_transform(X, y)
    encoder.fit(X, y)
    assert_same(encoder.transform(X), expected, exact=True)
    assert_same(np.vstack([encoder.transform(X[at : at + 37]) for at in range(0, 340, 37)]), expected, True)
    assert_same(encoder.transform(X[5:6]), expected[5:6], exact=True)
    assert encoder.transform(X[:0]).shape == (0, expected.shape[1])


@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_tables_out_keep_names_and_index(encoder, container):
    X = HOMES.set_axis(range(900, 600, -1))
    expected = clone(encoder).fit_transform(X, PRICE)
    table = encoder.set_output(transform=container).fit_transform(X, PRICE)
    assert list(table.columns) == encoder.get_feature_names_out().tolist()
    assert container == "polars" or table.index.equals(X.index)
    assert_same(table.to_numpy(), expected, exact=True)


def test_the_users_arrays_are_neither_changed_nor_kept(encoder):
    X, y = HOMES[["lon", "lat"]].to_numpy().copy(order="F"), PRICE.copy()
    expected = encoder.set_params(crs=4326).fit_transform(X, y)
    np.testing.assert_array_equal(X, HOMES[["lon", "lat"]])
    X[:], y[:] = 0, 0
    assert_same(encoder.transform(HOMES), expected, exact=True)


def test_any_geometry_stands_for_a_point_on_it():
    x, y = gv.CoordinateEncoder(crs="planar").fit_transform(AWKWARD_SHAPES)[:, :2].T
    distances = shapely.distance(shapely.make_valid(AWKWARD_SHAPES), shapely.points(x, y))
    np.testing.assert_allclose(distances, 0, atol=1e-9)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (list(POINTS), {}, "no CRS"),
        (HOMES.set_axis(["x", "y"], axis=1), {}, "no CRS"),
        (HOMES.set_axis(["a", "b"], axis=1), {}, "Found no location"),
        (HOMES.join(HOMES.add_prefix("to_")), {}, r"several locations.*'lon'.*'to_lon'"),
        (HOMES, {"location": ("lon", "latt")}, "Did you mean 'lat'"),
        (HOMES, {"crs": "EPSG:99999"}, "not a known CRS"),
        (HOMES.astype(object).assign(lat="north"), {}, "Row 0 has 'north' in column 'lat'"),
        (["POINT (1 1)", "POINT (1"], {"crs": 4326}, "Row 1 .*not a geometry"),
        (HOMES[:0], {}, "nothing to fit"),
        (HOMES, {"n_jobs": 0}, "n_jobs"),
        (HOMES, {"radius": 0}, "above 0"),
        (HOMES, {"radius": "3 furlongs"}, "not a distance"),
    ],
)
def test_bad_input_names_its_cause(X, options, message):
    with pytest.raises(ValueError, match=message):
        gv.DensityEncoder(**options).fit(X)


@pytest.mark.parametrize("crs", ["ESRI:54009", "ESRI:54030"])
def test_a_world_maps_rim_is_on_the_earth(crs):
    rim = geopandas.GeoSeries.from_xy(np.full(170, 180), np.arange(-85, 85), crs=4326)
    features = gv.CoordinateEncoder().fit_transform(rim.to_crs(crs))
    np.testing.assert_allclose(np.abs(features[:, :2]), np.abs(rim.get_coordinates()), atol=0.01)


@pytest.mark.parametrize("form", ["ewkt", "ewkb"])
def test_postgis_exports_bring_their_crs(form, tmp_path):
    shapes = shapely.set_srid(POINTS.to_crs(3857).to_numpy(), 3857)
    if form == "ewkt":
        cells = [f"SRID=3857;{wkt}" for wkt in shapely.to_wkt(shapes, rounding_precision=-1)]
    else:
        cells = shapely.to_wkb(shapes, hex=True, include_srid=True).tolist()
    table = pd.DataFrame({"id": range(300), "geom": cells})
    assert_same(gv.CoordinateEncoder().fit_transform(table)[:, :2], HOMES[["lon", "lat"]])
    table.to_csv(tmp_path / "a.csv", index=False)
    run(f"encode {tmp_path / 'a.csv'} -f density -o {tmp_path / 'b.parquet'}")
    assert gv.read_table(tmp_path / "a.csv").crs == geopandas.read_parquet(tmp_path / "b.parquet").crs == 3857
    with pytest.raises(ValueError, match="mixes the SRIDs 3857 and 4326"):
        gv.CoordinateEncoder().fit([cells[0], "SRID=4326;POINT (1 2)"])
