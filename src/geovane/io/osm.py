"""A layer from an OpenStreetMap extract."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import shapely

from geovane._core.earth.crs import WGS84
from geovane._core.errors import GeovaneWarning, as_list, check_whole, needs_extra, warn
from geovane._core.garbage import collector_paused
from geovane._core.typing import FilePath
from geovane.layers import extent as layer_extent
from geovane.layers import geometry as layer_geometry
from geovane.layers.classes import class_table
from geovane.layers.layer import Layer
from geovane.layers.osm_tags import DEFAULT_KEYS, Tags, classes_of, quantity


def is_osm(path: FilePath) -> bool:
    return Path(path).name.lower().endswith((".pbf", ".osm", ".osm.gz", ".osm.bz2", ".osm.xml"))


def read_osm(
    path: FilePath,
    keys: str | Iterable[str] = DEFAULT_KEYS,
    *,
    values: str | Iterable[str] = (),
    bbox: Sequence[float] | None = None,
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
    values : str or sequence of str, optional
        Tags to keep as numeric values, such as "building:levels". "12 m" is a number; "2;3" is a gap.
    bbox : (west, south, east, north), optional
        Keep only the objects that touch this box, in degrees. They stay whole.
    min_count : int, default=1
        Drop the classes that have fewer objects than this.

    See Also
    --------
    read_osm_table : The objects as rows of a table.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "shop.osm"
    >>> _ = path.write_text(
    ...     '<osm version="0.6"><node id="1" lat="35.9" lon="14.5"><tag k="shop" v="pet"/></node></osm>'
    ... )
    >>> read_osm(path).counts
    {'shop': 1, 'shop=pet': 1}
    """
    extract, values = Extract(path, keys, bbox), list(dict.fromkeys(as_list(values)))
    min_count = check_whole(min_count, "min_count", 1, 2**31)
    distinct: dict[Tags, int] = {}
    outlines, kinds, numbers = [], [], []
    for shapes, _, tags, others in extract.batches(values):
        outlines.append(layer_geometry.of_shapes(shapes, shapely.bounds(shapes), WGS84))
        kinds += [distinct.setdefault(own, len(distinct)) for own in tags]
        numbers.append(np.array([[quantity(own.get(name)) for own in others] for name in values]).T)
    labels, kind_of = [classes_of(tags) for tags in distinct], np.array(kinds, int)
    names = sorted({name for kind in labels for name in kind})
    counts = np.bincount(kind_of, minlength=len(labels)) @ class_table(labels, names)
    names = [name for name, count in zip(names, counts, strict=True) if count >= min_count]
    if not names:
        raise extract.nothing(f"class with {min_count:,} or more whole objects")
    joined, table, measured = (
        layer_geometry.join(outlines),
        class_table(labels, names),
        np.concatenate(numbers),
    )
    if empty := [name for name, column in zip(values, measured.T, strict=False) if np.isnan(column).all()]:
        raise extract.nothing(f"object with a number in the tag {empty[0]!r}")
    extent = layer_extent.of_extract(joined, extract.boxes, extract.window)
    return Layer.assemble(joined, WGS84, names, kind_of, table, extent, values, measured)


class Extract:
    """The objects of a file that have one of the keys, and touch the box if there is one."""

    def __init__(
        self, path: FilePath, keys: str | Iterable[str] | None, bbox: Sequence[float] | None
    ) -> None:
        self.path, self.keys, self.bbox = Path(path).expanduser(), as_list(keys), bbox
        if not self.keys or not all(isinstance(key, str) and key and "=" not in key for key in self.keys):
            raise ValueError(
                f"Choose the objects of {path} by tag keys such as 'building', 'highway' or 'shop', "
                f"not {keys!r}. On the command line, a table's keys go in --sheet."
            )
        self.window = (
            None if bbox is None else shapely.multipolygons(layer_extent.read_box(bbox, "bbox", True))
        )
        if not self.path.is_file():
            raise FileNotFoundError(f"There is no file {path}.")
        if not is_osm(path):
            raise ValueError(
                f"{path} is not named as an OpenStreetMap file: .osm.pbf or .osm. Try read_layer."
            )

    def batches(self, others: Sequence[str] | None) -> Iterator[tuple[np.ndarray, ...]]:
        """Shapes, with each one's type and id, its tags among the keys, and its `others` (None for all)."""
        with needs_extra("osm", "Reading OpenStreetMap files"):
            from geovane.io.osm_objects import OsmObjects
        try:
            # libosmium takes a relative name that begins like a URL for one, and runs curl on it.
            with collector_paused():
                objects = OsmObjects(self.path.absolute(), self.keys, others)
            self.boxes, stream = objects.boxes, iter(objects)
            while True:
                with collector_paused():
                    if not (batch := list(islice(stream, layer_geometry.BATCH))):
                        break
                    wkb, *rest = (np.fromiter(column, object) for column in zip(*batch, strict=True))
                    shapes = shapely.from_wkb([bytes.fromhex(shape) for shape in wkb])
                kept = slice(None) if self.window is None else shapely.intersects(self.window, shapes)
                yield tuple(column[kept] for column in (shapes, *rest))
        except RuntimeError as error:
            raise ValueError(
                f"Can't read {self.path}: {str(error).rstrip('.')}. If it is cut short or damaged, get it "
                "again. If its ids are out of order or negative, run 'osmium sort' and 'osmium renumber'."
            ) from error
        if objects.skipped:
            warn(
                GeovaneWarning(
                    f"Skipped {objects.skipped:,} of the objects in {self.path.name}: it lacks their nodes "
                    "or rings, as at the edge of an extract, or their rings are broken."
                )
            )

    def nothing(self, what: str) -> ValueError:
        return ValueError(
            f"{self.path} has no {what}{f' in {self.bbox}' if self.window else ''}. "
            "Check the keys, and that any bbox is west, south, east, north."
        )
