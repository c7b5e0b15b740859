"""The encoder that needs no settings."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import TransformerMixin, clone

from geovane._core.base import GeoEncoder
from geovane._core.catalogue import saved
from geovane._core.errors import check_flag, check_state
from geovane._core.inputs.reader import Rows
from geovane._core.inputs.table import Table
from geovane._core.inputs.target import read_target, refuse_giveaway
from geovane._core.names import distinct_names, safe_name
from geovane._core.typing import CV, Column, ColumnNames, CRSLike, Duration, TableLike
from geovane.columns.plan import ColumnPlan, Values
from geovane.context.base import as_layers
from geovane.layers.binding import HoldsRasters
from geovane.validation.copies import CopyRule
from geovane.validation.splits import read_splits
from geovane.validation.training import Training, read_weights
from geovane.validation.viewpoint import Viewpoint
from geovane.vectorizer.inputs import Inputs, identifying
from geovane.vectorizer.learning import Learning, settle
from geovane.vectorizer.measures import Measure, fit_measures
from geovane.vectorizer.neighbourhood import Kriged
from geovane.vectorizer.output import Encoded, as_columns, only_columns
from geovane.vectorizer.part import Part, Reading
from geovane.vectorizer.places import find_places, location_columns, read_places
from geovane.vectorizer.screening import screened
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
        running = (
            ()
            if self.time is None
            else (str(self.time), safe_name(f"log_{self.time}"), safe_name(f"{self.time}_days"))
        )
        return ["time" if name in running else "column" for name in own] + roles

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
        target = None if y is None else read_target(y, table, self.target_type)
        used = target.known if target else np.ones(len(table), bool)
        if (weights := read_weights(sample_weight, len(table))) is not None:
            used = used & (weights > 0)
        self.places_, places = find_places(table, self.location, self.crs, used)
        unread = location_columns(table, self.places_, self.location is None) | {self.groups}
        others = [name for name in table.names if name not in unread]
        if target:
            refuse_giveaway(table, [name for name in others if name != self.time], target)
        self.plan_ = ColumnPlan.fit(table, others, used, rare_count=bool(target or self.column_encoder))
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
        used = training.rows.folds < training.rows.n_folds
        self.inputs_ = Inputs.of(self.plan_, values.numbers, used, self.time)

        reading, labels = (
            self._reading(table, places, values, training.view),
            [one.label for one in self.places_],
        )
        measures = fit_measures(reading, used, labels, layers, target) if located else []
        blocks = [part.compute(reading) for part in measures]
        settled = [settle(part, block, used) for part, block in zip(measures, blocks, strict=True)]
        reading, uncovered = self._measured(reading, settled, blocks)
        del blocks
        learning = Learning(
            training, reading, self.inputs_.amount_names(self.plan_), len(self.inputs_.covariates), located
        )
        settled += learning.settled(
            None if self.cv is None else read_splits(self.cv, table.native, y, training.view), used
        )
        # Which columns there are would depend on targets that `cv` or `time` hides from some rows.
        if target and self.cv is None and self.time is None:
            settled = screened(settled, training, reading)
        # The columns that use no place come first, and each place's stay together.
        settled.sort(
            key=lambda pair: (pair[0].located, len(places) if pair[0].place is None else pair[0].place)
        )
        self.parts_ = [part for part, _ in settled if part.taken or isinstance(part, Trend)]

        own, names = self._fit_own_columns(table, others, values, y)
        made = [
            name if part.place is None or len(places) == 1 else f"{labels[part.place]}_{name}"
            for part in self.parts_
            for name in part.taken
        ]
        self.names_ = distinct_names(names, made)
        self._remember_columns(table)
        columns = own + [column for _, block in settled for column in block]
        return Encoded(
            columns, values.numbers, places, training.view, reading.covariates, uncovered
        ), training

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
        reading = self._reading(table, places, values, view)
        measures = [part for part in self.parts_ if not part.learns]
        blocks = [part.compute(reading) for part in measures]
        settled = [
            (part, part.finish(part.select(block))) for part, block in zip(measures, blocks, strict=True)
        ]
        reading, uncovered = self._measured(reading, settled, blocks)
        del blocks
        if self.column_encoder_ is None:
            columns = self.plan_.columns(table, values.numbers)
        else:
            columns = as_columns(self.column_encoder_.transform(only_columns(table, self.encoded_columns_)))
        measured = (block for _, block in settled)
        for part in self.parts_:
            columns.extend(
                part.finish(part.select(part.compute(reading)), view) if part.learns else next(measured)
            )
        return Encoded(columns, values.numbers, places, view, reading.covariates, uncovered)

    def _reading(self, table: Table, places: list[Rows], values: Values, view: Viewpoint) -> Reading:
        readers, amounts = (
            [one.reader for one in self.places_],
            self.inputs_.amounts(self.plan_, values.numbers),
        )
        return Reading(table, readers, places, values, view, amounts, values.numbers, self.n_jobs)

    def _measured(
        self, reading: Reading, settled: list[tuple[Part, np.ndarray]], blocks: list[np.ndarray]
    ) -> tuple[Reading, np.ndarray]:
        """The reading with all its covariates, and which rows lay off a raster."""
        further, uncovered = [], np.zeros(len(reading.view), bool)
        for (part, columns), block in zip(settled, blocks, strict=True):
            assert isinstance(part, Measure)
            further += part.covariates(columns, reading)
            uncovered |= part.uncovered(block)
        return replace(
            reading, covariates=self.inputs_.with_covariates(reading.values.numbers, further)
        ), uncovered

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
