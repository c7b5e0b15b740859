"""The features of one of a row's places."""

from dataclasses import dataclass, replace

import numpy as np

from geovane._core.catalogue import saved
from geovane._core.inputs.reader import LocationReader, Rows
from geovane._core.inputs.target import Target
from geovane.context.nearby import NearbyEncoder
from geovane.layers.layer import Layer
from geovane.points.coordinates import CoordinateEncoder
from geovane.points.former import Neighbors, Splits
from geovane.points.kriging.encoder import Kriging

_NEIGHBOURS = 10


@dataclass(frozen=True)
class Columns:
    """A table's other columns as numbers, with a row for each of its rows."""

    covariates: np.ndarray  # All of them.
    amounts: np.ndarray  # Those that are worth comparing with the neighbours'.
    amount_names: list[str]


@saved("vectorizer-place")
@dataclass(frozen=True)
class Place:
    coordinates: CoordinateEncoder
    neighbors: Neighbors
    kriging: Kriging | None
    nearby: tuple[NearbyEncoder, ...]
    varied: tuple[np.ndarray, ...]  # The columns of each of those that weren't constant in training.

    @classmethod
    def fit(
        cls,
        reader: LocationReader,
        rows: Rows,
        columns: Columns,
        target: Target | None,
        splits: Splits | None,
        layers: list[Layer],
        n_jobs: int | None,
    ) -> tuple["Place", list[np.ndarray]]:
        """Fit to rows that all have a target, if there is one, and return their features too."""
        locations, used = rows.locations, rows.present
        coordinates = CoordinateEncoder(n_jobs=n_jobs)._fit_rows(reader, rows)
        neighbors = Neighbors.of(locations, rows.select(columns.amounts), _NEIGHBOURS, n_jobs)
        neighbors, around = neighbors.hold_out(locations, splits, used, n_jobs)
        kriging = kriged = None
        if target is not None:
            target = Target(rows.select(target.values), target.classes)
            covariates = rows.select(columns.covariates)
            kriging, kriged = Kriging.fit(locations, covariates, target, splits, used, n_jobs)
        nearby = tuple(NearbyEncoder(layer, n_jobs=n_jobs)._fit_rows(reader, rows) for layer in layers)
        place = cls(coordinates, neighbors, kriging, nearby, ())
        surroundings = place._surroundings(rows)
        place = replace(place, varied=tuple(np.flatnonzero(np.ptp(block, axis=0)) for block in surroundings))
        return place, place._columns(rows, around, kriged, surroundings)

    @property
    def reader(self) -> LocationReader:
        return self.coordinates.reader_

    def features(self, rows: Rows, columns: Columns, n_jobs: int | None) -> list[np.ndarray]:
        """One array for each of `names`, with a value for each of the rows."""
        around = self.neighbors.features(rows.locations, rows.select(columns.amounts), n_jobs)
        kriged = None
        if self.kriging:
            kriged = self.kriging.features(rows.locations, rows.select(columns.covariates), n_jobs)
        return self._columns(rows, around, kriged, self._surroundings(rows))

    def names(self, columns: Columns, classes: np.ndarray | None) -> list[str]:
        names = [*self.coordinates._feature_names(), f"log_neighbor_distance_{_NEIGHBOURS}"]
        names += self.neighbors.names(columns.amount_names)[self._compared]
        if self.kriging:
            names += [name for name in self.kriging.model.names(classes) if name != "kriging_variance"]
        for encoder, varied in zip(self.nearby, self.varied, strict=True):
            names += encoder.get_feature_names_out()[varied].tolist()
        return names

    @property
    def _compared(self) -> slice:
        """The neighbours' means and, unless kriging accounts for them already, the differences from those."""
        return slice(_NEIGHBOURS, None, 2 if self.kriging else 1)

    def _surroundings(self, rows: Rows) -> list[np.ndarray]:
        # Only a distance can be missing, and then it is beyond the reach.
        return [np.nan_to_num(one._transform(rows), copy=False, nan=one.reach_) for one in self.nearby]

    def _columns(
        self, rows: Rows, around: np.ndarray, kriged: np.ndarray | None, surroundings: list[np.ndarray]
    ) -> list[np.ndarray]:
        # The distance to a fixed count of neighbours is a density that finds its own scale.
        columns = [*self.coordinates._transform(rows).T, np.log1p(around[:, _NEIGHBOURS - 1])]
        columns += list(around.T[self._compared])
        if self.kriging and kriged is not None:
            # Training rows all have a small variance, so no model could learn what a large one means.
            columns += [*kriged.T[: self.kriging.width], *kriged.T[self.kriging.width + 1 :]]
        for block, varied in zip(surroundings, self.varied, strict=True):
            columns += list(block.T[varied])
        return columns
