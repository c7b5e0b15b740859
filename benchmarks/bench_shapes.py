"""Multi-Point Proximity beside geo-encodings and shapely, from shapely objects to a matrix.

`python -m benchmarks.bench_shapes [dense large sparse others letters assembly]` runs only the named parts.
"""

import re
import sys
from unittest.mock import MagicMock

import geopandas
import numba
import numpy as np
import shapely
from scipy import sparse
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC

import geovane as gv
from benchmarks.harness import best_time, clustered, data_file, race
from geovane._kernels.proximity import sweep_rows


def geo_encodings():
    """The package imports plotly, which it doesn't declare and its encoders don't use."""
    for name in ("plotly", "plotly.graph_objects"):
        sys.modules.setdefault(name, MagicMock())
    import geo_encodings

    return geo_encodings


def close(ours, theirs):
    assert abs(ours - theirs).max() < 1e-5


def footprints(n, side, seed=0):
    """Rectangles of 8 to 30 m, turned at random, in a square."""
    rng = np.random.default_rng(seed)
    corners = np.array([-1, 1, 1, -1]) * rng.uniform(4, 15, (n, 1)) + np.array(
        [-1j, -1j, 1j, 1j]
    ) * rng.uniform(4, 15, (n, 1))
    corners = corners * np.exp(1j * rng.uniform(0, 7, (n, 1))) + rng.uniform(0, side, (n, 2)) @ [[1], [1j]]
    return shapely.polygons(np.stack([corners.real, corners.imag], axis=-1))


def rings(n, vertices, seed=0):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    radii = 300 + 60 * np.sin(angles * rng.integers(3, 9, (n, 1))) + rng.normal(0, 1, (n, vertices))
    return shapely.polygons(
        np.stack([radii * np.cos(angles), radii * np.sin(angles)], -1) + rng.uniform(0, 400, (n, 1, 2))
    )


def fitted(shapes):
    """A grid of about 400 points at whole coordinates, which geo-encodings' rounding leaves alone."""
    step = np.ceil(gv.MPPEncoder(crs="planar").fit(shapes).resolution_)
    return gv.MPPEncoder(np.round(shapely.total_bounds(shapes)), step).fit(shapes)


def broadcast(shapes, encoder, prepared=False):
    points = encoder.references_.to_numpy()

    def job():
        if prepared:
            shapely.prepare(shapes)
        distances = shapely.distance(shapes[:, None], points)
        shapely.destroy_prepared(shapes)
        return np.exp(-distances / encoder.resolution_)

    return job


def against_shapely(name, shapes, target):
    encoder = fitted(shapes)
    peers = [broadcast(shapes, encoder, prepared) for prepared in (False, True)]
    peer = min(peers, key=lambda job: best_time(job, most=1)[1])
    race(name, lambda: encoder.transform(shapes), peer, close, target, "shapely")
    return encoder


def dense():
    malta = gv.read_osm(data_file("landcover/malta-2018.osm.pbf"), ["building", "highway"])

    def on_malta(name):
        shapes = malta.select(name).to_geodataframe().geometry
        return shapes[shapes.geom_type != "Point"].sample(3000, random_state=0).to_crs(32633).to_numpy()

    letters = geopandas.read_parquet(data_file("shapes/building_letters.parquet")).geometry.to_numpy()
    for name, shapes in {
        "2,505 letter-shaped footprints": letters[::2],
        "3,000 buildings on Malta": on_malta("building"),
        "3,000 roads on Malta": on_malta("highway"),
        "3,000 made-up footprints": footprints(3000, 2000),
    }.items():
        encoder = against_shapely(name, shapes, 50)
        peer = geo_encodings().MPPEncoder(encoder.region, encoder.resolution)
        race(
            "  the first 1,000",
            lambda encoder=encoder, shapes=shapes: encoder.transform(shapes[:1000]),
            lambda peer=peer, shapes=shapes: np.array(
                [peer.encode(shape).values() for shape in shapes[:1000]]
            ),
            close,
            300,
            "geo-encodings",
        )
    against_shapely("10,000 points", shapely.centroid(footprints(10_000, 2000)), 15)


