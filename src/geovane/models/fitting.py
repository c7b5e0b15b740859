"""The steps of a fit: drafts that show each member's errors, and then the members themselves."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from sklearn.base import clone

from geovane._core.arrays import sample
from geovane._core.errors import GeovaneWarning, holding_counts
from geovane._core.inputs.table import Table
from geovane.models.design import Design, Layout
from geovane.models.ensemble import Blend, Ensemble, Outcomes
from geovane.models.evidence import Evidence, HeldOut, Weights, blend_weights
from geovane.models.inner_splits import InnerSplit, inner_splits
from geovane.models.intervals import Intervals
from geovane.models.members import Recipe
from geovane.models.probabilities import Probabilities
from geovane.validation.training import Training

_LEAST_WEIGHT = 0.04  # A member with less isn't worth its time and its size.
_MOST_TESTED = 30_000

Plan = list[Recipe]
Calibrate = Callable[[HeldOut, Weights, Plan, Design], Intervals | Probabilities]


@dataclass(frozen=True)
class Fitting:
    """A training table, with the features that it got from a vectorizer that saw all of it."""

    table: Table
    y: Any
    training: Training
    outcomes: Outcomes
    layout: Layout
    design: Design
    n_jobs: int | None

    def hold_out(self, placed: Plan, unplaced: Plan) -> tuple[HeldOut, HeldOut]:
        """What drafts of each plan predict for rows that they never saw: with their places, and without."""
        view, xyz = self.training.view, self.design.positions[:, 0].T
        splits = inner_splits(view, self.training.lends, xyz, self.layout.extent.planar)
        drafts = [self._draft(split, placed, unplaced) for split in splits]
        return self._pooled([draft[0] for draft in drafts]), self._pooled([draft[1] for draft in drafts])

    def blend(self, plan: Plan, held_out: HeldOut, calibrate: Calibrate) -> Blend:
        """Weigh the members, and fit those that matter to all the rows."""
        weights, evidence = blend_weights(held_out), held_out.evidence
        kept = weights.shares.max(axis=0) >= _LEAST_WEIGHT
        # A row that sees no earlier row needs a member that reads only its own columns.
        kept[np.argmax(weights.shares[1] + [not recipe.needs_past for recipe in plan])] = True
        plan, weights = list(compress(plan, kept)), weights.among(kept)
        held_out = held_out._replace(evidence=replace(evidence, predictions=evidence.predictions[:, kept]))
        rows = np.flatnonzero(self.training.lends)
        ensemble = Ensemble.fit(plan, self.layout, self.design, self.outcomes, rows, None, self.n_jobs)
        return Blend(ensemble, weights, calibrate(held_out, weights, plan, self.design))

    def _draft(
        self, split: InnerSplit, placed: Plan, unplaced: Plan
    ) -> list[tuple[np.ndarray, Evidence] | None]:
        """Repeat the whole fit, the vectorizer's too, without a split's test rows."""
        group, used = self.training.view.group, split.train & self.training.lends
        vectorizer = clone(self.layout.vectorizer)
        if group is not None and len(np.unique(group[used & (group >= 0)])) < 2:
            # The one group that is left has no other to see, so its rows see each other.
            vectorizer.set_params(groups=None)
        weights = split.train * (1.0 if self.training.weights is None else self.training.weights)
        with holding_counts(), warnings.catch_warnings(action="ignore", category=GeovaneWarning):
            encoded = vectorizer._fit_encode(self.table, self.y, weights)[0]
        layout = Layout.of(vectorizer, encoded, self.outcomes.amounts, used, self.n_jobs)
        design, train = layout.design(encoded, self.n_jobs), np.flatnonzero(used)
        del encoded

        def tested(plan: Plan, chosen: np.ndarray) -> tuple[np.ndarray, Evidence] | None:
            if not len(test := np.flatnonzero(chosen)):
                return None
            test = test[sample(len(test), _MOST_TESTED)]
            ensemble = Ensemble.fit(plan, layout, design, self.outcomes, train, test, self.n_jobs)
            part = design.take(test)
            distance = layout.extent.distance(part.positions, self.n_jobs) * (plan is placed)
            return test, ensemble.evidence(part, distance, self.n_jobs)

        seeing = split.test & design.has_past
        return [tested(placed, seeing & design.placed), tested(unplaced, seeing)]

    def _pooled(self, drafts: list[tuple[np.ndarray, Evidence] | None]) -> HeldOut:
        if not (found := [draft for draft in drafts if draft]):
            raise ValueError(
                "The rows with a location are too few, or in too few groups or dates, to hold any out "
                f"({self.training.lends.sum():,} sample(s)), so no error could be measured."
            )
        rows, evidence = np.concatenate([one[0] for one in found]), Evidence.join([one[1] for one in found])
        return HeldOut(evidence, self.outcomes.values[rows], self.outcomes.weights_of(rows, evidence.ahead))
