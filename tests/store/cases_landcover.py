import numpy as np

import geovane as gv
from tests.store.cases import GRADE, HOMES, case, surroundings


@case
def land_cover():
    from geovane.landcover.model import LandCoverModel
    from geovane.layers.raster_grid import Grid
    from geovane.mapping.legend import own_legend

    classifier = gv.LandCoverClassifier(surroundings()).fit(HOMES[:24], GRADE[:24])
    legend, _ = own_legend(classifier.classes_.tolist())
    grid = Grid("EPSG:3035", (100.0, 0.0, 4_300_000.0, 0.0, -100.0, 4_120_000.0), 400, 300)
    return LandCoverModel(classifier, legend, grid, np.arange(1.0, 1 + len(legend.codes)), ("landuse",))
