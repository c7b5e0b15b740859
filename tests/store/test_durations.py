"""Durations are saved as text, and mean the same once loaded."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import geovane as gv


@pytest.mark.parametrize("gap", [timedelta(days=7, hours=6), pd.Timedelta("7D"), np.timedelta64(36, "h")])
def test_a_model_with_a_gap_gives_the_same_after_saving(gap, tmp_path):
    rng = np.random.default_rng(0)
    lon, lat = rng.uniform(14, 14.01, (2, 200))
    rows = pd.DataFrame({"lon": lon, "lat": lat, "day": pd.date_range("2020-01-01", periods=200)})
    encoder = gv.DensityEncoder(time="day", gap=gap, window=timedelta(30)).fit(rows)
    gv.save(encoder, tmp_path / "model.gvn")
    loaded = gv.load(tmp_path / "model.gvn")
    assert pd.Timedelta(loaded.gap) == pd.Timedelta(gap)
    np.testing.assert_array_equal(loaded.transform(rows), encoder.transform(rows))
    np.testing.assert_array_equal(loaded.fit_transform(rows), encoder.fit_transform(rows))
