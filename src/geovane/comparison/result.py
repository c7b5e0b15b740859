"""What a comparison found, as plain data."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from geovane._core.errors import check_choice
from geovane.validation.regimes import FUTURE, NEAR

CONSTANT, NO_LOCATION, RAW, PLAIN = "constant", "no location", "raw coordinates", "raw table"
BASELINES = (CONSTANT, NO_LOCATION, RAW, PLAIN)  # Of two that do as well, the earlier wins.
PLACEBO = "shuffled locations"


@dataclass(frozen=True)
class Score:
    """How one feature set did under one model, in one regime."""

    regime: str
    features: str
    model: str
    error: float  # In `Comparison.metric`. Lower is better.
    spread: float | None  # The standard deviation of `folds`, if it ran several and was not cut short.
    folds: tuple[float, ...]
    skill: float  # R² or accuracy, pooled.
    auc: float | None = None  # For two classes, as is the next. The second class is the positive one.
    average_precision: float | None = None
    percentage_error: float | None = None  # The median, for the logarithm of a target.
    cut_short: bool = False  # It ran only its `folds`, and the other figures are estimates for all folds.

    @property
    def is_baseline(self) -> bool:
        return self.features in BASELINES


@dataclass(frozen=True)
class Verdict:
    """What to use in one regime: the best score, unless a simpler baseline is within the noise of it."""

    regime: str
    splits: str  # How rows were held out, in words.
    features: str
    model: str
    helped: bool  # Whether location features clearly beat every baseline, and their own placebo.
    gain: float  # The share of the best baseline's error that the best feature set removed, clear or not.
    ties: tuple[str, ...]  # Other feature sets within the noise of a winner that helped.
    finding: str
    imports: str
    lines: str

    @property
    def choice(self) -> str:
        """The winning features and model, in words."""
        return "a constant" if self.features == CONSTANT else f"{self.features}, with {self.model}"

    @property
    def note(self) -> str:
        """Why this row won."""
        if not self.helped:
            return "The simplest choice that location features don't clearly beat."
        ties = f" Within the noise of it: {', '.join(self.ties)}." * bool(self.ties)
        return f"Clearly better than the baselines, and than itself with locations shuffled.{ties}"


@dataclass(frozen=True)
class Period:
    """A stretch of the future, as predicted by that regime's winner."""

    number: int  # Of the forward period that holds it, from 1. Models are fitted anew for each.
    first: str
    last: str
    rows: int
    error: float
    baseline_error: float  # The best baseline's.
    bias: float | None  # Mean prediction - mean target; for two classes, in the second one's share.


