"""Deletes rows or columns that have too many gaps.

Unless values are missing completely at random, the rows that remain are a biased sample.
"""

import math
from collections.abc import Sequence
from typing import Self, Unpack

from pyspark import keyword_only
from pyspark.ml import Estimator, Model
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_impute.core import params as p
from spark_impute.core.errors import Event, ImputeError
from spark_impute.core.params import NamedParam
from spark_impute.core.persistence import Persistent
from spark_impute.core.shared_params import ColumnArgs, ColumnParams
from spark_impute.core.sql import quote
from spark_impute.core.table import Table
from spark_impute.imputers.gaps import count_in_row, gaps_of, rows_where, shares_of

Path = tuple[str, ...]


class _DropParams(ColumnParams, Persistent):
    maxRowShare = NamedParam(
        "Drop a row when more than this share of its input columns are gaps. Default: 0, but 1 if "
        "maxColumnShare is set.",
        p.real(0, 1),
    )
    maxColumnShare = NamedParam(
        "Drop a column when more than this share of its training rows are gaps. Default: drop none.",
        p.real(0, 1),
    )
    labelCol = NamedParam("The outcome, which counts only if it is in inputCols. '' means none.", p.string)

    def getMaxRowShare(self) -> float | None:
        return self._get(self.maxRowShare)

    def setMaxRowShare(self, value: float | None) -> Self:
        return self._set(maxRowShare=value)

    def getMaxColumnShare(self) -> float | None:
        return self._get(self.maxColumnShare)

    def setMaxColumnShare(self, value: float | None) -> Self:
        return self._set(maxColumnShare=value)

    def getLabelCol(self) -> str:
        return self.getOrDefault(self.labelCol)

    def setLabelCol(self, value: str) -> Self:
        return self._set(labelCol=value)


class DropMissingModel(_DropParams, Model):
    """Drops the columns chosen at fit, then the rows with too many gaps in the other input columns."""

    @property
    def droppedCols(self) -> list[str]:
        return list(self._fitted("dropped"))

    @property
    def events(self) -> list[Event]:
        """One for each dropped column."""
        return [
            Event(name, "dropped", f"Column {name!r} is dropped: {share:.1%} of its training rows were gaps.")
            for name, share in self._fitted("dropped").items()
        ]

    def _transform(self, dataset: DataFrame) -> DataFrame:
        table = Table(dataset, self._sentinels(), strict=False)
        present = [name for name in self.droppedCols if table.find(name) or table.match(name, table.names)]
        share = self.getMaxRowShare()
        if share is None:
            share = 0.0 if self.getMaxColumnShare() is None else 1.0
        kept = self._fitted("kept")
        if kept and share < 1:
            gaps = gaps_of(table, [n for n in kept if n != self._fitted("label") or table.find(n)], "the fit")
            count = count_in_row(gaps)
            dataset = rows_where(table, f"{count} <= {math.floor(share * len(gaps) + 1e-9)}")
        return _without(table, [gap.path for gap in gaps_of(table, present)]) if present else dataset


def _without(table: Table, paths: Sequence[Path]) -> DataFrame:
    doomed = set(paths)

    def within(path: Path, kind: T.DataType) -> list[Path]:
        """What to drop at or below `path`. A struct that loses all its fields goes too."""
        if path in doomed or not isinstance(kind, T.StructType):
            return [path] * (path in doomed)
        found = [lost for child in kind.fields for lost in within((*path, child.name), child.dataType)]
        return [path] if found and found == [(*path, child.name) for child in kind.fields] else found

    columns = []
    for top, alias in zip(table.schema.fields, table.aliases, strict=True):
        lost, column = within((alias,), top.dataType), F.col(quote(alias))
        if lost != [(alias,)]:
            column = column.dropFields(*(".".join(map(quote, path[1:])) for path in lost)) if lost else column
            columns.append(column.alias(top.name, metadata=top.metadata))
    return table.df.select(*columns)


class DropMissing(_DropParams, Estimator[DropMissingModel]):
    """Learns which columns to drop, so that every later table loses the same ones."""

    @keyword_only
    def __init__(
        self,
        *,
        maxRowShare: float | None = None,
        maxColumnShare: float | None = None,
        labelCol: str = "label",
        **shared: Unpack[ColumnArgs],
    ) -> None:
        super().__init__()
        self._configure()

    def _fit(self, dataset: DataFrame) -> DropMissingModel:
        table, names = Table(dataset, self._sentinels()), self._inputs()
        label = table.match(self.getLabelCol(), table.names)
        if label is None and self.getLabelCol() and self.isSet(self.labelCol):
            label = table.column(self.getLabelCol(), "labelCol").name
        gaps = gaps_of(table, names or [gap.name for gap in gaps_of(table, None) if gap.name != label])
        limit, dropped = self.getMaxColumnShare(), {}
        if limit is not None and gaps:
            if dataset.isStreaming:
                raise ImputeError("maxColumnShare cannot be learned from a stream. Fit on a batch.")
            shares = shares_of(table, gaps)
            dropped = {g.name: share for g, share in zip(gaps, shares, strict=True) if share > limit}
        model = DropMissingModel()
        self._copyValues(model)
        kept = [gap.name for gap in gaps if gap.name not in dropped]
        model._saved = {"dropped": dropped, "kept": kept, "label": label}
        return model
