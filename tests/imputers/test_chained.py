import datetime as dt
import math

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

from spark_impute import ChainedImputer, ImputeError
from tests.support import column, frame, kinds

LINE = [(float(x), float(x * 7 % 5), 2.0 * x + 1) for x in range(40)]


def test_mixed_columns_predict_one_another(spark):
    start = dt.datetime(2020, 1, 1)
    rows = [
        (x, "ab"[x > 4], x > 4, (start + dt.timedelta(x)).date(), start + dt.timedelta(x))
        for x in [1, 1, 9, 9] * 50
    ]
    schema = "x int, c string, flag boolean, day date, instant timestamp"
    model = ChainedImputer().fit(frame(spark, schema, rows))
    score = frame(spark, schema, [(9, None, None, None, None), (None, "a", None, None, None)])
    for filled, expected in zip(model.transform(score).collect(), (rows[2], rows[0]), strict=True):
        assert filled[:4] == expected[:4]
        assert abs(filled.instant - expected[4]) < dt.timedelta(hours=6)


def test_a_category_is_predicted_from_five_rows(spark):
    df = frame(spark, "x int, c string", [(1, "a"), (1, "a"), (9, "b"), (9, "b"), (9, None)])
    assert column(ChainedImputer().fit(df).transform(df), "c")[-1] == "b"


def test_coefficients_and_r2_are_those_of_least_squares(spark):
    random = np.random.default_rng(0)
    x, level = random.normal(50, 10, 300), random.choice(3, 300, p=[0.5, 0.3, 0.2])
    y = 3 + 0.5 * x + 4 * (level == 2) + random.normal(size=300)
    df = frame(
        spark,
        "x double, c string, y double",
        list(zip(x.tolist(), ["abc"[n] for n in level], y.tolist(), strict=True)),
    )
    model = ChainedImputer(regParam=0.0).fit(df)
    slopes, (residual,), *_ = np.linalg.lstsq(np.c_[np.ones(300), x, level == 1, level == 2], y, rcond=None)
    assert model.coefficients["y"] == pytest.approx(
        dict(zip(["(intercept)", "x", "c=b", "c=c"], slopes, strict=True)), abs=1e-6
    )
    assert model.r2["y"] == pytest.approx(1 - residual / (300 * y.var()))
    assert set(model.coefficients["c"]) == {"a", "b", "c"}


def test_bounds_default_to_the_observed_range(spark):
    train = frame(spark, "x double, z double, y double", LINE)
    score = frame(spark, train.schema, [(100.0, 0.0, None), (-100.0, 0.0, None), (math.inf, 2.0, None)])

    def fills(**params):
        return column(ChainedImputer(inputCols=["y"], **params).fit(train).transform(score), "y")

    assert fills() == pytest.approx([79, 1, 40], abs=0.01)
    assert fills(bounds={"y": (0, None)}) == pytest.approx([201, 0, 40], abs=0.01)


def test_predictors_are_only_those_named(spark):
    train = frame(spark, "x double, z double, y double", LINE)
    score = frame(spark, train.schema, [(10.0, 2.0, None), (None, 2.0, 21.0)])
    by_target = ChainedImputer(predictorCols={"y": ["z"]}).fit(train).transform(score).collect()
    assert (by_target[0].y, by_target[1].x) == pytest.approx((40, 10), abs=0.01)
    narrow = ChainedImputer(inputCols=["y"], predictorCols=["x"]).fit(train)
    assert column(narrow.transform(score.drop("z")), "y") == pytest.approx([21, 21], abs=0.01)


def test_the_label_predicts_only_when_asked(spark):
    train = frame(spark, "label double, z double, y double", LINE)
    score = frame(spark, train.schema, [(10.0, 2.0, None), (None, 2.0, 21.0)])
    model = ChainedImputer(useLabel=True).fit(train)
    assert [tuple(row) for row in model.transform(score).collect()] == [
        (10, 2, pytest.approx(21, abs=0.01)),
        (None, 2, 21),
    ]
    assert column(model.transform(score.drop("label")), "y")[0] == pytest.approx(40, abs=0.01)
    filled = ChainedImputer(imputeLabel=True).fit(train).transform(score).collect()
    assert (filled[0].y, filled[1].label) == pytest.approx((40, 10), abs=0.01)


