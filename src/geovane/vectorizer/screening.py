"""Leaving out what the training rows show to be noise, since trees that are offered noise split on it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from geovane._core.arrays import sample
from geovane.validation.training import Training
from geovane.vectorizer.measures import Coordinates, Encoding
from geovane.vectorizer.neighbourhood import ESTIMATES, Kriged, Neighbours
from geovane.vectorizer.part import Part, Reading, Settled, varies
from geovane.vectorizer.targets import Effects, Trend, averaged

_SAMPLE = 20_000
# The share of the trend's squared error that a place must explain, for trees to gain by further views of it.
_FOR_AXES, _FOR_DEPARTURES = 0.01, 0.25
_RELATED = 0.1  # The correlation that a neighbours' mean needs with what the trend leaves.
_CLEARLY = 3.0  # Standard errors.
_SELECTION_ROWS, _ROWS_PER_COLUMN = 2500, 10
_FEWEST_ROWS = 100  # Fewer can't show that anything is noise.


def screened(settled: list[Settled], training: Training, reading: Reading) -> list[Settled]:
    """The parts without their columns of noise."""
    settled = [
        _keeping(part, columns, list(map(varies, columns))) if isinstance(part, Effects) else (part, columns)
        for part, columns in settled
    ]
    trend = next(part for part, _ in settled if isinstance(part, Trend))
    for kriged, block in [pair for pair in settled if isinstance(pair[0], Kriged)]:
        assert isinstance(kriged, Kriged) and training.target
        rows = np.flatnonzero(training.lends & reading.places[kriged.place].present)
        rows = rows[sample(len(rows), _SAMPLE)]
        if len(rows) < _FEWEST_ROWS or not trend.endings:
            continue
        left = trend.residuals(training, reading, rows)
        targets = averaged(replace(training.target, values=training.target.values[rows]))
        explained = _explained(kriged, block[:, rows], targets, left)
        for at, (part, columns) in enumerate(settled):
            if part.place == kriged.place:
                settled[at] = _screen(part, columns, rows, left, explained)
    return settled


def strongest_of_layers(settled: list[Settled], training: Training, most: int) -> list[Settled]:
    """The parts with at most so many columns from vector layers, by forward selection on their ranks."""
    wide = [
        at
        for at, (part, _) in enumerate(settled)
        if isinstance(part, Encoding) and hasattr(part.encoder, "layer")
    ]
    sizes = [len(settled[at][1]) for at in wide]
    if sum(sizes) <= most or not training.target:
        return settled
    rows = np.flatnonzero(training.lends)[sample(int(training.lends.sum()), _SELECTION_ROWS)]
    left = averaged(replace(training.target, values=training.target.values[rows]))
    left = left - left.mean(axis=0) if left.size else np.linspace(-1, 1, len(rows))[:, None]
    ranks = np.vstack([pd.DataFrame(settled[at][1][:, rows].T).rank().to_numpy(np.float32).T for at in wide])
    ranks -= ranks.mean(axis=1, keepdims=True)
    # The floor keeps a column that is nearly constant, or nearly explained, from fitting a few rows' noise.
    floor, kept = 0.05 * len(rows) ** 3 / 12, np.zeros(len(ranks), bool)
    matches, squares = ranks @ left.astype(np.float32), np.einsum("ij,ij->i", ranks, ranks)
    basis = np.empty((0, len(rows)), np.float32)
    for _ in range(min(most, max(len(rows) // _ROWS_PER_COLUMN, 1))):
        best = np.argmax(np.where(kept, -1, (matches**2).sum(axis=1) / (squares + floor)))
        new = ranks[best] - (basis @ ranks[best]) @ basis
        new /= max(np.linalg.norm(new), 1e-9)
        shares, basis, kept[best] = ranks @ new, np.vstack([basis, new]), True
        matches, squares = matches - np.outer(shares, new @ left), np.maximum(squares - shares**2, 0)
    chosen = dict(zip(wide, np.split(kept, np.cumsum(sizes)[:-1]), strict=True))
    return [_keeping(*pair, chosen[at].tolist()) if at in chosen else pair for at, pair in enumerate(settled)]


def _explained(kriged: Kriged, columns: np.ndarray, targets: np.ndarray, left: np.ndarray) -> float:
    """The share of what the other columns leave of some targets that kriging's columns explain."""
    estimates = columns[[name.startswith(ESTIMATES) for name in kriged.taken]].T[:, -targets.shape[1] :]
    return float(1 - ((targets - estimates) ** 2).sum() / max((left**2).sum(), 1e-300))


def _screen(part: Part, columns: np.ndarray, rows: np.ndarray, left: np.ndarray, explained: float) -> Settled:
    if isinstance(part, Coordinates):
        return _keeping(part, columns, [explained > _FOR_AXES or "axis" not in name for name in part.taken])
    if isinstance(part, Neighbours):
        kept = [
            not name.startswith("neighbor_mean") or _is_related(column[rows], left)
            for name, column in zip(part.taken, columns, strict=True)
        ]
        return _keeping(part, columns, kept)
    if isinstance(part, Kriged) and explained < _FOR_DEPARTURES:
        # They stay, as zeros, like the place's effect itself where kriging finds none.
        limits, noise = part.limits.copy(), [part.is_bounded(name) for name in part.taken]
        limits[noise] = columns[noise] = 0
        return replace(part, limits=limits), columns
    return part, columns


def _is_related(column: np.ndarray, left: np.ndarray) -> bool:
    column, left = column - column.mean(dtype=np.float64), left - left.mean(axis=0)
    scale = np.sqrt((column**2).sum() * (left**2).sum(axis=0))
    least = max(_RELATED, _CLEARLY / np.sqrt(len(column)))
    return bool((np.abs(column @ left) > least * scale).any())


def _keeping(part: Part, columns: np.ndarray, kept: list[bool]) -> Settled:
    if all(kept):
        return part, columns
    taken = tuple(name for name, keep in zip(part.taken, kept, strict=True) if keep)
    return replace(part, taken=taken, limits=part.limits[kept]), columns[kept]
