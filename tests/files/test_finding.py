"""Finding the locations of a table, in the library and in a command alike."""

import json

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
import shapely

import geovane as gv
from tests.cli.running import run

says = pytest.mark.filterwarnings("ignore:.*(was read with|taken for degrees)")


def places(X, **options):
    return gv.CoordinateEncoder(**options).fit_transform(X)[:, :2]


def spelled(homes, form):
    return [form.format(lat=lat, lon=lon) for lat, lon in zip(homes["lat"], homes["lon"], strict=True)]


@pytest.fixture
def check(encode, tmp_path):
    """Whether the library, `read_table` and a command all find just these places."""

    def check(table, expected, atol=1e-9):
        expected = expected[["lon", "lat"]]
        np.testing.assert_allclose(places(table), expected, atol=atol, rtol=0)
        output, said = encode(table, to="out.gpkg")
        np.testing.assert_allclose(geopandas.read_file(output).get_coordinates(), expected, atol=atol, rtol=0)
        np.testing.assert_allclose(places(gv.read_table(tmp_path / "table.csv")), expected, atol=atol, rtol=0)
        return said

    return check


NAMES = """
    LATITUD LONGITUD, latitudine longitudine, Breitengrad Längengrad, geoBreite geoLaenge, Breite Länge,
    breedtegraad lengtegraad, szerokość_geograficzna długość_geograficzna, Enlem Boylam, lintang bujur,
    Широта Долгота, 纬度 经度, 所在地_緯度 所在地_経度, 中心点纬度坐标 中心点经度坐标, 위도 경도,
    अक्षांश देशांतर, ละติจูด ลองจิจูด, خط_العرض خط_الطول, Vĩ_độ Kinh_độ, y_lat x_lon, Y_Latitude X_Longitude,
    ylat xlong, INTPTLAT INTPTLONG, latdd londd, lat_n lon_e, lat_s lon_s, Latitude(°N) Longitude(°E)
""".split(",")


@pytest.mark.parametrize("names", NAMES)
def test_names_of_coordinates(homes, names):
    table = homes.set_axis([*names.split(), "price"], axis=1)
    np.testing.assert_array_equal(places(table), homes[["lon", "lat"]])
    np.testing.assert_array_equal(places(table, location=names.split()), homes[["lon", "lat"]])


def test_a_length_and_a_width_are_no_place(homes):
    sizes = {"Länge": 12.5, "Breite": 8.25, "longitud": 3.0}
    np.testing.assert_array_equal(places(homes.assign(**sizes)), homes[["lon", "lat"]])
    with pytest.raises(ValueError, match="Found no location"):
        places(homes[["price"]].assign(**sizes))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_hemisphere_in_the_header(homes, check, sign):
    table = pd.DataFrame({"Latitude (°S)": homes["lat"] * sign, "Longitude (°W)": homes["lon"] * sign})
    check(table, -homes)


def test_the_edges_of_a_box_are_no_hemispheres(homes):
    box = pd.DataFrame({"lat_s": homes["lat"], "lon_w": homes["lon"], "lat_n": 49.0, "lon_e": 12.0})
    np.testing.assert_array_equal(places(box, location=("lon_w", "lat_s")), homes[["lon", "lat"]])


@pytest.mark.parametrize("parts", ["deg min sec", "d m s", "Degrees Minutes", "deg min sec hem"])
def test_degrees_minutes_and_seconds_in_columns(homes, check, parts):
    truth, table, parts = homes.assign(lon=11 - homes["lon"]), {}, parts.split()  # From 0° 30′ W.
    for axis, sides in (("lat", ["N", "S"]), ("lon", ["E", "W"])):
        degrees, minutes = np.divmod(truth[axis].abs() * 60, 60)
        values = [degrees if "hem" in parts else np.copysign(degrees, truth[axis])]
        values += [minutes] if len(parts) == 2 else np.divmod(minutes * 60, 60)
        values += [np.where(truth[axis] < 0, sides[1], sides[0])]
        table |= {f"{axis}_{part}": column for part, column in zip(parts, values, strict=False)}
    check(pd.DataFrame(table), truth)
    assert "place2" not in " ".join(gv.GeoVectorizer().fit(pd.DataFrame(table)).get_feature_names_out())


@says
@pytest.mark.parametrize(
    ("name", "form", "said"),
    [
        ("geo_point_2d", "{lat}, {lon}", "latitude first"),
        ("where", "({lat}, {lon})", "latitude first"),
        ("where", "[{lat},{lon}]", "latitude first"),
        ("gps", "{lat} {lon} 520.0 4.0", "latitude first"),
        ("Location 1", "1 Main St\nMunich\n({lat}, {lon})", "latitude first"),
        ("lon_lat", "{lon};{lat}", "longitude first"),
        ("where", "{lon}°E {lat}°N", "longitude first"),
        ("Location", "POINT ({lon} {lat})", "taken for degrees"),
        ("shape", "SRID=4326;POINT({lon} {lat})", ""),
        ("geo_shape", '{{"coordinates": [{lon}, {lat}], "type": "Point"}}', ""),
        ("geometry", "{{'type': 'Point', 'coordinates': ({lon}, {lat})}}", ""),
    ],
)
def test_a_location_in_one_column(homes, check, name, form, said):
    assert check(homes[["price"]].assign(**{name: spelled(homes, form)}), homes).count(
        said or "Warning"
    ) == bool(said)


