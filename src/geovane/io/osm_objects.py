"""The tagged objects of an OpenStreetMap file, one at a time."""

from collections.abc import Collection, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import osmium
import shapely

from geovane.io.osm_xml import ID_RANGE, current_objects
from geovane.layers.osm_tags import Tags, split_closed

# In hexadecimal WKB, a polygon with one ring is a line with another header.
_LINE_HEADER, _POLYGON_HEADER = "0102000000", "010300000001000000"
_SHORTEST_RING = len(_LINE_HEADER) + 8 + 4 * 32

# A shape as hexadecimal WKB, the object's type and id, its tags among the keys, and its other wanted tags.
Found = tuple[str, tuple[str, int], Tags, Any]


class OsmObjects:
    """Yields what is `Found` of each object, and counts those it has to skip."""

    def __init__(self, path: Path, keys: Collection[str], others: Collection[str] | None) -> None:
        self.keys, self.others, self.skipped = frozenset(keys), others, 0
        self.factory = osmium.geom.WKBFactory()
        self.boxes: list[tuple[float, ...]] = []
        self.file: Any = osmium.io.File(str(path), "pbf")
        if path.suffix.lower() != ".pbf":
            text, self.boxes = current_objects(path)
            self.file = osmium.io.FileBuffer(text, "opl")
        with osmium.io.Reader(self.file, osmium.osm.NOTHING) as reader:
            header = reader.header()
        if header.has_multiple_object_versions:
            raise ValueError(f"{path} holds history. Take one moment from it with: osmium time-filter")
        if (box := header.box()).valid():
            self.boxes = [(box.bottom_left.lon, box.bottom_left.lat, box.top_right.lon, box.top_right.lat)]
        self.located = any(header.get(f"pbf_optional_feature_{n}") == "LocationsOnWays" for n in range(4))

    def __iter__(self) -> Iterator[Found]:
        # A pass for each type of object reads a file right in whatever order it has the types.
        wanted, store = osmium.filter.KeyFilter(*self.keys), osmium.index.create_map("flex_mem")
        locations = osmium.NodeLocationsForWays(store)
        locations.ignore_errors()
        for node in self._pass(osmium.osm.NODE, locations, wanted):
            try:
                yield self._found(self.factory.create_point(node.location), node, "node", node.id)
            except osmium.InvalidLocationError:
                self.skipped += 1
        locate = [] if self.located else [locations]  # It would overwrite the ways' own coordinates.
        for way in self._pass(osmium.osm.WAY, wanted, *locate):
            yield from self._way(way)
        yield from self._multipolygons(wanted, locate)

    def _pass(self, entities: Any, *handlers: Any) -> Iterator[Any]:
        with osmium.io.Reader(self.file, entities) as reader:
            yield from osmium.OsmFileIterator(reader, *handlers)

    def _found(self, shape: str, thing: Any, kind: str, number: int) -> Found:
        # Running off the end of the tags throws a C++ exception, which takes longer than all else here.
        listed, keys, others = thing.tags, self.keys, None
        tags: Any = islice(listed, len(listed))
        if self.others != []:
            tags = list(tags)
            others = {key: value for key, value in tags if self.others is None or key in self.others}
        identity = kind, number if 2 * number < ID_RANGE else number - ID_RANGE
        return shape, identity, tuple([tag for tag in tags if tag[0] in keys]), others

    def _way(self, way: Any) -> Iterator[Found]:
        try:
            line = self.factory.create_linestring(way)
        except (osmium.InvalidLocationError, RuntimeError):
            yield from self._broken_way(way)
            return
        _, identity, tags, others = self._found(line, way, "way", way.id)
        if len(line) >= _SHORTEST_RING and way.is_closed():
            tags, inside = split_closed(tags, way.tags.get("area"))
            if inside:
                yield _POLYGON_HEADER + line[len(_LINE_HEADER) :], identity, inside, others
        if tags:
            yield line, identity, tags, others

    def _broken_way(self, way: Any) -> Iterator[Found]:
        """The stretches between a way's missing nodes. An area with a gap has no inside: it is lines."""
        if any(node.ref < 0 for node in way.nodes):
            raise RuntimeError(f"way {way.id} has nodes with negative ids")
        runs = groupby(way.nodes, lambda node: node.location.valid())
        stretches = [[(node.lon, node.lat) for node in run] for exists, run in runs if exists]
        if lines := [stretch for stretch in stretches if len(stretch) > 1]:
            yield self._found(shapely.MultiLineString(lines).wkb_hex, way, "way", way.id)
        else:
            self.skipped += 1

    def _multipolygons(self, wanted: Any, locate: list[Any]) -> Iterator[Found]:
        areas = osmium.area.AreaManager()
        members: set[int] = set()
        of_type = osmium.filter.TagFilter(("type", "multipolygon"), ("type", "boundary"))
        for relation in self._pass(osmium.osm.RELATION, wanted, of_type, areas.first_pass_handler()):
            members.update(member.ref for member in relation.members if member.type == "w")
            self.skipped += 1  # Until it turns up whole.
        if min(members, default=0) < 0:
            raise RuntimeError(f"way {min(members)} has a negative id")
        # Shown other ways, the assembler would make an area of every closed one, roads included.
        assembled: Any = osmium.BufferIterator(wanted)
        handlers = osmium.filter.IdFilter(members), *locate, areas.second_pass_to_buffer(assembled)
        with osmium.io.Reader(self.file, osmium.osm.WAY) as reader:
            osmium.apply(reader, *handlers)
        for area in assembled:
            if not area.from_way() and area.num_rings()[0]:
                self.skipped -= 1
                yield self._found(self.factory.create_multipolygon(area), area, "relation", area.orig_id())
