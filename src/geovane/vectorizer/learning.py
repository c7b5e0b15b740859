"""Fitting the parts, and choosing their columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from geovane.validation.held_out import held_out_features
from geovane.validation.splits import Splits
from geovane.validation.training import Training
from geovane.validation.viewpoint import Viewpoint
from geovane.vectorizer.measures import Measure, measure
from geovane.vectorizer.neighbourhood import Kriged, Neighbours
from geovane.vectorizer.part import Part, Reading, Settled
from geovane.vectorizer.past import History, RecentDensity, has_history
from geovane.vectorizer.screening import screened, strongest_of_layers
from geovane.vectorizer.targets import CodeEffects, Effects, Trend, class_endings, opening_amount


def fit_parts(
    training: Training,
    reading: Reading,
    measures: list[Measure],
    amount_names: list[str],
    splits: Splits | None,
    most_of_layers: int | None,
) -> tuple[list[Settled], Reading]:
    """All parts in the output's order, each with its columns. Without `measures`, none uses a place."""
    n_own, used = reading.covariates.shape[1], used_rows(training)
    settled, reading = measure(measures, reading, used)
    if most_of_layers is not None:
        settled = strongest_of_layers(settled, training, most_of_layers)
    # Which columns there are must not depend on targets that `cv` or `time` hides from some rows.
    adapts = training.target is not None and not splits and training.view.time is None
    places = range(len(reading.places) if measures else 0)
    settled += _Learning(training, reading, amount_names, n_own, places, adapts).settled(splits, used)
    if adapts:
        settled = screened(settled, training, reading)
    # The columns that use no place come first, and each place's stay together.
    last = len(reading.places)
    settled.sort(key=lambda pair: (pair[0].located, last if pair[0].place is None else pair[0].place))
    return [(part, columns) for part, columns in settled if part.taken or isinstance(part, Trend)], reading


@dataclass
class _Learning:
    """The parts that learn from other rows, for one table and any of its folds."""

    whole: Training
    reading: Reading
    names: list[str]  # Of the amounts.
    n_own: int  # The first so many covariates come from the user's columns.
    places: range
    adapts: bool  # Whether the targets may decide which columns there are.

    def __post_init__(self) -> None:
        self.timed = self.whole.view.time is not None
        self.revisited = [
            at for at in self.places if self.timed and has_history(self.whole, self.reading, at)
        ]

    def settled(self, splits: Splits | None, used: np.ndarray) -> list[Settled]:
        parts, amount, settled = self._fit(self.whole), opening_amount(self.whole), []
        for part, block in (
            self._under(parts, splits, used) if splits and parts else map(self._computed, parts)
        ):
            part = part.settled(block, used, amount)
            columns = part.columns(block, self.whole.view)
            if splits:
                # An idle row that is recognised as a training row gets that row's features.
                part = replace(part, held_out=columns.T.copy())
                columns = part.columns(block, self.whole.view)
            settled.append((part, columns))
        return settled

    def _under(
        self, parts: list[Part], splits: Splits, used: np.ndarray
    ) -> Iterator[tuple[Part, np.ndarray]]:
        """Each part, with the block that the rows get while they are held out."""
        features = held_out_features(self.whole, splits, self._held_out)
        ends, idle = np.cumsum([len(part.offers()) for part in parts]), self._some(~used, self.whole.view)
        for part, block in zip(parts, np.split(features, ends[:-1], axis=1), strict=True):
            if not used.all():
                block[~used] = part.compute(idle)[~used]
            yield part, block

    def _computed(self, part: Part) -> tuple[Part, np.ndarray]:
        block = part.compute(self.reading)
        if isinstance(part, Kriged) and part.place == 0 and self.adapts:
            return part.with_lookalikes(block, self.whole, self.reading)
        return part, block

    def _fit(self, training: Training) -> list[Part]:
        reading, trend = self.reading, None
        parts: list[Part] = []
        if training.target:
            parts += [
                Effects.fit(training, codes, column=name)
                for name, codes in reading.values.codes.items()
                if class_endings(training.target)
            ]
            parts.append(trend := Trend.fit(training, reading, self.n_own))
            if self.adapts:
                parts += CodeEffects.find(training, reading, self.names, trend)
        for at in self.places:
            if not (training.lends & reading.places[at].present).any():
                raise ValueError(
                    f"No row to learn from has a place in {reading.readers[at].source}. Leave it out."
                )
            parts.append(Neighbours.fit(training, reading, at, self.names))
            if trend:
                parts.append(Kriged.fit(training, reading, at, trend))
            if at in self.revisited:
                parts.append(History.fit(training, reading, at, trend))
            if self.timed:
                parts.append(RecentDensity.fit(training, reading, at, self.whole))
        return parts

    def _held_out(self, training: Training, chosen: np.ndarray, view: Viewpoint) -> np.ndarray:
        reading = self._some(chosen, view)
        return np.hstack([part.compute(reading)[chosen] for part in self._fit(training)])

    def _some(self, chosen: np.ndarray, view: Viewpoint) -> Reading:
        """The table, in which only the chosen rows have their places, and so take any time."""
        places = [rows.take(rows.select(chosen)) for rows in self.reading.places]
        return replace(self.reading, places=places, view=view)


def used_rows(training: Training) -> np.ndarray:
    """Which rows take part in fitting."""
    return training.rows.folds < training.rows.n_folds