@says
def test_the_order_of_a_pair_is_kept_for_rows_that_do_not_show_it(homes, tmp_path):
    world = pd.concat([homes, homes.assign(lon=homes["lon"] - 120)], ignore_index=True)
    table = pd.DataFrame({"id": range(120), "coords": spelled(world, "{lon}, {lat}")})
    table.to_csv(tmp_path / "all.csv", index=False)
    table[:2].to_csv(tmp_path / "new.csv", index=False)
    run(f"encode {tmp_path}/all.csv -f coordinates -o {tmp_path}/a.csv --save {tmp_path}/a.gvn")
    run(f"apply {tmp_path}/a.gvn {tmp_path}/new.csv -o {tmp_path}/b.csv")
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "b.csv").iloc[:, 2:4], homes[["lon", "lat"]][:2])
    with pytest.warns(gv.GeovaneWarning, match="1 row had no location"):
        assert np.isnan(gv.load(tmp_path / "a.gvn").transform({"coords": None})).all()
    with pytest.raises(ValueError, match=r"Row 1 .* not a pair"):
        gv.load(tmp_path / "a.gvn").transform({"coords": ["1.5, 2.5", "town hall", "2.5, 3.5"]})


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("footprintWKT", ""),
        ("the_geom", "POINT ({lon} {lat})"),
        ("Location", "({lat}, {lon})"),
        ("geom", "POINT (690000 5330000)"),
        ("geom", "see the map"),
    ],
)
def test_an_empty_or_repeated_location_gives_way(homes, check, name, form):
    table = homes.assign(**{name: spelled(homes, form)})
    assert "Warning" not in check(table, homes)
    assert not [
        one for one in gv.GeoVectorizer().fit(table).get_feature_names_out() if name in one or "place" in one
    ]


def test_empty_coordinates_give_way_too(homes, check):
    check(
        homes.assign(
            verbatimLatitude=np.nan, verbatimLongitude=np.nan, latitude=homes["lat"], longitude=homes["lon"]
        ),
        homes,
    )


def test_outlines_take_the_crs_of_the_coordinates_that_lie_on_them(homes, encode):
    plots = shapely.buffer(shapely.points(homes[["lon", "lat"]]), 1e-3)
    output, _ = encode(homes.assign(the_geom=shapely.to_wkt(plots)))
    written = geopandas.read_parquet(output)
    assert (written.crs, set(written.geom_type)) == ("EPSG:4326", {"Polygon"})


def worldwide(n=200):
    return pd.DataFrame(
        np.random.default_rng(0).uniform((-170, -60), (170, 70), (n, 2)), columns=["lon", "lat"]
    )


@pytest.mark.parametrize("spot", [(0, 0), (-1, -1), (0, -2e-8), (-999, -999), (99.9999, 99.9999)])
@pytest.mark.parametrize("spread", ["town", "world", "dense world"])
def test_placeholders_are_missing_and_counted(homes, spot, spread):
    real = {"town": homes[["lon", "lat"]], "world": worldwide(), "dense world": worldwide(50_000)}[spread]
    table = pd.concat([pd.DataFrame([spot] * 12, columns=["lon", "lat"]), real])
    with pytest.warns(gv.GeovaneWarning, match="12 rows had no location"):
        encoder = gv.CoordinateEncoder().fit(table)
    with pytest.warns(gv.GeovaneWarning, match="1 row had no location"):
        assert np.isnan(encoder.transform(table[11:13])[:, 0]).tolist() == [True, False]


def test_a_spot_that_no_fitted_row_used_is_a_placeholder_in_columns_only():
    encoder = gv.CoordinateEncoder().fit(worldwide())
    assert encoder.transform(geopandas.GeoSeries.from_xy([0], [0], crs=4326))[0, :2].tolist() == [0, 0]
    with pytest.warns(gv.GeovaneWarning, match="1 row had no location"):
        assert np.isnan(encoder.transform({"lat": 0, "lon": 0})).all()


def test_a_grid_keeps_its_origin_however_often_it_is_measured():
    grid = pd.DataFrame(
        [(x, y) for x in range(-175, 180, 5) for y in range(-60, 65, 5)] * 4, columns=["lon", "lat"]
    )
    np.testing.assert_array_equal(places(grid), grid)


def test_coordinates_as_text_in_a_frame():
    np.testing.assert_allclose(
        places({"lat": ["25°30'N", "25,25"], "lon": ["80°15'W", -80]}), [[-80.25, 25.5], [-80, 25.25]]
    )


def test_what_a_web_service_receives(homes):
    encoder = gv.GeoVectorizer().fit(homes.assign(kind="flat"))
    new = homes.assign(kind="flat", lat=homes["lat"] + 1e-3)[:3]
    expected = encoder.transform(new)
    features = geopandas.GeoDataFrame(
        new[["price", "kind"]], geometry=shapely.points(new[["lon", "lat"]])
    ).to_json()
    for X in (new.to_dict("records"), new.to_dict("list"), json.loads(features)):
        np.testing.assert_array_equal(encoder.transform(X), expected)
    np.testing.assert_array_equal(encoder.transform(new.iloc[0].to_dict()), expected[:1])


def test_geoarrow_in_polars_and_arrow_brings_its_crs(homes, tmp_path):
    points = geopandas.GeoDataFrame(
        homes[["price"]], geometry=shapely.points(homes[["lon", "lat"]]), crs=4326
    ).to_crs(25832)
    points.to_parquet(tmp_path / "boxes.parquet", write_covering_bbox=True)
    gv.GeoVectorizer().fit(pq.read_table(tmp_path / "boxes.parquet"))
    for encoding in ("WKB", "geoarrow"):
        frame = pl.DataFrame(points.to_arrow(geometry_encoding=encoding))
        np.testing.assert_allclose(places(frame), homes[["lon", "lat"]], atol=1e-9, rtol=0)
        frame.write_parquet(tmp_path / "polars.parquet")
        assert gv.read_table(tmp_path / "polars.parquet").crs == 25832
