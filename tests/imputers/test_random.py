import datetime as dt
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from scipy import stats

from spark_impute import RandomImputer
from spark_impute.kernels.alias import alias_table
from tests.support import column, count_jobs, frame, kinds


def gaps(spark, rows, **types):
    return spark.range(rows, numPartitions=2).selectExpr(
        "id", *(f"CAST(NULL AS {kind}) AS {name}" for name, kind in types.items())
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_alias_table_gives_each_value_its_weight(seed):
    weights = np.random.default_rng(seed).lognormal(sigma=3, size=10**seed // 5 + 1)
    keep, other = alias_table(weights)
    chances = (keep + np.bincount(other, 1 - keep, len(keep))) / len(keep)
    np.testing.assert_allclose(chances, weights / weights.sum(), atol=1e-12)


def test_fills_follow_the_weighted_distribution_and_columns_are_independent(spark):
    rows = [("a", 1, 1.0), ("b", 2, 3.0), ("", 3, 6.0), ("never", 4, 0.0), (None, None, 5.0)]
    model = RandomImputer(weightCol="w").fit(frame(spark, "c string, n int, w double", rows))
    fills = model.transform(gaps(spark, 10_000, c="string", n="int")).collect()
    pairs = Counter((row.c, row.n) for row in fills)
    shares = {"a": 0.1, "b": 0.3, "": 0.6}
    expected = {(c, n): 10_000 * p * q for c, p in shares.items() for n, q in enumerate(shares.values(), 1)}
    assert pairs.keys() == expected.keys()
    assert stats.chisquare([pairs[key] for key in expected], list(expected.values())).pvalue > 0.001


def test_a_bounded_model_keeps_the_shape_of_sorted_values(spark):
    rows = 60_000
    train = spark.range(rows, numPartitions=3).selectExpr(f"-ln(1 - id / {rows}D) AS x", "id AS code")
    model = RandomImputer(categoricalCols=["code"]).fit(train)
    assert len(model.state["x"]["weights"]) <= 2_000
    assert len(model.state["code"]["weights"]) <= 20_000
    assert kinds(model) == {("code", "sampled")}
    fills = model.transform(gaps(spark, 10_000, x="double", code="long")).collect()
    assert stats.kstest([row.x for row in fills], "expon").pvalue > 0.001
    assert stats.kstest([row.code / rows for row in fills], "uniform").pvalue > 0.001


def test_draws_are_exactly_the_observed_values(spark):
    types = {
        "l": "long",
        "d": "decimal(38,20)",
        "f": "float",
        "b": "binary",
        "t": "timestamp_ntz",
        "s": "string",
    }
    rows = [
        (2**53 + 1, Decimal("1e-20"), 0.5, b"\xff,", dt.datetime(2020, 1, 1, 0, 0, 0, 1), "\ue000,'"),
        (-(2**63), Decimal("-123456789012345678.5"), 2.0**-30, b"", dt.datetime(1960, 1, 1), ""),
    ]
    train = frame(spark, ", ".join(f"{name} {kind}" for name, kind in types.items()), rows)
    fills = RandomImputer().fit(train).transform(gaps(spark, 40, **types)).drop("id").collect()
    for index in range(len(types)):
        drawn = {bytes(row[index]) if index == 3 else row[index] for row in fills}
        assert drawn == {row[index] for row in rows}


def test_both_kinds_of_randomness(spark):
    model = RandomImputer(inputCols=["x"]).fit(spark.range(1000).selectExpr("id", "CAST(id AS DOUBLE) AS x"))
    holes = gaps(spark, 50, x="double")

    def fills(df, **params):
        return dict(model.copy().setParams(**params).transform(df).select("id", "x").collect())

    assert fills(holes) == fills(holes) != fills(holes, seed=1)
    alike = holes.selectExpr("0L AS id", "x")
    assert len(set(column(model.transform(alike), "x"))) > 40
    assert len(set(column(model.copy().setDeterministic(True).transform(alike), "x"))) == 1
    by_row = fills(holes, deterministic=True)
    assert len(set(by_row.values())) > 40
    assert by_row == fills(holes.repartition(3).selectExpr("x", "id", "1 AS label"), deterministic=True)
    assert fills(holes, idCol="id") == fills(holes.repartition(3).selectExpr("*", "rand() AS y"), idCol="id")


def test_fit_reads_the_rows_once(spark):
    if not hasattr(type(spark), "sparkContext") or "connect" in type(spark).__module__:
        pytest.skip("counts jobs")
    df = frame(spark, "x double, c string, d date", [(1.0, "a", dt.date(2020, 1, 1))])
    assert count_jobs(spark, lambda: RandomImputer().fit(df)) <= 2  # a scan, and the merge of its summaries
