from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from spark_impute.kernels import patterns
from spark_impute.kernels.plain import pack, unpack


def merged(missing, limit):
    parts = [
        patterns.summarise_gaps(part, (n, 0), limit) for n, part in enumerate(np.array_split(missing, 5))
    ]
    return unpack(pack(patterns.merge_gaps(parts, limit)))


@pytest.mark.parametrize("width", [1, 7, 64, 65, 130])
def test_patterns_are_counted_exactly(width):
    missing = np.random.default_rng(width).random((900, width)) < 1.5 / (width + 2)
    found = merged(missing, 10_000)["patterns"]
    masks = patterns.unpack_patterns(found["values"], width)
    assert dict(zip(map(tuple, masks), found["weights"], strict=True)) == Counter(map(tuple, missing))
    assert patterns.count_patterns(missing, found["values"]).tolist() == found["weights"].tolist()


def test_a_frequent_pattern_survives_among_unique_ones():
    missing = np.random.default_rng(0).random((5_000, 100)) < 0.5
    missing[::50] = missing[0]
    found = merged(missing, 30)
    kept = found["patterns"]
    assert len(kept["weights"]) == 30 and kept["error"] > 0
    assert len(found["sample"]) == patterns.SAMPLE_ROWS
    assert patterns.count_patterns(missing, kept["values"]).max() == 100


@pytest.mark.parametrize("paired", [2_000, 3])
def test_flux_follows_its_definition(monkeypatch, paired):
    monkeypatch.setattr(patterns, "MAX_PAIRED", paired)
    missing = np.random.default_rng(1).random((200, 5)) < [0, 0.1, 0.5, 1, 0.005]
    found = merged(missing, 100)
    influx, outflux = patterns.flux(missing.sum(axis=0), found["company"], 200)
    pairs = missing.T.astype(int) @ ~missing
    assert influx == pytest.approx(pairs.sum(axis=1) / (~missing).sum())
    assert outflux == pytest.approx(pairs.sum(axis=0) / missing.sum())


def test_correlations_join_parts_with_gaps_in_different_columns():
    missing = np.random.default_rng(2).random((500, 4)) < [0.3, 0, 0.2, 0.4]
    missing[:300, 0] = missing[200:, 3] = False
    found = merged(missing, 100)
    assert found["gappy"].tolist() == [0, 2, 3]
    expected = np.corrcoef(missing[:, [0, 2, 3]].T)
    assert patterns.nullity_correlations(found["together"], 500) == pytest.approx(expected)


@pytest.mark.parametrize("as_text", [False, True])
def test_the_lowest_groups_are_exact(as_text):
    random = np.random.default_rng(3)
    keys = np.where(random.random(400) < 0.1, np.nan, random.integers(10, 60, 400))
    counts = np.column_stack([np.ones(400), random.random(400) < 0.3]).astype(int)
    values = pa.array(keys, from_pandas=True).cast(pa.string()) if as_text else keys
    parts = [patterns.count_groups(values[n : n + 50], counts[n : n + 50], 8) for n in range(0, 400, 50)]
    expected = pd.DataFrame(counts).groupby(keys).sum().to_numpy()[:8].tolist()
    assert patterns.merge_groups(parts, 8)["counts"].tolist() == [
        *expected,
        counts[np.isnan(keys)].sum(0).tolist(),
    ]
