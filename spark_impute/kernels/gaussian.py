"""A joint normal model of a mixed table, and what it says about a row's gaps.

A table is a float matrix with NaN for gaps. `levels[j]` is 0 for a numeric column, and K for a category coded
0..K-1. In the model a number is one standardised feature, and a category is K-1 indicators (code 0 has none).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

#: Cells in the largest temporary array of a step.
BUDGET = 1_000_000
#: A multiple of every BLAS tile height; see `rowwise_product`.
_TILE = 192


class Design(TypedDict):
    """How columns become features. `center` and `scale` are by column, and 0 and 1 for a category."""

    levels: list[int]
    center: np.ndarray
    scale: np.ndarray


class Gaussian(TypedDict):
    """The mean and covariance of the features."""

    mean: np.ndarray
    covariance: np.ndarray


class Gaps(NamedTuple):
    """Rows with the same number k of missing features, and the distribution of those given the rest."""

    rows: np.ndarray  # (r,)
    features: np.ndarray  # (r, k), ascending
    shift: np.ndarray  # (r, k): conditional mean minus overall mean
    pattern: np.ndarray  # (r,): each row's index into the next two
    patterns: np.ndarray  # (u, k): the distinct rows of `features`
    covariance: np.ndarray  # (u, k, k)


def widths(levels: Sequence[int]) -> np.ndarray:
    """The number of features of each column."""
    return np.array([count - 1 if count else 1 for count in levels], dtype=np.intp)


def owners(levels: Sequence[int]) -> np.ndarray:
    """The column of each feature."""
    return np.repeat(np.arange(len(levels)), widths(levels))


def expand(table: np.ndarray, design: Design) -> np.ndarray:
    """The features of a table's rows. Infinities count as gaps."""
    with np.errstate(over="ignore", invalid="ignore"):
        features = (table - design["center"]) / design["scale"]
    features[np.isinf(features)] = np.nan
    levels = np.asarray(design["levels"])
    if not levels.any():
        return features
    owner = owners(design["levels"])
    code = np.arange(len(owner)) - np.searchsorted(owner, owner) + 1
    features = features.take(owner, axis=1)
    return np.where((levels[owner] == 0) | np.isnan(features), features, features == code)


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Slices of rows that keep a (rows, width) array within the budget."""
    step = max(BUDGET // max(width, 1), 1)
    return (slice(start, start + step) for start in range(0, rows, step))


def rowwise_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right`, where a row's result does not depend, even in the last bit, on the rows around it.

    BLAS picks its routine, and so its order of summation, by shape; here the shape is always the same.
    """
    rows, width = left.shape
    tiles = np.zeros((-(-rows // _TILE), _TILE, width))
    tiles.reshape(len(tiles) * _TILE, width)[:rows] = left
    return (tiles @ right).reshape(len(tiles) * _TILE, right.shape[1])[:rows]


def pattern_keys(missing: np.ndarray) -> np.ndarray:
    """One sortable value per row, equal exactly where the rows of the boolean matrix are."""
    if missing.shape[1] <= 52:
        return missing @ 2.0 ** np.arange(missing.shape[1])
    packed = np.ascontiguousarray(np.packbits(missing, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel()


def condition(centred: np.ndarray, missing: np.ndarray, precision: np.ndarray) -> Iterator[Gaps]:
    """The conditional distribution of each incomplete row. `centred` holds 0 where `missing` is true.

    The inverse of a row's k x k block of the precision matrix is its conditional covariance. Rows are batched
    by k, and rows with the same pattern share one inverse.
    """
    pull = rowwise_product(centred, precision)
    _, example, pattern_of = np.unique(pattern_keys(missing), return_index=True, return_inverse=True)
    gaps = missing[example].sum(axis=1)[pattern_of]
    order = np.argsort(gaps * len(example) + pattern_of)
    for group in np.split(order, np.flatnonzero(np.diff(gaps[order])) + 1):
        k = int(gaps[group[0]]) if len(group) else 0
        for part in chunks(len(group) if k else 0, k * k):
            rows = group[part]
            first = np.diff(pattern_of[rows], prepend=-1) != 0
            pattern = np.cumsum(first) - 1
            patterns = np.nonzero(missing[rows[first]])[1].reshape(-1, k)
            covariance = np.linalg.inv(precision[patterns[:, :, None], patterns[:, None, :]])
            features = patterns[pattern]
            shift = -(covariance[pattern] * pull[rows[:, None], features][:, None, :]).sum(axis=2)
            yield Gaps(rows, features, shift, pattern, patterns, covariance)
