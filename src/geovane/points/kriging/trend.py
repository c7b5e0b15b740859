"""The covariates' part of the target: a penalised linear model whose errors are alike where they are near."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.errors import check_state
from geovane._core.threads import map_ranges
from geovane._kernels.trend import add_products, extrapolation
from geovane.points.kriging.covariance import NOISE_ALONE, Conditioning
from geovane.points.kriging.sample import Sample, held_out_folds, means_by
from geovane.points.kriging.steps import Steps
from geovane.points.kriging.terms import Terms

_MOST_ROWS = 25_000  # More would improve a few hundred coefficients by under 1% of the noise.
_ROUGH_ROWS = 2000  # For the covariance of its errors, which need not be exact.
_DRAWS = 12  # They give a variance to within 40%, and it is a small part of the whole.
_LEAST_EFFECT = 0.01  # Of the noise: what a covariate that showed no effect may have outside its range.
_BATCH = 512


@saved("trend-uncertainty")
@dataclass(frozen=True)
class Uncertainty:
    """How wrong the trend may be: by the errors of its coefficients, and outside the covariates' ranges."""

    draws: (
        np.ndarray
    )  # Errors of the coefficients, drawn from their posterior, over the root of their number.
    offsets: np.ndarray  # Each draw's error for a typical row, which the intercept makes up for.
    limits: np.ndarray  # (2, covariates): the least and greatest in training.
    effects: np.ndarray  # The variance that each covariate explains over that range.

    def variances(self, terms: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        errors, variances = np.tile(-self.offsets, (len(terms), 1)), np.empty(len(terms))
        add_products(terms, self.draws[None], np.zeros(len(terms), np.int64), errors)
        extrapolation(kernel_array(covariates), self.limits, self.effects, errors, variances)
        return variances


@saved("trend")
@dataclass(frozen=True)
class Trend:
    """Several models with the same terms, each fitted to the rows that some viewpoint may see.

    Without time there is one for each fold, fitted without it, and last their mean. With time there is one
    for each of `Steps.model`.
    """

    terms: Terms
    coefficients: np.ndarray  # (models, targets, terms)
    intercepts: np.ndarray  # (models, targets)
    uncertainty: Uncertainty | None = None

    def __post_init__(self) -> None:
        n_terms, n_covariates, errors = len(self.terms.groups), len(self.terms.knots), self.uncertainty
        shaped = self.intercepts.ndim == 2 and self.coefficients.shape == (*self.intercepts.shape, n_terms)
        if errors:
            shaped &= errors.draws.shape == (*errors.offsets.shape, n_terms)
            shaped &= errors.limits.shape == (2, *errors.effects.shape) == (2, n_covariates)
        check_state(shaped, "the trend")

    @classmethod
    def fit(cls, sample: Sample, steps: Steps | None, n_jobs: int | None) -> "Trend":
        view, rows = sample.view, sample.shuffled[:_MOST_ROWS]
        folds = held_out_folds(view) if steps else range(view.n_folds)
        covariates, targets, weights = sample.covariates[rows], sample.targets[rows], sample.weights[rows]
        terms, width = Terms.straight(covariates), targets.shape[1]
        if steps:
            means = np.zeros((len(folds) * len(steps.epochs), width))
        else:
            with np.errstate(invalid="ignore"):
                others = [sample.weights * (view.fold != fold) for fold in folds]
                means = np.array([one @ sample.targets / one.sum() for one in others])
        if not covariates.shape[1]:
            means = means if steps else _with_mean(means)
            return cls(terms, np.empty((*means.shape, 0)), means)

        # With time, each row is conditioned on earlier ones, and compared only with those of its own period.
        xyz, wild = None if sample.xyz is None else sample.xyz[:, rows], sample.wild[rows]
        step = steps.holding(view.take(rows)) if steps else np.zeros(len(rows), np.int64)
        period = steps.periods(step) if steps else step
        shuffled, order = np.arange(len(rows)), np.argsort(step, kind="stable")
        if xyz is None:
            whole = Conditioning.independent(weights, order)
        else:
            whole = Conditioning.of(xyz, weights, order, len(rows), n_jobs)
        every = whole.without(wild)

        def centred(values: np.ndarray, left_out: np.ndarray | np.bool_ = np.False_) -> np.ndarray:
            return values - means_by(period, period.max() + 1, weights * ~left_out, values)[period]

        # A straight trend and a guess at the covariance are enough to find a good covariance.
        design, deviations = centred(terms.of(covariates, xyz)), centred(targets, wild)
        guess = NOISE_ALONE if xyz is None else every.first_guess()
        X, y = (every.whiten(guess, values)[0] for values in (design, deviations))
        slopes = _learn_penalties(X, y, terms.groups)[0]
        covariance, noise = NOISE_ALONE, 0.0
        if xyz is not None:
            likelihood = Conditioning.of(xyz, weights, shuffled, _ROUGH_ROWS, n_jobs).without(wild)
            covariance = likelihood.fit(deviations - design @ slopes, True)
            covariance, noise = covariance.times(1 / covariance.nugget), covariance.nugget

        terms = terms.enriched(np.linalg.norm(slopes, axis=1) * design.std(axis=0), xyz)
        design = terms.of(covariates, xyz)
        typical, design = weights @ design / weights.sum(), centred(design)
        X, y = (every.whiten(covariance, values)[0] for values in (design, deviations))
        penalties = np.diag(_learn_penalties(X, y, terms.groups)[1])
        uncertainty = None
        if xyz is not None:
            X = whole.whiten(covariance, design)[0] if wild.any() else X
            draws = _draws(X.T @ X + penalties, noise)
            limits = terms.read(np.array([sample.covariates.min(axis=0), sample.covariates.max(axis=0)]))
            effects = (slopes**2).mean(axis=1) + _LEAST_EFFECT * (noise + covariance.short_sill * noise)
            effects *= np.ptp(terms.scores, axis=1) ** 2
            uncertainty = Uncertainty(draws, draws @ typical, kernel_array(limits), effects)

        models = []
        for fold in folds:
            left_out = wild | (view.fold[rows] == fold)
            rest = every.without(left_out)
            X, y = (rest.whiten(covariance, values)[0] for values in (design, centred(targets, left_out)))
            stops = np.searchsorted(step[rest.rows], steps.epochs) if steps else [len(X)]
            gram, moments = penalties.copy(), np.zeros((len(typical), width))
            for start, stop in zip([0, *stops], stops, strict=False):
                gram += X[start:stop].T @ X[start:stop]
                moments += X[start:stop].T @ y[start:stop]
                models.append(np.linalg.solve(gram, moments).T)
        coefficients = kernel_array(np.array(models))
        intercepts = means - coefficients @ typical
        if not steps:
            coefficients[np.isnan(means[:, 0])] = np.nan
            coefficients, intercepts = _with_mean(coefficients), _with_mean(intercepts)
        return cls(terms, coefficients, intercepts, uncertainty)

    def predict(
        self, columns: np.ndarray, xyz: np.ndarray | None, models: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's (n, k) values under its own model, and their variance."""
        values, variances = self.intercepts[models], np.zeros(len(models))
        models, coefficients = kernel_array(models, np.int64), kernel_array(self.coefficients)
        for at in range(0, len(models) if coefficients.size else 0, _BATCH):
            rows = slice(at, at + _BATCH)
            terms = self.terms.of(columns[rows], None if xyz is None else xyz[:, rows])
            add_products(terms, coefficients, models[rows], values[rows])
            if self.uncertainty:
                variances[rows] = self.uncertainty.variances(terms, self.terms.read(columns[rows]))
        return values, variances

    def residuals(self, sample: Sample, n_jobs: int | None) -> np.ndarray:
        """What every model leaves of each row's targets: (rows, models, targets)."""
        residuals = np.empty((len(sample), *self.intercepts.shape), np.float32)
        flat = self.coefficients.reshape(self.intercepts.size, -1).T
        size = _BATCH if flat.size else max(_BATCH, 100_000 // self.intercepts.size)

        def work(start: int, stop: int) -> None:
            for at in range(start * size, stop * size, size):
                rows = slice(at, at + size)
                left = sample.targets[rows, None] - self.intercepts
                if flat.size:
                    xyz = None if sample.xyz is None else sample.xyz[:, rows]
                    left -= (self.terms.of(sample.covariates[rows], xyz) @ flat).reshape(left.shape)
                residuals[rows] = left

        map_ranges(work, -(-len(sample) // size), n_jobs, grain=2)
        return residuals


def _with_mean(models: np.ndarray) -> np.ndarray:
    # A fold that holds every row leaves nothing to fit its model to.
    fitted = ~np.isnan(models).reshape(len(models), -1).any(axis=1)
    return np.concatenate([models, models[fitted].mean(axis=0, keepdims=True)])


def _draws(precision: np.ndarray, noise: float) -> np.ndarray:
    # Orthogonal directions estimate a variance more evenly than independent ones, and exactly if few.
    n = len(precision)
    directions = np.linalg.qr(np.random.default_rng(0).normal(size=(n, min(n, _DRAWS))))[0]
    draws = solve_triangular(np.linalg.cholesky(precision).T, directions).T
    return kernel_array(draws * np.sqrt(noise * n / len(draws)))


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
