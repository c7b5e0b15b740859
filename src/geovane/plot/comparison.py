"""The scores of a comparison as charts."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

if TYPE_CHECKING:
    from geovane.comparison import Comparison, Verdict

_COLOURS = ("#e69f00", "#0072b2", "#222222")
_WINNER, _BASELINE = "#0072b2", "#777777"


def scores(comparison: "Comparison") -> Figure:
    """Each feature set's error under each model, with its spread over the folds, for each regime.

    A dashed line marks the best baseline, and hollow dots are estimates for sets that were cut short. The
    constant is named in the axis's label, since it would often squeeze all else into a corner. So would a
    score far worse than it, which gets an arrow at the edge.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`.
    """
    rows, regimes = len(comparison.by_features(comparison.verdicts[0].regime)), len(comparison.verdicts)
    figure = Figure((4 + 3 * regimes, 1.2 + 0.42 * rows), layout="constrained")
    axes = figure.subplots(1, regimes, sharex=True, sharey=True)
    ceiling = 1.25 * max(
        next(iter(comparison.by_features(v.regime).values()))[0].error for v in comparison.verdicts
    )
    for ax, verdict in zip(axes, comparison.verdicts, strict=True):
        _draw_scores(ax, comparison, verdict, ceiling)
    axes[0].invert_yaxis()
    keys = {label: key for ax in axes for key, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=5, frameon=False)
    return figure


def over_time(comparison: "Comparison") -> Figure:
    """The error and the bias of the future's winner, step by step. Each band was predicted from those before.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare` on a table with dates.
    """
    if not (steps := comparison.steps):
        raise ValueError("This comparison did not score the future. Give compare a column of dates as time=.")
    dated = "-" in steps[0].first[1:]
    ends = np.array([(step.first, step.last) for step in steps], "M8[h]" if dated else float)
    middles, numbers = ends[:, 0] + (ends[:, 1] - ends[:, 0]) / 2, np.array([step.number for step in steps])
    has_bias = steps[0].bias is not None
    figure = Figure((10, 3.2), layout="constrained")
    axes = figure.subplots(1, 1 + has_bias, sharex=True, squeeze=False)[0]
    lines = [
        (axes[0], [step.baseline_error for step in steps], _BASELINE, "best baseline"),
        (axes[0], [step.error for step in steps], _WINNER, "winner"),
    ]
    axes[0].set_title(comparison.metric, loc="left", fontweight="bold", parse_math=False)
    if has_bias:
        lines.append((axes[1], list(map(comparison.shown_bias, steps)), _WINNER, "winner"))
        unit = f" ({comparison.bias_unit.strip()})" * bool(comparison.bias_unit)
        axes[1].set_title(f"Bias{unit}: above 0 is too high", loc="left", fontweight="bold")
        axes[1].axhline(0, color="#222", linewidth=0.8)
    for number in np.unique(numbers):
        own = numbers == number
        for ax, values, colour, label in lines:
            ax.plot(middles[own], np.array(values)[own], "o-", color=colour, markersize=4, label=label)
        for ax in axes:
            shade = ("#e6e9ed", "#f4f5f7")[number % 2]
            ax.axvspan(ends[own].min(), ends[own].max(), color=shade, linewidth=0, zorder=-1)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        if dated:
            ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    axes[0].set_ylim(0, 1.08 * axes[0].get_ylim()[1])
    axes[0].legend(*(part[:2] for part in axes[0].get_legend_handles_labels()), frameon=False)
    return figure


def _draw_scores(ax: Axes, comparison: "Comparison", verdict: "Verdict", ceiling: float) -> None:
    table = comparison.by_features(verdict.regime)
    baseline = min(score.error for row in table.values() for score in row if score.is_baseline)
    (constant,) = table.pop(next(iter(table)))
    estimated = np.array([row[0].cut_short for row in table.values()])
    for at, (model, colour) in enumerate(zip(comparison.models, _COLOURS, strict=False)):
        cells = [(row[at].error, row[at].spread or 0) if row[at:] else (np.nan, 0) for row in table.values()]
        errors, spreads = np.array(cells).T
        heights = np.arange(len(table)) + 0.22 * (at - (len(comparison.models) - 1) / 2)
        wild = errors > ceiling
        edge: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "clip_on": False, "in_layout": False}
        ax.plot(np.ones(wild.sum()), heights[wild], ">", color=colour, **edge)
        errors[wild] = np.nan
        ax.errorbar(errors, heights, xerr=spreads, fmt="o", color=colour, markersize=4.5, lw=1.2, label=model)
        ax.plot(errors[estimated], heights[estimated], "o", color="white", markersize=2.2, zorder=3)
    ax.axvline(baseline, color=_BASELINE, linestyle="--", linewidth=1, label="best baseline", zorder=0)
    if estimated.any():
        ax.plot([], [], "o", color=_BASELINE, markerfacecolor="white", markersize=4.5, label="cut short")
    for at, name in enumerate(table):
        if name == verdict.features or at % 2:
            colour = "#dff2e5" if name == verdict.features else "#f4f5f7"
            ax.axhspan(at - 0.5, at + 0.5, color=colour, linewidth=0, zorder=-1)
    ax.set_yticks(range(len(table)), list(table), parse_math=False)
    ax.set_ylim(-0.5, len(table) - 0.5)
    ax.set_xlabel(f"{comparison.metric} (a constant: {comparison.number(constant.error)})", parse_math=False)
    ax.set_title(verdict.regime.capitalize(), loc="left", fontweight="bold")
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=5, prune="upper")
