"""JSON as scripts and APIs write it, with words among the numbers."""

import json

import pytest

from spark_impute.etl.config import Source
from spark_impute.etl.errors import DataError
from spark_impute.etl.sources import read_source
from tests.etl.helpers import cli


def written(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def test_a_missing_token_among_numbers_is_a_gap_and_quoted_codes_stay_text(spark, tmp_path):
    records = [
        {"x": x, "zip": code, "in": {"n": n}}
        for x, code, n in [(1.5, "10001", 2**62), ("n/a", "10002", "gone"), ("4.5", "10002", 2**62 + 2)]
    ]
    source = written(tmp_path / "in.json", records)
    assert cli("fill", source, tmp_path / "out.parquet", "--method", "simple", "--missing", "gone") == 0
    assert [row.asDict(True) for row in spark.read.parquet(str(tmp_path / "out.parquet")).collect()] == [
        records[0],
        {"x": 3.0, "zip": "10002", "in": {"n": 2**62 + 1}},
        records[2] | {"x": 4.5},
    ]


def test_a_stray_word_among_numbers_is_named_and_many_make_text(spark, tmp_path):
    numbers = [{"x": x} for x in range(9)]
    with pytest.raises(DataError, match="column 'x': 'twelve' is not a number"):
        read_source(spark, Source(path=written(tmp_path / "one.json", [*numbers, {"x": "twelve"}])))
    opened = read_source(spark, Source(path=written(tmp_path / "ids.json", numbers + [{"x": "007"}] * 4)))
    assert opened.rows.dtypes == [("x", "string")]
    assert opened.notes == ["Column 'x' was read as text: '007' is not a number."]
