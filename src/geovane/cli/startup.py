"""Saving time in a process that runs one command and ends. A small job is mostly imports."""

import atexit
import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def hurry() -> None:
    # Searching the imported libraries for garbage, as they load and again at exit, takes a second.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    defer_import("scipy.stats")  # scikit-learn always imports it, which takes 0.4 s, and seldom uses it.


def defer_import(name: str) -> None:
    """Let `import name` do nothing until an attribute is used.

    `importlib.util.LazyLoader` won't do, since the import statement itself reads the module's `__spec__`.
    """
    stand_in = ModuleType(name)

    def load(attribute: str) -> Any:
        if attribute == "__file__":  # `inspect` asks every module for it.
            raise AttributeError(attribute)
        if sys.modules.get(name) is stand_in:
            sys.modules.pop(name, None)
        return getattr(import_module(name), attribute)

    vars(stand_in)["__getattr__"] = load
    sys.modules.setdefault(name, stand_in)