@dataclass(frozen=True)
class Sample:
    """Some thousand rows, for maps."""

    x: np.ndarray  # Longitude, or a drawing's x.
    y: np.ndarray
    planar: bool
    target: np.ndarray  # Amounts, or class labels.
    folds: dict[str, np.ndarray]  # By regime; -1 for a row that is never tested.
    # The winner's: target - prediction, or 1 - the true class's probability.
    residuals: dict[str, np.ndarray]
    featured: np.ndarray  # The positions of the rows that `features` describes.
    features: dict[str, np.ndarray]  # The strongest, first to last.
    strengths: dict[str, float]  # The share of the target's variance that each explains alone.


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`. Print it for the tables and the verdict."""

    target: str
    classes: tuple[Any, ...] | None
    rows: int
    columns: tuple[str, ...]  # The other columns, which every feature set was given too.
    metric: str  # What `Score.error` measures.
    scores: tuple[Score, ...]
    verdicts: tuple[Verdict, ...]  # One for each regime.
    periods: tuple[Period, ...]  # The forward periods, if the future was scored.
    steps: tuple[Period, ...]  # The same, each in a few parts.
    notes: tuple[str, ...]
    sample: Sample = field(compare=False)

    @property
    def skill_metric(self) -> str:
        """What `Score.skill` measures."""
        return "R²" if self.classes is None else "accuracy"

    @property
    def verdict(self) -> str:
        """All findings in one sentence."""
        regimes: dict[str, list[str]] = {}
        for verdict in self.verdicts:
            regimes.setdefault(verdict.finding, []).append(verdict.regime)
        sentence = "; ".join(f"{listed(names)}, {finding}" for finding, names in regimes.items())
        return f"{sentence[0].upper()}{sentence[1:]}."

    @property
    def summary(self) -> str:
        """What was predicted, and from what."""
        target = self.target if self.classes is None else f"{self.target} ({len(self.classes)} classes)"
        shown = ", ".join(self.columns[:12]) + (
            f" and {len(self.columns) - 12} more" * (len(self.columns) > 12)
        )
        given = f"Every feature set also gets {shown}." if self.columns else "The table has no other columns."
        return " ".join([f"Predicting {target} for {self.rows:,} rows.", *self.notes, given])

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(score.model for score in self.scores if score.features != CONSTANT))

    def winner(self, regime: str = NEAR) -> Verdict:
        """The verdict of one regime, such as "near known places", "in new areas" or "in the future"."""
        verdicts = {verdict.regime: verdict for verdict in self.verdicts}
        return verdicts[check_choice(regime, "regime", verdicts)]

    def code(self, regime: str = NEAR, loading: str = "") -> str:
        """Python that fits the winner, as `model`, to the same `X` and `y`, which `loading` may define."""
        winner = self.winner(regime)
        return "\n\n".join(filter(None, [winner.imports, loading, winner.lines])) + "\n"

    def by_features(self, regime: str) -> dict[str, list[Score]]:
        """One regime's table: for each feature set, its score under each model. The constant is first."""
        table: dict[str, list[Score]] = {}
        for score in self.scores:
            if score.regime == regime:
                table.setdefault(score.features, []).append(score)
        return table

    def number(self, error: float) -> str:
        """An error as text, with the same decimals throughout."""
        return f"{error:z,.{max(0, 3 - math.floor(math.log10(abs(self.scores[0].error) or 1)))}f}"

    def cell(self, score: Score) -> str:
        """A score and its spread as text. An estimate starts with ~."""
        spread = "" if score.spread is None else f" ± {self.number(score.spread)}"
        return "~" * score.cut_short + self.number(score.error) + spread

    def measures(self, scores: list[Score]) -> dict[str, str]:
        """The further columns of a feature set's row, for its best model."""
        best = min(scores, key=lambda score: score.error)
        if self.classes is not None and len(self.classes) == 2:
            shown = {"AUC": best.auc, "avg precision": best.average_precision}
            return {name: "" if value is None else f"{value:.3f}" for name, value in shown.items()}
        measures = {self.skill_metric: f"{best.skill:z.3f}"}
        if best.percentage_error is not None:
            measures["median error"] = f"{best.percentage_error:.1f}%"
        return measures

    def cut_short(self, regime: str) -> str:
        """A sentence on the feature sets that did not run every fold, if there are any."""
        table = self.by_features(regime)
        ran = sorted({len(scores[0].folds) for scores in table.values() if scores[0].cut_short})
        if not ran:
            return ""
        total = len(table[CONSTANT][0].folds)
        blank = any(len(scores) < len(self.models) for name, scores in table.items() if name != CONSTANT)
        return (
            f"Estimated from the first {' or '.join(map(str, ran))} of {total} folds, after which "
            "these were too far behind, or too alike, to change the verdict."
            + " Sets with blanks were given to trees only all together."
            * blank
        )

    def period_cells(self, period: Period) -> dict[str, str]:
        """A row of the table of errors over time."""
        cells = {
            "period": period.first if period.first == period.last else f"{period.first} to {period.last}",
            "rows": f"{period.rows:,}",
            self.metric: self.number(period.error),
            "best baseline": self.number(period.baseline_error),
        }
        if period.bias is not None:
            cells["bias"] = (
                f"{self.shown_bias(period):+.3g}"
                if self.bias_unit == ""
                else (f"{self.shown_bias(period):+z.1f}{self.bias_unit}")
            )
        return cells

    @property
    def bias_unit(self) -> str:
        if self.classes is not None:
            return " points"
        return "" if self.scores[0].percentage_error is None else "%"

    def shown_bias(self, period: Period) -> float:
        """How far the predictions were too high, in `bias_unit`."""
        assert period.bias is not None
        if self.bias_unit == "%":
            return 100 * (10 ** min(period.bias, 30) - 1)
        return period.bias * (100 if self.bias_unit else 1)

    def won(self, score: Score) -> bool:
        winner = self.winner(score.regime)
        return (score.features, score.model) == (winner.features, winner.model)

    def to_frame(self) -> pd.DataFrame:
        """The scores, one to a row, without the measures that don't suit the target."""
        return pd.DataFrame(map(asdict, self.scores)).dropna(axis=1, how="all")

    def to_dict(self) -> dict[str, Any]:
        """Everything but the sample, ready for JSON."""
        names = ("verdict", "target", "classes", "rows", "columns", "metric", "skill_metric", "notes")
        return {name: getattr(self, name) for name in names} | {
            name: list(map(asdict, getattr(self, name)))
            for name in ("verdicts", "scores", "periods", "steps")
        }

    def __repr__(self) -> str:
        tables = [self._table(verdict) for verdict in self.verdicts]
        if self.periods:
            rows = [self.period_cells(period) for period in self.periods]
            title = (
                f"Over time ({self.winner(FUTURE).choice})"
                + ": bias is above 0 if it predicts too much" * ("bias" in rows[0])
            )
            tables.append(
                "\n".join([title, *_aligned([list(rows[0]), *(list(row.values()) for row in rows)])])
            )
        return "\n\n".join([self.summary, *tables, self.verdict])

    def _table(self, verdict: Verdict) -> str:
        table = self.by_features(verdict.regime)
        lines = [["", *(f"{model}  " for model in self.models), *self.measures(table[CONSTANT])]]
        for name, scores in table.items():
            cells = [self.cell(score) + (" *" if self.won(score) else "  ") for score in scores]
            cells += [""] * (len(self.models) - len(cells))
            lines.append([name, *cells, *self.measures(scores).values()])
        title = f"{verdict.regime.capitalize()} ({verdict.splits}): {self.metric} ± spread over folds"
        cut_short = self.cut_short(verdict.regime)
        return "\n".join(
            [title, *_aligned(lines), f"* {verdict.note}", *[f"~ {cut_short}"] * bool(cut_short)]
        )


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _aligned(lines: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    # A column of scores ends in a mark or in blanks, which part it from the next.
    widths = [width + (not before.endswith(" ")) for width, before in zip(widths, lines[0], strict=False)]
    return [" ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines]
