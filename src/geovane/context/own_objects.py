"""Finding the objects of a layer that are the rows themselves, so that no row reads its own attributes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from geovane._core.arrays import kernel_view, sample
from geovane._core.earth.crs import PLANAR, WGS84, reproject, unit_length
from geovane._core.earth.locations import Locations
from geovane._core.earth.outlines import Outlines
from geovane._core.errors import CountWarning, GeovaneWarning, warn
from geovane._core.inputs.reader import Rows
from geovane._kernels.moments import centroids
from geovane.layers.geometry import outlines_of, same_crs
from geovane.layers.layer import Layer
from geovane.layers.repair import path_arrays
from geovane.validation.block_sample import sample_blocks
from geovane.validation.copy_detection import find_rule
from geovane.validation.places import PlaceGrid, first_of, value_keys
from geovane.validation.viewpoint import FOLDS

# What makes an object a row's own: the same shape, the same centroid, or lying at the row's one point.
MATCHES = "shape", "centroid", "point"
_ROUNDING = 2.0  # Metres by which float32 or five decimals of a degree can move a coordinate.
_SLOTS = 1 << 21
_FEWEST_TWINS = 10  # Fewer objects on rows are a coincidence, unless they are most of both.
_AGREEMENT = 0.99

Owners = tuple[np.ndarray, np.ndarray]  # A number for each row and each object: equal if own, or else -1.
_LEFT_OUT = "They don't see those, which may hold their targets. To let them, pass exclude_self=False."
_HIDDEN = (
    "A layer is made from the rows themselves, so its {} got left out: they could show a row the targets of "
    "its own group or fold, or of later rows. To use them under those rules, make them columns of X."
)


@dataclass(frozen=True)
class _Fingerprints:
    """The centroid and the spread of a layer's objects, in its CRS, and each one's cell in a fine grid."""

    prints: np.ndarray
    tolerance: float
    cells: np.ndarray

    @classmethod
    def of(cls, layer: Layer) -> "_Fingerprints":
        def build() -> "_Fingerprints":
            prints = _prints(layer.outlines)
            size = float(np.abs(prints).max(initial=1e-100)) if layer.planar else 0.0
            tolerance = 2e-7 * size if layer.planar else _ROUNDING / unit_length(layer.crs)
            return cls(prints, tolerance, _cells(prints[:, 0], prints[:, 1], tolerance))

        return layer._once("_fingerprints", build)

    def twins(self, locations: Locations, crs: str, match: str, clear: bool = False) -> np.ndarray:
        """Each row's nearest object within rounding, or -1.

        A dense layer has an object that near to any place, so a `clear` twin is far nearer than the next.
        """
        from scipy.spatial import cKDTree

        if match == "point":
            wanted = np.column_stack(reproject(*locations.points, PLANAR if crs == PLANAR else WGS84, crs))
        else:
            outlines = outlines_of(locations)
            outlines = outlines if same_crs(locations.crs, crs) else outlines.to_crs(locations.crs, crs)
            wanted = _prints(outlines)[:, : 3 if match == "shape" else 2]
        wanted, marks = np.nan_to_num(wanted, nan=1e12, posinf=1e12, neginf=1e12), np.zeros(_SLOTS, bool)
        east, north = self.tolerance * np.array([[-1, -1, 1, 1], [-1, 1, -1, 1]])[..., None]
        cells = _cells(wanted[:, 0] + east, wanted[:, 1] + north, self.tolerance).ravel()
        marks[cells & (_SLOTS - 1)] = True
        near = np.flatnonzero(marks[self.cells & (_SLOTS - 1)])  # A quick sieve, before the exact one.
        near = near[pd.Series(self.cells[near]).isin(cells).to_numpy()]
        # A tree is slow on a pile of equal points, so each is entered once.
        prints, first = np.unique(self.prints[near, : wanted.shape[1]], axis=0, return_index=True)
        gaps, found = cKDTree(prints).query(wanted, 2, p=np.inf, distance_upper_bound=self.tolerance)
        twins = np.append(near[first], -1)[found[:, 0]]
        if match == "shape":  # However small a cell is, it isn't the point in it.
            theirs, own = self.prints[twins, 2], wanted[:, 2]
            twins[(theirs > 2 * own) | (own > 2 * theirs)] = -1
        return np.where(clear & (4 * gaps[:, 0] > gaps[:, 1]), -1, twins)


def _prints(outlines: Outlines) -> np.ndarray:
    if len(outlines.xy) == len(outlines):
        return np.column_stack([outlines.xy, np.zeros(len(outlines))])
    return centroids(kernel_view(outlines.xy), *path_arrays(outlines))


def _cells(x: np.ndarray, y: np.ndarray, tolerance: float) -> np.ndarray:
    column, row = (np.floor(np.clip(axis / (2 * tolerance), -1e15, 1e15)).astype(np.int64) for axis in (x, y))
    return column * 1_299_721 + row


def choose_match(
    exclude_self: bool | str, layer: Layer, rows: Rows, y: Any, totals: tuple[int, int] | None = None
) -> tuple[str | None, list[str]]:
    """How rows find their own objects, if the layer is made from them; and its attributes that hold `y`.

    It is if most rows, or most objects, have the very shape of one of the others. Districts may also share
    a few shapes with their blocks, or their centroids with a grid of points, and yet be other things. So
    such objects are the rows' own only if they give the target away.

    If the rows are a sample and the layer holds only the objects near them, `totals` counts all of each.
    """
    if exclude_self not in ("auto", True, False):
        raise ValueError(f"exclude_self must be 'auto', True or False, not {exclude_self!r}.")
    if exclude_self != "auto":
        return "shape" if exclude_self else None, []
    match, revealing, count = _find_match(layer, rows, y, totals)
    if match:
        warn(CountWarning(count, "had objects of their own in the layer.", _LEFT_OUT))
    return match, revealing


def without_targets(layers: Sequence[Any], rows: Rows, y: Any, *, strict: bool = True) -> list[Any]:
    """The layers, less what could show rows each other's targets where groups, time or folds forbid it.

    An object has no group or time. So a layer made from the rows loses its values, and the classes that tell
    the rows apart: a price per square metre or a price band gives `y` away without being `y`. Unless
    `strict`, that befalls only a layer that proves to hold `y`. A layer with nothing left is dropped.
    """
    kept = []
    for layer in layers:
        match, revealing, _ = _find_match(layer, rows, y) if isinstance(layer, Layer) else (None, [], 0)
        if not (revealing or (match and strict)):
            kept.append(layer)
            continue
        telling = {*revealing, *_classes_of_rows(layer, owners(layer, rows.locations, match))}
        if hidden := [*layer.value_names, *(name for name in layer.names if name in telling)]:
            listed = ", ".join(map(repr, hidden[:5])) + f" and {len(hidden) - 5:,} more" * (len(hidden) > 5)
            warn(GeovaneWarning(_HIDDEN.format(listed)))
            names = [name for name in layer.names if name not in telling]
            layer = layer._replace(value_names=(), values=None)._with_classes(names)
        kept += [layer] * bool(layer.names)
    return kept


def check_hides_target(layer: Layer, rows: Rows, y: Any) -> None:
    """For a model that can't leave a row's own object out: refuse a layer that holds the rows' targets."""
    match, revealing, _ = _find_match(layer, rows, y)
    if revealing and match == "shape":  # A building centred on a labelled point is evidence, not the label.
        raise ValueError(
            f"The layer holds the labelled rows themselves, and its {revealing[0]!r} gives their labels "
            "away. Take those objects out of the layer."
        )


