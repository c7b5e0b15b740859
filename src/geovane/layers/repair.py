"""Mending the few shapes that would be measured wrongly: invalid polygons, and those torn at 180°."""

import numpy as np
import shapely

from geovane._core.arrays import kernel_array, kernel_view
from geovane._core.earth.outlines import Outlines
from geovane._kernels.plane import mark_tangled
from geovane._kernels.segment import HOLE, LINE, POINT, SHELL
from geovane.layers.geometry import join, take, to_shapes


def path_arrays(outlines: Outlines) -> tuple[np.ndarray, ...]:
    """All but the vertices, in one form for layers and rows, so that kernels compile once."""
    return tuple(kernel_array(array, array.dtype.type) for array in outlines.arrays[1:])


def valid_polygons(outlines: Outlines) -> Outlines:
    """The outlines with bow-ties untied, and with the overlapping parts of a shape merged."""
    marks = np.zeros(len(outlines), bool)
    mark_tangled(kernel_view(outlines.xy), *path_arrays(outlines), marks)
    if not len(rows := np.flatnonzero(marks)):
        return outlines
    shapes = to_shapes(take(outlines, rows))
    # A collection is valid even if its polygons overlap.
    wrong = ~shapely.is_valid(shapes) | (
        shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    )
    return _replaced(outlines, rows[wrong], [_merged(shapely.get_parts(shape)) for shape in shapes[wrong]])


def _merged(parts: np.ndarray) -> shapely.Geometry:
    areas = shapely.get_dimensions(parts) == 2
    merged = shapely.union_all(shapely.make_valid(parts[areas], method="structure"))
    return shapely.GeometryCollection([*parts[~areas], merged])


def within_180(outlines: Outlines, continuous: bool) -> Outlines:
    """Outlines in degrees, with what crosses the antimeridian cut there, and what is beyond it moved back.

    If they are `continuous`, as after reprojection, a jump of over 180° goes the short way round.
    """
    x, firsts = outlines.xy[:, 0], outlines.path_starts[outlines.row_starts]
    if not len(x) or (max(-x.min(), x.max()) <= 180 + 1e-9 and np.ptp(x) < 180):
        return outlines
    west = np.minimum.reduceat(x, firsts[:-1])
    turns = np.round(west / 360) * (np.abs(west) > 180 + 1e-9)
    xy = outlines.xy - np.repeat(turns, np.diff(firsts))[:, None] * [360, 0]
    outlines = Outlines(xy, *outlines.arrays[1:])
    jumps = np.abs(np.diff(xy[:, 0], append=0)) > 180
    jumps[outlines.path_starts[1:] - 1] = False
    rows = np.flatnonzero(np.logical_or.reduceat((xy[:, 0] > 180 + 1e-9) | (jumps & continuous), firsts[:-1]))
    return _replaced(outlines, rows, [_cut_at_180(outlines, row, continuous) for row in rows.tolist()])


def _cut_at_180(outlines: Outlines, row: int, continuous: bool) -> shapely.Geometry:
    parts: list[shapely.Geometry] = []
    for path in range(*outlines.row_starts[row : row + 2]):
        kind, (x, y) = outlines.path_kinds[path], outlines.xy[slice(*outlines.path_starts[path : path + 2])].T
        x = np.unwrap(x, period=360) if continuous else x
        if kind >= SHELL and abs(x[-1] - x[0]) > 180:  # The ring goes around a pole.
            x, y = np.append(x, [x[-1], x[0]]), np.append(y, [np.copysign(90, y.mean())] * 2)
        make = {POINT: shapely.MultiPoint, LINE: shapely.LineString}.get(kind, shapely.Polygon)
        turns = np.unique(np.floor((x + 180) / 360))
        moved = shapely.make_valid(
            [make(np.column_stack([x - 360 * turn, y])) for turn in turns], method="structure"
        )
        pieces = shapely.get_parts(shapely.intersection(moved, shapely.box(-180, -91, 180, 91)))
        pieces = pieces[shapely.get_dimensions(pieces) == min(kind, SHELL)]
        whole = shapely.union_all(pieces) if kind >= SHELL else shapely.GeometryCollection(list(pieces))
        parts.append(parts.pop() - whole if kind == HOLE else whole)
    return shapely.GeometryCollection(parts)


def _replaced(outlines: Outlines, rows: np.ndarray, shapes: list[shapely.Geometry]) -> Outlines:
    filled = ~shapely.is_empty(mended := np.array(shapes, object))
    if not filled.any():
        return outlines
    order = np.arange(len(outlines))
    order[rows[filled]] = len(outlines) + np.arange(np.count_nonzero(filled))
    return take(join([outlines, Outlines.of(mended[filled])]), order)
