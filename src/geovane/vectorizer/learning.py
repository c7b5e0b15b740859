"""Fitting the parts, and choosing their columns."""

from dataclasses import replace

import numpy as np

from geovane._core.arrays import sample
from geovane.validation.held_out import held_out_features
from geovane.validation.splits import Splits
from geovane.validation.training import Training
from geovane.validation.viewpoint import Viewpoint
from geovane.vectorizer.neighbourhood import Kriged, Neighbours
from geovane.vectorizer.part import Part, Reading, Settled
from geovane.vectorizer.past import History, RecentDensity, has_history
from geovane.vectorizer.targets import Effects, Trend, class_endings

_FILL_SAMPLE = 20_000


class Learning:
    """The parts that learn from other rows, for one table and any of its folds."""

    def __init__(
        self, whole: Training, reading: Reading, names: list[str], n_own: int, located: bool
    ) -> None:
        """`names` are those of the amounts. The first `n_own` covariates come from the user's columns."""
        self.whole, self.reading, self.names, self.n_own = whole, reading, names, n_own
        self.places = range(len(reading.places) * located)
        self.timed = whole.view.time is not None
        self.revisited = [at for at in self.places if self.timed and has_history(whole, reading, at)]

    def settled(self, splits: Splits | None, used: np.ndarray) -> list[Settled]:
        parts = self._fit(self.whole)
        if splits is None or not parts:
            return [settle(*self._computed(part), used) for part in parts]
        features = held_out_features(self.whole, splits, self._held_out)
        blocks = np.split(features, np.cumsum([len(part.offers()) for part in parts])[:-1], axis=1)
        if not used.all():
            for part, block in zip(parts, blocks, strict=True):
                block[~used] = part.compute(self._some(~used, self.whole.view))[~used]
        settled = [settle(part, block, used) for part, block in zip(parts, blocks, strict=True)]
        kept = [replace(part, held_out=columns.T.copy()) for part, columns in settled]
        return [
            (part, part.finish(columns, self.whole.view))
            for part, (_, columns) in zip(kept, settled, strict=True)
        ]

    def _computed(self, part: Part) -> tuple[Part, np.ndarray]:
        block = part.compute(self.reading)
        if isinstance(part, Kriged) and part.place == 0 and not self.timed:
            return part.with_lookalikes(block, self.whole, self.reading)
        return part, block

    def _fit(self, training: Training) -> list[Part]:
        reading, trend = self.reading, None
        parts: list[Part] = []
        if training.target:
            parts += [
                Effects.fit(training, reading, name)
                for name in reading.values.codes
                if class_endings(training.target)
            ]
            parts.append(trend := Trend.fit(training, reading, self.n_own))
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


def settle(part: Part, block: np.ndarray, used: np.ndarray) -> Settled:
    """Choose a part's columns and limits from the rows that take part in fitting."""
    rows = slice(None) if used.all() else np.flatnonzero(used)
    some = sample(int(np.count_nonzero(used)), _FILL_SAMPLE)
    part = part.settled(block, rows, some if isinstance(rows, slice) else rows[some])
    return part, part.finish(part.select(block))
