"""Members that are fitted side by side to one design, and their calibrated blend."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane._core.outliers import fences
from geovane.models.design import Design, Layout
from geovane.models.evidence import Evidence, Weights
from geovane.models.intervals import Intervals
from geovane.models.members import Examples, Member, Recipe
from geovane.models.probabilities import Probabilities

_BOOSTED_CLASSES = 10  # Boosting grows a tree for each class in each round.
# Later rows share the luck of one or two periods, so for classes each says less than a row held out alone.
_LATER_WEIGHT = 0.1
_LOGISTIC_CLASSES = 50  # Its cost grows with their square, since kriging gives each class a feature.


@dataclass(frozen=True)
class Outcomes:
    """What is to be learned, with an entry for every row of the table."""

    values: np.ndarray  # Amounts as they are modelled, or the classes' numbers.
    weights: np.ndarray | None
    n_classes: int

    @property
    def amounts(self) -> np.ndarray | None:
        return None if self.n_classes else self.values

    def weights_of(self, rows: np.ndarray, ahead: np.ndarray | float = 0) -> np.ndarray:
        """Some rows' weights, given how far past the last training date they lie."""
        weights = (
            np.ones(len(rows)) if self.weights is None else self.weights[rows] / self.weights[rows].mean()
        )
        return weights * np.where(ahead, _LATER_WEIGHT, 1) if self.n_classes else weights

    def examples(self, design: Design, rows: np.ndarray, columns: np.ndarray, corrects: bool) -> Examples:
        target = self.values[rows]
        if not self.n_classes:
            target = target - design.start(corrects)[rows]
            target = np.clip(target, *fences(target))
        ahead = design.ahead[rows]
        weights = None if self.weights is None and not ahead.any() else self.weights_of(rows, ahead)
        return Examples(design.features[np.ix_(rows, columns)], target, weights, self.n_classes)


def recipes(estimator: Any, n_classes: int, placed: bool) -> list[Recipe]:
    """The members for rows with a location, or for rows with none."""
    if estimator is not None:
        return [Recipe("estimator", estimator, "all" if placed else "columns")]
    boosts, amounts = n_classes <= _BOOSTED_CLASSES, not n_classes
    linear = n_classes <= _LOGISTIC_CLASSES
    if not placed:
        family = "boosting" if boosts else "forest"
        return [Recipe(family, family, "columns"), *[Recipe("linear", "linear", "columns")] * linear]
    return [
        *[Recipe("boosting", "boosting", "all", amounts), Recipe("raw boosting", "boosting", "raw")] * boosts,
        *[Recipe("residual forest", "forest", "all", True)] * amounts,
        Recipe("forest", "forest", "all"),
        Recipe("raw forest", "forest", "raw"),
        *[Recipe("linear", "linear", "all", amounts)] * linear,
        *[Recipe("kriging", "identity", "estimate")] * (not boosts),
    ]


@saved("ensemble")
@dataclass(frozen=True, eq=False)
class Ensemble:
    members: tuple[Member, ...]
    spread: Member | None  # Predicts the size of kriging's error.
    n_classes: int

    @classmethod
    def fit(
        cls,
        recipes: list[Recipe],
        layout: Layout,
        design: Design,
        outcomes: Outcomes,
        train: np.ndarray,
        test: np.ndarray | None,
        n_jobs: int | None,
    ) -> "Ensemble":
        """Fit to the rows at the positions `train`. With `test` it is a draft, to measure errors with."""

        def fit(recipe: Recipe) -> Member:
            columns, needs_past = layout.columns[recipe.reads], recipe.needs_past
            rows = train[design.has_past[train]] if needs_past and design.has_past[train].any() else train
            rows = rows[sample(len(rows), recipe.most_rows(len(columns), test is not None))]
            examples = outcomes.examples(design, rows, columns, recipe.corrects)
            held_out = None if test is None else outcomes.examples(design, test, columns, recipe.corrects)
            seen = outcomes.values[train] if recipe.family == "identity" else examples.target
            classes = np.unique(seen) if outcomes.n_classes else None
            return Member(
                recipe.name,
                recipe.fit(examples, held_out, n_jobs),
                columns,
                recipe.corrects,
                classes,
                needs_past,
            )

        has_spread = not outcomes.n_classes and recipes[0].reads != "columns"
        spread = fit(Recipe("spread", "spread", "all", True)) if has_spread else None
        return cls(tuple(map(fit, recipes)), spread, outcomes.n_classes)

    def predictions(self, design: Design, n_jobs: int | None) -> np.ndarray:
        """(n, members, outputs)"""
        predictions = np.empty((len(design), len(self.members), self.n_classes or 1))
        for at, member in enumerate(self.members):
            predictions[:, at] = member.predict(design.features, self.n_classes, n_jobs)
            if not self.n_classes:
                predictions[:, at, 0] += design.start(member.corrects)
        if (
            not design.has_past.all()
            and not (needy := np.array([one.needs_past for one in self.members])).all()
        ):
            alone = predictions[~design.has_past]
            alone[:, needy] = alone[:, ~needy].mean(axis=1, keepdims=True)
            predictions[~design.has_past] = alone
        return predictions

    def evidence(self, design: Design, distance: np.ndarray, n_jobs: int | None) -> Evidence:
        spread = (
            np.abs(self.spread.predict(design.features, 0, n_jobs)[:, 0])
            if self.spread
            else np.ones(len(design))
        )
        return Evidence(self.predictions(design, n_jobs), spread, distance, design.ahead)


@saved("blend")
@dataclass(frozen=True, eq=False)
class Blend:
    ensemble: Ensemble
    weights: Weights
    calibration: Intervals | Probabilities

    def __post_init__(self) -> None:
        check_state(self.weights.shares.shape[1] == len(self.ensemble.members), "the blend")
