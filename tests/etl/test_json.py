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


def test_folders_that_where_leaves_out_neither_stop_a_run_nor_decide_a_type(spark, tmp_path):
    for day, values in enumerate([[*range(9), "twelve"], [1, "n/a", 3]]):
        (folder := tmp_path / f"day={day}").mkdir()
        written(folder / "part.json", [{"x": x} for x in values])
    opened = read_source(spark, Source(path=str(tmp_path), where="day = 1"))
    assert [tuple(row) for row in opened.rows.collect()] == [(1, 1), (None, 1), (3, 1)]


@pytest.mark.parametrize(
    ("values", "expected"), [(["n/a"], [1.5]), ([None], [1.5]), ([7, None], [7, 1.5]), ([7, "n/a"], [7, 1.5])]
)
def test_a_night_without_fractions_is_filled_as_the_numbers_of_training(spark, tmp_path, values, expected):
    train = written(tmp_path / "train.json", [{"x": 1.0, "y": 1}, {"x": 2.0, "y": 2}])
    assert (
        cli("fill", train, tmp_path / "filled", "--method", "simple", "--save-model", tmp_path / "model") == 0
    )
    night = written(tmp_path / "night.json", [{"x": x, "y": 3} for x in values])
    assert cli("fill", night, tmp_path / "out.parquet", "--model", tmp_path / "model") == 0
    assert spark.read.parquet(str(tmp_path / "out.parquet")).collect() == [(x, 3) for x in expected]
