import datetime as dt
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pyspark.ml.feature
import pytest
from chispa import assert_approx_df_equality, assert_df_equality

from spark_impute import ImputeError, Imputer, ImputeWarning, SimpleImputer, SimpleImputerModel
from tests.support import column, frame, kinds, settings, with_metadata

DAYS = [dt.date(2020, 1, day) for day in (1, 3, 9)]
MOMENTS = [dt.datetime(2020, 1, day) for day in (1, 3, 9)]


def fill(df, **params):
    return SimpleImputer(**params).fit(df).transform(df)


def test_defaults_fit_each_type(spark):
    cases = {
        "big long": ([2**53 + 1, 2**53 + 1, None], 2**53 + 1),
        "i int": ([1, 2, 2], 2),
        "negative short": ([-1, -2, None], -2),
        "f float": ([1.5, None, None], 1.5),
        "money decimal(10,2)": ([Decimal("1.10"), Decimal("1.30"), None], Decimal("1.20")),
        "tie decimal(10,2)": ([Decimal("1.10"), Decimal("1.11"), None], Decimal("1.11")),
        "wide decimal(38,18)": ([Decimal("1.1"), Decimal("1.3"), None], Decimal("1.2")),
        "top long": ([2**63 - 1] * 3, 2**63 - 1),
        "huge double": ([1.5e308, 1.5e308, math.inf], 1.5e308),
        "day date": (DAYS, DAYS[1]),
        "instant timestamp": (MOMENTS, MOMENTS[1]),
        "wall timestamp_ntz": (MOMENTS, MOMENTS[1]),
        "span interval day to second": ([dt.timedelta(1, 0, n) for n in (1, 2, 9)], dt.timedelta(1, 0, 2)),
        "flag boolean": ([True, True, False], True),
        "word string": (["b", "a", None], "a"),
        "raw binary": ([b"\0", b"\1", b"\1"], b"\1"),
    }
    observed = list(zip(*(values for values, _ in cases.values()), strict=True))
    df = frame(spark, ", ".join(cases), [*observed, (None,) * len(cases)])
    fills = tuple(value for _, value in cases.values())
    rows = [tuple(f if v is None else v for v, f in zip(row, fills, strict=True)) for row in observed]
    with settings(spark, {"spark.sql.session.timeZone": "Pacific/Auckland"}):
        model = SimpleImputer().fit(df)
        assert_df_equality(model.transform(df), frame(spark, ", ".join(cases), [*rows, fills]))
    assert tuple(model.fillValues.values()) == fills
    numbers = df.select(df.columns[:9])  # the path without Arrow, which falls back when a sum overflows
    assert tuple(fill(numbers.drop("huge")).collect()[-1]) == fills[:8]
    assert fill(numbers.select("huge")).collect()[-1][0] == 1.5e308


def test_month_intervals(spark):
    df = spark.sql("SELECT make_ym_interval(1, m) AS span FROM VALUES (1), (2), (7), (NULL) AS t(m)")
    assert column(fill(df).selectExpr("CAST(span AS INT) AS months"), "months") == [13, 14, 19, 14]


def test_times_of_day(spark):
    if not hasattr(pyspark.sql.types, "TimeType"):
        pytest.skip("the time type needs Spark 4.1")
    with settings(spark, {"spark.sql.timeType.enabled": "true"}):
        df = spark.sql(
            "SELECT * FROM VALUES (TIME'01:00:00'), (TIME'13:00:00.000001'), (TIME'14:00:00'), (NULL) "
            "AS t(at)"
        )
        assert column(fill(df), "at")[-1] == dt.time(13, 0, 0, 1)


def test_collations_decide_modes_and_groups(spark):
    if spark.version < "4":
        pytest.skip("collations need Spark 4")
    rows = [("a", 1.0), ("A", 3.0), ("a", None), ("A", None), ("b", 9.0), ("b", 9.0), ("b", 9.0), (None, 9.0)]
    df = frame(spark, "s string, x double", rows).selectExpr("s COLLATE UTF8_LCASE AS s", "x")
    filled = fill(df)
    assert filled.schema == df.schema
    assert column(filled, "s")[-1].lower() == "a"
    assert column(fill(df, groupCols=["s"]), "x")[2:4] == [2.0, 2.0]


