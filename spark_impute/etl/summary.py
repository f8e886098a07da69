"""Tells a person what a run did."""

import re

from spark_impute.etl.audit import Report
from spark_impute.etl.counts import Counts


def summarise(report: Report) -> str:
    """The columns that had gaps, what became of them, and whatever else the run noticed."""
    job, counts = report.job, report.counts or Counts()
    lines = [f"Read {report.rows_read or 0:,} rows from {job.source.name}"]
    lines += reading_notes(report.tokens, report.notes)
    lines += ["", *_table(counts), ""]
    lines += [f"Note: {event.message}" for event in report.events]
    if job.model.save:
        lines.append(f"Saved the model to {job.model.save}")
    if job.sink:
        lines.append(f"Wrote {counts.rows:,} rows to {job.sink.name}")
    return "\n".join(map(printable, lines))


def reading_notes(tokens: dict[str, list[str]], notes: list[str]) -> list[str]:
    """Which tokens were taken as missing and where, then the other decisions of the reader."""
    columns: dict[str, list[str]] = {}
    for name, taken in tokens.items():
        for token in taken:
            columns.setdefault(token, []).append(name)
    return [
        f"Taken as missing: {repr(token) if token else 'empty cells'} in "
        + (", ".join(names) if len(names) <= 6 else f"{len(names)} columns")
        for token, names in columns.items()
    ] + notes


def printable(line: str) -> str:
    """``line`` with its control characters spelled out, so that data cannot steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], line)


def _table(counts: Counts) -> list[str]:
    gapped = {name: column for name, column in counts.columns.items() if column.gaps}
    if not gapped:
        return [f"No gaps in {len(counts.columns):,} columns."]
    numbers = [(c.gaps, c.filled, c.left) for c in gapped.values()]
    numbers.append(tuple(map(sum, zip(*numbers, strict=True))))  # type: ignore[arg-type]
    labels = [(printable(name), column.type[:20]) for name, column in gapped.items()]
    labels.append((f"all {len(counts.columns):,} columns", ""))
    rows = [("column", "type", "gaps", "filled", "left")]
    rows += [(*label, f"{a:,}", f"{b:,}", f"{c:,}") for label, (a, b, c) in zip(labels, numbers, strict=True)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return [
        "  ".join(f"{cell:{align}{width}}" for cell, align, width in zip(row, "<<>>>", widths, strict=True))
        for row in rows
    ]
