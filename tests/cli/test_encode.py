import csv
import gzip
import json
import subprocess
import sys
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from scipy import sparse

import geovane as gv
from geovane.batch import one_machine
from geovane.cli.features import parse
from tests.cli.running import run
from tests.samples import smooth_field, town

ENCODERS = ["vectorizer", "coordinates", "fourier", "density", "cell", "cell-target", "neighbors", "kriging"]
ENCODERS += ["mpp", "div", "gps2vec", "gscm", "nearby", "channels", "metrics"]
HOMES = town(300).assign(area=np.random.default_rng(0).lognormal(4, 0.5, 300).round(1))
HOMES["price"] = smooth_field(HOMES)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    HOMES.to_csv("homes.csv", index=False)
    points = shapely.points(town(40)[["lon", "lat"]])
    geopandas.GeoDataFrame({"type": ["pub", "bank"] * 20}, geometry=points, crs=4326).to_parquet(
        "shops.parquet"
    )


def features_in(path, after=HOMES):
    return pd.read_parquet(path).drop(columns=after.columns)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "geovane", "encode", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--features" in done.stdout and "--separator" in done.stdout
    assert not {"numpy", "numba", "rich", "pandas"} & set(done.stderr.split())


def test_the_default_is_the_vectorizer():
    run("encode homes.csv -o out.parquet --target price")
    vectorizer = gv.GeoVectorizer().set_output(transform="pandas")
    expected = vectorizer.fit_transform(HOMES.drop(columns="price"), HOMES["price"])
    written = pd.read_parquet("out.parquet")
    pd.testing.assert_frame_equal(written[HOMES.columns], HOMES)
    pd.testing.assert_frame_equal(written[expected.columns], expected)


@pytest.mark.parametrize("name", ENCODERS)
def test_every_encoder_runs_and_apply_repeats_it(name):
    layer = "--layer shops.parquet:classes=type" * (name in ("gscm", "nearby", "channels", "vectorizer"))
    spec = f"{name}:pixel=500" if name == "channels" else name
    run(f"encode homes.csv -o a.parquet --target price --features {spec} {layer} --save a.gvn")
    run("apply a.gvn homes.csv -o b.parquet")
    assert features_in("a.parquet").notna().any(axis=None)
    pd.testing.assert_frame_equal(pd.read_parquet("a.parquet"), pd.read_parquet("b.parquet"))


@pytest.mark.parametrize(
    ("spec", "parameters"),
    [
        ("x:radius=500 m", {"radius": "500 m"}),
        ("x:region=0,0,4.5,3:center=true", {"region": [0, 0, 4.5, 3], "center": True}),
        ("x:crs=EPSG:4326,n-neighbors=[1, 2]", {"crs": "EPSG:4326", "n_neighbors": [1, 2]}),
        ("x:columns=2020,level=None", {"columns": ["2020"], "level": None}),
    ],
)
def test_parameters(spec, parameters):
    assert parse(spec) == ("x", parameters)


def test_rows_without_a_target_are_new_rows(monkeypatch):
    monkeypatch.setattr(one_machine, "_FEWEST_ROWS_AT_ONCE", 70)
    new = HOMES.index % 3 == 0
    HOMES.assign(price=HOMES["price"].mask(new)).to_csv("both.csv", index=False)
    run("encode both.csv -o out.parquet --target price -f density:radius=300,1km -f cell-target")
    encoders = gv.DensityEncoder([300, 1000]), gv.CellTargetEncoder()
    expected = [one.fit(HOMES[~new], HOMES["price"][~new]).transform(HOMES) for one in encoders]
    np.testing.assert_array_equal(features_in("out.parquet"), np.hstack(expected))


AWKWARD = [
    ["zip", "id", "lat", "lon", "size", "note", "<b>x</b>"],
    ["02134", "1234567890123456789", "60.000", "10.00", "1.50", "=1+1", 'a "b", c'],
    ["33101", "", "60.001", "10.00", "NA", " two\nlines ", "é"],
]


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.tsv"])
def test_text_is_written_back_as_it_came(name):
    with open("in.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(AWKWARD)
    run(f"encode in.csv -o {name} -f density")
    with (gzip.open if name.endswith("gz") else open)(name, "rt", newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="\t" if "tsv" in name else ","))
    assert [row[:-1] for row in rows] == AWKWARD
    assert [float(row[-1]) for row in rows[1:]] == [1, 1]


