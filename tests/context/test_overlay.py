import geopandas
import numpy as np
import pytest
import shapely

import geovane as gv
from tests.context import oracle
from tests.sklearn_checks import run_estimator_checks

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the layer's extent")


def overlay(layer, rows, crs="planar"):
    encoder = gv.OverlayEncoder(layer, exclude_self=False, crs=crs).set_output(transform="pandas")
    return encoder.fit_transform(rows)


def of_dimension(shape, dimension):
    parts = oracle.simple_parts([shape])
    return parts[shapely.get_dimensions(parts) == dimension]


def by_shapely(rows, shapes, classes):
    """(row, class, statistic) for rows that are all polygons, all lines or all points."""
    table = []
    for row in rows:
        for member in oracle.members(classes):
            near = shapes[member][shapely.intersects(shapes[member], row)]
            everything = shapely.GeometryCollection(list(near))
            cover = shapely.union_all(of_dimension(everything, 2)) & row
            length = shapely.length(shapely.intersection(of_dimension(everything, 1), row)).sum()
            if row.area:
                table.append([len(near), length, cover.area / row.area])
            elif row.length:
                table.append([len(near), length + cover.length, cover.length / row.length])
            else:
                points = shapely.get_num_coordinates([cover, row])
                table.append([len(near), 0, points[0] / points[1]])
    return np.reshape(table, (len(rows), -1, 3))


def assert_same(actual, expected):
    actual = np.reshape(actual, expected.shape)
    np.testing.assert_array_equal(actual[..., 0], expected[..., 0])
    np.testing.assert_allclose(actual[..., 1], expected[..., 1], rtol=1e-4, atol=1e-3)
    np.testing.assert_allclose(actual[..., 2], expected[..., 2], atol=0.005)


def simple(shapes):
    return shapes[shapely.is_simple(shapes) & (shapely.get_type_id(shapes) < 7)]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("on_earth", [False, True])
def test_random_shapes_agree_with_shapely(seed, on_earth):
    (shapes, classes), rows = oracle.scattered(seed), simple(oracle.scattered(seed + 10, 60, 1000)[0])
    rows = np.append(rows, shapely.union_all(shapely.buffer(shapely.points([(-900, 0), (900, 70)]), 40)))
    crs = oracle.local_crs(179.999, 60) if on_earth else "planar"
    # Another CRS for the rows sends both to longitude and latitude, where they cross 180°.
    moved = geopandas.GeoSeries(shapely.segmentize(rows, 50), crs=crs).to_crs(3832) if on_earth else rows
    actual = overlay(gv.Layer(shapes, classes, crs=crs), moved, None if on_earth else crs)
    assert_same(actual.to_numpy(), by_shapely(rows, shapes, classes))


@pytest.mark.parametrize("crs, origin", [("planar", (0, 0)), ("EPSG:32633", (500_000, 5_000_000))])
def test_shapes_that_share_borders_and_vertices(crs, origin):
    rng = np.random.default_rng(0)

    def on_a_grid(n):
        corners = (rng.integers(7, size=(n, 3, 2)) * 100 + origin).astype(float)
        boxes = shapely.envelope(shapely.multipoints(corners))
        kinds = (
            boxes,
            shapely.polygons(corners),
            shapely.linestrings(corners[:, :2]),
            shapely.points(corners[:, 0]),
        )
        shapes = np.concatenate([*kinds, shapely.difference(boxes, boxes[::-1])[:2]])
        return shapes[shapely.is_valid(shapes) & ~shapely.is_empty(shapes)]

    shapes, rows = on_a_grid(12), on_a_grid(12)
    classes = [[f"c{number:02}"] for number in rng.integers(12, size=len(shapes))]
    expected = by_shapely(rows, shapes, classes)
    expected[..., 1] /= 1 if crs == "planar" else 0.9996
    assert_same(overlay(gv.Layer(shapes, classes, crs=crs), rows, crs).to_numpy(), expected)


def test_sums_keep_their_total_even_on_borders():
    shapes, _ = oracle.scattered(3)
    on_borders = [
        shapely.Point(0, 0),
        shapely.Point(0, 70),
        shapely.LineString([(0, -2000), (0, 900), (50, 950)]),
    ]
    shapes, amounts = [*shapes, *on_borders], np.arange(len(shapes) + 3.0) ** 2
    x, y = np.meshgrid(*[np.arange(-6000, 6000, 1000)] * 2)
    cells = shapely.box(x, y, x + 1000, y + 1000).ravel()
    layer = gv.Layer(shapes, values={"people": amounts}, crs="planar")
    assert overlay(layer, cells)["people_sum"].sum() == pytest.approx(amounts.sum(), rel=1e-6)


