"""What is missing, and in what patterns: one scan, or two when there are too many patterns to keep."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.summarise import summarise
from spark_impute.core.table import MissingValues
from spark_impute.core.types import codec_of
from spark_impute.diagnostics.findings import OTHER, Profile
from spark_impute.diagnostics.selection import Selection
from spark_impute.kernels import patterns as gap_kernel
from spark_impute.kernels.columns import Need, Summary
from spark_impute.kernels.profile import (
    KINDS,
    Plan,
    Scan,
    empty_scan,
    fold_profile,
    fold_recount,
    merge_profiles,
)
from spark_impute.kernels.rows import add_up
from spark_impute.kernels.suspects import Suspect, suspect_moments, suspect_numbers, suspect_words
from spark_impute.kernels.tally import at_rank, by_frequency, certain_mode, item

PERIODS = ("day", "week", "month", "quarter", "year")
MAX_PATTERNS = 1_000
_STATISTICS = ["distinct", "mode", "mean", "std", "min", "median", "max"]


def profile(
    df: DataFrame,
    cols: Sequence[str] | None = None,
    *,
    missing_values: MissingValues = None,
    by: str | None = None,
    period: str | None = None,
    max_patterns: int = 20,
) -> Profile:
    """Counts the gaps of all rows by column and by pattern, and points out values that look like gaps.

    `missing_values` are more values that mean missing: a list for all columns, or a dict of lists by
    column. With `by`, gaps are also counted for each value of that column or, for a date or a timestamp,
    for each `period`.
    """
    selection = Selection(df, missing_values, "profile")
    fields = selection.columns(cols)
    if not fields:
        raise ImputeError(
            "There is no column to profile. Name at least one, and give repeated names new ones."
        )
    if not isinstance(max_patterns, int) or not 1 <= max_patterns <= MAX_PATTERNS:
        raise ImputeError(
            f"max_patterns is {max_patterns!r}; give a whole number from 1 to {MAX_PATTERNS:,}."
        )
    key = _group_key(selection, by, period)
    plan: Plan = {
        "needs": [{} if field.name in selection.wholes else _need(field, len(fields)) for field in fields],
        "flagged": [index for index, field in enumerate(fields) if field.sentinels],
        "patterns": gap_kernel.pattern_limit(len(fields)),
        "groups": min(max(1_000_000 // len(fields), 400), 10_000) if key else 0,
    }
    read = [(field.encode(field.sql), field.codec.storage) for field in fields]
    read += [(f"CAST({field.missing} AS DOUBLE)", "double") for field in fields if field.sentinels]
    read += [(key.stored, key.codec.storage)] if key else []
    scan = summarise(selection.df, read, fold_profile, merge_profiles, plan) or empty_scan(plan)

    kept = scan["gaps"]["patterns"]
    top = np.argsort(-kept["weights"], kind="stable")[:MAX_PATTERNS]
    keys, counts = kept["values"].take(top), kept["weights"][top]
    if kept["error"]:
        (counts,) = summarise(selection.df, read, fold_recount, add_up, (plan, keys)) or [counts]
    top = np.argsort(-counts, kind="stable")[:max_patterns]
    masks = gap_kernel.unpack_patterns(keys.take(top), len(fields))
    left_out = selection.unreachable() if cols is None else {}
    return _assemble(fields, scan, masks, counts[top], key, left_out)


def _need(field: Field, width: int) -> Need:
    size = min(max(250_000 // width, 250), 2_000)
    if field.codec.continuous:
        return {"moments": True, "counts": size, "ranks": size, "ends": 16}
    return {"counts": size} if field.codec.family != "binary" else {}


def _group_key(selection: Selection, by: str | None, period: str | None) -> Field | None:
    if by is not None and not isinstance(by, str):
        raise ImputeError(
            f"by is {by!r}; give the name of one column. To group by several, combine them first."
        )
    field = None if by is None else selection.table.column(by, "by")
    name = field.own.name if field else ""
    if period is None and not name.startswith("timestamp"):
        return field
    if period is not None and period not in PERIODS:
        raise ImputeError(f"period is {period!r}; give one of {', '.join(PERIODS)}.")
    if field is None or not name.startswith(("date", "timestamp")):
        raise ImputeError(f"period={period!r} needs by= to name a date or timestamp column.")
    day, codec = f"CAST({field.observed} AS DATE)", codec_of(T.DateType())
    assert codec is not None
    start = day if period in (None, "day") else f"trunc({day}, '{period}')"
    return replace(field, sql=start, own=codec, codec=codec, sentinels=())


def _assemble(
    fields: list[Field],
    scan: Scan,
    masks: np.ndarray,
    counts: np.ndarray,
    key: Field | None,
    left_out: dict[str, str],
) -> Profile:
    gaps, names = scan["gaps"], pd.Index([field.name for field in fields], name="column")
    rows = int(gaps["by_count"].sum())
    columns = _columns(fields, scan, rows).set_axis(names)
    patterns = pd.DataFrame(
        {
            "rows": counts.astype(np.int64),
            "share": counts / max(rows, 1),
            "gaps": masks.sum(axis=1),
            "missing": pd.Series([tuple(names[mask]) for mask in masks], dtype=object),
        }
    )
    varying = np.diag(gaps["together"]) < rows
    paired = names[gaps["gappy"][varying]]
    correlations = gap_kernel.nullity_correlations(gaps["together"][np.ix_(varying, varying)], max(rows, 1))
    suspects = [
        (field.name, _present(field, found.value), found.rows, found.rows / rows, found.reason)
        for field, summary in zip(fields, scan["columns"], strict=True)
        for found in _suspects(field, summary)
    ]
    sentinels = pd.DataFrame(suspects, columns=["column", "value", "rows", "share", "reason"], dtype=object)
    notes = [f"Column {name!r} is left out: {reason}." for name, reason in left_out.items()]
    if len(fields) > gap_kernel.MAX_PAIRED:
        notes.append(f"Correlations are computed for at most {gap_kernel.MAX_PAIRED:,} columns; narrow cols.")
    by_count = pd.Series(gaps["by_count"], name="rows").rename_axis("gaps")
    groups, group_rows = _groups(key, scan, columns["missing"], rows) if key else (None, None)
    return Profile(
        rows=rows,
        columns=columns,
        patterns=patterns,
        distinct_patterns=None if gaps["patterns"]["error"] else len(gaps["patterns"]["weights"]),
        gaps_per_row=by_count[by_count > 0],
        correlations=pd.DataFrame(correlations, paired, paired.rename(None)),
        suspected_sentinels=sentinels.astype({"rows": "int64", "share": "float64"}),
        matrix=pd.DataFrame(gaps["sample"][np.lexsort(gaps["places"].T[:0:-1])], columns=names),
        groups=groups,
        group_rows=group_rows,
        notes=notes,
    )


def _columns(fields: list[Field], scan: Scan, rows: int) -> pd.DataFrame:
    kinds = pd.DataFrame(scan["kinds"], columns=KINDS)
    missing = kinds["null"] + kinds["nan"] + kinds["sentinel"]
    influx, outflux = gap_kernel.flux(missing.to_numpy(), scan["gaps"]["company"], rows)
    statistics = [_statistics(field, summary) for field, summary in zip(fields, scan["columns"], strict=True)]
    parts = [
        pd.DataFrame(
            {"type": [field.data_type.simpleString() for field in fields], "observed": rows - missing}
        ),
        pd.DataFrame({"missing": missing, "missing_share": missing / max(rows, 1)}),
        kinds,
        kinds.drop(columns="infinite").add_suffix("_share") / max(rows, 1),
        pd.DataFrame(
            [[found.get(name) for name in _STATISTICS] for found in statistics], None, _STATISTICS, object
        ),
        pd.DataFrame({"influx": influx, "outflux": outflux}),
    ]
    return pd.concat(parts, axis=1).astype({"distinct": "Int64", "mean": "float64", "std": "float64"})


def _present(field: Field, stored: Any) -> Any:
    """A stored value in the column's type. A moment outside Python's years 1 to 9999 is described instead."""
    try:
        return None if stored is None else field.codec.present(stored)
    except (OverflowError, ValueError, OSError):
        return "before year 1" if stored < 0 else "after year 9999"


def _statistics(field: Field, summary: Summary) -> dict[str, Any]:
    if "counts" not in summary:
        return {}
    counts, rows = summary["counts"], summary["rows"]
    stored = {"mode": certain_mode(counts) if counts["weights"][by_frequency(counts)[0]] > 1 else None}
    found: dict[str, Any] = {"distinct": None if counts["error"] else len(counts["weights"])}
    if field.codec.continuous:
        ends = summary["ends"]["values"]
        stored |= {"min": item(ends, 0), "median": at_rank(summary["ranks"], rows / 2), "max": item(ends, -1)}
    if field.codec.family == "number":
        found |= {"mean": summary["mean"], "std": summary["spread"] * (rows / (rows - 1 or np.nan)) ** 0.5}
    return found | {name: _present(field, value) for name, value in stored.items()}


def _suspects(field: Field, summary: Summary) -> list[Suspect]:
    if "counts" not in summary:
        return []
    if field.codec.name.startswith(("date", "timestamp")):
        return suspect_moments(summary, 1 if field.codec.name == "date" else 86_400_000_000)
    if field.codec.family == "number":
        return suspect_numbers(summary)
    return suspect_words(summary) if field.codec.family == "text" else []


def _groups(key: Field, scan: Scan, missing: pd.Series, rows: int) -> tuple[pd.DataFrame, pd.Series]:
    assert scan["groups"] is not None
    keys, counts = scan["groups"]["keys"], scan["groups"]["counts"]
    counts = np.vstack([counts, np.r_[rows, missing] - counts.sum(axis=0)])
    labels = [*(_present(key, item(keys, index)) for index in range(len(keys))), None, OTHER]
    used = counts[:, 0] > 0
    index, counts = pd.Index(labels, dtype=object, name=key.name)[used], counts[used]
    return pd.DataFrame(counts[:, 1:] / counts[:, :1], index, missing.index), pd.Series(
        counts[:, 0], index, name="rows"
    )
