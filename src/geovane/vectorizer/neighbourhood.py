"""Features from the training rows around a place: their columns, their targets and their past."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.inputs.reader import Rows
from geovane._core.inputs.table import Table
from geovane.points.kriging import ColumnTrend, KrigingEncoder
from geovane.points.neighbors import NeighborEncoder
from geovane.validation.places import PlaceGrid, first_of
from geovane.validation.training import Training, batch_of
from geovane.validation.viewpoint import Batch, Observations
from geovane.vectorizer.lookalikes import Lookalikes
from geovane.vectorizer.part import Part, Reading
from geovane.vectorizer.targets import FEW_CLASSES, Trend

NEIGHBOURS = 10
ESTIMATES = ("kriging_estimate", "kriging_share")


@dataclass(frozen=True, kw_only=True)
class Learned(Part):
    """A part that learns from the other rows at and around one place."""

    place: int
    learns = True

    def batch(self, reading: Reading, columns: np.ndarray) -> tuple[Rows, Batch]:
        rows = reading.places[self.place]
        return rows, batch_of(rows, columns, reading.view)


@saved("vectorizer-neighbours")
@dataclass(frozen=True, kw_only=True)
class Neighbours(Learned):
    """The distance to the tenth nearest place, a density that finds its own scale, and those ten's means."""

    encoder: NeighborEncoder
    differences: bool  # Whether to take the row's differences from the means. Kriging accounts for them.
    stands_in: bool = True  # Whether a row with no neighbours stands in for them, as the best guess there is.

    @classmethod
    def fit(cls, training: Training, reading: Reading, place: int, names: list[str]) -> "Neighbours":
        rows, encoder = reading.places[place], NeighborEncoder(NEIGHBOURS, names, n_jobs=reading.n_jobs)
        encoder._prepare(replace(rows, table=Table(dict(zip(names, reading.amounts.T, strict=True)))))
        encoder._learn(_one_for_each_place(training.observations(rows, reading.amounts)))
        return cls(encoder=encoder, place=place, differences=training.target is None)

    def offers(self) -> list[str]:
        names = self.encoder._feature_names()
        return [f"log_{name}" if name == self._farthest else name for name in names]

    def compute(self, reading: Reading) -> np.ndarray:
        rows, batch = self.batch(reading, reading.amounts)
        block = reading.threaded(self.encoder)._encode(batch)
        farthest, means, differences = self._where
        # A row that sees too few others gets 0, since a typical distance would come from later rows too.
        block[:, farthest] = np.log1p(np.fmax(block[:, farthest], 0))
        block = rows.restore(block)
        if self.stands_in and means and (alone := np.flatnonzero(np.isnan(block[:, means[0]]))).size:
            block[alone[:, None], means], block[alone[:, None], differences] = reading.amounts[alone], 0
        return block

    def role(self, name: str) -> str:
        return "neighbors"

    def wants(self, name: str, values: np.ndarray) -> bool:
        return name.startswith(("log_", "neighbor_mean", *["neighbor_difference"] * self.differences))

    @property
    def _farthest(self) -> str:
        return f"neighbor_distance_{self.encoder.k_}"

    @cached_property
    def _where(self) -> tuple[int, list[int], list[int]]:
        at, columns = self.encoder._feature_names().index, self.encoder.columns_
        means, differences = (
            [at(f"neighbor_{what}_{name}") for name in columns] for what in ("mean", "difference")
        )
        return at(self._farthest), means, differences


def _one_for_each_place(observations: Observations) -> Observations:
    """The earliest observation at each place, or else any.

    Among repeated measurements every training row would have its neighbours at no distance, and so a new
    place would be unlike anything that a model has seen.
    """
    n, time = len(observations), observations.view.time
    places = PlaceGrid.of(observations.locations).keys(observations.locations)
    if (first_of(places) == np.arange(n)).all():
        return observations
    # The table's own order may follow the target.
    order = np.random.default_rng(0).permutation(n)
    if time is not None:
        order = np.lexsort([*observations.columns.T[:3], time])
    return observations.take(np.sort(order[first_of(places[order]) == np.arange(n)]))


@saved("vectorizer-kriging")
@dataclass(frozen=True, kw_only=True)
class Kriged(Learned):
    """The kriging estimate and its details. A row with no place gets what its other columns say."""

    encoder: KrigingEncoder
    unlocated: ColumnTrend | None
    n_unlocated: int = 0  # How many of the covariates that trend reads.
    lookalikes: Lookalikes | None = None

    @classmethod
    def fit(cls, training: Training, reading: Reading, place: int, trend: Trend) -> "Kriged":
        encoder = KrigingEncoder(details=True, n_jobs=reading.n_jobs)
        encoder._learn(training.observations(reading.places[place], reading.covariates))
        return cls(encoder=encoder, place=place, unlocated=trend.model, n_unlocated=trend.width)

    def with_lookalikes(
        self, block: np.ndarray, training: Training, reading: Reading
    ) -> tuple["Kriged", np.ndarray]:
        """The part and its computed block, with the lookalikes' estimate if the table has any."""
        if self.encoder.classes_ is not None and len(self.encoder.classes_) > FEW_CLASSES:
            return self, block
        rows, plain = reading.places[self.place], reading.values.plain
        found = Lookalikes.find(training, rows, plain, block[:, self._estimates], reading.n_jobs)
        part = replace(self, lookalikes=found)
        return part, part._with_lookalikes(block, reading)

    def offers(self) -> list[str]:
        names = self.encoder._feature_names()
        further = [names[at].replace("kriging", "lookalike", 1) for at in self._estimates if self.lookalikes]
        return names + further

    def compute(self, reading: Reading) -> np.ndarray:
        rows, batch = self.batch(reading, reading.covariates)
        block = rows.restore(reading.threaded(self.encoder)._encode(batch))
        if self.unlocated and len(nowhere := np.flatnonzero(~rows.present)):
            view, names = reading.view.take(nowhere), self.offers()
            whole = self.unlocated.predict(reading.covariates[nowhere, : self.n_unlocated], view)
            trend = whole - self.unlocated.level(view)
            known = {"kriging_estimate": whole, "kriging_share": whole, "kriging_trend": trend}
            for stem, values in known.items():
                if at := [at for at, name in enumerate(names) if name.startswith(stem)]:
                    block[nowhere[:, None], at] = values
        return self._with_lookalikes(block, reading)

    def _with_lookalikes(self, block: np.ndarray, reading: Reading) -> np.ndarray:
        if self.lookalikes is None:
            return block
        table = reading.places[self.place], reading.values.plain, reading.view, reading.n_jobs
        return np.hstack([block, self.lookalikes.improve(block[:, self._estimates], *table)])

    @cached_property
    def _estimates(self) -> list[int]:
        """Where the estimate is, or the classes' shares. Of two classes, the second says all."""
        found = [at for at, name in enumerate(self.encoder._feature_names()) if name.startswith(ESTIMATES)]
        return found[len(found) == 2 :]

    def role(self, name: str) -> str:
        if self.place == 0 and name.startswith(ESTIMATES):
            return "estimate"
        return "amount" if name.startswith((*ESTIMATES, "lookalike")) else "target"

    def wants(self, name: str, values: np.ndarray) -> bool:
        # A share's two parts cost trees more than they gave them.
        if self.encoder.classes_ is not None:
            return self.role(name) != "target"
        # Training rows all have a small variance, so no model could learn what a large one means.
        return not name.startswith(("kriging_variance", "kriging_level", "kriging_season"))

    def is_bounded(self, name: str) -> bool:
        return name.startswith(("kriging_departure", "kriging_spread"))
