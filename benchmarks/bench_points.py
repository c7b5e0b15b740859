"""The encoders of points beside the fastest ways to write them by hand."""

from functools import partial

import numpy as np
import polars as pl
import polars_h3
import polars_hash
import pyproj
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

import geovane as gv
from benchmarks.harness import best_time, clustered, in_new_process, race


def geocentric(places):
    """Points on the WGS 84 ellipsoid, where short straight lines are ground distances."""
    lon, lat = np.radians(np.asarray(places["lon"])), np.radians(np.asarray(places["lat"]))
    normal = 6378137 / np.sqrt(1 - 0.00669437999014 * np.sin(lat) ** 2)
    outward = normal * np.cos(lat)
    return np.column_stack(
        [outward * np.cos(lon), outward * np.sin(lon), normal * 0.99330562000986 * np.sin(lat)]
    )


def tree_density(places, radius=500):
    xyz = geocentric(places)
    return cKDTree(xyz).query_ball_point(xyz, radius, return_length=True, workers=-1) - 1


def tree_nearest(places, k=10):
    xyz = geocentric(places)
    return cKDTree(xyz).query(xyz, k + 1, workers=-1)[0][:, 1:]


def local_axes(places):
    lon, lat = np.asarray(places["lon"]), np.asarray(places["lat"])
    east, north = pyproj.Proj(proj="aeqd", lon_0=np.median(lon), lat_0=np.median(lat))(lon, lat)
    bearings = np.radians([18, 36, 54, 72, 108, 126, 144, 162])
    turned = np.column_stack([east, north]) @ [np.sin(bearings), np.cos(bearings)]
    return np.column_stack([lon, lat, east, north, turned])


def same_axes(ours, theirs):
    """The two maps' origins differ a little."""
    np.testing.assert_allclose(ours - ours[0], theirs - theirs[0], atol=1e-3 * np.ptp(theirs))


def geohashes(places, level=6):
    pairs = pl.struct(latitude="lat", longitude="lon")
    return places.select(polars_hash.GeoHashingNameSpace(pairs).from_coords(level)).to_series()


def hexagons(places, level=8):
    return places.select(polars_h3.latlng_to_cell("lat", "lon", level, return_dtype=pl.String)).to_series()


def cell_means(places, y):
    encoder = TargetEncoder(target_type="continuous", cv=KFold(5, shuffle=True, random_state=0))
    return encoder.fit_transform(geohashes(places).to_frame(), y)


def same_counts(ours, theirs):
    """A pair within a rounding error of the radius may fall on either side."""
    assert np.abs(np.ravel(ours) - theirs).max() <= 1
    assert np.mean(np.ravel(ours) != theirs) < 1e-3


def same_distances(ours, theirs):
    chords = 2 * 6371008.8 * np.sin(np.asarray(ours, float) / (2 * 6371008.8))
    # We count two points within 11 cm of each other as one place.
    assert np.isclose(chords, theirs, rtol=1e-5, atol=1e-6).all(axis=1).mean() > 0.995


def same_text(ours, theirs):
    assert np.array_equal(np.ravel(ours), theirs.to_numpy())


def as_predictive(y):
    """Each side deals its own folds and learns its own shrinkage, so the means agree in their error."""

    def check(ours, theirs):
        assert np.std(np.ravel(ours) - y) < 1.02 * np.std(np.ravel(theirs) - y)

    return check


def prices(places):
    wave = np.sin(np.asarray(places["lon"]) * 50) + np.cos(np.asarray(places["lat"]) * 70)
    return wave + np.random.default_rng(0).normal(0, 0.5, len(wave))


def density():
    for n, target in [(14_000, 3), (300_000, 40), (1_000_000, 40)]:
        places = clustered(n)
        in_order = places.iloc[cKDTree(places).indices]
        for name, theirs, goal in [("", places, target), (", peer's pre-sorted", in_order, min(target, 6))]:
            race(
                f"Density, {n:,} points{name}",
                lambda places=places: gv.DensityEncoder().fit_transform(places),
                lambda theirs=theirs: tree_density(theirs),
                lambda ours, counts, theirs=theirs: same_counts(ours[theirs.index], counts),
                goal,
                "cKDTree",
            )


