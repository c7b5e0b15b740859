"""Rasters beside exactextract and rasterio, and the memory of a huge raster and of a large map.

`python -m benchmarks.bench_rasters [discs polygons points huge map]`
"""

import sys
import tempfile
import warnings
from pathlib import Path

import geopandas
import numpy as np
import pyproj
import rasterio
import shapely
from exactextract import exact_extract
from sklearn.linear_model import Ridge

import geovane as gv
from benchmarks.harness import data_file, in_new_process, race

CRS, WEST, NORTH = "EPSG:3035", 4_000_000, 3_500_000


def malta(n):
    """Malta's imperviousness, 20 million pixels of 10 m, and places spread over those that have data."""
    path, rng = data_file("imagery/malta_imperviousness.tif"), np.random.default_rng(0)
    with rasterio.open(path) as dataset:
        rows, columns = np.nonzero(dataset.read_masks(1))
    chosen = rng.choice(len(rows), n)
    x, y = gv.read_raster(path).grid.to_world(columns[chosen] + rng.random(n), rows[chosen] + rng.random(n))
    return path, geopandas.GeoSeries.from_xy(x, y, crs=CRS)


def agree(tolerance):
    def check(ours, theirs):
        assert (np.isnan(ours) == np.isnan(theirs)).all()
        print(f"  largest difference {np.nanmax(np.abs(ours - theirs)):.2g}")
        assert np.nanmax(np.abs(ours - theirs)) <= tolerance

    return check


def exact_means(path, shapes):
    return exact_extract(str(path), shapes.to_frame("geometry"), "mean", output="pandas")["mean"].to_numpy(
        float
    )


def discs(folder):
    path, places = malta(10_000)
    # Circles on the ground: on Malta, this CRS stretches lengths by 1%.
    lon, lat = np.repeat(shapely.get_coordinates(places.to_crs(4326)), 64, axis=0).T
    azimuths = np.tile(np.arange(64) * 360 / 64, len(places))
    rims = pyproj.Geod(ellps="WGS84").fwd(lon, lat, azimuths, np.full(len(lon), 500.4))[:2]  # The same area.
    circles = geopandas.GeoSeries(shapely.polygons(np.stack(rims, -1).reshape(-1, 64, 2)), crs=4326).to_crs(
        CRS
    )
    race(
        "Means in 10,000 discs of 500 m",
        lambda: gv.RasterEncoder(gv.read_raster(path), 500).fit_transform(places)[:, 1],
        lambda: exact_means(path, circles),
        agree(0.1),
        50,
        "exactextract",
    )


def polygons(folder):
    path, places = malta(10_000)
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(places.array)))
    fields = geopandas.GeoSeries(cells, crs=CRS).clip_by_rect(*places.total_bounds).segmentize(50)
    race(
        "Means over 10,000 polygons",
        lambda: gv.RasterEncoder(gv.read_raster(path)).fit_transform(fields)[:, 0],
        lambda: exact_means(path, fields),
        agree(0.001),
        3,
        "exactextract",
    )


def points(folder):
    path, places = malta(1_000_000)
    xy = shapely.get_coordinates(places)

    def sampled():
        with rasterio.open(path) as dataset:
            values = np.concatenate(list(dataset.sample(xy))).astype(float)
            return np.where(values == dataset.nodata, np.nan, values)

    race(
        "Values at 1,000,000 points",
        lambda: gv.RasterEncoder(gv.read_raster(path), crs=CRS).fit_transform(xy)[:, 0],
        sampled,
        agree(0),
        20,
        "rasterio.sample",
    )


def made_up(path, side, **options):
    transform = rasterio.Affine(10, 0, WEST, 0, -10, NORTH)
    return rasterio.open(path, "w", "GTiff", side, side, 1, CRS, transform, tiled=True, **options)


def huge(folder):
    # Blocks that are never written read as zeros, and GDAL caches them like any other.
    with made_up(folder / "huge.tif", 100_000, dtype="uint8", sparse_ok=True, bigtiff="yes") as dataset:
        dataset.write(np.ones((1000, 100_000), "uint8"), 1, window=((0, 1000), (0, 100_000)))
    code = f"""import numpy as np, geovane as gv
xy = np.random.default_rng(0).uniform(0, 1e6, (1_000_000, 2)) + ({WEST}, {NORTH} - 1e6)
values = gv.RasterEncoder(gv.read_raster({str(folder / "huge.tif")!r}), crs={CRS!r}).fit_transform(xy)
assert (values[:, 0] == (xy[:, 1] > {NORTH} - 10_000)).all()"""
    seconds, gigabytes = in_new_process("-c", code)
    print(f"1,000,000 places on 10 billion pixels: {seconds:.0f} s, {gigabytes:.2f} GB (target 2 GB)")


def large_map(folder):
    side, rng = 3163, np.random.default_rng(0)
    waves = np.sin(np.arange(side, dtype="float32") / 90)
    with made_up(folder / "height.tif", side, dtype="float32") as dataset:
        dataset.write(waves + waves[:, None], 1)
    xy = rng.uniform(0, 10 * side, (300, 2)) + np.array([WEST, NORTH - 10 * side])
    places, raster = geopandas.GeoSeries.from_xy(*xy.T, crs=CRS), gv.read_raster(folder / "height.tif")
    target = gv.RasterEncoder(raster).fit_transform(places)[:, 0] + rng.normal(0, 0.2, len(xy))
    model = gv.GeoRegressor(layers=[raster], estimator=Ridge()).fit(places, target)
    gv.save(model, folder / "model.gvn")
    files = folder / "model.gvn", "--layer", folder / "height.tif", "-o", folder / "map.tif"
    seconds, gigabytes = in_new_process("-m", "geovane", "map", *files)
    print(f"A GeoRegressor's map of 10 million cells: {seconds:.0f} s, {gigabytes:.2f} GB (target 1.5 GB)")


JOBS = {"discs": discs, "polygons": polygons, "points": points, "huge": huge, "map": large_map}


def main(names=()):
    warnings.simplefilter("ignore", gv.GeovaneWarning)
    with tempfile.TemporaryDirectory() as folder:
        for name in names or JOBS:
            JOBS[name](Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
