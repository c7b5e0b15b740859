"""A shape over the values that encode it."""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from scipy import sparse

from geovane._core.earth.crs import PLANAR, WGS84, is_geographic
from geovane._core.earth.outlines import Outlines
from geovane._core.typing import TableLike
from geovane._kernels.segment import HOLE, POINT, SHELL
from geovane.layers.geometry import outlines_of
from geovane.shapes.div import DIVEncoder
from geovane.shapes.gps2vec import GPS2VecEncoder, zone_and_band
from geovane.shapes.mpp import MPPEncoder
from geovane.shapes.space import coordinates

_SHAPE = "#d1495b"
_MOST_DOTS = 200_000
_MOST_LABELS = 50


def encoding(
    encoder: MPPEncoder | DIVEncoder | GPS2VecEncoder,
    shape: "shapely.Geometry | TableLike",
    ax: Axes | None = None,
) -> Figure:
    """One shape, with each reference point or tile coloured by its value.

    Parameters
    ----------
    encoder : fitted MPPEncoder, DIVEncoder or GPS2VecEncoder
        With several scales, the first is drawn. A sparse encoder shows only its non-zero values.
    shape : a geometry in the fitted data's CRS, or one row in any form that the encoder reads
    ax : Axes, optional
        Where to draw. By default, a new figure with a colour bar.

    Examples
    --------
    >>> encoder = MPPEncoder(region=(0, 0, 400, 300), resolution=100).fit(["POINT (0 0)"])
    >>> encoding(encoder, "LINESTRING (30 210, 370 90)")
    <Figure size 640x480 with 2 Axes>
    """
    if not isinstance(encoder, MPPEncoder | DIVEncoder | GPS2VecEncoder):
        raise TypeError(
            f"Expected an MPPEncoder, DIVEncoder or GPS2VecEncoder, not {type(encoder).__name__}."
        )
    encoder._check_fitted()
    rows = encoder._read(_as_row(encoder, shape))
    if len(rows) != 1:
        raise ValueError(f"Expected one shape that isn't empty, but got {len(rows):,}.")
    outlines, crs = outlines_of(rows.locations), rows.locations.crs
    values: Any = encoder._transform(rows)
    if isinstance(encoder, GPS2VecEncoder):
        (x, y), values = encoder._grids(*zone_and_band(*rows.locations.points)), values[0, :-2]
        outlines, crs = outlines.to_crs(crs, WGS84), WGS84
    elif isinstance(encoder, DIVEncoder):
        (x, y), values = coordinates(encoder.frame_, encoder._centres(), crs), values[0]
    else:
        if encoder.form_:
            outlines, crs = encoder.form_.apply(outlines, crs), PLANAR
        values = values[:, : len(encoder.layout_)]
        columns, values = (values.indices, values.data) if sparse.issparse(values) else (None, values[0])
        points = encoder.layout_.points if columns is None else encoder.layout_.take(columns)
        x, y = coordinates(encoder.layout_.frame, points, crs)
    if len(values) > _MOST_DOTS:
        raise ValueError(
            f"That is {len(values):,} points to draw; the limit is {_MOST_DOTS:,}. Raise the resolution."
        )
    if is_geographic(crs) and np.ptp((lon := np.append(x, outlines.xy[:, 0])) % 360) < np.ptp(lon) / 2:
        # Counting on past 180° keeps Fiji in one piece.
        x, outlines = x % 360, replace(outlines, xy=np.column_stack([lon[len(x) :] % 360, outlines.xy[:, 1]]))

    axes = ax or Figure((6.4, 4.8), layout="constrained").add_subplot()
    size = min(130, 25_000 / max(len(values), 1))
    marker = "s" if isinstance(encoder, DIVEncoder) else "o"
    dots = axes.scatter(
        x, y, size, values, marker=marker, cmap="viridis_r", vmin=0, vmax=1, linewidths=0, zorder=2
    )
    _draw_outlines(axes, outlines)
    if len(values) <= _MOST_LABELS:
        for at, value in zip(zip(x, y, strict=True), values, strict=True):
            axes.annotate(
                f"{value:.2f}", at, (0, 8), textcoords="offset points", ha="center", fontsize=8, zorder=4
            )
        axes.margins(0.12)
    middle = np.clip(np.mean(axes.get_ylim()), -80, 80)
    axes.set_aspect(1 / np.cos(np.radians(middle)) if is_geographic(crs) else 1)
    figure = axes.get_figure(root=True)
    assert figure is not None
    if ax is None:
        figure.colorbar(dots, label="value", shrink=0.8)
    return figure


def _as_row(encoder: MPPEncoder | DIVEncoder | GPS2VecEncoder, shape: Any) -> Any:
    import geopandas

    if isinstance(shape, str):
        shape = shapely.from_wkt(shape)
    if not isinstance(shape, shapely.Geometry):
        return shape
    return geopandas.GeoSeries([shape], crs=None if encoder.reader_.planar else encoder.reader_.fitted_crs)


def _draw_outlines(axes: Axes, outlines: Outlines) -> None:
    paths = list(zip(np.split(outlines.xy, outlines.path_starts[1:-1]), outlines.path_kinds, strict=True))
    # Matplotlib leaves a hole only where a ring runs against its shell.
    rings = [
        Path(xy if shapely.LinearRing(xy).is_ccw == (kind == SHELL) else xy[::-1], closed=True)
        for xy, kind in paths
        if kind in (SHELL, HOLE)
    ]
    if rings:
        area = PathPatch(Path.make_compound_path(*rings))
        axes.add_collection(PatchCollection([area], facecolor=_SHAPE, edgecolor="none", alpha=0.25, zorder=1))
    axes.add_collection(LineCollection([xy for xy, kind in paths if kind != POINT], color=_SHAPE, zorder=3))
    lone = outlines.xy[outlines.path_starts[:-1][outlines.path_kinds == POINT]]
    axes.plot(*lone.T, "D", color=_SHAPE, markersize=6, zorder=3)
