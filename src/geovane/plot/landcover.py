"""Land cover as figures: samples and a confusion matrix."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from geovane._core.arrays import sample
from geovane._core.inputs.reader import LocationReader
from geovane.mapping.legend import Legend
from geovane.mapping.preview import NO_DATA
from geovane.plot.maps import _MOST_DRAWN, _lay_out

_MOST_COUNTS_SHOWN = 25  # Classes. With more, the numbers would not fit their squares.


def labelled_places(X: Any, positions: np.ndarray, legend: Legend) -> Figure:
    """A dot for each row, in the colour of the class at its position in the legend."""
    _, rows = LocationReader.fit(X)
    figure = Figure((5.2, 5.2), layout="constrained")
    ax, drawn = figure.subplots(), sample(len(rows), _MOST_DRAWN)
    x, y = _lay_out(ax, rows.locations.take(drawn))
    colours = to_rgba_array(legend.colours)[rows.select(positions)[drawn]]
    ax.scatter(x, y, c=colours, s=float(np.clip(22_000 / len(drawn), 2.5, 36)), linewidths=0, marker="s")
    ax.set_facecolor(NO_DATA)
    for scale_part in [*ax.lines, *ax.texts]:
        scale_part.set_color("white")  # type: ignore[attr-defined]
    return figure


def confusion(counts: np.ndarray, legend: Legend) -> Figure:
    """A confusion matrix with a row for each true class, shaded by each square's share of its row."""
    side = float(np.clip(0.5 * len(counts), 3, 12))
    figure = Figure((side + 4, side + 0.5), layout="compressed")
    ax = figure.subplots()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    crowded = len(counts) > _MOST_COUNTS_SHOWN
    for row, column in np.argwhere(counts * (not crowded)):
        colour = "white" if shares[row, column] > 0.55 else "#1c2128"
        ax.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", color=colour, fontsize=8)
    ax.set_xticks(range(len(counts)), map(str, legend.codes), rotation=90 * crowded)
    ax.set_yticks(range(len(counts)), legend.short_captions, parse_math=False)
    ax.set(xlabel="Predicted", ylabel="Label")
    ax.tick_params(length=0, labelsize=9)
    ax.spines[:].set_visible(False)
    return figure
