"""Spreading serial kernels over the cores that this process may use."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import Any, TypeVar

import joblib

T = TypeVar("T")


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for. Negative numbers count back from all cores, as in joblib."""
    if n_jobs is not None:
        _check_jobs(n_jobs)
        return int(n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs))
    # A thread of a pool has siblings that keep the other cores busy.
    if threading.current_thread().name.startswith(("geovane", "Dask-")):
        return 1
    in_joblib = joblib.parallel.get_active_backend()[0].nesting_level
    if in_joblib and threading.current_thread() is not threading.main_thread():
        return 1
    # joblib and Dask tell each worker process its share of the cores in this variable.
    share, cores = os.environ.get("OMP_NUM_THREADS", ""), joblib.cpu_count()
    return min(cores, int(share)) if share.isdigit() and int(share) else cores


def map_ranges(work: Callable[[int, int], T], n: int, n_jobs: int | None, grain: int) -> list[T]:
    """Call `work(start, stop)` on consecutive ranges that cover `n` items, and return results in order.

    `grain` is the fewest items that are worth a task: about a millisecond of work. The pool lives for one
    call, so a forked process never inherits a dead one.
    """
    if n_jobs is not None:
        _check_jobs(n_jobs)
    threads = thread_count(n_jobs) if n >= 2 * grain else 1
    if threads == 1:
        return [work(0, n)]
    # Several tasks to a thread even out dense and sparse stretches.
    tasks = min(n // grain, 8 * threads)
    edges = [n * task // tasks for task in range(tasks + 1)]
    with ThreadPoolExecutor(min(threads, tasks), thread_name_prefix="geovane") as pool:
        return list(pool.map(work, edges[:-1], edges[1:]))


def map_in_order(
    function: Callable[..., T], items: Iterable[tuple[Any, ...]], threads: int
) -> Generator[T, None, None]:
    """The result for each item's arguments, made by other threads while the one before it is used."""
    flying: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for arguments in items:
            flying.append(pool.submit(function, *arguments))
            if len(flying) > threads:
                yield flying.popleft().result()
        while flying:
            yield flying.popleft().result()


def read_ahead(items: Iterable[T]) -> Generator[T, None, None]:
    """The items, each made by another thread while the one before it is used."""
    source = iter(items)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, source, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, source, None)
            yield item


def _check_jobs(n_jobs: object) -> None:
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of threads, -1 for all cores, or None; not {n_jobs!r}.")
