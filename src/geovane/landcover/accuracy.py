"""A map's accuracy and areas, with confidence intervals, from a stratified random sample of its cells.

The estimators are those of Olofsson and others (2014), "Good practices for estimating area and assessing
accuracy of land change", Remote Sensing of Environment 148. Their strata are the map's classes, while ours
are the labels', so they are written as totals and ratios of totals, which hold for any strata.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_Z_95 = 1.96


class Estimate(NamedTuple):
    """A value, and half the width of its 95% confidence interval. Both are NaN where there is no estimate."""

    value: float
    margin: float

    def percent(self) -> str:
        return "-" if np.isnan(self.value) else f"{self.value:.1%} ± {100 * self.margin:.1f}"


class ClassAccuracy(NamedTuple):
    labelled_area: Estimate
    mapped_area: Estimate
    users: Estimate  # The share of the area mapped as the class that has its label.
    producers: Estimate  # The share of the area with its label that is mapped as the class.


@dataclass(frozen=True)
class StratifiedSample:
    """Each sampled cell's stratum, numbered from 0, and area. `sizes` counts each stratum's cells."""

    strata: np.ndarray
    areas: np.ndarray
    sizes: np.ndarray

    def area(self, where: np.ndarray) -> Estimate:
        """The whole area in which a condition holds."""
        return self._total(self.areas * where)

    def share(self, where: np.ndarray, among: np.ndarray) -> Estimate:
        """The share of the area with one condition that has another too."""
        if not among.any():
            return Estimate(np.nan, np.nan)
        whole = self.area(among).value
        share = self.area(where & among).value / whole
        return Estimate(share, self._total(self.areas * among * (where - share)).margin / whole)

    def of_class(self, labelled: np.ndarray, mapped: np.ndarray) -> ClassAccuracy:
        areas = self.area(labelled), self.area(mapped)
        return ClassAccuracy(*areas, self.share(labelled, among=mapped), self.share(mapped, among=labelled))

    def _total(self, values: np.ndarray) -> Estimate:
        counts = np.maximum(np.bincount(self.strata, minlength=len(self.sizes)), 1)
        means = np.bincount(self.strata, values, len(self.sizes)) / counts
        squares = np.bincount(self.strata, (values - means[self.strata]) ** 2, len(self.sizes))
        variance = self.sizes**2.0 @ (squares / np.maximum(counts - 1, 1) / counts)
        return Estimate(float(self.sizes @ means), _Z_95 * float(np.sqrt(variance)))
