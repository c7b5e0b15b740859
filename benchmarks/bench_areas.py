"""Areas and shapes as rows. `python -m benchmarks.bench_areas PART...` runs some of `PARTS`.

Each time runs from GeoDataFrames in one projected CRS to the table, so it includes `Layer` and every index.
"""

import sys
import time
import warnings

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import geovane as gv
from benchmarks.harness import best_time, data_file, in_new_process, race


def hexagons(bounds, side):
    west, south, east, north = bounds
    column, row = np.mgrid[
        : int((east - west) / (1.5 * side)) + 2, : int((north - south) / (3**0.5 * side)) + 2
    ]
    centres = west + 1.5 * side * column + 1j * (south + 3**0.5 * side * (row + column % 2 / 2))
    corners = centres.reshape(-1, 1) + side * np.exp(1j * np.pi / 3 * np.arange(6))
    return shapely.polygons(np.stack([corners.real, corners.imag], axis=2))


def malta():
    """Its objects, and the hexagons of about H3's resolution 9 that cover its land."""
    objects = gv.read_osm(data_file("landcover/malta-2018.osm.pbf")).to_geodataframe().to_crs(32633)
    objects = objects[objects.is_valid].reset_index(drop=True)
    small = objects[objects.length < 2000]
    cells = hexagons(small.total_bounds, 235)
    return objects, geopandas.GeoDataFrame(geometry=cells[np.unique(small.sindex.query(cells)[0])], crs=32633)


def overlay_by_geopandas(objects, cells, union):
    """Counts, lengths and shares. Without `union`, ground that two polygons cover counts twice."""
    cell, thing = shapely.STRtree(objects.geometry.array).query(cells.geometry.array, "intersects")
    shapes, windows = objects.geometry.to_numpy()[thing], cells.geometry.to_numpy()[cell]
    shapely.prepare(windows)
    cut = ~shapely.contains_properly(windows, shapes)
    lines = shapely.get_dimensions(shapes) == 1
    shapes[cut] = shapely.intersection(shapes[cut], windows[cut])
    shapely.destroy_prepared(windows)
    columns = {
        "count": 1,
        "length": shapely.length(shapes) * lines,
        "share": shapely.area(shapes) / shapely.area(windows),
    }
    pairs = pd.DataFrame({"cell": cell, "class": objects["classes"].to_numpy()[thing], **columns}).explode(
        "class"
    )
    sums = pairs.groupby(["cell", "class"]).sum()
    if union:
        areas = pairs[pairs["share"] > 0].loc[lambda some: some.duplicated(["cell", "class"], keep=False)]
        covers = geopandas.GeoDataFrame(areas[["cell", "class"]], geometry=shapes[areas.index]).dissolve(
            ["cell", "class"]
        )
        sums.loc[covers.index, "share"] = covers.area / shapely.area(windows[0])
    return as_table(sums.reset_index(), len(cells))


def overlay_by_sedona(objects, cells):
    import sedonadb

    database = sedonadb.connect()
    database.create_data_frame(
        pa.table({"classes": pa.array(objects["classes"]), "wkb": objects.geometry.to_wkb()})
    ).to_view("things")
    database.create_data_frame(
        pa.table({"cell": np.arange(len(cells)), "wkb": cells.geometry.to_wkb()})
    ).to_view("cells")
    query = """
        WITH c AS (SELECT cell, ST_GeomFromWKB(wkb) AS g FROM cells),
            t AS (SELECT classes, ST_GeomFromWKB(wkb) AS g FROM things),
            pairs AS (
                SELECT cell, classes, ST_Intersection(c.g, t.g) AS g, ST_Area(c.g) AS whole
                FROM c JOIN t ON ST_Intersects(c.g, t.g)),
            parts AS (
                SELECT cell, unnest(classes) AS class, ST_Length(g) AS length, ST_Area(g) / whole AS share
                FROM pairs)
        SELECT cell, class, count(*) AS count, sum(length) AS length, sum(share) AS share
        FROM parts GROUP BY cell, class"""
    return as_table(database.sql(query).to_arrow_table().to_pandas(), len(cells))


def as_table(sums, n_cells):
    member, names = pd.factorize(sums["class"], sort=True)
    out = np.zeros((n_cells, len(names), 3), np.float32)
    out[sums["cell"], member] = sums[["count", "length", "share"]]
    return out, list(names)


