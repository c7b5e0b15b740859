import numpy as np
import pandas as pd
import pyproj
import pytest

import geovane as gv
from geovane import distributed
from geovane.distributed import exchange
from geovane.distributed.tasks import compute
from tests.distributed.tables import assert_fits_alike, assert_same, at_one_place, shuffled, split
from tests.samples import town

pytestmark = pytest.mark.usefixtures("client")
RANDOM = np.random.default_rng(0)

TABLES = {
    "antimeridian": town(1500, lon=180.0, lat=-17.0),
    "pole": pd.DataFrame({"lat": 90 - RANDOM.uniform(0, 0.03, 1000), "lon": RANDOM.uniform(-180, 180, 1000)}),
    "city, outliers and one address": shuffled(
        town(1000), town(5, lon=-70, lat=-30, spread=9), at_one_place(900)
    ),
    "one row": town(1),
}


@pytest.mark.parametrize("name", TABLES)
def test_counts_equal_one_machines(name):
    assert_fits_alike(gv.DensityEncoder(radius=[150, "1 km"]), TABLES[name])


def test_counts_equal_geodesics_across_seams():
    places = town(900, lon=180.0)
    lon, lat = np.meshgrid(places["lon"], places["lon"]), np.meshgrid(places["lat"], places["lat"])
    metres = pyproj.Geod(ellps="WGS84").inv(lon[0], lat[0], lon[1], lat[1])[2]
    encoder = gv.DensityEncoder(radius=400)
    found = distributed.fit_transform(encoder, split(places)).compute()
    assert len(encoder.points_.tiles.parts) >= 6
    assert found["density_400m"].tolist() == ((metres <= 400).sum(axis=1) - 1).tolist()


def test_a_lattice_whose_neighbours_are_all_on_the_edge():
    x, y = np.mgrid[:30, :30].reshape(2, -1)
    assert_fits_alike(
        gv.DensityEncoder(radius=[1, 2], crs="planar"), shuffled(pd.DataFrame({"x": x, "y": y}))
    )


def test_gaussian_with_a_reach_over_all_tiles_and_mail_through_hubs(monkeypatch):
    monkeypatch.setattr(exchange, "MOST_DIRECT", 4)
    table = shuffled(town(1200), at_one_place(1200))
    assert_fits_alike(
        gv.DensityEncoder([50, 2000], "gaussian"), table, parts=lambda t: split(t, np.r_[1:13] / 12)
    )


def test_a_dense_city_and_one_address_are_split_further():
    table = shuffled(town(2000, spread=1e-4), town(500, spread=5), at_one_place(2000, lon=11))
    encoder = gv.DensityEncoder()
    distributed.fit_transform(encoder, split(table, np.r_[1:11] / 10))
    sizes = [len(tile.rows) for tile in compute(encoder.points_.tiles.parts)]
    assert sum(sizes) == len(table)
    assert max(sizes) <= len(table) / 4


def test_new_rows_on_the_cluster_and_here(tmp_path):
    fitted = town(1200)
    encoder, alone = assert_fits_alike(gv.DensityEncoder(radius=300), fitted)
    new = shuffled(town(500, seed=1), fitted[:300], town(3, lon=-100))
    assert_same(distributed.transform(encoder, split(new)).compute(), alone.transform(new))
    assert "collected" not in vars(encoder.points_)
    np.testing.assert_array_equal(encoder.transform(new), alone.transform(new))
    gv.save(distributed.collect(encoder), tmp_path / "density.gvn")
    assert encoder.reader_ == alone.reader_
    np.testing.assert_array_equal(
        gv.load(tmp_path / "density.gvn").points_.cloud.xyz, alone.points_.cloud.xyz
    )


def test_new_rows_with_no_location_at_all():
    encoder, _ = assert_fits_alike(gv.DensityEncoder(), town(50))
    with pytest.warns(gv.GeovaneWarning, match="9 rows had no location"):
        features = distributed.transform(encoder, split(town(9) * np.nan)).compute()
    assert features.shape == (9, 1)
    assert features.isna().all(axis=None)


def test_after_the_cluster_has_gone(client):
    encoder = gv.DensityEncoder()
    distributed.fit_transform(encoder, split(town(50)))
    client.close()
    assert encoder.get_feature_names_out().tolist() == ["density_500m"]
    with pytest.raises(ValueError, match=r"distributed\.collect"):
        encoder.transform(town(5))
