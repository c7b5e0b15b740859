"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

_TABLE = Argument(metavar="TABLE", help="A CSV, Excel, Parquet, GeoJSON, GeoPackage or other file of places.")
Table = Annotated[Path, _TABLE]
# These two are text, because a cluster also takes URLs, which a Path would spoil.
Source = Annotated[str, _TABLE]
Output = Annotated[
    str,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="The file to write: .csv, .parquet, .gpkg or .npz. A cluster writes a folder.",
    ),
]
Target = Annotated[str | None, Option("--target", metavar="COLUMN", help="The column to predict.")]
TargetType = Annotated[
    str, Option("--target-type", metavar="TYPE", help="auto, regression or classification.")
]
Columns = Annotated[
    str | None,
    Option("--columns", metavar="A,B", help="The columns to use beside the location, with commas between."),
]
Features = Annotated[
    list[str] | None,
    Option(
        "--features",
        "-f",
        metavar="NAME[:PARAM=VALUE,...]",
        help="An encoder and its parameters, such as density:radius=500,2km. Repeat it for more. "
        "'geovane encoders' lists them.",
    ),
]
Layers = Annotated[
    list[str] | None,
    Option(
        "--layer",
        metavar="FILE[:PARAM=VALUE,...]",
        help="Surroundings: an OSM extract, a raster, or a GIS file as in shops.gpkg:classes=type or "
        "blocks.gpkg:values=population. Repeat it for more.",
    ),
]
Groups = Annotated[
    str | None, Option("--groups", metavar="COLUMN", help="Rows of one group never see each other's targets.")
]
Time = Annotated[str | None, Option("--time", metavar="COLUMN", help="Each row sees only earlier rows.")]
Gap = Annotated[
    str | None,
    Option(
        "--gap", metavar="SPAN", help="How long a target takes to be known after its --time, such as 30d."
    ),
]
Encoding = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="The text encoding if not UTF-8, such as cp1252.")
]
Sheet = Annotated[
    str | None,
    Option(
        "--sheet",
        metavar="NAME",
        help="The sheet or layer to read; for an OSM extract, keys such as building.",
    ),
]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", metavar="N", help="Threads to use. By default, all cores.")
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler, or on 'local'.")
]


def column_names(columns: str | None) -> list[str] | None:
    """The names that `--columns` gives."""
    return None if columns is None else [name for name in columns.split(",") if name.strip()]


def _reading(
    lat: Annotated[str | None, Option("--lat", metavar="COLUMN", help="The latitude column.")] = None,
    lon: Annotated[str | None, Option("--lon", metavar="COLUMN", help="The longitude column.")] = None,
    x: Annotated[
        str | None, Option("--x", metavar="COLUMN", help="The x column, in the CRS of --crs.")
    ] = None,
    y: Annotated[str | None, Option("--y", metavar="COLUMN", help="The y column.")] = None,
    geometry: Annotated[
        str | None, Option("--geometry", metavar="COLUMN", help="The one column that holds the location.")
    ] = None,
    crs: Annotated[
        str | None,
        Option(
            "--crs", metavar="CRS", help="The CRS of locations that bring none: EPSG:32633, say, or planar."
        ),
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    separator: Annotated[
        str | None,
        Option(
            "--separator", metavar="CHAR", help="What parts the cells, if that is unclear: ; or tab, say."
        ),
    ] = None,
    decimal: Annotated[
        str | None, Option("--decimal", metavar="CHAR", help="The decimal mark, if that is unclear: . or ,")
    ] = None,
) -> dict[str, Any]:
    from geovane._core.earth.crs import WGS84
    from geovane.batch.inputs import Axes

    ways = {"--lat and --lon": (lon, lat), "--x and --y": (x, y), "--geometry": (geometry,)}
    given = {way: tuple(filter(None, names)) for way, names in ways.items() if any(names)}
    if len(given) > 1:
        raise ValueError(f"Give the location one way only, not {' as well as '.join(given)}.")
    for way, names in given.items():
        if len(set(names)) < len(ways[way]):
            raise ValueError(f"{way} go together, and name two different columns.")
    keywords = {
        "location": geometry or next((Axes(*names) for names in given.values()), None),
        "crs": crs or (WGS84 if lat else None),
        "encoding": encoding,
        "sheet": sheet,
        "separator": separator,
        "decimal": decimal,
    }
    return {name: value for name, value in keywords.items() if value is not None}


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that describe its table. It gets them in `**reading`, for `Input.open`."""
    shared = inspect.signature(_reading).parameters
    *own, _ = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        reading = _reading(**{name: arguments.pop(name) for name in shared})
        command(**arguments, **reading)

    vars(with_options)["__signature__"] = inspect.Signature([*own, *shared.values()])
    with_options.__annotations__ = command.__annotations__ | _reading.__annotations__
    return with_options
