"""Cells against published vectors and the h3 library."""

import h3
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import geovane as gv
from geovane._core.earth.cells import cell_system

GLOBE = pd.DataFrame(
    {
        "lat": np.append(np.degrees(np.arcsin(np.random.default_rng(0).uniform(-1, 1, 200))), [89.9, -17]),
        "lon": np.append(np.random.default_rng(1).uniform(-180, 180, 200), [3, 179.999]),
    }
)


def test_geohash_vectors(data):
    vectors = pd.read_csv(data / "formats/geohash/encode.csv", dtype={"geohash": str})
    ids = gv.CellEncoder(level=range(1, 13)).fit_transform(vectors[["lat", "lon"]])
    for level in range(1, 13):
        assert ids[:, level - 1].tolist() == vectors["geohash"].str[:level].tolist()


def test_geohash_decoding_vectors(data):
    vectors = pd.read_csv(data / "formats/geohash/decode.csv", dtype={"geohash": str}, keep_default_na=False)
    boxes = vectors[["min_lon", "min_lat", "max_lon", "max_lat"]].to_numpy()
    np.testing.assert_allclose(gv.CellEncoder().polygons(vectors["geohash"]).bounds, boxes, atol=1e-9)
    centres = gv.CellEncoder().centers(vectors["geohash"]).get_coordinates()
    np.testing.assert_allclose(centres, (boxes[:, :2] + boxes[:, 2:]) / 2, atol=1e-9)


def test_s2_vectors(data):
    vectors = pd.read_csv(data / "formats/s2/s2_encode_corpus.csv.gz", dtype={"token": str})
    assert len(vectors) == 111_600
    for level, rows in vectors.groupby("level"):
        ids = gv.CellEncoder("s2", level).fit_transform(rows[["lat", "lon"]])
        assert ids[:, 0].tolist() == rows["token"].tolist()


@pytest.mark.parametrize("level", [0, 5, 9, 15])
def test_h3_is_the_reference_librarys(level):
    encoder = gv.CellEncoder("h3", level)
    ids = encoder.fit_transform(GLOBE)[:, 0]
    assert ids.tolist() == [h3.latlng_to_cell(lat, lon, level) for lat, lon in GLOBE.to_numpy()]
    np.testing.assert_allclose(
        encoder.centers(ids).get_coordinates()[["y", "x"]], [*map(h3.cell_to_latlng, ids)]
    )
    if level:
        parents = cell_system("h3").parents(np.array([*map(h3.str_to_int, ids)]), level)
        assert [*map(h3.int_to_str, parents.tolist())] == [*map(h3.cell_to_parent, ids)]


@given(st.sampled_from(["geohash", "s2", "h3"]), st.sampled_from(["9000 km", "800 km", "5 km", "10 m"]))
def test_a_cell_holds_its_place_and_its_centre(system, size):
    encoder = gv.CellEncoder(system, size)
    ids = encoder.fit_transform(GLOBE[-30:])[:, 0]
    polygons = encoder.polygons(ids).to_numpy()
    assert shapely.is_valid(polygons).all()
    assert shapely.intersects_xy(polygons, GLOBE["lon"][-30:], GLOBE["lat"][-30:]).all()
    assert encoder.transform(encoder.centers(ids))[:, 0].tolist() == ids.tolist()


def test_null_island_and_ids_that_look_like_numbers():
    encoder = gv.CellEncoder(level=5)
    assert encoder.fit_transform(pd.DataFrame({"lat": [0], "lon": [0]})).tolist() == [["s0000"]]
    place = encoder.centers(["12e34"])
    assert encoder.set_output(transform="pandas").fit_transform(place).iloc[0, 0] == "12e34"
    assert encoder.set_output(transform="polars").fit_transform(place).schema == {"geohash_5": pl.String}


@pytest.mark.parametrize(("system", "level"), [("geohash", 6), ("s2", 13), ("h3", 8)])
def test_a_size_picks_the_nearest_level(system, level):
    assert gv.CellEncoder(system, "1 km").fit(GLOBE).levels_ == [level]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"level": 500}, "such as '500 m'"), ({"system": "hex"}, "'h3'"), ({"crs": "planar"}, "true CRS")],
)
def test_bad_settings(options, message):
    with pytest.raises(ValueError, match=message):
        gv.CellEncoder(**options).fit(GLOBE)


def test_a_bad_id_names_its_row():
    with pytest.raises(ValueError, match="Row 1 has 'oil'"):
        gv.CellEncoder().centers(["u4pru", "oil"])
