"""A profile as one HTML page, without scripts or outside files. Whatever comes from the data is escaped."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from spark_impute.diagnostics import grids
from spark_impute.diagnostics.report_style import STYLE
from spark_impute.diagnostics.wording import NOTABLE, counted, exact, group_label, label, percent, remainder

if TYPE_CHECKING:
    from spark_impute.diagnostics.findings import Profile

#: How many columns a picture shows, and how many rows a table shows before it folds.
_PICTURED, _UNFOLDED, _GROUPS = 40, 30, 120
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def page(found: "Profile", title: str) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><title>{escape(title)}</title>'
        f'</head><body style="margin:0">{fragment(found, title)}</body></html>\n'
    )


def fragment(found: "Profile", title: str) -> str:
    parts = [
        f"<h1>{escape(title)}</h1>",
        _cards(found),
        *(f"<p>{escape(label(n, 400))}</p>" for n in found.notes),
    ]
    parts.append(_suspects(found))
    if found.missing_cells:
        parts += [_matrix(found), _gappy(found), _patterns(found), _correlations(found), _groups(found)]
    parts.append(_complete(found))
    # The last two classes keep a notebook from reading text between dollar signs as mathematics.
    return (
        f'<style>{STYLE}</style><div class="si tex2jax_ignore mathjax_ignore">\n'
        + "\n".join(parts)
        + "</div>"
    )


def _section(title: str, lead: str, body: str, kind: str = "") -> str:
    return f'<section class="{kind}"><h2>{escape(title)}</h2><p>{escape(lead)}</p>{body}</section>'


def _text(value: Any, width: int = 30) -> str:
    """Short text, with the whole of it on hovering."""
    short, full = label(value, width), label(value, 300)
    return escape(short) if short == full else f'<span title="{escape(full)}">{escape(short)}</span>'


def _table(
    head: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int], kind: str = "wide"
) -> str:
    """A table of cells that are HTML already. `left` lists the columns to align left."""

    def line(cells: Sequence[str], tag: str) -> str:
        inner = "".join(f"<{tag}{' class=l' * (j in left)}>{cell}</{tag}>" for j, cell in enumerate(cells))
        return f"<tr>{inner}</tr>\n"

    def table(part: Sequence[Sequence[str]]) -> str:
        body = "".join(line(row, "td") for row in part)
        return (
            f'<div class="scroll"><table class="{kind}"><thead>{line(head, "th")}</thead>{body}</table></div>'
        )

    if len(rows) <= _UNFOLDED + 5:
        return table(rows)
    rest = rows[_UNFOLDED:]
    return f"{table(rows[:_UNFOLDED])}<details><summary>{len(rest):,} more</summary>{table(rest)}</details>"


def _cards(found: "Profile") -> str:
    width, rows = len(found.columns), max(found.rows, 1)
    cards = [
        (f"{found.rows:,}", "rows"),
        (f"{len(found.worst_columns()):,} of {width:,}", "columns have gaps"),
        (percent(found.missing_cells / rows / width), f"of cells are missing ({found.missing_cells:,})"),
        (percent(found.complete_rows / rows), f"of rows are complete ({found.complete_rows:,})"),
    ]
    return (
        f'<div class="cards">{"".join(f"<div><b>{escape(big)}</b>{rest}</div>" for big, rest in cards)}</div>'
    )


def _suspects(found: "Profile") -> str:
    rows = [
        [_text(name), escape(exact(value)), f"{count:,}", escape(percent(share)), reason]
        for name, value, count, share, reason in found.suspected_sentinels.itertuples(index=False)
    ]
    lead = "These values look like codes for a gap. They count as values here until you declare them missing."
    body = _table(["Column", "Value", "Rows", "Share", "Why"], rows, [0, 4], "")
    return _section("Suspected sentinels", lead, body, "warn") if rows else ""


def _pictured(found: "Profile") -> tuple[list[str], str]:
    """The columns to draw, and a sentence about those that are not drawn."""
    names = list(found.worst_columns().index)
    cut = (
        f" Shown: the {_PICTURED} columns with the most gaps, of {len(names):,}."
        if len(names) > _PICTURED
        else ""
    )
    return names[:_PICTURED], cut


def _matrix(found: "Profile") -> str:
    names, cut = _pictured(found)
    rows = "All rows" if len(found.matrix) == found.rows else f"A random sample of {len(found.matrix)} rows"
    lead = f"{rows}, in the table's order, with gaps in orange.{cut}"
    return _section("Where the gaps are", lead, grids.matrix(names, found.matrix[names].to_numpy()))


def _column_table(columns: pd.DataFrame) -> str:
    """Columns and their statistics. What is empty for all of them is left out."""
    gappy = columns["missing"].any()
    mixed = columns["missing"].ne(columns["null"]).any()
    counts = ["missing"] * int(gappy) + ["null", "nan", "sentinel"] * int(mixed) + ["blank", "infinite"]
    counts = [name for name in counts if columns[name].any()]
    values = [
        n for n in ("distinct", "mode", "mean", "std", "min", "median", "max") if columns[n].notna().any()
    ]
    fluxes = ["influx", "outflux"] if gappy else []
    rows = []
    for name, own in columns.iterrows():
        share = own["missing_share"]
        bar = f'{escape(percent(share))}<span class="bar"><i style="width:max({share:.1%},1px)"></i></span>'
        row = [f"{_text(name, 26)} <small>{_text(own['type'], 14)}</small>", *([bar] if gappy else [])]
        row += [f"{own[kind]:,}" for kind in counts] + [_text(own[statistic], 19) for statistic in values]
        rows.append(row + ["" if np.isnan(own[flux]) else f"{own[flux]:.2f}" for flux in fluxes])
    head = ["column", *(["share"] if gappy else []), *counts, *values, *fluxes]
    return _table(["NaN" if name == "nan" else name.capitalize() for name in head], rows, [0])


def _gappy(found: "Profile") -> str:
    lead = (
        "Statistics are of the values that exist. A high influx means that a column's gaps lie in rows "
        "where much else is known; a high outflux, that it is known where the others have gaps."
    )
    return _section("Columns with gaps", lead, _column_table(found.worst_columns()))


def _complete(found: "Profile") -> str:
    columns = found.columns[found.columns["missing"] == 0]
    lead = f"{counted(len(columns), 'column')}, in the table's order."
    return _section("Columns without gaps", lead, _column_table(columns)) if len(columns) else ""


def _patterns(found: "Profile") -> str:
    names, cut = _pictured(found)
    others, rows = remainder(found, _UNFOLDED)
    lead = f"Each line is a set of columns that are missing together, with its rows.{cut}"
    if rows:
        lead += f" Not drawn: {counted(rows, 'row')} ({percent(rows / found.rows)}) in {others}."
    sides, marks = found.pattern_grid(names, _UNFOLDED)
    return _section("Patterns", lead, grids.heat(names, sides, marks, None, "The most frequent patterns"))


def _correlations(found: "Profile") -> str:
    if len(found.correlations) < 2:
        return ""
    title, pairs = "Gaps that go together", found.strongest_pairs(12)
    strongest = abs(pairs["correlation"].iloc[0])
    if strongest < 0.1:
        return _section(
            title, f"None do: no correlation between two columns' gaps exceeds {strongest + 0.005:.2f}.", ""
        )
    names = found.most_correlated(30)
    values = found.correlations.loc[names, names].to_numpy()
    lead = "Correlations of gaps: orange where two columns are missing together, blue where they take turns."
    if len(names) < len(found.correlations):
        lead += f" Shown: the {len(names)} most correlated columns, of {len(found.correlations):,}."
    hints = np.char.mod("%.2f", values.round(2) + 0.0)
    body = grids.heat(names, [label(name, 22) for name in names], values, hints, "Correlations of gaps")
    rows = [
        [_text(a, 22), _text(b, 22), f"{r:.2f}"]
        for a, b, r in pairs.itertuples(index=False)
        if abs(r) >= NOTABLE
    ]
    body += _table(["Strongest pairs", "", "Correlation"], rows, [0, 1], "") if rows else ""
    return _section(title, lead, f'<div class="pair">{body}</div>')


def _groups(found: "Profile") -> str:
    if found.groups is None or found.group_rows is None:
        return ""
    names, cut = _pictured(found)
    shares = found.groups[names].iloc[:_GROUPS]
    sides = [f"{group_label(group)} ({rows:,})" for group, rows in found.group_rows.iloc[:_GROUPS].items()]
    lead = f"Each column's missing share in each group, after the group's number of rows.{cut}"
    if len(found.groups) > _GROUPS:
        lead += f" These are the first {_GROUPS} groups of {len(found.groups):,}."
    hints = np.vectorize(percent, otypes=[object])(shares.to_numpy())
    body = grids.heat(names, sides, shares.to_numpy(), hints, "Missing shares by group")
    return _section(f"By {label(shares.index.name)}", lead, body)
