"""Workbooks, columnar files and GIS files."""

import datetime
import json
import struct
import zipfile

import geopandas
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

from geovane import DensityEncoder, read_table
from geovane._core.inputs.nesting import MAX_DEPTH, first_too_deep
from tests.samples import AWKWARD_SHAPES

PLOTS = geopandas.GeoDataFrame(
    {"zip": ["02134", "Añil"], "area": [1.5, 2.0]},
    geometry=[
        shapely.box(5e5, 5e6, 5e5 + 9, 5e6 + 9, ccw=False),
        shapely.box(6e5, 5e6, 6e5 + 9, 5e6 + 9, ccw=False),
    ],
    crs=25832,
)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.gpkg", PLOTS.to_file),
        ("a.geojson", PLOTS.to_file),
        ("a.shp", PLOTS.to_file),
        ("a.shp.zip", PLOTS.to_file),
        ("a.fgb", lambda path: PLOTS.to_file(path, SPATIAL_INDEX="NO")),
        ("a.parquet", PLOTS.to_parquet),
        ("a.parquet", lambda path: PLOTS.to_parquet(path, geometry_encoding="geoarrow")),
        ("a.feather", PLOTS.to_feather),
    ],
)
def test_each_format_gives_back_what_geopandas_wrote(tmp_path, name, write):
    write(tmp_path / name)
    assert_geodataframe_equal(read_table(tmp_path / name), PLOTS)


@pytest.mark.parametrize("as_text", [shapely.to_wkt, lambda shapes: shapely.to_wkb(shapes, hex=True)])
def test_geometries_as_text(tmp_path, as_text):
    pd.DataFrame(PLOTS).assign(geometry=as_text(PLOTS.geometry.array)).to_csv(tmp_path / "a.csv", index=False)
    assert read_table(tmp_path / "a.csv").crs is None
    assert_geodataframe_equal(read_table(tmp_path / "a.csv", crs=25832), PLOTS)


def test_a_shapefile_in_a_folder_of_a_zip_and_in_another_encoding(tmp_path):
    PLOTS.to_file(tmp_path / "a.shp", encoding="cp850")
    with zipfile.ZipFile(tmp_path / "my plots.zip", "w") as archive:
        for suffix in ("shp", "shx", "dbf", "prj"):
            archive.write(tmp_path / f"a.{suffix}", f"plots/a.{suffix}")
    assert_geodataframe_equal(read_table(tmp_path / "my plots.zip", encoding="cp850"), PLOTS)


def test_a_shapefile_that_is_cut_short_is_an_error(tmp_path):
    pd.concat([PLOTS] * 50).to_file(tmp_path / "a.shp")
    (tmp_path / "a.shp").write_bytes((tmp_path / "a.shp").read_bytes()[:5000])
    with pytest.raises(ValueError, match=r"a\.shp"):
        read_table(tmp_path / "a.shp")


def test_layers(tmp_path):
    import pyogrio

    path = tmp_path / "city.gpkg"
    pyogrio.write_dataframe(pd.DataFrame({"note": ["styles"]}), path, layer="styles")
    PLOTS.to_file(path, layer="plots")
    assert len(read_table(path)) == 2
    PLOTS[:1].to_file(path, layer="parks")
    with pytest.raises(ValueError, match=r"'plots', 'parks'.*sheet="):
        read_table(path)
    assert len(read_table(path, sheet="parks")) == 1
    with pytest.raises(ValueError, match="Did you mean 'parks'"):
        read_table(path, sheet="park")


def test_geojson_keeps_ids_and_dates_and_takes_a_crs_for_projected_numbers(tmp_path):
    point = {"type": "Point", "coordinates": [601779, 5340549]}
    feature = {"type": "Feature", "id": 77, "properties": {"sold": "2020-01-02"}, "geometry": point}
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    places = read_table(tmp_path / "a.geojson", crs=32633)
    assert (places["id"][0], places["sold"][0], places.crs) == (77, "2020-01-02", "EPSG:32633")


