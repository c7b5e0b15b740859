"""A table's other columns, as people really hold them."""

import datetime

import numpy as np
import pandas as pd
import pytest
import shapely

import geovane as gv
from tests.cli.running import run
from tests.samples import smooth_field, town

HOMES = town(200)
PRICE = smooth_field(HOMES)
AREA = np.random.default_rng(0).integers(900, 90_000, 200)
DAYS = pd.date_range("2020-01-01 18:30", periods=200, freq="3D")


def encoded(values):
    return gv.ColumnEncoder().set_output(transform="pandas").fit_transform(pd.DataFrame({"c": values}))


@pytest.mark.parametrize(
    "written",
    [
        DAYS.strftime("%m/%d/%Y %I:%M %p"),
        DAYS.strftime("%d/%m/%Y %H:%M"),
        DAYS.strftime("%d.%m.%Y %H:%M"),
        DAYS.strftime("%Y/%m/%d %H:%M"),
        DAYS.strftime("%Y%m%dT%H%M%S"),
        DAYS.strftime("%Y-%m-%dT%H:%M:%S-05:00"),
        DAYS.tz_localize("America/New_York"),
        DAYS.to_period("min"),
        pd.Series(DAYS.to_pydatetime(), dtype=object),
    ],
)
def test_dates_in_any_form_keep_their_own_clock(written):
    pd.testing.assert_frame_equal(encoded(written), encoded(DAYS))


def test_times_and_durations_are_seconds():
    assert encoded([datetime.time(1, 0, 30), None, datetime.time(0)])["c"].tolist() == [3630, 1815, 0]
    assert encoded(pd.Series([datetime.timedelta(days=1)], dtype=object))["c"].tolist() == [86_400]


def test_many_dates_that_could_be_read_two_ways_are_an_error():
    with pytest.raises(ValueError, match="day or the month first"):
        encoded(pd.date_range("2020-01", periods=40, freq="MS").strftime("%m/%d/%Y"))


@pytest.mark.parametrize(
    "written",
    [
        [f"${area:,}" for area in AREA],
        [f"{area:,},00 €".replace(",", ".", 1 if area > 999 else 0) for area in AREA],
        [*map(str, AREA)],
        [f"{area:,}" if at % 2 else area for at, area in enumerate(AREA.tolist())],
    ],
)
def test_amounts_in_text_are_numbers(written):
    pd.testing.assert_frame_equal(encoded(written), encoded(AREA))


@pytest.mark.parametrize("clean", [AREA.tolist(), DAYS.strftime("%Y-%m-%d").tolist()])
def test_an_odd_cell_is_a_gap_with_one_warning(clean):
    with pytest.warns(gv.GeovaneWarning, match="1 row had no .* such as 'soon'") as caught:
        features = encoded([*clean, "soon"])
    assert len(caught) == 1
    pd.testing.assert_frame_equal(features, encoded([*clean, None]))
    pd.testing.assert_frame_equal(encoded([*clean, "#N/A"]), features)


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        ("Flat", " FLAT"),
        ("café", "cafe\u0301"),
        ("TRUE", True),
        ("02134", 2134),
        ("02134", 2134.0),
        ("Straße", "STRASSE"),
    ],
)
def test_a_category_is_known_in_any_spelling(fitted, given):
    encoder = gv.ColumnEncoder().fit(pd.DataFrame({"c": [fitted, "other"] * 5}))
    np.testing.assert_array_equal(*(encoder.transform(pd.DataFrame({"c": [one]})) for one in (given, fitted)))


def test_text_in_a_column_that_was_empty_is_ignored():
    encoder = gv.GeoVectorizer().fit(HOMES.assign(note=np.nan), PRICE)
    pd.testing.assert_frame_equal(encoder.transform(HOMES.assign(note="sea view")), encoder.transform(HOMES))


def test_a_users_logarithm_and_ours_keep_apart():
    area = np.random.default_rng(0).lognormal(4, 1, 200)
    features = gv.GeoVectorizer().fit_transform(HOMES.assign(area=area, log_area=-np.log(area)))
    np.testing.assert_allclose(features["log_area_2"], -features["log_area"], rtol=1e-6)
    np.testing.assert_allclose(features["neighbor_mean_log_area_2"], -features["neighbor_mean_log_area"])


