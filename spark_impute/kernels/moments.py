"""The two steps of EM for a joint normal model: expected moments from rows, and regressions from moments.

Features are ordered from the most to the least observed, and cut into *tiers* where the observed share
halves. A row counts in a tier only if it has an observed value in that tier or a later one. The likelihood is
unchanged, but a column seen in one row of a thousand is regressed on those rows instead of on 999 guesses,
and converges as fast as any other.

A model in progress is a lower triangle over (1, features). Row j holds minus the coefficients of feature j on
the ones before it, and the logarithm of its residual variance on the diagonal. Any such triangle is a valid
model, so steps can be extrapolated freely.
"""

from __future__ import annotations

from typing import TypedDict

import numpy as np

from spark_impute.kernels.gaussian import Design, Gaussian, alike_chunks, condition, expand, owners
from spark_impute.kernels.rows import Rows

_MAX_TIERS = 8


class Layout(TypedDict):
    design: Design
    order: np.ndarray  # features, from the most observed to the least
    ends: list[int]  # where each tier ends in that order


class Prior(TypedDict):
    """What is added to the moments before they are solved."""

    rows: float  # imaginary rows in which features vary independently, each by its own residual variance
    floor: np.ndarray  # by feature: a sum of squares added to the diagonal
    ridge: float  # a variance added to the diagonal


def arrange(design: Design, observed: np.ndarray) -> Layout:
    """Orders the features and cuts the tiers, given each column's observed weight."""
    seen = observed[owners(design["levels"])]
    band = np.floor(np.log2(seen.max(initial=0) / np.maximum(seen, 1e-300))).astype(int)
    limit = int(np.clip(16_000_000 // max(len(seen), 1) ** 2, 2, _MAX_TIERS))
    while len(np.unique(band)) > limit:
        band //= 2
    return {
        "design": design,
        "order": np.argsort(band, kind="stable"),
        "ends": np.cumsum(np.unique(band, return_counts=True)[1]).tolist(),
    }


def _root(triangle: np.ndarray) -> np.ndarray:
    """U such that U'U is the precision matrix of the features. Its leading blocks serve the tiers."""
    size = len(triangle) - 1
    return (np.tril(triangle[1:, 1:], -1) + np.eye(size)) * np.exp(-0.5 * np.diag(triangle)[1:, None])


def _invert_lower(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a lower triangle, by halves, at a third of the cost of a general inverse."""
    half = len(matrix) // 2
    if half < 32:
        return np.tril(np.linalg.inv(matrix))
    top, bottom = _invert_lower(matrix[:half, :half]), _invert_lower(matrix[half:, half:])
    return np.block([[top, np.zeros((half, len(bottom)))], [-bottom @ matrix[half:, :half] @ top, bottom]])


def to_gaussian(triangle: np.ndarray, layout: Layout) -> Gaussian:
    """The mean and covariance that a triangle stands for, in the features' own order."""
    factor = _invert_lower(_root(triangle))[np.argsort(layout["order"])]
    mean = factor @ (-triangle[1:, 0] * np.exp(-0.5 * np.diag(triangle)[1:]))
    return {"mean": mean, "covariance": factor @ factor.T}


def prepare(triangle: np.ndarray, layout: Layout) -> tuple[np.ndarray, list[np.ndarray]]:
    """What `expected_moments` needs of a model: its mean, and each tier's precision matrix."""
    root = _root(triangle)
    mean = _invert_lower(root) @ (-triangle[1:, 0] * np.diag(root))
    return mean, [root[:end, :end].T @ root[:end, :end] for end in layout["ends"]]


def expected_moments(
    table: np.ndarray,
    weights: np.ndarray | None,
    layout: Layout,
    mean: np.ndarray,
    precisions: list[np.ndarray],
) -> list[np.ndarray]:
    """For each tier, the expected sums of products of (1, features) over the rows that end in it.

    With m rows of `weights`, a tier has a stack of m such matrices.
    """
    ends = layout["ends"]
    stack = () if weights is None else weights.shape[:-1]
    sums = [np.zeros((*stack, end + 1, end + 1)) for end in ends]
    for part in alike_chunks(table, ends[-1]):
        features = expand(table[part], layout["design"])
        if len(ends) > 1:
            features = features.take(layout["order"], axis=1)
        missing = np.isnan(features)
        pending = np.ones(len(features), dtype=bool)
        for tier in reversed(range(len(ends))):
            start, end = ends[tier - 1] if tier else 0, ends[tier]
            mine = pending & ~missing[:, start:end].all(axis=1)
            pending &= ~mine
            rows = slice(None) if mine.all() else mine
            weight = None if weights is None else weights[..., part][..., rows]
            _add(sums[tier], features[rows, :end], missing[rows, :end], weight, mean[:end], precisions[tier])
    return sums


def _add(
    total: np.ndarray,
    features: np.ndarray,
    missing: np.ndarray,
    weights: np.ndarray | None,
    mean: np.ndarray,
    precision: np.ndarray,
) -> None:
    size = len(mean)
    sets = (
        list(zip(total, weights, strict=True))
        if weights is not None and total.ndim == 3
        else [(total, weights)]
    )
    centred = np.where(missing, 0.0, features - mean)
    for gaps in condition(centred, missing, precision):
        centred[gaps.rows[:, None], gaps.features] = gaps.shift
        # Without the conditional covariance, fills would pass for data and inflate every correlation.
        cells = (gaps.patterns[:, :, None] * size + gaps.patterns[:, None, :]).ravel()
        for sums, weight in sets:
            mass = np.bincount(gaps.pattern, None if weight is None else weight[gaps.rows])
            spread = (gaps.covariance * mass[:, None, None]).ravel()
            sums[1:, 1:] += np.bincount(cells, spread, size * size).reshape(size, size)
    completed = np.ones((len(centred), size + 1))
    np.add(centred, mean, out=completed[:, 1:])
    for sums, weight in sets:
        scaled = completed if weight is None else completed * np.sqrt(weight)[:, None]
        sums += scaled.T @ scaled


def regress(sums: list[np.ndarray], layout: Layout, prior: Prior, precisions: list[np.ndarray]) -> np.ndarray:
    """The triangle of regressions that best fits the moments. Raises LinAlgError if they are not moments."""
    ends = layout["ends"]
    triangle = np.zeros((ends[-1] + 1, ends[-1] + 1))
    reach = np.zeros_like(triangle)
    for tier in reversed(range(len(ends))):
        start, end = ends[tier - 1] if tier else 0, ends[tier]
        reach = reach[: end + 1, : end + 1] + sums[tier]
        weight = max(reach[0, 0], 1e-300)
        mean = reach[0, 1:] / weight
        scatter = reach[1:, 1:] - np.outer(mean, reach[0, 1:])
        scatter = (scatter + scatter.T) / 2  # of collinear columns, one triangle alone need not be positive
        penalty = prior["rows"] / np.diag(precisions[tier]) + prior["floor"][layout["order"][:end]]
        covariance = (scatter + np.diag(penalty)) / (weight + prior["rows"]) + prior["ridge"] * np.eye(end)
        factor = np.linalg.cholesky(covariance)
        unit = _invert_lower(factor / np.diag(factor))
        block = np.column_stack([-unit @ mean, unit + np.diag(2 * np.log(np.diag(factor)) - np.diag(unit))])
        triangle[start + 1 : end + 1, : end + 1] = block[start:]
    return triangle


def fold_moments(rows: Rows, args: tuple[Layout, np.ndarray, list[np.ndarray]]) -> list[np.ndarray]:
    return expected_moments(rows.numbers, rows.weights, *args)
