"""A summary depends on the partitions' rows alone, not on the tasks and batches that carry them."""

import numpy as np
import pandas as pd
import pyarrow as pa

from spark_impute.core import summarise
from spark_impute.core.sample import take_sample
from spark_impute.kernels import rows
from spark_impute.kernels.plain import pack, unpack
from tests.support import settings

REQUEST = {"needs": [{"moments": True}], "size": 500, "seed": 0}


def sample_of(df):
    return take_sample(df, [("CAST(id AS DOUBLE)", "double")], REQUEST)


def test_chunks_end_at_the_same_rows_in_any_batches(monkeypatch):
    monkeypatch.setattr(rows, "_CHUNK_BYTES", 4_000)
    monkeypatch.setattr(rows, "_CHUNK_ROWS", 1)
    ids = np.r_[np.arange(50), 3 * 2**33 + np.arange(30)]
    table = pa.table({"id": ids, "v0": [["x" * 184]] * 80})  # 200 bytes a row, so 20 rows a chunk
    for size in (1, 7, 80):
        messages = rows.fold_partitions(
            table.to_batches(size),
            {"v0": [0]},
            lambda chunk, _: [(chunk.origin, len(chunk))],
            lambda parts, _: [chunk for part in parts for chunk in part],
            pack(None),
        )
        assert [unpack(message["summary"][0].as_py()) for message in messages] == [
            [((0, 0), 19), ((0, 1), 20), ((0, 2), 11)],
            [((3, 0), 19), ((3, 1), 11)],
        ]


def test_joining_partitions_in_tasks_changes_no_bit(spark, monkeypatch):
    df = spark.range(12_000, numPartitions=20)
    monkeypatch.setattr(summarise, "_TASKS_PER_CORE", 1)
    with settings(spark, {"spark.sql.execution.arrow.maxRecordsPerBatch": 77}):
        joined = sample_of(df)
    monkeypatch.setattr(summarise, "_in_few_tasks", lambda df: df)
    assert pack(joined) == pack(sample_of(df))
    assert joined[0][0]["rows"] == 12_000


def test_rows_in_one_late_partition_still_give_a_whole_sample(spark):
    _, sample = sample_of(spark.range(60_000, numPartitions=60).where("id >= 59000"))
    assert len(sample["keys"]) == 500


def test_the_parts_of_a_table_from_the_driver_draw_their_own_numbers(spark):
    arrow = {"spark.sql.execution.arrow.pyspark.enabled": True, "spark.sql.leafNodeDefaultParallelism": 2}
    with settings(spark, arrow):
        _, sample = sample_of(spark.createDataFrame(pd.DataFrame({"id": range(400)})))
    assert len(set(sample["keys"])) == 400
