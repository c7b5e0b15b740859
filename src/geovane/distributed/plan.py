"""Deciding how each encoder of a model gets its features on a cluster, and fitting it there."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import FeatureUnion
from sklearn.utils import get_tags

from geovane._core.base import ClusterFit, GeoEncoder, GeoEstimator
from geovane._core.composites import encoders_of, members
from geovane._core.errors import holding_counts
from geovane._core.features import Block, Features, as_block
from geovane._core.inputs.reader import LocationReader
from geovane._core.inputs.table import Table
from geovane._core.threads import thread_count
from geovane.distributed.cell_target import cell_features
from geovane.distributed.counts import Tally, tally_of
from geovane.distributed.density import densities
from geovane.distributed.held import Held
from geovane.distributed.layer import PartitionedLayer
from geovane.distributed.places import Located, Places, head
from geovane.distributed.row_shapes import find_own_objects
from geovane.distributed.surroundings import surroundings
from geovane.distributed.table import PartitionedTable
from geovane.distributed.tasks import Later, keep, later
from geovane.distributed.tiles import Answer


@dataclass(frozen=True)
class Plan:
    """Features that need rows or objects from other partitions, by their encoder's position in the model."""

    answers: dict[int, list[Later]]
    places: Places | None
    complete: bool = False  # Whether it covers every encoder.

    def ready(self, partition: int) -> Later | None:
        """A partition's `Ready`, unless every encoder works row by row."""
        if self.places is None:
            return None
        answers = (each[partition] for each in self.answers.values())
        return later(Ready, self.places.parts[partition], self.complete, list(self.answers), *answers)


class Ready:
    """One partition's share of a `Plan`."""

    def __init__(self, part: Located, complete: bool, positions: list[int], *each: Answer) -> None:
        answers = dict(zip(positions, each, strict=True))
        self.labels, self.complete = part.labels, complete
        self.blocks = {at: as_block(features) for at, (features, _) in answers.items()}
        self.tally = sum((tally_of(at, counts) for at, (_, counts) in answers.items()), Tally())

    def __sizeof__(self) -> int:
        return sum(block.nbytes for block in self.blocks.values())


def blocks_of(
    features: Features, X: pd.DataFrame | None, ready: dict[int, Block]
) -> tuple[list[Block], Tally]:
    """Every encoder's features for some rows, and what they counted. X is not needed if all are `ready`."""
    with holding_counts() as held:
        return features.blocks(X, ready), tally_of(-1, held)


def for_workers(model: Any, plan: Plan) -> Any:
    """The model without the encoders that the plan covers, and with one thread for each task."""
    parts = [
        _Covered(part.get_feature_names_out()) if at in plan.answers else _one_thread(part)
        for at, part in enumerate(encoders_of(model))
    ]
    if encoders_of(model)[0] is model:
        return parts[0]
    union = copy.copy(model)
    union.transformer_list = [
        (name, part) for (name, _), part in zip(model.transformer_list, parts, strict=True)
    ]
    return union


def plan_transform(model: Any, frames: Sequence[Later]) -> Plan:
    """The plan for a fitted model. It reads nothing unless some of the model is held on the cluster."""
    read = cache(lambda reader: Places.read(reader, frames))
    answers, places = {}, None
    for at, encoder in enumerate(encoders_of(model)):
        if isinstance(encoder, GeoEstimator):
            encoder._check_fitted()
        if _is_held(encoder):
            places = read(encoder.reader_)
            answers[at] = _answers(encoder, places, frames)
    return Plan(answers, places, len(answers) == len(encoders_of(model)))


