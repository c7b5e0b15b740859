"""Scoring a classifier on held-out blocks, and fitting it to all samples."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterSampler

from geovane._core.earth.units import metres
from geovane._core.errors import holding_counts
from geovane._core.inputs.target import Target
from geovane._core.typing import Distance
from geovane.landcover.assessment import Assessment
from geovane.landcover.model import LandCoverModel
from geovane.landcover.models import search_space
from geovane.landcover.sampling import Samples
from geovane.validation.cross_validation import OutOfFold, fit_and_predict, out_of_fold, run_folds
from geovane.validation.spatial_kfold import SpatialKFold
from geovane.validation.splits import Splits, read_splits, view_of

_SEARCH_FOLDS = 3
_USUAL_BLOCK, _SMALLEST_BLOCK = 2000.0, 1000.0  # Metres. Smaller ones mostly measure memory of a patch.
_WIDEST_BUFFER = 2000.0


def block_folds(
    samples: Samples, n_splits: int = 5, block: Distance | None = None, buffer: Distance | None = None
) -> SpatialKFold:
    """Buffered folds. By default, blocks are at least 2 km wide, and the buffer is a quarter of that.

    A region with fewer than three such blocks to a fold gets blocks of 1 km, or failing that, what fits.
    """
    if block is None:
        block = suited = SpatialKFold(n_splits).assign(samples.X).block or _SMALLEST_BLOCK
        for side in (_SMALLEST_BLOCK, _USUAL_BLOCK):
            if side > suited and _blocks_in(samples, side) >= (3 if side == _USUAL_BLOCK else 1) * n_splits:
                block = side
    if buffer is None:
        buffer = min(metres(block, "block") / 4, _WIDEST_BUFFER)
    return SpatialKFold(n_splits, block, buffer)


def assess(
    classifier: BaseEstimator,
    samples: Samples,
    folds: SpatialKFold | None = None,
    *,
    search: int = 0,
    all_folds: bool = True,
    on_fold: Callable[[], object] = lambda: None,
) -> Assessment:
    """Score an unfitted classifier on blocks that are held out from it.

    Parameters
    ----------
    classifier : LandCoverClassifier, or a network
        It is cloned for each fold.
    samples : Samples
        From `sample_labels`.
    folds : SpatialKFold, optional
        Its buffer is kept clear of training rows. By default, five folds of blocks of 2 km or more, with a
        buffer of a quarter of their side.
    search : int, default=0
        How many random settings compete with the given ones, on blocks inside each fold's training rows.
    all_folds : bool, default=True
        Otherwise only the first fold is scored.
    on_fold : callable, optional
        Called after each fold.

    Returns
    -------
    Assessment
        Print it for the scores of the sample and, where the labels cover their region, of a map.

    See Also
    --------
    fit_model : The model for maps.
    """
    codes = np.array(samples.legend.codes)
    if len(codes) < 2:
        raise ValueError(
            f"Where the layers have data, the labels hold only {samples.legend.captions}. A classifier "
            "needs two classes or more: use a larger region or a finer level, or drop fewer."
        )
    folds = block_folds(samples) if folds is None else folds
    X, y, block = samples.X, samples.y, folds.assign(samples.X).block
    splits = _splits(folds, X, y)

    def work(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        settings = {}
        if search:
            inner = clone(folds).set_params(n_splits=_SEARCH_FOLDS, block=block)
            settings = _search(classifier, X.iloc[train], y[train], search, inner)
        return fit_and_predict(clone(classifier).set_params(**settings), X, y, codes)(train, test), settings

    scored = splits if all_folds else splits[:1]
    with holding_counts():  # `fit_model` warns once of the samples near the edge.
        results = run_folds(work, scored, progress=lambda *_: on_fold())
    probabilities = OutOfFold.of([result for result, _ in results], scored, len(y)).predictions
    fold = OutOfFold.of([test for _, test in splits], splits, len(y)).fold
    return Assessment(
        samples, block, metres(folds.buffer, "buffer", zero_ok=True), fold, probabilities, results[0][1]
    )


def fit_model(
    classifier: BaseEstimator, samples: Samples, dropped: tuple[str, ...] = (), **settings: Any
) -> LandCoverModel:
    """Fit a classifier to all samples, as a model for maps.

    Parameters
    ----------
    classifier : LandCoverClassifier, or a network
        Unfitted. It is cloned.
    samples : Samples
        From `sample_labels`.
    dropped : tuple of str, default=()
        The classes that the classifier's layer was stripped of, as any later layer will be.
    **settings
        Parameters of the classifier, such as an `Assessment`'s `settings`.

    Returns
    -------
    LandCoverModel

    See Also
    --------
    assess : How well it does in new areas.
    geovane.landcover.maps.write_map : Its map.
    """
    fitted = clone(classifier).set_params(**settings).fit(samples.X, samples.y)
    return LandCoverModel(fitted, samples.legend, samples.grid, samples.weights, dropped)


def _blocks_in(samples: Samples, side: float) -> int:
    try:
        return int(SpatialKFold(2, side).assign(samples.X).group.max()) + 1
    except ValueError:  # They all lie in one.
        return 1


def _splits(folds: SpatialKFold, X: Any, y: np.ndarray) -> Splits:
    classes, labels = np.unique(y, return_inverse=True)
    return read_splits(folds, X, y, view_of(X, Target(labels.astype(float), classes)))


def _search(classifier: Any, X: Any, y: np.ndarray, tries: int, folds: SpatialKFold) -> dict[str, Any]:
    space, classes, splits = search_space(classifier), np.unique(y), _splits(folds, X, y)

    def accuracy(settings: dict[str, Any]) -> float:
        work = fit_and_predict(clone(classifier).set_params(**settings), X, y, classes)
        return float(np.mean(classes[out_of_fold(work, splits, len(y)).predictions.argmax(axis=1)] == y))

    # The given settings take part, and win a tie, so that a short search can't make a model worse.
    given = {name: classifier.get_params()[name] for name in space}
    best = max([given, *ParameterSampler(space, tries, random_state=0)], key=accuracy)
    return {name: np.asarray(value).item() for name, value in best.items()}
