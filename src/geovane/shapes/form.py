"""A shape's form, apart from its place."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.earth.outlines import Outlines
from geovane._core.errors import as_list, check_choice
from geovane._core.inputs.reader import Rows
from geovane._kernels.pose import align
from geovane.layers.chunks import map_outlines
from geovane.shapes.space import on_own_maps


@saved("shape-form")
@dataclass(frozen=True)
class Form:
    """Moves each shape into the square from −1 to 1."""

    rotate: bool
    unit: float | None  # The length that becomes 1, or None for each shape to fill the square.

    @classmethod
    def fit(cls, normalize: Any, rows: Rows, n_jobs: int | None) -> "Form | None":
        """What `normalize=` asks for. Where sizes are kept, the largest fitted shape fills the square."""
        names = as_list(() if normalize is None else normalize)
        for name in names:
            check_choice(name, "normalize", ("position", "size", "rotation"))
        if not names:
            return None
        form = cls("rotation" in names, None)
        if "size" in names:
            return form

        def largest(outlines: Outlines, _: slice) -> float:
            return float(form._centred(outlines, rows.locations.crs)[1].max())

        return replace(form, unit=max(map_outlines(largest, rows, n_jobs)) or 1.0)

    def apply(self, outlines: Outlines, crs: str) -> Outlines:
        """The outlines, which are in `crs`, as drawings in the square."""
        centred, halves = self._centred(outlines, crs)
        units = self.unit or np.repeat(np.where(halves > 0, halves, 1), _sizes(centred))[:, None]
        return replace(centred, xy=centred.xy / units)

    def _centred(self, outlines: Outlines, crs: str) -> tuple[Outlines, np.ndarray]:
        """Each shape around the middle of its box, in metres, and half that box's longer side."""
        moved, _, _ = on_own_maps(outlines, crs)
        sizes = _sizes(moved)
        if self.rotate:
            align(moved.xy, moved.path_starts, moved.row_starts, int(sizes.max()))
        low, high = np.hsplit(moved.bounds(), 2)
        centred = replace(moved, xy=moved.xy - np.repeat((low + high) / 2, sizes, axis=0))
        return centred, (high - low).max(axis=1) / 2


def _sizes(outlines: Outlines) -> np.ndarray:
    return np.diff(outlines.path_starts[outlines.row_starts])
