"""Files that earlier releases wrote still open, and still give what they gave."""

import json
import pickle
import re
import zipfile

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import geovane as gv
from geovane._core.catalogue import SAVED as SAVED_KINDS
from geovane._core.catalogue import public_classes
from geovane.store import kinds
from tests.store.cases import FIXTURES, all_cases, new_homes, output_of

CASES = all_cases()
SAVED = sorted(FIXTURES.parent.glob("fixtures*/*.gvn"))


def load_or_skip(path):
    try:
        return gv.load(path)
    except ImportError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_kept_file_gives_its_kept_output(path):
    output, expected = output_of(load_or_skip(path), new_homes()), np.load(path.with_suffix(".npy"))
    if expected.dtype.kind == "f":  # Other processors round differently.
        np.testing.assert_allclose(output, expected, rtol=1e-4, atol=1e-5)
    else:
        np.testing.assert_array_equal(output, expected)


@pytest.mark.parametrize("name", CASES)
def test_saving_and_pickling_change_no_bit_of_the_output(name, tmp_path):
    obj, X = CASES[name](), new_homes()
    expected = output_of(obj, X)
    gv.save(obj, tmp_path / "a.gvn")
    loaded = gv.load(tmp_path / "a.gvn")
    np.testing.assert_array_equal(output_of(loaded, X), expected)
    np.testing.assert_array_equal(output_of(pickle.loads(pickle.dumps(loaded)), X), expected)


def test_every_version_of_every_kind_is_in_a_kept_file():
    manifests = " ".join(
        json.dumps(json.loads(zipfile.ZipFile(path).read("manifest.json"))) for path in SAVED
    )
    kept = set(re.findall(r'"object": \{"kind": "([^"]+)"(?:, "version": (\d+))?', manifests))
    kept = {(kind, int(version or 1)) for kind, version in kept}
    list(public_classes())
    current = {(kind, kinds.class_of(kind)[1]) for kind in [*SAVED_KINDS, *kinds.SCIKIT_LEARN]}
    assert current - kept == set()


def test_each_kind_names_one_class_of_its_own():
    list(public_classes())
    assert len(SAVED_KINDS) == len({cls for cls, _ in SAVED_KINDS.values()})


def test_every_public_estimator_has_a_kind():
    classes = list(public_classes())
    assert [cls for cls in classes if issubclass(cls, BaseEstimator) and not kinds.kind_of(cls)] == []
