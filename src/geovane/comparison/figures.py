"""What a report draws: held-out rows for maps, and errors over time."""

import numpy as np
import pandas as pd

from geovane._core.inputs.target import Target
from geovane.comparison.judging import Contest
from geovane.comparison.problem import Problem
from geovane.comparison.race import Entrants
from geovane.comparison.result import Period, Sample
from geovane.comparison.strength import strongest
from geovane.validation.cross_validation import OutOfFold
from geovane.validation.regimes import time_label
from geovane.validation.timeline import Timeline

_STEPS_TO_A_FOLD, _ROWS_TO_A_STEP = 4, 200


def map_sample(problem: Problem, regimes: list[Entrants], mapped: np.ndarray) -> Sample:
    rows, classes, near = problem.places[0].rows, problem.target.classes, regimes[0]
    x, y = (rows.restore(axis)[mapped] for axis in rows.locations.points)
    values = problem.target.values[mapped]
    # Scales are chosen inside each fold, so a feature may be missing from some. Those are left out.
    by_fold = [
        pd.DataFrame(features, index=np.flatnonzero(np.isin(mapped, near.contest.regime.splits[fold][1])))
        for fold, features in near.features.items()
    ]
    features = pd.concat(by_fold, join="inner").sort_index()
    strengths = strongest(features, Target(values[features.index], classes))
    held = {one.contest.regime.name: _residuals(one.contest, len(problem.table)) for one in regimes}
    return Sample(
        x,
        y,
        rows.locations.planar,
        target=values if classes is None else classes[values.astype(np.int64)],
        folds={name: one.fold[mapped] for name, one in held.items()},
        residuals={name: one.predictions[mapped] for name, one in held.items()},
        featured=features.index.to_numpy(),
        features={name: features[name].to_numpy() for name in strengths},
        strengths=strengths,
    )


def periods(contest: Contest, timeline: Timeline, in_steps: bool) -> tuple[Period, ...]:
    """The winner and the best baseline in each forward period or, `in_steps`, in a few parts of each."""
    metric, winner = contest.metric, contest.held(contest.winner())
    baseline, times = contest.held(contest.leaders()[1]), timeline.read(metric.problem.table)[winner.rows]
    # With areas, several folds test one period.
    spans = pd.Series(times).groupby(winner.fold).agg(["min", "max"]).sort_values("min")
    starts = spans["min"][~(spans["min"] <= spans["max"].cummax().shift())].to_numpy()
    period, found = np.searchsorted(starts, times, "right"), []
    for number in np.unique(period):
        within = times[period == number]
        steps = int(np.clip(len(within) // _ROWS_TO_A_STEP, 1, _STEPS_TO_A_FOLD)) if in_steps else 1
        step = np.searchsorted(np.quantile(within, np.arange(1, steps) / steps), times)
        for chosen in ((period == number) & (step == one) for one in np.unique(step[period == number])):
            first, last = (time_label(time, timeline) for time in (times[chosen].min(), times[chosen].max()))
            errors = metric.error(winner.take(chosen)), metric.error(baseline.take(chosen))
            if not np.isnan(errors).any():
                bias = metric.bias(winner.take(chosen))
                found.append(Period(int(number), first, last, int(chosen.sum()), *errors, bias))
    return tuple(found)


def _residuals(contest: Contest, n: int) -> OutOfFold:
    parts = map(contest.metric.residuals, contest.held(contest.winner()).folds())
    return OutOfFold.of(parts, contest.regime.splits, n)
