"""What a map holds for each kind of model."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from geovane.io.geotiff import BandLayout
from geovane.mapping.legend import Legend, own_legend


class Product(Protocol):
    """The files of a map. The first band of the first is the prediction: an amount, or a legend's code."""

    @property
    def legend(self) -> Legend | None: ...

    @property
    def layouts(self) -> list[BandLayout]: ...

    def predict(self, X: Any) -> np.ndarray:
        """A column for each band of each file in turn."""


def class_tags(legend: Legend) -> dict[str, str]:
    """The metadata that names a band's codes, and marks it as classes for `read_raster` and GIS programs."""
    names = {f"class_{code}": name for code, name in zip(legend.codes, legend.names, strict=True)}
    return {"LAYER_TYPE": "thematic", **names}


@dataclass(frozen=True)
class Predictions:
    """One file with all that a model gives: a prediction, an interval or probabilities, and applicability."""

    model: Any
    level: float

    def __post_init__(self) -> None:
        if not hasattr(self.model, "predict"):
            raise ValueError(
                f"A map takes a model that predicts, not this {type(self.model).__name__}. Make one with "
                "GeoRegressor, GeoClassifier or 'geovane train'."
            )

    @property
    def legend(self) -> Legend | None:
        return own_legend(self._classes)[0] if self._classes else None

    @property
    def layouts(self) -> list[BandLayout]:
        names = ["prediction"]
        if self._classes and hasattr(self.model, "predict_proba"):
            names += [f"probability_{name}" for name in self._classes]
        if self._has_table:
            names += ["applicable"] if self._classes else ["prediction_low", "prediction_high", "applicable"]
        return [BandLayout(tuple(names), tags=class_tags(self.legend) if self.legend else {})]

    def predict(self, X: Any) -> np.ndarray:
        model = self.model
        if self._has_table:
            if isinstance(model, Pipeline):
                model, X = model[-1], model[:-1].transform(X) if len(model) > 1 else X
            table = model.predict_table(X, level=self.level)
            predicted, others = (
                table.iloc[:, 0].to_numpy(),
                table.iloc[:, 1:].to_numpy(float, na_value=np.nan),
            )
        elif self._classes and hasattr(model, "predict_proba"):
            others = np.asarray(model.predict_proba(X))
            predicted = np.where(np.isnan(others[:, 0]), None, model.classes_[others.argmax(axis=1)])
        else:
            predicted, others = np.asarray(model.predict(X)), np.empty((len(X), 0))
        if predicted.size != len(X):
            raise ValueError("The model predicts several targets, and a map holds one. Fit a model for each.")
        if self._classes:
            codes = np.append(own_legend(self._classes)[1], np.nan)
            predicted = codes[pd.Index(model.classes_).get_indexer(predicted.ravel())]
        return np.column_stack([predicted, others])

    @property
    def _classes(self) -> list[Any]:
        """As plain values, with whole numbers as integers."""
        classes = getattr(self.model, "classes_", None)
        listed = [] if classes is None else np.asarray(classes).tolist()
        return [int(one) if isinstance(one, float) and one.is_integer() else one for one in listed]

    @property
    def _has_table(self) -> bool:
        return hasattr(self.model[-1] if isinstance(self.model, Pipeline) else self.model, "predict_table")
