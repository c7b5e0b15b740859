"""Sums and weighted means of the values of objects that lie partly in a window.

A value's tally is its sum, the dimension of the objects in its mean, their weight, and their weighted sum.
Square metres, metres and points can't be weighed against each other, so the highest dimension decides.
"""

import numpy as np
from numpy import ndarray

from geovane._kernels.jit import kernel

VALUE_TALLY_WIDTH = 4


@kernel(_nrt=False, forceinline=True)
def add_values(tallies: ndarray, values: ndarray, portion: float, dimension: int, weight: float) -> None:
    """Add an object of which a `portion` is in the window, and a `weight` in its `dimension`."""
    for k in range(len(values)):
        if values[k] == values[k]:
            tallies[k, 0] += portion * values[k]
            if weight > 0 and dimension >= tallies[k, 1]:
                if dimension > tallies[k, 1]:
                    tallies[k, 1], tallies[k, 2], tallies[k, 3] = dimension, 0.0, 0.0
                tallies[k, 2] += weight
                tallies[k, 3] += weight * values[k]


@kernel(_nrt=False, forceinline=True)
def write_values(tallies: ndarray, out: ndarray) -> None:
    """Write each value's sum and mean, and clear its tally."""
    for k in range(len(tallies)):
        out[2 * k], out[2 * k + 1] = tallies[k, 0], tallies[k, 3] / tallies[k, 2] if tallies[k, 2] else np.nan
        tallies[k, 0] = tallies[k, 1] = tallies[k, 2] = tallies[k, 3] = 0.0
