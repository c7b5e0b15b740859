"""For each class: how far its nearest object is, and its count, length and cover within several radii."""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.layer_nearest import nearest_edge, nearest_point
from geovane._kernels.layer_search import (
    SLACK,
    Forest,
    Frame,
    Scene,
    Scratch,
    bare,
    chord_squared,
    flat,
    frame_at,
    gather,
    ground,
    project,
    step,
    trace,
)
from geovane._kernels.pixels import NO_BITS, count_bits, paint_inside
from geovane._kernels.segment import LINE

# Cover is sampled on a grid. Turned by the angle whose tangent is the golden ratio, the grid is in step with
# no pattern of fields or blocks that runs east and north.
_COS, _SIN = 0.85065080835204, 0.5257311121191336
_FLAT = 2000.0  # Metres, within which a line is as long on the plane as in space, to float32 precision.
_PAINTED, _COVERED = (
    -1.0,
    1.0,
)  # What a share is while its canvas is in use, and when a polygon fills the circle.


@step
def _turned(frame: Frame) -> Frame:
    x, y, z, ex, ey, ez, nx, ny, nz = frame
    first = _COS * ex + _SIN * nx, _COS * ey + _SIN * ny, _COS * ez + _SIN * nz
    second = _COS * nx - _SIN * ex, _COS * ny - _SIN * ey, _COS * nz - _SIN * ez
    return x, y, z, first[0], first[1], first[2], second[0], second[1], second[2]


@step
def stretch_within(x: float, y: float, dx: float, dy: float, radius: float) -> tuple[float, float]:
    """Where an edge enters the circle and leaves it, as shares of the way: equal if it misses."""
    if max(x * x + y * y, (x + dx) ** 2 + (y + dy) ** 2) <= radius * radius:
        return 0.0, 1.0
    inverse = 1 / (dx * dx + dy * dy + 1e-300)
    foot = -(x * dx + y * dy) * inverse
    half = math.sqrt(max(radius * radius - (x * dy - y * dx) ** 2 * inverse, 0.0) * inverse)
    return min(max(foot - half, 0.0), 1.0), min(max(foot + half, 0.0), 1.0)


@step
def length_within(work: Scratch, paths: int, radius: float) -> float:
    xy, total = work.xy, 0.0
    for path in range(paths):
        if work.path_kinds[path] == LINE:
            for v in range(work.path_starts[path], work.path_starts[path + 1] - 1):
                dx, dy = xy[v + 1, 0] - xy[v, 0], xy[v + 1, 1] - xy[v, 1]
                enters, leaves = stretch_within(xy[v, 0], xy[v, 1], dx, dy, radius)
                total += (leaves - enters) * math.sqrt(dx * dx + dy * dy)
    return total


@bare
def _nearest_member(
    scene: Scene,
    forest: Forest,
    members: ndarray,
    root: int,
    frame: Frame,
    reach: float,
    work: Scratch,
) -> float:
    """The flat distance to the nearest object under `root`, or infinity beyond the flat `reach`.

    Each leaf is one object, which `members` names. The place's own objects are skipped.
    """
    stack, gaps, own = work.stack, work.east, work.own[0]
    least, bound = np.inf, ground(scene, reach) * SLACK
    if root < 0:
        return least
    stack[0], gaps[0], top = (
        root,
        math.sqrt(chord_squared(frame, forest.balls, root)) - forest.balls[root, 3],
        1,
    )
    while top:
        top -= 1
        node = stack[top]
        if gaps[top] > bound:
            continue
        at_one_point = forest.balls[node, 3] == 0  # However many objects share the address.
        if at_one_point or node < forest.leaves:
            while own >= 0 and node >= forest.leaves:  # Objects at one point are all own, or none is.
                node = forest.children[node, 0]
            if own >= 0 and work.owners[members[node]] == own:
                continue
            if at_one_point:
                east, north = project(frame, forest.balls, node)
            else:
                east, north = nearest_point(scene, frame, members[node], reach, work)
            length = math.sqrt(east * east + north * north)
            if length <= reach:
                least, reach, bound = length, length, min(bound, ground(scene, length) * SLACK)
        else:
            base = nearest = top
            for child in range(forest.children[node, 0], forest.children[node, 1]):
                centre, size = math.sqrt(chord_squared(frame, forest.balls, child)), forest.balls[child, 3]
                stack[top], gaps[top] = child, centre - size
                nearest = top if gaps[top] < gaps[nearest] else nearest
                top += gaps[top] <= bound
                if own < 0:  # A ball holds an object, however it lies.
                    bound = min(bound, (centre + size) * SLACK)
            if top > base:  # The nearest child goes first, to shrink the bound for the others.
                stack[nearest], stack[top - 1] = stack[top - 1], stack[nearest]
                gaps[nearest], gaps[top - 1] = gaps[top - 1], gaps[nearest]
    return least