def test_many_levels_are_pooled_and_filled_in_keeping_with_their_row(spark):
    df = spark.range(60_000, numPartitions=2).selectExpr(
        "string(id % 4) AS fleet", "concat(id % 4, '-', IF(id % 28 < 4, 0, id % 10000)) AS plane"
    )
    model = ChainedImputer(maxCategories=4).fit(df)
    assert kinds(model) == {("plane", "pooled")}
    score = frame(spark, df.schema, [(fleet, None) for fleet in "0123"])
    assert [plane[0] for plane in column(model.transform(score), "plane")] == list("0123")


def test_under_mar_it_recovers_the_mean_from_all_rows(spark):
    full = spark.range(100_000, numPartitions=3).selectExpr(
        "randn(1) AS x", "randn(20) AS noise", "rand(300) AS coin"
    )
    full = full.selectExpr("x", "x + noise AS truth", "IF(coin < IF(x > 0, 0.7, 0.1), NULL, x + noise) AS y")
    model = ChainedImputer().fit(full.drop("truth"))
    truth, observed = full.selectExpr("avg(truth)", "avg(y)").first()
    assert model.transform(full).selectExpr("avg(y)").first()[0] == pytest.approx(truth, abs=0.015)
    assert observed < truth - 0.3
    assert model.converged
    assert model.trace["rows"].iloc[[0, -1]].tolist() == ["sample", "all"]


def test_sorted_rows_give_the_model_of_shuffled_ones(spark):
    df = spark.range(2_000_000, numPartitions=2).selectExpr(
        "id / 2e6D AS t", "randn(1) AS x", "randn(20) AS e", "rand(300) AS u"
    )
    df = df.selectExpr("t", "IF(u < 0.2, NULL, x + t) AS x", "IF(t >= 0.999, 2 * x + e, NULL) AS late")
    ordered, shuffled = (ChainedImputer().fit(each) for each in (df, df.repartition(2, F.hash("t"))))
    assert ordered.converged
    assert shuffled.converged
    late = df.where("t >= 0.999").withColumn("late", F.lit(None).cast("double"))
    one, other = (np.array(column(model.transform(late), "late")) for model in (ordered, shuffled))
    np.testing.assert_allclose(one, other, atol=1e-3 * math.sqrt(5))
    assert ordered.coefficients["late"]["x"] == pytest.approx(2, abs=0.1)


def test_california_converges(spark, data_dir, tmp_path):
    table = pd.read_parquet(data_dir / "california_housing.parquet")
    table.mask(np.random.default_rng(0).random(table.shape) < 0.2).to_parquet(tmp_path / "holed.parquet")
    model = ChainedImputer().fit(spark.read.parquet(str(tmp_path / "holed.parquet")))
    assert model.converged
    assert model.trace["change"].iloc[-1] < 1e-3 < model.trace["change"].iloc[0]


def test_too_many_features_are_refused(spark):
    unreadable = spark.range(1).where("assert_true(id < 0) IS NULL")
    with pytest.raises(ImputeError, match=r"at most 2,500 features.*2,501 columns.*Narrow inputCols"):
        ChainedImputer().fit(unreadable.selectExpr(*(f"id AS c{n}" for n in range(2501))))
    with pytest.raises(ImputeError, match="expand to 2,548 features"):
        ChainedImputer().fit(spark.range(50).selectExpr(*(f"string(id) AS c{n}" for n in range(52))))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"bounds": {"y": (3, 1)}}, r"\(3, 1\) for column 'y'"),
        ({"bounds": {"c": (0, 1)}}, "'c', which is categorical"),
        ({"predictorCols": ["label"]}, "useLabel=True"),
        ({"predictorCols": {"y": ["nope"]}}, "'nope' .in predictorCols"),
        ({"maxIter": 0}, "maxIter got 0"),
    ],
)
def test_errors_name_the_cause(spark, params, message):
    with pytest.raises(ImputeError, match=message):
        ChainedImputer(**params).fit(spark.sql("SELECT 1 AS y, 'a' AS c, 1 AS label"))
