import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN

from benchmarks.bench_shapes import footprints, geo_encodings
from examples import shape_figures
from geovane import DIVEncoder, FourierEncoder, GeovaneWarning, GPS2VecEncoder, MPPEncoder
from geovane._core.earth.outlines import Outlines
from geovane.shapes.proximity import planar_proximities
from tests.samples import AWKWARD_SHAPES
from tests.shapes.samples import by_shapely, every_type, placed
from tests.sklearn_checks import run_estimator_checks

SQUARE = (0, 0, 100, 100)
POINT = ["POINT (120 80)"]


def test_the_articles_grid():
    values = MPPEncoder((0, 0, 400, 300), 100, center=True).fit_transform(POINT)
    assert values.shape == (1, 12) and values.dtype == np.float32
    assert_allclose(values[0, :4], [0.466929, 0.654251, 0.263378, 0.098324], atol=1e-6)


@pytest.mark.parametrize(
    ("east", "center", "count"), [(100, False, 36), (100, True, 25), (98.1, False, 36), (98, False, 30)]
)
def test_an_axis_stops_a_tenth_of_a_step_past_its_end(east, center, count):
    assert len(MPPEncoder((0, 0, east, 100), 20, center=center).fit(POINT).references_) == count


def test_a_fine_grid_is_not_rounded():
    encoder = MPPEncoder((0, 0, 0.1, 0.1), 0.01)
    values = encoder.fit_transform(["POINT (0.03 0.07)"])
    assert len(set(encoder.references_)) == 121
    assert values.max() == 1 and values.argmax() == 7 * 11 + 3


@given(st.integers(0, 1000), st.sampled_from([4, 30, 700]), st.sampled_from([0.3, 7, 200]))
def test_every_type_matches_shapely(seed, vertices, scale):
    shapes, encoder = every_type(seed, vertices), MPPEncoder(SQUARE, 11, scale)
    assert_allclose(encoder.fit_transform(shapes), by_shapely(shapes, encoder), atol=1e-5, rtol=0)


@pytest.mark.parametrize("references", [None, "hex", "kmeans", [(5, 5), (1, 1), (4.5, 4.5)]])
def test_awkward_shapes_match_shapely(references):
    encoder = MPPEncoder((0, 0, 10, 10), 0.4, [0.5, 3], references=references)
    assert_allclose(encoder.fit_transform(AWKWARD_SHAPES), by_shapely(AWKWARD_SHAPES, encoder), atol=1e-5)


def test_holes_overlaps_and_bow_ties():
    holed, bow_tie, overlapping = AWKWARD_SHAPES[8:11]
    encoder = MPPEncoder(scale=1, references=[(5, 5), (0.2, 1), (1.8, 1)], crs="planar").fit([holed])
    assert_allclose(encoder.transform([holed, overlapping])[:, 0], [np.exp(-2), 1], rtol=1e-6)
    assert_array_equal(encoder.transform([bow_tie])[0, 1:], 1)


@pytest.mark.parametrize("size", [10, 100_000])
def test_large_coordinates_keep_their_precision(size):
    x, y = 500_000.123, 5_000_000.456
    shapes = [shapely.Polygon([(x + size, y + 0.7 * size), (x, y), (x + size, y)])]
    encoder = MPPEncoder((x - 5, y - 5, x + 15, y + 15), 0.9, 1)
    assert_allclose(encoder.fit_transform(shapes), by_shapely(shapes, encoder), atol=1e-5, rtol=0)


@pytest.mark.parametrize("options", [{}, {"center": True}, {"scale": 35, "floor": 0.2}])
def test_equal_to_geo_encodings(options):
    shapes, theirs = every_type(0), geo_encodings().MPPEncoder([-10, 5, 103, 88], 12.4, **options)
    ours = MPPEncoder([-10, 5, 103, 88], 12.4, **options).fit_transform(shapes)
    assert_allclose(ours, [theirs.encode(shape).values() for shape in shapes], atol=1e-6)


@pytest.mark.parametrize("shapes", [every_type(1), ["LINESTRING (0 3, 50 3)"]])
def test_the_default_grid_covers_the_data_with_about_400_points(shapes):
    references = MPPEncoder(crs="planar").fit(shapes).references_
    bounds = shapely.total_bounds(shapely.from_wkt(np.array(shapes).astype(str)))
    assert 360 <= len(references) <= 440
    assert (np.array([-1, -1, 1, 1]) * (references.total_bounds - bounds) > -1e-5).all()


def test_one_place_gets_one_reference():
    assert MPPEncoder(crs="planar").fit_transform(POINT * 3).tolist() == [[1]] * 3


def test_hexagonal_points_have_six_equal_neighbours():
    points = MPPEncoder(SQUARE, 10, references="hex").fit(POINT).references_
    assert_allclose(np.sort(points.distance(points[60]))[1:8], [10] * 6 + [300**0.5])


def test_kmeans_finds_the_clusters():
    places = np.repeat([[0, 0], [50, 0], [0, 90]], 30, axis=0) + np.random.default_rng(0).normal(
        0, 0.1, (90, 2)
    )
    encoder = MPPEncoder(references="kmeans", n_references=3, crs="planar").fit(places)
    assert sorted(shapely.get_coordinates(encoder.references_).round().tolist()) == [[0, 0], [0, 90], [50, 0]]
    assert encoder.scales_ == [pytest.approx(50, abs=0.1)]


