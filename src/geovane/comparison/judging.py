"""Scores from held-out rows, and whether one beats another by more than the noise."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import stats

from geovane.comparison.metrics import HeldOut, Metric
from geovane.comparison.result import BASELINES, CONSTANT, NO_LOCATION, PLACEBO, PLAIN, RAW, Score, Verdict
from geovane.comparison.trial import Entry
from geovane.validation.regimes import Regime

FALSE_WINS = 0.05  # The chance of any win, in all regimes together, where location is of no use.
# With enough rows any difference is significant, but another seed would move it this far.
LEAST_GAIN = 0.005
# The same for a single fit, whose luck no other fold evens out.
_EARLY_GAIN = 0.02
_FOLDS_TO_WIN, _MOST_FOLDS = 0.8, 5
_SHUFFLED_CLUSTERS = 200
_NO_GAIN = {
    CONSTANT: "nothing predicts clearly better than a constant",
    NO_LOCATION: "location adds nothing clear to the other columns",
    RAW: "no feature set clearly beats raw coordinates",
    PLAIN: "no feature set clearly beats raw coordinates",
}


class Lead(NamedTuple):
    """One entry against another, on the folds that both ran. Gains are shares of the other's error."""

    gain: float
    noise: float  # The standard error of `gain`.
    freedom: float
    folds_won: float  # As a share.
    is_final: bool  # Whether those are all the folds.

    def is_clear(self, level: float) -> bool:
        """Whether it is enough to matter, holds in nearly every fold, and passes a one-sided t-test."""
        return bool(
            self.gain > (LEAST_GAIN if self.is_final else _EARLY_GAIN)
            and self.folds_won >= _FOLDS_TO_WIN
            and self.gain > self.noise * stats.t.isf(level, self.freedom)
        )


class _Parts(NamedTuple):
    folds: np.ndarray  # An entry's error in each fold, or in each fifth of many.
    without: np.ndarray  # Its error without each cluster of rows.
    well_filled: float  # The effective number of clusters.


