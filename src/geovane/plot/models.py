"""Whether a model's intervals and probabilities hold."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

if TYPE_CHECKING:
    from geovane.models.assessment import Assessment

_COLOURS = ("#0072b2", "#e69f00", "#009e73")


def calibration(assessment: "Assessment") -> Figure:
    """What a model promised against what came true, in each regime. The diagonal is perfect."""
    from geovane.models.assessment import LEVELS

    figure = Figure((5, 4.6), layout="constrained")
    ax, amounts = figure.subplots(), assessment.trials[0].intervals is not None
    drawn: list[Any] = []
    for trial, colour in zip(assessment.trials, _COLOURS, strict=False):
        points = (
            (LEVELS, trial.coverage) if amounts else trial.reliability[["predicted", "observed"]].to_numpy().T
        )
        ax.plot(*points, "o-", color=colour, markersize=4.5, linewidth=1.3, label=trial.name)
        drawn.extend(points)
    low, high = np.concatenate(drawn).min(), np.concatenate(drawn).max()
    limits = low - 0.05 * (high - low) - 0.001, high + 0.05 * (high - low) + 0.001
    ax.axline((low, low), slope=1, color="#777", linestyle="--", linewidth=1, zorder=0)
    ax.set(
        xlim=limits,
        ylim=limits,
        aspect="equal",
        xlabel="Level of the interval" if amounts else "Predicted probability",
        ylabel="True values inside" if amounts else "Observed share",
    )
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10]))
        axis.set_major_formatter(PercentFormatter(1, None if high - low < 0.1 else 0))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="upper left")
    return figure
