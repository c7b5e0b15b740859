import numpy as np
import pandas as pd

import geovane as gv
from tests.store.cases import HOMES, PRICE, case


@case
def kriging_in_time():
    """Stations whose readings wander, so that recent rows count for more. `area` serves as the time."""
    wander = np.random.default_rng(0).normal(size=(20, 8)).cumsum(axis=0).ravel()
    readings = pd.concat(HOMES[:8].assign(area=5.0 * step) for step in range(20))
    encoder = gv.KrigingEncoder(details=True, time="area").fit(readings, wander + readings["area"].to_numpy())
    assert encoder.model_.recent
    return [encoder, gv.KrigingEncoder("area", details=True).fit(HOMES[:60], PRICE[:60])]
