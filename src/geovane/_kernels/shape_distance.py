"""Distances from whole shapes to a layer's objects, along straight lines in space.

Only outlines are measured. Which objects cross a row or lie inside it must be known beforehand.
"""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.earth import MEAN_RADIUS, arc_of_chord
from geovane._kernels.layer_search import (
    BLOCK,
    Forest,
    Frame,
    Wires,
    bare,
    chord_squared,
    frame_at,
    leap,
    step,
)
from geovane._kernels.segment import offset_from_segment

Vector = tuple[float, float, float]


@step
def _moved(frame: Frame, points: ndarray, i: int) -> Frame:
    return (
        points[i, 0],
        points[i, 1],
        points[i, 2],
        frame[3],
        frame[4],
        frame[5],
        frame[6],
        frame[7],
        frame[8],
    )


@step
def _vertices(wires: Wires, i: int) -> tuple[int, int]:
    scene = wires.scene
    return scene.path_starts[scene.row_starts[i]], scene.path_starts[scene.row_starts[i + 1]]


@step
def _edge(wires: Wires, v: int) -> Vector:
    xyz, start, end = wires.scene.xyz, np.uint64(v), np.uint64(v + wires.joined[np.uint64(v)])
    return xyz[end, 0] - xyz[start, 0], xyz[end, 1] - xyz[start, 1], xyz[end, 2] - xyz[start, 2]


@step
def _squared_to_edge(x: float, y: float, z: float, edge: Vector) -> float:
    dx, dy, dz = edge
    x, y, z = offset_from_segment(x, y, z, dx, dy, dz, 1 / (dx * dx + dy * dy + dz * dz + 1e-300))
    return x * x + y * y + z * z


@step
def _to_outline(start: Frame, edge: Vector, wires: Wires, j: int, bound: float) -> float:
    """The least of `bound`, an edge's start's distance to a shape, and its vertices' to the edge."""
    xyz, (v, stop) = wires.scene.xyz, _vertices(wires, j)
    length, squared = math.sqrt(edge[0] ** 2 + edge[1] ** 2 + edge[2] ** 2), bound * bound
    while v < stop:
        beyond = v if v & (BLOCK - 1) else leap(wires.scene, start, math.sqrt(squared) + length, v, stop)
        if beyond == v:
            x, y, z = xyz[v, 0] - start[0], xyz[v, 1] - start[1], xyz[v, 2] - start[2]
            squared = min(
                squared, _squared_to_edge(x, y, z, edge), _squared_to_edge(-x, -y, -z, _edge(wires, v))
            )
        v = max(beyond, v + 1)
    return math.sqrt(squared)


@step
def _to_some_vertices(place: Frame, wires: Wires, j: int, bound: float) -> float:
    """A quick bound on the distance to a large shape, which lets a search leap over most of it."""
    (first, stop), squared = _vertices(wires, j), bound * bound
    for v in range(first, stop if stop - first > 2 * BLOCK else first, int(math.sqrt(stop - first))):
        squared = min(squared, chord_squared(place, wires.scene.xyz, v))
    return math.sqrt(squared)


@step
def _between(frame: Frame, small: Wires, i: int, large: Wires, j: int, bound: float) -> float:
    """The lesser of `bound` and the distance between two outlines."""
    (v, stop), middle = _vertices(small, i), _moved(frame, large.scene.balls, j)
    for some in range(v, stop, max(int(math.sqrt(stop - v)), 2 * BLOCK)):
        bound = _to_some_vertices(_moved(frame, small.scene.xyz, some), large, j, bound)
    while v < stop:
        beyond = v if v & (BLOCK - 1) else leap(small.scene, middle, bound + large.scene.balls[j, 3], v, stop)
        if beyond == v:
            bound = _to_outline(_moved(frame, small.scene.xyz, v), _edge(small, v), large, j, bound)
        v = max(beyond, v + 1)
    return bound


@step
def _chord(on_earth: bool, distance: float) -> float:
    return (2 * MEAN_RADIUS * math.sin(distance / (2 * MEAN_RADIUS)) if on_earth else distance) * (1 + 1e-9)


