"""`compare_imputers`, and AutoImputer, which chooses by the same trial."""

import io
import sys

import pytest
from pyspark.ml.feature import Imputer, VectorAssembler

from spark_impute import (
    AutoImputer,
    ChainedImputer,
    ImputeError,
    KNNImputer,
    SeriesImputer,
    SimpleImputer,
    compare_imputers,
)
from spark_impute.diagnostics.candidates import default_candidates
from tests.support import frame


@pytest.fixture(scope="module")
def df(spark):
    """`line` is linear in t, `wave` a curve of it, and `noise` nothing. A quarter of `$kind$` is b."""
    columns = ["double(id) AS t", "id * 2.0D AS line", "cos(id / 50) AS wave", "randn(0) AS noise"]
    columns += ["IF(id < 250, 'b', 'a') AS `$kind$`", "concat('row', id) AS name", "randn(1) AS label"]
    return spark.range(1_000, numPartitions=1).selectExpr(*columns)


@pytest.fixture(scope="module")
def comparison(df):
    candidates = {
        "linear": ChainedImputer(),
        "spark": Imputer(inputCol="line", outputCol="out"),
        "series": SeriesImputer(orderCol="t"),
    }
    return compare_imputers(df, candidates, repeats=1)


def test_scores_are_what_theory_says(comparison):
    scores = comparison.table.set_index(["column", "candidate"])
    assert set(comparison.table["column"]) == {"line", "wave", "noise", "$kind$"}  # no order, id or label
    assert set(scores["cells"]) == {200}
    assert scores.loc[("line", "mean/mode"), ["error", "distance"]].tolist() == pytest.approx(
        [1, 0.5], abs=0.1
    )
    assert scores.loc[("$kind$", "mean/mode"), ["error", "distance"]].tolist() == pytest.approx(
        [0.25] * 2, abs=0.07
    )
    assert scores.loc[("line", "linear"), "error"] < 0.01
    assert scores.loc[("line", "spark"), "error"] == pytest.approx(scores.loc[("line", "spark"), "baseline"])
    assert scores.loc[("wave", "spark"), "filled"] == 0
    assert scores.loc[("wave", "series"), "error"] < 0.1
    assert scores.loc[("noise", "series"), "error"] == pytest.approx(2**0.5, abs=0.2)  # it never saw the cell


def test_the_text_and_the_plot_show_every_candidate_and_column(comparison):
    assert all(
        word in str(comparison)
        for word in ("mean/mode", "series", "$kind$", "error rate", "'name' looks like")
    )
    figure = comparison.plot()
    figure.savefig(io.BytesIO(), format="svg")
    assert [text.get_text().strip() for text in figure.legends[0].texts] == [
        "mean/mode",
        "linear",
        "spark",
        "series",
    ]
    assert len(figure.axes[0].get_yticklabels()) == 4


def test_sentinels_are_not_scored_and_the_sample_is_bounded(spark):
    df = spark.range(5_000, numPartitions=1).selectExpr("IF(id % 2 = 0, -999, 7) AS x")
    result = compare_imputers(
        df, {"mean/mode": SimpleImputer()}, missing_values=[-999], max_rows=100, repeats=1
    )
    assert (result.rows, result.table["error"].tolist()) == (100, [0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rate": 1.0}, "rate got"),
        ({"candidates": {"a": "mean"}}, "a list of imputers"),
        ({"cols": ["z"]}, "'z'"),
    ],
)
def test_mistakes_are_named(df, arguments, message):
    with pytest.raises(ImputeError, match=message):
        compare_imputers(df, **arguments)


def test_a_table_with_nothing_to_hide_is_refused(df):
    with pytest.raises(ImputeError, match="nothing to compare"):
        compare_imputers(df.limit(0))


def test_auto_picks_by_column_prefers_the_cheaper_and_refits_on_all_rows(spark, df):
    candidates = {"knn": KNNImputer(), "linear": ChainedImputer(), "mean": SimpleImputer()}
    imputer = AutoImputer(
        candidates=candidates, inputCols=["line", "wave", "noise"], maxTrialRows=800, repeats=1
    )
    model = imputer.setPredictorCols(["t"]).fit(df)
    assert model.choices == {"line": "linear", "wave": "knn", "noise": "mean"}
    assert set(model.scores["candidate"]) == {"mean/mode", *candidates}
    (row,) = model.transform(
        frame(spark, "t double, line double, wave double, noise double", [(157.0, None, None, None)])
    ).collect()
    assert (row.line, row.wave) == pytest.approx((314, -1), rel=0.01)
    assert row.noise == pytest.approx(df.selectExpr("avg(noise)").first()[0])
    assert not candidates["knn"].isSet("inputCols")


def test_auto_fills_a_vector_and_keeps_to_bounds(spark, df):
    assemble = VectorAssembler(inputCols=["t", "line"], outputCol="v", handleInvalid="keep").transform
    imputer = AutoImputer(candidates=[SimpleImputer(), ChainedImputer()], bounds={"noise": (5, 6)}, repeats=1)
    model = imputer.fit(assemble(df).select("v", "noise"))
    (row,) = model.transform(
        assemble(frame(spark, "t double, line double, noise double", [(10.0, None, None)]))
    ).collect()
    assert (row.v[1], row.noise) == pytest.approx((20, 5), rel=0.01)


def test_auto_refuses_a_candidate_that_needs_other_rows():
    with pytest.raises(ImputeError, match="SeriesImputer is not"):
        AutoImputer(candidates=[SeriesImputer(orderCol="t")])


def test_the_default_candidates_do_without_lightgbm(monkeypatch):
    assert "boosted" in default_candidates()
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert list(default_candidates()) == ["mean/mode", "chained", "knn"]
