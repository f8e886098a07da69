"""Weights for averaging several predictions, learned from their errors on held-out rows."""

from __future__ import annotations

from itertools import combinations

import numpy as np

#: How many rows' worth of error it costs to move a whole unit of weight away from the prior.
_PULL = 30.0
_NEGLIGIBLE = 0.01


def blend_weights(errors: np.ndarray, weights: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The convex combination with the least squared error, shrunk toward `prior`.

    `errors` is (predictions, rows, outputs). There are few predictions, so every support is tried.
    """
    flat = (errors * np.sqrt(weights)[:, None]).reshape(len(errors), -1)
    products = flat @ flat.T
    # Measured against the best single prediction, so that an exact one is not diluted by the others.
    per_row = min(prior @ products @ prior, products.diagonal().min()) / len(weights)
    curvature = products / max(per_row, 1e-12 * products.max(), 1e-300) + _PULL * np.eye(len(prior))
    best, least = prior, np.inf
    for size in range(1, len(prior) + 1):
        for support in map(list, combinations(range(len(prior)), size)):
            sides = np.column_stack([_PULL * prior[support], np.ones(size)])
            free, unit = np.linalg.solve(curvature[np.ix_(support, support)], sides).T
            shares = np.zeros(len(prior))
            shares[support] = free + unit * (1 - free.sum()) / unit.sum()
            loss = shares @ curvature @ shares - 2 * _PULL * prior @ shares
            if shares[support].min() >= _NEGLIGIBLE and loss < least:
                best, least = shares, loss
    return best
