import datetime as dt
import math
from decimal import Decimal

import pytest
from pyspark.ml import Pipeline
from pyspark.ml.feature import Imputer, StringIndexer, VectorAssembler
from pyspark.ml.regression import DecisionTreeRegressor, LinearRegression
from pyspark.sql import functions as F

from spark_impute import (
    AsValueImputer,
    ColumnImputer,
    ColumnImputerModel,
    Expr,
    Function,
    ImputeError,
    Lookup,
    ModelImputer,
    RandomImputer,
    SimpleImputer,
    SimpleImputerModel,
)
from tests.support import column, frame, kinds


def fill(df, rules, **params):
    return ColumnImputer(rules=rules, **params).fit(df).transform(df)


def test_bridges(spark, data_dir):
    bridges = spark.read.csv(str(data_dir / "bridges.csv"), header=True, inferSchema=True)
    tree = DecisionTreeRegressor(minInstancesPerNode=20, maxBins=100)
    rules = {
        "LANES": 2,
        "T-OR-D": "THROUGH",
        "LENGTH": ModelImputer(continuousLearner=tree, predictorCols=["MATERIAL", "SPAN", "ERECTED"]),
        "SPAN": Function(
            lambda row: "SHORT" if row["TYPE"] == "WOOD" or row["PURPOSE"] == "WALK" else "MEDIUM"
        ),
    }
    model = ColumnImputer(rules=rules).fit(bridges)
    before, after = bridges.collect(), model.transform(bridges).collect()
    lengths = set()
    for old, new in zip(before, after, strict=True):
        span = "SHORT" if old.TYPE == "WOOD" or old.PURPOSE == "WALK" else "MEDIUM"
        fills = {"LANES": 2, "T-OR-D": "THROUGH", "SPAN": span, "LENGTH": new.LENGTH}
        assert new.asDict() == {k: fills.get(k) if v is None else v for k, v in old.asDict().items()}
        lengths |= {new.LENGTH} if old.LENGTH is None else set()
    assert 2 <= len(lengths) <= 4 and min(lengths) < 1567 < max(lengths)  # 81 rows, at least 20 in a leaf
    assert model.models["LENGTH"].featureNames == {"LENGTH": ["ERECTED", "MATERIAL", "SPAN"]}


def test_rules_see_the_row_as_it_came_with_null_for_gaps(spark):
    df = frame(spark, "a int, b double, c int, d int", [(None, 2.6, None, None), (-1, math.nan, None, None)])
    rules = {
        "a": Expr("IF(b > 1, b, 7)"),
        "b": Function(lambda row: 5 if row.a is None else 6),
        "c": Expr("a"),
        "d": None,
    }
    model = ColumnImputer(rules=rules, missingValue=-1).fit(df)
    assert model.transform(df).collect() == [(3, 2.6, None, None), (7, 5.0, None, None)]
    assert ("c", "partial") in kinds(model)


def test_lookups(spark):
    day = dt.date(2020, 1, 1)
    rows = [
        ("it's", day, None, None),
        (None, day, None, None),
        ("?", None, None, None),
        ("it's", day, 1, "x"),
    ]
    df = frame(spark, "k string, day date, n long, t string", rows)
    table = spark.sql("SELECT 'found' AS fill, DATE'2020-01-01' AS day")
    rules = {
        "n": Lookup(["k", "day"], {("it's", day): 2**53 + 1, (None, day): 2, (None, None): 3}),
        "t": Lookup("day", table, default="other"),
    }
    result = fill(df, rules, missingValue="?").select("n", "t")
    assert result.collect() == [(2**53 + 1, "found"), (2, "found"), (3, "other"), (1, "x")]


def test_a_function_runs_only_at_gaps_and_keeps_its_type(spark):
    df = frame(
        spark,
        "n int, price decimal(30,2), day date",
        [(0, Decimal(1), dt.date.min.replace(2000)), (4, None, None)],
    )
    rules = {
        "price": Function(lambda row: 10**20 + Decimal("0.5") / row.n, inputCols=["n"]),
        "day": Function(lambda row: dt.date(2020, 1, row.n)),
    }
    assert fill(df, rules).collect()[1] == (4, Decimal("100000000000000000000.13"), dt.date(2020, 1, 4))
    with pytest.raises(Exception, match="column 'day' returned 'soon'; return a date"):
        fill(df, {"day": Function(lambda row: "soon")}).collect()