@pytest.mark.parametrize("strategy", ["mean", "median", "mode"])
def test_code_for_sparks_imputer_gives_the_same(spark, strategy):
    values = np.random.default_rng(0).integers(0, 9, (60, 2)).astype(float).tolist()
    df = frame(spark, "a double, b double", [*values, (None, 3.0), (3.0, None)])
    models = [
        cls(inputCols=["a", "b"]).setOutputCols(["x", "b"]).setStrategy(strategy).setMissingValue(3.0).fit(df)
        for cls in (Imputer, pyspark.ml.feature.Imputer)
    ]
    assert_approx_df_equality(*(model.transform(df) for model in models), 1e-12)
    assert_approx_df_equality(*(model.surrogateDF for model in models), 1e-12)
    assert models[0].setOutputCols(["y", "z"]).transform(df).columns == ["a", "b", "y", "z"]


def test_strategies_by_column_constants_and_sentinels(spark):
    rows = [
        (1, 0.1, "?", 4, None),
        (5, 2.0, "x", 0, None),
        (0, math.nan, "", 9, None),
        (None, 4.0, "y", 8, None),
    ]
    df = frame(spark, "a int, b float, c string, d int, e date", rows)
    filled = fill(
        df,
        strategy="max",
        strategies={"A": "min"},
        fillValues={"c": "it's", "e": "2020-01-03"},
        missingValues={"a": [0], "b": [0.1], "c": ["?", ""]},
    )
    expected = [(1, 4.0, "it's", 4), (5, 2.0, "x", 0), (1, 4.0, "it's", 9), (1, 4.0, "y", 8)]
    assert [tuple(row) for row in filled.collect()] == [(*row, DAYS[1]) for row in expected]


def test_a_list_of_sentinels_applies_where_the_type_can_hold_it(spark):
    df = frame(spark, "a byte, b int, c string, d boolean", [(0, -999, "0", False), (4, 6, "NA", False)])
    filled = fill(df, missingValues=[0, -999, "NA", 4.5])
    assert [tuple(row) for row in filled.collect()] == [(4, 6, "0", False), (4, 6, "0", False)]


def test_groups_are_learned_at_fit_and_fall_back(spark):
    train = frame(spark, "g string, x double", [("A", 1.0), ("A", 3.0), ("B", 11.0), ("C", None)])
    score = frame(spark, "g string, x double", [(g, None) for g in "ABCD"] + [("A", 1000.0), (None, None)])
    model = SimpleImputer(groupCols=["g"]).fit(train)
    assert column(model.transform(score), "x") == [2, 11, 5, 5, 1000, 5]
    assert kinds(model) == {("x", "fallback")}
    with_null_key = SimpleImputer(groupCols=["g"]).fit(train.union(frame(spark, train.schema, [(None, 7.0)])))
    assert column(with_null_key.transform(score), "x")[-1] == 7


@pytest.mark.parametrize("groups", [None, ["g", "day"]])
def test_every_statistic_with_weights_equals_pandas_on_repeated_rows(spark, groups, tmp_path):
    random = np.random.default_rng(1)
    table = pd.DataFrame(
        {"g": random.integers(0, 3, 90), "w": random.integers(0, 4, 90), "v": random.integers(0, 20, 90)}
    )
    names = ["mean", "median", "mode", "min", "max"]
    df = frame(spark, "g int, w int, v int", [*table.to_numpy().tolist(), *([g, 1, None] for g in range(3))])
    df = df.selectExpr(
        "g",
        "DATE'2020-01-01' AS day",
        "w",
        "double(v) AS mean",
        "bigint(v) AS median",
        "chr(97 + v) AS mode",
        "v AS min",
        "decimal(v) AS max",
    )
    imputer = SimpleImputer(
        inputCols=names, strategies={name: name for name in names}, weightCol="w", groupCols=groups
    )
    imputer.fit(df).save(str(tmp_path / "model"))
    filled = SimpleImputerModel.load(str(tmp_path / "model")).transform(df.drop("w")).collect()[-3:]
    repeated = table.loc[table.index.repeat(table.w)]
    for row in filled:
        v = repeated.v[repeated.g == row.g] if groups else repeated.v
        expected = (
            v.mean(),
            v.quantile(0.5, interpolation="lower"),
            chr(97 + v.mode()[0]),
            v.min(),
            int(v.max()),
        )
        assert tuple(row[name] for name in names) == pytest.approx(expected)


