"""Fitted points, with an index that is rebuilt instead of stored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import check_state


@saved("point-cloud")
@dataclass(frozen=True)
class PointCloud:
    """Points in a frame's space, as a (3, n) array."""

    frame: LocalFrame
    xyz: np.ndarray

    def __post_init__(self) -> None:
        shaped = self.xyz.ndim == 2 and len(self.xyz) == 3 and self.xyz.dtype == np.float64
        check_state(
            shaped and np.abs([self.xyz.min(initial=0), self.xyz.max(initial=0)]).max() < 1e16, "points"
        )

    def __len__(self) -> int:
        return self.xyz.shape[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return PointCloud, (self.frame, self.xyz)

    def tree(self, n_jobs: int | None) -> PointTree:
        if "_tree" not in vars(self):
            vars(self)["_tree"] = PointTree.build(self.xyz, n_jobs)
        return vars(self)["_tree"]
