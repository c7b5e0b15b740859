import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC

from geovane import MPPEncoder
from geovane._core.earth.outlines import Outlines
from geovane.shapes.form import Form
from tests.samples import AWKWARD_SHAPES
from tests.shapes.samples import by_shapely, every_type, placed

ALL = ("position", "size", "rotation")
# Forms whose smallest rectangles tie, or whose weight is balanced.
BALANCED = shapely.from_wkt(
    [
        "POLYGON ((0 0, 4 0, 0 3, 0 0))",
        "POLYGON ((0 0, 1 0, 1 1, 0 1, 0 0))",
        "POLYGON ((0 0, 3 0, 3 1, 1 1, 1 3, 0 3, 0 0))",
        "LINESTRING (0 0, 2 0, 2 1, 4 1)",
        "LINESTRING (0 0, 1 0, 5 0)",
        "MULTILINESTRING ((-1 1, -1 0, 1 0, 1 -1), (-1 -1, 0 -1, 0 1, 1 1))",
        "MULTIPOINT (0 0, 1 0, 5 0)",
    ]
)


@given(st.integers(0, 99), st.integers(0, 24), st.sampled_from([-3, 0.01, 40]))
def test_place_size_turn_and_mirroring_change_nothing(seed, turn, zoom):
    shapes = geopandas.GeoSeries([*every_type(seed), *BALANCED])
    encoder = MPPEncoder(normalize=ALL, crs="planar")
    moved = shapes.scale(zoom, abs(zoom)).rotate(15 * turn).translate(1000, -70).reverse()
    assert_allclose(encoder.fit_transform(moved), encoder.transform(shapes), atol=1e-4)


def test_extra_vertices_change_nothing():
    encoder = MPPEncoder(normalize=ALL, crs="planar")
    turned = geopandas.GeoSeries(BALANCED).rotate(31)
    assert_allclose(encoder.fit_transform(turned.segmentize(0.3)), encoder.transform(BALANCED), atol=1e-4)


@given(st.integers(0, 99))
def test_the_rectangle_is_shapelys(seed):
    shapes = every_type(seed, 20)[1:]
    west, south, east, north = Form(True, 1.0).apply(Outlines.of(shapes), "planar").bounds().T
    assert_allclose(
        (east - west) * (north - south), shapely.area(shapely.oriented_envelope(shapes)), rtol=1e-4
    )
    assert (east >= north).all()


@pytest.mark.parametrize(
    ("normalize", "expected"),
    [
        ("position", [(-0.5, -1, 0.5, 1), (-0.25, -0.25, 0.25, 0.25)]),
        ("size", [(-0.5, -1, 0.5, 1), (-1, -1, 1, 1)]),
        ("rotation", [(-1, -0.5, 1, 0.5), (-0.25, -0.25, 0.25, 0.25)]),
        (ALL, [(-1, -0.5, 1, 0.5), (-1, -1, 1, 1)]),
    ],
)
def test_each_option_keeps_what_it_does_not_name(normalize, expected):
    shapes = np.array([shapely.box(10, 10, 14, 18), shapely.box(0, 0, 2, 2)])
    encoder = MPPEncoder(resolution=0.25, normalize=normalize, crs="planar")
    values = encoder.fit_transform(shapes)
    assert_allclose(values, by_shapely(shapely.box(*np.transpose(expected)), encoder), atol=1e-5)
    assert_allclose(encoder.fit_transform(placed(shapes)), values, atol=1e-4)


def test_forms_are_those_on_the_ground():
    shapes = np.array([every_type(0)[4]])
    encoder = MPPEncoder(normalize=ALL).fit(placed(shapes))
    far = placed(shapes, 300_000, 8_000_000, 32760).to_crs(4326)
    assert_allclose(encoder.transform(far), encoder.transform(placed(shapes)), atol=1e-4)


@pytest.mark.parametrize("references", [None, "hex", "kmeans"])
def test_awkward_shapes_land_in_the_square(references):
    values = MPPEncoder(references=references, normalize=ALL, crs="planar").fit_transform(AWKWARD_SHAPES)
    assert ((values > 0) & (values <= 1)).all()


def test_building_letters(data):
    buildings = geopandas.read_parquet(data / "shapes/building_letters.parquet")
    forms = MPPEncoder(normalize=ALL, crs="planar").fit_transform(buildings)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    assert cross_val_score(SVC(C=10), forms, buildings["label"], cv=folds).mean() >= 0.99
