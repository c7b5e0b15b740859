"""Finding the objects near a place, and drawing them on the plane that touches the Earth there.

Each place has its own plane, so no result depends on where else the layer has objects. A length on that
plane is called flat; `ground` and `flat` convert. A drawing is an Earth with no curvature.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from geovane._kernels.earth import MEAN_RADIUS, arc_of_chord, geocentric, sincos_degrees
from geovane._kernels.jit import inline, kernel

BLOCK = 16  # Edges in the smallest block of vertices. Each larger block joins four.
SLACK = 1 + 1e-4  # Searches through balls go this much further, for rounding and the Earth's flattening.

# These kernels allocate nothing, and counting references to their arrays would cost more than their work.
bare = kernel(_nrt=False, fastmath={"contract"})
step = kernel(_nrt=False, fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True)

# A place in space, then its unit vectors east and north.
Frame = tuple[float, float, float, float, float, float, float, float, float]


class Forest(NamedTuple):
    """Trees of balls. The first `leaves` nodes have objects as children, and the others have nodes."""

    balls: ndarray
    children: ndarray  # For each node, where its children start and end.
    leaves: int
    roots: ndarray  # -1 for a tree with no object.


class Scene(NamedTuple):
    """A layer's objects in space, in the order of a curve that keeps neighbours together."""

    on_earth: bool
    xyz: ndarray
    path_starts: ndarray
    path_kinds: ndarray
    row_starts: ndarray
    balls: ndarray
    tree: Forest
    blocks: ndarray  # Balls around runs of vertices, the smallest first.
    block_starts: ndarray  # Where each size of block starts.


class Wires(NamedTuple):
    """A scene, which of its vertices start an edge, and what number each of its shapes has outside it."""

    scene: Scene
    joined: ndarray
    order: ndarray


class Scratch(NamedTuple):
    """One thread's working room."""

    stack: ndarray
    found: ndarray  # Objects,
    east: ndarray  # and the nearest point of each.
    north: ndarray
    xy: ndarray  # One object's paths on the plane.
    path_starts: ndarray
    path_kinds: ndarray
    run: ndarray  # The vertices and edges of a run of small objects.
    run_keys: ndarray
    own: ndarray  # The number of the objects that the place must not see, or -1,
    owners: ndarray  # and each object's number.


@inline
def ground(scene: Scene, flat_length: float) -> float:
    return arc_of_chord(2 * flat_length) / 2 if scene.on_earth else flat_length


@inline
def flat(scene: Scene, distance: float) -> float:
    """A radius on the plane, widened by a rounding error so that its edge is included."""
    return (MEAN_RADIUS * math.sin(distance / MEAN_RADIUS) if scene.on_earth else distance) * (1 + 1e-9)


@step
def frame_at(scene: Scene, x: float, y: float) -> Frame:
    if not scene.on_earth:
        return x, y, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0
    sin_lon, cos_lon = sincos_degrees(x)
    sin_lat, cos_lat = sincos_degrees(y)
    px, py, pz = geocentric(x, y)
    return px, py, pz, -sin_lon, cos_lon, 0.0, -sin_lat * cos_lon, -sin_lat * sin_lon, cos_lat


@step
def project(frame: Frame, points: ndarray, i: int) -> tuple[float, float]:
    return offset(frame, points[i, 0], points[i, 1], points[i, 2])


@step
def offset(frame: Frame, x: float, y: float, z: float) -> tuple[float, float]:
    """A point in space as east and north of the place."""
    x, y, z = x - frame[0], y - frame[1], z - frame[2]
    return x * frame[3] + y * frame[4] + z * frame[5], x * frame[6] + y * frame[7] + z * frame[8]


@step
def chord_squared(frame: Frame, points: ndarray, i: int) -> float:
    x, y, z = points[i, 0] - frame[0], points[i, 1] - frame[1], points[i, 2] - frame[2]
    return x * x + y * y + z * z


@step
def ball_within(frame: Frame, balls: ndarray, i: int, reach: float) -> bool:
    reach += balls[i, 3]
    return chord_squared(frame, balls, i) <= reach * reach


