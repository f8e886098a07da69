"""The scan behind a profile: each column's kinds of gap and statistics, and where the gaps lie."""

from __future__ import annotations

from typing import NamedTuple, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_impute.kernels.columns import Need, Summary, is_observed, merge_column, summarise_column
from spark_impute.kernels.patterns import (
    GapSummary,
    Groups,
    count_groups,
    count_patterns,
    merge_gaps,
    merge_groups,
    summarise_gaps,
)
from spark_impute.kernels.rows import Rows, Values

KINDS = ("null", "nan", "sentinel", "blank", "infinite")


class Plan(TypedDict):
    """The scan reads a column per need, a gap flag for each of `flagged`, and the group's key if any."""

    needs: list[Need]
    flagged: list[int]  # the columns with sentinels
    patterns: int  # how many to keep
    groups: int  # how many to keep; 0 when there is no key


class Scan(TypedDict):
    kinds: np.ndarray  # by column, a count for each of KINDS
    columns: list[Summary]
    gaps: GapSummary
    groups: Groups | None


class _Cells(NamedTuple):
    columns: list[Values]
    absent: np.ndarray  # (columns, rows): null or NaN
    missing: np.ndarray  # the same, or a sentinel


def _read(rows: Rows, plan: Plan) -> _Cells:
    columns, width = rows.columns(), len(plan["needs"])
    absent = np.array(
        [
            np.isnan(values) if isinstance(values, np.ndarray) else ~is_observed(values)
            for values in columns[:width]
        ]
    )
    missing = absent.copy()
    for index, flags in zip(plan["flagged"], columns[width:], strict=False):
        missing[index] = flags == 1
    return _Cells(columns, absent, missing)


def _nans(rows: Rows) -> np.ndarray:
    """By column read, the number of values that are NaN rather than null."""
    width = rows.numbers.shape[1]
    found = np.zeros(width, dtype=np.int64)
    for part in rows.lists:
        places = pc.indices_nonzero(pc.is_nan(part.flatten())).to_numpy().astype(np.intp)
        found += np.bincount(places % width, minlength=width)
    counts = np.zeros(width + len(rows.others), dtype=np.int64)
    counts[[index not in rows.others for index in range(len(counts))]] = found
    return counts


def _blanks(values: Values) -> int:
    if not isinstance(values, pa.StringArray | pa.LargeStringArray):
        return 0
    return int(pc.sum(pc.match_substring_regex(values, r"^[\s\pZ]*$"), min_count=0).as_py())


def fold_profile(rows: Rows, plan: Plan) -> Scan:
    columns, absent, missing = _read(rows, plan)
    kinds, summaries, flagged = [], [], set(plan["flagged"])
    for index, (need, nans) in enumerate(zip(plan["needs"], _nans(rows), strict=False)):
        values = columns[index].take(np.flatnonzero(~missing[index])) if index in flagged else columns[index]
        summary = summarise_column(values, None, need)
        empty, gaps = np.count_nonzero(absent[index]), np.count_nonzero(missing[index])
        kinds.append((empty - nans, nans, gaps - empty, _blanks(values), len(rows) - gaps - summary["rows"]))
        summaries.append(summary)
    groups = None
    if plan["groups"]:
        groups = count_groups(
            columns[-1], np.vstack([np.ones(len(rows), dtype=bool), missing]).T, plan["groups"]
        )
    return {
        "kinds": np.array(kinds, dtype=np.int64),
        "columns": summaries,
        "gaps": summarise_gaps(missing.T, rows.origin, plan["patterns"]),
        "groups": groups,
    }


def merge_profiles(parts: list[Scan], plan: Plan) -> Scan:
    groups = [part["groups"] for part in parts if part["groups"] is not None]
    return {
        "kinds": np.sum([part["kinds"] for part in parts], axis=0),
        "columns": [
            merge_column([part["columns"][index] for part in parts], need)
            for index, need in enumerate(plan["needs"])
        ],
        "gaps": merge_gaps([part["gaps"] for part in parts], plan["patterns"]),
        "groups": merge_groups(groups, plan["groups"]) if groups else None,
    }


def empty_scan(plan: Plan) -> Scan:
    """The summary of no rows."""
    width = len(plan["needs"])
    return fold_profile(Rows(np.empty((0, width))), {**plan, "flagged": []})


def fold_recount(rows: Rows, args: tuple[Plan, Values]) -> list[np.ndarray]:
    """The exact counts of chosen patterns."""
    plan, wanted = args
    return [count_patterns(_read(rows, plan).missing.T, wanted)]
