"""Version 1 of GeoVectorizer kept inner twins of the public encoders, and one list of fills for them all."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from geovane.store.upgrades import Parts, retire, upgrade
from geovane.store.upgrades.kriging import kriging_state, without_own_sites
from geovane.store.upgrades.points import locations_of, neighbor_state

retire("vectorizer-place")

_NOBODY = 2**30  # An observation that no row is recognised as.


@upgrade("geo-vectorizer", 1)
def _vectorizer(parts: Parts) -> None:
    if "places_" not in (state := parts["state"]):
        return
    # Loading any old file imports this module, and most hold no vectorizer.
    from geovane._core.inputs.location_columns import stem
    from geovane.vectorizer.inputs import Inputs
    from geovane.vectorizer.measures import Mark, Trip
    from geovane.vectorizer.places import Place

    old, plan = state["places_"], state["plan_"]
    readers = [place.coordinates.reader_ for place in old]
    labels = [stem(reader.source) or f"place{at + 1}" for at, reader in enumerate(readers)]
    covariates = [at for at, (rule, _) in enumerate(plan.sources) if not rule.row_id]
    inputs = Inputs(np.array(covariates, np.int64), np.arange(old[0].neighbors.columns.shape[1]))
    rows, sources = _training_rows(old[0], len(covariates) + 2 * (len(old) - 1))
    blocks = []
    for at, place in enumerate(old):
        # The points of two places are those of the same rows only if no row lacked either.
        own = sources if len(place.neighbors.points) == len(old[0].neighbors.points) else sources[:0]
        blocks += _parts_of(place, at, inputs.amount_names(plan), own)
    for ends in combinations(range(len(old)), 2):
        trip = Trip(ends=ends, label="_to_".join(labels[at] for at in ends))
        blocks.append((trip, trip.offers()))
    for at in state.pop("marked_"):
        mark = Mark(of_place=at, label=labels[at] if len(old) > 1 else "location")
        blocks.append((mark, mark.offers()))

    fills, settled = [*state.pop("fills_").tolist(), *[0.0] * len(old)], []
    for part, taken in blocks:
        limits = np.full((len(taken), 3), np.nan)
        limits[:, 0], fills = fills[: len(taken)], fills[len(taken) :]
        settled.append(replace(part, taken=tuple(taken), limits=limits))
    state.update(
        places_=list(map(Place, readers, labels)),
        parts_=settled,
        inputs_=inputs,
        training_rows_=rows,
        classes_=None,
        column_encoder_=None,
        encoded_columns_=[],
    )


def _training_rows(first: Any, n_columns: int) -> tuple[Any, np.ndarray]:
    """Rows that are recognised by their first place alone, and each one's position among its points."""
    if first.kriging is None:
        rows = neighbor_state(first.neighbors)["training_rows_"]
        rows = replace(rows, weights=np.zeros(n_columns), sketches=np.zeros(len(rows) * bool(n_columns)))
        return rows, np.arange(len(rows))
    rows = kriging_state(first.kriging, n_columns)["training_rows_"]
    return rows, _positions(rows.places, rows.grid.keys(locations_of(first.neighbors.points)))


def _parts_of(place: Any, at: int, amounts: list[str], sources: np.ndarray) -> list[tuple[Any, list[str]]]:
    """A place's parts, each with the columns that it gave. `sources` are the recognised rows' points."""
    from geovane.points.kriging import KrigingEncoder
    from geovane.points.neighbors import NeighborEncoder
    from geovane.validation.places import PlaceGrid
    from geovane.vectorizer.measures import Coordinates, Surroundings
    from geovane.vectorizer.neighbourhood import Kriged, Neighbours

    encoder, known = NeighborEncoder(place.neighbors.k, amounts), np.flatnonzero(sources >= 0)
    state = neighbor_state(place.neighbors)
    observations = np.full(len(state["points_"]), _NOBODY, np.int32)
    observations[sources[known]] = known
    points = replace(state["points_"], observations=observations)
    encoder.__dict__.update(points_=points, values_=state["values_"], k_=state["k_"], columns_=amounts)
    neighbours = Neighbours(encoder=encoder, place=at, differences=place.kriging is None, stands_in=False)
    learners: list[Any] = [neighbours]
    if place.kriging is not None:
        kriging, model = KrigingEncoder(details=True), kriging_state(place.kriging)["model_"]
        if at:
            # The rows' folds are those of the first place, so a row must pass over all of its own site.
            places = locations_of(place.neighbors.points)
            grid, of_row = PlaceGrid.of(places), np.full(max(len(sources), 1), -1, np.int32)
            of_row[known] = _positions(
                grid.keys(places)[sources[known]], grid.keys(locations_of(model.sites.cloud))
            )
            model = without_own_sites(model, of_row)
        width = place.kriging.model.residuals.shape[2]
        # The classes themselves are left only in the output's names, which stay as they are.
        kriging.__dict__.update(model_=model, classes_=np.arange(width) if place.kriging.shares else None)
        learners.append(Kriged(encoder=kriging, place=at, unlocated=None))
    coordinates = Coordinates(encoder=place.coordinates, place=at)
    blocks: list[tuple[Any, list[str]]] = [(coordinates, coordinates.offers())]
    unused = ("neighbor_distance", "kriging_variance", *["neighbor_difference"] * (place.kriging is not None))
    blocks += [(part, [name for name in part.offers() if not name.startswith(unused)]) for part in learners]
    for nearby, varied in zip(place.nearby, place.varied, strict=True):
        part = Surroundings(encoder=nearby, place=at)
        blocks.append((part, np.array(part.offers(), object)[varied].tolist()))
    return blocks


def _positions(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each key first occurs among the others, or -1."""
    distinct, first = np.unique(among, return_index=True)
    at = np.minimum(np.searchsorted(distinct, keys), len(distinct) - 1)
    return np.where(distinct[at] == keys, first[at], -1)
