"""One pass over coordinates that finds gaps, placeholders and numbers out of range."""

from numpy import ndarray

from geovane._kernels.jit import kernel


@kernel()
def survey(x: ndarray, y: ndarray, most_x: float, most_y: float, present: ndarray, diagonal: ndarray) -> int:
    """Mark the points that have both coordinates, and those whose two are equal. Count those out of range."""
    outside = 0
    for i in range(len(x)):
        whole = (x[i] == x[i]) & (y[i] == y[i])
        present[i] = whole
        diagonal[i] = abs(x[i] - y[i]) < 1e-6
        outside += whole & ((abs(x[i]) > most_x) | (abs(y[i]) > most_y))
    return outside


@kernel(fastmath={"nnan", "nsz", "reassoc"})
def extent(x: ndarray, y: ndarray) -> tuple[float, float, float, float]:
    """West, south, east and north of some points, in one pass where NumPy would take four."""
    west, south, east, north = x[0], y[0], x[0], y[0]
    for i in range(len(x)):
        west, east = x[i] if x[i] < west else west, x[i] if x[i] > east else east
        south, north = y[i] if y[i] < south else south, y[i] if y[i] > north else north
    return west, south, east, north
