"""Surroundings, on Malta and a made-up country. `python -m benchmarks.bench_context PART...` runs some parts.

Peers get objects and places already projected, and geovane gets degrees. Both build their index each time.
"""

import copy
import re
import sys
import time
import warnings
from functools import partial
from importlib.util import find_spec

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyogrio
import pyproj
import rasterio.features
import shapely
from scipy.spatial import cKDTree

import geovane as gv
from benchmarks.bench_sweep import uniform
from benchmarks.country import PLANE, Country
from benchmarks.harness import clustered, data_file, in_new_process, race
from geovane._core.arrays import sample
from geovane.layers.osm_tags import DEFAULT_KEYS, classes_of

RADIUS, RADII, PIXEL, REACH = 1000, (100, 300, 1000), 10, 50_000


class Job:
    """A layer and some places, in the forms that each side takes."""

    def __init__(self, layer, places, plane, rows=None):
        self.layer, self.places = layer, places.iloc[sample(len(places), rows or len(places))]
        self.shapes = geopandas.GeoSeries(layer.geometries, crs=layer.crs).to_crs(plane).to_numpy()
        self.xy = np.column_stack(pyproj.Proj(plane)(self.places.lon, self.places.lat))
        self.points = shapely.points(self.xy)
        self.grid_north = (
            pyproj.Proj(plane).get_factors(self.places.lon, self.places.lat).meridian_convergence
        )
        self.members = layer.membership

    def ours(self, kind, indexed=False, **options):
        # A copy of a layer has no index.
        return lambda: kind(self.layer if indexed else copy.copy(self.layer), **options).fit_transform(
            self.places
        )

    def with_classes(self, pairs):
        """A frame with an "object" column, once for each class of the object."""
        objects, classes = self.members.nonzero()
        return pairs.join(pl.LazyFrame({"object": objects.astype(np.int64), "class": classes}), on="object")

    def group(self, place, thing, offset, distance):
        azimuth = np.arctan2(*offset.T) + np.radians(self.grid_north)[place]
        pairs = pl.LazyFrame({"place": place, "object": thing, "d": distance, "a": azimuth})
        d, a = pl.col("d"), pl.when(pl.col("d") > 0).then("a")
        pairs = pairs.with_columns(a=a.degrees() % 360, east=a.sin(), north=a.cos())
        table = self.with_classes(pairs).group_by("place", "class").agg(
            d.min().alias("0"), d.mean().alias("1"), d.max().alias("2"), pl.min("a").alias("3"),
            pl.mean("east"), pl.mean("north"), pl.max("a").alias("5"),
        )  # fmt: skip
        table = table.with_columns((pl.arctan2("east", "north").degrees() % 360).alias("4")).collect()
        out = np.full((len(self.xy), self.members.shape[1], 6), np.nan, np.float32)
        out[table["place"].to_numpy(), table["class"].to_numpy()] = table.select(*"012345").to_numpy()
        return out

    def gscm_of_points(self, xy, tree=None):
        tree = tree or cKDTree(xy, balanced_tree=False, compact_nodes=False)
        pairs = cKDTree(self.xy).sparse_distance_matrix(tree, RADIUS, output_type="ndarray")
        return self.group(pairs["i"], pairs["j"], xy[pairs["j"]] - self.xy[pairs["i"]], pairs["v"])

    def gscm_of_shapes(self):
        place, thing = shapely.STRtree(self.shapes).query(self.points, "dwithin", RADIUS)
        ends = shapely.get_coordinates(shapely.shortest_line(self.points[place], self.shapes[thing]))
        offset = ends[1::2] - ends[::2]
        return self.group(place, thing, offset, np.hypot(*offset.T))

    def with_sedona(self, *aggregates):
        """Aggregates of `d`, the distance to each object in range, as (place, class, aggregate)."""
        import sedonadb

        objects, classes = self.members.nonzero()
        tables = {
            "places": {"place": np.arange(len(self.xy)), "wkb": shapely.to_wkb(self.points)},
            "things": {"thing": np.arange(len(self.shapes)), "wkb": shapely.to_wkb(self.shapes)},
            "members": {"thing": objects.astype(np.int64), "member": classes},
        }
        database = sedonadb.connect()
        for name, columns in tables.items():
            database.create_data_frame(pa.table(columns)).to_memtable().to_view(name)
        query = f"""
            WITH p AS (SELECT place, ST_GeomFromWKB(wkb) AS g FROM places),
                t AS (SELECT thing, ST_GeomFromWKB(wkb) AS g FROM things),
                pairs AS (
                    SELECT place, thing, ST_Distance(p.g, t.g) AS d
                    FROM p JOIN t ON ST_DWithin(p.g, t.g, {RADIUS}))
            SELECT place, member, {", ".join(aggregates)}
            FROM pairs JOIN members USING (thing) GROUP BY place, member"""

        def job():
            place, member, *values = (c.to_numpy() for c in database.sql(query).to_arrow_table().columns)
            out = np.full((len(self.xy), self.members.shape[1], len(values)), np.nan, np.float32)
            out[place, member] = np.column_stack(values)
            return out

        return job

    def channels(self):
        tree, side, stacks = shapely.STRtree(self.shapes), 2 * RADIUS // PIXEL, []
        for (x, y), turn in zip(self.xy, self.grid_north, strict=True):
            window = rasterio.Affine.translation(x, y) @ rasterio.Affine.rotation(turn)
            window @= rasterio.Affine(PIXEL, 0, -RADIUS, 0, -PIXEL, RADIUS)
            corners = [window @ corner for corner in ((0, 0), (0, side), (side, side), (side, 0))]
            near = tree.query(shapely.Polygon(corners), "intersects")
            members, columns = self.members[near].tocsc(), []
            for member in np.flatnonzero(np.diff(members.indptr)):
                shapes = self.shapes[
                    near[members.indices[members.indptr[member] : members.indptr[member + 1]]]
                ]
                add = rasterio.enums.MergeAlg.add
                image = rasterio.features.rasterize(
                    shapes, (side, side), transform=window, all_touched=True, merge_alg=add, dtype="uint16"
                )
                columns.append(member * side * side + np.flatnonzero(image))
            stacks.append(np.concatenate(columns))
        return stacks

    def nearby(self):
        places, members = geopandas.GeoDataFrame(geometry=self.points), self.members.tocsc()
        out = np.zeros((len(places), members.shape[1], 1 + 3 * len(RADII)))
        for member in range(members.shape[1]):
            own = self.shapes[members.indices[members.indptr[member] : members.indptr[member + 1]]]
            nearest = places.sjoin_nearest(
                geopandas.GeoDataFrame(geometry=own), "left", REACH, distance_col="d"
            )
            out[:, member, 0] = nearest.groupby(level=0)["d"].first()
        # This is what GeoPandas' overlay does, less its bookkeeping, and for all classes at once.
        tree = shapely.STRtree(self.shapes)
        for r, radius in enumerate(RADII):
            discs = shapely.buffer(self.points, radius, quad_segs=16)
            place, thing = tree.query(discs, "intersects")
            inside = shapely.intersection(discs[place], shapely.make_valid(self.shapes[thing]))
            pair, member = self.members[thing].nonzero()
            place, inside, dimension = (
                place[pair],
                inside[pair],
                shapely.get_dimensions(self.shapes[thing[pair]]),
            )
            np.add.at(out[..., 1 + 3 * r], (place, member), 1)
            np.add.at(out[..., 2 + 3 * r], (place, member), shapely.length(inside) * (dimension == 1))
            areas = geopandas.GeoDataFrame({"place": place, "member": member}, geometry=inside)[
                dimension == 2
            ]
            covers = areas.dissolve(["place", "member"]).area / shapely.area(discs[0])
            out[(*zip(*covers.index, strict=True), 3 + 3 * r)] = covers
        return out


