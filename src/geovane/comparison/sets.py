"""The rows of a comparison: which encoders make each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder

from geovane._core.errors import as_list
from geovane.columns.encoder import ColumnEncoder
from geovane.comparison.problem import Problem
from geovane.comparison.result import BASELINES, NO_LOCATION, RAW
from geovane.context.nearby import NearbyEncoder
from geovane.points.cell import CellEncoder
from geovane.points.cell_target import CellTargetEncoder
from geovane.points.coordinates import CoordinateEncoder
from geovane.points.density import DensityEncoder
from geovane.points.kriging import KrigingEncoder
from geovane.points.neighbors import NeighborEncoder
from geovane.vectorizer import GeoVectorizer

ALL, VECTORIZER = "all together", "GeoVectorizer"
_MOST_COMPARED = 10


@dataclass(frozen=True, eq=False)
class Part:
    """An encoder that is fitted once to a fold, however many feature sets hold it."""

    encoder: Any
    prefix: str | None = None  # For its features' names. None unless they are worth a map.


@dataclass(frozen=True)
class FeatureSet:
    name: str
    parts: list[Part]

    @property
    def imputer(self) -> SimpleImputer | None:
        """Ridge takes no gaps, and scikit-learn's trees no column that is all gaps."""
        if isinstance(self.parts[0].encoder, GeoVectorizer):
            return None
        return SimpleImputer(add_indicator=True, keep_empty_features=True)

    def pipeline(self, model: Any) -> Any:
        """The one estimator that does what the comparison did in steps."""
        encoders = [part.encoder for part in self.parts]
        features = make_union(*encoders) if len(encoders) > 1 else encoders[0]
        return make_pipeline(features, *filter(None, [self.imputer]), model)


def feature_sets(
    problem: Problem, features: Any, layers: list[Any], scale: float, location: Any, crs: Any
) -> list[FeatureSet]:
    """The baselines, each encoder alone, all together, and GeoVectorizer. Each gets the other columns too."""
    encoders = _standard(problem, layers, scale) if features is None else _named(features)
    if taken := {*BASELINES, ALL}.intersection(encoders):
        raise ValueError(f"The comparison has a row named {taken.pop()!r} already. Give yours another name.")
    whole = {name: encoder for name, encoder in encoders.items() if isinstance(encoder, GeoVectorizer)}
    whole = whole or {VECTORIZER: GeoVectorizer(layers or (), location=location, crs=crs)}
    alone = {name: _at_each_place(one, problem) for name, one in encoders.items() if name not in whole}

    columns = [Part(ColumnEncoder(problem.columns))] if problem.columns else []
    raw = [Part(_raw_coordinates(place.keywords)) for place in problem.places]
    together = [part for parts in alone.values() for part in parts]
    if not any(isinstance(part.encoder, CoordinateEncoder) for part in together):
        together = raw + together

    rows = {NO_LOCATION: []} if columns else dict[str, list[Part]]()
    rows |= {RAW: raw, **alone}
    if together not in rows.values():
        rows[ALL] = together
    return [FeatureSet(name, columns + parts) for name, parts in rows.items()] + [
        FeatureSet(name, [Part(_fill_in(one, target_type=problem.target.kind), "")])
        for name, one in whole.items()
    ]


def _standard(problem: Problem, layers: list[Any], scale: float) -> dict[str, Any]:
    numbers = [name for name in problem.columns if problem.table.is_numeric(name)]
    encoders = {
        "rotated axes": CoordinateEncoder(),
        "density": DensityEncoder(radius=[scale / 10, scale / 2]),
        "cell means": CellTargetEncoder(),
        "neighbours": NeighborEncoder(columns=numbers[:_MOST_COMPARED] or None),
        "kriging": KrigingEncoder(),
    }
    if problem.places[0].rows.locations.planar:
        del encoders["cell means"]  # Cells divide the globe.
    return encoders | _numbered([("nearby", NearbyEncoder(layer)) for layer in layers])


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


def _at_each_place(encoder: Any, problem: Problem) -> list[Part]:
    """One copy of the encoder for each of a row's locations, unless it names its own."""
    places = problem.places if getattr(encoder, "location", "its own") is None else problem.places[:1]
    parts = []
    for place in places:
        one = _fill_in(encoder, **place.keywords, target_type=problem.target.kind)
        if isinstance(one, CellEncoder):
            one = make_pipeline(
                one, OneHotEncoder(handle_unknown="ignore", max_categories=100, sparse_output=False)
            )
        parts.append(Part(one, f"{place.name}_" if len(places) > 1 and place.name else ""))
    return parts


def _fill_in(encoder: Any, **settings: Any) -> Any:
    """A copy with these settings, wherever the encoder or one within it has left them open."""
    unset = {
        key: settings[name]
        for key, value in encoder.get_params().items()
        if (name := key.rpartition("__")[2]) in settings and (value is None or value == "auto")
    }
    return clone(encoder).set_params(**unset)


def _raw_coordinates(keywords: dict[str, Any]) -> Any:
    first_two = make_column_transformer(("passthrough", [0, 1]))
    return make_pipeline(CoordinateEncoder(rotations=0, **keywords), first_two)
