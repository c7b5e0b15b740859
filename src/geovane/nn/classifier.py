"""What the classifiers share: the spatial hold-out, training and prediction."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from torch.nn import functional

from geovane._core.classifier import PlaceClassifier, decluster
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.locations import Locations
from geovane._core.errors import check_flag, check_state, check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.typing import Column, TableLike
from geovane.context.channels import ChannelEncoder
from geovane.context.gscm import GSCMEncoder
from geovane.context.imagery import Imagery
from geovane.layers.binding import HoldsRasters, listed_layers
from geovane.layers.raster import Raster
from geovane.nn.band_tokens import WithBands
from geovane.nn.base import NetworkEstimator, OnEpoch, check_number
from geovane.nn.channel_tokens import ChannelTokeniser
from geovane.nn.gscm_tokens import GSCMTokeniser
from geovane.nn.modules import beside
from geovane.nn.objects import ObjectEncoder, ObjectTokeniser
from geovane.nn.tokens import Bags, TokenCache, Tokeniser
from geovane.nn.training import HoldOut
from geovane.validation.blocks import balanced_folds, block_numbers, choose_block
from geovane.validation.labelled import labelled_rows

_LABEL_SMOOTHING = 0.1
_HOLD_OUT_ONE_IN = 7
_FEWEST_HELD = 30  # The accuracy on fewer rows is mostly chance.
_CLUSTER_PRIOR = 0.5
_BATCH_TOKENS = 2**15  # In one pass of prediction.


class NetworkClassifier(HoldsRasters, PlaceClassifier, NetworkEstimator):
    """A classifier of places by their surroundings."""

    rasters: Raster | Sequence[Raster]
    imagery_: Imagery | None
    width: int
    depth: int
    patches: int
    dropout: float
    augment: bool
    decluster: bool
    patience: int | None
    _takes_sets: bool  # Whether the network reads any number of tokens in any order.
    _fewest_batches = 32  # Words start at 0, and take some 60 steps to have an effect.

    def fit(self, X: TableLike, y: Column, on_epoch: OnEpoch = None) -> Self:
        """Learn from the rows that have both a location and a label.

        Parameters
        ----------
        X : table or geometries
            The places, in any form that the encoder reads.
        y : sequence
            The class of each row. Numbers are classes too.
        on_epoch : callable, optional
            Called after each epoch with its entry in `history_`.
        """
        sizes = self._checked_sizes()
        rows = self._read_to_fit(X)
        self.sizes_, encoder = sizes, self.encoder_
        rows, self.classes_, labels, _ = labelled_rows(encoder.reader_, rows, y)
        encoder._fit(rows, None)
        if encoder._match is not None and rows.locations.xy is None:
            raise ValueError(
                "The layer holds the rows' own shapes, and a network can hide only a row's own point. "
                "Take those shapes out of the layer, or pass exclude_self=False to let the rows see them."
            )
        self.imagery_ = None
        if rasters := listed_layers(self.rasters):
            self.imagery_ = Imagery.fit(rasters, encoder.reader_, rows, encoder.radius_, encoder.n_jobs)
        weights, cluster_sizes = np.ones(len(rows)), np.ones(len(self.classes_))
        if self.decluster:
            weights, cluster_sizes = decluster(rows.locations, labels, encoder.radius_ / 2, encoder.n_jobs)
        # A class seen in a few large clusters is slow to be recognised in a new one. This makes up for it.
        self.log_prior_ = (_CLUSTER_PRIOR * np.log(cluster_sizes)).astype(np.float32)

        rng, tokeniser, weights = self._generator(), self._tokeniser, weights.astype(np.float32)
        network, cache = self._untrained(rng), TokenCache(tokeniser, *self._points(rows))

        def loss_of(places: np.ndarray) -> torch.Tensor:
            turns = rng.integers(tokeniser.turns if self.augment else 1, size=len(places))
            bags = cache.bags(places, turns, self._takes_sets)
            tokeniser.drop_classes(bags, self.dropout, rng)
            logits = network(bags)
            losses = functional.cross_entropy(
                logits, beside(logits, labels[places]), reduction="none", label_smoothing=_LABEL_SMOOTHING
            )
            return (losses * beside(logits, weights[places])).mean()

        def accuracy(places: np.ndarray) -> float:
            probabilities = self._probabilities(network, cache.bags, places, n_turns=1)
            return float(np.mean(probabilities.argmax(axis=1) == labels[places]))

        hold_out = None
        if self.patience and (held := hold_out_blocks(rows.locations, rng)).sum() >= _FEWEST_HELD:
            hold_out = HoldOut(held, accuracy, self.patience)
        self._train(network, loss_of, len(rows), rng, on_epoch, hold_out)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """The probability of each of `classes_`, or NaN for a row of `X` with no location."""
        rows = self._read(X)
        x, y = self._points(rows)
        tokeniser, network = self._tokeniser, self._network()
        n_turns = tokeniser.turns if self.sizes_["augment"] else 1
        probabilities = np.empty((len(rows), len(self.classes_)))
        with self._within_threads():
            for some in tokeniser.chunks(len(rows)):
                bags = partial(tokeniser.bags, tokeniser.encode(x[some], y[some]))
                probabilities[some] = self._probabilities(network, bags, np.arange(len(x[some])), n_turns)
        return rows.restore(probabilities)

    @torch.no_grad()
    def _probabilities(
        self, network: torch.nn.Module, bags: Callable[..., Bags], places: np.ndarray, n_turns: int
    ) -> np.ndarray:
        """The mean of the network's probabilities for each place's first `n_turns` rotations and flips."""
        step, sums = max(1, _BATCH_TOKENS // (n_turns * self._tokeniser.slots)), []
        for some in np.split(places, range(step, len(places), step)):
            turns = np.tile(np.arange(n_turns), len(some))
            logits = network(bags(some.repeat(n_turns), turns, self._takes_sets))
            probabilities = (logits + beside(logits, self.log_prior_)).softmax(dim=1).cpu().numpy()
            sums.append(probabilities.reshape(len(some), n_turns, -1).sum(axis=1, dtype=np.float64))
        whole = np.vstack(sums)
        return whole / whole.sum(axis=1, keepdims=True)

    def _points(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The rows' points, after the warnings about those that the layers don't cover."""
        if self.imagery_:
            self.imagery_.check(rows.locations)
        return self.encoder_._points(rows)

    @cached_property
    def _tokeniser(self) -> Tokeniser:
        objects: Tokeniser
        if isinstance(self.encoder_, ChannelEncoder):
            objects = ChannelTokeniser(self.encoder_, self.sizes_["patches"])
        elif isinstance(self.encoder_, GSCMEncoder):
            objects = GSCMTokeniser(self.encoder_, by_class=self._takes_sets)
        else:
            objects = ObjectTokeniser(self.encoder_)
        return WithBands(objects, self.imagery_) if self.imagery_ else objects

    def set_params(self, **params: Any) -> Self:
        """Set parameters. New `rasters` replace those of a fitted network, by band name."""
        self.__dict__.pop("_tokeniser", None)
        return super().set_params(**params)

    def _sizes(self, given: dict[str, Any]) -> dict[str, int]:
        if check_whole(given["patches"], "patches", 4, 32) % 4:
            raise ValueError(f"patches must be a multiple of 4, not {given['patches']}.")
        return {
            "width": check_whole(given["width"], "width", 4, 1024),
            "depth": check_whole(given["depth"], "depth", 1, 32),
            "patches": int(given["patches"]),
            "augment": check_flag(given["augment"], "augment"),
        }

    def _checked_sizes(self) -> dict[str, int]:
        if not isinstance(self.encoder, GSCMEncoder | ChannelEncoder | ObjectEncoder):
            raise TypeError(
                "encoder must be a GSCMEncoder, a ChannelEncoder or an nn.ObjectEncoder, not "
                f"{type(self.encoder).__name__}. For other features, end a pipeline in any classifier."
            )
        if not all(isinstance(raster, Raster) for raster in listed_layers(self.rasters)):
            raise TypeError("rasters must hold rasters, from read_raster. Objects go to the encoder.")
        check_number(self.dropout, "dropout", 0, 0.95)
        check_flag(self.decluster, "decluster")
        if self.patience is not None:
            check_whole(self.patience, "patience", 1, 100_000)
        return super()._checked_sizes()

    def _check_arrays(self) -> None:
        prior = self.log_prior_
        check_state(
            self.classes_.shape == prior.shape == (prior.size,)
            and prior.dtype == np.float32
            and np.isfinite(prior).all(),
            "a network",
        )


def hold_out_blocks(locations: Locations, rng: np.random.Generator) -> np.ndarray:
    """Marks about a seventh of the rows, in whole blocks, or no row where the places are too few."""
    xyz = LocalFrame.around(locations).space(*locations.points)
    blocks = block_numbers(xyz, choose_block(xyz, _HOLD_OUT_ONE_IN, locations.planar), locations.planar)
    folds = balanced_folds(np.bincount(blocks), _HOLD_OUT_ONE_IN, np.random.RandomState(rng.integers(2**31)))
    # The largest block goes to the first fold, and may be most of the data.
    return folds[blocks] == _HOLD_OUT_ONE_IN - 1
