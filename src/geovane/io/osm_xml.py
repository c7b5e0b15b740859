"""OpenStreetMap XML as editors and Overpass write it, made the sorted snapshot that libosmium needs."""

import bz2
import gzip
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

ID_RANGE = 2**42  # An editor's negative ids are wrapped into the top half of this.
_MADE_UP = 2**40  # Ids from here on are for vertices that come without one.
_ESCAPED = re.compile(r"[^\w:.;-]")


def current_objects(path: Path) -> tuple[bytes, list[tuple[float, ...]]]:
    """The last version of each object that isn't deleted, in the OPL format, and the file's boxes."""
    # By id: the version, the number of tags (Overpass repeats objects without them), and the OPL fields.
    latest: dict[str, dict[int, tuple[int, int, str]]] = {"node": {}, "way": {}, "relation": {}}
    unnamed: dict[tuple[str, str], int] = {}
    boxes = []

    def vertices(parent: Element) -> str:
        numbers = []
        for vertex in parent.findall("nd"):
            x, y = place = vertex.get("lon", ""), vertex.get("lat", "")
            number = int(vertex.get("ref") or unnamed.setdefault(place, _MADE_UP + len(unnamed))) % ID_RANGE
            if x:
                latest["node"].setdefault(number, (-1, 0, f"x{float(x):.7f} y{float(y):.7f}"))
            numbers.append(f"n{number}")
        return f"N{','.join(numbers)}"

    def fields(element: Element) -> str:
        if element.tag == "node":
            x, y = element.get("lon"), element.get("lat")
            return f"x{float(x):.7f} y{float(y):.7f}" if x and y else "x y"
        if element.tag == "way":
            return vertices(element)
        ways = [(int(one.attrib["ref"]) % ID_RANGE, one) for one in element if one.get("type") == "way"]
        for number, member in ways:
            if len(member):
                latest["way"].setdefault(number, (-1, 0, vertices(member)))
        return "M" + ",".join(f"w{number}@" for number, _ in ways)

    try:
        for element in _top_elements(path):
            if element.tag in latest:
                get, tags = element.get, element.findall("tag")
                pairs = (
                    ",".join([f"{_text(tag.get('k'))}={_text(tag.get('v'))}" for tag in tags]) if tags else ""
                )
                gone = get("visible") == "false" or get("action") == "delete"
                new = int(get("version", 0)), len(tags), "" if gone else f"T{pairs} {fields(element)}"
                known, number = latest[element.tag], int(element.attrib["id"]) % ID_RANGE
                if known.setdefault(number, new) is not new and new[:2] >= known[number][:2]:
                    known[number] = new
            elif element.tag == "bounds":
                boxes.append(
                    tuple(float(element.attrib[s]) for s in ("minlon", "minlat", "maxlon", "maxlat"))
                )
            elif element.tag == "remark" and "error" in (remark := (element.text or "").strip()).lower():
                break
        else:
            lines = (
                f"{kind[0]}{n} {of[n][2]}\n" for kind, of in latest.items() for n in sorted(of) if of[n][2]
            )
            return "".join(lines).encode() or b"\n", boxes
    except (ParseError, EOFError, OSError, KeyError, ValueError) as error:
        raise RuntimeError(str(error)) from error
    raise ValueError(
        f"{path} is incomplete. Overpass says {remark!r}. Ask again, for less or with more time."
    )


def _top_elements(path: Path) -> Iterator[Element]:
    opener: Any = {".gz": gzip.open, ".bz2": bz2.open}.get(path.suffix.lower(), open)
    # An element around the root lets us take finished ones from the tree, with no event for each.
    document = (builder := TreeBuilder()).start("document", {})
    parser = XMLParser(target=builder)
    with opener(path, "rb") as file:
        while chunk := file.read(1 << 14):
            parser.feed(chunk)
            for root in document:
                if root.tag != "osm":
                    raise ValueError(f"it holds <{root.tag}>, not <osm>")
                yield from root[:-1]
                del root[:-1]
    parser.close()
    yield from document[0]


@lru_cache(maxsize=4096)
def _text(text: str | None) -> str:
    return _ESCAPED.sub(lambda found: f"%{ord(found[0]):x}%", text or "")
