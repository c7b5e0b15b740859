"""The terms of the trend, made from the covariates and the place."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import check_state
from geovane._kernels.trend import trend_terms

MAX_COVARIATES = 1000
_KNOTS = (0, 0.01, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.99, 1)
_MOST_BENT, _MOST_CROSSED, _MOST_CENTRES = 30, 10, 32


@saved("trend-terms")
@dataclass(frozen=True)
class Terms:
    """Curves of each covariate, their products, and slopes that change from one district to the next."""

    knots: np.ndarray  # Quantiles of each covariate.
    scores: np.ndarray  # The normal scores of those, which no skew or outlier disturbs.
    bent: np.ndarray
    crossed: np.ndarray
    centres: np.ndarray
    width: float
    chosen: np.ndarray | None = None  # The columns that are covariates, if there were too many.

    def __post_init__(self) -> None:
        further = np.concatenate([self.bent, self.crossed])
        check_state(
            self.knots.ndim == 2
            and self.scores.shape == self.knots.shape
            and self.knots.shape[1] > 0
            and self.centres.shape[1:] == (3,)
            and further.ndim == 1
            and further.dtype == np.int64
            and ((further >= 0) & (further < len(self.knots))).all()
            and (self.chosen is None or self.chosen.shape == (len(self.knots),)),
            "the trend's terms",
        )

    @classmethod
    def straight(cls, covariates: np.ndarray) -> "Terms":
        """A score for each covariate, and no more."""
        chosen = _most_varied(covariates) if covariates.shape[1] > MAX_COVARIATES else None
        ordered = np.sort((covariates if chosen is None else covariates[:, chosen]).T)
        knots = kernel_array(ordered[:, (np.array(_KNOTS) * (len(covariates) - 1)).astype(int)])
        ranks = [
            np.searchsorted(x, at) + np.searchsorted(x, at, "right")
            for x, at in zip(ordered, knots, strict=True)
        ]
        scores = np.clip(ndtri(np.reshape(ranks, knots.shape) / (2 * len(covariates))), -3, 3)
        none = np.empty(0, np.int64)
        return cls(knots, scores, none, none, np.empty((0, 3)), 1.0, chosen)

    def enriched(self, strengths: np.ndarray, xyz: np.ndarray | None) -> "Terms":
        """With the further terms, for the strongest covariates if there are many."""
        strongest = np.argsort(-strengths, kind="stable")
        curved = (np.diff(self.knots) > 0).sum(axis=1)[strongest] > 1
        centres = np.zeros((1, 3)) if xyz is None else _districts(xyz)
        apart = PointTree.build(centres.T).nearest(centres.T, 2)[0][:, 1]
        return replace(
            self,
            bent=np.sort(strongest[curved][:_MOST_BENT]),
            crossed=np.sort(strongest[:_MOST_CROSSED]),
            centres=centres if len(centres) > 1 else centres[:0],
            width=float(np.median(apart)) if len(centres) > 1 else 1.0,
        )

    @cached_property
    def groups(self) -> np.ndarray:
        """For each term, which of the four kinds it is. Each kind gets its own penalty."""
        (n, n_knots), crossed = self.knots.shape, len(self.crossed)
        sizes = n, len(self.bent) * (n_knots - 1), crossed * (crossed - 1) // 2, crossed * len(self.centres)
        return np.repeat(np.arange(4), sizes)

    def read(self, columns: np.ndarray) -> np.ndarray:
        """The covariates among the (n, k) columns."""
        covariates = columns if self.chosen is None else columns[:, self.chosen]
        check_state(covariates.shape[1] == len(self.knots), "the trend")
        return covariates

    def of(self, columns: np.ndarray, xyz: np.ndarray | None) -> np.ndarray:
        terms = np.empty((len(columns), len(self.groups)))
        xyz = np.zeros((3, len(columns))) if xyz is None else kernel_array(xyz)
        shape = self.knots, self.scores, self.bent, self.crossed, self.centres, self.width
        trend_terms(kernel_array(self.read(columns)), xyz, *shape, terms)
        return terms


def _most_varied(columns: np.ndarray) -> np.ndarray:
    """All but the rarest indicators. To choose by the targets would leak them, through chance matches."""
    varied = np.count_nonzero(columns != np.median(columns[:101], axis=0), axis=0)
    return np.sort(np.argsort(-varied, kind="stable")[:MAX_COVARIATES])


def _districts(xyz: np.ndarray) -> np.ndarray:
    """The centres of compact groups of a few hundred rows or more, by halving the widest-spread group."""
    groups = [xyz]
    while len(groups) < min(_MOST_CENTRES, xyz.shape[1] // 150):
        spreads = np.array([group.var(axis=1) * group.shape[1] for group in groups])
        widest, axis = np.unravel_index(np.argmax(spreads), spreads.shape)
        lower = groups[widest][axis] < groups[widest][axis].mean()
        if lower.all() or not lower.any():
            break
        groups[widest : widest + 1] = groups[widest][:, lower], groups[widest][:, ~lower]
    return np.array([group.mean(axis=1) for group in groups])
