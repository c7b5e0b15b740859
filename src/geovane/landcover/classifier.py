"""The default land-cover model."""

import copy
import warnings
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from geovane._core.arrays import sample
from geovane._core.base import GeoEstimator
from geovane._core.catalogue import saved
from geovane._core.classifier import PlaceClassifier, decluster, labelled_rows
from geovane._core.earth.units import metres
from geovane._core.errors import GeovaneWarning, check_state, warn
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.threads import thread_count
from geovane.context.nearby import NearbyEncoder
from geovane.landcover.features import Surroundings, key_of
from geovane.landcover.places import LabelledPlaces
from geovane.layers.layer import Layer
from geovane.models.trees import Trees

_MOST_CLASSES, _MOST_BROAD_CLASSES = 1000, 100
_MOST_COLUMNS = 6000
_SURVEYED = 2000  # Rows that decide which columns are worth keeping.
_RAREST = 0.005  # The share of rows that a column must say something about.
_COMMON = 0.1  # The share of a layer's objects from which a class is missed in another layer.
_TREES = 150
_MOST_ROWS_TO_A_TREE = 20_000
_PATCH, _LABELS_REACH = 0.25, 0.2  # Shares of the radius.
_NEIGHBOURS_SAY = 1.5
_HANDICAP = 0.4
_SHARE_EMPHASIS = 3  # Covered shares carry over to new areas best, so their coefficients are shrunk least.