def test_decimal_commas_give_the_clean_files_output():
    HOMES.to_csv("de.csv", index=False, sep=";", decimal=",")
    run("encode homes.csv -o a.csv -f cell-target --target price")
    run("encode de.csv -o b.csv -f cell-target --target price")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()


def test_parquet_keeps_every_type_and_other_formats_every_value():
    columns = {"lat": pa.array([60, 61], pa.float32()), "lon": [10, 10], "tags": [["a"], None], "fid": [9, 3]}
    columns |= {"blob": [b"\xff", None], "kind": pa.array(["a", "b"]).dictionary_encode()}
    columns |= {
        "at": pa.array([0, 1], pa.timestamp("ms", "UTC")),
        "took": pa.array([1, 2], pa.duration("ms")),
    }
    pq.write_table(pa.table(columns), "in.parquet")
    for name in ("out.parquet", "out.csv", "out.gpkg"):
        run(f"encode in.parquet -o {name} -f cell")
    assert pq.read_table("out.parquet").select(list(columns)).equals(pq.read_table("in.parquet"))
    for flat in (pd.read_csv("out.csv"), geopandas.read_file("out.gpkg")):
        assert (json.loads(flat["tags"][0]), flat["blob"][0], flat["fid"].tolist()) == (["a"], "ff", [9, 3])
    assert geopandas.read_file("out.gpkg").geometry[1] == shapely.Point(10, 61)


@pytest.mark.parametrize("source", ["in.gpkg", "in.csv --crs EPSG:25832"])
def test_shapes_keep_their_crs(source):
    shapes = geopandas.read_parquet("shops.parquet").to_crs(25832)
    shapes.geometry = shapes.buffer(50, 2)
    shapes.to_file("in.gpkg")
    shapes.to_wkt(rounding_precision=-1).to_csv("in.csv", index=False)
    expected = gv.MPPEncoder(resolution=2000).fit_transform(shapes)
    for name, read in (("out.parquet", geopandas.read_parquet), ("out.gpkg", geopandas.read_file)):
        run(f"encode {source} -o {name} --features mpp:resolution=2000")
        written = read(name)
        assert written.crs == shapes.crs and written.geom_equals_exact(shapes, 1e-6).all()
        np.testing.assert_allclose(written.drop(columns=shapes.columns), expected, atol=1e-6)


def test_sparse_features():
    run("encode homes.csv -o out.npz -f mpp:resolution=300,sparse=true -f density")
    blocks = (
        gv.MPPEncoder(resolution=300, sparse=True).fit_transform(HOMES),
        gv.DensityEncoder().fit_transform(HOMES),
    )
    assert (sparse.load_npz("out.npz") != sparse.hstack(blocks)).nnz == 0
    assert len(np.load("out.npz")["feature_names"]) == blocks[0].shape[1] + 1


def test_no_feature_takes_the_name_of_another_column():
    HOMES.assign(East="side").to_csv("in.csv", index=False)
    run("encode in.csv -o a.parquet -f coordinates")
    assert {"East", "east_feature"} <= set(pq.read_schema("a.parquet").names)
    run("encode in.csv -o b.parquet -f cell -f cell")
    assert [name.split("__")[0] for name in pq.read_schema("b.parquet").names[-2:]] == ["cell", "cell2"]


def test_options_overrule_names():
    HOMES.rename(columns={"lat": "lon", "lon": "lat"}).to_csv("swapped.csv", index=False)
    HOMES.rename(columns={"lat": "Breite", "lon": "Länge"}).to_csv("de.csv", index=False)
    for source in ("swapped.csv --lat lon --lon lat", "de.csv --lat breite --lon Länge"):
        run(f"encode {source} -o out.gpkg -f cell")
        written = geopandas.read_file("out.gpkg")
        assert written.drop(columns="geometry").iloc[:, -1].tolist() == list(
            gv.CellEncoder().fit_transform(HOMES)[:, 0]
        )
        np.testing.assert_array_equal(written.geometry.y, HOMES["lat"])


