"""Finding the layers inside a fitted model, and giving it its rasters again."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from geovane.layers.layer import Layer
from geovane.layers.raster import Raster

Model = TypeVar("Model")
AnyLayer = Layer | Raster


def listed_layers(layers: Any) -> list[Any]:
    """A parameter that holds no, one or several layers, as a list."""
    return [] if layers is None else list(layers) if isinstance(layers, list | tuple) else [layers]


def split_layers(layers: Any) -> tuple[Layer | None, list[Raster]]:
    """The objects of one or several layers together, if there are any, and the rasters."""
    listed = _checked(layers)
    if not listed:
        raise ValueError("There is no layer. Give a Layer, a Raster, or a list of them.")
    objects = [layer for layer in listed if isinstance(layer, Layer)]
    rasters = [layer for layer in listed if isinstance(layer, Raster)]
    return Layer.concat(objects) if objects[1:] else next(iter(objects), None), rasters


def layers_of(model: Any) -> list[AnyLayer]:
    """Every layer and raster that a model or a pipeline holds, each once."""
    found: dict[int, AnyLayer] = {}
    _replace(model, lambda layer: found.setdefault(id(layer), layer), {})
    return list(found.values())


def with_rasters(model: Model, layers: AnyLayer | Sequence[AnyLayer]) -> Model:
    """A copy of a model that reads its bands from the rasters among `layers`. Fitted arrays are shared."""
    given = _checked(layers)
    model = _rebound(model, given) if any(isinstance(layer, Raster) for layer in given) else model
    held = layers_of(model)
    for layer in held:
        if isinstance(layer, Raster):
            layer.sources()
    # To pass over a layer in silence would let its user think that the model had seen it.
    for layer in given:
        if isinstance(layer, Raster) and not any(isinstance(own, Raster) for own in held):
            raise ValueError(f"The model was fitted without a raster, so it has no use for {layer}.")
        if isinstance(layer, Layer) and not any(same_objects(layer, own) for own in held):
            raise ValueError(
                f"The model keeps the objects that it was fitted with, and {layer} holds others. Give only "
                "its rasters, or fit it again with that layer."
            )
    return model


def same_objects(layer: Layer, other: AnyLayer) -> bool:
    """Whether two layers have the same shapes with the same classes and values."""
    return layer is other or (
        isinstance(other, Layer)
        and (layer.crs, layer.names, layer.value_names) == (other.crs, other.names, other.value_names)
        and len(layer) == len(other)
        and np.array_equal(layer.outlines.xy, other.outlines.xy)
        and not (layer.membership != other.membership).nnz
        and np.array_equal(layer._numbers, other._numbers, equal_nan=True)
    )


class HoldsRasters:
    """Lets `set_params` hand rasters to the encoders that a model has fitted."""

    def set_params(self, **params: Any) -> Self:
        """Set parameters. The rasters among new layers replace those of a fitted model, by band name."""
        for name in params.keys() & {"layer", "layers", "rasters"}:
            fitted = {key: value for key, value in vars(self).items() if key.endswith("_")}
            vars(self).update(_rebound(fitted, params[name]))
        return super().set_params(**params)  # type: ignore[misc]


def _checked(layers: Any) -> list[AnyLayer]:
    for layer in listed_layers(layers):
        if not isinstance(layer, AnyLayer):
            raise TypeError(
                f"A layer must be a Layer or a Raster, not {type(layer).__name__}. "
                "Make one with read_osm, read_layer or read_raster."
            )
    return listed_layers(layers)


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