def plan_fit(model: Any, frames: Sequence[Later], targets: Sequence[Later] | None) -> Plan:
    """Fit the model, and plan for the same rows."""
    encoders = encoders_of(model)
    for encoder in encoders:
        check_fits(encoder)
        if get_tags(encoder).target_tags.required and targets is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
    table = Table(head(frames))
    read = cache(lambda reader: PartitionedTable(Places.fit(reader, frames), frames, table, targets))
    answers, last = {}, None
    for at, encoder in enumerate(encoders):
        drawing = getattr(encoder, "region", None) is not None
        reader, _ = LocationReader.fit(
            table, encoder.location, encoder.crs, planar_without_crs=drawing, quiet=True
        )
        parts = read(reader)
        with _blank_layer(encoder):
            encoder._fit_in_parts(parts.places.reader, table, parts)
        find_own_objects(encoder, parts.places, frames, targets)
        if _is_held(encoder):
            answers[at], last = _answers(encoder, parts.places, frames), parts.places
    return Plan(answers, last, len(answers) == len(encoders))


def check_fits(encoder: Any) -> None:
    """Refuse an encoder that needs all its rows on one machine, or a layer that it can't take in parts."""
    name = type(encoder).__name__
    how = encoder._cluster_fit() if isinstance(encoder, GeoEncoder) else name
    if isinstance(getattr(encoder, "layer", None), PartitionedLayer) and how is not ClusterFit.LAYER_TILES:
        raise ValueError(f"{name} can't take a partitioned layer yet. Give it a Layer that fits in memory.")
    if isinstance(encoder, FeatureUnion):
        how = "A FeatureUnion with weights, 'drop', 'passthrough' or a union inside"
    if isinstance(how, str):
        raise ValueError(
            f"{how} can't be fitted on a cluster yet. Fit it on one machine, on a sample if need be: "
            "its fitted form works on the cluster, with geovane.distributed.transform or geovane apply."
        )
    thread_count(encoder.n_jobs)


def _answers(encoder: Any, places: Places, frames: Sequence[Later]) -> list[Later]:
    """The features of every row, from an encoder that is held on the cluster."""
    how = encoder._cluster_fit()
    if how is ClusterFit.LAYER_TILES:
        answers = surroundings(encoder, places, frames)
    else:
        views = encoder.training_rows_.views(places, frames)
        if how is ClusterFit.CELL_SUMS:
            answers = cell_features(encoder.tables_, places, views)
        else:
            # They take little room, and counting them fills the pauses between other encoders' steps.
            answers = keep(densities(encoder._counter, encoder.points_, places, views), priority=-1)
    return [later(_restore, *pair) for pair in zip(places.parts, answers, strict=True)]


@contextmanager
def _blank_layer(encoder: Any) -> Iterator[None]:
    """While it is fitted, an encoder needs a partitioned layer's classes but none of its objects."""
    if not isinstance(layer := getattr(encoder, "layer", None), PartitionedLayer):
        yield
        return
    encoder.set_params(layer=layer.blank)
    try:
        yield
    finally:
        encoder.set_params(layer=layer)


class _Covered(BaseEstimator):
    """Stands in a model for an encoder whose features come from the plan, and knows only their names."""

    def __init__(self, names: np.ndarray) -> None:
        self.names = names

    def transform(self, X: Any) -> np.ndarray:
        return np.zeros((len(X), len(self.names)), np.float32)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return self.names


def _one_thread(model: Any) -> Any:
    """A copy in which no step asks for threads of its own. Fitted arrays are shared with the original."""
    steps = [part for part in members(model) if hasattr(part, "n_jobs")]
    shared = {id(value): value for part in members(model) for value in getattr(part, "__dict__", {}).values()}
    if all(step.n_jobs is None for step in steps):
        return model
    model = copy.deepcopy(model, shared)
    for part in members(model):
        if hasattr(part, "n_jobs"):
            part.n_jobs = None
    return model


def _is_held(encoder: Any) -> bool:
    return any(isinstance(value, Held) and value.alive for value in getattr(encoder, "__dict__", {}).values())


def _restore(part: Located, answer: Answer) -> Answer:
    return part.rows.restore(answer[0]), answer[1]
