"""With `time`: what was last seen at a row's own place, and how busy its surroundings have been."""

from dataclasses import dataclass

import numpy as np

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import check_state
from geovane.points.density import DensityEncoder
from geovane.validation.places import PlaceGrid, combined, first_of, numbered, value_keys
from geovane.validation.points import ObservedPoints
from geovane.validation.training import Training
from geovane.validation.viewpoint import Observations
from geovane.vectorizer.neighbourhood import NEIGHBOURS, Learned
from geovane.vectorizer.part import Reading, varies
from geovane.vectorizer.targets import Trend, averaged, class_endings

_SAME_PLACE = 1.0  # Metres: more than rounding to five decimals moves a place.
_WINDOWS = 20  # About so many windows of recent density span the training rows.


@saved("vectorizer-history")
@dataclass(frozen=True, kw_only=True)
class History(Learned):
    """The mean target on a place's last earlier date, and how long ago that was.

    A place with no past takes what the other columns say, and the time since the table began.
    """

    points: ObservedPoints
    values: np.ndarray
    endings: tuple[str, ...]
    trend: Trend | None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_state(self.values.shape == (len(self.points), len(self.endings)), "a place's history")

    @classmethod
    def fit(cls, training: Training, reading: Reading, place: int, trend: Trend | None) -> "History":
        seen = training.observations(reading.places[place], reading.amounts[:, :0])
        endings = tuple(class_endings(seen.target)) if seen.target else ()
        first, visit = numbered(first_of(_visits(seen)))
        weights = np.ones(len(seen)) if seen.weights is None else seen.weights
        means = [
            np.bincount(visit, weights * column) / np.bincount(visit, weights)
            for column in (averaged(seen.target).T if seen.target and endings else ())
        ]
        points, order = ObservedPoints.of(seen.take(first), reading.n_jobs)
        values = np.array(means, np.float32).reshape(len(endings), len(first)).T[order]
        return cls(place=place, points=points, values=values, endings=endings, trend=trend)

    def offers(self) -> list[str]:
        return ["last_missing", "last_age", *(f"last_value{ending}" for ending in self.endings)]

    def compute(self, reading: Reading) -> np.ndarray:
        (rows, batch), points, view = self.batch(reading, reading.amounts[:, :0]), self.points, reading.view
        assert points.times is not None and view.time is not None
        queries = points.queries(batch.locations, reading.n_jobs)
        chords, found = points.nearest(queries, 1, batch.view, reading.n_jobs)
        last = np.full(len(view), -1)
        last[rows.present] = np.where(
            chords[:, 0] <= _SAME_PLACE * (not batch.locations.planar), found[:, 0], -1
        )
        # The earliest point comes last.
        block = np.column_stack([last < 0, np.fmax(view.time - points.times[last], 0), self.values[last]])
        if self.trend and self.endings and len(none := np.flatnonzero(last < 0)):
            columns = reading.covariates[none, : self.trend.width]
            block[none, 2:] = self.trend.model.predict(columns, view.take(none))[:, -len(self.endings) :]
        return block.astype(np.float32)

    def role(self, name: str) -> str:
        return "amount" if name.startswith("last_value") else "neighbors"

    def is_bounded(self, name: str) -> bool:
        return name == "last_age"


def has_history(training: Training, reading: Reading, place: int) -> bool:
    """Whether more than a stray place was visited on several dates."""
    seen = training.observations(reading.places[place], reading.amounts[:, :0])
    places = PlaceGrid.of(seen.locations).keys(seen.locations)
    n_places, n_visits = (len(numbered(first_of(keys))[0]) for keys in (places, _visits(seen)))
    return n_visits > 1.02 * n_places


def _visits(seen: Observations) -> np.ndarray:
    """A key that observations share if they have one place, time and group."""
    assert seen.view.time is not None
    places = PlaceGrid.of(seen.locations).keys(seen.locations)
    return combined(places, value_keys(seen.view.time), seen.view.group)


@saved("vectorizer-recent")
@dataclass(frozen=True, kw_only=True)
class RecentDensity(Learned):
    """The number of rows nearby in the recent past, at a scale that suits the table."""

    encoder: DensityEncoder

    @classmethod
    def fit(cls, training: Training, reading: Reading, place: int, whole: Training) -> "RecentDensity":
        """Learn from `training`, at the scale of the `whole` table that it may be a fold of."""
        rows, nothing = reading.places[place], reading.amounts[:, :0]
        assert whole.rows.timeline
        radius, window = _scales(whole.observations(rows, nothing), reading.n_jobs)
        encoder = DensityEncoder(
            radius, window=window, time=whole.rows.timeline.column, n_jobs=reading.n_jobs
        )
        encoder.reader_ = reading.readers[place]
        encoder._prepare(rows)
        encoder._learn(training.observations(rows, nothing))
        return cls(place=place, encoder=encoder)

    def offers(self) -> list[str]:
        return self.encoder._feature_names()

    def compute(self, reading: Reading) -> np.ndarray:
        rows, batch = self.batch(reading, reading.amounts[:, :0])
        return rows.restore(reading.threaded(self.encoder)._encode(batch))

    def role(self, name: str) -> str:
        return "neighbors"

    def wants(self, name: str, values: np.ndarray) -> bool:
        return varies(values)


def _scales(seen: Observations, n_jobs: int | None) -> tuple[float, float]:
    """A round radius and window that hold about ten rows."""
    assert seen.view.time is not None
    some = seen.locations.take(sample(len(seen), max(len(seen) // _WINDOWS, min(len(seen), 50))))
    tree = PointTree.build(LocalFrame.around(some).space(*some.points, n_jobs), n_jobs)
    chords = tree.nearest(
        tree.xyz[:, sample(len(tree), 1000)].copy(), min(NEIGHBOURS + 1, len(tree)), n_jobs
    )[0]
    radius, window = np.median(chords[:, -1]) or chords.max(), np.ptp(seen.view.time) / _WINDOWS
    return min(float(f"{radius:.0e}"), 1e6) or 1.0, float(f"{window:.0e}") or 1.0
