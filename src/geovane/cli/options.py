"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, NamedTuple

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
        help="An encoder and its parameters, such as density:radius=500,2km. Repeat it for more. The names: "
        "vectorizer, coordinates, fourier, density, cell, cell-target, neighbors, kriging, mpp, div, "
        "gps2vec, gscm, nearby, channels.",
    ),
]
Layers = Annotated[
    list[str] | None,
    Option(
        "--layer",
        metavar="FILE[:PARAM=VALUE,...]",
        help="Surroundings: an OSM extract, or a GIS file as in shops.gpkg:classes=type. Repeat it for more.",
    ),
]
Lat = Annotated[str | None, Option("--lat", metavar="COLUMN", help="The latitude column.")]
Lon = Annotated[str | None, Option("--lon", metavar="COLUMN", help="The longitude column.")]
X = Annotated[str | None, Option("--x", metavar="COLUMN", help="The x column, in the CRS of --crs.")]
Y = Annotated[str | None, Option("--y", metavar="COLUMN", help="The y column.")]
Geometry = Annotated[str | None, Option("--geometry", metavar="COLUMN", help="The column of WKT or WKB.")]
Crs = Annotated[
    str | None,
    Option("--crs", metavar="CRS", help="The CRS of locations that bring none: EPSG:32633, say, or planar."),
]
Encoding = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="The text encoding if not UTF-8, such as cp1252.")
]
Sheet = Annotated[
    str | None, Option("--sheet", metavar="NAME", help="The sheet or layer to read, if the file has several.")
]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", metavar="N", help="Threads to use. By default, all cores.")
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler, or on 'local'.")
]


class Where(NamedTuple):
    """What the options say of the locations: one column, or two with x first, and their CRS."""

    location: tuple[str, ...] | None
    crs: str | None

    @classmethod
    def of(
        cls,
        lat: str | None,
        lon: str | None,
        x: str | None,
        y: str | None,
        geometry: str | None,
        crs: str | None,
    ) -> "Where":
        from geovane._core.earth.crs import WGS84, read_crs

        ways = {"--lat and --lon": (lon, lat), "--x and --y": (x, y), "--geometry": (geometry,)}
        given = {way: tuple(filter(None, names)) for way, names in ways.items() if any(names)}
        if len(given) > 1:
            raise ValueError(f"Give the location one way only, not {' as well as '.join(given)}.")
        for way, names in given.items():
            if len(set(names)) < len(ways[way]):
                raise ValueError(f"{way} go together, and name two different columns.")
        return cls(next(iter(given.values()), None), read_crs(crs) or (WGS84 if lat else None))


class EncodeJob(NamedTuple):
    """All that `geovane encode` was asked for, whether one machine does it or a cluster."""

    table: str
    output: str
    where: Where
    target: str | None
    target_type: str
    features: list[str]
    layers: list[str]
    columns: str | None
    save: Path | None
    encoding: str | None
    sheet: str | None
    jobs: int | None


class ApplyJob(NamedTuple):
    """All that `geovane apply` was asked for."""

    saved: Path
    table: str
    output: str
    where: Where
    encoding: str | None
    sheet: str | None
    jobs: int | None
