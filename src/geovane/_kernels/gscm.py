"""The distances and azimuths of each class's objects around a place."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy import ndarray

from geovane._kernels.jit import inline
from geovane._kernels.layer_nearest import objects_at
from geovane._kernels.layer_search import Scene, Scratch, bare, ground, step
from geovane._kernels.pixels import ONE_BIT, intrinsic, lowest_bit

# A tally sums 1, distance and the two terms of the mean azimuth. Then it has the least and the greatest
# distance and azimuth, the greatest negated so that every extreme is a least.
EASTS, NORTHS = 2, 3
EMPTY_TALLY = np.array([0, 0, 0, 0, np.inf, np.inf, np.inf, np.inf])


f32 = np.float32
# Degrees for each power of t in 2·atan(t), from the highest. At t = tan 22.5°, the next term is 2e-6.
_SERIES = tuple(f32((-1) ** k * 360 / math.pi / (2 * k + 1)) for k in range(7, -1, -1))


@inline
def _azimuth(east: Any, north: Any) -> Any:
    """A float32 unit vector's degrees from north. Unlike atan2, a loop over this vectorises."""
    across, along = abs(east), abs(north)
    t = (across if across < along else along) / ((along if across < along else across) + f32(1))
    angle = f32(0)
    for term in _SERIES:
        angle = angle * (t * t) + term
    angle = angle * t if across < along else f32(90) - angle * t
    angle = f32(180) - angle if north < f32(0) else angle
    angle = f32(360) - angle if east < f32(0) else angle
    # Due north must not turn into 360 by a rounding error.
    return f32(0) if angle > f32(359.9999) else angle


@bare
def _to_polar(east: ndarray, north: ndarray, distance: ndarray, polar: ndarray, circular: bool) -> None:
    """Fill in distances, and in `polar` the azimuths (NaN at no distance) and their mean's two terms."""
    azimuth, first_term, second_term = polar[0], polar[1], polar[2]
    for k in range(len(east)):
        distance[k] = math.sqrt(east[k] * east[k] + north[k] * north[k])
        inverse = 1 / distance[k]
        first_term[k], second_term[k] = east[k] * inverse, north[k] * inverse
    # A loop of float32 alone does twice as many at a time.
    for k in range(len(east)):
        x, y = first_term[k], second_term[k]
        azimuth[k] = angle = _azimuth(x, y)
        first_term[k] = (x if circular else angle) if x == x else f32(0)
        second_term[k] = (y if circular else f32(1)) if x == x else f32(0)


@intrinsic
def _merge(context: Any, tallies: Any, at: Any, values: Any) -> Any:
    """Add the first four of eight values to `tallies[at]`, and lower the other four to theirs, ignoring NaN.

    This is the inner loop, and Numba doesn't see that two vector operations can do it.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        four = ir.VectorType(ir.DoubleType(), 4)
        array = context.make_array(tallies)(context, builder, args[0])
        first = builder.mul(context.cast(builder, args[1], at, types.int64), ir.IntType(64)(2))
        for half in range(2):
            new = four(ir.Undefined)
            for lane in range(4):
                value = builder.extract_value(args[2], 4 * half + lane)
                new = builder.insert_element(new, value, ir.IntType(32)(lane))
            position = builder.add(first, first.type(half))
            address = builder.gep(builder.bitcast(array.data, four.as_pointer()), [position])
            old = builder.load(address, align=8)
            lower = builder.select(builder.fcmp_ordered("<", new, old), new, old)
            builder.store(lower if half else builder.fadd(old, new), address, align=8)

    return types.void(tallies, at, types.UniTuple(types.float64, 8)), generate


@step
def _take(tallies: ndarray, at: int) -> tuple[float, ...]:
    """A tally's values, which leaves it empty."""
    t = tallies[at]
    values = t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7]
    for column in range(8):
        t[column] = EMPTY_TALLY[column]
    return values


@step
def _mark(marks: ndarray, at: int) -> None:
    marks[np.uint64(at >> 6)] |= ONE_BIT << np.uint64(at & 63)


@step
def _list_marked(marks: ndarray, listed: ndarray) -> int:
    """List the positions of the set bits, clear them, and return their number."""
    count = 0
    for word in range(len(marks)):
        bits, marks[word] = marks[word], 0
        while bits:
            listed[np.uint64(count)] = 64 * word + np.int64(lowest_bit(bits))
            count, bits = count + 1, bits & (bits - ONE_BIT)
    return count


@bare
def _write(
    by_class: ndarray, present: ndarray, circular: bool, vectors: ndarray, polar: ndarray, out: ndarray
) -> None:
    east, north, lengths, directions = vectors[0, : len(present)], vectors[1], vectors[2], polar[0]
    for k in range(len(present)):
        east[k], north[k] = by_class[present[k], EASTS], by_class[present[k], NORTHS]
    _to_polar(east, north, lengths, polar, circular)
    for column in range(len(out)):
        out[column] = np.nan
    for k in range(len(present)):
        count, distances, easts, norths, nearest, farthest, first, last = _take(by_class, present[k])
        at = 6 * np.int64(present[k])
        out[at], out[at + 1], out[at + 2] = nearest, distances / count, -farthest
        if first < np.inf:
            # Directions that cancel out have no mean.
            direction = directions[k] if lengths[k] > 1e-6 * count else np.nan
            out[at + 3], out[at + 4], out[at + 5] = first, direction if circular else easts / norths, -last


@bare
def configuration(
    scene: Scene,
    membership: tuple[ndarray, ndarray, ndarray],
    places: tuple[ndarray, ndarray, ndarray, ndarray],
    radius: float,
    circular: bool,
    work: Scratch,
    room: tuple[ndarray, ...],
    out: ndarray,
) -> None:
    """Write six statistics for each class into the rows of `out` that `places` lists.

    Objects are tallied by kind, which is their set of classes, so each is handled once however many it has.
    """
    kinds, kind_starts, kind_classes = membership
    x, y, own, rows = places
    vectors, polar, listed, marks, by_kind, by_class = room
    distance = vectors[0]
    for i in rows:
        work.own[0] = own[i]
        count = objects_at(scene, x[i], y[i], radius, work)
        _to_polar(work.east[:count], work.north[:count], distance, polar, circular)
        if radius > 5000:  # Nearer than this, the plane is right to a millimetre.
            for k in range(count):
                distance[k] = ground(scene, distance[k])
        for k in range(count):
            kind, length, angle = kinds[work.found[k]], distance[k], polar[0, k]
            _mark(marks, kind)
            _merge(by_kind, kind, (1.0, length, polar[1, k], polar[2, k], length, -length, angle, -angle))
        for kind in listed[: _list_marked(marks, listed)]:
            tally = _take(by_kind, kind)
            for at in range(np.uint64(kind_starts[kind]), np.uint64(kind_starts[kind + 1])):
                _mark(marks, kind_classes[at])
                _merge(by_class, kind_classes[at], tally)
        _write(by_class, listed[: _list_marked(marks, listed)], circular, vectors, polar, out[i])
