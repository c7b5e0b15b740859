"""Taking estimators and dataclasses apart into named values, and putting them together with checks."""

import dataclasses
import inspect
import types
import typing
import warnings
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np

from geovane._core.composites import members
from geovane.models.trees import check_stored
from geovane.store.upgrades.scikit_learn import adapt

# ColumnTransformer and SimpleImputer keep part of their fitted state under private names.
_PRIVATE_STATE = {
    "ColumnTransformer": ("_columns", "_remainder", "_transformer_to_input_indices"),
    "SimpleImputer": ("_fit_dtype", "_fill_dtype"),
}
_WIDEST_PROBE = 1_000_000
_ALIKE: dict[Any, Any] = {int: Integral, float: Real, bool: (bool, np.bool_)}


def take_apart(thing: Any) -> dict[str, dict[str, Any]]:
    """A dataclass's fields, or an estimator's parameters and fitted state."""
    if dataclasses.is_dataclass(thing):
        return {"fields": {field.name: getattr(thing, field.name) for field in dataclasses.fields(thing)}}
    cls = type(thing)
    parameters = {name: getattr(thing, name) for name in inspect.signature(cls).parameters}
    return {
        "parameters": _harmless(cls, parameters),
        "state": {name: value for name, value in vars(thing).items() if _is_state(cls, name)},
    }


def put_together(cls: type, parts: dict[str, dict[str, Any]]) -> Any:
    if dataclasses.is_dataclass(cls):
        return _dataclass(cls, parts["fields"])
    if _is_foreign(cls):
        cls = adapt(cls, parts)
    estimator = cls(**_harmless(cls, parts["parameters"]))
    for name, value in parts["state"].items():
        if _is_state(cls, name):
            vars(estimator)[name] = value
        elif not _is_foreign(cls):
            raise ValueError(f"{name!r} is no part of a fitted {cls.__name__}")
    if parts["state"] and hasattr(estimator, "_check_state"):
        estimator._check_state()
    return estimator


def check_comes_back(estimator: Any, parts: dict[str, dict[str, Any]]) -> None:
    """Refuse a scikit-learn estimator whose parts lack something that its output depends on."""
    cls, width = type(estimator), getattr(estimator, "n_features_in_", 0) if parts.get("state") else 0
    # A composite's members are checked on their own. They may need locations, which a probe can't give.
    if not _is_foreign(cls) or not 0 < width <= _WIDEST_PROBE or next(members(estimator)) is not estimator:
        return
    method = next(
        (name for name in ("predict_proba", "predict", "transform") if hasattr(estimator, name)), None
    )
    X = np.random.default_rng(0).normal(size=(8, width))
    with warnings.catch_warnings(action="ignore"):  # The probe has no names.
        try:
            expected = np.asarray(getattr(estimator, str(method))(X), float)
        except (AttributeError, TypeError, ValueError):  # It has no output, or takes no numbers.
            return
        restored = put_together(cls, {part: dict(items) for part, items in parts.items()})
        check_stored(estimator, expected, lambda: getattr(restored, str(method))(X))


def _is_foreign(cls: type) -> bool:
    """Whether scikit-learn defines its parameters."""
    return not cls.__module__.startswith("geovane.") or cls.__init__.__module__.startswith("sklearn.")  # type: ignore[misc]


def _is_state(cls: type, name: str) -> bool:
    """Whether an attribute is fitted data, as opposed to a method's name or a cached index."""
    if name == "_sklearn_output_config" or name in _PRIVATE_STATE.get(cls.__name__, ()):
        return True
    return name.endswith("_") and not name.startswith("_") and not hasattr(cls, name)


def _harmless(cls: type, parameters: dict[str, Any]) -> dict[str, Any]:
    """Parameters without those that would reach outside the file."""
    if not _is_foreign(cls):
        return parameters
    # A pipeline's cache is a folder of pickles, and each of a union's jobs is a process.
    changed: dict[str, Any] = {"memory": None} if "memory" in parameters else {}
    if parameters.get("n_jobs"):
        changed["n_jobs"] = min(parameters["n_jobs"], joblib.cpu_count())
    return parameters | changed


def _dataclass(cls: Any, values: dict[str, Any]) -> Any:
    fields = {field.name: field for field in dataclasses.fields(cls)}
    # A field that a later release adds needs a default, which older files then get.
    for name in fields.keys() - values.keys():
        if fields[name].default is not dataclasses.MISSING:
            values[name] = fields[name].default
        elif callable(factory := fields[name].default_factory):
            values[name] = factory()
    if values.keys() != fields.keys():
        raise ValueError(f"a {cls.__name__} has other fields than {sorted(values)}")
    for name, value in values.items():
        if not _fits(value, fields[name].type):
            raise ValueError(f"the {name} of a {cls.__name__} can't be this {type(value).__name__}")
    # Some have a constructor for users, which takes other arguments than their fields.
    thing = object.__new__(cls)
    vars(thing).update(values)
    if hasattr(thing, "__post_init__"):
        thing.__post_init__()
    return thing


def _fits(value: Any, annotation: Any) -> bool:
    """Whether a value has the type that a field declares, so that an unchecked object can't stand in."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return any(_fits(value, one) for one in arguments)
    if origin in (tuple, list) and (len(arguments) == 1 or arguments[1:] == (...,)):
        return isinstance(value, tuple | list) and all(_fits(item, arguments[0]) for item in value)
    cls = origin or annotation
    return cls is Any or not isinstance(cls, type) or isinstance(value, _ALIKE.get(cls, cls))