@saved("land-cover-classifier")
class LandCoverClassifier(PlaceClassifier, GeoEstimator):
    """The class of each place, from the objects around it. It needs no settings.

    A logistic regression sees each class's distance, count, length and covered share at six scales. Extra
    trees see the same for a few dozen broad classes and themes, such as "industry". The two vote, and
    training rows within a few hundred metres add their labels. Neither model sees coordinates, so a fitted
    classifier can be used in similar regions: see `with_layer`.

    Parameters
    ----------
    layer : Layer
        The objects. Its 1,000 commonest classes are used.
    radius : float or str
        How far around a place the model looks. The finest of its scales is a fortieth of this.
    random_state : int, RandomState or None
        The trees' seed.
    location, crs, n_jobs
        As for every encoder.

    Examples
    --------
    >>> import shapely
    >>> woods = [shapely.box(0, 0, 400, 400), shapely.box(2000, 0, 2400, 400)]
    >>> layer = Layer(woods, ["wood", "wood"], crs="planar", extent=(-9000, -9000, 9000, 9000))
    >>> places, cover = [[100, 100], [300, 200], [900, 100], [200, 900]], ["forest", "forest", "open", "open"]
    >>> model = LandCoverClassifier(layer, crs="planar").fit(places, cover)
    >>> model.predict([[2200, 200], [2900, 300]]).tolist()
    ['forest', 'open']
    """

    def __init__(
        self,
        layer: Layer,
        radius: float | str = 2000,
        random_state: Any = 0,
        *,
        location: Any = None,
        crs: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.layer = layer
        self.radius = radius
        self.random_state = random_state
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the rows that have both a location and a class. Numbers in `y` are classes too."""
        for name in ("trees_", "_index"):
            self.__dict__.pop(name, None)
        rows = self._read_to_fit(X)
        NearbyEncoder(self.layer)._check_layer(rows)
        rows, self.classes_, labels = labelled_rows(rows, y)
        self.radius_ = metres(self.radius, "radius", planar=self.layer.planar)

        features, n_broad = self._learn_features(rows)
        trees = ExtraTreesClassifier(
            _TREES,
            max_features=0.1,
            # Leaves grow with the data, which bounds the size of the model.
            min_samples_leaf=1 + len(rows) // _MOST_ROWS_TO_A_TREE,
            random_state=self.random_state,
            n_jobs=thread_count(self.n_jobs),
        )
        self.trees_ = Trees.of(trees.fit(np.asfortranarray(features[:, :n_broad]), labels))

        # A patch's cells are much the same example over again, so each patch gets one say in the regression.
        weights, cells_to_a_patch = decluster(rows.locations, labels, _PATCH * self.radius_, self.n_jobs)
        self.patches_ = np.bincount(labels) / cells_to_a_patch
        emphasis = np.where(Surroundings.are_shares(self.columns_), _SHARE_EMPHASIS, 1)
        self.coef_, self.intercept_ = _regression(features, labels, weights, emphasis)
        self.places_ = LabelledPlaces.of(rows.locations, labels, _LABELS_REACH * self.radius_, self.n_jobs)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, or NaN for a row with no location."""
        rows = self._read(X)
        surroundings = self._surroundings()
        surroundings.check(rows)
        out = np.empty((len(rows), len(self.classes_)))
        for part, features in surroundings.batches(rows):
            features = np.take(features, self.columns_, axis=1)
            # Unlike BLAS, einsum gives a row the same digits in a batch of any size.
            linear = softmax(np.einsum("ij,kj->ik", features, self.coef_) + self.intercept_, axis=1)
            forest = self.trees_.predict(features[:, : self.trees_.n_features], self.n_jobs)
            neighbours, novelty = self.places_.krige(rows.locations.take(part), self.n_jobs)
            # The floors keep either model from vetoing a class.
            vote = np.log((linear + 0.003) * (forest + 0.01)) / 2 + _NEIGHBOURS_SAY * neighbours
            # Both models are slow to recognise a new patch of a class that they saw in few.
            out[part] = softmax(vote - _HANDICAP * novelty[:, None] * np.log(self.patches_), axis=1)
        return rows.restore(out)

    def with_layer(self, layer: Layer) -> Self:
        """This fitted model, for the objects of another region's `layer`. Classes are matched by name."""
        self._check_fitted()
        check_shares_classes(layer, self.layer)
        moved = copy.copy(self)
        moved.layer = layer
        return moved

    def _learn_features(self, rows: Rows) -> tuple[np.ndarray, int]:
        """Choose classes and columns. Gives the features, and how many leading ones are broad classes'."""
        counts = self.layer.counts
        broad = Surroundings.broad_classes(self.layer)[:_MOST_BROAD_CLASSES]
        by_count = sorted(counts, key=lambda name: -counts[name])
        self.layer_classes_ = list(dict.fromkeys(broad + by_count))[:_MOST_CLASSES]
        self.layer_keys_ = sorted(set(map(key_of, self.layer.names)))
        surroundings = self._surroundings()
        surroundings.check(rows)

        surveyed = np.isin(np.arange(len(rows)), sample(len(rows), _SURVEYED))
        survey = np.vstack([batch for _, batch in surroundings.batches(rows.take(surveyed))])
        self.columns_ = np.flatnonzero(np.mean(survey != 0, axis=0) > _RAREST)[:_MOST_COLUMNS]
        n_broad = int(np.searchsorted(self.columns_, Surroundings.width(len(broad))))
        if not n_broad:
            raise ValueError(
                f"Hardly any of the places has an object of the layer within {self.radius_:,g} of it. "
                "Are the two from one region, and is each one's CRS right?"
            )
        features = allocate((len(rows), len(self.columns_)), "Fit on a sample of the rows.")
        features[surveyed], others = survey[:, self.columns_], np.flatnonzero(~surveyed)
        for part, batch in surroundings.batches(rows.take(~surveyed)):
            features[others[part]] = batch[:, self.columns_]
        return features, n_broad

    def _surroundings(self) -> Surroundings:
        """The layer's index for this model, built on first use and again for another layer."""
        index = getattr(self, "_index", None)
        if index is None or index.layer is not self.layer or index.n_jobs != self.n_jobs:
            index = Surroundings(self.layer, self.layer_classes_, self.layer_keys_, self.radius_, self.n_jobs)
            self._index = index
        return index

    def _check_fitted(self) -> None:
        check_is_fitted(self, "trees_")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_index"}

    def _check_state(self) -> None:
        check_state(
            self.coef_.shape == (len(self.classes_), len(self.columns_))
            and self.intercept_.shape
            == self.patches_.shape
            == self.trees_.baseline.shape
            == self.classes_.shape
            and self.columns_.max() < Surroundings.width(len(set(self.layer_classes_)))
            and self.places_.labels.max() + 1 == len(self.classes_)
            and (self.patches_ > 0).all()
            and self.radius_ > 0,
            "a land-cover classifier",
        )


def check_shares_classes(layer: Layer, fitted: Layer) -> None:
    if not isinstance(layer, Layer):
        raise TypeError(
            f"layer must be a Layer, not {type(layer).__name__}. Make one with read_osm or read_layer."
        )
    if set(layer.names).isdisjoint(fitted.names):
        raise ValueError(
            f"The layer has none of the classes that the model knows, such as {list(fitted.names[:3])}; "
            f"it has {list(layer.names[:3])}. Read it as the training layer was read."
        )
    counts = fitted.counts
    common = (name for name in fitted.names if "=" not in name and counts[name] >= _COMMON * len(fitted))
    if lacking := [name for name in common if name not in layer.names]:
        warn(
            GeovaneWarning(
                f"The layer has no {' or '.join(lacking)}, which the model saw much of. It will take that to "
                "mean that there is none on the ground. If they were filtered out, train without them too."
            )
        )


def _regression(
    features: np.ndarray, labels: np.ndarray, weights: np.ndarray, emphasis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's coefficients and intercept. `features` is overwritten, to save a copy."""
    mean = features.mean(axis=0, dtype=float)
    features -= mean
    # Without the floor, a class that is seldom seen would be blown up into a name for one place.
    spread = np.sqrt(np.einsum("ij,ij->j", features, features, dtype=float) / len(features))
    scale = (spread + 0.1) / emphasis
    features /= scale
    # One thread gives the same sums on every run. The last digits of the optimum change no class.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=0.01, max_iter=60).fit(features, labels, sample_weight=weights)
    # In the order that a saved file gives back, so that sums keep their last digit.
    coef, intercept = np.ascontiguousarray(model.coef_ / scale), model.intercept_.astype(float)
    if len(coef) == 1:  # With two classes, scikit-learn gives only the second's.
        coef, intercept = np.vstack([0 * coef, coef]), np.append(0.0, intercept)
    return coef, intercept - (coef * mean).sum(axis=1)
