"""Every estimator, splitter and command, by each interface, at each size, on layouts that none was tuned to.

    python -m benchmarks.bench_sweep [sizes|large|layouts|interfaces|outside ...] [JOB ...]

One thing changes at a time, from 100,000 evenly spread rows in pandas. Each line fits and transforms, except
"1 row", which transforms one new row. A model fits and predicts, and "outside" it trains, applies and maps.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import dask.dataframe
import geopandas
import numpy as np
import pandas as pd
import polars as pl
import rasterio
import shapely
from distributed import Client
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import geovane as gv
from benchmarks import bench_folds as folds
from benchmarks import bench_points as points
from benchmarks.harness import best_time, in_new_process, peak_memory

ROWS = 100_000


def uniform(n, seed=0, side=1.0):
    """A square whose side, in degrees, is `side` for 100,000 rows, and which is as crowded for more."""
    lon, lat = np.random.default_rng(seed).uniform(-0.5, 0.5, (2, n)) * side * max(n / ROWS, 1) ** 0.5
    return pd.DataFrame({"lat": 48 + lat * 0.67, "lon": 16 + lon})


def globe(n):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"lat": np.degrees(np.arcsin(rng.uniform(-1, 1, n))), "lon": rng.uniform(-180, 180, n)}
    )


def city_with_outliers(n):
    return pd.concat([uniform(n - n // 200, side=0.15), globe(n // 200)]).sample(frac=1, random_state=0)


def one_address(n):
    places = uniform(n)
    places.iloc[::10] = 48.01, 16.01
    return places


def as_shapes(X):
    if "geometry" in X:
        return X
    points = geopandas.points_from_xy(X["lon"], X["lat"], crs=4326)
    return geopandas.GeoDataFrame(X.drop(columns=["lon", "lat"]), geometry=points)


def as_plots(X):
    """Rectangles of about 200 m, unless the rows are shapes already."""
    if "geometry" in X:
        return X
    plots = shapely.box(X["lon"] - 3e-3, X["lat"] - 2e-3, X["lon"], X["lat"])
    return geopandas.GeoDataFrame(geometry=plots, crs=4326)


def with_time(X):
    seconds = np.random.default_rng(len(X)).integers(0, 5 * 365 * 86_400, len(X))
    return X.assign(time=np.datetime64("2020-01-01", "s") + seconds)


def as_features(X):
    """Twelve columns that vary over the map, each at its own scale."""
    xy = shapely.bounds(as_shapes(X).geometry.array)[:, :2]
    return pd.DataFrame(np.sin(xy @ np.random.default_rng(0).normal(0, 20, (2, 12)))).add_prefix("feature_")


def one_huge_polygon(n):
    lon, lat = uniform(n)[["lon", "lat"]].to_numpy().T
    shapes = shapely.box(lon, lat, lon + 2e-4, lat + 1e-4)
    shapes[0] = shapely.buffer(shapely.Point(16, 48), 0.3, quad_segs=25_000)
    return geopandas.GeoDataFrame(geometry=shapes, crs=4326)


def as_columns(X):
    """What a peer's user does first."""
    if "geometry" not in X.columns:
        return X
    shapes = X.geometry.array if hasattr(X, "crs") else shapely.from_wkb(X["geometry"].to_numpy())
    return pd.DataFrame(shapely.get_coordinates(shapes), columns=["lon", "lat"])


def in_polars(X):
    return X if isinstance(X, pl.DataFrame) else pl.from_pandas(X)


def target(n):
    return np.random.default_rng(0).normal(size=n)


@dataclass(frozen=True)
class Job:
    estimator: object
    large: int  # Ten times a usual large table.
    feature: str = ""  # The same encoder on the command line.
    peer: Callable | None = None
    check: Callable | None = None
    rows: int = ROWS
    table: Callable = lambda places: places  # Makes its input.
    layer: str = ""  # For the command line.

    @property
    def predicts(self):
        return hasattr(self.estimator, "predict")

    def run(self, X, y, **options):
        estimator = clone(self.estimator)
        if hasattr(estimator, "crs"):
            estimator.set_params(**options)
        if hasattr(estimator, "split"):
            return list(estimator.split(X))
        return estimator.fit(X, y).predict(X) if self.predicts else estimator.fit_transform(X, y)


def make_layer():
    places = uniform(50_000, seed=1, side=1.2)
    lon, lat = places["lon"].to_numpy(), places["lat"].to_numpy()
    shapes = np.where(
        np.arange(len(lon)) % 2, shapely.points(lon, lat), shapely.box(lon, lat, lon + 1e-3, lat + 1e-3)
    )
    return geopandas.GeoDataFrame(
        {"kind": [f"kind {at % 9}" for at in range(len(lon))]}, geometry=shapes, crs=4326
    )


