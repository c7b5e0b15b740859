"""Which of a table's other columns go to which encoder."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from geovane._core.arrays import sample
from geovane._core.catalogue import saved
from geovane._core.inputs.reader import Rows
from geovane._core.names import distinct_names
from geovane.columns.plan import ColumnPlan, Values

_MOST_COMPARED = 30  # Columns whose neighbours' mean is taken: the first in the table.
_MOST_COVARIATES = 300  # The trend's cost grows with their square.


@saved("vectorizer-inputs")
@dataclass(frozen=True)
class Inputs:
    """Positions of kriging's covariates in a plan's `numbers`, and of the neighbours' in its `amounts`."""

    covariates: np.ndarray
    compared: np.ndarray

    @classmethod
    def of(cls, plan: ColumnPlan, numbers: np.ndarray, used: np.ndarray, time: Hashable) -> "Inputs":
        # The level and the season account for the time column, but not for its weekday and hour.
        usable = [
            (at, rule)
            for at, (rule, part) in enumerate(plan.sources)
            if not rule.row_id and (rule.name != time or part in ("weekday", "hour"))
        ]
        covariates = np.array([at for at, _ in usable], np.int64)
        if len(covariates) > _MOST_COVARIATES:
            # The rarest categories go.
            some = numbers[np.flatnonzero(used)[sample(int(used.sum()), 2000)]]
            shares = np.array([some[:, at].mean() if rule.kind == "text" else 2 for at, rule in usable])
            covariates = np.sort(covariates[np.argsort(-shares, kind="stable")[:_MOST_COVARIATES]])
        compared = [at for at, (rule, _) in enumerate(plan.amounts(numbers[:0])) if rule.name != time]
        return cls(covariates, np.array(compared[:_MOST_COMPARED], np.int64))

    def amount_names(self, plan: ColumnPlan) -> list[str]:
        rules = [rule for rule, _ in plan.amounts(np.empty((0, len(plan.sources))))]
        names = (f"{'' if rules[at].shift is None else 'log_'}{rules[at].name}" for at in self.compared)
        return distinct_names((), names)

    def amounts(self, plan: ColumnPlan, numbers: np.ndarray) -> np.ndarray:
        columns = [values for _, values in plan.amounts(numbers)]
        return np.array([columns[at] for at in self.compared]).reshape(len(self.compared), len(numbers)).T

    def own_covariates(self, numbers: np.ndarray) -> np.ndarray:
        return numbers if len(self.covariates) == numbers.shape[1] else numbers[:, self.covariates]


def identifying(plan: ColumnPlan, values: Values, places: list[Rows]) -> np.ndarray:
    """The (n, k) columns by which, beside its first place, a training row is recognised."""
    further = [
        *values.codes.values(),
        *(rows.restore(axis) for rows in places[1:] for axis in rows.locations.points),
    ]
    own = plan.without_ids(values.numbers)
    return np.column_stack([own, *further]) if further else own
