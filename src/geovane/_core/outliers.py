"""Limits beyond which an amount is more likely mistyped than true."""

import numpy as np

from geovane._core.arrays import sample

Fences = tuple[float, float]
NO_FENCES = -np.inf, np.inf
FENCE_SAMPLE = 20_000


def fences(amounts: np.ndarray) -> Fences:
    """Winsorising limits that leave a long tail alone, but not a value typed a thousand times too large.

    They lie beyond the middle 99% of the amounts by twice its width.
    """
    ordered = np.sort(amounts[sample(len(amounts), FENCE_SAMPLE)])
    tail = 1 + len(ordered) // 200
    if len(ordered) < 20 or not (width := ordered[~tail] - ordered[tail]) > 0:
        return NO_FENCES
    return float(ordered[tail] - 2 * width), float(ordered[~tail] + 2 * width)
