"""The rows of a comparison: which encoders make each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder

from geovane._core.errors import as_list
from geovane.columns.encoder import ColumnEncoder
from geovane.columns.kinds import MAX_CATEGORIES
from geovane.comparison.models import Models
from geovane.comparison.problem import Problem
from geovane.comparison.result import BASELINES, NO_LOCATION, PLACEBO, PLAIN, RAW
from geovane.context.nearby import NearbyEncoder
from geovane.context.overlay import OverlayEncoder
from geovane.context.raster import RasterEncoder
from geovane.layers.layer import Layer
from geovane.points.cell import CellEncoder
from geovane.points.cell_target import CellTargetEncoder
from geovane.points.coordinates import CoordinateEncoder
from geovane.points.density import DensityEncoder
from geovane.points.kriging import KrigingEncoder
from geovane.points.neighbors import NeighborEncoder
from geovane.shapes.metrics import ShapeMetricsEncoder
from geovane.shapes.mpp import MPPEncoder
from geovane.vectorizer import GeoVectorizer

ALL, VECTORIZER, COVARIATES = "all together", "GeoVectorizer", "kriging + columns"
_MOST_COMPARED = 10
# On a large table trees get these only all together, which saves a third of the first folds' time.
_MANY_ROWS, _SCREENED = 10_000, ("density", "cell means", "neighbours", "kriging")
_UNSET = {"target_type": "auto", "gap": 0}  # Other settings are open if they are None.


@dataclass(frozen=True, eq=False)
class Part:
    """An encoder that is fitted once to a fold, however many feature sets hold it."""

    encoder: Any
    prefix: str | None = None  # For its features' names. None unless they are worth a map.
    within: "Part | None" = None  # A GeoVectorizer whose `baseline_features_` are this part's features.

    def location_features(self, fitted: Any, values: np.ndarray) -> dict[str, np.ndarray]:
        """Those of its columns that owe nothing to the row's own other columns."""
        if self.prefix is None:
            return {}
        try:
            names = list(fitted.get_feature_names_out())
        except AttributeError:  # A user's transformer need not name its columns.
            return {}
        wanted = getattr(fitted, "location_features_", names)
        mixed: tuple[str, ...] = ("neighbor_difference_", "kriging_trend")
        if getattr(fitted, "baseline_features_", None) or getattr(fitted, "covariates", None) is not None:
            mixed += ("kriging_estimate", "kriging_share")
        return {
            self.prefix + name: column
            for name, column in zip(names, values.T, strict=True)
            if name in wanted and not any(word in name for word in mixed)
        }


@dataclass(frozen=True)
class FeatureSet:
    name: str
    parts: list[Part]
    ridge_only: bool = False

    def preparation(self, models: Models) -> list[Any]:
        """The steps between the encoders and a model. Ridge takes no gaps."""
        whole = all(isinstance(part.encoder, GeoVectorizer) for part in self.parts)
        imputer = None if whole else SimpleImputer(add_indicator=True, keep_empty_features=True)
        return [step for step in (imputer, models.scaler) if step is not None]

    def pipeline(self, models: Models, model: str) -> Any:
        """The one estimator that does what the comparison did in steps."""
        encoders = [part.encoder for part in self.parts]
        features = make_union(*encoders) if len(encoders) > 1 else encoders[0]
        return make_pipeline(features, *self.preparation(models), models.estimator(model))


def feature_sets(
    problem: Problem, features: Any, layers: list[Any], scale: float, timing: dict[str, Any]
) -> list[FeatureSet]:
    """The baselines, each encoder alone, all together, and GeoVectorizer. Each gets the other columns too.

    `timing` holds `time` and `gap`, for a regime in which rows see only the past.
    """
    encoders = _standard(problem, layers, scale) if features is None else _named(features)
    if taken := {*BASELINES, ALL, PLACEBO}.intersection(encoders):
        raise ValueError(f"The comparison has a row named {taken.pop()!r} already. Give yours another name.")
    settings = problem.settings | timing
    whole = {name: encoder for name, encoder in encoders.items() if isinstance(encoder, GeoVectorizer)}
    alone = {
        name: _at_each_place(one, problem, settings) for name, one in encoders.items() if name not in whole
    }

    # All that GeoVectorizer makes of the other columns, so that a gain over it is location's alone.
    vectorizer = Part(_fill_in(GeoVectorizer(layers or ()), settings), "")
    base = Part(_fill_in(GeoVectorizer(use_location=False), settings), within=vectorizer)
    columns = [base] if problem.columns else []
    raw = [Part(_raw_coordinates(place.keywords)) for place in problem.places]
    together = [part for parts in alone.values() for part in parts]
    if not any(isinstance(part.encoder, CoordinateEncoder) for part in together):
        together = raw + together

    rows = {NO_LOCATION: []} if columns else dict[str, list[Part]]()
    rows |= {RAW: raw, **alone}
    if together not in rows.values():
        rows[ALL] = together
    rows = {name: columns + parts for name, parts in rows.items()}
    if few_valued := [name for name in problem.columns if problem.categories.get(name, 0) <= MAX_CATEGORIES]:
        # Target means can also hurt, as a postcode's do in new areas, and that must not flatter location.
        rows = {NO_LOCATION: columns, RAW: rows[RAW], PLAIN: [Part(ColumnEncoder(few_valued)), *raw]} | rows
    if features is None and (covariates := [name for name in few_valued if name != timing.get("time")]):
        rows[COVARIATES] = [Part(_fill_in(KrigingEncoder(covariates), settings | problem.places[0].keywords))]
    rows |= {name: [Part(_fill_in(one, settings), "")] for name, one in whole.items()} or {
        VECTORIZER: [vectorizer]
    }
    hurried = features is None and len(problem.table) > _MANY_ROWS
    return [FeatureSet(name, parts, hurried and name in _SCREENED) for name, parts in rows.items()]


