import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

import geovane as gv
from geovane._core.inputs.target import Target
from geovane.validation.cross_validation import fit_and_predict, out_of_fold, run_folds
from geovane.validation.splits import read_splits, view_of
from tests.samples import smooth_field, town

SHUFFLED = KFold(3, shuffle=True, random_state=0)


def test_agrees_with_scikit_learn_with_a_buffer_and_weights():
    X, cv, weights = town(200), gv.SpatialKFold(3, buffer=300), np.arange(200) % 3
    y, steps = smooth_field(X), []
    work = fit_and_predict(Ridge(1e-6), X, y, sample_weight=weights)
    result = out_of_fold(work, list(cv.split(X)), 200, progress=lambda *step: steps.append(step))
    expected = cross_val_predict(Ridge(1e-6), X, y, cv=cv, params={"sample_weight": weights})
    np.testing.assert_allclose(result.predictions, expected)
    np.testing.assert_array_equal(result.fold, cv.assign(X).fold)
    assert steps == [(1, 3), (2, 3), (3, 3)]


def test_untested_rows_are_missing_and_unseen_classes_have_no_probability():
    y = np.array([*"b" * 10, *"bc" * 5, *"abc" * 6, *"ab"])
    work = fit_and_predict(LogisticRegression(), town(40), y, np.array([*"abc"]))
    result = out_of_fold(work, list(TimeSeriesSplit(3).split(y)), 40)
    assert result.tested.tolist() == [False] * 10 + [True] * 30
    assert np.isnan(result.predictions[:10]).all()
    assert (result.predictions[10:20] == [0, 1, 0]).all()
    assert ((result.predictions[20:30] > 0) == [False, True, True]).all()


def test_rows_are_counted_once():
    X = town(90)
    X.iloc[:7] = np.nan
    work = fit_and_predict(make_pipeline(gv.CoordinateEncoder(), SimpleImputer(), Ridge()), X, np.arange(90))
    with pytest.warns(gv.GeovaneWarning, match="7 rows had no location") as caught:
        run_folds(work, list(SHUFFLED.split(X)))
    assert len(caught) == 1


@pytest.mark.parametrize("cv", [3, SHUFFLED, KFold(3), gv.SpatialKFold(3), ShuffleSplit(3, random_state=0)])
def test_copies_never_straddle(cv):
    original = np.random.default_rng(0).permutation(np.tile(np.arange(150), 4))
    X, y = town(150).iloc[original], np.random.default_rng(1).normal(size=150)[original]
    for train, test in read_splits(cv, X, y, view_of(X, Target(y, None))):
        assert len(train) > 100
        assert not set(original[train]) & set(original[test])


@pytest.mark.filterwarnings("ignore:.*most of their group")
@pytest.mark.parametrize("cv", [3, SHUFFLED, KFold(3), GroupKFold(3), gv.SpatialKFold(3)])
def test_groups_share_a_fold_under_any_splitter(cv):
    X = town(300).assign(agent=np.arange(300) % 30)
    splits = read_splits(cv, X, None, view_of(X, Target(np.arange(300.0), None), groups="agent"))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(300))
    for train, test in splits:
        assert len(train) > 100 and len(test) > 30
        assert not set(X["agent"][train]) & set(X["agent"][test])


def test_rows_never_change_sides_in_time():
    original = np.r_[np.arange(80), np.arange(40, 70), np.arange(80, 140), np.arange(90, 120)]
    X, y = town(140).iloc[original], np.random.default_rng(1).normal(size=140)[original]
    for train, test in read_splits(TimeSeriesSplit(3), X, y, view_of(X, Target(y, None))):
        assert train.max() < test.min()
        assert not set(original[train]) & set(original[test])


def test_local_groups_keep_their_blocks_whole():
    X, cv = town(1000), gv.SpatialKFold()
    block = cv.assign(X).group
    groups = pd.Series(block // 2).where(np.arange(1000) % 2 == 0)
    fold = pd.Series(cv.assign(X, groups).fold)
    assert fold.groupby(groups).nunique().max() == fold.groupby(block).nunique().max() == 1
    assert fold.value_counts().min() > 150


def test_roaming_groups_stay_whole_and_their_strays_are_counted():
    X, groups = town(1000), np.arange(1000) % 5
    with pytest.warns(gv.GeovaneWarning, match="other blocks than most of their group"):
        folds = gv.SpatialKFold().assign(X, groups)
    assert sorted(folds.fold[:5]) == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(folds.fold, folds.fold[groups])
    np.testing.assert_array_equal(folds.strays, folds.fold != gv.SpatialKFold().assign(X).fold)
