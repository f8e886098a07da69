"""Random fills for rows of a table, each from its own chain and its own random number."""

from __future__ import annotations

from typing import Any

import numpy as np

from spark_impute.kernels.counters import derive
from spark_impute.kernels.gaussian import alike_chunks
from spark_impute.kernels.linear_fill import grouped_predictors
from spark_impute.kernels.sweeps import Chain, Ensemble, Sampler


def samplers(ensemble: Ensemble, chain: Chain) -> list[Sampler]:
    groups = grouped_predictors(ensemble["design"], chain["gaussian"], ensemble["groups"], {})
    return [Sampler(ensemble, chain, *pair) for pair in zip(groups, chain["regressions"], strict=True)]


def _ready(model: dict[str, Any], number: int) -> list[Sampler]:
    """Donors are found where they are used, once, so that m chains travel with one pool and not with m."""
    ready: dict[int, list[Sampler]] = model.setdefault("ready", {})
    if number not in ready:
        ensemble: Ensemble = model["ensemble"]
        ready[number] = samplers(ensemble, ensemble["chains"][number])
        for sampler in ready[number] if ensemble["match"] else []:
            sampler.learn(donors_only=True)
    return ready[number]


def draw_rows(table: np.ndarray, model: dict[str, Any]) -> np.ndarray:
    """The rows with their gaps drawn from `model["ensemble"]`.

    The table ends in two more columns: each row's uniform random number, and the index of its chain.
    """
    filled = np.array(table[:, :-2], order="C")
    keys = (table[:, -2] * 2.0**53).astype(np.uint64)
    for number in np.unique(table[:, -1]).astype(int).tolist():
        mine = np.flatnonzero(table[:, -1] == number)
        for index, sampler in enumerate(_ready(model, number)):
            group = sampler.group
            targets = group["columns"][group["targets"]]
            lacking = mine[np.isnan(filled[mine]).take(targets, axis=1).any(axis=1)]
            for part in alike_chunks(filled[lacking], len(sampler.root)):
                rows = lacking[part]
                whole = filled[rows]
                known = whole.take(group["columns"], axis=1)
                known[:, group["hidden"]] = np.nan
                drawn = sampler.complete(known, derive(keys[rows], sampler.chain["seed"], index))
                old = whole.take(targets, axis=1)
                whole[:, targets] = np.where(np.isnan(old), drawn.take(group["targets"], axis=1), old)
                filled[rows] = whole
    return filled
