"""Deciding how each encoder of a model gets its features on a cluster, and fitting it there."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import FeatureUnion

from geovane._core.base import GeoEstimator
from geovane._core.composites import encoders_of, members
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.errors import as_list, holding_counts
from geovane._core.inputs.reader import LocationReader
from geovane._core.inputs.table import Table
from geovane._core.threads import thread_count
from geovane.distributed.cell_target import HeldKeys, cell_features, fit_cells
from geovane.distributed.counts import Tally, counts_of, tally_of
from geovane.distributed.density import HeldPoints, densities
from geovane.distributed.held import Held
from geovane.distributed.layer import PartitionedLayer
from geovane.distributed.places import FIT_SAMPLE, Located, Places, head
from geovane.distributed.surroundings import surroundings, with_blank_layer
from geovane.distributed.targets import Targets
from geovane.distributed.tasks import Later, fetch, keep, later
from geovane.distributed.tiles import Answer
from geovane.io.features import Block, Features, as_block
from geovane.points import fourier
from geovane.points.cell_target import CellTargetEncoder
from geovane.points.density import DensityEncoder

_TAKE_PARTITIONED_LAYERS = ("GSCMEncoder", "NearbyEncoder")
# These learn nothing from the rows but what a sample of them shows. A grid needs its region given.
_FIT_ON_A_SAMPLE = (
    *_TAKE_PARTITIONED_LAYERS,
    "CellEncoder",
    "ChannelEncoder",
    "CoordinateEncoder",
    "FourierEncoder",
    "GPS2VecEncoder",
)
_GRIDS = ("DIVEncoder", "MPPEncoder")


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
        return features.blocks(X, ready), tally_of(-1, counts_of(held))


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
        if _is_held(encoder, "points_", HeldPoints):
            features: Callable[[Any, Places], list[Later]] = densities
        elif _is_held(encoder, "places_", HeldKeys):
            features = cell_features
        elif _is_held(encoder, "layer", PartitionedLayer):
            features = surroundings
        else:
            continue
        places = read(encoder.reader_)
        answers[at] = _for_all_rows(places, features(encoder, places))
    return Plan(answers, places, len(answers) == len(encoders_of(model)))


def plan_fit(
    model: Any, frames: Sequence[Later], targets: Sequence[Later] | None, only_known: bool = False
) -> Plan:
    """Fit the model, and plan for the same rows. With `only_known`, it learns from none without a target."""
    encoders = encoders_of(model)
    for encoder in encoders:
        check_fits(encoder)
        if isinstance(encoder, CellTargetEncoder) and targets is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
    known = None
    if targets and (only_known or any(isinstance(encoder, CellTargetEncoder) for encoder in encoders)):
        targets = keep(targets)
        if only_known and not all(fetch(_all_known, targets)):
            known = keep(later(_is_known, y) for y in targets)
    table = Table(head(frames))
    read = cache(lambda reader: Places.fit(reader, frames, known))
    training = cache(lambda reader: read(reader).only(known))
    answers, last = {}, None
    for at, encoder in enumerate(encoders):
        vars(encoder).pop("n_features_in_", None)  # If fitting fails, it must not pass for fitted.
        drawing = getattr(encoder, "region", None) is not None
        reader, _ = LocationReader.fit(
            table, encoder.location, encoder.crs, planar_without_crs=drawing, quiet=True
        )
        places = read(reader)
        if (found := _fit(encoder, table, places, training(reader), targets)) is not None:
            answers[at], last = _for_all_rows(places, found), places
    return Plan(answers, last, len(answers) == len(encoders))


def check_fits(encoder: Any) -> None:
    """Refuse an encoder that needs all its rows on one machine, or a layer that it can't take in parts."""
    name, what = type(encoder).__name__, None
    if isinstance(getattr(encoder, "layer", None), PartitionedLayer) and name not in _TAKE_PARTITIONED_LAYERS:
        raise ValueError(f"{name} can't take a partitioned layer yet. Give it a Layer that fits in memory.")
    if isinstance(encoder, CellTargetEncoder):
        what = "A cell's median" if "median" in as_list(encoder.stats) else None
    elif name in _GRIDS:
        kind = getattr(encoder, "references", None)
        if encoder.region is None:
            what = f"{name} with no region"
        elif getattr(encoder, "normalize", ()) or (isinstance(kind, str) and kind == "kmeans"):
            what = f"{name} with normalize or k-means"
    elif isinstance(encoder, FeatureUnion):
        what = "A FeatureUnion with weights, 'drop', 'passthrough' or a union inside"
    elif not isinstance(encoder, DensityEncoder) and name not in _FIT_ON_A_SAMPLE:
        what = name
    if what:
        raise ValueError(
            f"{what} can't be fitted on a cluster yet. Fit it on one machine, on a sample if need be: "
            "its fitted form works on the cluster, with geovane.distributed.transform or geovane apply."
        )
    thread_count(encoder.n_jobs)


def _fit(
    encoder: Any, table: Table, places: Places, fitted: Places, targets: Sequence[Later] | None
) -> list[Later] | None:
    """Fit one encoder on the `fitted` places, and give its answers for all, unless it works row by row."""
    if not len(fitted):
        raise ValueError(
            f"None of the {sum(fitted.lengths):,} rows has a location, so there is nothing to fit."
        )
    encoder.reader_ = places.reader
    if isinstance(encoder, CellTargetEncoder):
        assert targets is not None
        answers = fit_cells(encoder, places, Targets.read(places, targets, encoder.target_type))
        encoder._remember_columns(table)
        return answers
    sample = Located.of(fitted.sample(FIT_SAMPLE)).rows
    if partitioned := isinstance(layer := getattr(encoder, "layer", None), PartitionedLayer):
        blank = with_blank_layer(encoder)
        blank._fit(sample, None)
        vars(encoder).update(vars(blank), layer=layer, n_jobs=encoder.n_jobs)
    elif isinstance(encoder, fourier.FourierEncoder):
        some = fitted.sample(fourier.SAMPLE_ROWS)
        encoder._fit_sample(some, len(some) / len(fitted))
    else:
        encoder._fit(sample, None)
    if isinstance(encoder, DensityEncoder):
        encoder.points_ = HeldPoints(fitted, LocalFrame.around(sample.locations))  # type: ignore[assignment]
    encoder._remember_columns(table)
    if isinstance(encoder, DensityEncoder):
        # They take little room, and counting them fills the pauses between other encoders' steps.
        return keep(densities(encoder, None if fitted is places else places), priority=-1)
    return surroundings(encoder, places) if partitioned else None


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


def _is_held(encoder: Any, name: str, kind: type[Held]) -> bool:
    value = getattr(encoder, name, None)
    return isinstance(value, kind) and value.alive


def _all_known(y: pd.Series) -> bool:
    return not y.hasnans


def _is_known(y: pd.Series) -> np.ndarray:
    return y.notna().to_numpy()


def _for_all_rows(places: Places, answers: list[Later]) -> list[Later]:
    return [later(_restore, *pair) for pair in zip(places.parts, answers, strict=True)]


def _restore(part: Located, answer: Answer) -> Answer:
    return part.rows.restore(answer[0]), answer[1]
