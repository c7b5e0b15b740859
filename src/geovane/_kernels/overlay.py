"""What a layer has inside each row's own shape."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from geovane._kernels.cover import MOST_LINES, Samples, paint, spread
from geovane._kernels.hull import sort_rows
from geovane._kernels.intersection import INSIDE, UNCLEAR, Meeting, Room, follow, locate_box
from geovane._kernels.jit import inline
from geovane._kernels.pixels import NO_BITS, count_bits
from geovane._kernels.plane import (
    AREA,
    LENGTH,
    LINE_EDGE,
    POINTS,
    RUN,
    Blocks,
    Shapes,
    around,
    bare,
    box_at,
    boxes_meet,
    inner,
    next_run,
    step,
)
from geovane._kernels.values import add_values, write_values

# The columns of a class's tally. `_COVER` sums its polygons' parts of the row, `_LARGEST` is the greatest
# of those, and `_UNION` counts their overlaps once.
_COUNT, _LENGTH, _COVER, _LARGEST, _UNION, _PAINTED, TALLY_WIDTH = range(7)
_SLIGHT = 0.002  # An overlap below this share of a row isn't worth a closer look.


class Objects(NamedTuple):
    """A layer's shapes, the order of a curve through them, and their attributes."""

    shapes: Shapes
    order: ndarray
    boxes: ndarray  # In that order,
    blocks: Blocks  # as these are.
    kinds: ndarray
    kind_starts: ndarray
    kind_classes: ndarray
    values: ndarray


class Tallies(NamedTuple):
    classes: ndarray
    present: ndarray  # The classes that the row has met.
    polygons: ndarray  # The objects that cover some of it.
    canvases: ndarray
    values: ndarray


@inline
def _classes_of(objects: Objects, j: int) -> ndarray:
    return objects.kind_classes[
        objects.kind_starts[objects.kinds[j]] : objects.kind_starts[objects.kinds[j] + 1]
    ]


@step
def _dimension(shapes: Shapes, i: int) -> int:
    return AREA if shapes.sizes[i, AREA] > 0 else LENGTH if shapes.sizes[i, LENGTH] > 0 else POINTS


@step
def _meet(rows: Shapes, i: int, shapes: Shapes, j: int, room: Room) -> tuple[Meeting, float]:
    """What an object has in a row, and how much of the row its polygons cover, in the row's dimension."""
    met, dimension = Meeting(False, 0.0, 0.0, 0.0, 0.0, 0.0), _dimension(rows, i)
    points, length, area = shapes.sizes[j, POINTS], shapes.sizes[j, LENGTH], shapes.sizes[j, AREA]
    box, row_box = box_at(shapes.boxes, j), box_at(rows.boxes, i)
    # Most pairs are settled by where the smaller one's box lies.
    if box[2] - box[0] + box[3] - box[1] < row_box[2] - row_box[0] + row_box[3] - row_box[1]:
        where = locate_box(rows, i, box, room.edges)
        if where != UNCLEAR:
            return Meeting(where == INSIDE, points, points, length, length, area), area
    elif dimension == AREA:
        where = locate_box(shapes, j, row_box, room.edges)
        if where != UNCLEAR:
            return Meeting(where == INSIDE, 0.0, 0.0, 0.0, 0.0, rows.sizes[i, AREA]), rows.sizes[i, AREA]
    thin_row = dimension < AREA or rows.sizes[i, POINTS] + rows.sizes[i, LENGTH] > 0
    simpler = shapes.firsts[j + 1] - shapes.firsts[j] < rows.firsts[i + 1] - rows.firsts[i]
    followed = points + length > 0 or area <= 0 or (simpler and not thin_row)
    if followed:
        met = follow(shapes, j, rows, i, room, np.int64(-1))
    if followed and not (thin_row and area > 0):
        return met, met.area
    back = follow(rows, i, shapes, j, room, -1 if dimension == AREA else j)
    met = Meeting(met.touches or back.touches, met[1], met[2], met[3], met[4], back.area)
    return met, (back.points, back.length, back.area)[dimension]


@inner
def _unite_stretches(rows: Shapes, i: int, objects: Objects, room: Room, tallies: ndarray) -> None:
    """For a row of lines or points: how much of it each class's polygons cover, overlaps counted once."""
    stretches, lines = room.stretches, _dimension(rows, i) == LENGTH
    sort_rows(stretches, room.used[0])
    for k in range(room.used[0]):
        v = rows.firsts[i] + np.int64(stretches[k, 0])
        size = (rows.lengths[v] if rows.roles[v] == LINE_EDGE else 0.0) if lines else 1.0
        for member in _classes_of(objects, np.int64(stretches[k, 2])):
            reached = tallies[member, _PAINTED]
            tallies[member, _UNION] += max(stretches[k, 1] - max(stretches[k, 0], reached), 0.0) * size
            tallies[member, _PAINTED] = max(reached, stretches[k, 1])


@step
def _area_of(bits: ndarray, lines: ndarray) -> float:
    area = 0.0
    for line in range(len(bits)):
        area += np.int64(count_bits(bits[line])) * lines[line, 2]
    return area


