"""Geohash and S2 cell numbers, and their spelling."""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.jit import inline, kernel

# For each of a Hilbert curve's four orientations, the quadrants (2i + j) in the order that it visits them,
# and for each visit, how the orientation changes.
HILBERT_QUADRANTS = np.array([[0, 1, 3, 2], [0, 2, 3, 1], [3, 2, 0, 1], [3, 1, 0, 2]])
HILBERT_TURNS = np.array([1, 0, 0, 3])


def _hilbert_steps() -> ndarray:
    """Five levels at a time: from an orientation and five bits each of i and j, to a place and a new one."""
    orientation, i, j = np.indices((4, 32, 32))
    position, visits = np.zeros_like(i), np.argsort(HILBERT_QUADRANTS, axis=1)
    for bit in range(4, -1, -1):
        visit = visits[orientation, (i >> bit & 1) * 2 + (j >> bit & 1)]
        position, orientation = position * 4 + visit, orientation ^ HILBERT_TURNS[visit]
    return (position * 4 + orientation).astype(np.int16)


_HILBERT_STEPS = _hilbert_steps()


@inline
def _spread(fraction: float) -> np.int64:
    """The first 30 halvings of -1 to 1, on every other bit."""
    bits = np.int64(np.int32(min(max(np.floor(fraction * 2**29) + 2**29, 0.0), 2.0**30 - 1)))
    bits = (bits | bits << 16) & 0x0000FFFF0000FFFF
    bits = (bits | bits << 8) & 0x00FF00FF00FF00FF
    bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F
    bits = (bits | bits << 2) & 0x3333333333333333
    return (bits | bits << 1) & 0x5555555555555555


@kernel()
def geohash_ids(lon: ndarray, lat: ndarray, level: int, ids: ndarray) -> None:
    for i in range(len(ids)):
        ids[i] = (_spread(lon[i] / 180) << 1 | _spread(lat[i] / 90)) >> (60 - 5 * level)


@inline
def _s2_index(u: float) -> int:
    half = 0.5 * math.sqrt(1 + 3 * abs(u))
    return min(max(int((half if u >= 0 else 1 - half) * 2**30), 0), 2**30 - 1)


@kernel()
def s2_ids(lon: ndarray, lat: ndarray, level: int, ids: ndarray) -> None:
    """A cell's face, then its position along the curve: S2's own id without the marker bit after them."""
    for row in range(len(ids)):
        # libm's last digit decides the face at 45°, so this can't use the faster sincos_degrees.
        across, up = math.radians(lon[row]), math.radians(lat[row])
        x, y, z = math.cos(up) * math.cos(across), math.cos(up) * math.sin(across), math.sin(up)
        if abs(x) > abs(y) and abs(x) > abs(z):
            face, u, v = (0, y / x, z / x) if x > 0 else (3, z / x, y / x)
        elif abs(y) > abs(z):
            face, u, v = (1, -x / y, z / y) if y > 0 else (4, z / y, -x / y)
        else:
            face, u, v = (2, -x / z, -y / z) if z > 0 else (5, -y / z, -x / z)
        i, j, cell, orientation = _s2_index(u), _s2_index(v), face, face & 1
        for shift in range(25, -1, -5):
            step = _HILBERT_STEPS[orientation, i >> shift & 31, j >> shift & 31]
            cell, orientation = cell << 10 | step >> 2, step & 3
        ids[row] = cell >> (60 - 2 * level)


@kernel()
def spell(numbers: ndarray, bits: int, width: int, alphabet: ndarray, letters: ndarray) -> None:
    """Write each number's last `width` digits, of `bits` bits each, to its row of `letters`."""
    mask, last = (1 << bits) - 1, np.uint64(width - 1)
    for i in range(len(numbers)):
        number, row = numbers[i], letters[i]
        for place in range(width):
            row[last - np.uint64(place)] = alphabet[np.uint64(number & mask)]
            number >>= bits


@kernel()
def spell_views(numbers: ndarray, bits: int, width: int, pairs: ndarray, views: ndarray) -> None:
    """The same as Arrow's string views, each eight uint16: the length in two, up to 12 letters, then zeros.

    `pairs` holds the two letters of every pair of digits.
    """
    mask, count, odd = (1 << 2 * bits) - 1, (width + 1) // 2, width % 2
    for i in range(len(numbers)):
        number, view = numbers[i] << bits * odd, views[i]
        view[0] = width
        for place in range(1, 8):
            view[place] = 0
        for place in range(count):
            view[np.uint64(1 + count - place)] = pairs[np.uint64(number & mask)]
            number >>= 2 * bits
        if odd:
            view[np.uint64(1 + count)] &= 0xFF
