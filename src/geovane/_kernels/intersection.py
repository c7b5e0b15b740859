"""How much of one shape lies in another, without building their intersection.

A polygon's inside is the signed sum of the strips below its edges. So the area that two polygons share, or
the stretch of a line in one, is a sum over pairs of edges, each term of which changes smoothly as they move.
Shared borders and vertices, which make clipping fragile, need no cases of their own.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from geovane._kernels.hull import sort_rows
from geovane._kernels.plane import (
    AREA,
    LINE_EDGE,
    LONE_POINT,
    Box,
    Edge,
    Shapes,
    around,
    box_at,
    boxes_meet,
    edge_at,
    edges_in,
    height,
    inner,
    step,
    winding,
    winding_at,
    y_at,
)

OUTSIDE, INSIDE, UNCLEAR = range(3)


class Room(NamedTuple):
    """One thread's working memory."""

    edges: ndarray  # Of the shape that is followed,
    others: ndarray  # and those of the other shape above one of them.
    events: ndarray
    stretches: ndarray  # Start, end and object, where an edge's number is the whole part of a position.
    used: ndarray  # How many stretches there are, though there may be room for fewer.


class Meeting(NamedTuple):
    """What one shape has in another. A `portion` counts what is on the border as partly outside."""

    touches: bool
    points: float
    point_portion: float
    length: float
    length_portion: float
    area: float


@step
def locate_box(shapes: Shapes, i: int, box: Box, found: ndarray) -> int:
    """Whether a box is wholly outside a shape or wholly inside its polygons, or the outline comes near."""
    west, south, east, north = box = around(box, shapes.touching)
    turns = 0
    for k in range(edges_in(shapes, i, (west, south, east, np.inf), found)):
        ax, ay, bx, by = edge = edge_at(shapes, found[k])
        if min(ay, by) <= north:
            aside = (bx - ax) * (south + north - 2 * ay) - (by - ay) * (west + east - 2 * ax)
            if abs(aside) <= abs(bx - ax) * (north - south) + abs(by - ay) * (east - west):
                return UNCLEAR
        turns += winding_at(shapes.roles[found[k]], edge, west, south)
    return INSIDE if turns > 0 else OUTSIDE


@step
def _is_near(x: float, y: float, edge: Edge, distance: float) -> bool:
    x, y, dx, dy = x - edge[0], y - edge[1], edge[2] - edge[0], edge[3] - edge[1]
    along = min(max((x * dx + y * dy) / (dx * dx + dy * dy + 1e-300), 0.0), 1.0)
    return (x - along * dx) ** 2 + (y - along * dy) ** 2 <= distance * distance


@step
def _side(edge: Edge, x: float, y: float) -> float:
    return (edge[2] - edge[0]) * (y - edge[1]) - (edge[3] - edge[1]) * (x - edge[0])


@step
def _touches(a: Edge, shapes: Shapes, found: ndarray, count: int) -> bool:
    near, window = shapes.touching, around(a, shapes.touching)
    for k in range(count):
        b = edge_at(shapes, found[k])
        start, end = _side(b, a[0], a[1]), _side(b, a[2], a[3])
        clear = near * (abs(b[2] - b[0]) + abs(b[3] - b[1]))
        if boxes_meet(window, around(b, 0.0)) & (min(start, end) <= clear) & (max(start, end) >= -clear):
            if start * end < 0 and _side(a, b[0], b[1]) * _side(a, b[2], b[3]) < 0:
                return True
            for x, y, other in ((a[0], a[1], b), (a[2], a[3], b), (b[0], b[1], a), (b[2], b[3], a)):
                if _is_near(x, y, other, near):
                    return True
    return False


