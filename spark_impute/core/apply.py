"""Applying: compute fills lazily, then merge them into the missing cells in one projection."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.sql import NAN, Sql, array, quote
from spark_impute.core.table import Table, select
from spark_impute.core.transfer import from_arrow
from spark_impute.core.vectors import close
from spark_impute.kernels.plain import pack
from spark_impute.kernels.serving import Fill, Outputs, server


class Added(NamedTuple):
    """A new column: at the end or, with `before`, just ahead of that column."""

    name: str
    sql: str | Column
    metadata: Mapping[str, Any] = {}
    before: Field | None = None


def as_sql(table: Table, fills: Mapping[str, Any]) -> dict[str, str]:
    """Fills as SQL of each column's type. A fill is `Sql` of that type already, a `Column`, or a constant."""
    computed = {name: fill for name, fill in fills.items() if isinstance(fill, Column)}
    helpers = dict(zip(computed, table.attach(*computed.values()), strict=True))
    result: dict[str, str] = {}
    for name, fill in fills.items():
        field = table.column(name)
        if name in helpers:
            result[field.name] = field.own.conform(helpers[name])
        elif isinstance(fill, Sql):
            result[field.name] = fill
        elif fill is not None and fill == fill:
            number = field.codec.quantity(fill) if field.codec.family == "number" else None
            stored = field.store(fill, "The imputer") if number is None else field.codec.nearest(number)
            result[field.name] = field.constant(stored)
    return result


def filled(field: Field, fill: str) -> str:
    """The column with `fill` in its missing cells. Its type and nullability stay as they are."""
    return f"IF({field.missing}, coalesce({fill}, {field.sql}), {field.sql})"


def copied(table: Table, name: str, values: Mapping[Field, str]) -> Added:
    """A new column made of one column's new value, or of those of a vector's positions."""
    field = next(iter(values))
    if field.vector is None or len(values) < table.vectors[field.vector].size:
        return Added(name, values[field], field.metadata)
    return Added(name, close(table.vectors[field.vector], values), table.vectors[field.vector].metadata)


def compute(table: Table, fill: Fill, model: Any, inputs: Sequence[str], outputs: Outputs) -> list[str]:
    """Runs a kernel over doubles, as one deterministic UDF, which keeps pushdown. Returns its outputs."""
    arrow = hasattr(F, "arrow_udf")  # Spark 4.1 and later
    function = server(fill, pack((model, outputs)), len(inputs), arrow)
    udf = getattr(F, "arrow_udf" if arrow else "pandas_udf")(function, T.ArrayType(T.DoubleType()))
    row = F.expr(array(inputs if arrow else (f"coalesce({sql}, {NAN})" for sql in inputs)))
    # Bare, the call would be copied into every column that uses it, which makes planning quadratic.
    (name,) = table.attach(F.coalesce(udf(row), F.expr("CAST(array() AS ARRAY<DOUBLE>)")))
    return [f"get({name}, {index})" for index in range(len(outputs["columns"]))]


def look_up(table: Table, rows: pa.Table, storages: Sequence[str], keys: Sequence[Field]) -> list[str]:
    """Joins a table of distinct keys, then values, all in storage form, without a shuffle.

    Returns the values. A null key matches a null key.
    """
    names = [table.temp() for _ in storages]
    schema = ", ".join(f"{name} {storage}" for name, storage in zip(names, storages, strict=True))
    small = from_arrow(table.df.sparkSession, rows.rename_columns(names), schema)
    tests = []
    for key, name in zip(keys, names, strict=False):
        stored = key.codec.decode(name) if key.codec.family == "number" else key.decode(name)
        if key.own.collated:  # Spark hashes collated text only in an equality of two plain columns
            (left,), right = table.attach(f"coalesce({key.sql}, '')"), table.temp()
            small = small.selectExpr("*", f"coalesce({stored}, '') AS {right}")
            tests.append(f"{left} = {right} AND ({key.sql} IS NULL) = ({name} IS NULL)")
        else:
            tests.append(f"{key.sql} <=> {stored}")
    table.df = table.df.join(F.broadcast(small), F.expr(" AND ".join(tests)), "left")
    return names[len(keys) :]


