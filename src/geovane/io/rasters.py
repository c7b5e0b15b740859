"""Opening raster files, and reading their pixels a window at a time."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from geovane._core.earth.crs import PLANAR, read_crs
from geovane._core.errors import as_list, needs_extra, suggest
from geovane._core.typing import CRSLike, FilePath
from geovane.layers.raster import Band, BandSource, Raster, RasterFile
from geovane.layers.raster_grid import Grid, Window

# Formats that hold their own pixels. Others, such as VRT, can point at any file or server.
DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".img": "HFA", ".asc": "AAIGrid", ".jp2": "JP2OpenJPEG"}
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Neighbouring colours of a ramp differ by a few levels in 255, and those of a legend by about a hundred.
_LEGEND_CONTRAST = 40


def is_raster(path: FilePath) -> bool:
    """Whether a file's suffix is one that `read_raster` reads."""
    return Path(path).suffix.lower() in DRIVERS


def read_raster(
    path: FilePath | Sequence[FilePath],
    *,
    names: str | Sequence[str] | None = None,
    categorical: bool | str | Sequence[str] | None = None,
    crs: CRSLike = None,
) -> Raster:
    """Open one or more raster files as named bands. No pixel is read until an encoder needs it.

    Nodata values, masks, alpha bands, scales and offsets are applied as each file declares them.

    Parameters
    ----------
    path : str or path, or a sequence of them
        GeoTIFF (.tif, .tiff), Erdas Imagine (.img), Esri ASCII (.asc) or JPEG 2000 (.jp2). The suffix decides
        the format. Each file may have its own grid and CRS.
    names : str or sequence of str, optional
        A name for each band. By default a band has its description in the file, or else the file's name, with
        the band's number if there are several.
    categorical : bool, str or sequence of str, optional
        The bands that hold codes of classes, or True or False for all. By default, those that the file marks
        as thematic, or gives a colour table that is a legend and not a ramp.
    crs : str, int or pyproj.CRS, optional
        The coordinate system of files that name none, or only a local one; or "planar" for a drawing.

    Returns
    -------
    Raster

    See Also
    --------
    RasterEncoder : A raster's values at and around places.
    read_layer : Points, lines and polygons from a file.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "height.asc"
    >>> _ = path.write_text("ncols 2\\nnrows 1\\nxllcorner 14\\nyllcorner 35\\ncellsize 1\\n120 45\\n")
    >>> read_raster(path, crs="EPSG:4326")
    <Raster of 1 band: height>
    """
    paths = [path] if isinstance(path, str | PathLike) else list(path)
    if not paths:
        raise ValueError("path holds no file. Give a raster's path, or a list of them.")
    described = [pair for one in paths for pair in _describe(Path(one).expanduser(), read_crs(crs))]
    bands, sources = (list(column) for column in zip(*described, strict=True))
    if names is not None:
        if len(names := as_list(names)) != len(bands):
            raise ValueError(f"names holds {len(names)} names for {len(bands)} bands. Give one for each.")
        bands = [replace(band, name=str(name)) for band, name in zip(bands, names, strict=True)]
    if categorical is not None:
        known = [band.name for band in bands]
        chosen = known * categorical if isinstance(categorical, bool) else as_list(categorical)
        if unknown := [name for name in chosen if name not in known]:
            raise ValueError(
                f"categorical names {unknown[0]!r}, which is no band. {suggest(unknown[0], known)}"
            )
        bands = [replace(band, categorical=band.name in chosen) for band in bands]
    return Raster.of(bands, sources)


@contextmanager
def open_dataset(path: Path) -> Iterator[Any]:
    """A rasterio dataset, opened only as the format that the suffix names."""
    with needs_extra("raster", "Reading rasters"):
        import rasterio

    if not is_raster(path):
        raise ValueError(
            f"{path} is not a raster that geovane reads: {', '.join(DRIVERS)}. "
            "Convert it to a GeoTIFF, as gdal_translate does."
        )
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        with rasterio.open(path.absolute(), driver=DRIVERS[path.suffix.lower()]) as dataset:
            yield dataset
    except rasterio.errors.RasterioIOError as error:
        reason = str(error.__cause__ or error).rstrip(".")
        raise ValueError(
            f"Can't read {path} as a raster: {reason}. Is it cut short, damaged, or in another format than "
            "its suffix says?"
        ) from error


@contextmanager
def reopen(file: RasterFile) -> Iterator[Any]:
    """The dataset of a file that was described earlier."""
    with open_dataset(file.path) as dataset:
        if (dataset.transform[:6], *dataset.shape) != (
            file.grid.transform,
            file.grid.height,
            file.grid.width,
        ):
            raise ValueError(f"{file.path} has changed since it was opened. Call read_raster again.")
        yield dataset


