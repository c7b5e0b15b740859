"""Spatial folds beside what people write by hand."""

import numpy as np
import pyproj
from scipy.spatial import cKDTree
from scipy.stats import wasserstein_distance
from sklearn.cluster import KMeans
from sklearn.model_selection import GroupKFold

import geovane as gv
from benchmarks.harness import clustered, race

LOCAL = pyproj.Transformer.from_crs(4326, "+proj=aeqd +lat_0=48.2 +lon_0=16.4 +datum=WGS84", always_xy=True)


def project(places):
    return np.column_stack(LOCAL.transform(places["lon"], places["lat"]))


def by_hand(places, block, buffer=0):
    xy = project(places)
    squares = np.floor(xy / block).astype(np.int64) @ [1, 2**32]
    for train, test in GroupKFold(5).split(xy, groups=squares):
        if buffer:
            distances, _ = cKDTree(xy[test]).query(xy[train], distance_upper_bound=buffer, workers=-1)
            train = train[distances > buffer]
        yield train, test


def equally_balanced(ours, theirs):
    """The two grids have different origins, so the folds agree in size, not row by row."""
    for side, tolerance in ((0, 0.1), (1, 0.02)):
        sizes = [[len(split[side]) for split in splits] for splits in (ours, theirs)]
        np.testing.assert_allclose(*map(np.mean, sizes), rtol=tolerance)
    assert np.ptp([len(test) for _, test in ours]) < 0.05 * len(ours[0][1])


def mismatch(xy, wanted, splits):
    held_out = [cKDTree(xy[train]).query(xy[test], workers=-1)[0] for train, test in splits]
    return wasserstein_distance(np.concatenate(held_out), wanted)


def matched_by_k_means(xy, wanted):
    """The published method with its k-means option, and 20 clusterings where it tries 100."""
    axis, candidates = np.linalg.eigh(np.cov(xy.T))[1][:, -1], []
    for clusters in np.geomspace(5, len(xy) // 10, 20).astype(int):
        means = KMeans(clusters, random_state=0).fit(xy)
        fold = (np.argsort(np.argsort(means.cluster_centers_ @ axis)) % 5)[means.labels_]
        candidates.append([(np.flatnonzero(fold != one), np.flatnonzero(fold == one)) for one in range(5)])
    return min(candidates, key=lambda splits: mismatch(xy, wanted, splits))


def main():
    for n, buffer in [(1_000, 0), (1_000_000, 0), (300_000, 200)]:
        places = clustered(n)
        race(
            f"2 km blocks, {n:,} rows, buffer {buffer} m",
            lambda places=places, buffer=buffer: list(
                gv.SpatialKFold(block=2000, buffer=buffer).split(places)
            ),
            lambda places=places, buffer=buffer: list(by_hand(places, 2000, buffer)),
            equally_balanced,
            peer_name="pyproj + GroupKFold" + " + cKDTree" * bool(buffer),
        )

    places, like = clustered(10_000), clustered(5_000, seed=1)
    xy = project(places)
    wanted = cKDTree(xy).query(project(like))[0]

    def as_well_matched(ours, theirs):
        ours, theirs = mismatch(xy, wanted, ours), mismatch(xy, wanted, theirs)
        print(f"Wasserstein distance to the wanted distances: {ours:.0f} m, by k-means {theirs:.0f} m")
        assert ours < theirs + 0.1 * wanted.mean()

    race(
        "Matched folds, 10,000 rows",
        lambda: list(gv.SpatialKFold(like=like).split(places)),
        lambda: matched_by_k_means(xy, wanted),
        as_well_matched,
        peer_name="KMeans + cKDTree",
    )
