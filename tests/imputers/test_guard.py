import math

import pytest
from pyspark.ml.linalg import Vectors

from spark_impute import NotNullGuard


@pytest.fixture(scope="module")
def path(spark, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("guard") / "rows")
    rows = [(1, 1.0, 1.0, [1], Vectors.dense(1.0)), (2, None, math.nan, None, Vectors.dense(math.nan))]
    spark.createDataFrame(rows, ["id", "it's", "nan", "list", "vector"]).coalesce(1).write.parquet(path)
    return path


@pytest.mark.parametrize(
    "action",
    [
        lambda df: df.count(),
        lambda df: df.select("id").collect(),
        lambda df: df.where("`it's` > 0").collect(),
        lambda df: df.where("id = 1").count(),
    ],
    ids=["count", "pruned", "filter on the column", "filter on another"],
)
def test_nothing_downstream_skips_it(spark, path, action):
    guarded = NotNullGuard().transform(spark.read.parquet(path))
    with pytest.raises(Exception, match='column "it\'s" has a missing value'):
        action(guarded)


@pytest.mark.parametrize("name", ["nan", "list", "vector", "id"])
def test_every_kind_of_gap(spark, path, name):
    guard = NotNullGuard(inputCol=name, missingValues={"id": [2]})
    with pytest.raises(Exception, match=f"column '{name}' has a missing value"):
        guard.transform(spark.read.parquet(path)).count()


def test_rows_removed_upstream_raise_no_alarm(spark, path):
    df = spark.read.parquet(path).join(spark.range(2), "id")
    guarded = NotNullGuard().transform(df)
    assert guarded.schema == df.schema
    assert guarded.collect() == [(1, 1.0, 1.0, [1], Vectors.dense(1.0))]


def test_a_saved_guard_stops_a_stream(spark, path, tmp_path):
    NotNullGuard(inputCols=["nan"]).save(str(tmp_path / "guard"))
    stream = spark.readStream.schema(spark.read.parquet(path).schema).parquet(path)
    guarded = NotNullGuard.load(str(tmp_path / "guard")).transform(stream).select("id")
    writer = guarded.writeStream.format("noop").option("checkpointLocation", str(tmp_path / "state"))
    with pytest.raises(Exception, match="column 'nan' has a missing value"):
        writer.trigger(availableNow=True).start().awaitTermination()
