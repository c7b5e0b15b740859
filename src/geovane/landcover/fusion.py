"""Which voters a classifier has, and how far it trusts each.

Their log probabilities are pooled with weights that sum to 1. With one source of evidence they are equal.
With objects and measurements, that is imagery or covariates, they are learnt on held-out blocks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import log_softmax

from geovane._core.arrays import sample
from geovane._core.classifier import decluster
from geovane._core.earth.locations import Locations
from geovane.landcover.features import Surroundings
from geovane.landcover.voters import Examples, Voter, fit_discriminant, fit_forest, fit_logistic
from geovane.validation.cross_validation import out_of_fold
from geovane.validation.splits import Splits

OBJECTS, MEASUREMENTS, BOTH = "objects", "measurements", "both"
# The models are slow to recognise a new patch of a class that they saw in few, so its prior is raised by
# this power of the number of patches.
RARE_CLASS_PRIOR = 0.6
# A mean of log probabilities is too timid. On held-out blocks of Malta and Raleigh, the likeliest factor was
# 1.2 to 1.6.
SHARPNESS = 1.3
_TREES, _TREES_IN_FOLDS = 150, 40
_MOST_ROWS_IN_A_FOLD = 4000
_SHARE_EMPHASIS = 3  # Covered shares carry over to new areas best, so their coefficients are shrunk least.
_PULL_TO_EQUAL_WEIGHTS = 1.0  # Against a log likelihood in which each patch counts once.

Recipe = tuple[str, Callable[[Examples], Voter]]


def recipes(object_columns: np.ndarray, n_broad: int, smooth_measurements: np.ndarray) -> list[Recipe]:
    """Each voter's source, and how to fit it.

    Features hold `object_columns` of `Surroundings`, of which the first `n_broad` are of broad classes, and
    then the measurements, of which a mask marks those that suit a linear model.
    """
    objects, measured = (
        np.arange(len(object_columns)),
        len(object_columns) + np.arange(len(smooth_measurements)),
    )
    emphasis = np.r_[
        np.where(Surroundings.are_shares(object_columns), _SHARE_EMPHASIS, 1), np.ones(len(measured))
    ]
    ring = Surroundings.ring_of(object_columns)
    # To a tree, what lies far around a place is only a way to tell where it is.
    near = objects[:n_broad][ring[:n_broad] < 3] if (ring[:n_broad] < 3).any() else objects[:n_broad]
    two_rings = objects[np.isin(ring, (-1, 1, 3))] if (ring < 0).any() else objects
    found: list[Recipe] = []
    if len(objects):
        found += [
            (OBJECTS, partial(fit_logistic, columns=objects, emphasis=emphasis, C=0.01)),
            (OBJECTS, partial(fit_discriminant, columns=two_rings, emphasis=emphasis)),
            (OBJECTS, partial(fit_forest, columns=near, smooth=True)),
        ]
    if len(measured):
        found += [
            (
                MEASUREMENTS,
                partial(fit_logistic, columns=measured[smooth_measurements], emphasis=emphasis, C=0.03),
            ),
            (MEASUREMENTS, partial(fit_forest, columns=measured, smooth=False)),
        ]
    if len(objects) and len(measured):
        found.append((BOTH, partial(fit_forest, columns=np.r_[near, measured], smooth=False)))
    return found


@dataclass(frozen=True)
class Labelled:
    """The training rows, and how to fit voters to some of them."""

    recipes: list[Recipe]
    features: np.ndarray
    labels: np.ndarray
    locations: Locations
    patch: float  # Rows of one class within this distance are much the same example.
    random_state: object
    n_jobs: int | None

    def fit(
        self, rows: np.ndarray | slice = slice(None), n_trees: int = _TREES
    ) -> tuple[list[Voter], np.ndarray]:
        """Voters for the classes among some rows, and each of those classes' number of patches."""
        labels = np.unique(self.labels[rows], return_inverse=True)[1]
        weights, rows_to_a_patch = decluster(self.locations.take(rows), labels, self.patch, self.n_jobs)
        examples = Examples(self.features[rows], labels, weights, n_trees, self.random_state, self.n_jobs)
        return [fit(examples) for _, fit in self.recipes], np.bincount(labels) / rows_to_a_patch

    def trust(self, splits: Splits) -> np.ndarray:
        """The voters' weights under which held-out rows are likeliest. Without folds, they are equal."""
        from scipy.optimize import minimize

        equal = np.full(len(self.recipes), 1 / len(self.recipes))
        splits = [(train, test) for train, test in splits if len(test) and len(set(self.labels[train])) > 1]
        if not splits:
            return equal
        votes = out_of_fold(self._votes, splits, len(self.labels)).predictions
        scored = np.isfinite(votes[np.arange(len(votes)), 0, self.labels])
        weights, rows_to_a_patch = decluster(self.locations, self.labels, self.patch, self.n_jobs)
        weights = (weights * np.mean(weights / rows_to_a_patch[self.labels]))[scored]
        votes, truth = votes[scored], np.eye(votes.shape[2])[self.labels[scored]]
        unseen = np.where(np.isnan(votes[:, 0]), -50.0, 0.0)
        votes = np.nan_to_num(votes)

        def loss(trust: np.ndarray) -> tuple[float, np.ndarray]:
            # The sum is left free, so that overconfidence isn't blamed on any one voter.
            pooled, uneven = log_softmax(trust @ votes + unseen, axis=1), trust - trust.mean()
            slope = np.einsum("i,ivk,ik->v", weights, votes, np.exp(pooled) - truth)
            value = _PULL_TO_EQUAL_WEIGHTS * uneven @ uneven - weights @ (pooled * truth).sum(axis=1)
            return value, slope + 2 * _PULL_TO_EQUAL_WEIGHTS * uneven

        trust = minimize(loss, equal, jac=True, bounds=[(1e-3, None)] * len(equal)).x
        return trust / trust.sum()

    def _votes(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """(rows, voters, classes), with NaN for a class that the training rows lack."""
        train = np.union1d(
            train[sample(len(train), _MOST_ROWS_IN_A_FOLD)], train[np.unique(self.labels[train], True)[1]]
        )
        (voters, patches), features = self.fit(train, _TREES_IN_FOLDS), self.features[test]
        votes = np.full((len(test), len(voters), self.labels.max() + 1), np.nan)
        own = np.stack([voter.vote(features, self.n_jobs) for voter in voters], axis=1)
        votes[:, :, np.unique(self.labels[train])] = own - RARE_CLASS_PRIOR * np.log(patches)
        return votes
