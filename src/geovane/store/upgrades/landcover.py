"""Land cover's earlier files."""

import numpy as np

from geovane.store.upgrades import Parts, upgrade


@upgrade("land-cover-classifier", 1)
def _as_voters(parts: Parts) -> None:
    """Version 1 had one logistic regression and one forest, with equal weights, on objects alone."""
    from geovane.landcover.voters import ForestVoter, LinearVoter

    if "trees_" not in (state := parts["state"]):
        return
    trees = state.pop("trees_")
    linear = LinearVoter(np.arange(len(state["columns_"])), state.pop("coef_"), state.pop("intercept_"))
    state |= {
        "voters_": [linear, ForestVoter(np.arange(trees.n_features), trees)],
        "weights_": np.full(2, 0.5),
        "sources_": ["objects"] * 2,
        "rare_class_prior_": 0.4,
        "sharpness_": 1.0,
        **dict.fromkeys(["imagery_", "covariates_", "groups_"]),
    }
