import math

import pytest

from spark_impute import DropMissing, DropMissingModel, ImputeError
from tests.support import column, frame, kinds

SCHEMA = "id int, `a.b` double, c string, s struct<x: int>, label int"
ROWS = [
    (0, 1.0, "a", (1,), None),
    (1, math.nan, "a", (1,), 1),
    (2, None, "?", (1,), 1),
    (3, None, None, None, 1),
]


@pytest.fixture(scope="module")
def df(spark):
    return frame(spark, SCHEMA, ROWS)


@pytest.mark.parametrize(
    ("params", "kept"),
    [
        ({}, [0]),
        ({"maxRowShare": 0.25}, [0, 1, 2]),
        ({"maxRowShare": 0.25, "missingValue": "?"}, [0, 1]),
        ({"maxRowShare": 0.74}, [0, 1, 2]),
        ({"inputCols": ["label", "s"]}, [1, 2]),
        ({"maxColumnShare": 0.5}, [0, 1, 2, 3]),
        ({"maxColumnShare": 0.5, "maxRowShare": 0}, [0, 1, 2]),
    ],
)
def test_rows(df, params, kept):
    assert column(DropMissing(**params).fit(df).transform(df), "id") == kept


def test_columns_are_chosen_at_fit(df, tmp_path):
    DropMissing(maxColumnShare=0.2).fit(df).save(str(tmp_path / "model"))
    model = DropMissingModel.load(str(tmp_path / "model"))
    assert kinds(model) == {("a.b", "dropped"), ("c", "dropped"), ("s.x", "dropped")}
    assert model.transform(df.where("id = 0")).columns == ["id", "label"]
    assert model.transform(df.drop("c", "label")).columns == ["id"]
    wider = df.selectExpr("id", "named_struct('x', 1, 'y', 2) AS s")
    assert model.transform(wider).first().asDict(True) == {"id": 0, "s": {"y": 2}}
    assert DropMissing(maxColumnShare=0.25).fit(df).droppedCols == ["a.b"]


def test_a_wide_table(spark):
    df = spark.range(2).selectExpr(*(f"nullif(id, {int(n == 7) - 1}) AS c{n}" for n in range(200)))
    assert column(DropMissing().fit(df).transform(df), "c0") == [1]


def test_errors(df):
    with pytest.raises(ImputeError, match="maxRowShare got 50"):
        DropMissing(maxRowShare=50)
    with pytest.raises(ImputeError, match=r"'c' .*is not in the data"):
        DropMissing().fit(df).transform(df.drop("c"))
