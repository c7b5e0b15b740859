"""Bringing what earlier releases saved up to date, one version of one kind at a time.

A step changes an object's `parts` in place: its "parameters" and "state", or its "fields". What they hold is
up to date already, except that an object of a retired kind arrives as a `Retired`, for its owner's step to
take apart. An unfitted estimator has an empty "state". Arrays and records may be shared with other objects,
so replace them, never write into them.

The steps are in the modules beside this one, named after the packages of their kinds.
"""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any

Parts = dict[str, dict[str, Any]]
Step = Callable[[Parts], None]

_STEPS: dict[tuple[str, int], Step] = {}
_RETIRED: set[str] = set()


class Retired(SimpleNamespace):
    """The fields, or the parameters and state, of an object whose class is gone."""


def upgrade(kind: str, version: int) -> Callable[[Step], Step]:
    """Register the step that takes a kind from `version` to the next."""
    return lambda step: _STEPS.setdefault((kind, version), step)


def retire(*kinds: str) -> None:
    _RETIRED.update(kinds)


def is_retired(kind: str) -> bool:
    _import_steps()
    return kind in _RETIRED


def bring_up_to_date(kind: str, parts: Parts, version: int, current: int) -> None:
    for step in range(version, current):
        _import_steps()
        _STEPS[kind, step](parts)


@cache
def _import_steps() -> None:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
