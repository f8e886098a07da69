"""Fills from a joint normal model: conditional means for numbers, discriminant analysis for categories."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np

from spark_impute.kernels.gaussian import (
    Design,
    Gaps,
    Gaussian,
    alike_chunks,
    condition,
    expand,
    marginal,
    owners,
    widths,
)


class Predictor(TypedDict):
    """A model over some columns, ready to fill them from one another."""

    design: Design
    mean: np.ndarray
    precision: np.ndarray
    #: By categorical column, the part of a level's score that no row changes.
    base_scores: dict[int, np.ndarray]


def predictor(design: Design, gaussian: Gaussian, columns: Sequence[int] | None = None) -> Predictor:
    """The part of a model that concerns `columns` (ascending; by default all)."""
    columns = list(range(len(design["levels"])) if columns is None else columns)
    levels = [design["levels"][column] for column in columns]
    part = marginal(gaussian, np.isin(owners(design["levels"]), columns))
    mean, covariance = part["mean"], part["covariance"]
    owner = owners(levels)
    base_scores = {}
    for column in np.flatnonzero(np.array(levels) > 1).tolist():
        block = np.flatnonzero(owner == column)
        share = np.maximum(np.r_[1 - mean[block].sum(), mean[block]], 1e-9)
        alone = _closeness(mean[None, block], covariance[np.ix_(block, block)][None], np.zeros(1, int))
        base_scores[column] = np.log(share) - alone[0]
    precision = np.linalg.inv(covariance)
    return {
        "design": {"levels": levels, "center": design["center"][columns], "scale": design["scale"][columns]},
        "mean": mean,
        "precision": (precision + precision.T) / 2,
        "base_scores": base_scores,
    }


def _closeness(mean: np.ndarray, covariances: np.ndarray, which: np.ndarray) -> np.ndarray:
    """By row, the normal log density of each level's indicators, relative to level 0's.

    `which` is each row's index into `covariances`.
    """
    precisions = np.linalg.inv(covariances)
    halves = 0.5 * precisions.diagonal(axis1=1, axis2=2)
    scores = np.zeros((len(mean), mean.shape[1] + 1))
    scores[:, 1:] = np.einsum("rij,rj->ri", precisions.take(which, axis=0), mean) - halves.take(which, axis=0)
    return scores


def level_scores(model: Predictor, gaps: Gaps, column: int, first: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of the rows lack a category, and its levels' log probabilities, up to a constant per row.

    The model regresses the observed features on the indicators, which start at feature `first`. Bayes' rule
    with the levels' true shares in place of their normal density makes that a linear discriminant analysis.
    """
    width = model["design"]["levels"][column] - 1
    lacking, start = np.nonzero(gaps.patterns == first)
    block = start[:, None] + np.arange(width)
    covariances = gaps.covariance[lacking[:, None, None], block[:, :, None], block[:, None, :]]
    place = np.full(len(gaps.patterns), -1)
    place[lacking] = np.arange(len(lacking))
    rows = np.flatnonzero(place[gaps.pattern] >= 0)
    which = place[gaps.pattern[rows]]
    mean = gaps.shift[rows[:, None], block[which]] + model["mean"][first : first + width]
    return rows, _closeness(mean, covariances, which) + model["base_scores"][column]


def fill_means(table: np.ndarray, model: Predictor) -> np.ndarray:
    """The table with each gap replaced by its conditional mean, or by its most probable level."""
    design = model["design"]
    levels, owner = np.array(design["levels"]), owners(design["levels"])
    firsts = np.cumsum(widths(design["levels"])) - widths(design["levels"])
    filled = np.array(table, order="C")
    filled[:, levels == 1] = 0.0
    for part in alike_chunks(table, len(owner)):
        out = filled[part]
        centred = expand(out, design) - model["mean"]
        missing = np.isnan(centred)
        centred[missing] = 0.0
        for gaps in condition(centred, missing, model["precision"]):
            columns = owner[gaps.features]
            standard = gaps.shift + model["mean"][gaps.features]
            out[gaps.rows[:, None], columns] = standard * design["scale"][columns] + design["center"][columns]
            lacked = np.bincount(owner[gaps.patterns].ravel(), minlength=len(levels)) > 0
            for column in np.flatnonzero(lacked & (levels > 1)).tolist():
                rows, scores = level_scores(model, gaps, column, firsts[column])
                out[gaps.rows[rows], column] = scores.argmax(axis=1)
        filled[part] = out
    return filled


