import geopandas
import numpy as np
import pyproj
import pytest
import shapely

import geovane as gv
from tests.context import oracle
from tests.sklearn_checks import run_estimator_checks


def measures(shapes, crs=None):
    return gv.ShapeMetricsEncoder(crs=crs).set_output(transform="pandas").fit_transform(shapes)


def polygons(n=200):
    rng = np.random.default_rng(0)
    rings = [
        oracle.star(rng, 0, 50, corners) * (1, rng.uniform(0.2, 1)) for corners in rng.integers(7, 90, n)
    ]
    turned = [shapely.affinity.rotate(shapely.Polygon(ring), rng.uniform(0, 180)) for ring in rings]
    return geopandas.GeoSeries(turned)


def test_polygons_agree_with_momepy():
    momepy, shapes = pytest.importorskip("momepy"), polygons()
    ours = measures(shapes, "planar")
    for name in ("convexity", "rectangularity", "elongation", "corners"):
        np.testing.assert_allclose(ours[name], getattr(momepy, name)(shapes), rtol=1e-5)
    np.testing.assert_allclose(
        abs((ours["orientation"] + 45) % 90 - 45), momepy.orientation(shapes), atol=1e-3
    )


@pytest.mark.parametrize("lon, lat, crs", [(10, 65, 3857), (10, 65, 4326), (180, -17, 3832), (0, -90, 3031)])
def test_measures_are_of_the_ground_from_any_crs(lon, lat, crs):
    shapes = polygons(20)
    flat, moved = measures(shapes, "planar"), measures(shapes.set_crs(oracle.local_crs(lon, lat)).to_crs(crs))
    np.testing.assert_allclose(
        flat[["area", "length"]], np.column_stack([shapes.area, shapes.length]), rtol=1e-6
    )
    np.testing.assert_allclose(flat["convexity"], shapes.area / shapes.convex_hull.area, rtol=1e-6)
    np.testing.assert_allclose(
        flat["width"] * flat["span"], shapes.minimum_rotated_rectangle().area, rtol=1e-5
    )
    same = flat.columns.drop("orientation") if lat == -90 else flat.columns
    np.testing.assert_allclose(moved[same], flat[same], rtol=1e-4, atol=1e-3)


def test_scikit_learn_checks():
    run_estimator_checks(gv.ShapeMetricsEncoder())


def test_continents_are_measured_on_the_ellipsoid():
    shape = shapely.box(0, 0, 120, 70) - shapely.box(10, 10, 20, 20)
    area, _ = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(
        shapely.orient_polygons(shape.segmentize(0.1))
    )
    assert measures([shape], 4326)["area"][0] == pytest.approx(area, rel=1e-5)


@pytest.mark.parametrize(
    "shape, expected",
    [
        ("POINT (1 1)", {"area": 0, "length": 0, "width": 0, "parts": 1, "orientation": np.nan}),
        (
            "LINESTRING (0 0, 0 1, 0 2)",
            {"width": 0, "span": 2, "orientation": 0, "corners": 0, "sinuosity": 1},
        ),
        ("LINESTRING (0 0, 3 0, 3 0, 3 4)", {"corners": 1, "sinuosity": 1.4, "compactness": np.nan}),
        ("LINESTRING (0 0, 3 0, 3 4, 0 0)", {"length": 12, "area": 0, "sinuosity": np.nan}),
        (
            "POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0), (1 1, 2 1, 2 2, 1 1))",
            {"area": 15.5, "holes": 1, "corners": 4},
        ),
        ("POLYGON ((0 0, 4 4, 4 0, 0 4, 0 0))", {"area": 8, "parts": 2}),
        (
            "POLYGON ((0 0, 1 0, 1 1, 0 1, 0 0))",
            {"compactness": np.pi / 4, "orientation": 0, "elongation": 1},
        ),
    ],
)
def test_known_values(shape, expected):
    np.testing.assert_allclose(
        measures([shape], "planar").loc[0, list(expected)], list(expected.values()), 1e-6
    )
