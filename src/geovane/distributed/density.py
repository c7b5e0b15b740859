"""Densities by tile: each tile's rows are counted against its own and a halo from the tiles around it."""

from collections import Counter
from functools import partial

import numpy as np

from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.point_cloud import PointCloud
from geovane._core.earth.point_tree import GAUSSIAN_REACH, PointTree
from geovane._core.memory import allocate
from geovane.distributed.held import TOO_LARGE, Held
from geovane.distributed.places import Places
from geovane.distributed.tasks import Later, compute, later
from geovane.distributed.tiles import Answer, Cut, Tile, Tiles, gaps, sample_size, tile_rows, with_slack
from geovane.points.density import DensityEncoder

# Counts add up, so a radius that takes in many tiles meets them a few at a time.
_HALOS_AT_ONCE = 8


class HeldPoints(Held):
    """A density's fitted points, by tile."""

    _passed_on = ("tree", "xyz")

    def __init__(self, places: Places, frame: LocalFrame) -> None:
        super().__init__()
        self.frame, self.tiles, self._rows = frame, _tiles(places, frame), len(places)

    def _collect(self) -> PointCloud:
        xyz = allocate((3, self._rows), TOO_LARGE, np.float64)
        answers = self.tiles.by_partition([later(_points, tile) for tile in self.tiles.parts], 3)
        return PointCloud(
            self.frame, np.concatenate([some.T for some, _ in compute(answers)], axis=1, out=xyz)
        )


def densities(encoder: DensityEncoder, places: Places | None) -> list[Later]:
    """An `Answer` for each partition of `places`, or else of the fitted rows."""
    fitted = encoder.points_.tiles  # type: ignore[attr-defined]
    asking = fitted if places is None else _tiles(places, fitted.frame)
    reach = with_slack(max(encoder.radii_) * (GAUSSIAN_REACH if encoder.kernel_ == "gaussian" else 1))
    count = partial(_count, encoder.kernel_, encoder.radii_, fitted.frame, places is None)
    answers = []
    for number, (tile, box) in enumerate(zip(asking.parts, asking.boxes, strict=True)):
        near = [
            at
            for at in np.flatnonzero(gaps(fitted.boxes, box) <= reach)
            if places is not None or at != number
        ]
        halos = [later(_halo, box[0] - reach, box[1] + reach, fitted.parts[at]) for at in near]
        sums = [
            later(count, tile, places is None and not start, *halos[start : start + _HALOS_AT_ONCE])
            for start in range(0, max(1, len(halos)), _HALOS_AT_ONCE)
        ]
        answers.append(later(_total, *sums))
    return asking.by_partition(answers, len(encoder.radii_))


def _tiles(places: Places, frame: LocalFrame) -> Tiles:
    size = tile_rows(len(places))
    xyz = frame.space(*places.sample(sample_size(len(places) / size)).points)
    weights = np.full(xyz.shape[1], len(places) / size / max(1, xyz.shape[1]))
    return Tiles.of(places, frame, Cut.of(xyz, weights), size, points=False)


def _points(tile: Tile) -> Answer:
    return tile.coordinates.T, Counter()


def _halo(low: np.ndarray, high: np.ndarray, tile: Tile) -> np.ndarray:
    xyz = tile.coordinates
    return xyz.compress(((xyz >= low[:, None]) & (xyz <= high[:, None])).all(axis=0), axis=1)


def _count(
    kernel: str,
    radii: list[float],
    frame: LocalFrame,
    are_fitted: bool,
    tile: Tile,
    with_own: bool,
    *halos: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The tile's densities among the halos and, if `with_own`, itself; and which rows lie on a fitted one."""
    encoder, own = DensityEncoder(), PointCloud(frame, tile.coordinates)
    encoder.kernel_, encoder.radii_ = kernel, radii
    queries: PointTree = own.tree(None)
    encoder.points_ = PointCloud(frame, np.hstack([np.empty((3, 0)), *halos]))
    sums = encoder._densities(queries, own=0).astype(np.float64)
    on_fitted = np.ones(len(queries), bool) if are_fitted else encoder._on_fitted(queries)
    if with_own:
        encoder.points_ = own
        sums += encoder._densities(queries, own=0)
    return sums, on_fitted


def _total(*counted: tuple[np.ndarray, np.ndarray]) -> Answer:
    sums, on_fitted = zip(*counted, strict=True)
    return np.maximum(sum(sums) - np.any(on_fitted, axis=0)[:, None], 0).astype(np.float32), Counter()
