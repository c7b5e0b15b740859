"""Training features made as far from other training rows as the model will be used."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, check_cv

from geovane._core.catalogue import saved
from geovane._core.earth.locations import Locations
from geovane._core.errors import check_state
from geovane.validation.recognition import KeySet, row_keys, split_crowds

Splits = list[tuple[np.ndarray, np.ndarray]]


def read_splits(cv: Any, X: Any, y: Any) -> Splits | None:
    """The training rows and held-out rows of each fold that `cv=` asks for."""
    if cv is None:
        return None
    splitter = KFold(cv, shuffle=True, random_state=0) if isinstance(cv, Integral) else check_cv(cv)
    return [(np.asarray(train), np.asarray(test)) for train, test in splitter.split(X, y)]


@saved("held-out")
@dataclass(frozen=True)
class HeldOut:
    """The features that training rows got while they were held out, so that `transform` gives them again."""

    known: KeySet
    features: np.ndarray

    def __post_init__(self) -> None:
        check_state(self.features.ndim == 2 and len(self.features) == len(self.known), "held-out features")

    @classmethod
    def replace(
        cls,
        features: np.ndarray,
        locations: Locations,
        columns: np.ndarray,
        splits: Splits,
        used: np.ndarray,
        encode: Callable[[np.ndarray, np.ndarray], np.ndarray],
    ) -> "HeldOut":
        """Overwrite each held-out row's features with `encode(train, test)`.

        The splits count all of the input's rows, and the other arguments only those that `used` marks.
        """
        positions = np.cumsum(used) - 1
        for split in splits:
            train, test = (positions[rows[used[rows]]] for rows in split)
            if len(train) and len(test):
                features[test] = encode(train, test)
        keys = row_keys(locations, columns)
        known, _ = split_crowds(keys)
        at = known.positions(keys)
        first = np.flatnonzero(at >= 0)[np.unique(at[at >= 0], return_index=True)[1]]
        held_out = cls(known, features[first])
        held_out.restore(features, locations, columns)
        return held_out

    def restore(self, features: np.ndarray, locations: Locations, columns: np.ndarray) -> None:
        """Overwrite the features of any training rows."""
        at = self.known.recognise(locations, columns)
        features[at >= 0] = self.features[at[at >= 0]]
