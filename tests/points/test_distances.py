"""Densities, neighbours and coordinates against pyproj's geodesics."""

import numpy as np
import pandas as pd
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

import geovane as gv
from tests.samples import town

GEOD = pyproj.Geod(ellps="WGS84")


def geodesics(a, b):
    lon, lat = (
        np.broadcast_arrays(a[axis].to_numpy()[:, None], b[axis].to_numpy()) for axis in ("lon", "lat")
    )
    return GEOD.inv(lon[0], lat[0], lon[1], lat[1])[2]


def around(lon, lat, reach, n, seed):
    rng = np.random.default_rng(seed)
    lons, lats, _ = GEOD.fwd([lon] * n, [lat] * n, rng.uniform(0, 360, n), reach * np.sqrt(rng.random(n)))
    return pd.DataFrame({"lat": lats, "lon": lons})


regions = st.builds(
    lambda lon, lat, reach, seed: (
        around(lon, lat, reach, 150, seed),
        around(lon, lat, reach, 40, seed + 1),
        reach,
    ),
    st.sampled_from([-180, 10, 179.99]),
    st.sampled_from([-90, -17, 1, 60, 89.99]),
    st.sampled_from([30.0, 2000.0, 500_000.0]),
    st.integers(0, 1000),
)


@given(regions, st.floats(0.01, 2))
def test_counts_agree_with_geodesics(region, share):
    fitted, new, reach = region
    new = new[geodesics(new, fitted).min(axis=1) > 0.3]  # Nearer ones may be taken for a fitted row.
    radius = reach * share
    encoder = gv.DensityEncoder(radius)
    for counts, distances, own in [
        (encoder.fit_transform(fitted), geodesics(fitted, fitted), 1),
        (encoder.transform(new), geodesics(new, fitted), 0),
    ]:
        least, most = ((distances <= radius * slack).sum(axis=1) - own for slack in (1 - 1e-4, 1 + 1e-4))
        assert ((least <= counts[:, 0]) & (counts[:, 0] <= most)).all()


@given(regions)
def test_nearest_distances_agree_with_geodesics(region):
    fitted, _, _ = region
    fitted = fitted[np.sort(geodesics(fitted, fitted))[:, 1] > 0.2]  # Nearer ones may be one place.
    expected = np.sort(geodesics(fitted, fitted))[:, 1:6]
    np.testing.assert_allclose(gv.NeighborEncoder(5).fit_transform(fitted), expected, rtol=1e-4, atol=0.006)


def test_gaussian_density_is_the_sum_of_its_weights():
    homes = town(400)
    distances = geodesics(homes, homes)
    expected = (np.exp(-0.5 * (distances / 250) ** 2) * (distances <= 1000)).sum(axis=1) - 1
    features = gv.DensityEncoder(250, "gaussian").fit_transform(homes)
    np.testing.assert_allclose(features[:, 0], expected, rtol=1e-5, atol=1e-5)


def test_the_edge_counts():
    lattice = np.indices((9, 9)).reshape(2, -1).T * 0.1
    assert gv.DensityEncoder(0.1, crs="planar").fit_transform(lattice)[40, 0] == 4


def test_a_lone_row_has_density_0_in_training_or_new():
    lone = pd.DataFrame({"lat": [60.0], "lon": [10.0]})
    encoder = gv.DensityEncoder()
    assert encoder.fit_transform(lone) == encoder.transform(lone) == encoder.transform(lone + 1) == 0


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_large_uneven_table_agrees_with_scipy(n_jobs):
    rng = np.random.default_rng(0)
    xy = np.vstack([rng.normal(0, 900, (33_000, 2)), np.full((3000, 2), 7.0), rng.normal(0, 1e7, (50, 2))])
    xy, tree = rng.permutation(xy), cKDTree(xy)
    counts = gv.DensityEncoder(60, crs="planar", n_jobs=n_jobs).fit_transform(xy)
    np.testing.assert_array_equal(counts[:, 0], tree.query_ball_point(xy, 60, return_length=True) - 1)
    distances = gv.NeighborEncoder(4, crs="planar", n_jobs=n_jobs).fit_transform(xy)
    np.testing.assert_allclose(distances, cKDTree(np.unique(xy, axis=0)).query(xy, 5)[0][:, 1:], rtol=1e-6)


