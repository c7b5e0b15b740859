"""Cross-fitted statistics of the cells of one level, and of their ancestors."""

from dataclasses import dataclass

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.earth.cells import cell_system
from geovane._core.errors import check_state
from geovane._core.key_set import KeySet
from geovane._kernels.cell_stats import medians_without
from geovane.points.cell_sums import CellSums
from geovane.points.shrinkage import fixed_shrinkage, learned_shrinkage
from geovane.validation.viewpoint import Viewpoint
from geovane.validation.visible import other_folds

# For medians: each row's target, weight, fold, and position among the finest cells.
Samples = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@saved("cell-table")
@dataclass(frozen=True)
class CellTable:
    """`values[cell, fold]` holds the features made without that fold, and `values[cell, -1]` those from all.

    Its rows follow `cells`, from the finest level up. The last stands for the whole Earth.
    """

    system: str
    level: int
    cells: tuple[KeySet, ...]
    values: np.ndarray
    count_column: int | None

    def __post_init__(self) -> None:
        rows = sum(map(len, self.cells)) + 1
        check_state(self.values.ndim == 3 and len(self.values) == rows, "a table of cells")

    @classmethod
    def of(
        cls,
        system: str,
        level: int,
        sums: CellSums,
        stats: list[str],
        smooth: float | None,
        samples: Samples | None = None,
    ) -> "CellTable":
        """The table of some sums. With `smooth=None`, the shrinkage is learned from them."""
        chain, links = ancestry(system, level, sums)
        shrinkage = learned_shrinkage(chain, links) if smooth is None else fixed_shrinkage(chain, smooth)
        means, weights = [step.means for step in shrinkage], [step.weights for step in shrinkage]
        counts = [other_folds(step.counts) for step in chain]
        held = [np.sign(count) for count in counts]
        blocks = []
        for stat in stats:
            if stat == "mean":
                blocks.append(_pass_down(means, weights, links))
            elif stat == "median":
                assert samples is not None
                blocks.append(_pass_down(_medians(samples, counts, links), weights, links))
            elif stat == "min":
                blocks.append(_pass_down([other_folds(s.least, np.minimum) for s in chain], held, links))
            elif stat == "max":
                blocks.append(_pass_down([other_folds(s.most, np.maximum) for s in chain], held, links))
            else:
                blocks.append(np.zeros((sum(map(len, counts)), counts[0].shape[1], 1), np.float32))
                blocks[-1][: len(counts[0])] = sums.rows.sum(axis=1)[:, None, None]
        widths = np.cumsum([block.shape[2] for block in blocks])
        count_column = int(widths[stats.index("count")]) - 1 if "count" in stats else None
        cells = tuple(KeySet(step.cells) for step in chain[:-1])
        return cls(system, level, cells, np.concatenate(blocks, axis=2), count_column)

    def positions(self, ids: np.ndarray) -> np.ndarray:
        return nearest_ancestors(self.system, self.level, self.cells, ids)

    def features(self, positions: np.ndarray, view: Viewpoint) -> np.ndarray:
        check_state(view.n_folds + 1 == self.values.shape[1], "a table of cells")
        _, columns, width = self.values.shape
        features = self.values.reshape(-1, width).take(positions * columns + view.fold, axis=0)
        if self.count_column is not None:
            counts = features[:, self.count_column]
            np.maximum(counts - (view.observation >= 0), 0, out=counts)
        return features


def nearest_ancestors(system_name: str, level: int, steps: tuple[KeySet, ...], ids: np.ndarray) -> np.ndarray:
    """Each cell's position among all steps' cells or, if it has no training row, its nearest ancestor's."""
    system, first = cell_system(system_name), 0
    positions, lost = np.full(len(ids), sum(map(len, steps))), np.arange(len(ids))
    for step, cells in enumerate(steps):
        at = cells.positions(ids)
        found = at >= 0
        positions[lost[found]] = first + at[found]
        if found.all():
            break
        lost, ids = lost[~found], system.parents(ids[~found], level - step)
        first += len(cells)
    return positions


def ancestry(system: str, level: int, sums: CellSums) -> tuple[list[CellSums], list[np.ndarray]]:
    """The chain and links of `shrinkage`."""
    cells, chain, links = cell_system(system), [sums], []
    for step in range(level, cells.levels[0] - 1, -1):
        ids = chain[-1].cells
        parents, link = chain[-1].gather(cells.parents(ids, step) if step > cells.levels[0] else 0 * ids)
        chain.append(parents)
        links.append(link)
    return chain, links


def _pass_down(own: list[np.ndarray], weights: list[np.ndarray], links: list[np.ndarray]) -> np.ndarray:
    """Each cell's own value blended with its parent's blend. NaN only where no other fold has any row."""
    own = [np.atleast_3d(values) for values in own]
    above = np.where(weights[-1][..., None] > 0, own[-1], np.nan)
    blends = [above.astype(np.float32)]
    for values, weight, link in zip(own[-2::-1], weights[-2::-1], links[::-1], strict=True):
        share = weight[..., None]
        above = share * np.where(share > 0, values, 0) + (1 - share) * above[link]
        blends.append(above.astype(np.float32))
    return np.concatenate(blends[::-1])


def _medians(samples: Samples, counts: list[np.ndarray], links: list[np.ndarray]) -> list[np.ndarray]:
    order = np.argsort(samples[0])
    values, weights, folds, cells = (part[order] for part in samples)
    medians = [np.zeros(count.shape) for count in counts]
    for step, count in enumerate(counts):
        cells = links[step - 1][cells] if step else cells
        medians_without(cells, folds, values, weights, count, medians[step])
    return medians
