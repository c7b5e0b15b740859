"""The covariates' part of the target: a penalised linear model whose errors are alike where they are near."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import check_state
from geovane._core.threads import map_ranges
from geovane._kernels.kriging import add_products, trend_terms
from geovane.points.kriging.covariance import Conditioning, Covariance

_KNOTS = (0, 0.01, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.99, 1)
_MOST_ROWS = 25_000  # More would improve a few hundred coefficients by under 1% of the noise.
_ROUGH_ROWS = 2000  # For the covariance of its errors, which need not be exact.
_MOST_BENT, _MOST_CROSSED, _MOST_CENTRES = 30, 10, 32
_BATCH = 512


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

    def __post_init__(self) -> None:
        chosen = np.concatenate([self.bent, self.crossed])
        check_state(
            self.knots.ndim == 2
            and self.scores.shape == self.knots.shape
            and self.knots.shape[1] > 0
            and self.centres.shape[1:] == (3,)
            and chosen.ndim == 1
            and chosen.dtype == np.int64
            and ((chosen >= 0) & (chosen < len(self.knots))).all(),
            "the trend's terms",
        )

    @classmethod
    def straight(cls, covariates: np.ndarray) -> "Terms":
        ordered = np.sort(covariates.T)
        knots = kernel_array(ordered[:, (np.array(_KNOTS) * (len(covariates) - 1)).astype(int)])
        ranks = [
            np.searchsorted(x, at) + np.searchsorted(x, at, "right")
            for x, at in zip(ordered, knots, strict=True)
        ]
        scores = np.clip(ndtri(np.reshape(ranks, knots.shape) / (2 * len(covariates))), -3, 3)
        return cls(knots, scores, np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 3)), 1.0)

    def enriched(self, strengths: np.ndarray, xyz: np.ndarray) -> "Terms":
        """With the further terms, for the strongest covariates if there are many."""
        strongest = np.argsort(-strengths, kind="stable")
        curved = (np.diff(self.knots) > 0).sum(axis=1)[strongest] > 1
        centres = _districts(xyz)
        apart = PointTree.build(centres.T).nearest(centres.T, 2)[0][:, 1]
        return replace(
            self,
            bent=np.sort(strongest[curved][:_MOST_BENT]),
            crossed=np.sort(strongest[:_MOST_CROSSED]),
            centres=centres if len(centres) > 1 else centres[:0],
            width=float(np.median(apart)) if len(centres) > 1 else 1.0,
        )

    @property
    def groups(self) -> np.ndarray:
        """For each term, which of the four kinds it is. Each kind gets its own penalty."""
        (n, n_knots), crossed = self.knots.shape, len(self.crossed)
        sizes = n, len(self.bent) * (n_knots - 1), crossed * (crossed - 1) // 2, crossed * len(self.centres)
        return np.repeat(np.arange(4), sizes)

    def of(self, covariates: np.ndarray, xyz: np.ndarray) -> np.ndarray:
        check_state(covariates.shape[1] == len(self.knots), "the trend")
        terms = np.empty((len(covariates), len(self.groups)))
        trend_terms(kernel_array(covariates), kernel_array(xyz), *vars(self).values(), terms)
        return terms


@saved("trend")
@dataclass(frozen=True)
class Trend:
    """One model for each fold, fitted without it, and last their mean. Each has a row for each target."""

    terms: Terms
    coefficients: np.ndarray
    intercepts: np.ndarray

    def __post_init__(self) -> None:
        shape = (*self.intercepts.shape, len(self.terms.groups))
        check_state(self.intercepts.ndim == 2 and self.coefficients.shape == shape, "the trend")

    @classmethod
    def fit(
        cls,
        covariates: np.ndarray,
        xyz: np.ndarray | None,
        targets: np.ndarray,
        folds: np.ndarray,
        n_folds: int,
        n_jobs: int | None,
    ) -> "Trend":
        """Fit to rows that are in random order."""
        others = [folds != fold for fold in range(n_folds)]
        means = np.array(
            [targets[rows].mean(axis=0) if rows.any() else targets[0] * np.nan for rows in others]
        )
        placed, xyz = xyz is not None, np.zeros((3, len(targets))) if xyz is None else xyz
        covariates, xyz, targets = covariates[:_MOST_ROWS], xyz[:, :_MOST_ROWS], targets[:_MOST_ROWS]
        terms = Terms.straight(covariates)
        if not covariates.shape[1]:
            return cls(terms, np.empty((n_folds + 1, targets.shape[1], 0)), _with_mean(means))

        # A straight trend and a guess at the covariance are enough to find a good covariance.
        rows = np.arange(len(targets))
        alone = Conditioning(xyz, rows, np.full((len(rows), 1), -1, np.int32), n_jobs)
        every = Conditioning.of(xyz, rows, n_jobs) if placed else alone
        design, centred = terms.of(covariates, xyz), targets - targets.mean(axis=0)
        design -= design.mean(axis=0)
        X, y = (every.whiten(every.first_guess(), values)[0] for values in (design, centred))
        slopes = _learn_penalties(X, y, terms.groups)[0]
        likelihood = Conditioning.for_likelihood(xyz, _ROUGH_ROWS, n_jobs) if placed else None
        covariance = likelihood.fit(centred - design @ slopes) if likelihood else Covariance(1, 0, 1, 0, 1)

        terms = terms.enriched(np.linalg.norm(slopes, axis=1) * design.std(axis=0), xyz)
        design = terms.of(covariates, xyz)
        design -= (typical := design.mean(axis=0))
        covariance = covariance.with_unit_nugget()
        X, y = (every.whiten(covariance, values)[0] for values in (design, centred))
        penalties = _learn_penalties(X, y, terms.groups)[1]
        coefficients = np.empty((n_folds, targets.shape[1], len(typical)))
        for fold, mean in enumerate(means):
            rest = every.without(folds[:_MOST_ROWS] == fold)
            X, y = (rest.whiten(covariance, values)[0] for values in (design, targets - mean))
            coefficients[fold] = np.linalg.solve(X.T @ X + np.diag(penalties), X.T @ y).T
        return cls(terms, _with_mean(coefficients), _with_mean(means - coefficients @ typical))

    def predict(self, covariates: np.ndarray, xyz: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Every model's value for each row: (rows, models, targets)."""
        values = np.tile(self.intercepts.ravel(), (len(covariates), 1))
        flat = kernel_array(self.coefficients.reshape(self.intercepts.size, -1))

        def work(start: int, stop: int) -> None:
            for at in range(start, stop, _BATCH):
                rows = slice(at, min(at + _BATCH, stop))
                add_products(self.terms.of(covariates[rows], xyz[:, rows]), flat, values[rows])

        if flat.size:
            map_ranges(work, len(values), n_jobs, grain=2 * _BATCH)
        return values.reshape(len(values), *self.intercepts.shape)


def _with_mean(models: np.ndarray) -> np.ndarray:
    # A fold that holds every row leaves nothing to fit its model to.
    fitted = ~np.isnan(models).reshape(len(models), -1).any(axis=1)
    return np.concatenate([models, models[fitted].mean(axis=0, keepdims=True)])


def _learn_penalties(X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ridge coefficients, and the penalties that make the data likeliest, by MacKay's updates."""
    gram, moments, total = X.T @ X, X.T @ y, float((y * y).sum())
    penalties = np.full(4, 10.0)
    for _ in range(12):
        inverse = np.linalg.inv(gram + np.diag(penalties[groups]))
        slopes = inverse @ moments
        determined = np.bincount(groups, 1 - penalties[groups] * np.diag(inverse), 4)
        errors = total - 2 * (slopes * moments).sum() + (slopes * (gram @ slopes)).sum()
        noise = max(errors, 1e-12 * total) / max(len(X) - determined.sum(), 1)
        sizes = np.bincount(groups, (slopes**2).sum(axis=1), 4)
        penalties = np.clip(noise * determined / np.maximum(sizes, 1e-12 * noise + 1e-300), 1e-4, 1e9)
    return slopes, penalties[groups]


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
