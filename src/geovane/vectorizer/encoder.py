"""The encoder that needs no settings."""

from collections.abc import Hashable
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from narwhals import dependencies

from geovane._core.arrays import sample
from geovane._core.base import GeoEncoder
from geovane._core.catalogue import saved
from geovane._core.earth.crs import read_crs
from geovane._core.errors import as_list
from geovane._core.inputs.location_columns import candidate_sources, stem
from geovane._core.inputs.reader import LocationReader, Rows, distinct_sources, warn_missing
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import read_target, refuse_giveaway
from geovane.columns.plan import ColumnPlan, distinct_names
from geovane.context.base import as_layers
from geovane.points.former import read_splits
from geovane.vectorizer import trips
from geovane.vectorizer.place import Columns, Place

MAX_PLACES = 10
_MOST_COMPARED = 30  # Columns whose neighbours' mean is taken: the first in the table.


@saved("geo-vectorizer")
class GeoVectorizer(GeoEncoder):
    """The whole table as numbers with no gaps: its other columns, then features of each of its places.

    The other columns are treated as in `ColumnEncoder`. Each place gets its coordinates along several axes,
    the distance to its tenth neighbour, and its neighbours' mean of each numeric column. With `y`, it gets
    the kriging estimate of the target, whole and as the place's part and the other columns' part; without,
    its own differences from the neighbours' means. Two places in a row get their distance and bearing.

    The output is a table of the input's kind, or an array for an array.

    Parameters
    ----------
    layers : Layer or list of Layer
        Each adds the features of `NearbyEncoder` that vary over the training rows.
    cv : splitter or int, optional
        How the model will be used, such as `SpatialKFold(block="2 km")`. Training rows get the features that
        they would have if their fold were new data. The default holds up both near and far.
    target_type : {"auto", "regression", "classification"}
    location : optional
        As for every encoder, or a list of such: `[("from_lon", "from_lat"), ("to_lon", "to_lat")]`.
        By default, every place that the table has.
    crs, n_jobs
        As for every encoder.

    Attributes
    ----------
    location_features_ : list of str
        The names of the output's columns that come from places.

    Examples
    --------
    >>> start = {"start_lat": 60.0, "start_lon": 10.0}
    >>> rides = pd.DataFrame({**start, "end_lat": 60.0, "end_lon": [10.01, 10.02], "cash": [True, False]})
    >>> GeoVectorizer().fit_transform(rides)[["cash", "start_to_end_distance"]].round()
       cash  start_to_end_distance
    0   1.0                  558.0
    1   0.0                 1116.0
    """

    short_name = "vectorizer"

    def __init__(
        self,
        layers: Any = (),
        *,
        cv: Any = None,
        target_type: str = "auto",
        location: Any = None,
        crs: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.layers = layers
        self.cv = cv
        self.target_type = target_type
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _columns_read(self) -> list[Hashable] | None:
        return None

    @property
    def text_columns_(self) -> list[Any]:
        """The input's columns that are read as categories."""
        return self.plan_.text_columns

    @property
    def location_features_(self) -> list[str]:
        return self.names_[-len(self.fills_) - len(self.marked_) :]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of `X` that have a location and, if `y` is given, a target."""
        self._learn(Table(X), y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and encode the same rows. No row sees itself."""
        table = Table(X)
        return self._assemble(table, *self._learn(table, y))

    def transform(self, X: Any) -> Any:
        """One row of features for each row of `X`."""
        self._check_fitted()
        table = Table(X)
        places = [place.reader.read(table, quiet=True) for place in self.places_]
        _warn_once(places)
        numbers, between = self.plan_.numbers(table), trips.trips(places)
        columns = self._other_columns(numbers, between)
        features = [
            rows.restore(values)
            for place, rows in zip(self.places_, places, strict=True)
            for values in place.features(rows, columns, self.n_jobs)
        ]
        return self._assemble(table, numbers, features + between, places)

    def _learn(self, table: Table, y: Any) -> tuple[np.ndarray, list[np.ndarray], list[Rows]]:
        target = None if y is None else read_target(y, table, self.target_type)
        known = np.ones(len(table), bool) if target is None else target.known
        found = [LocationReader.fit(table, source, self.crs, quiet=True) for source in self._sources(table)]
        taken = {name for reader, _ in found for name in reader.source}
        # Other geometries are no use as text, and columns that only repeat a geometry are none as numbers.
        for source in candidate_sources(table):
            taken.update(source if len(source) == 1 or self.location is None else ())
        found = [(reader, rows) for reader, rows in found if (rows.present & known).any()]
        if not found:
            needs = "a location" if y is None else "both a location and a target"
            raise ValueError(f"None of the {len(table):,} rows has {needs}, so there is nothing to fit.")
        places = [rows for _, rows in found]
        _warn_once(places)
        used = known & np.any([rows.present for rows in places], axis=0)
        others = [name for name in table.names if name not in taken]
        if target is not None:
            refuse_giveaway(table, others, target, Table(y).names)
        self.plan_ = ColumnPlan.fit(table, others, used)
        numbers, between = self.plan_.numbers(table), trips.trips(places)
        columns, splits = self._other_columns(numbers, between), read_splits(self.cv, table.native, y)
        layers = as_layers(self.layers)

        labels = [stem(reader.source) or f"place{at + 1}" for at, (reader, _) in enumerate(found)]
        features: list[np.ndarray] = []
        self.places_, names = [], []
        for label, (reader, rows) in zip(labels, found, strict=True):
            training = rows.select(known)
            place, values = Place.fit(
                reader, rows.take(training), columns, target, splits, layers, self.n_jobs
            )
            if not training.all():
                new = place.features(rows.take(~training), columns, self.n_jobs)
                order = np.argsort(np.argsort(~training, kind="stable"))
                values = [np.concatenate(pair)[order] for pair in zip(values, new, strict=True)]
            self.places_.append(place)
            features += map(rows.restore, values)
            prefix = f"{label}_" if len(found) > 1 else ""
            names += [prefix + name for name in place.names(columns, target.classes if target else None)]
        features += between
        some = np.flatnonzero(used)[sample(int(used.sum()), 20_000)]
        self.fills_ = np.nan_to_num([pd.Series(values[some]).dropna().median() for values in features])
        self.marked_ = [at for at, rows in enumerate(places) if not rows.present.all()]
        marks = [f"{labels[at] if len(found) > 1 else 'location'}_missing" for at in self.marked_]
        self.names_ = distinct_names(self.plan_.names, names + trips.trip_names(labels) + marks)
        self._remember_columns(table)
        return numbers, features, places

    def _sources(self, table: Table) -> list[Any]:
        sources: list[Any]
        if self.location is None:
            sources = distinct_sources(table, read_crs(self.crs)) or [None]
        elif any(isinstance(one, tuple | list) for one in as_list(self.location)):
            sources = list(self.location)
        else:
            sources = [self.location]
        if len(sources) > MAX_PLACES:
            raise ValueError(
                f"A row has {len(sources):,} places; the limit is {MAX_PLACES}. Choose some with location=."
            )
        return sources

    def _other_columns(self, numbers: np.ndarray, between: list[np.ndarray]) -> Columns:
        amounts = list(islice(self.plan_.amounts(numbers), _MOST_COMPARED))
        # Rounded, so that a row is still recognised after its places are reprojected.
        lengths = [np.nan_to_num(np.round(metres), nan=-1) for metres in between[:: len(trips.FEATURES)]]
        covariates = self.plan_.without_ids(numbers)
        return Columns(
            np.column_stack([covariates, *lengths]) if lengths else covariates,
            np.array([values for _, values in amounts]).reshape(len(amounts), len(numbers)).T,
            [f"{'' if rule.shift is None else 'log_'}{rule.name}" for rule, _ in amounts],
        )

    def _assemble(
        self, table: Table, numbers: np.ndarray, features: list[np.ndarray], places: list[Rows]
    ) -> Any:
        columns = self.plan_.columns(table, numbers)
        for values, fill in zip(features, self.fills_.tolist(), strict=True):
            columns.append(np.where(np.isnan(values), fill, values))
        columns += [(~places[at].present).astype(np.float32) for at in self.marked_]
        named, native = dict(zip(self.names_, columns, strict=True)), table.native
        if self._container == "polars" or dependencies.is_polars_dataframe(native):
            import polars

            frame = polars.DataFrame(named)
            return frame.to_pandas() if self._container == "pandas" else frame
        if self._container == "pandas" or isinstance(native, pd.DataFrame):
            return pd.DataFrame(named, index=native.index if isinstance(native, pd.DataFrame) else None)
        return pa.table(named) if table.is_frame else np.array(columns, np.float64).T

    def _feature_names(self) -> list[str]:
        return self.names_


def _warn_once(places: list[Rows]) -> None:
    whole = np.all([rows.present for rows in places], axis=0)
    if missing := len(whole) - int(np.count_nonzero(whole)):
        warn_missing(missing, "Their features are filled with typical values.")
