"""Bounded, mergeable summaries of where gaps lie: patterns, pairs, a sample of rows, counts by group."""

from __future__ import annotations

from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_impute.kernels.columns import is_observed
from spark_impute.kernels.rows import Values
from spark_impute.kernels.tally import Tally, combine, concat, tally, thin_counts

#: The table of pairs grows with the square of the width.
MAX_PAIRED = 2_000
SAMPLE_ROWS = 300


class GapSummary(TypedDict):
    patterns: Tally
    by_count: np.ndarray  # [k]: the rows with k gaps
    company: np.ndarray  # by column: all the gaps of the rows in which it is missing
    gappy: np.ndarray  # the columns that `together` covers
    together: np.ndarray  # by pair: the rows in which both are missing
    sample: np.ndarray  # a uniform sample of rows of the mask
    places: np.ndarray  # by sampled row: its random key, partition, chunk and position


class Groups(TypedDict):
    """The groups with the lowest keys, then the one with no key. A row of `counts` is (rows, *gaps)."""

    keys: Values
    counts: np.ndarray


def pack_patterns(missing: np.ndarray) -> Values:
    """Each row of a boolean matrix as one value that can be tallied."""
    size = -(-missing.shape[1] // 64) * 8
    padded = np.zeros((len(missing), size * 8), dtype=bool)
    padded[:, : missing.shape[1]] = missing
    packed = np.packbits(padded)
    if size == 8:
        return packed.view("<u8")
    return pa.Array.from_buffers(pa.binary(size), len(missing), [None, pa.py_buffer(packed)])


def unpack_patterns(keys: Values, width: int) -> np.ndarray:
    data = keys.astype("<u8").tobytes() if isinstance(keys, np.ndarray) else b"".join(keys.to_pylist())
    bits = np.unpackbits(np.frombuffer(data, np.uint8)).reshape(len(keys), -(-width // 64) * 64)
    return bits[:, :width].astype(bool)


def pattern_limit(width: int) -> int:
    """How many patterns are kept: about 8 MB of them."""
    return min(64_000_000 // width, 200_000)


def summarise_gaps(missing: np.ndarray, origin: tuple[int, int], limit: int) -> GapSummary:
    """Summarises a boolean matrix of fewer than 2^24 rows, which single precision counts exactly."""
    rows, width = missing.shape
    gaps = missing.sum(axis=1)
    gappy = np.flatnonzero(missing.any(axis=0)) if width <= MAX_PAIRED else np.zeros(0, dtype=np.intp)
    marks = (missing if len(gappy) == width else missing[:, gappy]).astype(np.float32)
    together = (marks.T @ marks).astype(np.int64)
    company = np.zeros(width)
    if width <= MAX_PAIRED:
        company[gappy] = together.sum(axis=1)
    else:
        company += gaps.astype(float) @ missing
    keys = np.random.default_rng(origin).random(len(missing))
    chosen = np.argpartition(keys, SAMPLE_ROWS)[:SAMPLE_ROWS] if rows > SAMPLE_ROWS else np.arange(rows)
    return {
        "patterns": thin_counts(tally(pack_patterns(missing), None), limit),
        "by_count": np.bincount(gaps, minlength=width + 1),
        "company": company,
        "gappy": gappy,
        "together": together,
        "sample": missing[chosen],
        "places": np.column_stack([keys[chosen], np.tile(origin, (len(chosen), 1)), chosen]),
    }


def merge_gaps(parts: list[GapSummary], limit: int) -> GapSummary:
    gappy = np.unique(concat([part["gappy"] for part in parts]))
    together = np.zeros((len(gappy), len(gappy)), dtype=np.int64)
    for part in parts:
        own = np.searchsorted(gappy, part["gappy"])
        together[np.ix_(own, own) if len(own) < len(gappy) else ...] += part["together"]
    places = concat([part["places"] for part in parts])
    chosen = np.argsort(places[:, 0])[:SAMPLE_ROWS]
    return {
        "patterns": thin_counts(combine([part["patterns"] for part in parts]), limit),
        "by_count": np.sum([part["by_count"] for part in parts], axis=0),
        "company": np.sum([part["company"] for part in parts], axis=0),
        "gappy": gappy,
        "together": together,
        "sample": concat([part["sample"] for part in parts])[chosen],
        "places": places[chosen],
    }


def count_patterns(missing: np.ndarray, wanted: Values) -> np.ndarray:
    """How many rows have each of the wanted patterns."""
    found = pc.index_in(pack_patterns(missing), pa.array(wanted)).drop_null()
    return np.bincount(found.to_numpy(), minlength=len(wanted))


def nullity_correlations(together: np.ndarray, rows: int) -> np.ndarray:
    """The correlations of gap indicators, for columns that have both gaps and values."""
    share = np.diag(together) / rows
    spread = np.sqrt(share * (1 - share))
    return np.asarray(np.clip((together / rows - np.outer(share, share)) / np.outer(spread, spread), -1, 1))


def flux(gaps: np.ndarray, company: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Van Buuren's influx and outflux of each column; NaN where the table has no value, or no gap."""
    total = float(gaps.sum())
    observed = rows * len(gaps) - total
    return (gaps * len(gaps) - company) / (observed or np.nan), (total - company) / (total or np.nan)


def count_groups(keys: Values, counts: np.ndarray, limit: int) -> Groups:
    """Adds up the rows of `counts` by key. A group among the lowest keys overall is so in every part."""
    seen = np.flatnonzero(is_observed(keys) if not isinstance(keys, np.ndarray) else ~np.isnan(keys))
    present = keys.take(seen) + 0 if isinstance(keys, np.ndarray) else keys.take(seen)
    kept = tally(present, None)["values"][:limit]
    codes = np.full(len(counts), len(kept))
    codes[seen] = pc.index_in(present, pa.array(kept)).fill_null(len(kept) + 1).to_numpy()
    sums = [np.bincount(codes, column, len(kept) + 2)[:-1] for column in counts.T]
    return {"keys": kept, "counts": np.column_stack(sums).astype(np.int64)}


def merge_groups(parts: list[Groups], limit: int) -> Groups:
    keys, counts = concat([part["keys"] for part in parts]), concat([part["counts"][:-1] for part in parts])
    merged = count_groups(keys, counts, limit)
    merged["counts"][-1] = sum(part["counts"][-1] for part in parts)
    return merged
