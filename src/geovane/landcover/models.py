"""The models that `geovane landcover train` offers, by name."""

import copy
from typing import Any

from scipy import stats

import geovane
from geovane._core.errors import check_choice
from geovane.landcover.classifier import LandCoverClassifier
from geovane.landcover.features import check_shares_classes, regroup
from geovane.layers.binding import AnyLayer, listed_layers, split_layers, with_rasters

# What each model can take in. The first is its default.
INPUTS = {
    "default": ("nearby",),
    "mixer": ("gscm", "channels"),
    "perceiver": ("channels", "gscm", "objects"),
}


def check_combination(model: str, encoding: str | None) -> str:
    """The input that the model will take."""
    offered = INPUTS[check_choice(model, "model", INPUTS)]
    if encoding not in (None, *offered):
        raise ValueError(
            f"The {model} model takes {' or '.join(offered)} as input, not {encoding!r}. "
            "A mixer takes gscm or channels, and a perceiver those or objects."
        )
    return encoding or offered[0]


def build_model(
    layer: AnyLayer | list[AnyLayer],
    model: str = "default",
    encoding: str | None = None,
    radius: Any = None,
    **common: Any,
) -> Any:
    """An unfitted classifier, by default of its own radius. `common` holds `location`, `crs` and `n_jobs`."""
    encoding = check_combination(model, encoding)
    if radius is not None:
        common["radius"] = radius
    if model == "default":
        return LandCoverClassifier(layer, **common)
    nn: Any = geovane.nn
    encoder = {"gscm": geovane.GSCMEncoder, "channels": geovane.ChannelEncoder, "objects": nn.ObjectEncoder}
    network = nn.MLPMixerClassifier if model == "mixer" else nn.PerceiverClassifier
    objects, rasters = split_layers(layer)
    if objects is None:
        raise ValueError(
            f"The {model} model takes bands only beside objects. For imagery alone, leave out --model."
        )
    return network(encoder[encoding](objects, **common), rasters=tuple(rasters), random_state=0)


def search_space(classifier: Any) -> dict[str, Any]:
    """What a random search varies."""
    if isinstance(classifier, LandCoverClassifier):
        return {"radius": stats.loguniform(500, 3000)}
    return {
        "encoder__radius": [250, 500, 1000, 2000],
        "width": [32, 64, 96],
        "depth": [1, 2, 3],
        "learning_rate": stats.loguniform(1e-3, 1e-2),
        "dropout": stats.uniform(0, 0.2),
    }


def inputs_of(classifier: Any) -> list[AnyLayer]:
    """The objects and rasters that a fitted classifier, the default or a network, looks at."""
    if isinstance(classifier, LandCoverClassifier):
        return listed_layers(classifier.layer)
    return [classifier.encoder_.layer, *listed_layers(classifier.rasters)]


def moved(classifier: Any, layers: list[AnyLayer], n_jobs: int | None = None) -> Any:
    """A fitted classifier, the default or a network, that looks at other objects or rasters."""
    if isinstance(classifier, LandCoverClassifier):
        return classifier.with_layer(layers).set_params(n_jobs=n_jobs)
    objects, rasters = split_layers(layers)
    network, settings = copy.copy(with_rasters(classifier, rasters)), dict[str, Any](n_jobs=n_jobs)
    if objects is not None:
        check_shares_classes(objects, fitted := classifier.encoder_.layer)
        # A network knows each class by its position.
        settings["layer"] = regroup(objects, {name: {name} for name in fitted.names})
    network.encoder = network.encoder_ = copy.copy(network.encoder_).set_params(**settings)
    return network
