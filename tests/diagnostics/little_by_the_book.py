"""Little's statistic straight from its definition, with a textbook EM, to check the real one against."""

import numpy as np


def by_the_book(table, rounds=200):
    """The statistic and its degrees of freedom."""
    seen = ~np.isnan(table)
    groups = [
        (mask, table[(seen == mask).all(axis=1)][:, mask]) for mask in np.unique(seen, axis=0) if mask.any()
    ]
    mean, covariance = np.nanmean(table, axis=0), np.diag(np.nanvar(table, axis=0))
    for _ in range(rounds):
        filled, spread = [], 0
        for mask, rows in groups:
            slopes = np.linalg.solve(covariance[np.ix_(mask, mask)], covariance[mask])
            filled.append(mean + (rows - mean[mask]) @ slopes)
            spread += len(rows) * (covariance - covariance[:, mask] @ slopes)
        complete = np.concatenate(filled)
        mean, covariance = complete.mean(axis=0), np.cov(complete.T, bias=True) + spread / len(complete)
        covariance = (covariance + covariance.T) / 2
    statistic = 0
    for mask, rows in groups:
        away = rows.mean(axis=0) - mean[mask]
        statistic += len(rows) * away @ np.linalg.solve(covariance[np.ix_(mask, mask)], away)
    return statistic, sum(mask.sum() for mask, _ in groups) - table.shape[1]


def correlated(seed, rows, columns, missing):
    """Normal rows with correlation 0.5, and gaps completely at random."""
    random = np.random.default_rng(seed)
    table = random.normal(size=(rows, 1)) + random.normal(size=(rows, columns))
    return np.where(random.random(table.shape) < missing, np.nan, table)
