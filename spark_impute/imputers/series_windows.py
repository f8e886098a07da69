"""Finds, for every row of a series, the nearest observed value before it and after it.

All windows share one partitioning, so the rows are shuffled once, and all run from the start of their
partition, so they take linear time. A series without groups is cut into ranges of its order column, and each
range receives the last value of the ranges before it through a small broadcast table.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_impute.core.sql import array, literal
from spark_impute.core.table import Table

#: A series with fewer rows than the sample runs in one partition.
SAMPLE_ROWS = 8_192
_RANGES = 256


class Source(NamedTuple):
    """SQL for a column's values, null where there is none to give, and the direction in which they travel."""

    value: str
    forward: bool
    sortable: bool = True


class Anchors(NamedTuple):
    """Helper columns: a struct (at, value[, step]) per source, and the row's own step."""

    found: list[str]
    step: str | None


def find_anchors(
    table: Table, sources: Sequence[Source], at: str, storage: str, groups: Sequence[str], count_steps: bool
) -> Anchors:
    """Attaches the anchors. `at` is the order, of type `storage`. Steps number its distinct values."""
    ranges = None if groups else _cut(table, at, storage)
    # Spark warns of a window with no partitioning, which is harmless for a short series.
    keys = list(groups) or [ranges or table.attach(f"{at} IS NULL")[0]]
    whole = table.df
    table.df = table.df.repartition(*map(F.expr, keys))
    partition, step = ", ".join(keys), None
    if count_steps:
        (step,) = table.attach(f"dense_rank() OVER (PARTITION BY {partition} ORDER BY {at})")
        if ranges:
            size = f"count(DISTINCT {at})"
            (before,) = _join_earlier(table, whole, ranges, [(size, "sum({})", True)])
            (step,) = table.attach(f"{step} + coalesce({before}, 0)")
        whole = table.df
    anchors = [_anchor(source, at, step) for source in sources]
    picks = [_pick(source) for source in sources]
    found = table.attach(
        *(
            f"{pick.replace('{}', anchor)} "
            f"OVER ({_window(partition, at, source.forward)} RANGE UNBOUNDED PRECEDING)"
            for source, anchor, pick in zip(sources, anchors, picks, strict=True)
        )
    )
    if ranges:
        parts = [(p.replace("{}", a), p, s.forward) for s, a, p in zip(sources, anchors, picks, strict=True)]
        carried = _join_earlier(table, whole, ranges, parts)
        found = table.attach(
            *(f"coalesce({own}, {other})" for own, other in zip(found, carried, strict=True))
        )
    return Anchors(found, step)


def _window(partition: str, order: str, forward: bool) -> str:
    """Rows with no order come first either way, so that nothing reaches them."""
    return f"PARTITION BY {partition} ORDER BY {order} {'ASC' if forward else 'DESC'} NULLS FIRST"


def _anchor(source: Source, at: str, step: str | None) -> str:
    parts = f"'at', {at}, 'value', {source.value}" + (f", 'step', {step}" if step else "")
    return f"IF({at} IS NULL OR {source.value} IS NULL, NULL, named_struct({parts}))"


def _pick(source: Source) -> str:
    """The aggregate of anchors `{}` that gives the nearest. Among equal orders, values count as ascending."""
    end = "max" if source.forward else "min"
    if source.sortable:
        return f"{end}({{}})"
    return f"{end}_by({{}}, IF({{}} IS NULL, NULL, struct(({{}}).at, CAST(({{}}).value AS STRING))))"


def _cut(table: Table, at: str, storage: str) -> str | None:
    """Attaches each row's range, found by bisection. Any ascending cuts are right; a sample balances them."""
    sample = table.df.selectExpr(f"{at} AS at").dropna().orderBy(F.rand(0)).limit(SAMPLE_ROWS).collect()
    if len(sample) < SAMPLE_ROWS:
        return None
    values = sorted(row[0] for row in sample)
    cuts = array(literal(values[len(values) * n // _RANGES], storage) for n in range(1, _RANGES))
    cuts, index = table.attach(cuts, f"IF({at} IS NULL, NULL, 0)")
    for width in (_RANGES >> level for level in range(1, _RANGES.bit_length())):
        (index,) = table.attach(f"{index} + IF({at} >= get({cuts}, {index} + {width - 1}), {width}, 0)")
    return index


def _join_earlier(
    table: Table, rows: DataFrame, ranges: str, parts: Sequence[tuple[str, str, bool]]
) -> list[str]:
    """Attaches summaries of the ranges that come earlier in a direction.

    A part is an aggregate of `rows`, the one that combines its results `{}`, and whether it runs forward.
    """
    key, names = table.temp(), [table.temp() for _ in parts]
    summaries = [F.expr(aggregate).alias(name) for (aggregate, _, _), name in zip(parts, names, strict=True)]
    earlier = [
        f"{combine.replace('{}', name)} OVER ({_window(f'{key} IS NULL', key, forward)} "
        f"ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS {name}"
        for (_, combine, forward), name in zip(parts, names, strict=True)
    ]
    small = rows.groupBy(F.col(ranges).alias(key)).agg(*summaries).selectExpr(key, *earlier)
    table.df = table.df.join(F.broadcast(small), F.expr(f"{ranges} = {key}"), "left")
    return names
