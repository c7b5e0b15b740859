"""A trend plus the kriging of what it leaves, such that no training row sees its own target."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import check_state
from geovane._core.memory import allocate
from geovane._core.threads import map_ranges
from geovane._kernels.kriging import add_weighted, departures
from geovane.points.kriging.covariance import Conditioning, Covariance
from geovane.points.kriging.sites import Sites
from geovane.points.kriging.trend import Trend
from geovane.validation.viewpoint import FOLDS, Batch, Observations

MAX_COVARIATES = 1000
_NEIGHBOURS = 30
_RANKS = np.array([1, 3, 10, _NEIGHBOURS])
_LIKELIHOOD_ROWS = 9000
_BATCH = 8192


@saved("kriged-field")
@dataclass(frozen=True)
class KrigingModel:
    sites: Sites
    counts: np.ndarray  # Each site's observations without each fold, and in all.
    residuals: np.ndarray
    trend: Trend
    covariance: Covariance
    shares: bool

    def __post_init__(self) -> None:
        m, models = len(self.sites), self.trend.intercepts.shape
        check_state(
            models[0] == FOLDS + 1
            and self.counts.shape == (m, FOLDS + 1)
            and self.residuals.shape == (m, 2 * FOLDS + 1, models[1]),
            "the kriging model",
        )

    @classmethod
    def fit(cls, observations: Observations, n_jobs: int | None) -> "KrigingModel":
        assert observations.target
        if (width := observations.columns.shape[1]) > MAX_COVARIATES:
            raise ValueError(f"The columns make {width:,} covariates; the limit is {MAX_COVARIATES:,}.")
        sites, order = Sites.of(observations, n_jobs), np.random.default_rng(0).permutation(len(observations))
        site, folds = sites.own(observations.view)[order], observations.view.fold[order]
        covariates, targets = observations.columns[order], observations.target.columns()[order]
        points = kernel_array(sites.cloud.xyz[:, site])
        weights = np.ones(len(order)) if observations.weights is None else observations.weights[order]

        # BLAS rounds differently on each number of threads.
        with threadpool_limits(1, "blas"):
            trend = Trend.fit(covariates, points, targets, folds, FOLDS, n_jobs)
        table = allocate((len(sites), 2 * FOLDS + 1, targets.shape[1]), "Use fewer classes.")
        residuals = targets[:, None] - trend.predict(covariates, points, n_jobs)
        likelihood = Conditioning.for_likelihood(points, _LIKELIHOOD_ROWS, n_jobs)
        covariance = likelihood.fit(kernel_array(residuals[:, -1]))
        counts = np.empty((len(sites), FOLDS + 1), np.float32)
        for fold in range(FOLDS + 1):
            others = weights * (folds != fold)
            counts[:, fold] = np.bincount(site, others, len(sites))
            table[:, fold] = _means(site, weights, residuals[:, fold], len(sites))
            if fold < FOLDS:
                table[:, FOLDS + 1 + fold] = _means(site, others, residuals[:, fold], len(sites))
        return cls(sites, counts, table, trend, covariance, observations.target.classes is not None)

    @property
    def has_covariates(self) -> bool:
        return bool(len(self.trend.terms.knots))

    def names(self, classes: np.ndarray | None, details: bool) -> list[str]:
        """The estimates and their variance, their two parts, and how the nearest sites differ from them."""
        suffixes = [""] if classes is None else [f"_{name}" for name in classes]
        names = [f"{'estimate' if classes is None else 'share'}{suffix}" for suffix in suffixes]
        names.append("variance")
        if self.has_covariates:
            parts = ("place_effect", "trend")[: 1 + details]
            names += [f"{part}{suffix}" for part in parts for suffix in suffixes]
        if details and len(suffixes) == 1:
            names += [*(f"departure_{rank}" for rank in _RANKS), "spread"]
        return [f"kriging_{name}" for name in names]

    def features(self, batch: Batch, details: bool, n_jobs: int | None) -> np.ndarray:
        """The columns of `names`."""
        self.sites.prepare(n_jobs)
        cloud, width = self.sites.cloud, self.residuals.shape[2]
        asking = PointTree.build(cloud.frame.space(*batch.locations.points, n_jobs), n_jobs)
        features = allocate((len(asking), len(self.names(np.arange(width), details))))
        table = kernel_array(self.residuals.reshape(-1, width), np.float32)

        def encode(rows: np.ndarray, queries: np.ndarray) -> None:
            view = batch.view.take(rows)
            fold, found = (
                view.fold[:, None].astype(np.int64),
                self.sites.nearest(queries, _NEIGHBOURS, view)[1],
            )
            is_own = self.sites.shared(found, view)
            counts = self.counts[found, np.where(is_own, fold, FOLDS)] * (found >= 0)
            weights, variances = self.covariance.weights(queries, cloud.xyz, found, counts, 1)
            place = np.zeros((len(rows), width))
            cells = found * np.int64(2 * FOLDS + 1) + fold + is_own * (FOLDS + 1)
            add_weighted(weights, cells, table, place)
            trend = self.trend.predict(batch.columns[rows], queries, 1)[np.arange(len(rows)), fold[:, 0]]
            columns = [as_shares(trend + place) if self.shares else trend + place, variances]
            columns += [place, trend][: 1 + details] if self.has_covariates else []
            if details and width == 1:
                # Kriging weighs neighbours alike everywhere. These let a model learn where it shouldn't.
                columns.append(np.empty((len(rows), len(_RANKS) + 1)))
                values = table.take(cells, mode="clip")
                departures(values, kernel_array(counts, np.float32), place[:, 0], _RANKS, columns[-1])
            features[rows] = np.column_stack(columns)

        def work(start: int, stop: int) -> None:
            for at in range(start, stop, _BATCH):
                part = slice(at, min(at + _BATCH, stop))
                encode(asking.rows[part], asking.xyz[:, part])

        map_ranges(work, len(asking), n_jobs, grain=500)
        return features


def as_shares(estimates: np.ndarray) -> np.ndarray:
    shares = np.clip(estimates, 0, 1)
    return shares / np.cumsum(shares, axis=1)[:, -1:]


def _means(groups: np.ndarray, weights: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    members = sparse.csc_array((weights, groups, np.arange(len(groups) + 1)), (n_groups, len(groups)))
    return members @ values / np.maximum(np.bincount(groups, weights, n_groups), 1e-300)[:, None]