@step
def _area_between(curved: bool, a: Edge, b: Edge) -> float:
    """The area that is above edge `a` and below edge `b`."""
    west, east = max(min(a[0], a[2]), min(b[0], b[2])), min(max(a[0], a[2]), max(b[0], b[2]))
    if west >= east:
        return 0.0
    a0, a1, b0, b1 = y_at(a, west), y_at(a, east), y_at(b, west), y_at(b, east)
    width = east - west
    if b0 <= a0 and b1 <= a1:
        return 0.0
    if b0 < a0 or b1 < a1:
        crossing = (b0 - a0) / ((b0 - a0) - (b1 - a1))
        y = a0 + crossing * (a1 - a0)
        if b0 < a0:
            a0, b0, width = y, y, width * (1 - crossing)
        else:
            a1, b1, width = y, y, width * crossing
    return width * (height(curved, b0, b1) - height(curved, a0, a1))


@step
def _where_positive(start: float, end: float, low: float, high: float) -> tuple[float, float]:
    """The part of the range from `low` to `high` where a linear function is above 0, given its two ends."""
    if (start > 0) == (end > 0):
        return low, high if start > 0 else low
    crossing = low + (high - low) * start / (start - end)
    return (low, crossing) if start > 0 else (crossing, high)


@step
def _stretch_below(a: Edge, b: Edge) -> tuple[float, float]:
    """Where edge `a` is below edge `b`, as shares of the way along `a`."""
    low, high, dx, dy = 0.0, 1.0, a[2] - a[0], a[3] - a[1]
    if dx != 0:
        first, second = (b[0] - a[0]) / dx, (b[2] - a[0]) / dx
        low, high = max(min(first, second), 0.0), min(max(first, second), 1.0)
    if low >= high or (dx == 0 and (b[0] <= a[0]) == (b[2] <= a[0])):
        return 0.0, 0.0
    # Measured from b's start, so that a steep b doesn't magnify the rounding of large coordinates.
    x, y, slope = a[0] - b[0], a[1] - b[1], (b[3] - b[1]) / (b[2] - b[0])
    start, end = (x + low * dx) * slope - (y + low * dy), (x + high * dx) * slope - (y + high * dy)
    return _where_positive(start, end, low, high)


@step
def _note(room: Room, start: float, end: float, owner: int) -> None:
    if owner >= 0:
        at = min(room.used[0], len(room.stretches) - 1)
        room.stretches[at, 0], room.stretches[at, 1], room.stretches[at, 2] = start, end, owner
        room.used[0] += 1


@step
def _line_in(
    a: Edge, shapes: Shapes, count: int, room: Room, position: int, owner: int
) -> tuple[float, float]:
    """The share of an edge that is in a shape, with its border and with half of it.

    The edge is followed a hair to its left and a hair to its right. On a border, only one is inside.
    """
    events, size, along = room.events, np.int64(0), 0.0
    dx, dy = a[2] - a[0], a[3] - a[1]
    length = math.sqrt(dx * dx + dy * dy)
    left = right = 0.0
    for k in range(count):
        b, role = edge_at(shapes, room.others[k]), shapes.roles[room.others[k]]
        if role == LINE_EDGE:
            first = ((b[0] - a[0]) * dx + (b[1] - a[1]) * dy) / length**2
            second = ((b[2] - a[0]) * dx + (b[3] - a[1]) * dy) / length**2
            low, high = max(min(first, second), 0.0), min(max(first, second), 1.0)
            if low < high and _is_near(a[0] + low * dx, a[1] + low * dy, b, shapes.touching):
                along += (high - low) * _is_near(a[0] + high * dx, a[1] + high * dy, b, shapes.touching)
        elif role != LONE_POINT and b[0] != b[2]:
            for side in (1, -1):
                x, y = -dy * side * shapes.touching / length, dx * side * shapes.touching / length
                low, high = _stretch_below((a[0] + x, a[1] + y, a[2] + x, a[3] + y), b)
                if low < high:
                    for at, change in ((low, winding(role, b)), (high, -winding(role, b))):
                        if at == 0:
                            left, right = left + change * (side > 0), right + change * (side < 0)
                        elif at < 1:
                            events[size, 0], events[size, 1], events[size, 2] = at, change, side
                            size += 1
    sort_rows(events, size)
    either = portion = since = 0.0
    for k in range(size + 1):
        until = events[k, 0] if k < size else 1.0
        # What a hair's shift makes of a line that ends on the border is no stretch.
        if (left > 0 or right > 0) and (until - since) * length > min(50 * shapes.touching, 0.5 * length):
            either += until - since
            portion += (until - since) * (1.0 if left > 0 and right > 0 else 0.5)
            _note(room, position + since, position + until, owner)
        if k < size:
            left, right = left + events[k, 1] * (events[k, 2] > 0), right + events[k, 1] * (events[k, 2] < 0)
        since = until
    return min(either + along, 1.0), min(portion + along, 1.0)


