"""The page for a comparison."""

from typing import TYPE_CHECKING, Any

import numpy as np

from geovane import plot
from geovane._core.earth.crs import PLANAR, WGS84
from geovane.report.page import embed, render
from geovane.validation.regimes import FUTURE

if TYPE_CHECKING:
    from geovane.comparison import Comparison


def comparison_page(comparison: "Comparison", loading: str = "") -> str:
    """The result of `compare` as one HTML page: verdict, scores, maps and the lines that rebuild the winner.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`.
    loading : str, default=""
        Python that defines `X` and `y`, to go before those lines.
    """
    sample, amounts = comparison.sample, comparison.classes is None
    xy = np.column_stack([sample.x, sample.y])

    def draw(values: Any, kind: str, rows: Any = slice(None)) -> str:
        return embed(plot.places(xy[rows], values, kind, crs=PLANAR if sample.planar else WGS84))

    tested = {regime: fold >= 0 for regime, fold in sample.folds.items() if (fold >= 0).any()}
    regimes_by_code: dict[str, list[str]] = {}
    for verdict in comparison.verdicts:
        regimes_by_code.setdefault(comparison.code(verdict.regime, loading), []).append(verdict.regime)
    residual_kind = "differences" if amounts else "amounts"
    return render(
        "comparison.html",
        result=comparison,
        chart=embed(plot.scores(comparison)),
        target_map=draw(sample.target, "amounts" if amounts else "classes"),
        time_chart=embed(plot.over_time(comparison)) if comparison.steps else None,
        # A map can't show folds in time.
        fold_maps={
            regime: draw(sample.folds[regime][rows] + 1, "classes", rows)
            for regime, rows in tested.items()
            if regime != FUTURE
        },
        feature_maps={
            name: draw(values, "amounts", sample.featured) for name, values in sample.features.items()
        },
        residual_maps={
            regime: draw(sample.residuals[regime][rows], residual_kind, rows)
            for regime, rows in tested.items()
        },
        regimes_by_code=regimes_by_code,
        has_loading=bool(loading),
    )
