import warnings
from functools import partial

import geopandas
import numpy as np
import pytest
import shapely

import geovane as gv
from geovane import distributed
from geovane.distributed import PartitionedLayer, surroundings
from geovane.distributed.tasks import compute
from tests.distributed.tables import assert_same, shuffled, split
from tests.samples import town

pytestmark = pytest.mark.usefixtures("client")


def objects_around(lon, lat, crs, n=1200):
    """Small objects of common classes, a long road, a huge wood, and a rare class far from most rows."""
    places, rng = town(n, lon, lat, spread=0.04, seed=1), np.random.default_rng(0)
    points = np.asarray(geopandas.GeoSeries.from_xy(places["lon"], places["lat"], crs=4326).to_crs(crs))
    x, y = shapely.get_coordinates(points).T
    kind = rng.integers(3, size=n)
    lines = shapely.linestrings(np.stack([[x, y], [x + 200, y + 90]]).transpose(2, 0, 1))
    shapes = [*np.choose(kind, [points, lines, shapely.box(x, y, x + 60, y + 40)])]
    classes = [[["shop", "shop=pet"], ["road"], ["house"]][one] for one in kind]
    mid_x, mid_y = np.median(x), np.median(y)
    shapes += [
        shapely.LineString([(mid_x - 9e4, mid_y), (mid_x + 9e4, mid_y + 500)]),
        shapely.Point(mid_x, mid_y).buffer(4e5),
        shapely.Point(mid_x + 3e4, mid_y),
        shapely.Point(mid_x, mid_y + 2e5),
    ]
    classes += [["road"], ["wood"], ["airport"], ["volcano"]]
    return shuffled(geopandas.GeoDataFrame({"kind": classes}, geometry=shapes, crs=crs))


def assert_close(found, wanted):
    # A mean direction rests on float32 sums, in an order that follows the layer's index.
    angles = [name for name in wanted if "azimuth_mean" in name]
    np.testing.assert_allclose(found[angles], wanted[angles], atol=1e-3)
    assert_same(found.drop(columns=angles), wanted.drop(columns=angles))


@pytest.mark.parametrize("kind", [gv.GSCMEncoder, gv.NearbyEncoder])
@pytest.mark.parametrize(("lon", "lat", "crs"), [(10, 60, 25832), (180, -17, 32760)], ids=["Norway", "Fiji"])
def test_features_equal_one_machines(kind, lon, lat, crs):
    objects, homes = objects_around(lon, lat, crs), town(700, lon, lat)
    encoder = kind(PartitionedLayer(split(objects), "kind"), radius=400)
    alone = kind(gv.Layer(objects, "kind"), radius=400).set_output(transform="pandas")
    assert_close(distributed.fit_transform(encoder, split(homes)).compute(), alone.fit_transform(homes))


def test_a_folder_with_chosen_classes_new_rows_and_one_warning(tmp_path):
    objects, names = objects_around(180, -17, 32760).to_crs(4326), ["shop", "absent", "house"]
    objects = objects[objects.geom_type == "Point"]
    for part in range(4):
        objects[part::4].to_parquet(tmp_path / f"{part}.parquet")
    layer, whole = (
        make(data, "kind", class_names=names)
        for make, data in ((PartitionedLayer, tmp_path), (gv.Layer, objects))
    )
    assert layer.classes_.tolist() == names
    assert layer.blank.extent.equals(whole.extent)
    homes, encoder = shuffled(town(600, 180, -17, spread=0.1), town(2)), gv.NearbyEncoder(layer)
    distributed.fit_transform(encoder, split(homes[:50]))
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", gv.GeovaneWarning)
        found = distributed.transform(encoder, split(homes)).compute()
        wanted = gv.NearbyEncoder(whole).set_output(transform="pandas").fit_transform(homes)
        assert_same(found, wanted)
        np.testing.assert_allclose(distributed.collect(encoder).transform(homes), wanted, rtol=1e-6)
    assert len(said) == 3
    assert len({str(one.message) for one in said}) == 1


def test_few_rows_over_a_large_layer_never_gather_it(monkeypatch):
    objects = objects_around(10, 60, 25832, n=4000)
    layer, sent, real = PartitionedLayer(split(objects), "kind"), [], surroundings.exchange
    monkeypatch.setattr(surroundings, "exchange", lambda *asked: sent.extend(real(*asked)) or sent)
    distributed.fit_transform(gv.GSCMEncoder(layer, radius=100), split(town(60, spread=0.04, seed=1)))
    assert max(sum(map(len, mail.values())) for mail in compute(sent)) < len(objects) / 8


def test_bad_layers():
    objects = objects_around(10, 60, 25832, n=20)
    with pytest.raises(ValueError, match="ChannelEncoder can't take a partitioned layer"):
        distributed.fit_transform(gv.ChannelEncoder(PartitionedLayer(split(objects))), split(town(9)))
    with pytest.raises(ValueError, match="no column 'knd'"):
        PartitionedLayer(split(objects), "knd")
    with pytest.raises(TypeError, match="use Layer"):
        PartitionedLayer(objects)
    objects.iloc[[2, 20], 1] = None
    with pytest.warns(gv.GeovaneWarning, match="2 rows of the layer had no geometry"):
        PartitionedLayer(split(objects), "kind")


@pytest.mark.filterwarnings("ignore::geovane.GeovaneWarning")
@pytest.mark.parametrize(
    "kind", [partial(gv.NearbyEncoder, radius=200), gv.OverlayEncoder], ids=["nearby", "overlay"]
)
@pytest.mark.parametrize("own", [False, True], ids=["districts", "the objects themselves"])
def test_whole_shapes_and_values_equal_one_machines(kind, own):
    objects = objects_around(180, -17, 32760, n=500)
    objects = objects[objects.length < 1e4].assign(people=lambda table: np.arange(len(table)) % 50.0)
    objects.loc[objects.index[::3], "people"] = np.nan
    rows = (objects.geometry if own else objects.centroid[:150].buffer(700, 2)).to_frame("geometry")
    alone = kind(gv.Layer(objects, "kind", values="people")).set_output(transform="pandas")
    y = objects["people"] if own else None
    wanted = alone.fit_transform(rows, y)
    assert alone.own_objects_ == ("shape" if own else None)
    for layer in (alone.layer, PartitionedLayer(split(objects), "kind", values="people")):
        found = distributed.fit_transform(
            kind(layer), split(rows), split(y.to_frame())["people"] if own else None
        ).compute()
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)
