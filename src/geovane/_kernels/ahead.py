"""A helper process for the first command ever, which compiles kernels that the command will soon need.

    python -m geovane._kernels.ahead NUMBER HELPERS

Numba compiles on one core. `first_use.txt` lists the default features' kernels in the order of their use, and
helpers work from its end. A line that is out of date only wastes their time.
"""

import gc
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from geovane._kernels.jit import KernelCache

FIRST_USE = Path(__file__).with_name("first_use.txt")


def compile_share(number: int, helpers: int) -> None:
    for line in FIRST_USE.read_text(encoding="utf-8").splitlines()[::-1][number::helpers]:
        module, name, signature = line.split(maxsplit=2)
        with suppress(Exception):
            getattr(import_module(f"geovane._kernels.{module}"), name).compile(signature)
        if KernelCache.failure:  # The command could not get them.
            return


if __name__ == "__main__":
    gc.disable()
    compile_share(*map(int, sys.argv[1:]))
