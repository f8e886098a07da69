import datetime as dt
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import PipelineModel
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_impute import ImputeError, SeriesImputer
from spark_impute.imputers import series_windows
from tests.support import column, frame

METHODS = ["forward", "backward", "linear"]


def by_pandas(series, method, limit=None):
    """`series` is indexed by its order, ascending."""
    if method != "linear":
        return series.ffill(limit=limit) if method == "forward" else series.bfill(limit=limit)
    run = series.isna().groupby(series.notna().cumsum()).transform("sum")
    return series.interpolate("index", limit_area="inside").where(
        series.notna() | (run <= (limit or math.inf))
    )


def fill(df, name="v", **params):
    return column(SeriesImputer(orderCol="t", **params).transform(df).orderBy("n"), name)


def numbered(spark, schema, rows):
    return frame(spark, f"n int, {schema}", [(n, *row) for n, row in enumerate(rows)])


def plan(df, capsys):
    df.explain()
    return capsys.readouterr().out


@pytest.fixture(scope="module")
def random_series(spark):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": rng.integers(0, 12, 900), "t": rng.choice(10_000, 900, replace=False)})
    for name, rate in (("a", 0.3), ("b", 0.95)):
        table[name] = np.where(rng.random(900) < rate, np.nan, rng.normal(size=900))
    return table.sort_values("t"), frame(
        spark, "g long, t long, a double, b double", list(table.itertuples(index=False, name=None))
    )


@pytest.mark.parametrize(
    ("method", "limit"), [("forward", None), ("backward", 2), ("linear", None), ("linear", 2)]
)
def test_groups_agree_with_pandas(random_series, method, limit):
    table, df = random_series
    filled = SeriesImputer(method=method, orderCol="t", groupCols=["g"], maxGap=limit).transform(df)
    expected = table.set_index("t").groupby("g")[["a", "b"]].transform(by_pandas, method, limit)
    np.testing.assert_allclose(
        np.array(filled.orderBy("t").select("a", "b").collect(), dtype=float), expected
    )


@pytest.mark.parametrize(("method", "limit"), [("forward", 9), ("backward", None), ("linear", 20)])
def test_one_series_cut_into_ranges_agrees_with_pandas(random_series, monkeypatch, method, limit):
    monkeypatch.setattr(series_windows, "SHORT_CELLS", 1_200)  # most ranges then hold no value of b
    table, df = random_series
    filled = SeriesImputer(method=method, orderCol="t", maxGap=limit).transform(df)
    expected = table.set_index("t")[["a", "b"]].apply(by_pandas, args=(method, limit))
    np.testing.assert_allclose(
        np.array(filled.orderBy("t").select("a", "b").collect(), dtype=float), expected
    )


@pytest.mark.parametrize("method", METHODS)
def test_the_pollution_series_agrees_with_pandas(spark, data_dir, method):
    path = str(data_dir / "raw" / "pollution.csv")
    df = spark.read.csv(
        path, "No int, year int, month int, day int, hour int, `pm2.5` double", header=True, nullValue="NA"
    )
    df = df.selectExpr("make_timestamp_ntz(year, month, day, hour, 0, 0) AS t", "`pm2.5`")
    filled = (
        SeriesImputer(method=method, orderCol="t").transform(df).selectExpr("string(t)", "`pm2.5`").collect()
    )
    expected = by_pandas(pd.read_csv(path)["pm2.5"], method)
    np.testing.assert_allclose(np.array([row[1] for row in sorted(filled)], dtype=float), expected)


def test_all_columns_share_one_shuffle_and_no_window_runs_to_the_end(random_series, capsys):
    text = plan(
        SeriesImputer(method="linear", orderCol="t", groupCols=["g"], maxGap=3).transform(random_series[1]),
        capsys,
    )
    assert text.count("Exchange") == 1
    assert "abs(a#" in text.partition("Sort [")[2].partition("\n")[0]  # no later sort undoes that of ties
    assert "unboundedfollowing" not in text  # such a window is quadratic


def test_a_long_series_without_groups_is_spread_and_shuffled_once(spark, capsys, monkeypatch):
    monkeypatch.setattr(series_windows, "SHORT_CELLS", 300_000)
    df = spark.range(200_000).selectExpr("id AS t", "IF(id = 5, 1.5D, NULL) AS v")
    filled = SeriesImputer(orderCol="t").transform(df)
    text = plan(filled, capsys)
    assert "SinglePartition" not in text
    assert text.count("REPARTITION_BY_COL") == 1
    assert filled.where("v = 1.5").count() == 199_995


@pytest.mark.parametrize(("rows", "is_cut"), [(4_000_000, False), (6_000_000, True)])
def test_a_series_is_cut_into_ranges_from_ten_million_cells(spark, capsys, rows, is_cut):
    df = spark.range(rows).selectExpr("id AS t", "IF(id = 5, 1.5D, NULL) AS v")
    filled = SeriesImputer(orderCol="t").transform(df)
    assert ("BroadcastHashJoin" in plan(filled, capsys)) == is_cut


