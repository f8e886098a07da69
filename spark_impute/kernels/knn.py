"""Fills a cell from the nearest rows in which its column was observed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from spark_impute.kernels.neighbours import Pool, average, donors_of, fill_targets, search, standard
from spark_impute.kernels.relevance import strongest

#: Added to every predictor's relevance: one that says nothing alone may still matter in an interaction.
_FLOOR = 0.01


class Metric(TypedDict):
    """What nearness means for one target."""

    target: int
    columns: list[int]
    importance: np.ndarray


class Nearest(TypedDict):
    pool: Pool
    metrics: list[Metric]
    k: int


def learn_metric(pool: Pool, target: int, predictors: Sequence[int]) -> Metric:
    """Weighs each predictor by how much it says about the target."""
    columns, shares = strongest(pool, target, predictors)
    return {"target": target, "columns": columns, "importance": shares + _FLOOR}


def _vote(rows: np.ndarray, pool: Pool, metric: Metric, k: int) -> np.ndarray:
    design, target, columns = pool["design"], metric["target"], metric["columns"]
    known, levels = pool["observed"][target], [design["levels"][column] for column in columns]
    queries, donors = standard(rows.T, design, columns), donors_of(pool, target, columns)
    index, weights = search(queries, donors, levels, metric["importance"], k).rows, pool["weights"][known]
    # A donor of weight 2 takes two of the k places. Large weights are scaled down, or one would take all.
    places = weights[index] / max(weights.mean() / 2, 1.0)
    places = np.clip(k - (places.cumsum(axis=1) - places), 0.0, places)
    return average(pool["values"][target, known][index], places, design["levels"][target])


def fill_nearest(table: np.ndarray, state: Nearest) -> np.ndarray:
    """The table with each target's gaps filled by its k nearest donors' mean, or their most common level."""
    pool, k = state["pool"], state["k"]
    return fill_targets(table, pool, state["metrics"], lambda rows, metric: _vote(rows, pool, metric, k))
