"""The parts of a vectorizer that a table of points with a target doesn't have."""

import warnings

import geopandas
import numpy as np
import shapely

import geovane as gv
from tests.store.cases import HOMES, PRICE, case, surroundings
from tests.store.cases_rasters import terrain


@case
def vectorizer_parts():
    rows = np.arange(120)

    revisited = HOMES.iloc[rows % 40].assign(area=HOMES["area"].to_numpy())
    kinds = np.array(["flat", "house", *(f"kind {at}" for at in range(38))])[rows // 3]
    hosts = HOMES.iloc[rows // 12].assign(
        area=rows // 3 * 1.0, kind=np.array(["flat", "house", "hut"])[rows % 3]
    )
    noise = np.random.default_rng(0).normal(size=(2, 120))
    alike = gv.GeoVectorizer().fit(hosts, noise[0, rows // 3] + noise[1] / 10)
    assert "lookalike_estimate" in alike.get_feature_names_out()
    return [gv.GeoVectorizer(time="area").fit(revisited.assign(kind=kinds), PRICE.to_numpy()), alike]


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
