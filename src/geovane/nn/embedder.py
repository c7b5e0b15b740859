"""A learned embedding of an encoding: the NN in NN(PE(g))."""

import math
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import Tags
from torch import Tensor
from torch.nn import functional

from geovane._core.arrays import sample
from geovane._core.base import GeoEncoder
from geovane._core.catalogue import saved
from geovane._core.errors import RowCounts, check_state, check_whole, holding_counts, warn_counts
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate
from geovane._core.typing import TableLike
from geovane.nn.base import NetworkEstimator, OnEpoch
from geovane.nn.modules import Autoencoder, beside
from geovane.validation.learner import SupervisedEncoder

MOST_COLUMNS = 65_536
MOST_ROWS = 20_000
_MOST_VALUES = 2**27  # In the training matrix: 0.5 GB.
_BATCH_VALUES = 2**22
_NEIGHBOURS = 16
_ROWS_TO_A_NEIGHBOUR = 10  # Among few shapes, the sixteenth nearest is of another kind.
_REBUILD_WEIGHT = 3.0


@saved("shape-embedder")
class ShapeEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NetworkEstimator):
    """A few numbers for each shape, learned from its encoding without labels.

    The network learns to rebuild an encoding from its embedding, and to put each shape beside those that
    are encoded most alike. It embeds shapes that it never saw in the same way.

    Parameters
    ----------
    encoder : encoder
        Any of geovane's that needs no target and leaves no gaps, with up to 65,536 columns. It reads the
        shapes. To embed their form alone, use `MPPEncoder(normalize=("position", "size", "rotation"))`.
    n_components : int, default=32
        The numbers for each shape.
    width : int, default=128
        The size of the hidden layers.
    max_epochs : int, default=40
        Passes over the shapes, or over a sample of 20,000.
    batch_size, learning_rate, weight_decay : number, default=256, 0.003, 0.01
        The most rows in a step of AdamW, its peak rate, and its decay.
    random_state : int, RandomState or None, default=0
        With a number, a fit repeats exactly on the same device and thread count.
    device : str, default="auto"
        "auto" takes a GPU that torch can train on. Otherwise a name such as "cpu" or "cuda:1".
    verbose : bool, default=False
        Print a line for each epoch to standard error.

    Attributes
    ----------
    encoder_ : encoder
        The fitted copy of `encoder`.
    history_ : list of dict
        Each epoch's "epoch", "epochs" and "loss".

    See Also
    --------
    geovane.MPPEncoder : The encoding to embed.

    Examples
    --------
    >>> import shapely
    >>> from geovane import MPPEncoder
    >>> boxes = [shapely.box(0, 0, 10, height) for height in range(1, 11)]
    >>> forms = MPPEncoder(normalize=("position", "size"), crs="planar")
    >>> embedder = ShapeEmbedder(forms, n_components=4, max_epochs=5).fit(boxes)
    >>> embedder.transform([shapely.box(5, 5, 8, 7)]).shape
    (1, 4)
    """

    _fewest_batches = 16

    def __init__(
        self,
        encoder: GeoEncoder,
        n_components: int = 32,
        *,
        width: int = 128,
        max_epochs: int = 40,
        batch_size: int = 256,
        learning_rate: float = 0.003,
        weight_decay: float = 0.01,
        random_state: int | np.random.RandomState | None = 0,
        device: str | torch.device = "auto",
        verbose: bool = False,
    ) -> None:
        self.encoder = encoder
        self.n_components = n_components
        self.width = width
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def fit(self, X: TableLike, y: object = None, on_epoch: OnEpoch = None) -> Self:
        """Learn from the shapes of `X`. `y` is not used, and `on_epoch` gets each entry of `history_`."""
        self._fit(X, on_epoch)
        return self

    def fit_transform(self, X: TableLike, y: object = None, on_epoch: OnEpoch = None) -> np.ndarray:
        """Fit, and embed the same shapes."""
        return self._embed(self._fit(X, on_epoch))

    def transform(self, X: TableLike) -> np.ndarray:
        """`n_components` float32 numbers for each row of `X`."""
        return self._embed(self._read(X))

    def _fit(self, X: Any, on_epoch: OnEpoch) -> Rows:
        sizes = self._checked_sizes()
        rows, rng = self._read_to_fit(X), self._generator()
        self.sizes_ = sizes
        self.encoder_._fit(rows, None)
        with holding_counts():  # As for the encoder alone, `transform` gives the warnings about rows.
            features = self._training_features(rows)
        self.mean_ = features.mean(axis=0, dtype=np.float64).astype(np.float32)
        features -= self.mean_
        # One scale for all columns keeps the encoding's own distances.
        self.scale_ = float(np.linalg.norm(features) / np.sqrt(features.size)) or 1.0
        features /= self.scale_

        n_neighbours = min(_NEIGHBOURS, math.ceil(len(features) / _ROWS_TO_A_NEIGHBOUR))
        search = NearestNeighbors(n_neighbors=n_neighbours, algorithm="brute")
        neighbours = search.fit(features).kneighbors(return_distance=False)
        network: Any = self._untrained(rng)

        def loss_of(some: np.ndarray) -> Tensor:
            partners = neighbours[some, rng.integers(neighbours.shape[1], size=len(some))]
            given = beside(next(network.parameters()), features[np.r_[some, partners]])
            embedded = network.embed(given)
            rebuilding = functional.mse_loss(network.rebuild(embedded[: len(some)]), given[: len(some)])
            return _pairing_loss(embedded) + _REBUILD_WEIGHT * rebuilding

        self._train(network, loss_of, len(features), rng, on_epoch)
        return rows

    def _training_features(self, rows: Rows) -> np.ndarray:
        if len(rows) < 2:
            raise ValueError("An embedding needs two shapes or more to learn from, but there is 1 sample.")
        first = self.encoder_._transform(_some(rows, np.arange(1)))
        if not (isinstance(first, np.ndarray) or sparse.issparse(first)) or first.dtype.kind == "O":
            raise ValueError(
                f"{type(self.encoder_).__name__} gives more than numbers, and only numbers can be embedded. "
                "Use MPPEncoder or DIVEncoder."
            )
        if first.shape[1] > MOST_COLUMNS:
            raise ValueError(
                f"The encoder gives {first.shape[1]:,} columns, and an embedding takes up to "
                f"{MOST_COLUMNS:,}. Use a coarser encoding, such as MPPEncoder()."
            )
        chosen = sample(len(rows), min(MOST_ROWS, _MOST_VALUES // first.shape[1]))
        return self._features(_some(rows, chosen))

    def _features(self, rows: Rows) -> np.ndarray:
        features = self.encoder_._transform(rows)
        features = features.toarray() if sparse.issparse(features) else features
        if np.isnan(features).any():
            raise ValueError(
                f"{type(self.encoder_).__name__} leaves gaps in its output, which can't be embedded. "
                "Use MPPEncoder or DIVEncoder."
            )
        return features.astype(np.float32, copy=False)

    def _embed(self, rows: Rows) -> np.ndarray:
        out, embed = allocate((len(rows), self._n_features_out)), self._network().get_submodule("embed")
        step = _BATCH_VALUES // max(len(self.mean_), self.sizes_["width"])
        total = RowCounts()
        with self._within_threads():
            for start in range(0, len(rows), step):
                some = np.arange(start, min(start + step, len(rows)))
                with holding_counts() as counts:
                    features = (self._features(_some(rows, some)) - self.mean_) / self.scale_
                total += counts
                out[some] = embed(beside(next(embed.parameters()), features)).cpu().numpy()
        warn_counts(total)
        return rows.restore(out)

    @property
    def _n_features_out(self) -> int:
        return self.sizes_["n_components"]

    def _architecture(self) -> Autoencoder:
        return Autoencoder(len(self.mean_), self.sizes_["width"], self.sizes_["n_components"])

    def _check_arrays(self) -> None:
        mean = self.mean_
        holds = mean.ndim == 1 and mean.dtype == np.float32 and np.isfinite(mean).all()
        check_state(holds and 0 < self.scale_ < math.inf, "an embedding")

    def _checked_sizes(self) -> dict[str, int]:
        kind = type(self.encoder)
        # GeoVectorizer has no `_fit` of its own: it gives a whole table's features, not one encoding.
        if (
            not issubclass(kind, GeoEncoder)
            or issubclass(kind, SupervisedEncoder)
            or kind._fit is GeoEncoder._fit
        ):
            raise TypeError(
                "encoder must be one of geovane's that encodes a location and needs no target, such as "
                f"MPPEncoder(), not {kind.__name__}."
            )
        return super()._checked_sizes()

    def _sizes(self, given: dict[str, Any]) -> dict[str, int]:
        return {
            "width": check_whole(given["width"], "width", 4, 1024),
            "n_components": check_whole(given["n_components"], "n_components", 1, 1024),
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def _pairing_loss(embedded: Tensor) -> Tensor:
    """How badly each row of the first half picks out its partner in the second, by nearness."""
    shapes, partners = embedded.chunk(2)
    squares = (shapes**2).sum(dim=1, keepdim=True) - 2 * shapes @ partners.T + (partners**2).sum(dim=1)
    return functional.cross_entropy(-squares, torch.arange(len(shapes), device=shapes.device))


def _some(rows: Rows, positions: np.ndarray) -> Rows:
    chosen = np.zeros(len(rows), bool)
    chosen[positions] = True
    return rows.take(chosen)
