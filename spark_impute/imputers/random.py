"""Draws from each column's observed distribution.

The fills keep a column's spread and shape, but ignore the rest of the row, so they weaken every relation.
"""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
from pyspark import keyword_only

from spark_impute.core.base import BaseImputer, BaseImputerModel
from spark_impute.core.fields import Field
from spark_impute.core.randomness import DrawArgs, DrawParams, uniform
from spark_impute.core.shared_params import ImputerArgs
from spark_impute.core.sql import constants
from spark_impute.core.table import Table
from spark_impute.core.training import Training, counts_size
from spark_impute.kernels.alias import alias_table
from spark_impute.kernels.tally import Tally, thin_ranks


class _Args(ImputerArgs, DrawArgs, total=False):
    pass


class RandomImputerModel(DrawParams, BaseImputerModel):
    """Fills each gap with a value that its column had in training."""

    def fills(self, table: Table, columns: list[Field]) -> Mapping[str, Any]:
        apart = {table.find(name) for name in (self.getLabelCol(), self.getWeightCol()) if name}
        row = sorted((field for field in table.columns if field not in apart), key=lambda f: f.name.lower())
        key = self._row_key(table, row)
        return {
            field.name: field.decode(_draw(self.state[field.name], field, uniform(key, field.name)))
            for field in columns
        }


def _draw(distribution: Tally, field: Field, share: str) -> str:
    """The value, in storage form, for a uniform `share` in [0, 1), in constant time."""
    values, weights = distribution["values"], distribution["weights"]
    place = f"{share} * {len(weights)}D"
    if weights.min() < weights.max():
        # Slot i holds its own value at 2i and its alias at 2i + 1. The shift carries `place` to either.
        keep, other = alias_table(weights)
        slots = np.arange(len(keep))
        values = values.take(np.column_stack([slots, other]).ravel())
        shifts = constants((slots + np.minimum(1 - keep, 1 - 1e-9)).tolist(), "double")
        place = f"{place} + get({shifts}, CAST({place} AS INT))"
    return f"get({constants(values.tolist(), field.codec.storage)}, CAST({place} AS INT))"


class RandomImputer(DrawParams, BaseImputer[RandomImputerModel]):
    """Learns each column's weighted distribution, in one scan and in bounded space."""

    modelClass = RandomImputerModel
    _screens = True

    @keyword_only
    def __init__(self, **shared: Unpack[_Args]) -> None:
        super().__init__()
        self._configure()

    def learn(self, training: Training) -> dict[str, Tally]:
        width = len(training.targets)
        size, quantiles = counts_size(width), min(max(100_000 // max(width, 1), 200), 2_000)
        distributions = {}
        for field, summary in training.describe(training.targets, [{"ranks": size}] * width).items():
            ranks = summary["ranks"]
            if field.categorical and ranks["error"]:
                message = (
                    f"Column {field.name!r} has more than {size:,} levels, so its fills come from a weighted "
                    "sample of them."
                )
                training.note(field.name, "sampled", message)
            distributions[field.name] = ranks if field.categorical else thin_ranks(ranks, quantiles)
        return distributions
