"""Arrays in the form that kernels take, and repeatable samples of them."""

from types import SimpleNamespace

import numpy as np


def kernel_array(values: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """An array in the one form that kernels are compiled for: contiguous and writable."""
    return np.require(values, dtype, ["C", "W", "E"])


def kernel_view(values: np.ndarray) -> np.ndarray:
    """The same as float64, to be read only. It spares a copy of the read-only columns that tables lend."""
    values = np.require(values, np.float64, ["C", "E", "A"])
    if values.flags.writeable:
        return values
    interface = {**values.__array_interface__, "data": (values.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=values))


def sample(n: int, most: int) -> np.ndarray:
    """Up to `most` of `n` positions, the same on each run, and out of step with any pattern in the rows."""
    if n <= most:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, most, replace=False))
