import numpy as np
import pytest

from spark_impute import ImputeError, ampute

ROWS = 6_000


@pytest.fixture(scope="module")
def df(spark):
    columns = [
        "id",
        "id * id / 7.0D AS `a.b`",
        "IF(id % 10 = 0, 'no', 'yes') AS text",
        "1 AS same",
        "0.0D AS label",
    ]
    return spark.range(ROWS, numPartitions=2).selectExpr(*columns)


def gaps(df):
    rows = sorted(df.collect(), key=lambda row: row.id)
    return {name: np.array([row[name] is None for row in rows]) for name in df.columns}


def test_mcar_hides_the_rate_independently_and_changes_nothing_else(df):
    cols = ["a.b", "text", "same"]
    holed = ampute(df, 0.3, cols=cols)
    hidden = gaps(holed)
    assert [hidden[name].mean() for name in cols] == pytest.approx([0.3] * 3, abs=0.02)
    assert (hidden["text"] & hidden["same"]).mean() == pytest.approx(0.09, abs=0.015)
    assert holed.dtypes == df.dtypes
    assert holed.where("`a.b` != id * id / 7.0D").count() == 0
    assert (gaps(ampute(df, 0.3, cols=cols))["text"] == hidden["text"]).all()
    assert (gaps(ampute(df, 0.3, cols=cols, seed=1))["text"] != hidden["text"]).any()


@pytest.mark.parametrize("rate", [0.2, 0.8])
def test_mar_depends_on_a_column_that_stays_whole(df, rate):
    hidden = gaps(ampute(df, rate, "MAR", id_col="id"))
    assert not (hidden["a.b"].any() or hidden["label"].any())
    halves = hidden["same"].reshape(2, -1).mean(axis=1)
    assert halves == pytest.approx([rate - 0.1, rate + 0.1], abs=0.025)


def test_mnar_hides_high_values_and_keeps_the_rate_through_ties_whatever_the_partitions(df):
    hidden = gaps(ampute(df, 0.2, "mnar", id_col="id"))
    assert hidden["a.b"].reshape(2, -1).mean(axis=1) == pytest.approx([0.1, 0.3], abs=0.025)
    assert [hidden[name].mean() for name in ("text", "same")] == pytest.approx([0.2, 0.2], abs=0.02)
    assert hidden["text"][::10].mean() < 0.05
    shuffled = gaps(ampute(df.repartition(3), 0.2, "MNAR", id_col="id"))
    assert all((shuffled[name] == hidden[name]).all() for name in hidden)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rate": 20}, "rate got 20"),
        ({"mechanism": "NMAR"}, "one of MCAR, MAR, MNAR"),
        ({"cols": ["txt"]}, "Did you mean 'text'"),
        ({"by": "id"}, "under MAR alone"),
        ({"mechanism": "MAR", "by": "same"}, "a column that varies"),
        ({"mechanism": "MAR", "by": "id", "cols": ["id"]}, "both cols and by"),
    ],
)
def test_mistakes_are_named(df, arguments, message):
    with pytest.raises(ImputeError, match=message):
        ampute(df, **arguments)
