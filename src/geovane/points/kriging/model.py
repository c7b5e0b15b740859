"""A trend plus the kriging of what it leaves, such that a row sees only the targets that it may."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import check_state
from geovane._core.memory import allocate
from geovane._core.threads import map_ranges
from geovane._kernels.kriging import add_weighted, departures, site_members
from geovane.points.kriging.covariance import Conditioning, Covariance
from geovane.points.kriging.level import Level
from geovane.points.kriging.means import FoldMeans, PastMeans, fading
from geovane.points.kriging.recent import Recent
from geovane.points.kriging.sample import Sample
from geovane.points.kriging.sites import Sites
from geovane.points.kriging.steps import Steps
from geovane.points.kriging.trend import Trend
from geovane.validation.viewpoint import FOLDS, Batch, Observations, Viewpoint

_NEIGHBOURS = 30
_RANKS = np.array([1, 3, 10, _NEIGHBOURS])
_LIKELIHOOD_ROWS, _RECENT_ROWS = 9000, 6000
_BATCH = 8192


@dataclass(frozen=True)
class Near:
    """The sites that some rows are kriged from, nearest first, as (rows, 30) arrays; and the variances."""

    found: np.ndarray
    counts: np.ndarray
    cells: np.ndarray
    weights: np.ndarray
    variances: np.ndarray


@saved("kriged-field")
@dataclass(frozen=True)
class KrigingModel:
    sites: Sites  # Stretched by the covariance.
    residuals: FoldMeans | PastMeans
    trend: Trend
    covariance: Covariance
    shares: bool
    tapered: bool = True
    level: Level | None = None
    recent: Recent | None = None

    def __post_init__(self) -> None:
        (n_models, width), means = self.trend.intercepts.shape, self.residuals.means
        if self.level is None:
            shaped = isinstance(self.residuals, FoldMeans) and (len(means), n_models) == (
                len(self.sites),
                FOLDS + 1,
            )
        else:
            n_rows, n_pasts = np.count_nonzero(self.sites.of_row >= 0), len(self.level.states)
            shaped = self.sites.times is not None and n_models == n_pasts * len(self.level.steps.epochs)
            shaped &= isinstance(self.residuals, PastMeans) and means.shape[:2] == (n_rows + 1, n_models)
        faded = not self.recent or (self.level and self.recent.faded.means.shape == means.shape)
        check_state(shaped and faded and means.shape[2] == width, "the kriging model")

    @classmethod
    def fit(cls, observations: Observations, n_jobs: int | None) -> "KrigingModel":
        assert observations.target
        sites, view = Sites.of(observations, n_jobs), observations.view
        xyz = kernel_array(sites.cloud.xyz[:, sites.own(view)])
        sample, steps = Sample.of(observations, xyz), None if view.time is None else Steps.of(view.time)
        with one_blas_thread():
            trend = Trend.fit(sample, steps, n_jobs)
            residuals = trend.residuals(sample, n_jobs)
            level = Level.take_from(residuals, sample, steps) if steps else None
            likelihood = Conditioning.of(xyz, sample.weights, sample.shuffled, _LIKELIHOOD_ROWS, n_jobs)
            covariance = likelihood.without(sample.wild).fit(residuals[:, -1])
        sites = sites.stretched(covariance)
        means = (PastMeans if level else FoldMeans).of(sites, sample, residuals)
        model = cls(sites, means, trend, covariance, observations.target.classes is not None, level=level)
        if not steps or len(steps) == 1:
            return model
        rows = sample.shuffled[:_RECENT_ROWS]
        sites.index(n_jobs)
        near = model._near(xyz[:, rows], view.take(rows))
        return replace(model, recent=Recent.fit(sites, sample, residuals, rows, near.found, near.weights))

    @property
    def has_covariates(self) -> bool:
        return bool(len(self.trend.terms.knots))

    def names(self, classes: np.ndarray | None, details: bool) -> list[str]:
        """The estimates and their variance, their parts, and how the nearest sites differ from them."""
        suffixes = [""] if classes is None else [f"_{name}" for name in classes]
        names = [f"{'estimate' if classes is None else 'share'}{suffix}" for suffix in suffixes]
        names += ["variance", *(part + suffix for part in self._parts(details) for suffix in suffixes)]
        if details and len(suffixes) == 1:
            names += [*(f"departure_{rank}" for rank in _RANKS), "spread"]
        return [f"kriging_{name}" for name in names]

    def features(self, batch: Batch, details: bool, n_jobs: int | None) -> np.ndarray:
        """The columns of `names`."""
        width = self.residuals.means.shape[2]
        features = allocate((len(batch), len(self.names(np.arange(width), details))))
        table = kernel_array(self.residuals.means.reshape(-1, width), np.float32)

        def encode(rows: np.ndarray, xyz: np.ndarray, view: Viewpoint) -> None:
            near, place = self._near(xyz, view), np.zeros((len(rows), width))
            weights = near.weights
            if self.recent:
                weights, fresh, _ = self.recent.blend(self.sites, near.found, view, near.counts, weights)
                faded = kernel_array(self.recent.faded.means.reshape(-1, width), np.float32)
                add_weighted(fresh, near.cells, faded, place)
            add_weighted(weights, near.cells, table, place)
            trend, variances = self.trend.predict(batch.columns[rows], xyz, self._models(view))
            parts, estimates = {"place_effect": place, "trend": trend}, trend + place
            if self.level:
                parts["level"], parts["season"], gained = self.level.at(view)
                estimates, variances = estimates + parts["level"] + parts["season"], variances + gained
            columns = [as_shares(estimates) if self.shares else estimates, near.variances + variances]
            columns += [parts[name] for name in self._parts(details)]
            if details and width == 1:
                # Kriging weighs neighbours alike everywhere. These let a model learn where it shouldn't.
                columns.append(np.empty((len(rows), len(_RANKS) + 1)))
                departures(table.take(near.cells, mode="clip"), near.counts, place[:, 0], _RANKS, columns[-1])
            features[rows] = np.column_stack(columns)

        self._in_batches(encode, batch, n_jobs)
        return features

    def neighbours(
        self, batch: Batch, most: int, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first `most` training rows that each row is kriged from, their distances and their weights."""
        sites, history = self.sites, self.sites.history
        if sites.folds is None:
            raise ValueError("This file is of a release that kept no positions of training rows. Fit again.")
        distances = allocate((len(batch), most), "Ask for fewer neighbours.", np.float64)
        positions, weights = np.empty(distances.shape, np.int64), np.empty(distances.shape)
        folds = sites.folds[history.order]

        def list_rows(rows: np.ndarray, xyz: np.ndarray, view: Viewpoint) -> None:
            near, (ranks, members) = self._near(xyz, view), np.full((2, len(rows), most), -1)
            hidden, last = sites.hidden(near.found, view), sites.last(near.found, view)
            site_members(near.found, hidden, last, history.starts, folds, ranks, members)

            def shared(weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
                return np.take_along_axis(weights / np.maximum(counts, 1e-30), ranks, 1)

            each, listed = shared(near.weights, near.counts), history.order[members]
            if self.recent:
                lasting, fresh, faded = self.recent.blend(sites, near.found, view, near.counts, near.weights)
                left = fading(sites, members, view, self.recent.faded.half_life)
                each = shared(lasting, near.counts) + shared(fresh, faded) * left
            points = self.covariance.stretch(sites.cloud.xyz[:, sites.of_row[listed]], undo=True)
            apart = sites.cloud.frame.ground(np.linalg.norm(points - xyz[..., None], axis=0))
            positions[rows], distances[rows] = (
                np.where(members < 0, -1, listed),
                np.where(members < 0, np.nan, apart),
            )
            weights[rows] = np.where(
                members < 0, 0, each if sites.weights is None else each * sites.weights[listed]
            )

        self._in_batches(list_rows, batch, n_jobs)
        return positions, distances, weights

    def _parts(self, details: bool) -> list[str]:
        parts = ["place_effect"] if self.has_covariates or self.level else []
        if details:
            parts += ["trend"] * self.has_covariates + ["level", "season"] * bool(self.level)
        return parts

    def _models(self, view: Viewpoint) -> np.ndarray:
        return self.level.steps.model(view) if self.level else view.fold

    def _near(self, xyz: np.ndarray, view: Viewpoint) -> Near:
        queries = self.covariance.stretch(xyz)
        chords, found = self.sites.nearest(queries, _NEIGHBOURS + 1, view)
        found = kernel_array(found[:, :-1], np.int32)
        counts, cells = self.residuals.look_up(self.sites, found, view, self._models(view))
        counts = kernel_array(counts, np.float32)
        trusted = counts.copy()
        if self.tapered:
            self.covariance.taper(chords, trusted)
        return Near(
            found, counts, cells, *self.covariance.weights(queries, self.sites.cloud.xyz, found, trusted, 1)
        )

    def _in_batches(
        self, encode: Callable[[np.ndarray, np.ndarray, Viewpoint], None], batch: Batch, n_jobs: int | None
    ) -> None:
        """Call `encode(rows, xyz, view)` on sets of rows that are near each other."""
        self.sites.index(n_jobs)
        asking = PointTree.build(self.sites.cloud.frame.space(*batch.locations.points, n_jobs), n_jobs)

        def work(start: int, stop: int) -> None:
            for at in range(start, stop, _BATCH):
                part = slice(at, min(at + _BATCH, stop))
                encode(asking.rows[part], asking.xyz[:, part], batch.view.take(asking.rows[part]))

        map_ranges(work, len(asking), n_jobs, grain=500)


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS rounds differently on each number of threads."""
    return threadpool_limits(1, "blas")


def as_shares(estimates: np.ndarray) -> np.ndarray:
    shares = np.clip(estimates, 0, 1)
    return shares / np.cumsum(shares, axis=1)[:, -1:]
