"""What the catalog knows about a table."""

from dataclasses import dataclass
from itertools import takewhile

from pyspark.sql import SparkSession

from spark_impute.core.sql import quote

ATOMIC_FORMATS = ("delta", "iceberg")


@dataclass(frozen=True)
class TableInfo:
    """A table's format and place. A view has neither."""

    provider: str
    location: str | None
    partitions: list[str]
    bucketed: bool


def describe(spark: SparkSession, table: str) -> TableInfo | None:
    """The catalog's description of ``table``, or None if there is no such table."""
    if not spark.catalog.tableExists(table):
        return None
    rows = [(row[0], row[1]) for row in spark.sql(f"DESCRIBE TABLE EXTENDED {table}").collect()]

    def section(title: str) -> list[tuple[str, str]]:
        titles = [name for name, _ in rows]
        following = rows[titles.index(title) + 1 :] if title in titles else []
        return [row for row in takewhile(lambda row: row[0], following) if row[0] != "# col_name"]

    details = dict(section("# Detailed Table Information"))
    partitions = [name for name, _ in section("# Partition Information")]
    partitions += [expression for _, expression in section("# Partitioning") if expression]
    return TableInfo(
        provider=details.get("Provider", "").lower(),
        location=details.get("Location"),
        partitions=[name.strip("`") for name in partitions],
        bucketed="Num Buckets" in details,
    )


def add_columns(spark: SparkSession, table: str, columns: dict[str, str]) -> None:
    """Extend ``table`` by columns, given as their SQL types by name."""
    if columns:
        listed = ", ".join(f"{quote(name)} {sql_type}" for name, sql_type in columns.items())
        spark.sql(f"ALTER TABLE {table} ADD COLUMNS ({listed})")