def _standard(problem: Problem, layers: list[Any], scale: float) -> dict[str, Any]:
    numbers = [name for name in problem.columns if problem.table.is_numeric(name)]
    encoders = {
        "rotated axes": CoordinateEncoder(),
        "density": DensityEncoder(radius=[scale / 10, scale / 2]),
        "cell means": CellTargetEncoder(),
        "neighbours": NeighborEncoder(columns=numbers[:_MOST_COMPARED] or None),
        "kriging": KrigingEncoder(),
    }
    locations = problem.places[0].rows.locations
    if locations.planar:
        del encoders["cell means"]  # Cells divide the globe.
    objects = [layer for layer in layers if isinstance(layer, Layer)]
    around = [("nearby", NearbyEncoder(layer)) for layer in objects]
    if locations.xy is None:
        form = MPPEncoder(normalize=("size", "rotation"), resolution=2 / 3, center=True)
        encoders["shapes"] = make_union(ShapeMetricsEncoder(), form)
        around += [("overlay", OverlayEncoder(layer)) for layer in objects]
    return encoders | _numbered([*around, *(("raster", one) for one in RasterEncoder.for_layers(layers))])


def _named(features: Any) -> dict[str, Any]:
    if isinstance(features, Mapping):
        encoders = {str(name): encoder for name, encoder in features.items()}
    else:
        listed = [features] if hasattr(features, "fit") else as_list(features)
        encoders = _numbered([(type(encoder).__name__, encoder) for encoder in listed])
    for encoder in encoders.values():
        if isinstance(encoder, type) or not hasattr(encoder, "fit_transform"):
            raise TypeError(f"features must hold encoders, such as DensityEncoder(), not {encoder!r}.")
    return encoders


def _numbered(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The pairs as a dict, with a number after each name that repeats."""
    names = [name for name, _ in pairs]
    return {
        name if names.count(name) == 1 else f"{name} {names[: at + 1].count(name)}": value
        for at, (name, value) in enumerate(pairs)
    }


def _at_each_place(encoder: Any, problem: Problem, settings: dict[str, Any]) -> list[Part]:
    """One copy of the encoder for each of a row's locations, unless it names its own."""
    places = problem.places if getattr(encoder, "location", "its own") is None else problem.places[:1]
    parts = []
    for place in places:
        one = _fill_in(encoder, settings | place.keywords)
        if isinstance(one, CellEncoder):
            one = make_pipeline(
                one, OneHotEncoder(handle_unknown="ignore", max_categories=100, sparse_output=False)
            )
        parts.append(Part(one, f"{place.name}_" if len(places) > 1 and place.name else ""))
    return parts


def _fill_in(encoder: Any, settings: dict[str, Any]) -> Any:
    """A copy with these settings, wherever one of geovane's encoders within it has left them open."""
    params = encoder.get_params()
    unset = {}
    for key, value in params.items():
        owner, _, name = key.rpartition("__")
        ours = hasattr(params.get(owner, encoder), "location")
        if ours and name in settings and isinstance(value, str | int | None) and value == _UNSET.get(name):
            unset[key] = settings[name]
    return clone(encoder).set_params(**unset)


def _raw_coordinates(keywords: dict[str, Any]) -> Any:
    first_two = make_column_transformer(("passthrough", [0, 1]))
    return make_pipeline(CoordinateEncoder(rotations=0, **keywords), first_two)
