"""The decorator that compiles every kernel, and the cache that keeps the machine code."""

import hashlib
import os
import pickle
import platform
import re
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numba
from llvmlite.binding import get_host_cpu_features
from numba.core import caching, compiler, registry, serialize, sigutils
from numba.core.runtime import rtsys

from geovane._kernels.folders import PREPARED, cache_folder

# LLVM's names for families of processors, the fastest first, and the instructions that each relies on.
_X86_V3 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"
FAMILIES = {"x86-64-v3": _X86_V3.split()} if platform.machine().lower() in ("x86_64", "amd64") else {}
FAMILIES["generic"] = []

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function on its first call, free of the GIL, and keep the result on disk.

    Kernels are serial; `_core.threads` spreads them over cores. Numba's own `parallel=True` aborts under
    Python threads or kills forked workers, depending on its threading layer.

    Import another file's kernels by name (`from ... import f`), so that the cache can see them.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(**_OPTIONS, **options)(function)
        compiled._cache = KernelCache(function)
        return compiled

    return decorate


def inline(function: Callable[..., Any]) -> Any:
    """Mark a small function that only kernels call. It is compiled into them, under their options."""
    return numba.njit(inline="always", error_model="numpy")(function)


class KernelCache(caching.NullCache):
    """A cache that only ever saves time. If it is damaged, full or read-only, the kernel is compiled.

    Numba's own would run a damaged file's machine code, and watches only the caller's source for changes.
    Here each signature has a file of its own, so processes share no index, and it starts with a checksum.
    """

    failure: ClassVar[OSError | None] = None  # Why a kernel could not be kept, if one couldn't.

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @property
    def cache_path(self) -> Path:
        return cache_folder()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for processor in _processors(target_context.codegen()):
            for folder in (self.cache_path, PREPARED):
                with suppress(Exception):  # Absent, unreadable, damaged, or from another build of Numba.
                    parts = _read(folder / self._name(sig, processor))
                    rtsys.initialize(target_context)  # The rest of the compiler takes 0.2 s to load.
                    return compiler.CompileResult._rebuild(target_context, *parts)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # Its code holds addresses in this process.
            return
        content = serialize.dumps(cres._reduce())
        path = self.cache_path / self._name(sig, cres.codegen.magic_tuple())
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(path)
        except OSError as error:
            KernelCache.failure = error
            with suppress(OSError):
                draft.unlink()

    def _name(self, sig: Any, processor: tuple[str, str, str]) -> str:
        function, (arguments, _) = self._function, sigutils.normalize_signature(sig)
        code = _digest(function.__module__), function.__code__.co_firstlineno, tuple(arguments)
        key = repr((code, processor, numba.__version__, sys.implementation.cache_tag))
        return f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"


def cached_signatures() -> set[tuple[str, str, Any]]:
    """The module, name and argument types of each kernel that is cached for this release and processor."""
    found, own = set(), registry.cpu_target.target_context.codegen().magic_tuple()
    for path in cache_folder().glob("*.kernel"):
        with suppress(Exception):  # As in loading.
            _, described, _, signature, *_ = _read(path)
            module, name = described.modname, described.qualname
            if getattr(import_module(module), name)._cache._name(signature.args, own) == path.name:
                found.add((module, name, signature.args))
    return found


def runnable_families() -> list[str]:
    """The families of processors that this one belongs to."""
    return [
        name for name, needs in FAMILIES.items() if not needs or all(map(get_host_cpu_features().get, needs))
    ]


def _processors(codegen: Any) -> Iterator[tuple[str, str, str]]:
    """The targets whose code runs here: this processor, then its families, unless the user has named one."""
    yield (own := codegen.magic_tuple())
    if "NUMBA_CPU_NAME" not in os.environ:
        yield from ((own[0], family, "") for family in runnable_families())


def _read(path: Path) -> tuple[Any, ...]:
    content = path.read_bytes()
    if content[:32] != hashlib.sha256(content[32:]).digest():
        raise ValueError(f"{path} is damaged.")
    return pickle.loads(content[32:])


@cache
def _digest(module_name: str) -> str:
    """A fingerprint of a kernel file and of the kernel files that it imports."""
    source = Path(str(sys.modules[module_name].__file__)).read_text(encoding="utf-8")
    digest = hashlib.sha256(source.encode())
    for name in re.findall(r"^from (geovane\._kernels\.(?!jit)\w+) import", source, re.MULTILINE):
        digest.update(_digest(name).encode())
    return digest.hexdigest()[:16]
