"""The nearest fitted rows: how far they are, and what they hold."""

from collections.abc import Hashable

import numpy as np

from geovane._core.arrays import kernel_array
from geovane._core.catalogue import saved
from geovane._core.earth.point_tree import PointTree
from geovane._core.errors import as_list, check_state, check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.inputs.table import Table
from geovane._core.memory import allocate
from geovane._core.threads import map_ranges
from geovane._core.typing import CV, ColumnNames, CRSLike, Duration
from geovane._kernels.neighbour_means import neighbour_features
from geovane.columns.plan import other_columns
from geovane.validation.copies import CopyRule
from geovane.validation.learner import RowLearner
from geovane.validation.points import ObservedPoints
from geovane.validation.viewpoint import Batch, Observations, Viewpoint

MAX_NEIGHBORS = 1000


@saved("neighbor-encoder", version=2)
class NeighborEncoder(RowLearner):
    """The distances to the nearest fitted rows, their mean of some columns, and the row's difference from it.

    Copies of a row count once, and neither a row nor its copies are its neighbours. A `y` shows which rows
    are copies; without one, they are the rows that agree in their place and `columns`. Where a row sees too
    few others, the last distances are NaN.

    Parameters
    ----------
    n_neighbors : int, default=10
    columns : str or list of str, optional
        Columns of numbers to compare with the neighbours'. Gaps are left out of a mean. Never name the
        target here: `KrigingEncoder` uses it safely.
    cv : splitter or int, optional
        How the model will be used. Training rows get the features that they would have if their fold were
        new data.
    groups : str, optional
        A column of X. Rows of one group are not each other's neighbours.
    {time}
    {gap}
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    columns_ : list
        The columns that are compared.

    See Also
    --------
    DensityEncoder : Counts within a fixed distance.

    Examples
    --------
    >>> import pandas as pd
    >>> homes = pd.DataFrame({"lat": 60.0, "lon": [10.0, 10.01, 10.03], "area": [80, 100, 150]})
    >>> NeighborEncoder(1, "area").set_output(transform="pandas").fit_transform(homes).round()
       neighbor_distance_1  neighbor_mean_area  neighbor_difference_area
    0                558.0               100.0                     -20.0
    1                558.0                80.0                      20.0
    2               1116.0               100.0                      50.0
    """

    short_name = "neighbors"
    _copies_without_target = CopyRule()

    def __init__(
        self,
        n_neighbors: int = 10,
        columns: ColumnNames = None,
        *,
        cv: CV = None,
        groups: Hashable = None,
        time: Hashable = None,
        gap: Duration = 0,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.columns = columns
        self.cv = cv
        self.groups = groups
        self.time = time
        self.gap = gap
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _columns_read(self) -> list[Hashable]:
        return super()._columns_read() + ([] if self.columns is None else as_list(self.columns))

    def _prepare(self, rows: Rows) -> None:
        self.k_ = check_whole(self.n_neighbors, "n_neighbors", 1, MAX_NEIGHBORS)
        self.columns_ = other_columns(rows.table, self.columns)

    def _columns(self, table: Table) -> np.ndarray:
        values = np.empty((len(table), len(self.columns_)))
        for position, name in enumerate(self.columns_):
            values[:, position] = table.numbers(name)
        values[np.isinf(values)] = np.nan
        return values

    def _learn(self, observations: Observations) -> None:
        self.points_, order = ObservedPoints.of(observations, self.n_jobs)
        self.values_ = kernel_array(observations.columns[order])

    def _encode(self, batch: Batch) -> np.ndarray:
        return self._around(self.points_.queries(batch.locations, self.n_jobs), batch.columns, batch.view)

    def _learn_and_encode(self, observations: Observations) -> np.ndarray:
        self._learn(observations)
        if self.points_.times is not None:
            return self._encode(observations)
        return self._around(self.points_.cloud.tree(self.n_jobs), self.values_, observations.view)

    def _around(self, queries: PointTree, own: np.ndarray, view: Viewpoint) -> np.ndarray:
        features = allocate((len(queries), self.k_ + 2 * own.shape[1]), "Ask for fewer neighbours.")
        chords, found = self.points_.nearest(queries, self.k_ + 1, view, self.n_jobs)
        own, itself = kernel_array(own), kernel_array(view.observation, np.int32)
        fitted = self.points_.observations, self.values_, self.points_.cloud.frame.planar

        def work(start: int, stop: int) -> None:
            rows = slice(start, stop)
            neighbour_features(chords[rows], found[rows], itself[rows], own[rows], *fitted, features[rows])

        map_ranges(work, len(queries), self.n_jobs, grain=20_000)
        return features

    def _feature_names(self) -> list[str]:
        return [
            *(f"neighbor_distance_{rank}" for rank in range(1, self.k_ + 1)),
            *(f"neighbor_{what}_{name}" for name in self.columns_ for what in ("mean", "difference")),
        ]

    def _check_state(self) -> None:
        if hasattr(self, "points_"):
            shaped = np.shape(self.values_) == (len(self.points_), len(self.columns_))
            check_state(
                isinstance(self.points_, ObservedPoints) and shaped and 0 < self.k_ <= MAX_NEIGHBORS,
                "the neighbours",
            )
        super()._check_state()
