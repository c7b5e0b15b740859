"""A layer from a GIS file."""

from collections.abc import Sequence
from typing import Any

from geovane._core.typing import FilePath
from geovane.io.osm import is_osm, read_osm
from geovane.io.tables import read_table
from geovane.layers.layer import Classes, Extent, Layer


def read_layer(
    path: FilePath,
    classes: Classes = None,
    *,
    values: str | Sequence[str] = (),
    class_names: Sequence[str] | None = None,
    extent: Extent = None,
    **options: Any,
) -> Layer:
    """Read a layer from any file that `read_table` reads.

    Parameters
    ----------
    path : str or path
        The file. An OpenStreetMap extract has its own classes, and is read as by `read_osm`.
    classes, values, class_names, extent : optional
        As for `Layer`.
    **options
        Such as `location`, `crs`, `encoding` and `sheet`, as for `read_table`.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "stops.csv"
    >>> _ = path.write_text("lat,lon,mode,riders\\n35.90,14.50,bus,80\\n35.91,14.51,ferry,300\\n")
    >>> read_layer(path, "mode", values="riders")
    <Layer of 2 objects in 2 classes, with riders>
    """
    if is_osm(path):
        if any(value is not None for value in (classes, class_names, extent, *options.values())):
            raise ValueError(f"{path} is an OpenStreetMap file, whose tags are its classes. Use read_osm.")
        return read_osm(path, values=values or ())
    objects = read_table(path, **options)
    location, crs = objects.geometry.name, options.get("crs")
    return Layer(
        objects, classes, values=values, class_names=class_names, extent=extent, location=location, crs=crs
    )