def mostly_close(ours, theirs):
    """The peer's one projection bends distances a little, which moves a few objects across the radius."""
    ours, theirs = ours[:2000].ravel(), theirs[:2000].ravel()
    either = (np.nan_to_num(ours) != 0) | (np.nan_to_num(theirs) != 0)
    assert np.isclose(ours[either], theirs[either], rtol=0.01, atol=0.02).mean() > 0.97


def same_pixels(ours, theirs):
    differing = sum(len(np.setxor1d(row.indices, columns)) for row, columns in zip(ours, theirs, strict=True))
    assert differing < 0.005 * ours.nnz


def malta():
    samples = pd.read_csv(data_file("landcover/malta_samples.csv"))
    lon, lat = pyproj.Transformer.from_crs(3035, 4326, always_xy=True).transform(samples.x, samples.y)
    layer = gv.read_osm(data_file("landcover/malta-2018.osm.pbf"))
    return layer, pd.DataFrame({"lon": lon, "lat": lat}), "+proj=tmerc +lon_0=14.4 +ellps=WGS84"


def country():
    tenth = Country(0.1)
    return gv.Layer.concat(gv.Layer(batch, "classes") for batch in tenth.objects()), tenth.places(), PLANE


def race_points(name, layer, places, plane):
    job = Job(layer.as_points(), places, plane)
    xy = shapely.get_coordinates(job.shapes)
    name, tree = f"{name}: GSCM, points, {len(places):,} places", cKDTree(xy)
    race(name, job.ours(gv.GSCMEncoder), lambda: job.gscm_of_points(xy), mostly_close, 15, "cKDTree")
    ours = job.ours(gv.GSCMEncoder, indexed=True)
    race(f"{name}, indexed", ours, lambda: job.gscm_of_points(xy, tree), mostly_close, 30, "cKDTree")


