"""The page for a trained model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from geovane import plot
from geovane._core.earth.crs import PLANAR, WGS84
from geovane.plot.models import calibration
from geovane.report.page import embed, render

if TYPE_CHECKING:
    from geovane.models.assessment import Assessment, Trial
    from geovane.models.base import GeoModel


def model_page(assessment: "Assessment", model: "GeoModel", target: str) -> str:
    """A model's scores, its calibration, and maps of its errors and applicability, as one HTML page."""
    amounts, relative = assessment.trials[0].intervals is not None, getattr(model, "log_", False)

    def maps(trial: "Trial") -> dict[str, str]:
        def draw(values: Any, kind: str) -> str:
            crs = PLANAR if assessment.planar else WGS84
            return embed(plot.places(trial.places[placed], values[placed], kind, crs=crs))

        if not (placed := ~np.isnan(trial.places[:, 0])).any():
            return {}
        errors = 100 * trial.errors / trial.truth if relative else trial.errors
        name = (
            f"Prediction less truth{', in %' * relative}" if amounts else "Probability given to wrong classes"
        )
        return {
            name: draw(errors, "differences" if amounts else "amounts"),
            "Applicability": draw(np.where(trial.applicable, "applicable", "not applicable"), "classes"),
        }

    return render(
        "model.html",
        target=target,
        result=assessment,
        table=assessment.table(),
        weights=model.weights_,
        amounts=amounts,
        relative=relative,
        chart=embed(calibration(assessment)),
        maps={trial.name: maps(trial) for trial in assessment.trials},
    )
