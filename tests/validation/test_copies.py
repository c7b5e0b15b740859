"""Copies leak nothing, and repeated measurements lose nothing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import recall_score
from sklearn.model_selection import TimeSeriesSplit

import geovane as gv
from geovane._core.inputs.reader import LocationReader
from geovane._core.inputs.target import read_target
from geovane.validation import part_of_table
from geovane.validation.training import Training
from tests.samples import smooth_field, town
from tests.validation.tables import METRE, NOISE, copied, homes, leak

ENCODERS = {
    "cells": gv.CellTargetEncoder(level=8, smooth=0, target_type="regression"),
    "kriging": gv.KrigingEncoder("area", target_type="regression"),
    "vectorizer": gv.GeoVectorizer(target_type="regression"),
}


@pytest.fixture(params=ENCODERS)
def encoder(request):
    return clone(ENCODERS[request.param]).set_output(transform="pandas")


def made(features):
    return features.filter(regex="^(geohash|kriging|neighbor|log_neighbor)")


def estimate(features):
    return features.filter(regex="_estimate$|^geohash.*_mean$").iloc[:, 0].to_numpy()


def observations(X, y, **options):
    reader, rows = LocationReader.fit(X, quiet=True, **options)
    return Training.of(
        reader, rows, read_target(y, rows.table, "classification" if y.dtype.kind == "O" else "regression")
    ).view.observation


@pytest.mark.parametrize(
    ("kind", "rows", "options"),
    [
        ("amounts", np.repeat(np.arange(1500), 20), {}),
        ("classes", np.repeat(np.arange(2000), 3), {"joined": True}),
        ("ratings", np.repeat(np.arange(2000), 3), {"joined": True}),
        ("amounts", np.repeat(np.arange(2000), 2), {"jitter": 2}),
        ("amounts", np.r_[:2000, :400], {"jitter": 2}),
    ],
    ids=["twenty", "joined classes", "joined ratings", "geocoded twice", "a fifth geocoded twice"],
)
def test_copies_do_not_leak(encoder, kind, rows, options):
    X, y = copied(homes(2000), NOISE[kind](np.random.default_rng(1), 2000), rows, **options)
    features = encoder.fit_transform(X, y)
    assert leak(made(features), y) < 0.1
    pd.testing.assert_frame_equal(encoder.transform(X[:300]), features[:300])


@settings(max_examples=25)
@given(
    st.sampled_from(list(NOISE)),
    st.sampled_from([1, 2, 3, 25]),
    st.sampled_from([0.2, 1]),
    st.sampled_from([0, 0.5, 2]),
    st.booleans(),
    st.sampled_from([1, 4, 19, 30]),
    st.integers(0, 100),
)
def test_copies_are_joined_and_measurements_are_kept(kind, copies, share, jitter, joined, measurements, seed):
    rng, n = np.random.default_rng(seed), 600
    X = homes(n, seed).assign(floor=rng.integers(0, 1000, n), age=rng.random(n))
    X[["lat", "lon"]] = X[["lat", "lon"]].to_numpy()[np.arange(n) // measurements]
    rows = np.append(np.arange(n), np.tile(np.arange(int(share * n)), copies - 1))
    X["truth"], y = np.arange(n), NOISE[kind](rng, n)
    X, y = copied(X, y, rows, jitter=jitter * (copies > 1), joined=joined, seed=seed)
    truth, found = X.pop("truth").to_numpy(), observations(X, y)
    assert (pd.Series(found).groupby(truth).nunique() > 1).mean() <= 0.03
    assert len(np.unique(found)) >= 0.96 * n


@pytest.mark.parametrize("count", [4, 19, 25])
def test_a_new_row_gets_the_mean_of_its_address(encoder, count):
    rng = np.random.default_rng(0)
    addresses, means = town(150).assign(area=80.0), rng.normal(0, 1, 150)
    X, y = copied(addresses, means, np.repeat(np.arange(150), count))
    y = y + rng.normal(0, 0.3, len(y))
    features = encoder.fit_transform(X, y)
    assert np.sqrt(np.mean((estimate(encoder.transform(addresses)) - means) ** 2)) < 0.3
    pd.testing.assert_frame_equal(encoder.transform(X), features)


def test_the_training_table_is_known_in_parts(encoder):
    X = town(60).iloc[np.tile(np.arange(60), 25)].reset_index(drop=True).assign(area=80.0)
    features = encoder.fit_transform(X, np.random.default_rng(0).normal(size=len(X)))
    for start, stop in ((0, 700), (700, 1500)):
        with part_of_table(start, last=stop == len(X)):
            pd.testing.assert_frame_equal(encoder.transform(X[start:stop]), features[start:stop])
    assert not np.allclose(estimate(encoder.transform(X[:700])), estimate(features[:700]))


def single(X):
    return X.astype(dict.fromkeys(["lat", "lon", "area"], np.float32))


@pytest.mark.parametrize("rounding", [single, lambda X: X.round(5), lambda X: single(X.round(5))])
@pytest.mark.parametrize("lon", [10, -122])
def test_rounded_training_rows_are_recognised(encoder, rounding, lon):
    X = homes(1500).assign(lon=lambda X: X["lon"] + lon - 10)
    y = np.random.default_rng(0).normal(size=len(X))
    encoder.fit(X, y)
    assert leak(made(encoder.transform(rounding(X))), y) < 0.1
    assert leak(made(encoder.transform(rounding(X[:1000]))), y[:1000]) < 0.1


@pytest.mark.parametrize(
    ("crs", "origin"), [(32632, [5e5, 6.6e6]), ("planar", [5e5, 6.6e6]), ("planar", [0, 0])]
)
def test_rounded_projected_rows_are_recognised(crs, origin):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((500, 2)) * (3000 if origin[0] else 1) + origin, columns=["x", "y"])
    encoder = gv.NeighborEncoder(1, crs=crs).fit(X)
    for rounded in (X.astype(np.float32), X.round(5)):
        np.testing.assert_allclose(
            encoder.transform(rounded[1:]), encoder.transform(X[1:]), atol=1 if origin[0] else 1e-4
        )


def test_cores_a_metre_apart_are_neither_copies_nor_each_other():
    north, east = np.mgrid[:40, :40].reshape(2, -1)
    X = pd.DataFrame({"lat": 60 + north * METRE, "lon": 10 + east * 2 * METRE})
    y = (np.sin(north / 6) + np.cos(east / 5) > 0).astype(int)
    assert len(np.unique(observations(X, y))) == len(X)
    between = X.assign(lat=X["lat"] + 0.4 * METRE)
    np.testing.assert_allclose(gv.NeighborEncoder(1).fit(X, y).transform(between), 0.4, atol=0.01)


def test_neighbours_and_densities_count_copies_once():
    X, y = homes(500), np.random.default_rng(0).normal(size=500)
    rows = np.r_[:500, np.repeat(np.arange(40), 30)]
    for one in (gv.NeighborEncoder(10, "area"), gv.DensityEncoder(300)):
        np.testing.assert_array_equal(one.fit_transform(X.iloc[rows], y[rows]), one.fit_transform(X, y)[rows])
    alone = gv.NeighborEncoder(10, "area")
    np.testing.assert_array_equal(alone.fit_transform(X.iloc[rows]), alone.fit_transform(X)[rows])


def test_oversampling_keeps_recall():
    X, rng = homes(6000).drop(columns="kind"), np.random.default_rng(0)
    risk = np.log(X["area"]) + rng.normal(0, 0.15, len(X))
    y = (risk > risk.quantile(0.97)).to_numpy()
    rows = np.append(np.arange(3000), rng.choice(np.flatnonzero(y[:3000]), 2800))
    train, encoder = X.iloc[rows].reset_index(drop=True), gv.GeoVectorizer()
    ours, raw = (
        recall_score(
            y[3000:], HistGradientBoostingClassifier(max_iter=30, max_depth=3).fit(seen, y[rows]).predict(new)
        )
        for seen, new in (
            (encoder.fit_transform(train, y[rows]), encoder.transform(X[3000:])),
            (train, X[3000:]),
        )
    )
    assert ours > raw - 0.1


def test_the_target_among_the_columns_makes_no_copies():
    X = town(100).iloc[np.repeat(np.arange(100), 30)].reset_index(drop=True)
    y = np.random.default_rng(0).integers(0, 2, len(X))
    assert len(np.unique(observations(X.assign(label=y), y))) == len(X)


@pytest.mark.parametrize("kind", [gv.KrigingEncoder, gv.GeoVectorizer])
def test_rows_that_are_never_held_out_see_no_later_fold(kind):
    X = homes(600)
    y = smooth_field(X).to_numpy()
    before, after = (
        np.asarray(kind(cv=TimeSeriesSplit(5)).fit_transform(X, target))
        for target in (y, y + np.r_[np.zeros(500), np.random.default_rng(0).normal(0, 5, 100)])
    )
    np.testing.assert_array_equal(before[:500], after[:500])


@pytest.mark.parametrize(
    ("name", "target"),
    [("singapore_resales", "resale_price"), ("west_nile", "WnvPresent"), ("tanzania_pumps", "status_group")],
)
def test_public_tables_hold_measurements_until_they_are_resampled(data, name, target):
    X = pd.read_csv(data / "points" / f"{name}.csv")
    y = X.pop(target).to_numpy()
    assert len(np.unique(observations(X, y))) >= len(X) - 10  # A few pumps are listed twice.
    rows = np.random.default_rng(0).integers(0, len(X), len(X))
    found = observations(X.iloc[rows], y[rows])
    assert (pd.Series(found).groupby(rows).nunique() > 1).mean() < 0.04


def test_a_large_tables_sample_misses_neither_a_busy_address_nor_copies_in_one_corner():
    X, rng = town(40_000), np.random.default_rng(0)
    y, corner = rng.integers(0, 5, len(X)), np.argsort(X["lat"].to_numpy())[:60]
    oversampled = np.r_[: len(X), np.repeat(corner, 200)]
    assert len(np.unique(observations(X.iloc[oversampled], y[oversampled]))) <= len(X)
    rows = np.r_[: len(X), :100, np.repeat(corner[0], 5000)]
    measured = np.append(y[rows[:-5000]], rng.integers(0, 5, 5000))
    assert len(np.unique(observations(X.iloc[rows], measured)[-5000:])) == 5000
