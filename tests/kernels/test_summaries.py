"""Mergeable summaries against numpy on the whole data."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from spark_impute.kernels.codes import best_guide
from spark_impute.kernels.columns import merge_column, summarise_column
from spark_impute.kernels.plain import pack, unpack
from spark_impute.kernels.rows import Rows, merge_all
from spark_impute.kernels.sampling import expansion_weights, falls_short, fold_survey, merge_surveys
from spark_impute.kernels.tally import at_rank, certain_mode


def in_parts(values, need, parts=70, weights=None):
    pieces = np.array_split(np.arange(len(values)), parts)
    summaries = (
        summarise_column(values.take(i), None if weights is None else weights[i], need) for i in pieces
    )
    return merge_all(summaries, merge_column, need)


@pytest.mark.parametrize("seed", range(5))
def test_ranks_are_within_their_stated_error(seed):
    random = np.random.default_rng(seed)
    values = random.lognormal(size=50_000).round(seed + 1)
    values = np.sort(values) if seed % 2 else values
    weights = random.exponential(size=len(values)) if seed > 2 else np.ones(len(values))
    ranks = in_parts(values, {"ranks": 200}, weights=weights if seed > 2 else None)["ranks"]
    assert ranks["error"] <= weights.sum() / 100
    for share in (0.1, 0.5, 0.9):
        value, rank = at_rank(ranks, share * weights.sum()), share * weights.sum()
        assert (
            weights[values < value].sum() - ranks["error"]
            <= rank
            <= weights[values <= value].sum() + ranks["error"]
        )


def test_moments_survive_extreme_scales_and_skip_what_is_not_finite():
    noise = np.random.default_rng(0).normal(size=7000)
    for center, scale in ((1e12, 1e-2), (0, 1e-200), (1e300, 1e299)):
        values = np.r_[np.nan, center + scale * noise, np.inf, -np.inf]
        summary = in_parts(values, {"moments": True, "range": True, "ranks": 10})
        assert (summary["rows"], summary["gaps"], summary["max"]) == (7000, 3, values[1:-2].max())
        assert summary["mean"] == pytest.approx(center + scale * noise.mean(), rel=1e-12, abs=0)
        assert summary["spread"] == pytest.approx(scale * noise.std(), rel=1e-3, abs=0)


def test_a_mode_is_given_only_when_thinning_cannot_have_changed_it():
    words = [f"w{n}" for n in range(5000)]
    assert certain_mode(in_parts(pa.array([*words, "w7"]), {"counts": 20})["counts"]) is None
    assert certain_mode(in_parts(pa.array(words + ["w7"] * 500), {"counts": 20})["counts"]) == "w7"
    assert certain_mode(in_parts(pa.array(["b", "a", None, "b", "a"]), {"counts": 20}, 2)["counts"]) == "a"
    assert certain_mode(in_parts(np.array([-0.0, 1, 0.0, 1, -0.0]), {"counts": 20}, 2)["counts"]) == 0


def test_the_sample_is_bounded_uniform_and_holds_a_rare_column():
    table = np.c_[np.arange(200_000.0), np.r_[np.full(199_950, np.nan), np.ones(50)]]
    request = {"needs": [{}, {}], "size": 2000, "seed": 0}
    parts = (
        fold_survey(Rows(part, origin=(n, 0)), request) for n, part in enumerate(np.array_split(table, 20))
    )
    _, sample = merge_all(parts, merge_surveys, request)
    weights, (position, rare) = expansion_weights(sample), sample["columns"]
    assert 2000 <= len(weights) <= 2050
    assert weights[~np.isnan(rare)].tolist() == [1.0] * 50
    assert weights.sum() == pytest.approx(200_000, rel=0.07)
    assert np.average(position, weights=weights) == pytest.approx(100_000, rel=0.04)


def survey_of(parts, **options):
    request = {"needs": [{}, {}], "size": 1000, "seed": 0, **options}
    sent = [fold_survey(Rows(part, origin=(n, 0)), request) for n, part in enumerate(parts) if len(part)]
    return merge_all(sent, merge_surveys, request)[1], sum(len(sample["keys"]) for _, sample in sent)


def test_a_tapered_sample_is_the_same_from_a_fraction_of_the_rows():
    parts = np.array_split(np.random.default_rng(0).random((600_000, 2)), 400)
    (whole, all_sent), (tapered, sent) = survey_of(parts), survey_of(parts, tapered=True)
    assert not falls_short(tapered, 1000)
    np.testing.assert_array_equal(tapered["columns"], whole["columns"])
    assert all_sent == 400 * 1000
    assert sent == sum(np.clip(16_000 // np.arange(1, 401), 100, 1000))


def test_tapering_falls_short_where_a_late_partition_holds_all_the_rows_or_a_rare_column():
    rows = np.random.default_rng(0).random((2000, 2))
    for early in (rows[:0], rows * [1, np.nan]):
        parts = [*[early] * 200, rows * np.where(rows[:, :1] < 0.2, 1, [1, np.nan])]
        assert falls_short(survey_of(parts, tapered=True)[0], 1000)
        assert not falls_short(survey_of(parts)[0], 1000)


def test_the_guide_is_the_column_that_tells_rare_values_apart():
    random = np.random.default_rng(0)
    plane = random.integers(0, 4000, 20_000)
    columns = {1: (random.integers(0, 50, 20_000) * 1.0, 50), 2: (plane % 8 * 1.0, 8)}
    assert best_guide(pa.array(plane), columns).column == 2
    rare = pa.array(["x"] * 4 + ["y"] * 4)
    guide = best_guide(rare, {1: (np.arange(8.0) % 2, 2), 4: (np.arange(8.0) // 4, 3)})
    assert (guide.column, guide.rows.tolist()) == (4, [0, 4, -1])


def test_plain_data_survives_packing():
    tree = {
        "$odd": (1, 2**70, -0.0, float("inf"), None, True, "é" * 20_000, b"\0", Decimal("1.10")),
        3: [
            dt.date(2020, 1, 2),
            dt.datetime(2020, 1, 2, tzinfo=dt.UTC),
            dt.time(1),
            dt.timedelta(1, 2, 3),
            {},
        ],
    }
    assert repr(unpack(pack(tree))) == repr(tree)
    matrix, words = unpack(pack([np.arange(6).reshape(2, 3).T, pa.array(["a", None])]))
    assert (matrix.tolist(), words.to_pylist()) == ([[0, 3], [1, 4], [2, 5]], ["a", None])
