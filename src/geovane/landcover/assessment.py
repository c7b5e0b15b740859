"""Held-out predictions of land cover, as scores of the sample and of a map."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import metrics

from geovane._core.classifier import decluster
from geovane._core.earth.crs import WGS84
from geovane._core.earth.locations import Locations
from geovane.landcover.accuracy import ClassAccuracy, Estimate, StratifiedSample
from geovane.landcover.model import with_priors
from geovane.landcover.sampling import Samples

FEWEST_PATCHES = 5  # With fewer, a score mostly says which patches happened to be held out together.
_PATCH = 1000.0  # Metres within which samples of a class count as one patch, unless the blocks are small.


@dataclass(frozen=True)
class Assessment:
    """Predictions for samples whose blocks were held out. Classes are in the legend's order.

    Attributes
    ----------
    accuracy, kappa : float
        On the class-balanced sample.
    confusion : array
        Counts of samples, with a row for each label and a column for each prediction.
    patches : array
        About how many patches each class lies in. A wide one counts once for each block of it.
    map_accuracy : float or None
        The share of the labelled area that a map gets right. None unless the labels cover their region and
        every fold was scored; the next two are then empty.
    map_accuracies : dict of str to Estimate
        That share with its 95% confidence interval, for "land" and "sea" apart.
    map_classes : list of ClassAccuracy
        Each class's labelled and mapped area in km², and its user's and producer's accuracy.
    settings : dict
        What a search chose on the first fold's training rows.
    """

    samples: Samples
    block: float | None
    buffer: float
    fold: np.ndarray  # Of each sample.
    probabilities: np.ndarray  # NaN for the samples of folds that weren't scored.
    settings: dict[str, Any]

    @cached_property
    def scored(self) -> np.ndarray:
        return ~np.isnan(self.probabilities[:, 0])

    @cached_property
    def truth(self) -> np.ndarray:
        return self._labels[self.scored]

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.probabilities[self.scored].argmax(axis=1)

    @cached_property
    def confusion(self) -> np.ndarray:
        return metrics.confusion_matrix(self.truth, self.predicted, labels=self._classes)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.truth == self.predicted))

    @property
    def kappa(self) -> float:
        return float(metrics.cohen_kappa_score(self.truth, self.predicted))

    @cached_property
    def patches(self) -> np.ndarray:
        places = Locations(WGS84, xy=(self.samples.X["lon"].to_numpy(), self.samples.X["lat"].to_numpy()))
        side = min(_PATCH, (self.block or np.inf) / 2)
        return np.bincount(self._labels) / decluster(places, self._labels, side, None)[1]

    @property
    def map_accuracy(self) -> float | None:
        return self._design.share(self._mapped == self.truth, self.scored).value if self._design else None

    @property
    def map_accuracies(self) -> dict[str, Estimate]:
        if not self._design:
            return {}
        parts = {"land": ~self.samples.at_sea, "sea": self.samples.at_sea}
        return {
            name: self._design.share(self._mapped == self.truth, own)
            for name, own in parts.items()
            if own.any()
        }

    @property
    def map_classes(self) -> list[ClassAccuracy]:
        if not self._design:
            return []
        return [self._design.of_class(self.truth == one, self._mapped == one) for one in self._classes]

    @property
    def summary(self) -> str:
        held = "held-out clusters" if self.block is None else f"held-out blocks of {_distance(self.block)}"
        buffer = f"a buffer of {_distance(self.buffer)}" if self.buffer else "no buffer"
        scored, folds = len(np.unique(self.fold[self.scored])), self.fold.max() + 1
        samples = f"{len(self.truth):,} class-balanced samples"
        return f"Scored on {samples} in {held}, with {buffer} ({scored} of {folds} folds)."

    @property
    def verdict_on_patches(self) -> str:
        few = [
            name
            for name, count in zip(self.samples.legend.captions, self.patches, strict=True)
            if round(count) < FEWEST_PATCHES
        ]
        return (
            f"In fewer than {FEWEST_PATCHES} patches, too few to be judged: {'; '.join(few)}." if few else ""
        )

    @property
    def verdict_on_area(self) -> str:
        if self.samples.areas is None:
            return (
                "The labels are examples, not a map of the region, so they can't tell how common each "
                "class is, nor how much of a map is right. A map takes the classes to be as common as their "
                "samples."
            )
        if not self._design:
            return "The accuracy of a map is estimated only when every fold is scored."
        shares = " and ".join(
            f"{share.percent()} of the {name}" for name, share in self.map_accuracies.items()
        )
        return f"Where there are labels, a map is right on {shares} (95% intervals)."

    @property
    def sample_table(self) -> list[list[str]]:
        """A header, and a row of text for each class."""
        legend, counts = self.samples.legend, np.bincount(self._labels)
        *scores, _ = metrics.precision_recall_fscore_support(
            self.truth, self.predicted, labels=self._classes, zero_division=np.nan
        )
        texts = np.where(np.isnan(scores), "-", np.char.mod("%.2f", scores)).T.tolist()
        return [["class", "samples", "patches", "precision", "recall", "F1"]] + [
            [legend.captions[at], f"{counts[at]:,}", f"{self.patches[at]:,.0f}", *texts[at]]
            for at in self._classes
        ]

    @property
    def map_table(self) -> list[list[str]]:
        """The same for a map, or no rows."""
        rows = []
        for caption, one in zip(self.samples.legend.captions, self.map_classes, strict=False):
            digits = int(np.clip(2 - np.floor(np.log10(one.labelled_area.value)), 0, 6))
            mapped = f"{one.mapped_area.value:,.{digits}f} ± {one.mapped_area.margin:,.{digits}f}"
            rows.append(
                [
                    caption,
                    f"{one.labelled_area.value:,.{digits}f}",
                    mapped,
                    one.users.percent(),
                    one.producers.percent(),
                ]
            )
        return rows and [
            ["class", "labelled km²", "mapped km²", "user's accuracy", "producer's accuracy"],
            *rows,
        ]

    def __str__(self) -> str:
        chosen = ", ".join(
            f"{name}={value if isinstance(value, str) else format(value, '.4g')}"
            for name, value in self.settings.items()
        )
        overall = f"Overall accuracy {self.accuracy:.1%}, kappa {self.kappa:.3f}."
        paragraphs = [
            [self.summary, chosen and f"The search chose {chosen}.", overall],
            [*_aligned(self.sample_table), self.verdict_on_patches],
            [self.verdict_on_area],
            _aligned(self.map_table),
        ]
        return "\n\n".join("\n".join(filter(None, lines)) for lines in paragraphs if lines)

    @property
    def _classes(self) -> range:
        return range(len(self.samples.legend.codes))

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.searchsorted(self.samples.legend.codes, self.samples.y)

    @cached_property
    def _mapped(self) -> np.ndarray:
        """What a map shows, whose probabilities are weighted back to the classes' true shares."""
        return with_priors(self.probabilities, self.samples.weights).argmax(axis=1)

    @cached_property
    def _design(self) -> StratifiedSample | None:
        if self.samples.areas is None or not self.scored.all():
            return None
        sizes = np.array([self.samples.cells[code] for code in self.samples.legend.codes])
        return StratifiedSample(self._labels, self.samples.areas, sizes)


def _distance(metres: float) -> str:
    return f"{metres:g} m" if metres < 1000 else f"{metres / 1000:g} km"


def _aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]) for first, *others in table
    ]