def overlay():
    objects, cells = malta()

    def ours():
        layer = gv.Layer(objects, "classes")
        return gv.OverlayEncoder(layer).fit_transform(cells).reshape(len(cells), -1, 3), layer.names

    def same(our_result, peer_result):
        found, wanted = our_result[0][:, np.isin(our_result[1], peer_result[1])], peer_result[0]
        np.testing.assert_array_equal(found[..., 0], wanted[..., 0])
        np.testing.assert_allclose(found[..., 1], wanted[..., 1], rtol=1e-3, atol=0.01)
        assert (found[..., 2] < wanted[..., 2] + 1e-4).all()
        assert np.isclose(found[..., 2], wanted[..., 2], atol=0.01)[wanted[..., 2] > 0].mean() > 0.9

    def same_shares(our_result, peer_result):
        found = our_result[0][:, np.isin(our_result[1], peer_result[1])]
        np.testing.assert_allclose(found, peer_result[0], rtol=1e-3, atol=0.01)
        print(f"Shares differ by at most {np.abs(found - peer_result[0])[..., 2].max():.4f}.")

    name = f"overlay, {len(cells):,} hexagons on Malta"
    race(name, ours, lambda: overlay_by_geopandas(objects, cells, True), same_shares, 20, "GeoPandas")
    name += ", peer without unions"
    race(name, ours, lambda: overlay_by_geopandas(objects, cells, False), same, 2, "GeoPandas")
    race(name, ours, lambda: overlay_by_sedona(objects, cells), same, 2, "SedonaDB")
    encoder = gv.OverlayEncoder(gv.Layer(objects, "classes")).fit(cells)
    print(f"The same, with the layer indexed: {best_time(lambda: encoder.transform(cells))[1] * 1e3:.0f} ms")


def buildings():
    table = gv.read_osm_table(data_file("shapes/liechtenstein.osm.pbf"), "building", tags=())
    return table[table.geom_type == "Polygon"].to_crs(32632).reset_index(drop=True)


def by_momepy(shapes, *names):
    import momepy

    return np.column_stack([shapes.area, shapes.length, *(getattr(momepy, name)(shapes) for name in names)])


def measures():
    shapes, encoder = buildings().geometry, gv.ShapeMetricsEncoder().set_output(transform="pandas")

    def same(ours, theirs):
        names = ["area", "length", "convexity", "rectangularity", "elongation", "corners"]
        assert np.isclose(ours[names[: theirs.shape[1] - 1]], theirs[:, :-1], rtol=2e-3).mean() > 0.999

    for names in (
        ["convexity", "rectangularity", "elongation", "corners"],
        ["convexity", "rectangularity", "elongation"],
    ):
        peer = lambda names=names: by_momepy(shapes, *names, "orientation")  # noqa: E731
        title = f"13 measures of {len(shapes):,} buildings; the peer {len(names) + 3}"
        race(title, lambda: encoder.fit_transform(shapes), peer, same, 10, "momepy")


def building_types():
    table = buildings().query("building in ['house', 'barn', 'garage', 'apartments']").reset_index(drop=True)
    X, y, centres = table[["geometry"]], table["building"].to_numpy(str), table.centroid
    forest = RandomForestClassifier(100, class_weight="balanced", min_samples_leaf=3, random_state=0)
    seven = by_momepy(X, "circular_compactness", "convexity", "rectangularity", "elongation", "corners")
    entries = {"momepy": (forest, seven), "GeoVectorizer": (make_pipeline(gv.GeoVectorizer(), forest), X)}
    for block in (500, 1000, 2000):
        folds = list(GroupKFold(5).split(X, y, centres.x // block * 1e5 + centres.y // block))
        for name, (model, columns) in entries.items():
            score = balanced_accuracy_score(y, cross_val_predict(model, columns, y, cv=folds))
            print(f"Building type, blocks of {block} m, {name}: balanced accuracy {score:.3f}", flush=True)


def squares(n, side, seed):
    x, y = np.random.default_rng(seed).uniform(0, 1e5, (2, n)) + np.array([[4e5], [5e6]])
    return geopandas.GeoSeries(shapely.box(x, y, x + side, y + side), crs=32633)


def huge():
    """A polygon of a million vertices among small ones, as a row and as an object."""
    angles = np.linspace(0, 2 * np.pi, 1_000_000)
    ring = (
        4.5e5 + 5.05e6j + np.exp(1j * angles) * (4e4 + 3e3 * np.sin(40 * angles) + 50 * np.sin(9000 * angles))
    )
    giant = geopandas.GeoSeries([shapely.Polygon(np.column_stack([ring.real, ring.imag]))], crs=32633)
    rows, objects = squares(100_000, 300, 0), squares(500_000, 15, 1)
    for name, pair in {
        "100,000 squares on 500,000": (rows, objects),
        "with a huge row": (pd.concat([rows, giant]), objects),
        "with a huge object": (rows, pd.concat([objects, giant])),
    }.items():
        _, seconds = best_time(
            lambda pair=pair: gv.OverlayEncoder(gv.Layer(pair[1])).fit_transform(pair[0]), most=2
        )
        print(f"{name}: {seconds:.2f} s")


def at_scale():
    objects, rows = squares(5_000_000, 15, 1), squares(1_000_000, 100, 0)
    start, numbers = time.perf_counter(), np.arange(len(objects))
    layer = gv.Layer(objects, numbers % 20, values={"floors": numbers % 7})
    gv.OverlayEncoder(layer).fit_transform(rows)
    print(f"1,000,000 polygons on 5,000,000: {time.perf_counter() - start:.1f} s")


def memory():
    _, peak = in_new_process("-W", "ignore", "-c", "from benchmarks.bench_areas import *; at_scale()")
    print(f"Peak memory, inputs included: {peak:.1f} GB (target 6 GB{'' if peak <= 6 else ', MISSED'})")


PARTS = {part.__name__: part for part in (overlay, measures, building_types, huge, memory)}


def main(parts=()):
    warnings.simplefilter("ignore")
    for name in parts or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
