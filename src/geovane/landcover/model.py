"""A classifier with all that it takes to draw a map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.classifier import likeliest
from geovane._core.errors import check_state
from geovane._core.typing import FilePath, TableLike
from geovane.io.geotiff import BandLayout
from geovane.landcover.area import data_area, finest_grid, grid_over
from geovane.landcover.models import inputs_of, moved
from geovane.layers.binding import AnyLayer, layers_of, listed_layers, split_layers
from geovane.layers.layer import Layer
from geovane.layers.raster_grid import Grid
from geovane.mapping.extent import checked, read_region
from geovane.mapping.inputs import CellInput
from geovane.mapping.legend import Legend, own_legend
from geovane.mapping.products import class_tags
from geovane.mapping.tiles import MapJob


@saved("land-cover-model")
@dataclass(frozen=True, eq=False)
class LandCoverModel:
    """What `geovane landcover train` saves. It predicts the codes of its legend, as its maps show them.

    Attributes
    ----------
    classifier : LandCoverClassifier, or a network
        Fitted. Its classes are in the order of the legend's.
    legend : Legend
        The classes' codes, names and colours.
    grid : Grid or None
        That of the labels, if they had one of their own.
    priors : array
        A factor for each class's probability. A balanced sample makes rare classes seem common, and a map
        must undo that. They are all 1 if the labels didn't cover their area.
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
        sees_layer = hasattr(getattr(model, "encoder_", model), "layer") and layers_of(model)
        if not (sees_layer and hasattr(model, "classes_") and hasattr(model, "predict_proba")):
            raise ValueError(
                f"A map takes a fitted land-cover model, not this {type(model).__name__}. "
                "Make one with 'geovane landcover train'."
            )
        return cls(model, own_legend(model.classes_.tolist())[0], None, np.ones(len(model.classes_)), ())

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.legend.codes)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """The probability of each of `classes_`."""
        return with_priors(self.classifier.predict_proba(X), self.priors)

    def predict(self, X: TableLike) -> np.ndarray:
        """The code of the likeliest class."""
        return likeliest(self.classes_, self.predict_proba(X))

    def with_layer(self, layer: AnyLayer | Sequence[AnyLayer], n_jobs: int | None = None) -> Self:
        """This model for the objects or the imagery of another region or year."""
        layers = without_classes(listed_layers(layer), self.dropped)
        return replace(self, classifier=moved(self.classifier, layers, n_jobs))

    def map_job(self, path: FilePath, layers: Any, cell: Any, region: Any) -> tuple[MapJob, list[FilePath]]:
        """What `write_map` needs: the classes on the labels' grid, and beside them their probabilities."""
        model = (
            self.with_layer(layers, getattr(self.classifier, "n_jobs", None))
            if listed_layers(layers)
            else self
        )
        cells, own = CellInput.of(model.classifier, {}, None), inputs_of(model.classifier)
        area, crs = data_area(own) if region is None else read_region(region, cells.crs)
        grid = checked(grid_over(area, crs, self.grid or finest_grid(own), cell, crs))
        job = MapJob(
            _Cover(model), cells, split_layers(own)[1], grid, grid.adopt(area, crs), needs_every_band=False
        )
        return job, [path, beside(path)]


@dataclass(frozen=True)
class _Cover:
    """A file of classes with a colour table, and one of their probabilities."""

    model: LandCoverModel

    @property
    def legend(self) -> Legend:
        return self.model.legend

    @property
    def layouts(self) -> list[BandLayout]:
        legend = self.legend
        dtype, nodata = ("uint8", 255) if max(legend.codes) < 255 else ("uint16", 65_535)
        colours = dict(zip(legend.codes, legend.colours, strict=True))
        return [
            BandLayout(("cover",), dtype, nodata, colours, class_tags(legend)),
            BandLayout(("confidence",)),
        ]

    def predict(self, X: Any) -> np.ndarray:
        probabilities = self.model.predict_proba(X)
        confidence = probabilities.max(axis=1)
        codes = np.where(np.isnan(confidence), np.nan, self.model.classes_[probabilities.argmax(axis=1)])
        return np.column_stack([codes, confidence])


def beside(path: FilePath) -> Path:
    """Where a map's confidence goes."""
    return Path(path).with_stem(f"{Path(path).stem}_confidence")


def with_priors(probabilities: np.ndarray, priors: np.ndarray) -> np.ndarray:
    weighted = probabilities * priors
    return weighted / weighted.sum(axis=1, keepdims=True)


def without_classes(layers: list[AnyLayer], patterns: Sequence[str]) -> list[AnyLayer]:
    """The layers less those of some classes that they have."""
    return [
        layer.drop([one for one in patterns if has_class(layer, one)]) if isinstance(layer, Layer) else layer
        for layer in layers
    ]


def has_class(layer: Layer, pattern: str) -> bool:
    stem = pattern.removesuffix("*")
    return pattern in layer.names or (stem != pattern and any(name.startswith(stem) for name in layer.names))
