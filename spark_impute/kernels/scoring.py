"""Scores of fills against the values that were hidden, and the choice of a method from them.

Categories are codes here. A loss is a squared error in standard deviations, or 1 for a wrong category.
"""

from __future__ import annotations

import numpy as np

#: A gain in log(loss) below the first is never worth a dearer method, and above the second it always is.
#: In between, the standard error decides. A squared error's 0.03 is 1.5% of its root.
_MARGINS = 0.01, 0.03


def losses(truth: np.ndarray, fills: np.ndarray, spread: float | None) -> np.ndarray:
    """The loss of each fill. `spread` is the column's standard deviation, or None for a category."""
    return (fills != truth) * 1.0 if spread is None else ((fills - truth) / (spread or 1.0)) ** 2


def distance(truth: np.ndarray, fills: np.ndarray, weights: np.ndarray, categorical: bool) -> float:
    """Between two distributions: total variation for categories, else the Kolmogorov-Smirnov statistic."""
    position = np.unique(np.r_[truth, fills], return_inverse=True)[1]
    excess = np.bincount(position, np.r_[weights, -weights]) / weights.sum()
    return float(np.abs(excess).sum() / 2 if categorical else np.abs(excess.cumsum()).max())


def choose(columns: list[np.ndarray], eligible: np.ndarray) -> list[int]:
    """By column, the first candidate that is as good as the best, noise aside. Candidates go cheapest first.

    Each of `columns` holds losses as (candidates, cells), and `eligible` is (columns, candidates). One column
    seldom has the cells to show a gain of a few percent, so its estimate is shrunk toward the candidate's
    gain over all columns, as far as the columns agree (empirical Bayes).
    """
    scored = np.array([cells.shape[1] > 0 for cells in columns])[:, None] & eligible
    logs = np.zeros(eligible.shape)
    shares = []
    for column, cells in enumerate(columns):
        count = max(cells.shape[1], 1)
        # Where the best is nearly perfect, one cell's worth of the worst keeps the ratios finite.
        mean = cells.sum(axis=1) / count
        mean += 0.5 * mean.max() / count + 1e-12
        logs[column] = np.log(mean)
        shares.append(cells / mean[:, None])
    behind = np.where(scored, logs - np.where(scored, logs, np.inf).min(axis=1, keepdims=True), 0.0)
    leader = int(np.lexsort([behind.sum(axis=0), -scored.sum(axis=0)])[0])
    gaps = logs - logs[:, [leader]]
    noise = np.array([((s - s[leader]) ** 2).sum(axis=1) / max(s.shape[1], 1) ** 2 for s in shares])
    errors = np.zeros(eligible.shape)
    for candidate, known in enumerate(scored.T & scored[:, leader]):
        if known.any():
            own, overall = _shrink(gaps[known, candidate], noise[known, candidate])
            gaps[~scored[:, candidate], candidate] = overall
            gaps[known, candidate], errors[known, candidate] = own
    gaps = np.where(eligible, gaps, np.inf)
    best = gaps.argmin(axis=1)[:, None]
    margin = np.clip(np.hypot(errors, np.take_along_axis(errors, best, axis=1)), *_MARGINS)
    return [int(first) for first in (gaps <= np.take_along_axis(gaps, best, axis=1) + margin).argmax(axis=1)]


def _shrink(gaps: np.ndarray, noise: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], float]:
    """Estimates with variances `noise`, drawn toward their mean: (estimates, errors), and that mean."""
    between = max(float(gaps.var() * len(gaps) / max(len(gaps) - 1, 1) - noise.mean()), 0.0)
    precision = 1 / (between + noise + 1e-12)
    overall, trust = float(precision @ gaps / precision.sum()), between * precision
    return (
        overall + trust * (gaps - overall),
        np.sqrt(trust * noise + (1 - trust) ** 2 / precision.sum()),
    ), overall
