"""Trying imputers on a table: hide known cells of a bounded sample, fit without them, and keep the fills."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_impute.core.fields import Field
from spark_impute.core.sample import take_sample
from spark_impute.core.shared_params import ImputerParams
from spark_impute.core.sql import NAN, array
from spark_impute.core.training import EMPTY, Training
from spark_impute.core.transfer import from_arrow
from spark_impute.diagnostics.candidates import BASELINE, aimed, fills_of, without_sentinels
from spark_impute.imputers.simple import SimpleImputer
from spark_impute.kernels.columns import as_doubles
from spark_impute.kernels.sampling import Request
from spark_impute.kernels.scoring import distance, losses

SCORES = ["column", "candidate", "metric", "error", "baseline", "distance", "filled", "cells", "seconds"]
_ENOUGH_CELLS = 600
_MAX_CELLS = 4_000_000


class Column(NamedTuple):
    """One column's hidden cells. Categories are codes, and a cell that a candidate left empty is NaN."""

    field: Field
    spread: float | None  # None for a category
    truth: np.ndarray
    weights: np.ndarray
    fills: dict[str, np.ndarray]

    def completed(self, name: str) -> np.ndarray:
        """A candidate's fills, with the baseline's where it gave none."""
        return np.where(np.isnan(self.fills[name]), self.fills[BASELINE], self.fills[name])

    def losses(self, name: str) -> np.ndarray:
        """By cell, weighted so that the plain mean is the weighted one."""
        unit = self.weights.mean() if len(self.weights) else 1.0
        return np.asarray(losses(self.truth, self.completed(name), self.spread) * self.weights / unit)

    def error(self, name: str) -> float:
        return float(self.losses(name).mean() ** (1 if self.spread is None else 0.5))

    def scores(self, name: str) -> dict[str, Any]:
        categorical, filled = self.spread is None, float(np.mean(~np.isnan(self.fills[name])))
        apart = distance(self.truth, self.completed(name), self.weights, categorical)
        return {
            "metric": "error rate" if categorical else "nrmse",
            "error": self.error(name) if filled else math.nan,
            "baseline": self.error(BASELINE),
            "distance": apart if filled else math.nan,
            "filled": filled,
            "cells": len(self.truth),
        }