def in_towns(n):
    lon, lat = pyproj.Proj(PLANE)(*Country(0.1).spots(n, 0.8).T, inverse=True)
    return pd.DataFrame({"lon": lon, "lat": lat})


def race_from_frame(name, layout):
    """From a GeoDataFrame of points with a class each, so `Layer` is timed as well as the index."""
    spots = layout(510_000)
    objects, places = spots[:500_000], spots[500_000:]
    classes = pd.Series(np.random.default_rng(0).zipf(1.3, len(objects)) % 200).map("class {:03}".format)
    points = geopandas.points_from_xy(objects.lon, objects.lat, crs=4326)
    frame = geopandas.GeoDataFrame({"class": classes}, geometry=points)
    job = Job(gv.Layer(frame, "class"), places, f"+proj=tmerc +lon_0={spots.lon.mean()} +ellps=WGS84")

    def ours():
        return gv.GSCMEncoder(gv.Layer(frame, "class")).fit_transform(places)

    def peer():
        pd.factorize(frame["class"], sort=True)
        return job.gscm_of_points(shapely.get_coordinates(job.shapes))

    race(f"GSCM from a GeoDataFrame, {name}", ours, peer, mostly_close, 20, "cKDTree")


def race_shapes(name, layer, places, plane):
    job = Job(layer, places, plane, 2000 if name == "malta" else 5000)
    name = f"{name}: GSCM, shapes, {len(job.xy):,} places"
    race(name, job.ours(gv.GSCMEncoder), job.gscm_of_shapes, mostly_close, 30, "STRtree")


def race_channels(name, layer, places, plane):
    job = Job(layer, places, plane, 150)
    race(
        f"{name}: channels, 150 places",
        job.ours(gv.ChannelEncoder),
        job.channels,
        same_pixels,
        50,
        "rasterio",
    )


def race_nearby(name, layer, places, plane):
    job = Job(layer, places, plane, 200)
    race(f"{name}: nearby, 200 places", job.ours(gv.NearbyEncoder), job.nearby, mostly_close, 30, "GeoPandas")