def write_raster(path):
    """Hills in pixels of about 90 m, under a million rows."""
    hills = np.outer(*(20 + 9 * np.sin(np.arange(side) / 40) for side in (2400, 3400))).astype(np.int16)
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-3, 0, 14.3, 0, -1e-3, 49.2)}
    with rasterio.open(path, "w", "GTiff", *hills.shape[::-1], 1, dtype="int16", tiled=True, **grid) as file:
        file.write(hills, 1)


def make_jobs(folder):
    objects, vector, terrain = make_layer(), folder / "objects.parquet", folder / "terrain.tif"
    objects.to_parquet(vector)
    write_raster(terrain)
    layer, raster = gv.Layer(objects, "kind"), gv.read_raster(terrain)
    on_layer, on_raster = partial(Job, layer=f"{vector}:classes=kind"), partial(Job, layer=str(terrain))
    timed = partial(Job, table=with_time)

    def cells(system):
        return gv.CellEncoder(system).set_output(transform="polars")

    def means(X):
        return points.cell_means(in_polars(X), target(len(X)))

    def as_predictive(ours, theirs):
        points.as_predictive(target(len(ours)))(ours, theirs)

    def all_held_out_once(*both):
        assert all(np.bincount(np.concatenate([test for _, test in splits])).max() == 1 for splits in both)

    return {
        "coordinates": Job(gv.CoordinateEncoder(), 10**7, "coordinates", points.local_axes, points.same_axes),
        "density": Job(gv.DensityEncoder(), 10**7, "density", points.tree_density, points.same_counts),
        "gaussian": Job(gv.DensityEncoder(125, "gaussian"), 10**7, "density:radius=125,kernel=gaussian"),
        "geohash": Job(
            cells("geohash"), 10**7, "cell", lambda X: points.geohashes(in_polars(X)), points.same_text
        ),
        "h3": Job(
            cells("h3"), 10**7, "cell:system=h3", lambda X: points.hexagons(in_polars(X)), points.same_text
        ),
        "s2": Job(cells("s2"), 10**7, "cell:system=s2"),
        "cell-target": Job(gv.CellTargetEncoder(level=6), 10**7, "cell-target:level=6", means, as_predictive),
        "neighbors": Job(
            gv.NeighborEncoder(), 10**7, "neighbors", points.tree_nearest, points.same_distances
        ),
        "kriging": Job(gv.KrigingEncoder(), 10**6, "kriging"),
        "vectorizer": Job(gv.GeoVectorizer(), 10**6, "vectorizer"),
        "fourier": Job(gv.FourierEncoder(), 10**6, "fourier"),
        "mpp": Job(gv.MPPEncoder(), 10**6, "mpp"),
        "div": Job(gv.DIVEncoder(), 10**6, "div"),
        "gps2vec": Job(gv.GPS2VecEncoder(), 10**6, "gps2vec"),
        "gscm": on_layer(gv.GSCMEncoder(layer), 10**6, "gscm"),
        "nearby": on_layer(gv.NearbyEncoder(layer), 10**6, "nearby"),
        "channels": Job(gv.ChannelEncoder(layer), 10**5, rows=10_000),
        "nearby-plots": on_layer(gv.NearbyEncoder(layer), 10**6, "nearby", rows=10_000, table=as_plots),
        "overlay": on_layer(gv.OverlayEncoder(layer), 10**6, "overlay", table=as_plots),
        "metrics": Job(gv.ShapeMetricsEncoder(), 10**6, "metrics", table=as_plots),
        "raster": on_raster(gv.RasterEncoder(raster, 500), 10**6, "raster:radius=500"),
        "raster-plots": on_raster(gv.RasterEncoder(raster), 10**6, "raster", table=as_plots),
        "density-time": timed(gv.DensityEncoder(time="time"), 10**7, "density"),
        "cell-time": timed(gv.CellTargetEncoder(level=6, time="time"), 10**7, "cell-target:level=6"),
        "kriging-time": timed(gv.KrigingEncoder(time="time"), 10**6, "kriging"),
        "vectorizer-time": timed(gv.GeoVectorizer(time="time"), 10**6, "vectorizer"),
        "regressor": on_raster(gv.GeoRegressor(raster), 10**6, rows=10_000),
        "applicability": Job(gv.Applicability(), 10**6, table=as_features),
        "forward": timed(gv.ForwardSplit(time="time"), 10**7),
        "folds": Job(
            gv.SpatialKFold(block=2000), 10**7, "", lambda X: list(folds.by_hand(X, 2000)), all_held_out_once
        ),
    }


