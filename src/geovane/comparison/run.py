"""The comparison, from a table to its verdicts."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing

from geovane._core.arrays import sample
from geovane._core.docstrings import documented
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.errors import RowError, check_whole, holding_counts, warn_counts
from geovane._core.threads import thread_count
from geovane._core.typing import CV, Column, ColumnNames, CRSLike, Duration, TableLike
from geovane.comparison.figures import map_sample, periods
from geovane.comparison.judging import FALSE_WINS, Contest
from geovane.comparison.layers import safe_layers
from geovane.comparison.metrics import Metric, ScorerMetric
from geovane.comparison.models import Models, target_type_for
from geovane.comparison.problem import MIN_ROWS, Problem
from geovane.comparison.race import Entrants, Race, enough_folds
from geovane.comparison.recipe import Recipe
from geovane.comparison.result import CONSTANT, Comparison, Verdict
from geovane.comparison.sets import feature_sets
from geovane.comparison.trial import Trial
from geovane.layers.layer import Layer
from geovane.layers.raster import Raster
from geovane.validation.blocks import choose_block
from geovane.validation.forward_split import ForwardSplit, date_columns, only_date_column
from geovane.validation.regimes import FUTURE, make_regimes
from geovane.validation.sampling import dense_sample
from geovane.validation.timeline import Timeline

_MAPPED = 10_000
_MOST_WORKERS = 10


@documented
def compare(
    X: TableLike,
    y: Column,
    features: BaseEstimator | Sequence[BaseEstimator] | Mapping[str, BaseEstimator] | None = None,
    *,
    layers: Layer | Raster | Sequence[Layer | Raster] = (),
    model: str | BaseEstimator = "trees",
    cv: CV = 5,
    groups: Hashable = None,
    time: Hashable = None,
    gap: Duration = 0,
    horizon: Duration | None = None,
    sample_weight: "Column | None" = None,
    scoring: str | Callable[..., float] | None = None,
    log_target: bool = False,
    target_type: str = "auto",
    max_rows: int | None = 50_000,
    location: ColumnNames = None,
    crs: CRSLike = None,
    n_jobs: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Comparison:
    """Find out which location features help to predict `y`: near known places, in new areas, in the future.

    Each feature set is scored alone and with all the others, beside `GeoVectorizer` and the baselines: a
    constant, the table's other columns, and those with the raw coordinates. Encoders and models are fitted
    inside each fold. Features win only if they clearly beat every baseline, and also themselves with the
    locations shuffled.

    Parameters
    ----------
    X : table or geometries
        The locations, and any other columns that the model may use. Where a row has several locations,
        each is encoded, and the first decides the row's block.
    y : array-like
        Amounts or classes. Rows whose target is missing are left out.
    features : encoder, list of them or dict by name, optional
        The feature sets to try. By default: rotated axes, density, cell means, neighbours, kriging with and
        without the other columns, the measures of shapes, and what each of `layers` holds.
    layers : Layer, Raster or a list of them, default=()
        Surroundings, for the default feature sets and `GeoVectorizer`.
    model : {"trees", "xgboost", "ridge"} or estimator, default="trees"
        The boosted trees to run beside ridge and the mean of both: scikit-learn's, XGBoost's, or none.
        For classes, ridge is logistic regression. An estimator runs alone, on unscaled numbers with no gaps.
    cv : int, splitter or list of (train, test), default=5
        The number of folds; a `SpatialKFold` that says what a new area is; a `ForwardSplit` that says what
        the future is; or any other folds, which are scored in place of new areas.
    {groups}
    time : str or False, optional
        A column of X with dates or numbers such as years, by which the future is scored too. By default,
        the table's one column of dates, if it has one. False leaves the future out.
    {gap}
    horizon : str, timedelta or float, optional
        How far ahead the future is scored, such as "1 year". By default, a quarter of the rows.
    sample_weight : array-like, optional
        A weight for each row, in fitting and in scoring.
    scoring : str or callable, optional
        A scikit-learn scorer that decides the verdict, such as "roc_auc". By default, RMSE or log loss.
    log_target : bool, default=False
        Predict the base-10 logarithm of `y`, and show errors as percentages too.
    {target_type}
    max_rows : int or None, default=50_000
        A larger table is compared on whole patches of its map, which keep its density. None takes every row.
    {location}
    {crs}
    n_jobs : int, optional
        The cores to use; by default, all. Folds run side by side in joblib's workers.
    progress : callable, optional
        Called with the number of folds that are done, and the number in all.

    Returns
    -------
    Comparison
        Print it, or use `.verdict`, `.to_frame()`, `.to_dict()` and `.code()`.

    See Also
    --------
    SpatialKFold, ForwardSplit : The folds, for use with any estimator.

    Examples
    --------
    >>> import pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> homes = pd.DataFrame({"lat": rng.uniform(60, 60.1, 200), "lon": rng.uniform(10, 10.2, 200)})
    >>> compare(homes, rng.normal(size=200), model="ridge", n_jobs=1).verdict
    'Near known places and in new areas, nothing predicts clearly better than a constant.'
    """
    target_type = target_type_for(model, target_type)
    whole = Problem.read(
        X, y, sample_weight, log_target, target_type, location=location, crs=crs, groups=groups
    )
    time, notes = _find_time(whole, cv, time, wanted=bool(gap or horizon))
    gap = (cv.gap or gap) if isinstance(cv, ForwardSplit) else gap
    whole, layers = safe_layers(whole, layers, strict=groups is not None or time is not None)
    place, most = whole.places[0], len(whole.table) if max_rows is None else max_rows
    shared: dict[str, Any] = {
        "groups": groups,
        "time": time,
        "gap": gap,
        "horizon": horizon,
        "n_jobs": n_jobs,
    }
    regimes = make_regimes(
        whole.table.native, whole.target, 5 if cv is None else cv, **shared, **place.keywords
    )
    kept = dense_sample(place.rows, whole.target.known, check_whole(most, "max_rows", MIN_ROWS, 10**12))
    problem, regimes = whole.take(kept), [enough_folds(regime.among(kept)) for regime in regimes]
    if len(kept) < (rows := int(np.count_nonzero(whole.target.known))):
        notes.append(f"Compared on {len(kept):,} of them, in patches that keep the table's density.")

    metric = Metric(problem) if scoring is None else ScorerMetric(problem, scoring)
    models = Models.of(model, problem, [train for regime in regimes for train, _ in regime.splits])
    scale, entrants = _scale(whole), []
    for regime in regimes:
        timing = {"time": time, "gap": gap} if regime.name == FUTURE else {}
        contest = Contest(regime, metric, FALSE_WINS / len(regimes))
        entrants.append(Entrants(contest, feature_sets(problem, features, layers, scale, timing)))
    placed = np.flatnonzero(problem.places[0].rows.present)
    mapped = placed[sample(len(placed), _MAPPED)]
    entrants[0].mapped = np.isin(np.arange(len(kept)), mapped)

    cores = thread_count(n_jobs)
    workers = min(cores, _MOST_WORKERS)
    trial = Trial(problem.table.native, problem.target, problem.weights, models, cores // workers)
    Race(entrants, trial, workers, progress).run(problem.location_columns)
    # The training and test rows of one random fold are all rows.
    warn_counts(entrants[0].counts)

    timeline, future = None if time is None else Timeline.of(whole.table, time), entrants[-1].contest
    classes = problem.target.classes
    return Comparison(
        target=problem.name,
        classes=None if classes is None else tuple(classes.tolist()),
        rows=rows,
        columns=tuple(map(str, problem.columns)),
        metric=metric.name,
        scores=tuple(score for one in entrants for score in one.contest.scores([s.name for s in one.sets])),
        verdicts=tuple(_verdict(one, problem, models, layers) for one in entrants),
        periods=periods(future, timeline, in_steps=False) if timeline else (),
        steps=periods(future, timeline, in_steps=True) if timeline else (),
        notes=tuple(notes),
        sample=map_sample(problem, entrants, mapped),
    )


def _find_time(problem: Problem, cv: Any, time: Hashable, wanted: bool) -> tuple[Hashable, list[str]]:
    """The column that orders the rows, or else why the table's dates are of no use."""
    if isinstance(cv, ForwardSplit):
        time, wanted = time if cv.time is None else cv.time, True
    if time is False:
        return None, []
    if time is not None or wanted:
        return only_date_column(problem.table) if time is None else time, []
    found = [name for name in date_columns(problem.table) if name in problem.columns]
    if len(found) != 1:
        listed = ", ".join(map(repr, found))
        return None, [f"To score the future too, name one of the dates {listed} in time=."] * bool(found)
    dates = _safe_indexing(problem.table.native, np.flatnonzero(problem.target.known))
    try:
        with holding_counts():
            train, _ = next(ForwardSplit(time=found[0]).split(dates))
    except RowError as error:
        return None, [f"The future is not scored, since a row {error.problem}"]
    except ValueError:
        train = np.empty(0)
    if len(train) < MIN_ROWS:
        return None, [f"The future is not scored, since {found[0]!r} has too few dates."]
    return found[0], []


def _scale(problem: Problem) -> float:
    """A length that suits the data: the side of its default blocks."""
    locations = problem.places[0].rows.locations
    locations = locations.take(sample(len(locations), _MAPPED))
    frame = LocalFrame.around(locations)
    return choose_block(frame.space(*locations.points, 1), 5, frame.planar)


def _verdict(one: Entrants, problem: Problem, models: Models, layers: list[Any]) -> Verdict:
    name, model = one.contest.winner()
    sets = {features.name: features for features in one.sets}
    estimator = models.constant if name == CONSTANT else sets[name].pipeline(models, model)
    recipe = Recipe(
        {id(layer): f"layers[{at}]" for at, layer in enumerate(layers)}, problem.weights is not None
    )
    return one.contest.verdict(*recipe.write(estimator, problem.lines))