class Trial:
    """A sample of the training rows, held on the driver so that every candidate meets the same cells.

    Taking it screens `training`, as a fit does. Columns that have a role in a candidate are never hidden.
    """

    def __init__(self, training: Training, candidates: Mapping[str, Any], max_rows: int, seed: int) -> None:
        self.training, self.candidates, self.seed = training, {BASELINE: SimpleImputer(), **candidates}, seed
        self.fields = fields = training.table.columns
        size = min(max_rows, _MAX_CELLS // max(len(fields), 1))
        request: Request = {"needs": training.screening_needs(fields), "size": size, "seed": seed}
        columns = [(field.stored, field.codec.storage) for field in fields]
        found = take_sample(training.df, columns, request, training.weight)
        summaries = dict(zip(fields, found[0] if found else [EMPTY] * len(fields), strict=True))
        training.screen({field: summaries[field] for field in training.targets})
        ours = [stage for stage in candidates.values() if isinstance(stage, ImputerParams)]
        roles = {
            training.table.find(n) for stage in ours for names in stage._role_cols().values() for n in names
        }
        self.targets = [field for field in training.targets if field not in roles]
        self._gaps = {field: summary["gaps"] for field, summary in summaries.items()}
        values = [*found[1]["columns"], found[1]["weights"]] if found else [np.zeros(0)] * (len(fields) + 1)
        self.rows = self._shuffled(values)
        self.seconds = dict.fromkeys(self.candidates, 0.0)

    def _shuffled(self, values: Sequence[Any]) -> pa.Table:
        """The columns, then the weights, in an order that neither partitioning nor the label can change."""
        arrays = [pa.array(v, from_pandas=True) if isinstance(v, np.ndarray) else v for v in values]
        rows = pa.table(arrays, [f"c{at}" for at in range(len(arrays))])
        labels = [f"c{at}" for at, field in enumerate(self.fields) if field is self.training.label]
        label_last = sorted(rows.column_names, key=lambda name: name in labels)
        rows = rows.sort_by([(name, "ascending") for name in label_last])
        return rows.take(np.random.default_rng(self.seed % 2**64).permutation(len(rows)))

    def keep_most_incomplete(self, count: int) -> None:
        """Scores no more than `count` targets. The others remain predictors."""
        kept = set(sorted(self.targets, key=lambda field: -self._gaps[field])[:count])
        self.targets = [field for field in self.targets if field in kept]

    def enough_repeats(self, rate: float, most: int) -> int:
        """A small table is tried several times, so that each column's scores rest on enough cells."""
        return min(math.ceil(_ENOUGH_CELLS / max(len(self.rows) * rate, 1)), most)

    def run(self, rate: float, repeats: int, shared: Mapping[str, Any]) -> list[Column]:
        """Hides `rate` of each target's values, other ones in each repeat. `shared` goes to `aimed`."""
        shared = without_sentinels(shared)  # they are null in the sample
        rng, names = np.random.default_rng([self.seed % 2**64, 1]), [field.name for field in self.targets]
        hidden = {field: _hide(self._values(field), rate, repeats, rng) for field in self.targets}
        fills: dict[str, list[dict[Field, pa.Array]]] = {name: [] for name in self.candidates}
        for repeat in range(repeats):
            cells = {field: rows[repeat] for field, rows in hidden.items()}
            frame, row_id = self._frame(cells)
            for name, stage in self.candidates.items():
                started = time.perf_counter()
                fills[name].append(fills_of(aimed(stage, names, shared), frame, row_id, cells))
                self.seconds[name] += (time.perf_counter() - started) / repeats
        return [
            self._column(
                field, rows.ravel(), {n: pa.concat_arrays([f[field] for f in fills[n]]) for n in fills}
            )
            for field, rows in hidden.items()
        ]

    def scores(self, columns: Sequence[Column]) -> pd.DataFrame:
        """One row per column and candidate."""
        records = [
            {"column": column.field.name, "candidate": name, **column.scores(name), "seconds": seconds}
            for column in columns
            if len(column.truth)
            for name, seconds in self.seconds.items()
        ]
        return pd.DataFrame(records, columns=SCORES)

    def _values(self, field: Field) -> pa.Array:
        return self.rows.column(self.fields.index(field)).combine_chunks()

    def _frame(self, cells: Mapping[Field, np.ndarray]) -> tuple[DataFrame, str]:
        """The sample in the columns' own types, without `cells`, and the name of its row number."""
        numbers = np.arange(len(self.rows))
        arrays = [
            self._values(f).take(pa.array(numbers, mask=np.isin(numbers, cells.get(f, []))))
            for f in self.fields
        ]
        row_id, names = self.training.table.temp(), self.rows.column_names
        storages = [*(field.codec.storage for field in self.fields), "bigint"]
        schema = ", ".join(f"{name} {storage}" for name, storage in zip(names, storages, strict=True))
        stored = from_arrow(self.training.df.sparkSession, pa.table([*arrays, numbers], names), schema)
        decoded = dict(
            zip(self.fields, (f.decode(n) for f, n in zip(self.fields, names, strict=False)), strict=True)
        )
        items = [
            F.expr(sql).alias(f.name, metadata=f.metadata) for f, sql in decoded.items() if f.vector is None
        ]
        for name, vector in self.training.table.vectors.items():
            positions = array(f"coalesce({sql}, {NAN})" for f, sql in decoded.items() if f.vector == name)
            items.append(array_to_vector(F.expr(positions)).alias(name, metadata=dict(vector.metadata)))
        return stored.select(*items, F.col(names[-1]).alias(row_id)), row_id

    def _column(self, field: Field, rows: np.ndarray, fills: Mapping[str, pa.Array]) -> Column:
        values = self._values(field)
        parts = [values.take(rows), *(part.cast(values.type) for part in fills.values())]
        if field.categorical:
            levels = pc.unique(pa.concat_arrays(parts)).drop_null()
            parts = [pc.index_in(part, levels) for part in parts]
        truth, *guesses = map(as_doubles, parts)
        spread = None if field.categorical else float(as_doubles(values)[_usable(values)].std())
        weights = self.rows.column(len(self.fields)).to_numpy()[rows]
        return Column(field, spread, truth, weights, dict(zip(fills, guesses, strict=True)))


def _usable(values: pa.Array) -> np.ndarray:
    known = pc.is_finite(values).fill_null(False) if pa.types.is_floating(values.type) else values.is_valid()
    return np.flatnonzero(known.to_numpy(zero_copy_only=False))


def _hide(values: pa.Array, rate: float, repeats: int, rng: np.random.Generator) -> np.ndarray:
    """The rows to hide, as (repeats, cells). A column keeps at least one value."""
    rows = rng.permutation(_usable(values))
    count = max(min(math.ceil(len(rows) * rate), len(rows) - 1), 0)
    return np.resize(rows, (repeats, count))