@bare
def surroundings(
    scene: Scene,
    membership: tuple[ndarray, ndarray, ndarray],
    line_lengths: ndarray,
    by_class: tuple[Forest, ndarray],
    places: tuple[ndarray, ndarray, ndarray, ndarray],
    radii: ndarray,
    reach: float,
    disc: ndarray,
    work: Scratch,
    room: tuple[ndarray, ndarray, ndarray, ndarray],
    out: ndarray,
) -> None:
    """Write into `out[place]` each class's distance, then the count, length and share for each radius.

    `disc` is the canvas of the sample points that count. `covers` has one canvas for each class and radius.
    Both are flat, with two words to a row, so that loops over them vectorise.
    """
    kinds, kind_starts, kind_classes = membership
    forest, members = by_class
    x, y, own, rows = places
    tallies, flat_radii, blank, covers = room
    toggles, canvas = blank[0], blank[1]
    radius = widest = samples = 0.0
    for r in range(len(radii)):
        flat_radii[r] = flat(scene, radii[r])
        radius, widest = max(radius, radii[r]), max(widest, flat_radii[r])
    for word in range(len(disc)):
        samples += count_bits(disc[word])
    short = radius <= _FLAT or not scene.on_earth
    for i in rows:
        work.own[0] = own[i]
        frame = _turned(frame_at(scene, x[i], y[i]))
        for member in range(len(tallies)):
            tallies[member, 0] = np.inf
        for k in range(gather(scene, frame, radius, work)):
            row = work.found[k]
            classes = kind_classes[kind_starts[kinds[row]] : kind_starts[kinds[row] + 1]]
            # Most objects are no class's nearest and on no circle's edge, so their balls tell enough.
            centre, size = math.sqrt(work.east[k] ** 2 + work.north[k] ** 2), scene.balls[row, 3]
            distance, clearance, settled = centre + size, 0.0, short
            for member in classes:
                settled &= centre - size > tallies[member, 0]
            for r in range(len(radii)):
                settled &= (distance <= flat_radii[r]) | (centre - size > flat_radii[r])
            traced = not settled or line_lengths[row] != line_lengths[row]
            paths = trace(scene, frame, row, widest, work) if traced else 0
            if not settled:
                east, north, inside = nearest_edge(work, np.int64(0), paths)
                distance = math.sqrt(east * east + north * north)
                distance, clearance = (0.0, distance) if inside else (distance, 0.0)
            if distance > widest:
                continue
            for member in classes:
                tallies[member, 0] = min(tallies[member, 0], distance)
            for r in range(len(radii)):
                if distance > flat_radii[r]:
                    continue
                length = line_lengths[row]
                if length != length or not (short and centre + size <= flat_radii[r]):
                    length = length_within(work, paths, flat_radii[r])
                for member in classes:
                    tallies[member, 1 + 3 * r] += 1
                    tallies[member, 2 + 3 * r] += length
                    if clearance > flat_radii[r]:
                        tallies[member, 3 + 3 * r] = _COVERED
                if clearance > flat_radii[r] or line_lengths[row] == line_lengths[row]:
                    continue
                box = paint_inside(work, paths, len(canvas) / (2 * flat_radii[r]), toggles, canvas)
                if box[0] >= box[1]:
                    continue
                first, end = np.uint64(2 * box[0]), np.uint64(2 * box[1])
                for member in classes:
                    if tallies[member, 3 + 3 * r] != _COVERED:
                        cover = covers[member, r]
                        if not tallies[member, 3 + 3 * r]:  # Canvases are cleared only when needed.
                            tallies[member, 3 + 3 * r] = _PAINTED
                            for word in range(len(cover)):
                                cover[word] = NO_BITS
                        for word in range(first, end):
                            cover[word] |= canvas.flat[word]
                for word in range(first, end):
                    canvas.flat[word] = NO_BITS
        for member in range(len(tallies)):
            tally, features = tallies[member], out[i, member * tallies.shape[1] :]
            distance = tally[0]
            if distance < np.inf:
                for r in range(len(radii)):
                    if tally[3 + 3 * r] == _PAINTED:
                        cover, covered = covers[member, r], NO_BITS
                        for word in range(len(cover)):
                            covered += count_bits(cover[word] & disc[word])
                        tally[3 + 3 * r] = covered / samples
                for column in range(1, len(tally)):
                    features[column], tally[column] = tally[column], 0.0
            elif reach > radius:
                root = forest.roots[member]
                distance = _nearest_member(scene, forest, members, root, frame, flat(scene, reach), work)
            features[0] = ground(scene, distance) if distance < np.inf else np.nan
