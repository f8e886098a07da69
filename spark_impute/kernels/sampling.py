"""A bounded, mergeable uniform sample, topped up with rows in which a rarely observed column has a value.

Every row gets a random key. The sample holds the rows whose key is under a cut, and each column has a cut of
its own, never lower, for the rows where it is observed. A row's chance of being in is the highest cut that
applies.
"""

from __future__ import annotations

from typing import NotRequired, TypedDict

import numpy as np

from spark_impute.kernels.columns import Need, Summary, is_observed, merge_columns, summarise_column
from spark_impute.kernels.rows import Rows, Values
from spark_impute.kernels.tally import concat

#: In a tapered sample, the nth partition gives so many times 1 / n of it, and at least `_FEWEST` rows.
_SLACK, _FEWEST = 16, 100


class Sample(TypedDict):
    columns: list[Values]
    weights: np.ndarray
    keys: np.ndarray
    cut: float
    cuts: np.ndarray
    partitions: tuple[int, int]  # the first and the last that it stands for


class Request(TypedDict):
    needs: list[Need]
    size: int
    seed: int
    tapered: NotRequired[bool]


def _lower_cut(keys: np.ndarray, quota: int, cut: float) -> float:
    return min(cut, float(np.partition(keys, quota)[quota])) if len(keys) > quota else cut


def _rare(sample: Sample, cut: float, size: int) -> tuple[list[int], int]:
    """The columns with too few values in the uniform rows, and how many values to keep of each."""
    uniform, enough = np.flatnonzero(sample["keys"] < cut), max(size // 10, 1)
    rare = [
        j for j, values in enumerate(sample["columns"]) if is_observed(values.take(uniform)).sum() < enough
    ]
    return rare, min(enough, size // max(len(rare), 1))


def _thin(sample: Sample, request: Request) -> Sample:
    """At most `size` uniform rows, and as many again for the rare columns."""
    keys, size, (first, last) = sample["keys"], request["size"], sample["partitions"]
    if request.get("tapered") and first == last:
        size = min(size, max(size * _SLACK // (first + 1), _FEWEST))
    cut = _lower_cut(keys, size, sample["cut"])
    if cut == 1:
        return sample
    keep, cuts = keys < cut, np.full(len(sample["columns"]), cut)
    rare, quota = _rare(sample, cut, size)
    for j in rare:
        seen = is_observed(sample["columns"][j])
        cuts[j] = max(cut, _lower_cut(keys[seen], quota, sample["cuts"][j]))
        keep |= seen & (keys < cuts[j])
    rows = np.flatnonzero(keep)
    columns = [values.take(rows) for values in sample["columns"]]
    return sample | {
        "columns": columns,
        "weights": sample["weights"][rows],
        "keys": keys[rows],
        "cut": cut,
        "cuts": cuts,
    }


def falls_short(sample: Sample, size: int) -> bool:
    """Whether tapering left too few rows, or too few values of a rare column."""
    if sample["cut"] == 1 or sample["partitions"][1] < _SLACK:
        return False
    rare, quota = _rare(sample, sample["cut"], size)
    return bool((sample["keys"] < sample["cut"]).sum() < size) or any(
        sample["cuts"][j] < 1 and is_observed(sample["columns"][j]).sum() < quota for j in rare
    )


def expansion_weights(sample: Sample) -> np.ndarray:
    """The weight of all the rows that each sampled row stands for."""
    chance = np.full(len(sample["keys"]), sample["cut"])
    for j in np.flatnonzero(sample["cuts"] > sample["cut"]):
        chance = np.maximum(chance, is_observed(sample["columns"][j]) * sample["cuts"][j])
    return np.asarray(sample["weights"] / chance)


def fold_survey(rows: Rows, request: Request) -> tuple[list[Summary], Sample]:
    """Column summaries and a sample, from the same scan."""
    columns = rows.columns()
    summaries = [
        summarise_column(values, rows.weights, need)
        for values, need in zip(columns, request["needs"], strict=True)
    ]
    sample: Sample = {
        "columns": columns,
        "weights": np.ones(len(rows)) if rows.weights is None else rows.weights,
        "keys": np.random.default_rng([request["seed"] % 2**64, *rows.origin]).random(len(rows)),
        "cut": 1.0,
        "cuts": np.ones(len(columns)),
        "partitions": (rows.origin[0], rows.origin[0]),
    }
    return summaries, _thin(sample, request)


def merge_surveys(
    parts: list[tuple[list[Summary], Sample]], request: Request
) -> tuple[list[Summary], Sample]:
    samples = [sample for _, sample in parts]
    ends = [end for sample in samples for end in sample["partitions"]]
    joined: Sample = {
        "columns": [
            concat(list(same)) for same in zip(*(sample["columns"] for sample in samples), strict=True)
        ],
        "weights": concat([sample["weights"] for sample in samples]),
        "keys": concat([sample["keys"] for sample in samples]),
        "cut": min(sample["cut"] for sample in samples),
        "cuts": np.min([sample["cuts"] for sample in samples], axis=0),
        "partitions": (min(ends), max(ends)),
    }
    return merge_columns([summaries for summaries, _ in parts], request["needs"]), _thin(joined, request)
