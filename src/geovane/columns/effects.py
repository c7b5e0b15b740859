"""Text with many values, as how far each category's mean target lies from the whole table's."""

import math
from dataclasses import dataclass

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane.validation.recency import half_life
from geovane.validation.viewpoint import Viewpoint
from geovane.validation.visible import VisibleSums

_CLEARLY = 3.0  # Standard deviations by which categories must differ more than chance would make them.


@saved("category-effects")
@dataclass(frozen=True)
class CategoryEffects:
    """Target encoding (Micci-Barreca 2001) among the rows that each row may see.

    The effect is 0 for a category that a row sees nothing of, so an unseen one needs no fill.
    """

    by_category: VisibleSums  # Of the weights, then of the weighted targets.
    overall: VisibleSums
    smooth: float  # The rows that the overall mean counts for. Infinite if categories differ only by chance.

    def __post_init__(self) -> None:
        alike = self.by_category.values.shape[1] == self.overall.values.shape[1]
        check_state(alike and self.smooth > 0, "the effects of categories")

    @classmethod
    def fit(
        cls, codes: np.ndarray, n_codes: int, targets: np.ndarray, weights: np.ndarray, view: Viewpoint
    ) -> "CategoryEffects":
        """From observations' categories, or -1, and their (n, k) targets."""
        known = codes >= 0
        smooth, life = shrinkage(codes[known], targets[known], weights[known]), math.inf
        if view.time is not None and smooth < math.inf:
            life = half_life(codes[known], targets[known], view.take(known), smooth)
        values = np.column_stack([weights, targets * weights[:, None]])
        return cls(
            VisibleSums.of(codes, n_codes, values, view, life),
            VisibleSums.of(np.zeros_like(codes), 1, values, view, life),
            smooth,
        )

    def of(self, codes: np.ndarray, view: Viewpoint) -> np.ndarray:
        """The share of the rows that each category has, then its k effects: (n, 1 + k)."""
        own, whole = self.by_category.seen(codes, view), self.overall.seen(np.zeros_like(codes), view)
        share = own[:, :1] / np.maximum(whole[:, :1], 1e-300)
        return np.hstack([share, (own[:, 1:] - share * whole[:, 1:]) / (own[:, :1] + self.smooth)])


def shrinkage(codes: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """The variance within categories over that between them, by a one-way analysis of variance.

    It is infinite if the categories differ only by chance.
    """
    _, codes = np.unique(codes, return_inverse=True)
    sizes = np.bincount(codes, weights)
    between_freedom, within_freedom = len(sizes) - 1, len(codes) - len(sizes)
    if between_freedom < 1 or within_freedom < 1:
        return math.inf
    centred = targets - np.average(targets, axis=0, weights=weights)
    between = sum((np.bincount(codes, weights * column) ** 2 / sizes).sum() for column in centred.T)
    noise = (weights @ centred**2).sum() - between
    noise, between = max(noise, 1e-9 * between) / within_freedom, between / between_freedom
    if not between > noise * (1 + _CLEARLY * math.sqrt(2 / between_freedom + 2 / within_freedom)):
        return math.inf
    typical_size = (sizes.sum() - sizes @ sizes / sizes.sum()) / between_freedom
    # A power of two, so that no one target is likely to move it.
    return 2.0 ** round(math.log2(noise * typical_size / (between - noise)))
