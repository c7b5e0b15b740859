"""exp(−distance / scale) from shapes to reference points, as a dense or a sparse matrix."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import sparse

from geovane._core.arrays import sample
from geovane._core.earth.crs import PLANAR
from geovane._core.earth.outlines import Outlines, starts
from geovane._core.inputs.reader import Rows
from geovane._kernels.decay import decay, non_zero
from geovane.layers.chunks import map_outlines
from geovane.shapes.references import Blocks, Grid, PointList, check_sparse_fits, runs
from geovane.shapes.space import DRAWING, PlacedShapes

_BATCH = 2**18  # Pairs of a shape and a point measured at a time, so that they stay in the cache.
_TRIAL = 32

Place = Callable[[Outlines], PlacedShapes]


def planar_proximities(outlines: Outlines, points: np.ndarray, scale: float) -> np.ndarray:
    """One float32 row for each of the outlines, none empty, against (n, 2) points in the same units."""
    out = np.empty((len(outlines), len(points)), np.float32)
    if len(outlines):
        fill_dense(
            out, PlacedShapes(outlines, PLANAR, DRAWING, scale), DRAWING.space(*points.T), [float(scale)], 0.0
        )
    return out


def fill_dense(
    out: np.ndarray, shapes: PlacedShapes, points: np.ndarray, scales: Sequence[float], floor: float
) -> None:
    """Write a row for each shape: all points at the first scale, then at the next."""
    width = points.shape[1]
    for rows in row_batches(np.arange(len(shapes)), width):
        distances = dense_distances(shapes, rows, points, width)
        for position, scale in enumerate(scales):
            decay(distances, scale, floor, out[rows[0] :], position * width)


def row_batches(rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """As many rows at a time as are worth measuring together, to `width` points each."""
    step = math.ceil(_BATCH / width)
    return (rows[start : start + step] for start in range(0, len(rows), step))


def dense_distances(
    shapes: PlacedShapes, rows: np.ndarray, points: np.ndarray, width: int, sets: np.ndarray | int = 0
) -> np.ndarray:
    """From each row to one of the sets of `width` points that `points` holds."""
    first_points = np.full(len(rows), sets * width)
    return shapes.distances(rows, np.arange(len(rows) + 1) * width, points, first_points).reshape(-1, width)


def sparse_proximities(
    rows: Rows,
    place: Place,
    references: Grid | PointList,
    scales: Sequence[float],
    floor: float,
    n_jobs: int | None,
) -> sparse.csr_matrix:
    """The values above `floor`, measured only to points that may be near enough."""
    reach = -max(scales) * math.log(floor)
    share = sum((scale / max(scales)) ** 2 for scale in scales)
    found: list[int] = []
    if len(rows) > 100 * _TRIAL:
        # A trial on a sample refuses a hopeless job before it has filled the memory.
        some = rows.take(np.isin(np.arange(len(rows)), sample(len(rows), _TRIAL)))
        trial = map_outlines(
            lambda outlines, _: np.bincount(*references.near(place(outlines), reach)[::2], len(outlines)),
            some,
            1,
        )
        check_sparse_fits(int(0.6 * share * np.median(np.concatenate(trial)) * len(rows)))

    def encode(outlines: Outlines, positions: slice) -> sparse.csr_matrix:
        shapes = place(outlines)
        blocks = references.near(shapes, reach)
        found.append(int(0.6 * share * blocks[2].sum()))  # A disc fills most of its window.
        check_sparse_fits(sum(found))
        counts = np.zeros((len(scales), len(shapes)), np.int64)
        kept: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in scales]
        for batch_rows, pair_starts, columns, points in _batches(references, blocks):
            distances = shapes.distances(batch_rows, pair_starts, points)
            for position, scale in enumerate(scales):
                proximities = np.empty_like(distances)
                decay(distances[None], scale, floor, proximities[None], 0)
                values, chosen, sizes = non_zero(proximities, columns, pair_starts)
                kept[position].append((values, chosen))
                counts[position, batch_rows] += sizes
        return sparse.hstack(
            [_matrix(*parts, len(references)) for parts in zip(kept, counts, strict=True)], "csr"
        )

    none = sparse.csr_matrix((0, len(references) * len(scales)), dtype=np.float32)
    return sparse.vstack(map_outlines(encode, rows, n_jobs, points_per_row=200) or [none], "csr")


def _batches(references: Grid | PointList, blocks: Blocks) -> Iterator[tuple[np.ndarray, ...]]:
    """The points of blocks in batches: rows, where each row's points start, their numbers and places."""
    rows, descriptions, sizes = blocks
    firsts = np.flatnonzero(np.diff(starts(sizes)[:-1] // _BATCH, prepend=-1))
    for start, stop in itertools.pairwise([*firsts, len(rows)]):
        batch_rows, pair_starts = runs(rows[start:stop], sizes[start:stop])
        yield batch_rows, pair_starts, *references.expand(descriptions[start:stop], pair_starts[-1])


def _matrix(parts: list[tuple[np.ndarray, np.ndarray]], counts: np.ndarray, width: int) -> sparse.csr_matrix:
    values = np.concatenate([np.empty(0, np.float32), *(part[0] for part in parts)])
    columns = np.concatenate([np.empty(0, np.int32), *(part[1] for part in parts)])
    matrix = sparse.csr_matrix((values, columns, starts(counts)), shape=(len(counts), width))
    matrix.sort_indices()
    return matrix
