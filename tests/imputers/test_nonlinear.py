"""KNNImputer and BoostedImputer on Spark. Their mathematics is tested with the kernels."""

import sys

import pytest
from pyspark.sql import functions as F

from spark_impute import BoostedImputer, ImputeError, KNNImputer
from tests.support import column, frame, kinds


@pytest.fixture(scope="module")
def parabola(spark):
    x = "(id / 100 - 2)"
    return spark.range(400, numPartitions=1).selectExpr(
        f"{x} AS x", f"{x} * {x} AS y", f"IF(abs({x}) < 1, 'inner', 'outer') AS ring"
    )


@pytest.fixture(scope="module")
def unknown(spark):
    return frame(spark, "x double, y double, ring string", [(x, None, None) for x in (-1.5, 0.2, 1.8)])


@pytest.mark.parametrize("imputer", [KNNImputer(), BoostedImputer()], ids=["knn", "boosted"])
def test_a_curve_and_a_ring_are_followed(imputer, parabola, unknown):
    rows = imputer.fit(parabola).transform(unknown).collect()
    assert [row.y for row in rows] == pytest.approx([2.25, 0.04, 3.24], abs=0.1)
    assert [row.ring for row in rows] == ["outer", "inner", "outer"]


def test_donors_are_bounded_and_a_rare_column_keeps_its_own(spark):
    df = spark.range(20_000, numPartitions=2).selectExpr(
        "double(id) AS x", "IF(id >= 19990, id * 2.0D, NULL) AS y"
    )
    model = KNNImputer(k=1, maxDonors=200).fit(df)
    assert model.state["model"]["pool"]["values"].shape[1] <= 210
    assert column(model.transform(frame(spark, "x double, y double", [(19_995.2, None)])), "y") == [39_990]


def test_predictors_and_bounds_are_obeyed(parabola, unknown):
    model = KNNImputer(inputCols=["y"], predictorCols=["ring"], bounds={"y": (None, 1.0)}).fit(parabola)
    assert column(model.transform(unknown), "y") == [1.0] * 3  # the mean, 4 / 3, cut to the bound


def test_lightgbm_parameters_reach_the_trees_under_either_name(parabola):
    imputer = BoostedImputer(
        inputCols=["y"], params={"n_estimators": 3, "min_child_samples": 17, "learning_rate": 1.0}
    )
    (target,) = imputer.fit(parabola.selectExpr("x", "y + randn(0) AS y")).state["model"]["targets"]
    assert 1 <= target["trees"].count("Tree=") <= 3
    assert "[min_data_in_leaf: 17]" in target["trees"]


def test_few_values_fall_back_to_the_linear_fill_and_say_so(spark):
    df = frame(spark, "x int, c string", [(1, "a"), (1, "a"), (9, "b"), (9, "b"), (9, None)])
    model = BoostedImputer().fit(df)
    assert column(model.transform(df), "c")[-1] == "b"
    assert ("c", "fallback") in kinds(model)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"num_leafs": 8}, "Did you mean 'num_leaves'"),
        ({"num_leaves": 1}, "LightGBM refuses"),
        ({"objective": "l1"}, "chooses for each column"),
        ({"n_estimators": 0}, "at least 1"),
    ],
)
def test_bad_parameters_are_refused_before_any_scan(spark, params, message):
    unreadable = spark.range(1).select(F.raise_error(F.lit("scanned")).cast("double").alias("x"))
    with pytest.raises(ImputeError, match=message):
        BoostedImputer(params=params).fit(unreadable)


def test_without_lightgbm_the_error_names_the_extra(parabola, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ImportError, match=r"pip install lightgbm.*\[boost\]"):
        BoostedImputer().fit(parabola)
