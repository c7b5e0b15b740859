"""A made-up country of square districts, each a town, a wood or fields, as an extract and as labels."""

import geopandas
import numpy as np
import pyproj
import rasterio
import shapely

import geovane as gv
from tests.rasters.files import write

CRS = "EPSG:32633"
SIDE, DISTRICTS = 500, 8
WEST, SOUTH = 500_000, 5_300_000
TOWN, FIELDS, WOOD = 112, 211, 312


def districts(seed=0, west=WEST, south=SOUTH, crs=CRS):
    x, y = (axis.ravel() * SIDE for axis in np.indices((DISTRICTS, DISTRICTS)))
    squares = shapely.box(west + x, south + y, west + x + SIDE, south + y + SIDE)
    cover = np.random.default_rng(seed).choice([TOWN, FIELDS, WOOD], len(x), p=[0.2, 0.5, 0.3])
    return geopandas.GeoDataFrame({"cover": cover}, geometry=squares, crs=crs)


def objects(truth, wood="landuse=forest"):
    """A tag and a shape for each object: houses in towns, one polygon for a wood, and a track in fields."""
    found = []
    for cover, square in zip(truth["cover"], truth.geometry, strict=True):
        west, south, east, north = square.bounds
        if cover == TOWN:
            spots = [(west + x, south + y) for x in range(50, SIDE, 100) for y in range(50, SIDE, 100)]
            found += [("building=house", shapely.box(x - 9, y - 9, x + 9, y + 9)) for x, y in spots]
        elif cover == WOOD:
            found.append((wood, square.buffer(-1, join_style="mitre")))  # It starts in its own district.
        else:
            found.append(("highway=track", shapely.LineString([(west + 200, south + 200), (east, north)])))
    return found


def layer_of(truth, **options):
    tags, shapes = zip(*objects(truth, **options), strict=True)
    classes = [[tag.split("=")[0], tag] for tag in tags]
    return gv.Layer(geopandas.GeoSeries(shapes, crs=truth.crs), classes)


def write_extract(path, truth, **options):
    to_degrees = pyproj.Transformer.from_crs(truth.crs, 4326, always_xy=True).transform
    nodes, ways = [], []
    for tag, shape in objects(truth, **options):
        corners, ids = shapely.get_coordinates(shape), []
        for x, y in corners[:-1] if shape.area else corners:
            ids.append(len(nodes) + 1)
            nodes.append('<node id="{}" lon="{:.7f}" lat="{:.7f}"/>'.format(ids[-1], *to_degrees(x, y)))
        refs = "".join(f'<nd ref="{one}"/>' for one in ids + ids[:1] * bool(shape.area))
        ways.append('<way id="{}">{}<tag k="{}" v="{}"/></way>'.format(len(ways) + 1, refs, *tag.split("=")))
    path.write_text(f'<osm version="0.6">{"".join(nodes + ways)}</osm>')
    return path


def cover_at(truth, x, y, crs=CRS):
    """The true class of each place, or 0 outside the country, by shapely."""
    places = geopandas.GeoSeries.from_xy(np.ravel(x), np.ravel(y), crs=crs).to_crs(truth.crs)
    rows, squares = truth.sindex.query(places, predicate="intersects")
    cover = np.zeros(len(places), int)
    cover[rows] = truth["cover"].to_numpy()[squares]
    return cover.reshape(np.shape(x))


def centres(transform, shape):
    rows, columns = np.indices(shape) + 0.5
    return transform.c + transform.a * columns, transform.f + transform.e * rows


def write_labels(path, truth, crs=CRS, cell=100, recode=None, margin=3, **profile):
    """A raster of the truth, with a margin of nodata."""
    west, south, east, north = truth.to_crs(crs or CRS).total_bounds
    transform = rasterio.Affine(cell, 0, west - margin * cell, 0, -cell, north + margin * cell)
    shape = int((north - south) / cell) + 2 * margin, int((east - west) / cell) + 2 * margin
    cells = cover_at(truth, *centres(transform, shape), crs or CRS)
    profile = {"dtype": "uint16", "nodata": 0, "crs": crs, "transform": transform, "count": 1} | profile
    with rasterio.open(path, "w", "GTiff", shape[1], shape[0], **profile) as raster:
        raster.write(np.vectorize(recode or int)(cells).astype(profile["dtype"]), 1)
    return path


def write_image(path, truth, cell=25, noise=1.0, seed=0):
    """Two noisy bands in which the classes differ."""
    west, _, _, north = truth.total_bounds
    transform, side = rasterio.Affine(cell, 0, west, 0, -cell, north), SIDE * DISTRICTS // cell
    cover = cover_at(truth, *centres(transform, (side, side)), truth.crs)
    bands = (
        10
        + np.array([cover == TOWN, cover == WOOD]) * 2
        + np.random.default_rng(seed).normal(0, noise, (2, side, side))
    )
    return write(path, bands.astype("float32"), names=["red", "infrared"], crs=truth.crs, transform=transform)


def read_map(path):
    """A raster's cells, the x and y of their centres, and its CRS."""
    with rasterio.open(path) as raster:
        return raster.read(1, masked=True), *centres(raster.transform, raster.shape), raster.crs
