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
    """The categorical column within whose levels two rows most often hold the same one of the `rare` values.

    `candidates` holds, by column, its codes on the same rows and its number of levels. Judging a column by
    its levels' commonest values instead would favour, by chance, the one with the most levels.
    """
    arrow = pa.array(rare) if isinstance(rare, np.ndarray) else rare
    value = arrow.dictionary_encode().indices.to_numpy().astype(np.int64)
    total, overall = len(value), np.bincount(value)
    best = Guide(None, np.zeros(0, int), overall.max() / total)
    best_agreement = (overall * (overall - 1)).sum() / max(total - 1, 1)
    for column, (codes, count) in candidates.items():
        known = np.flatnonzero(~np.isnan(codes))
        levels = codes[known].astype(np.int64)
        pairs, first, times = np.unique(levels * total + value[known], return_index=True, return_counts=True)
        others = np.maximum(np.bincount(levels)[pairs // total] - 1, 1)
        agreement = (times * (times - 1) / others).sum()
        if agreement > best_agreement:
            order = np.lexsort((-times, pairs // total))
            level, top = np.unique(pairs[order] // total, return_index=True)
            rows = np.full(count, -1)
            rows[level] = known[first[order[top]]]
            right = (times[order[top]] - 1).sum()  # a row does not vouch for itself
            best, best_agreement = Guide(column, rows, float(right / total)), agreement
    return best
