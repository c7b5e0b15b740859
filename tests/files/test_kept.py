"""Nothing lost, nothing misread and nothing let in, from a file to a command's output."""

import datetime
import decimal
import gzip
import json
import uuid
import zipfile

import geopandas
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pyproj
import pytest
import shapely

import geovane as gv
from geovane.io.atomic import atomic_writes


def feature(lon=11.5, lat=48.1, id=None, **properties):
    point = {"type": "Point", "coordinates": [lon, lat]}
    return {"type": "Feature", "properties": properties, "geometry": point} | (
        {} if id is None else {"id": id}
    )


def collection(path, features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def located(homes):
    return geopandas.GeoDataFrame(homes[["price"]], geometry=shapely.points(homes[["lon", "lat"]]), crs=4326)


@pytest.mark.parametrize(
    "cells",
    [['"Old Mill, north bank', 'a pipe of 12"'], ['"Old Mill" by the weir', '"Ford"'], ['"open', "x"]],
)
@pytest.mark.parametrize("separator", "\t|")
def test_a_file_with_no_quoting_keeps_every_row_and_quote(tmp_path, cells, separator):
    notes = ["meadow"] * 700 + [cells[0]] + ["meadow"] * 20 + [cells[1], "meadow"]
    rows = [("note", "lat", "lon"), *((note, "48.1", "11.5") for note in notes)]
    (tmp_path / "a.tsv").write_text("".join(separator.join(row) + "\n" for row in rows))
    assert gv.read_table(tmp_path / "a.tsv")["note"].tolist() == notes


@pytest.mark.parametrize("quoting", [0, 2], ids=["excel", "r"])
@pytest.mark.parametrize("notes", [['a "b"', "c"], ["a\tb", "c"], ["a\nb", "c\n\nd"]])
@pytest.mark.parametrize("order", [["lat", "lon", "note"], ["note", "lat", "lon"]])
def test_a_quoted_tsv_is_still_unquoted(tmp_path, quoting, notes, order):
    pd.DataFrame({"lat": 1.5, "lon": 2.5, "note": notes})[order].to_csv(
        tmp_path / "a.tsv", sep="\t", index=False, quoting=quoting
    )
    assert gv.read_table(tmp_path / "a.tsv")["note"].tolist() == notes


@pytest.mark.parametrize("odd", ["EAST-17", "X", "<5"])
def test_an_odd_cell_in_a_side_column_stops_nothing_and_is_kept(homes, encode, odd):
    counts = [odd if row == 7 else str(3 * row % 50 + 1) for row in range(60)]
    output, said = encode(homes.assign(count=counts), "--target price")
    assert said.count("'count'") == 1
    assert pd.read_parquet(output)["count"].tolist() == counts


@pytest.mark.parametrize("form", ["%m/%d/%y", "%d-%b-%Y", "%Y-%m-%d", "%Y-%m-%d/%Y-%m-28"])
def test_dates_in_a_side_column(homes, encode, form):
    days = pd.date_range("2023-01-03", periods=60, freq="5D")
    output, _ = encode(homes.assign(sold=["NA", *days[1:].strftime(form)]), "--target price")
    written = pd.read_parquet(output)
    np.testing.assert_array_equal(written["sold_days"][1:], (days[1:] - pd.Timestamp(0)).days)
    assert "sold_hour" not in written


def test_semicolons_and_decimal_commas_under_names_that_say_nothing(tmp_path):
    (tmp_path / "a.csv").write_text("station;a;b\n" + "0;11,54046;48,1637\n" * 9)
    assert gv.read_table(tmp_path / "a.csv", location=("a", "b"), crs=4326).iloc[0, :3].tolist() == [
        0,
        11.54046,
        48.1637,
    ]


def test_the_separator_and_the_decimal_mark_can_be_named(tmp_path):
    (tmp_path / "a.csv").write_text("lat:lon:price\n48:11:1.250\n")
    assert gv.read_table(tmp_path / "a.csv", separator=":")["price"][0] == 1.25
    assert gv.read_table(tmp_path / "a.csv", separator=":", decimal=",")["price"][0] == 1250
    for options in ({"separator": ";;"}, {"decimal": ";"}):
        with pytest.raises(ValueError, match="must be"):
            gv.read_table(tmp_path / "a.csv", **options)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-32"])
def test_a_wrong_encoding_is_named(tmp_path, encoding):
    (tmp_path / "a.csv").write_text("lat,lon,town\n1,2,München\n", "utf-8")
    with pytest.raises(ValueError, match="encoding="):
        gv.read_table(tmp_path / "a.csv", encoding=encoding)


def test_namibia_is_no_gap(homes, encode):
    output, _ = encode(homes.assign(country="NA"))
    assert set(pd.read_parquet(output)["country"]) == {"NA"}


def test_names_that_repeat_or_differ_by_case(tmp_path, encode):
    (tmp_path / "a.csv").write_text("lat,lon,note,NOTE,note\n1,2,a,b,c\n")
    output, said = encode(tmp_path / "a.csv", to="out.gpkg")
    assert geopandas.read_file(output).loc[0, ["note", "NOTE_2", "note.1"]].tolist() == list("abc")
    assert "'NOTE' is written as 'NOTE_2'" in said


def test_degrees_that_a_spreadsheet_took_for_durations(tmp_path):
    book = openpyxl.Workbook()
    for row in (["lat", "lon"], [datetime.timedelta(hours=48.1637), datetime.time(11, 30, 36)]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert gv.read_table(tmp_path / "a.xlsx").iloc[0, :2].tolist() == pytest.approx([48.1637, 11.51])


@pytest.mark.parametrize(
    "orient", ["records", "columns", "index", "split", "table", "lines", "wrapped", "gzip"]
)
def test_json_records(homes, tmp_path, orient):
    text = (
        homes.to_json(orient="records", lines=orient == "lines")
        if orient in ("lines", "wrapped", "gzip")
        else homes.to_json(orient=orient)
    )
    text = (
        f'{{"ok": true, "notes": [{{"a": 1}}], "data": {{"rows": {text}}}}}' if orient == "wrapped" else text
    )
    path = tmp_path / ("a.json.gz" if orient == "gzip" else "a.json")
    path.write_bytes(gzip.compress(text.encode()) if orient == "gzip" else text.encode())
    pd.testing.assert_frame_equal(pd.DataFrame(gv.read_table(path)[homes.columns]), homes)


@pytest.mark.parametrize("broken", ['{"type": "Feature", "geo', '{"type": "Feature",', "oops"])
def test_a_broken_line_of_json_is_named(tmp_path, broken):
    line = json.dumps(feature())
    (tmp_path / "a.geojsonl").write_text(f"\x1e{line}\n\n{broken}\n{line}\n")
    with pytest.raises(ValueError, match=r"Line 3 of .*a\.geojsonl"):
        gv.read_table(tmp_path / "a.geojsonl")


def test_a_line_of_json_is_one_row_whatever_it_holds(tmp_path):
    line = (
        '{"at": {"lat": 1, "lon": 2}, "tags": [{"k": 1}, {"k": 2}], "text": "a\\ud83d", "id": 1'
        + "0" * 20
        + "}\n"
    )
    (tmp_path / "a.jsonl").write_text(line * 2)
    rows = gv.read_table(tmp_path / "a.jsonl")[["at.lat", "tags", "text", "id"]].to_numpy().tolist()
    assert rows == [[1, '[{"k": 1}, {"k": 2}]', "a?", str(10**20)]] * 2


def test_a_broken_geometry_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"Row 2 of .* not a geometry"):
        gv.read_table(collection(tmp_path / "a.geojson", [feature(), feature(lon="east")]))


@pytest.mark.parametrize("ids", [[7, 7, 9], [7, None, 9], ["a", None, "a"], [0, 1, 2]])
def test_geojson_ids_are_as_they_came(tmp_path, encode, ids):
    output, _ = encode(collection(tmp_path / "a.geojson", [feature(id=one) for one in ids]))
    assert pq.read_table(output)["id"].to_pylist() == ids


@pytest.mark.parametrize("suffix", ["gpkg", "fgb", "geojson", "geojsonl"])
def test_a_time_keeps_its_own_clock(homes, tmp_path, encode, suffix):
    times = pd.date_range("2023-07-01T08:00+02:00", periods=60, freq="25h")
    located(homes).assign(at=times).to_file(tmp_path / f"a.{suffix}")
    written = pd.read_parquet(encode(tmp_path / f"a.{suffix}", "--target price")[0])
    assert sorted(written["at_hour"]) == sorted(times.hour)


@pytest.mark.parametrize("to", ["out.csv", "out.parquet", "out.gpkg"])
def test_every_type_of_column_is_written(homes, tmp_path, encode, to):
    key = uuid.UUID(int=5)
    odd = {
        "key": pa.array([key.bytes] * 60, pa.uuid()),
        "details": pa.array(['{"a": 1}'] * 60).cast(pa.json_()),
        "amount": pa.array([decimal.Decimal("1.25")] * 60),
        "exact": pa.array([decimal.Decimal("1.25")] * 60, pa.decimal256(50, 2)),
        "nothing": pa.nulls(60),
        "view": pa.array(["a"] * 60, pa.string_view()),
        "blob": pa.array([b"a"] * 60, pa.binary_view()),
        "at": pa.array(pd.date_range("2023-07-01 08:00", periods=60, tz="Europe/Berlin")),
    }
    with pa.ipc.new_file(tmp_path / "a.arrow", (table := pa.table({**homes, **odd})).schema) as file:
        file.write(table)
    row = gv.read_table(encode(tmp_path / "a.arrow", "--target price", to)[0]).iloc[0]
    assert (float(row["amount"]), float(row["exact"]), row["view"], pd.isna(row["nothing"])) == (
        1.25,
        1.25,
        "a",
        True,
    )
    assert (row["key"] in (key, key.bytes, str(key)), row["details"], pd.Timestamp(row["at"]).hour) == (
        True,
        '{"a": 1}',
        8,
    )
    nested = [feature(lon, lat, nested={"floors": 2}, price=price) for lat, lon, price in homes.to_numpy()]
    output, _ = encode(collection(tmp_path / "a.geojson", nested), "--target price", to)
    assert json.loads(gv.read_table(output)["nested"][0]) == {"floors": 2}


def test_a_named_range_index_is_a_column(homes, tmp_path, encode):
    homes.set_axis(pd.RangeIndex(100, 160, name="parcel")).to_parquet(tmp_path / "a.parquet")
    assert pd.read_csv(encode(tmp_path / "a.parquet", to="out.csv")[0])["parcel"].tolist() == list(
        range(100, 160)
    )
    for table in (gv.read_table(tmp_path / "a.parquet"), pd.read_parquet(encode(tmp_path / "a.parquet")[0])):
        assert (table.index.name, table.index[0]) == ("parcel", 100)


def test_a_writers_own_columns_are_not_the_users(homes, tmp_path, encode):
    located(homes).set_axis(pd.Index(np.arange(60) % 7, name="__null_dask_index__")).to_parquet(
        tmp_path / "a.parquet", write_covering_bbox=True
    )
    assert gv.read_table(tmp_path / "a.parquet").columns.tolist() == ["price", "geometry"]
    written = geopandas.read_parquet(encode(tmp_path / "a.parquet", "--target price")[0])
    assert not [name for name in written if "dask" in name or "bbox" in name]


def test_a_folder_as_it_is_published(homes, tmp_path, encode):
    parts = {"zip=02134/year=2020": 4326, "zip=33101/year=2021": "OGC:CRS84", "zip=33101/year=2022": 4326}
    for at, (name, crs) in enumerate(parts.items()):
        (tmp_path / "in" / name).mkdir(parents=True)
        located(homes[20 * at : 20 * at + 20]).set_crs(crs, allow_override=True).to_parquet(
            tmp_path / "in" / name / "0"
        )
    (tmp_path / "in" / "README.md").write_text("Sales")
    written = pq.read_table(encode(tmp_path / "in")[0])
    assert written.select(["zip", "year"]).take([0, 59]).to_pydict() == {
        "zip": ["02134", "33101"],
        "year": [2020, 2022],
    }
    assert "bbox" not in json.loads(written.schema.metadata[b"geo"])["columns"]["geometry"]
    assert "inside the input" in encode(tmp_path / "in", to="in/zip=02134/out.parquet", status=1)[1]
    (tmp_path / "in" / "00001.metadata.json").write_text("{}")
    assert "Iceberg" in encode(tmp_path / "in", status=1)[1]
    (tmp_path / "in" / "_delta_log").mkdir()
    assert "Delta" in encode(tmp_path / "in", status=1)[1]


def test_parts_that_polars_wrote_or_that_spell_one_crs_two_ways(homes, tmp_path):
    pl.DataFrame(homes.assign(zip=["02134", "33101"] * 30)).write_parquet(
        tmp_path / "polars", partition_by="zip"
    )
    assert gv.read_table(tmp_path / "polars")["zip"].tolist() == ["02134"] * 30 + ["33101"] * 30
    (tmp_path / "utm").mkdir()
    for at, crs in enumerate([25832, pyproj.CRS(25832).to_wkt("WKT1_ESRI")]):
        located(homes).to_crs(25832).set_crs(crs, allow_override=True).to_parquet(
            tmp_path / "utm" / f"{at}.parquet"
        )
    assert len(gv.read_table(tmp_path / "utm")) == 120


@pytest.mark.parametrize("form", ["geoparquet", "geoarrow"])
def test_edges_on_the_globe(tmp_path, encode, form):
    shapes = shapely.from_wkt(
        [
            "LINESTRING (179 10, -179 10)",
            "LINESTRING (-60 60, 60 60)",
            "POLYGON ((0 80, 120 80, -120 80, 0 80))",
        ]
    )
    details, table = {"edges": "spherical", "encoding": "WKB"}, pa.table({"geometry": shapely.to_wkb(shapes)})
    if form == "geoparquet":
        table = table.replace_schema_metadata(
            {"geo": json.dumps({"primary_column": "geometry", "columns": {"geometry": details}})}
        )
    else:
        metadata = {
            "ARROW:extension:name": "geoarrow.wkb",
            "ARROW:extension:metadata": json.dumps(details | {"crs": "OGC:CRS84"}),
        }
        table = table.cast(pa.schema([table.field(0).with_metadata(metadata)]))
    pq.write_table(table, tmp_path / "a.parquet")
    written = pq.read_table(encode(tmp_path / "a.parquet")[0])
    lon, lat = gv.CoordinateEncoder().fit_transform(table)[:, :2].T
    np.testing.assert_array_equal([written[1], written[2]], [lon, lat])
    # Halfway along a great circle, tan(latitude) = tan(60°) / cos(60°).
    assert (abs(lon[0]), lat[1]) == pytest.approx((180, np.degrees(np.arctan(2 * 3**0.5))), abs=0.05)
    assert lat[2] > 80
    assert written["geometry"].to_pylist() == table["geometry"].to_pylist()
    assert json.loads(written.schema.metadata[b"geo"])["columns"]["geometry"]["edges"] == "spherical"


def test_curves_become_straight_edges(tmp_path):
    arc = np.array([0.0, 0, 2, 0, 0, 0]).tobytes()
    surface = b"".join(b"\1" + np.array(head, "<u4").tobytes() for head in ((12, 1), (10, 1), (8, 3))) + arc
    table = pa.table({"geometry": [surface]})
    pyogrio.write_arrow(
        table, tmp_path / "a.gpkg", geometry_name="geometry", geometry_type="Unknown", crs="EPSG:25832"
    )
    assert gv.read_table(tmp_path / "a.gpkg").area[0] == pytest.approx(np.pi, rel=0.01)


def test_kml_with_folders_plain_or_zipped(tmp_path):
    mark = (
        '<Placemark><name>{0}</name><ExtendedData><Data name="beds"><value>{0}</value></Data></ExtendedData>'
        "<Point><coordinates>{0},48</coordinates></Point></Placemark>"
    )
    folders = "".join(
        f"<Folder><name>{name}</name>{mark.format(at)}</Folder>" for at, name in enumerate("ab", 1)
    )
    text = f'<?xml version="1.0"?>\n<!-- Inns --><kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>'
    (tmp_path / "a.kml").write_text(text)
    with zipfile.ZipFile(tmp_path / "a.kmz", "w") as archive:
        archive.writestr("doc.kml", text)
    for name in ("a.kml", "a.kmz"):
        inns = gv.read_table(tmp_path / name)
        assert set(inns) == {"Name", "beds", "folder", "geometry"}
        assert (inns["folder"].tolist(), inns["beds"].tolist(), inns.geometry.x.tolist(), inns.crs) == (
            ["a", "b"],
            [1, 2],
            [1, 2],
            4326,
        )


def test_gpx_gives_its_points(tmp_path):
    point = '<trkpt lat="48" lon="11"><ele>520</ele><time>2023-07-01T08:00:00+02:00</time></trkpt>'
    (tmp_path / "a.gpx").write_text(
        f'<?xml version="1.0"?><gpx version="1.1" creator="a"><trk><trkseg>{point * 3}</trkseg></trk></gpx>'
    )
    track = gv.read_table(tmp_path / "a.gpx")
    assert (track["ele"].tolist(), track["time"][0], track.geometry.y[0]) == (
        [520] * 3,
        "2023-07-01T08:00:00+02:00",
        48,
    )
    assert gv.read_table(tmp_path / "a.gpx", sheet="tracks").geom_type.tolist() == ["MultiLineString"]


@pytest.mark.parametrize("suffix", ["geojson", "json", "geojsonl", "gpkg", "fgb", "shp", "kml", "gpx"])
@pytest.mark.parametrize("before", ["", "<kml/><gpx/>", "fgb\3fgb\1"])
def test_a_file_cannot_make_us_read_another(homes, tmp_path, suffix, before):
    located(homes).to_file(tmp_path / "private.gpkg")
    layer = (
        f'<OGRVRTLayer name="private"><SrcDataSource>{tmp_path}/private.gpkg</SrcDataSource></OGRVRTLayer>'
    )
    (path := tmp_path / f"a.{suffix}").write_text(f"{before}<OGRVRTDataSource>{layer}</OGRVRTDataSource>")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(path, path.name)
    for source in (path, tmp_path / "a.zip"):
        with pytest.raises(ValueError, match="is not"):
            gv.read_table(source)


def test_files_that_belong_together_are_replaced_together(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(FileNotFoundError), atomic_writes([tmp_path / "a", None, tmp_path / "b"]) as drafts:
        drafts[0].write_text("new")  # The other is never written.
    assert ([path.name for path in tmp_path.iterdir()], (tmp_path / "a").read_text(), drafts[1]) == (
        ["a"],
        "old",
        None,
    )