@bare
def gather(scene: Scene, frame: Frame, radius: float, work: Scratch) -> int:
    """List in `work` the objects whose balls come within `radius`, and their centres. Return how many."""
    tree, balls, stack = scene.tree, scene.balls, work.stack
    reach, flat_reach = radius * SLACK, flat(scene, radius)
    stack[0] = tree.roots[0]
    top, count = int(tree.roots[0] >= 0), np.uint64(0)
    while top:
        top -= 1
        first, end = np.uint64(tree.children[stack[top], 0]), np.uint64(tree.children[stack[top], 1])
        # Each candidate is written, and kept by moving past it: that takes no branch.
        if stack[top] < tree.leaves:
            for row in range(first, end):
                east, north = project(frame, balls, row)
                near = east * east + north * north <= (flat_reach + balls[row, 3]) ** 2
                near &= ball_within(frame, balls, row, reach)
                work.found[count], work.east[count], work.north[count] = row, east, north
                count += np.uint64(near)
        else:
            for child in range(first, end):
                stack[np.uint64(top)] = child
                top += ball_within(frame, tree.balls, child, reach)
    if work.own[0] >= 0:
        listed, count = count, np.uint64(0)
        for k in range(listed):
            work.found[count], work.east[count], work.north[count] = (
                work.found[k],
                work.east[k],
                work.north[k],
            )
            count += np.uint64(work.owners[work.found[k]] != work.own[0])
    return np.int64(count)  # type: ignore[return-value]


@step
def leap(scene: Scene, frame: Frame, reach: float, v: int, stop: int) -> int:
    """The end of the largest block that starts at vertex `v` and lies out of reach, or else `v`."""
    level, size = 0, BLOCK
    while v & (4 * size - 1) == 0 and v + 4 * size < stop:
        level, size = level + 1, 4 * size
    while level >= 0 and v + size < stop:
        block = scene.block_starts[level] + v // size
        east, north = project(frame, scene.blocks, block)
        if east * east + north * north > (reach * SLACK + scene.blocks[block, 3]) ** 2:
            return v + size
        level, size = level - 1, size // 4
    return v


@bare
def _trace_in_blocks(scene: Scene, frame: Frame, row: int, reach: float, work: Scratch) -> int:
    xyz, starts, xy = scene.xyz, scene.path_starts, work.xy
    path, last = scene.row_starts[row], scene.row_starts[row + 1]
    v, stop = starts[path], starts[last]
    paths = n = 0
    while v < stop:
        while starts[path + 1] <= v:
            stride = 1
            while path + 2 * stride < last and starts[path + 2 * stride] <= v:
                stride *= 2
            path += stride
        first, end = starts[path], starts[path + 1]
        if v > first:
            xy[n, 0], xy[n, 1] = project(frame, xyz, first)
            n += 1
        drawn = v
        while v < end:
            xy[n, 0], xy[n, 1] = project(frame, xyz, v)
            n, drawn = n + 1, v
            v = v + 1 if v & (BLOCK - 1) else max(v + 1, leap(scene, frame, reach, v, stop))
        if drawn < end - 1:
            xy[n, 0], xy[n, 1] = project(frame, xyz, end - 1)
            n += 1
        # The far side of the globe would fold onto the plane. No path is long enough to come back from there.
        if scene.on_earth and chord_squared(frame, xyz, first) > MEAN_RADIUS**2:
            n = work.path_starts[paths]
        else:
            work.path_kinds[paths] = scene.path_kinds[path]
            paths += 1
            work.path_starts[paths] = n
    return paths


@step
def trace(scene: Scene, frame: Frame, row: int, reach: float, work: Scratch) -> int:
    """Draw an object on the plane, in `work`, and return its number of paths.

    A stretch that lies in a ball out of `reach` becomes one straight edge in the same ball. That changes
    nothing within reach, not even what is inside, so a country costs little more than a house.
    """
    path = scene.row_starts[row]
    first, end = scene.path_starts[path], scene.path_starts[path + 1]
    if end - first > 2 * BLOCK or scene.row_starts[row + 1] > path + 1:
        return _trace_in_blocks(scene, frame, row, reach, work)
    for i in range(end - first):
        work.xy[i, 0], work.xy[i, 1] = project(frame, scene.xyz, np.uint64(first + i))
    work.path_kinds[0], work.path_starts[1] = scene.path_kinds[path], end - first
    return 1
