"""For the stages that find gaps without filling them, and so take columns of any type."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame

from spark_impute.core.apply import project
from spark_impute.core.sql import NAN, array, quote
from spark_impute.core.summarise import summarise
from spark_impute.core.table import Table
from spark_impute.core.training import EMPTY, NARROW
from spark_impute.core.vectors import is_vector, values_of
from spark_impute.kernels.columns import Need, fold_columns, merge_columns


class Gap(NamedTuple):
    name: str
    path: tuple[str, ...]  # in `Table.df`
    test: str  # SQL that is true at a gap


def gaps_of(table: Table, names: Sequence[str] | None, setting: str = "inputCols") -> list[Gap]:
    """The named columns, or all. A nested one is a gap where it is null; a Vector, also where it has NaN."""
    scalars = {field: Gap(field.name, field.path, field.missing) for field in table.columns}
    wholes = [
        Gap(top.name, (alias,), _vector_test(table, alias) if is_vector(top) else f"({quote(alias)} IS NULL)")
        for top, alias in zip(table.schema.fields, table.aliases, strict=True)
    ]
    if names is None:
        covered = {field.path[0] for field in scalars}
        place = {alias: index for index, alias in enumerate(table.aliases)}
        found = [*scalars.values(), *(gap for gap in wholes if gap.path[0] not in covered)]
        return sorted(found, key=lambda gap: place[gap.path[0]])
    by_name = {gap.name: gap for gap in wholes if table.names.count(gap.name) == 1}
    found = []
    for name in names:
        whole = None if table.find(name) else table.match(name, by_name)
        found.append(by_name[whole] if whole is not None else scalars[table.column(name, setting)])
    return list(dict.fromkeys(found))


def _vector_test(table: Table, alias: str) -> str:
    (values,) = table.attach(values_of(alias))
    return f"coalesce(array_contains({values}, {NAN}), true)"


def count_in_row(gaps: Sequence[Gap]) -> str:
    """SQL for a row's number of gaps. Spark takes seconds to analyse a long sum, and none for an array."""
    if len(gaps) <= NARROW:
        return " + ".join(f"CAST({gap.test} AS INT)" for gap in gaps) or "0"
    return f"size(array_remove({array(gap.test for gap in gaps)}, false))"


def shares_of(table: Table, gaps: Sequence[Gap]) -> list[float]:
    """The share of the rows in which each column has a gap, or 0 if there is no row."""
    if len(gaps) <= NARROW:
        query = [f"coalesce(avg(CAST({gap.test} AS INT)), 0D)" for gap in gaps]
        return list(table.df.selectExpr(*query).collect()[0])
    columns, needs = [(f"IF({gap.test}, NULL, 0D)", "double") for gap in gaps], [Need()] * len(gaps)
    found = summarise(table.df, columns, fold_columns, merge_columns, needs) or [EMPTY] * len(gaps)
    return [each["gaps"] / max(each["gaps"] + each["rows"], 1) for each in found]


def rows_where(table: Table, condition: str) -> DataFrame:
    """The rows that meet a condition, with the columns under their own names."""
    table.df = table.df.where(condition)
    return project(table, {})
