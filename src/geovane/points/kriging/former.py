"""The former model, until the vectorizer is rebuilt on `KrigingEncoder`."""
# ruff: noqa
# mypy: ignore-errors

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations
from geovane._core.earth.point_cloud import PointCloud
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import check_state
from geovane._core.memory import allocate
from geovane._core.threads import map_ranges
from geovane._kernels.kriging import add_weighted, departures
from geovane.points.former import HeldOut, Splits, KeySet, originals, row_keys, split_crowds, training_folds
from geovane.points.kriging.covariance import Conditioning, Covariance
from geovane.points.kriging.trend import Trend

from geovane._core.inputs.target import Target

FOLDS = 5
MAX_COVARIATES = 1000
_NEIGHBOURS = 30
_RANKS = np.array([1, 3, 10, _NEIGHBOURS])
_LIKELIHOOD_ROWS = 9000
_BATCH = 8192


@saved("kriging-model")
@dataclass(frozen=True)
class KrigingModel:
    sites: PointCloud
    counts: np.ndarray  # Each site's observations without each fold, and in all.
    # Each site's mean under each trend, then under each fold's trend without that fold.
    residuals: np.ndarray
    trend: Trend
    covariance: Covariance
    known: KeySet  # Training rows, other than crowds.
    known_sites: np.ndarray
    known_folds: np.ndarray

    def __post_init__(self) -> None:
        m, models = len(self.sites), self.trend.intercepts.shape
        check_state(
            m > 0
            and models[0] == FOLDS + 1
            and self.counts.shape == (m, FOLDS + 1)
            and self.residuals.shape == (m, 2 * FOLDS + 1, models[1])
            and self.known_sites.shape == self.known_folds.shape == (len(self.known),)
            and np.isin(self.known_folds, range(FOLDS)).all(),
            "the kriging model",
        )

    @classmethod
    def fit(
        cls, locations: Locations, covariates: np.ndarray, targets: np.ndarray, n_jobs: int | None
    ) -> tuple["KrigingModel", np.ndarray, np.ndarray]:
        """The model of (n, k) targets, and each row's fold and site."""
        if covariates.shape[1] > MAX_COVARIATES:
            raise ValueError(
                f"The columns make {covariates.shape[1]:,} covariates; the limit is {MAX_COVARIATES:,}."
            )
        frame, keys = LocalFrame.around(locations), row_keys(locations, covariates)
        xyz = frame.space(*locations.points, n_jobs)
        known, crowds = split_crowds(keys)
        folds, site = training_folds(keys, crowds, FOLDS), pd.factorize(row_keys(locations))[0]
        # Copies must not pass for independent evidence, while each row of a crowd is just that.
        observation = known.positions(keys)
        crowded = observation < 0
        observation[crowded] = len(known) + np.arange(np.count_nonzero(crowded))
        first = _first_of_each(observation)
        known_rows = first[: len(known)]
        if targets.shape[1] == 1:
            original = np.arange(len(first))
            original[: len(known)] = originals(site[known_rows], targets[known_rows, 0])
            folds, observation = folds[first[original[observation]]], pd.factorize(original)[0][observation]
            first = _first_of_each(observation)
        order = np.random.default_rng(0).permutation(len(first))
        rows, targets = first[order], _means(observation, targets, len(first))[order]
        points = kernel_array(xyz[:, rows])

        # BLAS rounds differently on each number of threads.
        with threadpool_limits(1, "blas"):
            trend = Trend.fit(covariates[rows], points, targets, folds[rows], FOLDS, n_jobs)
        sites = PointCloud(frame, kernel_array(xyz[:, _first_of_each(site)]))
        table = allocate((len(sites), 2 * FOLDS + 1, targets.shape[1]), "Use fewer classes.")
        residuals = targets[:, None] - trend.predict(covariates[rows], points, n_jobs)
        likelihood = Conditioning.for_likelihood(points, _LIKELIHOOD_ROWS, n_jobs)
        covariance = likelihood.fit(kernel_array(residuals[:, -1]))
        counts = np.empty((len(sites), FOLDS + 1), np.float32)
        for fold in range(FOLDS + 1):
            others = folds[rows] != fold
            counts[:, fold] = np.bincount(site[rows][others], minlength=len(sites))
            table[:, fold] = _means(site[rows], residuals[:, fold], len(sites))
            if fold < FOLDS:
                table[:, FOLDS + 1 + fold] = _means(site[rows][others], residuals[others, fold], len(sites))
        whereabouts = site[known_rows].astype(np.int32), folds[known_rows]
        return cls(sites, counts, table, trend, covariance, known, *whereabouts), folds, site

    @property
    def has_covariates(self) -> bool:
        return bool(len(self.trend.terms.knots))

    def names(self, classes: np.ndarray | None) -> list[str]:
        """The estimates and their variance, their two parts, and how the nearest sites differ from them."""
        suffixes = [""] if classes is None else [f"_{name}" for name in classes]
        names = [f"{'estimate' if classes is None else 'share'}{suffix}" for suffix in suffixes]
        names.append("variance")
        if self.has_covariates:
            names += [f"{part}{suffix}" for part in ("place_effect", "trend") for suffix in suffixes]
        if len(suffixes) == 1:
            names += [*(f"departure_{rank}" for rank in _RANKS), "spread"]
        return [f"kriging_{name}" for name in names]

    def features(self, locations: Locations, covariates: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """The features of rows that may or may not be training rows."""
        at = self.known.recognise(locations, covariates)
        folds, own = np.full(len(at), FOLDS, np.int8), np.full(len(at), -1)
        known = at >= 0
        folds[known], own[known] = self.known_folds[at[known]], self.known_sites[at[known]]
        return self.estimate(locations, covariates, folds, own, n_jobs)

    def estimate(
        self,
        locations: Locations,
        covariates: np.ndarray,
        folds: np.ndarray,
        own: np.ndarray,
        n_jobs: int | None,
    ) -> np.ndarray:
        """The columns of `names`, for rows in these folds and at these sites of their own."""
        tree, width = self.sites.tree(n_jobs), self.residuals.shape[2]
        asking = PointTree.build(self.sites.frame.space(*locations.points, n_jobs), n_jobs)
        features = allocate((len(asking), len(self.names(np.arange(width)))))
        table = kernel_array(self.residuals.reshape(-1, width), np.float32)

        def batch(rows: np.ndarray, queries: np.ndarray) -> None:
            fold, found = folds[rows, None].astype(np.int64), tree.nearest(queries, _NEIGHBOURS, 1)[1]
            is_own = found == own[rows, None]
            counts = self.counts[found, np.where(is_own, fold, FOLDS)] * (found >= 0)
            weights, variances = self.covariance.weights(queries, self.sites.xyz, found, counts, 1)
            place = np.zeros((len(rows), width))
            cells = found * np.int64(2 * FOLDS + 1) + fold + is_own * (FOLDS + 1)
            add_weighted(weights, cells, table, place)
            trend = self.trend.predict(covariates[rows], queries, 1)[np.arange(len(rows)), fold[:, 0]]
            columns = [trend + place, variances, *((place, trend) if self.has_covariates else ())]
            if width == 1:
                # Kriging weighs neighbours alike everywhere. These let a model learn where it shouldn't.
                columns.append(np.empty((len(rows), len(_RANKS) + 1)))
                values = table.take(cells, mode="clip")
                departures(values, kernel_array(counts, np.float32), place[:, 0], _RANKS, columns[-1])
            features[rows] = np.column_stack(columns)

        def work(start: int, stop: int) -> None:
            for at in range(start, stop, _BATCH):
                part = slice(at, min(at + _BATCH, stop))
                batch(asking.rows[part], asking.xyz[:, part])

        map_ranges(work, len(asking), n_jobs, grain=500)
        return features


def _first_of_each(groups: np.ndarray) -> np.ndarray:
    first = np.full(groups.max() + 1, len(groups))
    np.minimum.at(first, groups, np.arange(len(groups)))
    return first


def _means(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    members = sparse.csc_array(
        (np.ones(len(groups)), groups, np.arange(len(groups) + 1)), (n_groups, len(groups))
    )
    return members @ values / np.maximum(np.bincount(groups, minlength=n_groups), 1)[:, None]


@saved("kriging")
@dataclass(frozen=True)
class Kriging:
    """A model with the features that its training rows got under `cv=`."""

    model: KrigingModel
    held_out: HeldOut | None
    shares: bool

    def __post_init__(self) -> None:
        columns = len(self.model.names(np.arange(self.width)))
        check_state(not self.held_out or self.held_out.features.shape[1] == columns, "held-out features")

    @classmethod
    def fit(
        cls,
        locations: Locations,
        covariates: np.ndarray,
        target: Target,
        splits: Splits | None,
        used: np.ndarray,
        n_jobs: int | None,
    ) -> tuple["Kriging", np.ndarray]:
        """Fit to the input's rows that `used` marks, and return their features too."""
        targets = target.columns()
        model, folds, sites = KrigingModel.fit(locations, covariates, targets, n_jobs)
        features = model.estimate(locations, covariates, folds, sites, n_jobs)

        def encode(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            part = KrigingModel.fit(locations.take(train), covariates[train], targets[train], n_jobs)[0]
            return part.features(locations.take(test), covariates[test], n_jobs)

        held_out = HeldOut.replace(features, locations, covariates, splits, used, encode) if splits else None
        fitted = cls(model, held_out, target.classes is not None)
        return fitted, fitted._finish(features)

    @property
    def width(self) -> int:
        """The number of estimates: one, or one for each class. The variance's column comes next."""
        return self.model.residuals.shape[2]

    def features(self, locations: Locations, covariates: np.ndarray, n_jobs: int | None) -> np.ndarray:
        features = self.model.features(locations, covariates, n_jobs)
        if self.held_out:
            self.held_out.restore(features, locations, covariates)
        return self._finish(features)

    def _finish(self, features: np.ndarray) -> np.ndarray:
        if self.shares:
            shares = np.clip(features[:, : self.width], 0, 1)
            features[:, : self.width] = shares / np.cumsum(shares, axis=1)[:, -1:]
        return features