def test_nothing_crosses_keys_and_a_null_key_is_a_series(spark):
    rows = [("A", 1, "x"), ("A", 2, None), ("B", 3, None), (None, 1, "y"), (None, 4, None)]
    assert fill(numbered(spark, "g string, t int, v string", rows), groupCols=["g"]) == [
        "x",
        "x",
        None,
        "y",
        "y",
    ]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("forward", [0, 8, 4, 8, 8, 10, None, 99]),
        ("backward", [4, 8, 4, 4, 10, 10, None, 99]),
        ("linear", [2, 8, 4, 8, 9, 10, None, 99]),
    ],
)
def test_ties_count_as_ascending_and_rows_without_an_order_stand_apart(spark, method, expected):
    rows = [
        (1.0, None),
        (2.0, 8),
        (2.0, 4),
        (2.0, None),
        (3.0, None),
        (4.0, 10),
        (None, None),
        (math.nan, 99),
        (0.0, 0),
    ]
    assert fill(numbered(spark, "t double, v int", rows), method=method, inputCol="v")[:-1] == expected


@pytest.mark.parametrize(("method", "short"), [("forward", 10**6), ("forward", 0), ("backward", 0)])
def test_tied_rows_are_sorted_by_their_values_in_any_layout(spark, monkeypatch, method, short):
    monkeypatch.setattr(series_windows, "SHORT_CELLS", short)
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"t": rng.integers(0, 150, 600)})
    for name, rate in (("a", 0.4), ("b", 0.9)):
        table[name] = np.where(rng.random(600) < rate, np.nan, rng.integers(0, 5, 600))
    ordered = table.sort_values(["t", "a", "b"], ascending=method == "forward", na_position="first")
    nearest = ordered.ffill().groupby("t", sort=False).tail(1).set_index("t")
    expected = table.fillna(nearest.loc[table["t"]].reset_index(drop=True))
    df = numbered(spark, "t long, a double, b double", list(table.itertuples(index=False, name=None)))
    filled = SeriesImputer(method=method, orderCol="t", inputCols=["a", "b"]).transform(df.repartition(5))
    np.testing.assert_array_equal(np.array(filled.orderBy("n").drop("n").collect(), dtype=float), expected)


def test_every_type_is_carried_exactly(spark):
    schema = T.StructType().add("t", "integer")
    values = {
        "long": (T.LongType(), 9007199254740993),
        "decimal": (T.DecimalType(38, 10), Decimal("1234567890123456789012345678.0123456789")),
        "a.`b": (T.TimestampType(), dt.datetime(2020, 1, 1, 1, 1, 1, 7)),
        "flag": (T.BooleanType(), False),
        "bytes": (T.BinaryType(), b"\x00"),
        "array": (T.ArrayType(T.IntegerType()), [1, None]),
        "map": (T.MapType(T.StringType(), T.IntegerType()), {"k": 1}),
        "vector": (VectorUDT(), Vectors.sparse(3, {1: 2.0})),
        "struct": (T.StructType().add("x", "integer"), (3,)),
    }
    for name, (kind, _) in values.items():
        schema = schema.add(name, kind, metadata={"comment": "kept"})
    gaps = [None] * len(values)
    df = frame(spark, schema, [(1, *gaps), (2, *(value for _, value in values.values())), (3, *gaps)])
    for method in ("forward", "backward"):
        df = SeriesImputer(method=method, orderCol="t", inputCols=list(values)).transform(df)
    assert df.schema == schema
    assert [list(row[1:]) for row in df.collect()] == [[value for _, value in values.values()]] * 3


def test_linear_fills_fit_their_types_and_skip_infinities(spark):
    big, day = 2**62, dt.date(2020, 1, 1)
    rows = [
        (big, 1, big + 1, Decimal("1.00"), day, 0.0, "a"),
        (big + 1, None, None, None, None, math.inf, None),
        (big + 2, None, None, None, None, None, None),
        (big + 3, 2, big + 7, Decimal("2.00"), day + dt.timedelta(30), 3.0, "b"),
    ]
    df = frame(spark, "t long, i int, l long, d decimal(3,2), day date, x double, s string", rows)
    assert [
        tuple(row[1:])
        for row in SeriesImputer(method="linear", orderCol="t").transform(df).orderBy("t").collect()[1:3]
    ] == [
        (1, big + 3, Decimal("1.33"), dt.date(2020, 1, 11), math.inf, None),
        (2, big + 5, Decimal("1.67"), dt.date(2020, 1, 21), 2.0, None),
    ]


def test_sentinels_outputs_indicators_and_the_label_after_loading(spark, tmp_path):
    df = frame(spark, "t int, v int, label int", [(0, 5, 1), (1, 0, None)])
    stage = SeriesImputer(orderCol="t", inputCol="v", outputCol="w", missingValues=[0], addIndicator=True)
    PipelineModel([stage]).save(str(tmp_path / "model"))
    rows = PipelineModel.load(str(tmp_path / "model")).transform(df).orderBy("t").collect()
    assert rows[1].asDict() == {"t": 1, "v": 0, "label": None, "w": 5, "v_missing": True}
    assert column(SeriesImputer(orderCol="t").transform(df).orderBy("t"), "label") == [1, None]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({}, "needs orderCol"),
        ({"orderCol": "tt"}, "'tt' .in orderCol. is not in the data"),
        ({"orderCol": "s", "method": "linear"}, "spacing of orderCol"),
        ({"orderCol": "t", "method": "linear", "inputCols": ["s"]}, "'s' is not a quantity"),
        ({"orderCol": "t", "inputCols": ["t"]}, "both inputCols and orderCol"),
    ],
)
def test_mistakes_are_named(spark, params, message):
    with pytest.raises(ImputeError, match=message):
        SeriesImputer(**params).transform(
            spark.range(1).select(F.col("id").alias("t"), F.lit("a").alias("s"))
        )
