"""Gives JSON's numbers their type back.

Spark reads a column as text if one value is, such as "n/a", and as integers if none here has a fraction.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, Row
from pyspark.sql.types import DecimalType, IntegralType, StructType

from spark_impute.core.apply import retype
from spark_impute.core.fields import Field
from spark_impute.core.sql import array, text
from spark_impute.core.table import Table
from spark_impute.core.types import parse_type
from spark_impute.etl.config import Source
from spark_impute.etl.delimited.columns import are_strays
from spark_impute.etl.delimited.spellings import TOKENS
from spark_impute.etl.errors import DataError
from spark_impute.etl.frames import needs_only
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
    path = "".join(rows.inputFiles()[:1])
    folders = [name for name in rows.columns if f"/{name}=" in path]
    where = source.where if source.where and folders and needs_only(rows, source.where, folders) else "true"
    rows = rows.filter(where)  # what other folders hold must neither cost a scan nor stop the run
    table, found = Table(rows), Retyped(rows, {}, [])
    texts = [field for field in table.columns if field.own.family == "text" and field.name not in folders]
    query = [_census(field, declared_tokens(field.name, source.missing, trained)) for field in texts]
    censuses = table.df.selectExpr(*query).first() if query else None
    counted = dict(zip(texts, censuses or [], strict=True))
    mostly = [field for field, census in counted.items() if census.numbers > census.strays]
    numeric = _unquoted(table, mostly, lambda schema: reread(schema).filter(where)) if mostly else []
    numeric += [field for field, census in counted.items() if _only_gaps(census, trained.get(field.name, {}))]
    measured = {field for field in table.columns if _had_fractions(trained.get(field.name, {}))}
    numbers = {f: f"CAST({f.sql} AS DOUBLE)" for f in measured if isinstance(f.data_type, IntegralType)}
    for field in numeric:
        census = counted[field]
        if not census.strays:
            kind = "DOUBLE" if field in measured else _type(census)
            numbers[field] = f"CAST(IF({field.sql} RLIKE {_NUMBER}, {field.sql}, NULL) AS {kind})"
            found.tokens.update({field.name: sorted(census.tokens)} if census.tokens else {})
        elif are_strays(census.strays, census.numbers + census.strays):
            raise DataError(
                f"'{source.name}', column '{field.name}': {census.stray!r:.80} is not a number, as the "
                "column's other values are. Repair it, declare it with --missing, or give 'source.schema'."
            )
        else:
            found.notes.append(
                f"Column '{field.name}' was read as text: {census.stray!r:.80} is not a number."
            )
    return found._replace(rows=retype(table, numbers)) if numbers else found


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


def _only_gaps(census: Row, learned: dict[str, Any]) -> bool:
    """Whether a column that held numbers in training holds nothing but missing tokens now."""
    only_tokens = bool(census.tokens) and not (census.numbers or census.strays)
    return only_tokens and learned.get("cell_type") in ("integer", "number")


def _had_fractions(learned: dict[str, Any]) -> bool:
    if learned.get("cell_type") != "number":
        return False
    kind = parse_type(learned["type"])
    return not isinstance(kind, DecimalType) or kind.scale > 0


def _type(census: Row) -> str:
    """The type that Spark would have inferred."""
    if census.longs == census.numbers:
        return "BIGINT"
    return "DECIMAL(38, 0)" if census.whole == census.numbers else "DOUBLE"


def _unquoted(table: Table, fields: list[Field], reread: Callable[[StructType], DataFrame]) -> list[Field]:
    """The columns in which some number has no quotes. Where all have, as zip codes do, text was meant."""
    typed = Table(reread(retype(table, dict.fromkeys(fields, "CAST(NULL AS DOUBLE)")).schema))
    counts = typed.df.selectExpr(*(f"count({typed.column(field.name).observed})" for field in fields))
    return [field for field, count in zip(fields, counts.collect()[0], strict=True) if count]
