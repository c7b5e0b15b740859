"""One small saved object for each kind, and how its output is taken.

To cover a new kind, add a `@case` that returns a fitted object that holds it, here or in a `cases_*.py`
beside this file. Then run `python -m tests.store.make_fixtures`.
"""

import warnings
from importlib import import_module
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import shapely
from scipy import sparse
from sklearn import ensemble, linear_model, tree
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import geovane as gv
from tests.samples import smooth_field, town

FIXTURES = Path(__file__).parent / "fixtures"
CASES = {}


def case(make):
    CASES[make.__name__] = make
    return make


def all_cases():
    for path in sorted(Path(__file__).parent.glob("cases_*.py")):
        import_module(f"tests.store.{path.stem}")
    return CASES


def homes(n=120, seed=0):
    places, rng = town(n, seed=seed), np.random.default_rng(seed)
    return places.assign(area=rng.lognormal(4, 0.5, n).round(1), kind=rng.choice(["flat", "house"], n))


HOMES = homes()
PRICE = smooth_field(HOMES) + np.log(HOMES["area"])
GRADE = pd.cut(PRICE, 3, labels=["low", "mid", "top"]).astype(str)


def new_homes():
    """The input of every expected output. It is a file, so that it stays as it is."""
    return pl.read_csv(FIXTURES / "input.csv").to_pandas()


def surroundings():
    points = shapely.points(town(30)[["lon", "lat"]])
    shapes = [
        *points[:20],
        *shapely.buffer(points[20:26], 0.004, quad_segs=1),
        shapely.LineString(points[26:]),
    ]
    classes = ["shop"] * 12 + ["school"] * 8 + ["park"] * 6 + ["road"]
    return gv.Layer(geopandas.GeoSeries(shapes, crs=4326), classes, extent=(9, 59, 11, 61))


def output_of(obj, X):
    """What an object computes for X, as a dense array."""
    obj = import_module("tests.store.cases_rasters").with_terrain(obj)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gv.GeovaneWarning)
        if isinstance(obj, list):
            return np.column_stack([output_of(one, X) for one in obj])
        if isinstance(obj, gv.Layer):
            obj = gv.NearbyEncoder(obj).fit(X)
        if hasattr(obj, "split"):
            return np.concatenate([test for _, test in obj.split(X)])
        method = next(name for name in ("transform", "predict_proba", "predict") if hasattr(obj, name))
        result = getattr(obj, method)(X)
    result = result.toarray() if sparse.issparse(result) else np.asarray(result)
    return result.astype(str) if result.dtype == object else result


def _after_coordinates(model, y):
    return make_pipeline(gv.CoordinateEncoder(0), StandardScaler(), model).fit(HOMES, y)


@case
def union():
    return make_union(gv.CoordinateEncoder(2), gv.DensityEncoder((300, "1 km"))).fit(HOMES)


@case
def column_transformer():
    parts = [("near", gv.DensityEncoder(), ["lon", "lat"]), ("filled", SimpleImputer(), ["area"])]
    return ColumnTransformer([*parts, ("kind", "drop", "kind"), ("lat", "passthrough", slice(0, 1))]).fit(
        HOMES
    )


@case
def linear_models():
    names = "LinearRegression Ridge RidgeCV BayesianRidge Lasso ElasticNet HuberRegressor"
    models = [getattr(linear_model, name)() for name in names.split()]
    searches = linear_model.LassoCV, linear_model.ElasticNetCV
    models += [DummyRegressor(), *(search(alphas=[0.1, 1.0], cv=KFold(2)) for search in searches)]
    fitted = [_after_coordinates(model, PRICE) for model in models]
    return [*fitted, _after_coordinates(linear_model.LogisticRegression(), GRADE)]


@case
def tree_models():
    few = {"n_estimators": 2, "max_depth": 3, "random_state": 0}
    regressors = [
        tree.DecisionTreeRegressor(max_depth=3, random_state=0),
        ensemble.RandomForestRegressor(**few),
        ensemble.ExtraTreesRegressor(**few),
        ensemble.GradientBoostingRegressor(**few),
        ensemble.HistGradientBoostingRegressor(max_iter=2),
    ]
    classifiers = [
        tree.DecisionTreeClassifier(max_depth=3, random_state=0),
        ensemble.RandomForestClassifier(**few),
        ensemble.ExtraTreesClassifier(**few),
        ensemble.HistGradientBoostingClassifier(max_iter=2),
    ]
    return [_after_coordinates(one, PRICE) for one in regressors] + [
        _after_coordinates(one, GRADE) for one in classifiers
    ]


@case
def cell():
    return [gv.CellEncoder(system).fit(HOMES) for system in ("geohash", "h3", "s2")]


@case
def cell_target():
    every = ("mean", "median", "min", "max", "count")
    return [gv.CellTargetEncoder(stats=every).fit(HOMES, PRICE), gv.CellTargetEncoder("s2").fit(HOMES, GRADE)]


@case
def per_cell():
    inner = make_pipeline(gv.CoordinateEncoder(0), linear_model.Ridge())
    return gv.PerCellRegressor(inner, min_rows=30).fit(HOMES, PRICE)


@case
def folds():
    return gv.SpatialKFold(2, block="1 km")


@case
def fourier():
    return [
        gv.FourierEncoder(kind).fit(HOMES) for kind in ("grid", "theory", "sphere", "harmonics", "random")
    ]


@case
def mpp():
    references = geopandas.GeoSeries(shapely.points(town(5)[["lon", "lat"]]), crs=4326)
    settings = [
        {"resolution": "2 km"},
        {"resolution": "1 km", "sparse": True},
        {"references": references},
        {"normalize": ("position", "size"), "resolution": 1},
    ]
    return [gv.MPPEncoder(**one).fit(HOMES) for one in settings]


@case
def div():
    return gv.DIVEncoder(resolution="2 km").fit(HOMES)


@case
def gps2vec():
    return gv.GPS2VecEncoder().fit(HOMES)


@case
def layer():
    return surroundings()


@case
def context():
    layer = surroundings()
    return make_union(
        gv.GSCMEncoder(layer), gv.NearbyEncoder(layer), gv.ChannelEncoder(layer, pixel=500)
    ).fit(HOMES)
