"""Refusing an output that cannot fit, before any time is spent on it."""

import math
from pathlib import Path

import numpy as np
import psutil

_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ALWAYS_FITS = 64 * 2**20

MOST_NAMES = 1_000_000  # A notebook asks for the names whenever it shows an encoder or a pipeline.


def memory_limit() -> int:
    """The bytes that this process can hope for: the machine's memory, or a cap set on the process."""
    limits = [psutil.virtual_memory().total]
    if psutil.LINUX:
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
        if _CGROUP_LIMIT.exists() and (cap := _CGROUP_LIMIT.read_text().strip()).isdigit():
            limits.append(int(cap))
    return min(limit for limit in limits if limit > 0)


def allocate(
    shape: tuple[int, ...], way_out: str = "Work in batches of rows.", dtype: type = np.float32
) -> np.ndarray:
    """An array of zeros, or an error with its size and the way out."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > _ALWAYS_FITS and size > 0.8 * (limit := memory_limit()):
        lengths = " × ".join(f"{length:,}" for length in shape)
        raise ValueError(
            f"An output of {lengths} values needs {size / 1e9:,.1f} GB, "
            f"and this process has at most {limit / 1e9:,.1f} GB. {way_out}"
        )
    return np.zeros(shape, dtype)


def check_nameable(count: int, way_out: str) -> None:
    if count > MOST_NAMES:
        raise ValueError(f"Naming is limited to {MOST_NAMES:,} columns, and there are {count:,}. {way_out}")
