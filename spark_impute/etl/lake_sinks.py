"""Delta Lake and Iceberg, which commit atomically by themselves."""

from contextlib import ExitStack

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_impute.etl.catalog import TableInfo, add_columns
from spark_impute.etl.config import Sink
from spark_impute.etl.delimited.reader import ORIGIN, Delimited
from spark_impute.etl.errors import ConfigError
from spark_impute.etl.frames import column, conform, new_columns
from spark_impute.etl.locating import try_locate
from spark_impute.etl.outputs import Output
from spark_impute.etl.storage import Location


class LakeTableOutput(Output):
    """A Delta or Iceberg table in a catalog."""

    commits_on_write = True

    def __init__(self, spark: SparkSession, sink: Sink, info: TableInfo | None, kind: str) -> None:
        super().__init__(spark, sink, try_locate(spark, info.location) if info and info.location else None)
        self._info, self._kind = info, kind

    def prepare(self, cleanup: ExitStack, scope: str) -> None:
        if self._info:
            self._require_leave()
            if self.sink.partition_by:
                self._require_partitions(self._info.partitions)

    def write(self, df: DataFrame, read: Delimited | None) -> None:
        name, df = self.sink.name, df.drop(ORIGIN)
        options = {key: str(value) for key, value in self.sink.options.items()}
        if self._info is None:
            writer = df.writeTo(name).options(**options).using(self._kind)
            partitions = [column(partition) for partition in self.sink.partition_by]
            (writer.partitionedBy(*partitions) if partitions else writer).create()
            return
        held = self.spark.table(name).schema
        df = conform(df, held, name)
        if self._kind == "delta":
            options.setdefault("mergeSchema", "true")
        else:
            add_columns(self.spark, name, new_columns(df, held))
            given = set(map(str.lower, df.columns))
            absent = (field for field in held if field.name.lower() not in given)
            df = df.select("*", *(F.lit(None).cast(field.dataType).alias(field.name) for field in absent))
        writer = df.writeTo(name).options(**options)
        if self.sink.mode == "replace_partitions":
            writer.overwritePartitions()
        else:
            writer.overwrite(F.lit(True))


class DeltaPathOutput(Output):
    """A Delta table at a path."""

    commits_on_write = True

    def __init__(self, spark: SparkSession, sink: Sink) -> None:
        super().__init__(spark, sink, try_locate(spark, sink.name))

    def prepare(self, cleanup: ExitStack, scope: str) -> None:
        self._exists = self.location is not None and _has_commit(self.location)
        if self._exists:
            self._require_leave()
        elif self.location and not self.location.is_vacant() and not (self.location / "_delta_log").exists():
            raise ConfigError(f"'{self.sink.name}' exists and is not a Delta table. Name a new folder.")

    def write(self, df: DataFrame, read: Delimited | None) -> None:
        path = self.location.uri if self.location else self.sink.name
        df = df.drop(ORIGIN)
        if self._exists:
            df = conform(df, self.spark.read.load(path, "delta").schema, self.sink.name)
        overwritten = "dynamic" if self.sink.mode == "replace_partitions" else "static"
        options = {"mergeSchema": True, **self.sink.options, "partitionOverwriteMode": overwritten}
        mode = "error" if self.sink.mode == "error" else "overwrite"
        df.write.options(**options).save(path, "delta", mode, self.sink.partition_by or None)


def _has_commit(table: Location) -> bool:
    return any(entry.name.endswith(".json") for entry in (table / "_delta_log").data())
