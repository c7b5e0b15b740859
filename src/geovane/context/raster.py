"""The values of rasters at places, around them and within shapes."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import shapely

from geovane._core.base import ClusterFit, GeoEncoder
from geovane._core.catalogue import saved
from geovane._core.earth.locations import Locations
from geovane._core.earth.units import label, several_metres
from geovane._core.errors import CountWarning, as_list, check_choice, check_state, warn
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.names import distinct_names
from geovane._core.typing import ColumnNames, CRSLike, Distances
from geovane._kernels.zonal import GREATEST, LEAST, SQUARES, SUM, WEIGHT
from geovane.context.base import LONGEST_RADIUS
from geovane.context.raster_sampling import Sampler
from geovane.context.raster_zones import Discs, Polygons, Zones, cells_of
from geovane.layers.binding import listed_layers
from geovane.layers.raster import Band, Raster, check_distinct

STATS = ("mean", "std", "min", "max")
MOST_CLASSES = 256
OFF_RASTER = "lay off a raster, or where it has no data.", "Their values of its bands are missing."
UNSEEN_CLASS = "lay on a class of a raster that fitting never met.", "It has no column of shares."
_SUMS_AT_ONCE = 2**22  # Running totals for a batch of rows.
_MODEL_RADII = (3, 10)  # In pixels.


@saved("raster-encoder")
class RasterEncoder(GeoEncoder):
    """Each band of a raster at a row, and its statistics within radii.

    The first columns, `{band}`, hold the pixel under a point, or the mean over a polygon. Then come
    `{band}_{stat}_{radius}m` for each radius, around the point or a point on the shape. If the fitted rows
    hold polygons, `{band}_{stat}` gives the other statistics over each row's own shape.

    A categorical band gives the code of its commonest class at the row, and in place of statistics the share
    of each class that fitting met, as `{band}_share_{code}` and `{band}_share_{code}_{radius}m`.

    A pixel counts by the part of it that a disc or polygon covers, and pixels without data don't count. A
    place off the raster gets NaN, and one warning counts such rows. Only the windows that the rows need are
    read, so the raster may be larger than memory.

    Parameters
    ----------
    raster : Raster
        From `read_raster`. A fitted encoder takes another with the same band names, through `set_params`.
    radius : distance or sequence of distances, default=()
        Metres on the ground, or text such as "1 km", whatever the raster's CRS.
    stats : str or sequence of {"mean", "std", "min", "max"}, default=("mean",)
        "std" is the standard deviation of the population. "min" and "max" take every pixel that is touched.
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    bands_ : tuple of Band
        The bands that were fitted.
    codes_ : dict of str to array
        The classes of each categorical band.
    radii_ : list of float
        The radii in metres.

    See Also
    --------
    read_raster : Open a file as a raster.
    NearbyEncoder : The same for points, lines and polygons.

    Examples
    --------
    >>> from geovane import read_raster
    >>> path = getfixture("tmp_path") / "height.asc"
    >>> _ = path.write_text("ncols 2\\nnrows 1\\nxllcorner 0\\nyllcorner 0\\ncellsize 100\\n120 40\\n")
    >>> encoder = RasterEncoder(read_raster(path, crs="planar"), radius=30, crs="planar")
    >>> encoder.set_output(transform="pandas").fit_transform([[50, 50], [100, 50]])
       height  height_mean_30
    0   120.0           120.0
    1    40.0            80.0
    """

    short_name = "raster"

    def __init__(
        self,
        raster: Raster,
        radius: Distances = (),
        stats: str | Sequence[str] = ("mean",),
        *,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.raster = raster
        self.radius = radius
        self.stats = stats
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    @classmethod
    def for_layers(cls, layers: Any, **common: Any) -> list[Self]:
        """What a model takes by default: an unfitted encoder for each raster among `layers`.

        Each gives the bands at the row, and their means within about 3 and 10 pixels. `common` holds
        `location`, `crs` and `n_jobs`.
        """
        rasters = [layer for layer in listed_layers(layers) if isinstance(layer, Raster)]
        check_distinct(name for raster in rasters for name in raster.names)
        return [cls(raster, radii_in_pixels(raster, _MODEL_RADII), **common) for raster in rasters]

    def _cluster_fit(self) -> ClusterFit | str:
        return ClusterFit.SAMPLE

    def _fit(self, rows: Rows, y: Any) -> None:
        self._check_raster(rows.locations)
        self.bands_, self.planar_ = self.raster.bands, self.raster.planar
        self.stats_ = [check_choice(stat, "stats", STATS) for stat in dict.fromkeys(as_list(self.stats))]
        radii = [] if self.radius is None else as_list(self.radius)
        self.radii_ = several_metres(radii, "radius", planar=self.planar_) if radii else []
        if not self.planar_ and max(self.radii_, default=0) > LONGEST_RADIUS:
            raise ValueError(f"radius may be at most {LONGEST_RADIUS / 1000:,.0f} km, not {self.radius!r}.")
        self.polygons_ = bool(len(_polygon_rows(rows.locations)))
        self.codes_ = dict(self._find_classes(rows.locations))

    def _transform(self, rows: Rows) -> np.ndarray:
        return self._values(rows.locations)

    def _values(self, locations: Locations) -> np.ndarray:
        self._check_raster(locations)
        position = {key: at for at, key in enumerate(self._columns())}
        out = allocate((len(locations), len(position)), "Work in batches of rows, or select fewer bands.")
        off_raster, unseen = np.zeros((2, len(locations)), bool)
        for bands, sampler in self._samplers(self.bands_):
            for part, key, values in self._measure(bands, sampler, locations):
                if key in position:
                    out[part, position[key]] = values
            at_rows = {band.name: out[:, position[band.name, None, None]] for band in bands}
            off_raster |= np.all([np.isnan(values) for values in at_rows.values()], axis=0)
            for name in at_rows.keys() & self.codes_.keys():
                known = np.isin(at_rows[name], self.codes_[name].astype(np.float32))
                _check_classes(name, np.unique(at_rows[name][~known]))
                unseen |= ~known & ~np.isnan(at_rows[name])
        for counted, problem in (off_raster, OFF_RASTER), (unseen, UNSEEN_CLASS):
            if count := int(counted.sum()):
                warn(CountWarning(count, *problem))
        return out

    def _measure(
        self, bands: list[Band], sampler: Sampler, locations: Locations
    ) -> Iterator[tuple[Any, tuple[Hashable, ...], np.ndarray]]:
        """Some rows, a key as in `_columns`, and the values there. Later ones overwrite earlier ones."""
        grid, classes = sampler.sources[0].file.grid, [self.codes_.get(band.name) for band in bands]
        cells, extremes = cells_of(locations, grid), bool({"min", "max"} & set(self.stats_))

        def batches(chosen: np.ndarray, parts_to_a_row: float) -> list[np.ndarray]:
            """Rows that lie together, as many at a time as the totals have room for."""
            if not len(chosen):
                return []
            sums = int(
                len(chosen) * parts_to_a_row * sum(5 if one is None else 1 + len(one) for one in classes)
            )
            if sums > _SUMS_AT_ONCE:
                columns, rows = np.nan_to_num(cells[chosen]).astype(np.int64).T
                chosen = chosen[np.argsort(sampler.tile_numbers(rows, columns))]
            return np.array_split(chosen, min(1 + sums // _SUMS_AT_ONCE, len(chosen)))

        pixels = np.full((len(bands), len(cells)), np.nan) if self.radii_ else sampler.values_at(cells)
        tiles = sampler.tiles_met(2 * max(self.radii_, default=0) / grid.cell)
        for part in batches(np.arange(len(cells) * bool(self.radii_)), len(self.radii_) * tiles):
            discs = Discs(grid, cells[part], self.radii_)
            totals, pixels[:, part] = sampler.statistics(discs, classes, extremes)
            for band, codes, total in zip(bands, classes, totals, strict=True):
                for ring, radius in enumerate(self.radii_):
                    for stat, values in _of_totals(total[:, ring], codes):
                        yield part, (band.name, stat, radius), values
        for band, codes, values in zip(bands, classes, pixels, strict=True):
            yield slice(None), (band.name, None, None), values
            if codes is not None or self.polygons_:
                for stat, own in _of_one_pixel(values, codes):
                    yield slice(None), (band.name, stat, None), own
        for part in batches(_polygon_rows(locations), 1):
            totals, _ = sampler.statistics(Polygons(grid, locations.take(part)), classes, extremes)
            for band, codes, total in zip(bands, classes, totals, strict=True):
                covered = total[:, 0, WEIGHT] > 0  # A sliver that covers nothing keeps its point's value.
                for stat, values in _of_totals(total[covered, 0], codes):
                    yield part[covered], (band.name, None if stat in ("mean", "mode") else stat, None), values

    def _find_classes(self, locations: Locations) -> Iterator[tuple[str, np.ndarray]]:
        """The codes that each categorical band has at and around the rows."""
        for bands, sampler in self._samplers([band for band in self.bands_ if band.categorical]):
            grid, zones = sampler.sources[0].file.grid, list[Zones]()
            cells = cells_of(locations, grid)
            if self.radii_:
                zones.append(Discs(grid, cells, self.radii_))
            if self.polygons_:
                zones.append(Polygons(grid, locations.take(_polygon_rows(locations))))
            found: list[Any] = [
                sampler.values_at(cells),
                *(sampler.distinct_values(z, MOST_CLASSES + 1) for z in zones),
            ]
            for at, band in enumerate(bands):
                yield (
                    band.name,
                    _check_classes(band.name, np.unique(np.concatenate([one[at] for one in found]))),
                )

    def _samplers(self, bands: Sequence[Band]) -> Iterator[tuple[list[Band], Sampler]]:
        """The bands of each file, and what reads them."""
        if not bands:
            return
        sources = Raster(tuple(bands), self.planar_).reading_from([self.raster]).sources()
        for file in dict.fromkeys(source.file for source in sources):
            own = [at for at, source in enumerate(sources) if source.file == file]
            yield [bands[at] for at in own], Sampler([sources[at] for at in own], self.n_jobs)

    def _columns(self) -> list[tuple[Any, Any, Any]]:
        """Each column's band, statistic and radius. None stands for the value, and for the row itself."""
        columns: list[tuple[Any, Any, Any]] = [(band.name, None, None) for band in self.bands_]
        for radius in None, *self.radii_:
            stats = self.stats_ if radius else [s for s in self.stats_ if self.polygons_ and s != "mean"]
            for band in self.bands_:
                own = map(_share, self.codes_[band.name]) if band.categorical else stats
                columns += [(band.name, stat, radius) for stat in own]
        return columns

    def _feature_names(self) -> list[str]:
        parts = ([band, stat, r and label(r, planar=self.planar_)] for band, stat, r in self._columns())
        return distinct_names((), ["_".join(filter(None, one)) for one in parts])

    def _check_raster(self, locations: Locations) -> None:
        if not isinstance(self.raster, Raster):
            raise TypeError(
                f"raster must be a Raster, not {type(self.raster).__name__}. Use read_raster(path)."
            )
        if self.raster.planar != locations.planar:
            raise ValueError(
                "One of the raster and the locations is planar, and the other is on the Earth. "
                "Give both a CRS, or neither."
            )

    def _check_state(self) -> None:
        categorical = {band.name for band in self.bands_ if band.categorical}
        sound = all(0 < radius < np.inf for radius in self.radii_) and self.codes_.keys() == categorical
        check_state(sound, "a raster encoder")


