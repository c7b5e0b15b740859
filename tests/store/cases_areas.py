import numpy as np

import geovane as gv
from tests.store.cases import HOMES, case, surroundings


@case
def areas():
    objects = surroundings().to_geodataframe()
    layer = gv.Layer(objects, "classes", values={"floors": np.arange(len(objects))}, extent=(9, 59, 11, 61))
    kinds = gv.OverlayEncoder, gv.NearbyEncoder, gv.GSCMEncoder
    channels = gv.ChannelEncoder(layer, radius=400, pixel=400)
    return [one.fit(HOMES) for one in (*(kind(layer) for kind in kinds), channels, gv.ShapeMetricsEncoder())]
