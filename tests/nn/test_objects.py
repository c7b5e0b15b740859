import numpy as np
import pytest
import shapely

from geovane import ChannelEncoder, Layer
from geovane.nn import ObjectEncoder

EXTENT = (-999, -999, 9999, 999)
PLOTS = [shapely.box(west, 0, west + 10, 10) for west in range(0, 1500, 500)]


@pytest.mark.parametrize("exclude_self", [True, np.True_, False])
def test_a_polygon_does_not_see_its_own_object(exclude_self):
    layer = Layer(PLOTS, ["a", "b", "c"], crs="planar", extent=EXTENT)
    encoder = ObjectEncoder(layer, radius=100, n_objects=1, exclude_self=exclude_self, crs="planar")
    classes = encoder.fit_transform(PLOTS).toarray()[:, :3]
    np.testing.assert_array_equal(classes, np.zeros((3, 3)) if exclude_self else np.eye(3))


def test_the_names_of_classes_are_made_safe():
    layer = Layer(PLOTS, ["a:b"] * 3, crs="planar", extent=EXTENT)
    encoder = ObjectEncoder(layer, radius=100, n_objects=1, crs="planar").fit([[0, 0]])
    assert encoder.get_feature_names_out()[0] == "object_0_is_a_b"


def test_channels_refuse_a_layer_of_values_alone():
    layer = Layer(PLOTS, [None] * 3, values={"height": [1, 2, 3]}, crs="planar", extent=EXTENT)
    with pytest.raises(ValueError, match="no classes"):
        ChannelEncoder(layer, crs="planar").fit([[0, 0]])
