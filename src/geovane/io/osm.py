"""A layer from an OpenStreetMap extract."""

from collections.abc import Iterable, Iterator
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np
import shapely

from geovane._core.earth.crs import WGS84
from geovane._core.earth.outlines import Outlines
from geovane._core.errors import GeovaneWarning, as_list, check_whole, needs_extra, warn
from geovane._core.garbage import collector_paused
from geovane.io.osm_tags import DEFAULT_KEYS, Tags, classes_of
from geovane.layers import extent as layer_extent
from geovane.layers import geometry as layer_geometry
from geovane.layers.classes import class_table
from geovane.layers.layer import Layer

_SUFFIXES = (".pbf", ".osm", ".osm.gz", ".osm.bz2")
# Degrees. Fields and coastal water at the edge of an extract are part of it, though no object starts there.
_MARGIN = 0.05
_GLOBE = shapely.box(-180, -90, 180, 90)


def is_osm(path: str | PathLike[str]) -> bool:
    return Path(path).name.endswith(_SUFFIXES)


def read_osm(
    path: str | PathLike[str],
    keys: str | Iterable[str] = DEFAULT_KEYS,
    *,
    bbox: tuple[float, float, float, float] | None = None,
    min_count: int = 1,
) -> Layer:
    """Read the tagged nodes, ways and multipolygons of an `.osm.pbf` or `.osm` file.

    An object tagged `shop=pet` is in the classes "shop=pet" and "shop". A closed way is a line or an area as
    its tags imply. A way that lacks nodes keeps the stretches that exist.

    Parameters
    ----------
    path : str or path
        The extract.
    keys : str or sequence of str
        The tag keys that make classes. By default, 22 that describe what is on the ground.
    bbox : (west, south, east, north), optional
        Keep only the objects that touch this box, in degrees. They stay whole.
    min_count : int
        Drop the classes that have fewer objects than this.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "shop.osm"
    >>> _ = path.write_text(
    ...     '<osm version="0.6"><node id="1" lat="35.9" lon="14.5"><tag k="shop" v="pet"/></node></osm>'
    ... )
    >>> read_osm(path).counts
    {'shop': 1, 'shop=pet': 1}
    """
    with needs_extra("osm", "Reading OpenStreetMap files"):
        from geovane.io.osm_objects import OsmObjects
    path, keys, min_count = (
        Path(path).expanduser(),
        as_list(keys),
        check_whole(min_count, "min_count", 1, 2**31),
    )
    if not keys or not all(isinstance(key, str) and key and "=" not in key for key in keys):
        raise ValueError(
            f"keys must be tag keys such as 'shop', not {keys!r}. Pick values with Layer.select."
        )
    window = (
        None if bbox is None else shapely.multipolygons(layer_extent.read_box(bbox, "bbox", degrees=True))
    )
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    if not is_osm(path):
        raise ValueError(f"{path} is not named as an OpenStreetMap file: .osm.pbf or .osm. Try read_layer.")
    try:
        # libosmium takes a relative name that begins like a URL for one, and runs curl on it.
        objects = OsmObjects(path.absolute(), keys)
        outlines, kinds, labels = _collect(iter(objects), window)
    except RuntimeError as error:
        raise ValueError(
            f"Can't read {path}: {str(error).rstrip('.')}. If it is cut short or damaged, get it again. "
            "If its ids are out of order or negative, run 'osmium sort' and then 'osmium renumber' on it."
        ) from error
    names = sorted({name for kind in labels for name in kind})
    counts = np.bincount(kinds, minlength=len(labels)) @ class_table(labels, names)
    names = [name for name, count in zip(names, counts, strict=True) if count >= min_count]
    if not names:
        raise ValueError(
            f"{path} has no class with {min_count:,} or more whole objects{f' in {bbox}' if window else ''}. "
            "Check the keys, and that any bbox is west, south, east, north."
        )
    if objects.skipped:
        warn(
            GeovaneWarning(
                f"Skipped {objects.skipped:,} of the objects in {path.name}: it lacks their nodes or rings, "
                "as at the edge of an extract, or their rings are broken."
            )
        )
    extent = _extent(outlines, objects.box, window)
    return Layer.assemble(outlines, WGS84, names, kinds, class_table(labels, names), extent)


def _collect(
    objects: Iterator[tuple[Tags, str]], window: shapely.Geometry | None
) -> tuple[Outlines, np.ndarray, list[tuple[str, ...]]]:
    """The objects' outlines, the kind of each, and the classes of each kind."""
    distinct: dict[Tags, int] = {}
    outlines, kinds = [], [np.empty(0, int)]
    while batch := [
        (distinct.setdefault(tags, len(distinct)), shape)
        for tags, shape in islice(objects, layer_geometry.BATCH)
    ]:
        with collector_paused():
            shapes = shapely.from_wkb([bytes.fromhex(shape) for _, shape in batch])
        kept = slice(None) if window is None else shapely.intersects(window, shapes)
        outlines.append(layer_geometry.of_shapes(shapes[kept], shapely.bounds(shapes[kept]), WGS84))
        kinds.append(np.array([kind for kind, _ in batch])[kept])
    return layer_geometry.join(outlines), np.concatenate(kinds), [classes_of(tags) for tags in distinct]


def _extent(
    outlines: Outlines, header: tuple[float, float, float, float] | None, window: shapely.Geometry | None
) -> np.ndarray:
    """A header's box alone won't do: a country's holds much of its neighbours, with none of their data."""
    near_data = layer_extent.coverage(outlines, WGS84).buffer(_MARGIN, join_style="mitre")
    boxes = layer_extent.box(*header) if header else layer_extent.bounding_box(outlines, WGS84)
    parts = shapely.get_parts(shapely.intersection(shapely.make_valid(boxes), near_data & (window or _GLOBE)))
    return parts[shapely.area(parts) > 0]
