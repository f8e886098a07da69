"""A joint normal model of a mixed table, and what it says about a row's gaps.

A table is a float matrix with NaN for gaps. `levels[j]` is 0 for a numeric column, and K for a category coded
0..K-1. In the model a number is one standardised feature, and a category is K-1 indicators (code 0 has none).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypedDict

import numpy as np

#: Cells in the largest temporary array of a step.
BUDGET = 1_000_000
#: A multiple of every BLAS tile height; see `rowwise_product`.
_TILE = 192
_WIDE = 64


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


def marginal(gaussian: Gaussian, kept: np.ndarray) -> Gaussian:
    """The model of some of the features."""
    return {"mean": gaussian["mean"][kept], "covariance": gaussian["covariance"][np.ix_(kept, kept)]}


def expand(table: np.ndarray, design: Design) -> np.ndarray:
    """The features of a table's rows. Infinities count as gaps."""
    with np.errstate(over="ignore", invalid="ignore"):
        features = table - design["center"]
        features /= design["scale"]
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


def alike_chunks(table: np.ndarray, width: int) -> Iterator[slice | np.ndarray]:
    """`chunks` of a table's rows. Where they are short, rows with like gaps share one, and so share work."""
    parts = list(chunks(len(table), width))
    if len(parts) < 2 or width < _WIDE:
        return iter(parts)
    order = _by_pattern(np.isnan(table))[0]
    return (order[part] for part in parts)


def rowwise_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right`, where a row's result does not depend, even in the last bit, on the rows around it.

    BLAS picks its routine, and so its order of summation, by shape; here the shape is always the same.
    """
    rows, width = left.shape
    count = rows // _TILE
    whole, last = np.ascontiguousarray(left[: count * _TILE]), np.zeros((1, _TILE, width))
    last[0, : rows % _TILE] = left[count * _TILE :]
    product = np.empty((count + 1, _TILE, right.shape[1]))
    np.matmul(whole.reshape(count, _TILE, width), right, out=product[:count])
    np.matmul(last, right, out=product[count:])
    return product.reshape((count + 1) * _TILE, right.shape[1])[:rows]


def pattern_keys(missing: np.ndarray) -> np.ndarray:
    """One sortable value per row, equal exactly where the rows of the boolean matrix are."""
    if missing.shape[1] <= 52:
        return missing @ 2.0 ** np.arange(missing.shape[1])
    packed = np.ascontiguousarray(np.packbits(missing, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel()


def _by_pattern(missing: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows ordered by number of gaps, then by pattern, with those numbers and the patterns' keys."""
    width = missing.shape[1]
    if width <= 46:  # both fit in one double
        span, keys = 2.0**width, missing @ (2.0 ** np.arange(width) + 2.0**width)
    else:
        span = len(missing) + 1
        keys = missing.sum(axis=1) * span + np.unique(pattern_keys(missing), return_inverse=True)[1]
    order = np.argsort(keys)
    keys = keys[order]
    return order, (keys / span).astype(int), keys


def condition(centred: np.ndarray, missing: np.ndarray, precision: np.ndarray) -> Iterator[Gaps]:
    """The conditional distribution of each incomplete row. `centred` holds 0 where `missing` is true.

    The inverse of a row's k x k block of the precision matrix is its conditional covariance. Rows are batched
    by k, and rows with the same pattern share one inverse.
    """
    pull = rowwise_product(centred, precision)
    width = len(precision)
    order, gaps, keys = _by_pattern(missing)
    for start, end in pairwise([*np.flatnonzero(np.diff(gaps, prepend=0)), len(gaps)]):
        k = int(gaps[start])
        for part in chunks(end - start, k * k):
            rows = order[start:end][part]
            first = np.diff(keys[start:end][part], prepend=-1) != 0
            pattern = np.cumsum(first) - 1
            patterns = np.flatnonzero(missing.take(rows[first], axis=0)).reshape(-1, k) % width
            covariance = np.linalg.inv(precision.take(patterns[:, :, None] * width + patterns[:, None, :]))
            features = patterns.take(pattern, axis=0)
            pulls = pull.take(rows[:, None] * width + features)
            shift = -(covariance.take(pattern, axis=0) @ pulls[:, :, None])[:, :, 0]
            yield Gaps(rows, features, shift, pattern, patterns, covariance)
