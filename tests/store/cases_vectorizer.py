"""The parts of a vectorizer that a table of points with a target doesn't have."""

import warnings

import geopandas
import numpy as np
import shapely

import geovane as gv
from tests.store.cases import HOMES, PRICE, case, surroundings
from tests.store.cases_rasters import terrain


@case
def vectorizer_in_time():
    rows = np.arange(120)
    kinds = np.array(["flat", "house", *(f"kind {at}" for at in range(38))])[rows // 3]
    X = HOMES.iloc[rows % 40].assign(area=HOMES["area"].to_numpy(), kind=kinds)
    return gv.GeoVectorizer(time="area").fit(X, PRICE.to_numpy())


@case
def vectorizer_with_lookalikes():
    rng, host = np.random.default_rng(0), np.arange(360) // 6
    X = HOMES[["lat", "lon"]].iloc[host // 4] + rng.normal(0, 0.001, (360, 2))
    X = X.assign(area=host + 30.0, kind=rng.choice(["flat", "house", "hut"], 360))
    fitted = gv.GeoVectorizer().fit(X, rng.normal(size=60)[host] + rng.normal(0, 0.1, 360))
    assert "lookalike_estimate" in fitted.get_feature_names_out()
    return fitted


@case
def vectorizer_of_codes():
    rng, code = np.random.default_rng(0), np.arange(240) % 20
    X = HOMES[["lat", "lon"]].iloc[np.arange(240) // 2].assign(area=code + 50.0)
    fitted = gv.GeoVectorizer(use_location=False).fit(X, rng.normal(size=20)[code] + rng.normal(0, 0.1, 240))
    assert "area_effect" in fitted.get_feature_names_out()
    return fitted


@case
def vectorizer_of_shapes():
    points = shapely.points(HOMES[["lon", "lat"]][:12])
    shapes = [
        geopandas.GeoSeries(shapely.buffer(points, np.arange(1, 13) * size, quad_segs=1), crs=4326)
        for size in (1e-4, 2e-4)
    ]
    shapes[1][0] = None
    X = geopandas.GeoDataFrame({"lot": shapes[0], "block": shapes[1]}, geometry="lot")
    with warnings.catch_warnings(action="ignore", category=gv.GeovaneWarning):
        return gv.GeoVectorizer(
            [surroundings().select("park"), terrain().select("height")], location=[["lot"], ["block"]]
        ).fit(X)
