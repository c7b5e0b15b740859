"""Saving time in a process that runs one command and ends. A small job is mostly imports."""

import atexit
import gc
import sys
from contextlib import suppress
from importlib import import_module
from subprocess import DEVNULL, Popen
from types import ModuleType
from typing import Any

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_MOST_HELPERS = 4  # The slowest kernel takes a fifth of the time.


def hurry() -> None:
    # Searching the imported libraries for garbage, as they load and again at exit, takes a second.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    defer_import("scipy.stats")  # scikit-learn always imports it, which takes 0.4 s, and seldom uses it.


def start_compiling() -> None:
    """If no kernel has been compiled yet, set the other cores to it until this process ends."""
    from joblib import cpu_count

    from geovane._kernels.folders import PREPARED, cache_folder

    if any(any(folder.glob("*.kernel")) for folder in (cache_folder(), PREPARED)):
        return
    helpers = min(cpu_count() - 1, _MOST_HELPERS)
    for number in range(helpers):
        # -P: a file in the user's folder must not pass for a module.
        command = [sys.executable, "-P", "-m", "geovane._kernels.ahead", str(number), str(helpers)]
        with suppress(OSError):
            atexit.register(Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL).kill)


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
