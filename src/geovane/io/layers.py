"""A layer from a GIS file."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from geovane.io.osm import is_osm, read_osm
from geovane.io.tables import read_table
from geovane.layers.layer import Layer


def read_layer(
    path: str | PathLike[str],
    classes: Any = None,
    *,
    class_names: Sequence[str] | None = None,
    extent: Any = None,
    **options: Any,
) -> Layer:
    """Read a layer from any file that `read_table` reads.

    Parameters
    ----------
    path : str or path
        The file. An OpenStreetMap extract has its own classes, and is read as by `read_osm(path)`.
    classes, class_names, extent
        As for `Layer`.
    **options
        `location`, `crs`, `encoding` and `sheet`, as for `read_table`.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "stops.csv"
    >>> _ = path.write_text("lat,lon,mode\\n35.90,14.50,bus\\n35.91,14.51,ferry\\n")
    >>> read_layer(path, "mode").counts
    {'bus': 1, 'ferry': 1}
    """
    if is_osm(path):
        if any(value is not None for value in (classes, class_names, extent, *options.values())):
            raise ValueError(f"{path} is an OpenStreetMap file, whose tags are its classes. Use read_osm.")
        return read_osm(path)
    objects = read_table(path, **options)
    return Layer(
        objects,
        classes,
        class_names=class_names,
        extent=extent,
        location=objects.geometry.name,
        crs=options.get("crs"),
    )
