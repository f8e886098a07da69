"""What every kind of sink offers the run, and the refusals that they share."""

from abc import ABC, abstractmethod
from contextlib import ExitStack

from pyspark.sql import DataFrame, SparkSession

from spark_impute.etl.config import Sink
from spark_impute.etl.delimited.reader import Delimited
from spark_impute.etl.errors import ConfigError
from spark_impute.etl.storage import Location


class Output(ABC):
    """A sink that has been looked up."""

    #: Whether ``write`` is the commit: the format is atomic, and has no stage at which to check the rows.
    commits_on_write = False

    def __init__(self, spark: SparkSession, sink: Sink, location: Location | None) -> None:
        self.spark, self.sink, self.location = spark, sink, location

    @abstractmethod
    def prepare(self, cleanup: ExitStack, scope: str) -> None:
        """Recover from a killed run, and refuse to go on if existing output is in the way."""

    @abstractmethod
    def write(self, df: DataFrame, read: Delimited | None) -> None:
        """Write the rows, with one action."""

    def publish(self) -> None:  # noqa: B027
        """Show readers what was written."""

    def _require_leave(self) -> None:
        """There is output already, which only the sink's mode can give leave to replace."""
        if self.sink.mode == "error":
            raise ConfigError(
                f"'{self.sink.name}' already exists. To replace it, pass --overwrite, or set sink.mode "
                "to 'overwrite' or 'replace_partitions'."
            )

    def _require_partitions(self, existing: list[str]) -> None:
        """Replacing by other partitions than the output's own would delete rows that were not meant."""
        if [name.lower() for name in existing] != [name.lower() for name in self.sink.partition_by]:
            raise ConfigError(
                f"sink.partition_by: '{self.sink.name}' is partitioned by {existing or 'nothing'}, "
                f"not by {self.sink.partition_by}."
            )