def read_values(
    dataset: Any, sources: Sequence[BandSource], window: Window, at: np.ndarray | None = None
) -> np.ndarray:
    """A window of some bands as float64, with NaN for gaps: (bands, rows, columns), or (bands, len(at)).

    `at` picks pixels by their flat positions in the window.
    """

    def picked(pixels: np.ndarray) -> np.ndarray:
        return pixels if at is None else pixels.reshape(*pixels.shape[:-2], -1).take(at, axis=-1)

    if len({source.dtype for source in sources}) > 1:
        return np.concatenate([read_values(dataset, [source], window, at) for source in sources])
    stored = picked(dataset.read([source.index for source in sources], window=window.ranges))
    values = stored.astype(np.float64)
    for source, raw, band in zip(sources, stored, values, strict=True):
        if source.nodata is not None:
            np.copyto(band, np.nan, where=band == source.nodata)
        if raw.dtype.kind == "f":
            # Writers round the extremes of float32, their usual mark for a gap, in many ways.
            np.copyto(band, np.nan, where=np.abs(raw) > 3.4e38)
        if source.masked:
            band[picked(dataset.read_masks(source.index, window=window.ranges)) == 0] = np.nan
        if (source.scale, source.offset) != (1, 0):
            band *= source.scale
            band += source.offset
    return values


def colour_table(dataset: Any, index: int) -> dict[int, tuple[int, ...]]:
    """The red, green and blue of each value, if a band has a colour table."""
    if dataset.colorinterp[index - 1].name != "palette":
        return {}
    return {value: colour[:3] for value, colour in dataset.colormap(index).items()}


def _describe(path: Path, crs: str | None) -> list[tuple[Band, BandSource]]:
    # A file without a position gets an error here, in place of rasterio's warning.
    with warnings.catch_warnings(action="ignore", category=UserWarning), open_dataset(path) as dataset:
        _check_self_contained(path, dataset)
        if dataset.transform.is_identity:
            raise ValueError(f"{path} doesn't say where its cells lie. Georeference it first.")
        grid = Grid(_crs_of(dataset, path, crs), dataset.transform[:6], dataset.width, dataset.height)
        file = RasterFile(path.absolute(), grid, dataset.block_shapes[0])
        indexes = [
            i for i in dataset.indexes if dataset.colorinterp[i - 1].name != "alpha"
        ] or dataset.indexes
        described = []
        for index in indexes:
            source = _source(dataset, file, index)
            name = (dataset.descriptions[index - 1] or "").strip()
            if not name or dataset.descriptions.count(name) > 1:
                name = path.stem if len(indexes) == 1 else f"{path.stem}_{index}"
            categorical = (source.scale, source.offset) == (1, 0) and _holds_classes(dataset, index)
            described.append((Band(name, categorical, dataset.units[index - 1] or ""), source))
        return described


def _check_self_contained(path: Path, dataset: Any) -> None:
    """GDAL opens a raster's external mask and overviews with whatever driver their content suggests."""
    if "OVERVIEW_FILE" in map(str.upper, dataset.tags(ns="OVERVIEWS")):
        raise ValueError(f"{path} points at another file for its overviews. Copy it with gdal_translate.")
    sidecars = {f"{path.name}.{suffix}".lower() for suffix in ("msk", "ovr")}
    for sidecar in path.parent.iterdir():
        if sidecar.name.lower() in sidecars:
            with sidecar.open("rb") as file:
                if file.read(4) not in _TIFF_SIGNATURES:
                    raise ValueError(f"{sidecar} would be read with {path.name}, but is no TIFF. Remove it.")


def _crs_of(dataset: Any, path: Path, given: str | None) -> str:
    own = dataset.crs
    if given != PLANAR and own and (own.is_geographic or own.is_projected):
        given = read_crs(own.to_wkt())
    if given is None:
        raise ValueError(
            f"{path} names no CRS that places it on the Earth. Give it, as in crs='EPSG:3035', or 'planar'."
        )
    return given


def _source(dataset: Any, file: RasterFile, index: int) -> BandSource:
    dtype, nodata = dataset.dtypes[index - 1], dataset.nodatavals[index - 1]
    if dtype.startswith("complex"):
        raise ValueError(f"Band {index} of {file.path} holds complex numbers. Save their amplitude instead.")
    if nodata is not None and not abs(nodata) < 3.4e38:
        nodata = None  # NaN and the extremes are gaps in any case.
    elif nodata is not None and dtype == "float32":
        nodata = float(np.float32(nodata))
    masked = any(flag.name == "per_dataset" for flag in dataset.mask_flag_enums[index - 1])
    return BandSource(
        file, index, dtype, nodata, masked, dataset.scales[index - 1], dataset.offsets[index - 1]
    )


def _holds_classes(dataset: Any, index: int) -> bool:
    tags = dataset.tags(index)
    if tags.get("LAYER_TYPE") == "thematic":
        return True
    colours = np.array(list(dict.fromkeys(colour_table(dataset, index).values())), int)
    return len(colours) > 2 and bool(
        np.median(np.abs(np.diff(colours, axis=0)).max(axis=1)) > _LEGEND_CONTRAST
    )
