"""Bands of pixels with names: terrain, climate, imagery or classes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Self

from geovane._core.catalogue import saved
from geovane._core.earth.crs import PLANAR
from geovane._core.errors import as_list, check_state, suggest
from geovane.layers.raster_grid import Grid


@saved("raster-band")
@dataclass(frozen=True)
class Band:
    """What a band's values mean. `unit` is empty if its file names none."""

    name: str
    categorical: bool = False
    unit: str = ""


@dataclass(frozen=True)
class RasterFile:
    """A file, its grid, and the rows and columns of the blocks in which it is stored."""

    path: Path
    grid: Grid
    block: tuple[int, int]


@dataclass(frozen=True)
class BandSource:
    """Where a band's pixels are, and how stored numbers become values."""

    file: RasterFile
    index: int  # From 1, as GDAL counts.
    dtype: str
    nodata: float | None
    masked: bool  # Whether a mask or an alpha band marks its gaps.
    scale: float
    offset: float


@saved("raster")
@dataclass(frozen=True, eq=False, repr=False)
class Raster:
    """Named bands in one or more files, each file on its own grid. `read_raster` makes one.

    It holds no pixels: an encoder reads the windows that its rows need. A saved model keeps the bands' names
    but no path, so it is given its rasters again, as in `load(path, layers=[raster])`. They are matched by
    band name, and may be of another year or region.

    Attributes
    ----------
    names : tuple of str
        The bands' names, in order.
    categorical : tuple of str
        The names of those that hold classes.
    grid : Grid
        The `crs`, `transform`, `width` and `height` of the file with the finest cells.

    See Also
    --------
    read_raster : Open a file as a raster.
    RasterEncoder : Its values at and around places.
    Layer : Points, lines and polygons.
    """

    bands: tuple[Band, ...]
    planar: bool
    # By band name. It is no field, so `save` leaves it out, while pickling for a worker keeps it.
    _sources: ClassVar[Mapping[str, BandSource]] = MappingProxyType({})

    def __post_init__(self) -> None:
        check_state(0 < len(set(self.names)) == len(self.bands), "a raster")

    @classmethod
    def of(cls, bands: Sequence[Band], sources: Sequence[BandSource]) -> Self:
        """A raster of bands and their sources."""
        check_distinct(band.name for band in bands)
        raster = cls(tuple(bands), sources[0].file.grid.crs == PLANAR)
        vars(raster)["_sources"] = dict(zip(raster.names, sources, strict=True))
        return raster

    def __repr__(self) -> str:
        names = [f"{band.name} (classes)" if band.categorical else band.name for band in self.bands]
        shown = ", ".join(names[:12]) + ", ..." * (len(names) > 12)
        return f"<Raster of {len(names):,} band{'s' * (len(names) != 1)}: {shown}>"

    def __sklearn_clone__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(band.name for band in self.bands)

    @property
    def categorical(self) -> tuple[str, ...]:
        return tuple(band.name for band in self.bands if band.categorical)

    @property
    def grid(self) -> Grid:
        return min((file.grid for file in self.files), key=lambda grid: grid.cell)

    @property
    def files(self) -> list[RasterFile]:
        return list(dict.fromkeys(source.file for source in self.sources()))

    def select(self, *names: str | Iterable[str]) -> Self:
        """A raster with just these bands, in this order."""
        bands = dict(zip(self.names, self.bands, strict=True))
        chosen = list(dict.fromkeys(name for given in names for name in as_list(given)))
        if not chosen:
            raise ValueError("Name at least one band to select.")
        for name in chosen:
            if name not in bands:
                raise ValueError(f"The raster has no band {name!r}. {suggest(name, bands)}")
        return replace(self, bands=tuple(bands[name] for name in chosen)).reading_from([self])

    def reading_from(self, rasters: Sequence["Raster"]) -> Self:
        """These bands, with the pixels of their namesakes in other rasters.

        One that is missing or mismatched is an error only on use, since a model may be about to be refitted.
        """
        counts = Counter(name for raster in rasters for name in raster.names)
        offered = {band.name: (band, raster) for raster in rasters for band in raster.bands}
        sources, faults = {}, []
        for band in self.bands:
            if band.name not in offered:
                continue
            other, raster = offered[band.name]
            if not (source := raster._sources.get(band.name)):
                faults += vars(raster).get("_faults", [])
            elif counts[band.name] > 1:
                faults.append(f"{band.name!r} is in several of the rasters")
            elif raster.planar != self.planar:
                faults.append(
                    f"{band.name!r} was {'planar' if self.planar else 'on the Earth'}, and now is not"
                )
            elif fault := _mismatch(band, other, source):
                faults.append(fault)
            else:
                sources[band.name] = source
        if offered and (missing := [name for name in self.names if name not in offered]):
            faults.append(
                f"{_listed(missing)} {'is' if len(missing) == 1 else 'are'} missing from those given, which "
                f"hold {_listed(list(offered))}. Rename bands with read_raster(path, names=[...])"
            )
        bound = replace(self)
        vars(bound).update(_sources=sources, _faults=list(dict.fromkeys(faults)))
        return bound

    def sources(self) -> list[BandSource]:
        """Each band's source, or an error that names the bands that have none."""
        if not (lacking := [name for name in self.names if name not in self._sources]):
            return [self._sources[name] for name in self.names]
        if faults := vars(self).get("_faults"):
            raise ValueError(f"The rasters don't match the model's bands: {'; '.join(faults)}.")
        raise ValueError(
            f"The model needs the raster bands {_listed(lacking)}, and a saved file holds no pixels or "
            "paths. Give the rasters again, as in geovane.load(path, layers=[raster])."
        )


def check_distinct(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"Several bands are called {_listed(repeated)}, and bands are matched by name. Give each its "
            "own, as in read_raster(path, names=[...])."
        )


def _mismatch(fitted: Band, given: Band, source: BandSource) -> str | None:
    # Few files say that they hold classes, so a band that says nothing is taken for what was fitted.
    if given.categorical and not fitted.categorical:
        return f"{fitted.name!r} held amounts, and now holds classes"
    if fitted.categorical and (source.scale, source.offset) != (1, 0):
        return f"{fitted.name!r} held classes, and now holds scaled amounts"
    if fitted.unit and given.unit and _spelling(fitted.unit) != _spelling(given.unit):
        return f"{fitted.name!r} was in {fitted.unit!r}, and now is in {given.unit!r}"
    return None


def _spelling(unit: str) -> str:
    unit = unit.casefold()
    return "m" if unit in ("metre", "metres", "meter", "meters") else unit


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:30])) + ", ..." * (len(names) > 30)
