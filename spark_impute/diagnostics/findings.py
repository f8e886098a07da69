"""The result of `profile`: its parts, and its forms as text, JSON, HTML and plots."""

import datetime as dt
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from spark_impute.diagnostics import plots, report, terminal
from spark_impute.diagnostics.wording import percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The label of the groups beyond those that are kept.
OTHER = "(other)"


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """What is missing in a table. Every count is over all rows."""

    rows: int
    #: By column: its gaps by kind, statistics of its finite values, influx and outflux.
    columns: pd.DataFrame
    #: The most frequent patterns; `missing` holds the names of the columns that a pattern lacks.
    patterns: pd.DataFrame
    #: None when there were too many to count.
    distinct_patterns: int | None
    gaps_per_row: pd.Series
    #: Of the gap indicators, for the columns that have both gaps and values.
    correlations: pd.DataFrame
    #: Values that look like codes for a gap. They are counted as values.
    suspected_sentinels: pd.DataFrame
    #: A uniform sample of rows in the table's order, True for a gap.
    matrix: pd.DataFrame
    #: With `by`: each column's missing share in each group, and the groups' sizes.
    groups: pd.DataFrame | None
    group_rows: pd.Series | None
    notes: list[str]

    @property
    def missing_cells(self) -> int:
        return int(self.columns["missing"].sum())

    @property
    def complete_rows(self) -> int:
        return int(self.gaps_per_row.get(0, 0))

    @property
    def other_rows(self) -> int:
        """The rows whose pattern is not in `patterns`."""
        return self.rows - int(self.patterns["rows"].sum())

    @property
    def suggested_missing_values(self) -> dict[str, list[Any]]:
        """The suspected sentinels in the form that `missing_values` and `missingValues` take."""
        found = self.suspected_sentinels.groupby("column", sort=False)["value"]
        return {str(name): values.tolist() for name, values in found}

    def worst_columns(self, limit: int | None = None) -> pd.DataFrame:
        """The rows of `columns` that have gaps, from the most gaps to the fewest."""
        ordered = self.columns.sort_values("missing", ascending=False, kind="stable")
        return ordered[ordered["missing"] > 0].iloc[:limit]

    def strongest_pairs(self, limit: int = 10) -> pd.DataFrame:
        """The pairs of columns whose gaps are most correlated, in either direction."""
        first, second = np.triu_indices(len(self.correlations), 1)
        values, names = self.correlations.to_numpy()[first, second], self.correlations.index
        top = np.argsort(-np.abs(values).round(12), kind="stable")[:limit]
        return pd.DataFrame(
            {"first": names[first[top]], "second": names[second[top]], "correlation": values[top]}
        )

    def most_correlated(self, limit: int) -> list[str]:
        """The columns of the strongest pairs, from the most gaps to the fewest."""
        members = self.strongest_pairs(limit * limit)[["first", "second"]].to_numpy().ravel()
        chosen = set(pd.unique(members)[:limit])
        return [name for name in self.worst_columns().index if name in chosen]

    def pattern_grid(self, names: list[str], limit: int) -> tuple[list[str], np.ndarray]:
        """For the most frequent patterns: their rows in words, and 1 for each of `names` that they lack."""
        shown = self.patterns.iloc[:limit]
        sides = [f"{rows:,} ({percent(rows / self.rows)})" for rows in shown["rows"]]
        return sides, np.array(
            [[name in own for name in names] for own in map(set, shown["missing"])], dtype=float
        )

    def to_dict(self) -> dict[str, Any]:
        """Everything but `matrix`, as the types of JSON."""
        found = {
            "rows": self.rows,
            "complete_rows": self.complete_rows,
            "missing_cells": self.missing_cells,
            "columns": _records(self.columns.reset_index()),
            "patterns": _records(self.patterns),
            "other_rows": self.other_rows,
            "distinct_patterns": self.distinct_patterns,
            "gaps_per_row": _records(self.gaps_per_row.reset_index()),
            "correlations": {
                "columns": list(self.correlations.index),
                "values": self.correlations.to_numpy().round(6).tolist(),
            },
            "suspected_sentinels": _records(self.suspected_sentinels),
            "notes": self.notes,
        }
        if self.groups is not None and self.group_rows is not None:
            found["by"] = self.groups.index.name
            found["groups"] = [
                {"group": _plain(label), "rows": rows, "missing_share": shares.to_dict()}
                for (label, shares), rows in zip(
                    self.groups.iterrows(), self.group_rows.tolist(), strict=True
                )
            ]
        return found

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def to_html(self, title: str = "Missing values") -> str:
        """One page that needs no other file and runs no script."""
        return report.page(self, title)

    def plot(self, kind: str = "matrix", *, max_columns: int = 40) -> "Figure":
        """Draws the `matrix`, `bars`, `patterns` or `heatmap` of the columns with the most gaps."""
        return plots.plot_profile(self, kind, max_columns)

    def _repr_html_(self) -> str:
        return report.fragment(self, "Missing values")

    def __repr__(self) -> str:
        return terminal.describe(self)


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    rows = frame.astype(object).itertuples(index=False, name=None)
    return [dict(zip(frame.columns, map(_plain, row), strict=True)) for row in rows]


def _plain(value: Any) -> Any:
    """A cell as a JSON value. Decimals become text, which keeps their digits."""
    match value:
        case tuple():
            return list(value)
        case np.generic():
            return _plain(value.item())
        case float() if np.isinf(value):
            return str(value)
        case _ if pd.isna(value):
            return None
        case bool() | int() | float() | str():
            return value
        case dt.date() | dt.time():
            return value.isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)
