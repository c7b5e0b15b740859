import datetime
import io
import json
import struct
import subprocess
import sys
import zipfile

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVR

import geovane as gv
from tests.samples import AWKWARD_SHAPES
from tests.store.cases import HOMES, PRICE, surroundings


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.gvn"


@pytest.fixture
def density(path):
    gv.save(gv.DensityEncoder().fit(HOMES), path)
    return path


def again(obj, path):
    gv.save(obj, path)
    return gv.load(path)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, changed, compression=zipfile.ZIP_STORED):
    contents = members(path) | changed
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def edit(path, old, new):
    text = members(path)["manifest.json"].decode()
    assert old in text
    rewrite(path, {"manifest.json": text.replace(old, new)})


def test_a_new_process_gives_identical_output(path, tmp_path):
    encoder = gv.CellTargetEncoder().fit(HOMES, PRICE)
    gv.save(encoder, path)
    HOMES.to_pickle(tmp_path / "X")
    script = "import geovane, numpy, pandas; X = pandas.read_pickle('X');"
    script += "numpy.save('out', geovane.load('a.gvn').transform(X))"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), encoder.transform(HOMES))


def test_the_manifest_describes_the_encoder_and_names_no_code(density):
    contents = members(density)
    manifest = json.loads(contents.pop("manifest.json"))
    assert (manifest["version"], manifest["crs"]) == (2, "EPSG:4326")
    assert manifest["feature_names"] == gv.load(density).get_feature_names_out().tolist()
    assert manifest["value"]["object"]["parameters"] == gv.DensityEncoder().get_params()
    assert "geovane." not in json.dumps(manifest)
    assert all(np.load(io.BytesIO(content)).dtype != object for content in contents.values())


def test_the_same_fit_gives_the_same_bytes(density, tmp_path):
    gv.save(gv.load(density), tmp_path / "b.gvn")
    assert (tmp_path / "b.gvn").read_bytes() == density.read_bytes()


def test_set_output_and_refitting_survive(path):
    model = make_pipeline(gv.CoordinateEncoder(), ExtraTreesRegressor(3, random_state=0))
    loaded = again(model.set_output(transform="pandas").fit(HOMES, PRICE), path)
    pd.testing.assert_frame_equal(loaded[0].transform(HOMES), model[0].transform(HOMES))
    np.testing.assert_array_equal(clone(loaded).fit(HOMES, PRICE).predict(HOMES), model.predict(HOMES))


def test_a_shared_layer_is_stored_once(path):
    layer = surroundings()
    first, second = again([gv.GSCMEncoder(layer), gv.NearbyEncoder(layer)], path)
    assert first.layer is second.layer


PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.dates(),
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=10,
)


@given(PLAIN)
def test_plain_values_come_back(tmp_path_factory, value):
    assert repr(again([value], tmp_path_factory.mktemp("plain") / "a.gvn")) == repr([value])


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24.0).reshape(4, 6)[::2, ::3].T,
        np.asfortranarray(np.arange(6, dtype=">i4").reshape(2, 3)),
        np.empty((0, 3), np.float32),
        np.array(2.5),
        np.array(["é", "b"]),
        np.array(["a", None, 3, datetime.date(2020, 1, 2)], object),
        np.array([f"é{n}" for n in range(2000)], object),
        np.array([None, shapely.Polygon(), *AWKWARD_SHAPES[:6], *AWKWARD_SHAPES[7:]]),
    ],
)
def test_arrays_come_back_in_the_form_that_kernels_take(path, array):
    loaded = again(array, path)
    assert (loaded.shape, loaded.tolist()) == (array.shape, array.tolist())
    assert loaded.flags.c_contiguous and loaded.flags.writeable and loaded.dtype.isnative


def test_parameters_from_other_libraries(path, make_table):
    places = geopandas.GeoDataFrame({"a": [1], "b": ["x"]}, geometry=[shapely.Point(1, 2)], crs=32633)
    values = [places, make_table({"lat": [1.5]}), pyproj.CRS(2263), np.float32(0.1), np.random.RandomState(3)]
    frame, table, crs, number, generator = again(values, path)
    assert frame.equals(places) and frame.crs == places.crs
    assert (table["lat"].tolist(), crs, number.dtype, number) == ([1.5], values[2], np.float32, values[3])
    assert generator.rand() == values[4].rand()


