"""A network must not read a shape's label from that shape in the layer."""

import geopandas
import pytest

import geovane as gv
from tests.landcover import town
from tests.nn.country import SOUTH, build


def test_a_layer_made_from_the_rows_own_shapes_is_refused():
    points, labels = SOUTH
    shapes = geopandas.GeoSeries.from_xy(points["x"], points["y"], crs=town.CRS).buffer(10)
    network = build().set_params(encoder=gv.GSCMEncoder(gv.Layer(shapes, list(labels)), 240))
    with pytest.warns(gv.GeovaneWarning, match="of their own"), pytest.raises(ValueError, match="own shapes"):
        network.fit(shapes, labels)
