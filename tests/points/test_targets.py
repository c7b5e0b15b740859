"""No row sees its own target, in any encoder that learns from one."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import TargetEncoder

import geovane as gv
from geovane.points.kriging.covariance import Conditioning, Covariance
from tests.samples import smooth_field, town

ENCODERS = {
    "cells": gv.CellTargetEncoder(),
    "plain fine cells": gv.CellTargetEncoder(level=8, smooth=0),
    "h3 cells": gv.CellTargetEncoder("h3", 11, smooth=2),
    "kriging": gv.KrigingEncoder(),
    "kriging with covariates": gv.KrigingEncoder(["area", "kind"]),
    "kriging under cv": gv.KrigingEncoder("area", cv=3),
    "vectorizer": gv.GeoVectorizer(),
}


def homes(n, seed=0):
    rng = np.random.default_rng(seed + 100)
    return town(n, seed=seed).assign(area=rng.lognormal(4, 0.5, n), kind=rng.choice(list("abc"), n))


@pytest.fixture(params=ENCODERS)
def encoder(request):
    return clone(ENCODERS[request.param]).set_output(transform="pandas")


def estimates(features):
    return features.filter(regex="_estimate$|^(geohash|h3).*_mean$")


@pytest.mark.parametrize("copies", [1, 3])
def test_features_know_nothing_of_a_noise_target(encoder, copies):
    X = pd.concat([homes(2000)] * copies, ignore_index=True)
    y = np.tile(np.random.default_rng(5).normal(size=2000), copies)
    features = encoder.fit_transform(X, y)
    pd.testing.assert_frame_equal(clone(encoder).fit(X, y).transform(X), features)
    assert features.loc[:, features.std() > 0].corrwith(pd.Series(y)).abs().max() < 0.08


def test_a_rows_own_target_reaches_its_features_only_through_global_settings(encoder, monkeypatch):
    monkeypatch.setattr(Conditioning, "fit", lambda *_: Covariance(0.01, 0.3, 300.0, 1.0, 3000.0))
    monkeypatch.setattr(
        "geovane.points.kriging.trend._learn_penalties",
        lambda X, y, groups: (np.ones((len(groups), y.shape[1])), np.ones(len(groups))),
    )
    if getattr(encoder, "smooth", None) == "auto":
        encoder.set_params(smooth=5)
    X = pd.concat([homes(400), homes(400)[:1]], ignore_index=True)
    y = (smooth_field(X) + np.log(X["area"])).to_numpy()[[*range(400), 0]]
    changed = y + 1000 * np.isin(np.arange(401), [0, 400])
    before, after = (encoder.fit_transform(X, target) for target in (y, changed))
    pd.testing.assert_frame_equal(before.loc[[0, 400]], after.loc[[0, 400]], rtol=1e-6)
    assert not np.allclose(before, after)


@pytest.mark.parametrize("name", ["coarse cells", "kriging", "vectorizer"])
def test_trees_cannot_decode_a_noise_label(name):
    X, y = town(12_000), np.random.default_rng(3).integers(0, 2, 12_000)
    encoder = clone(ENCODERS.get(name, gv.CellTargetEncoder(level=5)))

    def scores(train, test):
        trees = HistGradientBoostingClassifier(max_iter=40, early_stopping=False).fit(train, y[:6000])
        return [
            roc_auc_score(truth, trees.predict_proba(part)[:, 1])
            for part, truth in zip((train, test), (y[:6000], y[6000:]), strict=True)
        ]

    ours = np.asarray(encoder.fit_transform(X[:6000], y[:6000])), np.asarray(encoder.transform(X[6000:]))
    training, held_out = scores(*ours)
    if name == "coarse cells":
        cells = gv.CellEncoder(level=5).fit_transform(X)
        np.random.seed(0)  # noqa: NPY002  The one way to seed its folds in every version of scikit-learn.
        peer = TargetEncoder()
        reference = peer.fit_transform(cells[:6000], y[:6000]), peer.transform(cells[6000:])
    else:
        # Trees memorise some noise from any columns, so compare with those of an unrelated label.
        other = np.random.default_rng(4).integers(0, 2, 6000)
        reference = (
            np.asarray(encoder.fit_transform(X[:6000], other)),
            np.asarray(encoder.transform(X[6000:])),
        )
    assert abs(held_out - 0.5) < 0.03
    assert training < scores(*reference)[0] + 0.02


def test_repeated_measurements_give_their_means_to_new_rows(encoder):
    rng = np.random.default_rng(0)
    shops, means = homes(50), rng.normal(0, 1, 50)
    shop = rng.permutation(np.repeat(np.arange(50), 200))
    model = make_pipeline(encoder, LinearRegression() if "Vector" not in repr(encoder) else Ridge())
    model.fit(shops.iloc[shop].reset_index(drop=True), means[shop] + rng.normal(0, 1, len(shop)))
    assert np.abs(model.predict(shops) - means).mean() < 0.1


def test_rows_with_no_target_are_new_rows(encoder):
    X = homes(400)
    y, known = smooth_field(X), np.arange(400) % 4 > 0
    if not isinstance(getattr(encoder, "cv", None), int) or hasattr(encoder, "smooth"):
        alone = clone(encoder).fit(X[known], y[known])
        pd.testing.assert_frame_equal(encoder.fit_transform(X, y.where(known)), alone.transform(X))
    features = encoder.fit_transform(X, y.where(known))
    pd.testing.assert_frame_equal(features[~known], encoder.transform(X[~known]))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [(["shop", "home", "farm"], ["farm", "home", "shop"]), ([True, False], [False, True]), ([1, 0], [0, 1])],
)
def test_labels_give_one_share_for_each_class(encoder, labels, classes):
    X = homes(600)
    y = np.array(labels)[pd.qcut(X["lat"], len(labels), labels=False)]
    features = encoder.fit_transform(X, y).filter(like="share").iloc[:, -len(classes) :]
    assert [name.rpartition("_")[2] for name in features] == [*map(str, classes)]
    np.testing.assert_allclose(features.sum(axis=1), 1, atol=1e-5)
    assert (np.array(classes)[features.to_numpy().argmax(axis=1)] == y).mean() > 0.9


def test_whole_numbers_are_amounts_unless_they_are_few(encoder):
    X = homes(200)
    assert len(estimates(encoder.fit_transform(X, np.arange(200) * 1000)).columns)
    codes = np.resize([11, 12, 21, 31], 200)
    with pytest.raises(ValueError, match=r"11, 12, 21, 31.*target_type"):
        encoder.fit(X, codes)
    assert (
        encoder.set_params(target_type="classification").fit_transform(X, codes).filter(like="share_31").size
    )


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (pd.Series(np.linspace(0, 1, 50), index=range(49, -1, -1)), "index of y differs"),
        (np.linspace(0, 1, 49), "50 rows, but y has 49"),
        (np.append(np.linspace(0, 1, 49), -np.inf), "Row 49 .*logarithm of 0"),
        (np.full(50, np.nan), "nothing to fit"),
    ],
)
def test_bad_targets(encoder, y, message):
    with pytest.raises(ValueError, match=message):
        encoder.fit(homes(50), y)


@pytest.mark.parametrize("system", ["geohash", "s2", "h3"])
def test_plain_statistics_equal_a_group_by(system):
    X, new = town(3000), town(3000).sample(300, random_state=0) + 1e-5
    y, stats = smooth_field(X), ["mean", "median", "min", "max", "count"]
    cell_of = gv.CellEncoder(system, "1 km").fit(X).transform
    expected = y.groupby(cell_of(X)[:, 0]).agg(stats).reindex(cell_of(new)[:, 0])
    features = gv.CellTargetEncoder(system, "1 km", stats, smooth=0).fit(X, y).transform(new)
    filled = expected["count"].notna()
    np.testing.assert_allclose(features[filled], expected[filled], atol=1e-6)


def test_an_empty_cell_takes_its_nearest_ancestors_value():
    centre = gv.CellEncoder().centers
    encoder = gv.CellTargetEncoder(level=5, stats=["mean", "count"], smooth=0)
    encoder.fit(centre(["u4pru", "u4prv", "u4p00", "u5000"]), [1.5, 2.5, 8.0, 100.0])
    assert encoder.transform(centre(["u4pr0", "u4pz0", "u7000"])).tolist() == [[2, 0], [4, 0], [28, 0]]


def test_smooth_counts_the_parent_as_that_many_rows():
    centre = gv.CellEncoder().centers
    encoder = gv.CellTargetEncoder(level=1, smooth=2).fit(centre(["u0", "u1", "v0"]), [0.5, 1.5, 10.0])
    assert encoder.transform(centre(["u5"]))[0, 0] == pytest.approx((2 * 1 + 2 * 4) / 4)


def test_learned_shrinkage_beats_plain_means():
    X = town(3000)
    y, truth = smooth_field(X, noise=1), smooth_field(X, noise=0)
    learned, *plain = (
        np.mean((gv.CellTargetEncoder(**options).fit_transform(X, y)[:, 0] - truth) ** 2)
        for options in [{}, *({"level": level, "smooth": 0} for level in (5, 6, 7))]
    )
    assert learned < min(plain)


def test_grid_search_tunes_radius_and_level():
    X = town(1500)
    features = make_union(gv.DensityEncoder(), gv.CellTargetEncoder())
    grid = {
        "featureunion__densityencoder__radius": [200, "1 km"],
        "featureunion__celltargetencoder__level": [3, 7],
    }
    search = GridSearchCV(
        make_pipeline(features, Ridge()), grid, cv=gv.SpatialKFold(3, 100), error_score="raise"
    )
    assert search.fit(X, smooth_field(X)).best_params_["featureunion__celltargetencoder__level"] == 7
