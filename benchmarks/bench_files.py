"""Reading tables, whole commands, streaming `apply`, saving, and predicting from stored trees.

python -m benchmarks.bench_files [reading|commands|streaming|saving|trees] [ROWS]
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import geopandas
import joblib
import numpy as np
import pandas as pd
import polars as pl
import shapely
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.pipeline import make_union

import geovane as gv
from benchmarks.harness import clustered, in_new_process, race
from geovane.models.trees import Trees

FITTED_ROWS = 100_000
BY_HAND = """
import pickle, sys, numpy, pandas, pyproj, scipy.spatial
command, source, fitted, output = sys.argv[1:]
table = pandas.read_csv(source)
to_space = pyproj.Transformer.from_crs(4979, 4978).transform
xyz = numpy.column_stack(to_space(table["lat"], table["lon"], numpy.zeros(len(table))))
if command == "encode":
    pickle.dump(tree := scipy.spatial.KDTree(xyz), open(fitted, "wb"))
else:
    tree = pickle.load(open(fitted, "rb"))
table["density"] = tree.query_ball_point(xyz, 200, return_length=True, workers=-1) - 1
table.to_csv(output, index=False)
"""


def sales(n):
    places = clustered(n).round(6)
    return pl.DataFrame(
        {"id": np.arange(n), **places, "price": np.random.default_rng(0).integers(1e5, 1e6, n)}
    )


def reading(folder, n=300_000):
    def with_points(frame):
        points = geopandas.points_from_xy(frame["lon"], frame["lat"])
        return geopandas.GeoDataFrame(frame, geometry=points, crs=4326)

    def with_shapes(frame):
        return geopandas.GeoDataFrame(frame.assign(geometry=geopandas.GeoSeries.from_wkt(frame["geometry"])))

    def same(ours, theirs):
        pd.testing.assert_frame_equal(ours.drop(columns="geometry"), theirs.drop(columns="geometry"))
        np.testing.assert_array_equal(ours.bounds, theirs.bounds)

    table = sales(n).to_pandas()
    points = with_points(table).drop(columns=["lon", "lat"])
    shapes = points[: n // 10].assign(
        geometry=shapely.buffer(points.geometry.array[: n // 10], 1e-4, quad_segs=3)
    )
    in_excel = partial(pd.read_excel, engine="calamine")
    formats = {
        "one.csv": (table[:1], "to_csv", lambda path: with_points(pd.read_csv(path))),
        "few.csv": (table[:1000], "to_csv", lambda path: with_points(pd.read_csv(path))),
        "columns.csv": (table, "to_csv", lambda path: with_points(pd.read_csv(path))),
        "polygons.csv": (shapes, "to_csv", lambda path: with_shapes(pd.read_csv(path))),
        "columns.xlsx": (table[: n // 30], "to_excel", lambda path: with_points(in_excel(path))),
        "columns.parquet": (table, "to_parquet", lambda path: with_points(pd.read_parquet(path))),
        "points.parquet": (points, "to_parquet", geopandas.read_parquet),
        "polygons.parquet": (shapes, "to_parquet", geopandas.read_parquet),
        "polygons.gpkg": (shapes, "to_file", partial(geopandas.read_file, use_arrow=True)),
    }
    for name, (rows, write, peer) in formats.items():
        getattr(rows, write)(path := folder / name, index=False)
        label = f"read_table, {name}, {len(rows):,} rows"
        race(label, partial(gv.read_table, path), partial(peer, path), same, 1, "GeoPandas")


def commands(folder, most=1_000_000):
    """Whole processes, from CSV to CSV, beside the script that a user would write."""
    source, ours, theirs = (folder / f"{name}.csv" for name in ("in", "ours", "theirs"))
    saved, fitted = folder / "a.gvn", folder / "tree.pickle"
    for n in (1, 1000, most // 10, most):
        sales(n).write_csv(source)
        for name, arguments in {"encode": ["-f", "density:radius=200", "--save", saved], "apply": []}.items():
            inputs = [source] if name == "encode" else [saved, source]
            seconds, peak = in_new_process("-m", "geovane", name, *inputs, "-o", ours, *arguments)
            by_hand, peer_peak = in_new_process("-c", BY_HAND, name, source, fitted, theirs)
            np.testing.assert_allclose(pl.read_csv(ours)[:, -1], pl.read_csv(theirs)[:, -1], atol=1)
            print(
                f"{name}, {n:>9,} rows: {seconds:.1f} s in {peak:.2f} GB; pandas and SciPy {by_hand:.1f} s "
                f"in {peer_peak:.2f} GB: {by_hand / seconds:.1f}x",
                flush=True,
            )


def saving(folder, n=1_000_000):
    table = sales(n)
    union = make_union(gv.DensityEncoder(100), gv.CellTargetEncoder()).fit(table, table["price"])

    def through(save, load):
        save(union, folder / "saved")
        return load(folder / "saved")

    race(
        f"save and load, density and cell means of {n:,} rows",
        partial(through, gv.save, gv.load),
        partial(through, joblib.dump, joblib.load),
        lambda *both: np.testing.assert_array_equal(*(one.transform(table[:100]) for one in both)),
        1,
        "joblib",
    )


def trees(folder, n=100_000):
    X = np.random.default_rng(0).normal(size=(n, 20))
    y = np.sin(X[:, 0] * X[:, 1]) + X[:, 2:].sum(axis=1)
    for model in (HistGradientBoostingRegressor(), ExtraTreesRegressor(30, n_jobs=-1, max_features=0.3)):
        stored = Trees.of(model.fit(X[:10_000], y[:10_000]))
        for rows in (X[-1:], X):
            race(
                f"{type(model).__name__}, {len(rows):,} rows",
                lambda stored=stored, rows=rows: stored.predict(rows),
                lambda model=model, rows=rows: model.predict(rows),
                lambda ours, theirs: np.testing.assert_allclose(ours, theirs, atol=1e-12),
                peer_name="scikit-learn",
            )


def best_process(*arguments):
    """The seconds and the peak memory of the quicker of two runs."""
    return min(in_new_process(*arguments) for _ in range(2))


def saved_model(folder, n):
    """A saved encoder of density and cells, and a table for it."""
    table = sales(n)
    gv.save(make_union(gv.DensityEncoder(500), gv.CellEncoder()).fit(table[:FITTED_ROWS]), folder / "a.gvn")
    return folder / "a.gvn", table


def same_features(ours, theirs):
    assert ours.select(pl.nth(-2, -1)).collect().equals(theirs.select(pl.nth(-2, -1)).collect())


def streaming(folder, n=20_000_000):
    """Whole processes on both sides. Polars copies the output that `apply` wrote."""
    saved, table = saved_model(folder, n)
    expected = gv.load(saved).transform(table[-1000:])
    for form in ("csv", "parquet"):
        source, output, copy = (folder / f"{name}.{form}" for name in ("in", "out", "copy"))
        getattr(table, f"write_{form}")(source)
        ours, peak = best_process("-m", "geovane", "apply", saved, source, "-o", output)
        theirs, _ = best_process(
            "-c", f"import polars; polars.scan_{form}({str(output)!r}).sink_{form}({str(copy)!r})"
        )
        last = getattr(pl, f"scan_{form}")(copy).slice(n - 1000).collect()
        np.testing.assert_array_equal(last[:, -2:].to_numpy(), expected)
        print(
            f"apply, {form}, {n:,} rows: {ours:.1f} s in {peak:.2f} GB (target 2 GB); Polars copies the "
            f"output in {theirs:.1f} s: {ours / theirs:.1f} times as long "
            f"(target 2{'' if ours <= 2 * theirs else ', MISSED'})",
            flush=True,
        )
        for path in (source, output, copy):
            path.unlink()


def run(jobs, only=None, *rows):
    """Run each job, or the one named, in a temporary folder."""
    for job in jobs if only is None else [{job.__name__: job for job in jobs}[only]]:
        with tempfile.TemporaryDirectory() as folder:
            job(Path(folder), *map(int, rows))


def main(*arguments):
    run([reading, commands, streaming, saving, trees], *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
