"""What the default classifier sees around a place."""

from collections.abc import Mapping, Sequence, Set
from functools import cached_property

import numpy as np
from scipy import sparse

from geovane._core.errors import GeovaneWarning, holding_counts, warn
from geovane._core.inputs.reader import Rows
from geovane.context.nearby import NearbyEncoder
from geovane.landcover.coast import COASTLINE, Coast
from geovane.landcover.themes import THEMES
from geovane.layers.layer import Layer

# All distances are shares of the widest radius.
_RADII = np.array([0.025, 0.06, 0.125, 0.25, 0.5, 1.0])
_TOUCHING = 0.015
_UNIT_LENGTH = 0.05

PER_CLASS = 1 + 3 * len(_RADII)
_ANYTHING = "<anything>"
_MOST_CLASSES, _MOST_BROAD_CLASSES = 1000, 100
_COMMON = 0.1  # The share of a layer's objects from which a class is missed in another layer.


def regroup(layer: Layer, groups: Mapping[str, Set[str]]) -> Layer:
    """The same objects with one class for each group of classes, whether or not the layer has any of them."""
    position = {name: number for number, name in enumerate(layer.names)}
    members = sparse.dok_array((len(layer.names), len(groups)), dtype=bool)
    for column, names in enumerate(groups.values()):
        members[[position[name] for name in names if name in position], column] = True
    table = (layer._table @ members.tocsr()).sorted_indices()
    return Layer.assemble(layer.outlines, layer.crs, list(groups), layer.kinds, table, layer.extent_parts)


def key_of(name: str) -> str:
    return name.partition("=")[0]


def choose_classes(layer: Layer) -> tuple[list[str], int]:
    """The classes to learn from, and how many leading ones are broad: themes, or no `key=value`."""
    counts = layer.counts
    by_count = sorted(counts, key=lambda name: -counts[name])
    broad = list(dict.fromkeys([_ANYTHING, *THEMES, *(name for name in by_count if "=" not in name)]))
    broad = broad[:_MOST_BROAD_CLASSES]
    return list(dict.fromkeys(broad + by_count))[:_MOST_CLASSES], len(broad)


def check_shares_classes(layer: Layer, fitted: Layer | None) -> None:
    """Refuse a layer that a model fitted on another can't read, and warn of one that it would misread."""
    if fitted is None:
        raise ValueError(f"The model was fitted on imagery alone, so it has no use for {layer}.")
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


class Surroundings:
    """Distances, counts, lengths and covered shares on scales that suit a linear model, with 0 for "none".

    The columns depend only on `classes`, never on the layer: first two for the sea, then `PER_CLASS` for each
    theme and each class. Only objects with one of `keys` count, so that what was kept from a model in
    training doesn't reach it through a theme.
    """

    def __init__(
        self, layer: Layer, classes: Sequence[str], keys: Sequence[str], radius: float, n_jobs: int | None
    ) -> None:
        self.layer, self.radius, self.n_jobs = layer, radius, n_jobs
        allowed = frozenset(keys)
        self.known = {name for name in layer.names if key_of(name) in allowed}
        themes = {name: members & self.known for name, members in THEMES.items()} | {_ANYTHING: self.known}
        self.groups = {name: themes.get(name, {name}) for name in classes}

    @staticmethod
    def width(n_classes: int) -> int:
        return 2 + PER_CLASS * n_classes

    @staticmethod
    def are_shares(columns: np.ndarray) -> np.ndarray:
        return (columns >= 2) & np.isin((columns - 2) % PER_CLASS, range(3, PER_CLASS, 3))

    @staticmethod
    def ring_of(columns: np.ndarray) -> np.ndarray:
        """The position of each column's radius, or -1 for a distance and for the sea."""
        return np.where(columns < 2, -1, ((columns - 2) % PER_CLASS - 1) // 3)

    def check(self, rows: Rows) -> None:
        """Give the one warning about places whose surroundings the layer doesn't cover."""
        self._encoder._points(rows)

    def features(self, rows: Rows) -> np.ndarray:
        with holding_counts():  # `check` warns once for all batches.
            raw = self._encoder._transform(rows).reshape(len(rows), len(self.groups), PER_CLASS)
        distances, counts, lengths, shares = raw[..., 0], raw[..., 1::3], raw[..., 2::3], raw[..., 3::3]
        distances[:] = np.log(
            (1 + _TOUCHING) / (np.fmin(distances / self.radius, 1.0, dtype=float) + _TOUCHING)
        )
        counts[:] = np.log1p(counts)
        lengths[:] = np.log1p(lengths / (_UNIT_LENGTH * self.radius))
        shares[:] = np.sqrt(shares)
        offshore = self._coast.offshore(*rows.locations.points)
        sea = np.column_stack([offshore > 0, np.log1p(offshore / (_TOUCHING * self.radius))])
        return np.hstack([sea, raw.reshape(len(rows), -1)], dtype=np.float32)

    @cached_property
    def _encoder(self) -> NearbyEncoder:
        encoder = NearbyEncoder(regroup(self.layer, self.groups), whole_shapes=False, n_jobs=self.n_jobs)
        encoder.radii_ = (self.radius * _RADII).tolist()
        encoder.radius_ = encoder.reach_ = encoder._within_limit(self.radius, "radius")
        return encoder

    @cached_property
    def _coast(self) -> Coast:
        return Coast(regroup(self.layer, {"coast": self.known & {COASTLINE}}))
