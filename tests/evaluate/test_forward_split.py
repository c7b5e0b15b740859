import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GridSearchCV

from geovane import ForwardSplit, GeovaneWarning, SpatialKFold
from tests.samples import town


def dated(dates, n=600):
    return town(n).assign(sold=np.random.default_rng(0).permutation(np.resize(dates, n)))


DAILY = pd.date_range("2020-01-01", periods=200)


@given(st.lists(st.integers(0, 30), min_size=4).filter(lambda days: len(set(days)) > 3), st.integers(0, 3))
def test_each_period_follows_all_earlier_rows(days, gap):
    days = np.array([-9, *days, -9, *[-9] * len(days)])
    splits = list(ForwardSplit(3, "day", gap=gap).split({"day": days}))
    for train, test in splits:
        np.testing.assert_array_equal(train, np.flatnonzero(days < days[test].min() - gap))
        np.testing.assert_array_equal(test, np.flatnonzero(np.isin(days, days[test])))
    tested = np.concatenate([test for _, test in splits])
    assert len(splits) == 3
    assert sorted(tested) == np.flatnonzero(days >= days[tested].min()).tolist()


@pytest.mark.parametrize("spell", [lambda d: d, lambda d: d.strftime("%d/%m/%Y"), lambda d: d.date])
def test_finds_the_dates_and_cuts_them_evenly(make_table, spell):
    X = make_table(dated(spell(DAILY)).to_dict("list"))
    assert [(len(train), len(test)) for train, test in ForwardSplit().split(X)] == [
        (150, 150),
        (300, 150),
        (450, 150),
    ]


@pytest.mark.parametrize("horizon", [None, "1 year"])
def test_seasons_stay_whole(horizon):
    lengths = {2007: 130, 2009: 80, 2011: 70, 2013: 85}
    X = dated(np.concatenate([pd.date_range(f"{y}-06-01", periods=n) for y, n in lengths.items()]), 730)
    years = X["sold"].dt.year
    tests = [test.tolist() for _, test in ForwardSplit(horizon=horizon).split(X)]
    assert tests == [np.flatnonzero(years == year).tolist() for year in (2009, 2011, 2013)]


def test_a_year_holds_twelve_monthly_dates():
    X = dated(pd.date_range("2017-01-01", "2023-12-01", freq="MS"))
    years = [set(X["sold"].dt.year[test]) for _, test in ForwardSplit(horizon="1 year").split(X)]
    assert years == [{2021}, {2022}, {2023}]


def test_rows_with_no_date_are_left_out_and_counted():
    X = dated(DAILY)
    X.loc[:6, "sold"] = pd.NaT
    with pytest.warns(GeovaneWarning, match="7 rows had no time"):
        assert min(min(*train, *test) for train, test in ForwardSplit().split(X)) == 7


def test_new_areas_in_the_future():
    X, areas = dated(DAILY), SpatialKFold(4)
    block, cv = areas.assign(X).group, ForwardSplit(2, areas=areas)
    splits = list(cv.split(X))
    for train, test in splits:
        assert X["sold"][train].max() < X["sold"][test].min()
        assert not set(block[train]) & set(block[test])
    assert sum(len(test) for _, test in splits) == sum(len(test) for _, test in ForwardSplit(2).split(X))
    assert GridSearchCV(DummyRegressor(), {}, cv=cv).fit(X, X["lat"]).n_splits_ == 8


def test_groups_that_last_are_shared_out_and_new_ones_are_all_tested():
    X = dated(DAILY)
    agent = np.where(X["sold"] > DAILY[180], 99, np.arange(600) % 12)
    for train, test in ForwardSplit().split(X, groups=agent):
        assert X["sold"][train].max() < X["sold"][test].min()
        assert not set(agent[train]) & set(agent[test])
        assert len(set(agent[train])) == 8
    assert set(np.flatnonzero(agent == 99)) <= set(test)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (town(), {}, "no column of dates"),
        (dated(DAILY).assign(listed=DAILY[0]), {}, "'sold', 'listed'. Name one"),
        (dated(DAILY[:3]), {}, "needs 4 different times"),
        (dated(DAILY), {"horizon": "70 days"}, "shorter horizon"),
        (dated(DAILY), {"horizon": 0}, "above 0"),
        (dated(DAILY), {"gap": "1 year"}, "no rows to train on"),
        (dated(DAILY), {"areas": 5}, "must be a SpatialKFold"),
    ],
)
def test_bad_settings_say_the_way_out(X, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        list(ForwardSplit(**options).split(X))
