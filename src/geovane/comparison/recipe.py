"""Python source for an estimator, written from the very object that was scored."""

import inspect
import math
import sys
import textwrap
from collections import defaultdict
from datetime import timedelta
from itertools import takewhile
from typing import Any

import numpy as np
import pyproj
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

import geovane
from geovane.comparison.models import takes_weights

_WIDTH = 92
_ALIASES = {"np.": "import numpy as np", "pd.": "import pandas as pd"}


class Recipe:
    """Collects the imports that its expressions need.

    Parameters that have no literal, such as a layer, are written as variables: `variables` names them by
    their `id`, and any other takes the name of its parameter.
    """

    def __init__(self, variables: dict[int, str], weighted: bool) -> None:
        self.variables, self.weighted = variables, weighted
        self.imported: dict[str, set[str]] = defaultdict(set)

    def write(self, estimator: Any, preparation: list[str]) -> tuple[str, str]:
        """The imports, and the lines that fit `estimator` to `X` and `y` as `model`."""
        lines = [*preparation, f"model = {self.expression(estimator, 'model', 0)}", "model.fit(X, y)"]
        if self.weighted:
            routing = f"with {self._import('sklearn', 'config_context')}(enable_metadata_routing=True):"
            fitting = f"{lines[-2]}\nmodel.fit(X, y, sample_weight=sample_weight)"
            lines[-2:] = routing, textwrap.indent(fitting, "    ")
        imports = [line for alias, line in _ALIASES.items() if alias in "".join(preparation)]
        imports += [
            f"from {module} import {', '.join(sorted(names))}"
            for module, names in sorted(self.imported.items())
        ]
        return "\n".join(["import geovane as gv", *imports]), "\n".join(lines)

    def expression(self, value: Any, parameter: str, depth: int) -> str:
        if isinstance(value, timedelta | np.timedelta64):
            value = (
                float(value / np.timedelta64(1, "D"))
                if isinstance(value, np.generic)
                else value / timedelta(1)
            )
        if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.dtype.kind in "biufU"):
            value = value.tolist()
        if isinstance(value, pyproj.CRS):
            value = value.srs
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or isinstance(value, str | int | float):
            return repr(value)
        if isinstance(value, list | tuple):
            items = [self.expression(item, parameter, depth + 1) for item in value]
            if isinstance(value, list):
                return _bracket("[", items, "]", depth)
            return f"({items[0]},)" if len(items) == 1 else _bracket("(", items, ")", depth)
        if isinstance(value, dict):
            pairs = ([self.expression(one, parameter, depth + 1) for one in pair] for pair in value.items())
            return _bracket("{", list(map(": ".join, pairs)), "}", depth)
        if isinstance(value, BaseEstimator):
            request = ".set_fit_request(sample_weight=True)" * (self.weighted and takes_weights(value))
            return self._call(value, depth) + request
        module, name = getattr(value, "__module__", ""), getattr(value, "__name__", "")
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is value:
            return self._import(module, name)
        if module.startswith("sklearn.model_selection") and hasattr(value, "split"):
            self._import(module, type(value).__name__)
            return repr(value)
        return self.variables.get(id(value), parameter)

    def _call(self, estimator: BaseEstimator, depth: int) -> str:
        module, name, settings = type(estimator).__module__, type(estimator).__name__, _changed(estimator)
        members = []
        if isinstance(estimator, Pipeline):
            name, members = "make_pipeline", [step for _, step in settings.pop("steps")]
        elif isinstance(estimator, FeatureUnion):
            name, members = "make_union", [part for _, part in settings.pop("transformer_list")]
        elif isinstance(estimator, ColumnTransformer):
            name, members = "make_column_transformer", [part[1:] for part in settings.pop("transformers")]
        arguments = [self.expression(member, "step", depth + 1) for member in members]
        arguments += [f"{key}={self.expression(value, key, depth + 1)}" for key, value in settings.items()]
        return _bracket(f"{self._import(module, name)}(", arguments, ")", depth)

    def _import(self, module: str, name: str) -> str:
        if module.startswith("geovane.") and name in geovane.__all__:
            return f"gv.{name}"
        if module.startswith("sklearn."):
            module = ".".join(takewhile(lambda word: not word.startswith("_"), module.split(".")))
        if module != "__main__":
            self.imported[module.removesuffix(".sklearn")].add(name)
        return name


def _changed(estimator: BaseEstimator) -> dict[str, Any]:
    """The parameters that differ from their defaults, which a base class may hold, as XGBoost's does."""
    defaults = {
        name: parameter.default
        for kind in reversed(type(estimator).__mro__)
        for name, parameter in inspect.signature(kind.__init__).parameters.items()  # type: ignore[misc]
    }
    settings = estimator.get_params(deep=False)
    return {key: value for key, value in settings.items() if repr(value) != repr(defaults.get(key))}


def _bracket(opening: str, items: list[str], closing: str, depth: int) -> str:
    flat = f"{opening}{', '.join(items)}{closing}"
    if "\n" not in flat and 4 * depth + len(flat) <= _WIDTH:
        return flat
    indent = "    " * depth
    lines: list[str] = []
    for item in items:
        # A list of names fills its lines. Each argument of a call has its own.
        if opening == "[" and lines and len(lines[-1]) + len(item) < _WIDTH:
            lines[-1] += f" {item},"
        else:
            lines.append(f"{indent}    {item},")
    return "\n".join([opening, *lines, indent + closing])
