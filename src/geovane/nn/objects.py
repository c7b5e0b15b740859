"""The objects around a place, each as its classes and its MPP encoding."""

import numpy as np
from scipy import sparse

from geovane._core.catalogue import saved
from geovane._core.errors import check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.names import spaced_names
from geovane._core.typing import ColumnNames, CRSLike
from geovane.context.base import ExcludeSelf, LayerEncoder
from geovane.layers.layer import Layer
from geovane.nn.tokens import CHUNK, Tokeniser, bag_matrix
from geovane.shapes.proximity import planar_proximities

MOST_OBJECTS = 1024
_SPOKES = 8
_RINGS = 0.5 / 3.0 ** np.arange(3, -1, -1)  # Shares of the radius.
_AZIMUTHS = np.arange(_SPOKES) * (2 * np.pi / _SPOKES)
_REFERENCES = np.vstack([(0, 0), *(ring * np.c_[np.sin(_AZIMUTHS), np.cos(_AZIMUTHS)] for ring in _RINGS)])
_SCALES = np.r_[_RINGS[0], _RINGS.repeat(_SPOKES)] / 2
_FLOOR = 0.01


@saved("object-encoder", 2)
class ObjectEncoder(LayerEncoder):
    """The objects nearest to each place, each as its classes and its MPP encoding around the place.

    There are 33 reference points: the place, and eight points clockwise from north on each of four circles,
    at 1/54, 1/18, 1/6 and 1/2 of the radius. A value is exp(−distance / scale), where the scale is half the
    radius of the point's circle, or of the smallest one; below 0.01 it is 0.

    `transform` gives sparse rows with a run of columns for each object, nearest first: a 1 for each of its
    classes, then its 33 values.

    Parameters
    ----------
    layer : Layer
        The objects.
    radius : float or str, default=1000
        Metres, or text such as "1 km". The edge is included.
    n_objects : int, default=64
        The most objects to take around a place.
    exclude_self : bool or "auto", default="auto"
        As for `NearbyEncoder`.
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    radius_ : float
        The radius in metres.

    See Also
    --------
    PerceiverClassifier : Takes these objects as a set of tokens.

    Examples
    --------
    >>> import shapely
    >>> layer = Layer([shapely.box(-20, -20, 20, 900)], ["park"], crs="planar", extent=(-900, -900, 900, 900))
    >>> row = ObjectEncoder(layer, radius=540, n_objects=1, crs="planar").fit_transform([[0, 0]]).toarray()[0]
    >>> row[-8:].round(2)  # The widest circle: the park runs north.
    array([1.  , 0.28, 0.16, 0.17, 0.16, 0.17, 0.16, 0.28], dtype=float32)
    """

    def __init__(
        self,
        layer: Layer,
        radius: float | str = 1000,
        n_objects: int = 64,
        *,
        exclude_self: ExcludeSelf = "auto",
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.layer = layer
        self.radius = radius
        self.n_objects = n_objects
        self.exclude_self = exclude_self
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _read_settings(self) -> None:
        self.n_objects_ = check_whole(self.n_objects, "n_objects", 1, MOST_OBJECTS)
        self.radius_ = self._within_limit(self.radius, "radius")

    def _transform(self, rows: Rows) -> sparse.csr_matrix:
        allocate((len(rows), self.n_objects_, len(_REFERENCES), 2), "Work in batches of rows.")
        x, y = self._points(rows)
        width = self.n_objects_ * (len(self.layer.names) + len(_REFERENCES))
        pieces = [sparse.csr_matrix((0, width), dtype=np.float32)]
        for start in range(0, len(x), CHUNK):
            at = slice(start, start + CHUNK)
            some = Rows(rows.table, rows.present, rows.locations.take(at))
            pieces.append(self._matrix(x[at], y[at], some).reshape(-1, width))
        return sparse.csr_matrix(sparse.vstack(pieces, format="csr"))

    def _matrix(self, x: np.ndarray, y: np.ndarray, rows: Rows | None = None) -> sparse.csr_array:
        """`n_objects_` rows for each place."""
        layer, objects = self.layer, self._objects(x, y, self.n_objects_, rows)
        # exp(-d / scale) is a power of exp(-d / widest), so one pass serves every scale.
        widest = _SCALES.max()
        values = planar_proximities(objects.outlines, _REFERENCES * self.radius_, widest * self.radius_)
        values **= widest / _SCALES
        values[values < _FLOOR] = 0
        entries = sparse.hstack([layer._table[layer.kinds[objects.rows]], sparse.coo_array(values)], "coo")
        shift = np.arange(len(x)) * self.n_objects_ - objects.starts[:-1]
        slots = np.arange(len(values)) + shift.repeat(np.diff(objects.starts))
        shape = len(x) * self.n_objects_, entries.shape[1]
        return bag_matrix(entries.data, slots[entries.row], entries.col, shape)

    def _feature_names(self) -> list[str]:
        columns = [f"is_{name}" for name in spaced_names(self.layer.names)]
        columns += [f"mpp_{i}" for i in range(len(_REFERENCES))]
        return [f"object_{rank}_{column}" for rank in range(self.n_objects_) for column in columns]


class ObjectTokeniser(Tokeniser):
    """A slot is an object, and a word is a class or a reference point."""

    def __init__(self, encoder: ObjectEncoder) -> None:
        self.encoder, self.slots = encoder, check_whole(encoder.n_objects_, "n_objects", 1, MOST_OBJECTS)
        classes, spokes = len(encoder.layer.names), np.arange(_SPOKES)
        self.word_classes = np.r_[np.arange(classes), np.full(len(_REFERENCES), -1)]
        rings = classes + 1 + _SPOKES * np.arange(len(_RINGS))[:, None]
        turned = [(flip * spokes + step) % _SPOKES for flip in (1, -1) for step in range(0, _SPOKES, 2)]
        self.word_turns = np.array([np.r_[np.arange(classes + 1), (rings + one).ravel()] for one in turned])

    def encode(self, x: np.ndarray, y: np.ndarray) -> sparse.csr_array:
        return self.encoder._matrix(x, y)
