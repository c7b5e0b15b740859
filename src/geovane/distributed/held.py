"""Fitted state that grows with the rows, and so stays on the workers."""

from concurrent.futures import CancelledError
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from distributed import default_client

from geovane._core.composites import members

Model = TypeVar("Model")

TOO_LARGE = "The fitted rows have to stay on the cluster: use geovane.distributed.transform, and no --save."


class Held:
    """Stands for an object that is spread over a cluster, and fetches it if this machine comes to need it."""

    _passed_on: ClassVar[tuple[str, ...]] = ()  # The attributes that the object answers.

    def __init__(self) -> None:
        self._client = default_client()

    @cached_property
    def collected(self) -> Any:
        """The whole object, on this machine."""
        try:
            if self.alive:
                return self._collect()
        except CancelledError:
            pass
        raise ValueError(
            "This encoder's fitted rows or layer were on a cluster that has since closed or restarted. "
            "Call geovane.distributed.collect(encoder) while the cluster runs, or fit it again."
        )

    @property
    def alive(self) -> bool:
        return self._client.status == "running"

    def _collect(self) -> Any:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name not in self._passed_on:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.collected, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _itself, (self.collected,)


def collect(fitted: Model) -> Model:
    """Bring to this machine all that an encoder keeps on a cluster, so that it outlives the cluster.

    That is 41 bytes for each fitted row of a `DensityEncoder`, 13 for a `CellTargetEncoder`, and the whole of
    a `PartitionedLayer`. It changes the encoder, and returns it.

    Parameters
    ----------
    fitted : encoder, union or pipeline

    Examples
    --------
    >>> collect(encoder).transform(new_rides)  # doctest: +SKIP
    """
    for part in members(fitted):
        for name, value in list(getattr(part, "__dict__", {}).items()):
            if isinstance(value, Held):
                setattr(part, name, value.collected)
    return fitted


def _itself(value: Any) -> Any:
    return value
