"""What is particular to each encoder."""

import numpy as np
import pandas as pd
import pytest
import shapely

import geovane as gv
from tests.context import oracle
from tests.context.oracle import GEOD, drawing, encode

HERE = pd.DataFrame({"lon": [10.0], "lat": [60.0]})
GLOBE = (-30, 30, 50, 85)


def at(azimuths, distances):
    azimuths, distances = np.broadcast_arrays(azimuths, distances)
    lon, lat, _ = GEOD.fwd(np.full(len(azimuths), 10), np.full(len(azimuths), 60), azimuths, distances)
    return shapely.points(lon, lat)


def gscm(shapes, classes=None, **options):
    layer = gv.Layer(shapes, classes, crs=4326, extent=GLOBE)
    return gv.GSCMEncoder(layer, **options).set_output(transform="pandas").fit_transform(HERE).iloc[0]


def test_mean_azimuth_across_north():
    np.testing.assert_allclose(gscm(at([359, 1], 500)), [500, 500, 500, 1, 0, 359], atol=1e-4)
    assert gscm(at([359, 1], 500), circular=False)["object_azimuth_mean"] == pytest.approx(180)
    np.testing.assert_allclose(gscm(at([-1e-7], 500))[3:], 0)


def test_opposite_directions_have_no_mean():
    np.testing.assert_allclose(gscm(at([90, 270], 500))[3:], [90, np.nan, 270])


@pytest.mark.parametrize("distance", [12, 900, 30_000, 990_000])
def test_distances_and_azimuths_agree_with_geod(distance):
    azimuths = np.arange(0.5, 360, 7.3)
    features = gscm(
        at(azimuths, distance), [f"{i:02}" for i in range(len(azimuths))], radius=distance * 1.001
    )
    np.testing.assert_allclose(features[::6], distance, atol=0.005, rtol=1e-4 if distance > 1e5 else 1e-6)
    np.testing.assert_allclose(features[4::6], azimuths, atol=0.001)


def test_a_class_out_of_range_is_nan():
    features = gscm(at([0, 0], [999.9, 1000.1]), ["near", "far"])
    assert features.filter(like="far_").isna().all()
    assert features.filter(like="near_").notna().all()


def test_the_edge_is_included():
    layer = drawing([shapely.Point(3, 4)])
    assert encode(gv.GSCMEncoder, layer, radius=5)[0, 0] == 5
    assert encode(gv.NearbyEncoder, layer, radius=5)[0, 1] == 1


def test_a_polygon_around_the_place_has_no_azimuth():
    park = shapely.box(9.9, 59.9, 10.1, 60.1)
    np.testing.assert_array_equal(gscm([park]), [0, 0, 0, np.nan, np.nan, np.nan])
    np.testing.assert_allclose(
        gscm([park, *at([45], 100)], circular=False), [0, 50, 100, 45, 45, 45], atol=1e-3
    )


def test_a_long_road_counts_where_it_passes():
    latitude = at([0], 20)[0].y
    road = shapely.LineString([(9.96, latitude), (10.043, latitude)])
    assert gscm([road])["object_distance_min"] == pytest.approx(20, abs=0.01)


def test_an_object_counts_once_in_each_of_its_classes():
    shops = [shapely.MultiPoint([(1, 1), (2, 2)]), shapely.Point(50, 0)]
    layer = drawing(shops, [["shop", "shop=pet", "shop"], "shop"])
    assert encode(gv.NearbyEncoder, layer, radius=99)[0, 1::4].tolist() == [2, 1]
    assert encode(gv.ChannelEncoder, layer, radius=99, pixel=9).reshape(2, -1).sum(axis=1).tolist() == [
        [2],
        [1],
    ]


def test_nearest_objects_beyond_the_radius():
    rng = np.random.default_rng(0)
    shapes, _ = oracle.scattered(0, n=600, spread=20_000)
    classes, places = rng.geometric(0.15, len(shapes)) + 100, rng.uniform(-25_000, 25_000, (40, 2))
    distances = (
        pd.DataFrame(shapely.distance(shapes[:, None], shapely.points(places))).groupby(classes).min().T
    )
    features = encode(gv.NearbyEncoder, drawing(shapes, classes), places, radius=100, reach=20_000)
    np.testing.assert_allclose(features[:, ::4], distances.where(distances <= 20_000), rtol=1e-6)


@pytest.mark.parametrize("period", [200 / 127, 400 / 127, 2, 3.125, 10, 50])
def test_shares_of_stripes_and_blocks(period):
    edges = np.arange(-101, 101, period)
    x, y = np.meshgrid(edges, edges)
    patterns = {
        "blocks": shapely.box(x, y, x + 0.7 * period, y + 0.7 * period).ravel(),
        "columns": shapely.box(edges, -200, edges + period / 2, 200),
        "rows": shapely.box(-200, edges, 200, edges + period / 2),
    }
    disc = shapely.Point(0, 0).buffer(100, quad_segs=32)
    for shapes in patterns.values():
        share = encode(gv.NearbyEncoder, drawing([*shapes, *shapes]), radius=100)[0, 3]
        assert share == pytest.approx(
            shapely.area(shapely.intersection(shapes, disc)).sum() / disc.area, abs=0.02
        )


