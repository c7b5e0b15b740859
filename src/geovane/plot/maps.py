"""Maps of one value for each row."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from geovane._core.arrays import sample
from geovane._core.docstrings import documented
from geovane._core.earth.local_frame import LocalFrame
from geovane._core.earth.units import round_length
from geovane._core.errors import check_choice
from geovane._core.inputs.reader import LocationReader
from geovane._core.inputs.table import Table, as_numbers
from geovane._core.typing import Column, ColumnNames, CRSLike, TableLike

GREY = "#b8bec6"
_MOST_DRAWN = 100_000
_WIDE = 1_500_000.0  # Metres from the middle beyond which degrees make a more familiar map.
_CLASS_COLOURS = [
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#6a3d9a",
    "#8c6d31",
    "#222",
]


@documented
def places(
    X: TableLike,
    values: Column,
    kind: str = "auto",
    *,
    ax: Axes | None = None,
    location: ColumnNames = None,
    crs: CRSLike = None,
) -> Figure:
    """A map of the rows of `X`, coloured by a target, a feature, residuals or folds.

    Parameters
    ----------
    X : table or geometries
        Shapes are drawn as a point on each. Of more than 100,000 rows, a sample is drawn.
    values : array-like
        One for each row. Gaps are grey.
    kind : {"auto", "amounts", "differences", "classes"}, default="auto"
        Differences get colours that part at 0. By default, numbers are amounts and all else is classes.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    {location}
    {crs}

    Returns
    -------
    Figure

    See Also
    --------
    geovane.write_map : A model's prediction for every cell.

    Examples
    --------
    >>> import geovane as gv
    >>> homes = pd.DataFrame({"lat": np.linspace(60, 60.1, 50), "lon": 10.0})
    >>> figure = places(homes, gv.SpatialKFold().assign(homes).fold, "classes")
    >>> [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    ['0', '1', '2', '3', '4']
    """
    check_choice(kind, "kind", ("auto", "amounts", "differences", "classes"))
    _, rows = LocationReader.fit(X, location, crs)
    if not len(rows):
        raise ValueError("No row has a location, so there is nothing to map.")
    if (given := Table(values)).names[1:] or len(given) != len(rows.table):
        raise ValueError(f"values must hold one value for each of the {len(rows.table):,} rows of X.")
    column = np.asarray(given.column(given.names[0]))
    if kind == "auto":
        numbers = pd.api.types.infer_dtype(column) in ("floating", "integer", "mixed-integer-float")
        kind = "amounts" if numbers else "classes"

    ax = ax or Figure((5.2, 5.2), layout="constrained").subplots()
    # In a random order, so that no value is always on top.
    drawn = np.random.default_rng(0).permutation(sample(len(rows), _MOST_DRAWN))
    x, y = _lay_out(ax, rows.locations.take(drawn))
    dots = {"s": float(np.clip(22_000 / len(np.unique(x + 1j * y)), 2.5, 36)), "linewidths": 0}
    if kind == "classes":
        _draw_classes(ax, x, y, rows.select(column)[drawn], dots)
    else:
        _draw_amounts(ax, x, y, rows.select(as_numbers(column, "values"))[drawn], kind, dots)
    return ax.get_figure(root=True)  # type: ignore[return-value]


def _lay_out(ax: Axes, locations: Any) -> tuple[np.ndarray, np.ndarray]:
    """Set up the axes, and give the points' positions on them."""
    frame = LocalFrame.around(locations)
    x, y = frame.plane(*locations.points)
    ax.set_facecolor("#f4f5f7")
    ax.spines[:].set_visible(False)
    if not frame.planar and np.quantile(np.hypot(x, y), 0.95) > _WIDE:
        x, y = locations.points
        if np.ptp(x % 360) < np.ptp(x) - 90:  # Such as the Pacific, which the antimeridian would tear.
            x = x % 360
        ax.set_aspect("equal")
        ax.xaxis.set_major_formatter(lambda lon, _: f"{(lon + 180) % 360 - 180:g}°")
        ax.yaxis.set_major_formatter("{x:g}°")
        ax.tick_params(length=0, labelsize=8, labelcolor="#555")
        return x, y

    # A few far outliers must not shrink the city to a dot.
    low, high = np.quantile([x, y], [0.01, 0.99], axis=1, method="nearest")
    reach = (high - low).max() / 2 or np.inf
    inside = ((low - reach <= np.c_[x, y]) & (np.c_[x, y] <= high + reach)).all(axis=1)
    side = 1.12 * (max(np.ptp(x[inside]), np.ptp(y[inside])) or 100)
    middle_x, middle_y = ((axis[inside].min() + axis[inside].max()) / 2 for axis in (x, y))
    ax.set(xlim=(middle_x - side / 2, middle_x + side / 2), ylim=(middle_y - side / 2, middle_y + side / 2))
    ax.set(aspect="equal", xticks=[], yticks=[])
    _draw_scale(ax, side, frame.planar)
    if not inside.all():
        note = f"{np.count_nonzero(~inside):,} far off the map"
        ax.text(0.98, 0.02, note, transform=ax.transAxes, ha="right", fontsize=8, color="#555")
    return x, y


def _draw_scale(ax: Axes, side: float, planar: bool) -> None:
    length = round_length(side / 5)
    text = f"{length:g}" if planar else f"{length:g} m" if length < 1000 else f"{length / 1000:,g} km"
    ax.plot([0.03, 0.03 + length / side], [0.03, 0.03], transform=ax.transAxes, color="#333", linewidth=1.5)
    ax.text(0.03, 0.045, text, transform=ax.transAxes, fontsize=8, color="#333")


def _draw_amounts(ax: Axes, x: np.ndarray, y: np.ndarray, values: np.ndarray, kind: str, dots: Any) -> None:
    known = np.isfinite(values)
    ax.scatter(x[~known], y[~known], color=GREY, **dots)
    if not known.any():
        return
    low, high = np.quantile(values[known], [0.02, 0.98])
    if low == high:
        low, high = values[known].min(), values[known].max()
    if kind == "differences":
        norm, colours = CenteredNorm(halfrange=max(-low, high)), colormaps["coolwarm"]
    else:
        norm, colours = Normalize(low, high), colormaps["viridis"]  # type: ignore[assignment]
    points = ax.scatter(x[known], y[known], c=values[known], norm=norm, cmap=colours, **dots)
    bar = ax.figure.colorbar(
        points, ax.inset_axes((0.15, _key_top(ax) - 0.035, 0.7, 0.03)), location="bottom"
    )
    bar.outline.set_visible(False)  # type: ignore[operator]
    bar.ax.locator_params(nbins=5)
    bar.ax.tick_params(labelsize=9, length=2)


def _draw_classes(ax: Axes, x: np.ndarray, y: np.ndarray, values: np.ndarray, dots: Any) -> None:
    codes, classes = pd.factorize(values, sort=True)
    commonest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    named = np.sort(commonest[: len(_CLASS_COLOURS)])
    colours = np.full(len(classes) + 1, GREY, object)  # The last is for gaps, whose code is -1.
    colours[named] = _CLASS_COLOURS[: len(named)]
    ax.scatter(x, y, c=colours[codes].tolist(), **dots)
    keys = [(f"{classes[code]!s:.24}", colours[code]) for code in named]
    if len(classes) > len(named):
        keys.append((f"{len(classes) - len(named):,} more", GREY))
    legend = ax.legend(
        [Line2D([], [], color=colour, marker="o", linestyle="") for _, colour in keys],
        [label for label, _ in keys],
        loc="upper center",
        bbox_to_anchor=(0.5, _key_top(ax) + 0.01),
        ncols=min(5, 56 // (6 + max((len(label) for label, _ in keys), default=0))),
        frameon=False,
        fontsize=9,
        handletextpad=0,
        columnspacing=0.8,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # Labels are the user's, and may hold dollar signs.


def _key_top(ax: Axes) -> float:
    """Where a key may start, in fractions of the map's height: below any degrees."""
    return -0.1 if len(ax.get_xticks()) else 0.0
