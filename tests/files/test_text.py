"""The ways in which people, Windows and spreadsheets save one table."""

import csv
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geovane import GeovaneWarning, read_table
from geovane.io import delimited
from geovane.io.tables import open_table

CLEAN = 'zip,lat,lon,area,street\n02134,25.774,-80.19,85.5,"Main St, 4"\n33101,25.8,-80.2,120,Añil\n'
ROWS = list(csv.reader(io.StringIO(CLEAN)))


def saved_as(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


COMMAS = [[cell.replace(".", ",") for cell in row] for row in ROWS]
VARIANTS = {
    "semicolons and decimal commas": saved_as(COMMAS, delimiter=";"),
    "tabs and decimal commas": saved_as(COMMAS, delimiter="\t"),
    "quoted decimal commas": saved_as(COMMAS),
    "semicolons": saved_as(delimiter=";"),
    "tabs": saved_as(delimiter="\t"),
    "bars": saved_as(delimiter="|"),
    "spaces": saved_as(delimiter=" ").replace(" -", "   -"),
    "crlf": saved_as(lineterminator="\r\n"),
    "cr": saved_as(lineterminator="\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "all quoted, with a mark": "\ufeff" + saved_as(quoting=csv.QUOTE_ALL),
    "no last line end": CLEAN.rstrip(),
    "excel's hint": "sep=;\r\n" + saved_as(COMMAS, delimiter=";"),
    "title": "Sales by latitude, longitude\n\nExported 2020-01-01\n" + CLEAN,
    "title of two lines": '"Sales\nin Miami",,,,\n,,,,\n' + CLEAN,
    "title that ends like a column": "Homes with geometry\n" + CLEAN,
    "comments": "# source: county\n# crs: 4326\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of separators": CLEAN.replace("\n", "\n,,,,\n"),
    "rows of spaces": CLEAN.replace("\n", "\n  \n"),
    "spaces after separators": 'zip, lat, lon, area, street\n02134, 25.774, -80.19, 85.5, "Main St, 4"\n'
    "33101, 25.8, -80.2, 120, Añil\n",
    "spaces around names": CLEAN.replace("lat", " lat ").replace("25.8", " 25.8 "),
    "separator after each row": CLEAN.replace("\n", ",\n"),
    "separator after all but the header": CLEAN.replace("\n", ",\n").replace("street,", "street"),
    "margin": saved_as([["", *row] for row in ROWS]),
}


@pytest.fixture
def read(tmp_path):
    def read(text, name="homes.csv", saved_in="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(saved_in) if isinstance(text, str) else text)
        return read_table(tmp_path / name, **options)

    return read


def test_the_clean_file(read):
    homes = read(CLEAN)
    assert homes.drop(columns="geometry").to_dict("list") == {
        "zip": ["02134", "33101"],
        "lat": [25.774, 25.8],
        "lon": [-80.19, -80.2],
        "area": [85.5, 120.0],
        "street": ["Main St, 4", "Añil"],
    }
    assert homes.geometry.to_wkt().tolist() == ["POINT (-80.19 25.774)", "POINT (-80.2 25.8)"]
    assert homes.crs == "EPSG:4326"


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_reads_as_the_clean_file(read, name):
    pd.testing.assert_frame_equal(read(VARIANTS[name]), read(CLEAN))


def test_a_name_that_polars_would_take_for_a_pattern(read):
    assert read("lat,lon,*,^l.*$\n1,2,3,4.5\n").iloc[0, :4].tolist() == [1, 2, 3, 4.5]


def test_names_in_another_case(read):
    assert read(CLEAN.replace("lat,lon", " LATITUDE ,Longitude")).geometry.equals(read(CLEAN).geometry)


def test_compressed(read):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/homes.csv", CLEAN)
        archive.writestr("README.txt", "Sales")
        archive.writestr("__MACOSX/._homes.csv", "")
    pd.testing.assert_frame_equal(read(packed.getvalue(), "homes.zip"), read(CLEAN))
    pd.testing.assert_frame_equal(read(gzip.compress(VARIANTS["tabs"].encode()), "H.TSV.gz"), read(CLEAN))


def test_a_compressed_file_that_is_cut_short_is_an_error(read):
    text = "lat,lon\n" + "".join(f"{row / 1e4},1\n" for row in range(50_000))
    with pytest.raises((OSError, ValueError), match=r"(?i)truncated"):
        read(gzip.compress(text.encode())[:-5000], "cut.csv.gz")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_asked_for_and_then_read(read, encoding):
    with pytest.raises(ValueError, match="encoding="):
        read(CLEAN, saved_in=encoding)
    pd.testing.assert_frame_equal(read(CLEAN, saved_in=encoding, encoding=encoding), read(CLEAN))


def test_a_late_byte_of_another_encoding(read):
    with pytest.raises(ValueError, match="encoding="):
        read("lat,lon,name\n" + "1,2,x\n" * 9000 + "1,2,é\n", saved_in="cp1252")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1234567890123456789", "1"], ["1234567890123456789", "1"]),
        (["+4912345", "1"], ["+4912345", "1"]),
        (["12e34", "12345"], ["12e34", "12345"]),
        (["1", "x"], ["1", "x"]),
        (["1", "true"], ["1", "true"]),
        (["NA", "US"], ["NA", "US"]),
        (["=1+1", "2"], ["=1+1", "2"]),
        (["1e-05", "-.5"], [1e-5, -0.5]),
        (["NA", "2.5"], [np.nan, 2.5]),
        (["TRUE", "false"], [True, False]),
        (["-3", "0"], [-3, 0]),
    ],
)
def test_only_what_loses_nothing_becomes_a_number(read, cells, expected):
    column = read("lat,lon,v\n" + "".join(f"1,2,{cell}\n" for cell in cells))["v"]
    pd.testing.assert_series_equal(column, pd.Series(expected, name="v"))


@pytest.mark.parametrize(
    "written",
    ["25°46'26\"N", "25° 46′ 26″ N", "N 25 46 26", "25:46:26", "25°46.43333'n", "25,773889", "25.773889°"],
)
def test_degrees_minutes_and_seconds(read, written):
    homes = read(saved_as([["lat", "lon"], [written, "80°30'W"]]))
    assert (homes["lat"][0], homes["lon"][0]) == pytest.approx((25.773889, -80.5), abs=1e-6)


@pytest.mark.parametrize("written", ["80.5-", "(80.5)", "−80,5", "\uff0d\uff18\uff10\uff0e\uff15"])
def test_other_ways_to_write_a_minus(read, written):
    cells = read(
        saved_as([["lat", "lon", "price"], ["1.5", written, written.replace(",", ".")]]), target="price"
    )
    assert cells.loc[0, ["lon", "price"]].tolist() == [-80.5, -80.5]


def test_a_row_of_units_is_left_out_but_not_an_unknown_place(read):
    with pytest.warns(GeovaneWarning, match="holds units"):
        assert len(read("lat,lon,price\n-,-,$\n1,2,3\n")) == 1
    assert len(read("lat,lon,name\n-,-,a\n1,2,b\n")) == 2


@pytest.mark.parametrize("written", ["25°46'26\"E", "25°76'", "-25°S", "25.5°30'", "north", "1.2.3"])
def test_a_bad_coordinate_names_its_line(read, written):
    with pytest.raises(ValueError, match=r"Line 5 of .*homes.csv has .* in column 'lat'"):
        read("Title\nlat,lon\n1,2\n\n" + saved_as([[written, "2"]]))


@pytest.mark.parametrize(
    ("separator", "written", "amount"),
    [
        (",", "$1,250,000", 1_250_000),
        (",", "-$1,250.50", -1250.5),
        (",", "₹12,50,000", 1_250_000),
        (",", "1 250 000 USD", 1_250_000),
        (";", "1.250.000 €", 1_250_000),
        (";", "1.250", 1250),
        (";", "1\u00a0250,5", 1250.5),
    ],
)
def test_amounts_as_typed(read, separator, written, amount):
    place = ["1.5", "2.5"] if separator == "," else ["1,5", "2,5"]
    text = saved_as([["lat", "lon", "price"], [*place, written], [*place, "NA"]], delimiter=separator)
    np.testing.assert_array_equal(read(text, target="Price")["price"], [amount, np.nan])


@pytest.mark.parametrize("written", ["ask", "12,34,5", "1.2M"])
def test_a_word_among_amounts_names_its_line(read, written):
    rows = [["lat", "lon", "price"], *[["1.5", "2.5", price] for price in ("10", "20", written)]]
    with pytest.raises(ValueError, match=r"Line 4 .* not a number"):
        read(saved_as(rows), target="price")


def test_labels_with_gaps(read):
    with pytest.warns(GeovaneWarning, match="1 row had a target such as 'NA'"):
        labels = read("lat,lon,y\n1,2,None\n1,2, b\n1,2,\n1,2,NA\n", target="y")["y"]
    assert labels.fillna("?").tolist() == ["None", "b", "?", "?"]


@pytest.mark.parametrize("extra", ["3,4,Smith, J", "3,4,x,"])
def test_a_long_row_is_named_even_if_most_are_long(read, extra):
    with pytest.raises(ValueError, match=r"Line 42 .* 4 fields"):
        read("lat,lon,name\n" + "1,2,a\n" * 40 + f"{extra}\n" * 60)


def test_an_open_quote_swallows_no_rows(read):
    with pytest.raises(ValueError, match=r"Line 3 .* quote"):
        read('lat,lon,note\n1,2,a\n1,2,"big\n3,4,b\n5,6,"c"\n')


def test_two_stray_quotes_swallow_no_rows(read):
    with pytest.raises(ValueError, match=r"Line 2 .* quote"):
        read('lat,lon,note\n1.5,2.5,"Old Mill\n1.5,2.5,a\n1.5,2.5,a pipe of 12"\n')


def test_short_rows_stray_quotes_and_line_breaks(read):
    homes = read('lat,lon,note\n1,2\n3,4,5" pipe\n5,6,"a\r\nb"\n')
    assert homes["note"].fillna("").tolist() == ["", '5" pipe', "a\r\nb"]


def test_quoted_lists_are_not_decimal_commas(read):
    assert read('lat,lon,a,b,c\n1.5,2.5,"1,2","3,4","5,6"\n')["a"][0] == "1,2"


def test_a_row_with_no_coordinates_is_kept(read):
    assert read("lat,lon\n1,2\n,\n3,4\n").geometry.isna().tolist() == [False, True, False]


def test_batches_lose_and_repeat_no_row(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 256)
    monkeypatch.setattr(delimited, "_BATCH_BYTES", 512)
    lines = [f"{row},1,2,x\n" + ",,,\n\n" * (row % 7 == 0) for row in range(900)]
    lines[700] = "700,1,2\n"
    assert read("id,lat,lon,note\n" + "".join(lines))["id"].tolist() == list(range(900))


@given(
    st.lists(st.lists(st.text('ab ,;"\n\t|é0.', max_size=6), min_size=2, max_size=2), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
)
def test_any_cells_come_back(tmp_path_factory, cells, separator):
    path = tmp_path_factory.mktemp("cells") / "any.csv"
    rows = [["1", "2", *row] for row in cells]
    path.write_text(saved_as([["lat", "lon", "a", "b"], *rows], delimiter=separator), "utf-8", newline="")
    assert [[cell or "" for cell in row.values()] for row in open_table(path).read().to_pylist()] == rows


def test_an_outline_longer_than_a_block(read):
    ring = ", ".join(f"{x} {x % 2}" for x in range(1_200_000))
    assert read(f'id,wkt\n1,"LINESTRING ({ring})"\n', crs="planar").count_coordinates()[0] == 1_200_000


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("a,b,c\n1,2,3\n", {}, "Found no location"),
        ("lat,lon,lat\n1,2,3\n", {}, "2 columns .* 'lat'"),
        (CLEAN, {"location": ("lng", "lat")}, "Did you mean"),
        (CLEAN, {"encoding": "base64"}, "not known"),
        ("lat,lon\n1,2\n-122.4,37.8\n", {}, "Line 3 .* swapped"),
        pytest.param("lat,lon," + ",".join(f"c{n}" for n in range(20_000)), {}, "limit is 20,000", id="wide"),
    ],
)
def test_refusals(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)
