"""Tables of storage types between Spark and the driver, exactly and as Arrow, on every Spark version."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from spark_impute.core import summarise  # noqa: F401  (ships the kernels by value)
from spark_impute.kernels.plain import pack, unpack

_MESSAGE_BYTES = 8_000_000


def to_arrow(df: DataFrame) -> pa.Table | None:
    """All rows of `df`, or None if it has none."""

    def send(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.record_batch([pa.array([pack(pa.Table.from_batches([batch]))])], ["message"])

    parts = [unpack(row[0]) for row in df.mapInArrow(send, "message binary").collect()]
    return pa.concat_tables(parts).combine_chunks() if parts else None


def from_arrow(spark: SparkSession, table: pa.Table, schema: str) -> DataFrame:
    """A frame with the rows of `table`. `schema` gives its columns' names and exact types."""

    def receive(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for message in batch.column(0):
                yield from unpack(message.as_buffer()).to_batches()

    step = max(len(table) * _MESSAGE_BYTES // max(table.nbytes, 1), 1)
    messages = [(pack(table.slice(start, step)),) for start in range(0, len(table), step)]
    frame = spark.createDataFrame(messages, "message binary").coalesce(max(len(messages), 1))
    return frame.mapInArrow(receive, schema)
