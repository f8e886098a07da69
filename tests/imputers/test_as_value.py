import datetime as dt

import pytest

from spark_impute import AsValueImputer, ImputeError
from tests.support import frame, kinds


def test_bridges_row_19(spark, data_dir, reference):
    bridges = spark.read.csv(str(data_dir / "bridges.csv"), header=True, inferSchema=True)
    result = AsValueImputer().fit(bridges).transform(bridges)
    assert " ".join(result.columns) == (
        "RIVER ERECTED_def ERECTED PURPOSE LENGTH_def LENGTH LANES_def LANES CLEAR-G T-OR-D MATERIAL "
        "SPAN REL-L TYPE"
    )
    row = result.collect()[19].asDict()
    assert reference["bridges"]["recorded_row_19"]["as_value"].items() <= row.items()
    assert (row["LENGTH_def"], row["LANES_def"], row["LANES"], row["MATERIAL"]) == ("undef", "def", 2, "IRON")


def test_booleans_and_codes_become_text(spark):
    rows = [
        (True, 1, dt.date(2020, 1, 1), None),
        (None, -1, None, None),
        (False, 2, dt.date(2020, 1, 5), None),
    ]
    df = frame(spark, "flag boolean, code int, day date, empty string", rows)
    model = AsValueImputer(categoricalCols=["code"], missingValues={"code": [-1]}).fit(df)
    expected = [
        ("true", "1", "def", dt.date(2020, 1, 1), "NA"),
        ("NA", "NA", "undef", dt.date(2020, 1, 3), "NA"),
        ("false", "2", "def", dt.date(2020, 1, 5), "NA"),
    ]
    assert model.transform(df).collect() == expected
    assert model.transform(df.withColumn("code", df.code.cast("double"))).collect() == expected


def test_output_columns_leave_the_inputs_alone(spark):
    df = frame(spark, "x double, flag boolean", [(2.0, True), (None, None)])
    imputer = AsValueImputer(inputCols=["x", "flag"], outputCols=["y", "state"], naValue="it's ?")
    row = imputer.fit(df).transform(df).collect()[1]
    assert list(row.asDict().items()) == [
        ("x", None),
        ("flag", None),
        ("y_def", "undef"),
        ("y", 2.0),
        ("state", "it's ?"),
    ]


def test_a_real_na_is_an_error_unless_it_means_missing(spark):
    df = frame(spark, "region string", [("EU",), ("NA",), (None,)])
    with pytest.raises(ImputeError, match=r"'region' already holds the value 'NA'\. Set naValue"):
        AsValueImputer().fit(df)
    assert AsValueImputer(missingValue="NA").fit(df).transform(df).collect() == [("EU",), ("NA",), ("NA",)]


def test_identifiers_are_left_out_and_no_column_is_overwritten(spark):
    df = spark.range(60).selectExpr("CAST(id AS STRING) AS key", "id AS x", "id AS x_def")
    model = AsValueImputer().fit(df)
    assert kinds(model) == {("key", "identifier")}
    with pytest.raises(ImputeError, match="'x_def' already exists"):
        model.transform(df)
