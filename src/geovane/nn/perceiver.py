"""The Perceiver as a classifier of places."""

from typing import Any

from geovane._core.catalogue import saved
from geovane._core.errors import check_whole
from geovane.nn.classifier import NetworkClassifier
from geovane.nn.modules import HEADS, Perceiver


@saved("perceiver-classifier")
class PerceiverClassifier(NetworkClassifier):
    """The class of each place, by a Perceiver over the encoding of its surroundings.

    With channels, a token is a patch of the window plus learned Fourier features of its position. With GSCM
    it is a class that is in range, and with objects it is an object.

    Parameters
    ----------
    encoder : GSCMEncoder, ChannelEncoder or ObjectEncoder
        It reads the locations, and its `n_jobs` also limits torch's threads.
    width, depth, latents : int
        The numbers in a token (a multiple of 4), the blocks of attention among the latents, and the latents.
    patches : int
        For channels, the patches along each side of the window, a multiple of 4. Its middle is cut again
        and again, so that at 200 pixels across, 4 gives 64 tokens and 8 gives 208.
    dropout : float
        The share of the layer's classes to hide from each training sample.
    augment : bool
        Train on random rotations and flips of channels and objects, and predict the mean of all eight.
    decluster : bool
        Give each cluster of a class's rows one say, and favour classes seen in few large clusters. It helps
        in new areas. Without it, all rows weigh the same and probabilities follow the training shares.
    max_epochs : int
        The most passes over the rows.
    patience : int or None
        Cut training short after this many epochs with no better accuracy on held-out blocks. With None, or
        under about 200 rows, nothing is held out.
    batch_size, learning_rate, weight_decay : number
        The most rows in a step of AdamW, its peak rate, and its decay.
    random_state : int, RandomState or None
        With a number, a fit repeats exactly on the same device and thread count.
    device : str
        "auto" takes a GPU where torch finds one. Otherwise a name such as "cpu" or "cuda:1".
    verbose : bool
        Print a line for each epoch to standard error.

    Attributes
    ----------
    classes_ : array
    encoder_ : encoder
        The fitted copy of `encoder`.
    history_ : list of dict
        Each epoch's "epoch", the planned "epochs", the "loss", and the "held_out" accuracy or NaN.

    Examples
    --------
    >>> import shapely
    >>> from geovane import ChannelEncoder, Layer
    >>> woods = [shapely.box(0, 0, 400, 400), shapely.box(2000, 0, 2400, 400)]
    >>> layer = Layer(woods, ["wood", "wood"], crs="planar", extent=(-9000, -9000, 9000, 9000))
    >>> places, cover = [[100, 100], [300, 200], [900, 100], [200, 900]], ["forest", "forest", "open", "open"]
    >>> network = PerceiverClassifier(ChannelEncoder(layer, radius=200, crs="planar"))
    >>> network.fit(places, cover).predict([[2200, 200], [2900, 300]]).tolist()
    ['forest', 'open']
    """

    _takes_sets = True

    def __init__(
        self,
        encoder: Any,
        width: int = 32,
        depth: int = 2,
        latents: int = 8,
        *,
        patches: int = 4,
        dropout: float = 0.0,
        augment: bool = True,
        decluster: bool = True,
        max_epochs: int = 14,
        patience: int | None = 4,
        batch_size: int = 64,
        learning_rate: float = 0.004,
        weight_decay: float = 0.01,
        random_state: Any = 0,
        device: Any = "auto",
        verbose: bool = False,
    ) -> None:
        self.encoder = encoder
        self.width = width
        self.depth = depth
        self.latents = latents
        self.patches = patches
        self.dropout = dropout
        self.augment = augment
        self.decluster = decluster
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def _sizes(self, given: dict[str, Any]) -> dict[str, int]:
        sizes = super()._sizes(given) | {"latents": check_whole(given["latents"], "latents", 1, 256)}
        if sizes["width"] % HEADS:
            raise ValueError(
                f"width must be a multiple of {HEADS}, the number of heads, not {sizes['width']}."
            )
        return sizes

    def _architecture(self) -> Perceiver:
        sizes = (self.sizes_[name] for name in ("width", "depth", "latents"))
        return Perceiver(self._tokeniser, len(self.classes_), *sizes)
