import geopandas
import numpy as np
import osmium
import pandas as pd
import pytest
import shapely

import geovane as gv
from tests.context import oracle

# Nodes 1 to 4 are the corners of a square, and 5 to 8 those of one inside it.
CORNERS = [(0, 0), (3, 0), (3, 3), (0, 3), (1, 1), (2, 1), (2, 2), (1, 2)]


def tags(**pairs):
    return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in pairs.items())


def node(number, x, y, **pairs):
    return f'<node id="{number}" lon="{10 + x / 1000}" lat="{50 + y / 1000}">{tags(**pairs)}</node>'


def way(number, nodes, **pairs):
    references = "".join(f'<nd ref="{one}"/>' for one in nodes)
    return f'<way id="{number}">{references}{tags(**pairs)}</way>'


def multipolygon(number, ways, **pairs):
    members = "".join(f'<member type="way" ref="{one}" role=""/>' for one in ways)
    return f'<relation id="{number}">{members}{tags(type="multipolygon", **pairs)}</relation>'


NODES = [node(number, *corner) for number, corner in enumerate(CORNERS, 1)]
SQUARE = [1, 2, 3, 4, 1]
WOOD = [
    way(1, [1, 2, 3]),
    way(2, [3, 4, 1]),
    way(3, [5, 6, 7, 8, 5]),
    multipolygon(1, [1, 2, 3], natural="wood"),
]


@pytest.fixture
def write(tmp_path):
    def write(*elements):
        path = tmp_path / "map.osm"
        path.write_text(f'<osm version="0.6">{"".join(elements)}</osm>', encoding="utf-8")
        return path

    return write


def types(layer):
    return {
        name: [shape.geom_type for shape in layer.select(name).geometries]
        for name in layer.names
        if "=" in name
    }


def test_tags_make_a_hierarchy(write):
    path = write(node(1, 0, 0, shop="pet", name="Rex"), node(2, 1, 1, shop="pet;&lt;茶&gt;", building="no"))
    assert gv.read_osm(path).counts == {"shop": 2, "shop=<茶>": 1, "shop=pet": 2}
    assert gv.read_layer(path).counts == gv.read_osm(path).counts
    assert gv.read_osm(path, min_count=2).counts == {"shop": 2, "shop=pet": 2}
    assert gv.read_osm(path, "name").counts == {"name": 1, "name=Rex": 1}


def test_closed_ways_are_lines_or_areas(write):
    ways = [
        way(1, SQUARE, highway="residential"),
        way(2, SQUARE, building="yes"),
        way(3, SQUARE, highway="pedestrian", area="yes"),
        way(4, SQUARE, barrier="wall", leisure="garden"),
        way(5, SQUARE, natural="coastline"),
    ]
    assert types(gv.read_osm(write(*NODES, *ways))) == {
        "barrier=wall": ["LineString"],
        "building=yes": ["Polygon"],
        "highway=pedestrian": ["Polygon"],
        "highway=residential": ["LineString"],
        "leisure=garden": ["Polygon"],
        "natural=coastline": ["LineString"],
    }


@pytest.mark.parametrize(
    "elements", [[*NODES, *WOOD], [WOOD[-1], *WOOD[:-1], *NODES[::-1]]], ids=["sorted", "not"]
)
def test_multipolygons_keep_their_holes(write, elements):
    (wood,) = gv.read_osm(write(*elements)).geometries
    assert wood.area == pytest.approx(8e-6)


def test_missing_nodes_leave_gaps_and_one_message(write):
    ways = [
        way(1, [1, 2, 99, 3, 4], highway="path"),
        way(2, [98, 1, 99], highway="track"),
        way(3, [1, 2, 3, 99, 1], building="hut"),
    ]
    with pytest.warns(gv.GeovaneWarning, match="Skipped 2 of the objects") as caught:
        layer = gv.read_osm(write(*NODES, *ways, multipolygon(1, [77], natural="wood")))
    assert len(caught) == 1
    assert types(layer) == {"building=hut": ["LineString"], "highway=path": ["MultiLineString"]}
    np.testing.assert_allclose(shapely.length(layer.geometries), 0.006)


