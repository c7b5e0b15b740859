"""Figures of one place's surroundings."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from geovane._core.errors import check_whole
from geovane._core.typing import TableLike
from geovane.context.channels import ChannelEncoder
from geovane.context.gscm import GSCMEncoder
from geovane.layers.classes import matching
from geovane.layers.layer import Layer

_INK, _MARK = "#2b6a99", "#d1495b"
_MOST_CLASSES = 64


def channels(
    encoder: ChannelEncoder, place: TableLike, classes: Sequence[str] | None = None, most: int = 8
) -> Figure:
    """One place's channels side by side, north up, with the place in the middle.

    Parameters
    ----------
    encoder : fitted ChannelEncoder
    place : one row, in any form that the encoder reads
    classes : sequence of str, optional
        The classes to draw. By default, the `most` that touch the most pixels.
    most : int
        How many classes to draw if none are named, up to 64.

    Examples
    --------
    >>> layer = Layer([[30, 40], [60, 0]], ["shop", "tree"], crs="planar", extent=(-99, -99, 99, 99))
    >>> channels(ChannelEncoder(layer, radius=80, crs="planar").fit([[0, 0]]), [[0, 0]])
    <Figure size 640x320 with 3 Axes>
    """
    features, layer = _encode_one(encoder, ChannelEncoder, place), encoder.layer
    stack = features.reshape(len(layer.names), encoder.side_**2).tocsr()
    chosen = _choose(layer, classes, np.diff(stack.indptr), most)
    images = stack[chosen].toarray().reshape(-1, encoder.side_, encoder.side_)
    columns = min(len(chosen), 4)
    rows = math.ceil(len(chosen) / columns)
    figure = Figure(figsize=(2.6 * columns + 1.2, 2.7 * rows + 0.5), layout="constrained")
    # A few busy junctions would leave every other pixel pale.
    top = max(2, np.quantile(images[images > 0], 0.99)) if images.any() else 2
    colours, scale = colormaps["viridis_r"].with_extremes(under="white"), Normalize(0.5, top + 0.5)
    edge = encoder.radius_
    for position, (member, image) in enumerate(zip(chosen, images, strict=True)):
        axes = figure.add_subplot(rows, columns, position + 1)
        drawn = axes.imshow(image, colours, scale, extent=(-edge, edge, -edge, edge), interpolation="nearest")
        axes.plot(0, 0, "+", color=_MARK, markersize=9)
        axes.set_title(layer.names[member], fontsize=10, parse_math=False)
        axes.set(xticks=[-edge, 0, edge], yticks=[-edge, 0, edge])
        axes.tick_params(
            labelsize=8, labelleft=position % columns == 0, labelbottom=position >= len(chosen) - columns
        )
    ticks = MaxNLocator(integer=True)
    figure.colorbar(
        drawn, ax=figure.axes, label="objects in the pixel", ticks=ticks, extend="max", shrink=0.8
    )
    figure.supxlabel(f"east{_unit(layer)}", fontsize=10)
    figure.supylabel(f"north{_unit(layer)}", fontsize=10)
    return figure


def statistics(
    encoder: GSCMEncoder, place: TableLike, classes: Sequence[str] | None = None, most: int = 20
) -> Figure:
    """One place's configuration matrix: for each class, a bar from least to greatest and a dot at the mean.

    Parameters
    ----------
    encoder : fitted GSCMEncoder
    place : one row, in any form that the encoder reads
    classes : sequence of str, optional
        The classes to draw. By default, the `most` that come nearest.
    most : int
        How many classes to draw if none are named, up to 64.

    Examples
    --------
    >>> layer = Layer([[30, 40], [60, 0]], ["shop", "tree"], crs="planar", extent=(-99, -99, 99, 99))
    >>> statistics(GSCMEncoder(layer, radius=80, crs="planar").fit([[0, 0]]), [[0, 0]])
    <Figure size 900x162 with 2 Axes>
    """
    matrix, layer = _encode_one(encoder, GSCMEncoder, place).reshape(-1, 6), encoder.layer
    chosen = _choose(layer, classes, np.nan_to_num(2 * encoder.radius_ - matrix[:, 0]), most)
    figure = Figure(figsize=(9, 1.1 + 0.26 * len(chosen)), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    lines = np.arange(len(chosen))
    for axes, (least, mean, greatest) in zip((left, right), matrix[chosen].T.reshape(2, 3, -1), strict=True):
        axes.hlines(lines, least, greatest, color=_INK, linewidth=5, alpha=0.45)
        axes.plot(mean, lines, "o", color=_MARK, markersize=5, clip_on=False)
        axes.grid(color="0.92")
        axes.set_axisbelow(True)
    left.set_yticks(lines, [layer.names[member] for member in chosen], parse_math=False)
    left.set(xlabel=f"distance{_unit(layer)}", xlim=(0, encoder.radius_), ylim=(len(chosen) - 0.5, -0.5))
    right.set(xlabel="azimuth", xlim=(0, 360))
    right.set_xticks(range(0, 361, 90), list("NESWN"))
    figure.suptitle("From least to greatest, with a dot at the mean", fontsize=10)
    return figure


def _encode_one(encoder: ChannelEncoder | GSCMEncoder, kind: type, place: Any) -> Any:
    if not isinstance(encoder, kind):
        raise TypeError(f"This figure needs a fitted {kind.__name__}, not {type(encoder).__name__}.")
    rows = encoder._read(place)
    if len(rows) != 1:
        raise ValueError(f"A figure shows one place, not {len(rows):,}. Pass one row, as in homes.iloc[[0]].")
    return encoder._transform(rows)


def _choose(layer: Layer, classes: Sequence[str] | None, scores: np.ndarray, most: int) -> list[int]:
    """The classes asked for, or else those with the highest scores above 0."""
    if classes is None:
        best = np.argsort(-scores, kind="stable")[: check_whole(most, "most", 1, _MOST_CLASSES)]
        if not scores[best].any():
            raise ValueError(
                "The layer has no object within the radius of this place, so there is nothing to draw."
            )
        return best[scores[best] > 0].tolist()
    names = matching([classes], layer.names)
    if not 0 < len(names) <= _MOST_CLASSES:
        raise ValueError(f"A figure shows 1 to {_MOST_CLASSES} classes, not {len(names):,}.")
    return [layer.names.index(name) for name in names]


def _unit(layer: Layer) -> str:
    return "" if layer.planar else " (m)"
