"""A sorted set of integers, to look others up in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.catalogue import saved
from geovane._core.errors import check_state


@saved("key-set")
@dataclass(frozen=True)
class KeySet:
    """Distinct keys, in order."""

    keys: np.ndarray

    def __post_init__(self) -> None:
        listed = self.keys.ndim == 1 and self.keys.dtype == np.int64
        check_state(listed and (self.keys[1:] > self.keys[:-1]).all(), "a set of keys")

    def __len__(self) -> int:
        return len(self.keys)

    def __reduce__(self) -> tuple[Any, ...]:
        return KeySet, (self.keys,)

    def positions(self, keys: np.ndarray) -> np.ndarray:
        """Where each key is in the set, or -1."""
        if not len(self):
            return np.full(len(keys), -1)
        if len(keys) > 2_000 + len(self) // 20:
            return self._index.get_indexer(keys)
        at = np.minimum(np.searchsorted(self.keys, keys), len(self) - 1)
        return np.where(self.keys[at] == keys, at, -1)

    @cached_property
    def _index(self) -> pd.Index:
        index = pd.Index(self.keys, copy=False)
        # pandas fills its hash table on first use, which isn't safe once threads share it.
        index.get_indexer(self.keys[:1])
        return index