def test_nearby_names():
    layer = gv.Layer(HERE, ["<b>$x$"])
    names = gv.NearbyEncoder(layer, radius="1.5km").fit(HERE).get_feature_names_out()
    assert names.tolist() == [
        f"_b_$x$_{end}" for end in ("distance", "count_1500m", "length_1500m", "share_1500m")
    ]


@pytest.mark.parametrize("make", [gv.NearbyEncoder, gv.GSCMEncoder, gv.ChannelEncoder])
def test_names_keep_their_spaces(make):
    layer = drawing([shapely.Point(0, 0)], [["bus stop", "fast food", "fast_food", "open 9:00"]])
    names = make(layer, radius=10, crs="planar").fit([[0, 0]]).get_feature_names_out().reshape(4, -1)
    ending = names[0, 0].removeprefix("bus stop")
    assert names[:, 0].tolist() == [
        name + ending for name in ("bus stop", "fast food_2", "fast_food", "open 9_00")
    ]


def test_shapes_on_pixel_borders():
    shapes = [shapely.box(0, 0, 10, 10), shapely.LineString([(-20, 0), (0, 0)]), shapely.Point(0, 0)]
    encoder = gv.ChannelEncoder(drawing(shapes, [1, 2, 3]), radius=20, crs="planar").fit([[0, 0]])
    assert np.argwhere(encoder.images([[0, 0]])[0]).tolist() == [[0, 1, 2], [1, 2, 0], [1, 2, 1], [2, 2, 2]]
    names = encoder.get_feature_names_out()[encoder.transform([[0, 0]]).indices]
    assert names.tolist() == ["1_1_2", "2_2_0", "2_2_1", "3_2_2"]


def test_images_and_batches_match_transform():
    places = np.random.default_rng(0).uniform(-900, 900, (7, 2))
    places[[0, 3]] = np.nan
    encoder = gv.ChannelEncoder(drawing(*oracle.scattered(1)), radius=95, pixel=4, crs="planar").fit([[0, 0]])
    with pytest.warns(gv.GeovaneWarning, match="2 rows had no location"):
        matrix, images, batches = (
            encoder.transform(places),
            encoder.images(places),
            list(encoder.batches(places, 3)),
        )
    assert images.shape == (7, 5, 48, 48)
    assert matrix.has_canonical_format
    assert np.isnan(images[[0, 3]]).all()
    np.testing.assert_array_equal(np.nan_to_num(images).reshape(7, -1), matrix.toarray())
    np.testing.assert_array_equal(np.vstack([batch.toarray() for batch in batches]), matrix.toarray())


def test_many_overlapping_polygons_fill_every_channel():
    layer = drawing([shapely.box(-99, -99, 99, 99)] * 3000, np.arange(3000) % 30)
    matrix = encode(gv.ChannelEncoder, layer, [(0, 0), (1, 1)], radius=50, pixel=5)
    assert (matrix.toarray() == 100).all()


def test_outputs_too_large_are_refused_at_once():
    layer = drawing([shapely.box(-1e4, -1e4, 1e4, 1e4)], [list(range(20))])
    encoder = gv.ChannelEncoder(layer, crs="planar").fit([[0, 0]])
    with pytest.raises(ValueError, match="fewer rows"):
        encoder.images(np.ones((1_000_000, 2)))
    with pytest.raises(ValueError, match="batches"):
        encoder.transform(np.ones((300_000, 2)))
    with pytest.raises(ValueError, match="200,000 pixels wide"):
        encoder.set_params(pixel=0.01).fit([[0, 0]])


def test_figures_show_the_classes_asked_for(tmp_path):
    layer = drawing(
        [shapely.box(0, 0, 50, 50), shapely.Point(-3, 4), shapely.Point(1e5, 0)], ["b", "$\\a$", "far"]
    )
    channels, statistics = (
        kind(layer, 100, crs="planar").fit([[0, 0]]) for kind in (gv.ChannelEncoder, gv.GSCMEncoder)
    )
    first, second = (
        gv.plot.channels(channels, [[0, 0]]),
        gv.plot.statistics(statistics, [[0, 0]], ["far", "$\\a$"]),
    )
    assert [axes.get_title() for axes in first.axes[:-1]] == ["b", "$\\a$"]
    assert first.axes[0].images[0].get_array().sum() == 25
    np.testing.assert_array_equal(second.axes[0].lines[0].get_xdata(), [np.nan, 5])
    for figure in (first, second):
        figure.savefig(tmp_path / "figure.png")
    with pytest.raises(ValueError, match="one place, not 2"):
        gv.plot.channels(channels, [[0, 0], [1, 1]])
    with pytest.raises(TypeError, match="needs a fitted GSCMEncoder"):
        gv.plot.statistics(channels, [[0, 0]])


def test_millions_of_names_are_never_built():
    encoder = gv.ChannelEncoder(drawing([shapely.Point(0, 0)]), 1001, 1.9, crs="planar").fit([[0, 0]])
    with pytest.raises(ValueError, match="unravel_index"):
        encoder.get_feature_names_out()
    assert "object_0_0" not in encoder._repr_html_()