def test_one_warning_counts_each_row_once(monkeypatch):
    monkeypatch.setattr(one_machine, "_FEWEST_ROWS_AT_ONCE", 70)
    gaps = HOMES.assign(lat=HOMES["lat"].mask(HOMES.index % 50 == 0), price=HOMES["price"][:200])
    gaps.to_csv("gaps.csv", index=False)
    for features in ("-f density", "-f cell-target", "-f density -f cell -f cell-target"):
        said = run(f"encode gaps.csv -o out.csv --target price {features}")
        assert said.count("Warning") == 1 and "Warning: 6 rows had no location" in said


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (None, "--target prise", "Did you mean 'price'?"),
        (None, "--target price --columns price", "can't also be"),
        (None, "-f densty", "Did you mean 'density'?"),
        (None, "-f density:500", "density:NAME=500"),
        (None, "-f density:radios=5", "Did you mean 'radius'?"),
        (None, "-f density:radius=0", "above 0"),
        (None, "-f cell-target", "column with --target."),
        (None, "-f gscm", "--layer"),
        (None, "-f cell --layer shops.parquet", "uses --layer"),
        (None, "-f channels --layer shops.parquet", ".npz"),
        (None, "-f gscm --layer shops.parquet:crs=here", "--layer shops.parquet:crs=here is not"),
        (None, "--lat lat", "go together"),
        (None, "--crs nowhere", "--crs nowhere is not a known CRS"),
        (None, "-f cell --jobs 0", "--jobs must"),
        (None, "--save homes.csv", "also an input"),
        (None, "--save out.csv", "both name"),
        (None, "--save nowhere/a.gvn", "No such folder: nowhere"),
        (None, "-o homes.csv", "also an input"),
        (None, "-o out.xlsx", "no format that geovane writes"),
        (None, "-f cell -o out.npz", "only numbers"),
        ("lat,lon\n", "", "has no rows"),
        ("a,b,c\n1,2,3\n", "", "--lat and --lon"),
        ("x,y\n1,2\n", "", "--crs EPSG:4326"),
        ("lat,lon,é\n1,2,3\n", "", "--encoding cp1252"),
        ("Title\nlat,lon,p\n1,2,\n\n1,2,0.5\n-122.4,37.8,0.7\n", "--target p -f cell", "Line 6 of homes.csv"),
        ("lat,lon,p\n1,2,0.5\n1,2,0.7\n-122.4,37.8,\n", "--target p -f cell-target", "Line 4 of homes.csv"),
        ("lat,lon,p\n1,2,11\n1,3,12\n", "--target p -f cell-target", "--target-type regression"),
    ],
)
def test_an_error_is_one_message_and_leaves_the_files_as_they_were(text, arguments, message):
    if text:
        Path("homes.csv").write_text(text, "cp1252")
    Path("out.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    said = run(f"encode homes.csv -o out.csv {arguments}", status=1)
    assert said.count("Error: ") == 1 and message in said.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("encode in.csv -o out.csv -f density --columns size", 1),
        ("encode in.csv -o out.csv --target price", 0),
        ("evaluate in.csv --target '\x1b[2Jarea' --model ridge --folds 2 -f coordinates", 0),
    ],
)
def test_escape_codes_in_a_name_are_shown_as_text(command, status, capsys):
    odd = (
        HOMES[:100]
        .rename(columns={"area": "\x1b[2Jarea"})
        .assign(**{"\x1b[2Jrooms": [*map(str, range(99)), "X"]})
    )
    odd.to_csv("in.csv", index=False)
    printed = run(command, status) + capsys.readouterr().out
    assert "\\x1b[2J" in printed and "\x1b" not in printed


def test_separator_and_decimal_settle_an_unclear_file():
    Path("in.csv").write_text("lat|lon|size\n60|10|1,250\n61|10|2,500\n")
    run("encode in.csv -o out.parquet -f density --separator '|' --decimal ,")
    assert pd.read_parquet("out.parquet")["size"].tolist() == [1.25, 2.5]
    assert "--decimal" in run("encode in.csv -o out.parquet -f density --decimal x", 1)


def test_encoders_are_listed_with_their_parameters(capsys):
    run("encoders")
    listed = capsys.readouterr().out
    assert all(f"\n{name}: " in f"\n{listed}" for name in ENCODERS) and "DensityEncoder(radius=500" in listed