def test_names_tell_scales_apart():
    encoder = MPPEncoder(references=[(10, 60)], scale=["100 m", "1km"], crs="EPSG:4326").fit([(10, 60)])
    assert encoder.get_feature_names_out().tolist() == ["mpp_100m_0", "mpp_1000m_0"]


def test_the_thin_function_matches_shapely():
    shapes, points = every_type(2), np.random.default_rng(0).uniform(0, 100, (20, 2))
    expected = np.exp(-shapely.distance(shapes[:, None], shapely.points(points)) / 9)
    assert_allclose(planar_proximities(Outlines.of(shapes), points, 9), expected, atol=1e-5)


@pytest.mark.parametrize(
    "encoder",
    [MPPEncoder(), MPPEncoder(normalize="rotation"), DIVEncoder(), GPS2VecEncoder(), FourierEncoder()],
    ids=repr,
)
class TestEveryEncoder:
    def test_missing_rows(self, encoder):
        shapes = placed(np.array([None, *every_type(0), shapely.Polygon()]))
        expected = encoder.fit_transform(shapes[1:-1])
        with pytest.warns(GeovaneWarning, match="2 rows"):
            values = encoder.fit_transform(shapes)
        assert np.isnan(values[[0, -1]]).all()
        assert_array_equal(values[1:-1], expected)
        assert encoder.transform(shapes[:0]).shape == (0, len(encoder.get_feature_names_out()))

    def test_threads_and_chunks_change_nothing(self, encoder):
        shapes = placed(np.concatenate([footprints(6000, 500), every_type(0, 500), every_type(1)]))
        whole = encoder.set_params(n_jobs=3).fit_transform(shapes)
        encoder.set_params(n_jobs=1)
        assert_array_equal(
            whole,
            np.vstack(
                [encoder.transform(shapes[a:b]) for a, b in [(0, 77), (77, 6007), (6007, 6008), (6008, None)]]
            ),
        )

    def test_any_crs_gives_the_same_features(self, encoder):
        shapes = placed(every_type(3))
        expected = encoder.fit_transform(shapes)
        for crs in (4326, 3857):
            assert_allclose(encoder.transform(shapes.to_crs(crs)), expected, atol=3e-4)
            assert_allclose(encoder.fit_transform(shapes.to_crs(crs)), expected, atol=3e-4)


@pytest.mark.parametrize(
    "encoder", [MPPEncoder(), DIVEncoder(), GPS2VecEncoder(4), FourierEncoder()], ids=repr
)
def test_estimator_checks(encoder):
    run_estimator_checks(encoder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"region": (9, 0, 0, 9)}, "run from west"),
        ({"region": (0, 0, np.inf, 9)}, "finite"),
        ({"region": (0, 0, 9)}, "four numbers"),
        ({"resolution": 0}, "above 0"),
        ({"resolution": "5 m"}, "has a unit"),
        ({"resolution": 1e-300}, "the limit is 2,000,000,000"),
        ({"resolution": 0.01}, "sparse=True"),
        ({"scale": [1, -1]}, "above 0"),
        ({"scale": 1e-40}, "limit"),
        ({"center": "no"}, "True or False"),
        ({"floor": 1}, "floor must"),
        ({"floor": 0, "sparse": True}, "no value is zero"),
        ({"references": "hexes"}, "Did you mean 'hex'"),
        ({"references": "sphere"}, "on the Earth"),
        ({"references": ["POINT (0 0)", "LINESTRING (0 0, 1 1)"]}, "Reference 1 is not a point"),
        ({"references": ["POINT (0 0)", None]}, "Reference 1 is not a point"),
        ({"normalize": ["rotate"]}, "Did you mean 'rotation'"),
        ({"region": None}, "no CRS"),
        ({"region": (0, 0, 500, 500), "crs": 4326}, "not in degrees"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        MPPEncoder(**{"region": SQUARE, **options}).fit_transform(["POINT (1 2)"])


@pytest.mark.filterwarnings("ignore:invalid value", "ignore::geovane.GeovaneWarning")
def test_bad_shapes_are_named_by_their_row():
    encoder, nested = MPPEncoder(SQUARE).fit(POINT), shapely.LineString([(0, 0), (1, 1)])
    with pytest.raises(ValueError, match="Row 2 has a vertex at"):
        encoder.transform([None, nested, shapely.LineString([(0, 0), (np.nan, 1), (2, 2)])])
    for _ in range(40):
        nested = shapely.GeometryCollection([nested])
    with pytest.raises(ValueError, match="Row 1 has collections nested"):
        encoder.transform([None, nested])


def test_the_articles_figures(tmp_path):
    vectors = MPPEncoder(SQUARE, 20, center=True).fit_transform(shape_figures.SEGMENTS)
    assert DBSCAN(0.5, min_samples=1).fit_predict(vectors).tolist() == [0, 0, 0, 1, 1, 2]
    gaps = shape_figures.gaps(shape_figures.lines_and_followers())
    assert (gaps + 99 * np.eye(4)).argmin(axis=1).tolist() == [2, 3, 0, 1]
    shape_figures.main(tmp_path)
    assert len(list(tmp_path.glob("*.png"))) == 3
