"""The covariates' part of the target: a penalised linear model whose errors are alike where they are near."""

from dataclasses import dataclass, replace
from itertools import pairwise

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
from geovane.validation.viewpoint import FOLDS

_MOST_ROWS = 25_000  # More would improve a few hundred coefficients by under 1% of the noise.
_ROUGH_ROWS = 2000  # For the covariance of its errors, which need not be exact.
# Draws for the trend's variance, which is a small part of the whole unless the rows are few.
_DRAWS, _DRAWS_FOR_FEW, _FEW_ROWS = 8, 48, 1000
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
        view, width = sample.view, sample.targets.shape[1]
        folds = held_out_folds(view) if steps else range(view.n_folds)
        if steps:
            means = np.zeros((len(folds) * len(steps.epochs), width))  # The level takes their place.
        else:
            with np.errstate(invalid="ignore"):
                others = [sample.weights * (view.fold != fold) for fold in folds]
                means = np.array([one @ sample.targets / one.sum() for one in others])
        if not sample.covariates.shape[1]:
            means = means if steps else _with_mean(means)
            return cls(Terms.straight(sample.covariates[:1]), np.empty((*means.shape, 0)), means)

        regression = _Regression(sample, steps, n_jobs)

        def work(start: int, stop: int) -> np.ndarray:
            return np.concatenate([regression.without(fold) for fold in folds[start:stop]])

        coefficients = kernel_array(np.concatenate(map_ranges(work, len(folds), n_jobs, regression.grain)))
        intercepts = means - coefficients @ regression.typical
        if not steps:
            coefficients[np.isnan(means[:, 0])] = np.nan
            coefficients, intercepts = _with_mean(coefficients), _with_mean(intercepts)
        uncertainty = None if sample.xyz is None else regression.uncertainty(sample.covariates)
        return cls(regression.terms, coefficients, intercepts, uncertainty)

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


class _Regression:
    """Generalised least squares on a sample of the rows, with the terms and penalties that suit them all.

    With time, a row is conditioned on earlier ones, so the normal equations are sums over the epochs. It is
    compared only with the rows of its own period, so the level plays no part.
    """

    def __init__(self, sample: Sample, steps: Steps | None, n_jobs: int | None) -> None:
        rows, self.steps = sample.shuffled[:_MOST_ROWS], steps
        covariates, xyz = sample.covariates[rows], None if sample.xyz is None else sample.xyz[:, rows]
        self.targets, self.weights, self.wild = sample.targets[rows], sample.weights[rows], sample.wild[rows]
        self.folds, self.placed = sample.view.fold[rows], xyz is not None
        self.step = steps.holding(sample.view.take(rows)) if steps else np.zeros(len(rows), np.int64)
        self.period, order = (
            steps.periods(self.step) if steps else self.step,
            np.argsort(self.step, kind="stable"),
        )
        if xyz is None:
            self.every = Conditioning.independent(self.weights, order)
        else:
            self.every = Conditioning.of(xyz, self.weights, order, len(rows), n_jobs)
        tame, deviations = self.every.without(self.wild), self._centred(self.targets, self.wild)

        # A straight trend and a guess at the covariance are enough to find a good covariance.
        terms = Terms.straight(covariates)
        design = self._centred(terms.of(covariates, xyz))
        self.covariance = NOISE_ALONE if xyz is None else tame.first_guess()
        X, y = (tame.whiten(self.covariance, values)[0] for values in (design, deviations))
        self.slopes = _learn_penalties(X, y, terms.groups)[0]
        if xyz is not None:
            likelihood = Conditioning.of(xyz, self.weights, np.arange(len(rows)), _ROUGH_ROWS, n_jobs)
            self.covariance = likelihood.without(self.wild).fit(deviations - design @ self.slopes, True)
        self.noise = self.covariance.nugget
        self.covariance = self.covariance.times(1 / self.noise)

        self.terms = terms.enriched(np.linalg.norm(self.slopes, axis=1) * design.std(axis=0), xyz)
        design = self.terms.of(covariates, xyz)
        self.typical, self.design = self.weights @ design / self.weights.sum(), self._centred(design)
        X, y = (tame.whiten(self.covariance, values)[0] for values in (self.design, deviations))
        self.penalties = np.diag(_learn_penalties(X, y, self.terms.groups)[1])
        X = self.every.whiten(self.covariance, self.design)[0] if self.wild.any() else X
        self.precision = X.T @ X + self.penalties
        self.grain = 1 if 1e6 < X.size < 2e7 else FOLDS + 1  # Folds worth a thread, and its copy of X.

    def without(self, fold: int) -> np.ndarray:
        """The (epochs, targets, terms) coefficients from the other folds."""
        left_out = self.wild | (self.folds == fold)
        deviations = self._centred(self.targets, left_out)
        if not (self.placed or self.steps):
            # Independent rows can be taken out of the sums, which is four times less work.
            X = self.design[left_out] * np.sqrt(self.weights[left_out, None])
            moments = self.design.T @ (deviations * (self.weights * ~left_out)[:, None])
            return np.linalg.solve(self.precision - X.T @ X, moments).T[None]
        rest = replace(self.every.without(left_out), n_jobs=1)
        X, y = (rest.whiten(self.covariance, values)[0] for values in (self.design, deviations))
        stops = np.searchsorted(self.step[rest.rows], self.steps.epochs) if self.steps else [len(X)]
        gram, moments, models = self.penalties.copy(), np.zeros((X.shape[1], y.shape[1])), []
        for start, stop in pairwise([0, *stops]):
            gram += X[start:stop].T @ X[start:stop]
            moments += X[start:stop].T @ y[start:stop]
            models.append(np.linalg.solve(gram, moments).T)
        return np.array(models)

    def uncertainty(self, columns: np.ndarray) -> Uncertainty:
        n, most = len(self.precision), _DRAWS if len(self.design) > _FEW_ROWS else _DRAWS_FOR_FEW
        # Orthogonal directions estimate a variance more evenly than independent ones, and exactly if few.
        directions = np.linalg.qr(np.random.default_rng(0).normal(size=(n, min(n, most))))[0]
        draws = solve_triangular(np.linalg.cholesky(self.precision).T, directions).T
        draws = kernel_array(draws * np.sqrt(self.noise * n / len(draws)))
        limits = kernel_array(self.terms.read(np.array([columns.min(axis=0), columns.max(axis=0)])))
        effects = (self.slopes**2).mean(axis=1) + _LEAST_EFFECT * self.noise * (
            1 + self.covariance.short_sill
        )
        return Uncertainty(
            draws, draws @ self.typical, limits, effects * np.ptp(self.terms.scores, axis=1) ** 2
        )

    def _centred(self, values: np.ndarray, left_out: np.ndarray | np.bool_ = np.False_) -> np.ndarray:
        usual = means_by(self.period, self.period.max() + 1, self.weights * ~left_out, values)
        return values - (usual[self.period] if self.steps else usual)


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
