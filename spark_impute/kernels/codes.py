"""Categories as codes, and what to fill with when the pool of rare levels is predicted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_impute.kernels.columns import as_doubles, is_observed
from spark_impute.kernels.rows import Values


def codes_of(values: Values, levels: Sequence[Any]) -> np.ndarray:
    """Each value's index in `levels`; `len(levels)` for any other value, and NaN for a gap."""
    arrow = pa.array(values + 0.0) if isinstance(values, np.ndarray) else values
    index = pc.index_in(arrow, value_set=pa.array(levels, arrow.type)).fill_null(len(levels))
    return np.where(is_observed(values), as_doubles(index), np.nan)


class Guide(NamedTuple):
    column: int | None
    rows: np.ndarray  # by the guide's level: a row that holds the commonest rare value there, or -1
    accuracy: float  # how often the pick is the true rare value


def best_guide(rare: Values, candidates: dict[int, tuple[np.ndarray, int]]) -> Guide:
    """The categorical column within whose levels the commonest of the `rare` values is most often right.

    `candidates` holds, by column, its codes on the same rows and its number of levels.
    """
    arrow = pa.array(rare) if isinstance(rare, np.ndarray) else rare
    value = arrow.dictionary_encode().indices.to_numpy().astype(np.int64)
    best = Guide(None, np.zeros(0, int), np.bincount(value).max() / len(value))
    for column, (codes, count) in candidates.items():
        known = np.flatnonzero(~np.isnan(codes))
        pairs, first, times = np.unique(
            codes[known].astype(np.int64) * len(value) + value[known], True, False, True
        )
        order = np.lexsort((-times, pairs // len(value)))
        level, top = np.unique(pairs[order] // len(value), return_index=True)
        accuracy = (times[order[top]] - 1).sum() / len(value)  # a row does not vouch for itself
        if accuracy > best.accuracy:
            rows = np.full(count, -1)
            rows[level] = known[first[order[top]]]
            best = Guide(column, rows, float(accuracy))
    return best