def race_sedona(name, layer, places, plane):
    """The peer has only part of each job: no azimuths, lengths or shares."""
    if not find_spec("sedonadb"):
        print("Install sedonadb to race it.")
        return

    def same(columns):
        return lambda ours, theirs: mostly_close(ours.reshape(*theirs.shape[:2], -1)[..., columns], theirs)

    for kind, objects in (("points", layer.as_points()), ("shapes", layer)):
        job = Job(objects, places, plane, 1000 if name == "malta" else 5000)
        title, peer = f"{kind}, {len(job.xy):,} places", job.with_sedona("min(d)", "avg(d)", "max(d)")
        race(f"{name}: GSCM, {title}", job.ours(gv.GSCMEncoder), peer, same(slice(3)), 2, "SedonaDB")
    peer = job.with_sedona("min(d)", *(f"sum(CAST(d <= {radius} AS INT))" for radius in RADII))
    ours = job.ours(gv.NearbyEncoder, reach=RADIUS)
    race(f"{name}: nearby within 1 km, {title}", ours, peer, same([0, 1, 4, 7]), 4, "SedonaDB")


def read_with_gdal(path):
    """The objects of GDAL's three main layers that have one of the keys, and the classes of each."""
    other_tags, frames = re.compile(rf'"({"|".join(DEFAULT_KEYS)})"=>"([^"]*)"'), []
    for name in ("points", "lines", "multipolygons"):
        frame = pyogrio.read_dataframe(path, layer=name, use_arrow=True, on_invalid="ignore")
        keys = [key for key in DEFAULT_KEYS if key in frame]
        rows = zip(*(frame[key].fillna("").tolist() for key in ["other_tags", *keys]), strict=True)
        tags = [(*other_tags.findall(rest), *zip(keys, own, strict=True)) for rest, *own in rows]
        known = {one: classes_of(one) for one in set(tags)}
        frame["classes"] = [known[one] for one in tags]
        frames.append(frame.loc[frame["classes"].map(bool), ["classes", "geometry"]])
    return pd.concat(frames)


def race_reading():
    def same_classes(layer, frame):
        counts = frame["classes"].explode().value_counts()
        assert pd.Series(layer.counts).sub(counts, fill_value=0).abs().sum() < 0.02 * counts.sum()

    for name in ("malta-2018", "aachen-2021"):
        path = data_file(f"landcover/{name}.osm.pbf")
        ours, peer = (lambda read=read, path=path: read(path) for read in (gv.read_osm, read_with_gdal))
        race(f"read_osm, {name}", ours, peer, same_classes, 1, "pyogrio")


def at_the_papers_size(encoding):
    whole = Country()
    layer, places = gv.Layer.concat(gv.Layer(batch, "classes") for batch in whole.objects()), whole.places()
    start = time.perf_counter()
    if encoding == "gscm":
        values = gv.GSCMEncoder(layer).fit_transform(places).size
    else:
        values = sum(batch.nnz for batch in gv.ChannelEncoder(layer).fit(places).batches(places))
    seconds = time.perf_counter() - start
    print(f"{layer}, {len(places):,} places: {encoding}, {values:,} values in {seconds:.1f} s")


RACES = {
    "points": race_points,
    "shapes": race_shapes,
    "channels": race_channels,
    "nearby": race_nearby,
    "sedona": race_sedona,
}


def main(parts=()):
    """Parts: malta, country, each of `RACES`, frame, read, and paper-gscm or paper-channels."""
    warnings.simplefilter("ignore")
    parts = parts or ("malta", "country", *RACES, "frame", "read", "paper-gscm", "paper-channels")
    for region in (region for region in (malta, country) if region.__name__ in parts):
        inputs = region()
        for part in filter(RACES.get, parts):
            RACES[part](region.__name__, *inputs)
    if "frame" in parts:
        race_from_frame("one city", clustered)
        race_from_frame("towns", in_towns)
        race_from_frame("evenly spread", partial(uniform, side=0.25))
    if "read" in parts:
        race_reading()
    for encoding, target in (("gscm", 6), ("channels", 3)):
        if f"paper-{encoding}" in parts:
            script = f"from benchmarks.bench_context import *; at_the_papers_size({encoding!r})"
            _, peak = in_new_process("-W", "ignore", "-c", script)
            print(f"Peak memory {peak:.1f} GB (target {target} GB{'' if peak <= target else ', MISSED'})")


if __name__ == "__main__":
    main(sys.argv[1:])