def large():
    boroughs = geopandas.read_file(data_file("shapes/nybb_16a.zip")).geometry.to_numpy()
    against_shapely("5 boroughs, 76,000 vertices", boroughs, 50)
    against_shapely("40 made-up rings of 2,000 vertices", rings(40, 2000), 50)
    against_shapely("4 made-up rings of 30,000 vertices", rings(4, 30_000), 50)


def sparse_output(n=1_000_000):
    """The peer must hold each grid point as an object, so it gets a grid of a million."""
    shapes = footprints(n, 100_000)
    encoder = gv.MPPEncoder((0, 0, 99_900, 99_900), 100, sparse=True).fit(shapes)
    points = encoder.references_.to_numpy()
    tree = shapely.STRtree(points)

    def batch(some):
        rows, columns = tree.query(some, predicate="dwithin", distance=100 * np.log(100))
        values = np.exp(-shapely.distance(some[rows], points[columns]) / 100).astype(np.float32)
        return sparse.csr_matrix((values, (rows, columns)), shape=(len(some), len(points)))

    def peer():
        return sparse.vstack([batch(some) for some in np.array_split(shapes, 20)])

    def close_above_floor(ours, theirs):
        gaps = abs(ours - theirs).data
        on_floor = abs(gaps - 0.01) < 1e-6
        assert gaps[~on_floor].max() < 1e-5 and on_floor.sum() < n / 100

    race(
        f"Sparse, {n:,} footprints", lambda: encoder.transform(shapes), peer, close_above_floor, 20, "STRtree"
    )


def others():
    def clock(name, encoder, X, rows=None):
        encoder.fit(X).transform(X[:2])
        X = X[:rows]
        result, seconds = best_time(lambda: encoder.transform(X), budget=1)
        print(f"{name:<52} {seconds * 1e3:>10,.2f} ms  {result.shape[1]:,} columns", flush=True)

    country = geopandas.GeoSeries(footprints(1_000_000, 1_000_000), crs="EPSG:32633")
    clock(
        "1,000,000 footprints in UTM, sparse, over 1,000 km",
        gv.MPPEncoder(resolution=100, sparse=True),
        country,
    )
    clock("100,000 footprints in UTM", gv.MPPEncoder(), country[:100_000])
    clock("  their forms", gv.MPPEncoder(normalize=("size", "rotation")), country[:100_000])
    clock("  their tiles", gv.DIVEncoder(), country[:100_000])
    clock("  one of them", gv.MPPEncoder(), country[:100_000], rows=1)
    countries = geopandas.read_parquet(data_file("shapes/ne_50m_countries.parquet")).geometry
    clock("241 countries on the globe", gv.MPPEncoder(), countries)
    clock("FourierEncoder, 1,000,000 places", gv.FourierEncoder(), clustered(1_000_000))
    clock("  one of them", gv.FourierEncoder(), clustered(1_000_000), rows=1)


def letters():
    buildings = geopandas.read_parquet(data_file("shapes/building_letters.parquet"))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for resolution in (None, 2 / 12):
        encoder = gv.MPPEncoder(
            resolution=resolution,
            center=bool(resolution),
            normalize=("position", "size", "rotation"),
            crs="planar",
        )
        forms = encoder.fit_transform(buildings)  # Nothing is learnt from the rows, so no fold leaks.
        for c in (1, 10):
            accuracy = cross_val_score(SVC(C=c), forms, buildings["label"], cv=folds).mean()
            print(f"Building letters, {forms.shape[1]} points, SVC(C={c}): {accuracy:.2%}", flush=True)


def assembly():
    """Print the inner loop's multiply-adds. On x86, "ps" marks a vector of float32, and zmm holds 16."""
    fresh = numba.jit(**sweep_rows.targetoptions)(sweep_rows.py_func)  # A cached kernel keeps no assembly.
    whole, runs = np.zeros(1, np.int64), np.zeros((0, 4), np.int64)
    points, room = np.zeros((3, 2)), np.zeros(99, np.float32)
    fresh((points, whole, whole), runs, points, room, room)
    code = fresh.inspect_asm(fresh.signatures[0])
    print(*re.findall(r"vfn?madd\d+ps.*|fml[as].*", code), sep="\n")


PARTS = {
    "dense": dense,
    "large": large,
    "sparse": sparse_output,
    "others": others,
    "letters": letters,
    "assembly": assembly,
}


def main():
    for part in PARTS.values():
        part()


if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
