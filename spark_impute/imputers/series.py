"""Fills a gap from the values before and after it in its own series.

Only `forward` is safe for forecasting: the other methods read the future.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self, Unpack

from pyspark import keyword_only
from pyspark.ml import Transformer
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from spark_impute.core import params as p
from spark_impute.core.apply import Added, filled, project
from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.params import NamedParam
from spark_impute.core.persistence import Persistent
from spark_impute.core.shared_params import ImputerArgs, ImputerParams
from spark_impute.core.sql import quote
from spark_impute.core.table import Table
from spark_impute.core.types import Codec
from spark_impute.imputers.series_windows import Series, Source

#: Stands for an array, map, vector, variant or whole struct: a value that is copied and never looked into.
_OPAQUE = Codec("opaque", "binary", "binary", "{}", "{}", bytes)


class SeriesImputer(ImputerParams, Persistent, Transformer):
    """Carries values forward or backward, or interpolates, along `orderCol` within each group.

    It learns nothing, so it is a Transformer. A gap with no value on a side that the method needs stays.
    """

    method = NamedParam(
        "forward: the last value; backward: the next; linear: between both, by the spacing of orderCol.",
        p.one_of("forward", "backward", "linear"),
    )
    orderCol = NamedParam("The column that orders a series, such as a time.", p.string)
    groupCols = NamedParam(
        "Columns that tell one series from another. Default: the table is one series.", p.names
    )
    maxGap = NamedParam(
        "The most steps that a value is carried, or the longest gap to interpolate.", p.integer(1)
    )

    @keyword_only
    def __init__(
        self,
        *,
        method: str = "forward",
        orderCol: str | None = None,
        groupCols: Sequence[str] | None = None,
        maxGap: int | None = None,
        **shared: Unpack[ImputerArgs],
    ) -> None:
        super().__init__()
        self._configure()

    def _role_cols(self) -> dict[str, list[str]]:
        order = self.getOrderCol()
        return super()._role_cols() | {
            "orderCol": [order] if order else [],
            "groupCols": list(self.getGroupCols() or []),
        }

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if dataset.isStreaming:
            raise ImputeError(
                "SeriesImputer needs a row's neighbours, so it cannot run on a stream. Use foreachBatch."
            )
        table = Table(dataset, self._sentinels())
        for name in self.getCategoricalCols() or []:
            table.update(table.column(name, "categoricalCols"), categorical=True)
        order = self._order(table)
        groups = [table.column(name, "groupCols").sql for name in self.getGroupCols() or []]
        targets = self._targets(table)
        outputs = dict(zip(targets, self._outputs() or [field.name for field in targets], strict=True))
        fills = self._fills(table, targets, order, groups) if targets else []
        values = {field: filled(field, fill) for field, fill in zip(targets, fills, strict=True)}
        in_place = {field: sql for field, sql in values.items() if table.match(outputs[field], [field.name])}
        added = [Added(outputs[f], sql, f.metadata) for f, sql in values.items() if f not in in_place]
        flags = [Added(f"{field.name}_missing", field.missing) for field in targets if self.getAddIndicator()]
        return project(table, in_place, added + flags)

    def _order(self, table: Table) -> Field:
        name = self.getOrderCol()
        if not name:
            raise ImputeError(
                "SeriesImputer needs orderCol, as a DataFrame's rows have no order. Name a time or a counter."
            )
        order = table.column(name, "orderCol")
        if self.getMethod() == "linear" and not order.codec.continuous:
            raise ImputeError(
                f"method='linear' needs the spacing of orderCol, but {name!r} is {order.codec.name}. Cast "
                "it to a number, a date or a timestamp."
            )
        # A sentinel meant for all columns, such as 0, must not take a row out of its series.
        return order if isinstance(self._sentinels(), Mapping) else replace(order, sentinels=())

    def _targets(self, table: Table) -> list[Field]:
        roles = {table.find(name): role for role, names in self._role_cols().items() for name in names}
        opaque, names, linear = _opaque_fields(table), self._inputs(), self.getMethod() == "linear"
        if names is None:
            label = None if self.getImputeLabel() else table.find(self.getLabelCol())
            fields = [
                *(f for f in table.columns if not isinstance(f.data_type, T.NullType)),
                *(f for f in opaque.values() if not isinstance(f.data_type, T.StructType)),
            ]
            return [f for f in fields if f not in roles and f is not label and not (linear and f.categorical)]
        targets = [
            opaque.get(table.match(name, opaque) or "") or table.column(name, "inputCols") for name in names
        ]
        for field in targets:
            if field in roles:
                raise ImputeError(
                    f"Column {field.name!r} is in both inputCols and {roles[field]}; remove one."
                )
            if linear and field.categorical:
                raise ImputeError(
                    f"Column {field.name!r} is not a quantity, so 'linear' cannot fill it. Use 'forward'."
                )
            if targets.count(field) > 1 or (
                len(field.path) > 1 and any(f.path == field.path[:1] for f in targets)
            ):
                raise ImputeError(
                    f"inputCols names {field.name!r} in two ways: {names}. Give each column once."
                )
        return targets

    def _fills(self, table: Table, targets: list[Field], order: Field, groups: list[str]) -> list[str]:
        method, limit, storage = self.getMethod(), self.getMaxGap(), order.codec.storage
        series = Series(table, order.encode(order.observed), storage, groups)
        step = [] if limit is None else [series.count_steps()]  # the last mark of each value found
        if method == "linear":
            sources = [Source(field.encode(field.observed)) for field in targets]
            sides = (series.nearest(sources, [series.at, *step], forward) for forward in (True, False))
            pairs = list(zip(*sides, strict=True))
            fills = [_between(f, a, b, series.at, storage) for f, (a, b) in zip(targets, pairs, strict=True)]
            gaps = [f"{after[-1]} - {before[-1]} - 1" for before, after in pairs]
        else:
            sources = [Source(f"IF({f.missing}, NULL, {f.sql})", f.own is not _OPAQUE) for f in targets]
            found = series.nearest(sources, step, method == "forward")
            fills = [value for value, *_ in found]
            gaps = [f"abs({own} - {anchor[-1]})" for anchor in found for own in step]
        if limit is None:
            return fills
        return [f"IF({gap} <= {limit}, {fill}, NULL)" for fill, gap in zip(fills, gaps, strict=True)]

    def getMethod(self) -> str:
        return self.getOrDefault(self.method)

    def setMethod(self, value: str) -> Self:
        return self._set(method=value)

    def getOrderCol(self) -> str | None:
        return self._get(self.orderCol)

    def setOrderCol(self, value: str | None) -> Self:
        return self._set(orderCol=value)

    def getGroupCols(self) -> Sequence[str] | None:
        return self._get(self.groupCols)

    def setGroupCols(self, value: Sequence[str] | None) -> Self:
        return self._set(groupCols=value)

    def getMaxGap(self) -> int | None:
        return self._get(self.maxGap)

    def setMaxGap(self, value: int | None) -> Self:
        return self._set(maxGap=value)


def _opaque_fields(table: Table) -> dict[str, Field]:
    """The top-level columns that are not scalars."""
    return {
        top.name: Field(
            top.name, (alias,), quote(alias), top.dataType, top.metadata, _OPAQUE, _OPAQUE, (), True
        )
        for top, alias in zip(table.schema.fields, table.aliases, strict=True)
        if top.name in table.unusable and table.names.count(top.name) == 1
    }


def _difference(end: str, start: str, storage: str) -> str:
    """As a double. Longs are subtracted exactly, or nanoseconds since 1970 would lose their spacing."""
    exact = "DECIMAL(20, 0)" if storage == "bigint" else "DOUBLE"
    return f"CAST(CAST({end} AS {exact}) - CAST({start} AS {exact}) AS DOUBLE)"


def _between(field: Field, before: list[str], after: list[str], at: str, order_storage: str) -> str:
    """The point on the line between two (value, order), in the column's type and never outside the two."""
    (low, start, *_), (high, end, *_), storage = before, after, field.codec.storage
    run = _difference(end, start, order_storage)
    share = f"({_difference(at, start, order_storage)} / {run})"
    if storage == "bigint":
        rise = f"CAST({_difference(high, low, storage)} * {share} AS DECIMAL(24, 3))"
        point = f"CAST({low} AS DECIMAL(20, 0)) + {rise}"
    else:
        point = f"CAST({low} AS DOUBLE) * (1 - {share}) + CAST({high} AS DOUBLE) * {share}"
    point = f"try_cast({f'round({point})' if field.codec.scale == 0 else point} AS {storage})"
    within = f"least(greatest({point}, least({low}, {high})), greatest({low}, {high}))"
    return field.decode(f"CASE WHEN {run} > 0 THEN {within} WHEN {run} <= 0 THEN {low} END")