def test_xml_needs_no_sorting_or_renumbering(write, tmp_path):
    unsorted = write(*NODES, *WOOD[2::-1], WOOD[-1])
    assert gv.read_osm(unsorted).geometries[0].area == pytest.approx(8e-6)
    with osmium.SimpleWriter(tmp_path / "unsorted.osm.pbf") as writer:
        osmium.apply(unsorted, writer)
    with pytest.raises(ValueError, match="osmium sort"):
        gv.read_osm(tmp_path / "unsorted.osm.pbf")
    drawn = write(node(-1, 0, 0, shop="pet"), node(-2, 1, 1), way(-1, [-1, -2], highway="path"))
    assert gv.read_osm_table(drawn, ["shop", "highway"])["osm_id"].tolist() == [-1, -1]


def marked(element, attributes):
    return element.replace(" id=", f" {attributes} id=", 1)


def test_only_current_objects_count(write):
    path = write(
        marked(node(1, 0, 0, shop="toys"), 'version="2"'),
        marked(node(1, 5, 5, shop="pet"), 'version="1"'),
        marked(node(2, 1, 0, shop="pet"), 'version="1"'),
        '<node id="2" version="2" visible="false"/>',
        marked(node(3, 1, 1, shop="pet"), 'action="delete"'),
        *[node(4, 2, 2, shop="tea, coffee &amp; 100%")] * 2,
        node(4, 2, 2),
        *[way(1, [1, 4], highway="path")] * 2,
    )
    layer = gv.read_osm(path)
    assert layer.select("shop=*", "highway").counts == {
        "shop=tea, coffee & 100%": 1,
        "shop=toys": 1,
        "highway": 1,
    }
    assert layer.select("highway").geometries[0].bounds == (10, 50, 10.002, 50.002)


def test_each_bounds_element_is_part_of_the_extent(write):
    boxes = [
        f'<bounds minlon="{x - 0.01}" minlat="49.99" maxlon="{x + 0.01}" maxlat="50.01"/>' for x in (10, 11)
    ]
    extent = gv.read_osm(write(*boxes, node(1, 0, 0, shop="pet"), node(2, 1000, 0, shop="pet"))).extent
    assert extent.area == pytest.approx(2 * 0.02**2)


def test_an_overpass_timeout_is_an_error(write):
    remark = '<remark> runtime error: Query timed out in "print" at line 4 after 26 seconds. </remark>'
    with pytest.raises(ValueError, match=r"incomplete.*timed out"):
        gv.read_osm(write("<note>ODbL</note><meta/>", node(1, 0, 0, shop="pet"), remark))


def test_ways_and_members_may_carry_their_own_coordinates(write, tmp_path):
    def ring(numbers, named):
        places = [(f'ref="{n}"' * named, *CORNERS[n - 1]) for n in numbers]
        return "".join(f'<nd {ref} lon="{10 + x / 1000}" lat="{50 + y / 1000}"/>' for ref, x, y in places)

    box = '<bounds minlon="10" minlat="50" maxlon="10.003" maxlat="50.003"/>'
    members = [(7, [1, 2, 3]), (8, [3, 4, 1]), (9, [5, 6, 7, 8, 5])]
    inner = "".join(
        f'<member type="way" ref="{n}" role="">{ring(nodes, False)}</member>' for n, nodes in members
    )
    house = f'<way id="1">{box}{ring(SQUARE, True)}{tags(building="yes")}</way>'
    wood = f'<relation id="1">{box}{inner}{tags(type="multipolygon", natural="wood")}</relation>'
    np.testing.assert_allclose(shapely.area(gv.read_osm(write(house, wood)).geometries), [9e-6, 8e-6])
    path = tmp_path / "located.osm.pbf"
    with osmium.SimpleWriter(osmium.io.File(str(path), "pbf,locations_on_ways=true")) as writer:
        osmium.apply(write(house.replace(box, "")), writer)
    assert gv.read_osm(path).geometries[0].area == pytest.approx(9e-6)


