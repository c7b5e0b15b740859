"""Version 1 knew a training row by a hash of its place and covariates, of which only the place is left."""

from dataclasses import replace
from typing import Any

import numpy as np

from geovane.store.upgrades import Parts, retire, upgrade
from geovane.store.upgrades.points import locations_of, training_rows
from geovane.validation.places import PlaceGrid

retire("kriging", "kriging-model")


def kriging_state(old: Any, n_columns: int | None = None) -> dict[str, Any]:
    """The fitted attributes of `KrigingEncoder(details=True)`, but `plan_` and `classes_`.

    `old` is a record of the kind "kriging". Training rows are recognised by their place, whatever their
    `n_columns` other columns hold: by default, the covariates.
    """
    # Loading any old file imports this module, and most need no kriging.
    from geovane.points.kriging.means import FoldMeans
    from geovane.points.kriging.model import KrigingModel, as_shares
    from geovane.points.kriging.sites import Sites

    was = old.model
    site, first, sizes = np.unique(was.known_sites, return_index=True, return_counts=True)
    # A row that matches several observations is new, so new rows at such a place keep their output too.
    alone = (was.counts[site, -1] == 1) & ((sizes == 1) | (old.held_out is None))
    site, first = site[alone].astype(np.int32), first[alone]
    folds, places = was.known_folds[first], locations_of(was.sites)
    grid = PlaceGrid.of(places)
    n_columns = len(was.trend.terms.knots) if n_columns is None else n_columns
    rows = replace(
        training_rows(grid, grid.keys(places)[site], folds=folds),
        weights=np.zeros(n_columns),
        sketches=np.zeros(len(site) if n_columns else 0),
    )
    sites, means = Sites(was.sites, None, site), FoldMeans(was.counts, was.residuals)
    model = KrigingModel(sites, means, was.trend, was.covariance, old.shares, tapered=False)
    held_out = None
    if old.held_out:
        held_out, width = old.held_out.features[first], was.residuals.shape[2]
        if old.shares:
            held_out[:, :width] = as_shares(held_out[:, :width])
    return {"training_rows_": rows, "held_out_": held_out, "model_": model}


def without_own_sites(model: Any, of_row: np.ndarray) -> Any:
    """An upgraded model in which the training rows, whatever their folds, see nothing of these sites."""
    counts = np.zeros_like(model.residuals.counts)
    counts[:, -1] = model.residuals.counts[:, -1]
    return replace(
        model, sites=replace(model.sites, of_row=of_row), residuals=replace(model.residuals, counts=counts)
    )


@upgrade("kriging-encoder", 1)
def _encoder(parts: Parts) -> None:
    if "kriging_" in (state := parts["state"]):
        state.update(kriging_state(state.pop("kriging_")))
        if state["held_out_"] is not None:
            state["held_out_"] = state["held_out_"][:, : len(state["model_"].names(state["classes_"], False))]
