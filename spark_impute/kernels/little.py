"""Little's statistic: how far each pattern's observed means lie from the overall means.

Everything here works on *pattern means*: one row per pattern, with the mean of each standardised column
that the pattern has, NaN for the others, and the pattern's number of rows as its weight.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_impute.kernels.gaussian import Gaussian, chunks, condition, pattern_keys
from spark_impute.kernels.rows import Rows

#: A column of which the others leave less than this share of the variance unexplained is a function of them.
_COLLINEAR = 1e-5


class Sums(NamedTuple):
    """Sums over patterns. The last two are by (column with the gap, observed column)."""

    counts: np.ndarray  # patterns, their observed columns, and the distance
    pull: np.ndarray  # half the slope of the distance as the overall mean moves
    curvature: np.ndarray
    seen: np.ndarray  # by column: the rows in which it is observed
    rows: np.ndarray
    totals: np.ndarray


def pattern_means(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pattern means of rows in memory, and their weights."""
    _, pattern, sizes = np.unique(pattern_keys(np.isnan(features)), return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(pattern, column) for column in features.T])
    return sums / sizes[:, None], sizes.astype(float)


def independent_columns(covariance: np.ndarray, order: np.ndarray) -> list[int]:
    """Walks through the columns in `order`, and keeps those that the ones kept so far do not determine."""
    rest, kept = covariance.copy(), []
    for column in order.tolist():
        if rest[column, column] > _COLLINEAR * covariance[column, column]:
            rest -= np.outer(rest[column], rest[column]) / rest[column, column]
            kept.append(column)
    return sorted(kept)


def pattern_sums(means: np.ndarray, weights: np.ndarray, gaussian: Gaussian) -> list[np.ndarray]:
    """The fields of `Sums`.

    A pattern's distance is that of its means completed by their conditional expectations, so no matrix is
    inverted that is larger than the pattern's gaps.
    """
    precision, width = np.linalg.inv(gaussian["covariance"]), means.shape[1]
    missing = np.isnan(means)
    centred = np.where(missing, 0.0, means - gaussian["mean"])
    hidden = np.zeros((width, width))
    for part in chunks(len(means), width):
        for gaps in condition(centred[part], missing[part], precision):
            centred[part][gaps.rows[:, None], gaps.features] = gaps.shift
            mass = np.bincount(gaps.pattern, weights[part][gaps.rows])[:, None, None]
            cells = (gaps.patterns[:, :, None] * width + gaps.patterns[:, None, :]).ravel()
            hidden += np.bincount(cells, (gaps.covariance * mass).ravel(), width**2).reshape(width, width)
    pulls, lacking = centred @ precision, missing.T * weights
    return [
        np.array([len(means), (~missing).sum(), weights @ (pulls * centred).sum(axis=1)]),
        weights @ pulls,
        weights.sum() * precision - precision @ hidden @ precision,
        weights @ ~missing,
        lacking @ ~missing,
        lacking @ np.where(missing, 0.0, means),
    ]


def fold_pattern_sums(rows: Rows, gaussian: Gaussian) -> list[np.ndarray]:
    assert rows.weights is not None
    return pattern_sums(rows.numbers, rows.weights, gaussian)


def statistic(sums: Sums) -> tuple[float, int]:
    """The statistic and its degrees of freedom.

    The distance is least at the maximum-likelihood mean. Taking that minimum removes the error that EM left
    in the mean, which would otherwise be multiplied by the number of rows.
    """
    df = int(sums.counts[1]) - len(sums.pull)
    excess = sums.pull @ np.linalg.lstsq(sums.curvature, sums.pull, rcond=1e-15)[0]
    return max(float(sums.counts[2] - excess), 0.0) if df else 0.0, df


def contrasts(sums: Sums) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """By pair that can be compared: the column with gaps, the other, the difference, its chi-square.

    The difference is the observed column's mean where the other is missing, minus its mean where it is not.
    """
    gappy, other = np.nonzero((sums.rows > 0) & (sums.rows < sums.seen))
    lacking, seen = sums.rows[gappy, other], sums.seen[other]
    spread = lacking * (seen - lacking) / seen
    difference = sums.totals[gappy, other] / spread  # a standardised column sums to 0
    return gappy, other, difference, difference**2 * spread
