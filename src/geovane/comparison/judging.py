"""Scores from held-out rows, and whether one beats another by more than the noise."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from geovane._core.inputs.target import Target
from geovane.comparison.regimes import Regime
from geovane.comparison.result import BASELINES, CONSTANT, NO_LOCATION, RAW, Score, Verdict
from geovane.comparison.trial import Entry, Trial

_FALSE_ALARMS = 0.025  # In each of the two regimes.
# With enough rows any difference is significant, but another seed would move it this far.
_LEAST_GAIN = 0.005
_FOLDS_TO_WIN = 0.8
_WORTH_A_WORD = 0.02
_NO_GAIN = {
    CONSTANT: "nothing predicts clearly better than a constant",
    NO_LOCATION: "location adds nothing clear to the other columns",
    RAW: "no feature set clearly beats raw coordinates",
}


@dataclass(frozen=True)
class Contest:
    """All folds of one regime."""

    regime: Regime
    trials: list[Trial]
    target: Target

    def outcomes(self, entry: Entry) -> np.ndarray:
        """For each row, target - prediction, or the probability of its true class."""
        outcomes = np.empty(len(self.target.values))
        for trial, (_, test) in zip(self.trials, self.regime.splits, strict=True):
            outcomes[test] = trial.outcomes[entry]
        return outcomes

    @cached_property
    def scores(self) -> dict[Entry, Score]:
        return {entry: self._score(entry) for entry in self.trials[0].outcomes}

    @cached_property
    def best(self) -> dict[str, Entry]:
        """Each feature set with its best model, from the lowest error to the highest."""
        best: dict[str, Entry] = {}
        for entry in sorted(self.scores, key=lambda entry: self.scores[entry].error):
            best.setdefault(entry[0], entry)
        return best

    @cached_property
    def winner(self) -> Entry:
        """The lowest error, unless a baseline is within the noise of it: then the simplest such baseline."""
        top = next(iter(self.best.values()))
        baselines = (self.best[name] for name in BASELINES if name in self.best)
        # The best of many looks good by luck alone, so each one that was tried raises the bar.
        return next((entry for entry in baselines if not self.beats(top, entry, len(self.best) - 1)), top)

    def beats(self, entry: Entry, other: Entry, tries: int) -> bool:
        """Whether `entry` wins by enough to matter, in nearly every fold, and across the map.

        The last is a one-sided t-test of the rows' paired losses. Neighbours err together, so the standard
        error is clustered by block, with as many degrees of freedom as there are well-filled blocks.
        """
        ours, theirs = self.scores[entry], self.scores[other]
        wins = np.count_nonzero(np.less(ours.folds, theirs.folds))
        if ours.error >= theirs.error * (1 - _LEAST_GAIN) or wins < _FOLDS_TO_WIN * len(ours.folds):
            return False
        saved, areas = self._losses(other) - self._losses(entry), self.regime.areas
        blocks = 1 / np.sum((np.bincount(areas) / len(areas)) ** 2)
        freedom = max(blocks - 1, 1)
        noise = np.linalg.norm(np.bincount(areas, saved - saved.mean())) * math.sqrt(1 + 1 / freedom)
        return bool(saved.sum() > noise * stats.t.isf(_FALSE_ALARMS / tries, freedom))

    def verdict(self, imports: str, lines: str) -> Verdict:
        features, model = self.winner
        baseline = next(entry for name, entry in self.best.items() if name in BASELINES)
        leader, *rivals = (entry for name, entry in self.best.items() if name not in BASELINES)
        to_beat = self.scores[baseline].error
        gain = 1 - self.scores[leader].error / to_beat if to_beat else 0.0
        helped = features not in BASELINES
        ties = tuple(rival[0] for rival in rivals if helped and not self.beats(leader, rival, 1))
        if helped:
            against = {CONSTANT: "a constant", NO_LOCATION: "the other columns alone", RAW: RAW}[baseline[0]]
            whose = f"{features}, tied with {len(ties)} more" if ties else features
            finding = f"location features give {gain:.1%} less error than {against} (best: {whose})"
        else:
            lead = f" ({leader[0]} leads by {gain:.1%}, which could be chance)" * (gain >= _WORTH_A_WORD)
            finding = _NO_GAIN[features] + lead
        name, splits = self.regime.name, self.regime.description
        return Verdict(name, splits, features, model, helped, gain, ties, finding, imports, lines)

    def _losses(self, entry: Entry) -> np.ndarray:
        outcomes = self.outcomes(entry)
        return outcomes**2 if self.target.classes is None else -np.log(outcomes)

    def _score(self, entry: Entry) -> Score:
        losses = self._losses(entry)
        means = np.array([losses.mean(), *(losses[test].mean() for _, test in self.regime.splits)])
        if self.target.classes is None:
            errors, skill = np.sqrt(means), 1 - means[0] / self.target.values.var()
        else:
            errors, skill = means, sum(trial.hits[entry] for trial in self.trials) / len(losses)
        error, *folds = errors.tolist()
        return Score(
            self.regime.name, *entry, error, float(np.std(folds, ddof=1)), tuple(folds), float(skill)
        )
