import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import geovane as gv
from geovane.models import assessment
from geovane.report.model import model_page
from tests.cli.running import run
from tests.samples import smooth_field, town


@pytest.fixture
def sales():
    places = town(60)
    return places.assign(price=np.exp(smooth_field(places)), sold=pd.date_range("2020-01-01", periods=60))


@pytest.fixture(autouse=True)
def one_fold(monkeypatch):
    monkeypatch.setattr(assessment, "_ENOUGH_ROWS", 1)
    monkeypatch.setattr("geovane.models.inner_splits._MOST_SPLITS", 1)


def test_train_then_apply(sales, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sales.drop(columns="sold").rename(columns={"price": "<b>"}).to_csv("sales.csv", index=False)
    run("train sales.csv --target '<b>' -o model.gvn --report report.html")
    assert re.search(r"near known places +in new areas\nrows scored +12 ", capsys.readouterr().out)
    page = (tmp_path / "report.html").read_text()
    assert "A model of &lt;b&gt;" in page and page.count("<img") == 5
    new = town(5, seed=1)
    new.to_csv("new.csv", index=False)
    run("apply model.gvn new.csv -o priced.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv("priced.csv"), new.join(gv.load("model.gvn").predict_table(new))
    )


def test_the_input_is_never_replaced(sales, tmp_path):
    sales.to_csv(path := tmp_path / "sales.csv")
    assert "also an input" in run(f"train {path} --target price -o {path}", 1)


def test_scores_are_those_of_a_fit_without_the_rows(sales):
    y, model = sales.pop("price"), gv.GeoRegressor(estimator=Ridge())
    X = sales[["lat", "lon"]]
    near, _ = assessment.assess(model.fit(X, y), X, y).trials
    tested = X.lon.isin(near.places[:, 0])
    np.testing.assert_allclose(near.predicted[:, 0], model.fit(X[~tested], y[~tested]).predict(X[tested]))
    assert near.scores()["RMSE"] == f"{np.sqrt(np.mean((near.predicted[:, 0] - y[tested]) ** 2)):.4g}"


def test_classes_in_the_future(sales):
    y = np.where(sales.pop("price") > 1, "dear", "cheap")
    model = gv.GeoClassifier(estimator=LogisticRegression()).fit(sales, y)
    result = assessment.assess(model, sales, y)
    assert list(result.table()) == ["near known places", "in new areas", "in the future"]
    assert "time='sold'" in str(result)
    assert "calibration error" in model_page(result, model, "grade")
