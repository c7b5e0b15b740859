"""Integer keys of places and values: making them, finding repeats, and dealing them to folds."""

import numpy as np
from numpy import ndarray

from geovane._kernels.jit import inline, kernel

ROW = 2**30  # A place's key is its square's row times this, plus its column.
NOWHERE = -1
# No round coordinate lies near the edge of a square that starts here.
OFFSET = 0.3819660112501051

Grid = tuple[float, float, float, bool]  # The origin's x and y, squares to a unit, and whether it is planar.


@inline
def mix(number: int) -> np.int64:
    """SplitMix64's finaliser: each bit of the result depends on every bit of the number."""
    bits = np.uint64(number) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ bits >> np.uint64(31))


@inline
def on_grid(x: float, y: float, grid: Grid) -> tuple[float, float]:
    """A point's column and row, with their fractions."""
    x0, y0, scale, planar = grid
    x = x if planar else 0.0 if abs(y) >= 90 else -180.0 if x == 180 else x
    column, row = (x - x0) * scale + OFFSET, (y - y0) * scale + OFFSET
    return min(max(column, 0.0), ROW - 1.0), min(max(row, 0.0), ROW - 1.0)


@kernel()
def place_keys(x: ndarray, y: ndarray, grid: Grid, keys: ndarray) -> None:
    for i in range(len(keys)):
        column, row = on_grid(x[i], y[i], grid)
        keys[i] = np.int64(np.int32(row)) * ROW + np.int32(column)


@kernel()
def stir(keys: ndarray, values: ndarray, out: ndarray) -> None:
    """A key for each pair of a key and a value."""
    for i in range(len(keys)):
        out[i] = mix(mix(keys[i]) ^ values[i])


@kernel()
def may_repeat(keys: ndarray, marks: ndarray, rows: ndarray) -> int:
    """List the positions of the keys whose hashes collide, and count them.

    `marks` holds two bits for each hash, for once and twice. Unlike a hash table it stays in the cache.
    """
    mask, count = len(marks) - 1, 0
    for key in keys:
        hashed = mix(key)
        word, once = np.uint64(hashed >> 5 & mask), 1 << 2 * (hashed & 31)
        marks[word] |= once | (marks[word] & once) << 1
    for i in range(len(keys)):
        hashed = mix(keys[i])
        rows[np.uint64(count)] = i
        count += marks[np.uint64(hashed >> 5 & mask)] >> 2 * (hashed & 31) + 1 & 1
    return count


@kernel()
def first_of(keys: ndarray, rows: ndarray, slots: ndarray, first: ndarray) -> None:
    """For some rows, the first with the same key. `slots` is a hash table of zeros, with 2**k of them."""
    mask = len(slots) - 1
    for i in rows:
        slot = mix(keys[i]) >> 32 & mask
        while slots[slot] and keys[slots[slot] - 1] != keys[i]:
            slot = (slot + 1) & mask
        if not slots[slot]:
            slots[slot] = i + 1
        first[i] = slots[slot] - 1


@inline
def _leader(leaders: ndarray, item: int) -> int:
    while leaders[item] != item:
        leaders[item] = leaders[leaders[item]]
        item = leaders[item]
    return item


@kernel()
def join_linked(links: ndarray, leaders: ndarray) -> None:
    """Union-find: give each item the first of those that any chain links it to. A link of -1 is none."""
    for item in range(len(links)):
        for other in links[item]:
            if other >= 0:
                a, b = _leader(leaders, item), _leader(leaders, other)
                leaders[max(a, b)] = min(a, b)
    for item in range(len(links)):
        leaders[item] = leaders[leaders[item]]


@kernel()
def deal(keys: ndarray, places: ndarray, originals: ndarray, n_folds: int, folds: ndarray) -> None:
    """A fold for each row, as good as random, from its place and how many observations came before it there.

    `places` and `originals` hold the first row of each row's place and observation. Squares share their
    folds in blocks of 16 by 16, so places under two metres apart tend to be held out together.
    """
    earlier = np.zeros(len(keys), np.int32)
    for i in range(len(keys)):
        if originals[i] < i:
            folds[i] = folds[originals[i]]
            continue
        block = keys[i] | 15 * ROW | 15
        if places[i] < i:
            earlier[places[i]] += 1
            block = mix(block) + earlier[places[i]]
        folds[i] = (mix(block) & 0xFFFFFFFF) * n_folds >> 32


@kernel()
def in_sample(keys: ndarray, shift: int, share: float, busy: ndarray, chosen: ndarray) -> None:
    """Choose a random share of the blocks that are 2**shift squares wide, and those of `busy` places."""
    fill, limit = ((1 << shift) - 1) * (ROW + 1), share * 2.0**31
    for i in range(len(keys)):
        chosen[i] = (keys[i] != NOWHERE) & ((mix(keys[i] | fill) >> 32 & 0x7FFFFFFF) < limit)
    for place in busy:
        for i in range(len(keys)):
            chosen[i] |= keys[i] | fill == place | fill
