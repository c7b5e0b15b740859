"""Scoring a classifier on held-out blocks, and fitting it to all samples."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, ParameterSampler

from geovane._core.errors import holding_counts
from geovane.landcover.model import LandCoverModel, with_priors
from geovane.landcover.models import search_space
from geovane.landcover.sampling import Samples, warn_near_edge
from geovane.validation.spatial_kfold import SpatialKFold

_SEARCH_FOLDS = 3
_SMALLEST_BLOCK = 1000.0  # Metres. Smaller ones mostly measure memory of a patch.


@dataclass(frozen=True)
class Assessment:
    """Predictions for samples whose blocks were held out. Classes are in the legend's order."""

    samples: Samples
    block: float
    fold: np.ndarray  # Of each sample.
    probabilities: np.ndarray  # NaN for the samples of folds that weren't scored.
    settings: dict[str, Any]  # What a search chose on the first fold's training part.

    @cached_property
    def scored(self) -> np.ndarray:
        return ~np.isnan(self.probabilities[:, 0])

    @cached_property
    def truth(self) -> np.ndarray:
        return np.searchsorted(self.samples.legend.codes, self.samples.y[self.scored])

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.probabilities[self.scored].argmax(axis=1)

    @cached_property
    def confusion(self) -> np.ndarray:
        """Counts with a row for each true class and a column for each predicted one."""
        return metrics.confusion_matrix(
            self.truth, self.predicted, labels=range(len(self.samples.legend.codes))
        )

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.truth == self.predicted))

    @property
    def kappa(self) -> float:
        return float(metrics.cohen_kappa_score(self.truth, self.predicted))

    @property
    def map_accuracy(self) -> float:
        """The share of the labelled area that a map gets right, where each class counts by its size."""
        mapped = with_priors(self.probabilities[self.scored], self.samples.weights).argmax(axis=1)
        return float(np.average(mapped == self.truth, weights=self.samples.weights[self.truth]))

    @property
    def by_class(self) -> list[dict[str, Any]]:
        """Each class's caption, colour, cells and samples, and its scores as text."""
        legend = self.samples.legend
        *scores, _ = metrics.precision_recall_fscore_support(
            self.truth, self.predicted, labels=range(len(legend.codes)), zero_division=np.nan
        )
        texts = np.where(np.isnan(scores), "-", np.char.mod("%.2f", scores))
        return [
            {"caption": caption, "colour": colour, "cells": self.samples.cells[code]}
            | {"samples": np.count_nonzero(self.samples.y == code)}
            | dict(zip(("precision", "recall", "f1"), own, strict=True))
            for code, caption, colour, own in zip(
                legend.codes, legend.captions, legend.colours, texts.T, strict=True
            )
        ]

    @property
    def summary(self) -> str:
        side = f"{self.block:g} m" if self.block < 1000 else f"{self.block / 1000:g} km"
        scored, folds = len(np.unique(self.fold[self.scored])), self.fold.max() + 1
        return (
            f"Scored on {len(self.truth):,} class-balanced samples in held-out blocks of {side} "
            f"({scored} of {folds} folds)."
        )

    def __str__(self) -> str:
        width = max(len(caption) for caption in [*self.samples.legend.captions, "class"])
        line = "{caption:<{width}}  {cells:>10}  {samples:>7}  {precision:>9}  {recall:>6}  {f1:>4}"
        header = {name: name for name in ("cells", "samples", "precision", "recall")}
        rows = [header | {"caption": "class", "f1": "F1"}, *self.by_class]
        chosen = ", ".join(f"{name}={value:.4g}" for name, value in self.settings.items())
        return "\n".join(
            [
                self.summary,
                *[f"The search chose {chosen}."] * bool(chosen),
                f"Overall accuracy {self.accuracy:.1%}, kappa {self.kappa:.3f}.",
                f"A map is right on about {self.map_accuracy:.1%} of the area.",
                "",
                *(line.format(width=width, **row) for row in rows),
            ]
        )


def block_folds(samples: Samples, n_splits: int, block: Any) -> SpatialKFold:
    """Folds whose blocks, unless given, suit the samples."""
    if block is None:
        block = max(SpatialKFold(n_splits).assign(samples.X).block or 0, _SMALLEST_BLOCK)
    return SpatialKFold(n_splits, block)


def assess(
    classifier: Any,
    samples: Samples,
    folds: SpatialKFold,
    *,
    search: int = 0,
    all_folds: bool = True,
    on_fold: Callable[[], object] = lambda: None,
) -> Assessment:
    """Score an unfitted classifier on every fold, or on the first.

    With `search`, that many random settings vie with the given ones, on blocks inside each training part.
    """
    if len(samples.legend.codes) < 2:
        raise ValueError(
            f"Where the extract has data, the labels hold only {samples.legend.captions}. A classifier "
            "needs two classes or more: use a larger extract or a finer level, or drop fewer."
        )
    dealt = folds.assign(samples.X)
    assert dealt.block is not None
    probabilities, chosen = np.full((len(samples.y), len(samples.legend.codes)), np.nan), []
    for fold in range(dealt.fold.max() + 1 if all_folds else 1):
        held = dealt.fold == fold
        X, y = samples.X[~held], samples.y[~held]
        probabilities[held] = 0
        with holding_counts():  # `fit_model` warns once of the samples near the edge.
            chosen.append(_search(classifier, X, y, search, dealt.block) if search else {})
            fitted = clone(classifier).set_params(**chosen[-1]).fit(X, y)
            known = np.isin(samples.legend.codes, fitted.classes_)
            probabilities[np.ix_(held, known)] = fitted.predict_proba(samples.X[held])
        on_fold()
    return Assessment(samples, dealt.block, dealt.fold, probabilities, chosen[0])


def fit_model(
    classifier: Any, samples: Samples, dropped: tuple[str, ...] = (), **settings: Any
) -> LandCoverModel:
    """A model for maps, fitted to all samples."""
    with holding_counts() as held:
        fitted = clone(classifier).set_params(**settings).fit(samples.X, samples.y)
    warn_near_edge(max(held.values(), default=0), "samples")
    return LandCoverModel(fitted, samples.legend, samples.grid, samples.weights, dropped)


def _search(classifier: Any, X: Any, y: np.ndarray, tries: int, block: float) -> dict[str, Any]:
    space = search_space(classifier)
    # The given settings take part, and win a tie, so that a short search can't make a model worse.
    given = {name: classifier.get_params()[name] for name in space}
    candidates = [given, *ParameterSampler(space, tries, random_state=0)]
    grid = [{name: [value] for name, value in one.items()} for one in candidates]
    folds = SpatialKFold(_SEARCH_FOLDS, block)
    search = GridSearchCV(classifier, grid, cv=folds, refit=False, error_score="raise")
    return {name: np.asarray(value).item() for name, value in search.fit(X, y).best_params_.items()}
