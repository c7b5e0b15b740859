"""GeoVectorizer on rasters, and on rows that are shapes."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

import geovane as gv
from tests.samples import town
from tests.store.cases import surroundings


def footprints(n=80, seed=0):
    centres = geopandas.GeoSeries(shapely.points(town(n, seed=seed)[["lon", "lat"]]), crs=4326).to_crs(25832)
    sides = np.random.default_rng(seed).uniform(20, 900, (2, n))
    return geopandas.GeoDataFrame(
        geometry=shapely.box(centres.x, centres.y, centres.x + sides[0], centres.y + sides[1]), crs=25832
    )


def test_shapes_get_their_measures_form_and_contents():
    X, layer = footprints(), surroundings()
    features = gv.GeoVectorizer(layer).fit_transform(X, np.random.default_rng(0).normal(size=80))
    np.testing.assert_allclose(features["area"], X.area, rtol=2e-3)
    inside = gv.OverlayEncoder(layer).set_output(transform="pandas").fit_transform(X)
    np.testing.assert_array_equal(features["park_share"], inside["park_share"])
    assert {"log_area", "elongation", "form_0", "shop_distance", "kriging_trend"} < set(features)
    assert "holes" not in features
    assert not features.isna().any(axis=None)


def test_two_shapes_of_a_row_get_their_gap():
    X = footprints().rename_geometry("home").assign(work=footprints(seed=1).geometry)
    features = gv.GeoVectorizer(location=[["home"], ["work"]]).fit_transform(X)
    np.testing.assert_allclose(
        features.filter(regex="_gap$").squeeze(), X["home"].distance(X["work"]), rtol=2e-3
    )


def test_a_rasters_bands_are_features_and_covariates(tmp_path):
    rng, header = np.random.default_rng(0), "ncols 40\nnrows 40\nxllcorner 0\nyllcorner 0\ncellsize 1"
    heights = rng.integers(100, size=(40, 40))
    rasters = []
    for year, pixels in enumerate([heights, heights + 1]):
        (tmp_path / str(year)).mkdir()
        np.savetxt(path := tmp_path / str(year) / "height.asc", pixels, "%d", header=header, comments="")
        rasters.append(gv.read_raster(path, crs="planar"))
    X = pd.DataFrame(rng.uniform(0, 40, (200, 2)), columns=["x", "y"])
    height = heights[39 - X["y"].astype(int), X["x"].astype(int)]
    y = height + rng.normal(size=200)
    encoder = gv.GeoVectorizer(rasters[0], crs="planar")
    features = encoder.fit_transform(X, y)
    np.testing.assert_array_equal(features["height"], height)
    assert np.corrcoef(features["kriging_estimate"], y)[0, 1] > 0.99
    np.testing.assert_array_equal(encoder.set_params(layers=rasters[1]).transform(X)["height"], height + 1)
    with pytest.warns(gv.GeovaneWarning, match="off a raster"):
        assert not encoder.transform(X[:1] + 100).isna().any(axis=None)
