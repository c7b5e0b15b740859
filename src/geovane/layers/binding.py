"""Finding the layers inside a fitted model, and giving it its rasters again."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

from geovane.layers.layer import Layer
from geovane.layers.raster import Raster

Model = TypeVar("Model")
AnyLayer = Layer | Raster


def listed_layers(layers: Any) -> list[Any]:
    """A parameter that holds no, one or several layers, as a list."""
    return [] if layers is None else list(layers) if isinstance(layers, list | tuple) else [layers]


def layers_of(model: Any) -> list[AnyLayer]:
    """Every layer and raster that a model or a pipeline holds, each once."""
    found: dict[int, AnyLayer] = {}
    _replace(model, lambda layer: found.setdefault(id(layer), layer), {})
    return list(found.values())


def with_rasters(model: Model, layers: AnyLayer | Sequence[AnyLayer]) -> Model:
    """A copy of a model that reads its bands from the rasters among `layers`. Fitted arrays are shared."""
    for layer in listed_layers(layers):
        if not isinstance(layer, AnyLayer):
            raise TypeError(
                f"layers must hold rasters or layers, not a {type(layer).__name__}. Use read_raster(path)."
            )
    model = _rebound(model, layers)
    for layer in layers_of(model):
        if isinstance(layer, Raster):
            layer.sources()
    return model


class HoldsRasters:
    """Lets `set_params` hand rasters to the encoders that a model has fitted."""

    def set_params(self, **params: Any) -> Self:
        """Set parameters. The rasters among new layers replace those of a fitted model, by band name."""
        for name in params.keys() & {"layer", "layers"}:
            fitted = {key: value for key, value in vars(self).items() if key.endswith("_")}
            vars(self).update(_rebound(fitted, params[name]))
        return super().set_params(**params)  # type: ignore[misc]


def _rebound(model: Model, layers: Any) -> Model:
    rasters = [layer for layer in listed_layers(layers) if isinstance(layer, Raster)]
    return _replace(model, lambda old: old.reading_from(rasters) if isinstance(old, Raster) else old, {})


def _replace(value: Any, swap: Callable[[AnyLayer], AnyLayer], done: dict[int, Any]) -> Any:
    """`value` with its layers swapped. Only what holds a changed layer is copied."""
    if id(value) in done:
        return done[id(value)]
    if isinstance(value, AnyLayer):
        return done.setdefault(id(value), swap(value))
    if type(value) in (list, tuple):
        parts = dict(enumerate(value))
    elif type(value) is dict:
        parts = value
    elif not isinstance(value, type) and (
        hasattr(type(value), "get_params") or dataclasses.is_dataclass(value)
    ):
        parts = getattr(value, "__dict__", {})
    else:
        return value
    done[id(value)] = value
    changed = {key: new for key, part in parts.items() if (new := _replace(part, swap, done)) is not part}
    if not changed:
        return value
    if isinstance(value, list | tuple):
        done[id(value)] = type(value)((parts | changed).values())
    elif isinstance(value, dict):
        done[id(value)] = value | changed
    else:
        done[id(value)] = copy.copy(value)
        vars(done[id(value)]).update(changed)
    return done[id(value)]
