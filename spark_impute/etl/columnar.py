"""Opens Parquet and ORC with the columns of the files that are read.

Left alone, Spark takes the schema from one file, often the oldest. It would drop a column that is new
tonight, and show one that was lost as all null.
"""

from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql.types import StructType

from spark_impute.core.paths import literal_pattern
from spark_impute.etl.config import Source
from spark_impute.etl.frames import needs_only

_FILE_COLUMNS = 4  # of the binaryFile source; the partition columns follow


def load_columnar(spark: SparkSession, source: Source, kind: str, path: str) -> DataFrame:
    """The files at ``path`` or, if the filter is on partition columns, the partitions that it selects."""

    def reader(merge: bool = True) -> DataFrameReader:
        return spark.read.format(kind).options(**{"mergeSchema": merge, **source.options})

    if not source.where:
        return reader().load(path)
    files = spark.read.format("binaryFile").options(**source.options).load(path)
    partitions = files.schema.fields[_FILE_COLUMNS:]
    if not (partitions and needs_only(files, source.where, [field.name for field in partitions])):
        return reader().load(path)
    selected = files.filter(source.where).select("path").collect()
    folders = sorted({literal_pattern(row.path.rpartition("/")[0]) for row in selected})
    if not folders:
        return reader(merge=False).load(path)
    names = {field.name.lower() for field in partitions}
    stored = [field for field in reader().load(folders).schema if field.name.lower() not in names]
    return reader().schema(StructType(stored + partitions)).load(path)
