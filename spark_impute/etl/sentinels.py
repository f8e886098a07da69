"""Turns the values that a source declares missing into null, in tables that have types of their own."""

from decimal import Decimal, InvalidOperation
from typing import Any

from pyspark.sql import DataFrame

from spark_impute.core.apply import project
from spark_impute.core.table import Table
from spark_impute.etl.config import EVERY_COLUMN, by_column, values_for
from spark_impute.etl.errors import require_columns


def without_sentinels(
    df: DataFrame, missing: Any, trained: dict[str, dict[str, Any]]
) -> tuple[DataFrame, dict[str, list[str]]]:
    """``df`` with null for the tokens declared in ``missing`` or in training, and those tokens by column."""
    if not missing and not any(learned.get("missing") for learned in trained.values()):
        return df, {}
    names = [field.name for field in Table(df).columns]
    require_columns(by_column(missing).keys() - {EVERY_COLUMN}, names, "source.missing")
    tokens = {name: declared_tokens(name, missing, trained) for name in names}
    values = {name: [value for token in tokens[name] for value in _meanings(token)] for name in names}
    table = Table(df, values, strict=False)
    nulled = {field: f"IF({field.missing}, NULL, {field.sql})" for field in table.columns if field.sentinels}
    return project(table, nulled), {field.name: sorted(set(map(str, tokens[field.name]))) for field in nulled}


def declared_tokens(name: str, missing: Any, trained: dict[str, dict[str, Any]]) -> list[Any]:
    """What means missing in a column, by this run's settings or by its model's."""
    return [*values_for(missing, name), *trained.get(name, {}).get("missing", [])]


def _meanings(token: Any) -> list[Any]:
    """A token has no type: -999 is missing both among numbers and among text."""
    try:
        return [str(token), Decimal(str(token))]
    except InvalidOperation:
        return [token]
