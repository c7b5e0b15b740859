"""The default land-cover model."""

import copy
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from geovane._core.arrays import sample
from geovane._core.base import GeoEstimator
from geovane._core.catalogue import saved
from geovane._core.classifier import PlaceClassifier
from geovane._core.earth.units import metres
from geovane._core.errors import as_list, check_state
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.typing import Column, ColumnNames, CRSLike, Distance, TableLike
from geovane.columns.encoder import ColumnEncoder
from geovane.context.imagery import Imagery
from geovane.context.own_objects import check_hides_target
from geovane.landcover import fusion
from geovane.landcover.features import Surroundings, check_shares_classes, choose_classes, key_of
from geovane.landcover.places import LabelledPlaces, held_out_blocks
from geovane.layers.binding import (
    AnyLayer,
    HoldsRasters,
    listed_layers,
    same_objects,
    split_layers,
    with_rasters,
)
from geovane.layers.index import curve_order
from geovane.layers.layer import Layer
from geovane.validation.labelled import labelled_rows

_MOST_COLUMNS = 6000
_SURVEYED = 2000  # Rows that decide which columns are worth keeping.
_RAREST = 0.005  # The share of rows for which a column must be other than 0.
_WIDEST_IN_PIXELS = 200
_PATCH, _LABELS_REACH = 0.25, 0.2  # Shares of the radius.
_NEIGHBOUR_WEIGHT = 1.5  # Chosen on blocks without a buffer. With one, it hardly matters.
_BATCH = 1024
_CACHES = ("_surroundings", "_labels_hold")


