"""A classifier with all that it takes to draw a map."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.classifier import likeliest
from geovane._core.errors import check_state
from geovane.landcover.legend import Legend, own_legend
from geovane.landcover.models import moved
from geovane.layers.layer import Layer
from geovane.layers.raster_grid import Grid


@saved("land-cover-model")
@dataclass(frozen=True, eq=False)
class LandCoverModel:
    """What `geovane landcover train` saves. It predicts the codes of its legend, as its maps show them.

    Attributes
    ----------
    classifier : LandCoverClassifier, or a network
        Fitted. Its classes are in the order of the legend's.
    legend : Legend
    grid : Grid or None
        That of the labels.
    priors : array
        A factor for each class's probability. A balanced sample makes rare classes seem common, and a map
        must undo that.
    dropped : tuple of str
        The classes that the training layer was stripped of, as any other will be.
    """

    classifier: Any
    legend: Legend
    grid: Grid | None
    priors: np.ndarray
    dropped: tuple[str, ...]

    def __post_init__(self) -> None:
        classes = len(self.legend.codes)
        holds = len(self.classifier.classes_) == classes and self.priors.shape == (classes,)
        check_state(holds and (self.priors > 0).all(), "a land-cover model")

    @classmethod
    def of(cls, model: Any) -> Self:
        """This kind of model as it is, or one around a fitted classifier of a layer."""
        if isinstance(model, cls):
            return model
        sees_layer = hasattr(getattr(model, "encoder_", model), "layer")
        if not (sees_layer and hasattr(model, "classes_") and hasattr(model, "predict_proba")):
            raise ValueError(
                f"A map takes a fitted land-cover model, not this {type(model).__name__}. "
                "Make one with 'geovane landcover train'."
            )
        return cls(model, own_legend(model.classes_.tolist())[0], None, np.ones(len(model.classes_)), ())

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.legend.codes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`."""
        return with_priors(self.classifier.predict_proba(X), self.priors)

    def predict(self, X: Any) -> np.ndarray:
        """The code of the likeliest class."""
        return likeliest(self.classes_, self.predict_proba(X))

    def with_layer(self, layer: Layer, n_jobs: int | None = None) -> Self:
        """This model for another region's objects."""
        layer = layer.drop([pattern for pattern in self.dropped if has_class(layer, pattern)])
        return replace(self, classifier=moved(self.classifier, layer, n_jobs))


def with_priors(probabilities: np.ndarray, priors: np.ndarray) -> np.ndarray:
    weighted = probabilities * priors
    return weighted / weighted.sum(axis=1, keepdims=True)


def has_class(layer: Layer, pattern: str) -> bool:
    stem = pattern.removesuffix("*")
    return pattern in layer.names or (stem != pattern and any(name.startswith(stem) for name in layer.names))
