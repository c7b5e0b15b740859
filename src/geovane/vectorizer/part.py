"""A block of the output: which of an encoder's columns are taken, and how each is kept in bounds."""

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self, TypeVar

import numpy as np

from geovane._core.arrays import sample
from geovane._core.errors import check_state
from geovane._core.inputs.reader import LocationReader, Rows
from geovane.columns.plan import Values
from geovane.validation.viewpoint import Viewpoint

Encoder = TypeVar("Encoder")
_FILL_SAMPLE = 20_000


@dataclass(frozen=True)
class Reading:
    """A table as the parts get it. Each array has an entry for every row."""

    readers: list[LocationReader]
    places: list[Rows]
    values: Values
    view: Viewpoint
    amounts: np.ndarray  # (n, k): the numbers that are worth comparing with the neighbours'.
    covariates: np.ndarray  # (n, k): all that may explain the target, beside the place.
    uncovered: np.ndarray  # Whether a row lies off a raster, so that its bands are filled in.
    n_jobs: int | None

    def threaded(self, encoder: Encoder) -> Encoder:
        """A fitted encoder with the number of threads that is asked for now."""
        if vars(encoder)["n_jobs"] != self.n_jobs:
            encoder = copy.copy(encoder)
            vars(encoder)["n_jobs"] = self.n_jobs
        return encoder


@dataclass(frozen=True, kw_only=True)
class Part:
    """A subclass names the columns that it `offers`, and computes them, with NaN where it can't."""

    place: int | None = None  # Which of a row's places it describes, if just one.
    taken: tuple[str, ...] = ()
    limits: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # Each one's fill, least and most.
    held_out: np.ndarray | None = None  # Under `cv=`, the training rows' values of those taken.

    located: ClassVar[bool] = True  # Whether it uses any place.
    learns: ClassVar[bool] = False  # Whether it uses other rows.

    def __post_init__(self) -> None:
        widths = {
            len(self.taken),
            len(self.limits),
            *(() if self.held_out is None else self.held_out.shape[1:]),
        }
        check_state(len(widths) == 1 and self.limits.shape[1:] == (3,), "a vectorizer's columns")

    def offers(self) -> list[str]:
        raise NotImplementedError

    def compute(self, reading: Reading) -> np.ndarray:
        """A new (n, offers) array."""
        raise NotImplementedError

    def role(self, name: str) -> str:
        """What a column is made from, in the words of `GeoVectorizer.roles_`."""
        raise NotImplementedError

    def wants(self, name: str, values: np.ndarray) -> bool:
        """Whether to take a column, given its values in the training rows."""
        return True

    def is_bounded(self, name: str) -> bool:
        """Whether a column must stay in the range that training showed."""
        return self.learns

    def fill(self, name: str, values: np.ndarray, amount: float) -> float:
        """What stands for a gap, given a sample of the training values, and a stand-in for the target."""
        # The median of a column that is made from targets would show a row those that it may not see.
        by_role = {"estimate": amount, "amount": amount, "target": 0.0}
        values = values[~np.isnan(values)]
        return by_role.get(self.role(name), float(np.median(values)) if len(values) else 0.0)

    def settled(self, block: np.ndarray, used: np.ndarray, amount: float = 0.0) -> Self:
        """With its columns and their limits chosen, from the rows of a computed block that are `used`."""
        taken, limits = [], []
        some = np.flatnonzero(used)[sample(int(np.count_nonzero(used)), _FILL_SAMPLE)]
        rows = slice(None) if used.all() else used
        for name, column in zip(self.offers(), block.T, strict=True):
            if self.wants(name, values := column[rows]):
                ends = (np.fmin.reduce(values), np.fmax.reduce(values)) if self.is_bounded(name) else ()
                taken.append(name)
                limits.append((self.fill(name, column[some], amount), *(ends or (np.nan, np.nan))))
        return replace(self, taken=tuple(taken), limits=np.array(limits, float).reshape(-1, 3))

    def columns(self, block: np.ndarray, view: Viewpoint) -> np.ndarray:
        """The (taken, n) columns of a computed block, within their limits and with no gaps."""
        columns = block.T[self._positions]
        if self.held_out is not None:
            columns[:, view.row >= 0] = self.held_out[view.row[view.row >= 0]].T
        fills, least, most = self.limits.T[:, :, None].astype(columns.dtype)
        gaps = np.isnan(columns)
        # These ignore a limit of NaN.
        np.fmin(np.fmax(columns, least, out=columns), most, out=columns)
        np.copyto(columns, fills, where=gaps)
        return columns

    @cached_property
    def _positions(self) -> np.ndarray:
        offered = {name: at for at, name in enumerate(self.offers())}
        check_state(offered.keys() >= set(self.taken), "a vectorizer's columns")
        return np.array([offered[name] for name in self.taken], np.intp)


Settled = tuple[Part, np.ndarray]  # A part with its columns chosen, and those columns.


def varies(values: np.ndarray) -> bool:
    return bool(np.fmin.reduce(values) < np.fmax.reduce(values))
