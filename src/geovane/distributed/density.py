"""Densities by tile: each tile's rows are counted against its own and a halo from the tiles around it."""

from collections import Counter
from functools import partial
from operator import attrgetter

import numpy as np

from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.point_cloud import PointCloud
from geovane._core.earth.point_tree import GAUSSIAN_REACH
from geovane._core.memory import allocate
from geovane.distributed.held import TOO_LARGE, Held
from geovane.distributed.places import FIT_SAMPLE, Located, Places
from geovane.distributed.tasks import Later, compute, later
from geovane.distributed.tiles import Answer, Cut, Tile, Tiles, gaps, sample_size, tile_rows, with_slack
from geovane.distributed.training import HeldTraining
from geovane.points.density import RadiusCounter, without_own
from geovane.validation.points import ObservedPoints
from geovane.validation.viewpoint import NEW, Viewpoint

# Counts add up, so a radius that takes in many tiles meets them a few at a time.
_HALOS_AT_ONCE = 8


class HeldPoints(Held):
    """The observations' points, by tile. With groups, each point's is its fourth coordinate."""

    _passed_on = ("cloud", "observations", "groups", "times")

    def __init__(self, training: HeldTraining) -> None:
        super().__init__()
        self.places, self.grouped = training.observed, training.groups is not None
        groups = (
            [later(attrgetter("rows.group"), piece) for piece in training.pieces] if self.grouped else None
        )
        self.tiles = _tiles(self.places, LocalFrame.around(self.places.sample(FIT_SAMPLE)), groups)

    def _collect(self) -> ObservedPoints:
        points = allocate((3 + self.grouped, len(self.places)), TOO_LARGE, np.float64)
        answers = self.tiles.by_partition([later(_points, tile) for tile in self.tiles.parts], len(points))
        np.concatenate([some.T for some, _ in compute(answers)], axis=1, out=points)
        return _observed(self.tiles.frame, points)


def densities(counter: RadiusCounter, points: HeldPoints, places: Places, views: list[Later]) -> list[Later]:
    """An `Answer` for each partition of `places`."""
    fitted, same = points.tiles, places is points.places
    groups = [later(attrgetter("group"), view) for view in views] if points.grouped else None
    asking = fitted if same else _tiles(places, fitted.frame, groups)
    reach = with_slack(max(counter.radii) * (GAUSSIAN_REACH if counter.smooth else 1))
    count, answers = partial(_count, counter, fitted.frame), []
    for number, (tile, box) in enumerate(zip(asking.parts, asking.boxes, strict=True)):
        near = [at for at in np.flatnonzero(gaps(fitted.boxes, box) <= reach) if not same or at != number]
        halos = [later(_halo, box[0] - reach, box[1] + reach, fitted.parts[at]) for at in near]
        sums = [
            later(count, tile, same and not start, *halos[start : start + _HALOS_AT_ONCE])
            for start in range(0, max(1, len(halos)), _HALOS_AT_ONCE)
        ]
        answers.append(later(_total, *sums))
    each = zip(asking.by_partition(answers, len(counter.radii)), places.parts, views, strict=True)
    return [later(_without_own, *some) for some in each]


def _tiles(places: Places, frame: LocalFrame, groups: list[Later] | None) -> Tiles:
    size = tile_rows(len(places))
    xyz = frame.space(*places.sample(sample_size(len(places) / size)).points)
    weights = np.full(xyz.shape[1], len(places) / size / max(1, xyz.shape[1]))
    return Tiles.of(places, frame, Cut.of(xyz, weights), size, points=False, labels=groups)


def _observed(frame: LocalFrame, points: np.ndarray) -> ObservedPoints:
    groups = points[3].astype(np.int32) if len(points) > 3 else None
    return ObservedPoints(PointCloud(frame, points[:3]), np.full(points.shape[1], NEW, np.int32), groups)


def _points(tile: Tile) -> Answer:
    return tile.coordinates.T, Counter()


def _halo(low: np.ndarray, high: np.ndarray, tile: Tile) -> np.ndarray:
    xyz = tile.coordinates[:3]
    return tile.coordinates.compress(((xyz >= low[:, None]) & (xyz <= high[:, None])).all(axis=0), axis=1)


def _count(
    counter: RadiusCounter, frame: LocalFrame, tile: Tile, with_own: bool, *halos: np.ndarray
) -> np.ndarray:
    """The tile's sums among the halos and, if `with_own`, itself."""
    own, around = (
        _observed(frame, some) for some in (tile.coordinates, np.hstack([tile.coordinates[:, :0], *halos]))
    )
    view = Viewpoint(own.observations, own.observations, own.observations, 0, own.groups)
    queries = own.cloud.tree(None) if own.groups is None else own.cloud.xyz
    return counter.sums(around, queries, view) + (counter.sums(own, queries, view) if with_own else 0)


def _total(*sums: np.ndarray) -> Answer:
    return np.sum(sums, axis=0), Counter()


def _without_own(answer: Answer, part: Located, view: Viewpoint) -> Answer:
    return without_own(answer[0], view.take(part.present)), answer[1]
