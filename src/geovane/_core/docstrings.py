"""The text of the parameters that many docstrings share. A line such as `{crs}` stands for one."""

import re
import textwrap
from typing import TypeVar

Documented = TypeVar("Documented")

SHARED = {
    "location": """location : str or pair of str, optional
    The geometry column, or the two coordinate columns, as in `("lon", "lat")`. Known names decide the
    axes; otherwise x, or longitude, is first. By default, found by the columns' names and types.""",
    "crs": """crs : str, int or pyproj.CRS, optional
    The coordinate system of locations that bring none, such as "EPSG:32633", or "planar" for a drawing
    in its own units. Latitude and longitude columns are WGS 84, and geometries keep their own.""",
    "n_jobs": """n_jobs : int, optional
    The number of threads. By default, the cores that this process may use.""",
    "target_type": """target_type : {"auto", "regression", "classification"}, default="auto"
    With "auto", text, booleans and 0/1 are classes, and other numbers are amounts. A few distinct
    whole numbers could be either, and are an error.""",
    "groups": """groups : str, optional
    A column of X, such as an agent or a survey. Rows of one group never see each other's targets,
    and share a fold.""",
    "time": """time : str, optional
    A column of X with dates, timestamps or numbers such as years. A row then sees only rows that are
    strictly earlier, in training and afterwards.""",
    "gap": """gap : str, timedelta or float, default=0
    With `time`, how long a row takes to become known, such as "30 days". A number is in days, or in
    the column's own unit if that holds numbers.""",
}
_PLACEHOLDER = re.compile(rf"^( *)\{{({'|'.join(SHARED)})\}}$", re.MULTILINE)


def documented(thing: Documented) -> Documented:
    """Fill the shared parameters into the docstring of a class or function."""
    if thing.__doc__:
        thing.__doc__ = _PLACEHOLDER.sub(
            lambda line: textwrap.indent(SHARED[line[2]], line[1]), thing.__doc__
        )
    return thing