def test_a_crs_that_cannot_be_resolved_is_asked_for(tmp_path):
    details = {"ARROW:extension:name": "geoarrow.wkb", "ARROW:extension:metadata": '{"crs": "our grid"}'}
    schema = pa.schema([pa.field("shape", pa.binary(), metadata=details)])
    pq.write_table(pa.table([PLOTS.geometry.to_wkb().tolist()], schema=schema), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=r"our grid.*crs="):
        read_table(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet", crs=25832).crs == PLOTS.crs


def test_parquet_keeps_its_index_and_long_ids(tmp_path):
    ids = pd.array([1234567890123456789, None], "Int64")
    pd.DataFrame({"id": ids, "lat": 1.0, "lon": 2.0}, index=["a", "b"]).to_parquet(tmp_path / "a.parquet")
    places = read_table(tmp_path / "a.parquet")
    assert places["id"]["a"] == 1234567890123456789
    assert places.columns.tolist() == ["id", "lat", "lon", "geometry"]


def test_a_folder_of_parts_is_read_in_order(tmp_path):
    (tmp_path / "year=2020").mkdir()
    for part in range(12):
        pq.write_table(pa.table({"lat": [part], "lon": [0]}), tmp_path / "year=2020" / f"part.{part}.parquet")
    places = read_table(tmp_path)
    assert (places["lat"].tolist(), set(places["year"])) == (list(range(12)), {2020})


def test_parts_may_differ_in_columns_but_not_in_types_or_crs(tmp_path):
    first = geopandas.GeoDataFrame({"n": [1]}, geometry=[shapely.Point(1, 2)], crs=4326)
    first.to_parquet(tmp_path / "0.parquet")
    first.assign(n=0.5, late="x").to_parquet(tmp_path / "1.parquet")
    both = read_table(tmp_path)
    assert (both["n"].tolist(), both["late"].fillna("").tolist()) == ([1, 0.5], ["", "x"])
    for second, message in ((first.to_crs(3857), "another CRS"), (first.assign(n="a"), "one type")):
        second.to_parquet(tmp_path / "1.parquet")
        with pytest.raises(ValueError, match=message):
            read_table(tmp_path)


def test_projected_columns_and_several_places(tmp_path):
    (tmp_path / "a.csv").write_text("X;Y\n601779,5;5.340.549\n")
    assert read_table(tmp_path / "a.csv", crs=32633).geometry[0] == shapely.Point(601779.5, 5340549)
    (tmp_path / "b.csv").write_text("pickup_lat,pickup_lon,dropoff_lat,dropoff_lon\n1,2,3,4\n")
    trips = read_table(tmp_path / "b.csv")
    assert trips.geometry.name == "pickup_geometry"
    with pytest.raises(ValueError, match="several locations"):
        DensityEncoder().fit(trips)


def test_a_workbook(tmp_path):
    day = datetime.date(2020, 1, 2)
    rows = [["Sales"], [], [None, "zip", "Lat", "Lon", "sold", 2020, "mixed"]]
    rows += [[None, "02134", 25.5, -80, day, 1, 7]] * 1500 + [
        [],
        [None, "33101", "25°30'N", -80.5, None, 2, "x"],
    ]
    homes = read_table(workbook(tmp_path / "a.xlsx", notes=[["About this file"]], homes=rows))
    assert homes.iloc[0, :-1].to_dict() == {
        "zip": "02134", "Lat": 25.5, "Lon": -80, "sold": day, "2020": 1, "mixed": "7",
    }  # fmt: skip
    assert (len(homes), homes["mixed"].iloc[-1], homes["Lat"].iloc[-1]) == (1501, "x", 25.5)


def test_sheets_and_their_rows_are_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", old=[["lat", "lon"], [1, 2]], new=[[], ["lat", "lon"], [], ["?", 2]])
    with pytest.raises(ValueError, match="'old', 'new'"):
        read_table(path)
    with pytest.raises(ValueError, match="Row 4 of the sheet 'new'"):
        read_table(path, sheet="new")


@pytest.mark.parametrize("suffix", ["parquet", "arrows", "xlsx", "gpkg", "geojson", "shp", "zip", "docx"])
def test_a_file_that_is_not_what_it_says(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_text("lat,lon\n1,2\n")
    with pytest.raises(ValueError, match=rf"a\.{suffix}"):
        read_table(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize("options", [{}, {"flavor": "iso"}, {"byte_order": 0}, {"hex": True}, None])
def test_nesting_is_measured_past_any_geometry(options):
    def nested(depth):
        shape = shapely.Point(1, 2)
        for _ in range(depth - 1):
            shape = shapely.GeometryCollection([shape])
        shape = shapely.GeometryCollection([*AWKWARD_SHAPES, shape])
        return shape.wkt if options is None else shapely.to_wkb(shape, **options)

    assert first_too_deep([None, nested(MAX_DEPTH - 1), nested(MAX_DEPTH + 1)]) == 2


def test_nesting_that_would_crash_the_parser_is_refused(tmp_path):
    deep = struct.pack("<BII", 1, 7, 1) * 100_000 + shapely.Point(1, 2).wkb
    pq.write_table(pa.table({"geometry": [shapely.Point(1, 2).wkb, deep]}), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=r"Row 2 .* nested"):
        read_table(tmp_path / "a.parquet")


def test_geoparquet_examples(data):
    examples = sorted((data / "formats/geoparquet").glob("*-wkt.csv"))
    assert len(examples) == 6
    for text in examples:
        texts = [wkt or None for wkt in pd.read_csv(text, na_filter=False)["geometry"]]
        expected = geopandas.GeoSeries.from_wkt(texts).to_wkt().tolist()
        binary = read_table(text.with_name(text.name.replace("wkt.csv", "encoding_wkb.parquet")))
        assert binary.geometry.to_wkt().tolist() == read_table(text).geometry.to_wkt().tolist() == expected
        assert binary.crs == "EPSG:4326"


@pytest.mark.parametrize(("pattern", "count"), [("example-crs_vermont", 17), ("natural-earth_cities", 6)])
def test_geoarrow_examples_agree_in_any_crs(data, pattern, count):
    examples = sorted((data / "formats/geoarrow").glob(f"{pattern}*"))
    assert len(examples) == count
    expected = geopandas.read_parquet(next(path for path in examples if path.stem.endswith("_geo")))
    for path in examples:
        shapes = read_table(path).geometry
        assert shapes.crs.is_projected == ("utm" in path.name or "custom" in path.name)
        assert shapely.equals_exact(shapes.to_crs(pyproj.CRS(4326)), expected.geometry, 1e-6).all(), path


def test_geojson_examples(data):
    examples = sorted((data / "formats/geojson").glob("*.geojson"))
    assert examples
    for path in examples:
        document = json.loads(path.read_text())
        features = document.get("features", [document])
        geometries = [one["geometry"] if one["type"] == "Feature" else one for one in features]
        shapes = read_table(path).geometry
        assert shapes.tolist() == [one and shapely.geometry.shape(one) for one in geometries], path
        assert shapes.crs == "EPSG:4326"
