"""The decorator that compiles and caches every kernel."""

import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from platformdirs import user_cache_dir


class _Locator(caching._CacheLocator):
    """A folder named by a digest of the source: Numba itself watches only the caller's file for changes."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._py_file, self._lineno = file, function.__code__.co_firstlineno
        self._digest = _digest(function.__module__)

    @classmethod
    def from_function(cls, py_func: Callable[..., Any], py_file: str) -> "_Locator":
        return cls(py_func, py_file)

    def get_cache_path(self) -> str:
        return os.path.join(os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("geovane"), self._digest)

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return str(self._lineno)


class _Results(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator]  # noqa: RUF012


class _KernelCache(caching.FunctionCache):
    """A cache that only ever saves time. If it is damaged, full or read-only, the kernel is compiled."""

    _impl_class = _Results

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # A cut file can fail anywhere in pickle or LLVM.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(sig, data)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function on its first call, free of the GIL, and keep the result on disk.

    Kernels are serial; `_core.threads` spreads them over cores. Numba's own `parallel=True` aborts under
    Python threads or kills forked workers, depending on its threading layer.

    Import another file's kernels by name (`from ... import f`), so that the cache can see them.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
        compiled._cache = _KernelCache(function)
        return compiled

    return decorate


def inline(function: Callable[..., Any]) -> Any:
    """Mark a small function that only kernels call. It is compiled into them, under their options."""
    return numba.njit(inline="always", error_model="numpy")(function)


@cache
def _digest(module_name: str) -> str:
    """A fingerprint of a kernel file and of the kernel files that it imports."""
    source = Path(str(sys.modules[module_name].__file__)).read_text(encoding="utf-8")
    digest = hashlib.sha256(source.encode())
    for name in re.findall(r"^from (geovane\._kernels\.(?!jit)\w+) import", source, re.MULTILINE):
        digest.update(_digest(name).encode())
    return digest.hexdigest()[:16]
