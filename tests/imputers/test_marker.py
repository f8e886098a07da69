import datetime as dt
import math

import pytest

from spark_impute import ImputeError, MissingMarker
from tests.support import frame, with_metadata


def test_sentinels_blanks_and_impossible_values_become_null(spark, tmp_path):
    rows = [
        (0, 0.1, " a ", dt.date(2020, 1, 1), (1,)),
        (120, math.nan, "\u00a0\t", dt.date(1899, 12, 31), (-9,)),
        (121, math.inf, "?", None, None),
        (-1, -9.0, "", dt.date(2999, 1, 1), (None,)),
    ]
    df = frame(spark, "`a.ge` int, f float, t string, day date, s struct<x: int>", rows)
    df = with_metadata(df, "f", {"comment": "kept"})
    ranges = {"a.ge": (-0.5, 120), "f": (None, 0.1), "day": (dt.date(1900, 1, 1), None)}
    MissingMarker(missingValues=[-9, "?"], validRanges=ranges).save(str(tmp_path / "marker"))
    marked = MissingMarker.load(str(tmp_path / "marker")).transform(df)
    assert marked.schema == df.schema
    assert marked.collect() == [
        (0, pytest.approx(0.1), " a ", dt.date(2020, 1, 1), (1,)),
        (120, None, None, None, (None,)),
        (None, None, None, None, None),
        (None, None, None, dt.date(2999, 1, 1), (None,)),
    ]


def test_it_keeps_to_its_columns_and_may_keep_blanks(spark):
    df = frame(spark, "a int, b int, t string", [(0, 0, " ")])
    marker = MissingMarker(inputCols=["a", "t"], missingValue=0, blankText=False)
    assert marker.transform(df).collect() == [(None, 0, " ")]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"validRanges": {"a": (2, 1)}}, r"validRanges gives \(2, 1\) for column 'a'"),
        ({"validRanges": {"t": ("a", "b")}}, "validRanges names column 't'"),
        ({"validRanges": {"absent": (0, 1)}}, "'absent' .* is not in the data"),
        ({"validRanges": {"a": (0, 1)}, "inputCols": ["t"]}, "'a' .* is not in inputCols"),
        ({"missingValues": {"a": ["x"]}}, "gives 'x' for column 'a'"),
    ],
)
def test_bad_settings(spark, params, message):
    with pytest.raises(ImputeError, match=message):
        MissingMarker(**params).transform(spark.sql("SELECT 1 AS a, 'x' AS t"))
