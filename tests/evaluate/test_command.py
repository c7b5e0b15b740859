"""`geovane evaluate`, and its report as a browser shows it."""

import html
import json
import os
import re
import shutil
import subprocess

import geopandas
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict

from geovane.cli import main
from tests.samples import smooth_field, town

TARGET, COLUMN = "<b>price</b> $x^$ '\"", "</code><img src=x> \\n {{ 7 * 7 }} é"
QUICK = ["--model", "ridge", "--folds", "3", "--jobs", "1"]
# It opens the report as a file, and writes down what was drawn.
VIEWER = """<iframe src="report.html" width="400" height="900" onload="
    const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
    document.body.textContent = JSON.stringify({
        title: page.title,
        verdict: page.querySelector('.verdict').innerText,
        images: all('img').map(image => image.naturalWidth),
        won: all('.won').map(cell => cell.innerText),
        code: all('pre').map(block => block.innerText),
        overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    })"></iframe>"""


def evaluate(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["evaluate", *map(str, arguments)])
    return stop.value.code


def code_in(report):
    return html.unescape(re.search(r"<pre><code>(.*?)</code>", report.read_text("utf-8"), re.DOTALL)[1])


def check_rebuilds(code, scores):
    names = {}
    exec(code, names)
    folds = KFold(3, shuffle=True, random_state=0)
    predicted = cross_val_predict(names["model"], names["X"], names["y"], cv=folds)
    winner = scores["verdicts"][0]
    key = (winner["regime"], winner["features"], winner["model"])
    (score,) = (one for one in scores["scores"] if (one["regime"], one["features"], one["model"]) == key)
    assert winner["helped"]
    assert root_mean_squared_error(names["y"], predicted) == pytest.approx(score["error"], rel=1e-4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """An awkward file, with its report and scores."""
    folder, places = tmp_path_factory.mktemp("it's here"), town(300)
    area = np.random.default_rng(1).uniform(50, 200, 300)
    prices = [f"${price:,.0f}" for price in area * 1000 * 2 ** smooth_field(places)]
    table = places.assign(**{COLUMN: area, TARGET: ["", "", *prices[2:]], "zip": "02134", "unused": area**2})
    table.rename(columns={"lat": "up", "lon": "across"}).to_csv(
        folder / "a.csv", index=False, encoding="cp1252"
    )
    options = ["--lat", "up", "--lon", "across", "--encoding", "cp1252", "--columns", f"{COLUMN},zip"]
    outputs = ["--report", folder / "report.html", "--json", folder / "scores.json"]
    assert evaluate(folder / "a.csv", "--target", TARGET, "--log-target", *options, *outputs, *QUICK) == 0
    return folder


def test_the_reports_lines_rebuild_the_winner_from_the_file(folder):
    scores = json.loads((folder / "scores.json").read_text("utf-8"))
    assert (scores["rows"], scores["columns"]) == (298, [COLUMN, "zip"])
    check_rebuilds(code_in(folder / "report.html"), scores)


def test_the_report_is_one_file_in_which_names_stay_text(folder):
    page = (folder / "report.html").read_text("utf-8")
    assert "<b>price" not in page
    assert all(source.startswith("data:") for source in re.findall(r'<[^>]*(?:src|href)="?([^ >]*)', page))


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_report_in_a_browser_as_narrow_as_a_phone(folder, tmp_path):
    (folder / "viewer.html").write_text(VIEWER)
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", f"--user-data-dir={tmp_path}"),
        *("--allow-file-access-from-files", "--dump-dom"),
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]
    command = ["chromium", *flags, (folder / "viewer.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert f"log10 of {TARGET}?" in seen["title"]
    assert seen["verdict"] == json.loads((folder / "scores.json").read_text("utf-8"))["verdict"]
    assert len(seen["images"]) == 9
    assert min(seen["images"]) > 400
    assert len(seen["won"]) == 2
    assert seen["code"][0] == code_in(folder / "report.html")
    assert seen["overflow"] == 0


def test_layers_features_and_swapped_names(tmp_path, capsys):
    places, shops = town(200), town(8)
    points = geopandas.points_from_xy([*shops["lon"], 9, 11], [*shops["lat"], 59, 61], crs=4326)
    geopandas.GeoDataFrame({"type": ["shop"] * 10}, geometry=points).to_file(tmp_path / "shops.gpkg")
    homes = geopandas.GeoSeries.from_xy(places["lon"], places["lat"], crs=4326).to_crs(25832)
    walk = homes.distance(points.to_crs(25832).union_all()) + np.random.default_rng(0).normal(0, 20, 200)
    pd.DataFrame({"lon": places["lat"], "lat": places["lon"], "walk": walk}).to_csv(
        tmp_path / "a.csv", index=False
    )
    status = evaluate(
        *(tmp_path / "a.csv", "--target", "walk", "--lat", "lon", "--lon", "lat", "--block", "1km", *QUICK),
        *("--layer", f"{tmp_path / 'shops.gpkg'}:classes=type", "--features", "nearby", "--features", "gscm"),
        *("--report", tmp_path / "report.html", "--json", tmp_path / "scores.json"),
    )
    assert status == 0
    assert re.search(r"1 km blocks.*\nnearby .*\ngscm ", capsys.readouterr().out, re.DOTALL)
    check_rebuilds(
        code_in(tmp_path / "report.html"), json.loads((tmp_path / "scores.json").read_text("utf-8"))
    )


def test_time_groups_weights_and_names_with_escape_codes(tmp_path, capsys):
    rng, path, report = np.random.default_rng(0), tmp_path / "a.csv", tmp_path / "report.html"
    days = pd.date_range("2020-01-01", periods=300).strftime("%d/%m/%Y")
    table = town(300).assign(listed=days, sold=days, agent=np.arange(300) % 20, w=rng.integers(1, 4, 300))
    table.assign(**{"\x1b[2Jprice": smooth_field(table), "\x1b]0;size\x07": rng.random(300)}).to_csv(
        path, index=False
    )
    common = [path, "--target", "\x1b[2Jprice", "--features", "kriging", *QUICK, "--folds", "2"]
    assert evaluate(*common) == 0
    said = "".join(capsys.readouterr())
    assert "'listed', 'sold' in --time" in said
    assert "\x1b" not in said
    assert "\\x1b[2Jprice" in said
    options = ["--time", "sold", "--gap", "7d", "--horizon", "60 days", "--groups", "agent", "--weights", "w"]
    assert evaluate(*common, *options, "--scoring", "neg_mean_absolute_error", "--report", report) == 0
    assert ", after a gap, with no agent on both sides): mean_abs" in capsys.readouterr().out
    page, names = report.read_text("utf-8"), {}
    assert "<h2>Over time</h2>" in page
    exec(html.unescape(re.findall(r"<pre><code>(.*?)</code>", page, re.DOTALL)[-1]), names)
    assert "w" not in names["X"]
    assert {"sold", "7d", "agent"} <= {v for v in names["model"].get_params().values() if isinstance(v, str)}


def test_whole_numbers_ask_for_a_target_type_and_then_are_classes(tmp_path, capsys):
    places, path = town(200), tmp_path / "a.csv"
    places.assign(cover=np.where(smooth_field(places) > 0, 11, 21)).to_csv(path, index=False)
    assert evaluate(path, "--target", "cover", *QUICK) == 1
    assert "--target-type classification" in capsys.readouterr().err
    report = tmp_path / "report.html"
    assert (
        evaluate(path, "--target", "cover", "--target-type", "classification", "--report", report, *QUICK)
        == 0
    )
    assert "log loss" in capsys.readouterr().out
    names = {}
    exec(code_in(report), names)
    assert names["model"].score(names["X"], names["y"]) > 0.85


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--log-target"], "has no logarithm"),
        (["--columns", "aera"], "aera"),
        (["--model", "forest"], "--model forest is not known"),
        (["--block", "500km"], "too few for 3 folds"),
        (["--json", "a.csv"], "also an input"),
        (["--json", "old.html"], "the same file"),
    ],
)
def test_an_error_is_one_message_and_leaves_files_alone(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    town(100).assign(price=smooth_field).to_csv("a.csv", index=False)
    (tmp_path / "old.html").write_text("old")
    assert evaluate("a.csv", "--target", "price", "--report", "old.html", *QUICK, *options) == 1
    assert message in capsys.readouterr().err
    assert (tmp_path / "old.html").read_text() == "old"
