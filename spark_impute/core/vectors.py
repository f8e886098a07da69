"""ML Vector columns, opened so that each position is a column of doubles, and closed again."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field, any_missing
from spark_impute.core.sql import NAN, array, quote, text

MAX_POSITIONS = 2_000


class Vector(NamedTuple):
    """An opened vector: its column in `Table.df`, the helper column with its values, and its length."""

    alias: str
    values: str
    size: int
    metadata: Mapping[str, Any]


def is_vector(field: T.StructField) -> bool:
    return isinstance(field.dataType, VectorUDT)


def declared_size(field: T.StructField) -> int | None:
    size: int | None = field.metadata.get("ml_attr", {}).get("num_attrs")
    return size


def categorical_positions(field: T.StructField) -> set[int]:
    attributes = field.metadata.get("ml_attr", {}).get("attrs", {})
    return {each["idx"] for kind in ("nominal", "binary") for each in attributes.get(kind, [])}


def values_of(alias: str) -> Column:
    column = F.expr(quote(alias))
    return F.when(column.isNotNull(), vector_to_array(column))


def vector_sizes(df: DataFrame) -> dict[str, int]:
    """The length of each Vector column that can be opened: from its metadata, else from its first vector."""
    sizes = {}
    for index, field in enumerate(df.schema.fields):
        if is_vector(field):
            size = declared_size(field)
            if size is None:
                plain = df.toDF(*(f"c{number}" for number in range(len(df.schema))))
                found = (
                    plain.where(f"c{index} IS NOT NULL").select(F.array_size(values_of(f"c{index}"))).take(1)
                )
                size = found[0][0] if found else 0
            if 0 < size <= MAX_POSITIONS:
                sizes[field.name] = size
    return sizes


def checked_values(field: T.StructField, alias: str, size: int) -> Column:
    """The vector as an array.

    Another length is an error: now if the metadata shows it, else when the job runs.
    """
    message = (
        f"The vectors in column {field.name!r} must all have the length {size}. Assemble them as in training."
    )
    if declared_size(field) not in (None, size):
        raise ImputeError(message)
    values = values_of(alias)
    return F.when(F.array_size(values) != size, F.expr(f"raise_error({text(message)})")).otherwise(values)


def close(vector: Vector, values: Mapping[Field, str]) -> Column:
    """The vector with new values at some positions.

    One without a gap there stays as it is, sparse or dense.
    """
    changes = {int(field.path[1]): sql for field, sql in values.items()}
    items = (f"coalesce({changes.get(i, f'get({vector.values}, {i})')}, {NAN})" for i in range(vector.size))
    rebuilt = array_to_vector(F.expr(array(items)))
    return F.when(F.expr(any_missing(list(values))), rebuilt).otherwise(F.expr(quote(vector.alias)))