class Custom(gv.DensityEncoder):
    pass


@pytest.mark.parametrize(
    ("obj", "message"),
    [
        (make_pipeline(gv.DensityEncoder(), SVR()), r"SVR.*pipeline\[:-1\]"),
        (gv.PerCellRegressor(SVR()), "SVR .* PerCellRegressor.estimator"),
        (make_pipeline(FunctionTransformer(np.log)), "FunctionTransformer.func"),
        (Custom(), "Custom"),
    ],
)
def test_code_and_other_models_are_refused_and_the_earlier_file_stays(density, obj, message):
    before = density.read_bytes()
    with pytest.raises(TypeError, match=message):
        gv.save(obj, density)
    assert density.read_bytes() == before


def test_a_cut_or_a_changed_byte_is_an_error_or_harmless(density):
    whole, expected = density.read_bytes(), gv.load(density).transform(HOMES)
    for length in range(0, len(whole), 97):
        density.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="damaged"):
            gv.load(density)
        density.write_bytes(whole[:length] + bytes([whole[length] ^ 0x55]) + whole[length + 1 :])
        try:
            loaded = gv.load(density)
        except ValueError:
            continue
        np.testing.assert_array_equal(loaded.transform(HOMES), expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":1', '"version":2', "later geovane.*version 2"),
        ('"local-frame"', '"collections:Counter"', "later geovane.*not known"),
        ('"shape":[3,120]', '"shape":[3,1200]', "not the array that the manifest describes"),
        ('"<f8"', '"<f4"', "not the array that the manifest describes"),
        ('"n_features_in_"', '"transform"', "no part of a fitted"),
        ('"planar":false', '"planar":[]', "the planar of a"),
        ('"planar":false', '"planar":false,"more":1', "other fields"),
        ('"radius":500', '"radius":{"range":[0,100000000000,1]}', "values"),
        pytest.param('"radius":500', '"radius":' + "[" * 100_000 + "]" * 100_000, "damaged", id="deep"),
    ],
)
def test_a_manifest_that_is_wrong(density, old, new, message):
    edit(density, old, new)
    with pytest.raises(ValueError, match=message):
        gv.load(density)


def test_an_array_of_objects_is_never_unpickled(path):
    gv.save(np.zeros(1), path)
    np.save(pickled := io.BytesIO(), np.array([{}]), allow_pickle=True)
    rewrite(path, {"arrays/0.npy": pickled.getvalue()})
    edit(path, '"<f8"', '"|O"')
    with pytest.raises(ValueError, match="not the array"):
        gv.load(path)


def test_a_file_cannot_take_more_memory_than_its_length(path):
    gv.save(np.zeros(1), path)
    header = members(path)["arrays/0.npy"].replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }")
    rewrite(path, {"arrays/0.npy": header})
    edit(path, '"shape":[1]', '"shape":[1000000000000]')
    with pytest.raises(ValueError, match="not the array"):
        gv.load(path)
    rewrite(path, {}, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        gv.load(path)


@pytest.mark.parametrize(
    "shared",
    [
        [0, *([{"shared": level}] * 2 for level in range(60))],
        [{"shared": 0}],
        [{"geometry": (struct.pack("<BII", 1, 7, 1) * 100_000).hex()}],
    ],
    ids=["doubling", "cycle", "nested geometry"],
)
def test_endless_objects_are_refused(path, shared):
    gv.save(None, path)
    edit(path, '"shared":[]', f'"shared":{json.dumps(shared)}')
    with pytest.raises(ValueError, match="damaged"):
        gv.load(path)


def test_a_pipelines_cache_of_pickles_is_not_taken_from_a_file(path):
    gv.save(make_pipeline(gv.DensityEncoder()), path)
    edit(path, '"memory":null', '"memory":"cache"')
    assert gv.load(path).memory is None