def radii_in_pixels(raster: Raster, pixels: Sequence[float]) -> list[float]:
    """Round distances of about so many of a raster's pixels."""
    radii = (float(f"{count * raster.grid.cell:.2g}") for count in pixels)
    return [radius for radius in radii if raster.planar or radius <= LONGEST_RADIUS]


def _polygon_rows(locations: Locations) -> np.ndarray:
    if locations.xy is not None:
        return np.empty(0, np.int64)
    return np.flatnonzero(shapely.get_dimensions(locations.geometries) == 2)


def _share(code: float) -> str:
    return f"share_{code:.0f}"


def _check_classes(name: str, values: np.ndarray) -> np.ndarray:
    """Distinct values without NaN, once they are known to be codes of classes."""
    codes = values[~np.isnan(values)]
    if len(fractions := codes[codes % 1 != 0]):
        raise ValueError(
            f"The band {name!r} is taken for classes, but holds amounts such as {fractions[0]:g}."
        )
    if len(codes) > MOST_CLASSES:
        raise ValueError(
            f"The band {name!r} holds more than {MOST_CLASSES} classes, which is the limit. If they are "
            "amounts, leave it out of read_raster's categorical."
        )
    return codes


def _of_one_pixel(values: np.ndarray, codes: np.ndarray | None) -> Iterator[tuple[str, np.ndarray]]:
    zero = values * 0  # NaN stays NaN.
    if codes is None:
        yield from {"std": zero, "min": values, "max": values}.items()
    else:
        yield from ((_share(code), zero + (values == code)) for code in codes)


def _of_totals(totals: np.ndarray, codes: np.ndarray | None) -> Iterator[tuple[str, np.ndarray]]:
    weight = np.where(totals[:, WEIGHT] > 0, totals[:, WEIGHT], np.nan)
    if codes is None:
        mean = totals[:, SUM] / weight
        variance = totals[:, SQUARES] / weight - mean**2
        yield "mean", mean
        yield "std", np.sqrt(np.where(variance < 1e-12 * mean**2, 0, variance))  # Below that, it is rounding.
        for stat, at in ("min", LEAST), ("max", GREATEST):
            yield stat, np.where(np.isfinite(totals[:, at] + weight), totals[:, at], mean)
    elif len(codes):
        yield "mode", codes[totals[:, 1:].argmax(axis=1)]
        yield from zip(map(_share, codes), totals[:, 1:].T / weight, strict=True)
