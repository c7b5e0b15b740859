"""The objects of each class in each pixel around a place, as sparse rows."""

import math

import numpy as np
from numpy import ndarray

from geovane._kernels.layer_search import SLACK, Scene, Scratch, bare, frame_at, gather, trace
from geovane._kernels.pixels import NO_BITS, ONE_BIT, count_bits, lowest_bit, paint_edges, paint_inside, union

# A link ties a run of strokes to a class: where the run starts and ends, and the class's link before it.
_FIRST, _END, _PREVIOUS = range(3)


@bare
def _paint_objects(
    scene: Scene,
    membership: tuple[ndarray, ndarray, ndarray],
    x: float,
    y: float,
    pixel: float,
    work: Scratch,
    blank: ndarray,
    lists: tuple[ndarray, ndarray, ndarray],
) -> bool:
    """Keep each object's pixels as strokes, a word's position and its bits. False if they don't fit."""
    kinds, kind_starts, kind_classes = membership
    strokes, links, last_links = lists
    toggles, canvas = blank[0], blank[1]
    half = len(canvas) * pixel / 2
    frame, reach = frame_at(scene, x, y), half * math.sqrt(2)
    n_strokes = n_links = 0
    # The ground distance to a corner of the widest window is 1% above the flat one.
    for k in range(gather(scene, frame, reach * 1.01, work)):
        row = work.found[k]
        if max(abs(work.east[k]), abs(work.north[k])) > half * SLACK + scene.balls[row, 3]:
            continue
        paths = trace(scene, frame, row, reach, work)
        box = paint_inside(work, paths, 1 / pixel, toggles, canvas)
        box = union(box, paint_edges(work, paths, 1 / pixel, canvas))
        if box[0] >= box[1]:
            continue
        classes = kind_classes[kind_starts[kinds[row]] : kind_starts[kinds[row] + 1]]
        if n_strokes + (box[1] - box[0]) * (box[3] - box[2]) > len(strokes):
            return False
        if n_links + len(classes) > len(links):
            return False
        first = n_strokes
        for line in range(box[0], box[1]):
            for word in range(box[2], box[3]):
                strokes[n_strokes, 0], strokes[n_strokes, 1] = (
                    line * canvas.shape[1] + word,
                    canvas[line, word],
                )
                n_strokes += canvas[line, word] != NO_BITS
                canvas[line, word] = NO_BITS
        for member in classes:
            links[n_links, _FIRST], links[n_links, _END] = first, n_strokes
            links[n_links, _PREVIOUS], last_links[member] = last_links[member], n_links
            n_links += 1
    return True


@bare
def channel_rows(
    scene: Scene,
    membership: tuple[ndarray, ndarray, ndarray],
    places: tuple[ndarray, ndarray, ndarray],
    pixel: float,
    work: Scratch,
    blank: ndarray,
    lists: tuple[ndarray, ndarray, ndarray],
    sums: tuple[ndarray, ndarray],
    out: tuple[ndarray, ndarray, ndarray],
) -> int:
    """Write the counts, columns and row starts of a CSR matrix. Return how many places there was room for.

    `sums` starts as zeros: a flat canvas of the pixels that a class touches, and their further counts.
    """
    strokes, links, last_links = lists
    (x, y, own), (touched, repeats) = places, sums
    counts, columns, row_starts = out
    side, words = blank.shape[1:]
    n = np.uint64(0)
    for i in range(len(x)):
        for member in range(len(last_links)):
            last_links[member] = -1
        work.own[0] = own[i]
        if not _paint_objects(scene, membership, x[i], y[i], pixel, work, blank, lists):
            return i
        for member in range(len(last_links)):
            link, low, high, pixels = last_links[member], len(touched), -1, n
            while link >= 0:
                for stroke in range(links[link, _FIRST], links[link, _END]):
                    at, bits = strokes[stroke, 0], strokes[stroke, 1]
                    again = bits & touched[at]
                    touched[at] |= bits
                    pixels += count_bits(bits ^ again)
                    low, high = min(low, np.int64(at)), max(high, np.int64(at))  # type: ignore[assignment]
                    while again:
                        repeats[at, lowest_bit(again)] += 1
                        again &= again - ONE_BIT
                link = links[link, _PREVIOUS]
            if np.int64(pixels) > len(counts):
                return i
            for position in range(low, high + 1):
                bits = touched[position]
                if bits:
                    touched[position], extra = NO_BITS, repeats[position]
                    base = np.uint64((member * side + position // words) * side + position % words * 64)
                    while bits:
                        bit = lowest_bit(bits)
                        columns[n], counts[n], extra[bit] = base + bit, extra[bit] + np.float32(1), 0
                        n, bits = n + ONE_BIT, bits & (bits - ONE_BIT)
        row_starts[i + 1] = n
    return len(x)