def _classes_of_rows(layer: Layer, own: Owners) -> list[str]:
    """The classes that some but not all of the rows' own objects are in, unless they are mostly others'."""
    held = np.isin(own[1], own[0])
    members, everyone = layer._table[layer.kinds[held]].sum(axis=0), np.array([*layer.counts.values()])
    theirs = (members > 0) & (members < held.sum()) & (2 * members >= held.mean() * everyone)
    return list(compress(layer.names, theirs))


def _find_match(
    layer: Layer, rows: Rows, y: Any, totals: tuple[int, int] | None = None
) -> tuple[str | None, list[str], int]:
    """What `choose_match` gives, and how many rows have an object of their own."""
    if not len(layer):
        return None, [], 0
    n_rows, n_objects = totals or (len(rows), len(layer))
    fingerprints, some = _Fingerprints.of(layer), sample(len(rows), 200_000)
    locations = rows.locations if len(some) == len(rows) else rows.locations.take(some)
    labels = np.asarray(y).ravel() if y is not None else np.empty(0)
    usable = len(labels) == len(rows.present)  # A pipeline hands on any y.
    for match in MATCHES if usable else MATCHES[:1]:
        twins = fingerprints.twins(locations, layer.crs, match, clear=True)
        found, scale = twins >= 0, n_rows / len(some)
        if (distinct := len(np.unique(twins[found]))) < 2:
            continue
        if found.all() and not layer.value_names and len(layer.names) == 1:
            break  # Such a layer tells all rows the same of themselves.
        shares = found.mean(), scale * distinct / n_objects
        revealing = []
        if usable and distinct >= _FEWEST_TWINS:
            revealing = _revealing(layer, twins[found], rows.select(labels)[some][found])
        most = (max(shares) if distinct >= _FEWEST_TWINS else min(shares)) > 0.5
        if revealing or (most and match == "shape"):
            return match, revealing, round(scale * found.sum())
    return None, [], 0


