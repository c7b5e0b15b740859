"""What every estimator with a network shares: its encoder, weights, device and progress."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from geovane._core.base import GeoEstimator
from geovane._core.errors import check_state, check_whole
from geovane._core.inputs.reader import LocationReader, Rows
from geovane._core.memory import allocate
from geovane._core.threads import thread_count
from geovane.nn.training import Epoch, HoldOut, Schedule, train

Weights = dict[str, np.ndarray]
OnEpoch = Callable[[Epoch], object] | None


class NetworkEstimator(GeoEstimator):
    """An estimator that feeds an encoder's output to a network. The encoder reads the locations.

    The fitted weights are NumPy arrays, so a model that was trained on one device opens on any other.
    """

    encoder: Any
    max_epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    random_state: Any
    device: Any
    verbose: bool
    _fewest_batches: int

    @property
    def reader_(self) -> LocationReader:  # type: ignore[override]
        return self.encoder_.reader_

    def _architecture(self) -> torch.nn.Module:
        """The network that the fitted state describes, whatever its weights."""
        raise NotImplementedError

    def _sizes(self, given: dict[str, Any]) -> dict[str, int]:
        """The given settings that prediction depends on, checked. A later `set_params` leaves them be."""
        raise NotImplementedError

    def _check_arrays(self) -> None:
        """Refuse fitted arrays, other than weights, that a saved file has wrong."""
        raise NotImplementedError

    def _checked_sizes(self) -> dict[str, int]:
        """Check every parameter before any work is done, and give what `sizes_` will be."""
        self._schedule()
        choose_device(self.device)
        return self._sizes(self.__dict__)

    def _read_to_fit(self, X: Any, **options: Any) -> Rows:
        for name in [name for name in self.__dict__ if name.endswith("_") or name in _REBUILT]:
            del self.__dict__[name]
        self.encoder_ = clone(self.encoder)
        rows = self.encoder_._read_to_fit(X, **options)
        self._remember_columns(rows.table)
        return rows

    def _read(self, X: Any) -> Rows:
        self._check_fitted()
        return self.encoder_._read(X)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in _REBUILT}

    def _check_state(self) -> None:
        if not self.__sklearn_is_fitted__():
            return
        self._sizes(self.sizes_)
        self._check_arrays()
        check_state(
            {name: weight.shape for name, weight in self.weights_.items()} == self._shapes()
            and all(one.dtype == np.float32 and np.isfinite(one).all() for one in self.weights_.values()),
            "a network",
        )

    def _schedule(self) -> Schedule:
        return Schedule(
            check_whole(self.max_epochs, "max_epochs", 1, 100_000),
            check_whole(self.batch_size, "batch_size", 1, 8192),
            check_number(self.learning_rate, "learning_rate", 1e-9, 1),
            check_number(self.weight_decay, "weight_decay", 0, 100),
            self._fewest_batches,
        )

    def _generator(self) -> np.random.Generator:
        """The source of all chance in a fit. Torch's own generator is neither used nor seeded."""
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))

    def _train(
        self,
        network: torch.nn.Module,
        loss_of: Callable[[np.ndarray], torch.Tensor],
        n_rows: int,
        rng: np.random.Generator,
        on_epoch: OnEpoch,
        hold_out: HoldOut | None = None,
    ) -> None:
        history = []
        with self._within_threads():
            for record in train(network, loss_of, n_rows, self._schedule(), rng, hold_out):
                history.append(record)
                if self.verbose:
                    print(_describe(record), file=sys.stderr, flush=True)
                if on_epoch:
                    on_epoch(record)
        self.history_ = history
        self.weights_ = {name: weight.cpu().numpy() for name, weight in network.state_dict().items()}

    def _untrained(self, rng: np.random.Generator) -> torch.nn.Module:
        shapes = self._shapes()
        # Training keeps each weight, its gradient and two running means of that.
        allocate((4, sum(map(math.prod, shapes.values()))), "Lower width, or encode fewer classes.")
        return self._assemble({name: _first_weights(name, shape, rng) for name, shape in shapes.items()})

    def _network(self) -> torch.nn.Module:
        """The fitted network, on the device that `device` names now."""
        assembled, device = self.__dict__.setdefault("_on_device", {}), choose_device(self.device)
        if device not in assembled:
            assembled[device] = self._assemble(self.weights_).requires_grad_(False)
        return assembled[device]

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: tuple(weight.shape) for name, weight in self._outline().state_dict().items()}

    def _outline(self) -> torch.nn.Module:
        # On this device, layers take no memory and draw no random numbers.
        with torch.device("meta"):
            return self._architecture()

    def _assemble(self, weights: Weights) -> torch.nn.Module:
        network, device = self._outline(), choose_device(self.device)
        tensors = {name: torch.tensor(weight, device=device) for name, weight in weights.items()}
        network.load_state_dict(tensors, assign=True)
        return network

    @contextmanager
    def _within_threads(self) -> Iterator[None]:
        """Hold torch to the threads that the encoder may use."""
        before = torch.get_num_threads()
        torch.set_num_threads(min(before, thread_count(self.encoder_.n_jobs)))
        try:
            yield
        finally:
            torch.set_num_threads(before)


_REBUILT = ("_on_device", "_tokeniser")


def choose_device(device: Any) -> torch.device:
    if device == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() and _can_train_on("mps") else "cpu")
    try:
        return torch.empty(0, device=torch.device(device)).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise ValueError(f"device={device!r} is not available here. Use 'auto' or 'cpu'.") from error


@cache
@torch.enable_grad()
def _can_train_on(device: str) -> bool:
    """Whether this torch has the networks' rarer operations on a device. Older ones lack them on Apple's."""
    try:
        vectors = torch.zeros((1, 1), device=device, requires_grad=True)
        first, weights = torch.zeros(1, dtype=torch.int32, device=device), torch.ones(1, device=device)
        torch.nn.functional.embedding_bag(
            first, vectors, first, mode="sum", per_sample_weights=weights
        ).sum().backward()
        torch.optim.AdamW([vectors], fused=True).step()
    except RuntimeError:  # NotImplementedError is one.
        return False
    return True


def check_number(value: Any, name: str, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise ValueError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}.")
    return float(value)


def _first_weights(name: str, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    # A word starts at 0, so that a class which training never meets has no effect on a prediction.
    if name.endswith((".bias", "words.vectors")):
        return np.zeros(shape, np.float32)
    if len(shape) == 1:
        return np.ones(shape, np.float32)
    # Beside a large anchor, words move a normalised token almost linearly, which carries over to new areas.
    spread = 1 if name == "anchors" else 1 / math.sqrt(shape[1])
    return spread * rng.standard_normal(shape, np.float32)


def _describe(record: Epoch) -> str:
    held_out = "" if math.isnan(record["held_out"]) else f", held-out accuracy {record['held_out']:.1%}"
    return f"Epoch {record['epoch']} of {record['epochs']}: loss {record['loss']:.3f}{held_out}"
