"""Files from earlier versions of a kind, and from other versions of scikit-learn."""

import json
import subprocess
import sys
import zipfile
from dataclasses import dataclass, field

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression

import geovane as gv
from geovane._core import catalogue
from geovane._core.catalogue import saved
from geovane.models import trees
from geovane.store import kinds, objects, upgrades
from tests.store.cases import FIXTURES, HOMES, PRICE


@pytest.fixture
def path(tmp_path):
    """A file to save to. The kinds and steps that a test declares are forgotten after it."""
    upgrades._import_steps()
    yield tmp_path / "a.gvn"
    for kind in ("ruler", "mark"):
        catalogue.SAVED.pop(kind, None)
        upgrades._RETIRED.discard(kind)
        for version in (1, 2):
            upgrades._STEPS.pop((kind, version), None)


def save_first_version(path):
    @saved("mark")
    @dataclass
    class Mark:
        feet: float

    @saved("ruler")
    class Ruler(BaseEstimator):
        def __init__(self, colour="red"):
            self.colour = colour

    ruler = Ruler("blue")
    ruler.mark_ = Mark(10.0)
    gv.save([ruler, Ruler()], path)


def test_steps_run_in_order_and_take_retired_records_apart(path):
    save_first_version(path)
    del catalogue.SAVED["mark"]
    upgrades.retire("mark")

    @saved("ruler", 3)
    class Ruler(BaseEstimator):
        def __init__(self, color="red", new=7):
            self.color, self.new = color, new

    @upgrades.upgrade("ruler", 2)
    def in_metres(parts):
        if parts["state"]:
            parts["state"]["metres_"] = parts["state"].pop("feet_") * 0.3048

    @upgrades.upgrade("ruler", 1)
    def without_mark(parts):
        parts["parameters"]["color"] = parts["parameters"].pop("colour")
        if parts["state"]:
            parts["state"]["feet_"] = parts["state"].pop("mark_").feet

    expected = [{"color": "blue", "new": 7, "metres_": 3.048}, {"color": "red", "new": 7}]
    assert list(map(vars, gv.load(path))) == expected
    gv.save(gv.load(path), path)
    assert list(map(vars, gv.load(path))) == expected  # No step runs twice.


def test_a_new_field_gets_its_default(path):
    save_first_version(path)

    @saved("mark")
    @dataclass
    class Mark:
        feet: float
        label: str = ""
        notes: list = field(default_factory=list)

    assert gv.load(path)[0].mark_ == Mark(10.0, "", [])


def test_a_later_version_of_a_kind_asks_for_a_later_release(path):
    mark = dataclass(type("Mark", (), {}))
    gv.save(saved("mark", 2)(mark)(), path)
    saved("mark", 1)(mark)
    with pytest.raises(ValueError, match=r"later geovane.*mark, version 2"):
        gv.load(path)


def test_every_kind_is_found_and_has_a_step_for_each_earlier_version():
    upgrades._import_steps()
    for kind, module in kinds.declared_kinds().items():
        if ".nn." not in module or "torch" in sys.modules:
            assert all((kind, step) in upgrades._STEPS for step in range(1, kinds.class_of(kind)[1])), kind
    assert catalogue.SAVED.keys() <= kinds.declared_kinds().keys()


@pytest.mark.parametrize(
    "kept", sorted(set(FIXTURES.glob("*.gvn")) - {FIXTURES / "land_cover.gvn"}), ids=lambda kept: kept.stem
)
def test_the_first_releases_estimators_also_open_unfitted(kept, path):
    def unfitted(node):
        return node | {"state": {}} if "state" in node and "kind" in node else node

    if kept.stem == "networks":
        pytest.importorskip("torch")
    with zipfile.ZipFile(kept) as old, zipfile.ZipFile(path, "w") as new:
        manifest = json.loads(old.read("manifest.json"), object_hook=unfitted)
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "manifest.json" else old.read(name))
    assert type(gv.load(path)) is type(gv.load(kept))


def test_loading_one_encoder_imports_no_other(path):
    gv.save(gv.DensityEncoder().fit(HOMES), path)
    script = f"import sys, geovane; geovane.load({str(path)!r}); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "points.density" in modules and not any(
        name in modules for name in ("kriging", "shapes.", "torch")
    )


@pytest.mark.filterwarnings("ignore:.*penalty")
def test_a_logistic_regression_of_1_7_keeps_its_link_until_it_is_fitted_again():
    model = gv.load(FIXTURES.with_name("fixtures_v2") / "scikit_learn_1_7.gvn")[0][-1]
    X = np.random.default_rng(0).normal(size=(30, model.n_features_in_))
    y = np.arange(30) % 3
    if not hasattr(model, "multi_class"):
        expected = LogisticRegression().fit(X, y).predict_proba(X)
        np.testing.assert_allclose(model.fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize("model", [ExtraTreesRegressor(3), HistGradientBoostingRegressor(max_iter=3)])
@pytest.mark.parametrize("fault", ["missing_left", "left", "absent"])
def test_trees_that_would_be_misread_are_not_saved(path, monkeypatch, model, fault):
    def misread(model, found, *arguments, joined=trees._joined, **keywords):
        changes = {
            "missing_left": lambda tree: {"missing_left": 1 - tree.missing_left},
            "left": lambda tree: {"left": tree.right, "right": tree.left},
        }
        return joined(model, [one._replace(**changes[fault](one)) for one in found], *arguments, **keywords)

    monkeypatch.setattr(trees, "_joined", misread)
    with pytest.raises(ValueError, match="would not predict as it does"):
        gv.save(model.fit(HOMES[["lat", "lon"]], PRICE), path)
    assert not path.exists()


def test_a_model_with_private_state_that_is_not_known_is_not_saved(path, monkeypatch):
    monkeypatch.setattr(objects, "_PRIVATE_STATE", {})
    with pytest.raises(ValueError, match="SimpleImputer would not predict"):
        gv.save(SimpleImputer().fit([[1.0], [np.nan]]), path)
