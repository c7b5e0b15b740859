"""A model of classes at places, with calibrated probabilities."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from geovane._core.catalogue import saved
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import read_target
from geovane._core.names import distinct_names
from geovane._core.typing import TableLike
from geovane.models.base import GeoModel
from geovane.models.design import Design
from geovane.models.ensemble import Outcomes
from geovane.models.evidence import HeldOut, Weights
from geovane.models.members import Recipe
from geovane.models.probabilities import Probabilities
from geovane.validation.training import Training


@saved("geo-classifier")
class GeoClassifier(ClassifierMixin, GeoModel):
    """Predicts a class from a table with places, with calibrated probabilities.

    It blends boosted trees, forests and a logistic regression, on `GeoVectorizer`'s features and on the raw
    columns. `fit` first repeats itself without some rows, some whole areas and the latest dates. Those rows
    set the blend's weights, and how far probabilities fall back towards the classes' shares with distance
    and with time ahead.

    Parameters
    ----------
    layers : Layer, Raster or list of them, default=()
        Surroundings and rasters, whose features are added.
    estimator : classifier, optional
        Fitted to `GeoVectorizer`'s features, standardised, in place of the blend. It is calibrated too.
    {groups}
    {time}
    {gap}
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    classes_ : ndarray
    weights_ : dict of str to float
        Each member's share of the blend near known places.
    vectorizer_ : GeoVectorizer
    bounds_ : tuple of float
        West, south, east and north of the training places.

    See Also
    --------
    GeoRegressor, LandCoverClassifier, write_map

    Notes
    -----
    Probabilities are calibrated by temperature scaling (Guo, Pleiss, Sun and Weinberger, 2017).

    Examples
    --------
    >>> import pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> plots = pd.DataFrame({"lat": rng.uniform(60, 60.1, 100), "lon": rng.uniform(10, 10.2, 100)})
    >>> model = GeoClassifier().fit(plots, np.where(plots.lat > 60.05, "spruce", "oak"))
    >>> model.predict(pd.DataFrame({"lat": [60.02, 60.08], "lon": 10.1})).tolist()
    ['oak', 'spruce']
    """

    _target_type = "classification"

    def predict(self, X: TableLike) -> np.ndarray:
        """The likeliest class of each row of `X`."""
        likeliest = [self._chances(part, self._distance(part)).argmax(axis=1) for part in self._batches(X)]
        return self.classes_[np.concatenate(likeliest)]

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Each row's probabilities, as (n, classes), in the order of `classes_`."""
        return np.concatenate([self._chances(part, self._distance(part)) for part in self._batches(X)])

    def _prediction_columns(
        self, design: Design, distance: np.ndarray, level: float
    ) -> dict[str, np.ndarray]:
        chances = self._chances(design, distance)
        names = distinct_names([], (f"probability_{name}" for name in self.classes_))
        return {
            "prediction": self.classes_[chances.argmax(axis=1)],
            **dict(zip(names, chances.T, strict=True)),
        }

    def _chances(self, design: Design, distance: np.ndarray) -> np.ndarray:
        chances = np.empty((len(design), len(self.classes_)))
        trust = 1 / (1 + self.domain_.ignorance(design, distance))
        for blend, rows, part in self._by_blend(design):
            assert isinstance(blend.calibration, Probabilities)
            evidence = blend.ensemble.evidence(part, distance[rows], self.n_jobs)
            chances[rows] = blend.calibration.apply(evidence, blend.weights, trust[rows])
        return chances

    def _read_target(self, y: Any, table: Table) -> Any:
        target = read_target(y, table, "classification")
        classes = target.classes
        assert classes is not None
        if classes.dtype.kind == "f":
            raise ValueError(
                f"y holds continuous values such as {classes[classes % 1 != 0][0]:g}. Give each row a class, "
                "or use GeoRegressor."
            )
        return y

    def _outcomes(self, training: Training) -> Outcomes:
        assert training.target and training.target.classes is not None
        self.classes_, codes = training.target.classes, np.nan_to_num(training.target.values).astype(np.int64)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds 1 class, {self.classes_[0]!r}. A classifier needs two or more.")
        outcomes, rows = Outcomes(codes, training.weights, len(self.classes_)), np.flatnonzero(training.lends)
        counts = np.bincount(codes[rows], outcomes.weights_of(rows), len(self.classes_)) + 0.5
        self.class_shares_ = counts / counts.sum()
        return outcomes

    def _targets(self, rows: np.ndarray) -> np.ndarray:
        return self.classes_[self.outcomes_[rows]]

    def _calibrate(
        self, held_out: HeldOut, weights: Weights, plan: list[Recipe], design: Design
    ) -> Probabilities:
        raw, span = (
            np.array([recipe.reads == "raw" for recipe in plan]),
            np.nanmax(design.time) - np.nanmin(design.time),
        )
        shares = weights.shares * (raw if raw.any() else 1)
        long_run = Weights(shares / shares.sum(axis=1, keepdims=True), weights.halfway)
        return Probabilities.fit(held_out, weights, long_run, self.class_shares_, span * raw.any())
