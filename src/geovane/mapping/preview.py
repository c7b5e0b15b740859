"""A picture of a map."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from geovane._core.earth.crs import is_geographic
from geovane.layers.raster_grid import Grid
from geovane.mapping.legend import Legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PREVIEW_CELLS = 1200
NO_DATA = "#30353b"  # Dark, since many of CORINE's colours are pale.
_KEYS_TO_A_COLUMN = 40


def draw_preview(
    bands: np.ma.MaskedArray, names: Sequence[str], grid: Grid, legend: Legend | None
) -> "Figure":
    """The prediction and, where the map has them, the interval's width and the area of applicability.

    `bands` holds the first three of `names`, and the last.
    """
    from matplotlib.figure import Figure

    a, b, _, d, e, _ = grid.transform
    aspect = math.hypot(b, e) / math.hypot(a, d)
    if is_geographic(grid.crs):
        aspect /= math.cos(math.radians(min(abs(grid.outline.centroid.y), 80)))
    bands = bands[:, :: -1 if e > 0 else 1]
    titles = [
        "Prediction",
        *["Width of the interval"] * ("prediction_low" in names),
        *["Applicability"] * ("applicable" in names),
    ]
    tall = float(np.clip(aspect * grid.height / grid.width, 0.25, 5))
    across, down = (len(titles), 1) if tall > 0.6 else (1, len(titles))
    width = min(9 / across, 8 / tall)
    figure = Figure((across * (width + 1.8), down * (width * tall + 0.6)), layout="compressed")
    for ax, title in zip(figure.subplots(down, across, squeeze=False).flat, titles, strict=True):
        if title == "Applicability":
            inside = bands[-1].mean()
            captions = [f"Outside, {1 - inside:.0%}", f"Inside, {inside:.0%}"]
            _draw_classes(ax, bands[-1], ["#e08a3c", "#cfe3ef"], captions, aspect)
        elif title != "Prediction":
            _draw_amounts(ax, bands[2] - bands[1], "magma", aspect)
        elif legend:
            positions = np.ma.array(np.searchsorted(legend.codes, bands[0]), mask=bands[0].mask)
            _draw_classes(ax, positions, legend.colours, legend.short_captions, aspect)
        else:
            _draw_amounts(ax, bands[0], "viridis", aspect)
        ax.set_axis_off()
        ax.set_title(title if len(titles) > 1 else "", loc="left")
    return figure


def _draw_amounts(ax: "Axes", values: Any, colours: str, aspect: float) -> None:
    from matplotlib import colormaps

    values = np.ma.masked_invalid(values)
    low, high = np.percentile(values.compressed(), [1, 99]) if values.count() else (0, 1)
    shades = colormaps[colours].with_extremes(bad="#e4e6e9")
    image = ax.imshow(values, shades, vmin=low, vmax=high, aspect=aspect, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, extend="both", shrink=0.7).outline.set_visible(False)


def _draw_classes(
    ax: "Axes", positions: Any, colours: Sequence[str], captions: list[str], aspect: float
) -> None:
    from matplotlib.colors import to_rgba_array
    from matplotlib.patches import Patch

    palette = [*colours, NO_DATA]
    picture = to_rgba_array(palette).astype(np.float32)[np.ma.filled(positions, -1).astype(int)]
    ax.imshow(picture, aspect=aspect, interpolation="nearest")
    key = ax.legend(
        [Patch(facecolor=colour, edgecolor="#777", linewidth=0.5) for colour in palette],
        [*captions, "No data"],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=1 + len(colours) // _KEYS_TO_A_COLUMN,
        frameon=False,
        fontsize=9,
    )
    for text in key.get_texts():
        text.set_parse_math(False)
