"""Working through rows' shapes a chunk at a time, which bounds memory and spreads over threads."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import shapely

from geovane._core.earth.outlines import Outlines
from geovane._core.errors import RowError
from geovane._core.inputs.reader import Rows
from geovane._core.threads import map_ranges
from geovane.layers.geometry import outlines_of

T = TypeVar("T")

_CHUNK_VERTICES = 200_000


def map_outlines(
    work: Callable[[Outlines, slice], T],
    rows: Rows,
    n_jobs: int | None,
    points_per_row: float = 0,
    nanoseconds_per_row: float = 0,
    most: int = _CHUNK_VERTICES,
) -> list[T]:
    """Call `work(outlines, positions)` on consecutive chunks of rows, on several threads.

    A row's work is told by the points that it is measured to, and by other time. A chunk has at `most` rows.
    """
    locations = rows.locations
    if not len(locations):
        return []
    some = locations.take(slice(None, None, 1 + len(locations) // 256))
    vertices = 1 if some.xy is not None else float(shapely.get_num_coordinates(some.geometries).mean())
    nanoseconds = nanoseconds_per_row + 30 * vertices + points_per_row * (2 + min(vertices, 400) / 4)
    step = min(math.ceil(_CHUNK_VERTICES / (vertices + 5)), most)

    def chunk(start: int, stop: int) -> T:
        try:
            return work(outlines_of(locations.take(slice(start, stop))), slice(start, stop))
        except RowError as error:
            raise RowError(np.flatnonzero(rows.present)[start + error.row], error.problem) from None

    def task(start: int, stop: int) -> list[T]:
        return [chunk(first, min(first + step, stop)) for first in range(start, stop, step)]

    tasks = map_ranges(task, len(locations), n_jobs, grain=math.ceil(1e7 / nanoseconds))
    return [result for results in tasks for result in results]
