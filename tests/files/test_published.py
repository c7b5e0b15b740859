"""Small files in the layouts that publishers use, each with the same made-up places."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import geovane as gv

# A name with any options, what stands above the rows, and each row.
LAYOUTS = {
    "erddap.csv": (
        "time,latitude,longitude,sst\nUTC,degrees_north,degrees_east,degree_C",
        "2020-01-{day}T00:00:00Z,{lat},{lon},NaN",
    ),
    "ibtracs.csv": (
        "SID,BASIN,LAT,LON,WIND,TOKYO_LAT,TOKYO_LON\n"
        " ,,degrees_north,degrees_east,kts,degrees_north,degrees_east",
        "2020N{n},NA,{lat},{lon}, , , ",
    ),
    "hdx.csv": (
        "market,latitude,longitude,usd\n#loc+market,#geo+lat,#geo+lon,#value",
        "Kisii,{lat},{lon},1.{n}",
    ),
    "usgs.rdb": (
        "# retrieved, by site\n" * 150
        + "site_no\tlat_va\tlong_va\tdec_lat_va\tdec_long_va\n15s\t11s\t12s\t16s\t16s",
        "054206{day}\t4809{day}\t01132{day}\t{lat}\t{lon}",
    ),
    "noaa.csv": ("# Cite as: A, B, C, D, E and F\nlat,lon,co2", "{lat},{lon},41{n}"),
    "fdsn.txt": (
        "#EventID|Time|Latitude|Longitude|Depth/km|Place",
        "e{n}|2020-01-{day}T01:02:03.4|{lat}|{lon}|8.2|5 km S of Ay, BY",
    ),
    "spain_fuel.csv": (
        "Rótulo;C.P.;Latitud;Longitud (WGS84);Precio",
        "SOL;080{day};{lat_comma};{lon_comma};1,6{day}",
    ),
    "france_baac.csv": (
        '"Num_Acc";"hrmn";"adr";"lat";"long"',
        '"2023{day}";"08:{day}";"Rue; 2";" {lat_comma}";" {lon_comma}"',
    ),
    "unfallatlas.txt": (
        "ULAND;LINREFX;LINREFY;XGCSWGS84;YGCSWGS84",
        "09;6120{day},34;59696{day},00;{lon_comma};{lat_comma}",
    ),
    "stats19.csv": (
        "location_easting_osgr,location_northing_osgr,longitude,latitude,date",
        "5251{day},1782{day},{lon},{lat},{day}/01/2020",
    ),
    "tokyo.csv --encoding cp932": (
        "名称,所在地_緯度,所在地_経度,設置日",
        "公園,{lat},{lon},2020年1月{day}日",
    ),
    "seoul.csv --encoding cp949 --crs EPSG:4326": ("이름,X좌표,Y좌표", "역,{lon},{lat}"),
    "opendatasoft.csv": (
        "\ufeffnom;geo_shape;geo_point_2d",
        'Orme;"{{""coordinates"": [{lon}, {lat}], ""type"": ""Point""}}";{lat}, {lon}',
    ),
    "socrata.jsonl": (
        "",
        '{{"latitude": "{lat}", "longitude": "{lon}", "ward": "{n}", '
        '"location": {{"latitude": "{lat}", "longitude": "{lon}"}}}}',
    ),
}
# What surrounds a list of records, and each record.
DOCUMENTS = {
    "gbfs": (
        '{"ttl": 5, "data": {"stations": [%s]}}',
        '{{"station_id": "{n}", "lat": {lat}, "lon": {lon}, "pay": ["KEY"]}}',
    ),
    "takeout": (
        '{"locations": [%s]}',
        '{{"latitudeE7": {lat_e7}, "longitudeE7": {lon_e7}, "accuracy": {n}}}',
    ),
    "arcgis": (
        '{"geometryType": "esriGeometryPoint", "spatialReference": {"wkid": 4326}, '
        '"exceededTransferLimit": true, "fields": [{"name": "n", "type": "esriFieldTypeInteger"}], '
        '"features": [%s]}',
        '{{"attributes": {{"n": {n}}}, "geometry": {{"x": {lon}, "y": {lat}}}}}',
    ),
    "topojson": (
        '{"type": "Topology", "arcs": [], '
        '"objects": {"a": {"type": "GeometryCollection", "geometries": [%s]}}}',
        '{{"type": "Point", "coordinates": [{lon}, {lat}], "properties": {{"n": {n}}}}}',
    ),
}


def rows(homes, form):
    for n, (lat, lon, _) in enumerate(homes.to_numpy().tolist()):
        axes = {"lat": lat, "lon": lon}
        commas = {f"{name}_comma": str(value).replace(".", ",") for name, value in axes.items()}
        scaled = {f"{name}_e7": round(value * 1e7) for name, value in axes.items()}
        yield form.format(n=n, day=10 + n % 20, **axes, **commas, **scaled)


@pytest.fixture
def check(homes, encode):
    def check(command):
        written = pd.read_csv(encode(command, "-f coordinates", "out.csv")[0])
        expected = gv.CoordinateEncoder().fit_transform(homes)
        np.testing.assert_allclose(written.iloc[:, -expected.shape[1] :], expected, rtol=1e-6)
        assert len(pd.read_parquet(encode(command, "")[0])) == len(homes)

    return check


@pytest.mark.parametrize("command", LAYOUTS)
def test_text(homes, tmp_path, check, command):
    (name, *options), (header, form) = command.split(), LAYOUTS[command]
    (tmp_path / name).write_text("\n".join([header, *rows(homes, form)]), options[1] if options else "utf-8")
    check(f"{tmp_path}/{command}")


@pytest.mark.parametrize("name", DOCUMENTS)
def test_json(homes, tmp_path, check, name):
    around, form = DOCUMENTS[name]
    (tmp_path / "a.json").write_text(json.dumps(json.loads(around % ",".join(rows(homes, form)))))
    check(tmp_path / "a.json")


def test_a_gtfs_feed_gives_its_stops(homes, tmp_path):
    with zipfile.ZipFile(tmp_path / "gtfs.zip", "w") as feed:
        feed.writestr("routes.txt", "route_id,route_long_name\n1,Ring")
        feed.writestr("stops.txt", "\n".join(["stop_id,stop_lat,stop_lon", *rows(homes, "{n},{lat},{lon}")]))
    assert gv.read_table(tmp_path / "gtfs.zip").geometry.y.tolist() == homes["lat"].tolist()