@step
def _point_in(x: float, y: float, shapes: Shapes, found: ndarray, count: int) -> float:
    """The share of four places around a point that polygons hold. Polygons that tile the map total 1."""
    held, (dx, dy) = 0.0, (1.7 * shapes.touching, 1.05 * shapes.touching)
    for _ in range(4):
        turns = 0
        for k in range(count):
            turns += winding_at(shapes.roles[found[k]], edge_at(shapes, found[k]), x + dx, y + dy)
        held, dx, dy = held + 0.25 * (turns > 0), -dy, dx
    return held


@inner
def follow(first: Shapes, i: int, second: Shapes, j: int, room: Room, owner: int) -> Meeting:
    """What shape `i` has in shape `j`. With an `owner`, its stretches in polygons are noted under that."""
    margin, has_area = 2 * second.touching, second.sizes[j, AREA] > 0
    box = around(box_at(second.boxes, j), margin)
    touches = False
    points = point_portion = length = length_portion = area = width = 0.0
    for e in range(edges_in(first, i, (box[0], -np.inf if has_area else box[1], box[2], box[3]), room.edges)):
        v = room.edges[e]
        a, role = edge_at(first, v), first.roles[v]
        window = around(a, margin)
        near, ring = boxes_meet(window, box), abs(role) == 1
        # An upright edge has no area below it, and may have a whole meridian of edges above.
        upright = ring and abs(a[2] - a[0]) < 0.01 * second.touching
        if not near and (upright or not ring):
            continue
        above = window[0], window[1], window[2], np.inf if has_area and not upright else window[3]
        count = edges_in(second, j, above, room.others)
        on_outline = near and not (ring and touches) and _touches(a, second, room.others, count)
        touches |= on_outline
        if ring:
            width += min(window[2], box[2]) - max(window[0], box[0])
            for k in range(0 if upright else count):
                b = edge_at(second, room.others[k])
                sign = winding(role, a) * winding(second.roles[room.others[k]], b)
                if sign:
                    area -= sign * _area_between(first.curved, a, b)
        elif not on_outline:
            turns = 0
            for k in range(count):
                turns += winding_at(second.roles[room.others[k]], edge_at(second, room.others[k]), a[0], a[1])
            if turns > 0:
                touches, size = True, 0.0 if role == LONE_POINT else first.lengths[v]
                points, point_portion = points + (role == LONE_POINT), point_portion + (role == LONE_POINT)
                length, length_portion = length + size, length_portion + size
                _note(room, v - first.firsts[i], v - first.firsts[i] + 1.0, owner)
        elif a[0] != a[2] or a[1] != a[3]:
            whole, portion = _line_in(a, second, count, room, v - first.firsts[i], owner)
            length, length_portion = (
                length + whole * first.lengths[v],
                length_portion + portion * first.lengths[v],
            )
        elif role == LONE_POINT:
            points += 1
            point_portion += _point_in(a[0], a[1], second, room.others, count) if has_area else 1.0
            _note(room, v - first.firsts[i], v - first.firsts[i] + 1.0, owner)
    area = area if area > 0.1 * second.touching * width else 0.0
    return Meeting(touches or area > 0, points, point_portion, length, length_portion, area)
