"""NearbyEncoder's values, its distances from whole shapes, and layers that are made from the rows."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import sparse

import geovane as gv
from geovane._core.earth.locations import Locations
from geovane._core.inputs.reader import LocationReader
from geovane.context.own_objects import without_targets
from geovane.shapes.pairs import between
from tests.context import oracle
from tests.samples import town

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the layer's extent")
RADII = (150, 600)


def by_shapely(row, shapes, classes, values):
    distance, dimension = shapely.distance(row, shapes), shapely.get_dimensions(shapes)
    discs = [row.buffer(radius, quad_segs=256 if row.geom_type == "Point" else 32) for radius in RADII]
    by_class = []
    for member in oracle.members(classes):
        by_class.append([distance[member].min()])
        for radius, disc in zip(RADII, discs, strict=True):
            length = shapely.intersection(shapes[member & (dimension == 1)], disc)
            cover = shapely.union_all(shapes[member & (dimension == 2)]) & disc
            by_class[-1] += [
                (distance[member] <= radius).sum(),
                shapely.length(length).sum(),
                cover.area / disc.area,
            ]
    known = ~np.isnan(values)
    by_value = [values[known][distance[known].argmin()] if distance[known].min() else np.nan]
    for disc in discs:
        inside, whole = (
            np.choose(dimension, [shapely.get_num_coordinates(s), shapely.length(s), shapely.area(s)])
            for s in (shapely.intersection(shapes, disc), shapes)
        )
        weighed = known & (inside > 0) & (dimension == dimension[known & (inside > 0)].max(initial=0))
        mean = np.average(values[weighed], weights=inside[weighed]) if weighed.any() else np.nan
        by_value += [np.nansum(values * inside / whole), mean]
    return np.array(by_class), np.array(by_value)


@pytest.mark.parametrize("crs", ["planar", oracle.local_crs(179.999, -50)], ids=["planar", "antimeridian"])
def test_shapes_and_values_agree_with_shapely(crs):
    shapes, classes = oracle.scattered(4, 60)
    kept = np.flatnonzero(
        shapely.is_simple(shapes[np.arange(60) * (np.arange(60) % 6 < 5)]) & (np.arange(60) % 6 < 5)
    )
    shapes, classes = shapes[kept], [classes[at] for at in kept]
    values = np.where(kept % 7, np.random.default_rng(0).uniform(1, 9, len(kept)), np.nan)
    rows = [*oracle.scattered(5, 16)[0][np.arange(16) % 6 < 4], *shapely.points([(0, 0), (400, -300)])]
    layer = gv.Layer(shapes, classes, values={"v": values}, crs=crs)
    encoder = gv.NearbyEncoder(layer, RADII, crs=crs)
    for row, features in zip(rows, encoder.fit_transform(rows), strict=True):
        by_class, by_value = by_shapely(row, shapes, classes, values)
        actual = features[:-5].reshape(by_class.shape)
        np.testing.assert_allclose(actual[:, 0], by_class[:, 0], atol=0.02)
        np.testing.assert_array_equal(actual[:, 1::3], by_class[:, 1::3])
        np.testing.assert_allclose(actual[:, 2::3], by_class[:, 2::3], rtol=0.005, atol=1)
        np.testing.assert_allclose(actual[:, 3::3], by_class[:, 3::3], atol=0.01)
        first = int(np.isnan(by_value[0]))
        np.testing.assert_allclose(features[first - 5 :], by_value[first:], rtol=0.005, atol=0.005)
    np.testing.assert_array_equal(encoder.transform(rows[-2:]), encoder.transform(rows)[-2:])


def test_touching_squares_are_no_distance_apart():
    squares = shapely.box([500_000, 500_800], 5e6, [500_800, 501_600], [5e6 + 800, 5e6 + 300])
    layer = gv.Layer(squares[1:], values={"v": [7]}, crs=32633)
    whole, one_point = (gv.NearbyEncoder(layer, 10, whole_shapes=flag, crs=32633) for flag in (True, False))
    assert whole.fit_transform(squares[:1])[0, [0, 1, 4]].tolist() == [0, 1, 7]
    assert one_point.fit_transform(squares[:1])[0, 0] > 400


def test_between_two_shapes():
    crs, square = oracle.local_crs(180, 70), shapely.box(0, 0, 100, 100)
    others = [
        shapely.box(50, 0, 250, 100),
        shapely.box(130, 140, 200, 200),
        shapely.LineString([(50, 50), (50, 250)]),
    ]
    moved = geopandas.GeoSeries([*others, shapely.Point(5, 5)], crs=crs).to_crs(3413).to_numpy()
    actual = between(
        Locations.of_shapes(np.array([square] * 4), crs), Locations.of_shapes(moved, "EPSG:3413")
    )
    np.testing.assert_allclose(actual, [[0, 0.5, 0.25], [50, 0, 0], [0, 0, 0.25], [0, 0, 1]], atol=1e-3)


def sales(kind):
    """Rows with a target of pure noise, and the objects that a user might make of them."""
    places, rng = town(600), np.random.default_rng(1)
    points = geopandas.GeoSeries.from_xy(places.lon, places.lat, crs=4326).to_crs(32632)
    table = geopandas.GeoDataFrame({"price": rng.normal(size=600)}, geometry=points)
    if kind in ("footprints", "centroids"):
        table["geometry"] = points.buffer(8, cap_style="square")
    if kind == "copies":
        table = pd.concat(
            [table, table.translate(2).to_frame("geometry").assign(price=table.price)], ignore_index=True
        )
    objects = {"centroids": table.set_geometry(table.centroid), "a third": table[::3]}.get(kind, table)
    rows = table[["geometry"]].to_crs(4326)
    if kind == "float32":
        rows = pd.DataFrame({"lon": rows.geometry.x, "lat": rows.geometry.y}).astype(np.float32)
    return rows, table.price, objects.assign(dear=objects.price > 0)


@pytest.mark.parametrize("kind", ["points", "footprints", "copies", "float32", "centroids", "a third"])
@pytest.mark.parametrize("make", [gv.NearbyEncoder, gv.OverlayEncoder])
def test_no_row_gets_its_target_back_from_a_layer_of_the_rows(make, kind):
    rows, price, objects = sales(kind)
    encoder = make(gv.Layer(objects, "dear", values="price")).set_output(transform="pandas")
    with pytest.warns(gv.GeovaneWarning, match="objects of their own"):
        features = encoder.fit_transform(rows, price if kind == "centroids" else None)
    varied = features.fillna(0).loc[:, lambda table: table.std() > 0]
    assert np.abs(varied.corrwith(price).to_numpy()).max(initial=0) < 0.2
    pd.testing.assert_frame_equal(encoder.transform(rows[:5]), features[:5])


@pytest.mark.parametrize("make", [gv.GSCMEncoder, gv.ChannelEncoder])
def test_no_encoder_of_surroundings_shows_a_row_itself(make):
    rows, _, objects = sales("footprints")
    with pytest.warns(gv.GeovaneWarning, match="600 rows had objects of their own"):
        encoder = make(gv.Layer(objects, "dear"), radius=300).fit(rows)
    others = make(gv.Layer(objects[1:], "dear"), radius=300, exclude_self=False).fit(rows)
    found, wanted = (sparse.csr_array(one.transform(rows[:1])).toarray() for one in (encoder, others))
    np.testing.assert_allclose(found, wanted, rtol=1e-5)
    assert 0 not in encoder.objects(rows[:1]).rows


def test_totals_around_a_whole_village_are_cross_fitted():
    rows, price, objects = sales("points")
    for layer, y in ((gv.Layer(objects, values="price"), price), (gv.Layer(objects, "dear"), objects.dear)):
        encoder = gv.NearbyEncoder(layer, "200 km", "200 km").set_output(transform="pandas")
        with pytest.warns(gv.GeovaneWarning, match="objects of their own"):
            features = encoder.fit_transform(rows, y)
        assert features.loc[:, features.std() > 0].corrwith(price).abs().max() < 0.2
        assert features.filter(like="count").sum(axis=1).mean() == pytest.approx(600, rel=0.02)


@pytest.mark.parametrize("rule", ["groups", "time"])
@pytest.mark.parametrize("visits", [1, 3])
def test_a_layer_of_the_rows_shows_nothing_that_groups_or_time_forbid(rule, visits):
    rng = np.random.default_rng(0)
    table = pd.concat([town(80)[["lon", "lat"]]] * visits, ignore_index=True)
    table = table.assign(batch=rng.integers(0, 8, len(table)), price=rng.normal(size=len(table)))
    X, last, area = table.drop(columns="price"), table.batch == 7, rng.uniform(1, 3, len(table))
    parks = gv.Layer(X[:30] + 0.002, ["park"] * 30, values={"trees": np.arange(30)})

    def encode(price):
        own = gv.Layer(X, np.where(price > 0, "dear", "cheap"), values={"per_metre": price / area})
        vectorizer = gv.GeoVectorizer([own, parks], **{rule: "batch"})
        with pytest.warns(gv.GeovaneWarning, match="'per_metre', 'cheap', 'dear' got left out"):
            return vectorizer.fit_transform(X, table.price)

    features = encode(table.price)
    pd.testing.assert_frame_equal(features, encode(table.price.mask(last, 9)))
    assert {"park_distance", "trees_nearest"} <= set(features)


def test_only_the_classes_of_the_rows_are_left_out():
    rows, _, objects = sales("footprints")
    others = objects.translate(40).to_frame("geometry").assign(use=[["shop"]] * 600)
    uses = [["building", "house" if dear else "barn", *["shop"][at:]] for at, dear in enumerate(objects.dear)]
    layer = gv.Layer(pd.concat([objects.assign(use=uses), others], ignore_index=True), "use")
    _, read = LocationReader.fit(rows)
    assert without_targets([layer], read, None, strict=False) == [layer]
    with pytest.warns(gv.GeovaneWarning, match="its 'barn', 'house' got left out"):
        (kept,) = without_targets([layer], read, None)
    assert kept.counts == {"building": 600, "shop": 601}


def test_dense_layers_are_told_from_the_rows():
    first, second = np.random.default_rng(0).uniform(0, 20, (2, 900, 2)) + np.array([5e5, 5e6])
    layer = gv.Layer(first, values={"zinc": np.arange(900)}, crs=32633)
    found = [gv.NearbyEncoder(layer, 5, crs=32633).fit(second).own_objects_]
    found.append(
        gv.OverlayEncoder(layer, crs=32633).fit(shapely.buffer(shapely.points(first), 0.1)).own_objects_
    )
    with pytest.warns(gv.GeovaneWarning, match="900 rows had objects of their own"):
        cores = gv.NearbyEncoder(layer, 5, crs=32633).fit(first)
    assert found == [None, None]
    assert 0 < cores.transform(first)[:, 0].min() < cores.transform(first)[:, 0].max() < 2


def test_a_grid_of_points_is_not_its_cells():
    rows, price, objects = sales("centroids")
    layer = gv.Layer(objects, values={"people": np.arange(600)})
    assert gv.OverlayEncoder(layer).fit_transform(rows, price)[:, 3].sum() >= np.arange(600).sum()
    assert gv.OverlayEncoder(gv.Layer(rows), exclude_self=False).fit_transform(rows)[:, 2].min() == 1
