"""A stack of images around each place, one for each class."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from geovane._core.arrays import sample
from geovane._core.base import ClusterFit
from geovane._core.catalogue import saved
from geovane._core.earth.outlines import starts
from geovane._core.earth.units import metres
from geovane._core.errors import check_state, check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate, check_nameable
from geovane._core.names import spaced_names
from geovane._core.threads import map_ranges
from geovane._core.typing import ColumnNames, CRSLike, Distance, TableLike
from geovane._kernels.channels import channel_rows
from geovane.context.base import ExcludeSelf, LayerEncoder, blank_canvases
from geovane.layers.layer import Layer

WIDEST_WINDOW = 2048
_MOST_COLUMNS = 2**31 - 1
_IN_BATCHES = "Work through the rows with this encoder's batches(X), or use larger pixels."

# Part of a CSR matrix: its values, their columns, and the number in each row.
Piece = tuple[np.ndarray, np.ndarray, np.ndarray]


@saved("channel-encoder", 2)
class ChannelEncoder(LayerEncoder):
    """The number of objects of each class in each pixel of a north-up window, two radii wide.

    An object counts once in each pixel that it touches. `transform` gives sparse, flat rows, in which the
    column of a pixel is `(class * side + row) * side + column`, and row 0 is the northernmost. `images` gives
    the same as dense arrays, and `batches` streams more rows than memory holds.

    Parameters
    ----------
    layer : Layer
        The objects and their classes.
    radius : distance, default=1000
        Metres, or text such as "1 km". The window grows to a whole number of pixels.
    pixel : distance, default=10
        The side of a pixel.
    exclude_self : bool or "auto", default="auto"
        As for `NearbyEncoder`.
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    radius_, pixel_ : float
        Half the window's side, and a pixel's side, in metres.
    side_ : int
        The window's side in pixels.
    shape_ : tuple of int
        The classes, rows and columns of one place's images.
    own_objects_ : str or None
        As for `NearbyEncoder`.

    See Also
    --------
    geovane.nn.MLPMixerClassifier : A network that takes these images.

    Examples
    --------
    >>> import shapely
    >>> bend = shapely.LineString([(-99, 5), (5, 5), (5, -99)])
    >>> road = Layer([bend], crs="planar", extent=(-99, -99, 99, 99))
    >>> ChannelEncoder(road, radius=20, pixel=10, crs="planar").fit([[0, 0]]).images([[0, 0]])[0, 0]
    array([[0., 0., 0., 0.],
           [1., 1., 1., 0.],
           [0., 0., 1., 0.],
           [0., 0., 1., 0.]], dtype=float32)
    """

    _square_window = True

    short_name = "channels"

    def __init__(
        self,
        layer: Layer,
        radius: Distance = 1000,
        pixel: Distance = 10,
        *,
        exclude_self: ExcludeSelf = "auto",
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.layer = layer
        self.radius = radius
        self.pixel = pixel
        self.exclude_self = exclude_self
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        return ClusterFit.SAMPLE

    @property
    def shape_(self) -> tuple[int, int, int]:
        """The classes, rows and columns of one place's images."""
        return len(self.layer.names), self.side_, self.side_

    @property
    def _n_features_out(self) -> int:
        return math.prod(self.shape_)

    def images(self, X: TableLike) -> np.ndarray:
        """A dense float32 array of (row of `X`, class, row, column). Ask only for the rows that you need."""
        rows = self._read(X)
        out = allocate((len(rows.present), *self.shape_), "Ask for fewer rows, or use the sparse transform.")
        rows.restore(self._transform(rows)).toarray(out=out.reshape(len(out), self._n_features_out))
        out[~rows.present] = np.nan
        return out

    def batches(self, X: TableLike, size: int = 128) -> Iterator[sparse.csr_matrix]:
        """What `transform` gives, `size` rows at a time."""
        rows, size = self._read(X), check_whole(size, "size", 1, 2**31)
        x, y = self._points(rows)
        before = starts(rows.present)
        own, numbers = self._owners(x, y, rows)

        def batch(start: int) -> sparse.csr_matrix:
            offsets = before[start : start + size + 1]
            at = slice(offsets[0], offsets[-1])
            some = self._painted(x[at], y[at], own[at], numbers)
            arrays = some.data, some.indices, some.indptr[offsets - offsets[0]]
            return sparse.csr_matrix(arrays, shape=(len(offsets) - 1, some.shape[1]))

        return map(batch, range(0, len(rows.present), size))

    def _read_settings(self) -> None:
        if not self.layer.names:
            raise ValueError("The layer has values but no classes to draw. For values, use NearbyEncoder.")
        radius = self._within_limit(self.radius, "radius")
        pixel = metres(self.pixel, "pixel", planar=self.layer.planar)
        across = 2 * radius / pixel * (1 - 1e-12)
        most = min(WIDEST_WINDOW, math.isqrt(_MOST_COLUMNS // len(self.layer.names)))
        if not 0.5 < across <= most:
            raise ValueError(
                f"radius={self.radius!r} and pixel={self.pixel!r} make a window {across:,.6g} pixels wide. "
                f"With {len(self.layer.names):,} classes it can be 1 to {most:,}. Change one of the two."
            )
        self.pixel_, self.side_ = pixel, math.ceil(across)
        self.radius_ = self.side_ * pixel / 2

    def _transform(self, rows: Rows) -> sparse.csr_matrix:
        return self._matrix(*self._points(rows), rows)

    def _matrix(self, x: np.ndarray, y: np.ndarray, rows: Rows | None = None) -> sparse.csr_matrix:
        return self._painted(x, y, *self._owners(x, y, rows))

    def _painted(
        self, x: np.ndarray, y: np.ndarray, own: np.ndarray, numbers: np.ndarray
    ) -> sparse.csr_matrix:
        check_state(0 < self.side_ <= WIDEST_WINDOW and self._n_features_out <= _MOST_COLUMNS, "the channels")

        def pieces_of(at: np.ndarray | slice) -> list[Piece]:
            return list(self._pieces(x[at], y[at], own[at], numbers))

        if len(x) > 1000:  # A few rows show in a moment whether all of them would fit.
            some = sample(len(x), 50)
            expected = sum(len(values) for values, _, _ in pieces_of(some)) * len(x) // len(some)
            allocate((expected,), _IN_BATCHES, np.float64)
        ranges = map_ranges(lambda a, b: pieces_of(slice(a, b)), len(x), self.n_jobs, grain=8)
        pieces = [piece for pieces in ranges for piece in pieces]
        del ranges
        row_starts = starts(np.concatenate([np.empty(0, np.int64), *(sizes for _, _, sizes in pieces)]))
        end = int(row_starts[-1])
        counts, columns = allocate((end,), _IN_BATCHES), np.empty(end, np.int32)
        while pieces:  # Each is freed once it is copied.
            values, indices, _ = pieces.pop()
            counts[end - len(values) : end], columns[end - len(values) : end] = values, indices
            end -= len(values)
        return sparse.csr_matrix((counts, columns, row_starts), shape=(len(x), self._n_features_out))

    def _pieces(self, x: np.ndarray, y: np.ndarray, own: np.ndarray, numbers: np.ndarray) -> Iterator[Piece]:
        index, membership = self.layer._objects_index(self.n_jobs)
        work, room = index.scratch(numbers), min(4 * self.side_**2 * len(x), 1 << 22) + 1024
        while len(x):
            blank = blank_canvases(self.side_)
            lists = np.empty((room, 2), np.uint64), np.empty((room, 3), int), np.empty(self.shape_[0], int)
            sums = np.zeros(blank[0].size, np.uint64), np.zeros((blank[0].size, 64), np.float32)
            out = np.empty(room, np.float32), np.empty(room, np.int32), np.zeros(len(x) + 1, np.int64)
            done = channel_rows(
                index.scene, membership, (x, y, own), self.pixel_, work, blank, lists, sums, out
            )
            if not done:
                room *= 4
                continue
            counts, columns, row_starts = out
            counts, columns = counts[: row_starts[done]], columns[: row_starts[done]]
            if len(counts) < room // 2:  # A view would keep all the room alive.
                counts, columns = counts.copy(), columns.copy()
            yield counts, columns, np.diff(row_starts[: done + 1])
            x, y, own = x[done:], y[done:], own[done:]

    def _feature_names(self) -> list[str]:
        way_out = "np.unravel_index(column, encoder.shape_) gives a column's class and pixel."
        check_nameable(self._n_features_out, way_out)
        pixels = [f"_{row}_{column}" for row in range(self.side_) for column in range(self.side_)]
        return [name + pixel for name in spaced_names(self.layer.names) for pixel in pixels]
