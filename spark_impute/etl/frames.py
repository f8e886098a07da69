"""Small DataFrame helpers that sources and sinks share."""

from collections.abc import Sequence
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType, StructType

from spark_impute.core.sql import quote
from spark_impute.etl.errors import RAISED_ON_A_ROW, DataError

HIDDEN = "__spark_impute_"  # starts the name of a column that the job carries for itself
# Spark's defaults for text formats drop the microseconds.
TIMESTAMP_OPTIONS: dict[str, Any] = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}


def column(name: str) -> Column:
    """The top-level column with exactly this name."""
    return F.col(quote(name))


def needs_only(df: DataFrame, condition: str, names: Sequence[str]) -> bool:
    """Whether the SQL ``condition`` can be evaluated from the columns ``names`` of ``df`` alone."""
    # A projection of df would not do: a filter reaches through it to the columns that were left out.
    alone = df.sparkSession.createDataFrame([], StructType([f for f in df.schema if f.name in names]))
    try:
        return bool(alone.filter(condition).schema)
    except AnalysisException:
        return False


def new_columns(df: DataFrame, held: StructType) -> dict[str, str]:
    """The SQL types, by name, of the columns that ``df`` has beyond those in ``held``."""
    names = {name.lower() for name in held.names}
    return {
        field.name: field.dataType.simpleString() for field in df.schema if field.name.lower() not in names
    }


def conform(df: DataFrame, held: StructType, output: str) -> DataFrame:
    """``df`` in the types that an existing output holds. A number that would change fails the write."""
    types = {field.name.lower(): field.dataType for field in held}
    casts = {}
    for field in df.schema:
        kind = types.get(field.name.lower(), field.dataType)
        have, want = field.dataType.simpleString(), kind.simpleString()
        if have == want:
            continue
        message = f"Column '{field.name}' is {have}, and does not fit the {want} that '{output}' holds."
        message += " Change the output's type, or write a new one."
        if not (isinstance(kind, NumericType) and isinstance(field.dataType, NumericType)):
            raise DataError(message)
        cast = f"try_cast({quote(field.name)} AS {want})"
        intact = F.expr(f"try_cast({cast} AS {have}) <=> {quote(field.name)}")
        casts[field.name] = F.when(intact, F.expr(cast)).otherwise(F.raise_error(RAISED_ON_A_ROW + message))
    if not casts:
        return df
    return df.select(*(casts[name].alias(name) if name in casts else column(name) for name in df.columns))
