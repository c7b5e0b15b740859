"""What a row's nearest other observations hold."""

import numpy as np
from numpy import ndarray

from geovane._kernels.earth import arc_of_chord
from geovane._kernels.jit import kernel


@kernel()
def neighbour_features(
    chords: ndarray,
    found: ndarray,
    itself: ndarray,
    own: ndarray,
    names: ndarray,
    fitted: ndarray,
    planar: bool,
    out: ndarray,
) -> None:
    """Distances, then each column's mean and the row's difference from it.

    Each row has found one neighbour too many. It loses the one whose name is `itself`, or else the last.
    """
    k, width = found.shape[1] - 1, own.shape[1]
    sums, counts, bases = np.empty(width), np.empty(width), np.empty(width)
    for q in range(len(found)):
        skipped = k
        for j in range(k if itself[q] >= 0 else 0):
            if found[q, j] >= 0 and names[found[q, j]] == itself[q]:
                skipped = j
                break
        for c in range(width):
            sums[c] = counts[c] = 0
        for j in range(k):
            other, chord = found[q, j + (j >= skipped)], np.float64(chords[q, j + (j >= skipped)])
            out[q, j] = np.nan if other < 0 else chord if planar else arc_of_chord(chord)
            for c in range(width if other >= 0 else 0):
                if fitted[other, c] == fitted[other, c]:
                    # Equal values must give exactly their own mean: a scaler would blow rounding errors up.
                    bases[c] = bases[c] if counts[c] else fitted[other, c]
                    sums[c] += fitted[other, c] - bases[c]
                    counts[c] += 1
        for c in range(width):
            mean = bases[c] + sums[c] / counts[c]
            out[q, k + 2 * c], out[q, k + 2 * c + 1] = mean, own[q, c] - mean
