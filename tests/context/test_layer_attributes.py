import json

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyogrio
import pyproj
import pytest
import shapely

import geovane as gv

PLACES = {"lon": [10.0, 10.1, 10.2], "lat": [50.0, 50.1, 50.2]}
NESTED = [{"primary": "cafe", "alternate": ["bar"], "seats": 8}, None, {"primary": "bar", "seats": None}]


def test_values_follow_their_objects():
    table = pd.DataFrame({**PLACES, "use": ["shop", None, "home"], "people": [1, 20, None]})
    layer = gv.Layer(table, "use", values="people")
    np.testing.assert_array_equal(layer.to_geodataframe()["people"], [1, 20, np.nan])
    assert layer.select("shop").values.tolist() == [[1]]
    joined = gv.Layer.concat([layer.drop("home"), gv.Layer(table[:1], values={"height": [5]})])
    assert joined.value_names == ("people", "height")
    np.testing.assert_array_equal(joined.values, [[1, np.nan], [np.nan, 5]])
    with pytest.raises(ValueError, match="shop"):
        gv.Layer(table, values="use")


@pytest.mark.parametrize(
    "numbers", [np.arange(60) * 1013, np.arange(60) % 12 / 7], ids=["whole", "fractions"]
)
def test_amounts_are_not_classes(numbers):
    table = pd.DataFrame({"lon": 10.0, "lat": 50.0, "income": numbers, "code": np.arange(60) % 30})
    with pytest.raises(ValueError, match="values='income'"):
        gv.Layer(table, "income")
    assert len(gv.Layer(table, "code").names) == 30


@pytest.mark.filterwarnings("ignore:1 row of the layer")
@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({**PLACES, "categories": NESTED}),
        pd.DataFrame({**PLACES, "categories": [cell and json.dumps(cell) for cell in NESTED]}),
        pa.table({**PLACES, "categories": NESTED}).to_pandas(types_mapper=pd.ArrowDtype),
        pa.table({**PLACES, "categories": NESTED}),
        pl.DataFrame({**PLACES, "categories": NESTED}),
    ],
    ids=["dicts", "json", "arrow-backed", "arrow", "polars"],
)
def test_fields_of_nested_columns(table):
    layer = gv.Layer(table, "categories.primary", values="categories.seats")
    assert layer.counts == {"bar": 1, "cafe": 1}
    np.testing.assert_array_equal(layer.values, [[8], [np.nan]])
    with pytest.raises(ValueError, match="Did you mean 'primary'"):
        gv.Layer(table, "categories.primery")


def test_a_geopackage_of_multisurfaces(tmp_path):
    square = bytearray(shapely.MultiPolygon([shapely.box(10, 50, 10.1, 50.1)]).wkb)
    square[1] = 12  # MultiSurface, which holds the same polygons.
    table = pa.table({"people": [40], "shape": [bytes(square)]})
    options = {"geometry_name": "shape", "geometry_type": "Unknown", "crs": "EPSG:4326"}
    pyogrio.write_arrow(table, tmp_path / "blocks.gpkg", **options)
    layer = gv.read_layer(tmp_path / "blocks.gpkg", values="people")
    assert (layer.geometries[0].area, layer.values[0, 0]) == (pytest.approx(0.01), 40)


def test_overtures_nested_fields(data):
    layer = gv.read_layer(data / "formats/overture_buildings.parquet", values="bbox.xmin")
    np.testing.assert_allclose(layer.values[:, 0], shapely.bounds(layer.geometries)[:, 0], atol=1e-4)


def test_one_crs_spelt_in_several_ways():
    crs, point = pyproj.CRS(32633), [shapely.Point(5e5, 4e6)]
    spellings = [
        "EPSG:32633",
        crs.to_wkt(),
        crs.to_wkt("WKT1_ESRI"),
        crs.to_json(),
        "+proj=utm +zone=33 +datum=WGS84",
    ]
    layers = [gv.Layer(geopandas.GeoSeries(point, crs=spelling)) for spelling in spellings]
    assert len(gv.Layer.concat(layers)) == 5
    with pytest.raises(ValueError, match="one CRS"):
        gv.Layer.concat([layers[0], gv.Layer(point, crs=32634)])