def test_values_for_polygons_lines_and_points():
    blocks = [shapely.box(0, 0, 4, 4), shapely.box(4, 0, 12, 4), shapely.box(0, 0, 12, 4)]
    layer = gv.Layer(blocks, values={"v": [10, 40, np.nan]}, crs="planar")
    rows = [
        "POLYGON ((3 0, 7 0, 7 2, 3 2, 3 0))",
        "LINESTRING (2 1, 6 1, 6 9)",
        "POINT (5 1)",
        shapely.box(12, 0, 13, 4).wkt,
    ]
    expected = [[10 / 8 + 40 * 6 / 32, (20 + 240) / 8], [0, (20 + 200) / 7], [0, 40], [0, np.nan]]
    np.testing.assert_allclose(overlay(layer, rows)[["v_sum", "v_mean"]], expected, rtol=1e-6)


def test_invalid_polygons_are_mended():
    bow_tie = shapely.Polygon([(0, 0), (4, 4), (4, 0), (0, 4)])
    doubled = shapely.MultiPolygon([shapely.box(0, 0, 3, 4), shapely.box(1, 0, 3, 4)])
    result = overlay(oracle.drawing([bow_tie, doubled], ["tie", "twice"]), [shapely.box(0, 0, 4, 4), bow_tie])
    np.testing.assert_allclose(result[["tie_share", "twice_share"]], [[0.5, 0.75], [1, 0.625]], rtol=1e-6)


@pytest.mark.parametrize("crs", [4326, 3857])
def test_shares_are_of_the_ground(crs):
    south, whole = geopandas.GeoSeries(
        [shapely.box(0, 0, 30, 40), shapely.box(0, 0, 30, 80)], crs=4326
    ).to_crs(crs)
    areas = geopandas.GeoSeries([south, whole], crs=crs).to_crs(6933).area
    result = overlay(gv.Layer([south], crs=crs), [whole], crs)
    assert result["object_share"][0] == pytest.approx(areas[0] / areas[1], rel=1e-5)


def test_the_antimeridian_and_the_pole():
    points = shapely.points(
        [(179.5, 0), (-179.5, 0), (0, 0), (-100, -89.9), (100, -89.5), (0, -89.99), (0, -80)]
    )
    layer = gv.Layer(points, crs=4326)
    halves = shapely.MultiPolygon([shapely.box(179, -1, 180, 1), shapely.box(-180, -1, -179, 1)])
    rows = [
        shapely.box(179, -1, 181, 1),
        halves,
        shapely.box(-181, -1, -179, 1),
        shapely.box(180.2, -1, 181, 1),
    ]
    assert overlay(layer, rows, 4326)["object_count"].tolist() == [2, 2, 2, 1]
    cap = shapely.Point(0, 0).buffer(100_000)
    assert overlay(layer, [cap, cap - shapely.Point(0, 0).buffer(5000)], 3031)["object_count"].tolist() == [
        3,
        2,
    ]


def test_missing_rows_and_rows_beyond_the_extent():
    encoder = gv.OverlayEncoder(gv.Layer([shapely.box(0, 0, 9, 9)], crs="planar"), crs="planar")
    encoder.fit([shapely.box(1, 1, 2, 2)])
    with pytest.warns(gv.GeovaneWarning) as caught:
        result = encoder.transform([shapely.box(1, 1, 2, 2), None, shapely.box(8, 8, 20, 20)])
    np.testing.assert_array_equal(result[:, 0], [1, np.nan, 1])
    assert sum("1 row lay mostly outside" in str(one.message) for one in caught) == 1


def test_scikit_learn_checks():
    layer = gv.Layer([shapely.box(9, 59, 10, 61)], values={"people": [5]}, crs=4326)
    run_estimator_checks(gv.OverlayEncoder(layer))


@pytest.mark.filterwarnings("ignore:Skipped")
def test_liechtenstein(data):
    towns = geopandas.read_file(data / "shapes/liechtenstein_municipalities.gpkg")
    buildings = gv.read_osm_table(data / "shapes/liechtenstein.osm.pbf", "building", tags=()).to_crs(
        towns.crs
    )
    joined = np.bincount(buildings.sindex.query(towns.geometry, "intersects")[0])
    assert overlay(gv.Layer(buildings), towns, None)["object_count"].tolist() == joined.tolist()
    centres = [
        (x + 250 * (row % 2), 5_205_000 + 433 * row)
        for x in range(530_000, 555_000, 500)
        for row in range(85)
    ]
    hexagons = geopandas.GeoSeries(
        shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(centres))), crs=towns.crs
    )
    people = gv.Layer(towns, values={"people": joined})
    for cells in (hexagons, hexagons.to_crs(4326)):
        assert overlay(people, cells, None)["people_sum"].sum() == pytest.approx(joined.sum(), rel=1e-6)
