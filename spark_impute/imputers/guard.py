"""Fails the job when a gap reaches it."""

from typing import Unpack

from pyspark import keyword_only
from pyspark.ml import Transformer
from pyspark.sql import DataFrame

from spark_impute.core.persistence import Persistent
from spark_impute.core.shared_params import ColumnArgs, ColumnParams
from spark_impute.core.sql import text
from spark_impute.core.table import Table
from spark_impute.imputers.gaps import gaps_of, rows_where


class NotNullGuard(ColumnParams, Persistent, Transformer):
    """Passes rows on unchanged. Reading them raises at the first gap in `inputCols`, or in any column."""

    @keyword_only
    def __init__(self, **shared: Unpack[ColumnArgs]) -> None:
        super().__init__()
        self._configure()

    def _transform(self, dataset: DataFrame) -> DataFrame:
        table = Table(dataset, self._sentinels())
        checks = [
            f"WHEN {gap.test} THEN raise_error({text(_message(gap.name))})"
            for gap in gaps_of(table, self._inputs())
        ]
        # A filter survives pruning and count(). As it is not deterministic, the optimiser moves no later
        # filter ahead of it, which would hide gaps, nor moves it ahead of a join, where it would see rows
        # that never arrive.
        passes = "spark_partition_id() >= 0"
        return rows_where(table, f"CASE {' '.join(checks)} ELSE {passes} END") if checks else dataset


def _message(name: str) -> str:
    return f"NotNullGuard: column {name!r} has a missing value. Fill or drop it ahead of the guard."