@bare
def search_trees(
    rows: Wires,
    places: tuple[ndarray, ndarray],
    objects: Wires,
    trees: tuple[Forest, ndarray],
    values: ndarray,
    skipped: tuple[ndarray, ndarray, ndarray, ndarray, ndarray],
    radii: ndarray,
    reach: float,
    room: tuple[ndarray, ndarray, ndarray],
    by_class: ndarray,
    nearest_values: ndarray,
) -> None:
    """Complete `by_class[row, class]`, a distance and a count for each radius, and the nearest values.

    Distances and values that aren't NaN are known already. `skipped` holds the numbers that show a row's
    own objects, where each row's met objects start, those objects, which are counted, and room to mark them.
    """
    (forest, members), (own_rows, own_objects, met_starts, met, marks), (stack, gaps, chords) = (
        trees,
        skipped,
        room,
    )
    on_earth, n_classes, widest = rows.scene.on_earth, by_class.shape[1], 0.0
    tie = 1e-2 if on_earth else 1e-9 * reach  # On the Earth, an edge sags by up to 5 mm.
    for r in range(len(radii)):
        chords[r] = _chord(on_earth, radii[r])
        widest = max(widest, chords[r])
    for i in range(len(rows.order)):
        row, size, (first, stop) = rows.order[i], rows.scene.balls[i, 3], _vertices(rows, i)
        frame = _moved(frame_at(rows.scene, places[0][row], places[1][row]), rows.scene.balls, i)
        for k in range(met_starts[row], met_starts[row + 1]):
            marks[met[k]] = True
        for tree in range(n_classes + values.shape[1]):
            value = tree - n_classes
            known = by_class[row, tree, 0] if value < 0 else nearest_values[row, value]
            best, counted = 0.0 if known == known else _chord(on_earth, reach), widest if value < 0 else -1.0
            root = forest.roots[tree if value < 0 else len(forest.roots) - values.shape[1] + value]
            stack[0], gaps[0], top, total, ties = (
                root,
                0.0,
                int(root >= 0 and (value < 0 or best > 0)),
                0.0,
                0,
            )
            while top:
                top -= 1
                node, gap, bound = stack[top], gaps[top], max(best + tie, counted)
                if gap > bound:
                    continue
                if node >= forest.leaves:
                    base = nearest = top
                    for child in range(forest.children[node, 0], forest.children[node, 1]):
                        radius = forest.balls[child, 3]
                        gap = math.sqrt(chord_squared(frame, forest.balls, child)) - radius - size
                        if (
                            gap <= bound and 4 * size > bound and radius < np.inf
                        ):  # The row's ball is too loose.
                            centre = _moved(frame, forest.balls, child)
                            gap = _to_some_vertices(centre, rows, i, 2 * bound + radius)
                            gap = _to_outline(centre, (0.0, 0.0, 0.0), rows, i, gap) - radius
                        stack[top], gaps[top] = child, gap
                        nearest = top if gap < gaps[nearest] else nearest
                        top += gap <= bound
                    if top > base:  # The nearest child goes first, to shrink the bound for the others.
                        stack[nearest], stack[top - 1] = stack[top - 1], stack[nearest]
                        gaps[nearest], gaps[top - 1] = gaps[top - 1], gaps[nearest]
                    continue
                j = np.int64(members[node])
                number, (start, end) = objects.order[j], _vertices(objects, j)
                if (value < 0 and marks[number]) or (
                    own_rows[row] >= 0 and own_rows[row] == own_objects[number]
                ):
                    continue
                # Any two vertices bound the distance from above, which often settles all that is asked.
                distance = math.sqrt(
                    chord_squared(_moved(frame, rows.scene.xyz, first), objects.scene.xyz, start)
                )
                unsettled = gap <= best + tie
                for r in range(len(radii)):
                    unsettled |= gap <= chords[r] < distance
                if unsettled and end - start < stop - first:
                    distance = _between(frame, objects, j, rows, i, min(distance, 2 * bound))
                elif unsettled:
                    distance = _between(frame, rows, i, objects, j, min(distance, 2 * bound))
                for r in range(len(radii) if value < 0 else 0):
                    by_class[row, tree, 1 + r] += distance <= chords[r]
                if distance < best - tie:
                    total, ties = 0.0, 0
                if distance <= best + tie:
                    best, total, ties = (
                        min(best, distance),
                        total + (values[number, value] if value >= 0 else 0),
                        ties + 1,
                    )
            if ties and value >= 0:
                nearest_values[row, value] = total / ties
            elif ties:
                by_class[row, tree, 0] = 0.0 if best <= tie else arc_of_chord(best) if on_earth else best
        for k in range(met_starts[row], met_starts[row + 1]):
            marks[met[k]] = False