class Group(TypedDict):
    """Targets that share their predictors, and the model over both."""

    columns: np.ndarray  # of the table; the next two index into these
    hidden: np.ndarray  # targets that are not predictors
    targets: np.ndarray
    predictor: Predictor


Groups = Sequence[tuple[list[int], list[int]]]


def grouped_predictors(
    design: Design, gaussian: Gaussian, groups: Groups, pooled: dict[int, float]
) -> list[Group]:
    """One model per (targets, predictors).

    A pool of rare levels is discounted by the accuracy in `pooled`.
    """
    result: list[Group] = []
    for targets, predictors in groups:
        columns = np.union1d(targets, predictors).astype(int)
        model = predictor(design, gaussian, columns.tolist())
        for column, scores in model["base_scores"].items():
            scores[-1] += np.log(pooled.get(int(columns[column]), 1.0))
        hidden, own = np.flatnonzero(~np.isin(columns, predictors)), np.searchsorted(columns, targets)
        result.append({"columns": columns, "hidden": hidden, "targets": own, "predictor": model})
    return result


def fill_by_group(table: np.ndarray, groups: list[Group]) -> np.ndarray:
    """The table with each target filled from its own predictors."""
    if len(groups) == 1 and len(groups[0]["columns"]) == table.shape[1] and not len(groups[0]["hidden"]):
        return fill_means(table, groups[0]["predictor"])
    filled = table.copy()
    for group in groups:
        targets = group["columns"][group["targets"]]
        rows = np.flatnonzero(np.isnan(table[:, targets]).any(axis=1))[:, None]
        part = table[rows, group["columns"]]
        part[:, group["hidden"]] = np.nan
        filled[rows, targets] = fill_means(part, group["predictor"])[:, group["targets"]]
    return filled


def regressions(
    design: Design, gaussian: Gaussian, groups: Groups, pooled: object = None
) -> Iterator[tuple[int, np.ndarray, np.ndarray, float]]:
    """For each target: its predictors' features, rows of (intercept, slopes) in own units, and R squared.

    A number has one row. A category has one per level, for that level's indicator.
    """
    owner, covariance = owners(design["levels"]), gaussian["covariance"]
    scale = design["scale"][owner]
    mean = gaussian["mean"] * scale + design["center"][owner]
    for targets, predictors in groups:
        shared = np.flatnonzero(np.isin(owner, predictors))
        precision = np.linalg.inv(covariance[np.ix_(shared, shared)])
        for target in targets:
            own, mine = np.flatnonzero(owner == target), owner[shared] == target
            others = shared[~mine]
            if mine.any():  # a row of the inverse
                slopes = -np.linalg.solve(precision[np.ix_(mine, mine)], precision[np.ix_(mine, ~mine)])
            else:
                slopes = covariance[np.ix_(own, others)] @ precision[np.ix_(~mine, ~mine)]
            explained = (slopes * covariance[np.ix_(own, others)]).sum() / max(
                covariance[own, own].sum(), 1e-300
            )
            slopes = slopes * scale[own, None] / scale[others]
            rows = np.column_stack([mean[own] - slopes @ mean[others], slopes])
            if design["levels"][target]:
                rows = np.vstack([np.eye(1, rows.shape[1]) - rows.sum(axis=0), rows])
            yield target, others, rows, float(explained)