def test_neighbours_means_leave_out_the_row_and_gaps():
    homes = town(200).assign(area=np.random.default_rng(1).uniform(50, 200, 200))
    homes.loc[::7, "area"] = np.nan
    nearest = np.argsort(geodesics(homes, homes))[:, 1:7]
    means = np.nanmean(homes["area"].to_numpy()[nearest], axis=1)
    features = gv.NeighborEncoder(6, "area").set_output(transform="pandas").fit_transform(homes)
    np.testing.assert_allclose(features["neighbor_mean_area"], means, rtol=1e-6)
    np.testing.assert_allclose(features["neighbor_difference_area"], homes["area"] - means, atol=1e-4)


def test_flats_at_one_address_are_each_others_neighbours():
    flats = pd.DataFrame({"lat": 60.0, "lon": 10.0, "area": [40, 60, 110]})
    features = gv.NeighborEncoder(3, "area").fit_transform(flats)
    np.testing.assert_array_equal(features[:, :4], [[0, 0, np.nan, mean] for mean in (85, 75, 50)])


def test_neighbours_under_cv_come_from_other_folds():
    homes, cv = town(200), gv.SpatialKFold(3, block=1000)
    encoder = gv.NeighborEncoder(1, cv=cv)
    features = encoder.fit_transform(homes)
    for train, test in cv.split(homes):
        expected = geodesics(homes.iloc[test], homes.iloc[train]).min(axis=1)
        np.testing.assert_allclose(features[test, 0], expected, rtol=1e-5)
    np.testing.assert_array_equal(encoder.transform(homes), features)


@given(regions)
def test_local_metres_keep_distance_and_bearing_from_the_centre(region):
    places, _, reach = region
    encoder = gv.CoordinateEncoder(2).set_output(transform="pandas")
    features, centre = encoder.fit_transform(places), encoder.frame_
    oracle = pyproj.Proj(proj="aeqd", lon_0=centre.x, lat_0=centre.y, ellps="WGS84")
    east, north = oracle(places["lon"], places["lat"])
    expected = np.column_stack([east, north, (east + north) / 2**0.5, (east - north) / 2**0.5])
    np.testing.assert_allclose(features.iloc[:, 2:6], expected, atol=1e-4 * reach)


def test_only_wide_data_gets_the_unit_sphere():
    globe = around(0, 0, 19e6, 200, 0)
    features = gv.CoordinateEncoder().set_output(transform="pandas").fit_transform(globe)
    np.testing.assert_allclose(np.linalg.norm(features.filter(like="sphere"), axis=1), 1)
    np.testing.assert_allclose(features["sphere_z"], np.sin(np.radians(globe["lat"])))
    assert "sphere_z" not in gv.CoordinateEncoder().fit(town()).get_feature_names_out()


@pytest.mark.parametrize("spread", [[5, 60, 150], [400], [0]], ids=["clumps", "town", "piles"])
def test_dense_gaussian_densities_are_within_a_thousandth(spread):
    rng, n = np.random.default_rng(0), 30_000
    xy = rng.uniform(0, 3000, (40, 2))[rng.integers(40, size=n)] + rng.normal(size=(n, 2)) * rng.choice(
        spread, (n, 1)
    )
    new = rng.uniform(-2500, 5500, (300, 2))
    squared = cdist(new, xy, "sqeuclidean") / 500**2
    encoder = gv.DensityEncoder(500, "gaussian", crs="planar").fit(xy)
    features = encoder.transform(new)
    np.testing.assert_allclose(
        features[:, 0], (np.exp(-squared / 2) * (squared <= 16)).sum(axis=1), 1e-3, 1e-6
    )
    np.testing.assert_array_equal(encoder.transform(new[::7]), features[::7])
