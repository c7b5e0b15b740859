"""The objects of an OpenStreetMap extract as rows of a table."""

from collections import Counter
from collections.abc import Iterable, Sequence

import geopandas
import pandas as pd

from geovane._core.earth.crs import WGS84
from geovane._core.errors import as_list
from geovane._core.typing import FilePath
from geovane.io.osm import Extract
from geovane.layers.osm_tags import classes_of, is_measure, quantity

_MOST_TAGS = 100


def read_osm_table(
    path: FilePath,
    keys: str | Iterable[str] | None,
    *,
    tags: str | Iterable[str] | None = None,
    bbox: Sequence[float] | None = None,
) -> geopandas.GeoDataFrame:
    """Read OpenStreetMap objects as rows: `osm_type`, `osm_id`, a column for each tag, and the geometry.

    Tags are text, but for measures such as "height" and "building:levels", which are numbers in
    OpenStreetMap's default units. Shapes are as in `read_osm`.

    Parameters
    ----------
    path : str or path
        An `.osm.pbf` or `.osm` file.
    keys : str or sequence of str
        An object is a row if it has any of these tags, such as "building", with a value other than "no".
    tags : str or sequence of str, optional
        The tags to have as columns beside the keys. By default, the 100 that most of the rows have.
    bbox : (west, south, east, north), optional
        Keep only the objects that touch this box, in degrees. They stay whole.

    See Also
    --------
    read_osm : The objects as a layer.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "mast.osm"
    >>> tags = '<tag k="man_made" v="mast"/><tag k="height" v="30 m"/>'
    >>> _ = path.write_text(f'<osm version="0.6"><node id="7" lat="35.9" lon="14.5">{tags}</node></osm>')
    >>> read_osm_table(path, "man_made")
      osm_type  osm_id man_made  height           geometry
    0     node       7     mast    30.0  POINT (14.5 35.9)
    """
    extract = Extract(path, keys, bbox)
    wanted = None if tags is None else [*extract.keys, *as_list(tags)]
    found: dict[tuple[str, int], tuple] = {}
    for batch in extract.batches(wanted):
        for shape, identity, own, others in zip(*batch, strict=True):
            if classes_of(own):  # A walled garden comes twice, and first as an area.
                found.setdefault(identity, (shape, others))
    if not found:
        raise extract.nothing(f"whole object tagged {' or '.join(extract.keys)}")
    shapes, records = zip(*found.values(), strict=True)
    common = Counter(key for record in records for key in record).most_common(_MOST_TAGS)
    table = pd.DataFrame(list(found), columns=["osm_type", "osm_id"]).to_dict("series")
    for key in dict.fromkeys(wanted or [*extract.keys, *(key for key, _ in common)]):
        cells, name = [record.get(key) for record in records], key
        while name in (*table, "geometry"):
            name = f"tag:{name}"
        table[name] = pd.Series(map(quantity, cells)) if is_measure(key) else pd.Series(cells, dtype="string")
    return geopandas.GeoDataFrame(table, geometry=list(shapes), crs=WGS84)
