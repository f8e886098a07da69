"""Each kind of rule at work: checked against the training data once, then turned into a lazy fill."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyspark.errors import PySparkException
from pyspark.ml import Transformer
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_impute.core.apply import look_up
from spark_impute.core.base import BaseImputerModel
from spark_impute.core.delegation import on_own_names
from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.shared_params import ColumnParams
from spark_impute.core.sql import Sql, quote
from spark_impute.core.stages import in_order, listed, setting
from spark_impute.core.table import Table
from spark_impute.core.training import Training
from spark_impute.core.types import codec_of
from spark_impute.imputers.rules import Expr, Function, Lookup

#: A rule as it is saved: plain data, with its `kind`.
Plan = dict[str, Any]
_CHANGE_ROWS = ("DropMissingModel", "MultipleImputerModel")


def plan_rule(training: Training, field: Field, rule: Any) -> Plan:
    """The plan for a constant, `Expr`, `Lookup`, `Function` or fitted Spark model."""
    table = training.table
    if isinstance(rule, Lookup):
        keys = [table.column(name, "a Lookup's keyCols") for name in rule.keyCols]
        training.require(keys)
        default = None if rule.default is None else field.store(rule.default, "Lookup's default")
        return {
            "kind": "lookup",
            "keys": [k.name for k in keys],
            "rows": rule._stored(keys, field),
            "default": default,
        }
    if isinstance(rule, Function):
        apart = {
            table.match(name or "", table.names)
            for name in (training.params.getLabelCol(), training.params.getWeightCol())
        }
        names = rule.inputCols or [
            name for name in table.names if name not in apart and table.names.count(name) == 1
        ]
        return {"kind": "function", "rule": rule, "columns": names}
    if isinstance(rule, Expr):
        return {"kind": "expr", "rule": rule}
    if isinstance(rule, Transformer):
        _check_keeps_rows(field, rule)
        return {"kind": "model", "rule": rule}
    return {"kind": "constant", "value": field.store(rule, "rules")}


def _check_keeps_rows(field: Field, model: Transformer) -> None:
    for stage in in_order(model):
        name = type(stage).__name__
        if setting(stage, "handleInvalid") == "skip" or name in _CHANGE_ROWS:
            remedy = "Remove it." if name in _CHANGE_ROWS else "Set its handleInvalid to 'keep'."
            raise ImputeError(f"In the rule for {field.name!r}, {name} would add or drop rows. {remedy}")
        if (
            isinstance(stage, ColumnParams)
            and not isinstance(stage, BaseImputerModel)
            and not stage._inputs()
        ):
            raise ImputeError(f"In the rule for {field.name!r}, {name} names no columns. Set its inputCols.")


def computed_fills(table: Table, plans: dict[Field, Plan], types: dict[str, T.DataType]) -> dict[str, Any]:
    """The fills of these plans. All that read the row in SQL or Python share one projection."""
    fills: dict[str, Any] = {}
    by_row = {field: plan for field, plan in plans.items() if plan["kind"] in ("expr", "function")}

    def read_rows(frame: DataFrame) -> tuple[DataFrame, Sequence[Column]]:
        return frame, [
            _from_row(table, frame, field, plan, types[field.name]) for field, plan in by_row.items()
        ]

    for field, name in zip(by_row, on_own_names(table, read_rows) if by_row else [], strict=True):
        fills[field.name] = Sql(field.own.conform(name))
    for field, plan in plans.items():
        if plan["kind"] == "constant":
            fills[field.name] = field.constant(plan["value"])
        elif plan["kind"] == "lookup":
            fills[field.name] = _looked_up(table, field, plan)
        elif plan["kind"] == "model":
            fills[field.name] = _predicted(table, field, plan["rule"])
    return fills


def _from_row(table: Table, frame: DataFrame, field: Field, plan: Plan, trained: T.DataType) -> Column:
    if plan["kind"] == "expr":
        return _checked(frame, field, plan["rule"].sql, repr(plan["rule"]))
    row = F.struct(*(_own_column(table, name).alias(name) for name in plan["columns"]))
    own = _own_column(table, field.name)
    return plan["rule"]._call(field, trained, F.when(own.isNull(), row))


def _own_column(table: Table, name: str) -> Column:
    """A column of any type, or a struct's field, in the frame that has the user's names."""
    top = table.match(name, table.names)
    if top is not None:
        return F.col(quote(top))
    field = table.column(name, "a Function's inputCols")
    if field.vector:
        raise ImputeError(f"A Function cannot work on {name!r}, a position in a Vector. Use another rule.")
    return F.col(".".join(map(quote, [table.names[table.aliases.index(field.path[0])], *field.path[1:]])))


def _checked(frame: DataFrame, field: Field, value: Column | str, what: str) -> Column:
    """`value`, if it is one value per row of a kind that the column can hold."""
    try:
        # Inside another expression, a generator such as explode is refused, and so cannot add rows.
        value = F.coalesce(F.expr(value) if isinstance(value, str) else value)
        given = frame.select(F.col(quote(frame.columns[-1])), value).schema[1].dataType
    except PySparkException as error:
        cause = str(error).partition("\n")[0][:400]
        raise ImputeError(
            f"The rule {what} for column {field.name!r} does not fit the data: {cause}"
        ) from error
    if isinstance(given, T.NullType):
        return value.cast(field.own.name)
    codec = codec_of(given) if isinstance(given, T.AtomicType) else None
    if codec is None or codec.family != field.own.family:
        raise ImputeError(
            f"The rule {what} gives {given.simpleString()[:60]}, but column {field.name!r} is "
            f"{field.own.name}. Cast an expression, or end a classifier's pipeline with IndexToString."
        )
    return value


def _looked_up(table: Table, field: Field, plan: Plan) -> Sql:
    keys = []
    for key in (table.column(name, "a Lookup's keyCols") for name in plan["keys"]):
        if key.own.family == "text":  # compared exactly: under a collation, two entries could match one row
            plain = codec_of(T.StringType())
            assert plain is not None
            keys.append(replace(key, sql=key.stored, own=plain, codec=plain))
        else:
            keys.append(replace(key, sql=f"IF({key.missing}, NULL, {key.sql})"))
    default = field.constant(plan["default"])
    if not len(plan["rows"]):
        return default
    (value,) = look_up(table, plan["rows"], [each.codec.storage for each in (*keys, field)], keys)
    return Sql(f"coalesce({field.decode(value)}, {default})")


def _predicted(table: Table, field: Field, model: Transformer) -> Sql:
    stages = in_order(model)

    def predict(frame: DataFrame) -> tuple[DataFrame, Sequence[Column]]:
        frame = frame.drop(*_made_by(stages))
        try:
            result = model.transform(frame)
            new = [name for name in result.columns if name not in set(frame.columns)]
        except PySparkException as error:
            raise ImputeError(
                f"The model for column {field.name!r} does not fit the data: {error}"
            ) from error
        pairs = dict(zip(listed(stages[-1], "inputCol"), listed(stages[-1], "outputCol"), strict=False))
        output = setting(stages[-1], "predictionCol") or pairs.get(field.name) or next(reversed(new), None)
        value = F.col(quote(output)) if output else _own_column(table, field.name)
        if field.own.family == "boolean" and setting(stages[-1], "predictionCol"):
            value = value.cast("boolean")
        return result, [_checked(result, field, value, type(model).__name__)]

    (name,) = on_own_names(table, predict)
    return Sql(field.own.conform(name))


def _made_by(stages: Sequence[Any]) -> list[str]:
    """The columns that these stages add, and which they would refuse to overwrite."""
    read: set[str] = set()
    made = []
    for stage in stages:
        read.update(listed(stage, "inputCol"), listed(stage, "featuresCol"))
        for name in ("outputCol", "predictionCol", "rawPredictionCol", "probabilityCol"):
            made += [column for column in listed(stage, name) if column not in read]
    return made