@saved("land-cover-classifier", 2)
class LandCoverClassifier(HoldsRasters, PlaceClassifier, GeoEstimator):
    """The class of each place, from the objects around it, from imagery, or from both. It needs no settings.

    Linear models and extra trees vote: on each class of objects' distance, count, length and covered share,
    and on each band's mean, deviation and extremes, all at six scales. Given both, it learns on held-out
    blocks how far to trust each voter. Training rows within a few hundred metres add their labels. No model
    sees coordinates, so a fitted classifier can be used in similar regions: see `with_layer`.

    Parameters
    ----------
    layer : Layer, Raster or a sequence of them
        The objects, of which the 1,000 commonest classes are used, and the imagery.
    radius : float or str, default=2000
        How far around a place the model looks, in metres. The finest scale of objects is a fortieth of this.
        With imagery alone, it is at most 200 pixels.
    random_state : int, RandomState or None, default=0
        The trees' seed.
    covariates : str or sequence of str, default=()
        Other columns of X to learn from, of any type. They join the imagery's features.
    {groups}
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    classes_ : array
        The classes, sorted.
    trust_ : dict of str to float
        The weight of the voters on "objects", on "measurements" (imagery and covariates), and on "both".
    patches_ : array
        For each class, about how many separate patches the training rows came from.
    radius_ : float
        The radius in metres.

    See Also
    --------
    GeoClassifier : For tables whose other columns matter most.
    write_map : Its prediction for every cell.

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

    imagery_: Imagery | None
    covariates_: Pipeline | None
    places_: LabelledPlaces | None  # None once the model looks at other objects.

    def __init__(
        self,
        layer: AnyLayer | Sequence[AnyLayer],
        radius: Distance = 2000,
        random_state: int | np.random.RandomState | None = 0,
        *,
        covariates: ColumnNames = (),
        groups: Hashable = None,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.layer = layer
        self.radius = radius
        self.random_state = random_state
        self.covariates = covariates
        self.groups = groups
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def fit(self, X: TableLike, y: Column) -> Self:
        """Learn from the rows that have both a location and a class. Numbers in `y` are classes too."""
        for name in ("voters_", *_CACHES):
            self.__dict__.pop(name, None)
        rows = self._read_to_fit(X)
        objects, rasters = split_layers(self.layer)
        rows, self.classes_, labels, training = labelled_rows(self.reader_, rows, y, self.groups)
        self.radius_ = metres(self.radius, "radius", planar=rows.locations.planar)
        if objects is None:
            self.radius_ = min(self.radius_, _WIDEST_IN_PIXELS * min(one.grid.cell for one in rasters))
        else:
            check_hides_target(objects, rows, y)
        self.imagery_ = self.covariates_ = None
        if rasters:
            self.imagery_ = Imagery.fit(rasters, self.reader_, rows, self.radius_, self.n_jobs)
        if names := self._columns_read():
            self.covariates_ = make_pipeline(ColumnEncoder(names), StandardScaler()).fit(X)
        features, recipes = self._learn_features(rows, objects)

        patch, view = _PATCH * self.radius_, training.view.take(rows.present)
        labelled = fusion.Labelled(
            recipes, features, labels, rows.locations, patch, self.random_state, self.n_jobs
        )
        self.sources_ = [source for source, _ in recipes]
        splits = held_out_blocks(rows.locations, view, patch) if fusion.BOTH in self.sources_ else []
        self.weights_ = labelled.trust(splits)
        self.rare_class_prior_, self.sharpness_ = fusion.RARE_CLASS_PRIOR, fusion.SHARPNESS
        self.groups_ = training.rows.groups
        reach = _LABELS_REACH * self.radius_
        self.places_ = LabelledPlaces.of(rows.locations, labels, reach, self.n_jobs, view.group)
        self.voters_, self.patches_ = labelled.fit()
        self._labels_hold = True
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """The probability of each of `classes_`, or NaN for a row with no location."""
        rows = self._read(X)
        # Where imagery has no data, as under a cloud, the voters that need it abstain.
        voting = self._check_covered(rows)[:, None] | (np.array(self.sources_) == fusion.OBJECTS)
        weights = self.weights_ * voting
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
        votes = np.zeros((len(rows), len(self.classes_)))
        for part, features in self._batches(rows):
            for voter, weight in zip(self.voters_, weights[part].T, strict=True):
                votes[part] += weight[:, None] * voter.vote(features, self.n_jobs)
        novelty = np.ones(len(rows))
        if self.places_ is not None and self._labels_hold and len(rows):
            groups = rows.select(self.groups_.read(rows.table)) if self.groups_ else None
            neighbours, novelty = self.places_.krige(rows.locations, self.n_jobs, groups)
            votes += _NEIGHBOUR_WEIGHT * neighbours
        votes -= self.rare_class_prior_ * novelty[:, None] * np.log(self.patches_)
        return rows.restore(softmax(self.sharpness_ * votes, axis=1))

    @property
    def trust_(self) -> dict[str, float]:
        sources = np.array(self.sources_)
        return {source: float(self.weights_[sources == source].sum()) for source in self.sources_}

    def with_layer(self, layer: AnyLayer | Sequence[AnyLayer]) -> Self:
        """This fitted model, for the objects or the imagery of another region or year.

        Classes and bands are matched by name, and what is not given stays. Where the data is not what it was
        fitted on, the training labels may be out of date, so the model goes by the data alone.
        """
        self._check_fitted()
        (objects, rasters), (own, _) = split_layers(layer), split_layers(self.layer)
        if objects is not None:
            check_shares_classes(objects, own)
        moved = copy.copy(with_rasters(self, rasters))
        layers = [*listed_layers(own if objects is None else objects), *split_layers(moved.layer)[1]]
        return moved.set_params(layer=layers if layers[1:] else layers[0])

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A fitted model takes a new `layer` as in `with_layer`, if it is complete."""
        if "layer" in params and hasattr(self, "voters_"):
            (new, _), (old, _) = split_layers(params["layer"]), split_layers(self.layer)
            if old is not None and not (new is not None and same_objects(new, old)):
                self.places_ = None
        for name in _CACHES:
            self.__dict__.pop(name, None)
        return super().set_params(**params)

    def _columns_read(self) -> list[Hashable]:
        return [] if self.covariates is None else as_list(self.covariates)

    def _learn_features(self, rows: Rows, objects: Layer | None) -> tuple[np.ndarray, list[fusion.Recipe]]:
        """Choose the objects' columns on a sample, and encode every row."""
        self.layer_classes_, n_broad_classes = ([], 0) if objects is None else choose_classes(objects)
        self.layer_keys_ = [] if objects is None else sorted(set(map(key_of, objects.names)))
        self._check_covered(rows)
        surveyed = rows.take(np.isin(np.arange(len(rows)), sample(len(rows), _SURVEYED)))
        self.columns_, n_broad = np.empty(0, np.int64), 0
        if self._surroundings:
            used = sum(
                np.count_nonzero(self._surroundings.features(some), axis=0) for _, some in _parts(surveyed)
            )
            self.columns_ = np.flatnonzero(used > _RAREST * len(surveyed))[:_MOST_COLUMNS]
            if not (n_broad := int(np.searchsorted(self.columns_, Surroundings.width(n_broad_classes)))):
                raise ValueError(
                    f"Hardly any of the places has an object of the layer within {self.radius_:,g} of it. "
                    "Are the two from one region, and is each one's CRS right?"
                )
        smooth = np.ones(self._covariates(rows).shape[1], bool)
        smooth = np.r_[self.imagery_.smooth, smooth] if self.imagery_ else smooth
        features = allocate((len(rows), len(self.columns_) + len(smooth)), "Fit on a sample of the rows.")
        for part, batch in self._batches(rows):
            features[part] = batch
        return features, fusion.recipes(self.columns_, n_broad, smooth)

    def _check_covered(self, rows: Rows) -> np.ndarray:
        """Warn once of rows that the layers don't cover. Gives which rows have some measurement."""
        if self._surroundings:
            self._surroundings.check(rows)
        if not self.imagery_:
            return np.ones(len(rows), bool)
        return self.imagery_.check(rows.locations) | (self.covariates_ is not None)

    def _batches(self, rows: Rows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions of some rows at a time, and their features."""
        covariates = self._covariates(rows)
        for part, some in _parts(rows):
            blocks = []
            if self._surroundings:
                blocks.append(self._surroundings.features(some).take(self.columns_, axis=1))
            if self.imagery_:
                blocks.append(self.imagery_.features(some.locations))
            yield part, np.hstack([*blocks, covariates[part]], dtype=np.float32)

    def _covariates(self, rows: Rows) -> np.ndarray:
        if self.covariates_ is None:
            return np.empty((len(rows), 0))
        return rows.select(np.asarray(self.covariates_.transform(rows.table.native)))

    @cached_property
    def _surroundings(self) -> Surroundings | None:
        """The objects' index for this model."""
        if not self.layer_classes_:
            return None
        if (objects := split_layers(self.layer)[0]) is None:
            raise ValueError("The model was fitted on objects too. Give their Layer beside the rasters.")
        return Surroundings(objects, self.layer_classes_, self.layer_keys_, self.radius_, self.n_jobs)

    @cached_property
    def _labels_hold(self) -> bool:
        return not self.imagery_ or self.imagery_.is_as_fitted

    def _check_fitted(self) -> None:
        check_is_fitted(self, "voters_")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in _CACHES}

    def _check_state(self) -> None:
        classes = len(self.classes_)
        check_state(
            all(one.n_classes == classes for one in self.voters_)
            and self.weights_.shape == (len(self.voters_),) == (len(self.sources_),)
            and self.patches_.shape == self.classes_.shape
            and self.columns_.max(initial=0) < Surroundings.width(len(set(self.layer_classes_)))
            and (self.places_ is None or self.places_.labels.max() + 1 == classes)
            and (self.patches_ > 0).all()
            and self.radius_ > 0,
            "a land-cover classifier",
        )


def _parts(rows: Rows) -> Iterator[tuple[np.ndarray, Rows]]:
    """Batches of rows that lie together, so that each reads little of a raster, and their positions."""
    order = curve_order(*rows.locations.points) if len(rows) > _BATCH else np.arange(len(rows))
    for start in range(0, len(rows), _BATCH):
        part = order[start : start + _BATCH]
        yield part, Rows(rows.table, rows.present, rows.locations.take(part))
