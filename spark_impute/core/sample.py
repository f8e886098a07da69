"""Column summaries and a bounded sample of rows, as a rule from one scan."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from spark_impute.core.summarise import summarise
from spark_impute.kernels.columns import Summary
from spark_impute.kernels.sampling import Request, Sample, falls_short, fold_survey, merge_surveys


def take_sample(
    df: DataFrame, columns: Sequence[tuple[str, str]], request: Request, weight: str | None = None
) -> tuple[list[Summary], Sample] | None:
    """None if there is no row or no column.

    Later partitions send fewer rows, as suits partitions of like size. If a late one holds far more than its
    share, the sample falls short, and is taken again from all alike.
    """
    if not columns:
        return None
    found = summarise(df, columns, fold_survey, merge_surveys, request | {"tapered": True}, weight)
    if found and falls_short(found[1], request["size"]):
        return summarise(df, columns, fold_survey, merge_surveys, request, weight)
    return found
