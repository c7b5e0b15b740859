"""The page for a trained model."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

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

    name = f"Prediction less truth{', in %' * relative}" if amounts else "Probability given to wrong classes"

    def maps(trial: "Trial") -> dict[str, str]:
        errors = 100 * trial.errors / trial.truth if relative else trial.errors
        # Rows at one place would hide each other.
        means = pd.DataFrame({"error": errors, "inside": trial.applicable}).groupby([*trial.places.T]).mean()
        if means.empty:
            return {}
        xy, crs = np.array(means.index.tolist()), PLANAR if assessment.planar else WGS84
        inside = np.where(means.inside >= 0.5, "applicable", "not applicable")
        return {
            name: embed(plot.places(xy, means.error, "differences" if amounts else "amounts", crs=crs)),
            "Applicability": embed(plot.places(xy, inside, "classes", crs=crs)),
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