def test_made_names_are_safe_for_models_and_spreadsheets():
    X = HOMES.assign(slot=["08:00", "9 h"] * 100, **{"=cmd": ["a", "b"] * 100})
    names = gv.GeoVectorizer().fit(X, np.where(PRICE.median() < PRICE, "a:b", "{c}")).get_feature_names_out()
    assert {"slot_08_00", "_cmd_a", "kriging_share_a_b", "kriging_share__c_"} < set(names)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "castle"}, "30 rows had a category that fitting never met in column 'kind'"),
        ({"sold": None}, "30 rows had no value in column 'sold'"),
        ({"lat": HOMES["lon"], "lon": HOMES["lat"]}, "30 rows lay far outside .* swapped\\?"),
        ({"lat": -30.0}, "30 rows lay far outside .* CRS right"),
    ],
)
def test_a_batch_unlike_the_training_rows_gets_one_warning(change, message):
    X = HOMES.assign(kind=["flat", "house"] * 100, sold=DAYS)
    encoder = gv.GeoVectorizer().fit(X, PRICE)
    with pytest.warns(gv.GeovaneWarning, match=message) as caught:
        encoder.transform(X.assign(**change)[:30])
    assert len(caught) == 1


GRADE = np.array(["low", "mid", "top"])[pd.qcut(PRICE, 3).cat.codes]


@pytest.mark.parametrize(
    ("column", "y"),
    [
        (AREA, np.log(AREA)),
        (PRICE.astype(np.float32), PRICE.to_numpy()),
        (PRICE.round(3).mask(AREA < 9000), -PRICE),
        ([f"${area:,}" for area in AREA], AREA / 1000),
        (GRADE, GRADE),
        (np.char.upper(GRADE), pd.factorize(GRADE)[0].astype(str)),
        (pd.factorize(GRADE)[0], GRADE),
    ],
)
def test_the_target_is_refused_in_any_disguise(column, y, make_table):
    X = make_table(
        {"lat": HOMES["lat"].tolist(), "lon": HOMES["lon"].tolist(), "other": list(map(_plain, column))}
    )
    with pytest.raises(ValueError, match="'other' holds the target"):
        gv.GeoVectorizer().fit(X, y)


def _plain(cell):
    return cell.item() if isinstance(cell, np.generic) else cell


def test_a_strong_predictor_is_not_taken_for_the_target():
    noise = np.random.default_rng(0).normal(0, 0.05, 200)
    X = HOMES.assign(asking=PRICE + noise * PRICE.std(), band=GRADE)
    assert "asking" in gv.GeoVectorizer().fit_transform(X, PRICE)


@pytest.mark.parametrize(
    "codes",
    [
        ["01/02/2020", "03/04/2020"],
        [*(f"{zip:05}" for zip in range(2100, 2140)), "unknown"],
        [f"114 {district}" for district in range(10, 50)],
        [f"10.0.1.{host}" for host in range(40)],
    ],
)
def test_codes_are_categories(codes):
    features = encoded(codes * 2)
    assert features.shape[1] == min(len(codes), 30)
    assert (features.sum() == 2).all()


@pytest.mark.parametrize("form", ["${:,}", "{:,}", "{}00%", "{:,} €"])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_formatted_numbers_in_a_file_give_the_clean_files_features(tmp_path, monkeypatch, form, suffix):
    monkeypatch.chdir(tmp_path)
    clean = HOMES.round(6).assign(area=[np.nan, np.nan, *AREA[2:]], price=PRICE.round(3))
    typed = clean.assign(area=["#DIV/0!", "-", *map(form.format, AREA[2:])])
    clean.to_csv("clean.csv", index=False)
    (typed.to_csv if suffix == "csv" else typed.to_excel)(f"typed.{suffix}", index=False)
    run("encode clean.csv --target price -o expected.csv")
    run(f"encode typed.{suffix} --target price -o encoded.csv --save homes.gvn")
    run(f"apply homes.gvn typed.{suffix} -o applied.csv")
    for name in ("encoded.csv", "applied.csv"):
        pd.testing.assert_frame_equal(
            *(pd.read_csv(path).drop(columns="area") for path in (name, "expected.csv"))
        )
        assert pd.read_csv(name)["area"][2] == typed["area"][2]
    np.testing.assert_array_equal(gv.read_table(f"typed.{suffix}")["area"], clean["area"])


