"""`groups`, `time` and `sample_weight` in cell means, densities and neighbours, against brute force."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import geovane as gv
from geovane.points import event_counts
from tests.points.test_distances import geodesics
from tests.samples import smooth_field, town
from tests.validation.tables import homes, leak

START = pd.Timestamp("2020-01-01")


def events(n, seed=0):
    """Shuffled rows with ties in time, a third of them at places that others have too."""
    rng = np.random.default_rng(seed)
    X = homes(n, seed)
    X.loc[: n // 3, ["lat", "lon"]] = X[["lat", "lon"]].to_numpy()[rng.integers(n - 5, n, n // 3 + 1)]
    X["day"], X["agent"] = rng.integers(0, 60, n), rng.choice(list("abcdefgh"), n)
    return X.assign(sold=START + pd.to_timedelta(X["day"], "D")).sample(
        frac=1, random_state=0, ignore_index=True
    )


def visible(asking, fitted, gap, grouped):
    seen = fitted["day"].to_numpy() + gap < asking["day"].to_numpy()[:, None]
    return seen & (fitted["agent"].to_numpy() != asking["agent"].to_numpy()[:, None]) if grouped else seen


cases = given(st.integers(0, 100), st.sampled_from([0, 3]), st.booleans())


@settings(max_examples=10)
@cases
def test_counts_in_windows(seed, gap, grouped):
    X, new = events(300, seed), events(50, seed + 1)
    encoder = gv.DensityEncoder(
        [200, 900], window=["1 week", None], time="sold", gap=f"{gap}d", groups="agent" if grouped else None
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(event_counts, "_SLAB_ROWS", 40)
        found = [(X, encoder.fit_transform(X)), (new, encoder.transform(new))]
    for rows, features in found:
        seen, metres = visible(rows, X, gap, grouped), geodesics(rows, X)
        recent = seen & ~visible(rows, X, gap + 7, False)
        expected = [
            (which & (metres <= radius)).sum(axis=1) for radius in (200, 900) for which in (recent, seen)
        ]
        np.testing.assert_array_equal(features.T, expected)
    assert encoder.get_feature_names_out()[:2].tolist() == ["density_200m_7d", "density_200m"]


def test_gaussian_density_of_the_past():
    X = events(300)
    metres = geodesics(X, X)
    expected = (np.exp(-0.5 * (metres / 200) ** 2) * (metres <= 800) * visible(X, X, 0, False)).sum(axis=1)
    np.testing.assert_allclose(
        gv.DensityEncoder(200, "gaussian", time="day").fit_transform(X)[:, 0], expected, atol=1e-4
    )


@settings(max_examples=10)
@cases
def test_neighbours_are_earlier_and_ties_go_to_the_latest(seed, gap, grouped):
    X = events(600, seed).drop_duplicates(["lat", "day"])
    features = gv.NeighborEncoder(
        3, "area", time="sold", gap=gap, groups="agent" if grouped else None
    ).fit_transform(X)
    metres = np.where(visible(X, X, gap, grouped), geodesics(X, X), np.nan)
    order = np.lexsort((np.broadcast_to(-X["day"], metres.shape), metres))[:, :3]
    nearest = np.take_along_axis(metres, order, 1)
    np.testing.assert_allclose(features[:, :3], nearest, rtol=1e-4, atol=0.01)
    full = ~np.isnan(nearest[:, -1])
    np.testing.assert_allclose(features[full, 3], X["area"].to_numpy()[order].mean(axis=1)[full], rtol=1e-5)


@settings(max_examples=6)
@given(st.integers(0, 100), st.sampled_from([0, 3]), st.sampled_from(["geohash", "s2", "h3"]))
def test_cell_statistics_of_the_past(seed, gap, system):
    X, stats = events(200, seed), ["mean", "median", "min", "max", "count"]
    y = smooth_field(X).to_numpy()
    features = gv.CellTargetEncoder(system, "1 km", stats, 0, time="sold", gap=gap).fit_transform(X, y)
    cells = gv.CellEncoder(system, "1 km").fit_transform(X)
    earlier = visible(X, X, gap, False)
    seen = earlier & (cells == cells.T)
    expected = pd.DataFrame(np.where(seen, y, np.nan)).agg(stats, axis=1)
    np.testing.assert_allclose(features[seen.any(axis=1)], expected[seen.any(axis=1)], atol=1e-5)
    np.testing.assert_array_equal(features[:, -1], seen.sum(axis=1))
    np.testing.assert_array_equal(np.isnan(features[:, 0]), ~earlier.any(axis=1))


@pytest.mark.parametrize(
    "options", [{"time": "sold"}, {"groups": "agent"}, {"time": "sold", "groups": "agent"}]
)
def test_a_target_reaches_no_row_of_its_group_and_none_before_it(options):
    X = events(400)
    y, row = smooth_field(X).to_numpy(), int(np.argmax(X["day"] == 30))
    encoder = gv.CellTargetEncoder(level=6, stats=["mean", "max"], smooth=2, **options)
    before, after = (encoder.fit_transform(X, y + 100 * (np.arange(400) == at)) for at in (-1, row))
    blind = ("time" in options) & (X["day"] <= 30) | ("groups" in options) & (X["agent"] == X["agent"][row])
    np.testing.assert_array_equal(before[blind], after[blind])
    assert (before[~blind] != after[~blind]).any()
    np.testing.assert_array_equal(encoder.transform(X[:50]), after[:50])


@pytest.mark.parametrize(
    "encoder", [gv.CellTargetEncoder(), gv.KrigingEncoder(), gv.GeoVectorizer()], ids=repr
)
def test_groups_keep_their_own_level_out(encoder):
    rng = np.random.default_rng(0)
    X = town(1000).iloc[np.repeat(np.arange(1000), 4)].assign(survey=np.repeat(np.arange(1000), 4))
    X[["lat", "lon"]] += rng.normal(0, 2e-4, (4000, 2))
    y = np.repeat(rng.normal(size=1000), 4) + rng.normal(0, 0.1, 4000)
    grouped = clone(encoder).set_params(groups="survey")
    assert leak(grouped.fit_transform(X, y), y) < 0.1 < 0.4 < leak(clone(encoder).fit_transform(X, y), y)
    assert leak(grouped.transform(X.assign(lat=X["lat"] + 1e-4)), y) < 0.1
    assert leak(grouped.transform(X.assign(lat=X["lat"] + 1e-4).drop(columns="survey")), y) > 0.4


def test_rows_of_a_group_do_not_count_each_other():
    X = events(300)
    X.loc[::9, "agent"] = None
    others = (X["agent"].to_numpy(object) != X["agent"].to_numpy(object)[:, None]) | X[
        "agent"
    ].isna().to_numpy()
    metres = np.where(others & ~np.eye(300, dtype=bool), geodesics(X, X), np.inf)
    np.testing.assert_array_equal(
        gv.DensityEncoder(groups="agent").fit_transform(X)[:, 0], (metres <= 500).sum(axis=1)
    )
    np.testing.assert_allclose(
        gv.NeighborEncoder(2, "area", groups="agent").fit_transform(X)[:, :2],
        np.sort(metres)[:, :2],
        rtol=1e-4,
        atol=0.01,
    )


def test_recent_rows_count_for_more_only_where_that_helps():
    rng = np.random.default_rng(0)
    X = town(20).iloc[rng.integers(0, 20, 4000)].assign(day=np.arange(4000) // 4)
    place, noise = pd.factorize(X["lat"])[0], rng.normal(0, 0.5, 4000)
    drifting = rng.normal(0, 0.1, (20, 1000)).cumsum(axis=1)[place, X["day"]]
    for truth, most in ((drifting, 0.5), (rng.normal(size=20)[place], 1.0)):
        learned, plain = (
            np.mean(
                (
                    gv.CellTargetEncoder(level=8, smooth=smooth, time="day").fit_transform(X, truth + noise)[
                        400:, 0
                    ]
                    - truth[400:]
                )
                ** 2
            )
            for smooth in ("auto", 0)
        )
        assert learned < 1.05 * most * plain


@pytest.mark.parametrize(
    "spell",
    [
        lambda sold: sold.dt.strftime("%Y-%m-%d"),
        lambda sold: sold.dt.strftime("%d/%m/%Y"),
        lambda sold: sold.dt.strftime("%Y%m%d").astype(int),
        lambda sold: sold.dt.date,
        lambda sold: sold.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        lambda sold: (sold - START).dt.days,
    ],
)
def test_any_spelling_of_dates(spell):
    X, encoder = events(200), gv.DensityEncoder(time="sold", window=10)
    expected, spelt = encoder.fit_transform(X), X.assign(sold=spell(X["sold"]))
    np.testing.assert_array_equal(encoder.fit_transform(spelt), expected)
    np.testing.assert_array_equal(encoder.transform(pl.from_pandas(spelt)), expected)


def test_years_cast_to_float32_do_not_pass_their_own_rows():
    X = events(300).assign(year=lambda X: 2020 + X["day"] / 365)
    encoder = gv.DensityEncoder(time="year")
    expected = encoder.fit_transform(X)
    np.testing.assert_array_equal(encoder.transform(X[1:].astype({"year": np.float32})), expected[1:])


def test_a_row_with_no_date_sees_nothing_and_lends_nothing():
    X, encoder = events(200), gv.DensityEncoder(time="sold")
    with pytest.warns(gv.GeovaneWarning, match="20 rows had no time"):
        features = encoder.fit_transform(X.assign(sold=X["sold"].where(X.index >= 20)))
    assert not features[:20].any()
    np.testing.assert_array_equal(features[20:], encoder.fit_transform(X[20:]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 3}, "needs time="),
        ({"gap": 3}, "needs time="),
        ({"time": "sould"}, "Did you mean 'sold'"),
        ({"time": "sold", "gap": "soon"}, "not a duration"),
        ({"time": "sold", "window": [7, "1 week"]}, "each once"),
        ({"time": "day", "gap": "3 days"}, "in their unit"),
        ({"time": "kind"}, "date"),
        ({"groups": "one"}, "has 1 group"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        gv.DensityEncoder(**options).fit(events(50).assign(one=1))


def test_weighted_cell_statistics():
    X, new = town(300), town(300) + 1e-5
    y, weights = smooth_field(X).to_numpy(), np.random.default_rng(0).integers(0, 4, 300)
    cell_of = gv.CellEncoder(level=5).fit(X).transform
    repeated = pd.Series(np.repeat(y, weights)).groupby(np.repeat(cell_of(X)[:, 0], weights))
    expected = repeated.mean().reindex(cell_of(new)[:, 0])
    features = gv.CellTargetEncoder(level=5, smooth=0).fit(X, y, weights).transform(new)[:, 0]
    np.testing.assert_allclose(features[expected.notna()], expected.dropna(), atol=1e-6)


def test_one_wild_target_changes_little():
    X = town(2300)
    y = np.exp(smooth_field(X, noise=0.3) / 2).to_numpy()
    right, wild = (
        gv.CellTargetEncoder().fit_transform(X, y * np.where(np.arange(2300) == 7, k, 1))[:, 0]
        for k in (1, 1000)
    )
    assert pd.Series(right).corr(pd.Series(wild), "spearman") > 0.99


def test_equal_neighbours_leave_no_rounding_noise():
    X = town(30).assign(height=np.random.default_rng(0).random(30) * 800).iloc[np.repeat(np.arange(30), 40)]
    features = gv.NeighborEncoder(10, ["height", "day"]).fit_transform(
        X.assign(day=np.tile(np.arange(40), 30))
    )
    assert not features[:, 11].any()
