"""The page for a land-cover model."""

from typing import TYPE_CHECKING

import numpy as np

from geovane import plot
from geovane.plot.landcover import confusion, labelled_places
from geovane.report.page import embed, render

if TYPE_CHECKING:
    from geovane.landcover.assessment import Assessment


def landcover_page(result: "Assessment", title: str = "Land cover") -> str:
    """Held-out scores as one HTML page: per class, as a confusion matrix, and on maps."""
    legend, places = result.samples.legend, result.samples.X[result.scored]
    outcome = np.where(result.truth == result.predicted, "right", "wrong")
    return render(
        "landcover.html",
        heading=title,
        result=result,
        matrix=embed(confusion(result.confusion, legend)),
        maps={
            "Labels": embed(labelled_places(places, result.truth, legend)),
            "Held-out predictions": embed(labelled_places(places, result.predicted, legend)),
            "Mistakes": embed(plot.places(places, outcome, "classes")),
            "Folds": embed(plot.places(result.samples.X, result.fold + 1, "classes")),
        },
    )
