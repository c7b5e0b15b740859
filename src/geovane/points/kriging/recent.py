"""A pull toward the neighbours' latest residuals, which lets go as they age.

Kriging weighs all of a site's past alike, which suits what lasts at a place. Here each observation's kriging
weight is faded by its age, and the estimate moves toward the mean under those weights, by their total over
that total plus `smooth`. Long after the last training row, what lasts is all that remains.
"""

import math
from dataclasses import dataclass

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane.points.kriging.means import PastMeans, fading, running
from geovane.points.kriging.sample import Sample
from geovane.points.kriging.sites import Sites
from geovane.validation.recency import best_half_life
from geovane.validation.viewpoint import Viewpoint

_SMOOTHS = 2.0 ** np.arange(-4, 4)  # Times the typical total of the faded weights.
_MOST_TARGETS = 8


@saved("recent-means")
@dataclass(frozen=True)
class Recent:
    faded: PastMeans
    smooth: float

    def __post_init__(self) -> None:
        check_state(self.smooth > 0, "the recent means")

    @classmethod
    def fit(
        cls,
        sites: Sites,
        sample: Sample,
        residuals: np.ndarray,
        rows: np.ndarray,
        found: np.ndarray,
        weights: np.ndarray,
    ) -> "Recent | None":
        """What best predicts some `rows` from the sites that they found, with their kriging weights."""
        view, asking = sample.view, sample.view.take(rows)
        assert view.time is not None
        values = residuals[:, -1, np.argsort(-residuals[rows, -1].var(axis=0), kind="stable")[:_MOST_TARGETS]]
        counted = sample.weights[:, None] * np.column_stack([np.ones(len(values)), values])
        last = sites.last(found, asking)
        sums = running(sites, view, counted, math.inf)[last]
        each = weights / np.maximum(sums[..., 0], 1e-300)
        lasting = np.einsum("qj,qjk->qk", each, sums[..., 1:])
        smooths = {}

        def errors(life: float) -> np.ndarray:
            left = values[rows] - lasting
            if life == math.inf:
                return (left**2).sum(axis=1)
            fresh = np.maximum(each, 0) * fading(sites, last, asking, life)
            faded = np.einsum("qj,qjk->qk", fresh, running(sites, view, counted, life)[last])
            total, pull = faded[:, :1], faded[:, 1:] - faded[:, :1] * lasting
            tried = max(float(total.mean()), 1e-9) * _SMOOTHS
            squares = ((left - pull / (total + tried[:, None, None])) ** 2).sum(axis=2)
            smooths[life] = float(tried[best := np.argmin(squares.sum(axis=1))])
            return squares[best]

        life = best_half_life(errors, float(np.ptp(view.time)))
        return None if life == math.inf else cls(PastMeans.of(sites, sample, residuals, life), smooths[life])

    def blend(
        self, sites: Sites, found: np.ndarray, view: Viewpoint, counts: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weights of the sites' lasting means, of their faded ones, and the faded counts."""
        faded = self.faded.look_up(sites, found, view, np.zeros(len(found), np.int64))[0]
        fresh = np.maximum(weights, 0) * faded / np.maximum(counts, 1e-30)
        total = np.cumsum(fresh, axis=1)[:, -1:] + self.smooth
        return weights * (self.smooth / total), fresh / total, faded
