"""The page for a comparison."""

from typing import TYPE_CHECKING, Any

import numpy as np

from geovane import plot
from geovane._core.earth.crs import PLANAR, WGS84
from geovane.report.page import embed, render

if TYPE_CHECKING:
    from geovane.comparison import Comparison


def comparison_page(comparison: "Comparison", loading: str = "") -> str:
    """The result of `compare` as one HTML page: verdict, scores, maps and the lines that rebuild the winner.

    `loading` is Python that defines `X` and `y`, to go before those lines.
    """
    sample, amounts = comparison.sample, comparison.classes is None
    xy = np.column_stack([sample.x, sample.y])

    def draw(values: Any, kind: str) -> str:
        return embed(plot.places(xy, values, kind, crs=PLANAR if sample.planar else WGS84))

    regimes_by_code: dict[str, list[str]] = {}
    for verdict in comparison.verdicts:
        regimes_by_code.setdefault(comparison.code(verdict.regime, loading), []).append(verdict.regime)
    residual_kind = "differences" if amounts else "amounts"
    return render(
        "comparison.html",
        result=comparison,
        chart=embed(plot.scores(comparison)),
        target_map=draw(sample.target, "amounts" if amounts else "classes"),
        fold_maps={regime: draw(fold + 1, "classes") for regime, fold in sample.folds.items()},
        feature_maps={name: draw(values, "amounts") for name, values in sample.features.items()},
        residual_maps={regime: draw(values, residual_kind) for regime, values in sample.residuals.items()},
        regimes_by_code=regimes_by_code,
        has_loading=bool(loading),
    )
