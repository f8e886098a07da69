"""Applies the stages, and counts gaps and fills while the result is written.

Before each stage, a hidden column notes which cells are missing. A single observation just below the write
then compares, so the counts hold whatever the stages do in between: join, sort, repeat or delete rows.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from threading import Thread
from typing import Any

from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F

from spark_impute.core.apply import Added, project
from spark_impute.core.shared_params import ColumnParams, ImputerParams
from spark_impute.core.sql import array, quote
from spark_impute.core.table import Table
from spark_impute.etl.config import values_for
from spark_impute.etl.counts import ColumnCounts, Counts
from spark_impute.etl.frames import HIDDEN

_OBSERVATION_SECONDS = 10.0
_BITS = 31  # flags are packed into an array of ints: no stage looks into an array, and booleans cost more


class Meter:
    """The result of ``stages`` on ``rows``, and its counts."""

    def __init__(self, rows: DataFrame, stages: Sequence[Any]) -> None:
        self._were_missing: dict[str, list[tuple[str, int]]] = defaultdict(list)  # words and bits
        self._sentinels: dict[str, list[Any]] = defaultdict(list)
        flags = [f"{HIDDEN}gaps{number}" for number in range(len(stages))]
        for stage, name in zip(stages, flags, strict=True):
            rows = stage.transform(self._flagged(rows, stage, name))
        table = Table(rows, self._sentinels, strict=False)
        words = sorted({word for bits in self._were_missing.values() for word, _ in bits})
        self._unpacked = dict(zip(words, table.attach(*words), strict=True))
        self._df = table.df.drop(*flags)
        self._names = [name for name in table.names if name not in flags]
        tests = {field.name: (field.own.name, field.missing) for field in table.columns}
        for top, alias in zip(table.schema, table.aliases, strict=True):
            if table.unusable.get(top.name) and not top.name.startswith(HIDDEN):
                tests[top.name] = (top.dataType.simpleString(), f"{quote(alias)} IS NULL")
        self.types = {name: sql_type for name, (sql_type, _) in tests.items()}
        self._aggregates = ["count(1) AS rows"]
        for i, (name, (_, missing)) in enumerate(tests.items()):
            earlier = (f"({self._unpacked[word]} & {bit}) != 0" for word, bit in self._were_missing[name])
            ever = " OR ".join([*earlier, missing])
            self._aggregates += [
                f"count(IF({ever}, 1, NULL)) gaps{i}",
                f"count(IF({missing}, 1, NULL)) left{i}",
            ]
        self._observation: Observation | None = None
        self._counts: Counts | None = None

    def _flagged(self, rows: DataFrame, stage: Any, flags: str) -> DataFrame:
        """``rows`` with the column ``flags``, which marks the missing cells that ``stage`` is given."""
        sentinels = stage._sentinels() if isinstance(stage, ColumnParams) else None
        inputs = stage._inputs() if isinstance(stage, ColumnParams) else None
        outputs = stage._outputs() if isinstance(stage, ImputerParams) else None
        table = Table(rows, sentinels, strict=False)
        fields = list(filter(None, map(table.find, inputs))) if inputs else table.columns
        renamed = dict(zip(map(table.find, inputs or []), outputs or [], strict=False))
        bits = []
        for i, field in enumerate(fields):
            output, bit = renamed.get(field, field.name), 1 << i % _BITS
            bits.append(f"IF({field.missing}, {bit}, 0)")
            self._were_missing[output].append((f"{flags}[{i // _BITS}]", bit))
            for name in {field.name, output}:
                self._sentinels[name] += values_for(sentinels, field.name)
        words = (" | ".join(bits[start : start + _BITS]) for start in range(0, len(bits), _BITS))
        return project(table, {}, [Added(flags, array(words))])

    def result(self, observe: bool) -> DataFrame:
        """The rows to write. With ``observe``, writing them also counts."""
        df = self._df
        if observe:
            self._observation = Observation()
            df = df.observe(self._observation, *map(F.expr, self._aggregates))
        df = df.drop(*self._unpacked.values())
        return df if df.columns == self._names else df.toDF(*self._names)

    def counts(self) -> Counts:
        """The counts: those that the write observed, or else those of a scan."""
        if self._counts is None:
            found = self._observed() or self._df.selectExpr(*self._aggregates).collect()[0].asDict()
            columns = {
                name: ColumnCounts(sql_type, found[f"gaps{i}"], found[f"left{i}"])
                for i, (name, sql_type) in enumerate(self.types.items())
            }
            self._counts = Counts(found["rows"], columns)
        return self._counts

    def _observed(self) -> dict[str, int]:
        """Nothing, if Spark planned the observation away, as it may when there are no rows.

        Spark 3.5 would then wait for ever.
        """
        found: dict[str, int] = {}

        def fetch(observation: Observation) -> None:
            with suppress(Exception):
                found.update(observation.get)

        if self._observation is not None:
            waiter = Thread(target=fetch, args=(self._observation,), daemon=True)
            waiter.start()
            waiter.join(_OBSERVATION_SECONDS)
        return found