def line(name, case, ours, peer=None, check=None):
    result, memory = peak_memory(ours)
    seconds = best_time(ours, budget=0.3, most=20)[1]
    text = f"{name:<16} {case:<20} {seconds * 1e3:>10,.2f} ms {memory:>6,.0f} MB"
    if peer:
        theirs, peer_seconds = best_time(peer, budget=0.3)
        check(result, theirs)
        text += f"  {peer_seconds / seconds:5.1f}x the peer"
    print(text, flush=True)


def measure(name, job, case, X, with_peer=True, **options):
    peer = job.peer and with_peer and (lambda: job.peer(as_columns(X)))
    line(name, case, partial(job.run, X, target(len(X)), **options), peer, job.check)


def sizes(name, job):
    job.run(job.table(uniform(1000)), target(1000))
    if hasattr(job.estimator, "fit"):
        fitted = clone(job.estimator).fit(job.table(uniform(job.rows)), target(job.rows))
        use = fitted.predict if job.predicts else fitted.transform
        line(name, "1 row", partial(use, job.table(uniform(1, seed=9))))
    for n in (1000, job.rows):
        measure(name, job, f"{n:,} rows", job.table(uniform(n)))


def large(name, job):
    measure(name, job, f"{job.large:,} rows", job.table(uniform(job.large)), with_peer=False)


def layouts(name, job):
    for layout in (city_with_outliers, globe, one_address, one_huge_polygon):
        X = job.table(layout(job.rows).reset_index(drop=True))
        # No peer takes polygons, and the peer of coordinates and folds is one flat map.
        fair = layout is one_address or (
            layout is not one_huge_polygon and name not in ("coordinates", "folds")
        )
        measure(name, job, layout.__name__.replace("_", " "), X, fair)


def interfaces(name, job):
    X, y = job.table(uniform(job.rows)), target(job.rows)
    if "geometry" not in X:
        measure(name, job, "Polars", pl.from_pandas(X))
    if job.table is not as_features:
        measure(name, job, "GeoDataFrame", as_shapes(X))
        measure(name, job, "WKB", pd.DataFrame(as_shapes(X).to_wkb()), crs=4326)
    splits = hasattr(job.estimator, "split")
    steps = [job.estimator] * (not splits) + [DummyRegressor()] * (not job.predicts)
    scores = partial(cross_val_score, make_pipeline(*steps), X, y, cv=job.estimator if splits else 3)
    line(name, "cross-validation", partial(scores, error_score="raise"))


@cache
def cluster():
    return Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def commands(job, folder):
    """The arguments of each command that does the job on the table in a folder."""
    table, model, output = (folder / file for file in ("table.parquet", "model.gvn", "output.parquet"))
    layer = ["--layer", job.layer] * bool(job.layer)
    fit = [table, "--target", "y", *layer, *["--time", "time"] * (job.table is with_time)]
    if job.feature:
        return [["encode", *fit, "-f", job.feature, "-o", output]]
    return [
        ["train", *fit, "-o", model],
        ["apply", model, table, *layer, "-o", output],
        ["map", model, *layer, "--region", "15.8,47.8,16.2,48.2", "-o", folder / "map.tif"],
    ]


def outside(name, job):
    """The command line, from start to exit, and a cluster of two workers of one thread each."""
    if not (job.feature or job.predicts):
        return
    X, y = job.table(uniform(job.rows)), target(job.rows)
    with tempfile.TemporaryDirectory() as folder:
        X.assign(y=y).to_parquet(Path(folder) / "table.parquet")
        for arguments in commands(job, Path(folder)):
            seconds, peak = in_new_process("-W", "ignore", "-m", "geovane", *arguments)
            case = f"geovane {arguments[0]}"
            print(f"{name:<16} {case:<20} {seconds * 1e3:>10,.2f} ms {peak * 1e3:>6,.0f} MB", flush=True)
    if job.predicts:
        return
    fitted = clone(job.estimator).set_params(crs=4326).fit(X, y)
    cluster()
    X = pd.DataFrame(X.to_wkb()) if "geometry" in X else X
    with dask.config.set({"dataframe.convert-string": False}):  # Dask would take WKB for text.
        frame = dask.dataframe.from_pandas(X, npartitions=4)
    line(
        name,
        "Dask (peer: library)",
        lambda: gv.distributed.transform(fitted, frame).compute(),
        lambda: fitted.transform(X),
        np.testing.assert_array_equal,
    )


PARTS = {part.__name__: part for part in (sizes, large, layouts, interfaces, outside)}


def main(*chosen):
    warnings.simplefilter("ignore", gv.GeovaneWarning)
    with tempfile.TemporaryDirectory() as folder:
        jobs = make_jobs(Path(folder))
        for part in [name for name in chosen if name in PARTS] or PARTS:
            for name in [name for name in chosen if name not in PARTS] or jobs:
                PARTS[part](name, jobs[name])


if __name__ == "__main__":
    main(*sys.argv[1:])
