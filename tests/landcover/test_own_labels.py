"""The labelled points must not come back as a layer."""

import geopandas
import numpy as np
import pytest

import geovane as gv


def test_a_layer_that_holds_the_labels_is_refused():
    rng = np.random.default_rng(0)
    points = geopandas.GeoSeries.from_xy(*rng.uniform(14, 14.1, (2, 200)), crs=4326)
    labels = rng.choice(["field", "wood"], 200)
    with pytest.raises(ValueError, match="gives their labels away"):
        gv.LandCoverClassifier(gv.Layer(points, list(labels))).fit(points, labels)
