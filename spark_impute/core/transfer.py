"""Tables of storage types between Spark and the driver, exactly and as Arrow.

Spark 4 has a call for each way. Spark 3.5 has Arrow only in Python workers, so there the table passes one.
"""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from spark_impute.core import summarise  # noqa: F401  (ships the kernels by value)
from spark_impute.kernels.plain import pack, unpack

_HAS_ARROW = hasattr(DataFrame, "toArrow")
#: Spark turns a table into objects cell by cell, so past this a worker delivers it sooner.
_FEW_CELLS = 200_000
_BATCH_ROWS = 10_000


def to_arrow(df: DataFrame) -> pa.Table | None:
    """All rows of `df`, or None if it has none."""

    def send(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.record_batch([pa.array([pack(pa.Table.from_batches([batch]))])], ["message"])

    if _HAS_ARROW:
        parts = [df.toArrow().replace_schema_metadata()]
    else:
        parts = [unpack(row[0]) for row in df.mapInArrow(send, "message binary").collect()]
    return pa.concat_tables(parts).combine_chunks() if any(map(len, parts)) else None


def from_arrow(spark: SparkSession, table: pa.Table, schema: str) -> DataFrame:
    """A frame with the rows of `table`, in one partition. `schema` gives the names and exact types."""
    if _HAS_ARROW and len(table) * table.num_columns <= _FEW_CELLS:
        return spark.createDataFrame(table, schema).coalesce(1)
    starts = range(0, len(table), _BATCH_ROWS)
    messages = [pack(table.slice(start, _BATCH_ROWS)) for start in starts]

    def deliver(parts: Iterable[bytes]) -> Iterator[pa.RecordBatch]:
        return (batch for part in parts for batch in unpack(part).to_batches())

    def from_cells(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return deliver(cell for batch in batches for cell in batch.column(0).to_pylist())

    def from_closure(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return deliver(message for _ in batches for message in messages)

    if _HAS_ARROW and ".connect." in type(spark).__module__:  # a closure would count against the plan's size
        cells = spark.createDataFrame(pa.table({"message": messages}))
        return cells.coalesce(1).mapInArrow(from_cells, schema)
    return spark.range(1, numPartitions=1).mapInArrow(from_closure, schema)
