"""The MLP-Mixer as a classifier of places."""

from collections.abc import Sequence

import numpy as np
import torch

from geovane._core.catalogue import saved
from geovane.context.channels import ChannelEncoder
from geovane.context.gscm import GSCMEncoder
from geovane.layers.raster import Raster
from geovane.nn.classifier import NetworkClassifier
from geovane.nn.modules import Mixer
from geovane.nn.objects import ObjectEncoder


@saved("mlp-mixer-classifier", 2)
class MLPMixerClassifier(NetworkClassifier):
    """The class of each place, by an MLP-Mixer over the encoding of its surroundings.

    With GSCM, a token is one feature across all classes. With channels it is a patch of the window.

    Parameters
    ----------
    encoder : GSCMEncoder, ChannelEncoder or ObjectEncoder
        It reads the locations, and its `n_jobs` also limits torch's threads.
    width, depth : int, default=64, 2
        The numbers in a token, and the mixing blocks.
    rasters : Raster or sequence of Raster, default=()
        Imagery to see beside the objects. Each band's value, and its mean and deviation in discs of 1.5 to
        48 pixels, make a further token for each scale.
    patches : int, default=4
        For channels, the patches along each side of the window, a multiple of 4. Its middle is cut again
        and again, so that at 200 pixels across, 4 gives 64 tokens and 8 gives 208.
    dropout : float, default=0
        The share of the layer's classes to hide from each training sample.
    augment : bool, default=True
        Train on random rotations and flips of channels and objects, and predict the mean of all eight.
    decluster : bool, default=True
        Weigh each cluster of a class's rows as one, and favour classes seen in few large clusters. It helps
        in new areas. Without it, all rows weigh the same and probabilities follow the training shares.
    max_epochs : int, default=14
        The most passes over the rows.
    patience : int or None, default=4
        Cut training short after this many epochs with no better accuracy on held-out blocks. With None, or
        under about 200 rows, nothing is held out.
    batch_size, learning_rate, weight_decay : number, default=64, 0.004, 0.01
        The most rows in a step of AdamW, its peak rate, and its decay.
    random_state : int, RandomState or None, default=0
        With a number, a fit repeats exactly on the same device and thread count.
    device : str, default="auto"
        "auto" takes a GPU that torch can train on. Otherwise a name such as "cpu" or "cuda:1".
    verbose : bool, default=False
        Print a line for each epoch to standard error.

    Attributes
    ----------
    classes_ : array
        The classes, sorted.
    encoder_ : encoder
        The fitted copy of `encoder`.
    history_ : list of dict
        Each epoch's "epoch", the planned "epochs", the "loss", and the "held_out" accuracy or NaN.

    See Also
    --------
    geovane.LandCoverClassifier : More accurate on land cover, and without torch.

    References
    ----------
    Tolstikhin and others (2021), "MLP-Mixer: an all-MLP architecture for vision".

    Examples
    --------
    >>> import shapely
    >>> from geovane import GSCMEncoder, Layer
    >>> woods = [shapely.box(0, 0, 400, 400), shapely.box(2000, 0, 2400, 400)]
    >>> layer = Layer(woods, ["wood", "wood"], crs="planar", extent=(-9000, -9000, 9000, 9000))
    >>> places, cover = [[100, 100], [300, 200], [900, 100], [200, 900]], ["forest", "forest", "open", "open"]
    >>> network = MLPMixerClassifier(GSCMEncoder(layer, radius=200, crs="planar"))
    >>> network.fit(places, cover).predict([[2200, 200], [2900, 300]]).tolist()
    ['forest', 'open']
    """

    _takes_sets = False

    def __init__(
        self,
        encoder: GSCMEncoder | ChannelEncoder | ObjectEncoder,
        width: int = 64,
        depth: int = 2,
        *,
        rasters: Raster | Sequence[Raster] = (),
        patches: int = 4,
        dropout: float = 0.0,
        augment: bool = True,
        decluster: bool = True,
        max_epochs: int = 14,
        patience: int | None = 4,
        batch_size: int = 64,
        learning_rate: float = 0.004,
        weight_decay: float = 0.01,
        random_state: int | np.random.RandomState | None = 0,
        device: str | torch.device = "auto",
        verbose: bool = False,
    ) -> None:
        self.encoder = encoder
        self.width = width
        self.depth = depth
        self.rasters = rasters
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

    def _architecture(self) -> Mixer:
        return Mixer(self._tokeniser, len(self.classes_), self.sizes_["width"], self.sizes_["depth"])
