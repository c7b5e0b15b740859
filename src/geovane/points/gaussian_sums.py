"""Gaussian densities within 0.1%, in a time that grows with the rows and not with their square."""

from dataclasses import replace

import numpy as np

from geovane._core.earth.point_tree import PointTree
from geovane._core.threads import map_ranges
from geovane._kernels.tree_blobs import BLOB_PARTS, BLOB_TERMS, add_blobs, prune

_EXACT_UP_TO = 4000  # Points, which take a few milliseconds however they lie.
_MOST_ERROR = 4e-4  # Estimated, as a share of a sum. Sums with more, as beside a town, are taken exactly.


def gaussian_sums(tree: PointTree, queries: PointTree, sigma: float, n_jobs: int | None) -> np.ndarray:
    """As `PointTree.gaussian_sum`, with blobs in place of the points where those are dense."""
    if len(tree) <= _EXACT_UP_TO or not len(queries) or (summary := _summary(tree, sigma)) is None:
        return tree.gaussian_sum(queries, sigma, n_jobs)
    (pruned, blobs), in_order = summary, np.zeros((2, len(queries)))

    def work(start: int, stop: int) -> None:
        groups = queries.spans[start:stop], queries.boxes[start:stop]
        add_blobs((pruned.spans, pruned.boxes, blobs), queries.xyz, *groups, sigma, in_order)

    map_ranges(work, len(queries.spans), n_jobs, grain=50)
    sums = pruned.gaussian_sum(queries, sigma, n_jobs)
    sums[queries.rows] += in_order[0] / BLOB_PARTS
    # A row's own weight of 1 is taken off later, so it can't help to hide an error.
    unsure = np.sqrt(in_order[1]) / BLOB_PARTS > _MOST_ERROR * np.maximum(sums[queries.rows] - 1, 0)
    if unsure.any():
        sums[queries.rows[unsure]] = tree.gaussian_sum(queries.xyz[:, unsure], sigma, n_jobs)
    return sums


def _summary(tree: PointTree, sigma: float) -> tuple[PointTree, np.ndarray] | None:
    """The tree without the points of its blobs, and those; if it has any. It is kept for the next call."""
    known = vars(tree).setdefault("_summaries", {})
    if sigma not in known:
        spans, blobs = tree.spans.copy(), np.zeros((len(tree.spans), BLOB_TERMS))
        prune(tree.xyz, spans, tree.boxes, sigma, blobs)
        known[sigma] = (replace(tree, spans=spans), blobs) if blobs[:, 0].any() else None
    return known[sigma]
