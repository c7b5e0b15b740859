"""Deciding where reference points and tiles go."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from geovane._core.arrays import sample
from geovane._core.earth.crs import PLANAR, WGS84, is_geographic, reproject
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations, Pair
from geovane._core.earth.outlines import Outlines
from geovane._core.errors import GeovaneWarning, warn
from geovane._core.inputs.reader import LocationReader, Rows
from geovane._kernels.earth import MEAN_RADIUS
from geovane.layers.chunks import map_outlines
from geovane.layers.extent import four_sides
from geovane.shapes.references import MAX_COLUMNS, MAX_LISTED, Grid, PointList, to_map
from geovane.shapes.space import DRAWING, coordinates, follow_edges

MAX_CENTRES = 4096
# This far from its centre, a flat map squeezes a grid by a tenth.
_WIDE = 5_000_000.0
# The ground that each point of a hexagonal lattice stands for, in squared steps.
_HEXAGON = math.sqrt(0.75)
_GLOBE_AREA = 4 * math.pi * MEAN_RADIUS**2

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Extent:
    """The box to cover, on the map of `frame` turned by `turn` degrees, and the user's region if any."""

    frame: LocalFrame
    turn: float
    box: Box
    wide: bool = False
    region: Box | None = None
    crs: str = PLANAR  # Of the region.

    @classmethod
    def of(cls, region: Any, crs: str | None, rows: Rows, n_jobs: int | None) -> "Extent":
        """The region, in `crs` or else in the rows' own; or without one, the box around the rows."""
        if region is None:
            return cls._of_rows(rows, n_jobs)
        if crs is None:
            _check_region_units(region, rows)
        return cls.of_region(region, crs or rows.locations.crs)

    @classmethod
    def of_region(cls, region: Any, crs: str) -> "Extent":
        """A map along the region's own axes, so that a grid starts in its corner and follows its sides."""
        west, south, east, north = box = _checked_region(region, crs)
        if crs == PLANAR:
            return cls(DRAWING, 0.0, box, region=box)
        x, y = np.meshgrid(np.linspace(west, east, 33), np.linspace(south, north, 33))
        lon, lat = reproject(x.ravel(), y.ravel(), crs, WGS84)
        if not np.isfinite(lon + lat).all():
            raise ValueError(f"region={region!r} reaches off the Earth in {crs:.40}. Is it in that CRS?")
        middle = len(lon) // 2
        frame = LocalFrame(float(lon[middle]), float(lat[middle]), False)
        points = frame.space(lon, lat)
        dx, dy, _ = points[:, middle + 1] - points[:, middle - 1]
        turn = math.degrees(math.atan2(dy, dx))
        return cls._around(frame, turn, to_map(frame, turn, points), region=box, crs=crs)

    @classmethod
    def _of_rows(cls, rows: Rows, n_jobs: int | None) -> "Extent":
        locations = rows.locations
        if locations.planar:
            return cls._around(DRAWING, 0.0, locations.bounds.reshape(-1, 2).T)
        with np.errstate(invalid="ignore"):  # A shape off the Earth is refused by its row, just below.
            frame = LocalFrame.around(locations.take(sample(len(locations), 2048)))

        def corners(outlines: Outlines, _: slice) -> np.ndarray:
            xy = frame.plane(*follow_edges(outlines, locations.crs, longest=10_000)[1:], 1)
            return np.column_stack([xy.min(axis=1), xy.max(axis=1)])

        return cls._around(frame, 0.0, np.hstack(map_outlines(corners, rows, n_jobs)))

    @classmethod
    def _around(cls, frame: LocalFrame, turn: float, xy: np.ndarray, **region: Any) -> "Extent":
        west, south, east, north = (float(extreme(axis)) for extreme in (np.min, np.max) for axis in xy)
        wide = not frame.planar and max(-west, -south, east, north) > _WIDE
        return cls(frame, turn, (west, south, east, north), wide, **region)

    @property
    def sides(self) -> tuple[float, float]:
        return self.box[2] - self.box[0], self.box[3] - self.box[1]

    def warn_of_outliers(self, rows: Rows) -> None:
        """A default grid that reaches a few far rows gives all the others much the same features."""
        if self.region is not None or len(rows) < 100:
            return
        some = rows.locations.take(sample(len(rows), 2048))
        west, south, east, north = some.bounds.T
        corners = np.append(west, east), np.append(south, north)
        if not some.planar:
            corners = reproject(*corners, some.crs, WGS84)
        with np.errstate(invalid="ignore"):  # A box's corner may be off the Earth.
            low, high = np.nanquantile(self.frame.plane(*corners, 1), [0.01, 0.99], axis=1)
        if (core := (high - low).max()) < max(self.sides) / 20:
            warn(
                GeovaneWarning(
                    f"Nearly all rows lie in {core / max(self.sides):.1%} of the data's width, so the "
                    "default grid is too coarse to tell them apart. Check the few far rows, or give region=."
                )
            )

    def step_for(self, count: int, *, cells: bool = False, hexagonal: bool = False) -> float:
        """The step that puts about `count` points or cells on the box, and divides its longer side."""
        short, long = sorted(self.sides)
        if long < 1e-6 * (not self.frame.planar) or long == 0:
            return 1.0 if self.frame.planar else 100.0
        ratio, count = short / long, round(count * (_HEXAGON if hexagonal else 1))
        if cells:
            return long / min(count, round(math.sqrt(count / max(ratio, 1e-9))))
        # The root of (steps + 1)(ratio × steps + 1) = count, in the form that allows a ratio of 0.
        steps = 2 * (count - 1) / (1 + ratio + math.sqrt((1 + ratio) ** 2 + 4 * ratio * (count - 1)))
        return long / max(1, round(steps))

    def grid(
        self, step: float, *, center: bool = False, tiles: bool = False, hexagonal: bool = False
    ) -> Grid:
        """Points from the box's corner, or at the centres of cells. A region ends as in geo-encodings."""
        offset = 0.5 if center or tiles else 0.0
        steps = step, step * _HEXAGON if hexagonal else step
        if self.region is None:
            counts = [side / one + 1 - 1e-7 - 2 * offset for side, one in zip(self.sides, steps, strict=True)]
        else:
            shift, slack = (0, -0.1) if tiles else (offset, 0.1)
            counts = [
                ((high + one * slack) - (low + one * shift)) / one
                for low, high, one in zip(self.box[:2], self.box[2:], steps, strict=True)
            ]
        width, height = np.maximum(np.ceil(counts), 1).tolist()
        check_count(width * height, MAX_COLUMNS, step)
        corner = (self.box[0] + offset * steps[0], self.box[1] + offset * steps[1])
        farthest = max(*map(abs, corner), corner[0] + width * step - step, corner[1] + height * step - step)
        if not self.frame.planar and farthest > 2 * _WIDE:
            raise ValueError(
                f"A resolution of {step:,.0f} m is too coarse for a grid on the Earth. Lower it."
            )
        return Grid(self.frame, self.turn, *corner, step, int(width), int(height), hexagonal)

    def sphere(self, step: float | None, count: int) -> tuple[PointList, float]:
        """A Fibonacci lattice over the globe, or over the region, and its step."""
        if self.frame.planar:
            raise ValueError("references='sphere' needs places on the Earth. Pass their crs=, or use 'hex'.")
        if step is None:
            share = max(self._in_region(*_fibonacci(20_000)).mean(), count / MAX_LISTED)
            total = round(count / share)
            step = math.sqrt(_GLOBE_AREA / total / _HEXAGON)
        else:
            check_count(_GLOBE_AREA / _HEXAGON / step / step, MAX_LISTED, step)
            total = max(1, round(_GLOBE_AREA / _HEXAGON / step / step))
        lon, lat = _fibonacci(total)
        kept = self._in_region(lon, lat)
        if not kept.any():
            raise ValueError(
                f"No point of a lattice {step:,.0f} m apart is in the region. Use references='hex'."
            )
        return PointList(self.frame, self.frame.space(lon[kept], lat[kept])), step

    def _in_region(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        if self.region is None:
            return np.ones(len(lon), bool)
        west, south, east, north = self.region
        x, y = reproject(lon, lat, WGS84, self.crs)
        if is_geographic(self.crs):
            x = west + (x - west) % 360
        return (west <= x) & (x <= east) & (south <= y) & (y <= north)


def centres(frame: LocalFrame, places: Pair, step: float | None, count: int) -> PointList:
    """k-means centres: `count` of them, or one for each square of side `step` that holds a place."""
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    points = frame.space(*places)
    # Rounding merges near twins, and gives the same clusters for the same places from another CRS.
    points = points.round(9 - math.ceil(math.log10(np.abs(points).max() or 1)) if frame.planar else 3)
    if step is not None:
        count = np.unique(np.floor(to_map(frame, 0.0, points) / step), axis=1).shape[1]
    count = min(count, np.unique(points, axis=1).shape[1])
    if count > MAX_CENTRES:
        raise ValueError(
            f"This asks for {count:,} k-means centres; the limit is {MAX_CENTRES:,}. Use fewer, or a grid."
        )
    with threadpool_limits(1):  # The order of a sum, and so its rounding, would follow the thread count.
        found = KMeans(count, n_init=1, max_iter=30, random_state=0).fit(points.T).cluster_centers_
    return PointList(frame, frame.space(*coordinates(frame, found.T, WGS84)))


def given_points(references: Any, crs: str) -> PointList:
    """The user's own points, which are in `crs` unless they bring one."""
    if isinstance(references, shapely.Geometry):
        references = shapely.get_parts(references)
    _, rows = LocationReader.fit(references, crs=crs, quiet=True)
    bounds = rows.locations.bounds
    faulty = ~rows.present
    faulty[rows.present] = (bounds[:, :2] != bounds[:, 2:]).any(axis=1)
    if faulty.any():
        raise ValueError(
            f"Reference {np.argmax(faulty)} is not a point. Drop it, or give a point in its place."
        )
    if not 0 < len(rows) <= MAX_LISTED:
        raise ValueError(f"references must hold from 1 to {MAX_LISTED:,} points, not {len(rows):,}.")
    places = Locations(rows.locations.crs, xy=(bounds[:, 0].copy(), bounds[:, 1].copy()))
    frame = DRAWING if places.planar else LocalFrame.around(places)
    return PointList(frame, frame.space(*places.points))


def spacing(references: PointList) -> float | None:
    """The median distance from a point to the next, or None if they are all in one place."""
    from scipy.spatial import KDTree

    distinct = np.unique(references.points.T, axis=0)
    if len(distinct) < 2:
        return None
    chords = KDTree(distinct).query(distinct[sample(len(distinct), 10_000)], k=2)[0][:, 1]
    return float(np.median(references.frame.ground(chords)))


def _check_region_units(region: Any, rows: Rows) -> None:
    """Refuse a region that must be degrees, where the data's projection would read it as a far-off speck."""
    locations = rows.locations
    if locations.planar or is_geographic(locations.crs):
        return
    if max(map(abs, _checked_region(region, locations.crs))) > 360:
        return
    bounds = locations.bounds
    if np.maximum(bounds[:, :2], -bounds[:, 2:]).max(axis=1).min() > 10_000:
        raise ValueError(
            f"region={region!r} is far from every row in the data's CRS, {locations.crs:.40}. "
            "If it is in degrees, pass crs='EPSG:4326'."
        )


def check_count(count: float, most: int, step: float) -> None:
    if not count <= most:
        raise ValueError(
            f"A resolution of {step:.6g} gives {count:,.0f} points; the limit is {most:,}. "
            "Raise the resolution, which is in metres for data with a CRS, or give a smaller region."
        )


def _fibonacci(count: int) -> Pair:
    index = np.arange(count)
    return index * (180 * (3 - math.sqrt(5))) % 360 - 180, np.degrees(np.arcsin((2 * index + 1) / count - 1))


def _checked_region(region: Any, crs: str) -> Box:
    west, south, east, north = four_sides(region, "region")
    if not (-1e15 < west < east < 1e15 and -1e15 < south < north < 1e15):
        raise ValueError(
            f"region={region!r} must be finite and run from west, south to east, north."
            + (
                " Across the antimeridian, count on past 180, as in (170, -20, 190, -10)."
                * is_geographic(crs)
            )
        )
    if is_geographic(crs) and (max(-south, north) > 90 + 1e-9 or max(-west, east, east - west) > 360 + 1e-9):
        raise ValueError(
            f"region={region!r} is not in degrees, as its CRS is. Pass the region's CRS as crs=."
        )
    return west, south, east, north
