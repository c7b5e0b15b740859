"""A vectorizer's features as the members take them: one matrix, net of the table's level in time."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.memory import allocate
from geovane._core.names import safe_name
from geovane.models.extent import Extent
from geovane.vectorizer import GeoVectorizer
from geovane.vectorizer.output import Encoded

_LARGEST = 1e30  # Forests work in float32.


@dataclass(frozen=True)
class Design:
    """Each array has an entry for every row."""

    features: np.ndarray  # The vectorizer's, then each place's east and north.
    level: np.ndarray  # Trees can't extrapolate it, so it is taken from the target and added back.
    estimate: np.ndarray  # Kriging's, with the level.
    positions: np.ndarray  # (n, places, 3), as `Extent.positions` gives.
    placed: np.ndarray
    time: np.ndarray
    ahead: np.ndarray
    has_past: np.ndarray  # False for a row with no date, or one too early to see any training row.
    guessed: np.ndarray  # The importance, up to 1, of what was filled in where training had no gaps.

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: Any) -> "Design":
        return Design(*(getattr(self, one.name)[rows] for one in fields(self)))

    def start(self, corrects: bool) -> np.ndarray:
        """What a member's output is added to."""
        return self.estimate if corrects else self.level


@saved("design-layout")
@dataclass(frozen=True, eq=False)
class Layout:
    """Which of a design's features serve what, and the levels for rows that can't see their own."""

    vectorizer: GeoVectorizer
    extent: Extent
    columns: dict[str, np.ndarray]
    levels: tuple[float, ...]  # Before the first date, and with no date. Empty if no level is taken out.
    importances: dict[Any, float] = field(default_factory=dict)  # Of the user's columns.

    @classmethod
    def of(
        cls,
        vectorizer: GeoVectorizer,
        encoded: Encoded,
        amounts: np.ndarray | None,
        used: np.ndarray,
        n_jobs: int | None,
    ) -> "Layout":
        names, roles = np.array(vectorizer.names_, str), np.array(vectorizer.roles_)
        unlocated, own = np.isin(names, vectorizer.baseline_features_), np.isin(roles, ("column", "layer"))
        effects = unlocated & (roles == "target") & ~np.char.startswith(names, "column_trend")
        # New rows have new ids and dates, and are none the stranger for that.
        moving = np.isin(names, [str(rule.name) for rule in vectorizer.plan_.rules if rule.row_id])
        if vectorizer.time is not None:
            moving |= np.char.startswith(names, safe_name(f"{vectorizer.time}_"))
        # Trees carry the last date's state on. For classes, where no level is taken out, the raw members
        # leave out all that moves with time, and so stand for the long run.
        changing = (effects | (roles == "time")) & (amounts is not None or vectorizer.time is None)
        coordinates = len(names) + np.arange(2 * len(encoded.places))
        columns = {
            "all": np.arange(len(names)),
            "raw": np.append(np.flatnonzero(own | changing), coordinates),
            "columns": np.flatnonzero(unlocated),
            "described": np.append(np.flatnonzero(own & ~moving), coordinates),
            "amounts": np.flatnonzero(np.isin(roles, ("estimate", "amount"))),
            "estimate": np.flatnonzero(roles == "estimate"),
        }
        extent = Extent.of(encoded.places, encoded.view.time, used, n_jobs)
        if amounts is None or encoded.view.time is None:
            return cls(vectorizer, extent, columns, ())
        times = encoded.view.time[used]
        ends = times <= np.quantile(times, 0.02), times >= np.quantile(times, 0.9)
        return cls(vectorizer, extent, columns, tuple(float(np.median(amounts[used][rows])) for rows in ends))

    def weighted(self, weights: np.ndarray) -> "Layout":
        """With the importances of the user's columns, from those of the "described" features."""
        plan, by_feature = (
            self.vectorizer.plan_,
            dict(zip(self.columns["described"].tolist(), weights, strict=True)),
        )
        logged = [rule for rule in plan.rules if rule.shift is not None]
        importances = dict.fromkeys((rule.name for rule in plan.rules), 0.0)
        for at, rule in enumerate([*(rule for rule, _ in plan.sources), *logged]):
            importances[rule.name] += float(by_feature.get(at, 0))
        return replace(self, importances=importances)

    def design(self, encoded: Encoded, n_jobs: int | None) -> Design:
        view, extent = encoded.view, self.extent
        positions = extent.positions(encoded.places, n_jobs)
        n, flat = len(view), np.nan_to_num(positions[:, :, :2]).reshape(len(view), 2 * len(encoded.places))
        features = allocate(
            (len(encoded.columns) + flat.shape[1], n), "Drop some columns, or work in batches."
        )
        with np.errstate(over="ignore"):
            for at, column in enumerate([*encoded.columns, *flat.T]):
                features[at] = column
        np.clip(features, -_LARGEST, _LARGEST, out=features)
        level, estimate = np.zeros(n), encoded.columns[self.columns["estimate"][0]].astype(np.float64)
        time, has_past = np.zeros(n), np.ones(n, bool)
        if view.time is not None:
            time, has_past = view.time, view.cutoff > extent.dates[0]
        if self.levels:
            seen = self.vectorizer._level(view)
            assert seen is not None
            has_past &= ~np.isnan(seen[:, 0])
            level = np.where(has_past, seen[:, 0], np.where(np.isnan(time), self.levels[1], self.levels[0]))
            estimate = np.where(has_past, estimate, level)
            features[self.columns["amounts"]] = (features[self.columns["amounts"]] - level) * has_past
        ahead = np.fmax(view.cutoff - extent.dates[1], 0) if extent.dates else time
        placed = extent.placed(encoded.places)
        guessed = encoded.uncovered + sum(
            self.importances.get(name, 0.0) * rows for name, rows in encoded.filled.items()
        )
        return Design(
            features.T, level, estimate, positions, placed, time, ahead, has_past, np.minimum(guessed, 1.0)
        )
