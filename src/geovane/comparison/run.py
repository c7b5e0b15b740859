"""The comparison, from a table to its verdicts."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from geovane._core.arrays import sample
from geovane._core.errors import CountWarning, warn
from geovane._core.inputs.target import Target
from geovane._core.threads import thread_count
from geovane.comparison.judging import Contest
from geovane.comparison.models import as_estimator, make_models
from geovane.comparison.problem import Problem
from geovane.comparison.recipe import Recipe
from geovane.comparison.regimes import make_regimes
from geovane.comparison.result import Comparison, Sample
from geovane.comparison.sets import feature_sets
from geovane.comparison.strength import strongest
from geovane.comparison.trial import Trial, run_trial
from geovane.context.base import as_layers

_MAPPED = 10_000


def compare(
    X: Any,
    y: Any,
    features: Any = None,
    *,
    layers: Any = (),
    model: str = "trees",
    cv: Any = 5,
    log_target: bool = False,
    target_type: str = "auto",
    location: Any = None,
    crs: Any = None,
    n_jobs: int | None = None,
    progress: Callable[[int, int], Any] | None = None,
) -> Comparison:
    """Find out which location features help to predict `y`, near known places and in new areas.

    Each feature set is scored alone and with all the others, beside `GeoVectorizer`, a constant and the raw
    coordinates. All but the constant get the table's other columns too. Encoders and models are fitted inside
    each fold. Features win only if they beat every baseline by more than the noise.

    Parameters
    ----------
    X : table or geometries
        The locations, and any other columns that the model may use. Where a row has several locations,
        each is encoded, and the first decides the row's block.
    y : array-like
        Amounts or classes. Rows whose target is missing are left out.
    features : encoder, list of them or dict by name, optional
        The feature sets to try. By default: rotated axes, density, cell means, neighbours and kriging,
        and what is nearby in each of `layers`.
    layers : Layer or a list of them
        Surroundings, for the default feature sets and `GeoVectorizer`.
    model : {"trees", "xgboost", "ridge"}
        The boosted trees to run beside ridge and the mean of both: scikit-learn's, XGBoost's, or none.
        For classes, ridge is logistic regression with the same penalty.
    cv : int or SpatialKFold
        The number of folds, or the splitter that says what a new area is. Its seed shuffles the random folds.
    log_target : bool
        Predict the base-10 logarithm of `y`.
    target_type, location, crs
        As for every encoder.
    n_jobs : int, optional
        The cores to use. Folds run side by side in joblib's workers.
    progress : callable, optional
        Called with the number of folds that are done, and the number in all.

    Returns
    -------
    Comparison
        Print it, or use `.verdict`, `.to_frame()`, `.to_dict()` and `.code()`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> homes = pd.DataFrame({"lat": rng.uniform(60, 60.1, 200), "lon": rng.uniform(10, 10.2, 200)})
    >>> compare(homes, rng.normal(size=200), model="ridge", n_jobs=1).verdict
    'Near known places and in new areas, nothing predicts clearly better than a constant.'
    """
    problem = Problem.read(X, y, log_target, target_type, location, crs)
    target, layers = problem.target, as_layers(layers)
    regimes, scale = make_regimes(problem, cv, n_jobs)
    splits = [split for regime in regimes for split in regime.splits]
    sets = feature_sets(problem, features, layers, scale, location, crs)
    models = make_models(model, target, [train for train, _ in splits])

    placed = np.flatnonzero(problem.places[0].rows.present)
    mapped = placed[sample(len(placed), _MAPPED)]
    cores = thread_count(n_jobs)
    workers = min(cores, len(splits))
    jobs = (
        delayed(run_trial)(
            problem.table.native, target, split, np.isin(split[1], mapped), sets, models, cores // workers
        )
        for split in splits
    )
    trials = []
    for trial in Parallel(workers, return_as="generator", max_nbytes=None)(jobs):
        trials.append(trial)
        if progress:
            progress(len(trials), len(splits))
    _repeat_warnings(trials)

    half = len(trials) // 2
    contests = [Contest(regimes[0], trials[:half], target), Contest(regimes[1], trials[half:], target)]
    verdicts, by_name = [], {one.name: one for one in sets}
    for contest in contests:
        name, estimator = contest.winner[0], as_estimator(contest.winner[1], models, target)
        estimator = by_name[name].pipeline(estimator) if name in by_name else estimator
        recipe = Recipe({id(layer): f"layers[{at}]" for at, layer in enumerate(layers)})
        verdicts.append(contest.verdict(*recipe.write(estimator, problem.lines)))
    return Comparison(
        target=problem.name,
        classes=None if target.classes is None else tuple(target.classes.tolist()),
        rows=len(problem.table),
        columns=tuple(map(str, problem.columns)),
        scores=tuple(score for contest in contests for score in contest.scores.values()),
        verdicts=tuple(verdicts),
        sample=_sample(problem, contests, mapped),
    )


def _repeat_warnings(trials: list[Trial]) -> None:
    """Say once what the folds were told many times. One fold's training and held-out rows are all rows."""
    # Encoders name a cause in one sentence, and what each does about it in the next.
    for problem in {text.split(". ")[0]: text for text in trials[0].counted}.values():
        warn(CountWarning(trials[0].counted[problem], problem))
    for warning in {str(warning): warning for trial in trials for warning in trial.warned}.values():
        warnings.warn(warning, stacklevel=3)


def _sample(problem: Problem, contests: list[Contest], mapped: np.ndarray) -> Sample:
    rows, classes, near = problem.places[0].rows, problem.target.classes, contests[0]
    x, y = (rows.restore(axis)[mapped] for axis in rows.locations.points)
    values = problem.target.values[mapped]
    # Scales are chosen inside each fold, so a feature may be missing from some. Those are left out.
    by_fold = [
        pd.DataFrame(trial.features, index=np.intersect1d(test, mapped))
        for trial, (_, test) in zip(near.trials, near.regime.splits, strict=True)
    ]
    features = pd.concat(by_fold, join="inner").sort_index()
    strengths = strongest(features, Target(values, classes))
    outcomes = {contest.regime.name: contest.outcomes(contest.winner)[mapped] for contest in contests}
    return Sample(
        x,
        y,
        rows.locations.planar,
        target=values if classes is None else classes[values.astype(np.int64)],
        folds={contest.regime.name: contest.regime.fold[mapped] for contest in contests},
        residuals=outcomes if classes is None else {name: 1 - given for name, given in outcomes.items()},
        features={name: features[name].to_numpy() for name in strengths},
        strengths=strengths,
    )
