"""Each site's mean residual over the observations that a row may see, under the trend that it may use."""

import math
from dataclasses import dataclass

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane.points.kriging.sample import Sample, held_out_folds, means_by
from geovane.points.kriging.sites import Sites
from geovane.points.kriging.steps import past_of
from geovane.validation.viewpoint import FOLDS, Viewpoint


@saved("site-means")
@dataclass(frozen=True)
class FoldMeans:
    """Without time, a training row uses its fold's trend everywhere, and of its own site the other folds."""

    counts: np.ndarray  # (sites, 6): the weight of each site's observations without each fold, and in all.
    means: np.ndarray  # (sites, 11, targets): under each trend, then under each fold's without that fold.

    def __post_init__(self) -> None:
        shaped = self.means.ndim == 3 and self.means.shape[:2] == (len(self.counts), 2 * FOLDS + 1)
        check_state(shaped and self.counts.shape[1:] == (FOLDS + 1,), "the sites' means")

    @classmethod
    def of(cls, sites: Sites, sample: Sample, residuals: np.ndarray) -> "FoldMeans":
        """From the (rows, models, targets) residuals."""
        site, m = sites.own(sample.view), len(sites)
        counts = np.empty((m, FOLDS + 1), np.float32)
        means = np.empty((m, 2 * FOLDS + 1, residuals.shape[2]), np.float32)
        for fold in range(FOLDS + 1):
            others = sample.weights * (sample.view.fold != fold)
            counts[:, fold] = np.bincount(site, others, m)
            means[:, fold] = means_by(site, m, sample.weights, residuals[:, fold])
            if fold < FOLDS:
                means[:, FOLDS + 1 + fold] = means_by(site, m, others, residuals[:, fold])
        return cls(counts, means)

    def look_up(
        self, sites: Sites, found: np.ndarray, view: Viewpoint, models: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The count at each site that a row found, and its position in the first two axes of `means`."""
        hidden = sites.hidden(found, view)
        cells = found * np.int64(2 * FOLDS + 1) + models[:, None] + (hidden < FOLDS) * (FOLDS + 1)
        return self.counts[found, hidden] * (found >= 0), cells


@saved("site-histories")
@dataclass(frozen=True)
class PastMeans:
    """With time: a site's running means up to each position in `Sites.history`, and last those of no rows.

    Each observation's weight halves at every `half_life` before that position's time.
    """

    counts: np.ndarray  # (rows + 1, pasts)
    means: np.ndarray  # (rows + 1, models, targets)
    half_life: float = math.inf

    def __post_init__(self) -> None:
        shaped = (self.counts.ndim, self.means.ndim) == (2, 3) and len(self.counts) == len(self.means)
        check_state(shaped and self.half_life > 0, "the sites' histories")

    @classmethod
    def of(
        cls, sites: Sites, sample: Sample, residuals: np.ndarray, half_life: float = math.inf
    ) -> "PastMeans":
        view, folds = sample.view, held_out_folds(sample.view)
        counts = np.empty((len(sample) + 1, len(folds)), np.float32)
        means = np.empty((len(sample) + 1, *residuals.shape[1:]), np.float32)
        for past, models in enumerate(np.split(np.arange(residuals.shape[1]), len(folds))):
            weights = (sample.weights * (view.fold != folds[past]))[:, None]
            totals = running(sites, view, weights, half_life)
            # A count too small for float32 has no mean.
            counts[:, past], totals = totals[:, 0], np.maximum(totals, 1e-45)
            for model in models:
                means[:, model] = running(sites, view, weights * residuals[:, model], half_life) / totals
        return cls(counts, means, half_life)

    def look_up(
        self, sites: Sites, found: np.ndarray, view: Viewpoint, models: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As in `FoldMeans`, with the counts faded to each row's cutoff."""
        last = sites.last(found, view)
        counts = self.counts[last, past_of(view)[:, None]]
        if self.half_life < math.inf:
            counts = counts * fading(sites, last, view, self.half_life)
        return counts, last * self.means.shape[1] + models[:, None]


def running(sites: Sites, view: Viewpoint, values: np.ndarray, half_life: float) -> np.ndarray:
    """`History.running` of the (n, k) values of the observations that have this viewpoint."""
    by_row = np.empty((len(sites.of_row), values.shape[1]))
    by_row[view.observation] = values
    return sites.history.running(by_row, half_life)


def fading(sites: Sites, positions: np.ndarray, view: Viewpoint, half_life: float) -> np.ndarray:
    """What is left, at each row's cutoff, of the weights at these positions in the sites' history."""
    return np.exp2(
        np.where(positions < 0, 0, sites.history.times[positions] - view.cutoff[:, None]) / half_life
    )
