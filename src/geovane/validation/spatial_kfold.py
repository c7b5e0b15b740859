"""The spatial splitter."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from geovane._core.catalogue import saved
from geovane._core.docstrings import documented
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.point_tree import PointTree
from geovane._core.earth.units import metres
from geovane._core.errors import CountWarning, check_whole, warn
from geovane._core.inputs.reader import LocationReader, Rows
from geovane._core.typing import Column, ColumnNames, CRSLike, Distance, TableLike
from geovane.validation.blocks import (
    balanced_folds,
    block_numbers,
    choose_block,
    folds_of_groups,
    group_numbers,
    linked_blocks,
)
from geovane.validation.matching import matched_folds
from geovane.validation.splits import Split

_FULLEST = 2  # The most that blocks linked by groups may hold, in even folds.
_STRAYED = "lay in other blocks than most of their group."
_HELD_OUT_NEAR = "They are held out with their group, so they are not tested in a new area."


@dataclass(frozen=True)
class Folds:
    """How the rows of a table are split."""

    fold: np.ndarray  # The fold that holds out each row.
    group: np.ndarray  # A number for each row's block, or for its whole fold if that was matched.
    block: float | None  # A block's side. None for folds that were matched.
    block_fold: np.ndarray  # The fold of each row's block, which is `fold` unless groups overrule it.

    @property
    def strays(self) -> np.ndarray:
        """Whether a row is held out with its group while its own block is trained on."""
        return self.fold != self.block_fold


@saved("spatial-k-fold")
@documented
class SpatialKFold(BaseEstimator, BaseCrossValidator):
    """Folds that hold out whole areas, so that a score says how a model does away from its training rows.

    Square blocks are dealt to the folds so that each holds about as many rows. Every row is held out once.
    Rows with no location are spread over the folds, and leave the other rows' folds as they are.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    block : float or str, optional
        A block's side, in metres or as text. By default, the largest round size that leaves about ten
        well-filled blocks to a fold.
    buffer : float or str, default=0
        Training rows this near to a held-out row, or nearer, are left out of that fold's training.
    like : table or geometries, optional
        The places that the model will predict, in any form that X may take. Instead of blocks, the folds
        are clusters whose distances from held-out to training rows match those from `like` to X
        (k-fold nearest-neighbour distance matching: Linnenbrink, Milà, Ludwig and Meyer, 2024).
        They may differ in size, so pool their predictions before scoring.
    random_state : int, RandomState or None, default=0
        The seed that decides which blocks share a fold.
    {location}
    {crs}
    {n_jobs}

    See Also
    --------
    ForwardSplit : Folds that train on the past.
    compare : Scores location features on these folds.

    Examples
    --------
    >>> import pandas as pd
    >>> homes = pd.DataFrame({"lat": [60.0, 60.0001, 60.1, 60.1001], "lon": 10.0})
    >>> sorted(test.tolist() for _, test in SpatialKFold(2, block="1 km").split(homes))
    [[0, 1], [2, 3]]
    """

    def __init__(
        self,
        n_splits: int = 5,
        block: Distance | None = None,
        buffer: Distance = 0,
        like: "TableLike | None" = None,
        random_state: int | np.random.RandomState | None = 0,
        *,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_splits = n_splits
        self.block = block
        self.buffer = buffer
        self.like = like
        self.random_state = random_state
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return check_whole(self.n_splits, "n_splits", 2, 10_000)

    def assign(self, X: TableLike, groups: "Column | None" = None) -> Folds:
        """The fold of each row of `X`, as `.fold`, its block, as `.group`, and their side, as `.block`."""
        return self._assign(*self._read(X), groups)

    def split(self, X: TableLike, y: Any = None, groups: "Column | None" = None) -> Iterator[Split]:
        """The positions of each fold's training rows and held-out rows.

        With `groups`, one label for each row, rows of one group share a fold, and so do the blocks that they
        lie in. If groups roam too far for that, each takes the fold that holds most of it, and a warning
        counts the rows that are then held out beside training rows.
        """
        reader, rows, frame, xyz = self._read(X)
        buffer = metres(self.buffer, "buffer", planar=frame.planar, zero_ok=True)
        folds = self._assign(reader, rows, frame, xyz, groups)
        everyone = PointTree.build(xyz, self.n_jobs) if buffer else None
        for one in range(self.n_splits):
            held, in_area = folds.fold == one, folds.block_fold == one
            train = ~(held | in_area)
            if everyone is not None:
                near = PointTree.build(xyz[:, rows.select(in_area)], self.n_jobs)
                train[rows.present] &= near.count_within(everyone, frame.chord(buffer), self.n_jobs) == 0
                if not train[rows.present].any():
                    raise ValueError(
                        f"buffer={self.buffer!r} leaves fold {one} no rows to train on. "
                        "Give a smaller buffer or a larger block."
                    )
            yield np.flatnonzero(train), np.flatnonzero(held)

    def _read(self, X: Any) -> tuple[LocationReader, Rows, LocalFrame, np.ndarray]:
        reader, rows = LocationReader.fit(X, self.location, self.crs)
        if len(rows) < self.get_n_splits():
            raise ValueError(
                f"n_splits={self.n_splits} needs as many rows with a location, but there are {len(rows):,}."
            )
        frame = LocalFrame.around(rows.locations)
        return reader, rows, frame, frame.space(*rows.locations.points, self.n_jobs)

    def _assign(
        self, reader: LocationReader, rows: Rows, frame: LocalFrame, xyz: np.ndarray, groups: Any
    ) -> Folds:
        rng = check_random_state(self.random_state)
        fold, group = np.empty((2, len(rows.present)), np.int64)
        if self.like is None:
            block = self._block(xyz, frame.planar)
            numbers = block_numbers(xyz, block, frame.planar)
            fold[rows.present] = self._deal(np.bincount(numbers), rng)[numbers]
        else:
            block = None
            fold[rows.present] = numbers = self._matched(xyz, reader, frame, rng)
        unplaced = len(fold) - len(rows)
        fold[~rows.present] = rng.permutation(unplaced) % self.n_splits
        group[rows.present], group[~rows.present] = numbers, numbers.max() + 1 + np.arange(unplaced)
        if groups is None:
            return Folds(fold, group, block, fold)
        groups = group_numbers(groups, len(fold))
        if groups.max() + 1 < self.n_splits:
            raise ValueError(f"n_splits={self.n_splits} needs as many groups, not {groups.max() + 1}.")
        linked = linked_blocks(group, groups)
        sizes = np.bincount(linked)
        if block and len(sizes) >= self.n_splits and sizes.max() * self.n_splits <= _FULLEST * len(fold):
            fold = self._deal(sizes, rng)[linked]
            return Folds(fold, group, block, fold)
        grouped = folds_of_groups(fold, groups, self.n_splits)
        if strays := np.count_nonzero((grouped != fold) & rows.present):
            warn(CountWarning(int(strays), _STRAYED, _HELD_OUT_NEAR))
        return Folds(grouped, group, block, np.where(rows.present, fold, grouped))

    def _block(self, xyz: np.ndarray, planar: bool) -> float:
        if self.block is None:
            return choose_block(xyz, self.n_splits, planar)
        return metres(self.block, "block", planar=planar)

    def _deal(self, sizes: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        if len(sizes) < self.n_splits:
            raise ValueError(
                f"The rows lie in {len(sizes)} {'block' if len(sizes) == 1 else 'blocks'}, too few for "
                f"{self.n_splits} folds. "
                + (
                    "There are too few distinct places to hold any out."
                    if self.block is None
                    else f"Give a block smaller than {self.block!r}, or fewer folds."
                )
            )
        return balanced_folds(sizes, self.n_splits, rng)

    def _matched(
        self, xyz: np.ndarray, reader: LocationReader, frame: LocalFrame, rng: np.random.RandomState
    ) -> np.ndarray:
        if self.block is not None or metres(self.buffer, "buffer", zero_ok=True):
            raise ValueError(
                "like= sets the distance between folds by itself. Give no block or buffer with it."
            )
        places = reader.read(self.like).locations
        if not len(places):
            raise ValueError("None of the rows of like= has a location. Give the places to predict.")
        like = frame.space(*places.points, self.n_jobs)
        return matched_folds(xyz, like, rng.permutation(xyz.shape[1]) % self.n_splits, frame, self.n_jobs)
