"""Gives JSON's numbers their type back: Spark reads a column as text if one value is, such as "n/a"."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, Row
from pyspark.sql.types import StructType

from spark_impute.core.apply import project
from spark_impute.core.fields import Field
from spark_impute.core.sql import array, text
from spark_impute.core.table import Table
from spark_impute.etl.config import Source
from spark_impute.etl.delimited.columns import STRAY_SHARE
from spark_impute.etl.delimited.spellings import TOKENS
from spark_impute.etl.errors import DataError
from spark_impute.etl.sentinels import declared_tokens

_NUMBER = text(r"^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$")
_WHOLE = text(r"^-?\d{1,38}$")


class Retyped(NamedTuple):
    rows: DataFrame
    tokens: dict[str, list[str]]  # by column, those taken as missing
    notes: list[str]


def with_numbers(
    rows: DataFrame, source: Source, trained: dict[str, Any], reread: Callable[[StructType], DataFrame]
) -> Retyped:
    """``reread`` opens the same files with other types, and null for a value that does not fit its type."""
    table, found = Table(rows), Retyped(rows, {}, [])
    folders = "".join(rows.inputFiles()[:1])
    texts = [f for f in table.columns if f.own.family == "text" and f"/{f.name}=" not in folders]
    query = [_census(field, declared_tokens(field.name, source.missing, trained)) for field in texts]
    censuses = table.df.selectExpr(*query).first() if query else None
    mostly = {f: c for f, c in zip(texts, censuses or [], strict=True) if c.numbers > c.strays}
    numbers = {}
    for field in _unquoted(table, list(mostly), reread) if mostly else []:
        census = mostly[field]
        if not census.strays:
            numbers[field] = f"CAST(IF({field.sql} RLIKE {_NUMBER}, {field.sql}, NULL) AS {_type(census)})"
            found.tokens.update({field.name: sorted(census.tokens)} if census.tokens else {})
        elif census.strays <= max(1, STRAY_SHARE * (census.numbers + census.strays)):
            raise DataError(
                f"'{source.name}', column '{field.name}': {census.stray!r:.80} is not a number, as the "
                "column's other values are. Repair it, declare it with --missing, or give 'source.schema'."
            )
        else:
            found.notes.append(
                f"Column '{field.name}' was read as text: {census.stray!r:.80} is not a number."
            )
    return found._replace(rows=_retyped(table, numbers)) if numbers else found


def _census(field: Field, declared: Sequence[object]) -> str:
    value, tokens = field.sql, sorted(TOKENS | {str(token).strip().lower() for token in declared})
    number = f"{value} RLIKE {_NUMBER}"
    token = f"array_contains({array(map(text, tokens))}, lower(trim({value})))"
    stray = f"IF({number} OR {token}, NULL, {value})"
    return f"""struct(
        count_if({number}) AS numbers,
        count_if({number} AND try_cast({value} AS BIGINT) IS NOT NULL) AS longs,
        count_if({value} RLIKE {_WHOLE}) AS whole,
        collect_set(IF(NOT {number} AND {token}, {value}, NULL)) AS tokens,
        count({stray}) AS strays,
        min({stray}) AS stray)"""


def _type(census: Row) -> str:
    """The type that Spark would have inferred."""
    if census.longs == census.numbers:
        return "BIGINT"
    return "DECIMAL(38, 0)" if census.whole == census.numbers else "DOUBLE"


def _unquoted(table: Table, fields: list[Field], reread: Callable[[StructType], DataFrame]) -> list[Field]:
    """The columns in which some number has no quotes. Where all have, as zip codes do, text was meant."""
    typed = Table(reread(_retyped(table, dict.fromkeys(fields, "CAST(NULL AS DOUBLE)")).schema))
    counts = typed.df.selectExpr(*(f"count({typed.column(field.name).observed})" for field in fields))
    return [field for field, count in zip(fields, counts.collect()[0], strict=True) if count]


def _retyped(table: Table, values: dict[Field, str]) -> DataFrame:
    return project(table, values, retyped={field: {} for field in values})