def _revealing(layer: Layer, objects: np.ndarray, target: np.ndarray) -> list[str]:
    """The values that rank as the target does, and the objects' classes if those decide the target."""
    known = ~pd.isna(target)
    objects, (codes, _) = objects[known], pd.factorize(target[known], sort=True)
    if not codes.any():
        return []
    ranks = pd.DataFrame(np.column_stack([codes, layer._numbers[objects]])).corr("spearman").iloc[0, 1:]
    names = list(compress(layer.value_names, ranks.abs() > _AGREEMENT))
    kinds = layer.kinds[objects]
    order = np.argsort(kinds, kind="stable")
    agree = (np.diff(codes[order]) == 0)[np.diff(kinds[order]) == 0]
    by_chance = np.sum((np.bincount(codes) / len(codes)) ** 2)
    if len(agree) >= _FEWEST_TWINS and agree.mean() > by_chance + _AGREEMENT * (1 - by_chance):
        members = layer._table[kinds].sum(axis=0)
        names += compress(layer.names, (members > 0) & (members < len(kinds)))
    return names


def possible_twins(layer: Layer, locations: Locations) -> np.ndarray:
    """The objects that `choose_match` would look at for these rows."""
    twins = np.concatenate([_Fingerprints.of(layer).twins(locations, layer.crs, match) for match in MATCHES])
    return np.unique(twins[twins >= 0])


def owners(layer: Layer, locations: Locations, match: str | None) -> Owners:
    """Which objects are each row's own: its twin, the objects at the twin's place, and their copies."""
    if match is None or not len(layer) or not len(locations):
        return np.full(len(locations), -1), np.empty(0, np.int64)
    numbers = layer._once("_observations", lambda: _observations(layer))
    twins = _Fingerprints.of(layer).twins(locations, layer.crs, match)
    return np.where(twins < 0, -1, numbers[twins]), numbers


def _observations(layer: Layer) -> np.ndarray:
    """A number that objects share if they are at one place, or copies as one of their attributes shows."""
    x, y, _ = _Fingerprints.of(layer).prints.T.copy()
    centres = Locations(layer.crs, xy=(x, y))
    grid = PlaceGrid.of(centres)
    places = grid.keys(centres)
    some, joinings = sample_blocks(places), [first_of(places)]
    for attribute in (layer.kinds, *layer._numbers.T):
        keys, known = value_keys(attribute), some[~np.isnan(attribute[some])]
        rule = find_rule(grid, places[known], keys[known], None, lambda _: {}) if len(known) > 4 else None
        if rule and rule.radius:
            joinings.append(rule.originals(grid, places, keys if rule.by_target else None))
    ends = np.tile(np.arange(len(layer)), len(joinings)), np.concatenate(joinings)
    links = sparse.coo_array((np.ones(len(ends[0]), bool), ends), (len(layer),) * 2)
    # Numbered by a place of theirs, they are the same in any part of the layer.
    count, observation = connected_components(links, directed=False)
    numbers = np.zeros(count, np.int64)
    np.maximum.at(numbers, observation, places)
    return numbers[observation]


def by_fold(own: Owners) -> Owners:
    """Numbers that hide from each row a whole fold of the objects, with its own among them."""
    of_rows, of_objects = (np.where(numbers < 0, -1, value_keys(numbers) % FOLDS) for numbers in own)
    return of_rows, of_objects