def test_objects_as_rows_and_tags_as_values(write):
    path = write(
        *NODES,
        node(9, 0, 0, building="no"),
        way(1, SQUARE, building="barn", barrier="wall", height="10 ft", **{"addr:postcode": "02134"}),
        way(2, SQUARE, building="house", height="tall", geometry="square"),
    )
    table = gv.read_osm_table(path, ["building", "barrier"])
    assert table[["osm_type", "osm_id", "building"]].to_numpy().tolist() == [
        ["way", 1, "barn"],
        ["way", 2, "house"],
    ]
    assert table.geom_type.tolist() == ["Polygon"] * 2
    assert (table["addr:postcode"][0], table["tag:geometry"][1]) == ("02134", "square")
    assert list(gv.read_osm_table(path, "building", tags="name"))[2:] == ["building", "name", "geometry"]
    for layer in gv.Layer(table, "building", values="height"), gv.read_osm(path, "building", values="height"):
        np.testing.assert_array_equal(layer.values, [[3.048], [np.nan]])
    with pytest.raises(ValueError, match="number in the tag 'hieght'"):
        gv.read_layer(path, values="hieght")


@pytest.mark.parametrize("name", ["cut.osm", "cut.osm.pbf", "cut.osm.gz"])
@pytest.mark.parametrize("share", [0, 0.3, 0.6, 0.98])
def test_truncated_files_are_errors(write, tmp_path, name, share):
    path = tmp_path / name
    with osmium.SimpleWriter(path) as writer:
        osmium.apply(write(*NODES, node(9, 0, 0, shop="pet"), *WOOD), writer)
    assert len(gv.read_osm(path)) == 2
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(ValueError, match="cut short"):
        gv.read_osm(path)


def test_bbox_keeps_whole_objects_and_limits_the_extent(write):
    path = write(*NODES, node(9, 9, 9, shop="pet"), way(1, [1, 3], highway="path"))
    bbox = 10.001, 50.001, 10.002, 50.002
    layer = gv.read_osm(path, bbox=bbox)
    assert layer.counts == {"highway": 1, "highway=path": 1}
    assert layer.geometries[0].bounds == (10, 50, 10.003, 50.003)
    assert layer.extent.bounds == bbox
    with pytest.raises(ValueError, match="west, south, east, north"):
        gv.read_osm(path, bbox=(50, 10, 51, 11))


def test_the_extent_is_the_part_of_the_header_box_near_data(write):
    bounds = '<bounds minlon="9.99" minlat="49.99" maxlon="13" maxlat="50.02"/>'
    west, south, east, north = gv.read_osm(write(bounds, node(1, 0, 0, shop="pet"))).extent.bounds
    assert (west, south, north) == (9.99, 49.99, 50.02)
    assert 10.02 < east < 10.1


def test_bad_arguments(write, tmp_path):
    with pytest.raises(FileNotFoundError):
        gv.read_osm(tmp_path / "absent.osm")
    with pytest.raises(ValueError, match="tag keys"):
        gv.read_osm(write(), "shop=pet")


@pytest.mark.filterwarnings("ignore:Skipped")
def test_malta_by_brute_force(data):
    layer = gv.read_osm(data / "landcover/malta-2018.osm.pbf", min_count=200)
    assert layer.coverage.bounds[3] < 36.1  # The ferry to Sicily goes to 36.7.
    objects = layer.to_geodataframe()
    places = pd.DataFrame({"lon": [14.5125, 14.24, 14.4], "lat": [35.8987, 36.044, 35.87]})
    for row, (lon, lat) in places.iterrows():
        near = objects.cx[lon - 0.01 : lon + 0.01, lat - 0.01 : lat + 0.01]
        some = layer.select(sorted(set().union(*near["classes"])))
        expected = oracle.gscm(oracle.around(geopandas.GeoDataFrame(near), lon, lat), near["classes"], 500)
        oracle.assert_gscm(gv.GSCMEncoder(some, 500).fit_transform(places.loc[[row]]), expected)