def tree_counts_in_window(events, radius=500, days=30):
    """The fastest filter that we found: each month's events meet only their own and the month before's."""
    xyz, day, counts = geocentric(events), events["day"].to_numpy(), np.zeros(len(events), np.int64)
    for start in range(0, day.max() + 1, days):
        asking, seen = (
            np.flatnonzero((day >= first) & (day < start + days)) for first in (start, start - days)
        )
        pairs = cKDTree(xyz[asking]).sparse_distance_matrix(cKDTree(xyz[seen]), radius, output_type="ndarray")
        age = day[asking][pairs["i"]] - day[seen][pairs["j"]]
        counts[asking] = np.bincount(pairs["i"][(age > 0) & (age <= days)], minlength=len(asking))
    return counts


def windows():
    events = clustered(1_000_000).assign(day=np.random.default_rng(0).integers(0, 3 * 365, 1_000_000))
    race(
        "Events within 500 m and 30 days, 1,000,000",
        lambda: gv.DensityEncoder(time="day", window=30).fit_transform(events),
        lambda: tree_counts_in_window(events),
        same_counts,
        15,
        "cKDTree",
    )


def gaussian():
    times = []
    for n in (8_000, 80_000):
        town = np.random.default_rng(0).uniform(0, 3000, (n, 2))
        encoder = gv.DensityEncoder(500, "gaussian", crs="planar")
        encoder.fit_transform(town)
        sums, seconds = best_time(partial(encoder.fit_transform, town))
        squared = cdist(town[:300], town, "sqeuclidean") / 500**2
        np.testing.assert_allclose(
            sums[:300, 0], (np.exp(-squared / 2) * (squared <= 16)).sum(axis=1) - 1, 1e-3
        )
        times.append(seconds)
    print(
        f"Gaussian density, 80,000 rows in 3 km: {times[1] * 1e3:.0f} ms, "
        f"{times[1] / times[0]:.1f} times as long as 8,000 (target 20)"
    )


def nearest():
    for n in (14_000, 1_000_000):
        places = clustered(n)
        race(
            f"10 nearest neighbours, {n:,} points",
            lambda places=places: gv.NeighborEncoder().fit_transform(places),
            lambda places=places: tree_nearest(places),
            same_distances,
            3,
            "cKDTree",
        )


def cells():
    places = pl.from_pandas(clustered(1_000_000))
    geohash, h3 = (gv.CellEncoder(system).set_output(transform="polars") for system in ("geohash", "h3"))
    y, means = prices(places), gv.CellTargetEncoder(level=6)
    for name, ours, peer, check, target, peer_name in [
        ("Geohash text", geohash, geohashes, same_text, 8, "polars-hash"),
        ("H3 text", h3, hexagons, same_text, 1, "polars-h3"),
        ("Cell means", means, lambda X: cell_means(X, y), as_predictive(y), 5, "polars-hash + TargetEncoder"),
    ]:
        jobs = lambda ours=ours: ours.fit_transform(places, y), lambda peer=peer: peer(places)
        race(f"{name}, 1,000,000 points", *jobs, check, target, peer_name)


def homes(n):
    """A table with six other columns, and its prices."""
    table, rng = clustered(n), np.random.default_rng(1)
    y = prices(table)
    for column in range(6):
        table[f"column_{column}"] = values = rng.lognormal(0, 0.6, n)
        y += np.log(values) / (column + 1)
    return table, y


def memory():
    for name, job, limit in [
        ("Density, 10,000,000 points", "gv.DensityEncoder().fit_transform(clustered(10_000_000))", 4),
        ("GeoVectorizer, 1,000,000 rows", "gv.GeoVectorizer().fit_transform(*homes(1_000_000))", 3),
    ]:
        seconds, peak = in_new_process("-c", f"from benchmarks.bench_points import *; {job}")
        print(
            f"{name:<52} {seconds:>10.1f} s from start to exit, {peak:.2f} GB (target {limit} GB)", flush=True
        )


def vectorizer():
    for n in (100_000, 1_000_000):
        (table, y), encoder = homes(n), gv.GeoVectorizer()
        fitting = best_time(partial(encoder.fit_transform, table, y), budget=3)[1]
        one_row = best_time(partial(encoder.transform, table[:1] + 1e-3), most=50)[1]
        print(f"GeoVectorizer, {n:,} rows: {fitting:.1f} s; then one new row, {one_row * 1e3:.1f} ms")


def main():
    density()
    windows()
    gaussian()
    nearest()
    cells()
    vectorizer()
    memory()
