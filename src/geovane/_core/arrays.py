"""Arrays in the form that kernels take, and repeatable samples of them."""

from collections.abc import Iterator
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


def by_label(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each label that occurs, with the positions that have it."""
    sizes = np.bincount(labels)
    # NumPy sorts short integers by radix.
    order = np.argsort(labels.astype(np.min_scalar_type(len(sizes))), kind="stable")
    for label, rows in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
        if len(rows):
            yield label, rows
