"""Which imputer suits a table: `compare_imputers`, and its result as a table, as text and as a plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from spark_impute.core import params as p
from spark_impute.core.errors import Event, ImputeError
from spark_impute.core.table import MissingValues
from spark_impute.core.training import Training
from spark_impute.diagnostics.candidates import BASELINE, Candidates, by_name, default_candidates
from spark_impute.diagnostics.plots import new_figure
from spark_impute.diagnostics.trial import Trial
from spark_impute.imputers.simple import SimpleImputer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTTED_COLUMNS = 60
#: The default candidates take seconds for each column.
_DEFAULT_COLUMNS = 30


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """`table` has a row per column and candidate. `events` says which columns were left out."""

    table: pd.DataFrame
    rows: int
    rate: float
    events: list[Event]

    def _grid(self, score: str) -> pd.DataFrame:
        grid = self.table.pivot(index="column", columns="candidate", values=score)
        return grid.loc[self.table["column"].unique(), self.table["candidate"].unique()]

    @property
    def summary(self) -> pd.DataFrame:
        """By candidate, best first: its summed errors over the baseline's, its mean distance, and its time.

        A column that a candidate does not fill counts as the baseline's.
        """
        errors = self._grid("error")
        errors = errors.where(errors.notna(), errors[BASELINE], axis=0).sum()
        relative = errors / errors[BASELINE] if errors[BASELINE] else errors + 1
        scores = {
            "relative_error": relative,
            "distance": self._grid("distance").mean(),
            "seconds": self._grid("seconds").max(),
        }
        return pd.DataFrame(scores).sort_values("relative_error", kind="stable")

    def __repr__(self) -> str:
        errors = self._grid("error")
        metrics = self.table.drop_duplicates("column").set_index("column")["metric"]
        by_column = pd.concat([metrics, errors, errors.idxmin(axis=1).rename("best")], axis=1)
        partial = self.table.loc[
            self.table["filled"].between(0, 1, inclusive="neither"), "candidate"
        ].unique()
        lines = [
            f"{self.rate:.0%} of the known cells were hidden in {self.rows:,} rows. Lower is better.",
            "",
            by_column.rename_axis(index=None, columns=None).to_string(
                float_format="{:.3f}".format, na_rep="-"
            ),
            "",
            self.summary.rename_axis(None).to_string(
                float_format="{:.3f}".format, formatters={"seconds": "{:.1f}".format}
            ),
            "",
            "nrmse: root mean squared error, in standard deviations of the column.",
            "distance: how far the fills' distribution is from the hidden values', from 0 to 1.",
            *(f"{name} left some cells empty; they are scored as {BASELINE}." for name in partial),
            *(event.message for event in self.events),
        ]
        return "\n".join(lines)

    def plot(self) -> "Figure":
        """Errors and distances by column, and times. Of many columns, those where candidates differ most."""
        errors = self._grid("error")
        shown = errors.index[
            errors.index.isin((errors.max(axis=1) - errors.min(axis=1)).nlargest(_PLOTTED_COLUMNS).index)
        ]
        figure = new_figure(11, 2.6 + 0.32 * len(shown))
        left, right, clock = figure.subplots(1, 3, width_ratios=[3, 2, 1.3])
        colours = ["0.45", *(f"C{at % 10}" for at in range(len(errors.columns) - 1))]
        for axes, score, title in (
            (left, "error", "Normalised RMSE or error rate"),
            (right, "distance", "Distance between distributions"),
        ):
            grid = self._grid(score).loc[shown]
            for at, (name, colour) in enumerate(zip(grid, colours, strict=True)):
                heights = np.arange(len(shown)) + 0.5 * ((at + 0.5) / len(colours) - 0.5)
                axes.plot(grid[name], heights, "osD^vP"[at % 6], color=colour, markersize=5, clip_on=False)
            axes.set_yticks(range(len(shown)), [_plain(name) if axes is left else "" for name in shown])
            axes.set(title=title, xlim=(0, None), ylim=(len(shown) - 0.5, -0.5))
            axes.grid(color="0.92")
        clock.bar(range(len(colours)), self._grid("seconds").max(), color=colours)
        clock.set(title="Seconds", xticks=[])
        figure.legend(
            left.lines, map(_plain, errors.columns), loc="outside upper center", ncols=6, frameon=False
        )
        return figure


def _plain(name: str) -> str:
    """A label that matplotlib neither reads as mathematics nor hides for its leading underscore."""
    return " " + (name if len(name) <= 32 else name[:31] + "…").replace("$", r"\$")


def _share(value: Any) -> float:
    if not isinstance(p.anything(value), float) or not 0 < value < 1:
        raise p.Expected("a share above 0 and below 1, such as 0.2.")
    return float(value)


def compare_imputers(
    df: DataFrame,
    candidates: Candidates | None = None,
    *,
    cols: Sequence[str] | None = None,
    rate: float = 0.2,
    repeats: int | None = None,
    max_rows: int = 20_000,
    seed: int = 0,
    missing_values: MissingValues = None,
    categorical_cols: Sequence[str] | None = None,
    label_col: str | None = None,
    weight_col: str | None = None,
) -> Comparison:
    """Hides `rate` of the known cells of a sample, fits each candidate without them, and scores its fills.

    `candidates` are imputers by name, or in a list; by default ChainedImputer, KNNImputer and, if LightGBM is
    installed, BoostedImputer. The mean or mode is always beside them. A small table is tried up to three
    times, unless `repeats` says otherwise. The other arguments mean what the imputers' Params do.
    """
    stages = default_candidates() if candidates is None else p.checked("candidates", candidates, by_name)
    rate = p.checked("rate", rate, _share)
    repeats = None if repeats is None else p.checked("repeats", repeats, p.integer(1))
    shared = {"categoricalCols": categorical_cols, "labelCol": label_col, "weightCol": weight_col}
    roles = SimpleImputer(missingValues=missing_values).setParams(inputCols=cols, **shared)
    training = Training(roles, df)
    trial = Trial(
        training, stages, p.checked("max_rows", max_rows, p.integer(2)), p.checked("seed", seed, p.integer())
    )
    if candidates is None and cols is None and len(trial.targets) > _DEFAULT_COLUMNS:
        message = (
            f"Of {len(trial.targets):,} columns, the {_DEFAULT_COLUMNS} with the most gaps were scored. "
            "Name others in cols, or with --column."
        )
        training.note("", "not_scored", message)
        trial.keep_most_incomplete(_DEFAULT_COLUMNS)
    repeats = repeats or trial.enough_repeats(rate, most=3)
    table = trial.scores(trial.run(rate, repeats, shared) if trial.targets else [])
    if table.empty:
        raise ImputeError(
            "There is nothing to compare on: no fillable column has two or more observed values."
        )
    return Comparison(table, len(trial.rows), rate, training.events)
