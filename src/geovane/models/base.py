"""What `GeoRegressor` and `GeoClassifier` share."""

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags

from geovane._core.base import GeoEstimator
from geovane._core.errors import check_whole
from geovane._core.inputs.table import Table
from geovane._core.typing import Column, ColumnNames, CRSLike, Duration, TableLike
from geovane.layers.binding import HoldsRasters
from geovane.models.design import Design, Layout
from geovane.models.domain import Domain, importances
from geovane.models.ensemble import Blend, Outcomes, recipes
from geovane.models.evidence import HeldOut, Weights
from geovane.models.fitting import Fitting
from geovane.models.intervals import Intervals
from geovane.models.members import Recipe
from geovane.models.probabilities import Probabilities
from geovane.validation.training import Training, batch_of
from geovane.vectorizer import GeoVectorizer
from geovane.vectorizer.output import Encoded

if TYPE_CHECKING:
    from collections.abc import Sequence

    from geovane.layers.binding import AnyLayer

_CANDIDATES = 200  # The nearest rows, among which the heaviest are sought.
_BATCH = 2**21  # Features, or members' outputs, that are held at once.

# An OpenStreetMap extract gives thousands, on which a fit would take many minutes.
_MOST_LAYER_FEATURES = 40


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

    def _read_target(self, y: Any, table: Table) -> Any:
        """The target as the vectorizer and the members are to learn it."""
        raise NotImplementedError

    def _outcomes(self, training: Training) -> Outcomes:
        raise NotImplementedError

    def _targets(self, rows: np.ndarray) -> np.ndarray:
        """Some training rows' targets, as the user gave them."""
        raise NotImplementedError

    def _calibrate(
        self, held_out: HeldOut, weights: Weights, plan: list[Recipe], design: Design
    ) -> Intervals | Probabilities:
        raise NotImplementedError

    def _prediction_columns(
        self, design: Design, distance: np.ndarray, level: float
    ) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def fit(self, X: TableLike, y: Column, sample_weight: "Column | None" = None) -> Self:
        """Learn from the rows of `X` that have a target in `y`, each with its weight."""
        self.__dict__.pop("n_features_in_", None)
        if self.estimator is not None and not (
            hasattr(self.estimator, "fit") and is_classifier(self.estimator) == is_classifier(self)
        ):
            wanted = "classifier" if is_classifier(self) else "regressor"
            raise TypeError(f"estimator must be a scikit-learn {wanted}, not {self.estimator!r:.80}.")
        table = Table(X)
        y = self._read_target(y, table)
        shared = {
            name: getattr(self, name) for name in ("groups", "time", "gap", "location", "crs", "n_jobs")
        }
        vectorizer = GeoVectorizer(
            self.layers, max_layer_features=_MOST_LAYER_FEATURES, target_type=self._target_type, **shared
        )
        encoded, training = vectorizer._fit_encode(table, y, sample_weight)
        outcomes, first = self._outcomes(training), encoded.places[0]
        layout = Layout.of(vectorizer, encoded, outcomes.amounts, training.lends, self.n_jobs)
        design = layout.design(encoded, self.n_jobs)
        east, north = first.take(first.select(training.lends)).locations.points
        self.bounds_ = float(east.min()), float(north.min()), float(east.max()), float(north.max())
        del encoded

        fitting = Fitting(table, y, training, outcomes, layout, design, self.n_jobs)
        placed, unplaced = (recipes(self.estimator, outcomes.n_classes, has) for has in (True, False))
        with_places, without = fitting.hold_out(placed, unplaced)
        self.placed_ = fitting.blend(placed, with_places, self._calibrate)
        self.unplaced_ = fitting.blend(unplaced, without, self._calibrate)
        rows = np.flatnonzero(training.lends & design.placed)
        weights = importances(layout.columns["described"], design, outcomes, rows, self.n_jobs)
        self.domain_ = Domain.fit(layout, design, weights, rows, with_places.evidence.distance, self.n_jobs)
        self.layout_, self.outcomes_ = layout.weighted(weights), outcomes.values
        self.reader_ = vectorizer.places_[0].reader
        self._remember_columns(table)
        return self

    def _encode(self, X: TableLike) -> Encoded:
        self._check_fitted()
        self.vectorizer_.n_jobs = self.n_jobs
        return self.vectorizer_._encode(Table(X))

    def _batches(self, X: TableLike) -> Iterator[Design]:
        encoded = self._encode(X)
        design = self.layout_.design(encoded, self.n_jobs)
        del encoded
        step = max(_BATCH // max(design.features.shape[1], 6 * self.placed_.ensemble.n_classes), 1)
        for at in range(0, max(len(design), 1), step):
            yield design if len(design) <= step else design.take(slice(at, at + step))

    def _by_blend(self, design: Design) -> Iterator[tuple[Blend, Any, Design]]:
        """Each blend, with the rows that it predicts and their design."""
        for blend, rows in (self.placed_, design.placed), (self.unplaced_, ~design.placed):
            if rows.any():
                yield blend, rows, design if rows.all() else design.take(rows)

    def _distance(self, design: Design) -> np.ndarray:
        return self.layout_.extent.distance(design.positions, self.n_jobs) * design.placed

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
        k, encoded = check_whole(k, "k", 1, 1000), self._encode(X)
        placed = encoded.places[0]
        batch = batch_of(placed, encoded.covariates, encoded.view)
        found, distances, weights = self.vectorizer_._kriging()._neighbours(batch, max(k, _CANDIDATES))
        heaviest = np.argsort(np.where(found >= 0, -weights, np.inf), axis=1, kind="stable")[:, :k]
        rows, ranks = np.nonzero(np.take_along_axis(found, heaviest, axis=1) >= 0)
        at = rows, heaviest[rows, ranks]
        columns = {"row": np.flatnonzero(placed.present)[rows], "training_row": found[at].astype(np.int64)}
        values = {"distance": distances[at], "weight": weights[at], "target": self._targets(found[at])}
        return pd.DataFrame(columns | values)

    @property
    def vectorizer_(self) -> GeoVectorizer:
        return self.layout_.vectorizer

    @property
    def weights_(self) -> dict[str, float]:
        names = (member.name for member in self.placed_.ensemble.members)
        return dict(zip(names, self.placed_.weights.shares[0].tolist(), strict=True))

    @property
    def text_columns_(self) -> list[Hashable]:
        return self.vectorizer_.text_columns_

    def _columns_read(self) -> list[Hashable] | None:
        names = self.vectorizer_._columns_read() if hasattr(self, "layout_") else None
        return names and [name for name in names if name != self.groups]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
