"""Spending fits where they can change the verdict.

Every feature set runs the first folds. From then on only those that could still be the best set, or the
baseline to beat, run the others. This is racing, with a paired test for each elimination.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from geovane._core.errors import RowCounts
from geovane.comparison.judging import LEAST_GAIN, Contest
from geovane.comparison.result import BASELINES, PLACEBO
from geovane.comparison.sets import FeatureSet, Part
from geovane.comparison.trial import Outcome, Trial
from geovane.validation.cross_validation import Progress, run_folds
from geovane.validation.regimes import NEAR, Regime
from geovane.validation.splits import Split

_QUICK_ROWS = 2000  # Up to so many, every set runs every fold.
_FIRST_ROWS = 1000  # Test rows before any set is dropped.
_ENOUGH_ROWS = 8000
_MOST_RIVALS = 2
_LUCK = 1.5  # In standard errors: how far a trailing set is expected to come back, at most.
_SURE = 0.001


class _Job(NamedTuple):
    entrant: "Entrants"
    fold: int
    trial: Trial

    @property
    def split(self) -> Split:
        return self.entrant.contest.regime.splits[self.fold]


@dataclass
class Entrants:
    """A regime's feature sets, and how far they have come."""

    contest: Contest
    sets: list[FeatureSet]
    mapped: np.ndarray | None = None  # A mask of the rows whose features are wanted.
    features: dict[int, dict[str, np.ndarray]] = field(default_factory=dict)  # By fold, of the first stage.
    counts: RowCounts = field(default_factory=RowCounts)  # Of the first fold.

    def stages(self) -> list[range]:
        """The first folds, then half of the rest, then the other half."""
        tested = np.cumsum([len(test) for _, test in self.contest.regime.splits])
        n = len(tested)
        first = n if tested[-1] <= _QUICK_ROWS else int(np.searchsorted(tested, _FIRST_ROWS)) + 1
        edges = [0, first, (first + n) // 2, n]
        return [range(*edges[at : at + 2]) for at in range(3)]

    def survivors(self) -> list[FeatureSet]:
        contest, best = self.contest, self.contest.best()
        leader, baseline = contest.leaders()
        rivals = [entry for name, entry in best.items() if name not in BASELINES and entry != leader]
        leads = {entry: contest.lead(entry, leader) for entry in rivals}
        hopes = {entry: lead.gain + _LUCK * lead.noise for entry, lead in leads.items()}
        kept = [leader, baseline, *[entry for entry in rivals if hopes[entry] > LEAST_GAIN][:_MOST_RIVALS]]
        for entry in (best[name] for name in BASELINES if name in best):
            # It must be surely beaten, and not about to become the best baseline.
            behind = contest.lead(baseline, entry)
            beaten = behind.is_clear(_SURE) or contest.lead(leader, entry).is_clear(_SURE)
            if not (beaten and behind.gain - _LUCK * behind.noise > -LEAST_GAIN):
                kept.append(entry)
        return [one for one in self.sets if one.name in {name for name, _ in kept}]


@dataclass(frozen=True)
class Race:
    regimes: list[Entrants]
    trial: Trial
    workers: int
    progress: Progress | None

    def run(self, location_columns: list[Hashable]) -> None:
        for stage in range(3):
            self._run([job for one in self.regimes for job in self._jobs(one, stage)], stage)
        doubted = [one for one in self.regimes if one.contest.winner()[0] not in BASELINES]
        for stage in range(3):
            self._run([job for one in doubted for job in self._placebo_jobs(one, stage, location_columns)])
            for one in doubted:
                self._judge_placebo(one)
            doubted = [one for one in doubted if one.contest.beat_placebo is None]

    def _jobs(self, one: Entrants, stage: int) -> Iterator[_Job]:
        if not (folds := one.stages()[stage]):
            return
        sets, splits = one.survivors() if stage else one.sets, one.contest.regime.splits
        for fold in folds:
            for entry, predicted in self.trial.constant(*splits[fold]).items():
                one.contest.predictions.setdefault(entry, []).append(predicted)
            for family in _families(sets):
                yield _Job(one, fold, replace(self.trial, sets=family, mapped=None if stage else one.mapped))

    def _placebo_jobs(self, one: Entrants, stage: int, location_columns: list[Hashable]) -> Iterator[_Job]:
        """The winner again, with locations shuffled among the training rows and among the test rows."""
        name, model = one.contest.winner()
        (features,) = (replace(features, name=PLACEBO) for features in one.sets if features.name == name)
        shuffled, models = (location_columns, one.contest.regime.observations), self.trial.models.only(model)
        trial = replace(self.trial, sets=(features,), models=models, shuffled=shuffled)
        return (_Job(one, fold, trial) for fold in one.stages()[stage])

    def _judge_placebo(self, one: Entrants) -> None:
        contest, looks = one.contest, sum(map(bool, one.stages()))
        winner = contest.winner()
        lead = contest.lead(winner, (PLACEBO, winner[1]))
        if (clear := lead.is_clear(contest.level / len(contest.tries) / looks)) or lead.is_final:
            contest.beat_placebo = clear

    def _run(self, jobs: list[_Job], stage: int | None = None) -> None:
        if not jobs:
            return
        # The longest first, so that the workers finish together.
        jobs = sorted(jobs, key=lambda job: -len(job.split[0]) * len(job.trial.sets))
        outcomes: list[Outcome] = run_folds(
            [job.trial for job in jobs],
            [job.split for job in jobs],
            n_jobs=self.workers,
            progress=None if stage is None else self._counter(jobs, stage),
        )
        for (one, fold, _), outcome in sorted(
            zip(jobs, outcomes, strict=True), key=lambda pair: pair[0].fold
        ):
            for entry, predicted in outcome.predictions.items():
                one.contest.predictions.setdefault(entry, []).append(predicted)
            if stage == 0:
                one.features.setdefault(fold, {}).update(outcome.features)
                one.counts |= outcome.counts if fold == 0 else RowCounts()

    def _counter(self, jobs: list[_Job], stage: int) -> Callable[[int, int], None]:
        """Turns a count of jobs into one of folds."""
        total = sum(len(one.contest.regime.splits) for one in self.regimes)
        before = sum(one.stages()[stage].start for one in self.regimes)
        last_jobs = sorted({(id(job.entrant), job.fold): done for done, job in enumerate(jobs, 1)}.values())

        def count(done: int, _: int) -> None:
            if self.progress and done in last_jobs:
                self.progress(before + last_jobs.index(done) + 1, total)

        return count


def enough_folds(regime: Regime) -> Regime:
    """Random folds are all alike, so a few of them will do where those hold many rows."""
    tested = np.cumsum([len(test) for _, test in regime.splits])
    enough = max(2, int(np.searchsorted(tested, _ENOUGH_ROWS)) + 1)
    if regime.name != NEAR or enough >= len(tested):
        return regime
    return replace(regime, description=f"{enough} of {regime.description}", splits=regime.splits[:enough])


def _fitted(features: FeatureSet) -> set[Part]:
    return {part.within or part for part in features.parts}


def _families(sets: list[FeatureSet]) -> list[tuple[FeatureSet, ...]]:
    """The sets in groups that share no encoder, and so can run apart at no cost."""
    families: list[list[FeatureSet]] = []
    for one in sets:
        kin = [family for family in families if any(_fitted(one) & _fitted(other) for other in family)]
        families = [family for family in families if family not in kin]
        families.append([*(other for family in kin for other in family), one])
    return sorted(map(tuple, families), key=len, reverse=True)
