"""A bounded, mergeable uniform sample, topped up with rows in which a rarely observed column has a value.

Every row gets a random key. The sample holds the rows whose key is under a cut, and each column has a cut of
its own, never lower, for the rows where it is observed. A row's chance of being in is the highest cut that
applies.
"""

from __future__ import annotations

from typing import TypedDict

import numpy as np

from spark_impute.kernels.columns import Need, Summary, is_observed, merge_columns, summarise_column
from spark_impute.kernels.rows import Rows, Values
from spark_impute.kernels.tally import concat


class Sample(TypedDict):
    columns: list[Values]
    weights: np.ndarray
    keys: np.ndarray
    cut: float
    cuts: np.ndarray


class Request(TypedDict):
    needs: list[Need]
    size: int
    seed: int


def _lower_cut(keys: np.ndarray, quota: int, cut: float) -> float:
    return min(cut, float(np.partition(keys, quota)[quota])) if len(keys) > quota else cut


def _thin(sample: Sample, size: int) -> Sample:
    """At most `size` uniform rows, and as many again for the rare columns."""
    keys = sample["keys"]
    cut = _lower_cut(keys, size, sample["cut"])
    if cut == 1:
        return sample
    keep = keys < cut
    uniform = np.flatnonzero(keep)
    enough = max(size // 10, 1)
    rare = [
        j for j, values in enumerate(sample["columns"]) if is_observed(values.take(uniform)).sum() < enough
    ]
    cuts = np.full(len(sample["columns"]), cut)
    for j in rare:
        seen = is_observed(sample["columns"][j])
        cuts[j] = max(cut, _lower_cut(keys[seen], min(enough, size // len(rare)), sample["cuts"][j]))
        keep |= seen & (keys < cuts[j])
    rows = np.flatnonzero(keep)
    columns = [values.take(rows) for values in sample["columns"]]
    return {
        "columns": columns,
        "weights": sample["weights"][rows],
        "keys": keys[rows],
        "cut": cut,
        "cuts": cuts,
    }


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
    }
    return summaries, _thin(sample, request["size"])


def merge_surveys(
    parts: list[tuple[list[Summary], Sample]], request: Request
) -> tuple[list[Summary], Sample]:
    samples = [sample for _, sample in parts]
    joined: Sample = {
        "columns": [
            concat(list(same)) for same in zip(*(sample["columns"] for sample in samples), strict=True)
        ],
        "weights": concat([sample["weights"] for sample in samples]),
        "keys": concat([sample["keys"] for sample in samples]),
        "cut": min(sample["cut"] for sample in samples),
        "cuts": np.min([sample["cuts"] for sample in samples], axis=0),
    }
    return merge_columns([summaries for summaries, _ in parts], request["needs"]), _thin(
        joined, request["size"]
    )