@inner
def _unite_areas(
    rows: Shapes,
    i: int,
    objects: Objects,
    room: Room,
    samples: Samples,
    tallies: Tallies,
    counts: tuple[int, int],
) -> None:
    """Take from each class's exact sum of areas the part that samples show to be covered twice."""
    classes, present, canvases = tallies.classes, tallies.present[: counts[0]], tallies.canvases
    whole, doubtful = rows.sizes[i, AREA], 0
    for member in present:
        tally = classes[member]
        # A negative union marks a class that is in doubt.
        in_doubt = tally[_LARGEST] < min(tally[_COVER], whole * (1 - 1e-9))
        tally[_UNION], doubtful = -1.0 if in_doubt else tally[_LARGEST], doubtful + in_doubt
    for n_lines in (MOST_LINES // 4, MOST_LINES):
        if not doubtful:
            break
        spread(rows, i, n_lines, samples, room.edges, room.events)
        for member in present:
            classes[member, _PAINTED] = 0
            for line in range(n_lines if classes[member, _UNION] < 0 else 0):
                canvases[member, line] = NO_BITS
        for j in tallies.polygons[: counts[1]]:
            first, end, painted = np.int64(-1), np.int64(-1), 0.0
            for member in _classes_of(objects, j):
                if classes[member, _UNION] < 0:
                    if first < 0:
                        first, end = paint(
                            objects.shapes, j, box_at(rows.boxes, i), n_lines, samples, room.edges
                        )
                        painted = _area_of(samples.bits[first:end], samples.lines[first:end])
                    for line in range(np.uint64(first), np.uint64(end)):
                        canvases[member, line] |= samples.bits[line]
                    classes[member, _PAINTED] += painted
        for member in present:
            tally = classes[member]
            if tally[_UNION] < 0:
                once = _area_of(canvases[member, :n_lines], samples.lines)
                if n_lines == MOST_LINES or tally[_PAINTED] - once < _SLIGHT * whole:
                    union = tally[_COVER] * once / tally[_PAINTED] if once > 0 else tally[_COVER]
                    tally[_UNION], doubtful = max(union, tally[_LARGEST]), doubtful - 1


@bare
def overlay(
    rows: Shapes,
    chosen: ndarray,
    objects: Objects,
    own: tuple[ndarray, ndarray],
    memory: tuple[Room, Samples, Tallies],
    out: ndarray,
    pairs: ndarray,
) -> tuple[int, int]:
    """Write each class's count, length and share and each value's sum and mean, for the chosen rows.

    A row skips the objects whose number in `own` is the same as its own. Unless `pairs` is empty, it gets
    each row and object that meet.
    Return how many rows there was room for, and their number of pairs.
    """
    (room, samples, tallies), shapes, n_pairs = memory, objects.shapes, 0
    for done in range(len(chosen)):
        i, n_present, n_polygons, pairs_before = chosen[done], 0, 0, n_pairs
        window, dimension = around(box_at(rows.boxes, i), shapes.touching), _dimension(rows, i)
        room.used[0], features = 0, out[i]
        at = next_run(objects.blocks, np.int64(0), len(objects.order), window)
        while at < len(objects.order):
            for position in range(at, min(at + RUN, len(objects.order))):
                j = objects.order[position]
                if not boxes_meet(window, box_at(objects.boxes, position)):
                    continue
                if own[0][i] >= 0 and own[0][i] == own[1][j]:
                    continue
                met, cover = _meet(rows, i, shapes, j, room)
                if not met.touches:
                    continue
                if n_pairs < len(pairs):
                    pairs[n_pairs, 0], pairs[n_pairs, 1] = i, j
                n_pairs += len(pairs) > 0
                for member in _classes_of(objects, j):
                    tally = tallies.classes[member]
                    if not tally[_COUNT]:
                        tallies.present[n_present], n_present = member, n_present + 1
                    tally[_COUNT], tally[_LENGTH] = tally[_COUNT] + 1, tally[_LENGTH] + met.length
                    tally[_COVER], tally[_LARGEST] = tally[_COVER] + cover, max(tally[_LARGEST], cover)
                tallies.polygons[n_polygons] = j
                n_polygons += cover > 0
                own_dimension = _dimension(shapes, j)
                size, inside = (
                    shapes.sizes[j, own_dimension],
                    (met.point_portion, met.length_portion, met.area),
                )
                tier, weight = own_dimension, (met.points, met.length, cover)[own_dimension]
                if weight == 0 and max(dimension, own_dimension) < AREA:  # Lines that cross, say.
                    tier, weight = POINTS, 1.0
                portion = min(inside[own_dimension] / size, 1.0) if size > 0 else 1.0
                add_values(tallies.values, objects.values[j], portion, tier, weight)
            at = next_run(objects.blocks, at + RUN, len(objects.order), window)
        if room.used[0] >= len(room.stretches) or n_pairs > len(pairs):
            return done, pairs_before
        if dimension == AREA:
            _unite_areas(
                rows, i, objects, room, samples, tallies, (np.int64(n_present), np.int64(n_polygons))
            )
        else:
            _unite_stretches(rows, i, objects, room, tallies.classes)
        whole = rows.sizes[i, dimension]
        for member in tallies.present[:n_present]:
            tally = tallies.classes[member]
            features[3 * member] = tally[_COUNT]
            features[3 * member + 1] = tally[_LENGTH] + tally[_UNION] * (dimension == LENGTH)
            features[3 * member + 2] = min(tally[_UNION] / whole, 1.0) if whole > 0 else 0.0
            for column in range(TALLY_WIDTH):
                tally[column] = 0.0
        write_values(tallies.values, features[3 * len(tallies.classes) :])
    return len(chosen), n_pairs
