import os
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline, make_union

import geovane as gv
from geovane.io import columnar, delimited
from tests.cli.running import run
from tests.samples import smooth_field, town

HOMES, NEW = town(200), town(1000)[200:].reset_index(drop=True)


@pytest.fixture(autouse=True)
def expected(tmp_path, monkeypatch):
    """The saved encoder's features for NEW. Files are read in many small batches."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 4096)
    monkeypatch.setattr(delimited, "_BATCH_BYTES", 4096)
    monkeypatch.setattr(columnar, "_BATCH_ROWS", 100)
    union = make_union(gv.CellEncoder(), gv.DensityEncoder()).fit(HOMES)
    gv.save(union, "a.gvn")
    NEW.to_csv("new.csv", index=False)
    return union.transform(NEW)[:, 1].astype(float)


@pytest.mark.parametrize("source", ["new.csv", "new.parquet"])
@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out.gpkg"])
def test_batches_add_up_to_the_whole(expected, source, output):
    gaps = NEW.index % 100 == 0
    NEW.assign(lat=NEW["lat"].mask(gaps)).to_csv("new.csv", index=False)
    NEW.assign(lat=NEW["lat"].mask(gaps)).to_parquet("new.parquet")
    said = run(f"apply a.gvn {source} -o {output}")
    assert said.count("Warning") == 1 and "8 rows had no location" in said
    written = gv.read_table(output).drop(columns="geometry")
    np.testing.assert_array_equal(written["lon"], NEW["lon"])
    np.testing.assert_array_equal(written.iloc[:, -1], np.where(gaps, np.nan, expected))
    assert written.iloc[:, -2].isna().tolist() == gaps.tolist()


def test_a_columns_type_suits_its_last_row_too():
    NEW.assign(zip=["33101"] * 799 + ["02134"], size=["1"] * 799 + ["1.5"]).to_csv("new.csv", index=False)
    run("apply a.gvn new.csv -o out.parquet")
    assert pd.read_parquet("out.parquet")[["zip", "size"]].iloc[[0, -1]].to_numpy().tolist() == [
        ["33101", 1.0],
        ["02134", 1.5],
    ]


def test_a_category_that_looks_like_a_number_in_some_batches():
    homes = NEW.assign(grade=["1.50", "2"] * 399 + ["A", "A"], area=np.arange(800) / 4)
    homes.to_csv("new.csv", index=False)
    run("encode new.csv -o a.parquet --save a.gvn")
    homes.rename(columns={"area": "AREA"}).iloc[:, ::-1].to_csv("new.csv", index=False)
    run("apply a.gvn new.csv -o b.parquet")
    pd.testing.assert_frame_equal(*(pd.read_parquet(name).iloc[:, 4:] for name in ("a.parquet", "b.parquet")))


def test_the_vectorizer_reads_every_batch_of_a_messy_table_alike():
    late = NEW.index > 600
    messy = NEW.assign(
        sold=np.where(late, "2020-01-02", ""),
        cash=np.where(late, "", np.where(NEW.index % 2, "TRUE", "FALSE")),
        rooms=np.where(late, "#N/A", NEW.index.astype(str)),
        zip=np.where(late, "02134", "33101"),
        to_lat=NEW["lat"][::-1].to_numpy(),
        to_lon=NEW["lon"],
    )
    messy.to_csv("new.csv", index=False, sep=";", decimal=",")
    run("encode new.csv -o a.csv --save a.gvn")
    run("apply a.gvn new.csv -o b.csv")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()


@pytest.mark.parametrize(
    "source",
    [
        "shapes.parquet",
        "wkt.csv --crs EPSG:25832",
        "xy.csv --crs EPSG:25832",
        "upper.csv",
        "named.csv --lat a --lon b",
        "swapped.csv --lat lon --lon lat",
    ],
)
def test_locations_in_another_form_than_at_fit(expected, source):
    points = geopandas.GeoSeries.from_xy(NEW["lon"], NEW["lat"], crs=4326).to_crs(25832)
    points.to_frame("geometry").to_parquet("shapes.parquet")
    points.to_wkt(rounding_precision=-1).to_frame("wkt").to_csv("wkt.csv", index=False)
    points.get_coordinates().to_csv("xy.csv", index=False)
    for name, columns in {
        "upper": ["LATITUDE", "Lng"],
        "named": ["a", "b"],
        "swapped": ["lon", "lat"],
    }.items():
        NEW.set_axis(columns, axis=1).to_csv(f"{name}.csv", index=False)
    run(f"apply a.gvn {source} -o out.csv")
    np.testing.assert_array_equal(pd.read_csv("out.csv").iloc[:, -1], expected)


@pytest.mark.parametrize("form", ["wkt", "x and y"])
def test_the_fitted_crs_given_for_columns_that_imply_none(expected, form):
    wkt = geopandas.GeoSeries.from_xy(NEW["lon"], NEW["lat"]).to_wkt(rounding_precision=-1).to_frame("wkt")
    (wkt if form == "wkt" else NEW.rename(columns={"lon": "x", "lat": "y"})).to_csv("new.csv", index=False)
    run("apply a.gvn new.csv -o out.csv --crs 4326")
    np.testing.assert_array_equal(pd.read_csv("out.csv").iloc[:, -1], expected)


@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out.gpkg", "out.csv.gz"])
def test_a_fault_in_a_late_batch_is_named_and_leaves_no_output(output):
    NEW.assign(lat=NEW["lat"].mask(NEW.index == 790, 95)).to_csv("new.csv", index=False)
    assert "Error: Line 792 of new.csv has latitude 95" in run(f"apply a.gvn new.csv -o {output}", status=1)
    assert sorted(os.listdir()) == ["a.gvn", "new.csv"]


def test_a_saved_model_predicts():
    model = make_pipeline(gv.CoordinateEncoder(0), Ridge()).fit(HOMES, smooth_field(HOMES))
    gv.save(model, "model.gvn")
    run("apply model.gvn new.csv -o out.parquet")
    np.testing.assert_allclose(pd.read_parquet("out.parquet")["prediction"], model.predict(NEW))


def test_a_table_with_no_rows_gives_the_columns():
    Path("new.csv").write_text("lat,lon\n")
    run("apply a.gvn new.csv -o out.csv")
    assert pd.read_csv("out.csv").shape == (0, 4)


def test_errors():
    NEW.assign(lat=NEW["lat"].mask(NEW.index == 700, 123)).to_csv("bad.csv", index=False)
    gv.save(gv.DensityEncoder(), "unfitted.gvn")
    assert "Line 702 of bad.csv has latitude 123" in run("apply a.gvn bad.csv -o out.csv", 1)
    assert "not a geovane file" in run("apply new.csv new.csv -o out.csv", 1)
    assert "before it was fitted" in run("apply unfitted.gvn new.csv -o out.csv", 1)
    assert "No such file or directory: old.csv" in run("apply a.gvn old.csv -o out.csv", 1)
    assert sorted(os.listdir()) == ["a.gvn", "bad.csv", "new.csv", "unfitted.gvn"]


def test_rasters_are_given_again(tmp_path):
    pytest.importorskip("rasterio")
    for name, heights in {"height.asc": "5", "new/height.asc": "7", "depth.asc": "1"}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(f"ncols 1\nnrows 1\nxllcorner 5\nyllcorner 55\ncellsize 10\n{heights}\n")
    run("encode new.csv -o a.csv -f raster --layer height.asc:crs=4326 --save b.gvn")
    run("apply b.gvn new.csv -o b.csv --layer new/height.asc:crs=4326")
    assert [set(pd.read_csv(name)["height"]) for name in ("a.csv", "b.csv")] == [{5}, {7}]
    assert "--layer" in run("apply b.gvn new.csv -o c.csv", 1)
    assert "'height'" in run("apply b.gvn new.csv -o c.csv --layer depth.asc:crs=4326", 1)
    assert "--layer depth.asc:crs=" in run("apply b.gvn new.csv -o c.csv --layer depth.asc", 1)
    assert "needs a layer" in run("encode new.csv -o c.csv -f nearby --layer height.asc", 1)
    assert "fit it again" in run("apply a.gvn new.csv -o c.csv --layer new.csv", 1)
    assert gv.load("b.gvn", gv.read_raster("new/height.asc", crs=4326)).transform(NEW[:1]).tolist() == [[7]]


@pytest.mark.parametrize("roles", ["", "--groups AGENT", "--time sold --gap 10d --columns ''"])
@pytest.mark.parametrize("source", ["visits.csv", "visits.parquet"])
def test_apply_on_the_training_file_gives_what_encode_gave(source, roles):
    rng = np.random.default_rng(0)
    visits = HOMES.iloc[rng.integers(0, 20, 500)].assign(
        agent=[*rng.choice(["7", "12", "9007199254740993"], 490), *["A1"] * 10],
        sold=(np.datetime64("2020-01-01") + rng.integers(0, 60, 500)).astype(str),
        spent=np.where(np.arange(500) % 50, rng.normal(size=500), np.nan),
    )
    visits.to_csv("visits.csv", index=False)
    visits.to_parquet("visits.parquet", index=False)
    run(
        f"encode {source} -o a.csv --target spent -f cell-target -f neighbors -f density {roles} --save b.gvn"
    )
    run(f"apply b.gvn {source} -o b.csv")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    settings = {"--gr": {"groups": "agent"}, "--ti": {"time": "sold", "gap": "10d"}}.get(roles[:4], {})
    X = visits.drop(columns=["spent", "agent"] if "time" in settings else "spent")
    expected = (
        gv.CellTargetEncoder(**settings).set_output(transform="pandas").fit_transform(X, visits["spent"])
    )
    np.testing.assert_allclose(pd.read_csv("a.csv")[expected.columns], expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore::geovane.GeovaneWarning")
@pytest.mark.parametrize("amounts", [True, False])
def test_a_geo_model_adds_its_uncertainty(amounts):
    X, y = HOMES.assign(zip=["02134", "10001"] * 100), smooth_field(HOMES)
    new = NEW[:250].assign(zip=["10001"] * 249 + ["02134"], applicable="mine")
    if amounts:
        model = gv.GeoRegressor(estimator=Ridge()).fit(X, y)
        expected = {"prediction": model.predict(new)}
        expected["prediction_low"], expected["prediction_high"] = model.predict_interval(new, level=0.8).T
    else:
        model = gv.GeoClassifier(estimator=LogisticRegression()).fit(
            X, np.where(y > np.median(y), "up", "down")
        )
        expected = {"prediction": model.predict(new)}
        expected["probability_down"], expected["probability_up"] = model.predict_proba(new).T
    gv.save(model, "model.gvn")
    new.to_csv("new.csv", index=False)
    run("apply model.gvn new.csv -o out.parquet --level 0.8")
    expected = new.assign(**expected, applicable_feature=model.applicable(new))
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected, check_dtype=False)