def test_medians_are_exact_when_small_or_asked_and_close_otherwise(spark):
    def ranks(rows):  # each of 0..rows-1 once, in no order
        return spark.range(rows, numPartitions=5).selectExpr(
            f"double(id * 7919 % {rows}) AS x", f"id + {2**60} AS big"
        )

    assert SimpleImputer(strategy="median").fit(ranks(50_000)).fillValues == {
        "x": 24_999,
        "big": 2**60 + 24_999,
    }
    large = ranks(300_001).selectExpr("x", "IF(x < 149990, 0, x) AS mostly_zero")
    assert SimpleImputer(strategy="median", relativeError=0).fit(large).fillValues == {
        "x": 150_000,
        "mostly_zero": 150_000,
    }
    assert SimpleImputer(strategy="median", inputCol="x").fit(large).fillValues["x"] == pytest.approx(
        150_000, abs=300
    )
    by_half = SimpleImputer(strategy="median", inputCol="x", groupCols=["g"]).fit(
        large.selectExpr("x", "x > 1e5 AS g")
    )
    assert column(by_half.transform(frame(spark, "x double, g boolean", [(None, False)])), "x")[
        0
    ] == pytest.approx(50_000, abs=100)


def test_modes_and_identifiers_among_more_values_than_are_counted(spark):
    df = spark.range(90_000, numPartitions=3).selectExpr(
        "IF(id = 89999, 31234, id) AS n", "string(id) AS id", "string(IF(id = 0, 777, id % 30000)) AS code"
    )
    model = SimpleImputer(strategy="mode").fit(df)
    assert model.fillValues == {"n": 31_234, "code": "777"}
    assert kinds(model) == {("id", "identifier")}


def test_empty_columns_and_identifiers_are_left_with_one_warning(spark):
    rows = [(4 + 2 * (n % 2), None, f"id{n}" if n else None, None) for n in range(60)]
    train = frame(spark, "a int, b int, id string, nothing void", rows)
    with pytest.warns(ImputeWarning, match=r"'b' has no observed values.*'id' looks like") as caught:
        model = SimpleImputer().fit(train)
    assert len([w for w in caught if w.category is ImputeWarning]) == 1
    assert kinds(model) == {("b", "empty"), ("id", "identifier"), ("nothing", "empty")}
    score = frame(spark, "a int, b int", [(None, None), (1, 3)])
    assert [tuple(row) for row in model.transform(score).collect()] == [(5, None), (1, 3)]
    assert SimpleImputer(inputCol="id").fit(train).fillValues == {"id": "id1"}
    with pytest.raises(ImputeError, match="'b' has no observed values"):
        SimpleImputer(inputCols=["a", "b"]).fit(train)


def test_codes_labels_and_mixed_tables(spark):
    df = frame(
        spark,
        "code int, nominal double, x int, s string, label int",
        [(1, 1.0, 1, "a", 1), (1, 1.0, 2, "a", 3), (7, 7.0, 6, "b", None)],
    )
    df = with_metadata(df, "nominal", {"ml_attr": {"type": "nominal"}})
    model = SimpleImputer(strategy="mean", categoricalCols=["code"]).fit(df)
    assert model.fillValues == {"code": 1, "nominal": 1, "x": 3, "s": "a"}
    assert kinds(model) == {(name, "fallback") for name in ("code", "nominal", "s")}
    assert SimpleImputer(strategy="mean", inputCol="nominal").fit(df).fillValues == {"nominal": 1}
    with_label = SimpleImputer(imputeLabel=True).fit(df)
    assert column(with_label.transform(df), "label") == [1, 3, 2]
    assert with_label.transform(df.drop("label")).count() == 3


