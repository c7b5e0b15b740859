"""What `GeoRegressor` and `GeoClassifier` share."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from geovane._core.base import GeoEstimator
from geovane._core.errors import check_whole, holding_counts
from geovane._core.inputs.table import Table
from geovane._core.typing import Column, ColumnNames, CRSLike, Duration, TableLike
from geovane.layers.binding import HoldsRasters
from geovane.models.design import Design, Layout
from geovane.models.domain import Domain
from geovane.models.ensemble import Blend, Ensemble, Outcomes, recipes
from geovane.models.evidence import Evidence, HeldOut, blend_weights
from geovane.models.extent import Extent
from geovane.models.inner_splits import InnerSplit, inner_splits
from geovane.models.intervals import Intervals
from geovane.models.members import Recipe
from geovane.models.probabilities import Probabilities
from geovane.validation.training import Training, batch_of
from geovane.vectorizer import GeoVectorizer
from geovane.vectorizer.output import Encoded

if TYPE_CHECKING:
    from collections.abc import Sequence

    from geovane.layers.binding import AnyLayer

_BATCH = 2**21  # Features, or members' outputs, that are held at once.
_LEAST_WEIGHT = 0.04  # A member with less isn't worth its time and its size.
_Tested = list[tuple[np.ndarray, Evidence]]  # For each inner split, its test rows and their evidence.


class GeoModel(HoldsRasters, GeoEstimator):
    """A subclass reads the target, calibrates a blend, and says what a prediction consists of."""

    def __init__(
        self,
        layers: "AnyLayer | Sequence[AnyLayer]" = (),
        estimator: BaseEstimator | None = None,
        *,
        groups: Hashable = None,
        time: Hashable = None,
        gap: Duration = 0,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.layers = layers
        self.estimator = estimator
        self.groups = groups
        self.time = time
        self.gap = gap
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    _target_type: str
    _later_weight = 1.0  # Of a row that is held out for its date, in weighing and calibrating.

    def _read_target(self, y: Any, table: Table) -> np.ndarray:
        """The target as the vectorizer and the members are to learn it."""
        raise NotImplementedError

    def _outcomes(self, training: Training) -> Outcomes:
        raise NotImplementedError

    def _targets(self, rows: np.ndarray) -> np.ndarray:
        """Some training rows' targets, as the user gave them."""
        raise NotImplementedError

    def _calibrate(
        self, held_out: HeldOut, weights: np.ndarray, plan: list[Recipe], design: Design
    ) -> Intervals | Probabilities:
        raise NotImplementedError

    def _prediction_columns(
        self, design: Design, distance: np.ndarray, level: float
    ) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def fit(self, X: TableLike, y: Column, sample_weight: "Column | None" = None) -> Self:
        """Learn from the rows of `X` that have a target in `y`, each with its weight."""
        self.__dict__.pop("n_features_in_", None)
        table = Table(X)
        y = self._read_target(y, table)
        vectorizer = self._vectorizer(self.groups)
        encoded, training = vectorizer._fit_encode(table, y, sample_weight)
        outcomes, rows = self._outcomes(training), np.flatnonzero(training.lends)
        extent, layout, design = self._lay_out(vectorizer, encoded, outcomes, training.lends)
        self.reader_ = vectorizer.places_[0].reader
        x, north = encoded.places[0].take(encoded.places[0].select(training.lends)).locations.points
        self.bounds_ = float(x.min()), float(north.min()), float(x.max()), float(north.max())
        del encoded

        plans = [recipes(self.estimator, outcomes.n_classes, placed) for placed in (True, False)]
        splits = inner_splits(training.view, training.lends, design.positions[:, 0].T, self.reader_.planar)
        drafts = [self._hold_out(table, y, training, outcomes, split, plans) for split in splits]
        blends = []
        for at, plan in enumerate(plans):
            held_out = [draft[at] for draft in drafts if len(draft[at][0])]
            if not held_out:
                raise ValueError(
                    f"There are too few distinct rows or groups with a location ({len(rows)} sample(s)) to "
                    "hold any out, so no error could be measured."
                )
            blends.append(self._blend(plan, held_out, layout, design, outcomes, rows))
        self.vectorizer_, self.extent_, self.layout_ = vectorizer, extent, layout
        self.placed_, self.unplaced_ = blends
        distances = np.concatenate([draft[0][1].distance for draft in drafts])
        self.domain_ = Domain.fit(
            layout.columns["described"],
            design,
            outcomes,
            extent,
            rows[design.placed[rows]],
            distances,
            self.n_jobs,
        )
        self.outcomes_ = outcomes.values
        self._remember_columns(table)
        return self

    def _vectorizer(self, groups: Hashable) -> GeoVectorizer:
        shared = {name: getattr(self, name) for name in ("time", "gap", "location", "crs", "n_jobs")}
        return GeoVectorizer(self.layers, groups=groups, target_type=self._target_type, **shared)

    def _lay_out(
        self, vectorizer: GeoVectorizer, encoded: Encoded, outcomes: Outcomes, used: np.ndarray
    ) -> tuple[Extent, Layout, Design]:
        extent = Extent.of(encoded.places, encoded.view.time, used, self.n_jobs)
        layout = Layout.of(vectorizer, encoded, None if outcomes.n_classes else outcomes.values, used)
        return extent, layout, layout.design(vectorizer, encoded, extent, self.n_jobs)

    def _hold_out(
        self,
        table: Table,
        y: np.ndarray,
        training: Training,
        outcomes: Outcomes,
        split: InnerSplit,
        plans: list[list[Recipe]],
    ) -> _Tested:
        """Repeat the fit without a split's test rows, and predict them with their places and without."""
        view, used = training.view, split.train & training.lends
        # One group that is left has no other to see, so its rows see each other.
        several = view.group is not None and len(np.unique(view.group[used & (view.group >= 0)])) > 1
        vectorizer = self._vectorizer(self.groups if several else None)
        weights = split.train * (1.0 if training.weights is None else training.weights)
        with holding_counts():
            encoded = vectorizer._fit_encode(table, y, weights)[0]
        extent, layout, design = self._lay_out(vectorizer, encoded, outcomes, used)
        del encoded
        results = []
        for plan, placed in zip(plans, (True, False), strict=True):
            test = np.flatnonzero(split.test & design.has_past & (design.placed | (not placed)))
            ensemble = Ensemble.fit(plan, layout, design, outcomes, np.flatnonzero(used), test, self.n_jobs)
            part = design.take(test)
            distance = extent.distance(part.positions, self.n_jobs) if placed else np.zeros(len(test))
            results.append((test, ensemble.evidence(part, distance, self.n_jobs)))
        return results

    def _blend(
        self,
        plan: list[Recipe],
        drafts: _Tested,
        layout: Layout,
        design: Design,
        outcomes: Outcomes,
        rows: np.ndarray,
    ) -> Blend:
        """Weigh the members on the held-out rows, and fit those that matter to all the `rows`."""
        tested, evidence = (
            np.concatenate([test for test, _ in drafts]),
            Evidence.join([one for _, one in drafts]),
        )
        counts = outcomes.weights_of(tested) * np.where(evidence.ahead > 0, self._later_weight, 1)
        held_out = HeldOut(evidence, outcomes.values[tested], counts)
        weights = blend_weights(held_out)
        kept = weights >= _LEAST_WEIGHT
        # A row that sees no earlier row needs a member that reads only its own columns.
        kept[np.argmax(weights + [recipe.reads != "all" for recipe in plan])] = True
        plan, weights = list(compress(plan, kept)), weights[kept] / weights[kept].sum()
        held_out = held_out._replace(evidence=replace(evidence, predictions=evidence.predictions[:, kept]))
        ensemble = Ensemble.fit(plan, layout, design, outcomes, rows, None, self.n_jobs)
        return Blend(ensemble, weights, self._calibrate(held_out, weights, plan, design))

    def _batches(self, X: TableLike) -> Iterator[Design]:
        self._check_fitted()
        self.vectorizer_.n_jobs = self.n_jobs
        design = self.layout_.design(
            self.vectorizer_, self.vectorizer_._encode(Table(X)), self.extent_, self.n_jobs
        )
        step = max(_BATCH // max(design.features.shape[1], 6 * self.placed_.ensemble.n_classes), 1)
        for at in range(0, max(len(design), 1), step):
            yield design if len(design) <= step else design.take(slice(at, at + step))

    def _by_blend(self, design: Design) -> Iterator[tuple[Blend, Any, Design]]:
        """Each blend, with the rows that it predicts and their design."""
        for blend, rows in (self.placed_, design.placed), (self.unplaced_, ~design.placed):
            if rows.any():
                yield blend, rows, design if rows.all() else design.take(rows)

    def _distance(self, design: Design) -> np.ndarray:
        return self.extent_.distance(design.positions, self.n_jobs) * design.placed

    def applicable(self, X: TableLike) -> np.ndarray:
        """Whether each row is like those on which the model's errors were measured, as (n,) booleans."""
        parts = [self.domain_.contains(part, self._distance(part), self.n_jobs) for part in self._batches(X)]
        return np.concatenate(parts)

    def predict_table(self, X: TableLike, level: float = 0.9) -> pd.DataFrame:
        """The `prediction`, its interval at this `level` or its probabilities, and `applicable`."""
        parts = []
        for design in self._batches(X):
            distance = self._distance(design)
            inside = self.domain_.contains(design, distance, self.n_jobs)
            parts.append(self._prediction_columns(design, distance, level) | {"applicable": inside})
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return pd.DataFrame(columns, X.index if isinstance(X, pd.DataFrame | pd.Series) else None, copy=False)

    def comparables(self, X: TableLike, k: int = 10) -> pd.DataFrame:
        """The `k` training rows that weigh most in each row's kriging estimate, the heaviest first.

        The columns are `row` and `training_row`, as positions in `X` and in the training table, the
        `distance` between them in metres, the kriging `weight`, and the training row's `target`. A row with
        no location has none.
        """
        self._check_fitted()
        k, encoded = check_whole(k, "k", 1, 1000), self.vectorizer_._encode(Table(X))
        placed = encoded.places[0]
        batch = batch_of(placed, encoded.covariates, encoded.view)
        found, distances, weights = self.vectorizer_._kriging()._neighbours(batch)
        heaviest = np.argsort(np.where(found >= 0, -weights, np.inf), axis=1, kind="stable")[:, :k]
        rows, ranks = np.nonzero(np.take_along_axis(found, heaviest, axis=1) >= 0)
        at = rows, heaviest[rows, ranks]
        columns = {"row": np.flatnonzero(placed.present)[rows], "training_row": found[at].astype(np.int64)}
        values = {"distance": distances[at], "weight": weights[at], "target": self._targets(found[at])}
        return pd.DataFrame(columns | values)

    @property
    def weights_(self) -> dict[str, float]:
        names = (member.name for member in self.placed_.ensemble.members)
        return dict(zip(names, self.placed_.weights.tolist(), strict=True))

    @property
    def text_columns_(self) -> list[Hashable]:
        return self.vectorizer_.text_columns_

    def _columns_read(self) -> list[Hashable] | None:
        names = self.vectorizer_._columns_read() if hasattr(self, "vectorizer_") else None
        return names and [name for name in names if name != self.groups]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
