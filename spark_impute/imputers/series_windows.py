"""Finds, for every row of a series, the nearest observed value before it or after it.

All windows share one partitioning, so the rows are shuffled once, and all run from the start of their
partition, so they take linear time. They carry plain values, since Spark would copy a struct at every row.

A long series without groups is cut into ranges of its order column, and each range receives the last value of
the ranges before it through a small broadcast table.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_impute.core.sql import array, literal
from spark_impute.core.table import Table

#: A series of about this many cells or fewer ends sooner in one partition.
SHORT_CELLS = 10_000_000
_SAMPLE_ROWS = 2_048
_RANGES = 256


class Source(NamedTuple):
    """SQL for a column's values, null where there is none to give."""

    value: str
    sortable: bool = True


class Series:
    """The rows of a table, partitioned so that windows can run along `at`, SQL of type `storage`."""

    def __init__(self, table: Table, at: str, storage: str, groups: Sequence[str]) -> None:
        self.table = table
        self.at, *keys = table.attach(at, *groups)
        self.ranges = None if groups else _cut(table, self.at, storage)
        # Spark warns of a window with no partitioning, which is harmless for a short series.
        self.keys = keys or [self.ranges or table.attach(f"{self.at} IS NULL")[0]]
        self.rows = table.df  # without the shuffle, for summaries of the ranges
        table.df = table.df.repartition(*self.keys)

    def count_steps(self) -> str:
        """Attaches the rank of each row's order among the distinct ones of its series."""
        (step,) = self.table.attach(f"dense_rank() OVER ({_window(self.keys, [self.at], True)})")
        if self.ranges:
            (before,) = self._join_earlier(self.rows, [f"count(DISTINCT {self.at})"], "sum({})", True)
            (step,) = self.table.attach(f"{step} + coalesce({before}, 0)")
        self.rows = self.table.df
        return step

    def nearest(self, sources: Sequence[Source], marks: Sequence[str], forward: bool) -> list[list[str]]:
        """For each source, its last value or its next, followed by the `marks` of the row that has it.

        Rows of equal order are sorted by their values, so that the result is repeatable.
        """
        order = [self.at, *(s.value if s.sortable else f"CAST({s.value} AS STRING)" for s in sources)]
        values = [f"IF({self.at} IS NULL, NULL, {source.value})" for source in sources]
        parts = [sql for value in values for sql in (value, *(_beside(value, mark) for mark in marks))]
        # The window asks for no more than this order, so Spark does not sort again.
        self.table.df = self.table.df.sortWithinPartitions(*self.keys, *_directed(order, forward))
        frame = f"{_window(self.keys, [self.at], forward)} RANGE UNBOUNDED PRECEDING"
        found = self.table.attach(*(f"last({sql}, true) OVER ({frame})" for sql in parts))
        if self.ranges:
            place = self.table.temp()
            ends = self._at_ends(values, forward).selectExpr(
                "*", f"row_number() OVER ({_window(self.keys, order, forward)}) AS {place}"
            )
            lasts = [f"max_by({sql}, {_beside(sql, place)})" for sql in parts]
            earlier = self._join_earlier(ends, lasts, "last({}, true)", forward)
            found = [f"coalesce({own}, {other})" for own, other in zip(found, earlier, strict=True)]
        return [found[start : start + 1 + len(marks)] for start in range(0, len(found), 1 + len(marks))]

    def _at_ends(self, values: Sequence[str], forward: bool) -> DataFrame:
        """The few rows at the orders where a range ends, or has its last value of some column."""
        end, last = self.table.temp(), "max" if forward else "min"
        orders = array(f"{last}({_beside(value, self.at)})" for value in [self.at, *values])
        ends = self.rows.groupBy(*self.keys).agg(F.expr(orders).alias(end))
        ends = ends.selectExpr(f"explode({end}) AS {end}")
        return self.rows.join(F.broadcast(ends), F.expr(f"{self.at} = {end}"), "left_semi")

    def _join_earlier(
        self, rows: DataFrame, aggregates: Sequence[str], combine: str, forward: bool
    ) -> list[str]:
        """Attaches each aggregate of `rows` over the earlier ranges, whose results `combine` joins."""
        key, names = self.table.temp(), [self.table.temp() for _ in aggregates]
        summaries = [F.expr(sql).alias(name) for sql, name in zip(aggregates, names, strict=True)]
        frame = (
            f"{_window([f'{key} IS NULL'], [key], forward)} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
        )
        small = rows.groupBy(F.col(self.keys[0]).alias(key)).agg(*summaries)
        small = small.selectExpr(key, *(f"{combine.format(name)} OVER ({frame}) AS {name}" for name in names))
        self.table.df = self.table.df.join(F.broadcast(small), F.expr(f"{self.ranges} = {key}"), "left")
        return names


def _beside(value: str, mark: str) -> str:
    """`mark`, in the rows that have `value`."""
    return f"IF({value} IS NULL, NULL, {mark})"


def _window(keys: Sequence[str], order: Sequence[str], forward: bool) -> str:
    """Rows with no order come first either way, so that nothing reaches them."""
    terms = ", ".join(f"{sql} {'ASC' if forward else 'DESC'} NULLS FIRST" for sql in order)
    return f"PARTITION BY {', '.join(keys)} ORDER BY {terms}"


def _directed(order: Sequence[str], forward: bool) -> list[Column]:
    """The order of `_window`, for a sort."""
    return [(F.asc_nulls_first if forward else F.desc_nulls_first)(F.expr(sql)) for sql in order]


def _cut(table: Table, at: str, storage: str) -> str | None:
    """Attaches each row's range, found by bisection. Any ascending cuts are right; a sample balances them."""
    rows = table.df.where(f"{at} IS NOT NULL").selectExpr(f"{at} AS at", "rand(0) AS share")
    sample = rows.orderBy("share").limit(_SAMPLE_ROWS).collect()
    if not sample or len(sample) * len(table.names) <= SHORT_CELLS * sample[-1].share:
        return None
    values = sorted(row.at for row in sample)
    cuts = array(literal(values[len(values) * n // _RANGES], storage) for n in range(1, _RANGES))
    cuts, index = table.attach(cuts, f"IF({at} IS NULL, NULL, 0)")
    for width in (_RANGES >> level for level in range(1, _RANGES.bit_length())):
        (index,) = table.attach(f"{index} + IF({at} >= get({cuts}, {index} + {width - 1}), {width}, 0)")
    return index