@dataclass
class Contest:
    """The results of one regime. Each entry has run its first so many folds."""

    regime: Regime
    metric: Metric
    level: float  # This regime's share of `FALSE_WINS`.
    predictions: dict[Entry, list[np.ndarray]] = field(default_factory=dict)
    beat_placebo: bool | None = None
    _errors: dict[tuple[Entry, int], float] = field(default_factory=dict)
    _parts: dict[tuple[Entry, int, bool], _Parts] = field(default_factory=dict)

    def held(self, entry: Entry, folds: int | None = None) -> HeldOut:
        parts = self.predictions[entry][:folds]
        tests = [test for _, test in self.regime.splits[: len(parts)]]
        fold = np.repeat(np.arange(len(tests)), list(map(len, tests)))
        return HeldOut(np.concatenate(tests), fold, np.concatenate(parts))

    def error(self, entry: Entry, folds: int | None = None) -> float:
        folds = folds or len(self.predictions[entry])
        if (entry, folds) not in self._errors:
            self._errors[entry, folds] = self.metric.error(self.held(entry, folds))
        return self._errors[entry, folds]

    def best(self) -> dict[str, Entry]:
        """Each feature set that is still running, with its best model, from the lowest error up."""
        most, best = max(map(len, self.predictions.values())), dict[str, Entry]()
        running = [entry for entry, parts in self.predictions.items() if len(parts) == most]
        for entry in sorted(running, key=lambda entry: np.nan_to_num(self.error(entry), nan=np.inf)):
            best.setdefault(entry[0], entry)
        return {name: entry for name, entry in best.items() if name != PLACEBO}

    def leaders(self) -> tuple[Entry, Entry]:
        """The best of the location features, and of the baselines."""
        best = self.best()
        ours, theirs = (
            next(e for n, e in best.items() if (n in BASELINES) == side) for side in (False, True)
        )
        return ours, theirs

    def lead(self, entry: Entry, other: Entry) -> Lead:
        """The standard error is a jackknife over blocks, since neighbours err together."""
        folds = min(len(self.predictions[one]) for one in (entry, other))
        ours, theirs = (self._errors_by_part(one, folds, other[0] == PLACEBO) for one in (entry, other))
        scale, saved = abs(self.error(other, folds)) or np.inf, theirs.without - ours.without
        return Lead(
            gain=(self.error(other, folds) - self.error(entry, folds)) / scale,
            noise=math.sqrt(len(saved) - 1) * saved.std() / scale if len(saved) else np.inf,
            freedom=max(min(ours.well_filled, len(saved)) - 1, 1),
            folds_won=float(np.mean(~(theirs.folds <= ours.folds))),
            is_final=folds == len(self.regime.splits),
        )

    def _errors_by_part(self, entry: Entry, folds: int, shuffled: bool) -> _Parts:
        if (key := (entry, folds, shuffled)) not in self._parts:
            held, regime = self.held(entry, folds), self.regime
            # Where locations are random, as a placebo's test supposes, blocks mean nothing.
            labels = regime.observations % _SHUFFLED_CLUSTERS if shuffled else regime.areas
            _, clusters, sizes = np.unique(labels[held.rows], return_inverse=True, return_counts=True)
            merged = (held.take(held.fold % _MOST_FOLDS == one) for one in range(min(folds, _MOST_FOLDS)))
            self._parts[key] = _Parts(
                np.array(list(map(self.metric.error, merged))),
                self.metric.jackknife(held, clusters) if len(sizes) > 1 else np.empty(0),
                len(clusters) ** 2 / float(sizes @ sizes),
            )
        return self._parts[key]

    @property
    def tries(self) -> list[Entry]:
        """The best of many looks good by luck alone, so each one that was tried raises the bar."""
        return [entry for entry in self.predictions if entry[0] not in (*BASELINES, PLACEBO)]

    def winner(self) -> Entry:
        """The lowest error, unless a baseline is within the noise of it: then the simplest such baseline."""
        best, level = self.best(), self.level / len({name for name, _ in self.tries})
        top = self.leaders()[1] if self.beat_placebo is False else next(iter(best.values()))
        baselines = (best[name] for name in BASELINES if name in best)
        return next((entry for entry in baselines if not self.lead(top, entry).is_clear(level)), top)

    def verdict(self, imports: str, lines: str) -> Verdict:
        (features, model), (leader, baseline) = self.winner(), self.leaders()
        gain, helped = self.lead(leader, baseline).gain, features not in BASELINES
        rivals = {name: self._best_of(name) for name, _ in self.tries if helped and name != features}
        ties = tuple(name for name, rival in rivals.items() if self._is_tie(self.lead(leader, rival)))
        if helped:
            against = {CONSTANT: "a constant", NO_LOCATION: "the other columns alone"}.get(baseline[0], RAW)
            whose = f"{features}, tied with {len(ties)} more" if ties else features
            finding = f"location features give {gain:.1%} less error than {against} (best: {whose})"
        else:
            finding, doubt = _NO_GAIN[features], "which could be chance"
            if self.beat_placebo is False:
                finding, doubt = _NO_GAIN[NO_LOCATION], "but does about as well with its locations shuffled"
            finding += f" ({leader[0]} leads by {gain:.1%}, {doubt})" * (gain >= _EARLY_GAIN)
        name, splits = self.regime.name, self.regime.description
        return Verdict(name, splits, features, model, helped, gain, ties, finding, imports, lines)

    def scores(self, names: list[str]) -> list[Score]:
        """The constant's, then those of the named feature sets."""
        return [
            self._score(entry)
            for name in (CONSTANT, *names)
            for entry in self.predictions
            if entry[0] == name
        ]

    def _best_of(self, name: str) -> Entry:
        return min((entry for entry in self.predictions if entry[0] == name), key=self.error)

    def _is_tie(self, lead: Lead) -> bool:
        """A set that was dropped after a few folds is no tie if it trailed by much."""
        return not lead.is_clear(self.level) and (lead.is_final or lead.gain <= _EARLY_GAIN)

    def _score(self, entry: Entry) -> Score:
        held, ran = self.held(entry), len(self.predictions[entry])
        error, measures = self.error(entry), self.metric.measures(held)
        folds = [self.metric.error(part) for part in held.folds()]
        if cut_short := ran < len(self.regime.splits):
            # Folds differ more than entries do, so its figures are carried over from one that ran them all.
            guide = self.leaders()[entry[0] in BASELINES]
            error *= self.error(guide) / (self.error(guide, ran) or 1)
            whole, part = (self.metric.measures(self.held(guide, some)) for some in (None, ran))
            measures = {
                name: _scaled(name, value, part[name], whole[name]) for name, value in measures.items()
            }
        defined = [one for one in folds if not math.isnan(one)]
        spread = float(np.std(defined, ddof=1)) if len(defined) > 1 and not cut_short else None
        return Score(self.regime.name, *entry, error, spread, tuple(defined), cut_short=cut_short, **measures)


def _scaled(measure: str, value: float, guide: float, guide_in_full: float) -> float:
    """A measure from some folds, changed in the ratio in which another entry's changed over all folds."""
    if measure in ("skill", "auc"):
        return 1 - (1 - value) * (1 - guide_in_full) / (1 - guide or 1)
    return min(value * guide_in_full / (guide or 1), 1 if measure == "average_precision" else math.inf)
