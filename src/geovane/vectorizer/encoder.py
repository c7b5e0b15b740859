"""The encoder that needs no settings."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import TransformerMixin, clone

from geovane._core.base import GeoEncoder
from geovane._core.catalogue import saved
from geovane._core.errors import check_flag, check_state, check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import read_target, refuse_giveaway
from geovane._core.names import distinct_names, safe_name
from geovane._core.typing import CV, Column, ColumnNames, CRSLike, Duration, TableLike
from geovane.columns.plan import Categories, ColumnPlan, Values, other_columns
from geovane.context.base import as_layers
from geovane.context.own_objects import without_targets
from geovane.layers.binding import HoldsRasters
from geovane.validation.copies import CopyRule
from geovane.validation.splits import read_splits
from geovane.validation.training import Training, read_weights
from geovane.validation.viewpoint import Viewpoint
from geovane.vectorizer.inputs import Inputs, identifying
from geovane.vectorizer.learning import fit_parts, used_rows
from geovane.vectorizer.measures import Measure, fit_measures, measure
from geovane.vectorizer.neighbourhood import Kriged
from geovane.vectorizer.output import Encoded, as_columns, only_columns
from geovane.vectorizer.part import Part, Reading
from geovane.vectorizer.places import find_places, location_columns, read_places
from geovane.vectorizer.targets import Trend

if TYPE_CHECKING:
    from geovane.layers.binding import AnyLayer


@saved("geo-vectorizer", version=2)
class GeoVectorizer(HoldsRasters, GeoEncoder):
    """The whole table as numbers with no gaps: its other columns, then features of each of its places.

    The other columns are treated as in `ColumnEncoder`. Each place gets its coordinates along several axes,
    the distance to its tenth nearest place, and those places' mean of each numeric column. With `y`, it gets
    the kriging estimate of the target, and text with many values gets the target's means. Two places in a
    row get their distance and bearing, and lines and polygons get their measures and form.

    The output is a table of the input's kind, or an array for an array.

    Parameters
    ----------
    layers : Layer, Raster or a list of them, default=()
        A layer adds the features of `NearbyEncoder` and, for shapes, of `OverlayEncoder`. A raster adds
        those of `RasterEncoder`. Only the features that vary over the training rows are kept.
    max_layer_features : int, optional
        With `y`, keep at most so many of the vector layers' features: those that together explain most of
        the target. An OpenStreetMap extract gives thousands. By default, all are kept.
    column_encoder : transformer, optional
        Encodes the other columns in place of `ColumnEncoder`, as skrub's `TableVectorizer` does.
    use_location : bool, default=True
        If false, the output holds nothing from places or layers, which makes it the baseline to beat.
    cv : splitter or int, optional
        How the model will be used, such as `SpatialKFold(block="2 km")`. Training rows get the features that
        they would have if their fold were new data. The default holds up both near and far.
    {groups}
    {time}
    {gap}
    {target_type}
    location : str, pair of str or list of pairs, optional
        As for every encoder, or several: `[("from_lon", "from_lat"), ("to_lon", "to_lat")]`. By default,
        every place that the table has.
    {crs}
    {n_jobs}

    Attributes
    ----------
    location_features_ : list of str
        The output's columns that describe places.
    baseline_features_ : list of str
        Those that use no place at all: what `use_location=False` gives.
    classes_ : array or None
        The classes of the target, if it has any.

    See Also
    --------
    GeoRegressor, GeoClassifier : These features with a model.
    compare : Whether these features help, and whether others help more.

    Examples
    --------
    >>> import pandas as pd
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
        layers: "AnyLayer | Sequence[AnyLayer]" = (),
        *,
        max_layer_features: int | None = None,
        column_encoder: TransformerMixin | None = None,
        use_location: bool = True,
        cv: CV = None,
        groups: Hashable = None,
        time: Hashable = None,
        gap: Duration = 0,
        target_type: str = "auto",
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.layers = layers
        self.max_layer_features = max_layer_features
        self.column_encoder = column_encoder
        self.use_location = use_location
        self.cv = cv
        self.groups = groups
        self.time = time
        self.gap = gap
        self.target_type = target_type
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def fit(self, X: TableLike, y: "Column | None" = None, sample_weight: "Column | None" = None) -> Self:
        """Learn from the rows of `X` or, if `y` is given, from those that have a target."""
        self._fit_encode(Table(X), y, sample_weight)
        return self

    def fit_transform(
        self, X: TableLike, y: "Column | None" = None, sample_weight: "Column | None" = None
    ) -> Any:
        """Fit, and encode the same rows. No row sees its own target, nor a copy's."""
        table = Table(X)
        return self._fit_encode(table, y, sample_weight)[0].like(table, self.names_, self._container)

    def transform(self, X: TableLike) -> Any:
        """One row of features for each row of `X`."""
        self._check_fitted()
        table = Table(X)
        return self._encode(table).like(table, self.names_, self._container)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The names of the output's columns. The user's numbers keep their own."""
        self._check_fitted()
        return np.array(self.names_, dtype=object)

    @property
    def text_columns_(self) -> list[Any]:
        """The input's columns that are read as categories."""
        return self.plan_.text_columns

    @property
    def roles_(self) -> list[str]:
        """What each of the output's columns is made from.

        "column": the user's own columns. "time": the running value of the time column. "coordinate".
        "layer": layers, shapes and trips. "neighbors": other rows, but not their targets. "estimate": the
        first place's kriging estimate. "amount": any other column on the target's own scale, with its level.
        "target": anything else that is made from targets.
        """
        roles = [part.role(name) for part in self.parts_ for name in part.taken]
        own = self.names_[: len(self.names_) - len(roles)]
        running = {str(self.time), safe_name(f"log_{self.time}"), safe_name(f"{self.time}_days")}
        return ["time" if self.time is not None and name in running else "column" for name in own] + roles

    @property
    def location_features_(self) -> list[str]:
        return [
            name for name, part, own in self._made() if part.located and not own.startswith("kriging_trend")
        ]

    @property
    def baseline_features_(self) -> list[str]:
        located = {name for name, part, _ in self._made() if part.located}
        return [name for name in self.names_ if name not in located]

    def _made(self) -> list[tuple[str, Part, str]]:
        """The name of each column that a part makes, that part, and its own name for it."""
        made = [(part, name) for part in self.parts_ for name in part.taken]
        return [
            (name, *one) for name, one in zip(self.names_[len(self.names_) - len(made) :], made, strict=True)
        ]

    def _columns_read(self) -> list[Hashable] | None:
        if not hasattr(self, "plan_"):
            return None
        names = self.encoded_columns_ or [rule.name for rule in self.plan_.rules]
        return list(dict.fromkeys([*names, *(name for name in (self.groups, self.time) if name is not None)]))

    def _fit_encode(self, table: Table, y: Any, sample_weight: Any = None) -> tuple[Encoded, Training]:
        located, layers = check_flag(self.use_location, "use_location"), as_layers(self.layers)
        training, reading, others = self._read_training(table, y, sample_weight)
        labels = [place.label for place in self.places_]
        if located and any(rule is not None for rule in (self.groups, self.time, self.cv)):
            for rows in reading.places:
                layers = without_targets(layers, rows, training.target and training.target.values)
        measures = (
            fit_measures(reading, used_rows(training), labels, layers, training.target) if located else []
        )
        splits = None if self.cv is None else read_splits(self.cv, table.native, y, training.view)
        most = self.max_layer_features
        most = None if most is None else check_whole(most, "max_layer_features", 1, 10**9)
        settled, reading = fit_parts(
            training, reading, measures, self.inputs_.amount_names(self.plan_), splits, most
        )
        self.parts_ = [part for part, _ in settled]
        own, names = self._fit_own_columns(table, others, reading.values, y)
        made = [
            name if part.place is None or len(labels) == 1 else f"{labels[part.place]}_{name}"
            for part in self.parts_
            for name in part.taken
        ]
        self.names_ = distinct_names(names, made)
        self._remember_columns(table)
        return Encoded.of(own, (columns for _, columns in settled), reading), training

    def _read_training(self, table: Table, y: Any, sample_weight: Any) -> tuple[Training, Reading, list[Any]]:
        """Learn how to read the table. The list names its other columns."""
        target = None if y is None else read_target(y, table, self.target_type)
        used = target.known if target else np.ones(len(table), bool)
        if (weights := read_weights(sample_weight, len(table))) is not None:
            used = used & (weights > 0)
        self.places_, places = find_places(table, self.location, self.crs, used)
        unread = location_columns(table, self.places_, self.location is None)
        unread.update(other_columns(table, None if self.groups is None else [self.groups]))
        others = [name for name in table.names if name not in unread]
        if target:
            refuse_giveaway(table, [name for name in others if name != self.time], target)
        encoded: Categories = "all" if self.column_encoder is not None else "repeated" if target else "common"
        self.plan_ = ColumnPlan.fit(table, others, used, encoded)
        values = self.plan_.read(table, self.time)
        training = Training.of(
            self.places_[0].reader,
            places[0],
            target,
            identifying(self.plan_, values, places),
            groups=self.groups,
            time=self.time,
            gap=self.gap,
            sample_weight=weights,
            without_target=CopyRule(),
        )
        self.training_rows_, self.classes_ = training.rows, training.target and training.target.classes
        self.inputs_ = Inputs.of(self.plan_, values.numbers, used, self.time)
        return training, self._reading(table, places, values, training.view), others

    def _fit_own_columns(
        self, table: Table, others: list[Any], values: Values, y: Any
    ) -> tuple[list[np.ndarray], list[str]]:
        self.column_encoder_, self.encoded_columns_ = None, []
        if self.column_encoder is None or not others:
            return self.plan_.columns(table, values.numbers), self.plan_.names
        self.column_encoder_, self.encoded_columns_ = clone(self.column_encoder), others
        columns = as_columns(self.column_encoder_.fit_transform(only_columns(table, others), y))
        try:
            names = list(map(str, self.column_encoder_.get_feature_names_out()))
        except AttributeError:  # A user's transformer need not name its columns.
            names = [f"column_{at}" for at in range(len(columns))]
        return columns, distinct_names((), names)

    def _encode(self, table: Table) -> Encoded:
        places, values = read_places(self.places_, table), self.plan_.read(table, self.time)
        view = self.training_rows_.view(places[0], identifying(self.plan_, values, places), self.n_jobs)
        measures = (part for part in self.parts_ if isinstance(part, Measure))
        settled, reading = measure(measures, self._reading(table, places, values, view))
        if self.column_encoder_ is None:
            own = self.plan_.columns(table, values.numbers)
        else:
            own = as_columns(self.column_encoder_.transform(only_columns(table, self.encoded_columns_)))
        measured = (columns for _, columns in settled)
        blocks = (
            part.columns(part.compute(reading), view) if part.learns else next(measured)
            for part in self.parts_
        )
        return Encoded.of(own, blocks, reading)

    def _reading(self, table: Table, places: list[Rows], values: Values, view: Viewpoint) -> Reading:
        readers, numbers = [place.reader for place in self.places_], values.numbers
        inputs = self.inputs_.amounts(self.plan_, numbers), self.inputs_.own_covariates(numbers)
        return Reading(readers, places, values, view, *inputs, np.zeros(len(table), bool), self.n_jobs)

    def _level(self, view: Viewpoint) -> np.ndarray | None:
        """With time and a target, the (n, k) level of the whole table as each row may see it."""
        trends = [part for part in self.parts_ if isinstance(part, Trend) and part.timed]
        return trends[0].model.level(view) if trends else None

    def _kriging(self) -> Any:
        """The first place's fitted `KrigingEncoder`, which reads `Encoded.covariates`; or None."""
        return next((part.encoder for part in self.parts_ if isinstance(part, Kriged)), None)

    def _feature_names(self) -> list[str]:
        return self.names_

    def _check_state(self) -> None:
        check_state(all(isinstance(part, Part) for part in getattr(self, "parts_", ())), "a vectorizer")
