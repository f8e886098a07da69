"""A few rows that have the means and covariances of many, and so the same least-squares fit."""

from __future__ import annotations

import numpy as np

from spark_impute.kernels.rows import Rows


def fold_products(rows: Rows, centers: np.ndarray) -> list[np.ndarray]:
    """For each target, the weighted cross-products of (1, values - centers) over the rows that observe it.

    A row holds the values, then one flag per target, which is 1 at a gap.
    """
    values, gaps = rows.numbers[:, : len(centers)], rows.numbers[:, len(centers) :]
    terms = np.column_stack([np.ones(len(rows)), values - centers])
    if rows.weights is not None:
        terms *= np.sqrt(rows.weights)[:, None]
    return [(seen := terms[gap == 0]).T @ seen for gap in gaps.T]


def stand_ins(products: np.ndarray, centers: np.ndarray, columns: list[int]) -> np.ndarray:
    """Two rows per column, either side of the mean, whose moments in `columns` are those in `products`."""
    places = np.array(columns) + 1
    means = products[0, places] / products[0, 0]
    squares = products[np.ix_(places, places)] / products[0, 0]
    covariance = squares - np.outer(means, means)
    varies = np.diag(covariance) > 1e-12 * np.diag(squares)  # anything less is rounding error
    spreads = np.sqrt(np.where(varies, np.diag(covariance), 0))
    inverse = np.divide(1, spreads, out=np.zeros(len(columns)), where=varies)
    variances, axes = np.linalg.eigh(covariance * np.outer(inverse, inverse))
    steps = (axes * np.sqrt(variances.clip(0) * len(columns))).T * spreads
    return np.asarray(centers[columns] + means + np.concatenate([steps, -steps]))