@pytest.mark.parametrize(
    "differing",
    [np.arange(2100), np.arange(2100) * 977 % 99991, np.repeat([1, 2, 3], 700), np.sin(np.arange(2100))],
)
def test_one_differing_column_does_not_hide_copies(differing):
    X = pd.concat([town(700)] * 3, ignore_index=True).assign(extra=differing)
    y = np.tile(np.random.default_rng(0).normal(size=700), 3)
    encoder = gv.GeoVectorizer()
    features = encoder.fit_transform(X, y)
    pd.testing.assert_frame_equal(encoder.transform(X), features)
    assert features.filter(like="kriging").corrwith(pd.Series(y)).abs().max() < 0.12


def test_a_row_id_does_not_hide_copies_of_labels():
    X = pd.concat([town(700)] * 3, ignore_index=True).assign(sale_id=np.arange(2100) * 977 % 99991)
    y = pd.Series(np.tile(np.random.default_rng(0).integers(0, 2, 700), 3))
    assert gv.GeoVectorizer().fit_transform(X, y).filter(like="kriging").corrwith(y).abs().max() < 0.12


@pytest.mark.parametrize("level", [0, 3])
def test_repeated_counts_at_a_place_are_evidence_and_not_copies(level):
    rng = np.random.default_rng(0)
    X = pd.concat([town(400)] * 6, ignore_index=True).assign(year=np.repeat(np.arange(6), 400))
    y = pd.Series(rng.poisson(np.tile(0.7 + level * rng.random(400), 6)))
    features = gv.GeoVectorizer(target_type="regression").fit_transform(X, y)
    found = features["kriging_departure_1"].add(features["kriging_estimate"]).corr(y)
    assert found > 0.25 if level else abs(found) < 0.07


def test_downcast_columns_are_still_recognised():
    X, encoder = HOMES.assign(area=AREA / 7), gv.GeoVectorizer()
    expected = encoder.fit_transform(X, PRICE)
    pd.testing.assert_frame_equal(encoder.transform(X.astype({"area": "float32"})), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        (HOMES.assign(cost=PRICE), PRICE, {}, "'cost' holds the target"),
        (HOMES.assign(area=AREA), pd.Series(np.log(AREA), name="area"), {}, "'area' holds the target"),
        (HOMES, PRICE.round(2).astype(str), {}, "make them numbers"),
        (HOMES, "price", {}, "not a column's name"),
        (HOMES, PRICE, {"layers": HOMES}, "Use Layer"),
        (
            [shapely.Point(1, 1), shapely.from_wkt("LINESTRING (0 0, 1 NaN, 2 2)")],
            None,
            {"crs": 4326},
            "Row 1 has a vertex",
        ),
    ],
)
def test_common_mistakes_are_named(X, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gv.GeoVectorizer(**options).fit(X, y)


@pytest.mark.parametrize(
    "names", [("GPSLatitude", "GPSLongitude"), ("INTPTLAT", "INTPTLON"), ("Latitude (N)", "Longitude (E)")]
)
def test_names_decide_the_axes(names):
    X = HOMES.set_axis(names, axis=1).assign(lat_error=0.1, lon_error=0.2, road_geometry="curve", flat=1)
    for location in (None, names):
        features = gv.GeoVectorizer(location=location).fit_transform(X)
        np.testing.assert_array_equal(features[["latitude", "longitude"]], HOMES)
        assert {"lat_error", "road_geometry_curve", "flat"} < set(features)


def test_values_with_latitude_first_are_refused():
    encoder = gv.DensityEncoder(crs=4326).fit(HOMES)
    np.testing.assert_array_equal(encoder.transform(HOMES[["lon", "lat"]].values), encoder.transform(HOMES))
    with pytest.raises(ValueError, match="Swap the columns"):
        encoder.transform(HOMES.values)