def test_fitted_models_and_sparks_own_imputer(spark):
    rows = [(1.0, 2.0, 1.0, None, "mine"), (2.0, 4.0, 3.0, None, "mine"), (4.0, None, None, -1, "mine")]
    df = frame(spark, "x double, y double, z double, n int, prediction string", rows)
    stages = [VectorAssembler(inputCols=["x"], outputCol="features"), LinearRegression(labelCol="y")]
    rules = {
        "y": Pipeline(stages=stages).fit(df.drop("prediction").where("y > 0")),
        "z": Imputer(inputCol="z", outputCol="out"),
        "n": SimpleImputerModel.fromValues({"n": 9, "x": 0}, missingValue=-1),
    }
    assert fill(df, rules).collect()[2] == (4.0, pytest.approx(8), 2.0, 9, "mine")
    with pytest.raises(ImputeError, match="gives double, but column 'prediction' is string"):
        fill(df, {"prediction": rules["y"]})
    with pytest.raises(ImputeError, match="StringIndexerModel would add or drop rows"):
        fill(df, {"y": StringIndexer(inputCol="prediction", outputCol="i", handleInvalid="skip")})


def test_rules_share_fits_and_inherit_roles(spark):
    rows = [(1, 1, 1, 1, 5, 5, 3.0), (9, 9, 9, -1, 5, 5, 1.0), (None,) * 6 + (1.0,)]
    df = frame(spark, "a int, b int, c int, d int, e int, f int, w double", rows)
    rules = {
        "a": SimpleImputer(),
        "b": SimpleImputer(strategy="max"),
        "c": SimpleImputer(fillValues={"c": 0}),
        "e": RandomImputer(),
        "f": RandomImputer(),
    }
    model = ColumnImputer(
        rules=rules, defaultRule=SimpleImputer(strategy="min"), weightCol="w", missingValue=-1
    ).fit(df)
    assert model.transform(df).collect()[2] == (3, 9, 0, 1, 5, 5, 1.0)
    assert len({id(each) for each in model.models.values()}) == 2


def test_plain_rules_read_no_row(spark):
    df = spark.range(1).selectExpr(
        "CAST(raise_error('scanned') AS INT) AS a", "id AS b", "id AS c", "id AS d"
    )
    rules = {"a": 1, "b": Expr("a"), "c": Lookup("a", {1: 2}), "d": Function(len)}
    assert ColumnImputer(rules=rules).fit(df).filledCols == ["a", "b", "c", "d"]


def test_every_kind_of_rule_is_saved(spark, tmp_path):
    df = frame(spark, "a int, b int, c int, d int, e int", [(None,) * 5, (1, 1, 1, 1, 5)])
    rules = {
        "a": 1,
        "b": Expr("2"),
        "c": Lookup("a", {None: 3}),
        "d": Function(len, ["a", "b"]),
        "e": SimpleImputer(),
    }
    path = str(tmp_path / "model")
    ColumnImputer(rules=rules).fit(df).save(path)
    with pytest.raises(ImputeError, match=r"<lambda>\) cannot be saved.*Define it with def"):
        ColumnImputer(rules={"a": Function(lambda row: 1)}).fit(df).write().overwrite().save(path)
    assert ColumnImputerModel.load(path).transform(df).collect()[0] == (1, 2, 3, 2, 5)


def test_a_grid_reaches_a_rule(spark):
    df, rule = frame(spark, "a int", [(1,), (3,), (None,)]), SimpleImputer()
    model = ColumnImputer(rules={"a": rule}).fit(df, {rule.strategy: "max"})
    assert column(model.transform(df), "a") == [1, 3, 3]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (lambda: {}, "has no rules"),
        (lambda: {"absent": 1}, "'absent' .*is not in the data"),
        (lambda: {"a": 2.5}, "gives 2.5 for column 'a'"),
        (lambda: {"a": len}, "Wrap a function in Function"),
        (lambda: {"a": F.lit(1)}, "in Expr"),
        (lambda: {"a": SimpleImputer}, "not the class"),
        (lambda: {"a": LinearRegression()}, "Give a learner as ModelImputer"),
        (lambda: {"a": Expr("nowhere + 1")}, "for column 'a' does not fit the data.*nowhere"),
        (lambda: {"a": Expr("1 +")}, "for column 'a' does not fit the data"),
        (lambda: {"a": Expr("avg(a)")}, "does not fit the data"),
        (lambda: {"a": Expr("explode(array(1, 2))")}, "does not fit the data"),
        (lambda: {"a": Expr("'text'")}, "gives string, but column 'a' is int"),
        (lambda: {"a": Lookup("flag", [[True, 1], [True, 2]])}, "two values for"),
        (lambda: {"a": Lookup("flag", {"yes": 1})}, "gives 'yes' for column 'flag'"),
        (lambda: {"a": Lookup(["a", "flag"], {1: 1})}, "Lookup got the entry"),
        (lambda: {"a": Function("no_such_module:f")}, "cannot be imported"),
        (lambda: {"flag": AsValueImputer()}, "cannot fill column 'flag' in its own type"),
    ],
)
def test_a_rule_that_cannot_work_fails_at_fit(spark, rules, message):
    with pytest.raises(ImputeError, match=message):
        ColumnImputer(rules=rules()).fit(spark.sql("SELECT 1 AS a, true AS flag"))