def project(
    table: Table,
    changed: Mapping[Field, str],
    added: Sequence[Added] = (),
    retyped: Mapping[Field, Mapping[str, Any]] | None = None,
) -> DataFrame:
    """The table's own columns, some `changed` to new SQL, and the `added` ones.

    Helper columns are left behind. A changed column keeps its metadata, unless `retyped` gives it another.
    """
    _refuse_clashes(table, [column.name for column in added])
    by_top: dict[str, dict[tuple[str, ...], str]] = {}
    for field, sql in changed.items():
        by_top.setdefault(field.path[0], {})[field.path[1:]] = sql
    vectors = {
        vector.alias: close(vector, {field: sql for field, sql in changed.items() if field.vector == name})
        for name, vector in table.vectors.items()
        if vector.alias in by_top
    }
    metadata = {field.path: own for field, own in (retyped or {}).items()}
    ahead: dict[str | None, list[str | Column]] = {}
    for column in added:
        place = column.before.path[0] if column.before else None
        ahead.setdefault(place, []).append(_named(column.sql, column.name, column.metadata))
    items: list[str | Column] = []
    for top, alias in zip(table.schema.fields, table.aliases, strict=True):
        items += ahead.get(alias, [])
        changes = by_top.get(alias)
        if changes is None:
            items.append(quote(alias) if alias == top.name else _named(quote(alias), top.name, top.metadata))
        elif alias in vectors:
            items.append(_named(vectors[alias], top.name, top.metadata))
        elif () in changes:
            items.append(_named(changes[()], top.name, metadata.get((alias,), top.metadata)))
        else:
            struct = _with_fields(alias, top.dataType, changes, any(path[0] == alias for path in metadata))
            items.append(struct.alias(top.name, metadata=top.metadata))
    items += ahead.get(None, [])
    return select(table.df, items)


def retype(table: Table, values: Mapping[Field, str]) -> DataFrame:
    """The table with some columns replaced by SQL of another type, and so without their metadata."""
    return project(table, values, retyped={field: {} for field in values})


def _named(sql: str | Column, name: str, metadata: Mapping[str, Any]) -> str | Column:
    if metadata or "${" in name or not isinstance(sql, str):
        return (F.expr(sql) if isinstance(sql, str) else sql).alias(name, metadata=dict(metadata))
    return f"{sql} AS {quote(name)}"


def _with_fields(
    alias: str, struct: T.DataType, changes: Mapping[tuple[str, ...], str], retyped: bool
) -> Column:
    """A struct with some fields replaced. A null struct stays null."""
    column = F.expr(quote(alias))
    for path, sql in changes.items():
        column = column.withField(".".join(map(quote, path)), F.expr(sql))
    # `withField` drops a field's metadata, and a cast puts it back.
    return column if retyped else column.cast(_loosened(struct, list(changes)))


def _loosened(struct: T.DataType, paths: Sequence[tuple[str, ...]]) -> T.DataType:
    """The type with the fields along `paths` nullable, as `withField` leaves them."""
    if not isinstance(struct, T.StructType):
        return T.StringType() if isinstance(struct, T.NullType) else struct
    fields = []
    for field in struct.fields:
        below = [path[1:] for path in paths if path[:1] == (field.name,)]
        loose = T.StructField(field.name, _loosened(field.dataType, below), True, field.metadata)
        fields.append(loose if below else field)
    return T.StructType(fields)


def _refuse_clashes(table: Table, new_names: Sequence[str]) -> None:
    taken = {name.lower(): name for name in table.names}
    exact = set(table.names)
    for name in new_names:
        if name in exact or (name.lower() in taken and not table.case_sensitive()):
            raise ImputeError(
                f"The output column {name!r} already exists. Rename or drop {taken[name.lower()]!r}, "
                "or choose other output columns."
            )
        taken[name.lower()] = name
        exact.add(name)