def test_from_values_leaves_other_columns_alone(spark, tmp_path):
    df = frame(spark, "a int, b int, day date", [(None, None, None), (-1, 1, DAYS[0])])
    SimpleImputerModel.fromValues({"A": 1234, "day": DAYS[1]}, missingValues=[-1]).save(
        str(tmp_path / "model")
    )
    filled = SimpleImputerModel.load(str(tmp_path / "model")).transform(df)
    assert filled.columns == df.columns
    assert [tuple(row) for row in filled.collect()] == [(1234, None, DAYS[1]), (1234, 1, DAYS[0])]
    with pytest.raises(ImputeError, match=r"1\.5 for column 'a'"):
        SimpleImputerModel.fromValues({"a": 1.5}).transform(df)


def test_scoring_takes_wider_narrower_and_void_types(spark):
    model = SimpleImputer().fit(
        frame(spark, "a int, b double, c date, d string", [(1, 1.6, DAYS[0], "x"), (2, 1.6, DAYS[0], "x")])
    )
    filled = model.transform(
        frame(spark, "A double, b int, c timestamp_ntz, d void", [(math.nan, None, None, None)])
    )
    assert filled.first().asDict() == {"A": 2.0, "b": 2, "c": MOMENTS[0], "d": "x"}


def test_structs_repeated_names_and_case(spark):
    schema = "`s.x` int, s struct<x: int, t: struct<y: int>>, n int, m int"
    df = frame(
        spark, schema, [(1, (2, (3,)), 4, 5), (None, (None, (None,)), None, None), (None, None, None, None)]
    )
    df = df.toDF("s.x", "s", "n", "n")
    assert [tuple(row) for row in fill(df).collect()[1:]] == [
        (1, (2, (3,)), None, None),
        (1, None, None, None),
    ]
    assert tuple(fill(df, inputCols=["`s`.`x`"]).collect()[1])[:2] == (None, (2, (None,)))
    with settings(spark, {"spark.sql.caseSensitive": "true"}):
        cased = frame(spark, "a int, A int", [(1, 2), (None, None)])
        assert fill(cased).collect()[1].asDict() == {"a": 1, "A": 2}
        with pytest.raises(ImputeError, match=r"'S' .* not in the data"):
            fill(df, inputCols=["S"])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"strategy": "meen"}, "one of auto.*Did you mean 'mean'"),
        ({"strategy": "mean", "inputCols": ["flag"]}, "'flag' is categorical"),
        ({"strategy": "constant"}, "'age' has strategy 'constant', but no value"),
        ({"inputCols": ["aeg"]}, "'aeg' .*Did you mean 'age'"),
        ({"inputCols": "age"}, "a list of column names"),
        ({"inputCols": ["items"]}, "'items' .* its type is array<int>"),
        ({"inputCol": "age", "inputCols": ["age"]}, "only one"),
        ({"inputCols": ["age"], "outputCols": ["a", "b"]}, "2 output columns for 1"),
        ({"inputCol": "age", "outputCol": "FLAG"}, "'FLAG' already exists"),
        ({"fillValues": {"age": "old"}}, "'old' for column 'age'"),
        ({"missingValues": {"age": [2**40]}}, "for column 'age'"),
        ({"categoryOrder": {"size": ["S", "M"]}}, "'size' holds 'XL'"),
        ({"weightCol": "w"}, "'w' holds -1"),
        ({"labelCol": "target"}, "'target' .in labelCol. is not in the data"),
        ({"inputcols": ["age"]}, "no Param 'inputcols'. Did you mean 'inputCols'"),
    ],
)
def test_errors_name_the_cause(spark, params, message):
    df = spark.sql("SELECT 1 AS age, true AS flag, 'XL' AS size, -1 AS w, array(1) AS items")
    with pytest.raises(ImputeError, match=message):
        fill(df, **params)


def test_bridges_match_orange(spark, data_dir, reference):
    df = spark.read.csv(str(data_dir / "bridges.csv"), header=True, inferSchema=True)
    recorded, order = reference["bridges"], reference["bridges"]["value_order_first_appearance"]
    for strategy, name in (("max", "maximal"), ("median", "average"), ("min", "minimal")):
        rows = fill(df, strategy=strategy, categoryOrder=order).collect()
        assert rows[19].asDict().items() >= recorded["recorded_row_19"][name].items()
    assert rows[10].asDict().items() >= recorded["documented_row_10_minimal"].items()
